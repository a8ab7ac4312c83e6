/*
 * The spans that the SDK records on one loop, and what each of them cost. A span is charged for
 * whatever runs in its async context, also after its end, until its trace is released.
 */
#pragma once

#include "userspace/requests/outlet.h"

#define SPANS_MAX 131072
#define TRACES_MAX 16384
/* Further spans of a trace are charged to their parents. */
#define TRACE_SPANS_MAX 1000

#define RING_TEXT_MAX_SZ 96
#define RING_HEAP_UNIT_BYTES 16

/* The records that the SDK writes; docs/internals/span-buffer.md describes them. */
enum ring_kind {
	RING_LOSS, /* ours: `number` slots are missing here */
	RING_PAD,
	RING_TRACE,
	RING_SPAN,
	RING_END,
	RING_FAIL,
	RING_SWITCH,
	RING_LEAVE,
	RING_HEAP_USED,
	RING_HEAP_ALLOCATED,
	RING_OFF,
};

struct ring_record {
	enum ring_kind kind;
	uint32_t number, parent;
	uint64_t time_ns;
	char name[RING_TEXT_MAX_SZ + 1], id[RING_TEXT_MAX_SZ + 1]; /* valid UTF-8; may be empty */
};

struct span_source {
	/* Gives the next record, unless there is none up to `until_ns`. */
	bool (*take)(void *context, uint64_t until_ns, struct ring_record *out);
	void *context;
};

struct spans;
/* One local root span, and all under it. */
struct trace;

/* Each may send or release any trace. */
struct trace_listener {
	void (*on_start)(void *context, struct trace *trace, uint64_t time_ns);
	/* NULL: none runs. */
	void (*on_switch)(void *context, struct trace *trace, uint64_t time_ns);
	/*
	 * Its root has ended, or is given up. More may follow: after `trace(id, next)` the root
	 * ends at the handler's first await.
	 */
	void (*on_end)(void *context, struct trace *trace, uint64_t time_ns);
	void *context;
};

/* `outlet` must outlive the result. */
struct spans *spans_new(const struct loop_outlet *outlet, struct span_source source,
			struct trace_listener listener, uint64_t now_ns);
/* Sends the last counts, and frees the traces that are left. Accepts NULL. */
void spans_free(struct spans *spans);

/* Plays the records up to that time. Cheap when there are none. */
void spans_advance(struct spans *spans, uint64_t until_ns);
/* Takes each sample, wait, GC and heap event of the loop, and ignores the others. */
void spans_observe(struct spans *spans, const struct event *event);
/* Takes out of V8's total what the SDK's own readings have added to it. */
void spans_correct_heap(struct spans *spans, struct heap_event *heap);
/* The running span's id, or 0. */
uint64_t spans_current_id(const struct spans *spans);
/* For I/O that begins now. OpenTelemetry's database clients start a span, and never enter it. */
uint64_t spans_calling_id(const struct spans *spans);
/* An asynchronous operation that was begun in that span. Overlapping ones count once. */
void spans_add_io_wait(struct spans *spans, uint64_t span_id, uint64_t start_ns, uint64_t end_ns);

const char *trace_id(const struct trace *trace); /* NULL if it has none */
const char *trace_name(const struct trace *trace);
bool trace_failed(const struct trace *trace); /* its root did */
/* For the listener's own use; NULL at first. */
void **trace_owner(struct trace *trace);

/* Sends an EVENT_SPAN for each of its spans. */
void trace_send(struct trace *trace, uint64_t request_id, uint64_t time_ns);
/* Once for each trace, before or after its end. The listener hears no more of it. */
void trace_release(struct trace *trace);
