/*
 * The order of a trace decides which of an object's holders is named. It starts from the files'
 * own scopes, breadth first, so that the path is a short one from a variable. Large tables wait
 * until the program's structure has been seen, or their entries would claim it by pointing back.
 *
 * A scavenge moves young objects at any moment. So each old object is visited together with all the
 * young ones that it leads to, as one attempt; if a scavenge intervenes, the attempt's counts are
 * undone, and it is made again.
 */
#include "symbols/v8/census/tracer.h"

#include <errno.h>

#include "core/text.h"
#include "symbols/v8/census/handles.h"
#include "symbols/v8/census/trace_state.h"

#define ATTEMPTS_MAX 8
#define SCOUTED_MAX 300000
#define SCOUTINGS_MAX 3
#define PACE_STEP_CNT 16384
#define SIZE_CLASS_CNT 34
#define PUT_OFF_MAX ((size_t)1 << 19)
#define HANDLE_BLOCKS_MAX 65536
/* The Isolate's roots end soon after its list of scripts. */
#define ROOTS_TAIL_SZ 256
#define STACK_SEARCH_SZ (16 * KIB)

struct tracer {
	struct trace trace;
	/* By size, so that the largest table gets only what no other holds. Weak ones come last. */
	ARRAY_OF(struct put_off_store) stores[SIZE_CLASS_CNT];
	size_t store_cnt;
	uint32_t full_gc_cnt;
	uint64_t next_pace_cnt;
	bool is_rough, has_lost_top_levels;
	int err;
};

typedef void trace_work(struct trace *trace, void *context);

static bool is_over(const struct tracer *tracer)
{
	return tracer->err || (tracer->trace.is_scouting && tracer->trace.done_cnt > SCOUTED_MAX);
}

static void keep_attempt(struct tracer *tracer)
{
	array_for_each(store, &tracer->trace.put_off) {
		size_t size_class = EDGE_KIND(store->edge) == LINK_WEAK_ENTRY
					    ? SIZE_CLASS_CNT - 1
					    : (size_t)(63 - __builtin_clzll(store->sz | 1));

		if (tracer->store_cnt == PUT_OFF_MAX) {
			tracer->is_rough = true;
			break;
		}
		*array_push(&tracer->stores[size_class]) = *store;
		tracer->store_cnt++;
	}
}

static void recover(struct tracer *tracer)
{
	struct v8_heap_view *view = tracer->trace.view;

	v8_frontier_forget_young(&tracer->trace.frontier);
	if (!v8_view_refresh(view))
		tracer->err = -ECANCELED;
	else if (view->full_gc_cnt != tracer->full_gc_cnt && !view->reads_through_full_gcs)
		tracer->err = -EAGAIN;
}

/* Returns whether an attempt got through. The last one is kept as far as it went. */
static bool attempt(struct tracer *tracer, trace_work *work, void *context)
{
	struct trace *trace = &tracer->trace;
	struct v8_step step;

	for (int i = 1; !tracer->err; i++) {
		trace->attempt++;
		trace->is_retry = i > 1;
		trace->saved.cnt = trace->put_off.cnt = 0;
		work(trace, context);
		while (!trace->view->is_stale && !is_over(tracer) &&
		       v8_step_pop(&trace->frontier.young, &step))
			trace_visit(trace, &step, true);

		bool is_stale = trace->view->is_stale;

		if (is_stale)
			recover(tracer);
		if (!is_stale || i == ATTEMPTS_MAX) {
			tracer->is_rough |= is_stale;
			keep_attempt(tracer);
			return !is_stale;
		}
		array_for_each(saved, &trace->saved)
			*saved->tally = saved->before;
	}
	return false;
}

static void keep_pace(struct tracer *tracer, bool is_due)
{
	struct trace *trace = &tracer->trace;

	if (!is_due && trace->done_cnt < tracer->next_pace_cnt)
		return;
	tracer->next_pace_cnt = trace->done_cnt + PACE_STEP_CNT;
	if (!v8_view_go_on(trace->view, trace->is_scouting ? 0 : trace->done_bytes))
		tracer->err = -ECANCELED;
}

