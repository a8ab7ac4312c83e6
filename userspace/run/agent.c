#include "userspace/run/agent.h"

#include <errno.h>

#include "core/clock.h"
#include "core/hash.h"
#include "core/host.h"
#include "userspace/capture/ebpf/kernel_names.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/recording/interval_merger.h"
#include "userspace/run/auto_census.h"
#include "userspace/run/intake.h"

/* An attach takes tens of milliseconds, in which nothing is drained. */
#define ADOPTION_SLICE_NS (50 * NS_PER_MS)
/* Ten a second would be most of what an idle process records. */
#define WATERMARK_INTERVAL_NS NS_PER_S
/* Nobody reads a member's report, so it is thrown away before it grows. */
#define CUT_INTERVAL_NS (60 * NS_PER_S)

/* One process. It has its own catalog of frames, so that all is freed when it exits. */
struct recorded_process {
	UT_hash_handle hh;
	pid_t pid;
	struct agent *agent;
	struct live_options options; /* the agent's, with a tap of its own */
	struct intake intake;
	struct interval_merger *merger; /* before the intake */
	struct event run; /* sent once the attach has worked */
	struct recorder *recorder; /* NULL until then */
	uint64_t watermark_ns, cut_ns;
	bool has_gone;
};

struct agent {
	struct agent_options options;
	struct retention retention;
	struct event_sink sink;
	char host[HOST_NAME_SZ];
	struct kernel_symbols *kernel_symbols;
	struct elf_cache *elf_cache;
	struct run_loop loop;
	struct recorded_process *members; /* by pid */
	struct auto_census *census;
	bool is_stopping;
};

static void record_event(void *context, const struct event *event)
{
	const struct recorded_process *member = context;
	const struct event_sink *tap = &member->agent->options.live->tap;

	recorder_accept(member->recorder, event, analysis_stall_cnt(member->intake.analysis));
	if (tap->accept)
		event_send(tap, event);
}

static void begin_recording(struct recorded_process *member, const struct process_event *process)
{
	struct agent *agent = member->agent;
	struct recording_name name = agent_folder_name(member->options.service ?: process->service,
						       &member->run, member->pid);

	member->recorder = recorder_join(&agent->retention, name.text);
	intake_begin(&member->intake, member->run);
	warner_say(&agent->options.log, WARNING_OTHER, "recording process %d%s%s to %s",
		   member->pid, process->pod.name ? " of pod " : "", process->pod.name ?: "",
		   name.text);
}

static void deliver(struct recorded_process *member, const struct event *event)
{
	if (event->kind == EVENT_PROCESS)
		begin_recording(member, &event->process);
	if (event->kind == EVENT_WATERMARK) {
		if (event->time_ns < member->watermark_ns + WATERMARK_INTERVAL_NS &&
		    !member->agent->is_stopping)
			return;
		member->watermark_ns = event->time_ns;
	}
	if (member->recorder)
		interval_merger_accept(member->merger, event);
	member->has_gone |= event->kind == EVENT_PROCESS_EXIT;
}

/* An event of no process, such as the host's counters, is for all. */
static void route_event(void *context, const struct event *event)
{
	const struct agent *agent = context;
	struct recorded_process *member;

	if (!event->pid) {
		for (member = agent->members; member; member = member->hh.next)
			deliver(member, event);
		return;
	}
	if (event->kind == EVENT_LOOP_END || event->kind == EVENT_PROCESS_EXIT)
		auto_census_salvage(agent->census, event->pid,
				    event->kind == EVENT_LOOP_END ? event->tid : 0, &agent->sink);
	HASH_FIND_INT(agent->members, &event->pid, member);
	if (member)
		deliver(member, event);
}

static struct recorded_process *add_member(struct agent *agent, pid_t pid)
{
	struct recorded_process *member = must_calloc(1, sizeof(*member));

	member->pid = pid;
	member->agent = agent;
	member->options = *agent->options.live;
	member->options.tap = (struct event_sink){ record_event, member };
	member->run = intake_run_event(agent->loop.engine, agent->host);
	member->cut_ns = member->run.time_ns;
	intake_init(&member->intake, &member->options, agent->kernel_symbols);
	member->intake.memory_watch.tracker = agent->loop.tracker;
	member->intake.memory_watch.census = agent->census;
	member->merger = interval_merger_new(&member->intake.sink);
	analysis_forgo_resonance(member->intake.analysis);
	HASH_ADD_INT(agent->members, pid, member);
	return member;
}

