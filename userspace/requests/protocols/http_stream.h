/*
 * Finds the HTTP/1.x messages in one direction of a connection, of which only the first and last
 * bytes of each are at hand. Of a head it keeps what struct message_head names, and of a body only
 * the name of a GraphQL operation.
 */
#pragma once

#include <llhttp.h>

#include "userspace/requests/protocols/protocol.h"

enum http_phase {
	HTTP_BETWEEN,
	HTTP_IN_METHOD,
	HTTP_IN_HEAD,
	HTTP_AFTER_HEAD, /* its last byte is still in the input, so that the caller comes back */
	HTTP_IN_BODY,
	HTTP_BLIND, /* in a body whose framing was not seen */
};

/* All zeroes is a new one, of requests. */
struct http_stream {
	struct message_head head;
	bool answers_head; /* set by the caller: the next response has no body */

	bool of_responses;
	enum http_phase phase;
	enum message_step step; /* at which the parser has paused */
	llhttp_t parser;
	char name[16], value[HEAD_VALUE_SZ], url[2 * REQUEST_PATH_SZ];
	size_t method_sz, name_sz, value_sz, url_sz;
	bool has_traceparent;
	struct graphql_scan body;
};

/* Sets the head's trace id and parent. False, with no change, if the value has no trace id. */
bool take_traceparent(const char *traceparent, struct message_head *head);

/* Call until it gives MESSAGE_NONE. */
enum message_step http_stream_next(struct http_stream *stream, struct wire_bytes *input);
/* Whether the message that is open can only be ended by the next one, or by closing. */
bool http_stream_has_no_end(const struct http_stream *stream);
/* Whether the message that is open has a body that is known to be chunked. */
bool http_stream_is_chunked(const struct http_stream *stream);
