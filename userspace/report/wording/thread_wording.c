#include "userspace/report/wording/thread_wording.h"

#include "core/clock.h"
#include "core/text.h"
#include "userspace/report/wording/input_wording.h"
#include "userspace/report/wording/wording.h"

/* The default stall threshold. A turn that has run for less is ordinary work. */
#define NOTABLE_AGE_NS (50 * NS_PER_MS)

const char *const load_type_names[LOAD_TYPE_CNT] = { LOAD_TYPES(AS_NAME) };

static const struct {
	const char *name, *title;
} roles[] = {
	[THREAD_OTHER] = { "other", "thread" },
	[THREAD_MAIN] = { "main", "main thread" },
	[THREAD_WORKER] = { "worker", "worker" },
	[THREAD_POOL] = { "libuv-pool", "libuv pool thread" },
	[THREAD_V8_HELPER] = { "v8-helper", "V8 helper" },
};

static const struct state_words {
	char letter;
	const char *name, *doing;
} states[] = {
	{ 'R', "running", "running" },
	{ 'S', "sleeping", "asleep" },
	{ 'D', "disk-sleep", "asleep, uninterruptibly," },
	{ 'I', "sleeping", "asleep" },
	{ 'T', "stopped", "stopped by a signal" },
	{ 't', "traced", "stopped by a debugger" },
	{ 0, "unknown", "in an unknown state" },
};

static const struct state_words *words_for(char letter)
{
	const struct state_words *state = states;

	while (state->letter && state->letter != letter)
		state++;
	return state;
}

const char *thread_role_name(enum thread_role role)
{
	return roles[role].name;
}

const char *thread_state_name(char state)
{
	return words_for(state)->name;
}

double thread_cpu_percent(const struct thread_report *report, const struct thread_summary *thread)
{
	/* The kernel adds CPU time only at each tick, so a window may get one tick too many. */
	return percent_of(MIN(thread->used.cpu_ns, report->duration_ns), report->duration_ns);
}

struct stack thread_js_stack(const struct thread_summary *thread)
{
	const struct frame **frames =
		must_calloc(thread->stack.cnt + 1, sizeof(const struct frame *));
	size_t cnt = 0;

	for (size_t i = 0; i < thread->stack.cnt; i++) {
		const struct frame *frame = thread->stack.frames[i];

		/* V8's own closures, such as the one that resumes a function, tell nothing. */
		if (frame->origin == ORIGIN_BUILTIN && text_equals(frame->name, "(anonymous)"))
			continue;
		if (frame->kind == FRAME_JS || (cnt && frame->origin == ORIGIN_GAP))
			frames[cnt++] = frame;
	}
	return (struct stack){ frames, cnt };
}

struct figure thread_wording_time(uint64_t ns)
{
	return ns ? format_duration(ns) : format_count(0);
}

struct figure thread_wording_start(const struct thread_report *report,
				   const struct thread_summary *thread)
{
	uint64_t end_wall_ns = report->start_wall_ns + report->duration_ns;

	return format_figure(
		"%.32s ago",
		format_duration(saturating_sub(end_wall_ns, thread->facts.start_wall_ns)).text);
}

static struct figure share_of_window(const struct thread_report *report, uint64_t ns)
{
	return format_percent(percent_of(ns, report->duration_ns));
}

char *thread_wording_totals(const struct thread_report *report)
{
	char *text = must_format("%s CPU over %s; %s", share_of_window(report, report->cpu_ns).text,
				 format_duration(report->duration_ns).text,
				 format_counted(report->threads.cnt, "thread").text);

	if (report->cpu_cnt)
		format_append(&text, " on %s", format_counted(report->cpu_cnt, "CPU").text);
	return report->exited ? format_append(&text, "; it has exited") : text;
}

char *thread_wording_name(enum thread_role role, pid_t tid)
{
	return must_format("%s %d", roles[role].title, tid);
}

static bool is_stopped(const struct thread_summary *thread)
{
	return thread->facts.state == 'T' || thread->facts.state == 't';
}

char *thread_wording_doing(const struct thread_summary *thread)
{
	char state = thread->facts.state;
	const char *doing = words_for(state)->doing;
	char *text;

	/* The stack shown is the thread's commonest one, so describe the state that goes with it.
	 */
	if (thread->sample_cnt && !is_stopped(thread) && thread->asleep == (state == 'R'))
		doing = words_for(thread->asleep ? 'S' : 'R')->doing;
	if (thread->idle && !is_stopped(thread) && thread->asleep)
		text = must_strdup("idle in its event loop");
	else if (thread->in_atomics_wait)
		text = must_format("%s in Atomics.wait", doing);
	else if (thread->call)
		text = must_format("%s in %s", doing, thread->call);
	else
		text = must_strdup(doing);
	text = format_join(text, ", ", input_clause(&thread->input));
	if (thread->turn_age_ns < NOTABLE_AGE_NS)
		return text;
	return format_append(&text, "; away from its event loop for %s or more",
			     format_duration(thread->turn_age_ns).text);
}

char *thread_wording_no_finding(const struct thread_report *report)
{
	size_t sample_cnt = 0;

	array_for_each(thread, &report->threads)
		sample_cnt += thread->sample_cnt;
	if (report->cpu_is_high)
		return must_strdup(
			sample_cnt ? "CPU is high, but the stacks show no one reason. A "
				     "longer look (-d 5) may."
				   : "CPU is high, but without stacks there is no telling why.");
	array_for_each(thread, &report->threads) {
		if (thread->role != THREAD_MAIN ||
		    (thread->turn_age_ns < ENDLESS_AGE_NS && !is_stopped(thread)))
			continue;

		char *text = must_strdup("CPU is not high, but the main thread is");

		text = format_join(text, " ", thread_wording_doing(thread));
		return format_append(&text, thread->stack.cnt ? ". Its stack is below." : ".");
	}
	return must_strdup("CPU is not high.");
}

