/*
 * Times the streams that a loop begins: an HTTP request until its status, and a gRPC call until its
 * trailers. A call whose messages go on for longer is a stream, which waits by design.
 */
#include <stdio.h>

#include "core/clock.h"
#include "core/route.h"
#include "core/text.h"
#include "userspace/requests/calls/call_book.h"
#include "userspace/requests/http2/session.h"

#define OPEN_CALLS_MAX 16384
#define SEARCH_AFTER_NS (20 * NS_PER_MS)
#define SEARCH_PERIOD_NS (200 * NS_PER_MS)
#define SEARCHES_AT_ONCE_MAX 8
#define SEARCHES_OF_CALL_MAX 3 /* a collection may spoil one */
#define STREAM_AFTER_NS NS_PER_S
/* What comes after such a silence is no further part of one reply. */
#define SILENCE_NS (100 * NS_PER_MS)

static bool is_grpc(const struct call_stream *call)
{
	return text_equals(call->method, GRPC_METHOD);
}

static void remove_call(struct http2_session *session, struct call_stream *call)
{
	/* NOLINTNEXTLINE(clang-analyzer-*): it cannot follow uthash's links */
	HASH_DEL(session->calls, call);
	free(call->target);
	free(call);
}

static void begin_call(const struct io_origin *origin, struct http2_session *session,
		       const struct http2_record *record)
{
	struct message_head head;

	if (HASH_COUNT(session->calls) == OPEN_CALLS_MAX || !http2_read_request(record, &head) ||
	    text_equals(head.method, "CONNECT"))
		return;

	struct call_stream *call = must_new(
		struct call_stream, .id = record->stream_id,
		.operation = operation_begin(origin, record->header.time_ns, record->beginning),
		.target = must_format("%s%s", head.host, head.path), .host_sz = strlen(head.host));

	memcpy(call->method, head.method, sizeof(call->method));
	HASH_ADD(hh, session->calls, id, sizeof(call->id), call);
}

/* `ended` has its end and its outcome. */
static void count_call(const struct io_origin *origin, const struct call_stream *call,
		       enum call_role role, struct ended_call ended)
{
	const struct io_owner *owner = &call->operation.owner;
	const char *path = call->target + call->host_sz;
	char host[HEAD_VALUE_SZ], route[REQUEST_PATH_SZ];
	char statement[METHOD_SZ + sizeof(host) + sizeof(route)];

	snprintf(host, sizeof(host), "%.*s", (int)call->host_sz, call->target);
	route_guess(route, sizeof(route), path);
	snprintf(statement, sizeof(statement), "%s %s%s", call->method, host,
		 is_grpc(call) ? path : route);
	ended.name =
		(struct call_name){ is_grpc(call) ? "grpc" : "http", host, statement, role,
				    .caller = operation_caller(origin, &call->operation).stack };
	ended.start_ns = call->operation.start_ns;
	ended.end_ns = MAX(ended.end_ns, ended.start_ns);
	ended.request_id = owner->request_id;
	call_book_add(origin->calls, &ended);
	if (io_owner_is_sure(owner))
		call_book_charge(origin->calls, &ended);
}

/* `draft` says how it ended. */
static void report_if_slow(const struct io_origin *origin, const struct http2_session *session,
			   const struct call_stream *call, struct ending ending,
			   struct slow_io_event draft)
{
	if (!operation_is_slow(origin, &call->operation, ending))
		return;
	draft.kind = session->is_tls ? SLOW_IO_HTTPS : SLOW_IO_HTTP;
	draft.method = call->method;
	draft.target = call->target;
	operation_report(origin, &call->operation, ending, draft);
}

static void end_call(const struct io_origin *origin, const struct http2_session *session,
		     struct call_stream *call, struct ending ending, const char *error)
{
	call->has_ended = true;
	report_if_slow(
		origin, session, call, ending,
		(struct slow_io_event){ .status = error ? 0 : call->status, .error = error });
	count_call(origin, call, ROLE_QUERY,
		   (struct ended_call){ .end_ns = ending.ready_ns,
					.failed = error || status_is_failure(call->status) });
}

static void end_if_stream(const struct io_origin *origin, struct call_stream *call, uint64_t now_ns)
{
	if (call->has_ended || !call->first_data.resumed_ns ||
	    now_ns < call->first_data.resumed_ns + STREAM_AFTER_NS)
		return;
	call->has_ended = call->is_stream = true;
	count_call(origin, call, ROLE_WAIT,
		   (struct ended_call){ .end_ns = call->first_data.ready_ns });
}

