/* Names what takes much of a loop's time without ever stalling it. */
#pragma once

#include "userspace/analysis/stalls/turn.h"

/* `ordinary` holds the pieces of the loop's turns that were no stalls. */
void advisories_add(struct report *report, const struct loop_summary *loop,
		    const struct account *ordinary, const struct surroundings *surroundings);