char *load_wording_who(const struct thread_report *report, const struct load_finding *finding)
{
	char *text = finding->tids.cnt ? thread_wording_name(finding->role, finding->tid)
				       : must_strdup("threads that have ended");

	if (finding->tids.cnt > 1)
		format_append(&text, " and %s",
			      format_counted(finding->tids.cnt - 1, "more thread").text);
	return format_append(&text, ", %s CPU", share_of_window(report, finding->cpu_ns).text);
}

static char *explain_crowd(const struct thread_report *report, const struct load_finding *finding)
{
	struct figure threads = format_counted(finding->tids.cnt, "thread");
	struct figure switches = format_count(thread_per_second(report, finding->switch_cnt));

	if (finding->crowding == CROWDING_RUNNABLE)
		return must_format("%s compete for %s, with %s context switches a second.",
				   threads.text, format_counted(report->cpu_cnt, "CPU").text,
				   switches.text);
	if (finding->crowding == CROWDING_SWITCHES)
		return must_format(
			"%s make %s context switches a second, and work for only %s "
			"between two.",
			threads.text, switches.text,
			format_duration(finding->cpu_ns / MAX(finding->switch_cnt, 1)).text);
	return must_format("Threads come and go: at least %s ended while loopscope looked.",
			   format_count(report->ended_cnt).text);
}

static char *explain_type(const struct thread_report *report, const struct load_finding *finding)
{
	struct figure share =
		format_percent(percent_of(finding->matching_cnt, finding->sample_cnt));
	struct figure samples = format_counted(finding->sample_cnt, "sample");
	enum cause cause = finding->blame.cause;

	switch (finding->type) {
	case LOAD_TOO_MANY_THREADS:
		return explain_crowd(report, finding);
	case LOAD_LOCK_CONTENTION:
		return must_format(
			"%s of %s are waiting for a lock, spinning on it or passing it "
			"on, with %s context switches a second.",
			share.text, samples.text,
			format_count(thread_per_second(report, finding->switch_cnt)).text);
	case LOAD_GC:
		return must_format("%s of %s are in garbage collection.", share.text, samples.text);
	case LOAD_EXCEPTIONS:
		return must_format("%s of %s are throwing, or building an error's stack trace.",
				   share.text, samples.text);
	case LOAD_INFINITE_LOOP:
		return must_format(
			"An endless loop, or a very long computation: %s lie in one turn.",
			format_counted(finding->matching_cnt, "sample").text);
	default:
		if (cause_wordings[cause]->activity)
			return must_format("%s show it mostly %s.", samples.text,
					   cause_wordings[cause]->activity);
		return must_format("%s show it computing.", samples.text);
	}
}

char *load_wording_explain(const struct thread_report *report, const struct load_finding *finding)
{
	char *text = explain_type(report, finding);

	if (finding->type == LOAD_GC && finding->heap.limit_bytes)
		format_append(&text, " The old generation holds %s of %s.",
			      format_bytes(finding->heap.used_bytes).text,
			      format_bytes(finding->heap.limit_bytes).text);
	if (finding->turn_age_ns)
		format_append(&text,
			      " Thread %d has not been back to its event loop for "
			      "%s or more.",
			      finding->tid, format_duration(finding->turn_age_ns).text);
	if (finding->run_queue_ns > finding->cpu_ns / 2 && finding->crowding != CROWDING_RUNNABLE)
		format_append(&text, " Waiting for a CPU took a further %s.",
			      format_duration(finding->run_queue_ns).text);
	return text;
}

char *load_wording_advise(const struct thread_report *report, const struct load_finding *finding)
{
	static const char *const for_crowding[] = {
		[CROWDING_RUNNABLE] =
			"Run about as many busy threads as there are CPUs: cap the pool "
			"of workers, or lower UV_THREADPOOL_SIZE.",
		[CROWDING_SWITCHES] = "Hand work between threads in batches: fewer and larger "
				      "messages, reads and writes.",
		[CROWDING_CHURN] = "Keep a pool of threads, and give each many tasks.",
	};
	/* These have the advice that they would have as the cause of a stall. */
	static const enum cause causes[LOAD_TYPE_CNT] = {
		[LOAD_GC] = CAUSE_GC,
		[LOAD_EXCEPTIONS] = CAUSE_EXCEPTIONS,
		[LOAD_INFINITE_LOOP] = CAUSE_INFINITE_LOOP,
	};
	struct blame as_stall = { .cause = causes[finding->type] };

	if (finding->type == LOAD_TOO_MANY_THREADS)
		return must_strdup(for_crowding[finding->crowding]);
	if (finding->type == LOAD_LOCK_CONTENTION)
		return must_strdup("Hold the lock for less, split the data that it guards, or use "
				   "fewer threads.");
	as_stall.evidence.near_heap_limit =
		heap_is_near_limit(finding->heap.used_bytes, finding->heap.limit_bytes);
	if (as_stall.cause)
		return wording_advise(&as_stall, LOOP_MAIN);
	/* One call that blocks the loop: more processes would only be blocked too. */
	if (finding->role == THREAD_MAIN && finding->turn_age_ns &&
	    cause_wordings[finding->blame.cause]->activity)
		return wording_advise(&finding->blame, LOOP_MAIN);
	if (report->node_version &&
	    (finding->role == THREAD_MAIN || finding->role == THREAD_WORKER))
		return must_format(
			"Make this code cheaper, or spread the load. `loopscope %d` gives "
			"the full profile, and any stalls.",
			report->pid);
	return must_strdup("Ask for less of this work, or give the process more CPUs.");
}
