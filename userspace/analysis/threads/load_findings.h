/* The old name of this, until its last user has moved. */
#include "userspace/analysis/threads/thread_record.h"
