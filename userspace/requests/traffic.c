/* Hands each record and event of one loop to the part that needs it. */
#include "userspace/requests/traffic.h"

#include "userspace/requests/calls/outbound.h"
#include "userspace/requests/calls/resolver.h"
#include "userspace/requests/connections.h"
#include "userspace/requests/ledger.h"

struct traffic {
	struct traffic_options options;
	struct request_book book;
	struct attribution *attribution;
	struct connections *connections;
	struct ledger *ledger;
	struct spans *spans;
	struct io_origin origin;
	struct databases *databases;
	struct outbound *outbound;
	struct http2 *http2;
	struct resolver_watch resolver;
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

static void see_work(struct traffic *traffic, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;
	const struct work *work =
		is_sample ? &event->sample.activity.work : &event->wait.activity.work;
	uint64_t ns = is_sample ? event->sample.turn_cpu_ns : event->wait.duration_ns;
	bool is_of_several = false;
	struct request *request = NULL;

	if (work->was_read && !work->is_shared)
		request = connections_find_request(traffic->connections, work)
				  ?: http2_find_request(traffic->http2, work, &is_of_several);
	if (work->is_shared || is_of_several)
		attribution_see_shared_work(traffic->attribution,
					    saturating_sub(event->time_ns, ns), event->time_ns);
	else if (work->was_read)
		attribution_see_work(traffic->attribution, request,
				     is_sample ? event->sample.turn : event->wait.turn,
				     saturating_sub(event->time_ns, ns), event->time_ns);
}

void traffic_observe(void *context, struct event *event)
{
	struct traffic *traffic = context;

	if (is_in_time_order(event->kind))
		spans_advance(traffic->spans, event->time_ns);
	if (event->kind == EVENT_HEAP)
		spans_correct_heap(traffic->spans, &event->heap);
	if (event->kind == EVENT_WAIT)
		attribution_see_wait(traffic->attribution, event);
	if (event->kind == EVENT_SAMPLE || event->kind == EVENT_WAIT) {
		event->context_id = spans_current_id(traffic->spans);
		see_work(traffic, event);
	}
	if (is_in_time_order(event->kind) || event->kind == EVENT_HEAP)
		spans_observe(traffic->spans, event);
	ledger_observe(traffic->ledger, event);
}

struct traffic *traffic_new(struct traffic_options options)
{
	struct traffic *traffic = must_calloc(1, sizeof(*traffic));
	const struct loop_outlet *outlet = &traffic->options.outlet;
	struct trace_listener listener = { on_trace_start, on_trace_switch, on_trace_end, traffic };

