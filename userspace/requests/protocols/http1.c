/*
 * HTTP/1.x has no ids, but answers in the order of the requests, so they are numbered here. Where
 * that order can no longer be followed the open requests are given up, so that none gets another's
 * response. Of an outbound call only the head and the status line are read.
 */
#include "core/memory.h"
#include "core/text.h"
#include "userspace/requests/protocols/http_stream.h"

#define PIPELINED_MAX 256
#define STATUS_AT 9
#define CALL_ID 1 /* Node's clients send one request at a time */

enum method_kind {
	METHOD_ORDINARY,
	METHOD_HEAD,
	METHOD_CONNECT
};

struct http1_server {
	struct http_stream requests, responses;
	uint64_t asked_cnt, answered_cnt;
	uint64_t receiving_id;
	uint8_t method_kinds[PIPELINED_MAX]; /* of the unanswered, by id */
	bool has_status; /* the oldest of them has got its final one */
	bool awaits_unseen; /* the response to a request that was not seen is yet to come */
};

struct http1_client {
	struct message_head head;
	bool awaits_response;
};

static struct wire_message next_request(void *state, struct wire_bytes *input)
{
	struct http1_server *server = state;
	const struct message_head *head = &server->requests.head;

	if (!input->sz)
		return (struct wire_message){ 0 };

	enum message_step step = http_stream_next(&server->requests, input) ?: MESSAGE_PART;

	if (step == MESSAGE_BEGIN) {
		server->receiving_id = server->asked_cnt + 1;
	} else if (step == MESSAGE_HEAD) {
		if (server->asked_cnt - server->answered_cnt == PIPELINED_MAX ||
		    server->awaits_unseen)
			step = MESSAGE_LOST_TRACK;
		server->method_kinds[++server->asked_cnt % PIPELINED_MAX] =
			text_equals(head->method, "HEAD")      ? METHOD_HEAD
			: text_equals(head->method, "CONNECT") ? METHOD_CONNECT
							       : METHOD_ORDINARY;
	}
	server->awaits_unseen |= step == MESSAGE_UNSEEN;
	return (struct wire_message){ step, server->receiving_id, head,
				      .may_be_whole = server->requests.phase == HTTP_BLIND };
}

/* 0 if all are answered. */
static uint64_t oldest_id(const struct http1_server *server)
{
	return server->answered_cnt < server->asked_cnt ? server->answered_cnt + 1 : 0;
}

/* Gives its id. */
static uint64_t answer_oldest(struct http1_server *server)
{
	server->has_status = false;
	return oldest_id(server) ? ++server->answered_cnt : 0;
}

static enum message_step take_status(struct http1_server *server, enum method_kind method)
{
	unsigned int status = server->responses.head.status;

	if (oldest_id(server) && (status == HTTP_STATUS_SWITCHING_PROTOCOLS ||
				  (method == METHOD_CONNECT && status < HTTP_STATUS_BAD_REQUEST)))
		return MESSAGE_UPGRADE;
	if (status < HTTP_STATUS_OK)
		return MESSAGE_PART;
	server->has_status = oldest_id(server);
	if (server->has_status || !server->awaits_unseen)
		return MESSAGE_HEAD;
	server->awaits_unseen = false;
	return MESSAGE_PART;
}

static struct wire_message next_response(void *state, struct wire_bytes *input)
{
	struct http1_server *server = state;
	uint64_t id = oldest_id(server);
	enum method_kind method = id ? server->method_kinds[id % PIPELINED_MAX] : METHOD_ORDINARY;

	if (!input->sz)
		return (struct wire_message){ 0 };
	server->responses.of_responses = true;
	server->responses.answers_head = method == METHOD_HEAD;

	enum message_step step = http_stream_next(&server->responses, input);
	bool ends = step == MESSAGE_END || step == MESSAGE_ENDED_BEFORE;

	if (step == MESSAGE_HEAD)
		step = take_status(server, method);
	else if (ends && server->has_status)
		answer_oldest(server);
	else if (step >= MESSAGE_MALFORMED)
		while (answer_oldest(server))
			;
	else
		step = MESSAGE_PART;
	return (struct wire_message){ step, id, .head = &server->responses.head };
}

static uint64_t cut_off(void *state, enum response_cutoff cutoff)
{
	struct http1_server *server = state;
	struct http_stream *responses = &server->responses;

	if (cutoff == CUTOFF_SILENCE && !(responses->phase == HTTP_BLIND && server->has_status))
		return 0;
	/* A stream of chunks has no other end than that its client leaves. */
	if (!http_stream_has_no_end(responses) &&
	    !(cutoff == CUTOFF_CLIENT_LEFT && http_stream_is_chunked(responses)))
		return 0;
	*responses = (struct http_stream){ .of_responses = true };
	return answer_oldest(server);
}

static struct wire_message next_call(void *state, struct wire_bytes *input)
{
	struct http1_client *client = state;
	enum message_step step = client->awaits_response && input->sz ? MESSAGE_PART : MESSAGE_NONE;

	if (!step && input->copied_sz) {
		struct http_stream stream = { 0 };

		input->tail_sz = 0;
		do
			step = http_stream_next(&stream, input);
		while (step == MESSAGE_BEGIN);
		client->head = stream.head;
		client->awaits_response = step == MESSAGE_HEAD;
	}
	wire_skip(input, input->sz);
	return (struct wire_message){ step, CALL_ID, .head = &client->head };
}

static bool is_interim(uint32_t status)
{
	return status && status < HTTP_STATUS_OK && status != HTTP_STATUS_SWITCHING_PROTOCOLS;
}

/* 0 unless `sz` bytes start with a status line. */
static uint32_t status_in(const char *bytes, size_t sz)
{
	uint32_t status = 0;

	if (sz < STATUS_LINE_START_SZ || !text_starts_with(bytes, "HTTP/1."))
		return 0;
	for (size_t i = STATUS_AT; i < STATUS_LINE_START_SZ; i++) {
		if (bytes[i] < '0' || bytes[i] > '9')
			return 0;
		status = status * 10 + (uint32_t)(bytes[i] - '0');
	}
	return status;
}

/* That of the last head, where interim responses have come in one read with the next. */
static uint32_t latest_status_in(const char *bytes, size_t sz)
{
	uint32_t status = status_in(bytes, sz);
	const char *end = bytes + sz;

	while (is_interim(status) &&
	       (bytes = memmem(bytes, (size_t)(end - bytes), "\r\n\r\n", 4))) {
		bytes += 4;
		status = status_in(bytes, (size_t)(end - bytes)) ?: status;
	}
	return status;
}

static struct wire_message next_reply(void *state, struct wire_bytes *input)
{
	struct http1_client *client = state;
	uint64_t id = client->awaits_response ? CALL_ID : 0;
	uint32_t status = latest_status_in(input->bytes, input->copied_sz);
	bool is_head = input->sz && (id ? !is_interim(status) : status);

	wire_skip(input, input->sz);
	if (!is_head)
		return (struct wire_message){ 0 };
	client->head.status = status;
	client->awaits_response = false;
	return (struct wire_message){ id && status == HTTP_STATUS_SWITCHING_PROTOCOLS
					      ? MESSAGE_UPGRADE
					      : MESSAGE_HEAD,
				      id, .head = &client->head };
}

const struct protocol http1_protocol = {
	.inbound = { sizeof(struct http1_server), next_request, next_response, cut_off },
	.outbound = { sizeof(struct http1_client), next_call, next_reply, NULL },
	.answers_in_order = true,
	.slow_kind = SLOW_IO_HTTP,
};
