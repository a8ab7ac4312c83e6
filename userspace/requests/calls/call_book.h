/* Sums one loop's outgoing calls by statement and caller, by request, and by route. */
#pragma once

#include "core/facts/call_event.h"
#include "userspace/requests/request.h"

/* All of it is borrowed. Its texts are valid UTF-8. */
struct ended_call {
	struct call_name name;
	uint64_t start_ns, end_ns; /* without its wait behind the call before it on a connection */
	uint64_t sent_bytes, reply_bytes;
	bool failed;
	bool is_batched; /* it went out in the same write as the call before it */
	bool is_untimed; /* it has no reply, or that was not seen */
	/* Only call_book_charge() reads the rest. */
	uint64_t request_id;
	bool is_open; /* its request ended first, at `end_ns` */
	uint64_t pool_wait_ns; /* until its request was handed the connection; 0: none was seen */
};

/* An outgoing connection, between calls. */
struct link_state {
	struct call_name last; /* only `target` is needed; the rest is NULL if no call was seen */
	uint64_t idle_ns; /* since its last byte, or since the attach; 0 if a call is out */
	bool is_silent; /* no byte since the attach */
	bool only_waits; /* all its calls had ROLE_WAIT or ROLE_UPKEEP */
	enum session_state session;
};

struct call_book;
struct request_calls;

/* Both must outlive the result. */
struct call_book *call_book_new(const struct loop_outlet *outlet,
				const struct request_book *requests);
void call_book_free(struct call_book *book);
/* The length from which the user calls I/O slow. */
void call_book_set_slow(struct call_book *book, uint64_t slow_ns);

/* Counts a call, once, when it ends. */
void call_book_add(struct call_book *book, const struct ended_call *call);
/* Tells its request of it: at most once, at any time before that request is sent. */
void call_book_charge(struct call_book *book, const struct ended_call *call);
/* Whether that request is still waiting for its answer. */
bool call_book_is_awaited(const struct call_book *book, uint64_t request_id);
/* For each call that has long been out. `end_ns` is the time of the next ledger_settle(). */
void call_book_see_open(struct call_book *book, const struct ended_call *call);
/* For each connection, once between two sendings of the sums; see ledger_sums_are_due(). */
void call_book_see_link(struct call_book *book, const struct link_state *link);

/* Adds a request's calls to its route's sums. Sends them too if `kept`, its event, is given. */
void call_book_end_request(struct call_book *book, const struct request *request,
			   const struct request_event *ended, const struct event *kept);
void call_book_send(struct call_book *book, uint64_t now_ns);

/* What a request holds of its calls. Accepts NULL. */
void request_calls_free(struct request_calls *calls);
