#include "userspace/analysis/memory/process_memory.h"

#include "core/text.h"
#include "userspace/analysis/report.h"

#define LOOPS_MAX 256
#define OLD_READING_INTERVAL_NS (500 * NS_PER_MS)
/* A reading later than this after a collection is not what that left. */
#define FLOOR_DELAY_MAX_NS (2 * NS_PER_S)
/* Native memory needs no collection in order to be freed, so a reading this old counts as a floor.
 */
#define NATIVE_FLOOR_INTERVAL_NS (10 * NS_PER_S)
/* Allocators keep what is freed, threads get their arenas, and code is compiled. */
#define NATIVE_NOISE 3
#define SEMI_SPACE_CNT 2
#define LEFT_MAX_S 1e9
#define SAME_END_NS (200 * NS_PER_MS)

static void free_loop(struct loop_memory *loop)
{
	trend_release(&loop->heap);
	trend_release(&loop->buffers);
	allocation_tally_release(&loop->allocations);
	census_release(&loop->census);
	census_release(&loop->earlier_census);
	free(loop);
}

void process_memory_release(struct process_memory *memory)
{
	array_for_each(loop, &memory->loops)
		free_loop(*loop);
	array_free(&memory->loops);
	trend_release(&memory->native);
	trend_release(&memory->rss);
}

static void drop_loops(struct process_memory *memory, bool even_if_full)
{
	size_t kept = 0;

	array_for_each(entry, &memory->loops) {
		struct loop_memory *loop = *entry;
		bool was_full =
			loop->is_exhausted || heap_is_near_limit(loop->footprint.heap_bytes,
								 loop->footprint.heap_limit_bytes);

		if (loop->ended_ns && (even_if_full || !was_full))
			free_loop(loop);
		else
			memory->loops.items[kept++] = loop;
	}
	memory->loops.cnt = kept;
}

void process_memory_drop_loops(struct process_memory *memory)
{
	drop_loops(memory, true);
}

struct loop_memory *process_memory_loop(const struct process_memory *memory, pid_t tid)
{
	array_for_each(loop, &memory->loops)
		if ((*loop)->id.tid == tid && !(*loop)->ended_ns)
			return *loop;
	return NULL;
}

bool loop_ended_with_process(const struct process_memory *memory, const struct loop_memory *loop)
{
	return memory->has_exited && loop->ended_ns + SAME_END_NS >= memory->exit_ns;
}

static void add_loop(struct process_memory *memory, const struct event *event)
{
	if (memory->loops.cnt == LOOPS_MAX)
		drop_loops(memory, false);
	if (memory->loops.cnt == LOOPS_MAX)
		drop_loops(memory, true);
	if (memory->loops.cnt < LOOPS_MAX)
		*array_push(&memory->loops) = must_new(
			struct loop_memory, .id = { event->pid, event->tid, event->loop.role });
}

/* Memory is freed by another thread after the pause, so its floor is the next reading. */
static void add_lagging(struct trend *trend, uint64_t time_ns, uint64_t bytes, bool is_floor)
{
	uint64_t before = trend_bytes_at(trend, UINT64_MAX);

	if (is_floor && trend->points.cnt && before < bytes) {
		trend_add(trend, time_ns, before, true);
		is_floor = false;
	}
	trend_add(trend, time_ns, bytes, is_floor);
}

/* V8 keeps the lowest figure since its last full collection, which no late reading can spoil. */
static void add_buffers(struct loop_memory *loop, const struct footprint_event *now,
			uint64_t time_ns, bool was_collected)
{
	if (!now->external_low_bytes)
		return add_lagging(&loop->buffers, time_ns, now->external_bytes,
				   loop->awaits_sweep);
	if (was_collected)
		trend_add(&loop->buffers, time_ns, now->external_low_bytes, true);
	else
		trend_lower_floor(&loop->buffers, now->external_low_bytes);
	trend_add(&loop->buffers, time_ns, now->external_bytes, false);
}

