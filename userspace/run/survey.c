#include "userspace/run/survey.h"

#include <errno.h>
#include <poll.h>

#include "core/clock.h"
#include "userspace/analysis/threads/thread_record.h"
#include "userspace/capture/stacks/thread_stacks.h"
#include "userspace/run/pending_survey.h"
#include "userspace/target/node_loop.h"
#include "userspace/target/resources.h"
#include "userspace/target/thread.h"

/* A round samples a few of the threads that have run, in turn. Longer windows get longer gaps. */
#define ROUND_GAP_MIN_NS (10 * NS_PER_MS)
#define ROUND_CNT_MAX 300
#define ROUND_THREAD_MAX 8
#define SAMPLED_THREAD_MAX 32
/* The rounds between two readings of all threads' figures, which show who has run. */
#define ROUNDS_PER_SCAN 10
/* A runnable thread stops only once it has a CPU, which in a crowd takes long. */
#define LAST_LOOKS_PATIENCE_NS NS_PER_S
#define TOP_UP_PATIENCE_NS NS_PER_S
#define TOP_UP_GAP_NS (2 * NS_PER_MS)
#define HOT_THREAD_PERCENT 5
#define HOT_SAMPLE_MIN 20
#define LOOK_ATTEMPT_CNT 3

typedef ARRAY_OF(struct thread_record) record_list;

struct thread_survey {
	struct thread_report *report;
	struct process *process;
	struct warner warner;
	struct naming naming;
	struct thread_stacks *stacks; /* NULL without the right to look */
	bool refused; /* by the kernel or by a debugger's hold, so no more is tried */
	bool reads_jobs; /* for a dump */
	bool saw_hidden_sleeper;
	struct sign_cache signs;
	record_list records; /* hottest first */
	size_t next_sampled;
	uint64_t start_ns, start_cpu_ns;
};

static void accept_warning(void *context, struct warning warning)
{
	thread_report_warn(context, warning.text);
}

static struct thread_survey *survey_new(struct thread_report *report)
{
	struct thread_survey *survey = must_calloc(1, sizeof(*survey));

	report->catalog = catalog_new();
	survey->report = report;
	survey->warner = (struct warner){ accept_warning, report };
	survey->naming = (struct naming){ report->catalog, kernel_symbols_new(), &survey->warner,
					  JS_NAMES_AUTO, NULL };
	return survey;
}

static void survey_free(struct thread_survey *survey)
{
	array_for_each(record, &survey->records)
		thread_record_release(record);
	array_free(&survey->records);
	thread_stacks_free(survey->stacks);
	kernel_symbols_free(survey->naming.kernel_symbols);
	process_free(survey->process);
	free(survey);
}

static const struct node_process *node_of(const struct thread_survey *survey)
{
	return survey->stacks ? thread_stacks_node(survey->stacks) : NULL;
}

static void describe_process(const struct thread_survey *survey)
{
	const struct node_process *node = node_of(survey);
	struct thread_report *report = survey->report;
	char title[NODE_TITLE_SZ];

	process_title(survey->process, title);
	report->pid = process_pid(survey->process);
	report->title = must_strdup(title);
	report->node_version = node && node->version[0] ? must_strdup(node->version) : NULL;
	report->cpu_cnt = process_cpu_cnt(survey->process);
	report->start_wall_ns = clock_wall_ns();
}

static int by_tid(const void *a, const void *b)
{
	return COMPARE(((const struct thread_record *)a)->last.tid,
		       ((const struct thread_record *)b)->last.tid);
}

static int hottest_first(const void *a, const void *b)
{
	return COMPARE(thread_record_used(b).cpu_ns, thread_record_used(a).cpu_ns) ?: by_tid(a, b);
}

static void drop_record(struct thread_survey *survey, struct thread_record *record)
{
	if (survey->stacks)
		thread_stacks_forget(survey->stacks, record->last.tid);
	thread_record_release(record);
	survey->report->ended_cnt++;
}

