#include "userspace/pipeline/live.h"

#include <errno.h>
#include <poll.h>

#include "core/clock.h"
#include "core/host.h"
#include "core/text.h"
#include "userspace/capture/cdp/profiler.h"
#include "userspace/capture/tracker.h"
#include "userspace/pipeline/engine_choice.h"
#include "userspace/pipeline/family.h"

/* Generated code must be named before it is replaced, or its process dies. */
#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
/* What was going on at the attach is looked at before it can end. */
#define FIRST_DRAIN_NS (5 * NS_PER_MS)
#define PROMPT_DRAIN_NS (10 * NS_PER_MS)
#define CATCH_UP_DRAINS_MAX 5
#define STARTUP_PATIENCE_NS (2 * NS_PER_S)
#define STARTUP_RETRY_MS 10

struct live {
	const struct live_options *options;
	struct event_sink sink;
	struct warner warner, alarm;
	struct naming naming;
	struct elf_cache *elf_cache;
	struct analysis *analysis;
	struct engine *engine; /* NULL, as is the tracker, if the inspector is the engine */
	struct tracker *tracker;
	struct family *family; /* NULL without --children */
	struct inspection *inspection; /* NULL if the inspector is not used */
	ARRAY_OF(struct diag) early_warnings;
	struct event run;
	char host[HOST_NAME_SZ];
	uint64_t next_drain_ns;
	uint64_t end_ns; /* 0 while the targets are watched */
};

static void accept_event(void *context, const struct event *event)
{
	const struct live *live = context;
	struct event renamed;

	if (event->kind == EVENT_PROCESS && live->options->service) {
		renamed = *event;
		renamed.process.service = live->options->service;
		event = &renamed;
	}
	analysis_accept(live->analysis, event);
	if (live->options->tap.accept)
		event_send(&live->options->tap, event);
}

static void send_warning(const struct live *live, const char *message)
{
	event_send(&live->sink,
		   &(struct event){ .kind = EVENT_WARNING,
				    .time_ns = live->end_ns ? live->end_ns : clock_now_ns(),
				    .warning = message });
}

/* One that comes before the run has begun is kept, since that event must be the first. */
static void report_warning(struct live *live, const struct warner *listener, const char *message)
{
	struct diag valid;

	text_copy_valid(valid.message, sizeof(valid.message), message);
	listener->warn(listener->context, valid.message);
	if (live->run.time_ns)
		send_warning(live, valid.message);
	else
		*array_push(&live->early_warnings) = valid;
}

static void accept_warning(void *context, const char *message)
{
	struct live *live = context;

	report_warning(live, &live->options->warner, message);
}

static void accept_alarm(void *context, const char *message)
{
	struct live *live = context;
	const struct warner *alarm = &live->options->inspection.alarm;

	report_warning(live, alarm->warn ? alarm : &live->options->warner, message);
}

/* Before any engine is opened, so that a wrong pid costs nothing and gets the right message. */
static int check_targets(struct live *live, struct diag *d)
{
	array_for_each(pid, &live->options->pids) {
		struct node_process *node = NULL;
		int err = node_process_open(*pid, live->elf_cache, &node, d);

		node_process_free(node);
		if (err && !(err == -ENOEXEC && live->options->children))
			return err;
	}
	return 0;
}

static int open_engine(struct live *live, struct diag *d)
{
	struct engine_options options = { live->options->threshold_ns, &live->warner,
					  live->options->fixed_period_ns };

	return engine_choose(live->options->engine, &options, &live->engine, d);
}

static int attach(struct live *live, pid_t pid, struct diag *d)
{
	uint64_t give_up_ns = clock_now_ns() + STARTUP_PATIENCE_NS;
	struct node_process *node;
	int err;

	if (tracker_follows(live->tracker, pid))
		return 0;
	do {
		err = node_process_open(pid, live->elf_cache, &node, d);
		if (!err)
			err = tracker_add(live->tracker, node, d);
	} while (err == -EAGAIN && clock_now_ns() < give_up_ns &&
		 poll(NULL, 0, STARTUP_RETRY_MS) == 0);
	return err == -ENOEXEC && live->options->children ? 0 : err;
}

