/*
 * MongoDB's protocol: OP_MSG, the OP_QUERY of a handshake, and either inside OP_COMPRESSED. A reply
 * names its request. One that names none is a monitor's streamed hello, or older than the attach.
 */
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "userspace/requests/protocols/framed.h"
#include "userspace/requests/protocols/mongodb_shape.h"
#include "userspace/requests/protocols/table.h"
#include "userspace/requests/protocols/unpack.h"

#define NUMBER_SZ 4
#define HEADER_SZ 16
#define REQUEST_ID_AT 4
#define RESPONSE_TO_AT 8
#define OPERATION_AT 12
#define COMPRESSOR_AT 8
#define QUERY_LIMITS_SZ 8 /* after the collection's name in OP_QUERY */
#define OLD_REPLY_HEAD_SZ 20
#define MESSAGE_MAX_SZ (64 * MIB)
#define KEPT_SZ (4 * KIB) /* of a reply, and of what is decompressed */
#define MORE_TO_COME (1 << 1) /* of a request: it gets no reply */
#define SECTION_SEQUENCE 1
#define ERROR_CODE_MAX 1e9
/* A cursor that waits is woken by a single document. */
#define FULL_BATCH_MIN_CNT 16

enum operation {
	OP_REPLY = 1,
	OP_QUERY = 2004,
	OP_COMPRESSED = 2012,
	OP_MSG = 2013,
};

enum call_kind {
	KIND_ORDINARY,
	KIND_GET_MORE, /* which does not say that it waits */
};

/* A message's body, decompressed. */
struct body {
	enum operation operation;
	const uint8_t *bytes;
	size_t sz;
	uint8_t room[KEPT_SZ];
};

static int64_t body_sz_of(const uint8_t *header, enum operation old_operation)
{
	int64_t sz = little_endian(header, NUMBER_SZ);
	enum operation operation = little_endian(header + OPERATION_AT, NUMBER_SZ);
	bool is_known =
		operation == OP_MSG || operation == OP_COMPRESSED || operation == old_operation;

	return is_known && sz <= (int64_t)MESSAGE_MAX_SZ ? sz - HEADER_SZ : -1;
}

static int64_t request_body_sz(const uint8_t *header)
{
	return little_endian(header + RESPONSE_TO_AT, NUMBER_SZ) ? -1
								 : body_sz_of(header, OP_QUERY);
}

static int64_t reply_body_sz(const uint8_t *header)
{
	return body_sz_of(header, OP_REPLY);
}

/* 0 if it was not seen. */
static uint32_t number_at(const struct body *body, size_t at)
{
	return at + NUMBER_SZ <= body->sz ? little_endian(body->bytes + at, NUMBER_SZ) : 0;
}

static void read_body(struct body *body, const struct frame_view *frame)
{
	body->operation = little_endian(frame->header + OPERATION_AT, NUMBER_SZ);
	body->bytes = frame->body;
	body->sz = frame->seen_sz;
	if (body->operation != OP_COMPRESSED || body->sz <= COMPRESSOR_AT)
		return;
	body->operation = number_at(body, 0);
	body->sz = unpack_start(frame->body[COMPRESSOR_AT], frame->body + COMPRESSOR_AT + 1,
				body->sz - COMPRESSOR_AT - 1, body->room, sizeof(body->room));
	body->bytes = body->room;
}

/* The command or the reply itself. */
static struct bson document_of(const struct body *body)
{
	size_t at = body->sz;

	if (body->operation == OP_MSG) {
		for (at = NUMBER_SZ; at < body->sz && body->bytes[at] == SECTION_SEQUENCE;)
			at += 1 + (size_t)number_at(body, at + 1);
		at++;
	} else if (body->operation == OP_REPLY) {
		at = OLD_REPLY_HEAD_SZ;
	} else if (body->operation == OP_QUERY && body->sz > NUMBER_SZ) {
		at = NUMBER_SZ +
		     strnlen((const char *)body->bytes + NUMBER_SZ, body->sz - NUMBER_SZ) + 1 +
		     QUERY_LIMITS_SZ;
	}
	at = MIN(at, body->sz);
	return bson_open(body->bytes + at, body->sz - at);
}

