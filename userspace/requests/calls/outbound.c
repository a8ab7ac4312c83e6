/*
 * A wait runs from a connect to its outcome, from a call in a known protocol to the head of its
 * response, and on any other connection from the last write to the next read. Not every write has a
 * reply, so the last kind is reported only where the peer behaves as one that answers. The calls
 * on a connection to a database are left to database.c.
 */
#include "userspace/requests/calls/outbound.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "core/hash.h"
#include "core/route.h"
#include "core/text.h"
#include "userspace/requests/calls/fetch_calls.h"

#define CONNECTIONS_MAX 16384
#define OPENED_HANDLE_CNT 4096
#define PEER_SZ (SOCKET_NEWS_TEXT_SZ + 8)
/* Data that nobody asked for, after such a silence, is no further part of a reply. */
#define SILENCE_NS (100 * NS_PER_MS)
/* So many connections to one peer are a pool, and no subscription. */
#define POOL_CONNECTIONS_MIN 3
#define OPEN_CALLS_MAX 1024
#define HOST_SHOWN_SZ 100

/* What kind of conversation a connection is. It starts as PEER_UNKNOWN. */
enum peer_kind {
	PEER_UNKNOWN, /* each write is taken for a question, and the next read for its reply */
	/*
	 * It sent data before any write: a push, or the reply to a write from before the attach.
	 * While each write follows a read in one turn, it may only acknowledge a push. Any other
	 * write leads back to PEER_UNKNOWN.
	 */
	PEER_SPOKE_FIRST,
	PEER_TAKES_CALLS, /* a protocol finds its calls and responses */
	PEER_PUSHES, /* a subscription, a WebSocket, or HTTP/2. Final: nothing is timed */
};

/* How much reason there is to expect a reply to a write. It only rises. */
enum peer_evidence {
	EVIDENCE_NONE, /* open since before the attach, and silent so far */
	EVIDENCE_JUST_CONNECTED,
	EVIDENCE_HAS_SENT, /* some byte, perhaps only of a TLS handshake */
	EVIDENCE_HAS_REPLIED,
};

enum wait_kind {
	AWAITS_NOTHING,
	AWAITS_CONNECTION,
	AWAITS_REPLY, /* whatever is read next */
	AWAITS_RESPONSE, /* the one with the call's id */
};

struct outbound_wait {
	enum wait_kind kind;
	struct operation operation;
	bool is_charged; /* its request has ended, and has been charged with it */
	uint64_t id; /* this and the rest only for AWAITS_RESPONSE */
	char method[METHOD_SZ];
	char *resource; /* host and path */
	uint64_t sent_bytes;
};

struct peer_link {
	UT_hash_handle hh;
	int fd;
	uint32_t inode; /* 0 until a transfer has been seen */
	char peer[PEER_SZ];
	enum peer_kind peer_kind;
	enum peer_evidence evidence;
	struct protocol_session session;
	struct database_link *database; /* NULL unless its calls are a database's */
	bool is_unreadable; /* it only seemed to be such a one */
	bool is_tls, is_opener_sure;
	bool is_shared; /* several requests have waited on it at once */

	uint64_t opener_site; /* of the handle, for the first waits */
	struct operation reuse; /* who last took it from a pool, until the next write */
	uint64_t reused_turn;
	uint64_t opener_request_id; /* the SDK runs the connection's callbacks in that trace */
	uint64_t used_ns; /* 0: it has been silent since the attach */
	uint64_t read_ns, read_turn;
	uint64_t replied_ns; /* when the first part of the last answer was read */
	struct ending latest_read;
	uint64_t written_turn, unanswered_turn_cnt;
	uint64_t pipelined_cnt; /* writes that did not wait for the reply to the one before */

	struct outbound_wait wait; /* for the connect or a reply; or else the last that ended */
	ARRAY_OF(struct outbound_wait) calls; /* the open ones */
	struct outbound_wait last_call; /* that has ended; no resource: none has */
};

/* Over `wait`, and then over the calls. */
#define for_each_wait(each, connection)                                                \
	for (size_t n_ = 0;                                                            \
	     n_ <= (connection)->calls.cnt &&                                          \
	     ((each) = n_ ? &(connection)->calls.items[n_ - 1] : &(connection)->wait); \
	     n_++)

struct opened_handle {
	uint64_t handle, site;
};

