/* Follows the memory of one process, and of each of its loops. */
#pragma once

#include "core/facts/heap_census.h"
#include "userspace/analysis/memory/allocations.h"
#include "userspace/analysis/memory/trend.h"

#define PEER_SZ 80

struct loop_memory {
	struct loop_id id;
	uint64_t ended_ns; /* 0 while it runs */
	struct footprint_event footprint; /* the latest */
	uint64_t footprint_ns;
	uint64_t unread_full_gc_ns; /* by a GC event, where the footprints have no count */
	bool awaits_sweep; /* the latest footprint was the first after a full collection */
	struct trend heap, buffers;
	struct allocation_tally allocations;

	struct write_queue_event write_queue; /* the latest; its peer is in `peer` */
	char peer[PEER_SZ];
	uint64_t write_queue_ns;
	struct heap_census census; /* the latest */
	struct heap_census earlier_census; /* the latest before it that named a leak */

	bool is_exhausted;
	enum exhaustion exhaustion;
	uint64_t in_gc_ns; /* when a sample last showed the collector */
	bool limit_was_raised; /* as Node does to let a full worker stop */
	bool was_aborting; /* a sample showed process.abort() or a failed check */
	enum growth_verdict announced;
};

/* Set `pid` in one that is all zeroes. */
struct process_memory {
	pid_t pid;
	bool has_footprints; /* else they are made from the counters, as old recordings need */
	bool has_exited;
	struct exit_event exit;
	uint64_t exit_ns;
	ARRAY_OF(struct loop_memory *) loops; /* the main one first, if it is among them */
	struct trend native, rss;
	uint64_t counted_rss_bytes;
	uint64_t explained_peak_bytes; /* the most that heaps and Buffers have taken */
	uint64_t native_floor_ns;
};

/* Takes any event of the process. Returns the loop that it gave a new footprint; else NULL. */
struct loop_memory *process_memory_accept(struct process_memory *memory, const struct event *event);
void process_memory_release(struct process_memory *memory);
/* Frees those that have ended. */
void process_memory_drop_loops(struct process_memory *memory);
/* Of those that run. NULL if there is none. */
struct loop_memory *process_memory_loop(const struct process_memory *memory, pid_t tid);
/* A worker that ends this close to its process was ended by that. */
bool loop_ended_with_process(const struct process_memory *memory, const struct loop_memory *loop);

/* An area that was never read has a growth with no start. */
struct loop_trends {
	struct memory_trend of[AREA_CNT];
};

struct loop_trends loop_memory_judge(const struct process_memory *memory,
				     const struct loop_memory *loop);
/* The same, but it suspects growth early enough for a closer look to see it. */
struct loop_trends loop_memory_first_signs(const struct process_memory *memory,
					   const struct loop_memory *loop);
/* The area that grows fastest among those with the gravest verdict; NULL if none grows. */
const struct memory_trend *loop_trends_worst(const struct loop_trends *trends);
const struct trend *loop_memory_trend(const struct process_memory *memory,
				      const struct loop_memory *loop, enum memory_area area);
