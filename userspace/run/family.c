#include "userspace/run/family.h"

#include <errno.h>

#include "core/clock.h"
#include "core/hash.h"
#include "core/shortage.h"
#include "userspace/capture/blind.h"
#include "userspace/target/cgroup.h"
#include "userspace/target/tree.h"

#define CHILDREN_CHECKED_MAX 16
/* Looking takes longer on a host with many processes; it gets at most this share of a core. */
#define SCAN_INTERVAL_MIN_NS (200 * NS_PER_MS)
#define SCAN_COST_FACTOR 400
/* While no task starts: Node starts threads, so only a move between cgroups waits this long. */
#define STILL_SCAN_INTERVAL_NS NS_PER_S
/* A launcher usually execs Node within this time. A scan checks only so many older ones. */
#define STARTING_NS (5 * NS_PER_S)
#define OLD_LOOKS_PER_SCAN 16

/* A process that is not followed. An exec moves its stack, and it is then judged anew. */
struct candidate_process {
	UT_hash_handle hh;
	pid_t pid;
	uint64_t starting_until_ns;
	uint64_t unwatched_since_ns; /* while it is refused: how far that has been told */
	uint64_t scan; /* the latest that listed it */
	bool looked_at, judged, refused;
	char *refusal; /* why, while it is refused */
	uint64_t start_ticks, stack_start; /* when it was judged */
	size_t crowded_out_by; /* so many were followed when there was no room for it; else 0 */
};

struct family {
	struct family_scope scope; /* without its roots */
	ARRAY_OF(struct process *) roots;
	struct family_setting setting;
	struct tree_watch watch;
	struct candidate_process *candidates; /* by pid */
	uint64_t scan_cnt;
	uint64_t adoptions_cpu_ns; /* of this scan */
	uint64_t last_cost_ns, next_scan_ns;
	pid_t newest_id; /* before the latest scan */
	uint64_t scanned_ns;
};

struct family *family_new(struct family_scope scope, struct family_setting setting)
{
	struct family family = { .scope = scope, .setting = setting };

	family.scope.roots = (pid_list){ 0 };
	array_for_each(pid, &scope.roots) {
		struct process *root;
		struct diag gone;

		if (!process_open(*pid, &root, &gone))
			*array_push(&family.roots) = root;
	}
	return must_copy(&family, sizeof(family));
}

static void free_candidate(struct candidate_process *candidate)
{
	free(candidate->refusal);
	free(candidate);
}

void family_free(struct family *family)
{
	if (!family)
		return;
	array_for_each(root, &family->roots)
		process_free(*root);
	array_free(&family->roots);
	tree_watch_release(&family->watch);
	hash_free_all(family->candidates, free_candidate);
	free(family);
}

static void list_members(struct family *family, pid_list *out)
{
	pid_list roots = { 0 };

	array_for_each(root, &family->roots)
		if (process_alive(*root))
			*array_push(&roots) = process_pid(*root);
	if (family->scope.whole_host)
		tree_all(out);
	else if (family->scope.cgroup_path)
		cgroup_members_list(family->scope.cgroup_path, out);
	else
		tree_watch_look(&family->watch, &roots, out);
	array_free(&roots);
}

static void note_member(struct family *family, pid_t pid, uint64_t now_ns)
{
	struct candidate_process *candidate = hash_find(family->candidates, pid, pid);

	if (!candidate) {
		candidate = must_new(struct candidate_process, .pid = pid,
				     .starting_until_ns = now_ns + STARTING_NS);
		HASH_ADD_INT(family->candidates, pid, candidate);
	}
	candidate->scan = family->scan_cnt;
}

static void send_unwatched_time(const struct family *family, struct candidate_process *candidate,
				bool now)
{
	blind_send_part(tracker_sink(family->setting.tracker),
			(struct event){ .time_ns = clock_now_ns(),
					.pid = candidate->pid,
					.process_start_ticks = candidate->start_ticks },
			BLIND_UNWATCHED, &candidate->unwatched_since_ns, now);
}

static void update_candidates(struct family *family, uint64_t now_ns)
{
	struct candidate_process *candidate, *next;
	pid_list pids = { 0 };

	family->scan_cnt++;
	list_members(family, &pids);
	array_for_each(pid, &pids)
		if (!tracker_follows(family->setting.tracker, *pid))
			note_member(family, *pid, now_ns);
	array_free(&pids);
	for (candidate = family->candidates; candidate; candidate = candidate->hh.next)
		send_unwatched_time(family, candidate, candidate->scan != family->scan_cnt);
	HASH_ITER(hh, family->candidates, candidate, next) {
		if (candidate->scan == family->scan_cnt)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_DEL(family->candidates, candidate);
		free_candidate(candidate);
	}
}

static void try_to_adopt(struct family *family, struct candidate_process *candidate)
{
	const struct family_setting *setting = &family->setting;
	uint64_t start_cpu_ns = clock_cpu_ns();
	struct node_process *node;
	struct diag why;
	int err = node_process_open(candidate->pid, setting->cache, &node, &why);

	if (!err)
		err = setting->adopt(setting->context, node, &why);
	/* Waiting for a process that is still starting counts as adopting it. */
	if (!err || (err == -EAGAIN && clock_now_ns() < candidate->starting_until_ns))
		family->adoptions_cpu_ns += clock_cpu_ns() - start_cpu_ns;
	candidate->judged = err != -EAGAIN;
	/* One that never gets a loop is still tried, but no longer counts as starting. */
	candidate->refused = err == -EAGAIN ? clock_now_ns() >= candidate->starting_until_ns
					    : err && err != -ENOEXEC && err != -ESRCH;
	free(candidate->refusal);
	candidate->refusal = candidate->refused ? must_strdup(why.message) : NULL;
	if (candidate->refused && !candidate->unwatched_since_ns) {
		warner_say(setting->warner, WARNING_UNWATCHED, "%s is not watched: %s",
			   setting->noun, why.message);
		candidate->unwatched_since_ns = candidate->starting_until_ns - STARTING_NS;
	}
	send_unwatched_time(family, candidate, err != -EAGAIN);
	if (!candidate->refused)
		candidate->unwatched_since_ns = 0;
	candidate->crowded_out_by =
		err == -ENOSPC || is_shortage(-err) ? tracker_process_cnt(setting->tracker) : 0;
}