struct outbound {
	const struct io_origin *origin;
	struct databases *databases;
	const struct protocol_row *protocols;
	uint64_t start_ns;
	struct probe_needs needs;
	struct peer_link *connections;
	struct opened_handle opened[OPENED_HANDLE_CNT]; /* by a hash; a later one takes the place */
	uint64_t connecting_site; /* of the next connect */
	uint64_t failed_site, failed_turn; /* Node tries a host's next address with a new handle */
	struct fetch_calls fetches;
	char peer_path[PEER_SZ]; /* of the next transfer */
};

struct outbound *outbound_new(struct outbound_options options)
{
	struct outbound *outbound = must_calloc(1, sizeof(*outbound));

	outbound->origin = options.origin;
	outbound->databases = options.databases;
	outbound->protocols = options.protocols;
	outbound->start_ns = options.start_ns;
	return outbound;
}

static void connection_free(struct peer_link *connection)
{
	array_for_each(call, &connection->calls)
		free(call->resource);
	array_free(&connection->calls);
	free(connection->last_call.resource);
	database_link_free(connection->database);
	protocol_end(&connection->session);
	free(connection);
}

void outbound_free(struct outbound *outbound)
{
	hash_free_all(outbound->connections, connection_free);
	free(outbound);
}

static void drop_connection(struct outbound *outbound, struct peer_link *connection)
{
	HASH_DEL(outbound->connections, connection);
	connection_free(connection);
}

/* Where there are too many, the oldest makes room. */
static struct peer_link *add_connection(struct outbound *outbound, int fd)
{
	struct peer_link *connection = must_new(struct peer_link, .fd = fd);

	protocol_choose(&connection->session, outbound->protocols, SIDE_CONNECTED, NULL);
	if (HASH_COUNT(outbound->connections) == CONNECTIONS_MAX)
		drop_connection(outbound, outbound->connections);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_ADD_INT(outbound->connections, fd, connection);
	return connection;
}

static void name_peer(const struct outbound *outbound, const struct transfer_record *record,
		      char out[PEER_SZ])
{
	char address[INET6_ADDRSTRLEN] = "";

	if (record->family == AF_UNIX) {
		text_copy_valid(out, PEER_SZ, outbound->peer_path);
		return;
	}
	inet_ntop(record->family, record->peer_address, address, sizeof(address));
	snprintf(out, PEER_SZ, record->family == AF_INET6 ? "[%s]:%u" : "%s:%u", address,
		 record->peer_port);
}

static struct peer_link *connection_of(struct outbound *outbound,
				       const struct transfer_record *record)
{
	struct peer_link *connection = hash_find(outbound->connections, fd, record->fd);

	if (connection && connection->inode && connection->inode != record->inode) {
		drop_connection(outbound, connection);
		connection = NULL;
	}
	if (!connection)
		connection = add_connection(outbound, record->fd);
	connection->inode = record->inode;
	if (record->call != TRANSFER_FOUND) {
		connection->is_tls = record->is_tls;
		connection->used_ns = record->header.time_ns;
	}
	if (!connection->peer[0] && record->call != TRANSFER_READ &&
	    record->call != TRANSFER_MORE_READ)
		name_peer(outbound, record, connection->peer);
	return connection;
}

static bool is_of_pool(const struct outbound *outbound, const struct peer_link *connection)
{
	size_t cnt = 0;

	for (const struct peer_link *other = outbound->connections;
	     other && cnt < POOL_CONNECTIONS_MIN; other = other->hh.next)
		cnt += text_equals(other->peer, connection->peer);
	return cnt == POOL_CONNECTIONS_MIN;
}