static void begin_run(struct live *live)
{
	const struct engine_kind *kind = live->engine ? live->engine->kind : NULL;
	uint64_t threshold_ns = live->options->threshold_ns;

	live->run = (struct event){ .kind = EVENT_RUN, .time_ns = clock_now_ns() };
	live->run.run =
		kind ? (struct run_event){ kind->name,	 0,   threshold_ns, kind->resolution_ns,
					   kind->limits, NULL }
		     : profiler_run_event(threshold_ns);
	live->run.run.wall_ns = clock_wall_ns();
	if (!live->options->pids.cnt && live->options->inspection.host)
		text_copy_valid(live->host, sizeof(live->host), live->options->inspection.host);
	else
		host_name(live->host);
	live->run.run.host = live->host;
	event_send(&live->sink, &live->run);
	array_for_each(warning, &live->early_warnings)
		send_warning(live, warning->message);
}

static int attach_engine(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	int err = 0;

	live->tracker = tracker_new(live->engine, &live->naming, &live->sink);
	for (size_t i = 0; i < options->pids.cnt && !err; i++)
		err = attach(live, options->pids.items[i], d);
	if (err || !options->children)
		return err;
	live->family = family_new(&options->pids, live->tracker, live->elf_cache, &live->warner);
	family_adopt(live->family);
	if (tracker_process_cnt(live->tracker))
		return 0;
	return diag_fail(d, -ENOEXEC,
			 "neither process %d nor any under it is Node.js; `loopscope ps` lists the "
			 "processes that are",
			 options->pids.items[0]);
}

static int open_inspection(struct live *live, struct diag *d)
{
	struct inspection_setting setting = {
		.pids = &live->options->pids,
		.threshold_ns = live->options->threshold_ns,
		.is_engine = !live->engine,
		.cache = live->elf_cache,
		.catalog = live->naming.catalog,
		.sink = live->sink,
		.warner = &live->warner,
		.alarm = &live->alarm,
	};

	return inspection_open(&live->options->inspection, &setting, &live->inspection, d);
}

/* The inspector is opened before the run begins, so that what that costs is in no report. */
static int attach_all(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	bool by_inspector = text_equals(options->engine, "cdp");
	int err;

	if (by_inspector && options->children)
		return diag_fail(d, -EINVAL,
				 "the cdp engine cannot follow --children; give each pid, or use "
				 "another engine");
	if (options->fixed_period_ns && !text_equals(options->engine, ebpf_engine.name))
		return diag_fail(d, -EINVAL,
				 "only the eBPF engine has a --sample-rate; leave it out, or give "
				 "--engine ebpf");
	err = check_targets(live, d);
	if (!err && !by_inspector)
		err = open_engine(live, d);
	if (!err && (by_inspector || options->inspection.wanted))
		err = open_inspection(live, d);
	if (err)
		return err;
	begin_run(live);
	if (!by_inspector)
		err = attach_engine(live, d);
	if (!err && live->inspection)
		err = inspection_begin(live->inspection,
				       by_inspector ? live->run.time_ns : clock_now_ns(), d);
	return err;
}

int live_start(const struct live_options *options, struct live **out, struct diag *d)
{
	struct live *live = must_calloc(1, sizeof(*live));

	live->options = options;
	live->sink = (struct event_sink){ accept_event, live };
	live->warner = (struct warner){ accept_warning, live };
	live->alarm = (struct warner){ accept_alarm, live };
	live->naming = (struct naming){ catalog_new(), kernel_symbols_new(), &live->warner,
					options->js_names };
	live->elf_cache = elf_cache_new();
	live->analysis = analysis_new(options->listener);

	int err = attach_all(live, d);

	if (err) {
		live_free(live);
		return err;
	}
	live->next_drain_ns = clock_now_ns() + FIRST_DRAIN_NS;
	*out = live;
	return 0;
}