/* RSS does not fall when a heap does, so only what exceeds the heaps' peak is unexplained. */
static void add_process_figures(struct process_memory *memory, const struct footprint_event *now,
				uint64_t time_ns, bool is_floor)
{
	uint64_t explained_bytes = 0;

	array_for_each(loop, &memory->loops) {
		const struct footprint_event *of = &(*loop)->footprint;

		if (!(*loop)->ended_ns)
			explained_bytes += of->heap_bytes + of->external_bytes +
					   SEMI_SPACE_CNT * of->young_peak_bytes;
	}
	memory->explained_peak_bytes = MAX(memory->explained_peak_bytes, explained_bytes);
	is_floor |= memory->native.points.cnt &&
		    time_ns >= memory->native_floor_ns + NATIVE_FLOOR_INTERVAL_NS;
	if (is_floor || !memory->native.points.cnt)
		memory->native_floor_ns = time_ns;
	trend_add(&memory->rss, time_ns, now->rss_bytes, false);
	/* Without the heap's size, its growth would pass for native. */
	if (now->heap_bytes)
		add_lagging(&memory->native, time_ns,
			    saturating_sub(now->anonymous_bytes ?: now->rss_bytes,
					   memory->explained_peak_bytes),
			    is_floor);
}

/* Without V8's count, a collection shows as its own event, or as a fall. */
static bool follows_full_gc(const struct loop_memory *loop, const struct footprint_event *now,
			    uint64_t time_ns)
{
	if (!loop->footprint_ns)
		return false;
	if (now->full_gc_cnt)
		return now->full_gc_cnt != loop->footprint.full_gc_cnt;
	if (loop->unread_full_gc_ns)
		return time_ns - loop->unread_full_gc_ns <= FLOOR_DELAY_MAX_NS;
	return time_ns - loop->footprint_ns <= FLOOR_DELAY_MAX_NS &&
	       now->heap_bytes < loop->footprint.heap_bytes - loop->footprint.heap_bytes / 20;
}

static void add_footprint(struct process_memory *memory, struct loop_memory *loop,
			  const struct footprint_event *now, uint64_t time_ns)
{
	bool was_collected = follows_full_gc(loop, now, time_ns), was_swept = loop->awaits_sweep;

	if (was_collected)
		trend_add(&loop->heap, time_ns, now->survived_bytes ?: now->heap_bytes, true);
	if (now->heap_bytes && (!was_collected || now->survived_bytes))
		trend_add(&loop->heap, time_ns, now->heap_bytes, false);
	if (now->external_bytes)
		add_buffers(loop, now, time_ns, was_collected);
	if (loop->footprint_ns)
		allocation_tally_note(&loop->allocations, &loop->footprint, loop->footprint_ns, now,
				      time_ns);

	uint64_t limit_bytes = loop->footprint.heap_limit_bytes;

	loop->footprint = *now;
	if (loop->id.role == LOOP_WORKER && limit_bytes && now->heap_limit_bytes > limit_bytes) {
		loop->limit_was_raised = true;
		loop->footprint.heap_limit_bytes = limit_bytes;
	}
	loop->footprint_ns = MAX(time_ns, 1);
	loop->awaits_sweep = was_collected;
	loop->unread_full_gc_ns = 0;
	if (now->rss_bytes)
		add_process_figures(memory, now, time_ns, was_swept);
}

/* A window into a recording may begin with counters, which a summary would not have kept. */
static void begin_footprints(struct process_memory *memory)
{
	array_for_each(loop, &memory->loops) {
		trend_release(&(*loop)->heap);
		(*loop)->footprint = (struct footprint_event){ 0 };
		(*loop)->footprint_ns = (*loop)->unread_full_gc_ns = 0;
		(*loop)->awaits_sweep = false;
	}
	trend_release(&memory->native);
	trend_release(&memory->rss);
	memory->explained_peak_bytes = 0;
	memory->has_footprints = true;
}

