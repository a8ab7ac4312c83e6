/* The requests of one loop, from their arrival until they have been sent as events. */
#pragma once

#include "core/hash.h"
#include "userspace/requests/outlet.h"
#include "userspace/requests/protocols/protocol.h"

enum mark_kind {
	MARK_RUN, /* the loop worked for it */
	MARK_IO, /* it waited for `target` */
	MARK_UNANSWERED, /* it ended while `target` was still out, which it need not have awaited */
	MARK_READY, /* it waited for the loop alone */
};

/* What is known of a stretch of a request's life. */
struct time_mark {
	enum mark_kind kind;
	bool inferred;
	uint64_t start_ns, end_ns;
	char *target;
	bool unconfirmed; /* it may be another request's, and does not count */
	uint32_t follows; /* the number of the mark whose callback began this; 0: none */
};

/* An HTTP request, or a trace of the SDK's. Where both are one, they are partners. */
struct request {
	UT_hash_handle hh;
	struct request *prev, *next; /* among those that have ended */
	uint64_t id;
	unsigned int holder_cnt;

	struct trace *trace; /* NULL for an HTTP request, and once it has been sent */
	struct request *partner;
	bool partner_inferred;

	char method[METHOD_SZ]; /* empty for a trace */
	char *path, *trace_id; /* NULL until known */
	char *request_id; /* its x-request-id; NULL if that is the trace id */
	struct trace_parent parent;
	char operation[GRAPHQL_NAME_SZ]; /* of GraphQL; empty for none */
	unsigned int status;
	bool is_tls, arrival_unknown;
	uint64_t start_ns, end_ns;
	uint64_t last_async_id; /* before its first read: a timer up to this is none of its own */
	uint64_t awaited_ns; /* since when the server has owed its response; 0: it does not */
	uint64_t responded_ns; /* when that began; 0: it has not */
	bool asks_for_events; /* so its response may begin only with the first event */
	bool renews_poll; /* its client has just got a response awaited since before the attach */
	bool dropped_by_server;
	enum request_outcome outcome;
	bool has_ended, is_gone, blamed;

	ARRAY_OF(struct time_mark) marks;
	uint64_t unmarked_run_ns; /* beyond the bound on marks */
	uint64_t bridged_ns; /* between the waits that were joined there */
	struct request_calls *calls; /* NULL: none; see calls/call_book.h */
};

/* All zeroes is an empty one. */
struct request_book {
	struct request *open; /* by id, oldest first; with those that have ended */
	struct request *ended;
	struct traffic_event counts; /* since they were last sent */
};

#define OPEN_REQUESTS_MAX 100000

/* The book holds it until request_drop(). NULL, and counted as lost, if the book is full. */
struct request *request_open(struct request_book *book, uint64_t start_ns);
void request_take_head(struct request *request, const struct message_head *head);
struct request *request_find(const struct request_book *book, uint64_t id);
void request_end(struct request_book *book, struct request *request, enum request_outcome outcome,
		 uint64_t end_ns);
/* Takes it out of the book, and parts it from its partner. */
void request_drop(struct request_book *book, struct request *request);

/* Each accepts NULL. A request that is held stays readable after it has been dropped. */
struct request *request_hold(struct request *request);
void request_release(struct request *request);

/* Copies the target. Gives the mark's number, or `mark.follows` if it is not kept by itself. */
uint32_t request_mark(struct request *request, struct time_mark mark);
/* That mark has led to the request's answer, and so have those that it follows. */
void request_confirm(struct request *request, uint32_t mark_number);
/* Whether it is the only one in progress, but for its partner. */
bool request_is_alone(const struct request_book *book, const struct request *request);
void request_set_partners(struct request *http, struct request *traced, bool inferred);
/* The HTTP request that a trace belongs to; else the request itself. */
struct request *request_principal(struct request *request);
/* Its own, its partner's, or else one that is made now. */
const char *request_trace_id(struct request *request);
