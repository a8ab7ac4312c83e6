/* All that `threads` has seen of one thread: its figures at both ends, and its samples. */
#pragma once

#include "userspace/analysis/stalls/signs.h"
#include "userspace/analysis/threads/thread_report.h"

/* What a sample shows. It may bear several. */
enum sample_mark {
	MARK_ANY = 1 << 0,
	MARK_WORKING = 1 << 1, /* on a CPU, or waiting for one or for the collector's helpers */
	MARK_GC = 1 << 2,
	MARK_EXCEPTION = 1 << 3,
	MARK_LOCK = 1 << 4, /* waiting for a lock, or taking or releasing one */
	MARK_SPIN = 1 << 5, /* doing so on a CPU, outside the kernel */
	MARK_TIMED_WAIT = 1 << 6, /* a wait with a timeout, which may be a mere pause */
	MARK_IDLE = 1 << 7, /* in its event loop's poll */
	MARK_ASLEEP = 1 << 8,
	MARK_OPEN_TURN = 1 << 9, /* working, in the turn that the last look saw */
	MARK_ATOMICS_WAIT = 1 << 10, /* for a lock or for a task */
};

struct thread_sample {
	unsigned int marks;
	enum cause cause;
	const struct frame *place; /* the application's innermost frame, or the best in its stead */
	const struct frame *callback; /* the application's outermost; may be NULL */
	const char *call;
	struct awaited_word awaited;
	struct input input;
	char regex[THREAD_REGEX_SZ];
	struct stack stack, async_stack;
	struct guilty_request request;
};

/* Starts zeroed, but for `first`, `last` and `role`. */
struct thread_record {
	struct thread_facts first, last;
	enum thread_role role;
	ARRAY_OF(struct thread_sample) samples;
	uint64_t stop_cnt; /* ours, between `first` and `last` */
	uint64_t turn, turn_since_ns, turn_age_ns;
	struct heap_event heap;
};

void thread_record_add(struct thread_record *record, struct sign_cache *signs,
		       const struct thread_look *look);
void thread_record_release(struct thread_record *record);

/* Between `first` and `last`. */
struct thread_usage thread_record_used(const struct thread_record *record);
/* How many samples bear this mark. */
size_t thread_record_count(const struct thread_record *record, enum sample_mark mark);
/* Of those, the latest at the commonest line of the commonest function; NULL if there is none. */
const struct thread_sample *thread_record_typical(const struct thread_record *record,
						  enum sample_mark mark);
/* What it most often gave Atomics.wait, and in how many samples. */
struct awaited_word thread_record_awaited(const struct thread_record *record, size_t *cnt);
/* The caller releases its stacks. */
struct thread_summary thread_record_summary(const struct thread_record *record);

/*
 * Tells why the CPU is high. `records` come hottest first. Reads the report's window, CPU time and
 * counts, and sets `cpu_is_high` and the findings.
 */
void load_findings_judge(const struct thread_record *records, size_t cnt,
			 struct thread_report *report);
