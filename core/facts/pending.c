#include "core/facts/pending.h"

#include "core/text.h"

#define ITEMS_MAX 4096
#define ROUTES_MAX 64

static bool are_alike(const struct pending_item *a, const struct pending_item *b)
{
	return a->kind == b->kind && a->frame == b->frame && a->life == b->life &&
	       a->pool_number == b->pool_number && a->repeats == b->repeats &&
	       a->is_connecting == b->is_connecting && a->is_responding == b->is_responding &&
	       a->is_queued == b->is_queued && a->is_holder == b->is_holder &&
	       text_equals(a->name, b->name);
}

struct pending_item *pending_add(struct loop_pending *loop, struct pending_item item)
{
	struct pending_item *known = NULL;

	for (size_t i = 0; i < loop->items.cnt && !known; i++)
		if (are_alike(&loop->items.items[i], &item))
			known = &loop->items.items[i];
	if (!known && loop->items.cnt < ITEMS_MAX)
		return memcpy(array_push(&loop->items), &item, sizeof(item));
	free((void *)item.stack.frames);
	if (known) {
		known->cnt += item.cnt;
		known->queued_bytes += item.queued_bytes;
		known->age_ns = MAX(known->age_ns, item.age_ns);
		known->delay_ms = MAX(known->delay_ms, item.delay_ms);
		known->shortest_delay_ms = MIN(known->shortest_delay_ms, item.shortest_delay_ms);
	}
	return known;
}

void pending_add_requests(struct pending_item *item, const struct request_tally *request,
			  uint64_t cnt)
{
	if (!item || !request || !request->route[0])
		return;
	array_for_each(known, &item->requests) {
		if (text_equals(known->method, request->method) &&
		    text_equals(known->route, request->route)) {
			known->cnt += cnt;
			return;
		}
	}
	if (item->requests.cnt < ROUTES_MAX) {
		struct request_tally *added = array_push(&item->requests);

		*added = *request;
		added->cnt = cnt;
	}
}

static int commonest_first(const void *left, const void *right)
{
	const struct request_tally *a = left, *b = right;

	return COMPARE(b->cnt, a->cnt) ?: strcmp(a->route, b->route);
}

/* Functions that requests wait for, or that wait in a pool; the application's; then the rest. */
static int rank_of(const struct pending_item *item)
{
	if (item->kind > PENDING_CALLBACK)
		return PENDING_KIND_CNT + (int)item->kind;

	bool is_own = item->frame && item->frame->origin == ORIGIN_APP;

	if (item->requests.cnt || item->pool_number)
		return !is_own;
	return 2 + 2 * !is_own + (item->life != LIFE_SURE);
}

static int weightiest_first(const void *left, const void *right)
{
	const struct pending_item *a = left, *b = right;
	const uint64_t keys[][2] = { { (uint64_t)rank_of(a), (uint64_t)rank_of(b) },
				     { b->pool.waiting_cnt, a->pool.waiting_cnt },
				     { b->queued_bytes, a->queued_bytes },
				     { b->cnt, a->cnt } };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return strcmp(a->name, b->name);
}

void pending_sort(struct loop_pending *loop)
{
	array_for_each(item, &loop->items)
		array_sort(&item->requests, commonest_first);
	array_sort(&loop->items, weightiest_first);
}

const struct pending_item *pending_pool_of(const struct loop_pending *loop,
					   const struct pending_item *item)
{
	if (item->pool_number)
		array_for_each(pool, &loop->items)
			if (pool->kind == PENDING_POOL && pool->pool_number == item->pool_number)
				return pool;
	return NULL;
}

void pending_release(struct loop_pending *loop)
{
	array_for_each(item, &loop->items) {
		free((void *)item->stack.frames);
		array_free(&item->requests);
	}
	array_free(&loop->items);
}
