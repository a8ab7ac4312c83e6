/*
 * A wait runs from a connect to its outcome, from an HTTP request to its status line, and on any
 * other connection from the last write to the next read. Not every write has a reply, so the last
 * kind is reported only where the peer behaves as one that answers.
 */
#include "userspace/requests/calls/outbound.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "core/hash.h"
#include "core/text.h"
#include "userspace/requests/calls/fetch_calls.h"
#include "userspace/requests/protocols/http_stream.h"

#define CONNECTIONS_MAX 16384
#define OPENED_HANDLE_CNT 4096
#define PEER_SZ (SOCKET_NEWS_TEXT_SZ + 8)
/* Data that nobody asked for, after such a silence, is no further part of a reply. */
#define SILENCE_NS (100 * NS_PER_MS)
/* So many connections to one peer are a pool, and no subscription. */
#define POOL_CONNECTIONS_MIN 3
#define STATUS_AT 9
#define SWITCHING_PROTOCOLS 101
#define FIRST_FINAL_STATUS 200

enum wait_kind {
	AWAITS_NOTHING,
	AWAITS_CONNECTION,
	AWAITS_RESPONSE,
	AWAITS_REPLY,
};

enum conduct {
	CONDUCT_UNKNOWN,
	CONDUCT_SPOKE_FIRST, /* by a push, or by the reply to a write from before the attach */
	CONDUCT_HTTP,
	CONDUCT_PUSHES, /* a subscription, a WebSocket, or HTTP/2 */
};

struct connection {
	UT_hash_handle hh;
	int fd;
	uint32_t inode; /* 0 until a transfer has been seen */
	char peer[PEER_SZ];
	enum conduct conduct;
	bool is_tls, is_new, has_spoken, has_answered, is_shared;

	uint64_t opener_site; /* of the handle, for the first waits */
	struct operation reuse; /* who last took it from a pool, until the next write */
	uint64_t reused_turn;
	uint64_t opener_request_id; /* the SDK runs the connection's callbacks in that trace */
	uint64_t read_ns, read_turn;
	uint64_t replied_ns; /* when the first part of the last answer was read */
	struct ending latest_read;
	uint64_t written_turn, unanswered_turn_cnt;
	uint64_t pipelined_cnt; /* writes that did not wait for the reply to the one before */

	enum wait_kind awaits;
	struct operation operation; /* the open one, or else the last */
	bool outlives_request; /* and that has been charged with it */
	bool follows_read; /* its write may be no question, but the acknowledgement of a push */
	char method[HTTP_METHOD_SZ];
	char *resource; /* host and path */
};

struct opened_handle {
	uint64_t handle, site;
};

struct outbound {
	const struct io_origin *origin;
	bool has_deliveries;
	struct connection *connections;
	struct opened_handle opened[OPENED_HANDLE_CNT]; /* by a hash; a later one takes the place */
	uint64_t connecting_site; /* of the next connect */
	uint64_t failed_site, failed_turn; /* Node tries a host's next address with a new handle */
	struct fetch_calls fetches;
	char peer_path[PEER_SZ]; /* of the next transfer */
};

struct outbound *outbound_new(const struct io_origin *origin, bool has_deliveries)
{
	struct outbound *outbound = must_calloc(1, sizeof(*outbound));

	outbound->origin = origin;
	outbound->has_deliveries = has_deliveries;
	return outbound;
}

static void connection_free(struct connection *connection)
{
	free(connection->resource);
	free(connection);
}

void outbound_free(struct outbound *outbound)
{
	hash_free_all(outbound->connections, connection_free);
	free(outbound);
}

static struct connection *find_connection(const struct outbound *outbound, int fd)
{
	struct connection *connection;

	HASH_FIND_INT(outbound->connections, &fd, connection);
	return connection;
}

static void drop_connection(struct outbound *outbound, struct connection *connection)
{
	HASH_DEL(outbound->connections, connection);
	connection_free(connection);
}

