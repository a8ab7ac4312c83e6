/*
 * A wait runs from a connect to its outcome, from a call in a known protocol to the head of its
 * response, and on any other connection from the last write to the next read. Not every write has a
 * reply, so the last kind is reported only where the peer behaves as one that answers. The calls
 * on a connection to a database are left to database.c.
 */
#include "userspace/requests/calls/outbound.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "userspace/requests/calls/link_wait.h"

/* Data that nobody asked for, after such a silence, is no further part of a reply. */
#define SILENCE_NS (100 * NS_PER_MS)
#define OPEN_CALLS_MAX 1024

struct outbound *outbound_new(struct outbound_options options)
{
	struct outbound *outbound = must_calloc(1, sizeof(*outbound));

	outbound->origin = options.origin;
	outbound->databases = options.databases;
	outbound->protocols = options.protocols;
	outbound->start_ns = options.start_ns;
	return outbound;
}

void outbound_free(struct outbound *outbound)
{
	hash_free_all(outbound->connections, peer_link_free);
	free(outbound);
}

static struct outbound_wait *find_call(const struct peer_link *connection, uint64_t id)
{
	array_for_each(call, &connection->calls)
		if (call->id == id)
			return call;
	return NULL;
}

static void note_failed_connect(struct outbound *outbound, const struct peer_link *connection,
				uint64_t turn)
{
	outbound->failed_site = connection->opener_site;
	outbound->failed_turn = turn;
}

static void take_connect(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = peer_link_of(outbound, record);

	connection->evidence = MAX(connection->evidence, EVIDENCE_JUST_CONNECTED);
	connection->opener_site =
		record->family == AF_UNIX ? record->site : outbound->connecting_site;
	outbound->connecting_site = 0;
	if (record->result && record->result != -EINPROGRESS) {
		note_failed_connect(outbound, connection, record->header.turn);
		return;
	}
	connection->wait = link_wait_begin(outbound, connection, AWAITS_CONNECTION, record);
	connection->opener_request_id = connection->wait.operation.owner.request_id;
	connection->is_opener_sure = io_owner_is_sure(&connection->wait.operation.owner);
}

static void begin_call(struct outbound *outbound, struct peer_link *connection,
		       struct wire_message message, const struct transfer_record *record)
{
	const struct message_head *head = message.head;

	connection->wait.kind = AWAITS_NOTHING;

	struct outbound_wait call = link_wait_begin(outbound, connection, AWAITS_RESPONSE, record);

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
	connection->wait = link_wait_begin(outbound, connection, AWAITS_REPLY, record);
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
	struct peer_link *connection = peer_link_of(outbound, record);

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
			link_wait_end_call(
				outbound, connection, call,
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
	link_wait_end(outbound, connection, &connection->wait, connection->latest_read,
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
		link_wait_end_calls(outbound, connection, NULL);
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
	struct peer_link *connection = peer_link_of(outbound, record);

	if (connection->database)
		take_database_bytes(outbound, connection, record);
}

static void take_read(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = peer_link_of(outbound, record);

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
		link_wait_end(outbound, connection, &connection->wait, connection->latest_read,
			      (struct slow_io_event){ .error = error });
	link_wait_end_calls(outbound, connection, error);
}

static void take_close(struct outbound *outbound, const struct transfer_record *record)
{
	struct peer_link *connection = hash_find(outbound->connections, fd, record->fd);

	if (!connection)
		return;
	if (connection->wait.kind == AWAITS_CONNECTION)
		note_failed_connect(outbound, connection, record->header.turn);
	if (connection->database)
		database_link_close(connection->database,
				    (struct ending){ .ready_ns = record->unready_ns }, "given up");
	link_wait_give_up_all(outbound, connection, record->unready_ns);
	peer_link_drop(outbound, connection);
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
		peer_link_of(outbound, record);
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
	link_wait_end(outbound, connection, &connection->wait,
		      (struct ending){ record->unready_ns, .resumed_ns = record->header.time_ns },
		      (struct slow_io_event){ .error = record->error
							       ? operation_errno_name(record->error)
							       : NULL });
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
			connection = peer_link_add(outbound, record->fd);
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

void outbound_add_needs(struct outbound *outbound, struct probe_needs *needs)
{
	needs->has_tls |= outbound->needs.has_tls;
	needs->has_other_calls |= outbound->needs.has_other_calls;
	needs->database_read_cnt += outbound->needs.database_read_cnt;
	outbound->needs.database_read_cnt = 0;
}
