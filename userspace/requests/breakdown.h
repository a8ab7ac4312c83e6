/* Splits a request's life into parts, by its marks and by what held the loop meanwhile. */
#pragma once

#include "userspace/requests/request.h"

#define HISTORY_CNT 2048

struct held_stretch {
	uint64_t start_ns, end_ns;
	uint64_t turn; /* of a stall */
	uint64_t stalled_before_ns; /* the length of all stalls before that one */
	bool has_owner; /* it is known whose work most of that stall was */
};

/* The latest, in time order. */
struct stretch_ring {
	struct held_stretch items[HISTORY_CNT];
	uint64_t cnt; /* ever */
};

/* All zeroes but the threshold is an empty one. */
struct loop_history {
	uint64_t threshold_ns;
	struct stretch_ring stalls, pauses, cpu_waits;
};

/* Takes note of stalls, GC pauses and waits for a CPU. */
void history_observe(struct loop_history *history, const struct event *event);
/* Of the stall that was observed last. */
void history_note_owner(struct loop_history *history);
bool history_has_stall_within(const struct loop_history *history, uint64_t start_ns,
			      uint64_t end_ns);

uint64_t history_stalled_ns(const struct loop_history *history, uint64_t start_ns, uint64_t end_ns);

struct breakdown {
	ARRAY_OF(struct request_part_event) parts; /* in order, with no gap; targets are borrowed */
	uint64_t ns[REQUEST_PART_KIND_CNT];
	uint64_t stalls_from_ns, stalls_until_ns; /* the request, and the stalls that it met */
	bool inferred;
};

/* Of a request that has ended, with its partner. `out` is reused; the caller frees its parts. */
void breakdown_make(const struct loop_history *history, const struct request *request,
		    struct breakdown *out);
