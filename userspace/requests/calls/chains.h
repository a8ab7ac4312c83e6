/*
 * Finds the request of each database call by its root (see struct awaited_job). That request is
 * often known only once a job with the same root writes its response, so calls are held until then.
 */
#pragma once

#include "userspace/requests/calls/operation.h"

/* One allocation, with its texts. */
struct sent_call {
	struct sent_call *prev, *next;
	uint64_t id, root;
	struct operation operation; /* from its write; its owner has been charged with the wait */
	struct ended_call summary; /* without its caller */
	struct ending ending;
	uint64_t left_ns; /* when the callback of its reply ended; 0: that served others too */
	bool has_own_caller; /* the application was on the stack of its write, or awaited that job
			      */
	bool follows_reply; /* it was written in the callback of the reply before it */
	bool was_handed_on; /* and that reply was another request's, which gave the connection back
			     */
	uint64_t unqueued_ns; /* when somebody last got a connection to its target with no wait */
	char texts[];
};

/* With its caller, which is borrowed as that of caller_at(). */
struct ended_call sent_call_summary(const struct io_origin *origin, const struct sent_call *call);

struct chains;

/* Both must outlive the result. */
struct chains *chains_new(const struct io_origin *origin, const struct request_book *requests);
void chains_free(struct chains *chains);

/* Each root, as soon as a record shows it. Both accept the root 0. */
void chains_see_root(struct chains *chains, uint64_t root, uint64_t time_ns);
/* 0 if it is not known yet. */
uint64_t chains_request_of(const struct chains *chains, uint64_t root);

/* Takes over a call that has ended, and charges it to its request once that is known. */
void chains_take_call(struct chains *chains, struct sent_call *call);
/* Before the ledger sends the requests that have ended. */
void chains_look(struct chains *chains, uint64_t now_ns);
