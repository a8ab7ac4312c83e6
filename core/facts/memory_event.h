/* The events that tell how memory grows, who allocates it, and when it runs out. */
#pragma once

#include "core/frame.h"

/*
 * What a loop's memory amounts to; 0 where unknown. These are few enough for a summary to keep
 * them all: they come after full collections, and more often while memory sets new records.
 */
struct footprint_event {
	uint64_t heap_bytes, heap_limit_bytes; /* of the old generation */
	uint64_t large_bytes; /* the part of that which large objects take */
	uint64_t young_peak_bytes;
	uint64_t external_bytes; /* outside the heap, but known to V8: mostly Buffers' contents */
	uint64_t external_low_bytes; /* the least that this has been since the last full collection
				      */
	uint64_t full_gc_cnt; /* since the Isolate started */
	uint64_t survived_bytes; /* `heap_bytes` after the last of those */
	bool exhaustion_is_probed; /* so a heap that fills up will send its own event */

	/* Of the process, from its main loop only. */
	uint64_t rss_bytes;
	uint64_t earlier_peak_bytes; /* the most that was resident before it was watched */
	uint64_t anonymous_bytes; /* the part of that which no file backs */
	uint64_t cgroup_used_bytes,
		cgroup_limit_bytes; /* without the cache that could be dropped */
};

/* The stream of a loop that has the most waiting to be written. */
struct write_queue_event {
	const char *peer;
	uint64_t queued_bytes;
	uint64_t all_queued_bytes; /* of all the streams that wait for their peers */
	uint32_t stream_cnt;
	bool is_partial; /* only libuv's part of the queue could be read */
};

enum allocation_kind {
	ALLOCATION_YOUNG,
	ALLOCATION_OLD, /* V8 expects it to live long */
	ALLOCATION_LARGE,
	ALLOCATION_BUFFER, /* the contents of an ArrayBuffer */
	ALLOCATION_SURVIVOR, /* an earlier young one, which scavenges did not free */
	ALLOCATION_UNTESTED, /* ends the sampling: the young ones of unknown fate */
};

/* One sample. */
struct allocation_event {
	enum allocation_kind kind;
	uint64_t bytes; /* that it stands for */
	struct stack stack; /* JavaScript frames only; may be empty */
};

enum exhaustion {
	EXHAUSTION_HEAP, /* V8 gave up on this loop's heap */
	EXHAUSTION_REFUSED, /* the system refused V8 memory */
	EXHAUSTION_KILLED, /* the process died as the kernel counted an OOM kill */
};
