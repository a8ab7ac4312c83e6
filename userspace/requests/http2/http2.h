/* Follows one loop's HTTP/2 streams: the requests that it serves, and the calls that it makes. */
#pragma once

#include "userspace/requests/calls/operation.h"
#include "userspace/requests/http2/records.h"

/* What only the heap tells of gRPC. Either function may be NULL. */
struct handler_source {
	/* Tells a quiet stream from a call that hangs. False if `path` has no known handler. */
	bool (*read)(void *context, uint64_t stream_object, const char *path, bool *is_streaming);
	void *context;
	/* The site of whoever waits for an outgoing call; 0 if it is unknown. */
	uint64_t (*find_caller)(void *context, void *callers, uint64_t session, uint32_t stream_id,
				const char *path);
};

struct http2;

/* `book` and `origin` must outlive the result. */
struct http2 *http2_new(struct request_book *book, const struct io_origin *origin,
			struct handler_source handlers, uint64_t start_ns);
void http2_free(struct http2 *http2);

/* Any transfer. Returns whether it is of an outgoing connection whose calls are followed here. */
bool http2_take_transfer(struct http2 *http2, const struct transfer_record *record);
void http2_take_arrival(struct http2 *http2, const struct later_arrival_record *record);
void http2_take(struct http2 *http2, const struct http2_record *record);

/* The open request that a sample shows. NULL for none, and with `*is_unsure` for one of several. */
struct request *http2_find_request(const struct http2 *http2, const struct work *work,
				   bool *is_unsure);
/* After each drain: the first before the open requests are ended, and the second after that. */
void http2_look_at_requests(struct http2 *http2, uint64_t now_ns, bool last);
void http2_look_at_calls(struct http2 *http2, uint64_t now_ns);
/* Reports the slow calls that are still open, and had no answer at `unready_ns`. */
void http2_report_open(const struct http2 *http2, uint64_t unready_ns);
