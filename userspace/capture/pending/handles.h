/* Lists the handles that keep a loop alive. An unreferenced one does not. */
#pragma once

#include "symbols/v8/pending/pending.h"
#include "userspace/capture/watched.h"

/*
 * Adds them to `out`, which has the loop's timers already. `heap` may be NULL: a socket then has no
 * request, and a child no name. Returns false if the list kept changing, or was too long.
 */
bool handles_list(const struct watched_loop *loop, struct v8_pending *heap,
		  struct loop_pending *out);
/* Whether one of the first sockets may have a request that is yet to be answered. */
bool handles_have_open_request(const struct watched_loop *loop, struct v8_pending *heap);
