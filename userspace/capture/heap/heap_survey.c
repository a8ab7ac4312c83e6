#include "userspace/capture/heap/heap_survey.h"

#include <errno.h>
#include <poll.h>

#include "symbols/v8/census/census.h"
#include "userspace/capture/watched.h"
#include "userspace/target/rights.h"

#define READINGS_DEFAULT 9
/* The traces may take as much CPU time as the window is long, or else this. */
#define WORK_MIN_NS (2 * NS_PER_S)
/* After this many windows' time, the next reading is the last. */
#define LATE_WINDOW_CNT 3
#define WAIT_STEP_MS 50
#define CALL_INTERVAL_NS (2 * NS_PER_MS)
#define SWAP_CHECK_INTERVAL_NS (100 * NS_PER_MS)
/* For an Isolate that is starting, or in a collection. */
#define OPEN_PATIENCE_NS (3 * NS_PER_S)

struct surveyed_heap {
	struct watched_loop *loop;
	struct v8_census *census;
	bool has_ended;
};

struct surveyor {
	const struct heap_survey_options *options;
	struct heap_survey *out;
	struct warner warner;
	struct naming naming;
	struct elf_cache *elf_cache;
	struct watched_process *process;
	ARRAY_OF(struct surveyed_heap) heaps;

	struct survey_progress progress;
	uint64_t expected_bytes; /* of the stage */
	uint64_t next_call_ns, next_swap_check_ns, swapped_bytes;
	bool is_cancelled;
};

static void accept_warning(void *survey, struct warning warning)
{
	warning_list_add(&((struct heap_survey *)survey)->warnings, warning);
}

static int avoid_swap(struct surveyor *surveyor, struct process *process, struct diag *d)
{
	uint64_t swapped_bytes;
	int err = process_avoid_swap(process, &swapped_bytes, d);

	surveyor->swapped_bytes = MAX(surveyor->swapped_bytes, swapped_bytes);
	surveyor->next_swap_check_ns = clock_now_ns() + SWAP_CHECK_INTERVAL_NS;
	return err;
}

static bool go_on(void *context, uint64_t done_bytes)
{
	struct surveyor *surveyor = context;
	const struct heap_survey_options *options = surveyor->options;
	struct process *process = surveyor->process->node->process;
	struct diag why;

	if (surveyor->is_cancelled || clock_now_ns() < surveyor->next_call_ns)
		return !surveyor->is_cancelled;
	if (done_bytes && surveyor->expected_bytes)
		surveyor->progress.percent =
			(uint32_t)MIN(done_bytes * 100 / surveyor->expected_bytes, 99);
	/* Once it has exited, its pid may be another's. */
	surveyor->is_cancelled =
		(options->go_on && !options->go_on(options->context, &surveyor->progress)) ||
		!process_alive(process);
	if (clock_now_ns() >= surveyor->next_swap_check_ns && avoid_swap(surveyor, process, &why)) {
		warner_say(&surveyor->warner, WARNING_RIGHTS, "ended early: %s", why.message);
		surveyor->is_cancelled = true;
	}
	surveyor->next_call_ns = clock_now_ns() + CALL_INTERVAL_NS;
	return !surveyor->is_cancelled;
}

static void begin_stage(struct surveyor *surveyor, enum survey_stage stage, pid_t tid,
			uint64_t expected_bytes)
{
	surveyor->progress.stage = stage;
	surveyor->progress.tid = tid;
	surveyor->progress.percent = 0;
	surveyor->expected_bytes = expected_bytes;
	surveyor->next_call_ns = 0;
	go_on(surveyor, 0);
}

static bool wait_until(struct surveyor *surveyor, uint64_t end_ns)
{
	uint64_t start_ns = clock_now_ns(), now_ns;

	surveyor->expected_bytes = saturating_sub(end_ns, start_ns);
	while ((now_ns = clock_now_ns()) < end_ns && go_on(surveyor, now_ns - start_ns))
		poll(NULL, 0, (int)MIN(howmany(end_ns - now_ns, NS_PER_MS), WAIT_STEP_MS));
	return !surveyor->is_cancelled;
}

