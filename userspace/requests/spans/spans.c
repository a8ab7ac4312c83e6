#include "userspace/requests/spans/spans.h"

#include <utlist.h>

#include "core/clock.h"
#include "core/hash.h"
#include "userspace/requests/spans/allocation.h"
#include "userspace/requests/spans/stretch.h"

/* Its waits and pauses have passed by, so a trace that is seen later than this would be wrong. */
#define LATE_MAX_NS (50 * NS_PER_MS)
#define COUNTS_INTERVAL_NS NS_PER_S
#define UNMETERED_MAX 4096
#define ALLOCATED_MAX_BYTES 1e15
#define TRACEPARENT_ID_OFFSET 3
#define TRACEPARENT_ID_SZ 32

struct sdk_span {
	uint32_t id, parent_id;
	struct trace *trace;
	struct sdk_span *payer; /* the span that gets its costs: itself, or an ancestor if its trace
				   is full */
	char *name;
	uint64_t start_ns, end_ns;
	bool ended, failed;
	struct span_cost cost;
	uint64_t unmetered_ns; /* run since the heap was last read */
	uint64_t async_ns, async_first_ns, async_from_ns, async_until_ns;
	struct sdk_span *prev, *next;
	UT_hash_handle hh;
};

struct trace {
	struct spans *spans;
	char id[RING_TEXT_MAX_SZ + 1];
	struct sdk_span *members; /* the root first */
	size_t payer_cnt;
	uint64_t active_until_ns;
	uint64_t loss_cnt_before;
	bool closed; /* the listener has heard of its end */
	void *owner;
	struct trace *prev, *next;
};

struct spans {
	const struct loop_outlet *outlet;
	struct trace_listener listener;
	struct span_source source;
	struct sdk_span *by_id;
	struct trace *open, *closed; /* the oldest first */
	size_t trace_cnt;

	bool playing;
	uint64_t now_ns;
	struct sdk_span *running; /* a payer, or NULL */
	uint32_t unentered_id; /* a child that it has started, with no switch since */
	uint64_t heard_root_id; /* of the trace that the listener believes to run */
	struct span_stretch stretch;
	struct allocation_meter meter;
	ARRAY_OF(uint32_t) unmetered_ids;

	uint64_t loss_cnt;
	struct span_counts_event counts; /* not sent yet */
	uint64_t next_counts_ns;
};

static void pass_time(struct spans *spans, uint64_t time_ns)
{
	uint64_t ns = saturating_sub(time_ns, spans->now_ns);
	struct sdk_span *span = spans->running;

	spans->now_ns += ns;
	allocation_pass_time(&spans->meter, ns, span);
	if (!span || !ns)
		return;
	if (!span->unmetered_ns && spans->unmetered_ids.cnt < UNMETERED_MAX)
		*array_push(&spans->unmetered_ids) = span->id;
	span->unmetered_ns += ns;
	span->cost.cpu_ns += ns;
	span->trace->active_until_ns = spans->now_ns;
}

static uint64_t allocated_by(const struct sdk_span *span)
{
	double unmetered_bytes =
		(double)span->unmetered_ns * span->trace->spans->meter.bytes_per_ns;

	return (uint64_t)MIN((double)span->cost.allocated_bytes + unmetered_bytes,
			     ALLOCATED_MAX_BYTES);
}

static void read_heap(struct spans *spans, uint32_t used)
{
	allocation_read(&spans->meter, used);
	array_for_each(id, &spans->unmetered_ids) {
		struct sdk_span *span = hash_find(spans->by_id, id, *id);

		if (!span)
			continue;
		span->cost.allocated_bytes = allocated_by(span);
		span->unmetered_ns = 0;
	}
	spans->unmetered_ids.cnt = 0;
}

