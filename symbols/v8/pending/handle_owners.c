/* Reads the JavaScript object to which one of libuv's handles belongs. */
#include "core/clock.h"
#include "core/mask/mask.h"
#include "core/text.h"
#include "symbols/v8/objects/wraps.h"
#include "symbols/v8/pending/chains.h"
#include "symbols/v8/work/closures.h"
#include "symbols/v8/work/grpc_handler.h"

#define READ_CNT 3000
#define ATTEMPT_CNT 3
#define PATH_SZ 1024
#define LISTENERS_MAX 4
#define STREAMS_MAX 4096
/* Flags of an Http2Stream. */
#define HTTP2_FLAG_CLOSED 2
#define HTTP2_FLAG_HEADERS_SENT 4

/* A TLSSocket is `this` of its listener for the errors of the socket below. Gives `raw` if none. */
static uint64_t socket_in_use(struct v8_pending *reader, uint64_t raw)
{
	uint64_t listeners[LISTENERS_MAX] = { value_at(reader, raw, "_events.error") };
	struct captured_values captured;

	if (value_is_truthy(reader, value_at(reader, raw, "parser")))
		return raw;
	for (size_t n = v8_array_elements(reader->values, listeners[0], listeners, LISTENERS_MAX)
				?: 1;
	     n--;) {
		captured_read(reader->values, listeners[n], 0, &captured);
		for (size_t i = 0; i < captured.cnt; i++)
			if (value_at(reader, captured.items[i], "ssl._parentWrap") == raw)
				return captured.items[i];
	}
	return raw;
}

static void add_request(struct v8_pending *reader, uint64_t object, struct v8_handle_owner *out)
{
	struct request_tally request;

	if (chain_find_request(reader, (struct job_start){ 0 }, object, &request))
		*array_push(&out->requests) = request;
}

/* A streaming call of gRPC may rightly have sent nothing. */
static void add_if_unanswered(struct v8_pending *reader, uint64_t stream,
			      struct v8_handle_owner *out)
{
	struct grpc_handler handler;

	if (value_number(reader, value_at(reader, stream, "@state.flags")) &
	    (HTTP2_FLAG_CLOSED | HTTP2_FLAG_HEADERS_SENT))
		return;
	if (!v8_grpc_handler_of(reader->values, stream, &handler)) {
		add_request(reader, stream, out);
	} else if (!handler.is_streaming) {
		struct request_tally request = { 0 };

		mask_copy(MASK_ROUTE, request.route, sizeof(request.route), handler.path);
		*array_push(&out->requests) = request;
	}
}

static void read_requests(struct v8_pending *reader, uint64_t socket, uint64_t deadline_ns,
			  struct v8_handle_owner *out)
{
	uint64_t response = value_at(reader, socket, "_httpMessage");
	/* Node 24 and 26 do not export that symbol to their http2, so the key is `undefined`. */
	uint64_t session = value_at(reader, socket, "@kBoundSession|@kSession|undefined");

	out->is_responding = value_is_truthy(reader, value_at(reader, response, "_headerSent"));
	if (value_is_truthy(reader, response))
		add_request(reader, response, out);
	if (!value_is_truthy(reader, session))
		return;

	struct v8_map_entry *streams = must_realloc(NULL, STREAMS_MAX, sizeof(*streams));
	size_t cnt = v8_map_entries(reader->values, value_at(reader, session, "@state.streams"),
				    streams, STREAMS_MAX);

	for (size_t i = 0; i < cnt && clock_cpu_ns() < deadline_ns; i++) {
		v8_values_allow(reader->values, READ_CNT);
		add_if_unanswered(reader, streams[i].value, out);
	}
	free(streams);
}

static void read_owner(struct v8_pending *reader, uint64_t wrap, uint64_t requests_deadline_ns,
		       struct v8_handle_owner *out)
{
	uint64_t owner = v8_wrap_owner(reader->values, wrap);
	char path[PATH_SZ];

	out->was_accepted = value_is_truthy(reader, value_at(reader, owner, "server"));
	out->queued_bytes = v8_stream_queued_length(reader->values, owner);
	out->may_have_request = out->was_accepted &&
				(value_is_truthy(reader, value_at(reader, owner, "_httpMessage")) ||
				 !value_is_truthy(reader, value_at(reader, owner, "parser")));
	if (v8_value_text(reader->values, value_at(reader, owner, "spawnfile"), path, sizeof(path)))
		mask_copy(MASK_NAME, out->program, sizeof(out->program), text_basename(path));
	if (out->may_have_request && requests_deadline_ns && clock_cpu_ns() < requests_deadline_ns)
		read_requests(reader, socket_in_use(reader, owner), requests_deadline_ns, out);
}

void v8_pending_handle_owner(struct v8_pending *reader, uint64_t wrap,
			     uint64_t requests_deadline_ns, struct v8_handle_owner *out)
{
	*out = (struct v8_handle_owner){ 0 };
	for (int attempt = 0; attempt < ATTEMPT_CNT; attempt++) {
		struct v8_handle_owner owner = { 0 };

		pending_begin(reader, READ_CNT);
		read_owner(reader, wrap, requests_deadline_ns, &owner);
		if (pending_end(reader)) {
			*out = owner;
			return;
		}
		array_free(&owner.requests);
	}
}
