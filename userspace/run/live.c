#include "userspace/run/live.h"

#include <errno.h>
#include <poll.h>

#include "core/clock.h"
#include "core/host.h"
#include "core/text.h"
#include "userspace/capture/ebpf/kernel_names.h"
#include "userspace/run/intake.h"

#define STARTUP_PATIENCE_NS (2 * NS_PER_S)
#define STARTUP_RETRY_MS 10

struct live {
	const struct live_options *options;
	struct intake intake;
	struct warner alarm;
	struct elf_cache *elf_cache;
	struct run_loop loop;
	struct diag failure;
	char host[HOST_NAME_SZ];
	bool warned_of_children;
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
	int err = tracker_add(live->loop.tracker, node, &live->intake.naming, d);

	if (!err)
		tracker_note_late(live->loop.tracker, pid);
	return err;
}

static int attach(struct live *live, pid_t pid, struct diag *d)
{
	uint64_t give_up_ns = clock_now_ns() + STARTUP_PATIENCE_NS;
	struct node_process *node;
	int err;

	if (tracker_follows(live->loop.tracker, pid))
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
	intake_begin(&live->intake, intake_run_event(live->loop.engine, live->host));
}

/* The context is a struct diag. */
static void tell_refusal(void *context, pid_t pid, const char *why)
{
	diag_fail(context, 0, "child %d cannot be watched: %s", pid, why);
}

static int attach_processes(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	int err = 0;

	live->loop.tracker = tracker_new(live->loop.engine, &live->intake.sink);
	live->intake.memory_watch.tracker = live->loop.tracker;
	for (size_t i = 0; i < options->pids.cnt && !err; i++)
		err = attach(live, options->pids.items[i], d);
	if (err || !options->children)
		return err;
	live->loop.family =
		family_new((struct family_scope){ .roots = options->pids },
			   (struct family_setting){ live->loop.tracker, live->elf_cache, adopt,
						    live, &live->intake.warner, "a child" });
	live->loop.gap_sink = &live->intake.sink;

	struct startup_setting startup = {
		live->loop.tracker, live->elf_cache, &live->intake.naming,
		engine_has(live->loop.engine->kind, ENGINE_USES_PTRACE)
	};

	if (options->launch)
		return startup_begin(options->launch, &startup, &live->loop.startup, d);
	family_adopt(live->loop.family, UINT64_MAX);
	if (tracker_process_cnt(live->loop.tracker))
		return 0;
	if (!family_refused_cnt(live->loop.family))
		return node_process_fail_tree(options->pids.items[0], d);
	family_list_refused(live->loop.family, tell_refusal, d);
	return -ENOEXEC;
}

static int open_engines(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	struct engine_options wanted = engine_options_of(options, &live->intake.warner);
	struct inspector_setting inspector = {
		.access = { &options->inspection, live->elf_cache, &live->intake.warner,
			    &live->alarm },
		.pids = &options->pids,
		.finds_stalls = engine_has(options->engine, ENGINE_USES_INSPECTOR),
		.catalog = live->intake.naming.catalog,
		.sink = live->intake.sink,
		.failure = &live->failure,
	};

	wanted.inspector = &inspector;

	int err = options->engine->open(&wanted, &live->loop.engine, d);

	if (!err && options->inspection.wanted && !inspector.finds_stalls)
		err = inspector_engine.open(&wanted, &live->loop.lag_probe, d);
	return err;
}

/* A cluster's primary is healthy while its workers stall. */
static void warn_of_children(struct live *live)
{
	const struct live_options *options = live->options;

	for (size_t i = 0; i < options->pids.cnt && !options->children && !live->warned_of_children;
	     i++) {
		pid_t pid = options->pids.items[i];
		pid_t child = live->loop.tracker && !tracker_follows(live->loop.tracker, pid)
				      ? 0
				      : family_find_unwatched(pid, &options->pids, live->elf_cache);

		live->warned_of_children = child != 0;
		if (child)
			warner_say(&live->intake.warner, WARNING_CHILDREN,
				   "process %d has Node.js children that are not watched, such as "
				   "%d; %s",
				   pid, child,
				   engine_has(options->engine, ENGINE_TAKES_PROCESSES)
					   ? "add --children"
					   : "give their pids too, or use --children with "
					     "another engine");
	}
}

/* The inspector is opened before the run begins, so that what that costs is in no report. */
static int attach_all(struct live *live, struct diag *d)
{
	const struct live_options *options = live->options;
	bool takes_processes = engine_has(options->engine, ENGINE_TAKES_PROCESSES);
	struct run_loop *loop = &live->loop;
	int err;

	if (options->launch && live_uses_inspector(options))
		return diag_fail(d, -EINVAL,
				 "the inspector cannot be used on a program that loopscope starts; "
				 "start it first, and give its pid");
	if (options->children && !takes_processes)
		return diag_fail(d, -EINVAL,
				 "the cdp engine cannot follow --children; give each pid, or use "
				 "another engine");
	err = engine_check_options(options, d) ?: check_targets(live, d) ?: open_engines(live, d);
	if (err)
		return err;
	begin_run(live);
	err = takes_processes
		      ? attach_processes(live, d)
		      : loop->engine->kind->begin(loop->engine, live->intake.run.time_ns, d);
	if (!err && loop->lag_probe)
		err = loop->lag_probe->kind->begin(loop->lag_probe, clock_now_ns(), d);
	return err;
}

int live_start(const struct live_options *options, struct live **out, struct diag *d)
{
	struct live *live = must_calloc(1, sizeof(*live));

	live->options = options;
	live->alarm = (struct warner){ accept_alarm, live };
	intake_init(&live->intake, options, kernel_symbols_through_bpf());
	live->elf_cache = elf_cache_new();

	int err = attach_all(live, d);

	if (err) {
		live_free(live);
		return err;
	}
	warn_of_children(live);
	live->loop.next_drain_ns = clock_now_ns() + RUN_EARLY_DRAIN_NS;
	*out = live;
	return 0;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	run_loop_release(&live->loop);
	intake_release(&live->intake);
	elf_cache_free(live->elf_cache);
	kernel_symbols_free(live->intake.naming.kernel_symbols);
	free(live);
}

const struct intake *live_intake(const struct live *live)
{
	return &live->intake;
}

size_t live_process_cnt(const struct live *live)
{
	return run_loop_process_cnt(&live->loop);
}

bool live_run(struct live *live, const struct run_plan *plan)
{
	return run_loop_run(&live->loop, plan);
}

struct report *live_cut(struct live *live)
{
	run_loop_catch_up(&live->loop);
	return analysis_cut(live->intake.analysis);
}

struct diag live_failure(const struct live *live)
{
	return live->failure;
}

void live_stop(struct live *live)
{
	if (live->intake.end_ns)
		return;
	warn_of_children(live);
	run_loop_send_gap(&live->loop);
	if (live->loop.family)
		family_finish(live->loop.family);
	live->intake.end_ns = clock_now_ns();
	run_loop_stop(&live->loop, live->intake.end_ns);
	live->intake.memory_watch.tracker = NULL;
}

int live_take_snapshot(struct live *live, int fd, struct snapshot_listener listener, struct diag *d)
{
	live_stop(live);
	return inspector_engine_take_snapshot(live->loop.lag_probe ?: live->loop.engine, fd,
					      listener, d);
}

struct report *live_finish(struct live *live)
{
	live_stop(live);
	run_loop_release(&live->loop);
	return intake_finish(&live->intake);
}
