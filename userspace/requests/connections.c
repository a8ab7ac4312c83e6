/*
 * HTTP/1.x answers in the order of the requests. Where that order can no longer be followed, the
 * requests that are open are counted as lost, so that none gets another's answer.
 */
#include "userspace/requests/connections.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"

#define CONNECTIONS_MAX 100000
#define PIPELINED_MAX 256
/* A client that took longer to follow its handshake with a request had connected in advance. */
#define AFTER_HANDSHAKE_MAX_NS (250 * NS_PER_MS)
#define HANDSHAKE_READS_MAX 4
#define FIRST_ERROR_STATUS 400
#define FIRST_FINAL_STATUS 200
/* An answer whose framing was not seen is whole once nothing was added to it for this long. */
#define SILENCE_NS NS_PER_S
/* A long poll's client asks again within this time, and was held for longer than it. */
#define RENEWAL_NS (250 * NS_PER_MS)
/* libuv's buffer. After a read that fills it, the client has most likely sent more. */
#define FULL_READ_SZ 65536
#define TLS_ALERT_MAX_SZ 64

struct read_times {
	uint64_t arrival_ns, read_ns; /* arrival 0: unknown */
};

struct connection {
	UT_hash_handle hh;
	int fd;
	uint32_t inode;
	bool is_foreign; /* it speaks another protocol now */
	bool had_other_bytes, is_malformed;
	uint64_t parser;

	struct http_stream in, out;
	struct request *receiving; /* held; its message is being read */
	ARRAY_OF(struct request *) unanswered; /* held; oldest first */
	bool is_flushing; /* the oldest's answer is whole, but the kernel has not taken it all */
	struct read_times read;
	uint64_t last_async_id; /* at that read */
	uint64_t written_ns;
	bool has_unwritten; /* the kernel took only a part of the last write */
	bool had_request, had_early_answer; /* the latter to a request from before the attach */
	bool awaits_unseen; /* the answer to a request that was not seen is yet to come */
	bool client_has_left, read_was_full;

	bool is_shaking_hands;
	struct read_times handshake[HANDSHAKE_READS_MAX];
	size_t handshake_cnt;
};

struct connections {
	struct request_book *book;
	struct attribution *attribution;
	struct connection *by_fd;
	uint64_t lost_record_cnt;
	bool has_seen_plaintext; /* of TLS, so the probes for that work */
	uint64_t start_ns, settled_ns;
	uint64_t early_answer_ns,
		early_answer_cnt; /* the latest, and those not yet followed by a request */
};

struct connections *connections_new(struct request_book *book, struct attribution *attribution)
{
	return must_copy(&(struct connections){ .book = book, .attribution = attribution },
			 sizeof(struct connections));
}

static struct request *oldest_of(const struct connection *connection)
{
	return connection->unanswered.cnt ? connection->unanswered.items[0] : NULL;
}

static void remove_oldest(struct connection *connection)
{
	struct request **requests = connection->unanswered.items;

	request_release(requests[0]);
	memmove(requests, requests + 1, --connection->unanswered.cnt * sizeof(void *));
	connection->is_flushing = false;
}

static void end_oldest(struct connections *connections, struct connection *connection,
		       enum request_outcome outcome, uint64_t end_ns)
{
	if (!oldest_of(connection))
		return;
	connections->book->counts.aborted_cnt += outcome == REQUEST_ABORTED;
	request_end(connections->book, oldest_of(connection), outcome, end_ns);
	remove_oldest(connection);
}

/* One whose head never came was no request. */
static void stop_receiving(struct connections *connections, struct connection *connection)
{
	if (connection->receiving && !connection->receiving->path)
		request_drop(connections->book, connection->receiving);
	request_release(connection->receiving);
	connection->receiving = NULL;
}

/* Returns how many there were. */
static size_t drop_unanswered(struct connections *connections, struct connection *connection)
{
	size_t cnt = connection->unanswered.cnt;

	while (oldest_of(connection)) {
		request_drop(connections->book, oldest_of(connection));
		remove_oldest(connection);
	}
	return cnt;
}

static void connection_free(struct connection *connection)
{
	request_release(connection->receiving);
	while (oldest_of(connection))
		remove_oldest(connection);
	array_free(&connection->unanswered);
	free(connection);
}

