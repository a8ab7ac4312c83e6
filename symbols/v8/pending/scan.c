/*
 * Every chain of awaits starts at a promise that is pending, has reactions, and is no link of
 * another chain. The old generation holds still between full collections, so it is read first. The
 * young one must be read between two scavenges, so that part is short, and is tried again.
 */
#include "symbols/v8/pending/scan.h"

#include <errno.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "symbols/v8/census/young.h"
#include "symbols/v8/pending/pools.h"

#define ATTEMPT_CNT 3
/* Where scavenges are this rare, one may promote all that waits into pages already walked. */
#define RARE_SCAVENGES_MAX 2
#define PROMISES_MAX ((size_t)1 << 18)
#define OTHER_SIGHTINGS_MAX 4096
#define WAITS_MAX ((size_t)1 << 17)
#define CHAINS_MAX 4096
#define REQUESTS_MAX 1024
#define LINKS_MAX ((size_t)1 << 19)
#define ROLES_MAX 65536
#define REACTIONS_MAX 16384
#define SAMPLED_WAITERS_MAX 16
#define SHAPE_READ_CNT 2500
#define CHAIN_READ_CNT 3000
#define CHAINS_CPU_MAX_NS (500 * NS_PER_MS)
#define REQUESTS_CPU_MAX_NS (400 * NS_PER_MS)

enum role {
	ROLE_UNKNOWN,
	ROLE_NONE,
	ROLE_POOL,
	ROLE_TIMER_LIST,
};

struct scan_pass {
	struct scan *scan;
	bool is_young;
	uint32_t gc_cnt;
};

static enum role role_of_map(struct scan *scan, uint64_t map)
{
	static const char *const timer_list[] = { "_idleNext", "expiry", "msecs", NULL };
	enum role role = (enum role)word_table_get(&scan->roles, map);

	for (int attempt = 0; !role && attempt < ATTEMPT_CNT; attempt++) {
		pending_begin(scan->reader, SHAPE_READ_CNT);

		const struct v8_shape *shape = v8_shape_of(scan->reader->values, map);

		role = shape_is_of_pool(shape)		       ? ROLE_POOL
		       : shape && shape_has(shape, timer_list) ? ROLE_TIMER_LIST
							       : ROLE_NONE;
		if (!pending_end(scan->reader)) {
			role = ROLE_UNKNOWN;
			continue;
		}
		if (scan->roles.cnt == ROLES_MAX)
			word_table_release(&scan->roles);
		word_table_put(&scan->roles, map, role);
	}
	return role;
}

static void add_sighting(const struct scan_pass *pass, sighting_list *list, size_t max_cnt,
			 const struct v8_heap_object *object)
{
	if (list->cnt < max_cnt)
		*array_push(list) =
			(struct sighting){ object->address + 1, pass->gc_cnt, pass->is_young };
	else
		pass->scan->out->is_partial = true;
}

static bool visit(void *context, const struct v8_heap_object *object, const uint64_t *words,
		  size_t word_cnt)
{
	const struct scan_pass *pass = context;
	struct scan *scan = pass->scan;
	enum role role = object->kind == KIND_OBJECT ? role_of_map(scan, object->map) : ROLE_NONE;

	if (role == ROLE_POOL)
		add_sighting(pass, &scan->reader->pools, OTHER_SIGHTINGS_MAX, object);
	else if (role == ROLE_TIMER_LIST)
		add_sighting(pass, &scan->timer_lists, OTHER_SIGHTINGS_MAX, object);
	else if (object->kind == KIND_PROMISE && v8_promise_copy_is_awaited(words, word_cnt))
		add_sighting(pass, &scan->promises, PROMISES_MAX, object);
	return !scan->reader->has_gone;
}

static uint64_t fingerprint_chain(const struct v8_chain *chain)
{
	uint64_t hash = 1;

	for (const struct js_frame_ids *ids = chain->calls; ids < chain->calls + chain->cnt;
	     ids++) {
		const int32_t place[] = { ids->script_id, ids->literal_id, ids->bytecode_offset };

		hash = fingerprint_bytes(hash, place, sizeof(place));
	}
	return hash | 1;
}

