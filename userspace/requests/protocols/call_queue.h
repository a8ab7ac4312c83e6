/*
 * The open calls of one connection to a database, which answers them in order.
 *
 * In doubt, the queue is emptied. With too few calls in it, some replies end a call too early,
 * until the connection is idle once and the spare replies find no call. With too many, every later
 * call would seem slow for good.
 */
#pragma once

#include "userspace/requests/protocols/protocol.h"
#include "userspace/requests/protocols/shape.h"

struct open_call {
	uint64_t id; /* 0: the reply is no call's */
	uint32_t tag; /* these two are the protocol's own */
	uint8_t kind;
};

/* All zeroes is an empty one. */
struct call_queue {
	struct open_call *ring;
	size_t capacity, first, cnt;
	uint64_t last_id;
	size_t due_cnt; /* of the oldest, which end with `due_outcome` before more is read */
	enum reply_outcome due_outcome;
	unsigned int strike_cnt;
	bool has_part; /* this read holds a part of `reply` */
	struct shape shape; /* of the call that begins next */
	struct database_reply reply; /* to the oldest call, so far */
	enum session_state session;
	struct database_call begun; /* these two are lent with a message */
	struct database_reply ended;
};

#define UNREADABLE ((struct wire_message){ .step = MESSAGE_MALFORMED })

void call_queue_release(struct call_queue *queue);
/* NULL if there are not that many. 0 is the oldest. */
struct open_call *call_queue_at(const struct call_queue *queue, size_t index);
struct open_call *call_queue_newest(const struct call_queue *queue);

/* Begins a call with the queue's `shape`. */
struct wire_message call_queue_begin(struct call_queue *queue, uint8_t kind, uint32_t tag);
struct wire_message call_queue_begin_unanswered(struct call_queue *queue);
/* A reply will come that belongs to no call. */
struct wire_message call_queue_expect(struct call_queue *queue, uint8_t kind);
/* The client has written more of the newest call. */
struct wire_message call_queue_continue(const struct call_queue *queue);

/* `code` must be no text of the server's choice. The reply's first error counts. */
void call_queue_fail(struct call_queue *queue, const char *code);
/* Ends the oldest call with `reply`. */
struct wire_message call_queue_end(struct call_queue *queue);
/* Gives up the open calls. `is_nonsense`: not for a hole, but for bytes that do not parse. */
void call_queue_abandon(struct call_queue *queue, bool is_nonsense);
/* The step that must be given before more of a read is parsed, or after all of it; or none. */
struct wire_message call_queue_due(struct call_queue *queue, const struct wire_bytes *input);
