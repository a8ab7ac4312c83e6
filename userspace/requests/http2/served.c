/* Opens and ends a request for each stream that a client begins. */
#include "core/clock.h"
#include "core/text.h"
#include "userspace/requests/http2/session.h"
#include "userspace/requests/protocols/graphql.h"

#define STATUS_OK 200
#define NO_ERROR 0
#define CANCEL 8
/* A long poll's client asks again within this time, and was held for longer than it. */
#define RENEWAL_NS (250 * NS_PER_MS)
#define METHODS_MAX 4096
#define LOOK_AFTER_NS (20 * NS_PER_MS)
#define LOOKS_OF_STREAM_MAX 3
#define LOOKS_AT_ONCE_MAX 8

/* A gRPC method whose handler has been read. */
struct grpc_method {
	UT_hash_handle hh;
	bool is_streaming;
	char path[];
};

struct served {
	struct served_options options;
	struct grpc_method *methods;
	uint64_t looked_ns;
	unsigned int look_cnt; /* at that time */
	struct transfer_record write;
};

struct served *served_new(struct served_options options)
{
	struct served *served = must_calloc(1, sizeof(*served));

	served->options = options;
	return served;
}

void served_free(struct served *served)
{
	hash_free_all(served->methods, free);
	free(served);
}

static bool is_grpc(const struct served_stream *stream)
{
	return text_equals(stream->request->method, GRPC_METHOD);
}

/* NULL unless it is a gRPC call, of a method that is known. */
static const struct grpc_method *method_of(const struct served *served,
					   const struct served_stream *stream)
{
	struct grpc_method *method = NULL;

	if (is_grpc(stream))
		HASH_FIND_STR(served->methods, stream->request->path, method);
	return method;
}

/* A stream's response may begin only with its first message, so nobody waits for that. */
static void note_if_streaming(const struct served *served, const struct served_stream *stream)
{
	const struct grpc_method *method = method_of(served, stream);

	if (method && method->is_streaming) {
		stream->request->asks_for_events = true;
		stream->request->awaited_ns = 0;
	}
}

static void remove_stream(struct http2_session *session, struct served_stream *stream)
{
	/* NOLINTNEXTLINE(clang-analyzer-*): it cannot follow uthash's links */
	HASH_DEL(session->served, stream);
	request_release(stream->request);
	free(stream);
}

static void mark_wait(struct request *request, enum mark_kind kind, uint64_t start_ns,
		      uint64_t end_ns)
{
	if (start_ns)
		request_mark(request,
			     (struct time_mark){ kind, false, start_ns, end_ns,
						 .target = kind == MARK_IO ? "the client" : NULL });
}

static bool renews_poll(struct http2_session *session, uint64_t now_ns)
{
	if (now_ns > session->early_answer_ns + RENEWAL_NS)
		session->early_answer_cnt = 0;
	return session->early_answer_cnt && session->early_answer_cnt--;
}

/* NULL, and counted, if it is not followed. */
static struct served_stream *open_stream(const struct served *served, struct http2_session *session,
					 const struct http2_record *record, uint64_t arrival_ns)
{
	struct request_book *book = served->options.book;
	uint64_t now_ns = record->header.time_ns;
	struct message_head head;

	if (!http2_read_request(record, &head)) {
		book->counts.lost_cnt++;
		return NULL;
	}
	if (text_equals(head.method, "CONNECT")) {
		book->counts.upgrade_cnt++;
		return NULL;
	}

	uint64_t start_ns = arrival_ns ?: MIN(session->read_ns ?: now_ns, now_ns);
	struct request *request = request_open(book, start_ns);

	if (!request)
		return NULL;
	request_take_head(request, &head);
	request->is_tls = session->is_tls;
	request->last_async_id = session->last_async_id;
	request->arrival_unknown = !arrival_ns;
	request->renews_poll = renews_poll(session, now_ns);

	struct served_stream *stream =
		must_new(struct served_stream, .id = record->stream_id,
			 .request = request_hold(request), .object = record->stream_object);

	HASH_ADD(hh, session->served, id, sizeof(stream->id), stream);
	note_if_streaming(served, stream);
	return stream;
}