static bool expects_reply(const struct outbound *outbound, const struct peer_link *connection,
			  bool got_reply)
{
	if (connection->peer_kind == PEER_SPOKE_FIRST && !is_of_pool(outbound, connection))
		return false;
	/* A stream of logs or metrics is written to again and again, and never answers. */
	return got_reply || connection->evidence == EVIDENCE_HAS_REPLIED ||
	       (connection->unanswered_turn_cnt == 1 && connection->evidence != EVIDENCE_NONE);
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

static void end_wait(struct outbound *outbound, struct peer_link *connection,
		     struct outbound_wait *wait, struct ending ending, struct slow_io_event draft)
{
	report_if_slow(outbound, connection, wait, ending, draft);
	operation_resume(outbound->origin, &wait->operation, ending, connection->peer);
	connection->wait = (struct outbound_wait){ .operation = wait->operation };
	connection->replied_ns = ending.resumed_ns;
}

/* The latest read ends it. */
static void end_call(struct outbound *outbound, struct peer_link *connection,
		     struct outbound_wait *call, struct slow_io_event draft)
{
	call->operation.owner.shares_callback = connection->is_shared;
	count_call(outbound, connection, call, connection->latest_read.ready_ns,
		   draft.error || draft.status >= FIRST_FAILED_STATUS);
	end_wait(outbound, connection, call, connection->latest_read, draft);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each call ends once */
	free(connection->last_call.resource);
	connection->last_call = *call;
	*call = connection->calls.items[--connection->calls.cnt];
}

/* For a read that the protocol cannot be given, after which it starts afresh. */
static void end_all_calls(struct outbound *outbound, struct peer_link *connection,
			  const char *error)
{
	while (connection->calls.cnt)
		end_call(outbound, connection, connection->calls.items,
			 (struct slow_io_event){ .error = error });
	protocol_restart(&connection->session);
}

static struct outbound_wait *find_call(const struct peer_link *connection, uint64_t id)
{
	array_for_each(call, &connection->calls)
		if (call->id == id)
			return call;
	return NULL;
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

static struct outbound_wait begin_wait(struct outbound *outbound, struct peer_link *connection,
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

static void note_failed_connect(struct outbound *outbound, const struct peer_link *connection,
				uint64_t turn)
{
	outbound->failed_site = connection->opener_site;
	outbound->failed_turn = turn;
}

static void take_connect(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = connection_of(outbound, record);

	connection->evidence = MAX(connection->evidence, EVIDENCE_JUST_CONNECTED);
	connection->opener_site =
		record->family == AF_UNIX ? record->site : outbound->connecting_site;
	outbound->connecting_site = 0;
	if (record->result && record->result != -EINPROGRESS) {
		note_failed_connect(outbound, connection, record->header.turn);
		return;
	}
	connection->wait = begin_wait(outbound, connection, AWAITS_CONNECTION, record);
	connection->opener_request_id = connection->wait.operation.owner.request_id;
	connection->is_opener_sure = io_owner_is_sure(&connection->wait.operation.owner);
}

static void begin_call(struct outbound *outbound, struct peer_link *connection,
		       struct wire_message message, const struct transfer_record *record)
{
	const struct message_head *head = message.head;

	connection->wait.kind = AWAITS_NOTHING;

	struct outbound_wait call = begin_wait(outbound, connection, AWAITS_RESPONSE, record);

	/* Under TLS, a request is held back until the handshake is over, and then sent natively. */
	if (!record->site && connection->opener_site)
		call.operation.site = connection->wait.operation.site;
	array_for_each(other, &connection->calls)
		connection->is_shared |=
			other->operation.owner.request_id != call.operation.owner.request_id;
	call.id = message.id;
	call.sent_bytes = record->plain_sz;
	memcpy(call.method, head->method, sizeof(call.method));
	call.resource =
		must_format("%s%s", head->host[0] ? head->host : connection->peer, head->path);
	*array_push(&connection->calls) = call;
	connection->peer_kind = PEER_TAKES_CALLS;
	connection->session.is_settled = outbound->needs.has_other_calls = true;
	connection->opener_site = 0;
}

static void await_reply(struct outbound *outbound, struct peer_link *connection,
			const struct transfer_record *record)
{
	uint64_t turn = record->header.turn;

	connection->pipelined_cnt =
		connection->wait.kind == AWAITS_REPLY ? connection->pipelined_cnt + 1 : 0;
	connection->wait = begin_wait(outbound, connection, AWAITS_REPLY, record);
	if (record->peer_has_spoken)
		connection->evidence = MAX(connection->evidence, EVIDENCE_HAS_SENT);
	connection->unanswered_turn_cnt += connection->written_turn != turn;
	connection->written_turn = turn;
	if (connection->read_turn != turn)
		connection->peer_kind = PEER_UNKNOWN;
}

static void stop_timing(struct peer_link *connection)
{
	array_for_each(call, &connection->calls)
		free(call->resource);
	array_free(&connection->calls);
	connection->wait.kind = AWAITS_NOTHING;
	connection->peer_kind = PEER_PUSHES;
}

static void take_call_bytes(struct outbound *outbound, struct peer_link *connection,
			    const struct transfer_record *record)
{
	struct protocol_session *session = &connection->session;
	struct wire_bytes input = wire_bytes_of(record);
	struct wire_message message;

	while (connection->peer_kind != PEER_PUSHES &&
	       (message = session->reader->next_request(session->state, &input)).step) {
		struct outbound_wait *call = find_call(connection, message.id);

		if (message.step >= MESSAGE_HTTP2 || connection->calls.cnt == OPEN_CALLS_MAX)
			stop_timing(connection);
		else if (call)
			call->operation.start_ns = record->header.time_ns;
		else if (message.step == MESSAGE_HEAD)
			begin_call(outbound, connection, message, record);
	}
}

/* From here on it is timed as a connection of no known protocol. */
static void give_up_database(struct peer_link *connection)
{
	database_link_free(connection->database);
	connection->database = NULL;
	connection->is_unreadable = true;
	connection->peer_kind = PEER_UNKNOWN;
	connection->evidence = EVIDENCE_HAS_SENT;
}

/* Of what is read on the record's connection. */
static bool lacks_plaintext(const struct outbound *outbound, const struct transfer_record *record)
{
	return record->is_tls &&
	       record->header.time_ns < outbound->origin->limits->deliveries_since_ns;
}

/* Under TLS, what is neither HTTP nor a database's comes with its first word at most. */
static void choose_protocol(struct outbound *outbound, struct peer_link *connection,
			    const struct transfer_record *record)
{
	struct protocol_session *session = &connection->session;
	struct wire_bytes input = wire_bytes_of(record);
	bool can_tell = !lacks_plaintext(outbound, record) &&
			(!record->is_tls || input.copied_sz > sizeof(uint64_t));

	protocol_choose(session, outbound->protocols, SIDE_CONNECTED, can_tell ? &input : NULL);
	outbound->needs.has_tls |= record->is_tls;
	if (!session->protocol->database || connection->database || connection->is_unreadable)
		return;
	stop_timing(connection);
	connection->database =
		database_link_new(outbound->databases, session, connection->peer,
				  connection->is_opener_sure ? connection->opener_request_id : 0);
}

/* The peer cannot answer before it has the whole request, so a further part restarts the wait. */
static void take_write(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = connection_of(outbound, record);

	if (record->result <= 0)
		return;
	if (record->call == TRANSFER_WRITE)
		choose_protocol(outbound, connection, record);
	if (connection->database && !database_link_write(connection->database, record))
		give_up_database(connection);
	if (connection->database || record->call != TRANSFER_WRITE)
		return;
	if (!record->plain_sz)
		array_for_each(call, &connection->calls)
			call->operation.start_ns = record->header.time_ns;
	if (connection->wait.kind == AWAITS_REPLY && !record->js_entry_sp && !record->copied_sz)
		connection->wait.operation.start_ns = record->header.time_ns;
	if (!connection->is_unreadable)
		take_call_bytes(outbound, connection, record);
	if (connection->peer_kind < PEER_TAKES_CALLS && record->js_entry_sp)
		await_reply(outbound, connection, record);
}

/* Returns whether these bytes hold the head of a response. */
static bool take_response_bytes(struct outbound *outbound, struct peer_link *connection,
				struct wire_bytes input)
{
	const struct protocol_session *session = &connection->session;
	struct wire_message message;
	bool has_head = false;

	while (connection->peer_kind != PEER_PUSHES &&
	       (message = session->reader->next_response(session->state, &input)).step) {
		struct outbound_wait *call = find_call(connection, message.id);
		bool is_head = message.step == MESSAGE_HEAD || message.step == MESSAGE_UPGRADE;

		if (is_head && call)
			end_call(outbound, connection, call,
				 (struct slow_io_event){ .status = message.head->status });
		if (message.step >= MESSAGE_UPGRADE)
			stop_timing(connection);
		has_head |= is_head;
	}
	return has_head;
}

/* More of the last answer, or else something that nobody asked for. */
static void take_unasked(struct outbound *outbound, struct peer_link *connection, bool is_response)
{
	struct operation *last = &connection->wait.operation;
	bool is_silent = connection->latest_read.ready_ns > connection->read_ns + SILENCE_NS;

	if (is_silent && connection->pipelined_cnt) {
		connection->pipelined_cnt--;
		is_silent = false;
	}
	if (connection->read_ns && (!is_silent || connection->peer_kind == PEER_TAKES_CALLS)) {
		/* Charge a multi-part reply's whole wait to the request that it resumes. */
		if (connection->latest_read.resumed_ns > connection->replied_ns + SILENCE_NS)
			last->start_ns = connection->read_ns;
		operation_resume(outbound->origin, last, connection->latest_read,
				 connection->peer[0] ? connection->peer : "a socket");
	} else if (connection->read_ns) {
		connection->peer_kind = PEER_PUSHES;
	} else if (is_response) {
		connection->peer_kind = PEER_TAKES_CALLS;
	} else if (connection->evidence != EVIDENCE_NONE) {
		/* A greeting, as MySQL's and SMTP's. */
		operation_resume(outbound->origin, last, connection->latest_read, connection->peer);
	} else {
		connection->peer_kind = PEER_SPOKE_FIRST;
	}
}

static void take_reply(struct outbound *outbound, struct peer_link *connection)
{
	end_wait(outbound, connection, &connection->wait, connection->latest_read,
		 (struct slow_io_event){ 0 });
	/* A handshake is answered even by a peer that never speaks again. */
	if (!connection->is_tls || connection->evidence >= EVIDENCE_HAS_SENT) {
		connection->evidence = EVIDENCE_HAS_REPLIED;
		connection->opener_site = 0;
	}
	connection->unanswered_turn_cnt = 0;
}

static void take_data(struct outbound *outbound, struct peer_link *connection,
		      const struct transfer_record *record)
{
	bool had_calls = connection->calls.cnt;
	bool is_response = !record->is_tls && !connection->is_unreadable &&
			   take_response_bytes(outbound, connection, wire_bytes_of(record));

	if (had_calls && lacks_plaintext(outbound, record))
		end_all_calls(outbound, connection, NULL);
	else if (connection->wait.kind == AWAITS_REPLY)
		take_reply(outbound, connection);
	else if (!had_calls && connection->peer_kind != PEER_PUSHES)
		take_unasked(outbound, connection, is_response);
	connection->read_ns = record->header.time_ns;
	connection->read_turn = record->header.turn;
}

static void take_database_bytes(struct outbound *outbound, struct peer_link *connection,
				const struct transfer_record *record)
{
	outbound->needs.database_read_cnt += record->call == TRANSFER_READ;
	if (!database_link_read(connection->database, record, connection->latest_read))
		give_up_database(connection);
}

static void take_more_read(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = connection_of(outbound, record);

	if (connection->database)
		take_database_bytes(outbound, connection, record);
}

static void take_read(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = connection_of(outbound, record);

	if (record->result == -EAGAIN || record->result == -EINTR)
		return;
	connection->latest_read = (struct ending){ record->arrival_ns ?: record->unready_ns,
						   .resumed_ns = record->header.time_ns };
	if (record->result > 0) {
		if (connection->database)
			take_database_bytes(outbound, connection, record);
		if (!connection->database)
			take_data(outbound, connection, record);
		return;
	}

	const char *error =
		record->result ? operation_errno_name(-record->result) : "closed by the peer";

	if (connection->database)
		database_link_close(connection->database, connection->latest_read, error);
	if (connection->wait.kind)
		end_wait(outbound, connection, &connection->wait, connection->latest_read,
			 (struct slow_io_event){ .error = error });
	end_all_calls(outbound, connection, error);
}

static bool expects_end(const struct outbound *outbound, const struct peer_link *connection,
			const struct outbound_wait *wait)
{
	return wait->kind &&
	       (wait->kind != AWAITS_REPLY || expects_reply(outbound, connection, false));
}

/* No callback of this connection runs, so nobody is resumed. */
static void take_close(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = hash_find(outbound->connections, fd, record->fd);
	const struct outbound_wait *wait;

	if (!connection)
		return;
	if (connection->wait.kind == AWAITS_CONNECTION)
		note_failed_connect(outbound, connection, record->header.turn);
	if (connection->database)
		database_link_close(connection->database,
				    (struct ending){ .ready_ns = record->unready_ns }, "given up");
	array_for_each(call, &connection->calls)
		count_call(outbound, connection, call, record->unready_ns, true);
	for_each_wait(wait, connection)
	{
		report_if_slow(outbound, connection, wait,
			       (struct ending){ .ready_ns = record->unready_ns },
			       (struct slow_io_event){ .error = "given up" });
		if (expects_end(outbound, connection, wait))
			operation_give_up(outbound->origin, &wait->operation, record->unready_ns,
					  connection->peer);
	}
	drop_connection(outbound, connection);
}

void outbound_take_transfer(struct outbound *outbound, const struct transfer_record *record)
{
	if (record->call == TRANSFER_READ || record->call == TRANSFER_NONE) {
		outbound->fetches.cnt = 0;
		databases_end_callback(outbound->databases, record->header.time_ns);
	}
	if (record->call == TRANSFER_CLOSE)
		take_close(outbound, record);
	else if (record->side != SIDE_CONNECTED || record->fd <= STDERR_FILENO)
		return;
	else if (record->call == TRANSFER_CONNECT)
		take_connect(outbound, record);
	else if (record->call == TRANSFER_WRITE || record->call == TRANSFER_MORE_WRITTEN)
		take_write(outbound, record);
	else if (record->call == TRANSFER_READ)
		take_read(outbound, record);
	else if (record->call == TRANSFER_MORE_READ)
		take_more_read(outbound, record);
	else if (record->call == TRANSFER_FOUND)
		connection_of(outbound, record);
}

static struct opened_handle *place_of(struct outbound *outbound, uint64_t handle)
{
	return &outbound->opened[fingerprint_word(0, handle) % OPENED_HANDLE_CNT];
}

static uint64_t site_behind(struct outbound *outbound, const struct socket_news_record *record)
{
	return fetch_calls_origin(&outbound->fetches, outbound->origin, record->header.turn,
				  record->beginning.site);
}

static void take_opened(struct outbound *outbound, const struct socket_news_record *record)
{
	struct operation retry = { .site = record->beginning.site };
	bool is_retry = outbound->failed_site && outbound->failed_turn == record->header.turn &&
			!operation_caller(outbound->origin, &retry).stack.cnt;

	*place_of(outbound, record->handle) =
		(struct opened_handle){ record->handle, is_retry ? outbound->failed_site
								 : site_behind(outbound, record) };
	outbound->failed_site = 0;
}

static void take_connected(struct outbound *outbound, struct peer_link *connection,
			   const struct socket_news_record *record)
{
	if (connection->wait.kind != AWAITS_CONNECTION || record->error == EINPROGRESS)
		return;
	if (record->error)
		note_failed_connect(outbound, connection, record->header.turn);
	end_wait(outbound, connection, &connection->wait,
		 (struct ending){ record->unready_ns, .resumed_ns = record->header.time_ns },
		 (struct slow_io_event){
			 .error = record->error ? operation_errno_name(record->error) : NULL });
}

/* An abstract name starts with a NUL. */
static void take_peer_path(struct outbound *outbound, const char text[SOCKET_NEWS_TEXT_SZ])
{
	bool is_abstract = !text[0];

	snprintf(outbound->peer_path, PEER_SZ, "%s%.*s", is_abstract ? "@" : "",
		 SOCKET_NEWS_TEXT_SZ - is_abstract, text + is_abstract);
}

void outbound_take_news(struct outbound *outbound, const struct socket_news_record *record)
{
	struct peer_link *connection = hash_find(outbound->connections, fd, record->fd);
	const struct opened_handle *opened = place_of(outbound, record->handle);

	switch ((enum socket_news)record->news) {
	case NEWS_OPENED:
		take_opened(outbound, record);
		break;
	case NEWS_CONNECTING:
		outbound->connecting_site = opened->handle == record->handle ? opened->site : 0;
		break;
	case NEWS_CONNECTED:
		if (connection)
			take_connected(outbound, connection, record);
		break;
	case NEWS_REUSED:
		if (!connection)
			connection = add_connection(outbound, record->fd);
		connection->reuse = operation_begin(outbound->origin, record->header.time_ns,
						    record->beginning);
		connection->reuse.site = site_behind(outbound, record);
		connection->reused_turn = record->header.turn;
		break;
	case NEWS_URL_PARSED:
		fetch_calls_see_url(&outbound->fetches, outbound->origin, record->header.turn,
				    record->beginning.site);
		break;
	case NEWS_PEER_PATH:
		take_peer_path(outbound, record->text);
		break;
	case NEWS_DELIVERED:
		if (connection && connection->calls.cnt)
			take_response_bytes(outbound, connection,
					    (struct wire_bytes){ record->text, STATUS_LINE_START_SZ,
								 .sz = STATUS_LINE_START_SZ });
		break;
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

void outbound_add_needs(struct outbound *outbound, struct probe_needs *needs)
{
	needs->has_tls |= outbound->needs.has_tls;
	needs->has_other_calls |= outbound->needs.has_other_calls;
	needs->database_read_cnt += outbound->needs.database_read_cnt;
	outbound->needs.database_read_cnt = 0;
}

void outbound_report_open(struct outbound *outbound, uint64_t unready_ns)
{
	const struct outbound_wait *wait;

	for (const struct peer_link *each = outbound->connections; each; each = each->hh.next)
		for_each_wait(wait, each) report_if_slow(outbound, each, wait,
							 (struct ending){ .ready_ns = unready_ns },
							 (struct slow_io_event){ .ongoing = true });
}