static int open_census(struct surveyor *surveyor, struct surveyed_heap *heap, struct diag *d)
{
	struct watched_loop *loop = heap->loop;
	uint64_t deadline_ns = clock_now_ns() + OPEN_PATIENCE_NS;
	int err;

	do {
		watched_loop_settle(loop);

		const struct v8_heap_source source = { surveyor->process->node->node,
						       surveyor->process->layout,
						       loop_process(loop),
						       loop->node_loop.isolate,
						       loop->node_loop.stack,
						       { go_on, surveyor } };

		err = loop->reader ? v8_census_open(&source, v8_reader_offsets(loop->reader),
						    &heap->census, d)
				   : diag_fail(d, loop->v8_settled ? -ENOTSUP : -EAGAIN,
					       "its V8 Isolate cannot be read");
	} while (err == -EAGAIN && clock_now_ns() < deadline_ns &&
		 wait_until(surveyor, clock_now_ns() + WAIT_STEP_MS * NS_PER_MS));
	return err;
}

static int refuse(const struct surveyor *surveyor, int err, const char *why, struct diag *d)
{
	const struct heap_survey *survey = surveyor->out;

	if (!process_alive(surveyor->process->node->process))
		return diag_fail(d, -ESRCH, "process %d exited before its heap was read",
				 survey->pid);
	if (surveyor->swapped_bytes)
		return diag_fail(
			d, err,
			"cannot read the heap of process %d: %.200s. A part of it is in swap, "
			"which loopscope leaves there; try again while the process is busy",
			survey->pid, why);
	return diag_fail(
		d, err,
		"cannot read the heap of process %d (Node %s): %.200s; use an official build "
		"of Node 18 to 26, or `loopscope %d --heap-snapshot FILE`, which pauses it",
		survey->pid, survey->node_version ?: "of an unknown version", why, survey->pid);
}

static int open_heaps(struct surveyor *surveyor, struct diag *d)
{
	struct diag why = { "no event loop was found in it" };
	pid_list tids = { 0 };
	int err = -ENOTSUP;

	if (surveyor->options->tid)
		*array_push(&tids) = surveyor->options->tid;
	else
		process_threads(surveyor->process->node->process, &tids);
	array_for_each(tid, &tids) {
		struct surveyed_heap heap = {
			.loop = surveyor->is_cancelled ? NULL
						       : watched_loop_find(surveyor->process, *tid)
		};

		if (!heap.loop)
			continue;
		begin_stage(surveyor, SURVEY_PREPARING, *tid, 0);
		err = open_census(surveyor, &heap, &why);
		if (!err) {
			*array_push(&surveyor->heaps) = heap;
			continue;
		}
		warner_say(&surveyor->warner, WARNING_UNWATCHED,
			   "the heap of thread %d is left out: %s", *tid, why.message);
		watched_loop_free(heap.loop);
	}
	array_free(&tids);
	return surveyor->heaps.cnt ? 0 : refuse(surveyor, err, why.message, d);
}

static int open_process(struct surveyor *surveyor, struct diag *d)
{
	const struct heap_survey_options *options = surveyor->options;
	struct heap_survey *out = surveyor->out;
	struct watched_process *watched;
	struct node_process *node;
	struct diag why;
	int err = node_process_open(options->pid, surveyor->elf_cache, &node, d);

	if (err)
		return err;
	out->pid = options->pid;
	out->title = must_strdup(node->title);
	out->node_version = node->version[0] ? must_strdup(node->version) : NULL;
	out->start_wall_ns = clock_wall_ns();
	err = watched_process_new(node, &surveyor->naming, NULL, &watched, d);
	if (err)
		return err;
	surveyor->process = watched;
	if (options->start_ticks && options->start_ticks != process_start_ticks(node->process))
		return diag_fail(d, -ESRCH, "process %d has exited, and another has its pid",
				 options->pid);
	err = avoid_swap(surveyor, node->process, d);
	if (err)
		return err;
	if (!process_read(node->process, node->stack_start, &(char){ 0 }, 1) && errno == EPERM)
		return rights_word_unreadable(options->pid, d);
	/* The same again, for its reason. */
	if (!surveyor->process->layout &&
	    (err = v8_layout_derive(node->node, &surveyor->process->layout, &why)))
		return refuse(surveyor, err, why.message, d);
	return open_heaps(surveyor, d);
}

static uint64_t used_bytes_of(const struct surveyed_heap *heap)
{
	struct v8_heap_figures figures;

	return heap->loop->heap && v8_heap_read(heap->loop->heap, &figures)
		       ? figures.used_bytes
		       : v8_census_stored_bytes(heap->census);
}