static bool add_old_reading(struct process_memory *memory, struct loop_memory *loop,
			    const struct event *event)
{
	struct footprint_event now = {
		.heap_bytes = event->heap.used_bytes,
		.heap_limit_bytes = event->heap.limit_bytes,
		.rss_bytes = loop->id.role == LOOP_MAIN ? memory->counted_rss_bytes : 0,
	};
	bool is_due = event->time_ns >= loop->footprint_ns + OLD_READING_INTERVAL_NS ||
		      follows_full_gc(loop, &now, event->time_ns) ||
		      heap_is_near_limit(now.heap_bytes, now.heap_limit_bytes);

	if (is_due)
		add_footprint(memory, loop, &now, event->time_ns);
	return is_due;
}

static void look_for_last_words(struct loop_memory *loop, const struct activity *activity,
				uint64_t time_ns)
{
	struct stack stack = activity->stack;

	if (activity->in_gc)
		loop->in_gc_ns = MAX(loop->in_gc_ns, time_ns);
	for (size_t i = 0; i < stack.cnt && stack.frames[i]->kind != FRAME_JS; i++) {
		const struct frame *frame = stack.frames[i];

		if (frame->origin != ORIGIN_RUNTIME)
			continue;
		loop->was_aborting |= text_equals(frame->name, "node::Abort") ||
				      text_equals(frame->name, "node::Assert");
		loop->is_exhausted |=
			text_equals(frame->name, "node::OOMErrorHandler") ||
			text_equals(frame->name, "v8::internal::V8::FatalProcessOutOfMemory");
	}
}

/* Returns whether the loop has a new footprint. */
static bool accept_of_loop(struct process_memory *memory, struct loop_memory *loop,
			   const struct event *event)
{
	switch (event->kind) {
	case EVENT_FOOTPRINT:
		if (!memory->has_footprints)
			begin_footprints(memory);
		add_footprint(memory, loop, &event->footprint, event->time_ns);
		return true;
	case EVENT_HEAP:
		return !memory->has_footprints && add_old_reading(memory, loop, event);
	case EVENT_GC:
		if (!memory->has_footprints && event->gc.kind == GC_MARK_COMPACT)
			loop->unread_full_gc_ns = event->time_ns;
		break;
	case EVENT_SAMPLE:
		look_for_last_words(loop, &event->sample.activity, event->time_ns);
		break;
	case EVENT_WAIT:
		look_for_last_words(loop, &event->wait.activity, event->time_ns);
		break;
	case EVENT_ALLOCATION:
		allocation_tally_add(&loop->allocations, event);
		break;
	case EVENT_WRITE_QUEUE:
		text_copy_valid(loop->peer, sizeof(loop->peer), event->write_queue.peer);
		loop->write_queue = event->write_queue;
		loop->write_queue.peer = loop->peer;
		loop->write_queue_ns = event->time_ns;
		break;
	case EVENT_LOOP_END:
		loop->ended_ns = MAX(event->time_ns, 1);
		break;
	case EVENT_CENSUS:
		if (census_leak(&loop->census)) {
			census_release(&loop->earlier_census);
			loop->earlier_census = loop->census;
			loop->census = (struct heap_census){ 0 };
		}
		census_accept(&loop->census, event);
		break;
	default:
		census_accept(&loop->census, event);
	}
	return false;
}

/* It may be told only after the loop has ended. */
static void accept_exhaustion(struct process_memory *memory, const struct event *event)
{
	for (size_t i = memory->loops.cnt; i-- > 0;) {
		struct loop_memory *loop = memory->loops.items[i];

		if (loop->id.tid == event->tid) {
			loop->is_exhausted = true;
			loop->exhaustion = event->exhaustion;
			return;
		}
	}
}

struct loop_memory *process_memory_accept(struct process_memory *memory, const struct event *event)
{
	struct loop_memory *loop = process_memory_loop(memory, event->tid);

	if (event->kind == EVENT_EXHAUSTION) {
		accept_exhaustion(memory, event);
	} else if (loop) {
		return accept_of_loop(memory, loop, event) ? loop : NULL;
	} else if (event->kind == EVENT_LOOP) {
		add_loop(memory, event);
	} else if (event->kind == EVENT_COUNTER && event->counter.source == SOURCE_PROCESS) {
		memory->counted_rss_bytes = event->counter.rss_bytes;
	} else if (event->kind == EVENT_PROCESS_EXIT) {
		memory->has_exited = true;
		memory->exit = event->exit;
		memory->exit_ns = event->time_ns;
	}
	return NULL;
}

