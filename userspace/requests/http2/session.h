/* What the parts of this folder share: one HTTP/2 connection, and its open streams. */
#pragma once

#include "userspace/requests/http2/arrivals.h"
#include "userspace/requests/http2/head.h"
#include "userspace/requests/http2/http2.h"

/* Of a server's session. */
struct served_stream {
	UT_hash_handle hh;
	uint32_t id;
	struct request *request; /* held */
	uint64_t object; /* Node's Http2Stream */
	uint64_t heard_ns; /* when its client's last frame was read */
	bool has_body, client_has_ended, client_has_reset;
	bool has_last_headers; /* the server has given them to nghttp2 */
	unsigned int look_cnt; /* at its handler */
};

/* Of a client's session. */
struct call_stream {
	UT_hash_handle hh;
	uint32_t id;
	struct operation operation;
	char method[METHOD_SZ];
	char *target; /* host and path */
	size_t host_sz;
	unsigned int status;
	struct ending first_data, latest; /* of the frames that have come */
	bool has_ended; /* as a call: it has been reported, though more may come on it */
	bool is_stream;
	unsigned int search_cnt; /* for its caller */
	bool is_charged; /* its request has ended, and has been charged with it */
};

struct http2_session {
	UT_hash_handle hh, by_fd;
	uint64_t address;
	int fd; /* -1: unknown */
	uint32_t inode;
	bool is_tls, is_connected, peer_has_left;
	struct arrivals arrivals;
	uint64_t read_ns, last_async_id; /* of its last read */

	struct served_stream *served;
	ARRAY_OF(struct request *) unwritten; /* held; nghttp2 has just sent their last frames */
	uint64_t unwritten_turn;
	uint64_t early_answer_ns; /* the last to a request from before the attach */
	uint64_t early_answer_cnt; /* those that no request has followed yet */

	struct call_stream *calls;
};

/*
 * Node runs the ticks and promise jobs that a frame sets off before it takes the next, unless
 * JavaScript feeds the session.
 */
static inline bool has_own_callback(const struct http2_record *frame)
{
	return !frame->beginning.js_entry_sp;
}

/* served.c */
struct served_options {
	struct request_book *book;
	const struct io_origin *origin;
	struct handler_source handlers;
	uint64_t start_ns;
};

struct served;

struct served *served_new(struct served_options options);
void served_free(struct served *served);
/* `arrival_ns` is that of a frame that was got; 0: unknown. Returns whether the stream is its own.
 */
bool served_take(struct served *served, struct http2_session *session,
		 const struct http2_record *record, uint64_t arrival_ns);
void served_see_write(struct http2_session *session, const struct record_header *write);
/* Finds out which of the long gRPC calls are streams. */
void served_look(struct served *served, struct http2_session *session, uint64_t now_ns);
/* The session has closed at that time. 0: it can no longer be followed. */
void served_end_all(struct served *served, struct http2_session *session, uint64_t time_ns);

/* calls.c; like those above. */
bool calls_take(const struct io_origin *origin, struct http2_session *session,
		const struct http2_record *record, struct ending got);
/* `budget_ns` is the loop's own, and starts as 0. */
void calls_find_callers(const struct io_origin *origin, const struct handler_source *heap,
			struct http2_session *session, uint64_t now_ns, uint64_t *budget_ns);
void calls_look(const struct io_origin *origin, struct http2_session *session, uint64_t now_ns);
void calls_report_open(const struct io_origin *origin, const struct http2_session *session,
		       uint64_t unready_ns);
void calls_end_all(const struct io_origin *origin, struct http2_session *session, uint64_t time_ns);