void connections_free(struct connections *connections)
{
	hash_free_all(connections->by_fd, connection_free);
	free(connections);
}

static void forget(struct connections *connections, struct connection *connection)
{
	stop_receiving(connections, connection);
	connections->book->counts.lost_cnt += drop_unanswered(connections, connection);
	HASH_DEL(connections->by_fd, connection);
	connection_free(connection);
}

static void end_endless_answer(struct connections *connections, struct connection *connection)
{
	if (!http_stream_has_no_end(&connection->out))
		return;
	end_oldest(connections, connection, REQUEST_ANSWERED, connection->written_ns);
	http_stream_init(&connection->out, true);
}

static void see_close(struct connections *connections, struct connection *connection,
		      uint64_t time_ns)
{
	if (connection->receiving && !connection->receiving->path && !connection->is_malformed)
		connections->book->counts.aborted_cnt++;
	end_endless_answer(connections, connection);
	/* A stream has no other end than that its client leaves. */
	if (connection->client_has_left && http_stream_is_chunked(&connection->out))
		end_oldest(connections, connection, REQUEST_ANSWERED, time_ns);
	while (oldest_of(connection)) {
		oldest_of(connection)->dropped_by_server =
			!connection->client_has_left && !connection->is_malformed;
		end_oldest(connections, connection, REQUEST_ABORTED, time_ns);
	}
	forget(connections, connection);
}

static void count_malformed(struct connections *connections, struct connection *connection)
{
	connections->book->counts.malformed_cnt += !connection->is_malformed;
	connection->is_malformed = true;
}

static void mark_read(struct request *request, struct read_times read)
{
	if (read.arrival_ns)
		request_mark(request, (struct mark){ MARK_READY, false, read.arrival_ns,
						     .end_ns = read.read_ns });
}

static void mark_client(struct request *request, uint64_t start_ns, uint64_t end_ns)
{
	request_mark(request,
		     (struct mark){ MARK_IO, false, start_ns, end_ns, .target = "the client" });
}

/* The client's clock has run since its first hello, which a blocked loop also answers late. */
static void count_from_handshake(struct connection *connection, struct request *request)
{
	const struct read_times *first = connection->handshake;

	if (connection->handshake_cnt && first->arrival_ns &&
	    request->start_ns < connection->written_ns + AFTER_HANDSHAKE_MAX_NS) {
		for (size_t i = 0; i < connection->handshake_cnt; i++)
			mark_read(request, connection->handshake[i]);
		request_mark(request,
			     (struct mark){ MARK_IO, false, first->arrival_ns, request->start_ns,
					    .target = "the TLS handshake" });
		request->start_ns = first->arrival_ns;
	}
	connection->is_shaking_hands = false;
}

static void begin_request(struct connections *connections, struct connection *connection,
			  bool is_tls)
{
	struct read_times read = connection->read;

	stop_receiving(connections, connection);
	end_endless_answer(connections, connection);

	struct request *request = request_open(connections->book, read.arrival_ns ?: read.read_ns);

	connection->receiving = request_hold(request);
	if (!request)
		return;
	request->is_tls = is_tls;
	request->last_async_id = connection->last_async_id;
	request->arrival_unknown = !read.arrival_ns;
	mark_read(request, read);
	if (connection->is_shaking_hands)
		count_from_handshake(connection, request);
}

static void give_up(struct connections *connections, struct connection *connection)
{
	connections->book->counts.lost_cnt += drop_unanswered(connections, connection);
	connection->is_foreign = true;
}

/* A client that keeps no connection alive asks again on a new one. */
static bool renews_poll(struct connections *connections, const struct connection *connection)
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

static void take_head(struct connections *connections, struct connection *connection)
{
	const struct http_head *head = &connection->in.head;
	struct request *request = connection->receiving;

	if (!request || connection->unanswered.cnt == PIPELINED_MAX || connection->awaits_unseen) {
		connections->book->counts.lost_cnt += !!request;
		give_up(connections, connection);
		return;
	}
	memcpy(request->method, head->method, sizeof(request->method));
	request->path = must_strdup(head->path);
	request->trace_id = head->trace_id[0] ? must_strdup(head->trace_id) : NULL;
	if (head->request_id[0] && strcmp(head->request_id, head->trace_id) != 0)
		request->request_id = must_strdup(head->request_id);
	request->asks_for_events = head->asks_for_events;
	request->renews_poll = renews_poll(connections, connection);
	connection->had_request = true;
	*array_push(&connection->unanswered) = request_hold(request);
	attribution_read_for(connections->attribution, request);
}

