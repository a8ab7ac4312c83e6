#include "core/event.h"
#include "core/process/process.h"
