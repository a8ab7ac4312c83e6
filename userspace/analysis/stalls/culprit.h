/* Picks the frame that an engineer should open, and the stacks that go with it. */
#pragma once

#include "userspace/analysis/stalls/blame.h"

/* A function with less of the time than this is never blamed. If all have less, it is flat. */
#define STANDS_OUT_PERCENT 10

static inline bool frame_is_app(const struct frame *frame)
{
	return frame && frame->kind == FRAME_JS && frame->origin == ORIGIN_APP;
}

/* Fills in the culprit, the stack and the async callers. */
void pieces_blame(const struct piece_set *pieces, struct blame *blame);
/* Whether the culprit only awaits the work, or began it, and is not on the real stack. */
bool blame_is_async(const struct blame *blame);
/* What names a finding's fault in any process or run, whatever share collections took there. */
struct site blame_fault(const struct blame *blame);