struct scanned_wait *scan_add_wait(struct scan *scan, const struct chain_walk *walk)
{
	struct v8_waits *out = scan->out;
	uint64_t key = fingerprint_chain(&walk->chain);
	uint64_t number = word_table_get(&scan->chain_indexes, key);

	if (scan->waits.cnt == WAITS_MAX || (!number && out->chains.cnt == CHAINS_MAX)) {
		out->is_partial = true;
		return NULL;
	}
	if (!number) {
		*array_push(&out->chains) = walk->chain;
		word_table_put(&scan->chain_indexes, key, number = out->chains.cnt);
	}

	struct scanned_wait *added = array_push(&scan->waits);

	*added = (struct scanned_wait){ .wait = { .cnt = 1, .chain = (uint32_t)number - 1 },
					.call = walk->call,
					.start = walk->start,
					.start_gc_cnt = scan->reader->view->gc_cnt };
	return added;
}

void scan_add_links(struct scan *scan, const struct chain_walk *walk)
{
	for (size_t i = 0; i < walk->link_cnt && scan->links.cnt < LINKS_MAX; i++)
		word_table_put(&scan->links, walk->links[i], scan->reader->view->gc_cnt + 1ULL);
}

uint32_t scan_add_request(struct scan *scan, const struct request_tally *request)
{
	uint64_t key = fingerprint_bytes(1, request->method, strlen(request->method));

	key = fingerprint_bytes(key, request->route, strlen(request->route)) | 1;

	uint64_t number = word_table_get(&scan->request_indexes, key);

	if (!number && request->route[0] && scan->out->requests.cnt < REQUESTS_MAX) {
		*array_push(&scan->out->requests) = *request;
		word_table_put(&scan->request_indexes, key, number = scan->out->requests.cnt);
	}
	return (uint32_t)number;
}

/* After a scavenge, another young object may have the address of a link. */
static bool is_link(const struct scan *scan, struct sighting promise)
{
	uint64_t noted = word_table_get(&scan->links, promise.word);

	return promise.is_young ? noted == promise.gc_cnt + 1ULL : noted != 0;
}

/* Returns false, and adds no wait, if a collection has spoiled it. */
static bool add_chains_of(struct scan *scan, struct sighting promise, struct v8_reaction *reactions,
			  uint64_t deadline_ns)
{
	struct v8_pending *reader = scan->reader;
	size_t wait_cnt = scan->waits.cnt;

	pending_begin(reader, (size_t)REACTIONS_MAX * 8);

	size_t cnt = v8_promise_reactions(reader->values, promise.word, reactions, REACTIONS_MAX);

	for (size_t i = 0; i < MIN(cnt, REACTIONS_MAX) && (!i || clock_cpu_ns() < deadline_ns);
	     i++) {
		struct chain_walk walk = { 0 };

		v8_values_allow(reader->values, CHAIN_READ_CNT);
		chain_from_reaction(reader, &reactions[i], &walk);
		if (!v8_view_is_current(reader->view))
			break;
		scan_add_links(scan, &walk);

		struct scanned_wait *added =
			walk.owner >= V8_SCRIPT_OF_PACKAGE ? scan_add_wait(scan, &walk) : NULL;

		if (added) {
			added->promise = promise;
			added->wait.life = LIFE_UNSURE;
		}
	}
	/* Functions that await one another lead back to the start. */
	if (is_link(scan, promise))
		word_table_put(&scan->links, promise.word, 0);
	scan->out->is_partial |= cnt > REACTIONS_MAX;
	if (pending_end(reader))
		return true;
	scan->waits.cnt = wait_cnt;
	return false;
}

/* The inner promises of a chain are mostly the later ones, and starting there spares the rest. */
static void add_chains(struct scan *scan, size_t first)
{
	struct v8_reaction *reactions = must_realloc(NULL, REACTIONS_MAX, sizeof(*reactions));
	uint64_t deadline_ns = clock_cpu_ns() + CHAINS_CPU_MAX_NS;

	for (size_t i = scan->promises.cnt; i > first && clock_cpu_ns() < deadline_ns; i--) {
		struct sighting promise = scan->promises.items[i - 1];

		for (int attempt = 0; attempt < ATTEMPT_CNT && scan_goes_on(scan) &&
				      sighting_holds(scan->reader, promise) &&
				      !is_link(scan, promise) &&
				      !add_chains_of(scan, promise, reactions, deadline_ns);)
			attempt++;
	}
	scan->out->is_partial |= clock_cpu_ns() >= deadline_ns;
	free(reactions);
}

