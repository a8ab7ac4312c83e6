/* Opens and ends the requests of accepted connections, from their protocol's messages. */
#include "userspace/requests/connections.h"

#include <errno.h>

#include "core/clock.h"
#include "core/route.h"
#include "core/text.h"
#include "userspace/requests/protocols/table.h"

#define CONNECTIONS_MAX 100000
/* A client that took longer to follow its handshake with a request had connected in advance. */
#define AFTER_HANDSHAKE_MAX_NS (250 * NS_PER_MS)
#define HANDSHAKE_READS_MAX 4
/* An answer whose framing was not seen is whole once nothing was added to it for this long. */
#define SILENCE_NS NS_PER_S
/* A long poll's client asks again within this time, and was held for longer than it. */
#define RENEWAL_NS (250 * NS_PER_MS)
#define TLS_ALERT_MAX_SZ 64

struct read_times {
	uint64_t arrival_ns, read_ns; /* arrival 0: unknown */
};

/* A request, by the id that its protocol gave it. */
struct numbered_request {
	uint64_t id;
	struct request *request; /* held */
	bool is_flushing; /* its response is whole, but the kernel has not taken it all */
};

typedef ARRAY_OF(struct numbered_request) request_list; /* oldest first */

struct client_link {
	UT_hash_handle hh;
	int fd;
	uint32_t inode;
	bool is_foreign; /* it speaks another protocol now */
	bool had_other_bytes, is_malformed;
	uint64_t parser;

	struct protocol_session session;
	request_list receiving; /* their messages are being read */
	request_list unanswered;
	bool may_have_whole_request; /* though its end was not seen */
	struct read_times read;
	uint64_t last_async_id; /* at that read */
	uint64_t written_ns;
	bool has_unwritten; /* the kernel took only a part of the last write */
	bool had_request, had_early_answer; /* the latter to a request from before the attach */
	bool client_has_left, read_was_full;

	bool is_shaking_hands;
	struct read_times handshake[HANDSHAKE_READS_MAX];
	size_t handshake_cnt;
};

struct connections {
	struct request_book *book;
	struct attribution *attribution;
	const struct protocol_row *protocols;
	struct client_link *by_fd;
	uint64_t lost_record_cnt;
	bool has_seen_plaintext; /* of TLS, so the probes for that work */
	uint64_t start_ns, settled_ns;
	uint64_t early_answer_ns; /* of the latest */
	uint64_t early_answer_cnt; /* those that no request has followed yet */
	enum http2_news http2_news;
	uint64_t new_http2_cnt, older_http2_cnt; /* connections that are yet to be counted */
};

struct connections *connections_new(struct request_book *book, struct attribution *attribution,
				    const struct protocol_row *protocols)
{
	return must_new(struct connections, book, attribution, .protocols = protocols);
}

static struct numbered_request *find_open(const request_list *list, uint64_t id)
{
	array_for_each(open, list)
		if (open->id == id)
			return open;
	return NULL;
}

static void remove_open(request_list *list, struct numbered_request *open)
{
	request_release(open->request);
	memmove(open, open + 1, (size_t)(list->items + --list->cnt - open) * sizeof(*open));
}

/* Accepts NULL. */
static void end_request(struct connections *connections, struct client_link *connection,
			struct numbered_request *open, enum request_outcome outcome,
			uint64_t end_ns)
{
	if (!open)
		return;
	connections->book->counts.aborted_cnt += outcome == REQUEST_ABORTED;
	request_end(connections->book, open->request, outcome, end_ns);
	remove_open(&connection->unanswered, open);
}

/* Accepts NULL. One whose head never came was no request. */
static void stop_receiving(struct connections *connections, struct client_link *connection,
			   struct numbered_request *open)
{
	if (!open)
		return;
	if (!open->request->path)
		request_drop(connections->book, open->request);
	remove_open(&connection->receiving, open);
}

/* Returns how many there were. */
static size_t drop_unanswered(struct connections *connections, struct client_link *connection)
{
	size_t cnt = connection->unanswered.cnt;

	array_for_each(open, &connection->unanswered) {
		request_drop(connections->book, open->request);
		request_release(open->request);
	}
	connection->unanswered.cnt = 0;
	return cnt;
}