/* Moves the thread's record out of `known` (sorted by tid). A new thread counts from zero. */
static struct thread_record updated_record(const record_list *known,
					   const struct thread_facts *facts, bool opens_window)
{
	struct thread_record record = { .last = *facts };
	struct thread_record *old =
		known->cnt ? bsearch(&record, known->items, known->cnt, sizeof(record), by_tid)
			   : NULL;

	if (old && old->last.start_ticks == facts->start_ticks) {
		record = *old;
		record.last = *facts;
		old->first.tid = 0;
	} else {
		record.first.tid = facts->tid;
	}
	if (opens_window)
		record.first = *facts;
	return record;
}

static void read_process_figures(struct thread_survey *survey, const struct counter_event *counter)
{
	struct thread_report *report = survey->report;
	uint64_t now_ns = clock_now_ns(), of_threads_ns = 0;

	if (!survey->start_ns) {
		survey->start_ns = now_ns;
		survey->start_cpu_ns = counter->cpu_ns;
	}
	array_for_each(record, &survey->records)
		of_threads_ns += thread_record_used(record).cpu_ns;
	report->duration_ns = now_ns - survey->start_ns;
	/* The process's own figure is coarser, but it includes threads that have gone. */
	report->cpu_ns = MAX(of_threads_ns, saturating_sub(counter->cpu_ns, survey->start_cpu_ns));
}

/* Of a process that has gone, the last scan stays. */
static void scan(struct thread_survey *survey)
{
	ARRAY_OF(struct thread_facts) readings = { 0 };
	record_list known = survey->records;
	struct counter_event counter;
	pid_list tids = { 0 };

	process_threads(survey->process, &tids);
	array_for_each(tid, &tids)
		if (!thread_facts_read(survey->process, *tid, array_push(&readings)))
			readings.cnt--;
	if (readings.cnt && resources_read_process(survey->process, &counter)) {
		survey->records = (record_list){ 0 };
		array_sort(&known, by_tid);
		array_for_each(facts, &readings)
			*array_push(&survey->records) =
				updated_record(&known, facts, !survey->start_ns);
		array_for_each(record, &known)
			if (record->first.tid)
				drop_record(survey, record);
		array_free(&known);
		array_sort(&survey->records, hottest_first);
		read_process_figures(survey, &counter);
	}
	array_free(&readings);
	array_free(&tids);
}

/* Returns -errno, or else whether the thread had to be stopped. */
static int look(struct thread_survey *survey, struct thread_record *record, struct diag *d)
{
	struct thread_look seen;
	int err =
		thread_stacks_look(survey->stacks, record->last.tid, survey->reads_jobs, &seen, d);

	if (err)
		return err;
	thread_record_add(record, &survey->signs, &seen);
	survey->saw_hidden_sleeper |= seen.is_hidden;
	return seen.was_stopped;
}

/* Returns whether the thread had to be stopped. */
static bool sample(struct thread_survey *survey, struct thread_record *record)
{
	struct diag why;
	int result = survey->stacks && !survey->refused ? look(survey, record, &why) : 0;

	if (result == -EPERM || result == -EBUSY) {
		warner_say(&survey->warner, WARNING_ENGINE, "no stacks: %s", why.message);
		survey->refused = true;
	}
	return result > 0;
}

static bool has_run(const struct thread_record *record)
{
	/* A stopped thread cannot move, and each look would make it run for a moment. */
	return record->last.state == 'R' ||
	       (record->last.state != 'T' && thread_record_used(record).cpu_ns);
}

static void sample_round(struct thread_survey *survey, uint64_t deadline_ns)
{
	size_t cnt = MIN(survey->records.cnt, SAMPLED_THREAD_MAX), taken = 0;

	for (size_t i = 0; i < cnt && taken < ROUND_THREAD_MAX && clock_now_ns() < deadline_ns;
	     i++) {
		struct thread_record *record = &survey->records.items[survey->next_sampled++ % cnt];

		if (!has_run(record))
			continue;
		record->stop_cnt += sample(survey, record);
		taken++;
	}
}

