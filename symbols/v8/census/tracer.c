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
#define RARE_SCAVENGES_MAX 2
#define BYTES_PER_TOLERATED_BYTE 50
#define PACE_STEP_CNT 32768
#define STEPS_PER_CHUNK 32
#define SIZE_CLASS_CNT 34
#define PUT_OFF_MAX ((size_t)1 << 19)
#define HANDLE_BLOCKS_MAX 65536
/* The Isolate's roots end soon after its list of scripts. */
#define ROOTS_TAIL_SZ 256
#define STACK_SEARCH_SZ (16 * KIB)

struct tracer {
	struct trace trace;
	struct v8_mark_watcher watcher; /* may be unset */
	/* By size, so that the largest table gets only what no other holds. Weak ones come last. */
	ARRAY_OF(struct put_off_store) stores[SIZE_CLASS_CNT];
	size_t store_cnt;
	uint32_t full_gc_cnt;
	uint64_t step_cnt; /* since the pace was last asked */
	uint64_t young_bytes; /* counted so far */
	uint64_t moved_bytes; /* the part of those that has moved since */
	uint32_t scavenge_cnt;
	bool is_rough;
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
	tracer->moved_bytes = tracer->young_bytes;
	tracer->scavenge_cnt++;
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
		trace->saved.cnt = trace->put_off.cnt = trace->marked_stores.cnt = 0;
		work(trace, context);

		uint64_t old_done_bytes = trace->done_bytes;

		while (!trace->view->is_stale && !is_over(tracer) &&
		       v8_step_pop(&trace->frontier.young, &step))
			trace_visit(trace, &step, true);

		bool is_stale = trace->view->is_stale;

		if (is_stale)
			recover(tracer);
		if (!is_stale || i == ATTEMPTS_MAX) {
			tracer->young_bytes += trace->done_bytes - old_done_bytes;
			tracer->is_rough |= is_stale;
			keep_attempt(tracer);
			return !is_stale;
		}
		array_for_each(saved, &trace->saved)
			*saved->tally = saved->before;
		array_for_each(word, &trace->marked_stores)
			v8_frontier_unmark(&trace->frontier, *word);
	}
	return false;
}

static bool show_marks(struct tracer *tracer)
{
	return !tracer->watcher.look ||
	       tracer->watcher.look(tracer->watcher.context, &tracer->trace.frontier);
}

