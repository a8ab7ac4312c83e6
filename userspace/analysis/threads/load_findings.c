/*
 * Each thread is given one type, from its own samples. Threads of a type make one finding, which
 * stands only if together they explain much of the CPU. Time spent waiting for a CPU counts as
 * demand, so that the answer is the same on a crowded host.
 */
#include "userspace/analysis/threads/thread_record.h"

#include "core/clock.h"

#define SAMPLE_MIN 5
/* Of a thread's samples. */
#define TELLING_PERCENT 30
#define OWN_GC_PERCENT 10
#define SINGLE_CALL_PERCENT 90
/* Of the window. */
#define HIGH_DEMAND_PERCENT 30
#define LEAST_CPU_PERCENT 3
/* Of the process's CPU time. */
#define NOTABLE_CPU_PERCENT 20
#define CHURN_CPU_PERCENT 50

/* A thread that wakes less often is parked, not contending. */
#define CONTENDED_WAKES_PER_S 10
/* Faster than any pause of whole milliseconds and its work. */
#define TIMED_WAKES_PER_S 1000
#define CROWD_MIN 8
#define CROWD_PER_CPU 4
#define STORM_SWITCHES_PER_S 10000
#define STORM_WORK_PER_SWITCH_NS (25 * NS_PER_US)
#define CHURN_THREAD_MIN 3

struct process_threads {
	const struct thread_record *items; /* hottest first */
	size_t cnt;
	struct thread_report *report;
};

/* The samples that are evidence of each type. */
static const enum sample_mark telling_marks[LOAD_TYPE_CNT] = {
	[LOAD_TOO_MANY_THREADS] = MARK_WORKING,
	[LOAD_LOCK_CONTENTION] = MARK_LOCK,
	[LOAD_GC] = MARK_GC,
	[LOAD_EXCEPTIONS] = MARK_EXCEPTION,
	[LOAD_INFINITE_LOOP] = MARK_OPEN_TURN,
	[LOAD_REAL] = MARK_WORKING,
};

static bool reaches(uint64_t part, uint64_t whole, unsigned int percent)
{
	return part && part * 100 >= whole * percent;
}

static bool is_high(const struct process_threads *process, uint64_t cpu_ns, uint64_t run_queue_ns)
{
	uint64_t window_ns = process->report->duration_ns;

	return reaches(cpu_ns + run_queue_ns, window_ns, HIGH_DEMAND_PERCENT) &&
	       reaches(cpu_ns, window_ns, LEAST_CPU_PERCENT);
}

static bool runs_js(enum thread_role role)
{
	return role == THREAD_MAIN || role == THREAD_WORKER;
}

static bool shows(const struct thread_record *record, enum sample_mark mark, enum sample_mark among)
{
	size_t whole = thread_record_count(record, among);

	return whole >= SAMPLE_MIN &&
	       reaches(thread_record_count(record, mark), whole, TELLING_PERCENT);
}

static bool keeps_waiting(const struct process_threads *process, const struct thread_record *record)
{
	bool is_timed = reaches(thread_record_count(record, MARK_TIMED_WAIT),
				thread_record_count(record, MARK_LOCK), TELLING_PERCENT);
	uint64_t wake_cnt = thread_record_used(record).voluntary_switches;
	/* On a crowded host a lock changes hands only as fast as its holders get a CPU. */
	uint64_t served_ns = MIN(process->report->cpu_ns, process->report->duration_ns);

	if (!shows(record, MARK_LOCK, MARK_ANY))
		return false;
	return is_timed ? thread_per_second(process->report, wake_cnt) >= TIMED_WAKES_PER_S
			: wake_cnt * NS_PER_S >= CONTENDED_WAKES_PER_S * served_ns;
}

static bool runs_code_of_waiter(const struct thread_record *record,
				const struct thread_record *waiter)
{
	const struct thread_sample *own = thread_record_typical(record, MARK_WORKING);
	const struct frame *theirs = thread_record_typical(waiter, MARK_LOCK)->callback;

	return own && own->callback && theirs && frame_same_function(own->callback, theirs);
}