static void switch_to(struct spans *spans, const struct sdk_span *span)
{
	struct trace *trace = span ? span->trace : NULL;
	uint64_t root_id = trace ? trace->members->id : 0;

	spans->running = span ? span->payer : NULL;
	spans->unentered_id = 0;
	span_stretch_begin(&spans->stretch, spans->now_ns);
	if (root_id == spans->heard_root_id)
		return;
	spans->heard_root_id = root_id;
	spans->listener.on_switch(spans->listener.context, trace, spans->now_ns);
}

static void close_trace(struct spans *spans, struct trace *trace)
{
	DL_DELETE(spans->open, trace);
	DL_APPEND(spans->closed, trace);
	trace->closed = true;
	spans->listener.on_end(spans->listener.context, trace, spans->now_ns);
}

/* Gives up the oldest open trace, whose root may never end, if that is what it takes. */
static bool make_room(struct spans *spans, bool for_trace)
{
	size_t trace_max = for_trace ? TRACES_MAX : SIZE_MAX;

	if (spans->open && (HASH_COUNT(spans->by_id) >= SPANS_MAX || spans->trace_cnt >= trace_max))
		close_trace(spans, spans->open);
	if (HASH_COUNT(spans->by_id) < SPANS_MAX && spans->trace_cnt < trace_max)
		return true;
	spans->counts.over_limit_cnt++;
	return false;
}

static struct sdk_span *add_span(struct trace *trace, const struct ring_record *record)
{
	struct sdk_span *span = must_calloc(1, sizeof(*span));

	span->id = record->number;
	span->trace = trace;
	span->payer = span;
	span->name = must_strdup(record->name[0] ? record->name : "(unnamed)");
	span->start_ns = trace->active_until_ns = trace->spans->now_ns;
	DL_APPEND(trace->members, span);
	HASH_ADD(hh, trace->spans->by_id, id, sizeof(span->id), span);
	return span;
}

static void remove_span(struct spans *spans, struct sdk_span *span)
{
	if (spans->running == span)
		spans->running = NULL;
	DL_DELETE(span->trace->members, span);
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every span is in the table
	HASH_DEL(spans->by_id, span);
	free(span->name);
	free(span);
}

/* Of a traceparent header, "00-TRACE-PARENT-01", only the trace's id. */
static void take_id(const char *text, char out[RING_TEXT_MAX_SZ + 1])
{
	static const char digits[] = "0123456789abcdef";
	const char *id = text + TRACEPARENT_ID_OFFSET;
	bool is_header = strspn(text, digits) == 2 && text[2] == '-' &&
			 strspn(id, digits) == TRACEPARENT_ID_SZ && id[TRACEPARENT_ID_SZ] == '-';

	memcpy(out, is_header ? id : text, is_header ? TRACEPARENT_ID_SZ : strlen(text));
}

static void start_trace(struct spans *spans, const struct ring_record *record)
{
	if (record->time_ns + LATE_MAX_NS < spans->now_ns) {
		spans->counts.lost_slot_cnt++;
		return;
	}
	if (!make_room(spans, true))
		return;

	struct trace *trace = must_calloc(1, sizeof(*trace));

	trace->spans = spans;
	trace->loss_cnt_before = spans->loss_cnt;
	trace->payer_cnt = 1;
	take_id(record->id, trace->id);
	add_span(trace, record);
	DL_APPEND(spans->open, trace);
	spans->trace_cnt++;
	spans->listener.on_start(spans->listener.context, trace, spans->now_ns);
}

static void start_child(struct spans *spans, const struct ring_record *record)
{
	if (!make_room(spans, false))
		return;

	struct sdk_span *parent = hash_find(spans->by_id, id, record->parent);

	if (!parent) {
		spans->counts.orphan_cnt++;
		return;
	}

	struct sdk_span *span = add_span(parent->trace, record);

	span->parent_id = parent->id;
	spans->unentered_id = span->id;
	if (span->trace->payer_cnt < TRACE_SPANS_MAX) {
		span->trace->payer_cnt++;
	} else {
		span->payer = parent->payer;
		spans->counts.over_limit_cnt++;
	}
}

