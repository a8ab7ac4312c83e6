/*
 * A call's line and root come from its write, if the application was on that stack or awaited that
 * job. Otherwise they come from the job that its reply queues. Replies and jobs are paired in
 * order, and only where there are as many of each.
 */
#include "userspace/requests/calls/database.h"

#include <stdio.h>
#include <utlist.h>

#include "core/clock.h"

#define JOB_RUNS_MAX 3
#define TARGET_CNT 64
/* What lasts longer with no system call need not be the same callback. */
#define CALLBACK_MAX_NS (12 * NS_PER_MS)

/* The jobs that V8 found in its queue, at one time. */
struct job_run {
	struct awaited_job jobs[QUEUED_JOBS_MAX];
	size_t cnt;
	uint64_t taker_root; /* of the one that then wrote to the same connection */
};

/* The callback of a read from a database. */
struct reply_callback {
	struct database_link *link; /* NULL: none runs */
	uint64_t read_ns;
	struct sent_call *ended;
	size_t reply_cnt; /* with those to calls that were not seen */
	struct job_run runs[JOB_RUNS_MAX];
	size_t run_cnt;
};

struct databases {
	const struct io_origin *origin;
	struct request_book *requests;
	struct chains *chains;
	struct reply_callback callback;
	uint64_t jobs_wanted_ns;
	uint64_t unqueued_ns[TARGET_CNT]; /* by a hash of the target; see struct sent_call */
};

struct database_link {
	struct databases *databases;
	struct protocol_session *session;
	const char *peer;
	uint64_t opener_id;
	uint64_t *unqueued_ns;
	uint64_t lost_cnt;
	struct sent_call *open; /* oldest first */
	uint64_t replied_ns, used_ns;
	uint64_t last_root;
	uint64_t last_site; /* this and the next two of its last call that was no upkeep */
	char last_statement[STATEMENT_SZ];
	enum call_role last_role;
	bool is_shared; /* it has had several calls out at once, so nobody waits to be lent it */
	bool is_flawed; /* some of its calls could not be read */
	bool has_worked; /* on a call that was neither upkeep nor a wait */
	enum session_state state;
	struct sent_call written; /* what the calls of the last write have in common */
};

struct databases *databases_new(const struct io_origin *origin, struct request_book *requests)
{
	return must_new(struct databases, origin, requests, .chains = chains_new(origin, requests));
}

void databases_free(struct databases *databases)
{
	chains_free(databases->chains);
	free(databases);
}

static bool is_work(enum call_role role)
{
	return role != ROLE_UPKEEP && role != ROLE_WAIT;
}

static void report_if_slow(const struct io_origin *origin, const struct sent_call *call,
			   struct ending ending, struct slow_io_event draft)
{
	struct operation own = { call->summary.start_ns, .owner = call->operation.owner,
				 .site = call->operation.site };

	draft.kind = SLOW_IO_REPLY;
	draft.target = call->summary.name.target;
	draft.method = call->summary.name.statement;
	if (call->summary.name.role != ROLE_WAIT && !call->summary.is_untimed &&
	    operation_is_slow(origin, &own, ending))
		operation_report(origin, &own, ending, draft);
}

/* Counts a call that is in no list, and gives it away. */
static void finish(struct database_link *link, struct sent_call *call, const char *error)
{
	const struct io_origin *origin = link->databases->origin;
	struct ended_call summary = sent_call_summary(origin, call);

	call_book_add(origin->calls, &summary);
	report_if_slow(origin, call, call->ending, (struct slow_io_event){ .error = error });
	call->was_handed_on =
		call->follows_reply && link->last_root && call->root != link->last_root;
	link->last_root = call->root;
	if (summary.name.role != ROLE_UPKEEP) {
		link->last_site = call->operation.site;
		link->last_role = summary.name.role;
		snprintf(link->last_statement, STATEMENT_SZ, "%s", summary.name.statement);
	}
	if (call->summary.is_open)
		free(call);
	else
		chains_take_call(link->databases->chains, call);
}

/* A pool may give the connection to the next in line, whose job is then no reply's. */
static void drop_taker(struct job_run *run, const struct sent_call *call)
{
	size_t cnt = 0;

	if (call->next || call->has_own_caller || !run->taker_root || run->taker_root == call->root)
		return;
	for (size_t i = 0; i < run->cnt; i++)
		if (run->jobs[i].root != run->taker_root)
			run->jobs[cnt++] = run->jobs[i];
	run->cnt = cnt;
}

/* Of several, those whose writes showed their roots are a check on the order. */
static bool pairs_up(const struct reply_callback *callback, const struct job_run *run)
{
	size_t cnt = 0;

	for (const struct sent_call *call = callback->ended; call; call = call->next, cnt++)
		if (cnt == run->cnt || (run->cnt > 1 && call->has_own_caller && call->root &&
					call->root != run->jobs[cnt].root))
			return false;
	return cnt == run->cnt && cnt == callback->reply_cnt;
}

