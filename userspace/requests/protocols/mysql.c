/*
 * The protocol of MySQL and MariaDB. What the handshake agreed is unknown on a connection older
 * than the attach, so it is never relied on: a result's old end mark has five bytes and the new one
 * more, and a query's attributes start with bytes that no SQL has.
 */
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "userspace/requests/protocols/framed.h"
#include "userspace/requests/protocols/prepared.h"
#include "userspace/requests/protocols/sql_shape.h"
#include "userspace/requests/protocols/table.h"

#define HEADER_SZ 4
#define SEQUENCE_AT 3
#define FULL_PACKET_SZ 0xffffff /* the next packet goes on with it */
#define REPLY_KEPT_SZ 32
#define OLD_EOF_SZ 5
#define OK_MIN_SZ 7
#define ID_SZ 4
#define LAST_PREPARED 0xffffffff /* MariaDB's id for it, before the server has named it */
#define BEING_PREPARED (1ULL << 32) /* with a call's tag, the key of a statement with no id yet */

#define CLIENT_COMPRESS (1 << 5)
#define CLIENT_ZSTD (1 << 26)
#define STATUS_IN_TRANSACTION (1 << 0)
#define STATUS_MORE_RESULTS (1 << 3)
#define STATUS_CURSOR_EXISTS (1 << 6)
#define ERROR_DEADLOCK 1213
#define ERROR_PROGRESS 0xffff /* MariaDB's report on a long command, which is no error */

enum packet_mark {
	MARK_OK = 0x00,
	MARK_SEND_FILE = 0xfb,
	MARK_EOF = 0xfe,
	MARK_ERROR = 0xff,
};

enum command {
	COM_QUIT = 0x01,
	COM_INIT_DB = 0x02,
	COM_QUERY = 0x03,
	COM_STATISTICS = 0x09,
	COM_PING = 0x0e,
	COM_CHANGE_USER = 0x11,
	COM_STMT_PREPARE = 0x16,
	COM_STMT_EXECUTE = 0x17,
	COM_STMT_SEND_LONG_DATA = 0x18,
	COM_STMT_CLOSE = 0x19,
	COM_STMT_RESET = 0x1a,
	COM_SET_OPTION = 0x1b,
	COM_STMT_FETCH = 0x1c,
	COM_RESET_CONNECTION = 0x1f,
	COM_STMT_BULK_EXECUTE = 0xfa,
};

enum reply_form {
	FORM_RESULTS,
	FORM_ROWS, /* of a cursor, with no columns before them */
	FORM_PREPARED,
	FORM_LOGIN,
	FORM_ONE_PACKET,
};

enum reply_phase {
	PHASE_START,
	PHASE_COLUMNS, /* and rows, where no end mark parts the two */
	PHASE_ROWS,
};

static const struct {
	const char *name;
	enum command command;
	enum reply_form form;
} upkeep[] = {
	{ "ping", COM_PING, FORM_RESULTS },
	{ "USE", COM_INIT_DB, FORM_RESULTS },
	{ "authentication", COM_CHANGE_USER, FORM_LOGIN },
	{ "reset connection", COM_RESET_CONNECTION, FORM_RESULTS },
	{ "reset statement", COM_STMT_RESET, FORM_RESULTS },
	{ "set option", COM_SET_OPTION, FORM_ONE_PACKET },
	{ "statistics", COM_STATISTICS, FORM_ONE_PACKET },
};

struct mysql {
	struct framed framed;
	struct prepared *statements;
	bool request_goes_on, reply_goes_on; /* after a full packet */
	bool is_sending_file;
	enum reply_phase phase;
	uint8_t next_sequence;
};

static int64_t body_sz(const uint8_t *header)
{
	return little_endian(header, SEQUENCE_AT);
}

/* 0 if it was not seen. */
static uint32_t number_at(const struct frame_view *frame, size_t at, size_t sz)
{
	return at + sz <= frame->seen_sz ? little_endian(frame->body + at, sz) : 0;
}