static int walk_old(struct scan *scan)
{
	struct v8_heap_view *view = scan->reader->view;
	struct scan_pass pass = { .scan = scan };
	int err = 0;

	for (int attempt = 0; attempt < 2; attempt++) {
		uint32_t gc_cnt = view->gc_cnt;

		scan->promises.cnt = scan->timer_lists.cnt = scan->reader->pools.cnt = 0;
		err = v8_walk(view, &(struct v8_visitor){ visit, &pass });
		if (err || view->gc_cnt == gc_cnt || view->gc_cnt - gc_cnt > RARE_SCAVENGES_MAX)
			break;
	}
	return err;
}

/* Pools come before the young chains, whose promises may be links of their waiters'. */
static void read_young(struct scan *scan, enum v8_pending_depth depth)
{
	struct v8_pending *reader = scan->reader;
	size_t promise_cnt = scan->promises.cnt, list_cnt = scan->timer_lists.cnt;
	size_t pool_cnt = reader->pools.cnt, wait_cnt = scan->waits.cnt;
	bool is_whole = false;

	for (int attempt = 0; attempt < ATTEMPT_CNT && !is_whole; attempt++) {
		reader->has_gone = reader->has_gone || !v8_view_refresh(reader->view);
		if (!scan_goes_on(scan))
			return;

		struct scan_pass pass = { scan, true, reader->view->gc_cnt };

		scan->promises.cnt = promise_cnt;
		scan->timer_lists.cnt = list_cnt;
		scan->waits.cnt = wait_cnt;
		scan->out->pools.cnt = 0;
		reader->pools.cnt = MIN(reader->pools.cnt, pool_cnt);
		is_whole = v8_walk_young(reader->view, &(struct v8_visitor){ visit, &pass });
		scan_pools(scan, depth == DEPTH_WHOLE ? LIST_ITEMS_MAX : SAMPLED_WAITERS_MAX);
		add_chains(scan, promise_cnt);
		is_whole = is_whole && reader->view->gc_cnt == pass.gc_cnt;
	}
	scan->out->is_partial |= !is_whole;
}

/* Drops what has been resumed during the reading, and the chains that are parts of longer ones. */
static void drop_needless(struct scan *scan)
{
	size_t cnt = 0;

	array_for_each(wait, &scan->waits)
		if (wait->wait.cnt && (!wait->promise.word || !is_link(scan, wait->promise)))
			scan->waits.items[cnt++] = *wait;
	scan->waits.cnt = cnt;
}

static bool find_request(struct scan *scan, struct scanned_wait *wait)
{
	struct v8_pending *reader = scan->reader;
	struct request_tally request;

	/* An old promise may lead to young functions, which have moved since. */
	if (wait->start_gc_cnt != reader->view->gc_cnt)
		wait->start = (struct job_start){ .promise = wait->promise.word };
	pending_begin(reader, CHAIN_READ_CNT);

	bool still_waits = promise_is_awaited(reader, wait->promise.word);

	if (still_waits)
		chain_find_request(reader, wait->start, 0, &request);
	if (!pending_end(reader))
		return false;
	if (still_waits)
		wait->wait.request = scan_add_request(scan, &request);
	else
		wait->wait.cnt = 0;
	return true;
}

/* The young come last in the list, and must be read first. */
static void find_requests(struct scan *scan)
{
	uint64_t deadline_ns = clock_cpu_ns() + REQUESTS_CPU_MAX_NS;

	for (size_t i = scan->waits.cnt; i-- && clock_cpu_ns() < deadline_ns;) {
		struct scanned_wait *wait = &scan->waits.items[i];

		for (int attempt = 0;
		     attempt < ATTEMPT_CNT && wait->promise.word && scan_goes_on(scan) &&
		     sighting_holds(scan->reader, wait->promise) && !find_request(scan, wait);)
			attempt++;
	}
}

