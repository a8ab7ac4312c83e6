#include "userspace/target/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "core/file.h"

#define CHILDREN_MAX_SZ MIB
/* A stranger stays one, but its pid may be reused: each is read again once in this many looks. */
#define RECHECK_LOOKS 64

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

static kin_list read_kin(const pid_list *pids)
{
	kin_list all = { 0 };

	array_for_each(pid, pids) {
		struct task_stat stat;

		if (tree_read_stat(*pid, &stat))
			*array_push(&all) = (struct kin){ *pid, stat.parent, stat.start_ticks };
	}
	array_sort(&all, by_parent_then_age);
	return all;
}

static kin_list read_all(void)
{
	pid_list pids = { 0 };

	tree_all(&pids);

	kin_list all = read_kin(&pids);

	array_free(&pids);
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

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static bool is_trusted_stranger(const struct tree_watch *watch, pid_t pid)
{
	return watch->strangers.cnt &&
	       (unsigned int)pid % RECHECK_LOOKS != watch->look_cnt % RECHECK_LOOKS &&
	       bsearch(&pid, watch->strangers.items, watch->strangers.cnt, sizeof(pid),
		       compare_pids);
}

void tree_watch_look(struct tree_watch *watch, const pid_list *roots, pid_list *out)
{
	pid_list pids = { 0 }, unknown = { 0 }, strangers = { 0 };
	size_t next = out->cnt;

	tree_all(&pids);
	array_for_each(pid, &pids) {
		pid_list *list = is_trusted_stranger(watch, *pid) ? &strangers : &unknown;

		*array_push(list) = *pid;
	}

	kin_list all = read_kin(&unknown);

	array_for_each(root, roots)
		*array_push(out) = *root;
	while (next < out->cnt)
		take_children(&all, out->items[next++], out);
	array_for_each(kin, &all)
		if (kin->pid)
			*array_push(&strangers) = kin->pid;
	array_sort(&strangers, compare_pids);
	array_free(&watch->strangers);
	watch->strangers = strangers;
	watch->look_cnt++;
	array_free(&all);
	array_free(&unknown);
	array_free(&pids);
}
