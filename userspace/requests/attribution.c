/* Decides which request the loop is working for. attribution.h has the rules. */
#include "userspace/requests/attribution.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/text.h"

/* A little over the slowest tick. What lasts longer unseen is not taken to be the same callback. */
#define UNSEEN_MAX_NS (12 * NS_PER_MS)
/* Captures come with a dispatch_record only once the turn has grown long. */
#define BEFORE_FIRST_CAPTURE_NS (20 * NS_PER_MS)
/* libuv's poll has a frame of 12 KB, and timers and immediates run above that. */
#define POLL_FRAME_MARGIN_SZ 4096
#define LONG_RUN_NS NS_PER_MS
#define LONG_RUN_GAP_NS (100 * NS_PER_US)
#define RECENT_REQUESTS_MAX 4096
#define TARGET_SZ 320
#define WOKEN_MAX 8

enum certainty {
	CERTAIN,
	INFERRED,
	DOUBTFUL, /* inferred from what was inferred: a pool hands its connections on */
};

struct request_run {
	struct request *request; /* held */
	uint64_t start_ns, end_ns;
	enum certainty certainty;
};

/* A callback that the loop's poll has called. */
struct poll_callback {
	bool is_open;
	struct request *request; /* held; NULL: nobody's */
	enum certainty certainty;
	uint64_t seen_ns; /* the last sign that it still ran */
	struct finished_io io; /* what it follows; no target: nothing */
	uint32_t io_mark; /* of that, among the marks of `request` */
	struct io_owner woken[WOKEN_MAX]; /* the first traces that ran in it */
	size_t woken_cnt;
};

struct attribution {
	struct request_book *book;
	struct spans *spans;
	struct answer_listener listener;
	struct request *traced; /* held */
	struct poll_callback callback;
	char io_target[TARGET_SZ];
	uint64_t run_since_ns;
	uint64_t accounted_ns; /* what lies before has an owner, or was another callback */
	uint64_t read_sp;
	struct dispatches dispatches;
	struct request_run long_runs[LONG_RUN_CNT]; /* the latest may be short */
	size_t latest_run;
	struct request_run *guess; /* the last run that was attributed only by who got a response */
	uint32_t guess_mark;
	struct {
		uint64_t request_id, turn, end_ns;
	} shown; /* by the last sample that was read */
};

struct attribution *attribution_new(struct request_book *book, struct spans *spans)
{
	return must_new(struct attribution, book, .spans = spans);
}

void attribution_free(struct attribution *attribution)
{
	request_release(attribution->traced);
	request_release(attribution->callback.request);
	for (size_t i = 0; i < LONG_RUN_CNT; i++)
		request_release(attribution->long_runs[i].request);
	free(attribution);
}

void attribution_set_listener(struct attribution *attribution, struct answer_listener listener)
{
	attribution->listener = listener;
}

static void replace_held(struct request **place, struct request *request)
{
	request_hold(request);
	request_release(*place);
	*place = request;
}

/* Records that the loop worked for a request. Returns the number of the new mark, or 0. */
static uint32_t add_run(struct attribution *attribution, struct request_run run)
{
	struct request_run *latest = &attribution->long_runs[attribution->latest_run];

	if (!run.request || run.end_ns <= run.start_ns)
		return 0;
	attribution->accounted_ns = MAX(attribution->accounted_ns, run.end_ns);

	uint32_t mark =
		request_mark(run.request, (struct time_mark){ MARK_RUN, run.certainty != CERTAIN,
							      run.start_ns, .end_ns = run.end_ns });

	if (latest->request == run.request && latest->certainty == run.certainty &&
	    run.start_ns - latest->end_ns <= LONG_RUN_GAP_NS) {
		latest->end_ns = run.end_ns;
		return mark;
	}
	if (latest->end_ns - latest->start_ns >= LONG_RUN_NS) {
		attribution->latest_run = (attribution->latest_run + 1) % LONG_RUN_CNT;
		latest = &attribution->long_runs[attribution->latest_run];
	}
	if (latest == attribution->guess)
		attribution->guess = NULL;
	replace_held(&latest->request, run.request);
	*latest = run;
	return mark;
}

