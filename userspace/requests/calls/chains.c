#include "userspace/requests/calls/chains.h"

#include <stdio.h>
#include <utlist.h>

#include "core/clock.h"

#define CHAINS_MAX 16384
#define HELD_CALLS_MAX 65536
/* A chain with no request is a background job's, once it has been quiet for this long. */
#define QUIET_MAX_NS (30 * NS_PER_S)
#define POOL_WAIT_MIN_NS (100 * NS_PER_US)
#define WAIT_TEXT_SZ 160

struct chain {
	UT_hash_handle hh;
	uint64_t root;
	uint64_t born_ns; /* 0: before it was last forgotten */
	uint64_t used_ns;
	uint64_t request_id;
	bool has_answered; /* that request; else it is only proposed */
	uint64_t active_until_ns; /* by the calls that were charged */
	struct sent_call *held;
};

struct chains {
	const struct io_origin *origin;
	const struct request_book *requests;
	struct chain *by_root; /* the longest unused first */
	uint64_t newest_root;
	size_t held_cnt;
};

struct ended_call sent_call_summary(const struct io_origin *origin, const struct sent_call *call)
{
	struct ended_call summary = call->summary;

	summary.name.caller = caller_at(origin, call->operation.site).stack;
	return summary;
}

static struct sent_call *take_held(struct chains *chains, struct chain *chain)
{
	struct sent_call *call = chain->held;

	DL_DELETE(chain->held, call);
	chains->held_cnt--;
	return call;
}

static void forget(struct chains *chains, struct chain *chain)
{
	while (chain->held)
		free(take_held(chains, chain));
	HASH_DEL(chains->by_root, chain);
	free(chain);
}

void chains_free(struct chains *chains)
{
	while (chains->by_root)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		forget(chains, chains->by_root);
	free(chains);
}

static struct chain *use_chain(struct chains *chains, uint64_t root, uint64_t time_ns)
{
	struct chain *chain = hash_find(chains->by_root, root, root);

	if (chain)
		HASH_DEL(chains->by_root, chain);
	else
		chain = must_new(struct chain, .root = root,
				 .born_ns = root > chains->newest_root ? time_ns : 0);
	if (chains->by_root && HASH_COUNT(chains->by_root) == CHAINS_MAX)
		forget(chains, chains->by_root);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_ADD(hh, chains->by_root, root, sizeof(root), chain);
	chains->newest_root = MAX(chains->newest_root, root);
	chain->used_ns = time_ns;
	return chain;
}

void chains_see_root(struct chains *chains, uint64_t root, uint64_t time_ns)
{
	if (root > chains->newest_root)
		use_chain(chains, root, time_ns);
}

static struct request *find_request(const struct chains *chains, uint64_t id)
{
	struct request *request = request_find(chains->requests, id);

	return request ? request_principal(request) : NULL;
}

/*
 * A call of this chain was that request's, which counts if no response is written with its root. A
 * root that is older than the request is that of a worker, which the request only woke.
 */
static void propose(const struct chains *chains, struct chain *chain, uint64_t request_id)
{
	const struct request *request = find_request(chains, request_id);

	if (chain && request && !chain->request_id && chain->born_ns >= request->start_ns)
		chain->request_id = request->id;
}

uint64_t chains_request_of(const struct chains *chains, uint64_t root)
{
	const struct chain *chain = hash_find(chains->by_root, root, root);

	return chain ? chain->request_id : 0;
}

/* Since the last that is known of the request, but only while others had to wait as well. */
static uint64_t pool_wait_of(const struct chain *chain, const struct request *request,
			     const struct sent_call *call)
{
	uint64_t written_ns = call->operation.start_ns;
	uint64_t since_ns = MAX(MAX(request->start_ns, chain->active_until_ns), call->unqueued_ns);

	array_for_each(mark, &request->marks)
		if (mark->start_ns < written_ns && !mark->unconfirmed)
			since_ns = MAX(since_ns, mark->end_ns);
	return written_ns > since_ns + POOL_WAIT_MIN_NS ? written_ns - since_ns : 0;
}

static void mark_call(struct request *request, const struct sent_call *call, bool inferred)
{
	uint64_t ready_ns = MAX(call->ending.ready_ns, call->operation.start_ns);
	uint64_t resumed_ns = call->ending.resumed_ns;

	request_mark(request,
		     (struct time_mark){ MARK_IO, inferred, call->operation.start_ns, ready_ns,
					 .target = (char *)call->summary.name.target });
	request_mark(request,
		     (struct time_mark){ MARK_READY, inferred, ready_ns, .end_ns = resumed_ns });
	request_mark(request,
		     (struct time_mark){ MARK_RUN, true, resumed_ns, .end_ns = call->left_ns });
}