static void take_frame(const struct served *served, struct served_stream *stream,
		       const struct http2_record *record, uint64_t arrival_ns)
{
	struct request *request = stream->request;
	uint64_t now_ns = record->header.time_ns;

	if (!stream->client_has_ended && record->step != HTTP2_GOT_RESET)
		mark_wait(request, MARK_IO, stream->heard_ns, arrival_ns);
	mark_wait(request, MARK_READY, stream->heard_ns ? arrival_ns : request->start_ns, now_ns);
	stream->heard_ns = now_ns;
	if (record->step == HTTP2_GOT_DATA && !stream->has_body) {
		struct graphql_scan scan = { 0 };

		graphql_scan_body(&scan, record->body, MIN(record->body_sz, sizeof(record->body)));
		graphql_copy_name(&scan, request->operation);
		stream->has_body = true;
	}
	stream->client_has_reset |= record->step == HTTP2_GOT_RESET;
	stream->client_has_ended |= record->ends_stream;
	if (record->ends_stream && !request->status && !request->asks_for_events)
		request->awaited_ns = now_ns;
	attribution_begin_callback(served->options.origin->attribution,
				   has_own_callback(record) ? request : NULL, now_ns);
}

/* Node writes later, outside JavaScript, so this moment stands for the write. */
static void attribute_answer(struct served *served, struct request *request,
			     const struct http2_record *record)
{
	const struct io_origin *origin = served->options.origin;
	struct transfer_record *write = &served->write;

	write->header = record->header;
	write->call = TRANSFER_WRITE;
	write->turn_start_ns = record->turn_start_ns;
	write->root = record->root;
	write->js_entry_sp = record->beginning.js_entry_sp;
	attribution_see_writer(origin->attribution,
			       caller_at(origin, record->beginning.site).stack);
	attribution_see_transfer(origin->attribution, write);
	attribution_answer(origin->attribution, request, write);
}

static void take_answer(struct served *served, struct http2_session *session,
			struct served_stream *stream, const struct http2_record *record)
{
	struct request *request = stream->request;
	uint64_t now_ns = record->header.time_ns;

	/* Node sends trailers from a callback of its own, which tells nothing of whose work ran. */
	if (!request->responded_ns && record->beginning.js_entry_sp)
		attribute_answer(served, request, record);
	request->status = http2_read_status(record, request->status);
	request->responded_ns = request->responded_ns ?: now_ns;
	stream->has_last_headers = record->ends_stream;
	/* The stream stays open for as long as its client goes on sending. */
	if (record->ends_stream && !stream->client_has_ended) {
		request_end(served->options.book, request, REQUEST_ANSWERED, now_ns);
		remove_stream(session, stream);
	}
}

static void release_unwritten(struct http2_session *session)
{
	array_for_each(request, &session->unwritten)
		request_release(*request);
	session->unwritten.cnt = 0;
}

/* Node collects the frames of many streams, and runs their callbacks, before it writes them. */
static void await_write(struct http2_session *session, struct request *request, uint64_t turn)
{
	if (turn != session->unwritten_turn)
		release_unwritten(session);
	session->unwritten_turn = turn;
	if (session->fd >= 0)
		*array_push(&session->unwritten) = request_hold(request);
}

void served_see_write(struct http2_session *session, const struct record_header *write)
{
	array_for_each(request, &session->unwritten)
		if (write->turn == session->unwritten_turn)
			(*request)->end_ns = MAX((*request)->end_ns, write->time_ns);
	release_unwritten(session);
}

/* A stream has no other end than that its client leaves, which `by_choice` says. */
static void cut_short(const struct served *served, const struct served_stream *stream,
		      bool by_client, bool by_choice, uint64_t time_ns)
{
	struct request *request = stream->request;

	note_if_streaming(served, stream);

	bool is_answered = by_client && by_choice && (request->status || request->asks_for_events);

	request->dropped_by_server = !by_client;
	served->options.book->counts.aborted_cnt += !is_answered;
	request_end(served->options.book, request, is_answered ? REQUEST_ANSWERED : REQUEST_ABORTED,
		    time_ns);
}