/* The run that is in progress. The result does not hold its request. */
static struct request_run open_run(const struct attribution *attribution, uint64_t now_ns)
{
	const struct poll_callback *callback = &attribution->callback;

	if (attribution->traced)
		return (struct request_run){ attribution->traced, attribution->run_since_ns, now_ns,
					     CERTAIN };
	return (struct request_run){ callback->request, attribution->run_since_ns,
				     now_ns > callback->seen_ns + UNSEEN_MAX_NS ? callback->seen_ns
										: now_ns,
				     callback->certainty };
}

static void end_run(struct attribution *attribution, uint64_t now_ns)
{
	add_run(attribution, open_run(attribution, now_ns));
	attribution->run_since_ns = MAX(attribution->run_since_ns, now_ns);
}

/* Charges the I/O to `request`, as surely as `as` says. Returns the number of its last mark. */
static uint32_t charge_io(struct attribution *attribution, const struct finished_io *io,
			  enum mark_kind kind, struct request *request, struct io_owner as)
{
	struct time_mark stages[] = {
		{ kind, .end_ns = io->start_ns + io->queued_ns,
		  .target = "a free thread of libuv's pool" },
		{ kind, .end_ns = io->ready_ns, .target = (char *)io->target },
		{ MARK_READY, .end_ns = io->resumed_ns },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
		stages[i].start_ns = i ? stages[i - 1].end_ns : io->start_ns;
		stages[i].inferred = as.inferred || kind == MARK_UNANSWERED;
		stages[i].unconfirmed = as.inferred && as.has_rivals;
		stages[i].follows = as.follows;
		as.follows = request_mark(request, stages[i]);
	}
	if (as.span_id)
		spans_add_io_wait(attribution->spans, as.span_id, io->start_ns, io->ready_ns);
	return as.follows;
}

static void end_callback(struct attribution *attribution, uint64_t now_ns)
{
	struct poll_callback *callback = &attribution->callback;

	if (!callback->is_open)
		return;
	if (!attribution->traced)
		end_run(attribution, now_ns);
	request_release(callback->request);
	*callback = (struct poll_callback){ 0 };
}

static void begin_callback(struct attribution *attribution, uint64_t now_ns)
{
	end_callback(attribution, now_ns);
	attribution->callback = (struct poll_callback){ .is_open = true, .seen_ns = now_ns };
	attribution->accounted_ns = MAX(attribution->accounted_ns, now_ns);
	attribution->dispatches.since_ns = 0;
	if (!attribution->traced)
		attribution->run_since_ns = now_ns;
}

/* JavaScript was entered at this height of the stack; 0 if none ran. */
static void see_entry(struct attribution *attribution, uint64_t now_ns, uint64_t js_entry_sp)
{
	struct poll_callback *callback = &attribution->callback;

	if (js_entry_sp > attribution->read_sp + POLL_FRAME_MARGIN_SZ)
		end_callback(attribution, MIN(now_ns, callback->seen_ns + LONG_RUN_NS / 4));
	else if (js_entry_sp || now_ns <= callback->seen_ns + UNSEEN_MAX_NS)
		callback->seen_ns = MAX(callback->seen_ns, now_ns);
}

void attribution_see_transfer(struct attribution *attribution, const struct transfer_record *record)
{
	uint64_t now_ns = record->header.time_ns;

	if (record->call == TRANSFER_NONE) {
		end_callback(attribution, now_ns);
	} else if (record->call == TRANSFER_READ && !record->js_entry_sp) {
		attribution->read_sp = record->sp;
		begin_callback(attribution, now_ns);
	} else if (record->call == TRANSFER_WRITE && record->js_entry_sp) {
		see_entry(attribution, now_ns, record->js_entry_sp);
	}
}

void attribution_read_for(struct attribution *attribution, struct request *request)
{
	struct poll_callback *callback = &attribution->callback;

	if (!callback->is_open || callback->request == request)
		return;
	/* When several requests share a read, only their responses tell whose work follows. */
	if (callback->request)
		callback->certainty = DOUBTFUL;
	else
		callback->request = request_hold(request);
}

void attribution_begin_callback(struct attribution *attribution, struct request *request,
				uint64_t now_ns)
{
	begin_callback(attribution, now_ns);
	attribution_read_for(attribution, request);
}

