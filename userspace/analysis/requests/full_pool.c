/* Sums the readings of a full thread pool into one finding for each process. */
#include "userspace/analysis/requests/requests.h"

#include <stdio.h>

#include "core/text.h"

#define POOLS_MAX 1024
#define FILLERS_MAX 32
#define WORK_NAME_SZ 64
#define NAMED_WORKS_MAX 3
#define NOTABLE_PERCENT 5
/* The pool is checked ten times a second. */
#define ONGOING_WITHIN_NS (50 * NS_PER_MS)

/* One kind of work from one caller. */
struct filler {
	char work[WORK_NAME_SZ];
	enum work_class work_class;
	struct stack caller;
	double held_ns; /* summed over the threads */
	double work_held_ns; /* at the end: likewise, by this kind of work from any caller */
};

struct full_pool {
	pid_t pid;
	uint64_t latest_ns;
	uint64_t spell_cnt, total_ns, lookups_only_ns, longest_wait_ns;
	uint32_t thread_cnt, longest_queue_cnt;
	double held_ns;
	ARRAY_OF(struct filler) fillers;
};

static const enum term class_terms[] = {
	[WORK_OTHER] = TERM_OTHER, [WORK_FILE] = TERM_FILE,
	[WORK_DNS] = TERM_DNS,	   [WORK_CRYPTO] = TERM_CRYPTO,
	[WORK_ADDON] = TERM_ADDON, [WORK_COMPRESSION] = TERM_COMPRESSION,
};

/* NULL if there are too many. */
static struct full_pool *pool_of(full_pools *pools, pid_t pid)
{
	array_for_each(pool, pools)
		if ((*pool)->pid == pid)
			return *pool;
	if (pools->cnt == POOLS_MAX)
		return NULL;
	return *array_push(pools) =
		       must_copy(&(struct full_pool){ .pid = pid }, sizeof(struct full_pool));
}

/* Where there are too many, the least makes room. */
static struct filler *filler_of(struct full_pool *pool, const struct full_pool_event *look)
{
	struct filler wanted = { .work_class = look->work_class }, *least = NULL;

	text_copy_valid(wanted.work, sizeof(wanted.work), look->work);
	array_for_each(filler, &pool->fillers) {
		if (text_equals(filler->work, wanted.work) &&
		    stack_caller(filler->caller) == stack_caller(look->caller))
			return filler;
		if (!least || filler->held_ns < least->held_ns)
			least = filler;
	}
	if (!least || pool->fillers.cnt < FILLERS_MAX)
		least = array_push(&pool->fillers);
	stack_release(&least->caller);
	*least = wanted;
	least->caller = stack_copy(look->caller);
	return least;
}

void full_pools_add(full_pools *pools, const struct event *event)
{
	const struct full_pool_event *look = &event->full_pool;
	struct full_pool *pool = pool_of(pools, event->pid);
	double held_ns = (double)look->duration_ns * look->held_cnt;

	if (!pool)
		return;
	if (event->time_ns != pool->latest_ns) {
		pool->spell_cnt +=
			!pool->spell_cnt || event->time_ns > pool->latest_ns + look->duration_ns;
		pool->latest_ns = event->time_ns;
		pool->total_ns += look->duration_ns;
		pool->lookups_only_ns += look->lookups_only ? look->duration_ns : 0;
	}
	pool->thread_cnt = look->thread_cnt;
	pool->longest_wait_ns = MAX(pool->longest_wait_ns, look->waited_ns);
	pool->longest_queue_cnt = MAX(pool->longest_queue_cnt, look->queued_cnt);
	pool->held_ns += held_ns;
	filler_of(pool, look)->held_ns += held_ns;
}

static int largest_work_first(const void *left, const void *right)
{
	const struct filler *a = left, *b = right;

	if (a->work_held_ns != b->work_held_ns)
		return COMPARE(b->work_held_ns, a->work_held_ns);
	if (!text_equals(a->work, b->work))
		return strcmp(a->work, b->work);
	/* Work from before the attach has no caller; the same work since then may have one. */
	if (!a->caller.cnt != !b->caller.cnt)
		return COMPARE(b->caller.cnt, a->caller.cnt);
	return COMPARE(b->held_ns, a->held_ns);
}

static void rank_fillers(struct full_pool *pool)
{
	array_for_each(filler, &pool->fillers)
		array_for_each(other, &pool->fillers)
			if (text_equals(filler->work, other->work))
				filler->work_held_ns += other->held_ns;
	array_sort(&pool->fillers, largest_work_first);
}

/* Such as "pbkdf2 (92%), file read (8%)". */
static void describe_fillers(const struct full_pool *pool, struct blame *blame)
{
	char text[NAMED_WORKS_MAX * (WORK_NAME_SZ + 16)] = "";
	size_t named_cnt = 0, used = 0;
	const char *previous = NULL;

	array_for_each(filler, &pool->fillers) {
		double percent = pool->held_ns > 0 ? 100 * filler->work_held_ns / pool->held_ns : 0;

		if (named_cnt == NAMED_WORKS_MAX || (named_cnt && percent < NOTABLE_PERCENT))
			break;
		if (!text_equals(filler->work, previous))
			used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%s (%.0f%%)",
						 named_cnt++ ? ", " : "", filler->work, percent);
		previous = filler->work;
	}
	blame_set_text(blame, EVIDENCE_FILLED_BY, text);
}

/* A caller is blamed only for a notable part of the work that is named. */
static void blame_filler(const struct filler *largest, struct blame *blame)
{
	blame_set_text(blame, EVIDENCE_OPERATION, largest->work);
	blame_set_term(blame, EVIDENCE_WORK_CLASS, class_terms[largest->work_class]);
	if (100 * largest->held_ns < NOTABLE_PERCENT * largest->work_held_ns)
		return;
	blame->culprit = stack_caller(largest->caller);
	blame->stack = stack_copy(largest->caller);
}

static struct finding finding_of(struct full_pool *pool, const struct report *report)
{
	struct finding finding = {
		.loop = { pool->pid, pool->pid, LOOP_MAIN },
		.case_cnt = pool->spell_cnt,
		.total_ns = MIN(pool->total_ns, report->duration_ns),
		.worst_ns = pool->longest_wait_ns,
		.ongoing = pool->latest_ns + ONGOING_WITHIN_NS >=
			   report->start_ns + report->duration_ns,
		.blame.cause = CAUSE_FULL_POOL,
	};
	uint64_t *numbers = finding.blame.evidence.numbers;

	finding.blame.share_ns[CAUSE_FULL_POOL] = finding.total_ns;
	numbers[EVIDENCE_POOL_THREADS] = pool->thread_cnt;
	numbers[EVIDENCE_QUEUE_LENGTH] = pool->longest_queue_cnt;
	numbers[EVIDENCE_QUEUED_NS] = pool->longest_wait_ns;
	if (pool->lookups_only_ns > pool->total_ns / 2)
		numbers[EVIDENCE_LOOKUP_THREADS] = (pool->thread_cnt + UINT64_C(1)) / 2;
	rank_fillers(pool);
	describe_fillers(pool, &finding.blame);
	blame_filler(&pool->fillers.items[0], &finding.blame);
	return finding;
}

void full_pools_finish(full_pools *pools, struct report *report)
{
	array_for_each(pool, pools) {
		*array_push(&report->findings) = finding_of(*pool, report);
		array_for_each(filler, &(*pool)->fillers)
			stack_release(&filler->caller);
		array_free(&(*pool)->fillers);
		free(*pool);
	}
	array_free(pools);
}
