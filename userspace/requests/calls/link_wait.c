#include "userspace/requests/calls/link_wait.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/route.h"

#define HOST_SHOWN_SZ 100

static bool expects_reply(const struct outbound *outbound, const struct peer_link *connection,
			  bool got_reply)
{
	if (connection->peer_kind == PEER_SPOKE_FIRST && !peer_link_is_pooled(outbound, connection))
		return false;
	/* A stream of logs or metrics is written to again and again, and never answers. */
	return got_reply || connection->evidence == EVIDENCE_HAS_REPLIED ||
	       (connection->unanswered_turn_cnt == 1 && connection->evidence != EVIDENCE_NONE);
}

static bool expects_end(const struct outbound *outbound, const struct peer_link *connection,
			const struct outbound_wait *wait)
{
	return wait->kind &&
	       (wait->kind != AWAITS_REPLY || expects_reply(outbound, connection, false));
}

/* Its statement is written to `text`. */
static struct ended_call summary_of(const struct outbound *outbound,
				    const struct peer_link *connection,
				    const struct outbound_wait *call, char text[STATEMENT_SZ])
{
	const char *path = strchrnul(call->resource, '/');
	char route[STATEMENT_SZ / 2];

	route_guess(route, sizeof(route), path);
	snprintf(text, STATEMENT_SZ, "%s %.*s%s", call->method,
		 (int)MIN(path - call->resource, HOST_SHOWN_SZ), call->resource, route);
	return (struct ended_call){
		.name = { "http", connection->peer, text,
			  .caller = operation_caller(outbound->origin, &call->operation).stack },
		.start_ns = call->operation.start_ns,
		.sent_bytes = call->sent_bytes,
		.request_id = call->operation.owner.request_id,
	};
}

static void count_call(const struct outbound *outbound, const struct peer_link *connection,
		       const struct outbound_wait *call, uint64_t end_ns, bool failed)
{
	char text[STATEMENT_SZ];
	struct ended_call summary = summary_of(outbound, connection, call, text);

	summary.end_ns = MAX(end_ns, summary.start_ns);
	summary.failed = failed;
	call_book_add(outbound->origin->calls, &summary);
	if (io_owner_is_sure(&call->operation.owner))
		call_book_charge(outbound->origin->calls, &summary);
}

/* `draft` says how it ended. */
static void report_if_slow(const struct outbound *outbound, const struct peer_link *connection,
			   const struct outbound_wait *wait, struct ending ending,
			   struct slow_io_event draft)
{
	if (!wait->kind || !operation_is_slow(outbound->origin, &wait->operation, ending))
		return;
	draft.target = connection->peer;
	if (wait->kind == AWAITS_CONNECTION) {
		draft.kind = SLOW_IO_TCP;
	} else if (wait->kind == AWAITS_RESPONSE) {
		draft.kind = connection->session.protocol->slow_kind;
		draft.method = wait->method;
		draft.target = wait->resource;
	} else if (expects_reply(outbound, connection, !draft.ongoing && !draft.error)) {
		draft.kind = SLOW_IO_REPLY;
	} else {
		return;
	}
	if (draft.kind == SLOW_IO_HTTP &&
	    operation_caller(outbound->origin, &wait->operation).through_undici)
		draft.kind = SLOW_IO_FETCH;
	else if (draft.kind == SLOW_IO_HTTP && connection->is_tls)
		draft.kind = SLOW_IO_HTTPS;
	operation_report(outbound->origin, &wait->operation, ending, draft);
}

/* Whether the work of one request may have sent what another had queued for this connection. */
static bool is_for_another(const struct outbound *outbound, const struct peer_link *connection,
			   const struct operation *operation, uint64_t turn)
{
	const struct io_owner *owner = &operation->owner;

	if (!owner->has_rivals || !(owner->inferred || owner->span_id))
		return false;
	if (caller_at(outbound->origin, operation->site).hands_on)
		return true;
	/* The next in line awaits a promise, across which only the SDK keeps track. */
	if (owner->inferred)
		return caller_at(outbound->origin, operation->opener_site).hands_on;
	return owner->request_id == connection->opener_request_id &&
	       connection->read_turn == turn &&
	       !caller_is_of_application(operation_caller(outbound->origin, operation));
}

struct outbound_wait link_wait_begin(struct outbound *outbound, struct peer_link *connection,
				     enum wait_kind kind, const struct transfer_record *record)
{
	struct operation operation =
		operation_begin(outbound->origin, record->header.time_ns,
				(struct beginning){ record->site, record->js_entry_sp });