/* Whether a thread is active in another script, and so could be handing the waiter its tasks. */
static bool has_dispatcher(const struct process_threads *process,
			   const struct thread_record *waiter)
{
	array_for_each(record, process) {
		struct thread_usage used = thread_record_used(record);

		if (!runs_js(record->role) || thread_record_count(record, MARK_ATOMICS_WAIT) ||
		    (record->role == waiter->role && runs_code_of_waiter(record, waiter)))
			continue;
		if (thread_per_second(process->report, used.voluntary_switches) >=
			    CONTENDED_WAKES_PER_S ||
		    reaches(used.cpu_ns, process->report->duration_ns, LEAST_CPU_PERCENT))
			return true;
	}
	return false;
}

/*
 * Atomics.wait serves locks and pools alike. A lock's waiters share one word, which says "held"
 * with the same value each time. A pool's workers each have their own word, or wait on an empty
 * queue's zero, or on a count that keeps rising; and some other thread must be waking them.
 */
static bool share_a_lock(const struct process_threads *process, const struct thread_record *one,
			 const struct thread_record *other)
{
	if (!shows(one, MARK_ATOMICS_WAIT, MARK_LOCK))
		return !shows(other, MARK_ATOMICS_WAIT, MARK_LOCK);

	size_t cnt, others_cnt;
	struct awaited_word word = thread_record_awaited(one, &cnt);
	struct awaited_word others = thread_record_awaited(other, &others_cnt);

	if (!others_cnt || word.index != others.index)
		return false;
	return !has_dispatcher(process, one) ||
	       (word.value && others.value &&
		reaches(cnt, thread_record_count(one, MARK_ATOMICS_WAIT), TELLING_PERCENT));
}

static bool contends(const struct process_threads *process, const struct thread_record *record)
{
	if (shows(record, MARK_SPIN, MARK_ANY))
		return true;
	if (!keeps_waiting(process, record))
		return false;
	/* One thread alone that waits often may just be waiting for its work. */
	array_for_each(other, process) {
		if (other != record && keeps_waiting(process, other) &&
		    share_a_lock(process, record, other))
			return true;
	}
	return false;
}

/* An unfair lock's holder hardly ever waits, but it runs the same code as those that do. */
static bool holds_lock(const struct process_threads *process, const struct thread_record *record)
{
	array_for_each(other, process)
		if (contends(process, other) && runs_code_of_waiter(record, other))
			return true;
	return false;
}

static enum cause commonest_cause(const struct thread_record *record, size_t *cnt)
{
	size_t cnts[CAUSE_CNT] = { 0 };
	enum cause commonest = CAUSE_UNKNOWN;

	array_for_each(sample, &record->samples)
		if (sample->marks & MARK_WORKING && ++cnts[sample->cause] > cnts[commonest])
			commonest = sample->cause;
	*cnt = cnts[commonest];
	return commonest;
}

static bool loops_endlessly(const struct thread_record *record)
{
	size_t working_cnt = thread_record_count(record, MARK_WORKING), cause_cnt;
	enum cause cause = commonest_cause(record, &cause_cnt);

	/* A worker that takes its tasks by Atomics.wait never needs to return to its loop. */
	return record->turn_age_ns >= ENDLESS_AGE_NS &&
	       !thread_record_count(record, MARK_ATOMICS_WAIT) &&
	       thread_record_count(record, MARK_OPEN_TURN) >= SAMPLE_MIN &&
	       !(cause_has(cause, ONE_LONG_CALL) &&
		 reaches(cause_cnt, working_cnt, SINGLE_CALL_PERCENT));
}

/* The helpers may do most of the collecting that a loop's allocations cause. */
static bool causes_gc(const struct process_threads *process, const struct thread_record *record)
{
	uint64_t gc_ns = 0;

	if (shows(record, MARK_GC, MARK_WORKING))
		return true;
	if (!reaches(thread_record_count(record, MARK_GC),
		     thread_record_count(record, MARK_WORKING), OWN_GC_PERCENT))
		return false;
	array_for_each(other, process)
		gc_ns += thread_record_used(other).cpu_ns /
			 MAX(thread_record_count(other, MARK_WORKING), 1) *
			 thread_record_count(other, MARK_GC);
	return reaches(gc_ns, process->report->cpu_ns, TELLING_PERCENT);
}

