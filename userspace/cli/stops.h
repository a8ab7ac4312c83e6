#include "userspace/cli/commands.h"
