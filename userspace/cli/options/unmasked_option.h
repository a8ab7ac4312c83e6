/* --unmasked, for the commands that read recordings. It needs no settings. */
#pragma once

#include "userspace/cli/options/options.h"

extern const struct option_group unmasked_option;
