/* The turn that a loop is in: its pieces so far, and what they amount to if it is a stall. */
#pragma once

#include "userspace/analysis/requests/work_tally.h"
#include "userspace/analysis/stalls/culprit.h"

#define PROGRAM_NAME_SZ 64

/* All zeroes is a turn in which nothing has been seen. */
struct turn {
	uint64_t number;
	struct account account;
	struct account earlier; /* the part of its first sample that lies before it */
	uint64_t sample_cnt;
	struct weight_tally inputs;
	struct work_tally work;

	/* The job that is running: its pieces wait here until it is known to be short or long. */
	struct account job_account;
	uint32_t job, drain;
	bool job_is_long, job_in_queue;
	uint64_t short_job_cnt, queued_job_cnt, drain_cnt;

	uint64_t gc_cnt, gc_ns[GC_MARK_COMPACT + 1];
	uint64_t gc_work_ns; /* in collections, less the waits for helpers or a CPU */

	struct {
		char name[PROGRAM_NAME_SZ];
		uint64_t start_ns, ran_ns;
	} child, longest_child;
};

/* What else is known when a stall is judged. */
struct surroundings {
	uint64_t threshold_ns;
	uint64_t watched_since_ns;
	uint64_t heap_used_bytes, heap_limit_bytes;
	uint64_t rss_bytes;
	uint64_t quota_ns, period_ns;
	char cgroup[256]; /* that has the quota */
};

/* `activity` tells the job that the piece belongs to. */
void turn_add(struct turn *turn, const struct time_piece *piece, const struct activity *activity,
	      uint64_t ns);
void turn_add_gc(struct turn *turn, const struct gc_event *gc);
void turn_add_child(struct turn *turn, const char *program, uint64_t time_ns);

/* Fills in all of `out` but its id and loop. An ongoing stall can be judged again later. */
void turn_judge(struct turn *turn, const struct stall_event *event, uint64_t end_ns,
		const struct surroundings *surroundings, struct stall *out);
/* Starts afresh. The pieces go to `into`, unless that is NULL. */
void turn_reset(struct turn *turn, struct account *into);

/* For `machine_cause`, by the blame's shares; CAUSE_UNKNOWN if there is none to tell of. */
enum cause notable_machine_cause(const struct blame *blame);
/* Copies what `from` knows of the machine, and `into` does not. */
void keep_machine_evidence(struct blame *into, const struct blame *from);
/* Adds the figures that go with the cause. */
void add_surrounding_evidence(struct blame *blame, const struct surroundings *surroundings);
