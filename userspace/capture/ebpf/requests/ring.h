/*
 * Reads the buffer that the SDK writes in the target's memory; docs/internals/span-buffer.md has
 * its format. All of it is untrusted, and may change while it is copied.
 */
#pragma once

#include "core/process/process.h"
#include "userspace/requests/spans/spans.h"

#define RING_MAGIC "loopscope spans"
#define RING_VERSION 1
#define RING_HEADER_SZ (64 * KIB)
#define RING_SLOT_CNT (UINT32_C(1) << 18)
#define RING_SZ (RING_HEADER_SZ + RING_SLOT_CNT * sizeof(struct ring_slot))
#define RING_RECORD_MAX_SLOTS 13

struct ring_header {
	char magic[16];
	uint32_t version, tid;
	uint32_t head; /* the slots written so far, modulo 2^32 */
};

/* The first slot of a record. */
struct ring_slot {
	uint8_t kind, more_slot_cnt, name_sz, id_sz;
	uint32_t number;
	union {
		double time_ms; /* as written */
		uint64_t time_ns; /* once copied: on the common clock */
	};
};

struct sdk_ring;

/* The address of the buffer of the thread that calls itself `tid`; 0 if it has none. */
uint64_t ring_find(const struct process *process, pid_t tid);

/* Starts at the first record ever written, or with `from_now` at the next. */
struct sdk_ring *ring_new(const struct process *process, uint64_t address, int64_t clock_offset_ns,
			  bool from_now);
void ring_free(struct sdk_ring *ring); /* accepts NULL */

/* Copies what is new. What was overwritten, or makes no sense, becomes a RING_LOSS. */
void ring_copy(struct sdk_ring *ring, uint64_t now_ns);
bool ring_is_empty(const struct sdk_ring *ring);
/* Takes the next record that was copied, unless it is later than `until_ns`. */
bool ring_take(struct sdk_ring *ring, uint64_t until_ns, struct ring_record *out);
