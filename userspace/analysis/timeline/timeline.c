#include "userspace/analysis/timeline/timeline.h"

#include "core/catalog.h"
#include "core/clock.h"
#include "userspace/analysis/stalls/classify.h"

/* As many main loops as workers, so that workers that come and go crowd out none. */
#define WORKER_LOOPS_MAX 128
#define LOOPS_MAX 256
#define GAPS_MAX 512
#define TEXT_MAX_SZ (4 * MIB)
#define FIRST_GRAIN_NS (2 * NS_PER_MS)
#define FIRST_GRAINS_PER_STALL 256
/* The heavier half of these outnumbers the stalls that a report lists. */
#define STALLS_MAX 2200
#define STALLS_BUDGET_SZ (STALLS_MAX * (TALLY_ENTRY_SZ + sizeof(struct stall_key)))
#define GRAIN_MAX_NS (UINT64_C(1) << 62)
/* A shorter gap between two slices is the jitter of the sampling clock. */
#define GAP_MIN_NS NS_PER_MS

struct stall_key {
	uint64_t loop, turn;
};

#define NOTE(text)                                                             \
	{                                                                      \
		.kind = FRAME_KERNEL, .origin = ORIGIN_RUNTIME, .name = (text) \
	}

static const struct frame no_stack = { .kind = FRAME_NATIVE, .name = "(no stack)" };
static const struct frame wait_notes[PART_CNT] = {
	[PART_GC] = NOTE("(waiting in GC)"),
	[PART_IO_WAIT] = NOTE("(waiting for I/O)"),
	[PART_LOCK_WAIT] = NOTE("(waiting for a lock)"),
	[PART_OTHER_WAIT] = NOTE("(waiting)"),
	[PART_RUN_QUEUE] = NOTE("(waiting for a CPU)"),
	[PART_THROTTLED] = NOTE("(throttled)"),
	[PART_STOPPED] = NOTE("(stopped)"),
};

struct timeline *timeline_new(void)
{
	struct timeline *timeline = must_calloc(1, sizeof(*timeline));

	timeline->tree = call_tree_make();
	timeline->grains_per_stall = FIRST_GRAINS_PER_STALL;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	array_free(&timeline->loops);
	array_free(&timeline->slices);
	array_free(&timeline->gaps);
	call_tree_release(&timeline->tree);
	lanes_release(&timeline->lanes);
	tally_clear(&timeline->stalls);
	free(timeline);
}

static uint64_t stall_length_ns(const struct timeline *timeline, struct stall_key key)
{
	return tally_weight(&timeline->stalls, &key, sizeof(key));
}

/* While events still come, a loop's latest turn may yet prove a stall: it is kept apart as one. */
static void mark_stalls(struct timeline *timeline, bool settling)
{
	array_for_each(slice, &timeline->slices) {
		slice->stall_ns =
			stall_length_ns(timeline, (struct stall_key){ slice->loop, slice->turn });
		if (!slice->stall_ns && !settling && slice->turn &&
		    slice->turn == timeline->loops.items[slice->loop].turn)
			slice->stall_ns = NS_PER_S;
	}
}

/* Only slices of one kind are merged. */
static inline int compare_kinds(const struct timeline_slice *a, const struct timeline_slice *b)
{
	if (a->loop != b->loop)
		return COMPARE(a->loop, b->loop);
	if (a->part != b->part || a->off_cpu != b->off_cpu)
		return COMPARE(a->part * 2 + a->off_cpu, b->part * 2 + b->off_cpu);
	return COMPARE(a->stall_ns ? a->turn : 0, b->stall_ns ? b->turn : 0);
}

static inline bool comes_before(const struct timeline_slice *a, const struct timeline_slice *b)
{
	return (compare_kinds(a, b) ?: COMPARE(a->end_ns, b->end_ns)) < 0;
}