/* Returns the CPU time that it took. */
static uint64_t pass_over_heaps(struct surveyor *surveyor, enum survey_stage stage)
{
	uint64_t start_ns = clock_cpu_ns();

	array_for_each(heap, &surveyor->heaps) {
		if (heap->has_ended || surveyor->is_cancelled)
			continue;
		begin_stage(surveyor, stage, heap->loop->tid, used_bytes_of(heap));
		heap->has_ended = !(stage == SURVEY_COUNTING ? v8_census_walk
							     : v8_census_trace)(heap->census);
		if (heap->has_ended && !surveyor->is_cancelled &&
		    process_alive(loop_process(heap->loop)))
			warner_say(&surveyor->warner, WARNING_UNWATCHED,
				   "thread %d ended, or stayed in a collection, before its heap "
				   "was read for the last time",
				   heap->loop->tid);
	}
	return clock_cpu_ns() - start_ns;
}

static void take_readings(struct surveyor *surveyor)
{
	const struct heap_survey_options *options = surveyor->options;
	uint64_t interval_cnt = MAX(options->readings_max ?: READINGS_DEFAULT, 2) - 1;

	surveyor->progress.reading = 1;
	pass_over_heaps(surveyor, SURVEY_COUNTING);

	uint64_t start_ns = clock_now_ns();
	uint64_t trace_cpu_ns = pass_over_heaps(surveyor, SURVEY_TRACING);

	if (!options->window_ns)
		return;
	/* By CPU time: on a crowded host a trace takes longer, but as many are needed. */
	interval_cnt = MAX(
		MIN(interval_cnt, MAX(options->window_ns, WORK_MIN_NS) / MAX(trace_cpu_ns, 1)), 1);
	for (uint64_t i = 1; i <= interval_cnt; i++) {
		if (clock_now_ns() - start_ns > options->window_ns * LATE_WINDOW_CNT)
			i = interval_cnt;
		begin_stage(surveyor, SURVEY_WAITING, 0, 0);
		if (!wait_until(surveyor, start_ns + options->window_ns / interval_cnt * i))
			return;
		surveyor->progress.reading++;
		pass_over_heaps(surveyor, SURVEY_TRACING);
	}
	pass_over_heaps(surveyor, SURVEY_COUNTING);
}

static const struct frame *name_function(void *context, const struct js_frame_ids *ids)
{
	struct watched_loop *loop = context;
	const struct frame *frames[V8_INLINE_MAX];

	return namer_generated(loop->owner->namer, loop->reader, &(struct v8_frame){ .ids = ids },
			       frames)
		       ? frames[0]
		       : NULL;
}

static int64_t leak_bytes_of(const struct heap_census *census)
{
	const struct census_holder *leak = census_leak(census);

	return leak ? census_growth_bytes(&leak->held.figures) : 0;
}

static int worst_first(const void *left, const void *right)
{
	const struct heap_census *a = left, *b = right;

	return COMPARE(leak_bytes_of(b), leak_bytes_of(a))
		       ?: COMPARE(b->summary.total.bytes, a->summary.total.bytes);
}

static int gather(struct surveyor *surveyor, struct diag *d)
{
	struct heap_survey *out = surveyor->out;

	out->exited = !process_alive(surveyor->process->node->process);
	namer_begin_batch(surveyor->process->namer);
	array_for_each(heap, &surveyor->heaps) {
		struct heap_census census = { .pid = out->pid, .tid = heap->loop->tid };

		v8_reader_begin_batch(heap->loop->reader);
		if (!v8_census_result(heap->census,
				      (struct v8_function_namer){ name_function, heap->loop },
				      surveyor->swapped_bytes, &census))
			continue;
		census.summary.is_worker = census.tid != census.pid;
		*array_push(&out->heaps) = census;
	}
	array_sort(&out->heaps, worst_first);
	if (out->heaps.cnt)
		return 0;
	return diag_fail(d, out->exited ? -ESRCH : -ECANCELED,
			 out->exited ? "process %d exited before its heap was read"
				     : "ended before the heap of process %d had been read once",
			 out->pid);
}

int heap_survey_take(const struct heap_survey_options *options, struct heap_survey *out,
		     struct diag *d)
{
	struct surveyor surveyor = { .options = options,
				     .out = out,
				     .warner = { accept_warning, out },
				     .elf_cache = elf_cache_new() };

	surveyor.naming = (struct naming){ .catalog = catalog_new(), .warner = &surveyor.warner };

	int err = open_process(&surveyor, d);

	if (!err) {
		take_readings(&surveyor);
		err = gather(&surveyor, d);
	}
	array_for_each(heap, &surveyor.heaps) {
		v8_census_free(heap->census);
		watched_loop_free(heap->loop);
	}
	array_free(&surveyor.heaps);
	if (surveyor.process)
		watched_process_free(surveyor.process);
	catalog_free(surveyor.naming.catalog);
	elf_cache_free(surveyor.elf_cache);
	return err;
}
