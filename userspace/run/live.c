#include "userspace/run/live.h"

#include <errno.h>
#include <poll.h>

#include "core/clock.h"
#include "core/host.h"
#include "core/text.h"
#include "userspace/capture/blind.h"
#include "userspace/capture/tracker.h"
#include "userspace/run/engine_choice.h"
#include "userspace/run/family.h"
#include "userspace/run/intake.h"
#include "userspace/run/startup.h"

/* What was going on at the attach is looked at before it can end. */
#define FIRST_DRAIN_NS (5 * NS_PER_MS)
#define PROMPT_DRAIN_NS (10 * NS_PER_MS)
#define CATCH_UP_DRAINS_MAX 5
#define STARTUP_PATIENCE_NS (2 * NS_PER_S)
#define STARTUP_RETRY_MS 10
#define HELD_UP_NS NS_PER_S

struct live {
	const struct live_options *options;
	struct intake intake;
	struct warner alarm;
	struct elf_cache *elf_cache;
	struct engine *engine; /* NULL, as is the tracker, if the inspector is the engine */
	struct tracker *tracker;
	struct family *family; /* NULL without --children */
	struct startup *startup; /* NULL unless a program has only just been started */
	struct inspectors *inspectors; /* NULL if the inspector is not used */
	char host[HOST_NAME_SZ];
	uint64_t next_drain_ns;
	bool told_of_children;
};

static void accept_alarm(void *context, struct warning warning)
{
	struct live *live = context;
	const struct warner *alarm = &live->options->inspection.alarm;

	intake_warn(&live->intake, alarm->warn ? alarm : &live->options->warner, warning);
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

static int adopt(void *context, struct node_process *node, struct diag *d)
{
	struct live *live = context;
	pid_t pid = process_pid(node->process);
	int err = tracker_add(live->tracker, node, &live->intake.naming, d);

	if (!err)
		tracker_note_late(live->tracker, pid);
	return err;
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
			err = adopt(live, node, d);
	} while (err == -EAGAIN && clock_now_ns() < give_up_ns &&
		 poll(NULL, 0, STARTUP_RETRY_MS) == 0);
	return err == -ENOEXEC && live->options->children ? 0 : err;
}

static void begin_run(struct live *live)
{
	if (!live->options->pids.cnt && live->options->inspection.host)
		text_copy_valid(live->host, sizeof(live->host), live->options->inspection.host);
	else
		host_name(live->host);
	intake_begin(&live->intake, intake_run_event(live->options, live->engine, live->host));
}

static int start_program(struct live *live, struct diag *d)
{
	struct startup_setting setting = { live->tracker, live->elf_cache, &live->intake.naming,
					   live->engine->kind == &ptrace_engine };

	return startup_begin(live->options->launch, &setting, &live->startup, d);
}

static int attach_engine(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	int err = 0;

	live->tracker = tracker_new(live->engine, &live->intake.sink);
	for (size_t i = 0; i < options->pids.cnt && !err; i++)
		err = attach(live, options->pids.items[i], d);
	if (err || !options->children)
		return err;
	live->family = family_new((struct family_scope){ .roots = options->pids },
				  (struct family_setting){ live->tracker, live->elf_cache, adopt,
							   live, &live->intake.warner, "a child" });
	if (options->launch)
		return start_program(live, d);
	family_adopt(live->family, UINT64_MAX);
	if (tracker_process_cnt(live->tracker))
		return 0;
	return diag_fail(d, -ENOEXEC,
			 "neither process %d nor any under it is Node.js; `loopscope ps` lists the "
			 "processes that are",
			 options->pids.items[0]);
}

static int open_inspectors(struct live *live, struct diag *d)
{
	struct inspectors_setting setting = {
		.pids = &live->options->pids,
		.threshold_ns = live->options->threshold_ns,
		.io_threshold_ns = live->options->requests ? 0 : live_slow_io_ns(live->options),
		.is_engine = !live->engine,
		.cache = live->elf_cache,
		.catalog = live->intake.naming.catalog,
		.sink = live->intake.sink,
		.warner = &live->intake.warner,
		.alarm = &live->alarm,
	};

	return inspectors_open(&live->options->inspection, &setting, &live->inspectors, d);
}

/* A cluster's primary is healthy while its workers stall. */
static void tell_of_children(struct live *live)
{
	const struct live_options *options = live->options;

	for (size_t i = 0; i < options->pids.cnt && !options->children && !live->told_of_children;
	     i++) {
		pid_t pid = options->pids.items[i];
		pid_t child = live->tracker && !tracker_follows(live->tracker, pid)
				      ? 0
				      : family_find_unwatched(pid, &options->pids, live->elf_cache);

		live->told_of_children = child != 0;
		if (child)
			warner_say(&live->intake.warner, WARNING_CHILDREN,
				   "process %d has Node.js children that are not watched, such as "
				   "%d; %s",
				   pid, child,
				   live->engine ? "add --children"
						: "give their pids too, or use --children with "
						  "another engine");
	}
}

/* The inspector is opened before the run begins, so that what that costs is in no report. */
static int attach_all(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	bool by_inspector = text_equals(options->engine, "cdp");
	int err;

	if (options->launch && (by_inspector || options->inspection.wanted))
		return diag_fail(d, -EINVAL,
				 "the inspector cannot be used on a program that loopscope starts; "
				 "start it first, and give its pid");
	if (by_inspector && options->children)
		return diag_fail(d, -EINVAL,
				 "the cdp engine cannot follow --children; give each pid, or use "
				 "another engine");
	err = engine_check_options(options, d);
	if (!err)
		err = check_targets(live, d);
	if (!err && !by_inspector)
		err = engine_choose(options, &live->intake.warner, &live->engine, d);
	if (!err && (by_inspector || options->inspection.wanted))
		err = open_inspectors(live, d);
	if (err)
		return err;
	begin_run(live);
	if (!by_inspector)
		err = attach_engine(live, d);
	if (!err && live->inspectors)
		err = inspectors_begin(live->inspectors,
				       by_inspector ? live->intake.run.time_ns : clock_now_ns(), d);
	return err;
}

