/*
 * Looks at the pools of some loops again and again, on a thread of its own and within a budget of
 * CPU time. It opens its own handles on the processes.
 */
#pragma once

#include "core/event.h"
#include "core/facts/pending.h"

/* Frames are the lookout's own, and last as long as it does. */
struct pool_look {
	pid_t pid;
	uint64_t start_ticks;
	uint64_t time_ns, duration_ns; /* as in struct pool_event */
	struct loop_pending found;
};

enum look_wish {
	WISH_NONE, /* the loop has ended */
	WISH_IF_REQUESTS_ARE_OPEN,
	WISH_LOOK,
};

struct lookout;

/* Costs nothing until the first wish. */
struct lookout *lookout_new(void);
void lookout_free(struct lookout *lookout);

/* For the loop of that event. The looks go on for a few seconds, and while a pool has waiters. */
void lookout_wish(struct lookout *lookout, const struct event *event, enum look_wish wish);
/* Gives the oldest look, if that is no later than `until_ns`. The caller releases what it found. */
bool lookout_take(struct lookout *lookout, uint64_t until_ns, struct pool_look *out);