static void look_at(struct family *family, struct candidate_process *candidate)
{
	struct task_stat stat;

	candidate->looked_at = true;
	if (!tree_read_stat(candidate->pid, &stat) || !node_process_possible(&stat))
		return;
	if (candidate->judged && candidate->start_ticks == stat.start_ticks &&
	    candidate->stack_start == stat.stack_start &&
	    candidate->crowded_out_by <= tracker_process_cnt(family->setting.tracker))
		return;
	candidate->start_ticks = stat.start_ticks;
	candidate->stack_start = stat.stack_start;
	try_to_adopt(family, candidate);
}

static bool look_at_those_due(struct family *family, uint64_t now_ns, uint64_t deadline_ns)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	uint64_t stride = HASH_COUNT(family->candidates) / OLD_LOOKS_PER_SCAN + 1;
	size_t followed_cnt = tracker_process_cnt(family->setting.tracker);
	uint64_t place = family->scan_cnt;

	for (struct candidate_process *candidate = family->candidates; candidate;
	     candidate = candidate->hh.next) {
		if (++place % stride && candidate->looked_at &&
		    now_ns > candidate->starting_until_ns)
			continue;
		/* Checked only here, so that every call makes progress. */
		if (tracker_process_cnt(family->setting.tracker) > followed_cnt &&
		    clock_now_ns() > deadline_ns)
			return false;
		look_at(family, candidate);
	}
	return true;
}

static bool may_have_news(const struct family *family, pid_t newest_id, uint64_t now_ns)
{
	if (!newest_id || newest_id != family->newest_id ||
	    now_ns >= family->scanned_ns + STILL_SCAN_INTERVAL_NS)
		return true;
	for (const struct candidate_process *candidate = family->candidates; candidate;
	     candidate = candidate->hh.next)
		if (!candidate->looked_at || now_ns < candidate->starting_until_ns ||
		    candidate->refused)
			return true;
	return false;
}

bool family_adopt(struct family *family, uint64_t deadline_ns)
{
	uint64_t start_ns = clock_now_ns();

	if (start_ns < family->next_scan_ns)
		return true;

	pid_t newest_id = tree_newest_id();

	if (!may_have_news(family, newest_id, start_ns)) {
		family->next_scan_ns = start_ns + SCAN_INTERVAL_MIN_NS;
		return true;
	}

	uint64_t start_cpu_ns = clock_cpu_ns();

	family->adoptions_cpu_ns = 0;
	update_candidates(family, start_ns);
	if (!look_at_those_due(family, start_ns, deadline_ns))
		return false;

	uint64_t cost_ns = clock_cpu_ns() - start_cpu_ns - family->adoptions_cpu_ns;
	/* One costly scan, such as the first, must not leave restarts unseen for long. */
	uint64_t pause_ns = MIN(cost_ns, family->last_cost_ns) * SCAN_COST_FACTOR;

	family->newest_id = newest_id;
	family->scanned_ns = start_ns;
	family->last_cost_ns = cost_ns;
	family->next_scan_ns = start_ns + MAX(SCAN_INTERVAL_MIN_NS, pause_ns);
	return true;
}

void family_finish(struct family *family)
{
	for (struct candidate_process *candidate = family->candidates; candidate;
	     candidate = candidate->hh.next)
		send_unwatched_time(family, candidate, true);
}

bool family_lives(const struct family *family)
{
	array_for_each(root, &family->roots)
		if (process_alive(*root))
			return true;
	return family->scope.whole_host || family->scope.cgroup_path;
}

size_t family_refused_cnt(const struct family *family)
{
	size_t cnt = 0;

	for (struct candidate_process *candidate = family->candidates; candidate;
	     candidate = candidate->hh.next)
		cnt += candidate->refused;
	return cnt;
}

void family_list_refused(const struct family *family,
			 void (*note)(void *context, pid_t pid, const char *why), void *context)
{
	for (struct candidate_process *candidate = family->candidates; candidate;
	     candidate = candidate->hh.next)
		if (candidate->refused)
			note(context, candidate->pid, candidate->refusal);
}

pid_t family_find_unwatched(pid_t pid, const pid_list *watched, struct elf_cache *cache)
{
	pid_list children = { 0 };
	size_t look_cnt = 0;
	pid_t found = 0;

	tree_children_of_thread(pid, pid, &children);
	for (size_t i = 0; i < children.cnt && look_cnt < CHILDREN_CHECKED_MAX && !found; i++) {
		pid_t child = children.items[i];
		struct node_process *node = NULL;
		struct task_stat stat;

		if (pid_list_has(watched, child) || !tree_read_stat(child, &stat))
			continue;
		look_cnt++;
		if (!node_process_possible(&stat))
			tree_children_of_thread(child, child, &children);
		else if (!node_process_open(child, cache, &node, &(struct diag){ 0 }))
			found = child;
		node_process_free(node);
	}
	array_free(&children);
	return found;
}