/* LOAD_TYPE_CNT where the samples are too few to tell. */
static enum load_type type_of(const struct process_threads *process,
			      const struct thread_record *record)
{
	/* Each helper works only in bursts; what they show counts when it is added up. */
	if (record->role == THREAD_V8_HELPER &&
	    reaches(thread_record_count(record, MARK_GC), thread_record_count(record, MARK_WORKING),
		    TELLING_PERCENT))
		return LOAD_GC;
	if (contends(process, record))
		return LOAD_LOCK_CONTENTION;
	if (thread_record_count(record, MARK_WORKING) < SAMPLE_MIN)
		return LOAD_TYPE_CNT;
	if (holds_lock(process, record))
		return LOAD_LOCK_CONTENTION;
	if (shows(record, MARK_EXCEPTION, MARK_WORKING))
		return LOAD_EXCEPTIONS;
	if (causes_gc(process, record))
		return LOAD_GC;
	return loops_endlessly(record) ? LOAD_INFINITE_LOOP : LOAD_REAL;
}

static void take_lead(struct load_finding *finding, const struct thread_record *record,
		      const struct thread_sample *typical)
{
	finding->tid = record->last.tid;
	finding->role = record->role;
	finding->heap = record->heap;
	finding->turn_age_ns = record->turn_age_ns >= ENDLESS_AGE_NS ? record->turn_age_ns : 0;
	blame_release(&finding->blame);
	finding->blame = (struct blame){ 0 };
	if (!typical)
		return;

	size_t cnt;
	enum cause cause = commonest_cause(record, &cnt);

	/* The other causes are named for how they block a loop. */
	if (runs_js(record->role) || cause_has(cause, ONE_LONG_CALL))
		finding->blame.cause = cause;
	if (typical->place->origin != ORIGIN_UNKNOWN)
		finding->blame.culprit = typical->place;
	finding->blame.stack = stack_copy(typical->stack);
}

/* The hottest thread leads, unless a later one can name a line where it cannot. */
static void add_thread(struct load_finding *finding, const struct thread_record *record)
{
	enum sample_mark mark = telling_marks[finding->type];
	const struct thread_sample *typical = thread_record_typical(record, mark);
	const struct frame *so_far = finding->blame.culprit;
	struct thread_usage used = thread_record_used(record);

	if (!finding->tids.cnt || (typical && (!so_far || (so_far->kind != FRAME_JS &&
							   typical->place->kind == FRAME_JS))))
		take_lead(finding, record, typical);
	*array_push(&finding->tids) = record->last.tid;
	finding->cpu_ns += used.cpu_ns;
	finding->run_queue_ns += used.run_queue_ns;
	finding->switch_cnt += used.voluntary_switches + used.involuntary_switches;
	finding->matching_cnt += thread_record_count(record, mark);
	finding->sample_cnt += thread_record_count(
		record, finding->type == LOAD_LOCK_CONTENTION ? MARK_ANY : MARK_WORKING);
}

static bool belongs_to(const struct load_finding *finding, const struct thread_record *record)
{
	const struct frame *culprit = finding->blame.culprit;

	if (finding->type == LOAD_GC || finding->type == LOAD_LOCK_CONTENTION)
		return true;
	if (finding->type == LOAD_REAL)
		return finding->role == record->role;
	return culprit &&
	       frame_same_function(
		       culprit, thread_record_typical(record, telling_marks[finding->type])->place);
}

static struct load_finding *finding_for(struct thread_report *report, enum load_type type,
					const struct thread_record *record)
{
	array_for_each(finding, &report->findings)
		if (finding->type == type && belongs_to(finding, record))
			return finding;

	struct load_finding *finding = array_push(&report->findings);

	finding->type = type;
	return finding;
}

static bool stands(const struct process_threads *process, const struct load_finding *finding)
{
	return finding->matching_cnt >= SAMPLE_MIN &&
	       is_high(process, finding->cpu_ns, finding->run_queue_ns) &&
	       reaches(finding->cpu_ns, process->report->cpu_ns, NOTABLE_CPU_PERCENT);
}

/* Drops the findings that explain too little, and all those of type `unwanted`. */
static void prune_findings(const struct process_threads *process, enum load_type unwanted)
{
	struct thread_report *report = process->report;
	size_t kept = 0;

	array_for_each(finding, &report->findings) {
		if (finding->type != unwanted && stands(process, finding)) {
			report->findings.items[kept++] = *finding;
			continue;
		}
		blame_release(&finding->blame);
		array_free(&finding->tids);
	}
	report->findings.cnt = kept;
}

/* V8's helpers are as many as Node chose, and all wake for each collection. */
static bool is_in_crowd(const struct process_threads *process, const struct thread_record *record,
			enum crowding crowding)
{
	struct thread_usage used = thread_record_used(record);