static void connection_free(struct client_link *connection)
{
	array_for_each(open, &connection->receiving)
		request_release(open->request);
	array_for_each(open, &connection->unanswered)
		request_release(open->request);
	array_free(&connection->receiving);
	array_free(&connection->unanswered);
	free(connection->session.state);
	free(connection);
}

void connections_free(struct connections *connections)
{
	hash_free_all(connections->by_fd, connection_free);
	free(connections);
}

static void forget(struct connections *connections, struct client_link *connection)
{
	while (connection->receiving.cnt)
		stop_receiving(connections, connection, connection->receiving.items);
	connections->book->counts.lost_cnt += drop_unanswered(connections, connection);
	HASH_DEL(connections->by_fd, connection);
	connection_free(connection);
}

static void cut_off(struct connections *connections, struct client_link *connection,
		    enum response_cutoff cutoff, uint64_t end_ns)
{
	const struct protocol_session *session = &connection->session;
	uint64_t id =
		session->reader->cut_off ? session->reader->cut_off(session->state, cutoff) : 0;

	end_request(connections, connection, find_open(&connection->unanswered, id),
		    REQUEST_ANSWERED, end_ns);
}

static void see_close(struct connections *connections, struct client_link *connection,
		      uint64_t time_ns)
{
	request_list *unanswered = &connection->unanswered;

	array_for_each(open, &connection->receiving)
		connections->book->counts.aborted_cnt +=
			!open->request->path && !connection->is_malformed;
	cut_off(connections, connection, CUTOFF_MOVED_ON, connection->written_ns);
	if (connection->client_has_left)
		cut_off(connections, connection, CUTOFF_CLIENT_LEFT, time_ns);
	while (unanswered->cnt) {
		unanswered->items->request->dropped_by_server =
			!connection->client_has_left && !connection->is_malformed;
		end_request(connections, connection, unanswered->items, REQUEST_ABORTED, time_ns);
	}
	forget(connections, connection);
}

static void count_malformed(struct connections *connections, struct client_link *connection)
{
	connections->book->counts.malformed_cnt += !connection->is_malformed;
	connection->is_malformed = true;
}

static void mark_read(struct request *request, struct read_times read)
{
	if (read.arrival_ns)
		request_mark(request, (struct time_mark){ MARK_READY, false, read.arrival_ns,
							  .end_ns = read.read_ns });
}

static void mark_client(struct request *request, uint64_t start_ns, uint64_t end_ns)
{
	request_mark(request, (struct time_mark){ MARK_IO, false, start_ns, end_ns,
						  .target = "the client" });
}

/* The client's clock has run since its first hello, which a blocked loop also answers late. */
static void count_from_handshake(struct client_link *connection, struct request *request)
{
	const struct read_times *first = connection->handshake;

	if (connection->handshake_cnt && first->arrival_ns &&
	    request->start_ns < connection->written_ns + AFTER_HANDSHAKE_MAX_NS) {
		for (size_t i = 0; i < connection->handshake_cnt; i++)
			mark_read(request, connection->handshake[i]);
		request_mark(request, (struct time_mark){ MARK_IO, false, first->arrival_ns,
							  request->start_ns,
							  .target = "the TLS handshake" });
		request->start_ns = first->arrival_ns;
	}
	connection->is_shaking_hands = false;
}

static void begin_request(struct connections *connections, struct client_link *connection,
			  uint64_t id, bool is_tls)
{
	struct read_times read = connection->read;

	cut_off(connections, connection, CUTOFF_MOVED_ON, connection->written_ns);

	struct request *request = request_open(connections->book, read.arrival_ns ?: read.read_ns);

	if (!request)
		return;
	*array_push(&connection->receiving) =
		(struct numbered_request){ id, .request = request_hold(request) };
	request->is_tls = is_tls;
	request->last_async_id = connection->last_async_id;
	request->arrival_unknown = !read.arrival_ns;
	mark_read(request, read);
	if (connection->is_shaking_hands)
		count_from_handshake(connection, request);
}

/* A client that keeps no connection alive asks again on a new one. */
static bool renews_poll(struct connections *connections, const struct client_link *connection)
{
	if (connection->had_request)
		return false;
	if (connection->read.read_ns > connections->early_answer_ns + RENEWAL_NS)
		connections->early_answer_cnt = 0;
	if (!connections->early_answer_cnt)
		return connection->had_early_answer;
	connections->early_answer_cnt--;
	return true;
}

