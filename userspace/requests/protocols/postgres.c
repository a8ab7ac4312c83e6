/*
 * PostgreSQL's protocol, version 3. A call is a Query, or a Bind with its Execute. The server ends
 * each Query and each Sync with ReadyForQuery, and a call before a Sync ends only there, since it
 * is committed in between.
 */
#include <ctype.h>

#include "core/fingerprint.h"
#include "core/text.h"
#include "userspace/requests/protocols/framed.h"
#include "userspace/requests/protocols/prepared.h"
#include "userspace/requests/protocols/sql_shape.h"
#include "userspace/requests/protocols/table.h"

#define HEADER_SZ 5
#define LENGTH_SZ 4
#define MESSAGE_MAX_SZ (1 << 30)
#define STARTUP_MAX_SZ 10000
#define ERROR_KEPT_SZ 128 /* its severity and code come first */
#define SQLSTATE_SZ 5
#define UNNAMED 0

#define CLIENT_TYPES "BCDEFHPQSXcdfp"
#define SERVER_TYPES "123ACDEGHIKNRSTVWZcdnstv"

/* What ends a call. */
enum call_end {
	AT_READY,
	AT_READY_AFTER_SYNC,
	AT_COMPLETION, /* of an Execute that no Sync follows yet */
	AT_DESCRIPTION,
	AT_PARSE,
};

struct postgres {
	struct framed framed;
	struct prepared *statements;
	struct shape bound; /* of the last Bind, whose portal is `portal` */
	uint64_t portal;
	bool has_parsed, has_described; /* and not yet bound; the shape is the queue's */
	bool has_bound; /* and not yet executed */
	bool is_listening;
	bool is_skipping; /* after an error, the server passes over all before the next Sync */
};

/* The strings of a message's body, one after the other. */
struct fields {
	const char *at, *end;
};

struct field {
	const char *text;
	size_t sz;
	bool is_cut;
};

static struct fields fields_of(const struct frame_view *frame)
{
	const char *body = (const char *)frame->body;

	return (struct fields){ body, body + frame->seen_sz };
}

static struct field next_field(struct fields *fields)
{
	size_t left_sz = (size_t)(fields->end - fields->at);
	struct field field = { fields->at, strnlen(fields->at, left_sz), false };

	field.is_cut = field.sz == left_sz;
	fields->at += field.sz + !field.is_cut;
	return field;
}

/* A name may hold a value, so only its fingerprint is kept. */
static uint64_t next_name(struct fields *fields)
{
	struct field name = next_field(fields);

	return name.sz || name.is_cut ? fingerprint_bytes(name.sz + 1, name.text, name.sz) | 1
				      : UNNAMED;
}

static int64_t big_endian(const uint8_t *bytes)
{
	return __builtin_bswap32(little_endian(bytes, LENGTH_SZ));
}

static int64_t body_sz_of(const uint8_t *header, const char *types)
{
	int64_t sz = big_endian(header + 1);

	return *header && strchr(types, *header) && sz <= MESSAGE_MAX_SZ ? sz - LENGTH_SZ : -1;
}

/* The first message has no type, so its length starts with the 0 that stands for one here. */
static int64_t request_body_sz(const uint8_t *header)
{
	return big_endian(header) <= STARTUP_MAX_SZ ? big_endian(header) - HEADER_SZ
						    : body_sz_of(header, CLIENT_TYPES);
}

static int64_t reply_body_sz(const uint8_t *header)
{
	return body_sz_of(header, SERVER_TYPES);
}

static void read_statement(struct postgres *postgres, struct fields *fields)
{
	struct shape *shape = &postgres->framed.calls.shape;
	struct field text = next_field(fields);

	sql_shape(shape, SQL_POSTGRES, text.text, text.sz, text.is_cut);
	if (shape->role == ROLE_WAIT || text_starts_with(shape->text, "UNLISTEN"))
		postgres->is_listening = shape->role == ROLE_WAIT;
}

static struct wire_message begin(struct postgres *postgres, enum call_end end)
{
	postgres->has_parsed = postgres->has_described = false;
	return call_queue_begin(&postgres->framed.calls, end, 0);
}