/* A chunk of numbers leads to no object, but takes time too. */
static void keep_pace(struct tracer *tracer, uint64_t step_cnt)
{
	struct trace *trace = &tracer->trace;

	tracer->step_cnt += step_cnt;
	if (tracer->step_cnt < PACE_STEP_CNT)
		return;
	tracer->step_cnt = 0;
	if (!v8_view_go_on(trace->view, trace->is_scouting ? 0 : trace->done_bytes) ||
	    !show_marks(tracer))
		tracer->err = -ECANCELED;
	/* The older a block, the more it lacks. */
	v8_view_drop_blocks(trace->view);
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
		keep_pace(tracer, 1);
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

/* Visits all that has been found. Weak tables must wait until their keys have been. */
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
			keep_pace(tracer, STEPS_PER_CHUNK);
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
static int rank_of(const struct v8_classes *classes, const struct v8_top_level *level)
{
	const char *url = v8_classes_text(classes, level->url);
	char package[PACKAGE_NAME_SZ];

	if (!url)
		return 1;
	return text_starts_with(url, "node:") ? 3 : text_package_of(url, package) ? 2 : 0;
}

static int by_identity(const void *left, const void *right)
{
	const struct v8_top_level *a = left, *b = right;

	return COMPARE(a->url, b->url) ?: COMPARE(a->class, b->class) ?: COMPARE(a->word, b->word);
}

#define RANK_CNT 4

static bool has_moved(const struct trace *trace, const struct v8_top_level *level)
{
	return level->young_round && level->young_round != trace->frontier.young_round;
}

/* Several alike are those of a function's calls, or of a file that is loaded again and again. */
static void settle_top_levels(struct trace *trace)
{
	__auto_type found = &trace->top_levels->found;
	size_t cnt = 0;

	array_sort(found, by_identity);
	array_for_each(level, found) {
		const struct v8_top_level *last = cnt ? &found->items[cnt - 1] : NULL;

		if (has_moved(trace, level) || (last && last->word == level->word))
			continue;
		if (last && last->url == level->url && last->class == level->class)
			word_table_put(&trace->top_levels->repeated,
				       top_level_key(level->url, level->class), true);
		else
			found->items[cnt++] = *level;
	}
	found->cnt = 0;
	for (const struct v8_top_level *level = found->items; cnt--; level++)
		if (!word_table_get(&trace->top_levels->repeated,
				    top_level_key(level->url, level->class)))
			found->items[found->cnt++] = *level;
}

static void follow_top_levels(struct trace *trace, void *unused)
{
	(void)unused;
	for (int rank = 0; rank < RANK_CNT; rank++)
		array_for_each(level, &trace->top_levels->found)
			if (rank_of(trace->classes, level) == rank && !has_moved(trace, level))
				trace_follow_root(trace, level->word,
						  EDGE_TO_TOP_LEVEL(level->url));
}

static void start_pass(struct tracer *tracer, bool is_scouting)
{
	struct trace *trace = &tracer->trace;
	struct v8_class *classes = v8_classes_all(trace->classes);

	v8_frontier_release(&trace->frontier);
	v8_view_drop_blocks(trace->view);
	for (size_t i = 0; i < SIZE_CLASS_CNT; i++)
		array_free(&tracer->stores[i]);
	for (size_t i = 0; i < v8_classes_cnt(trace->classes); i++)
		classes[i].tally = (struct v8_tally){ 0 };
	for (size_t i = 0; i < trace->paths->cnt; i++)
		trace->paths->all[i].tally = (struct v8_tally){ 0 };
	trace->is_scouting = is_scouting;
	trace->done_bytes = trace->done_cnt = tracer->store_cnt = 0;
	tracer->young_bytes = tracer->moved_bytes = tracer->scavenge_cnt = 0;
	tracer->is_rough = false;
}

/* Only a trace shows which of the files' scopes are alive, so a short one comes first. */
static void scout(struct tracer *tracer)
{
	start_pass(tracer, true);
	follow_handles(tracer);
	drain_queue(tracer);
	attempt(tracer, follow_stack, NULL);
	drain(tracer, false);
}

/* Those of an earlier trace serve until they move. With none, one scout may not be enough. */
static void find_top_levels(struct tracer *tracer)
{
	struct v8_top_levels *levels = tracer->trace.top_levels;
	size_t cnt = 0;

	array_for_each(level, &levels->found)
		if (!level->young_round && levels->full_gc_cnt == tracer->full_gc_cnt)
			levels->found.items[cnt++] = *level;

	int scout_cnt = !cnt ? 2 : cnt < levels->found.cnt;

	levels->found.cnt = cnt;
	levels->full_gc_cnt = tracer->full_gc_cnt;
	while (scout_cnt--)
		scout(tracer);
	settle_top_levels(&tracer->trace);
}

/*
 * A young object that has moved since it was counted is counted again if a second pointer leads to
 * it. That matters where they are many, which is where scavenges are rare enough to be avoided.
 */
static bool is_worth_repeating(const struct tracer *tracer)
{
	return !tracer->trace.view->reads_through_full_gcs &&
	       tracer->scavenge_cnt <= RARE_SCAVENGES_MAX &&
	       tracer->moved_bytes > tracer->trace.done_bytes / BYTES_PER_TOLERATED_BYTE;
}

static int trace_heap(struct v8_heap_view *view, struct v8_classes *classes, struct v8_paths *paths,
		      struct v8_top_levels *top_levels, struct v8_mark_watcher watcher,
		      bool *is_rough)
{
	if (!v8_view_refresh(view))
		return -ECANCELED;

	struct tracer tracer = {
		.trace = { .view = view,
			   .classes = classes,
			   .paths = paths,
			   .top_levels = top_levels,
			   .frontier = { .view = view, .young_round = 1 } },
		.watcher = watcher,
		.full_gc_cnt = view->full_gc_cnt,
	};
	struct trace *trace = &tracer.trace;

	find_top_levels(&tracer);
	start_pass(&tracer, false);
	attempt(&tracer, follow_top_levels, NULL);
	drain(&tracer, false);
	follow_handles(&tracer);
	drain(&tracer, false);
	attempt(&tracer, follow_isolate, NULL);
	/* A stale word of the stack may lead to a WeakMap's former table, which must claim nothing.
	 */
	drain(&tracer, true);
	attempt(&tracer, follow_stack, NULL);
	drain(&tracer, true);
	show_marks(&tracer);
	if (!tracer.err && is_worth_repeating(&tracer))
		tracer.err = -EAGAIN;
	*is_rough = tracer.is_rough || trace->frontier.has_overflowed ||
		    view->full_gc_cnt != tracer.full_gc_cnt;

	for (size_t i = 0; i < SIZE_CLASS_CNT; i++)
		array_free(&tracer.stores[i]);
	array_free(&trace->marked_stores);
	array_free(&trace->put_off);
	array_free(&trace->saved);
	v8_frontier_release(&trace->frontier);
	return tracer.err;
}

int v8_trace(struct v8_heap_view *view, struct v8_classes *classes, struct v8_paths *paths,
	     struct v8_top_levels *top_levels, bool *is_rough)
{
	return trace_heap(view, classes, paths, top_levels, (struct v8_mark_watcher){ 0 },
			  is_rough);
}

bool v8_trace_marks(struct v8_heap_view *view, const struct v8_offsets *offsets,
		    struct v8_mark_watcher watcher)
{
	struct v8_classes *classes = v8_classes_new(view, offsets);
	struct v8_top_levels top_levels = { 0 };
	struct v8_paths paths = { 0 };
	bool is_rough = true;

	if (!classes)
		return false;
	v8_paths_init(&paths, classes);

	int err = trace_heap(view, classes, &paths, &top_levels, watcher, &is_rough);

	array_free(&top_levels.found);
	word_table_release(&top_levels.repeated);
	v8_paths_release(&paths);
	v8_classes_free(classes);
	v8_view_rest(view);
	return !err && !is_rough;
}