static void read_statement(struct shape *shape, const struct frame_view *frame, size_t at)
{
	sql_shape(shape, SQL_MYSQL, (const char *)frame->body + at, frame->seen_sz - at,
		  frame->seen_sz < frame->body_sz);
}

/* MySQL 8 puts the number of attributes and a 1 first, and then their values. */
static void read_query(struct shape *shape, const struct frame_view *frame)
{
	if (number_at(frame, 2, 1) != 1)
		read_statement(shape, frame, 1);
	else if (!number_at(frame, 1, 1))
		read_statement(shape, frame, 3);
	else
		shape_set(shape, "statement", ROLE_QUERY, true);
}

static struct wire_message take_prepare(struct mysql *mysql, const struct frame_view *frame)
{
	struct call_queue *calls = &mysql->framed.calls;
	uint32_t tag = (uint32_t)calls->last_id;

	read_statement(&calls->shape, frame, 1);
	prepared_add(&mysql->statements, LAST_PREPARED, &calls->shape);
	prepared_add(&mysql->statements, BEING_PREPARED | tag, &calls->shape);
	prepared_mark(&calls->shape);
	return call_queue_begin(calls, FORM_PREPARED, tag);
}

static struct wire_message take_upkeep(struct mysql *mysql, enum command command)
{
	struct call_queue *calls = &mysql->framed.calls;

	if (command == COM_RESET_CONNECTION || command == COM_CHANGE_USER)
		prepared_clear(&mysql->statements);
	for (size_t i = 0; i < ARRAY_SIZE(upkeep); i++) {
		if (upkeep[i].command == command) {
			shape_set(&calls->shape, upkeep[i].name, ROLE_UPKEEP, false);
			return call_queue_begin(calls, upkeep[i].form, 0);
		}
	}
	return UNREADABLE;
}

static struct wire_message take_command(struct mysql *mysql, const struct frame_view *frame)
{
	struct call_queue *calls = &mysql->framed.calls;
	enum command command = number_at(frame, 0, 1);
	uint32_t id = number_at(frame, 1, ID_SZ);

	switch (command) {
	case COM_QUERY:
		read_query(&calls->shape, frame);
		return call_queue_begin(calls, FORM_RESULTS, 0);
	case COM_STMT_PREPARE:
		return take_prepare(mysql, frame);
	case COM_STMT_EXECUTE:
	case COM_STMT_BULK_EXECUTE:
		prepared_find(mysql->statements, id, &calls->shape);
		return call_queue_begin(calls, FORM_RESULTS, 0);
	case COM_STMT_FETCH:
		prepared_find(mysql->statements, id, &calls->shape);
		calls->shape.role = ROLE_FETCH;
		return call_queue_begin(calls, FORM_ROWS, 0);
	case COM_STMT_CLOSE:
		prepared_remove(&mysql->statements, id);
		return (struct wire_message){ 0 };
	case COM_STMT_SEND_LONG_DATA:
	case COM_QUIT:
		return (struct wire_message){ 0 };
	default:
		return take_upkeep(mysql, command);
	}
}

static struct wire_message take_login(struct mysql *mysql, const struct frame_view *frame)
{
	if (number_at(frame, 0, sizeof(uint32_t)) & (CLIENT_COMPRESS | CLIENT_ZSTD))
		return UNREADABLE;
	mysql->framed.replies.is_in_step = true;
	shape_set(&mysql->framed.calls.shape, "authentication", ROLE_UPKEEP, false);
	return call_queue_begin(&mysql->framed.calls, FORM_LOGIN, 0);
}

static struct wire_message take_request(void *state, const struct frame_view *frame)
{
	struct mysql *mysql = state;
	bool is_first = !frame->header[SEQUENCE_AT];
	bool goes_on = !frame->follows_gap && (mysql->request_goes_on || mysql->is_sending_file);