/* Returns whether to go on. */
static bool pause_between_rounds(const struct thread_survey *survey, int stop_fd, uint64_t gap_ns,
				 uint64_t deadline_ns)
{
	struct pollfd ends[] = { { stop_fd, POLLIN, 0 },
				 { process_exit_fd(survey->process), POLLIN, 0 } };
	uint64_t now_ns = clock_now_ns();
	/* Uneven gaps cannot fall into step with a timer of the target's. */
	uint64_t uneven_ns = gap_ns / 2 + now_ns * UINT64_C(0x9e3779b97f4a7c15) % gap_ns;
	uint64_t wait_ns = MIN(uneven_ns, saturating_sub(deadline_ns, now_ns));
	struct timespec wait = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };

	return ppoll(ends, ARRAY_SIZE(ends), &wait, NULL) <= 0 && clock_now_ns() < deadline_ns;
}

static void find_roles(struct thread_survey *survey)
{
	array_for_each(record, &survey->records)
		if (record->role == THREAD_OTHER)
			record->role = thread_role_find(survey->process, node_of(survey),
							record->last.tid);
}

/* The first look loads symbols, which is slow, so the window starts after this. */
static void warm_up(struct thread_survey *survey)
{
	scan(survey);
	find_roles(survey);
	array_for_each(record, &survey->records)
		if (record->role == THREAD_MAIN)
			sample(survey, record);
	survey->start_ns = 0;
	scan(survey);
}

static void watch(struct thread_survey *survey, uint64_t duration_ns, int stop_fd)
{
	uint64_t deadline_ns = survey->start_ns + duration_ns;
	uint64_t gap_ns = MAX(ROUND_GAP_MIN_NS, duration_ns / ROUND_CNT_MAX);

	for (size_t round = 0; pause_between_rounds(survey, stop_fd, gap_ns, deadline_ns);
	     round++) {
		if (round % ROUNDS_PER_SCAN == 1)
			scan(survey);
		sample_round(survey, deadline_ns);
	}
	scan(survey);
}

/* So that each thread has a stack, and a stuck one its full age. */
static void take_last_looks(struct thread_survey *survey)
{
	uint64_t deadline_ns = clock_now_ns() + LAST_LOOKS_PATIENCE_NS;
	size_t missed_cnt = 0;

	array_for_each(record, &survey->records) {
		bool is_wanted = !record->samples.cnt || record->turn_age_ns;

		if (is_wanted && (record->last.state != 'R' || clock_now_ns() < deadline_ns))
			sample(survey, record);
		missed_cnt += !record->samples.cnt;
	}
	if (missed_cnt && survey->stacks && !survey->refused && process_alive(survey->process))
		warner_say(&survey->warner, WARNING_ENGINE,
			   "%zu of the threads have no stack: they ended, or got no CPU in time",
			   missed_cnt);
	if (survey->saw_hidden_sleeper)
		warner_say(&survey->warner, WARNING_RIGHTS,
			   "sleeping threads have no native frames, so a wait for a native lock "
			   "is not seen; run loopscope as the process's owner, or add "
			   "CAP_DAC_READ_SEARCH");
}

static bool needs_samples(const struct thread_survey *survey, const struct thread_record *record)
{
	uint64_t cpu_ns = thread_record_used(record).cpu_ns;

	return record->samples.cnt < HOT_SAMPLE_MIN &&
	       cpu_ns * 100 >= survey->report->duration_ns * HOT_THREAD_PERCENT;
}

/* On a crowded host, or in a short window, a hot thread may have too few samples so far. */
static void top_up(struct thread_survey *survey, int stop_fd)
{
	uint64_t deadline_ns = clock_now_ns() + TOP_UP_PATIENCE_NS;
	bool sampled = true;

	while (sampled && survey->stacks && !survey->refused &&
	       pause_between_rounds(survey, stop_fd, TOP_UP_GAP_NS, deadline_ns)) {
		sampled = false;
		array_for_each(record, &survey->records)
			if (needs_samples(survey, record) && clock_now_ns() < deadline_ns) {
				sample(survey, record);
				sampled = true;
			}
	}
}

