/* The part of a recording to read. */
#pragma once

#include "userspace/cli/options/options.h"

/* Its settings are a struct replay_options. */
extern const struct option_group range_options;