static struct wire_message take_request(void *state, const struct frame_view *frame)
{
	struct call_queue *calls = &((struct framed *)state)->calls;
	struct body body;

	read_body(&body, frame);

	struct bson command = document_of(&body);

	mongodb_shape(&calls->shape, command);
	if (body.operation == OP_MSG && (number_at(&body, 0) & MORE_TO_COME))
		return call_queue_begin_unanswered(calls);

	bool may_be_fetch = text_starts_with(calls->shape.text, "getMore") &&
			    !bson_find(command, "maxTimeMS").type;

	return call_queue_begin(calls, may_be_fetch ? KIND_GET_MORE : KIND_ORDINARY,
				little_endian(frame->header + REQUEST_ID_AT, NUMBER_SZ));
}

static bool is_zero(struct bson_field field)
{
	double number;

	return bson_number(field, &number) && number == 0;
}

/* A write that failed has "ok: 1" all the same. */
static void read_error(struct call_queue *calls, struct bson reply)
{
	struct bson_field failure = bson_find(bson_members(bson_find(reply, "writeErrors")), "0");
	char code[ERROR_CODE_SZ] = "";
	double number;

	if (!failure.type)
		failure = bson_find(reply, "writeConcernError");
	if (!failure.type && !is_zero(bson_find(reply, "ok")))
		return;
	if (bson_number(bson_find(failure.type ? bson_members(failure) : reply, "code"), &number) &&
	    number > 0 && number < ERROR_CODE_MAX)
		snprintf(code, sizeof(code), "%d", (int)number);
	call_queue_fail(calls, code);
}

/* The cursor has ended, or has given many documents that are no events of a change stream. */
static bool is_ordinary_batch(struct bson reply)
{
	struct bson cursor = bson_members(bson_find(reply, "cursor"));
	struct bson_field batch = bson_find(cursor, "nextBatch");
	struct bson_field first = bson_find(bson_members(batch), "0");

	if (!first.type ||
	    bson_find(bson_members(bson_find(bson_members(first), "_id")), "_data").type)
		return false;
	return is_zero(bson_find(cursor, "id")) || batch.sz / FULL_BATCH_MIN_CNT >= first.sz;
}

static struct wire_message take_reply(void *state, const struct frame_view *frame)
{
	struct call_queue *calls = &((struct framed *)state)->calls;
	uint32_t request_id = little_endian(frame->header + RESPONSE_TO_AT, NUMBER_SZ);
	const struct open_call *oldest = call_queue_at(calls, 0);
	struct body body;

	calls->session = SESSION_IDLE;
	if (!oldest || oldest->tag != request_id) {
		/* A call that will get no reply must not hold up the later ones. */
		if (calls->cnt > 1 && call_queue_newest(calls)->tag == request_id)
			call_queue_abandon(calls, false);
		calls->reply.sz = 0;
		calls->has_part = false;
		return (struct wire_message){ 0 };
	}
	read_body(&body, frame);

	struct bson reply = document_of(&body);

	read_error(calls, reply);
	calls->reply.was_fetch = oldest->kind == KIND_GET_MORE && is_ordinary_batch(reply);
	return call_queue_end(calls);
}

static const struct framing framing = {
	.header_sz = HEADER_SZ,
	.reply_kept_sz = KEPT_SZ,
	.starts = starts_mongodb,
	.request_body_sz = request_body_sz,
	.reply_body_sz = reply_body_sz,
	.take_request = take_request,
	.take_reply = take_reply,
};

static struct wire_message next_request(void *state, struct wire_bytes *input)
{
	return framed_next_request(&framing, state, input);
}

static struct wire_message next_reply(void *state, struct wire_bytes *input)
{
	return framed_next_reply(&framing, state, input);
}

static void release(void *state)
{
	framed_release(state);
}

const struct protocol mongodb_protocol = {
	.outbound = { sizeof(struct framed), next_request, next_reply, NULL },
	.answers_in_order = true,
	.slow_kind = SLOW_IO_REPLY,
	.database = "mongodb",
	.release = release,
};
