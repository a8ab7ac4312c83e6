#include "userspace/run/examination.h"

#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/capture/ebpf/probes.h"
#include "userspace/capture/inspector/port.h"
#include "userspace/capture/stacks/thread_stacks.h"
#include "userspace/target/inspector_signal.h"
#include "userspace/target/rights.h"

/* Any will do: the program follows no thread. */
#define TRIAL_THRESHOLD_NS NS_PER_S

/* The context is a struct diag. */
static void keep_first_warning(void *context, struct warning warning)
{
	struct diag *kept = context;

	if (!kept->message[0])
		text_copy_valid(kept->message, sizeof(kept->message), warning.text);
}

static int probe_self(struct program *program, struct diag *d)
{
	struct elf_cache *cache = elf_cache_new();
	struct node_process self = { 0 };
	struct probes probes = { 0 };
	int err = process_open(getpid(), &self.process, d);

	/* A static build has no C library of its own to probe, and so cannot tell. */
	if (!err && !modules_open(self.process, cache, &self.modules) &&
	    modules_defining(self.modules, "epoll_pwait"))
		err = probes_attach_polls(&probes, program, &self, d);
	probes_detach_polls(&probes, program);
	modules_free(self.modules);
	process_free(self.process);
	elf_cache_free(cache);
	return err;
}

/* Only the verifier knows whether it takes the program, and kernels differ in who may probe. */
static int try_bpf(struct host_facts *host)
{
	struct program *program = NULL;

	if (host->forbidden[GUARDED_BPF] || host->forbidden[GUARDED_PERF] ||
	    host->forbidden[GUARDED_PIDFD])
		return EPERM;

	int err = program_load(&(struct engine_options){ .threshold_ns = TRIAL_THRESHOLD_NS },
			       &program, &host->bpf_failure);

	if (!err)
		err = probe_self(program, &host->bpf_failure);
	program_free(program);
	return -err;
}

/* The checks that come before the signal, and not the signal. */
static void describe_inspector(const struct node_process *node, struct target_facts *target)
{
	struct inspector_flags flags;
	struct listening_port port;
	struct diag why;

	inspector_settings_read(node, &flags);
	target->inspector_is_open = inspector_port_find(node, &flags, &port) == 0;
	if (target->inspector_is_open)
		return;
	if (inspector_port_is_taken(node, &flags))
		diag_fail(&target->inspector_trouble, -EADDRINUSE,
			  "port %u, which its inspector would open, is taken; free it", flags.port);
	else if (inspector_signal_check(node, &flags, &why))
		target->inspector_trouble = why;
}

static void describe_build(struct thread_stacks *stacks, struct target_facts *target)
{
	const struct node_process *node = thread_stacks_node(stacks);

	target->is_visible = true;
	if (!node)
		return;

	const struct watched_loop *loop =
		target->may_trace ? thread_stacks_loop(stacks, target->pid) : NULL;

	target->is_node = true;
	target->is_stripped = !elf_file_has_symtab(node->node->elf);
	target->has_loop = loop != NULL;
	target->names_js = loop && loop->reader;
	text_copy_valid(target->version, sizeof(target->version), node->version);
	text_copy_valid(target->binary, sizeof(target->binary), node->node->path);
	describe_inspector(node, target);
}

static int examine_target(pid_t pid, struct target_facts *target, struct diag *d)
{
	struct process *process;
	int err = process_open(pid, &process, d);

	if (err)
		return err;
	rights_probe_target(process, target);
	process_title(process, target->title);
	process_free(process);

	struct warner warner = { keep_first_warning, &target->naming_trouble };
	struct naming naming = { catalog_new(), kernel_symbols_new(), &warner, JS_NAMES_AUTO,
				 NULL };
	struct thread_stacks *stacks = NULL;

	err = thread_stacks_open(pid, &naming, &stacks, d);
	if (!err)
		describe_build(stacks, target);
	thread_stacks_free(stacks);
	kernel_symbols_free(naming.kernel_symbols);
	catalog_free(naming.catalog);
	return err == -EACCES ? 0 : err;
}

int examine(pid_t pid, struct checkup *out, struct diag *d)
{
	struct target_facts target = { 0 };
	struct host_facts host;

	rights_probe_host(&host);

	/* A seccomp filter may kill us for either call; the checkup names the filter. */
	bool looks = pid && !host.lacks_pidfd && !host.forbidden[GUARDED_PIDFD] &&
		     !host.forbidden[GUARDED_READ_MEMORY];
	int err = looks ? examine_target(pid, &target, d) : 0;

	if (err)
		return err;
	host.bpf_error = try_bpf(&host);
	*out = checkup_judge(&host, looks ? &target : NULL);
	return 0;
}
