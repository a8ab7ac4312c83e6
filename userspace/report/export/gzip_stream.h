/* The old name of these, until its last user has moved. */
#include "userspace/report/render.h"
