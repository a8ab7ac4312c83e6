#include "userspace/target/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "core/file.h"

#define CHILDREN_MAX_SZ MIB

struct kin {
	pid_t pid, parent;
	uint64_t start_ticks;
};

typedef ARRAY_OF(struct kin) kin_list;

void tree_all(pid_list *out)
{
	DIR *proc = opendir("/proc");

	if (!proc)
		return;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			*array_push(out) = pid;
	}
	closedir(proc);
}

bool tree_read_stat(pid_t pid, struct task_stat *out)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return task_stat_read(AT_FDCWD, path, out);
}

static int by_parent_then_age(const void *left, const void *right)
{
	const struct kin *a = left, *b = right;

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	return a->start_ticks != b->start_ticks ? COMPARE(a->start_ticks, b->start_ticks)
						: COMPARE(a->pid, b->pid);
}

static kin_list read_all(void)
{
	kin_list all = { 0 };
	pid_list pids = { 0 };

	tree_all(&pids);
	array_for_each(pid, &pids) {
		struct task_stat stat;

		if (tree_read_stat(*pid, &stat))
			*array_push(&all) = (struct kin){ *pid, stat.parent, stat.start_ticks };
	}
	array_free(&pids);
	array_sort(&all, by_parent_then_age);
	return all;
}

/* Each is given once, so pids reused during the reading cannot make a cycle. */
static void take_children(kin_list *all, pid_t parent, pid_list *out)
{
	size_t low = 0, high = all->cnt;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all->items[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < all->cnt && all->items[low].parent == parent && all->items[low].pid; low++) {
		*array_push(out) = all->items[low].pid;
		all->items[low].pid = 0;
	}
}

void tree_children_of_thread(pid_t pid, pid_t tid, pid_list *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);

	char *text = file_read_at(AT_FDCWD, path, CHILDREN_MAX_SZ, NULL), *cursor = text;

	if (!text) {
		kin_list all = read_all();

		take_children(&all, pid, out);
		array_free(&all);
	}
	for (pid_t child; cursor && (child = (pid_t)strtol(cursor, &cursor, 10)) > 0;)
		*array_push(out) = child;
	free(text);
}

void tree_descendants(pid_t pid, pid_list *out)
{
	kin_list all = read_all();
	size_t next = out->cnt;

	take_children(&all, pid, out);
	while (next < out->cnt)
		take_children(&all, out->items[next++], out);
	array_free(&all);
}
