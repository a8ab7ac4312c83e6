#include "userspace/run/allocation_watch.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "core/file.h"
#include "core/shortage.h"
#include "symbols/v8/heap/heap_sites.h"
#include "userspace/run/live.h"

/* Nobody reads this run's stalls, so it looks closely at none. */
#define THRESHOLD_NS (60 * NS_PER_S)

struct allocation_watch {
	struct live_options options;
	struct live *live;
	int stop_fd;
	bool is_running;
	pthread_t thread;
	struct report *report;
};

static bool goes_on(void *context)
{
	(void)context;
	return true;
}

static void *drain(void *context)
{
	struct allocation_watch *watch = context;

	live_run(watch->live,
		 &(struct run_plan){ .stop_fd = watch->stop_fd, .between_steps = goes_on });
	return NULL;
}

static int check_build(pid_t pid, struct diag *d)
{
	struct elf_cache *cache = elf_cache_new();
	struct node_process *node = NULL;
	struct v8_allocation_sites sites;
	int err = node_process_open(pid, cache, &node, d);

	if (!err && !v8_allocation_sites_find(node->node, &sites))
		err = diag_fail(d, -ENOTSUP,
				"the Node.js of process %d is stripped of the symbols by which "
				"allocations are probed; use an official build",
				pid);
	node_process_free(node);
	elf_cache_free(cache);
	return err;
}

int allocation_watch_start(pid_t pid, struct allocation_watch **out, struct diag *d)
{
	struct allocation_watch *watch = must_new(struct allocation_watch,
						  .options = { .engine = &ebpf_engine,
							       .threshold_ns = THRESHOLD_NS,
							       .samples_allocations = true },
						  .stop_fd = eventfd(0, EFD_CLOEXEC));
	int err = watch->stop_fd < 0 ? shortage_fail(d, errno, "sample allocations") : 0;

	*array_push(&watch->options.pids) = pid;
	err = err ?: check_build(pid, d) ?: live_start(&watch->options, &watch->live, d);
	watch->is_running = !err && !pthread_create(&watch->thread, NULL, drain, watch);
	if (!err && !watch->is_running)
		err = shortage_fail(d, ENOMEM, "sample allocations");
	if (err)
		allocation_watch_free(watch);
	else
		*out = watch;
	return err;
}

static void stop_thread(struct allocation_watch *watch)
{
	if (!watch->is_running)
		return;
	eventfd_write(watch->stop_fd, 1);
	pthread_join(watch->thread, NULL);
	watch->is_running = false;
}

const struct allocation_report *allocation_watch_stop(struct allocation_watch *watch)
{
	stop_thread(watch);
	watch->report = watch->report ?: live_finish(watch->live);
	return &watch->report->memory.allocations;
}

void allocation_watch_free(struct allocation_watch *watch)
{
	if (!watch)
		return;
	stop_thread(watch);
	report_free(watch->report);
	live_free(watch->live);
	file_close(watch->stop_fd);
	array_free(&watch->options.pids);
	free(watch);
}