static void charge(const struct chains *chains, struct chain *chain, struct request *request,
		   const struct sent_call *call)
{
	struct ended_call summary = sent_call_summary(chains->origin, call);
	uint64_t written_ns = call->operation.start_ns;
	char text[WAIT_TEXT_SZ];

	if (written_ns < request->start_ns || (request->has_ended && written_ns > request->end_ns))
		return;
	summary.request_id = request->id;
	if (chain && call->was_handed_on)
		summary.pool_wait_ns = pool_wait_of(chain, request, call);
	if (summary.pool_wait_ns) {
		snprintf(text, sizeof(text), "a free connection to %s", summary.name.target);
		request_mark(request,
			     (struct time_mark){ MARK_IO, true, written_ns - summary.pool_wait_ns,
						 written_ns, .target = text });
	}
	/* No timer is this short, so the driver only had to wait for the loop. */
	if (chain && written_ns < chain->active_until_ns + NS_PER_MS)
		request_mark(request,
			     (struct time_mark){ MARK_READY, true, chain->active_until_ns,
						 .end_ns = written_ns - summary.pool_wait_ns });
	if (chain && !summary.is_untimed &&
	    find_request(chains, call->operation.owner.request_id) != request)
		mark_call(request, call, !chain->has_answered);
	if (chain)
		chain->active_until_ns =
			MAX(chain->active_until_ns, MAX(call->left_ns, call->ending.resumed_ns));
	call_book_charge(chains->origin->calls, &summary);
}

static void charge_held(struct chains *chains, struct chain *chain, struct request *request)
{
	while (chain->held) {
		struct sent_call *call = take_held(chains, chain);

		charge(chains, chain, request, call);
		free(call);
	}
}

/* One request's job may also write another's response, as when it ends a long poll. */
static void see_answer(void *context, uint64_t root, uint64_t request_id)
{
	struct chains *chains = context;
	struct chain *chain = hash_find(chains->by_root, root, root);
	struct request *request = find_request(chains, request_id);
	const struct request *known = chain ? find_request(chains, chain->request_id) : NULL;

	if (!chain || !request || (known && known != request && !known->has_ended))
		return;
	chain->request_id = request->id;
	chain->has_answered = true;
	charge_held(chains, chain, request);
}

struct chains *chains_new(const struct io_origin *origin, const struct request_book *requests)
{
	struct chains *chains = must_new(struct chains, origin, .requests = requests);

	attribution_set_listener(origin->attribution,
				 (struct answer_listener){ see_answer, chains });
	return chains;
}

/* The chains that have been quiet for longest make room. */
static void hold(struct chains *chains, struct chain *chain, struct sent_call *call)
{
	while (chains->held_cnt == HELD_CALLS_MAX && chains->by_root && chains->by_root != chain)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		forget(chains, chains->by_root);
	if (chains->held_cnt == HELD_CALLS_MAX)
		free(take_held(chains, chain));
	DL_APPEND(chain->held, call);
	chains->held_cnt++;
}

void chains_take_call(struct chains *chains, struct sent_call *call)
{
	const struct io_owner *owner = &call->operation.owner;
	struct chain *chain =
		call->root ? use_chain(chains, call->root, call->summary.end_ns) : NULL;
	struct request *request = io_owner_is_sure(owner) && (!chain || !owner->inferred)
					  ? find_request(chains, owner->request_id)
					  : NULL;

	if (io_owner_is_sure(owner))
		propose(chains, chain, owner->request_id);
	if (!request && chain && chain->has_answered) {
		request = find_request(chains, chain->request_id);
		/* A worker that answers one request after another has gone on to the next. */
		if (!request ||
		    (request->has_ended && call->operation.start_ns > request->end_ns)) {
			request = NULL;
			chain->request_id = 0;
			chain->has_answered = false;
		}
	}
	if (!request && chain) {
		hold(chains, chain, call);
		return;
	}
	if (request)
		charge(chains, chain, request, call);
	free(call);
}

void chains_look(struct chains *chains, uint64_t now_ns)
{
	struct chain *chain, *next;

	HASH_ITER(hh, chains->by_root, chain, next) {
		struct request *request = find_request(chains, chain->request_id);

		if (request && request->has_ended)
			charge_held(chains, chain, request);
		if (!request && (chain->request_id || now_ns > chain->used_ns + QUIET_MAX_NS))
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash */
			forget(chains, chain);
	}
}