/* Of two sorted runs that follow each other, only the part that overlaps is moved. */
static void merge_runs(struct timeline_slice *first, struct timeline_slice *middle,
		       const struct timeline_slice *end, struct timeline_slice *room)
{
	if (!comes_before(middle, middle - 1))
		return;

	struct timeline_slice *out = first + count_leading(i, (size_t)(middle - first),
							   !comes_before(middle, first + i));
	const struct timeline_slice *room_end =
		mempcpy(room, out, (size_t)(middle - out) * sizeof(*out));

	while (room < room_end)
		*out++ = middle < end && comes_before(middle, room) ? *middle++ : *room++;
}

/* By kind, then time. Most are in order from the last time, of which qsort() would make no use. */
static void sort_by_kind(struct timeline *timeline)
{
	struct timeline_slice *slices = timeline->slices.items;
	size_t cnt = timeline->slices.cnt;
	struct timeline_slice *room = must_realloc(NULL, cnt + 1, sizeof(*room));

	for (size_t width = 1; width < cnt; width *= 2)
		for (size_t at = 0; at + width < cnt; at += 2 * width)
			merge_runs(slices + at, slices + at + width,
				   slices + MIN(at + 2 * width, cnt), room);
	free(room);
}

static int by_loop_then_time(const void *left, const void *right)
{
	const struct timeline_slice *a = left, *b = right;

	return COMPARE(a->loop, b->loop) ?: COMPARE(a->end_ns, b->end_ns);
}

static uint64_t grain_of(const struct timeline *timeline, const struct timeline_slice *slice)
{
	if (!slice->stall_ns)
		return timeline->grain_ns;
	return MIN(timeline->grain_ns, slice->stall_ns / timeline->grains_per_stall + 1);
}

/* Returns how many of the remaining slices have a stall's finer grain. */
static size_t merge_slices(struct timeline *timeline)
{
	struct timeline_slice *kept = NULL;
	size_t cnt = 0, fine_cnt = 0;

	array_for_each(slice, &timeline->slices) {
		uint64_t grain_ns = grain_of(timeline, slice);

		if (!kept || compare_kinds(kept, slice) ||
		    kept->end_ns / grain_ns != slice->end_ns / grain_ns) {
			kept = &timeline->slices.items[cnt++];
			*kept = *slice;
			fine_cnt += grain_ns < timeline->grain_ns;
			continue;
		}

		uint64_t total_ns = kept->duration_ns + slice->duration_ns;

		if (erand48(timeline->random) * (double)total_ns < (double)slice->duration_ns)
			*kept = *slice;
		kept->duration_ns = total_ns;
	}
	timeline->slices.cnt = cnt;
	return fine_cnt;
}

static void drop_unused_stacks(struct timeline *timeline)
{
	bool *wanted = must_calloc(timeline->tree.nodes.cnt, sizeof(*wanted));
	struct call_tree pruned;

	array_for_each(slice, &timeline->slices)
		wanted[slice->node] = true;

	uint32_t *moved = call_tree_prune(&timeline->tree, wanted, &pruned);

	array_for_each(slice, &timeline->slices)
		slice->node = moved[slice->node];
	call_tree_release(&timeline->tree);
	timeline->tree = pruned;
	free(moved);
	free(wanted);
}

/* Takes the detail from where most of it is. False if there is none left to take. */
static bool coarsen(struct timeline *timeline, size_t fine_cnt)
{
	if (fine_cnt > timeline->slices.cnt / 2 && timeline->grains_per_stall > 1)
		timeline->grains_per_stall /= 2;
	else if (fine_cnt > timeline->slices.cnt / 2 && timeline->stalls.entries)
		tally_clear(&timeline->stalls);
	else if (timeline->grain_ns < GRAIN_MAX_NS)
		timeline->grain_ns *= 2;
	else
		return false;
	return true;
}

static bool tree_fits(const struct call_tree *tree, size_t divisor)
{
	return tree->nodes.cnt <= TIMELINE_NODES_MAX / divisor &&
	       tree->text_sz <= TEXT_MAX_SZ / divisor;
}

static void sort_for_merging(struct timeline *timeline, bool settling)
{
	mark_stalls(timeline, settling);
	sort_by_kind(timeline);
}

