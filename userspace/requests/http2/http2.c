/*
 * Keeps the sessions, and joins each to its socket: Node parses what it has read at once, so a
 * frame that it gets outside JavaScript is of the last read.
 */
#include "userspace/requests/http2/http2.h"

#include <errno.h>

#include "core/clock.h"
#include "core/route.h"
#include "core/text.h"
#include "userspace/requests/http2/session.h"

#define SESSIONS_MAX 100000
#define LOOK_GAP_NS (100 * NS_PER_MS)
#define STREAM_SEARCH_MAX 4096
/* No frame but an empty one fits into so short a record. */
#define TLS_ALERT_MAX_SZ 31

/* The start of a transfer_record. */
struct socket_read {
	bool is_open; /* its callback still runs */
	bool is_tls, is_connected;
	int fd;
	uint32_t inode, sz;
	uint64_t time_ns, arrival_ns, unready_ns, last_async_id;
};

struct http2 {
	struct request_book *book;
	const struct io_origin *origin;
	struct served *served;
	struct http2_session *sessions, *by_fd;
	struct socket_read read;
	struct handler_source handlers;
	uint64_t lost_record_cnt, looked_ns, search_budget_ns;
};

struct http2 *http2_new(struct request_book *book, const struct io_origin *origin,
			struct handler_source handlers, uint64_t start_ns)
{
	return must_new(
		struct http2, book, origin, .handlers = handlers,
		.served = served_new((struct served_options){ book, origin, handlers, start_ns }));
}

/* A time of 0: it has not closed, but can no longer be followed. */
static void end_session(struct http2 *http2, struct http2_session *session, uint64_t time_ns)
{
	served_end_all(http2->served, session, time_ns);
	calls_end_all(http2->origin, session, time_ns);
	if (session->fd >= 0)
		HASH_DELETE(by_fd, http2->by_fd, session);
	HASH_DEL(http2->sessions, session);
	array_free(&session->arrivals.later);
	free(session);
}

static void forget_sessions(struct http2 *http2)
{
	while (http2->sessions)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		end_session(http2, http2->sessions, 0);
}

void http2_free(struct http2 *http2)
{
	forget_sessions(http2);
	served_free(http2->served);
	free(http2);
}

static void notice_losses(struct http2 *http2, uint64_t lost_cnt)
{
	if (lost_cnt == http2->lost_record_cnt)
		return;
	forget_sessions(http2);
	http2->read.is_open = false;
	http2->lost_record_cnt = lost_cnt;
}

static struct http2_session *session_on(const struct http2 *http2, int fd)
{
	struct http2_session *session;

	HASH_FIND(by_fd, http2->by_fd, &fd, sizeof(fd), session);
	return session;
}

static void see_read(struct http2_session *session, const struct socket_read *read)
{
	arrivals_see_read(&session->arrivals, read->sz, read->arrival_ns, read->is_tls);
	session->read_ns = read->time_ns;
	session->last_async_id = read->last_async_id;
}

/* Under TLS a peer leaves with an alert. */
static bool shows_departure(const struct transfer_record *record)
{
	if (record->result == -EAGAIN || record->result == -EINTR)
		return false;
	return record->result < 0 || (record->call == TRANSFER_READ &&
				      record->result <= (record->is_tls ? TLS_ALERT_MAX_SZ : 0));
}

bool http2_take_transfer(struct http2 *http2, const struct transfer_record *record)
{
	bool has_read = record->call == TRANSFER_READ && record->result > 0;

	notice_losses(http2, record->lost_cnt);
	if (record->call == TRANSFER_NONE || record->call == TRANSFER_READ)
		http2->read = (struct socket_read){ has_read,
						    record->is_tls,
						    record->side == SIDE_CONNECTED,
						    record->fd,
						    record->inode,
						    (uint32_t)record->result,
						    record->header.time_ns,
						    record->arrival_ns,
						    record->unready_ns,
						    record->last_async_id };

	struct http2_session *session =
		record->call == TRANSFER_NONE ? NULL : session_on(http2, record->fd);

	if (!session)
		return false;
	if (record->call > TRANSFER_NONE)
		return session->is_connected;
	if (record->call == TRANSFER_CLOSE || record->inode != session->inode) {
		end_session(http2, session, record->header.time_ns);
		return false;
	}
	if (has_read)
		see_read(session, &http2->read);
	else if (record->call == TRANSFER_WRITE)
		served_see_write(session, &record->header);
	session->peer_has_left |= shows_departure(record);
	return session->is_connected;
}

void http2_take_arrival(struct http2 *http2, const struct later_arrival_record *record)
{
	struct http2_session *session = session_on(http2, record->fd);

	if (session)
		arrivals_add_later(&session->arrivals, record->unread_sz, record->header.time_ns);
}