/* Of the chains through one call, the first is the one that says most. */
static int by_call(const void *left, const void *right)
{
	const struct scanned_wait *a = left, *b = right;

	return COMPARE(a->call, b->call)	    ?:
	       COMPARE(!a->wait.pool, !b->wait.pool) ?:
	       COMPARE(a->wait.life, b->wait.life)   ?:
						       COMPARE(b->wait.request, a->wait.request);
}

static int by_likeness(const void *left, const void *right)
{
	const struct v8_wait *a = left, *b = right;
	const uint64_t keys[][2] = { { a->chain, b->chain },	   { a->request, b->request },
				     { a->pool, b->pool },	   { a->life, b->life },
				     { a->is_timer, b->is_timer }, { a->repeats, b->repeats },
				     { a->delay_ms, b->delay_ms }, { a->is_holder, b->is_holder } };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return 0;
}

/* A call that awaits several promises counts once, but for each place that it has in a pool. */
static void sum_up(struct scan *scan)
{
	__auto_type waits = &scan->out->waits;
	size_t cnt = 0;

	array_sort(&scan->waits, by_call);
	array_for_each(wait, &scan->waits)
		if (wait == scan->waits.items || !wait->call || wait->wait.pool ||
		    wait->call != wait[-1].call)
			*array_push(waits) = wait->wait;
	array_sort(waits, by_likeness);
	array_for_each(wait, waits) {
		struct v8_wait *last = cnt ? &waits->items[cnt - 1] : NULL;

		if (!last || by_likeness(last, wait)) {
			waits->items[cnt++] = *wait;
			continue;
		}
		last->cnt++;
		last->started_ms = MIN(last->started_ms, wait->started_ms);
	}
	waits->cnt = cnt;
}

static int read_heap(struct scan *scan, enum v8_pending_depth depth)
{
	uint64_t start_cpu_ns = clock_cpu_ns();
	int err = walk_old(scan);
	uint64_t walk_cpu_ns = clock_cpu_ns() - start_cpu_ns;

	if (err)
		return err;
	add_chains(scan, 0);
	read_young(scan, depth);
	drop_needless(scan);
	if (depth == DEPTH_WHOLE)
		scan_timers(scan);
	find_requests(scan);
	if (!scan_goes_on(scan))
		return scan->reader->has_gone ? -ECANCELED : -EAGAIN;
	if (depth == DEPTH_WHOLE)
		scan_life(scan, walk_cpu_ns);
	drop_needless(scan);
	return 0;
}

static int read_once(struct v8_pending *reader, enum v8_pending_depth depth, struct v8_waits *out)
{
	reader->has_gone = !v8_view_refresh(reader->view);
	if (reader->has_gone)
		return -ECANCELED;

	struct scan scan = { reader, out, .full_gc_cnt = reader->view->full_gc_cnt };
	int err;

	if (depth != DEPTH_POOLS)
		err = read_heap(&scan, depth);
	else if (!scan_pools(&scan, SAMPLED_WAITERS_MAX))
		err = -ESTALE;
	else
		err = scan_goes_on(&scan) ? 0 : -EAGAIN;
	if (!err)
		sum_up(&scan);
	array_free(&scan.promises);
	array_free(&scan.timer_lists);
	array_free(&scan.waits);
	word_table_release(&scan.links);
	word_table_release(&scan.chain_indexes);
	word_table_release(&scan.request_indexes);
	word_table_release(&scan.roles);
	return err;
}

int v8_pending_read(struct v8_pending *reader, enum v8_pending_depth depth, struct v8_waits *out)
{
	int err = -EAGAIN;

	for (int attempt = 0; attempt < ATTEMPT_CNT && err == -EAGAIN; attempt++) {
		v8_waits_release(out);
		err = read_once(reader, depth, out);
	}
	return err;
}

void v8_waits_release(struct v8_waits *waits)
{
	array_free(&waits->waits);
	array_free(&waits->chains);
	array_free(&waits->requests);
	array_free(&waits->pools);
	waits->is_partial = false;
}