/* An answer is written within its own trace, unless a background job writes it. */
static void learn_partner(struct request *http, struct request *traced)
{
	if (http->partner == traced)
		request_set_partners(http, traced, false);
	else if ((!traced->partner || traced->partner_inferred) && !traced->is_gone &&
		 (!http->partner || http->partner_inferred) && traced->start_ns >= http->start_ns)
		request_set_partners(http, traced, true);
}

/* The span in which the callback first ran this request's trace; 0 if it did not. */
static uint64_t woken_span(const struct poll_callback *callback, const struct request *request)
{
	for (size_t i = 0; request->partner && i < callback->woken_cnt; i++)
		if (callback->woken[i].request_id == request->partner->id)
			return callback->woken[i].span_id;
	return 0;
}

void attribution_see_writer(struct attribution *attribution, struct stack stack)
{
	dispatches_see_writer(&attribution->dispatches, stack);
}

/* One callback may serve several requests, by a promise or a connection that they share. */
static bool may_take_callback(const struct dispatches *dispatches, const struct request *request)
{
	return !dispatches->since_ns || (!request->partner && dispatches->writer == WRITER_SAME);
}

/*
 * A timer or an immediate has worked for long, and now answers. That work is not the request's if
 * the SDK saw it outside the trace, if the timer is older than the request, or if another function
 * answers. If it answers two requests, it cannot be told whose it was.
 */
static void guess_by_answer(struct attribution *attribution, struct request *request,
			    const struct transfer_record *record)
{
	struct dispatches *dispatches = &attribution->dispatches;
	uint64_t now_ns = record->header.time_ns;
	uint64_t since_ns = dispatches_writer_since(dispatches, now_ns);
	struct request_run *guess = attribution->guess;

	if (!since_ns)
		return;
	if (guess && guess->request != request && guess->end_ns >= dispatches->callers_since_ns) {
		guess->certainty = DOUBTFUL;
		if (attribution->guess_mark)
			guess->request->marks.items[attribution->guess_mark - 1].unconfirmed = true;
	}
	if (dispatches->has_written)
		return;
	dispatches->has_written = true;
	attribution->guess = NULL;

	struct request_run run = { request,
				   MAX(MAX(attribution->accounted_ns, record->turn_start_ns),
				       since_ns - BEFORE_FIRST_CAPTURE_NS),
				   now_ns, INFERRED };

	if (request->partner || dispatches->writer == WRITER_OTHER || run.start_ns >= run.end_ns ||
	    (dispatches->latest.async_id && dispatches->latest.async_id <= request->last_async_id))
		return;
	attribution->guess_mark = add_run(attribution, run);
	attribution->guess = &attribution->long_runs[attribution->latest_run];
}

void attribution_answer(struct attribution *attribution, struct request *request,
			const struct transfer_record *record)
{
	struct poll_callback *callback = &attribution->callback;
	uint64_t now_ns = record->header.time_ns;

	if (record->root && attribution->listener.see)
		attribution->listener.see(attribution->listener.context, record->root, request->id);
	if (attribution->traced)
		learn_partner(request, attribution->traced);

	bool is_owner = callback->request && request_principal(callback->request) == request;

	if (is_owner)
		request_confirm(callback->request, callback->io_mark);
	if (callback->io.target && (!is_owner || callback->io.owner.inferred))
		charge_io(attribution, &callback->io, MARK_IO, request,
			  (struct io_owner){ .span_id = woken_span(callback, request),
					     .inferred = true });
	if (attribution->traced || (callback->request && callback->certainty == CERTAIN))
		return;
	if (callback->io.target || callback->request) {
		if (!is_owner || callback->request->trace)
			callback->io_mark = 0;
		replace_held(&callback->request,
			     is_owner || may_take_callback(&attribution->dispatches, request)
				     ? request
				     : NULL);
		callback->certainty = INFERRED;
		if (!is_owner)
			attribution->run_since_ns =
				MAX(attribution->run_since_ns, attribution->accounted_ns);
		end_run(attribution, now_ns);
		replace_held(&callback->request, request);
		callback->certainty = DOUBTFUL;
		attribution->dispatches.since_ns = 0;
	} else {
		guess_by_answer(attribution, request, record);
	}
	attribution->accounted_ns = MAX(attribution->accounted_ns, now_ns);
}