static void summarize(const struct thread_survey *survey)
{
	array_for_each(record, &survey->records)
		*array_push(&survey->report->threads) = thread_record_summary(record);
}

int survey_threads(pid_t pid, uint64_t duration_ns, int stop_fd, struct thread_report *out,
		   struct diag *d)
{
	struct thread_survey *survey = survey_new(out);
	int err = process_open(pid, &survey->process, d);
	struct diag why;

	if (!err) {
		if (thread_stacks_open(pid, &survey->naming, &survey->stacks, &why))
			warner_say(&survey->warner, WARNING_ENGINE, "no stacks: %s", why.message);
		warm_up(survey);
		describe_process(survey);
		watch(survey, duration_ns, stop_fd);
		find_roles(survey);
		top_up(survey, stop_fd);
		take_last_looks(survey);
		out->exited = !process_alive(survey->process);
		summarize(survey);
		load_findings_judge(survey->records.items, survey->records.cnt, out);
	}
	survey_free(survey);
	return err;
}

/* Returns 0 also for a thread that has no loop. */
static int look_at_loop(struct thread_survey *survey, pid_t tid, struct diag *d)
{
	bool is_main = tid == process_pid(survey->process);
	struct thread_record record = { .role = is_main ? THREAD_MAIN : THREAD_WORKER };
	int result = -EAGAIN;

	if ((!is_main && !thread_stacks_loop(survey->stacks, tid)) ||
	    !thread_facts_read(survey->process, tid, &record.last))
		return 0;
	record.first = record.last;
	for (int attempt = 0; attempt < LOOK_ATTEMPT_CNT && result == -EAGAIN; attempt++)
		result = look(survey, &record, d);
	if (result >= 0)
		*array_push(&survey->records) = record;
	return MIN(result, 0);
}

static int look_at_loops(struct thread_survey *survey, struct diag *d)
{
	pid_t pid = process_pid(survey->process);
	pid_list tids = { 0 };
	int err = diag_fail(d, -ESRCH, "process %d exited before its stacks were taken", pid);

	process_threads(survey->process, &tids);
	array_for_each(tid, &tids) {
		struct diag why;
		int failure = look_at_loop(survey, *tid, &why);

		if (!failure || failure == -ESRCH)
			continue;
		warner_say(&survey->warner, WARNING_ENGINE, "%s", why.message);
		if (err == -ESRCH)
			err = diag_fail(d, failure, "%s", why.message);
	}
	array_free(&tids);
	return survey->records.cnt ? 0 : err;
}

static void look_at_waits(struct thread_survey *survey)
{
	array_for_each(record, &survey->records) {
		const struct watched_loop *loop =
			thread_stacks_loop(survey->stacks, record->last.tid);

		if (loop)
			*array_push(&survey->report->pending) =
				pending_survey_take(loop, &survey->warner);
	}
}

int survey_loops(pid_t pid, void (*on_stacks)(void *context, const struct thread_report *report),
		 void *context, struct thread_report *out, struct diag *d)
{
	struct thread_survey *survey = survey_new(out);
	int err = process_open(pid, &survey->process, d);

	survey->reads_jobs = true;
	if (!err)
		err = thread_stacks_open(pid, &survey->naming, &survey->stacks, d);
	if (!err) {
		describe_process(survey);
		err = node_process_fail_if_self(pid, d);
	}
	if (!err) {
		err = node_of(survey) ? look_at_loops(survey, d)
				      : diag_fail(d, -ENOEXEC,
						  "process %d (%.60s) is not Node.js; `loopscope "
						  "threads %d` shows its native stacks",
						  pid, out->title, pid);
	}
	if (!err) {
		summarize(survey);
		on_stacks(context, out);
		look_at_waits(survey);
	}
	survey_free(survey);
	return err;
}
