#include "userspace/target/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "core/file.h"

#define CHILDREN_MAX_SZ MIB
/* A pid may be reused between two looks, so each is read again once in this many. */
#define RECHECK_LOOKS 64

void tree_all(pid_list *out)
{
	pid_list_add_folder(out, AT_FDCWD, "/proc");
}

pid_t tree_newest_id(void)
{
	char *text = file_read_at(AT_FDCWD, "/proc/loadavg", KIB, NULL);
	const char *last_field = text ? strrchr(text, ' ') : NULL;
	pid_t id = last_field ? (pid_t)strtol(last_field, NULL, 10) : 0;

	free(text);
	return id;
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

	return COMPARE(a->parent, b->parent) ?: COMPARE(a->start_ticks, b->start_ticks) ?: COMPARE(a->pid, b->pid);
}

static void read_kin(pid_t pid, kin_list *out)
{
	struct task_stat stat;

	if (tree_read_stat(pid, &stat))
		*array_push(out) = (struct kin){ pid, stat.parent, stat.start_ticks };
}

static kin_list read_all(void)
{
	pid_list pids = { 0 };
	kin_list all = { 0 };

	tree_all(&pids);
	array_for_each(pid, &pids)
		read_kin(*pid, &all);
	array_sort(&all, by_parent_then_age);
	array_free(&pids);
	return all;
}

/* Each is given once, so pids reused during the reading cannot make a cycle. */
static void take_children(kin_list *all, pid_t parent, pid_list *out)
{
	size_t at = count_leading(i, all->cnt, all->items[i].parent < parent);

	for (; at < all->cnt && all->items[at].parent == parent && all->items[at].pid; at++) {
		*array_push(out) = all->items[at].pid;
		all->items[at].pid = 0;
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

/* Also for a struct kin, which starts with its pid. */
static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

/* A process keeps its parent while the parent lives. NULL if it must be read again. */
static const struct kin *trusted_kin(const struct tree_watch *watch, const pid_list *pids,
				     pid_t pid)
{
	if (!watch->known.cnt ||
	    (unsigned int)pid % RECHECK_LOOKS == watch->look_cnt % RECHECK_LOOKS)
		return NULL;

	const struct kin *kin =
		bsearch(&pid, watch->known.items, watch->known.cnt, sizeof(*kin), compare_pids);

	if (kin && kin->parent &&
	    !bsearch(&kin->parent, pids->items, pids->cnt, sizeof(pid), compare_pids))
		return NULL;
	return kin;
}

void tree_watch_look(struct tree_watch *watch, const pid_list *roots, pid_list *out)
{
	kin_list known = { 0 }, by_parent = { 0 };
	pid_list pids = { 0 };
	size_t next = out->cnt;

	tree_all(&pids);
	array_sort(&pids, compare_pids);
	array_for_each(pid, &pids) {
		const struct kin *trusted = trusted_kin(watch, &pids, *pid);

		if (trusted)
			*array_push(&known) = *trusted;
		else
			read_kin(*pid, &known);
	}
	array_for_each(kin, &known)
		*array_push(&by_parent) = *kin;
	array_sort(&by_parent, by_parent_then_age);
	array_for_each(root, roots)
		*array_push(out) = *root;
	while (next < out->cnt)
		take_children(&by_parent, out->items[next++], out);
	tree_watch_release(watch);
	watch->known = known;
	watch->look_cnt++;
	array_free(&by_parent);
	array_free(&pids);
}

void tree_watch_release(struct tree_watch *watch)
{
	array_free(&watch->known);
}