static struct wire_message take_bind(struct postgres *postgres, struct fields *fields)
{
	struct shape *shape = &postgres->framed.calls.shape;

	postgres->portal = next_name(fields);
	prepared_find(postgres->statements, next_name(fields), shape);
	postgres->bound = *shape;
	postgres->has_bound = true;
	return begin(postgres, AT_COMPLETION);
}

/* A portal that is executed again is a cursor. */
static struct wire_message take_execute(struct postgres *postgres, struct fields *fields)
{
	struct call_queue *calls = &postgres->framed.calls;

	if (postgres->has_bound) {
		postgres->has_bound = false;
		return call_queue_continue(calls);
	}
	if (next_name(fields) == postgres->portal && postgres->bound.sz)
		calls->shape = postgres->bound;
	else
		prepared_find(NULL, UNNAMED, &calls->shape);
	calls->shape.role = ROLE_FETCH;
	return begin(postgres, AT_COMPLETION);
}

static struct wire_message begin_preparing(struct postgres *postgres, enum call_end end)
{
	prepared_mark(&postgres->framed.calls.shape);
	return begin(postgres, end);
}

static bool ends_at_ready(const struct open_call *call)
{
	return call->kind == AT_READY || call->kind == AT_READY_AFTER_SYNC;
}

static struct wire_message take_sync(struct postgres *postgres)
{
	struct call_queue *calls = &postgres->framed.calls;
	struct open_call *newest = call_queue_newest(calls);

	postgres->has_bound = false;
	if (postgres->has_parsed)
		return begin_preparing(postgres, AT_READY_AFTER_SYNC);
	if (!newest || ends_at_ready(newest))
		return call_queue_expect(calls, AT_READY_AFTER_SYNC);
	newest->kind = AT_READY_AFTER_SYNC;
	return (struct wire_message){ 0 };
}

static struct wire_message take_request(void *state, const struct frame_view *frame)
{
	struct postgres *postgres = state;
	struct call_queue *calls = &postgres->framed.calls;
	struct fields fields = fields_of(frame);
	uint64_t name;

	switch (*frame->header) {
	case 0:
		postgres->framed.replies.is_in_step = true;
		shape_set(&calls->shape, "authentication", ROLE_UPKEEP, false);
		return begin(postgres, AT_READY);
	case 'Q':
		read_statement(postgres, &fields);
		return begin(postgres, AT_READY);
	case 'F':
		shape_set(&calls->shape, "function call", ROLE_QUERY, true);
		return begin(postgres, AT_READY);
	case 'P':
		name = next_name(&fields);
		read_statement(postgres, &fields);
		prepared_add(&postgres->statements, name, &calls->shape);
		postgres->has_parsed = true;
		break;
	case 'D':
		postgres->has_described = postgres->has_parsed;
		break;
	case 'B':
		return take_bind(postgres, &fields);
	case 'E':
		return take_execute(postgres, &fields);
	case 'S':
		return take_sync(postgres);
	case 'H':
		if (postgres->has_parsed)
			return begin_preparing(postgres,
					       postgres->has_described ? AT_DESCRIPTION : AT_PARSE);
		break;
	case 'C':
		if (frame->seen_sz && *fields.at++ == 'S')
			prepared_remove(&postgres->statements, next_name(&fields));
		break;
	case 'p': /* a password */
	case 'd': /* the rows of COPY, and their end */
	case 'c':
		return call_queue_continue(calls);
	default:
		break;
	}
	return (struct wire_message){ 0 };
}

/* After a long statement or long parameters, the hole holds the rest of the same call. */
static struct wire_message lose_requests(void *state)
{
	struct postgres *postgres = state;

	prepared_remove(&postgres->statements, UNNAMED);
	if (postgres->has_parsed)
		return begin(postgres, AT_COMPLETION);
	if (!postgres->has_bound)
		return (struct wire_message){ .step = MESSAGE_UNSEEN };
	postgres->has_bound = false;
	return (struct wire_message){ 0 };
}

static bool ends_reply(const struct frame_view *frame)
{
	if (*frame->header == 'Z')
		return frame->body_sz == 1 && frame->seen_sz && *frame->body &&
		       strchr("ITE", *frame->body);
	/* With no Sync, as for a cursor. These end in a NUL, or in a format's number. */
	if (*frame->header == 'C' || *frame->header == 'E' || *frame->header == 'T')
		return frame->seen_sz && frame->body[frame->seen_sz - 1] <= 1;
	return strchr("sn1", *frame->header) && !frame->body_sz;
}

