#include "userspace/pipeline/family.h"

#include <errno.h>

#include "core/clock.h"
#include "userspace/target/tree.h"

/* Looking takes longer on a host with many processes; it gets at most this share of a core. */
#define SCAN_INTERVAL_MIN_NS (200 * NS_PER_MS)
#define SCAN_COST_FACTOR 200

/* A process that has been judged. An exec moves its stack, and it is then judged anew. */
struct relative {
	pid_t pid;
	uint64_t start_ticks, stack_start;
};

typedef ARRAY_OF(struct relative) relatives;

struct family {
	ARRAY_OF(struct process *) roots;
	struct tracker *tracker;
	struct elf_cache *cache;
	const struct warner *warner;
	struct tree_watch watch;
	relatives judged;
	uint64_t last_cost_ns, next_scan_ns;
};

struct family *family_new(const pid_list *roots, struct tracker *tracker, struct elf_cache *cache,
			  const struct warner *warner)
{
	struct family family = { .tracker = tracker, .cache = cache, .warner = warner };

	array_for_each(pid, roots) {
		struct process *root;
		struct diag gone;

		if (!process_open(*pid, &root, &gone))
			*array_push(&family.roots) = root;
	}
	return must_copy(&family, sizeof(family));
}

void family_free(struct family *family)
{
	if (!family)
		return;
	array_for_each(root, &family->roots)
		process_free(*root);
	array_free(&family->roots);
	array_free(&family->watch.strangers);
	array_free(&family->judged);
	free(family);
}

static bool was_judged(const struct family *family, const struct relative *relative)
{
	array_for_each(known, &family->judged)
		if (known->pid == relative->pid && known->start_ticks == relative->start_ticks &&
		    known->stack_start == relative->stack_start)
			return true;
	return false;
}

/* Returns whether the process needs no further look. */
static bool judge(struct family *family, pid_t pid)
{
	struct node_process *node;
	struct diag why;
	int err = node_process_open(pid, family->cache, &node, &why);

	if (!err)
		err = tracker_add(family->tracker, node, &why);
	if (err && err != -EAGAIN && err != -ENOEXEC && err != -ESRCH)
		warner_say(family->warner, "a child is not watched: %s", why.message);
	return err != -EAGAIN;
}

static void list_members(struct family *family, pid_list *out)
{
	uint64_t start_ns = clock_now_ns(), cpu_ns = clock_cpu_ns();
	pid_list roots = { 0 };

	array_for_each(root, &family->roots)
		if (process_alive(*root))
			*array_push(&roots) = process_pid(*root);
	tree_watch_look(&family->watch, &roots, out);
	array_free(&roots);

	uint64_t cost_ns = clock_cpu_ns() - cpu_ns;
	/* One dear look, such as the first, must not leave restarts unseen for long. */
	uint64_t pause_ns = MIN(cost_ns, family->last_cost_ns) * SCAN_COST_FACTOR;

	family->last_cost_ns = cost_ns;
	family->next_scan_ns = start_ns + MAX(SCAN_INTERVAL_MIN_NS, pause_ns);
}

void family_adopt(struct family *family)
{
	relatives judged = { 0 };
	pid_list pids = { 0 };

	if (clock_now_ns() < family->next_scan_ns)
		return;
	list_members(family, &pids);
	array_for_each(pid, &pids) {
		struct task_stat stat;

		if (!tree_read_stat(*pid, &stat) || !node_process_possible(&stat))
			continue;

		struct relative relative = { *pid, stat.start_ticks, stat.stack_start };

		if (was_judged(family, &relative) || tracker_follows(family->tracker, *pid) ||
		    judge(family, *pid))
			*array_push(&judged) = relative;
	}
	array_free(&family->judged);
	family->judged = judged;
	array_free(&pids);
}

bool family_lives(const struct family *family)
{
	array_for_each(root, &family->roots)
		if (process_alive(*root))
			return true;
	return false;
}
