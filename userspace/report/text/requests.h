/* The old name of these, until its last user has moved. */
#include "userspace/report/text/sections.h"
