/*
 * A busy service never stops showing new stacks, and a summary must be quick to read. So beyond a
 * number of them the heavy ones stay exact, and a systematic sample of the light ones stands for
 * all of those. No weight is lost, and as they are sorted by function first, each function's total
 * is off by about one step of that sample at most.
 */
#include "userspace/recording/writer/summary.h"

#include "core/hash.h"

#define ENTRIES_KEPT 1024
#define ENTRIES_MAX (4 * ENTRIES_KEPT)

struct pool_entry {
	UT_hash_handle hh;
	uint64_t fingerprint;
	uint64_t weight_ns, cnt;
	const char *function; /* the innermost script's */
	struct stored_event *stored;
};

static uint64_t weight_ns_of(const struct event *event)
{
	return event->kind == EVENT_SAMPLE ? event->sample.cpu_ns : event->wait.duration_ns;
}

static struct activity *activity_of(struct event *event)
{
	return event->kind == EVENT_SAMPLE ? &event->sample.activity : &event->wait.activity;
}

static const char *innermost_function(struct stack stack)
{
	for (size_t i = 0; i < stack.cnt; i++)
		if (stack.frames[i]->kind == FRAME_JS && stack.frames[i]->origin != ORIGIN_BUILTIN)
			return stack.frames[i]->name;
	return "";
}

/* Weight never moves between threads, nor between running and each way of waiting. */
static int by_group(const struct pool_entry *left, const struct pool_entry *right)
{
	const struct event *a = &left->stored->event, *b = &right->stored->event;

	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return a->kind == EVENT_WAIT ? COMPARE(a->wait.reason, b->wait.reason)
				     : COMPARE(a->sample.activity.in_gc, b->sample.activity.in_gc);
}

static int by_group_then_function(const struct pool_entry *a, const struct pool_entry *b)
{
	return by_group(a, b) ?: strcmp(a->function, b->function);
}

static void free_entry(struct pool_entry *entry)
{
	free(entry->stored);
	free(entry);
}

/* Empties the table, and gives its entries as a list. */
static struct pool_entry *take_entries(struct sample_pool *pool)
{
	struct pool_entry *first = pool->entries;

	HASH_CLEAR(hh, pool->entries);
	return first;
}

static void insert(struct sample_pool *pool, struct pool_entry *entry)
{
	HASH_ADD(hh, pool->entries, fingerprint, sizeof(entry->fingerprint), entry);
}

static void resample(struct sample_pool *pool)
{
	uint64_t total_ns = 0, owed_ns = 0, owed_cnt = 0;

	for (const struct pool_entry *entry = pool->entries; entry; entry = entry->hh.next)
		total_ns += entry->weight_ns;
	HASH_SORT(pool->entries, by_group_then_function);

	uint64_t step_ns = total_ns / ENTRIES_KEPT + 1;

	for (struct pool_entry *entry = take_entries(pool), *next; entry; entry = next) {
		next = entry->hh.next;

		bool ends_group = !next || by_group(entry, next) != 0;

		if (entry->weight_ns < step_ns || ends_group) {
			owed_ns += entry->weight_ns;
			owed_cnt += entry->cnt;
			if (owed_ns < step_ns && !ends_group) {
				free_entry(entry);
				continue;
			}
			entry->weight_ns = ends_group ? owed_ns : step_ns;
			entry->cnt = owed_cnt;
			owed_ns -= entry->weight_ns;
			owed_cnt = 0;
		}
		insert(pool, entry);
	}
}

void sample_pool_add(struct sample_pool *pool, const struct stored_event *stored)
{
	struct stored_event bare = { .event = stored->event };
	struct activity *activity = activity_of(&bare.event);
	struct pool_entry *entry;

	if (bare.event.kind == EVENT_SAMPLE)
		bare.event.sample = (struct sample_event){ .activity = *activity };
	else
		bare.event.wait.turn = bare.event.wait.duration_ns = 0;
	bare.event.context_id = 0;
	activity->job = activity->drain = JOB_UNKNOWN;
	activity->input = (struct input){ 0 };
	activity->work = (struct work){ 0 };

	uint64_t fingerprint = stored_event_fingerprint(&bare);

	HASH_FIND(hh, pool->entries, &fingerprint, sizeof(fingerprint), entry);
	if (!entry) {
		if (HASH_COUNT(pool->entries) >= ENTRIES_MAX)
			resample(pool);
		entry = must_calloc(1, sizeof(*entry));
		entry->fingerprint = fingerprint;
		entry->function = innermost_function(activity->stack);
		entry->stored = stored_event_copy(&bare);
		insert(pool, entry);
	}
	/* Analysis asks when the collector was last seen. */
	entry->stored->event.time_ns = stored->event.time_ns;
	entry->weight_ns += weight_ns_of(&stored->event);
	entry->cnt += MAX(stored->merged_cnt, 1);
}

void sample_pool_flush(struct sample_pool *pool, pid_t tid, const struct stored_sink *sink)
{
	struct sample_pool own = { 0 };

	for (struct pool_entry *entry = take_entries(pool), *next; entry; entry = next) {
		next = entry->hh.next;
		insert(entry->stored->event.tid == tid ? &own : pool, entry);
	}
	if (HASH_COUNT(own.entries) > ENTRIES_KEPT)
		resample(&own);
	for (const struct pool_entry *entry = own.entries; entry; entry = entry->hh.next) {
		struct event *event = &entry->stored->event;

		*(event->kind == EVENT_SAMPLE ? &event->sample.cpu_ns : &event->wait.duration_ns) =
			entry->weight_ns;
		entry->stored->merged_cnt = entry->cnt;
		stored_send(sink, entry->stored);
	}
	hash_free_all(own.entries, free_entry);
}