	/* Whose reply comes first on a shared connection cannot be told. */
	if (connection->wait.kind == AWAITS_REPLY &&
	    connection->wait.operation.owner.request_id != operation.owner.request_id) {
		operation.owner = (struct io_owner){ 0 };
		connection->is_shared = true;
	}
	operation.owner.shares_callback = connection->is_shared;
	operation.opener_site = connection->opener_site;
	if (connection->reuse.site && connection->reused_turn == record->header.turn) {
		operation.opener_site = connection->reuse.site;
	} else if (connection->reuse.site && kind == AWAITS_RESPONSE) {
		/* undici lets a turn pass, to see that the idle socket is still open. */
		operation.opener_site = connection->reuse.site;
		operation.owner = connection->reuse.owner;
	}
	if (is_for_another(outbound, connection, &operation, record->header.turn))
		operation.owner = (struct io_owner){ 0 };
	connection->reuse.site = 0;
	return (struct outbound_wait){ kind, .operation = operation };
}

void link_wait_end(struct outbound *outbound, struct peer_link *connection,
		   struct outbound_wait *wait, struct ending ending, struct slow_io_event draft)
{
	report_if_slow(outbound, connection, wait, ending, draft);
	operation_resume(outbound->origin, &wait->operation, ending, connection->peer);
	connection->wait = (struct outbound_wait){ .operation = wait->operation };
	connection->replied_ns = ending.resumed_ns;
}

void link_wait_end_call(struct outbound *outbound, struct peer_link *connection,
			struct outbound_wait *call, struct slow_io_event draft)
{
	call->operation.owner.shares_callback = connection->is_shared;
	count_call(outbound, connection, call, connection->latest_read.ready_ns,
		   draft.error || draft.status >= FIRST_FAILED_STATUS);
	link_wait_end(outbound, connection, call, connection->latest_read, draft);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each call ends once */
	free(connection->last_call.resource);
	connection->last_call = *call;
	*call = connection->calls.items[--connection->calls.cnt];
}

void link_wait_end_calls(struct outbound *outbound, struct peer_link *connection, const char *error)
{
	while (connection->calls.cnt)
		link_wait_end_call(outbound, connection, connection->calls.items,
				   (struct slow_io_event){ .error = error });
	protocol_restart(&connection->session);
}

void link_wait_give_up_all(const struct outbound *outbound, const struct peer_link *connection,
			   uint64_t end_ns)
{
	const struct outbound_wait *wait;

	array_for_each(call, &connection->calls)
		count_call(outbound, connection, call, end_ns, true);
	for_each_wait(wait, connection)
	{
		report_if_slow(outbound, connection, wait, (struct ending){ .ready_ns = end_ns },
			       (struct slow_io_event){ .error = "given up" });
		if (expects_end(outbound, connection, wait))
			operation_give_up(outbound->origin, &wait->operation, end_ns,
					  connection->peer);
	}
}

static void show_state(const struct outbound *outbound, const struct peer_link *connection,
		       struct call_look look)
{
	struct link_state state = {
		.last.target = connection->peer,
		.idle_ns = saturating_sub(look.now_ns, connection->used_ns ?: outbound->start_ns),
		.is_silent = !connection->used_ns,
	};
	char text[STATEMENT_SZ];

	array_for_each(call, &connection->calls)
		operation_show_if_open(outbound->origin,
				       summary_of(outbound, connection, call, text), look);
	if (connection->last_call.resource)
		state.last = summary_of(outbound, connection, &connection->last_call, text).name;
	if (connection->peer[0] && !connection->wait.kind && !connection->calls.cnt &&
	    connection->peer_kind != PEER_PUSHES)
		call_book_see_link(outbound->origin->calls, &state);
}

void outbound_look(struct outbound *outbound, struct call_look look)
{
	struct outbound_wait *wait;

	for (struct peer_link *each = outbound->connections; each; each = each->hh.next) {
		if (each->database)
			database_link_look(each->database, look);
		else if (look.sums_are_due)
			show_state(outbound, each, look);
		for_each_wait(wait, each)
		{
			if (wait->kind)
				operation_name_if_old(outbound->origin, &wait->operation,
						      look.now_ns);
			if (!wait->is_charged && expects_end(outbound, each, wait))
				wait->is_charged = operation_outlives_request(
					outbound->origin, &wait->operation, each->peer);
		}
	}
}

void outbound_report_open(struct outbound *outbound, uint64_t unready_ns)
{
	const struct outbound_wait *wait;

	for (const struct peer_link *each = outbound->connections; each; each = each->hh.next)
		for_each_wait(wait, each) report_if_slow(outbound, each, wait,
							 (struct ending){ .ready_ns = unready_ns },
							 (struct slow_io_event){ .ongoing = true });
}