static void join_to_socket(struct http2 *http2, struct http2_session *session)
{
	const struct socket_read *read = &http2->read;

	if (session->fd >= 0 || !read->is_open || read->fd < 0 || session_on(http2, read->fd))
		return;
	session->fd = read->fd;
	session->inode = read->inode;
	session->is_tls = read->is_tls;
	session->is_connected = read->is_connected;
	HASH_ADD(by_fd, http2->by_fd, fd, sizeof(session->fd), session);
	see_read(session, read);
}

/* NULL if there is no room. */
static struct http2_session *add_session(struct http2 *http2, uint64_t address)
{
	if (HASH_COUNT(http2->sessions) >= SESSIONS_MAX)
		return NULL;

	struct http2_session *session =
		must_new(struct http2_session, .address = address, .fd = -1);

	HASH_ADD(hh, http2->sessions, address, sizeof(address), session);
	return session;
}

static void take_frame(struct http2 *http2, struct http2_session *session,
		       const struct http2_record *record)
{
	uint64_t now_ns = record->header.time_ns;

	if (!record->beginning.js_entry_sp)
		join_to_socket(http2, session);
	arrivals_see_parsed(&session->arrivals, record->parsed_sz);

	uint64_t arrival_ns = MIN(arrivals_time_of(&session->arrivals, record->position), now_ns);
	struct ending got = { arrival_ns ?: MIN(http2->read.unready_ns, now_ns),
			      .resumed_ns = now_ns };

	session->peer_has_left = record->step == HTTP2_GOT_GOAWAY;
	if (!served_take(http2->served, session, record, arrival_ns) &&
	    !calls_take(http2->origin, session, record, got))
		attribution_begin_callback(http2->origin->attribution, NULL, now_ns);
}

void http2_take(struct http2 *http2, const struct http2_record *record)
{
	notice_losses(http2, record->lost_cnt);

	struct http2_session *session = hash_find(http2->sessions, address, record->session);

	if (!session && record->step < HTTP2_STREAM_CLOSED)
		session = add_session(http2, record->session);
	if (!session)
		http2->book->counts.lost_cnt += record->step == HTTP2_GOT_REQUEST;
	else if (record->step == HTTP2_SESSION_CLOSED)
		end_session(http2, session, MAX(record->header.time_ns, 1));
	else if (record->step < HTTP2_GAVE_REQUEST)
		take_frame(http2, session, record);
	else if (!served_take(http2->served, session, record, 0))
		calls_take(http2->origin, session, record,
			   (struct ending){ .ready_ns = record->header.time_ns });
}

/* The path serves as a route here, since what was masked in it fits anything. */
static bool may_be_shown(const struct request *request, const struct work *work)
{
	if (work->unit == UNIT_GRPC)
		return text_equals(request->path, work->unit_name);
	return text_equals(request->method, work->method) && route_fits(work->path, request->path);
}

struct request *http2_find_request(const struct http2 *http2, const struct work *work,
				   bool *is_unsure)
{
	struct request *found = NULL;
	size_t found_cnt = 0, seen_cnt = 0;

	*is_unsure = false;
	if (work->socket_fd || (work->unit != UNIT_GRPC && !work->path))
		return NULL;
	for (const struct http2_session *session = http2->sessions;
	     session && seen_cnt++ < STREAM_SEARCH_MAX; session = session->hh.next)
		for (const struct served_stream *stream = session->served;
		     stream && seen_cnt++ < STREAM_SEARCH_MAX; stream = stream->hh.next) {
			if (!may_be_shown(stream->request, work))
				continue;
			if (attribution_is_running(http2->origin->attribution, stream->request))
				return stream->request;
			found = stream->request;
			found_cnt++;
		}
	if (seen_cnt >= STREAM_SEARCH_MAX)
		return NULL;
	*is_unsure = found_cnt > 1;
	return *is_unsure ? NULL : found;
}

void http2_look_at_requests(struct http2 *http2, uint64_t now_ns, bool last)
{
	if (!last && now_ns < http2->looked_ns + LOOK_GAP_NS)
		return;
	http2->looked_ns = now_ns;
	for (struct http2_session *session = http2->sessions; session; session = session->hh.next)
		served_look(http2->served, session, now_ns);
}

void http2_look_at_calls(struct http2 *http2, uint64_t now_ns)
{
	for (struct http2_session *session = http2->sessions; session; session = session->hh.next) {
		calls_find_callers(http2->origin, &http2->handlers, session, now_ns,
				   &http2->search_budget_ns);
		calls_look(http2->origin, session, now_ns);
	}
}

void http2_report_open(const struct http2 *http2, uint64_t unready_ns)
{
	for (const struct http2_session *session = http2->sessions; session;
	     session = session->hh.next)
		calls_report_open(http2->origin, session, unready_ns);
}
