/*
 * Finds the HTTP/1.x messages in one direction of a connection, of which only the first and last
 * bytes of each are at hand. Of a head it keeps what struct http_head names, and nothing of a body.
 */
#pragma once

#include <llhttp.h>
#include <stdbool.h>

#define HTTP_METHOD_SZ 16
#define HTTP_PATH_SZ 256
#define HTTP_VALUE_SZ 129

/* Each text is printable ASCII, and empty where there was none. */
struct http_head {
	char method[HTTP_METHOD_SZ];
	char path[HTTP_PATH_SZ]; /* without scheme, host, parameters or query */
	char host[HTTP_VALUE_SZ];
	char trace_id[HTTP_VALUE_SZ]; /* from traceparent, or else x-request-id */
	char request_id[HTTP_VALUE_SZ]; /* from x-request-id */
	unsigned int status;
	bool asks_for_events; /* it accepts only a stream of server-sent events */
};

/* One read or write. The steps use it up. */
struct http_input {
	const char *bytes;
	size_t copied_sz, sz; /* what lies beyond `copied_sz` was not seen */
	size_t tail_sz; /* but for this many last bytes, which follow the others in `bytes` */
	bool begun; /* false at first */
};

enum http_step {
	HTTP_NEEDS_INPUT,
	HTTP_BEGIN, /* what may be a message starts in this input */
	HTTP_HEAD_READ, /* `head` is complete */
	HTTP_END,
	HTTP_ENDED_BEFORE, /* the next message shows that the last ended with the input before */
	HTTP_MALFORMED, /* the message is given up */
	HTTP_OTHER, /* this input starts no message */
	HTTP_VERSION_2,
	HTTP_UNSEEN, /* this input holds the start of a message that was not copied */
};

enum http_phase {
	HTTP_BETWEEN,
	HTTP_IN_METHOD,
	HTTP_IN_HEAD,
	HTTP_AFTER_HEAD, /* its last byte is still in the input, so that the caller comes back */
	HTTP_IN_BODY,
	HTTP_BLIND, /* in a body whose framing was not seen */
};

struct http_stream {
	struct http_head head;
	bool answers_head; /* set by the caller: the next response has no body */

	bool of_responses;
	enum http_phase phase;
	enum http_step step; /* at which the parser has paused */
	llhttp_t parser;
	char name[16], value[HTTP_VALUE_SZ], url[2 * HTTP_PATH_SZ];
	size_t method_sz, name_sz, value_sz, url_sz;
	bool has_traceparent;
};

void http_stream_init(struct http_stream *stream, bool of_responses);
/* Call until it gives HTTP_NEEDS_INPUT. */
enum http_step http_stream_next(struct http_stream *stream, struct http_input *input);
/* Whether the message that is open can only be ended by the next one, or by closing. */
bool http_stream_has_no_end(const struct http_stream *stream);
/* Whether the message that is open has a body that is known to be chunked. */
bool http_stream_is_chunked(const struct http_stream *stream);