	traffic->options = options;
	traffic->spans = spans_new(outlet, options.spans, listener, options.start_ns);
	traffic->attribution = attribution_new(&traffic->book, traffic->spans);
	traffic->connections =
		connections_new(&traffic->book, traffic->attribution, options.protocols);
	traffic->ledger = ledger_new(outlet, &traffic->book, traffic->attribution,
				     options.threshold_ns, options.slow_ns);
	traffic->origin = (struct io_origin){
		outlet,		traffic->attribution, options.callers,
		options.limits, options.loop_address, ledger_calls(traffic->ledger)
	};
	call_book_set_slow(traffic->origin.calls, options.limits->slow_ns);
	traffic->databases = databases_new(&traffic->origin, &traffic->book);
	traffic->outbound = outbound_new((struct outbound_options){
		&traffic->origin, traffic->databases, options.protocols, options.start_ns });
	traffic->http2 =
		http2_new(&traffic->book, &traffic->origin, options.handlers, options.start_ns);
	if (options.lacks_http2)
		connections_tell_of_http2(traffic->connections, HTTP2_UNPROBED);
	traffic->resolver.origin = &traffic->origin;
	if (options.pool)
		pool_watch_add_origin(options.pool, &traffic->origin);
	return traffic;
}

void traffic_free(struct traffic *traffic)
{
	if (traffic->options.pool)
		pool_watch_remove_origin(traffic->options.pool, &traffic->origin);
	resolver_watch_release(&traffic->resolver);
	http2_free(traffic->http2);
	outbound_free(traffic->outbound);
	databases_free(traffic->databases);
	ledger_free(traffic->ledger);
	spans_free(traffic->spans);
	connections_free(traffic->connections);
	attribution_free(traffic->attribution);
	free(traffic);
}

static void take_transfer(struct traffic *traffic, const struct transfer_record *record)
{
	if (record->call == TRANSFER_WRITE && record->side == SIDE_ACCEPTED)
		attribution_see_writer(traffic->attribution,
				       record->site
					       ? caller_at(&traffic->origin, record->site).stack
					       : (struct stack){ 0 });
	attribution_see_transfer(traffic->attribution, record);
	connections_take(traffic->connections, record);
	if (!http2_take_transfer(traffic->http2, record))
		outbound_take_transfer(traffic->outbound, record);
}

static void take_http2(struct traffic *traffic, const struct http2_record *record)
{
	if (traffic->options.lacks_http2)
		return;
	connections_tell_of_http2(traffic->connections, HTTP2_FOLLOWED);
	http2_take(traffic->http2, record);
}

void traffic_take_record(struct traffic *traffic, const struct record_header *record)
{
	spans_advance(traffic->spans, record->time_ns);
	if (record->kind == RECORD_TRANSFER)
		take_transfer(traffic, (const void *)record);
	else if (record->kind == RECORD_HTTP2)
		take_http2(traffic, (const void *)record);
	else if (record->kind == RECORD_LATER_ARRIVAL)
		http2_take_arrival(traffic->http2, (const void *)record);
	else if (record->kind == RECORD_DISPATCH)
		attribution_see_dispatch(traffic->attribution, (const void *)record);
	else if (record->kind == RECORD_JOBS)
		databases_take_jobs(traffic->databases, (const void *)record);
	else if (record->kind == RECORD_SOCKET_NEWS)
		outbound_take_news(traffic->outbound, (const void *)record);
	else if (record->kind == RECORD_QUERY_SENT)
		resolver_watch_take_query(&traffic->resolver, (const void *)record);
	else if (record->kind == RECORD_QUERY_ANSWERED)
		resolver_watch_take_answer(&traffic->resolver, (const void *)record);
	else if (traffic->options.pool)
		pool_watch_take(traffic->options.pool, &traffic->origin, record);
}

void traffic_see_sample(struct traffic *traffic, const struct callback_sample *sample)
{
	attribution_see_sample(traffic->attribution, sample);
}

void traffic_end_drain(struct traffic *traffic, struct drain_end end)
{
	struct pool_watch *pool = traffic->options.pool;
	struct call_look look = { end.now_ns, end.unready_ns,
				  ledger_sums_are_due(traffic->ledger, end.now_ns, end.is_last),
				  end.is_last };

	spans_advance(traffic->spans, end.now_ns);
	connections_settle(traffic->connections, end.now_ns, end.is_last);
	http2_look_at_requests(traffic->http2, end.now_ns, end.is_last);
	/* Only a request that has ended is charged with the calls that are still out. */
	if (end.is_last)
		ledger_stop(traffic->ledger, end.now_ns);
	if (!end.loop_ended_ns) {
		if (pool)
			pool_watch_look(pool, end.now_ns, end.is_last);
		outbound_look(traffic->outbound, look);
		http2_look_at_calls(traffic->http2, end.now_ns);
		resolver_watch_look(&traffic->resolver, end.now_ns);
	}
	databases_look(traffic->databases, look);
	if (end.is_last) {
		outbound_report_open(traffic->outbound, end.unready_ns);
		http2_report_open(traffic->http2, end.unready_ns);
		resolver_watch_report_open(&traffic->resolver, end.unready_ns);
		if (pool)
			pool_watch_report_open(pool, &traffic->origin,
					       end.loop_ended_ns ?: end.now_ns);
		attribution_stop(traffic->attribution, end.now_ns);
	}
	ledger_settle(traffic->ledger, end.now_ns, end.is_last);
}

void traffic_add_needs(struct traffic *traffic, struct probe_needs *needs)
{
	needs->jobs_ns = MAX(needs->jobs_ns, databases_jobs_wanted_ns(traffic->databases));
	outbound_add_needs(traffic->outbound, needs);
}
