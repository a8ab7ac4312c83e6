/* What the allocation probes and user space share: the state of each loop, and the one record. */
#pragma once

#include "bpf/capture.h"

/* Loops whose allocations are sampled at one time. */
#define ALLOCATING_LOOP_CNT 32
/* The state after theirs only counts the hits of all other threads. */
#define OTHER_THREADS ALLOCATING_LOOP_CNT
#define ALLOCATION_STATE_CNT (OTHER_THREADS + 1)
/* More than the samples of two scavenges. */
#define FOLLOWED_OBJECT_CNT 512
/* An object that has survived this many scavenges is in the old generation. */
#define PROMOTED_AGE 2
/* A collection came before its address was known, or was a full one that may have moved its page.
 */
#define UNKNOWN_AGE (2 * PROMOTED_AGE)

/* Where a probe sees memory taken from. */
enum allocator {
	ALLOCATOR_YOUNG,
	ALLOCATOR_OLD,
	ALLOCATOR_LARGE,
	ALLOCATOR_BUFFER,
	ALLOCATOR_CNT
};

/* The young object of a sample. Its place in the table is the sample's number, modulo the size. */
struct followed_object {
	__u64 address; /* 0 once it is no longer followed */
	__u32 sample;
	__u32 age; /* 0 once it is dead */
};

/* Cut after the capture's frames. */
struct allocation_record {
	__u32 loop, allocator;
	__u64 sample; /* counts a loop's young samples, from 1 */
	__u64 time_ns;
	__u64 bytes; /* that it stands for */
	struct capture capture;
};

struct allocation_state {
	/* Written by user space. */
	__u64 since_ns;
	struct capture_subject subject;
	__u64 gc_state_address, full_gc_count_address;
	__u64 young_area_address, old_area_address;
	__u64 bytes_per_sample[ALLOCATOR_CNT];
	__u32 large_size_is_third_argument;
	__u32 samples_allowed; /* until the next drain */

	/* Sums, which user space clears. */
	__u64 hit_cnts[ALLOCATOR_CNT], bytes[ALLOCATOR_CNT];

	__u32 full_gc_cnt;
	__u32 has_followed; /* within the present collection */
	__u32 sample_cnt;
	__u32 awaits_address; /* the latest sample's object is the first of the present area */
	struct followed_object objects[FOLLOWED_OBJECT_CNT];
	/* A probe can be preempted, so its scratch area is the thread's and not the CPU's. */
	struct stack_walk walk;
	struct allocation_record record;
};