static void take_frame(const struct io_origin *origin, const struct http2_session *session,
		       struct call_stream *call, const struct http2_record *record,
		       struct ending got)
{
	if (record->step == HTTP2_GOT_HEADERS)
		call->status = http2_read_status(record, call->status);
	if (record->step == HTTP2_GOT_DATA && !call->first_data.resumed_ns)
		call->first_data = got;
	if (call->has_ended &&
	    (call->is_stream || got.resumed_ns > call->latest.resumed_ns + SILENCE_NS))
		call->operation.start_ns = call->latest.resumed_ns;
	call->latest = got;
	if (!call->has_ended && record->step == HTTP2_GOT_RESET)
		end_call(origin, session, call, got, "reset by the peer");
	else if (!call->has_ended && (record->ends_stream || (call->status && !is_grpc(call))))
		end_call(origin, session, call, got, NULL);
	call->operation.owner.shares_callback = !has_own_callback(record);
	/* Any frame may be the one that its caller awaits. */
	operation_resume(origin, &call->operation, got, call->target);
}

/* No frame of its own ends it, so nobody is resumed. */
static void take_close(const struct io_origin *origin, struct http2_session *session,
		       struct call_stream *call, uint64_t time_ns)
{
	end_if_stream(origin, call, call->first_data.resumed_ns + STREAM_AFTER_NS);
	if (!call->has_ended) {
		end_call(origin, session, call, (struct ending){ .ready_ns = time_ns },
			 session->peer_has_left ? "closed by the peer" : "given up");
		operation_give_up(origin, &call->operation, time_ns, call->target);
	}
	remove_call(session, call);
}

bool calls_take(const struct io_origin *origin, struct http2_session *session,
		const struct http2_record *record, struct ending got)
{
	struct call_stream *call = hash_find(session->calls, id, record->stream_id);

	if (record->step == HTTP2_GAVE_REQUEST) {
		/* nghttp2 has refused the last, which so never took its id. */
		if (call)
			remove_call(session, call);
		begin_call(origin, session, record);
		return true;
	}
	if (!call)
		return false;
	end_if_stream(origin, call, got.ready_ns);
	if (record->step == HTTP2_STREAM_CLOSED)
		take_close(origin, session, call, got.ready_ns);
	else if (record->step < HTTP2_GAVE_REQUEST)
		take_frame(origin, session, call, record, got);
	return true;
}

/* Each search moves the budget's time on, and none is made while that lies in the future. */
void calls_find_callers(const struct io_origin *origin, const struct handler_source *heap,
			struct http2_session *session, uint64_t now_ns, uint64_t *budget_ns)
{
	*budget_ns =
		MAX(*budget_ns, saturating_sub(now_ns, SEARCHES_AT_ONCE_MAX * SEARCH_PERIOD_NS));
	for (struct call_stream *call = session->calls;
	     call && heap->find_caller && *budget_ns < now_ns; call = call->hh.next) {
		uint64_t age_ns = saturating_sub(now_ns, call->operation.start_ns);
		/* Ordinary calls leave half of the budget to the slow ones. */
		uint64_t kept_ns = age_ns < origin->limits->slow_ns / 2
					   ? SEARCHES_AT_ONCE_MAX / 2 * SEARCH_PERIOD_NS
					   : 0;

		if (call->has_ended || call->operation.opener_site ||
		    call->search_cnt == SEARCHES_OF_CALL_MAX || !is_grpc(call) ||
		    age_ns < SEARCH_AFTER_NS || *budget_ns + kept_ns >= now_ns)
			continue;
		call->search_cnt++;
		*budget_ns += SEARCH_PERIOD_NS;
		call->operation.opener_site =
			heap->find_caller(heap->context, origin->callers.context, session->address,
					  call->id, call->target + call->host_sz);
	}
}

void calls_look(const struct io_origin *origin, struct http2_session *session, uint64_t now_ns)
{
	for (struct call_stream *call = session->calls; call; call = call->hh.next) {
		if (call->has_ended)
			continue;
		operation_name_if_old(origin, &call->operation, now_ns);
		if (!call->is_charged)
			call->is_charged =
				operation_outlives_request(origin, &call->operation, call->target);
	}
}

void calls_report_open(const struct io_origin *origin, const struct http2_session *session,
		       uint64_t unready_ns)
{
	for (const struct call_stream *call = session->calls; call; call = call->hh.next)
		if (!call->has_ended && !call->first_data.resumed_ns)
			report_if_slow(origin, session, call,
				       (struct ending){ .ready_ns = unready_ns },
				       (struct slow_io_event){ .ongoing = true });
}

void calls_end_all(const struct io_origin *origin, struct http2_session *session, uint64_t time_ns)
{
	for (struct call_stream *call = session->calls, *next; call; call = next) {
		next = call->hh.next;
		if (time_ns)
			take_close(origin, session, call, time_ns);
		else
			remove_call(session, call);
	}
}