static void thin(struct timeline *timeline, size_t slices_max, bool settling)
{
	timeline->grain_ns = MAX(timeline->grain_ns, FIRST_GRAIN_NS);
	sort_for_merging(timeline, settling);
	for (;;) {
		size_t fine_cnt = merge_slices(timeline);
		bool had_stalls = timeline->stalls.entries;

		if (timeline->slices.cnt <= slices_max) {
			drop_unused_stacks(timeline);
			if (tree_fits(&timeline->tree, settling ? 1 : 2))
				return;
		}
		if (!coarsen(timeline, fine_cnt))
			break;
		if (had_stalls && !timeline->stalls.entries)
			sort_for_merging(timeline, settling);
	}
	/* Hundreds of loops with vast stacks that share nothing: only their totals can be kept. */
	call_tree_release(&timeline->tree);
	timeline->tree = call_tree_make();
	array_for_each(slice, &timeline->slices)
		slice->node = call_tree_child(&timeline->tree, CALL_TREE_ROOT, frame_gap());
}

static void add_slice(struct timeline *timeline, struct timeline_slice slice)
{
	if (slice.duration_ns)
		*array_push(&timeline->slices) = slice;
}

static void accept_sample(struct timeline *timeline, uint16_t loop, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	uint32_t node = call_tree_add(&timeline->tree, sample->activity.stack);
	struct time_piece piece;

	if (node == CALL_TREE_ROOT)
		node = call_tree_child(&timeline->tree, node, &no_stack);
	classify_sample(&timeline->signs, sample, &piece);

	struct timeline_slice slice = { .node = node, .loop = loop, .part = (uint8_t)piece.part };

	/* The part that lies in earlier turns does not belong to this turn's stall. */
	slice.end_ns = saturating_sub(event->time_ns, sample->turn_cpu_ns);
	slice.duration_ns = saturating_sub(sample->cpu_ns, sample->turn_cpu_ns);
	add_slice(timeline, slice);
	slice.end_ns = event->time_ns;
	slice.duration_ns = sample->turn_cpu_ns;
	slice.turn = timeline->loops.items[loop].turn = sample->turn;
	add_slice(timeline, slice);
}

static void accept_wait(struct timeline *timeline, uint16_t loop, const struct event *event)
{
	const struct wait_event *wait = &event->wait;
	struct time_piece piece;

	classify_wait(&timeline->signs, wait, &piece);

	const struct frame *note =
		&wait_notes[wait_notes[piece.part].name ? piece.part : PART_OTHER_WAIT];
	uint32_t caller = call_tree_add(&timeline->tree, wait->activity.stack);

	timeline->loops.items[loop].turn = wait->turn;
	add_slice(timeline,
		  (struct timeline_slice){ .end_ns = event->time_ns,
					   .duration_ns = wait->duration_ns,
					   .turn = wait->turn,
					   .node = call_tree_child(&timeline->tree, caller, note),
					   .loop = loop,
					   .part = (uint8_t)piece.part,
					   .off_cpu = true });
	if (piece.part == PART_IO_WAIT || piece.part == PART_LOCK_WAIT)
		lanes_add_time(&timeline->lanes,
			       piece.part == PART_IO_WAIT ? LANE_IO_SLEEP : LANE_LOCK_SLEEP, event,
			       wait->duration_ns);
}

static void accept_stall(struct timeline *timeline, uint16_t loop, const struct event *event)
{
	struct stall_key key = { loop, event->stall.turn };
	uint64_t length_ns = saturating_sub(event->time_ns, event->stall.start_ns);

	tally_add(&timeline->stalls, &key, sizeof(key),
		  saturating_sub(length_ns, stall_length_ns(timeline, key)), STALLS_BUDGET_SZ);
}

static void follow_watched_time(struct timeline_loop *loop, const struct event *event)
{
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_INTERVAL)
		loop->is_sampled = true;
	/* V8's profiler samples only after the pause that starts it. */
	else if (event->kind == EVENT_OWN_PAUSE && !loop->is_sampled)
		loop->start_ns = event->time_ns;
	else if (event->kind == EVENT_LOOP || event->kind == EVENT_LOOP_END)
		loop->end_ns = event->kind == EVENT_LOOP ? 0 : event->time_ns;
}

