/* The old name of these, until its last user has moved. */
#include "userspace/report/json/sections.h"
#include "userspace/report/wording/wording.h"