const struct trend *loop_memory_trend(const struct process_memory *memory,
				      const struct loop_memory *loop, enum memory_area area)
{
	static const struct trend none;

	if (area == AREA_HEAP || area == AREA_BUFFERS)
		return area == AREA_HEAP ? &loop->heap : &loop->buffers;
	if (loop->id.role != LOOP_MAIN)
		return &none;
	return area == AREA_NATIVE ? &memory->native : &memory->rss;
}

static void limit_by(struct memory_trend *trend, uint64_t limit_bytes, uint64_t used_bytes,
		     double bytes_per_s, bool is_cgroups)
{
	double left_s =
		bytes_per_s > 0 ? (double)saturating_sub(limit_bytes, used_bytes) / bytes_per_s : 0;
	uint64_t left_ns = (uint64_t)(MIN(left_s, LEFT_MAX_S) * (double)NS_PER_S);

	if (!limit_bytes || (trend->limit_bytes && (!trend->left_ns || left_ns >= trend->left_ns)))
		return;
	trend->limit_bytes = limit_bytes;
	trend->limit_is_cgroups = is_cgroups;
	trend->left_ns = bytes_per_s > 0 ? MAX(left_ns, NS_PER_MS) : 0;
}

static double pace_of(const struct memory_trend *trend)
{
	return trend->growth.verdict ? trend->growth.bytes_per_s : 0;
}

static struct loop_trends judge(const struct process_memory *memory, const struct loop_memory *loop,
				bool is_eager)
{
	const struct footprint_event *own = &loop->footprint;
	const struct footprint_event *group = &memory->loops.items[0]->footprint;
	uint64_t heap_limit_bytes = own->heap_limit_bytes;
	struct loop_trends trends = { 0 };
	struct memory_trend *heap = &trends.of[AREA_HEAP];
	double all_pace = 0;

	if (group->cgroup_limit_bytes)
		heap_limit_bytes = MIN(heap_limit_bytes, group->cgroup_limit_bytes);
	for (enum memory_area area = 0; area < AREA_CNT; area++) {
		const struct trend *trend = loop_memory_trend(memory, loop, area);
		struct trend_scale scale = { area == AREA_HEAP ? heap_limit_bytes
							       : group->cgroup_limit_bytes,
					     area == AREA_NATIVE ? NATIVE_NOISE : 1, is_eager };

		trends.of[area] =
			(struct memory_trend){ loop->id, area,
					       .growth = area == AREA_RSS
								 ? trend_overall(trend)
								 : trend_judge(trend, scale) };
		all_pace += pace_of(&trends.of[area]);
	}
	limit_by(heap, own->heap_limit_bytes, own->heap_bytes, pace_of(heap), false);
	for (enum memory_area area = 0; area < AREA_CNT; area++)
		if (area == AREA_RSS || trends.of[area].growth.verdict)
			limit_by(&trends.of[area], group->cgroup_limit_bytes,
				 group->cgroup_used_bytes, all_pace, true);
	return trends;
}

struct loop_trends loop_memory_judge(const struct process_memory *memory,
				     const struct loop_memory *loop)
{
	return judge(memory, loop, false);
}

struct loop_trends loop_memory_first_signs(const struct process_memory *memory,
					   const struct loop_memory *loop)
{
	return judge(memory, loop, true);
}

const struct memory_trend *loop_trends_worst(const struct loop_trends *trends)
{
	const struct memory_trend *worst = trends->of;

	for (const struct memory_trend *trend = worst; trend < trends->of + AREA_CNT; trend++)
		if ((COMPARE(trend->growth.verdict, worst->growth.verdict)
			     ?: COMPARE(pace_of(trend), pace_of(worst))) > 0)
			worst = trend;
	return worst->growth.verdict ? worst : NULL;
}