static void visit_old(struct trace *trace, void *step)
{
	trace_visit(trace, step, false);
}

static void drain_queue(struct tracer *tracer)
{
	struct v8_step step;

	while (!is_over(tracer) && v8_step_pop(&tracer->trace.frontier.old, &step)) {
		attempt(tracer, visit_old, &step);
		keep_pace(tracer, false);
	}
}

struct chunk_work {
	struct put_off_store store;
	size_t end;
};

static void visit_chunk(struct trace *trace, void *context)
{
	struct chunk_work *work = context;

	work->end = trace_visit_chunk(trace, &work->store);
}

/* Visits all that has been found. Weak tables are left for when all roots have been followed. */
static void drain(struct tracer *tracer, bool with_weak)
{
	drain_queue(tracer);
	for (size_t size = 0; size + !with_weak < SIZE_CLASS_CNT && !is_over(tracer);) {
		__auto_type stores = &tracer->stores[size++];

		if (!stores->cnt)
			continue;

		struct chunk_work work = { .store = stores->items[--stores->cnt] };

		tracer->store_cnt--;
		do {
			attempt(tracer, visit_chunk, &work);
			work.store.done_cnt = work.end;
			drain_queue(tracer);
			keep_pace(tracer, work.end);
		} while (work.end && !is_over(tracer));
		size = 0;
	}
}

struct handle_work {
	uint64_t address;
	struct v8_handle_block block;
};

static void follow_handle_block(struct trace *trace, void *context)
{
	struct handle_work *work = context;

	if (v8_handles_read(trace->view, work->address, &work->block))
		for (size_t i = 0; i < work->block.cnt; i++)
			trace_follow_root(trace, work->block.objects[i], EDGE(LINK_HANDLE, 0));
}

static void follow_handles(struct tracer *tracer)
{
	struct handle_work work = { .address = v8_handles_first_block(tracer->trace.view) };

	for (size_t i = 0; work.address && i < HANDLE_BLOCKS_MAX && !is_over(tracer); i++) {
		attempt(tracer, follow_handle_block, &work);
		work.address = work.block.next;
		if (i % V8_HANDLES_PER_BLOCK == V8_HANDLES_PER_BLOCK - 1)
			drain_queue(tracer);
	}
}

/* Any word there may be a pointer. One that is not leads to no page, or to no object. */
static void follow_any_words(struct trace *trace, uint64_t from, uint64_t to, enum link_kind kind)
{
	for (uint64_t at = from; at < to; at += V8_WORD_SZ)
		trace_follow_root(trace, v8_view_word(trace->view, at), EDGE(kind, 0));
}

static void follow_isolate(struct trace *trace, void *unused)
{
	const struct v8_isolate *isolate = &trace->view->isolate;

	(void)unused;
	follow_any_words(trace, isolate->address,
			 isolate->address + isolate->script_list + ROOTS_TAIL_SZ, LINK_RUNTIME);
}

/* Where the stack ends cannot be known without a stop, so only its outer frames are searched. */
static void follow_stack(struct trace *trace, void *unused)
{
	struct v8_heap_view *view = trace->view;
	uint64_t entry = process_read_word(
		view->process, view->isolate.address + view->isolate.offsets.js_entry_sp);

	(void)unused;
	if (entry > view->stack.low && entry <= view->stack.top)
		follow_any_words(trace,
				 MAX(entry - STACK_SEARCH_SZ, view->stack.low) & ~(V8_WORD_SZ - 1),
				 entry, LINK_STACK);
}

/* The application's come first, then those of packages, then Node's. */
static int rank_of(const struct v8_classes *classes, const struct top_level *level)
{
	const char *url = v8_classes_text(classes, level->url);
	char package[PACKAGE_NAME_SZ];

	if (!url)
		return 1;
	return text_starts_with(url, "node:") ? 3 : text_package_of(url, package) ? 2 : 0;
}