/* `open` is NULL if there was no room for the request. */
static void take_head(struct connections *connections, struct client_link *connection,
		      const struct numbered_request *open, struct wire_message message)
{
	const struct message_head *head = message.head;

	if (!open || message.step == MESSAGE_LOST_TRACK) {
		connections->book->counts.lost_cnt +=
			!!open + drop_unanswered(connections, connection);
		connection->is_foreign = true;
		return;
	}

	struct request *request = open->request;

	request_take_head(request, head);
	request->renews_poll = renews_poll(connections, connection);
	connection->had_request = connection->session.is_settled = true;
	*array_push(&connection->unanswered) =
		(struct numbered_request){ open->id, .request = request_hold(request) };
	attribution_read_for(connections->attribution, request);
}

static void see_version_2(struct connections *connections, struct client_link *connection)
{
	connections->new_http2_cnt++;
	connection->is_foreign = true;
}

static void give_up_receiving(struct connections *connections, struct client_link *connection,
			      enum message_step step)
{
	while (connection->receiving.cnt)
		stop_receiving(connections, connection, connection->receiving.items);
	if (step == MESSAGE_MALFORMED)
		count_malformed(connections, connection);
	else if (step == MESSAGE_HTTP2)
		see_version_2(connections, connection);
	connection->had_other_bytes |= step == MESSAGE_OTHER;
	connections->book->counts.lost_cnt += step == MESSAGE_UNSEEN;
}

static void take_request_bytes(struct connections *connections, struct client_link *connection,
			       const struct transfer_record *record)
{
	struct protocol_session *session = &connection->session;
	struct wire_bytes input = wire_bytes_of(record);
	struct wire_message message;

	protocol_choose(session, connections->protocols, SIDE_ACCEPTED, &input);
	while (!connection->is_foreign &&
	       (message = session->reader->next_request(session->state, &input)).step) {
		struct numbered_request *open = find_open(&connection->receiving, message.id);
		enum message_step step = message.step;

		connection->may_have_whole_request = message.may_be_whole;
		if (open && open->request->path)
			attribution_read_for(connections->attribution, open->request);
		/* A body may name a GraphQL operation. */
		if (open && open->request->path && message.head && message.head->operation[0])
			memcpy(open->request->operation, message.head->operation, GRAPHQL_NAME_SZ);
		if (step == MESSAGE_BEGIN || step == MESSAGE_END || step == MESSAGE_ENDED_BEFORE)
			stop_receiving(connections, connection, open);
		else if (step == MESSAGE_HEAD || step == MESSAGE_LOST_TRACK)
			take_head(connections, connection, open, message);
		else if (step != MESSAGE_PART)
			give_up_receiving(connections, connection, step);
		if (step == MESSAGE_BEGIN)
			begin_request(connections, connection, message.id, record->is_tls);
	}
}

static void take_read(struct connections *connections, struct client_link *connection,
		      const struct transfer_record *record)
{
	struct read_times read = { record->arrival_ns, record->header.time_ns };

	if (record->result <= 0)
		return;
	connection->read_was_full = record->result >= FULL_READ_SZ;
	array_for_each(open, &connection->receiving) {
		mark_read(open->request, read);
		mark_client(open->request, connection->read.read_ns, read.arrival_ns);
	}
	connection->read = read;
	connection->last_async_id = record->last_async_id;
	if (connection->is_shaking_hands && connection->handshake_cnt < HANDSHAKE_READS_MAX)
		connection->handshake[connection->handshake_cnt++] = read;
	if (!record->is_tls)
		take_request_bytes(connections, connection, record);
}

/* Of a response to a request that was not seen. */
static void take_unasked_status(struct connections *connections, struct client_link *connection,
				unsigned int status, uint64_t now_ns)
{
	if (status >= FIRST_ERROR_STATUS) {
		if (connection->had_other_bytes)
			count_malformed(connections, connection);
	} else if (connection->had_request) {
		connections->book->counts.lost_cnt++;
	} else if (connections->start_ns && now_ns > connections->start_ns + RENEWAL_NS) {
		connection->had_early_answer = true;
		connections->early_answer_ns = now_ns;
		connections->early_answer_cnt++;
	}
}

static void take_response(struct connections *connections, struct client_link *connection,
			  struct wire_message message, const struct transfer_record *record)
{
	struct numbered_request *open = find_open(&connection->unanswered, message.id);
	uint64_t now_ns = record->header.time_ns;