static void detach(struct live *live)
{
	family_free(live->family);
	tracker_free(live->tracker);
	if (live->engine)
		live->engine->kind->free(live->engine);
	live->family = NULL;
	live->tracker = NULL;
	live->engine = NULL;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	detach(live);
	inspection_free(live->inspection);
	array_free(&live->early_warnings);
	if (live->analysis)
		report_free(analysis_finish(live->analysis));
	elf_cache_free(live->elf_cache);
	kernel_symbols_free(live->naming.kernel_symbols);
	catalog_free(live->naming.catalog);
	free(live);
}

const struct event *live_run_event(const struct live *live)
{
	return &live->run;
}

const struct warner *live_warner(const struct live *live)
{
	return &live->warner;
}

size_t live_process_cnt(const struct live *live)
{
	return live->tracker ? tracker_process_cnt(live->tracker)
			     : inspection_cnt(live->inspection);
}

uint64_t live_stall_cnt(const struct live *live)
{
	return analysis_stall_cnt(live->analysis);
}

/* Returns whether `stop_fd` is readable. */
static bool await_input(const struct live *live, uint64_t deadline_ns, int stop_fd)
{
	uint64_t wait_ns = saturating_sub(deadline_ns, clock_now_ns());
	struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
	poll_list inputs = { 0 };

	*array_push(&inputs) = (struct pollfd){ stop_fd, POLLIN, 0 };
	if (live->engine)
		*array_push(&inputs) = (struct pollfd){ live->engine->wake_fd, POLLIN, 0 };
	if (live->inspection)
		inspection_add_inputs(live->inspection, &inputs);

	bool stop = ppoll(inputs.items, inputs.cnt, &timeout, NULL) > 0 && inputs.items[0].revents;

	array_free(&inputs);
	return stop;
}

enum live_state live_step(struct live *live, uint64_t deadline_ns, int stop_fd)
{
	if (await_input(live, MIN(deadline_ns, live->next_drain_ns), stop_fd))
		return LIVE_STOP_ASKED;
	live->next_drain_ns = clock_now_ns() + DRAIN_INTERVAL_NS;
	if (live->inspection)
		inspection_step(live->inspection);
	if (live->tracker)
		tracker_update(live->tracker, false);
	if (live->family)
		family_adopt(live->family);
	if (live_process_cnt(live) || (live->family && family_lives(live->family)))
		return LIVE_RUNNING;
	return LIVE_TARGETS_GONE;
}

/* A drain that was slow, as the first ones are, has left behind what happened meanwhile. */
static void catch_up(struct live *live)
{
	for (int i = 0; live->tracker && i < CATCH_UP_DRAINS_MAX; i++) {
		uint64_t start_ns = clock_now_ns();

		tracker_update(live->tracker, false);
		if (clock_now_ns() - start_ns < PROMPT_DRAIN_NS)
			return;
	}
}

struct report *live_cut(struct live *live)
{
	catch_up(live);
	return analysis_cut(live->analysis);
}

const struct diag *live_failure(const struct live *live)
{
	return live->inspection ? inspection_failure(live->inspection) : NULL;
}

void live_stop(struct live *live)
{
	if (live->end_ns)
		return;
	live->end_ns = clock_now_ns();
	if (live->tracker)
		tracker_update(live->tracker, true);
	detach(live);
	if (live->inspection)
		inspection_end(live->inspection, live->end_ns);
}

int live_take_snapshot(struct live *live, int fd, struct snapshot_listener listener, struct diag *d)
{
	live_stop(live);
	return inspection_take_snapshot(live->inspection, fd, listener, d);
}

struct report *live_finish(struct live *live)
{
	live_stop(live);
	inspection_free(live->inspection);
	live->inspection = NULL;
	if (catalog_is_full(live->naming.catalog))
		warner_say(&live->warner,
			   "more frames were seen than can be kept, so later ones have "
			   "no names; start loopscope again");

	struct report *report = analysis_finish(live->analysis);

	live->analysis = NULL;
	return report;
}