static void start_span(struct spans *spans, const struct ring_record *record)
{
	spans->counts.started_cnt++;
	if (!record->number || hash_find(spans->by_id, id, record->number))
		spans->counts.orphan_cnt++;
	else if (record->kind == RING_TRACE)
		start_trace(spans, record);
	else
		start_child(spans, record);
}

static void end_span(struct spans *spans, const struct ring_record *record)
{
	struct sdk_span *span = hash_find(spans->by_id, id, record->number);

	if (!span || span->ended)
		return;
	if (span->payer != span) {
		remove_span(spans, span);
		return;
	}
	span->ended = true;
	span->failed = record->kind == RING_FAIL;
	span->end_ns = span->trace->active_until_ns = spans->now_ns;
	if (record->name[0]) {
		free(span->name);
		span->name = must_strdup(record->name);
	}
	if (!span->parent_id && !span->trace->closed)
		close_trace(spans, span->trace);
}

/* Nothing is known of what ran meanwhile, nor whether the open traces have ended. */
static void lose_track(struct spans *spans)
{
	spans->loss_cnt++;
	spans->meter.has_reading = false;
	switch_to(spans, NULL);
	while (spans->open)
		close_trace(spans, spans->open);
}

static void play(struct spans *spans, const struct ring_record *record)
{
	pass_time(spans, record->time_ns);
	switch (record->kind) {
	case RING_TRACE:
	case RING_SPAN:
		start_span(spans, record);
		break;
	case RING_END:
	case RING_FAIL:
		end_span(spans, record);
		break;
	case RING_SWITCH:
		switch_to(spans, hash_find(spans->by_id, id, record->number));
		break;
	case RING_LEAVE:
		switch_to(spans, NULL);
		break;
	case RING_HEAP_ALLOCATED:
		spans->meter.next_total = record->number;
		break;
	case RING_HEAP_USED:
		read_heap(spans, record->number);
		break;
	case RING_LOSS:
		spans->counts.lost_slot_cnt += record->number;
		lose_track(spans);
		break;
	case RING_OFF:
		lose_track(spans);
		break;
	case RING_PAD:
		break;
	}
}

static void send_counts(struct spans *spans)
{
	static const struct span_counts_event none;
	struct event event = outlet_event_at(spans->outlet, EVENT_SPAN_COUNTS, spans->now_ns);

	event.span_counts = spans->counts;
	spans->counts = none;
	spans->next_counts_ns = spans->now_ns + COUNTS_INTERVAL_NS;
	if (memcmp(&event.span_counts, &none, sizeof(none)) != 0)
		event_send(&spans->outlet->sink, &event);
}

struct spans *spans_new(const struct loop_outlet *outlet, struct span_source source,
			struct trace_listener listener, uint64_t now_ns)
{
	return must_new(struct spans, .outlet = outlet, .listener = listener, .now_ns = now_ns,
			.source = source);
}

void spans_free(struct spans *spans)
{
	if (!spans)
		return;
	while (spans->trace_cnt)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow utlist's links */
		trace_release(spans->open ? spans->open : spans->closed);
	spans->playing = true;
	send_counts(spans);
	array_free(&spans->unmetered_ids);
	free(spans);
}

void spans_advance(struct spans *spans, uint64_t until_ns)
{
	struct ring_record record;

	/* The events that are sent from here may come back. */
	if (spans->playing)
		return;
	spans->playing = true;
	while (spans->source.take(spans->source.context, until_ns, &record))
		play(spans, &record);
	pass_time(spans, until_ns);
	if (spans->now_ns >= spans->next_counts_ns)
		send_counts(spans);
	spans->playing = false;
}

void spans_observe(struct spans *spans, const struct event *event)
{
	allocation_observe(&spans->meter, event, spans->running);
	if (event->kind != EVENT_WAIT && event->kind != EVENT_GC)
		return;
	spans_advance(spans, event->time_ns);
	if (spans->running)
		span_stretch_observe(&spans->stretch, event, &spans->running->cost);
}

