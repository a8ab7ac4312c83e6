#include "userspace/run/startup.h"

#include "core/clock.h"
#include "userspace/capture/startup_tracer.h"

/* Counted from the first Node process. Until it ends, no debugger can attach to the tree. */
#define STARTUP_NS (10 * NS_PER_S)
/* Ten times what Node needs from its first thread to its first line, on a slow machine. */
#define BOOT_PATIENCE_NS NS_PER_S

struct startup {
	struct startup_setting setting;
	struct startup_tracer *startup_tracer; /* NULL if the program cannot be traced */
	pid_list booting;
	uint64_t last_boot_ns;
	uint64_t end_ns; /* 0 until there is a Node process */
};

int startup_begin(struct launch *launch, const struct startup_setting *setting,
		  struct startup **out, struct diag *d)
{
	struct startup *startup = must_calloc(1, sizeof(*startup));
	struct diag why;

	startup->setting = *setting;
	if (startup_tracer_start(launch_pid(launch), &startup->startup_tracer, &why))
		warner_say(setting->naming->warner, WARNING_ENGINE, "%s", why.message);
	/* The first look-up takes longer than a short script lives. */
	if (!setting->engine_traces)
		kernel_symbols_name(setting->naming->kernel_symbols, UINT64_MAX);

	int err = launch_run(launch, d);

	if (err)
		startup_free(startup);
	else
		*out = startup;
	return err;
}

void startup_free(struct startup *startup)
{
	if (!startup)
		return;
	startup_tracer_free(startup->startup_tracer);
	tracker_note_startup_tracer_gone(startup->setting.tracker);
	array_free(&startup->booting);
	free(startup);
}

int startup_fd(const struct startup *startup)
{
	return startup->startup_tracer ? startup_tracer_fd(startup->startup_tracer) : -1;
}

static bool has_isolate(const struct node_process *node)
{
	struct node_loop loop;

	return node_loop_find(node, process_pid(node->process), &loop) &&
	       node_loop_find_isolate(node, &loop);
}

/* A process that cannot be attached to here is tried again, and warned of, as any child is. */
static enum startup_tracer_verdict admit(const struct startup_setting *setting, pid_t pid)
{
	struct node_process *node;
	struct diag why;

	if (tracker_follows(setting->tracker, pid) ||
	    node_process_open(pid, setting->cache, &node, &why))
		return STARTUP_TRACER_PASS;
	if (!has_isolate(node)) {
		node_process_free(node);
		return STARTUP_TRACER_HOLD_LATER;
	}
	node->is_at_first_line = true;
	tracker_add(setting->tracker, node, setting->naming, &why);
	return setting->engine_traces ? STARTUP_TRACER_LET_GO : STARTUP_TRACER_PASS;
}

bool startup_step(struct startup *startup)
{
	for (pid_t pid; startup->startup_tracer &&
			(pid = startup_tracer_next_held(startup->startup_tracer));) {
		enum startup_tracer_verdict verdict = admit(&startup->setting, pid);

		startup_tracer_answer(startup->startup_tracer, pid, verdict);
		pid_list_remove(&startup->booting, pid);
		if (verdict == STARTUP_TRACER_HOLD_LATER) {
			*array_push(&startup->booting) = pid;
			startup->last_boot_ns = clock_now_ns();
		}
	}
	if (!startup->end_ns && tracker_process_cnt(startup->setting.tracker))
		startup->end_ns = clock_now_ns() + STARTUP_NS;
	return !startup->end_ns || clock_now_ns() < startup->end_ns;
}

bool startup_awaits_process(const struct startup *startup)
{
	return startup->booting.cnt && clock_now_ns() < startup->last_boot_ns + BOOT_PATIENCE_NS;
}

bool startup_needs_quick_drains(const struct startup *startup)
{
	return startup->end_ns != 0;
}