	if (message.step == MESSAGE_HEAD && !open) {
		take_unasked_status(connections, connection, message.head->status, now_ns);
	} else if (message.step == MESSAGE_HEAD) {
		open->request->status = message.head->status;
		open->request->responded_ns = now_ns;
	} else if (message.step == MESSAGE_END && open && record->is_tls && record->has_more) {
		open->is_flushing = true;
	} else if (message.step == MESSAGE_END || message.step == MESSAGE_ENDED_BEFORE) {
		end_request(connections, connection, open, REQUEST_ANSWERED,
			    message.step == MESSAGE_END ? now_ns : connection->written_ns);
	} else if (message.step == MESSAGE_UPGRADE) {
		connections->book->counts.upgrade_cnt++;
		connection->is_foreign = true;
		drop_unanswered(connections, connection);
	} else if (message.step >= MESSAGE_MALFORMED) {
		connections->book->counts.lost_cnt += drop_unanswered(connections, connection);
	}
}

static void take_response_bytes(struct connections *connections, struct client_link *connection,
				const struct transfer_record *record)
{
	const struct protocol_session *session = &connection->session;
	struct wire_bytes input = wire_bytes_of(record);
	struct wire_message message;

	for (uint64_t last_id = 0;
	     !connection->is_foreign &&
	     (message = session->reader->next_response(session->state, &input)).step;
	     last_id = message.id) {
		const struct numbered_request *open =
			find_open(&connection->unanswered, message.id);

		if (open && message.id != last_id && record->js_entry_sp)
			attribution_answer(connections->attribution, open->request, record);
		take_response(connections, connection, message, record);
	}
}

/* Where TLS cannot be probed, all that shows is that JavaScript writes after the handshake. */
static void count_if_undecrypted(struct connections *connections, struct client_link *connection,
				 const struct transfer_record *record)
{
	if (!record->is_tls || connections->has_seen_plaintext || !record->js_entry_sp ||
	    connection->handshake_cnt < 2 || record->result <= TLS_ALERT_MAX_SZ)
		return;
	connections->book->counts.lost_cnt++;
	connection->handshake_cnt = 1; /* the next needs another read */
}

/* In mid-connection: it has got no HTTP/1, and Node answers it by itself, outside JavaScript. */
static bool may_be_old_http2(const struct client_link *connection,
			     const struct transfer_record *record)
{
	return !connection->had_request && !connection->parser && connection->read.read_ns &&
	       !connection->is_malformed && !record->js_entry_sp && record->plain_sz;
}

static void take_write(struct connections *connections, struct client_link *connection,
		       const struct transfer_record *record)
{
	uint64_t now_ns = record->header.time_ns, first_word = 0;

	if (record->result <= 0)
		return;
	for (size_t i = 0; i < connection->unanswered.cnt;) {
		struct numbered_request *open = &connection->unanswered.items[i];

		/* libuv writes by itself what the kernel could not take at first. */
		if (open->request->status && !record->js_entry_sp)
			mark_client(open->request, connection->written_ns, now_ns);
		if (open->is_flushing && (!record->has_more || record->plain_sz))
			end_request(connections, connection, open, REQUEST_ANSWERED, now_ns);
		else
			i++;
	}
	if (record->copied_sz == sizeof(first_word))
		memcpy(&first_word, record->bytes, sizeof(first_word));
	if ((record->is_tls && !connection->parser && starts_http2_settings(first_word)) ||
	    (connections->http2_news == HTTP2_UNPROBED && may_be_old_http2(connection, record)))
		see_version_2(connections, connection);
	count_if_undecrypted(connections, connection, record);
	take_response_bytes(connections, connection, record);
	connection->written_ns = now_ns;
	connection->has_unwritten = record->has_more;
}

/* Under TLS a client leaves with an alert: a read that gives no plaintext. */
static void note_departure(struct client_link *connection, const struct transfer_record *record)
{
	if (record->result == -EAGAIN || record->result == -EINTR)
		return;
	if (record->call == TRANSFER_DECRYPTED)
		connection->client_has_left = false;
	else if (record->call == TRANSFER_READ)
		connection->client_has_left = record->result <= 0 || record->is_tls;
	else
		connection->client_has_left |= record->result < 0;
}