	if (record->role == THREAD_V8_HELPER)
		return false;
	if (crowding == CROWDING_RUNNABLE)
		return reaches(used.cpu_ns + used.run_queue_ns, process->report->duration_ns,
			       HIGH_DEMAND_PERCENT);
	return thread_per_second(process->report, used.voluntary_switches) >= CONTENDED_WAKES_PER_S;
}

static enum crowding crowding_of(const struct process_threads *process)
{
	const struct thread_report *report = process->report;
	uint64_t runnable_cnt = 0, waking_cnt = 0, switch_cnt = 0, cpu_ns = 0;
	bool has_contention = false;

	array_for_each(finding, &report->findings)
		has_contention |= finding->type == LOAD_LOCK_CONTENTION;
	array_for_each(record, process) {
		struct thread_usage used = thread_record_used(record);

		runnable_cnt += is_in_crowd(process, record, CROWDING_RUNNABLE);
		waking_cnt += is_in_crowd(process, record, CROWDING_SWITCHES);
		switch_cnt += used.voluntary_switches + used.involuntary_switches;
		cpu_ns += used.cpu_ns;
	}
	if (report->cpu_cnt && runnable_cnt >= MAX(CROWD_MIN, CROWD_PER_CPU * report->cpu_cnt))
		return CROWDING_RUNNABLE;
	/* A lone loop that sleeps between requests switches as often, and so does a fought lock. */
	if (waking_cnt > 1 &&
	    thread_per_second(process->report, switch_cnt) >= STORM_SWITCHES_PER_S &&
	    cpu_ns / switch_cnt <= STORM_WORK_PER_SWITCH_NS && !has_contention)
		return CROWDING_SWITCHES;
	if (report->ended_cnt >= CHURN_THREAD_MIN &&
	    reaches(saturating_sub(report->cpu_ns, cpu_ns), report->cpu_ns, CHURN_CPU_PERCENT))
		return CROWDING_CHURN;
	return CROWDING_NONE;
}

static void find_crowd(const struct process_threads *process)
{
	struct thread_report *report = process->report;
	struct load_finding crowd = { .type = LOAD_TOO_MANY_THREADS,
				      .crowding = crowding_of(process) };

	if (crowd.crowding == CROWDING_NONE)
		return;
	/* What looked like load is the switching itself. */
	if (crowd.crowding == CROWDING_SWITCHES)
		prune_findings(process, LOAD_REAL);
	if (crowd.crowding == CROWDING_CHURN)
		crowd.cpu_ns = report->cpu_ns;
	array_for_each(record, process) {
		if (crowd.crowding == CROWDING_CHURN)
			crowd.cpu_ns =
				saturating_sub(crowd.cpu_ns, thread_record_used(record).cpu_ns);
		else if (is_in_crowd(process, record, crowd.crowding))
			add_thread(&crowd, record);
	}
	*array_push(&report->findings) = crowd;
}

/* A finding that explains twice the CPU of another matters more, whatever their types. */
static void order_findings(struct thread_report *report)
{
	struct load_finding *findings = report->findings.items;

	for (size_t sorted = 1; sorted < report->findings.cnt; sorted++)
		for (size_t i = sorted; i > 0; i--) {
			struct load_finding later = findings[i], earlier = findings[i - 1];

			if (later.type < earlier.type ? 2 * later.cpu_ns < earlier.cpu_ns
						      : later.cpu_ns <= 2 * earlier.cpu_ns)
				break;
			findings[i] = earlier;
			findings[i - 1] = later;
		}
}

void load_findings_judge(const struct thread_record *records, size_t cnt,
			 struct thread_report *report)
{
	if (!cnt)
		return;

	struct process_threads process = { records, cnt, report };
	uint64_t run_queue_ns = 0;

	array_for_each(record, &process)
		run_queue_ns += thread_record_used(record).run_queue_ns;
	report->cpu_is_high =
		report->duration_ns && is_high(&process, report->cpu_ns, run_queue_ns);
	if (!report->cpu_is_high)
		return;
	array_for_each(record, &process) {
		enum load_type type = type_of(&process, record);

		if (type != LOAD_TYPE_CNT)
			add_thread(finding_for(report, type, record), record);
	}
	prune_findings(&process, LOAD_TYPE_CNT);
	find_crowd(&process);
	order_findings(report);
}