void spans_correct_heap(struct spans *spans, struct heap_event *heap)
{
	allocation_correct(&spans->meter, heap);
}

uint64_t spans_current_id(const struct spans *spans)
{
	return spans->running ? spans->running->id : 0;
}

uint64_t spans_calling_id(const struct spans *spans)
{
	const struct sdk_span *child = hash_find(spans->by_id, id, spans->unentered_id);

	return child && !child->ended && child->parent_id == spans_current_id(spans)
		       ? child->payer->id
		       : spans_current_id(spans);
}

void spans_add_io_wait(struct spans *spans, uint64_t span_id, uint64_t start_ns, uint64_t end_ns)
{
	struct sdk_span *span = hash_find(spans->by_id, id, (uint32_t)span_id);

	if (!span || end_ns <= start_ns)
		return;
	if (!span->async_ns || start_ns < span->async_first_ns)
		span->async_first_ns = start_ns;
	if (start_ns > span->async_until_ns)
		span->async_from_ns = span->async_until_ns = start_ns;

	/* They come as they end, so only the latest run of overlapping ones is remembered. */
	uint64_t added_ns = saturating_sub(span->async_from_ns, start_ns) +
			    saturating_sub(end_ns, span->async_until_ns);

	span->async_from_ns = MIN(span->async_from_ns, start_ns);
	span->async_until_ns = MAX(span->async_until_ns, end_ns);
	span->async_ns =
		MIN(span->async_ns + added_ns, span->async_until_ns - span->async_first_ns);
}

const char *trace_id(const struct trace *trace)
{
	return trace->id[0] ? trace->id : NULL;
}

const char *trace_name(const struct trace *trace)
{
	return trace->members->name;
}

bool trace_failed(const struct trace *trace)
{
	return trace->members->failed;
}

void **trace_owner(struct trace *trace)
{
	return &trace->owner;
}

static struct span_event describe(const struct sdk_span *span, uint64_t time_ns)
{
	const struct trace *trace = span->trace;
	/* A root lasts as long as anything under it. */
	uint64_t end_ns = !span->ended	    ? time_ns
			  : span->parent_id ? span->end_ns
					    : trace->active_until_ns;
	struct span_event event = {
		.id = span->id,
		.parent_id = span->parent_id,
		.name = span->name,
		.start_ns = span->start_ns,
		.duration_ns = saturating_sub(end_ns, span->start_ns),
		.own = span->cost,
		.failed = span->failed,
		.unfinished = !span->ended,
		.incomplete = trace->loss_cnt_before != trace->spans->loss_cnt,
	};

	/* A sleep in its own code, such as a page fault, may fall within a wait for a reply. */
	uint64_t extent_ns = saturating_sub(MAX(end_ns, span->async_until_ns), span->start_ns);

	event.own.io_wait_ns +=
		MIN(span->async_ns, saturating_sub(extent_ns, span->cost.io_wait_ns));
	event.own.allocated_bytes = allocated_by(span);
	return event;
}

void trace_send(struct trace *trace, uint64_t request_id, uint64_t time_ns)
{
	struct event event = outlet_event_at(trace->spans->outlet, EVENT_SPAN, time_ns);

	event.context_id = request_id;
	for (const struct sdk_span *span = trace->members; span; span = span->next) {
		if (span->payer != span)
			continue;
		event.span = describe(span, time_ns);
		event_send(&trace->spans->outlet->sink, &event);
	}
}

void trace_release(struct trace *trace)
{
	struct spans *spans = trace->spans;
	struct trace **list = trace->closed ? &spans->closed : &spans->open;

	for (struct sdk_span *span = trace->members, *next; span; span = next) {
		next = span->next;
		spans->counts.unfinished_cnt += !span->ended;
		remove_span(spans, span);
	}
	DL_DELETE(*list, trace);
	spans->trace_cnt--;
	free(trace);
}
