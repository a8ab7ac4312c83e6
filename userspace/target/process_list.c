#include "userspace/target/process_list.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "userspace/target/node_process.h"
#include "userspace/target/tree.h"

/* /proc counts CPU time in steps of 10 ms, which are 2% of this. */
#define INTERVAL_NS (500 * NS_PER_MS)

struct executable {
	dev_t device;
	ino_t inode;
};

struct found {
	struct node_process *node;
	uint64_t cpu_ns, read_ns;
};

struct process_search {
	struct elf_cache *cache;
	ARRAY_OF(struct found) found;
	ARRAY_OF(struct executable) other_programs;
	size_t denied_cnt;
};

static bool is_other_program(const struct process_search *search, const struct stat *executable)
{
	array_for_each(other, &search->other_programs)
		if (other->device == executable->st_dev && other->inode == executable->st_ino)
			return true;
	return false;
}

/* Reading a process's mappings is the costly part, so it is done once for each other program. */
static void consider(struct process_search *search, pid_t pid)
{
	struct found found = { .read_ns = clock_now_ns() };
	struct stat executable;
	struct task_stat task;
	struct diag why;
	char path[32];

	if (!tree_read_stat(pid, &task) || !node_process_possible(&task))
		return;
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (stat(path, &executable)) {
		search->denied_cnt += errno == EACCES || errno == EPERM;
		return;
	}
	if (is_other_program(search, &executable))
		return;

	int err = node_process_open(pid, search->cache, &found.node, &why);

	found.cpu_ns = task.user_ns + task.system_ns;
	search->denied_cnt += err == -EACCES;
	if (!err)
		*array_push(&search->found) = found;
	else if (err == -ENOEXEC)
		*array_push(&search->other_programs) =
			(struct executable){ executable.st_dev, executable.st_ino };
}

static void list(const struct found *found, struct process_listing *out)
{
	const struct node_process *node = found->node;
	struct task_stat task;

	if (!task_stat_read(process_proc_fd(node->process), "stat", &task) || task.exiting)
		return;

	struct listed_process *listed = array_push(&out->processes);
	uint64_t used_ns = saturating_sub(task.user_ns + task.system_ns, found->cpu_ns);

	*listed = (struct listed_process){
		.pid = process_pid(node->process),
		.parent = task.parent,
		.own_pid = process_own_pid(node->process),
		.version = node->version[0] ? must_strdup(node->version) : NULL,
		.title = must_strdup(node->title),
		.cpu_percent = 100.0 * (double)used_ns / (double)(clock_now_ns() - found->read_ns),
		.rss_bytes = task.rss_bytes,
	};
	container_identify(node->process, &listed->container);
}

static int busiest_first(const void *left, const void *right)
{
	const struct listed_process *a = left, *b = right;

	return COMPARE(b->cpu_percent, a->cpu_percent) ?: COMPARE(a->pid, b->pid);
}

static int candidates(pid_t root, pid_list *out, struct diag *d)
{
	struct process *process = NULL;
	/* Where not even its own can be opened, an empty list would be untrue. */
	int err = process_open(root ?: getpid(), &process, d);

	if (err)
		return err;
	if (root) {
		*array_push(out) = root;
		tree_descendants(root, out);
	} else {
		tree_all(out);
	}
	process_free(process);
	return 0;
}

int process_list_take(pid_t root, struct process_listing *out, struct diag *d)
{
	pid_list pids = { 0 };
	int err = candidates(root, &pids, d);

	if (err)
		return err;

	struct process_search search = { .cache = elf_cache_new() };

	array_for_each(pid, &pids)
		consider(&search, *pid);
	if (search.found.cnt)
		usleep(INTERVAL_NS / NS_PER_US);
	*out = (struct process_listing){ .interval_ns = INTERVAL_NS,
					 .denied_cnt = search.denied_cnt };
	array_for_each(found, &search.found) {
		list(found, out);
		node_process_free(found->node);
	}
	array_sort(&out->processes, busiest_first);
	array_free(&search.other_programs);
	array_free(&search.found);
	elf_cache_free(search.cache);
	array_free(&pids);
	return 0;
}

void process_list_release(struct process_listing *listing)
{
	array_for_each(listed, &listing->processes) {
		free(listed->version);
		free(listed->title);
	}
	array_free(&listing->processes);
}
