#include "userspace/cli/outputs.h"
