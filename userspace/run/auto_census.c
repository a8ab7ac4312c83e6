#include "userspace/run/auto_census.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "userspace/capture/heap/heap_survey.h"
#include "userspace/target/cgroup.h"

/* Growth that is only suspected is not waited for if the limit is this near. */
#define URGENT_NS (600 * NS_PER_S)
#define REPEAT_NS (3600 * NS_PER_S)
/* The two readings lie far enough apart for this much growth, within these bounds. */
#define WINDOW_BYTES (32.0 * MIB)
#define WINDOW_MIN_NS (2 * NS_PER_S)
#define WINDOW_MAX_NS (60 * NS_PER_S)
/* Censuses take one part in so many of a core, and may save that up for half an hour. */
#define BUDGET_DIVISOR 100
#define UNUSED_BUDGET_NS (1800 * NS_PER_S)
/* While one runs: of a core, or of the agent's CPU quota, which capture needs too. */
#define RUNNING_SHARE 0.5
#define NAP_MAX_NS (50 * NS_PER_MS)

struct auto_census {
	const struct warner *log;
	uint64_t paid_ns; /* when the censuses so far will have been paid for */
	bool is_running;
	pthread_t thread;
	atomic_bool is_done, is_stopping;

	/* The thread's, until it is done. */
	struct heap_survey_options options;
	double share;
	uint64_t cpu_ns, rested_ns;
	struct heap_survey survey;
	int err;
	struct diag why;
};

struct auto_census *auto_census_new(const struct warner *log)
{
	return must_new(struct auto_census, .log = log);
}

/* It sleeps, and keeps its priority: a reader that is starved could hold the target's mmap lock. */
static bool go_on(void *context, const struct survey_progress *progress)
{
	struct auto_census *census = context;
	uint64_t cpu_ns = clock_cpu_ns();

	(void)progress;
	census->rested_ns += (uint64_t)((double)(cpu_ns - census->cpu_ns) / census->share);
	census->cpu_ns = cpu_ns;
	for (uint64_t now_ns;
	     !census->is_stopping && (now_ns = clock_now_ns()) < census->rested_ns;)
		usleep((useconds_t)(MIN(census->rested_ns - now_ns, NAP_MAX_NS) / NS_PER_US));
	census->rested_ns = clock_now_ns();
	return !census->is_stopping;
}

static double running_share(void)
{
	struct process *self = NULL;
	struct diag unused;
	struct cpu_cgroup *cgroup =
		process_open(getpid(), &self, &unused) ? NULL : cpu_cgroup_open(self);
	struct counter_event limit;
	double cores = cgroup && cpu_cgroup_read(cgroup, &limit) && limit.quota_ns
			       ? MIN((double)limit.quota_ns / (double)limit.period_ns, 1)
			       : 1;

	cpu_cgroup_free(cgroup);
	process_free(self);
	return cores * RUNNING_SHARE;
}

static void *take(void *context)
{
	struct auto_census *census = context;

	census->share = running_share();
	census->cpu_ns = 0;
	census->rested_ns = clock_now_ns();
	census->err = heap_survey_take(&census->options, &census->survey, &census->why);
	census->cpu_ns = clock_cpu_ns();
	census->is_done = true;
	return NULL;
}

static bool is_called_for(const struct census_history *history, const struct memory_trend *trend)
{
	if (trend->area == AREA_NATIVE || (trend->growth.verdict != GROWTH_SHOWN &&
					   (!trend->left_ns || trend->left_ns > URGENT_NS)))
		return false;
	return !history->time_ns || trend->growth.to_bytes / 2 >= history->bytes ||
	       clock_now_ns() >= history->time_ns + REPEAT_NS;
}

static uint64_t window_for(const struct memory_trend *trend)
{
	double window_ns = WINDOW_BYTES / trend->growth.bytes_per_s * (double)NS_PER_S;
	uint64_t most_ns = trend->left_ns ? MIN(trend->left_ns / 4, WINDOW_MAX_NS) : WINDOW_MAX_NS;

	return MAX((uint64_t)MIN(window_ns, (double)most_ns), WINDOW_MIN_NS);
}

bool auto_census_consider(struct auto_census *census, struct census_history *history,
			  const struct memory_trend *trend, const struct event *footprint)
{
	if (census->is_running || census->is_stopping || clock_now_ns() < census->paid_ns ||
	    !is_called_for(history, trend))
		return false;
	census->options = (struct heap_survey_options){
		.pid = footprint->pid,
		.start_ticks = footprint->process_start_ticks,
		.tid = footprint->tid,
		.window_ns = window_for(trend),
		.readings_max = 2,
		.go_on = go_on,
		.context = census,
	};
	census->is_done = false;
	census->is_running = !pthread_create(&census->thread, NULL, take, census);
	if (census->is_running)
		*history = (struct census_history){ clock_now_ns(), trend->growth.to_bytes };
	return census->is_running;
}

static void finish(struct auto_census *census, const struct event_sink *sink)
{
	const struct heap_survey_options *of = &census->options;

	pthread_join(census->thread, NULL);
	census->is_running = false;
	census->paid_ns = MAX(census->paid_ns, saturating_sub(clock_now_ns(), UNUSED_BUDGET_NS)) +
			  census->cpu_ns * BUDGET_DIVISOR;

	struct event header = { .time_ns = clock_now_ns(),
				.pid = of->pid,
				.tid = of->tid,
				.process_start_ticks = of->start_ticks };

	if (census->err)
		warner_say(census->log, WARNING_OTHER,
			   "process %d grows, but its heap's census failed: %s", of->pid,
			   census->why.message);
	array_for_each(heap, &census->survey.heaps) {
		census_send(heap, header, sink);
		warner_say(census->log, WARNING_OTHER,
			   "process %d grows; the census of its heap is in its recording", of->pid);
	}
	heap_survey_release(&census->survey);
	census->survey = (struct heap_survey){ 0 };
}

void auto_census_collect(struct auto_census *census, const struct event_sink *sink)
{
	if (census->is_running && census->is_done)
		finish(census, sink);
}

void auto_census_salvage(struct auto_census *census, pid_t pid, pid_t tid,
			 const struct event_sink *sink)
{
	if (!census->is_running || census->options.pid != pid ||
	    (tid && tid != census->options.tid))
		return;

	bool was_stopping = atomic_exchange(&census->is_stopping, true);

	finish(census, sink);
	census->is_stopping = was_stopping;
}

void auto_census_stop(struct auto_census *census, const struct event_sink *sink)
{
	census->is_stopping = true;
	if (census->is_running)
		finish(census, sink);
}