static struct http_input input_of(const struct transfer_record *record)
{
	return (struct http_input){ (const char *)record->bytes,
				    MIN(record->copied_sz, record->plain_sz), record->plain_sz,
				    record->tail_sz, false };
}

static void see_version_2(struct connections *connections, struct connection *connection)
{
	connections->book->counts.http2_cnt++;
	connection->is_foreign = true;
}

static void take_request_bytes(struct connections *connections, struct connection *connection,
			       const struct transfer_record *record)
{
	struct http_input input = input_of(record);
	enum http_step step;

	if (connection->receiving && connection->receiving->path)
		attribution_read_for(connections->attribution, connection->receiving);
	while (!connection->is_foreign &&
	       (step = http_stream_next(&connection->in, &input)) != HTTP_NEEDS_INPUT) {
		if (step == HTTP_BEGIN)
			begin_request(connections, connection, record->is_tls);
		else if (step == HTTP_HEAD_READ)
			take_head(connections, connection);
		else
			stop_receiving(connections, connection);
		if (step == HTTP_MALFORMED)
			count_malformed(connections, connection);
		else if (step == HTTP_VERSION_2)
			see_version_2(connections, connection);
		connection->had_other_bytes |= step == HTTP_OTHER;
		connection->awaits_unseen |= step == HTTP_UNSEEN;
		connections->book->counts.lost_cnt += step == HTTP_UNSEEN;
	}
}

static void take_read(struct connections *connections, struct connection *connection,
		      const struct transfer_record *record)
{
	struct read_times read = { record->arrival_ns, record->header.time_ns };

	if (record->result <= 0)
		return;
	connection->read_was_full = record->result >= FULL_READ_SZ;
	if (connection->receiving) {
		mark_read(connection->receiving, read);
		mark_client(connection->receiving, connection->read.read_ns, read.arrival_ns);
	}
	connection->read = read;
	connection->last_async_id = record->last_async_id;
	if (connection->is_shaking_hands && connection->handshake_cnt < HANDSHAKE_READS_MAX)
		connection->handshake[connection->handshake_cnt++] = read;
	if (!record->is_tls)
		take_request_bytes(connections, connection, record);
}

