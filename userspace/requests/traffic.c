#include "userspace/requests/traffic.h"

#include "userspace/requests/connections.h"
#include "userspace/requests/ledger.h"
#include "userspace/requests/spans/spans.h"

struct traffic {
	struct watched_loop *loop;
	struct request_book book;
	struct attribution *attribution;
	struct connections *connections;
	struct ledger *ledger;
	struct spans *spans;
	struct loop_io *io;
};

static void on_trace_start(void *context, struct trace *trace, uint64_t time_ns)
{
	struct traffic *traffic = context;
	struct request *traced = request_open(&traffic->book, time_ns);

	if (!traced) {
		trace_release(trace);
		return;
	}
	*trace_owner(trace) = traced;
	traced->trace = trace;
	traced->path = must_strdup(trace_name(trace));
	traced->trace_id = trace_id(trace) ? must_strdup(trace_id(trace)) : NULL;
	attribution_begin_trace(traffic->attribution, traced);
}

static void on_trace_switch(void *context, struct trace *trace, uint64_t time_ns)
{
	struct traffic *traffic = context;

	attribution_switch(traffic->attribution, trace ? *trace_owner(trace) : NULL, time_ns);
}

static void on_trace_end(void *context, struct trace *trace, uint64_t time_ns)
{
	struct traffic *traffic = context;

	request_end(&traffic->book, *trace_owner(trace),
		    trace_failed(trace) ? REQUEST_THREW : REQUEST_ANSWERED, time_ns);
}

static bool is_in_time_order(enum event_kind kind)
{
	return kind == EVENT_SAMPLE || kind == EVENT_WAIT || kind == EVENT_GC ||
	       kind == EVENT_STALL;
}

static void observe(void *context, struct event *event)
{
	struct traffic *traffic = context;

	if (is_in_time_order(event->kind))
		spans_advance(traffic->spans, event->time_ns);
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_WAIT)
		event->context_id = spans_current_id(traffic->spans);
	if (event->kind == EVENT_HEAP)
		spans_correct_heap(traffic->spans, &event->heap);
	if (event->kind == EVENT_WAIT)
		attribution_see_wait(traffic->attribution, event);
	if (is_in_time_order(event->kind) || event->kind == EVENT_HEAP)
		spans_observe(traffic->spans, event);
	ledger_observe(traffic->ledger, event);
}

struct traffic *traffic_new(struct watched_loop *loop, const struct thread_slot *slot,
			    const struct engine_options *options, struct process_io *io)
{
	struct traffic *traffic = must_calloc(1, sizeof(*traffic));

	traffic->loop = loop;
	traffic->attribution = attribution_new(&traffic->book);
	traffic->connections = connections_new(&traffic->book, traffic->attribution);
	traffic->ledger = ledger_new(loop, &traffic->book, traffic->attribution,
				     options->threshold_ns, options->requests.slow_ns);
	traffic->spans = spans_new(loop, (struct trace_listener){ on_trace_start, on_trace_switch,
								  on_trace_end, traffic });
	attribution_use_spans(traffic->attribution, traffic->spans);
	traffic->io = loop_io_new(io, loop, slot, traffic->attribution);
	loop->observer = (struct loop_observer){ observe, traffic };
	return traffic;
}

void traffic_free(struct traffic *traffic)
{
	if (!traffic)
		return;
	traffic->loop->observer = (struct loop_observer){ 0 };
	loop_io_free(traffic->io);
	ledger_free(traffic->ledger);
	spans_free(traffic->spans);
	connections_free(traffic->connections);
	attribution_free(traffic->attribution);
	free(traffic);
}

void traffic_begin_drain(struct traffic *traffic)
{
	spans_read(traffic->spans);
	loop_io_begin_drain(traffic->io);
}

void traffic_take_record(struct traffic *traffic, const struct record_header *record)
{
	spans_advance(traffic->spans, record->time_ns);
	if (record->kind == RECORD_TRANSFER) {
		const struct transfer_record *transfer = (const void *)record;

		if (transfer->call == TRANSFER_WRITE && transfer->side == SIDE_ACCEPTED)
			attribution_see_writer(traffic->attribution,
					       loop_io_stack_at(traffic->io, transfer->site));
		attribution_see_transfer(traffic->attribution, transfer);
		connections_take(traffic->connections, transfer);
	} else if (record->kind == RECORD_DISPATCH) {
		attribution_see_dispatch(traffic->attribution, (const void *)record);
	}
	loop_io_take_record(traffic->io, record);
}

void traffic_see_capture(struct traffic *traffic, uint64_t time_ns, const struct capture *capture,
			 const struct named_stack *stack)
{
	attribution_see_capture(traffic->attribution, time_ns, capture, stack);
}

void traffic_end_drain(struct traffic *traffic, uint64_t now_ns, bool last)
{
	spans_advance(traffic->spans, now_ns);
	connections_settle(traffic->connections, now_ns, last);
	/* Only a request that has ended is charged with the calls that are still out. */
	if (last)
		ledger_stop(traffic->ledger, now_ns);
	loop_io_end_drain(traffic->io, now_ns, last);
	if (last)
		attribution_stop(traffic->attribution, now_ns);
	ledger_settle(traffic->ledger, now_ns, last);
}
