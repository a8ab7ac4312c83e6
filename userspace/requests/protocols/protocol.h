/*
 * The interface of a protocol: it finds the messages in a connection's bytes. A request and its
 * response have the same id, so responses may come in any order, and one read may hold many.
 */
#pragma once

#include "core/event.h"
#include "core/facts/database.h"
#include "userspace/requests/protocols/graphql.h"
#include "userspace/requests/records.h"

#define METHOD_SZ 16
#define REQUEST_PATH_SZ 256
#define HEAD_VALUE_SZ 129
/* With more open calls, a database's connection is no longer read. */
#define DATABASE_CALLS_MAX 16384

/* Each text is printable ASCII, and empty where there was none. */
struct message_head {
	char method[METHOD_SZ];
	char path[REQUEST_PATH_SZ]; /* without scheme, host, parameters or query */
	char host[HEAD_VALUE_SZ];
	char trace_id[HEAD_VALUE_SZ]; /* from traceparent, or else x-request-id */
	char request_id[HEAD_VALUE_SZ]; /* from x-request-id */
	struct trace_parent parent;
	char operation[GRAPHQL_NAME_SZ]; /* of GraphQL; the body may give it after the head */
	unsigned int status;
	bool asks_for_events; /* it accepts only a stream of server-sent events */
};

/* One read or write. A reader uses it up. */
struct wire_bytes {
	const char *bytes;
	size_t copied_sz, sz; /* what lies beyond `copied_sz` was not seen */
	size_t tail_sz; /* but for this many last bytes, which follow the others in `bytes` */
	bool begun; /* false at first */
	size_t later_sz; /* of the same write, which the next inputs hold */
};

enum message_step {
	MESSAGE_NONE, /* the input is used up */
	MESSAGE_BEGIN, /* what may be a request starts in this input */
	MESSAGE_PART, /* bytes of a message that change nothing else */
	MESSAGE_HEAD, /* `head` is complete; an interim response is only a part */
	MESSAGE_END,
	MESSAGE_ENDED_BEFORE, /* the next message shows that this one ended with the input before */
	MESSAGE_UPGRADE, /* a response after which the connection speaks something else */
	/* In order: the rest give up all that is open; of outbound requests, the last two do. */
	MESSAGE_MALFORMED,
	MESSAGE_OTHER, /* this input starts no message */
	MESSAGE_UNSEEN, /* this input holds the start of a message that was not copied */
	MESSAGE_HTTP2, /* the connection speaks HTTP/2, which is not read from its bytes */
	MESSAGE_LOST_TRACK, /* responses can no longer be matched with requests */
};

/* With a request's MESSAGE_HEAD, in a database's protocol. */
struct database_call {
	const char *statement; /* its shape; never NULL or empty */
	enum call_role role;
	bool is_vague; /* other statements may have this shape too, as "prepared statement" */
	bool has_no_reply; /* so it ends with its write, and no other step follows */
};

enum reply_outcome {
	REPLY_OK,
	REPLY_ERROR,
	REPLY_UNSEEN, /* it was in bytes that could not be followed, or is yet to come */
};

/* With a response's MESSAGE_END, in a database's protocol. */
struct database_reply {
	enum reply_outcome outcome;
	char error[ERROR_CODE_SZ]; /* may be empty */
	uint64_t sz; /* on the wire, without TLS's framing */
	enum session_state session; /* after it */
	bool was_fetch; /* the call, which began as a ROLE_WAIT, has proved to be a ROLE_FETCH */
};

struct wire_message {
	enum message_step step;
	uint64_t id; /* 0: it belongs to no request that was seen */
	const struct message_head *head; /* borrowed until the next step */
	bool may_be_whole; /* a request whose end will not be seen */
	const struct database_call *call; /* these two in place of `head`, and borrowed likewise */
	const struct database_reply *reply;
};

/* What may end a response that has no end mark of its own. */
enum response_cutoff {
	CUTOFF_SILENCE,
	CUTOFF_MOVED_ON, /* the next request begins, or the connection closes */
	CUTOFF_CLIENT_LEFT,
};

/* Reads both directions of one connection. Its state starts as all zeroes. */
struct protocol_reader {
	size_t state_sz; /* 0: the protocol is not read on this side */
	/* Each is called until it gives MESSAGE_NONE. */
	struct wire_message (*next_request)(void *state, struct wire_bytes *input);
	struct wire_message (*next_response)(void *state, struct wire_bytes *input);
	/* May be NULL. Gives the id of the response that this ends, or 0. */
	uint64_t (*cut_off)(void *state, enum response_cutoff cutoff);
};

struct protocol {
	struct protocol_reader inbound, outbound;
	bool answers_in_order; /* so a request is not overdue while it waits for an earlier one */
	enum slow_io_kind slow_kind; /* of an outbound call */
	const char *database; /* its name in reports, such as "postgresql"; NULL if it is none */
	void (*release)(void *state); /* frees what a state owns; may be NULL */
};

/* A row of table.h. A list of them ends with the one that is assumed until another matches. */
struct protocol_row {
	const struct protocol *protocol;
	int (*starts)(__u64 word, __u64 sz); /* NULL ends the list */
};

extern const struct protocol_row all_protocols[];

/* The protocol of one connection. All zeroes: none yet. */
struct protocol_session {
	const struct protocol *protocol;
	const struct protocol_reader *reader;
	void *state;
	bool is_settled; /* no other protocol is tried; set it at the first request */
};

/* Call before the client's bytes are read. `input` is NULL where they cannot tell. */
void protocol_choose(struct protocol_session *session, const struct protocol_row *rows,
		     enum socket_side side, const struct wire_bytes *input);
/* Frees the state, and leaves all zeroes. */
void protocol_end(struct protocol_session *session);
/* After bytes were lost: the same protocol goes on as on a connection that was just found. */
void protocol_restart(struct protocol_session *session);
struct wire_bytes wire_bytes_of(const struct transfer_record *record);
/* Applies a test of table.h to the rest of the write. */
bool wire_starts(const struct wire_bytes *input, int (*starts)(__u64 word, __u64 sz));
/* Moves on by that many bytes, whether they were seen or not. */
void wire_skip(struct wire_bytes *input, size_t sz);
