/* All that one loop waits for, for `dump`. */
#pragma once

#include "core/facts/pending.h"
#include "userspace/capture/watched.h"

/* What cannot be read is a warning. The caller releases the result. */
struct loop_pending pending_survey_take(const struct watched_loop *loop,
					const struct warner *warner);