/* Once the tracker has let go of its process. */
static void remove_member(struct agent *agent, struct recorded_process *member)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_DEL(agent->members, member);
	/* Events that waited for a source map come only now. */
	member->intake.memory_watch.tracker = NULL;
	interval_merger_finish(member->merger);
	if (member->recorder) {
		report_free(intake_finish(&member->intake));
		recorder_leave(member->recorder);
	}
	if (member->has_gone)
		warner_say(&agent->options.log, WARNING_OTHER, "process %d has ended", member->pid);
	intake_release(&member->intake);
	free(member);
}

static int adopt(void *context, struct node_process *node, struct diag *d)
{
	struct agent *agent = context;
	pid_t pid = process_pid(node->process);

	if (!retention_fits_another_writer(&agent->retention)) {
		node_process_free(node);
		return diag_fail(d, -ENOSPC,
				 "the disk budget has no room for process %d; give a --max-size of "
				 "at least %zuK for each process",
				 pid, RETENTION_SIZE_MIN / KIB);
	}

	struct recorded_process *member = add_member(agent, pid);
	int err = tracker_add(agent->loop.tracker, node, &member->intake.naming, d);

	if (err)
		remove_member(agent, member);
	return err;
}

/* Returns false once a write has failed. */
static bool update_recordings(void *context)
{
	struct agent *agent = context;
	uint64_t now_ns = clock_now_ns(), wall_ns = clock_wall_ns();
	struct recorded_process *member, *next;

	auto_census_collect(agent->census, &agent->sink);
	HASH_ITER(hh, agent->members, member, next) {
		if (member->has_gone) {
			remove_member(agent, member);
			continue;
		}
		recorder_advance(member->recorder, now_ns, wall_ns);
		if (now_ns >= member->cut_ns + CUT_INTERVAL_NS) {
			intake_check_catalog(&member->intake);
			report_free(analysis_cut(member->intake.analysis));
			member->cut_ns = now_ns;
		}
	}
	retention_make_room(&agent->retention, 0, now_ns);
	retention_relieve_disk(&agent->retention, now_ns);
	return !spool_status(agent->retention.spool).has_failed;
}

int agent_start(const struct agent_options *options, struct agent **out, struct diag *d)
{
	const struct live_options *live = options->live;

	if (!engine_has(live->engine, ENGINE_TAKES_PROCESSES))
		return diag_fail(d, -EINVAL,
				 "the agent cannot use the cdp engine; leave out --engine");

	struct agent *agent = must_new(struct agent, .options = *options);
	struct engine_options wanted = engine_options_of(live, &live->warner);
	int err = engine_check_options(live, d)
			  ?: live->engine->open(&wanted, &agent->loop.engine, d);

	if (!err)
		err = agent_folder_open(options->record, &agent->retention, d);
	if (err) {
		run_loop_release(&agent->loop);
		free(agent);
		return err;
	}
	agent->retention.log = options->log;
	host_name(agent->host);
	agent->sink = (struct event_sink){ route_event, agent };
	agent->census = auto_census_new(&agent->options.log);
	agent->kernel_symbols = kernel_symbols_through_bpf();
	agent->elf_cache = elf_cache_new();
	agent->loop.tracker = tracker_new(agent->loop.engine, &agent->sink);
	agent->loop.family =
		family_new(options->scope,
			   (struct family_setting){ agent->loop.tracker, agent->elf_cache, adopt,
						    agent, &live->warner, "a process" });
	agent->loop.after_drain = update_recordings;
	agent->loop.context = agent;
	agent->loop.adoption_limit_ns = ADOPTION_SLICE_NS;
	agent->loop.is_adopting = true;
	*out = agent;
	return 0;
}

bool agent_run(struct agent *agent, const struct run_plan *plan)
{
	return run_loop_run(&agent->loop, plan);
}

struct agent_status agent_status(const struct agent *agent)
{
	return (struct agent_status){
		.is_adopting = agent->loop.is_adopting,
		.process_cnt = HASH_COUNT(agent->members),
		.refused_cnt = family_refused_cnt(agent->loop.family),
		.used_sz = agent->retention.used_sz,
		.max_sz = agent->retention.max_sz,
		.unrecorded_cnt = agent->retention.unrecorded_cnt,
	};
}

void agent_stop(struct agent *agent)
{
	struct recorded_process *member, *next;

	agent->is_stopping = true;
	auto_census_stop(agent->census, &agent->sink);
	run_loop_stop(&agent->loop, clock_now_ns());
	HASH_ITER(hh, agent->members, member, next)
		remove_member(agent, member);
}

int agent_finish(struct agent *agent, struct diag *d)
{
	int err = agent_folder_close(&agent->retention, d);

	free(agent->census);
	elf_cache_free(agent->elf_cache);
	kernel_symbols_free(agent->kernel_symbols);
	free(agent);
	return err;
}