/* Where there are too many, the oldest makes room. */
static struct connection *add_connection(struct outbound *outbound, int fd)
{
	struct connection *connection =
		must_copy(&(struct connection){ .fd = fd }, sizeof(*connection));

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
		memcpy(out, outbound->peer_path, PEER_SZ);
		return;
	}
	inet_ntop(record->family, record->peer_address, address, sizeof(address));
	snprintf(out, PEER_SZ, record->family == AF_INET6 ? "[%s]:%u" : "%s:%u", address,
		 record->peer_port);
}

static struct connection *connection_of(struct outbound *outbound,
					const struct transfer_record *record)
{
	struct connection *connection = find_connection(outbound, record->fd);

	if (connection && connection->inode && connection->inode != record->inode) {
		drop_connection(outbound, connection);
		connection = NULL;
	}
	if (!connection)
		connection = add_connection(outbound, record->fd);
	connection->inode = record->inode;
	connection->is_tls = record->is_tls;
	if (!connection->peer[0] && record->call != TRANSFER_READ)
		name_peer(outbound, record, connection->peer);
	return connection;
}

static bool is_of_pool(const struct outbound *outbound, const struct connection *connection)
{
	size_t cnt = 0;

	for (const struct connection *other = outbound->connections;
	     other && cnt < POOL_CONNECTIONS_MIN; other = other->hh.next)
		cnt += text_equals(other->peer, connection->peer);
	return cnt == POOL_CONNECTIONS_MIN;
}

static bool expects_reply(const struct outbound *outbound, const struct connection *connection,
			  bool got_reply)
{
	if (connection->conduct == CONDUCT_SPOKE_FIRST && connection->follows_read &&
	    !is_of_pool(outbound, connection))
		return false;
	/* A stream of logs or metrics is written to again and again, and never answers. */
	return got_reply || connection->has_answered ||
	       (connection->unanswered_turn_cnt == 1 &&
		(connection->is_new || connection->has_spoken));
}

/* `draft` says how it ended. */
static void report_if_slow(const struct outbound *outbound, const struct connection *connection,
			   struct ending ending, struct slow_io_event draft)
{
	const struct operation *operation = &connection->operation;

	if (!operation_is_slow(outbound->origin, operation, ending))
		return;
	draft.target = connection->peer;
	if (connection->awaits == AWAITS_CONNECTION) {
		draft.kind = SLOW_IO_TCP;
	} else if (connection->awaits == AWAITS_RESPONSE) {
		draft.kind = operation_caller(outbound->origin, operation).through_undici
				     ? SLOW_IO_FETCH
			     : connection->is_tls ? SLOW_IO_HTTPS
						  : SLOW_IO_HTTP;
		draft.method = connection->method;
		draft.target = connection->resource;
	} else if (expects_reply(outbound, connection, !draft.ongoing && !draft.error)) {
		draft.kind = SLOW_IO_REPLY;
	} else {
		return;
	}
	operation_report(outbound->origin, operation, ending, draft);
}

static void end_wait(struct outbound *outbound, struct connection *connection, struct ending ending,
		     struct slow_io_event draft)
{
	report_if_slow(outbound, connection, ending, draft);
	operation_resume(outbound->origin, &connection->operation, ending, connection->peer);
	connection->awaits = AWAITS_NOTHING;
	connection->replied_ns = ending.resumed_ns;
}

/* Whether the work of one request may have sent what another had queued for this connection. */
static bool is_for_another(const struct outbound *outbound, const struct connection *connection,
			   const struct operation *operation, uint64_t turn)
{
	struct callers *callers = outbound->origin->callers;
	const struct io_owner *owner = &operation->owner;

	if (!owner->has_rivals || !(owner->inferred || owner->span_id))
		return false;
	if (callers_name(callers, operation->site).hands_on)
		return true;
	/* The next in line awaits a promise, across which only the SDK keeps track. */
	if (owner->inferred)
		return callers_name(callers, operation->opener_site).hands_on;
	return owner->request_id == connection->opener_request_id &&
	       connection->read_turn == turn &&
	       !caller_is_of_application(operation_caller(outbound->origin, operation));
}