/* Notes since when a response is awaited. It is not while the client still sends the request. */
static void note_awaited(struct client_link *connection, uint64_t now_ns, bool has_read_more)
{
	bool client_is_sending = !connection->may_have_whole_request && !connection->read_was_full;

	array_for_each(open, &connection->unanswered) {
		struct request *request = open->request;
		bool is_receiving = find_open(&connection->receiving, open->id);

		if (!request->status && !request->asks_for_events) {
			if (is_receiving && client_is_sending)
				request->awaited_ns = 0;
			else if (!request->awaited_ns || (is_receiving && has_read_more))
				request->awaited_ns = now_ns;
		}
		if (connection->session.protocol->answers_in_order)
			return;
	}
}

static struct client_link *open_connection(struct connections *connections,
					   const struct transfer_record *record)
{
	if (HASH_COUNT(connections->by_fd) >= CONNECTIONS_MAX)
		return NULL;

	struct client_link *connection = must_calloc(1, sizeof(*connection));

	connection->fd = record->fd;
	connection->inode = record->inode;
	connection->is_shaking_hands = record->is_tls && record->call == TRANSFER_READ;
	protocol_choose(&connection->session, connections->protocols, SIDE_ACCEPTED, NULL);
	HASH_ADD_INT(connections->by_fd, fd, connection);
	return connection;
}

void connections_take(struct connections *connections, const struct transfer_record *record)
{
	struct client_link *connection;

	while (record->lost_cnt != connections->lost_record_cnt && connections->by_fd)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		forget(connections, connections->by_fd);
	connections->lost_record_cnt = record->lost_cnt;
	if (record->call == TRANSFER_NONE)
		return;
	connections->has_seen_plaintext |= record->is_tls && record->plain_sz;
	HASH_FIND_INT(connections->by_fd, &record->fd, connection);
	if (connection && (record->call == TRANSFER_CLOSE || record->inode != connection->inode)) {
		see_close(connections, connection, record->header.time_ns);
		connection = NULL;
	}
	if (!connection && record->call != TRANSFER_CLOSE && record->side == SIDE_ACCEPTED)
		connection = open_connection(connections, record);
	if (!connection || connection->is_foreign)
		return;
	note_departure(connection, record);
	if (record->call == TRANSFER_READ) {
		take_read(connections, connection, record);
	} else if (record->call == TRANSFER_WRITE) {
		take_write(connections, connection, record);
	} else if (record->call == TRANSFER_DECRYPTED &&
		   (!connection->parser || connection->parser == record->parser)) {
		connection->parser = record->parser;
		take_request_bytes(connections, connection, record);
	}
	note_awaited(connection, record->header.time_ns,
		     record->call != TRANSFER_WRITE && record->plain_sz);
}

struct request *connections_find_request(const struct connections *connections,
					 const struct work *work)
{
	const struct client_link *connection;
	int fd = (int)work->socket_fd;

	HASH_FIND_INT(connections->by_fd, &fd, connection);
	if (!fd || !connection || !work->path)
		return NULL;
	/* The path serves as a route here, since what was masked in it fits anything. */
	array_for_each(open, &connection->unanswered)
		if (text_equals(open->request->method, work->method) &&
		    route_fits(work->path, open->request->path))
			return open->request;
	return NULL;
}

void connections_tell_of_http2(struct connections *connections, enum http2_news news)
{
	connections->http2_news = news;
}

/* Each gets some time for its first frame to show that the probes follow it. */
static void count_unfollowed_http2(struct connections *connections, bool last)
{
	if (connections->http2_news != HTTP2_FOLLOWED)
		connections->book->counts.http2_cnt +=
			connections->older_http2_cnt + (last ? connections->new_http2_cnt : 0);
	connections->older_http2_cnt = connections->new_http2_cnt;
	connections->new_http2_cnt = 0;
}

void connections_settle(struct connections *connections, uint64_t now_ns, bool last)
{
	connections->start_ns = connections->start_ns ?: now_ns;
	if (!last && now_ns < connections->settled_ns + SILENCE_NS / 2)
		return;
	connections->settled_ns = now_ns;
	count_unfollowed_http2(connections, last);
	for (struct client_link *connection = connections->by_fd; connection;
	     connection = connection->hh.next)
		if (connection->unanswered.cnt && !connection->has_unwritten &&
		    (last || now_ns >= connection->written_ns + SILENCE_NS))
			cut_off(connections, connection, CUTOFF_SILENCE, connection->written_ns);
}