	mysql->request_goes_on = frame->body_sz == FULL_PACKET_SZ;
	mysql->is_sending_file &= goes_on && frame->body_sz;
	if (!is_first && frame->follows_gap && !mysql->framed.calls.last_id)
		return take_login(mysql, frame);
	if (!is_first || goes_on)
		return call_queue_continue(&mysql->framed.calls);
	return frame->seen_sz ? take_command(mysql, frame)
			      : (struct wire_message){ .step = MESSAGE_UNSEEN };
}

static bool has_mark(const struct frame_view *frame, enum packet_mark mark)
{
	return frame->seen_sz && *frame->body == mark && frame->body_sz < FULL_PACKET_SZ;
}

static bool is_old_eof(const struct frame_view *frame)
{
	return has_mark(frame, MARK_EOF) && frame->body_sz == OLD_EOF_SZ;
}

static bool is_column(const struct frame_view *frame)
{
	return frame->seen_sz >= 4 && memcmp(frame->body, "\3def", 4) == 0;
}

static bool is_ok(const struct frame_view *frame)
{
	return has_mark(frame, MARK_OK) && frame->body_sz >= OK_MIN_SZ;
}

/* A row of a prepared statement starts as OK does, so that counts only as a reply's first packet.
 */
static bool ends_reply(const struct frame_view *frame)
{
	return is_old_eof(frame) || (has_mark(frame, MARK_EOF) && frame->body_sz >= OK_MIN_SZ) ||
	       (has_mark(frame, MARK_ERROR) && number_at(frame, 3, 1) == '#') ||
	       (is_ok(frame) && frame->header[SEQUENCE_AT] == 1);
}

static size_t after_packed_number(const struct frame_view *frame, size_t at)
{
	static const uint8_t sizes[] = { 3, 4, 9, 1 };
	uint32_t first = number_at(frame, at, 1);

	return at + (first > MARK_SEND_FILE ? sizes[first - MARK_SEND_FILE - 1] : 1);
}

/* Of OK or an end mark. */
static uint32_t status_of(const struct frame_view *frame)
{
	return number_at(
		frame,
		is_old_eof(frame) ? 3 : after_packed_number(frame, after_packed_number(frame, 1)),
		2);
}

static struct wire_message end_reply(struct mysql *mysql)
{
	const struct open_call *oldest = call_queue_at(&mysql->framed.calls, 0);

	if (oldest && oldest->kind == FORM_PREPARED)
		prepared_remove(&mysql->statements, BEING_PREPARED | oldest->tag);
	mysql->phase = PHASE_START;
	return call_queue_end(&mysql->framed.calls);
}

static struct wire_message end_result(struct mysql *mysql, const struct frame_view *frame)
{
	uint32_t status = status_of(frame);

	mysql->phase = PHASE_START;
	mysql->framed.calls.session =
		status & STATUS_IN_TRANSACTION ? SESSION_IN_TRANSACTION : SESSION_IDLE;
	return status & STATUS_MORE_RESULTS ? (struct wire_message){ 0 } : end_reply(mysql);
}

static struct wire_message take_error(struct mysql *mysql, const struct frame_view *frame)
{
	uint32_t number = number_at(frame, 1, 2);
	char code[ERROR_CODE_SZ];

	if (number == ERROR_PROGRESS)
		return (struct wire_message){ 0 };
	/* An error has no status, and only this one always ends the transaction. */
	if (number == ERROR_DEADLOCK)
		mysql->framed.calls.session = SESSION_IDLE;
	snprintf(code, sizeof(code), "%u", number);
	call_queue_fail(&mysql->framed.calls, number ? code : "");
	return end_reply(mysql);
}

/* The descriptions of its parameters and columns follow, and are passed over. */
static struct wire_message take_prepared(struct mysql *mysql, const struct frame_view *frame,
					 const struct open_call *call)
{
	struct shape shape;

	prepared_find(mysql->statements, BEING_PREPARED | call->tag, &shape);
	if (is_ok(frame) && frame->seen_sz > ID_SZ)
		prepared_add(&mysql->statements, number_at(frame, 1, ID_SZ), &shape);
	return end_reply(mysql);
}