static void begin_wait(struct outbound *outbound, struct connection *connection,
		       enum wait_kind kind, const struct transfer_record *record)
{
	struct operation operation =
		operation_begin(outbound->origin, record->header.time_ns,
				(struct beginning){ record->site, record->js_entry_sp });

	/* Whose reply comes first on a shared connection cannot be told. */
	if (connection->awaits == AWAITS_REPLY &&
	    connection->operation.owner.request_id != operation.owner.request_id) {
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
	connection->operation = operation;
	connection->awaits = kind;
	connection->outlives_request = false;
}

static void note_failed_connect(struct outbound *outbound, const struct connection *connection,
				uint64_t turn)
{
	outbound->failed_site = connection->opener_site;
	outbound->failed_turn = turn;
}

static void take_connect(struct outbound *outbound, const struct transfer_record *record)
{
	struct connection *connection = connection_of(outbound, record);

	connection->is_new = true;
	connection->opener_site =
		record->family == AF_UNIX ? record->site : outbound->connecting_site;
	outbound->connecting_site = 0;
	if (record->result && record->result != -EINPROGRESS) {
		note_failed_connect(outbound, connection, record->header.turn);
		return;
	}
	begin_wait(outbound, connection, AWAITS_CONNECTION, record);
	connection->opener_request_id = connection->operation.owner.request_id;
}

/* HTTP_HEAD_READ if these bytes start with the head of a request. */
static enum http_step read_request(const struct transfer_record *record, struct http_stream *stream)
{
	struct http_input input = { (const char *)record->bytes, record->copied_sz,
				    .sz = record->plain_sz };
	enum http_step step;