/* Returns whether the application awaits that job. */
static bool take_job(const struct io_origin *origin, struct sent_call *call, struct awaited_job job)
{
	bool is_awaited = caller_is_of_application(caller_at(origin, job.site));

	/* With another root, the write was made in passing by another request's job. */
	if (is_awaited && (!call->has_own_caller || (call->root && call->root != job.root)))
		call->operation.site = job.site;
	if (is_awaited || (!call->has_own_caller && job.root))
		call->root = job.root;
	return is_awaited;
}

/* A later run counts only while the replies have reached no further than the driver's own jobs. */
static void pair_with_jobs(const struct io_origin *origin, struct reply_callback *callback)
{
	bool is_awaited = false;

	for (size_t i = 0; callback->ended && i < callback->run_cnt && !is_awaited; i++) {
		struct job_run *run = &callback->runs[i];
		const struct awaited_job *job = run->jobs;

		drop_taker(run, callback->ended);
		if (!pairs_up(callback, run))
			return;
		for (struct sent_call *call = callback->ended; call; call = call->next)
			is_awaited |= take_job(origin, call, *job++);
	}
}

void databases_end_callback(struct databases *databases, uint64_t time_ns)
{
	struct reply_callback *callback = &databases->callback;

	if (!callback->link)
		return;
	pair_with_jobs(databases->origin, callback);
	while (callback->ended) {
		struct sent_call *call = callback->ended;

		DL_DELETE(callback->ended, call);
		if (callback->reply_cnt == 1 && time_ns <= callback->read_ns + CALLBACK_MAX_NS)
			call->left_ns = time_ns;
		finish(callback->link, call, NULL);
	}
	callback->link = NULL;
	callback->reply_cnt = callback->run_cnt = 0;
}

void databases_take_jobs(struct databases *databases, const struct jobs_record *record)
{
	struct reply_callback *callback = &databases->callback;
	size_t cnt = record->cnt <= QUEUED_JOBS_MAX ? record->cnt : 0;

	for (size_t i = 0; i < cnt; i++)
		chains_see_root(databases->chains, record->jobs[i].root, record->header.time_ns);
	if (!callback->link || callback->run_cnt == JOB_RUNS_MAX)
		return;

	struct job_run *run = &callback->runs[callback->run_cnt++];

	memcpy(run->jobs, record->jobs, cnt * sizeof(run->jobs[0]));
	run->cnt = cnt;
	run->taker_root = 0;
}

void databases_look(struct databases *databases, struct call_look look)
{
	if (look.is_last || look.now_ns > databases->callback.read_ns + CALLBACK_MAX_NS)
		databases_end_callback(databases, UINT64_MAX);
	chains_look(databases->chains, look.now_ns);
}

uint64_t databases_jobs_wanted_ns(const struct databases *databases)
{
	return databases->jobs_wanted_ns;
}

struct database_link *database_link_new(struct databases *databases,
					struct protocol_session *session, const char *peer,
					uint64_t opener_id)
{
	return must_new(struct database_link, databases, session, peer, opener_id,
			.unqueued_ns =
				&databases->unqueued_ns[fingerprint_text(0, peer) % TARGET_CNT]);
}

static void drop_open_calls(struct database_link *link)
{
	while (link->open) {
		struct sent_call *call = link->open;

		DL_DELETE(link->open, call);
		call->summary.is_untimed = true;
		finish(link, call, NULL);
	}
}

void database_link_free(struct database_link *link)
{
	if (!link)
		return;
	if (link->databases->callback.link == link)
		databases_end_callback(link->databases, UINT64_MAX);
	drop_open_calls(link);
	free(link);
}

static void see_transfer(struct database_link *link, const struct transfer_record *record)
{
	if (link->used_ns && record->lost_cnt != link->lost_cnt) {
		drop_open_calls(link);
		protocol_restart(link->session);
	}
	link->lost_cnt = record->lost_cnt;
	link->used_ns = record->header.time_ns;
}

/*
 * The callback, or the SDK's trace, may be that of whoever had the connection before. Where roots
 * are seen, they tell better than an inference.
 */
static bool may_be_for_another(const struct database_link *link, struct caller caller)
{
	const struct sent_call *written = &link->written;
	const struct io_owner *owner = &written->operation.owner;

	if (!owner->has_rivals)
		return false;
	if (owner->inferred)
		return caller.hands_on || link->last_root || written->root;
	return owner->span_id && !written->has_own_caller &&
	       (caller.hands_on || link->databases->callback.link == link || link->open);
}

