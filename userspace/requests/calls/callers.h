/* The stacks of one loop's call sites (see bpf/callers.bpf.h). Each is named only when asked for.
 */
#pragma once

#include "bpf/async_records.h"
#include "userspace/capture/watched.h"

struct callers;

struct caller {
	struct stack stack; /* frames of the application and its packages; may be empty */
	bool through_undici; /* which is behind fetch() */
	/* A pool was given a connection back, and serves the next in line. `stack` ends there. */
	bool hands_on;
};

/* `loop` must outlive the result. */
struct callers *callers_new(const struct watched_loop *loop);
void callers_free(struct callers *callers);

void callers_take(struct callers *callers, const struct caller_record *record);
/* Empty for a site whose stack never came. Borrowed until the next record is taken. */
struct caller callers_name(struct callers *callers, uint64_t site);
bool caller_is_of_application(struct caller caller);