void attribution_see_sample(struct attribution *attribution, const struct callback_sample *sample)
{
	see_entry(attribution, sample->time_ns, sample->js_entry_sp);
	attribution->dispatches.latest = *sample;
}

void attribution_see_dispatch(struct attribution *attribution, const struct dispatch_record *record)
{
	struct dispatches *dispatches = &attribution->dispatches;
	uint64_t since_ns = dispatches->since_ns, seen_ns = dispatches->seen.header.time_ns;

	dispatches_take_record(dispatches, record);
	if (since_ns && dispatches->since_ns != since_ns)
		attribution->accounted_ns = MAX(attribution->accounted_ns, seen_ns);
}

/* A sleep with no stack may lie in a later callback. */
void attribution_see_wait(struct attribution *attribution, const struct event *wait)
{
	struct poll_callback *callback = &attribution->callback;

	if ((wait->wait.activity.stack.cnt || wait->wait.reason != WAIT_SLEEP) &&
	    wait->time_ns - wait->wait.duration_ns <= callback->seen_ns + UNSEEN_MAX_NS)
		callback->seen_ns = MAX(callback->seen_ns, wait->time_ns);
}

void attribution_see_shared_work(struct attribution *attribution, uint64_t start_ns,
				 uint64_t end_ns)
{
	attribution->shown.request_id = 0;
	if (attribution->traced)
		return;
	end_run(attribution, start_ns);
	attribution->callback.certainty = DOUBTFUL;
	attribution->run_since_ns = MAX(attribution->run_since_ns, end_ns);
	attribution->accounted_ns = MAX(attribution->accounted_ns, end_ns);
}

void attribution_see_work(struct attribution *attribution, struct request *request, uint64_t turn,
			  uint64_t start_ns, uint64_t end_ns)
{
	struct poll_callback *callback = &attribution->callback;
	bool is_callbacks = callback->request && request_principal(callback->request) == request;

	/* Between two samples of one request, the thread only waited for a CPU. */
	if (request && attribution->shown.request_id == request->id &&
	    attribution->shown.turn == turn)
		start_ns = attribution->shown.end_ns;
	attribution->shown =
		(__typeof__(attribution->shown)){ request ? request->id : 0, turn, end_ns };
	if (!request || attribution->traced || (is_callbacks && callback->certainty == CERTAIN))
		return;
	start_ns = MAX(start_ns, MAX(attribution->accounted_ns, attribution->run_since_ns));
	end_run(attribution, start_ns);
	add_run(attribution, (struct request_run){ request, start_ns, end_ns, CERTAIN });
	attribution->run_since_ns = MAX(attribution->run_since_ns, end_ns);
	/* The callback has resumed another request, so the rest of it may be anybody's. */
	if (!is_callbacks)
		callback->certainty = DOUBTFUL;
}

/* One trace may make several requests, so only one that has no partner counts. */
static struct request *request_with_id(const struct request *newest, const char *trace_id)
{
	struct request *request = newest->hh.prev;

	for (int i = 0; request && i < RECENT_REQUESTS_MAX; i++, request = request->hh.prev)
		if (!request->trace && !request->partner && !request->has_ended &&
		    text_equals(request->trace_id, trace_id))
			return request;
	return NULL;
}

void attribution_begin_trace(struct attribution *attribution, struct request *traced)
{
	const struct poll_callback *callback = &attribution->callback;
	struct request *reader = callback->io.target ? NULL : callback->request;

	if (reader && (reader->partner || reader->has_ended || reader->is_gone))
		reader = NULL;

	struct request *named = reader && text_equals(reader->trace_id, traced->trace_id) ? reader
				: traced->trace_id && (!reader || reader->trace_id)
					? request_with_id(traced, traced->trace_id)
					: NULL;

	if (named || reader)
		request_set_partners(named ?: reader, traced, !named);
}