static void take_unasked_status(struct connections *connections, struct connection *connection,
				uint64_t now_ns)
{
	unsigned int status = connection->out.head.status;

	if (status < FIRST_FINAL_STATUS)
		return;
	if (connection->awaits_unseen) {
		connection->awaits_unseen = false;
	} else if (status >= FIRST_ERROR_STATUS) {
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

static void take_status(struct connections *connections, struct connection *connection,
			uint64_t now_ns)
{
	unsigned int status = connection->out.head.status;
	struct request *request = oldest_of(connection);

	if (!request) {
		take_unasked_status(connections, connection, now_ns);
	} else if (status == HTTP_STATUS_SWITCHING_PROTOCOLS ||
		   (text_equals(request->method, "CONNECT") && status < FIRST_ERROR_STATUS)) {
		connections->book->counts.upgrade_cnt++;
		connection->is_foreign = true;
		drop_unanswered(connections, connection);
	} else if (status >= FIRST_FINAL_STATUS) {
		request->status = status;
		request->responded_ns = now_ns;
	}
}

static void take_answer_bytes(struct connections *connections, struct connection *connection,
			      const struct transfer_record *record)
{
	struct http_input input = input_of(record);
	const struct request *told = NULL;

	while (!connection->is_foreign && input.sz) {
		struct request *request = oldest_of(connection);

		if (request && request != told && record->js_entry_sp)
			attribution_answer(connections->attribution, request, record);
		told = request;
		connection->out.answers_head = request && text_equals(request->method, "HEAD");

		enum http_step step = http_stream_next(&connection->out, &input);
		bool is_final = request && request->status;

		if (step == HTTP_HEAD_READ)
			take_status(connections, connection, record->header.time_ns);
		else if (step == HTTP_ENDED_BEFORE && is_final)
			end_oldest(connections, connection, REQUEST_ANSWERED,
				   connection->written_ns);
		else if (step == HTTP_END && is_final && record->is_tls && record->has_more)
			connection->is_flushing = true;
		else if (step == HTTP_END && is_final)
			end_oldest(connections, connection, REQUEST_ANSWERED,
				   record->header.time_ns);
		else if (request &&
			 (step == HTTP_MALFORMED || step == HTTP_OTHER || step == HTTP_UNSEEN))
			connections->book->counts.lost_cnt +=
				drop_unanswered(connections, connection);
	}
}

/* Where TLS cannot be probed, all that shows is that JavaScript writes after the handshake. */
static void count_if_undecrypted(struct connections *connections, struct connection *connection,
				 const struct transfer_record *record)
{
	if (!record->is_tls || connections->has_seen_plaintext || !record->js_entry_sp ||
	    connection->handshake_cnt < 2 || record->result <= TLS_ALERT_MAX_SZ)
		return;
	connections->book->counts.lost_cnt++;
	connection->handshake_cnt = 1; /* the next needs another read */
}

static void take_write(struct connections *connections, struct connection *connection,
		       const struct transfer_record *record)
{
	uint64_t now_ns = record->header.time_ns, first_word = 0;

	if (record->result <= 0)
		return;
	/* libuv writes by itself what the kernel could not take at first. */
	if (oldest_of(connection) && oldest_of(connection)->status && !record->js_entry_sp)
		mark_client(oldest_of(connection), connection->written_ns, now_ns);
	if (connection->is_flushing && (!record->has_more || record->plain_sz))
		end_oldest(connections, connection, REQUEST_ANSWERED, now_ns);
	if (record->copied_sz == sizeof(first_word))
		memcpy(&first_word, record->bytes, sizeof(first_word));
	if (record->is_tls && !connection->parser && starts_http2_settings(first_word))
		see_version_2(connections, connection);
	count_if_undecrypted(connections, connection, record);
	take_answer_bytes(connections, connection, record);
	connection->written_ns = now_ns;
	connection->has_unwritten = record->has_more;
}

/* Under TLS a client leaves with an alert: a read that gives no plaintext. */
static void note_departure(struct connection *connection, const struct transfer_record *record)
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

/* A response is not owed while the client still sends, nor before the one in front of it. */
static void note_debt(struct connection *connection, uint64_t now_ns, bool has_read_more)
{
	struct request *request = oldest_of(connection);

	if (!request || request->status || request->asks_for_events)
		return;
	if (request == connection->receiving && connection->in.phase != HTTP_BLIND &&
	    !connection->read_was_full)
		request->awaited_ns = 0;
	else if (!request->awaited_ns || (has_read_more && request == connection->receiving))
		request->awaited_ns = now_ns;
}

static struct connection *open_connection(struct connections *connections,
					  const struct transfer_record *record)
{
	if (HASH_COUNT(connections->by_fd) >= CONNECTIONS_MAX)
		return NULL;

	struct connection *connection = must_calloc(1, sizeof(*connection));

	connection->fd = record->fd;
	connection->inode = record->inode;
	connection->is_shaking_hands = record->is_tls && record->call == TRANSFER_READ;
	connection->out.of_responses = true;
	HASH_ADD_INT(connections->by_fd, fd, connection);
	return connection;
}

void connections_take(struct connections *connections, const struct transfer_record *record)
{
	struct connection *connection;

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
	note_debt(connection, record->header.time_ns,
		  record->call != TRANSFER_WRITE && record->plain_sz);
}

void connections_settle(struct connections *connections, uint64_t now_ns, bool last)
{
	connections->start_ns = connections->start_ns ?: now_ns;
	if (!last && now_ns < connections->settled_ns + SILENCE_NS / 2)
		return;
	connections->settled_ns = now_ns;
	for (struct connection *connection = connections->by_fd; connection;
	     connection = connection->hh.next)
		if (connection->out.phase == HTTP_BLIND && !connection->has_unwritten &&
		    oldest_of(connection) && oldest_of(connection)->status &&
		    (last || now_ns >= connection->written_ns + SILENCE_NS))
			end_endless_answer(connections, connection);
}