/* Notes whose write this is. */
static void begin_write(struct database_link *link, const struct transfer_record *record)
{
	struct databases *databases = link->databases;
	struct reply_callback *callback = &databases->callback;
	struct caller caller = caller_at(databases->origin, record->site);
	struct sent_call *written = &link->written;
	uint64_t now_ns = record->header.time_ns;

	*written = (struct sent_call){
		.root = caller.hands_on ? 0 : record->root,
		.operation =
			operation_begin(databases->origin, now_ns,
					(struct beginning){ record->site, record->js_entry_sp }),
		.has_own_caller = caller_is_of_application(caller) && !caller.hands_on,
		.unqueued_ns = *link->unqueued_ns,
	};
	written->follows_reply = callback->link == link && !link->is_shared && !link->open &&
				 attribution_in_callback(databases->origin->attribution);
	chains_see_root(databases->chains, record->root, now_ns);
	if (callback->link == link && callback->run_cnt)
		callback->runs[callback->run_cnt - 1].taker_root = written->root;
	if (callback->link != link && (!written->root || written->root != link->last_root))
		*link->unqueued_ns = now_ns;
	if (may_be_for_another(link, caller))
		written->operation.owner = (struct io_owner){ 0 };
}

static void begin_call(struct database_link *link, struct wire_message message, uint64_t now_ns)
{
	const struct database_call *asked = message.call;
	size_t statement_sz = strlen(asked->statement) + 1, peer_sz = strlen(link->peer) + 1;
	struct sent_call *call = must_realloc(NULL, 1, sizeof(*call) + statement_sz + peer_sz);
	struct io_owner *next_owner = &link->written.operation.owner;

	*call = link->written;
	call->id = message.id;
	call->summary.name = (struct call_name){
		link->session->protocol->database,
		memcpy(call->texts + statement_sz, link->peer, peer_sz),
		memcpy(call->texts, asked->statement, statement_sz),
		asked->role,
		.is_database = true,
		.is_vague = asked->is_vague,
	};
	call->summary.start_ns = call->summary.end_ns = call->operation.start_ns = now_ns;
	call->summary.is_untimed = asked->has_no_reply;
	/* Nobody else is served before the handshake is over. */
	if (asked->role == ROLE_UPKEEP && !link->has_worked &&
	    call->operation.owner.request_id == link->opener_id)
		call->operation.owner.has_rivals = false;
	link->written.summary.is_batched = true;
	link->written.follows_reply = false;
	/* A driver that writes later does so in the trace of the first who asked. */
	if (next_owner->span_id && next_owner->has_rivals && !call->has_own_caller)
		*next_owner = (struct io_owner){ 0 };
	link->is_shared |= link->open && is_work(asked->role);
	link->has_worked |= is_work(asked->role);
	if (!call->has_own_caller && is_work(asked->role))
		link->databases->jobs_wanted_ns = now_ns;
	if (asked->has_no_reply)
		finish(link, call, NULL);
	else
		DL_APPEND(link->open, call);
}

/* Returns whether the connection can be read on. */
static bool check_step(struct database_link *link, enum message_step step)
{
	if (step != MESSAGE_MALFORMED && step != MESSAGE_UNSEEN)
		return true;
	link->databases->requests->counts.malformed_cnt += !link->is_flawed;
	link->is_flawed = true;
	return step != MESSAGE_MALFORMED;
}

bool database_link_write(struct database_link *link, const struct transfer_record *record)
{
	const struct protocol_session *session = link->session;
	struct wire_bytes input = wire_bytes_of(record);
	uint64_t now_ns = record->header.time_ns, cnt = 0;
	struct wire_message message;

	see_transfer(link, record);
	if (record->call == TRANSFER_WRITE)
		begin_write(link, record);
	while ((message = session->reader->next_request(session->state, &input)).step) {
		struct sent_call *last = link->open ? link->open->prev : NULL;

		if (!check_step(link, message.step))
			return false;
		if (message.step == MESSAGE_HEAD) {
			begin_call(link, message, now_ns);
			cnt += !message.call->has_no_reply;
		} else if (last && last->id == message.id) {
			last->summary.start_ns = last->operation.start_ns = now_ns;
		}
	}

	/* The calls of one write share its bytes alike. */
	struct sent_call *call = link->open;

	cnt = MAX(cnt, 1);
	for (uint64_t i = 0; call && i < cnt; i++) {
		call = call->prev;
		call->summary.sent_bytes += record->plain_sz / cnt;
	}
	return true;
}

/* Takes it out of the open ones. The server began on it only after the call before it. */
static void end_call(struct database_link *link, struct sent_call *call, struct ending ending)
{
	DL_DELETE(link->open, call);
	call->ending = ending;
	call->summary.start_ns = MAX(call->summary.start_ns, link->replied_ns);
	call->summary.end_ns = link->replied_ns = MAX(call->summary.start_ns, ending.ready_ns);
}