void attribution_switch(struct attribution *attribution, struct request *traced, uint64_t time_ns)
{
	struct poll_callback *callback = &attribution->callback;

	end_run(attribution, time_ns);
	replace_held(&attribution->traced, traced);
	if (traced && callback->io.target && callback->woken_cnt < WOKEN_MAX)
		callback->woken[callback->woken_cnt++] =
			(struct io_owner){ traced->id,
					   .span_id = spans_current_id(attribution->spans) };
}

struct io_owner attribution_owner_at(struct attribution *attribution, uint64_t time_ns,
				     uint64_t js_entry_sp)
{
	const struct poll_callback *callback = &attribution->callback;

	see_entry(attribution, time_ns, js_entry_sp);
	if (attribution->traced)
		return (struct io_owner){
			attribution->traced->id, spans_calling_id(attribution->spans),
			.has_rivals = !request_is_alone(attribution->book, attribution->traced)
		};
	if (!callback->request)
		return (struct io_owner){ 0 };
	/* Native code goes on with the same operation, as TLS does after its handshake. */
	if (!js_entry_sp && callback->io.owner.span_id &&
	    callback->io.owner.request_id == callback->request->id)
		return callback->io.owner;
	return (struct io_owner){ callback->request->id, 0, callback->certainty != CERTAIN,
				  !request_is_alone(attribution->book, callback->request),
				  .follows = callback->io_mark };
}

void attribution_resume(struct attribution *attribution, const struct finished_io *io)
{
	struct poll_callback *callback = &attribution->callback;

	begin_callback(attribution, io->resumed_ns);
	snprintf(attribution->io_target, TARGET_SZ, "%s", io->target ?: "unknown");
	callback->io = *io;
	callback->io.target = attribution->io_target;
	callback->request = request_hold(request_find(attribution->book, io->owner.request_id));
	callback->certainty = io->owner.inferred ? DOUBTFUL : INFERRED;
	if (callback->request)
		callback->io_mark = charge_io(attribution, &callback->io, MARK_IO,
					      callback->request, io->owner);
	if (io->owner.shares_callback)
		replace_held(&callback->request, NULL);
}

void attribution_give_up(struct attribution *attribution, const struct finished_io *io)
{
	struct request *owner = request_find(attribution->book, io->owner.request_id);

	if (owner)
		charge_io(attribution, io, MARK_IO, owner, io->owner);
}

bool attribution_see_unanswered(struct attribution *attribution, struct finished_io io)
{
	struct request *owner = request_find(attribution->book, io.owner.request_id);

	if (!owner || !request_principal(owner)->has_ended)
		return false;
	io.ready_ns = request_principal(owner)->end_ns;
	charge_io(attribution, &io, MARK_UNANSWERED, owner, io.owner);
	return true;
}

bool attribution_in_callback(const struct attribution *attribution)
{
	return attribution->callback.is_open;
}

bool attribution_is_running(const struct attribution *attribution, const struct request *request)
{
	return attribution->callback.request == request || attribution->traced == request;
}

void attribution_stop(struct attribution *attribution, uint64_t time_ns)
{
	attribution_switch(attribution, NULL, time_ns);
	end_callback(attribution, time_ns);
}

static void add_share(struct run_share *shares, size_t *cnt, struct request_run run)
{
	struct request *request = request_principal(run.request);
	uint64_t ns = run.end_ns - run.start_ns;
	struct run_share *share = shares;

	while (share < shares + *cnt && share->request != request)
		share++;
	if (share == shares + *cnt)
		shares[(*cnt)++] = (struct run_share){ .request = request };
	share->ns += ns;
	if (run.certainty != CERTAIN || (request != run.request && request->partner_inferred))
		share->inferred_ns += ns;
}

size_t attribution_shares(const struct attribution *attribution, uint64_t start_ns, uint64_t end_ns,
			  struct run_share out[SHARES_MAX])
{
	size_t cnt = 0;

	for (size_t i = 0; i <= LONG_RUN_CNT; i++) {
		struct request_run run = i < LONG_RUN_CNT ? attribution->long_runs[i]
							  : open_run(attribution, end_ns);

		run.start_ns = MAX(run.start_ns, start_ns);
		run.end_ns = MIN(run.end_ns, end_ns);
		if (run.request && run.certainty != DOUBTFUL && run.start_ns < run.end_ns)
			add_share(out, &cnt, run);
	}
	return cnt;
}