	if (!record->copied_sz)
		return HTTP_OTHER;
	http_stream_init(stream, false);
	do
		step = http_stream_next(stream, &input);
	while (step == HTTP_BEGIN);
	return step;
}

static void begin_request(struct outbound *outbound, struct connection *connection,
			  const struct http_head *head, const struct transfer_record *record)
{
	/* Under TLS, a request is held back until the handshake is over, and then sent natively. */
	struct operation handshake = connection->operation;

	connection->awaits = AWAITS_NOTHING;
	begin_wait(outbound, connection, AWAITS_RESPONSE, record);
	if (!record->site && connection->opener_site)
		connection->operation.site = handshake.site;
	connection->conduct = CONDUCT_HTTP;
	connection->opener_site = 0;
	memcpy(connection->method, head->method, sizeof(connection->method));
	free(connection->resource);
	connection->resource =
		must_format("%s%s", head->host[0] ? head->host : connection->peer, head->path);
}

static void begin_exchange(struct outbound *outbound, struct connection *connection,
			   const struct transfer_record *record)
{
	uint64_t turn = record->header.turn;

	connection->pipelined_cnt =
		connection->awaits == AWAITS_REPLY ? connection->pipelined_cnt + 1 : 0;
	begin_wait(outbound, connection, AWAITS_REPLY, record);
	connection->has_spoken = record->peer_has_spoken;
	connection->follows_read = connection->read_turn == turn;
	connection->unanswered_turn_cnt += connection->written_turn != turn;
	connection->written_turn = turn;
	if (connection->conduct == CONDUCT_SPOKE_FIRST && !connection->follows_read)
		connection->conduct = CONDUCT_UNKNOWN;
}

static void take_write(struct outbound *outbound, const struct transfer_record *record)
{
	struct connection *connection = connection_of(outbound, record);
	struct http_stream stream;

	if (record->result <= 0 || connection->conduct == CONDUCT_PUSHES)
		return;
	/* The peer cannot answer before it has the whole request. */
	if (connection->awaits == AWAITS_RESPONSE ||
	    (connection->awaits == AWAITS_REPLY && !record->js_entry_sp && !record->copied_sz)) {
		connection->operation.start_ns = record->header.time_ns;
		return;
	}

	enum http_step step = read_request(record, &stream);

	if (step == HTTP_HEAD_READ) {
		begin_request(outbound, connection, &stream.head, record);
	} else if (step == HTTP_VERSION_2) {
		connection->conduct = CONDUCT_PUSHES;
		connection->awaits = AWAITS_NOTHING;
	} else if (connection->conduct != CONDUCT_HTTP && record->js_entry_sp) {
		begin_exchange(outbound, connection, record);
	}
}

static bool is_interim(uint32_t status)
{
	return status && status < FIRST_FINAL_STATUS && status != SWITCHING_PROTOCOLS;
}

/* 0 unless `sz` bytes start with a status line. */
static uint32_t status_in(const char *bytes, size_t sz)
{
	uint32_t status = 0;

	if (sz < STATUS_LINE_START_SZ || !text_starts_with(bytes, "HTTP/1."))
		return 0;
	for (size_t i = STATUS_AT; i < STATUS_LINE_START_SZ; i++) {
		if (bytes[i] < '0' || bytes[i] > '9')
			return 0;
		status = status * 10 + (uint32_t)(bytes[i] - '0');
	}
	return status;
}

/* That of the last head, where interim responses have come in one read with the next. */
static uint32_t latest_status_in(const char *bytes, size_t sz)
{
	uint32_t status = status_in(bytes, sz);
	const char *end = bytes + sz;

	while (is_interim(status) &&
	       (bytes = memmem(bytes, (size_t)(end - bytes), "\r\n\r\n", 4))) {
		bytes += 4;
		status = status_in(bytes, (size_t)(end - bytes)) ?: status;
	}
	return status;
}

static void take_response(struct outbound *outbound, struct connection *connection, uint32_t status)
{
	if (is_interim(status))
		return;
	end_wait(outbound, connection, connection->latest_read,
		 (struct slow_io_event){ .status = status });
	if (status == SWITCHING_PROTOCOLS)
		connection->conduct = CONDUCT_PUSHES;
}

/* More of the last answer, or else something that nobody asked for. */
static void take_unasked(struct outbound *outbound, struct connection *connection, uint32_t status)
{
	bool is_silent = connection->latest_read.ready_ns > connection->read_ns + SILENCE_NS;

	if (connection->conduct == CONDUCT_PUSHES)
		return;
	if (is_silent && connection->pipelined_cnt) {
		connection->pipelined_cnt--;
		is_silent = false;
	}
	if (connection->read_ns && (!is_silent || connection->conduct == CONDUCT_HTTP)) {
		/* Whoever an answer in several parts wakes has waited for them all. */
		if (connection->latest_read.resumed_ns > connection->replied_ns + SILENCE_NS)
			connection->operation.start_ns = connection->read_ns;
		operation_resume(outbound->origin, &connection->operation, connection->latest_read,
				 connection->peer[0] ? connection->peer : "a socket");
	} else if (connection->read_ns) {
		connection->conduct = CONDUCT_PUSHES;
	} else if (status) {
		connection->conduct = CONDUCT_HTTP;
	} else if (connection->is_new) {
		/* A greeting, as MySQL's and SMTP's. */
		operation_resume(outbound->origin, &connection->operation, connection->latest_read,
				 connection->peer);
	} else {
		connection->conduct = CONDUCT_SPOKE_FIRST;
	}
}

static void take_data(struct outbound *outbound, struct connection *connection,
		      const struct transfer_record *record)
{
	uint32_t status = latest_status_in((const char *)record->bytes, record->copied_sz);

	if (connection->awaits == AWAITS_RESPONSE) {
		if (!connection->is_tls || !outbound->has_deliveries)
			take_response(outbound, connection, status);
	} else if (connection->awaits == AWAITS_REPLY) {
		end_wait(outbound, connection, connection->latest_read,
			 (struct slow_io_event){ 0 });
		/* A handshake is answered even by a peer that never speaks again. */
		if (!connection->is_tls || connection->has_spoken) {
			connection->has_answered = true;
			connection->opener_site = 0;
		}
		connection->unanswered_turn_cnt = 0;
	} else {
		take_unasked(outbound, connection, status);
	}
	connection->read_ns = record->header.time_ns;
	connection->read_turn = record->header.turn;
}

static void take_read(struct outbound *outbound, const struct transfer_record *record)
{
	struct connection *connection = connection_of(outbound, record);

	if (record->result == -EAGAIN || record->result == -EINTR)
		return;
	connection->latest_read = (struct ending){ record->arrival_ns ?: record->unready_ns,
						   .resumed_ns = record->header.time_ns };
	if (record->result > 0)
		take_data(outbound, connection, record);
	else if (connection->awaits)
		end_wait(outbound, connection, connection->latest_read,
			 (struct slow_io_event){
				 .error = record->result ? operation_errno_name(-record->result)
							 : "closed by the peer" });
}

static bool is_question(const struct outbound *outbound, const struct connection *connection)
{
	return connection->awaits &&
	       (connection->awaits != AWAITS_REPLY || expects_reply(outbound, connection, false));
}

/* No callback of this connection runs, so nobody is resumed. */
static void take_close(struct outbound *outbound, const struct transfer_record *record)
{
	struct connection *connection = find_connection(outbound, record->fd);

	if (!connection)
		return;
	if (connection->awaits == AWAITS_CONNECTION)
		note_failed_connect(outbound, connection, record->header.turn);
	if (connection->awaits)
		report_if_slow(outbound, connection,
			       (struct ending){ .ready_ns = record->unready_ns },
			       (struct slow_io_event){ .error = "given up" });
	if (is_question(outbound, connection))
		operation_give_up(outbound->origin, &connection->operation, record->unready_ns,
				  connection->peer);
	drop_connection(outbound, connection);
}

void outbound_take_transfer(struct outbound *outbound, const struct transfer_record *record)
{
	if (record->call == TRANSFER_READ || record->call == TRANSFER_NONE)
		outbound->fetches.cnt = 0;
	if (record->call == TRANSFER_CLOSE)
		take_close(outbound, record);
	else if (record->side != SIDE_CONNECTED || record->fd <= STDERR_FILENO)
		return;
	else if (record->call == TRANSFER_CONNECT)
		take_connect(outbound, record);
	else if (record->call == TRANSFER_WRITE)
		take_write(outbound, record);
	else if (record->call == TRANSFER_READ)
		take_read(outbound, record);
}

static struct opened_handle *place_of(struct outbound *outbound, uint64_t handle)
{
	return &outbound->opened[fingerprint_word(0, handle) % OPENED_HANDLE_CNT];
}

static uint64_t site_behind(struct outbound *outbound, const struct socket_news_record *record)
{
	return fetch_calls_origin(&outbound->fetches, outbound->origin->callers,
				  record->header.turn, record->beginning.site);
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

static void take_connected(struct outbound *outbound, struct connection *connection,
			   const struct socket_news_record *record)
{
	if (connection->awaits != AWAITS_CONNECTION || record->error == EINPROGRESS)
		return;
	if (record->error)
		note_failed_connect(outbound, connection, record->header.turn);
	end_wait(outbound, connection,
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
	struct connection *connection = find_connection(outbound, record->fd);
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
		fetch_calls_see_url(&outbound->fetches, outbound->origin->callers,
				    record->header.turn, record->beginning.site);
		break;
	case NEWS_PEER_PATH:
		take_peer_path(outbound, record->text);
		break;
	case NEWS_DELIVERED:
		if (connection && connection->awaits == AWAITS_RESPONSE)
			take_response(outbound, connection,
				      status_in(record->text, STATUS_LINE_START_SZ));
		break;
	}
}

void outbound_look(struct outbound *outbound, uint64_t known_ns)
{
	for (struct connection *each = outbound->connections; each; each = each->hh.next) {
		if (each->awaits)
			operation_ripen(outbound->origin, &each->operation, known_ns);
		if (!each->outlives_request && is_question(outbound, each))
			each->outlives_request = operation_outlives_request(
				outbound->origin, &each->operation, each->peer);
	}
}

void outbound_report_open(struct outbound *outbound, uint64_t unready_ns)
{
	for (const struct connection *each = outbound->connections; each; each = each->hh.next)
		if (each->awaits)
			report_if_slow(outbound, each, (struct ending){ .ready_ns = unready_ns },
				       (struct slow_io_event){ .ongoing = true });
}
