/* The old name of these, until its last user has moved. */
#include "userspace/analysis/analysis.h"