static void accept_of_loop(struct timeline *timeline, uint16_t loop, const struct event *event)
{
	switch (event->kind) {
	case EVENT_SAMPLE:
		accept_sample(timeline, loop, event);
		break;
	case EVENT_WAIT:
		accept_wait(timeline, loop, event);
		break;
	case EVENT_STALL:
		accept_stall(timeline, loop, event);
		break;
	case EVENT_GC:
		lanes_add_time(&timeline->lanes, LANE_GC, event, event->gc.duration_ns);
		break;
	case EVENT_COUNTER:
	case EVENT_HEAP:
	case EVENT_INTERVAL:
		lanes_add_reading(&timeline->lanes, event, true);
		break;
	default:
		break;
	}
	if (timeline->slices.cnt + 2 > TIMELINE_SLICES_MAX || !tree_fits(&timeline->tree, 1))
		thin(timeline, TIMELINE_SLICES_MAX * 3 / 4, false);
}

static void accept_loop(struct timeline *timeline, const struct event *event)
{
	if (timeline->loops.cnt < (event->loop.role == LOOP_MAIN ? LOOPS_MAX : WORKER_LOOPS_MAX))
		*array_push(&timeline->loops) =
			(struct timeline_loop){ .id = { event->pid, event->tid, event->loop.role },
						.start_ns = event->time_ns };
	else
		timeline->omitted_loop_cnt++;
}

/* Another process that is unwatched, or requests that are, hide nothing of the loops that are
 * drawn. */
static void accept_blind(struct timeline *timeline, const struct event *event)
{
	uint64_t start_ns = saturating_sub(event->time_ns, event->blind.duration_ns);

	if (!event->blind.duration_ns || event->blind.reason == BLIND_UNWATCHED ||
	    event->blind.reason == BLIND_REQUESTS_UNWATCHED)
		return;
	array_for_each(gap, &timeline->gaps) {
		if (gap->tid == event->tid && gap->start_ns <= start_ns &&
		    start_ns <= gap->end_ns) {
			gap->end_ns = MAX(gap->end_ns, event->time_ns);
			return;
		}
	}
	if (timeline->gaps.cnt < GAPS_MAX)
		*array_push(&timeline->gaps) =
			(struct timeline_gap){ start_ns, event->time_ns, event->tid };
}

static void accept_event(void *context, const struct event *event)
{
	struct timeline *timeline = context;

	if (event->kind == EVENT_BLIND) {
		accept_blind(timeline, event);
		return;
	}
	array_for_each(loop, &timeline->loops) {
		if (loop->id.tid == event->tid && loop->id.pid == event->pid) {
			follow_watched_time(loop, event);
			accept_of_loop(timeline, (uint16_t)(loop - timeline->loops.items), event);
			return;
		}
	}
	if (event->kind == EVENT_RUN && !timeline->lanes.list.cnt)
		timeline->lanes.start_ns = event->time_ns;
	else if (event->kind == EVENT_LOOP)
		accept_loop(timeline, event);
	else if (event->kind == EVENT_COUNTER)
		lanes_add_reading(&timeline->lanes, event, false);
}

struct event_sink timeline_sink(struct timeline *timeline)
{
	return (struct event_sink){ accept_event, timeline };
}

void timeline_settle(struct timeline *timeline, size_t slices_max)
{
	if (timeline->grain_ns || timeline->slices.cnt > slices_max)
		thin(timeline, slices_max, true);
	mark_stalls(timeline, true);
	array_sort(&timeline->slices, by_loop_then_time);
}

uint64_t slice_start_ns(const struct timeline_slice *slice, uint64_t free_ns)
{
	uint64_t start_ns = saturating_sub(slice->end_ns, slice->duration_ns);

	return start_ns < free_ns + GAP_MIN_NS ? free_ns : start_ns;
}