static void take_close(struct served *served, struct http2_session *session,
		       struct served_stream *stream, const struct http2_record *record)
{
	bool by_client = stream->client_has_reset || session->peer_has_left;
	unsigned int status = stream->request->status;
	bool is_whole = is_grpc(stream) && status == STATUS_OK ? stream->has_last_headers : status;

	if (record->error_code == NO_ERROR && is_whole) {
		request_end(served->options.book, stream->request, REQUEST_ANSWERED,
			    record->header.time_ns);
		if (!by_client)
			await_write(session, stream->request, record->header.turn);
	} else {
		/* Another call of its method may still show what it was. */
		if (is_grpc(stream) && record->header.time_ns >= served->looked_ns + LOOK_AFTER_NS)
			served_look(served, session, record->header.time_ns);
		cut_short(served, stream, by_client,
			  record->error_code == NO_ERROR || record->error_code == CANCEL,
			  record->header.time_ns);
	}
	remove_stream(session, stream);
}

bool served_take(struct served *served, struct http2_session *session,
		 const struct http2_record *record, uint64_t arrival_ns)
{
	struct served_stream *stream = hash_find(session->served, id, record->stream_id);
	uint64_t now_ns = record->header.time_ns;

	if (!stream && record->step == HTTP2_GOT_REQUEST)
		stream = open_stream(served, session, record, arrival_ns);
	if (!stream) {
		if (record->step == HTTP2_GAVE_HEADERS && record->fields.status[0] &&
		    record->stream_id % 2 && now_ns > served->options.start_ns + RENEWAL_NS) {
			session->early_answer_ns = now_ns;
			session->early_answer_cnt++;
		}
		return false;
	}
	if (record->step == HTTP2_GAVE_HEADERS)
		take_answer(served, session, stream, record);
	else if (record->step == HTTP2_STREAM_CLOSED)
		take_close(served, session, stream, record);
	else if (record->step < HTTP2_GAVE_REQUEST)
		take_frame(served, stream, record, arrival_ns);
	return true;
}

static void read_handler(struct served *served, struct served_stream *stream)
{
	const struct handler_source *handlers = &served->options.handlers;
	const char *path = stream->request->path;
	bool is_streaming;

	if (!handlers->read || stream->look_cnt == LOOKS_OF_STREAM_MAX ||
	    served->look_cnt == LOOKS_AT_ONCE_MAX || HASH_COUNT(served->methods) == METHODS_MAX)
		return;
	stream->look_cnt++;
	served->look_cnt++;
	if (!handlers->read(handlers->context, stream->object, path, &is_streaming))
		return;

	struct grpc_method *method = must_calloc(1, sizeof(*method) + strlen(path) + 1);

	method->is_streaming = is_streaming;
	memcpy(method->path, path, strlen(path));
	HASH_ADD_STR(served->methods, path, method);
}

void served_look(struct served *served, struct http2_session *session, uint64_t now_ns)
{
	if (now_ns != served->looked_ns)
		served->look_cnt = 0;
	served->looked_ns = now_ns;
	for (struct served_stream *stream = session->served; stream; stream = stream->hh.next) {
		const struct request *request = stream->request;

		if (request->asks_for_events || !is_grpc(stream) ||
		    now_ns < request->start_ns + LOOK_AFTER_NS)
			continue;
		if (!method_of(served, stream))
			read_handler(served, stream);
		note_if_streaming(served, stream);
	}
}

void served_end_all(struct served *served, struct http2_session *session, uint64_t time_ns)
{
	for (struct served_stream *stream = session->served, *next; stream; stream = next) {
		next = stream->hh.next;
		if (time_ns) {
			cut_short(served, stream, session->peer_has_left, true, time_ns);
		} else {
			served->options.book->counts.lost_cnt++;
			request_drop(served->options.book, stream->request);
		}
		remove_stream(session, stream);
	}
	release_unwritten(session);
	array_free(&session->unwritten);
}