int live_start(const struct live_options *options, struct live **out, struct diag *d)
{
	struct live *live = must_calloc(1, sizeof(*live));

	live->options = options;
	live->alarm = (struct warner){ accept_alarm, live };
	intake_init(&live->intake, options, kernel_symbols_new());
	live->elf_cache = elf_cache_new();

	int err = attach_all(live, d);

	if (err) {
		live_free(live);
		return err;
	}
	tell_of_children(live);
	live->next_drain_ns = clock_now_ns() + FIRST_DRAIN_NS;
	*out = live;
	return 0;
}

static void detach(struct live *live)
{
	startup_free(live->startup);
	family_free(live->family);
	tracker_free(live->tracker);
	if (live->engine)
		live->engine->kind->free(live->engine);
	live->startup = NULL;
	live->family = NULL;
	live->tracker = NULL;
	live->engine = NULL;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	detach(live);
	inspectors_free(live->inspectors);
	intake_release(&live->intake);
	elf_cache_free(live->elf_cache);
	kernel_symbols_free(live->intake.naming.kernel_symbols);
	free(live);
}

const struct event *live_run_event(const struct live *live)
{
	return &live->intake.run;
}

const struct warner *live_warner(const struct live *live)
{
	return &live->intake.warner;
}

const struct event_sink *live_sink(const struct live *live)
{
	return &live->intake.sink;
}

size_t live_process_cnt(const struct live *live)
{
	return live->tracker ? tracker_process_cnt(live->tracker)
			     : inspectors_cnt(live->inspectors);
}

uint64_t live_stall_cnt(const struct live *live)
{
	return analysis_stall_cnt(live->intake.analysis);
}

bool live_await(struct pollfd *inputs, size_t cnt, uint64_t deadline_ns)
{
	uint64_t wait_ns = saturating_sub(deadline_ns, clock_now_ns());
	struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };

	return ppoll(inputs, cnt, &timeout, NULL) > 0 && inputs[0].revents;
}

/* Returns whether `stop_fd` is readable. */
static bool await_input(const struct live *live, uint64_t deadline_ns, int stop_fd)
{
	poll_list inputs = { 0 };

	*array_push(&inputs) = (struct pollfd){ stop_fd, POLLIN, 0 };
	if (live->engine)
		*array_push(&inputs) = (struct pollfd){ live->engine->wake_fd, POLLIN, 0 };
	if (live->startup)
		*array_push(&inputs) = (struct pollfd){ startup_fd(live->startup), POLLIN, 0 };
	if (live->inspectors)
		inspectors_add_inputs(live->inspectors, &inputs);

	bool stop = live_await(inputs.items, inputs.cnt, deadline_ns);

	array_free(&inputs);
	return stop;
}

static void follow_startup(struct live *live)
{
	if (!startup_step(live->startup)) {
		startup_free(live->startup);
		live->startup = NULL;
	} else if (startup_wants_haste(live->startup)) {
		live->next_drain_ns = clock_now_ns() + FIRST_DRAIN_NS;
	}
}

/* While loopscope was suspended or starved, a child may have come, stalled and gone. */
static void tell_if_held_up(struct live *live)
{
	uint64_t now_ns = clock_now_ns();

	if (live->family && now_ns >= live->next_drain_ns + HELD_UP_NS)
		blind_send_part(&live->intake.sink, (struct event){ .time_ns = now_ns },
				BLIND_ENGINE_GAP, &(uint64_t){ live->next_drain_ns }, true);
}

enum live_state live_step(struct live *live, uint64_t deadline_ns, int stop_fd)
{
	if (await_input(live, MIN(deadline_ns, live->next_drain_ns), stop_fd))
		return LIVE_STOP_ASKED;
	tell_if_held_up(live);
	live->next_drain_ns = clock_now_ns() + LIVE_DRAIN_INTERVAL_NS;
	if (live->inspectors)
		inspectors_step(live->inspectors);
	if (live->tracker)
		tracker_update(live->tracker, false);
	if (live->startup)
		follow_startup(live);
	if (live->family && !(live->startup && startup_expects_one(live->startup)))
		family_adopt(live->family, UINT64_MAX);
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
	return analysis_cut(live->intake.analysis);
}

struct diag live_failure(const struct live *live)
{
	return live->inspectors ? inspectors_failure(live->inspectors) : (struct diag){ "" };
}

void live_stop(struct live *live)
{
	if (live->intake.end_ns)
		return;
	tell_of_children(live);
	tell_if_held_up(live);
	if (live->family)
		family_finish(live->family);
	live->intake.end_ns = clock_now_ns();
	if (live->tracker)
		tracker_update(live->tracker, true);
	detach(live);
	if (live->inspectors)
		inspectors_end(live->inspectors, live->intake.end_ns);
}

int live_take_snapshot(struct live *live, int fd, struct snapshot_listener listener, struct diag *d)
{
	live_stop(live);
	return inspectors_take_snapshot(live->inspectors, fd, listener, d);
}

struct report *live_finish(struct live *live)
{
	live_stop(live);
	inspectors_free(live->inspectors);
	live->inspectors = NULL;
	return intake_finish(&live->intake);
}