static void take_reply(struct database_link *link, struct wire_message message, struct ending read)
{
	struct reply_callback *callback = &link->databases->callback;
	struct sent_call *call;

	DL_SEARCH_SCALAR(link->open, call, id, message.id);
	link->state = message.reply->session ?: link->state;
	callback->reply_cnt++;
	if (!call)
		return;
	end_call(link, call, read);
	if (message.reply->was_fetch)
		call->summary.name.role = ROLE_FETCH;
	call->summary.failed = message.reply->outcome == REPLY_ERROR;
	call->summary.is_untimed = message.reply->outcome == REPLY_UNSEEN;
	call->summary.reply_bytes = message.reply->sz;
	call->operation.owner.shares_callback =
		callback->ended && (callback->ended->prev->operation.owner.shares_callback ||
				    callback->ended->prev->operation.owner.request_id !=
					    call->operation.owner.request_id);
	DL_APPEND(callback->ended, call);
	if (!call->summary.is_untimed)
		operation_resume(link->databases->origin, &call->operation, read, link->peer);
}

bool database_link_read(struct database_link *link, const struct transfer_record *record,
			struct ending read)
{
	const struct protocol_session *session = link->session;
	struct reply_callback *callback = &link->databases->callback;
	struct wire_bytes input = wire_bytes_of(record);
	struct wire_message message;

	/* Under TLS, each piece of plaintext has a callback of its own. */
	if (callback->link != link || callback->run_cnt)
		databases_end_callback(link->databases, record->header.time_ns);
	see_transfer(link, record);
	callback->link = link;
	callback->read_ns = read.resumed_ns;
	while ((message = session->reader->next_response(session->state, &input)).step) {
		if (!check_step(link, message.step))
			return false;
		if (message.step == MESSAGE_END)
			take_reply(link, message, read);
	}
	return true;
}

void database_link_close(struct database_link *link, struct ending ending, const char *error)
{
	const struct io_origin *origin = link->databases->origin;

	while (link->open) {
		struct sent_call *call = link->open;

		end_call(link, call, ending);
		call->summary.failed = is_work(call->summary.name.role);
		if (ending.resumed_ns)
			operation_resume(origin, &call->operation, ending, link->peer);
		else
			operation_give_up(origin, &call->operation, ending.ready_ns, link->peer);
		finish(link, call, error);
	}
}

/* A request that ends before its call's reply is charged with the wait so far. */
static void charge_if_outlived(const struct database_link *link, struct sent_call *call)
{
	const struct databases *databases = link->databases;
	struct operation operation = call->operation;

	if (!io_owner_is_sure(&operation.owner))
		operation.owner = (struct io_owner){ .request_id = chains_request_of(
							     databases->chains, call->root) };

	struct request *request = request_find(databases->requests, operation.owner.request_id);

	request = request ? request_principal(request) : NULL;
	if (!request || !request->has_ended || operation.start_ns > request->end_ns)
		return;

	struct ended_call summary = sent_call_summary(databases->origin, call);

	summary.is_open = call->summary.is_open = true;
	summary.request_id = request->id;
	summary.end_ns = request->end_ns;
	operation_outlives_request(databases->origin, &operation, link->peer);
	call_book_charge(databases->origin->calls, &summary);
}

static void show_state(const struct database_link *link, uint64_t now_ns)
{
	const struct io_origin *origin = link->databases->origin;
	struct link_state state = {
		.last = { link->session->protocol->database, link->peer, link->last_statement,
			  link->last_role, true,
			  .caller = caller_at(origin, link->last_site).stack },
		.idle_ns = link->open ? 0 : saturating_sub(now_ns, link->used_ns),
		.only_waits = !link->has_worked,
		.session = link->state,
	};

	call_book_see_link(origin->calls, &state);
}

void database_link_look(struct database_link *link, struct call_look look)
{
	const struct io_origin *origin = link->databases->origin;
	struct sent_call *first = link->open;

	for (struct sent_call *call = first; call; call = call->next)
		if (!call->summary.is_open)
			charge_if_outlived(link, call);
	if (look.sums_are_due)
		show_state(link, look.now_ns);
	if (!first)
		return;
	/* The calls behind it only wait their turn. */
	first->summary.start_ns = MAX(first->summary.start_ns, link->replied_ns);
	operation_show_if_open(origin, sent_call_summary(origin, first), look);
	if (look.is_last)
		report_if_slow(origin, first, (struct ending){ .ready_ns = look.unready_ns },
			       (struct slow_io_event){ .ongoing = true });
}
