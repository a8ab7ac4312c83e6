/* Tells one callback from the next, so that one long one is not taken for many short ones. */
#pragma once

#include "core/event.h"
#include "symbols/named_stack.h"

/* Sets the activity's `job` and `drain`. */
void job_fingerprint(const struct capture *capture, const struct named_stack *stack,
		     struct activity *activity);
