/*
 * Whose work the loop is doing. The SDK's switches tell for certain, and so do a sample that shows
 * the request and the callback of a request's own read. The rest is inferred: from the I/O that a
 * callback follows, and from the answer that it writes.
 *
 * The callback of one request's I/O may begin another's, as when a pool hands its connection on.
 * So while others are in progress, such a wait counts only if it leads to its owner's answer.
 */
#pragma once

#include "userspace/requests/dispatch.h"
#include "userspace/requests/request.h"
#include "userspace/requests/spans/spans.h"

/* For whom an asynchronous operation was begun. */
struct io_owner {
	uint64_t request_id; /* 0: nobody */
	uint64_t span_id;
	bool inferred;
	bool has_rivals; /* other requests were in progress */
	uint32_t follows; /* see struct time_mark */
	bool shares_callback; /* its connection carries the calls of several requests at once */
};

/* An inference is as good where there was no other request. */
static inline bool io_owner_is_sure(const struct io_owner *owner)
{
	return owner->request_id && (!owner->inferred || !owner->has_rivals);
}

struct finished_io {
	struct io_owner owner;
	const char *target;
	uint64_t start_ns;
	uint64_t ready_ns; /* the reply arrived, or the pool finished */
	uint64_t resumed_ns; /* the loop took it up */
	uint64_t queued_ns; /* its first part, in which it waited for a thread of the pool */
};

struct attribution;

/* Both must outlive the result. `spans` may be NULL if no trace will run. */
struct attribution *attribution_new(struct request_book *book, struct spans *spans);
void attribution_free(struct attribution *attribution);

/* Hears of each answer whose job has a root; see struct awaited_job. */
struct answer_listener {
	void (*see)(void *context, uint64_t root, uint64_t request_id);
	void *context;
};

void attribution_set_listener(struct attribution *attribution, struct answer_listener listener);

/* Each call on a socket, before anything else hears of it. */
void attribution_see_transfer(struct attribution *attribution,
			      const struct transfer_record *record);
/* The callback of the last read goes on for this request. */
void attribution_read_for(struct attribution *attribution, struct request *request);
/* Node hands JavaScript a frame of HTTP/2, which is this request's. NULL: nobody's. */
void attribution_begin_callback(struct attribution *attribution, struct request *request,
				uint64_t now_ns);
/* Who makes the write that comes next. */
void attribution_see_writer(struct attribution *attribution, struct stack stack);
/* JavaScript has written a part of this request's answer. */
void attribution_answer(struct attribution *attribution, struct request *request,
			const struct transfer_record *record);
void attribution_see_sample(struct attribution *attribution, const struct callback_sample *sample);
void attribution_see_dispatch(struct attribution *attribution,
			      const struct dispatch_record *record);
void attribution_see_wait(struct attribution *attribution, const struct event *wait);
/* A sample or a wait up to that time shows that the work is of no one request. */
void attribution_see_shared_work(struct attribution *attribution, uint64_t start_ns,
				 uint64_t end_ns);
/* Or it shows whose work it is; NULL: not a followed request's. */
void attribution_see_work(struct attribution *attribution, struct request *request, uint64_t turn,
			  uint64_t start_ns, uint64_t end_ns);

/* A trace of the SDK's has begun, or runs from now on; NULL: none does. */
void attribution_begin_trace(struct attribution *attribution, struct request *traced);
void attribution_switch(struct attribution *attribution, struct request *traced, uint64_t time_ns);

/* For each asynchronous operation: when it is begun, and when its callback is about to run. */
struct io_owner attribution_owner_at(struct attribution *attribution, uint64_t time_ns,
				     uint64_t js_entry_sp);
void attribution_resume(struct attribution *attribution, const struct finished_io *io);
/* For one that no callback follows, since it was given up. */
void attribution_give_up(struct attribution *attribution, const struct finished_io *io);
/* For one that is open. If its request has ended, that is charged with it, and true is returned. */
bool attribution_see_unanswered(struct attribution *attribution, struct finished_io io);

/* Whether the callback of the last read still runs, as far as is known. */
bool attribution_in_callback(const struct attribution *attribution);
/* Whether the loop may still be working for it. */
bool attribution_is_running(const struct attribution *attribution, const struct request *request);
/* Ends whatever runs. */
void attribution_stop(struct attribution *attribution, uint64_t time_ns);

#define LONG_RUN_CNT 128
#define SHARES_MAX (LONG_RUN_CNT + 1)

struct run_share {
	struct request *request;
	uint64_t ns, inferred_ns;
};

/* The requests that ran for long between those times. Returns how many. */
size_t attribution_shares(const struct attribution *attribution, uint64_t start_ns, uint64_t end_ns,
			  struct run_share out[SHARES_MAX]);
