/* Streams a thread's heap snapshot into a file. The thread stands still until it is whole. */
#pragma once

#include "cdp/session.h"

struct snapshot_progress {
	uint64_t heap_bytes; /* in use before it began */
	uint64_t walked_cnt, object_cnt; /* V8 walks the heap first, and writes after that */
	uint64_t written_bytes;
	uint64_t elapsed_ns; /* 0 in the first call, before the thread is stopped */
};

/* Called about ten times a second, and once at the end. Returns false to give up. */
struct snapshot_listener {
	bool (*on_progress)(void *context, const struct snapshot_progress *progress);
	void *context;
};

/* Fails with -ECANCELED if the listener gave up. */
int heap_snapshot_take(struct cdp_session *session, int fd, struct snapshot_listener listener,
		       struct diag *d);
