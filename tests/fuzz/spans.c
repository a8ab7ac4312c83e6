/*
 * The input is the SDK's buffer, which the reader sees grow in pieces. Its times count from now,
 * and its size seeds what the loop and the listener do meanwhile.
 */
#include <string.h>

#include "core/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/span_stage.h"
#include "userspace/analysis/requests/span_tree.h"

#define PIECE_SLOTS 16
#define SEED_RECORDS 150
#define SEED_SPANS 12

static struct span_stage stage;
static struct span_collector collector;
static struct seeded whim;

static void collect(void *context, const struct event *event)
{
	span_collector_accept(context, event);
}

static void maybe_finish(void *context, struct trace *trace, uint64_t time_ns)
{
	(void)context;
	if (!trace || seeded_below(&whim, 4))
		return;
	fuzz_read_text(trace_id(trace));
	trace_send(trace, 1, time_ns);

	struct span_tree tree = span_collector_take(
		&collector, &(struct event){ .tid = stage.loop.tid, .context_id = 1 });

	fuzz_require(tree.nodes.cnt && tree.nodes.cnt <= TRACE_SPANS_MAX);
	fuzz_require(tree.nodes.items[0].total.cpu_ns <=
		     time_ns - tree.nodes.items[0].span.start_ns);
	array_for_each(node, &tree.nodes)
		fuzz_require(!strchr(node->span.name, '?') &&
			     !node->depth == (node == tree.nodes.items));
	span_tree_release(&tree);
	trace_release(trace);
}

static void open_stage(uint32_t head)
{
	span_stage_open(&stage, (struct event_sink){ collect, &collector },
			(struct trace_listener){ maybe_finish, maybe_finish, maybe_finish, NULL },
			head);
}

static void prepare(void)
{
	struct seeded random = { 1 };

	open_stage(0);
	stage.start_ns = 0;
	for (uint32_t i = 0; i < SEED_RECORDS; i++) {
		enum ring_kind kind = RING_TRACE + seeded_below(&random, RING_OFF - RING_TRACE);

		span_stage_put(&stage, kind, seeded_below(&random, SEED_SPANS), i * NS_PER_US,
			       seeded_below(&random, SEED_SPANS), kind <= RING_END ? "a?b" : NULL,
			       kind == RING_TRACE ? "00-4bf92f3577b34da6a3ce929d0e0e4736-0" : NULL);
	}
	fuzz_seed(stage.slots, stage.header->head * sizeof(*stage.slots));
	span_stage_close(&stage);
}

static void show_piece(uint64_t at_ns)
{
	static const enum event_kind kinds[] = { EVENT_WAIT, EVENT_GC, EVENT_SAMPLE, EVENT_HEAP };
	struct event event = { .kind = kinds[seeded_below(&whim, ARRAY_SIZE(kinds))] };

	/* A duration in the first three, and a size in the last. */
	event.wait.duration_ns = seeded_below(&whim, 50 * NS_PER_US);
	span_stage_play(&stage, at_ns, &event);
	spans_add_io_wait(stage.spans, spans_current_id(stage.spans), seeded_below(&whim, at_ns),
			  at_ns);
}

static void run(const char *data, size_t sz)
{
	size_t cnt = sz / sizeof(struct ring_slot);

	whim = (struct seeded){ sz };
	open_stage(UINT32_MAX - PIECE_SLOTS);
	for (size_t i = 0, next_record = 0; i < cnt; i++) {
		struct ring_slot *slot = &stage.slots[stage.header->head++ % RING_SLOT_CNT];

		memcpy(slot, data + i * sizeof(*slot), sizeof(*slot));
		if (i == next_record) {
			slot->time_ms += ns_to_ms(stage.start_ns);
			next_record += 1 + slot->more_slot_cnt;
		}
		if (i + 1 == next_record && !seeded_below(&whim, PIECE_SLOTS))
			show_piece((i + 1) * NS_PER_US);
	}
	show_piece(NS_PER_S);
	memcpy(&stage.header->head, data, MIN(sz, sizeof(stage.header->head)));
	show_piece(NS_PER_S);
	span_stage_close(&stage);
}

const struct harness spans_harness = { "spans", prepare, run, NULL };