static int by_identity(const void *left, const void *right)
{
	const struct top_level *a = left, *b = right;

	return COMPARE(a->url, b->url) ?: COMPARE(a->class, b->class) ?: COMPARE(a->word, b->word);
}

/* Several alike are those of a function's calls, or of a file that is loaded again and again. */
static bool is_alone(const struct trace *trace, const struct top_level *level)
{
	const struct top_level *all = trace->top_levels.items, *end = all + trace->top_levels.cnt;

	for (const struct top_level *other = MAX(level, all + 1) - 1; other < MIN(level + 2, end);
	     other++)
		if (other->url == level->url && other->class == level->class &&
		    other->word != level->word)
			return false;
	return true;
}

#define RANK_CNT 4

static void follow_top_levels(struct trace *trace, void *context)
{
	struct tracer *tracer = context;

	for (int rank = 0; rank < RANK_CNT; rank++) {
		array_for_each(level, &trace->top_levels) {
			if (rank_of(trace->classes, level) != rank || !is_alone(trace, level))
				continue;
			if (level->is_young && level->young_round != trace->frontier.young_round)
				tracer->has_lost_top_levels = true;
			else
				trace_follow_root(trace, level->word,
						  EDGE_TO_TOP_LEVEL(level->url));
		}
	}
}

static void start_pass(struct tracer *tracer, bool is_scouting)
{
	struct trace *trace = &tracer->trace;
	struct v8_class *classes = v8_classes_all(trace->classes);
	uint32_t young_round = trace->frontier.young_round;

	v8_frontier_release(&trace->frontier);
	trace->frontier.young_round = young_round;
	for (size_t i = 0; i < SIZE_CLASS_CNT; i++)
		array_free(&tracer->stores[i]);
	for (size_t i = 0; i < v8_classes_cnt(trace->classes); i++)
		classes[i].tally = (struct v8_tally){ 0 };
	for (size_t i = 0; i < trace->paths->cnt; i++)
		trace->paths->all[i].tally = (struct v8_tally){ 0 };
	trace->is_scouting = is_scouting;
	trace->done_bytes = trace->done_cnt = tracer->next_pace_cnt = tracer->store_cnt = 0;
	tracer->is_rough = false;
}

/* Only a trace shows which of the files' scopes are alive, so a short one comes first. */
static void start_from_top_levels(struct tracer *tracer)
{
	struct trace *trace = &tracer->trace;

	for (int i = 0; i < SCOUTINGS_MAX && !tracer->err && (!i || tracer->has_lost_top_levels);
	     i++) {
		start_pass(tracer, true);
		trace->top_levels.cnt = 0;
		follow_handles(tracer);
		drain(tracer, false);
		array_sort(&trace->top_levels, by_identity);
		start_pass(tracer, false);
		tracer->has_lost_top_levels = false;
		attempt(tracer, follow_top_levels, tracer);
	}
}

int v8_trace(struct v8_heap_view *view, struct v8_classes *classes, struct v8_paths *paths,
	     bool *is_rough)
{
	if (!v8_view_refresh(view))
		return -ECANCELED;

	struct tracer tracer = {
		.trace = { .view = view,
			   .classes = classes,
			   .paths = paths,
			   .frontier.view = view },
		.full_gc_cnt = view->full_gc_cnt,
	};
	struct trace *trace = &tracer.trace;

	start_from_top_levels(&tracer);
	drain(&tracer, false);
	follow_handles(&tracer);
	drain(&tracer, false);
	attempt(&tracer, follow_isolate, NULL);
	drain(&tracer, false);
	attempt(&tracer, follow_stack, NULL);
	drain(&tracer, true);
	*is_rough = tracer.is_rough || trace->frontier.has_overflowed ||
		    view->full_gc_cnt != tracer.full_gc_cnt;

	for (size_t i = 0; i < SIZE_CLASS_CNT; i++)
		array_free(&tracer.stores[i]);
	array_free(&trace->top_levels);
	array_free(&trace->put_off);
	array_free(&trace->saved);
	v8_frontier_release(&trace->frontier);
	return tracer.err;
}