static struct wire_message take_first_packet(struct mysql *mysql, const struct frame_view *frame,
					     const struct open_call *call)
{
	struct call_queue *calls = &mysql->framed.calls;
	enum reply_form form = call ? call->kind : FORM_RESULTS;

	if (form == FORM_LOGIN)
		return is_ok(frame) ? end_result(mysql, frame) : (struct wire_message){ 0 };
	if (is_column(frame) || (is_old_eof(frame) && frame->header[SEQUENCE_AT] != 1)) {
		calls->reply.sz -= HEADER_SZ + frame->body_sz;
		calls->has_part = false;
	} else if (form == FORM_PREPARED) {
		return take_prepared(mysql, frame, call);
	} else if (form == FORM_ONE_PACKET) {
		return end_reply(mysql);
	} else if (has_mark(frame, MARK_EOF) || (has_mark(frame, MARK_OK) && form != FORM_ROWS)) {
		return end_result(mysql, frame);
	} else if (has_mark(frame, MARK_SEND_FILE)) {
		mysql->is_sending_file = call;
	} else {
		mysql->phase = form == FORM_ROWS ? PHASE_ROWS : PHASE_COLUMNS;
	}
	return (struct wire_message){ 0 };
}

static enum reply_phase phase_after_gap(const struct mysql *mysql, const struct frame_view *frame)
{
	bool is_first = mysql->framed.calls.reply.sz == HEADER_SZ + frame->body_sz;

	if (frame->header[SEQUENCE_AT] == 1 && (is_first || is_ok(frame)))
		return PHASE_START;
	return is_column(frame) ? PHASE_COLUMNS : PHASE_ROWS;
}

static struct wire_message take_reply(void *state, const struct frame_view *frame)
{
	struct mysql *mysql = state;
	struct call_queue *calls = &mysql->framed.calls;
	bool goes_on = mysql->reply_goes_on && !frame->follows_gap;
	bool is_in_order = frame->header[SEQUENCE_AT] == mysql->next_sequence;

	mysql->is_sending_file = false;
	mysql->reply_goes_on = frame->body_sz == FULL_PACKET_SZ;
	mysql->next_sequence = frame->header[SEQUENCE_AT] + 1;
	/* Without its first byte, a packet may have been the last. */
	bool is_lost = !frame->seen_sz && frame->body_sz && !goes_on;

	if (frame->follows_gap || (!is_in_order && calls->cnt <= 1 && mysql->phase != PHASE_START))
		mysql->phase = phase_after_gap(mysql, frame);
	else
		is_lost |= !is_in_order && mysql->phase != PHASE_START;
	if (is_lost) {
		if (calls->cnt > 1)
			call_queue_abandon(calls, frame->seen_sz);
		mysql->framed.replies.follows_gap = true;
		return (struct wire_message){ 0 };
	}
	if (goes_on)
		return (struct wire_message){ 0 };
	if (has_mark(frame, MARK_ERROR))
		return take_error(mysql, frame);
	if (mysql->phase == PHASE_START)
		return take_first_packet(mysql, frame, call_queue_at(calls, 0));
	if (!has_mark(frame, MARK_EOF))
		return (struct wire_message){ 0 };
	if (mysql->phase == PHASE_ROWS || !is_old_eof(frame) ||
	    status_of(frame) & STATUS_CURSOR_EXISTS)
		return end_result(mysql, frame);
	mysql->phase = PHASE_ROWS;
	return (struct wire_message){ 0 };
}

static const struct framing framing = {
	.header_sz = HEADER_SZ,
	.reply_kept_sz = REPLY_KEPT_SZ,
	.starts = starts_mysql,
	.request_body_sz = body_sz,
	.reply_body_sz = body_sz,
	.ends_reply = ends_reply,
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
	struct mysql *mysql = state;

	prepared_clear(&mysql->statements);
	framed_release(&mysql->framed);
}

const struct protocol mysql_protocol = {
	.outbound = { sizeof(struct mysql), next_request, next_reply, NULL },
	.answers_in_order = true,
	.slow_kind = SLOW_IO_REPLY,
	.database = "mysql",
	.release = release,
};