static bool is_sqlstate(struct field field)
{
	for (size_t i = 1; i < field.sz; i++)
		if (!isdigit((unsigned char)field.text[i]) &&
		    !isupper((unsigned char)field.text[i]))
			return false;
	return field.sz == 1 + SQLSTATE_SZ && *field.text == 'C' && !field.is_cut;
}

/* Gives whether the server will close the connection. */
static bool read_error(struct call_queue *calls, const struct frame_view *frame)
{
	struct fields fields = fields_of(frame);
	const char *code = "";
	bool is_fatal = false;

	for (struct field field; (field = next_field(&fields)).sz && !field.is_cut;) {
		is_fatal |= text_equals(field.text, "VFATAL");
		code = is_sqlstate(field) ? field.text + 1 : code;
	}
	call_queue_fail(calls, code);
	return is_fatal;
}

static struct wire_message take_ready(struct postgres *postgres, const struct frame_view *frame)
{
	struct call_queue *calls = &postgres->framed.calls;
	bool was_skipping = postgres->is_skipping;
	size_t cnt = 1;

	postgres->is_skipping = false;
	calls->session = !frame->seen_sz	  ? SESSION_UNKNOWN
			 : *frame->body != 'I'	  ? SESSION_IN_TRANSACTION
			 : postgres->is_listening ? SESSION_LISTENING
						  : SESSION_IDLE;
	while (cnt < calls->cnt && !ends_at_ready(call_queue_at(calls, cnt - 1)))
		cnt++;
	if (was_skipping)
		call_queue_fail(calls, "");
	if (cnt == 1)
		return call_queue_end(calls);
	calls->due_cnt = cnt;
	calls->due_outcome = was_skipping ? REPLY_ERROR : REPLY_UNSEEN;
	return (struct wire_message){ 0 };
}

static struct wire_message take_reply(void *state, const struct frame_view *frame)
{
	static const char *const ending_types[] = { [AT_READY] = "",
						    [AT_READY_AFTER_SYNC] = "",
						    [AT_COMPLETION] = "CIs",
						    [AT_DESCRIPTION] = "Tn",
						    [AT_PARSE] = "1" };
	struct postgres *postgres = state;
	struct call_queue *calls = &postgres->framed.calls;
	struct open_call *oldest = call_queue_at(calls, 0);

	switch (*frame->header) {
	case 'Z':
		return take_ready(postgres, frame);
	case 'E':
		if (!read_error(calls, frame) && (!oldest || ends_at_ready(oldest)))
			break;
		postgres->is_skipping = true;
		return call_queue_end(calls);
	case 'A': /* a notification */
		postgres->is_listening = true;
		calls->reply.sz -= HEADER_SZ + frame->body_sz;
		calls->has_part = false;
		break;
	case 'G': /* COPY FROM, during which the server ignores a Sync */
		if (oldest && oldest->kind == AT_READY_AFTER_SYNC)
			oldest->kind = AT_COMPLETION;
		break;
	case 'W': /* replication */
		return UNREADABLE;
	default:
		if (oldest && strchr(ending_types[oldest->kind], *frame->header))
			return call_queue_end(calls);
	}
	return (struct wire_message){ 0 };
}

static const struct framing framing = {
	.header_sz = HEADER_SZ,
	.reply_kept_sz = ERROR_KEPT_SZ,
	.starts = starts_postgres,
	.request_body_sz = request_body_sz,
	.reply_body_sz = reply_body_sz,
	.ends_reply = ends_reply,
	.take_request = take_request,
	.take_reply = take_reply,
	.lose_requests = lose_requests,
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
	struct postgres *postgres = state;

	prepared_clear(&postgres->statements);
	framed_release(&postgres->framed);
}

const struct protocol postgres_protocol = {
	.outbound = { sizeof(struct postgres), next_request, next_reply, NULL },
	.answers_in_order = true,
	.slow_kind = SLOW_IO_REPLY,
	.database = "postgresql",
	.release = release,
};
