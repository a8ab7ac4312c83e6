/*
 * Node keeps a list of timers for each delay, and those lists in a priority queue by their next
 * expiry. The queue is a variable of node:internal/timers, to which the frame of processTimers
 * leads. A collection may spoil a look, which is then not counted.
 */
#include "userspace/capture/stacks/timer_lists.h"

#include "bpf/arch/machine.h"
#include "core/clock.h"
#include "core/text.h"
#include "symbols/v8/objects/values.h"
#include "userspace/capture/watched.h"

#define LOOK_INTERVAL_NS (200 * NS_PER_MS)
/* Most loops have no such timer, and are left alone for longer after a few looks. */
#define MISSES_BEFORE_REST 3
#define REST_NS (3 * NS_PER_S)
/* With a timer of 1 ms, libuv's is started in every turn. */
#define START_GAP_MAX_NS (250 * NS_PER_MS)
#define READ_CNT 600
#define SCOPE_DEPTH_MAX 4
/* A list of 1 ms is always about to expire, so it is near the head of the queue. */
#define HEAD_CNT 8
#define HEAP_NUMBER_VALUE 8

/* 0 unless the outermost function is processTimers. */
static uint64_t timers_context(const struct capture *capture, const struct named_stack *stack)
{
	for (size_t i = stack->cnt; i-- > 0;) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_JS || stack->raw_indexes[i] == RAW_INDEX_NONE)
			continue;
		if (!text_equals(frame->url, "node:internal/timers"))
			break;
		return capture_word(capture, &capture->base,
				    capture->frames[stack->raw_indexes[i]].fp +
					    FRAME_SLOT(context_or_marker));
	}
	return 0;
}

static uint64_t find_queue(struct v8_values *values, uint64_t scope)
{
	uint64_t queue = V8_NO_VALUE;
	struct v8_context context;

	for (int depth = 0; queue == V8_NO_VALUE && depth < SCOPE_DEPTH_MAX &&
			    v8_context_read(values, scope, &context);
	     depth++, scope = context.previous)
		queue = v8_variable(values, &context, "timerListQueue");
	return queue;
}

/* 0 if it is no list. */
static double delay_ms(struct v8_values *values, uint64_t list)
{
	uint64_t delay = v8_property(values, list, "msecs");
	struct v8_object boxed;
	double ms = 0;

	if (v8_is_smi(delay))
		return v8_smi_value(delay);
	if (v8_value_read(values, delay, &boxed))
		v8_field(&boxed, HEAP_NUMBER_VALUE, &ms, sizeof(ms));
	return ms;
}

static void look(struct timer_looks *looks, struct v8_values *values, uint64_t scope)
{
	uint64_t lists[HEAD_CNT];
	bool has_brief = false;

	v8_values_begin(values, READ_CNT);

	uint64_t heap = v8_symbol_property(values, find_queue(values, scope), "#heap");
	size_t cnt = v8_array_elements(values, heap, lists, HEAD_CNT);

	/* Its first place is never used. */
	for (size_t i = 1; i < cnt && !has_brief; i++)
		has_brief = delay_ms(values, lists[i]) == 1;
	looks->cnt += cnt != 0;
	looks->brief_cnt += has_brief;
	looks->miss_cnt = has_brief ? 0 : looks->miss_cnt + 1;
}

/* Since the last call; true at the first. */
static bool starts_often(const struct watched_loop *loop, uint64_t now_ns)
{
	struct timer_looks *looks = loop->timer_looks;
	uint64_t cnt = process_read_word(loop_process(loop), loop->node_loop.timer_count_address);
	bool is_often =
		!looks->counted_ns ||
		cnt - looks->start_cnt > (now_ns - looks->counted_ns) / START_GAP_MAX_NS + 1;

	looks->start_cnt = cnt;
	looks->counted_ns = now_ns;
	return is_often;
}

void timer_lists_look(const struct watched_loop *loop, const struct capture *capture,
		      const struct named_stack *stack)
{
	struct timer_looks *looks = loop->timer_looks;
	uint64_t scope = timers_context(capture, stack), now_ns = scope ? clock_now_ns() : 0;

	if (!scope || now_ns < looks->next_ns)
		return;
	if (!starts_often(loop, now_ns)) {
		looks->next_ns = now_ns + LOOK_INTERVAL_NS;
		return;
	}

	struct v8_values *values = v8_values_new(loop->owner->layout, loop_process(loop),
						 v8_reader_offsets(loop->reader));

	if (values)
		look(looks, values, scope);
	v8_values_free(values);
	looks->next_ns =
		now_ns + (looks->miss_cnt < MISSES_BEFORE_REST ? LOOK_INTERVAL_NS : REST_NS);
}
