#include "userspace/capture/ebpf/hook_trial.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "userspace/capture/ebpf/pacer.h"
#include "userspace/capture/ebpf/usercopy_bug.h"
#include "userspace/target/rights.h"

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"

/* Missing capabilities give EACCES; seccomp and lockdown give other errors. */
static int word_refusal(int error, const char *action, struct diag *d)
{
	if (error == EACCES)
		return diag_fail(d, -EPERM, "no permission to %s; %s", action,
				 rights_advice(GUARDED_PERF).message);
	return diag_fail(d, -ENOTSUP,
			 "loopscope cannot %s (perf_event_open: %s); `loopscope doctor` tells why",
			 action, strerror(error));
}

/* Rights are checked before the path, and no probe can be placed in a directory. */
static int try_uprobe(struct diag *d)
{
	char *type = file_read_at(AT_FDCWD, UPROBE_TYPE_PATH, KIB, NULL);

	if (!type)
		return diag_fail(d, -ENOTSUP,
				 "this kernel has no uprobes (" UPROBE_TYPE_PATH " is missing); "
				 "mount /sys, or boot a kernel built with CONFIG_UPROBE_EVENTS");

	int error = rights_try_perf_event((struct perf_event_attr){
		.type = (uint32_t)strtoul(type, NULL, 10), .uprobe_path = (uintptr_t) "/" });

	free(type);
	return !error || error == EINVAL ? 0 : word_refusal(error, "place uprobes", d);
}

static int try_hooks(bool links_uprobes, struct diag *d)
{
	int error = pacer_try_timer();

	if (error)
		return word_refusal(error, "sample stacks", d);

	int err = links_uprobes ? 0 : try_uprobe(d);

	return err ?: usercopy_bug_check(d);
}

static void *run_trial(void *context)
{
	struct hook_trial *trial = context;

	trial->err = try_hooks(trial->links_uprobes, &trial->failure);
	return NULL;
}

void hook_trial_begin(struct hook_trial *trial, bool links_uprobes)
{
	*trial = (struct hook_trial){ .links_uprobes = links_uprobes };
	trial->has_thread = !pthread_create(&trial->thread, NULL, run_trial, trial);
}

int hook_trial_end(struct hook_trial *trial, struct diag *d)
{
	if (trial->has_thread)
		pthread_join(trial->thread, NULL);
	else
		run_trial(trial);
	if (trial->err)
		*d = trial->failure;
	return trial->err;
}
