/*
 * libevent's evhttp speaks HTTP, on one thread. A connection carries one request, whose handler
 * gets a thread of its own. libevent's `struct event` is not that of core/event.h.
 */
#include "userspace/server/listener.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text_stream.h"
#include "userspace/server/monitor.h"

#define REQUEST_MAX_SZ (16 * KIB)
#define IDLE_MAX_S 10

struct client_connection {
	struct client_connection *prev, *next;
	struct listener *listener;
	struct bufferevent *stream;
	struct evhttp_connection *http; /* NULL until it is adopted */
	bool awaits_handler;
};

struct exchange {
	struct exchange *prev, *next;
	struct listener *listener;
	struct evhttp_request *request;
	struct evkeyvalq parameters;
	FILE *body;
	char *bytes;
	size_t sz;
	pthread_t thread;
	atomic_int status; /* 0 while the handler runs */
};

struct listener {
	struct listen_address address;
	struct request_handler handler;
	struct event_base *base;
	struct evhttp *http;
	struct event *on_wake;
	int wake_fd; /* a handler has returned, or it is time to stop */
	atomic_bool stopping;
	bool started;
	pthread_t thread;
	struct client_connection *connections; /* oldest first */
	struct exchange *exchanges;
};

const char *exchange_path(const struct exchange *exchange)
{
	return evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange->request)) ?: "";
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
	return evhttp_find_header(&exchange->parameters, name);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(exchange->request), name);
}

FILE *exchange_body(struct exchange *exchange)
{
	return exchange->body;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

static void forget_connection(struct evhttp_connection *http, void *context)
{
	struct client_connection *connection = context;

	if (http)
		evhttp_connection_set_closecb(http, NULL, NULL);
	DL_DELETE(connection->listener->connections, connection);
	free(connection);
}

/* The oldest goes, so that clients that send or read slowly cannot shut out the others. */
static void limit_connections(const struct listener *listener)
{
	struct client_connection *connection, *oldest = NULL;
	size_t cnt = 0;

	DL_FOREACH(listener->connections, connection)
	{
		cnt += connection->http != NULL;
		if (!oldest && connection->http && !connection->awaits_handler)
			oldest = connection;
	}
	if (cnt > LISTENER_CONNECTIONS_MAX && oldest)
		evhttp_connection_free(oldest->http);
}

/* libevent 2.1 tells of a new connection only by asking for a stream, whose context it becomes. */
static void adopt_connection(evutil_socket_t fd, short what, void *context)
{
	struct client_connection *connection = context;
	void *http;

	(void)fd, (void)what;
	bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
	bufferevent_decref(connection->stream);
	if (!http) {
		forget_connection(NULL, connection);
		return;
	}
	connection->http = http;
	evhttp_connection_set_closecb(http, forget_connection, connection);
	limit_connections(connection->listener);
}

static struct bufferevent *make_stream(struct event_base *base, void *context)
{
	struct client_connection *connection = must_calloc(1, sizeof(*connection));

	connection->listener = context;
	connection->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!connection->stream ||
	    event_base_once(base, -1, EV_TIMEOUT, adopt_connection, connection, NULL))
		out_of_memory();
	/* evhttp goes on reading while it writes. */
	bufferevent_setwatermark(connection->stream, EV_READ, 0, 2 * REQUEST_MAX_SZ);
	bufferevent_incref(connection->stream);
	DL_APPEND(connection->listener->connections, connection);
	return connection->stream;
}

static void set_awaiting(const struct exchange *exchange, bool awaits_handler)
{
	struct evhttp_connection *http = evhttp_request_get_connection(exchange->request);
	struct client_connection *connection;

	DL_SEARCH_SCALAR(exchange->listener->connections, connection, http, http);
	if (connection)
		connection->awaits_handler = awaits_handler;
}

static void free_bytes(const void *bytes, size_t sz, void *context)
{
	(void)sz, (void)context;
	free((void *)bytes);
}

/* Frees the exchange. */
static void send_answer(struct exchange *exchange, int status)
{
	struct evhttp_request *request = exchange->request;
	char length[24];

	must_close_text(exchange->body);
	snprintf(length, sizeof(length), "%zu", exchange->sz);
	exchange_add_header(exchange, "Content-Length", length);
	exchange_add_header(exchange, "Connection", "close");
	exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
	if (!exchange->sz || evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		free(exchange->bytes);
	else if (evbuffer_add_reference(evhttp_request_get_output_buffer(request), exchange->bytes,
					exchange->sz, free_bytes, NULL))
		out_of_memory();
	set_awaiting(exchange, false);
	evhttp_send_reply(request, status, NULL, NULL);
	evhttp_clear_headers(&exchange->parameters);
	free(exchange);
}

static void refuse(struct exchange *exchange, int status, const char *why)
{
	fprintf(exchange->body, "%s\n", why);
	send_answer(exchange, status);
}

static void *run_handler(void *argument)
{
	struct exchange *exchange = argument;
	const struct listener *listener = exchange->listener;

	exchange->status = listener->handler.answer(listener->handler.context, exchange);
	eventfd_write(listener->wake_fd, 1);
	return NULL;
}

static void accept_request(struct evhttp_request *request, void *context)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *query = uri ? evhttp_uri_get_query(uri) : NULL;
	struct exchange *exchange = must_calloc(1, sizeof(*exchange)), *other;
	struct listener *listener = context;
	size_t running_cnt;

	exchange->listener = listener;
	exchange->request = request;
	exchange->body = must_open_text(&exchange->bytes, &exchange->sz);
	DL_COUNT(listener->exchanges, other, running_cnt);
	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		exchange_add_header(exchange, "Allow", "GET, HEAD");
		refuse(exchange, STATUS_BAD_METHOD, "only GET and HEAD are answered");
	} else if (evhttp_parse_query_str(query ?: "", &exchange->parameters) ||
		   (query && strstr(query, "%00"))) {
		refuse(exchange, STATUS_BAD_REQUEST,
		       "the query is malformed; give name=value pairs");
	} else if (running_cnt >= LISTENER_CONNECTIONS_MAX / 2 ||
		   pthread_create(&exchange->thread, NULL, run_handler, exchange)) {
		refuse(exchange, STATUS_BUSY, "too many requests at once; try again");
	} else {
		set_awaiting(exchange, true);
		DL_APPEND(listener->exchanges, exchange);
	}
}

static void send_answers(evutil_socket_t fd, short what, void *context)
{
	struct listener *listener = context;
	struct exchange *exchange, *next;
	eventfd_t cnt;

	(void)what;
	eventfd_read(fd, &cnt);

	bool stopping = listener->stopping;

	DL_FOREACH_SAFE(listener->exchanges, exchange, next)
	{
		if (!exchange->status && !stopping)
			continue;
		pthread_join(exchange->thread, NULL);
		DL_DELETE(listener->exchanges, exchange);
		send_answer(exchange, exchange->status);
	}
	if (stopping)
		event_base_loopbreak(listener->base);
}

static void *run_loop(void *argument)
{
	const struct listener *listener = argument;

	event_base_dispatch(listener->base);
	return NULL;
}

/* Returns the descriptor or -errno, and puts the port that it got into `address`. */
static int open_socket(struct listen_address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t sz = sizeof(*address);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, &address->any, sz) && !listen(fd, 2 * LISTENER_CONNECTIONS_MAX) &&
	    !getsockname(fd, &address->any, &sz))
		return fd;
	file_close(fd);
	return -errno;
}

static void ignore_log(int severity, const char *message)
{
	(void)severity, (void)message;
}

/* Takes `fd`. */
static bool prepare_loop(struct listener *listener, int fd)
{
	event_set_log_callback(ignore_log);
	listener->base = event_base_new();
	listener->http = listener->base ? evhttp_new(listener->base) : NULL;
	if (!listener->http || evhttp_accept_socket(listener->http, fd)) {
		file_close(fd);
		return false;
	}
	/* All, since libevent would answer the others with 501. */
	evhttp_set_allowed_methods(listener->http, UINT16_MAX);
	evhttp_set_max_headers_size(listener->http, REQUEST_MAX_SZ);
	evhttp_set_max_body_size(listener->http, REQUEST_MAX_SZ);
	evhttp_set_timeout(listener->http, IDLE_MAX_S);
	evhttp_set_default_content_type(listener->http, "text/plain; charset=utf-8");
	evhttp_set_bevcb(listener->http, make_stream, listener);
	evhttp_set_gencb(listener->http, accept_request, listener);
	listener->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	listener->on_wake = event_new(listener->base, listener->wake_fd, EV_READ | EV_PERSIST,
				      send_answers, listener);
	return listener->wake_fd >= 0 && listener->on_wake && !event_add(listener->on_wake, NULL);
}

static int start_thread(struct listener *listener)
{
	int err = start_thread_without_signals(&listener->thread, run_loop, listener);

	listener->started = !err;
	return err;
}

static const char *remedy_for(int err)
{
	if (err == -EADDRINUSE)
		return "give another port, or 0 for any that is free";
	if (err == -EACCES)
		return "give a port from 1024";
	if (err == -EADDRNOTAVAIL || err == -EAFNOSUPPORT)
		return "give an address that this host has";
	return "check the limits on open files and threads";
}

int listener_open(const struct listen_address *address, struct request_handler handler,
		  struct listener **out, struct diag *d)
{
	struct listener *listener = must_copy(
		&(struct listener){ *address, handler, .wake_fd = -1 }, sizeof(*listener));
	int fd = open_socket(&listener->address), err = fd;

	if (fd >= 0)
		err = prepare_loop(listener, fd) ? start_thread(listener) : -EMFILE;
	if (err) {
		listener_free(listener);
		return diag_fail(d, err, "cannot listen on %s: %s; %s",
				 listen_address_text(address).text, strerror(-err),
				 remedy_for(err));
	}
	*out = listener;
	return 0;
}

const struct listen_address *listener_address(const struct listener *listener)
{
	return &listener->address;
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	if (listener->started) {
		listener->stopping = true;
		eventfd_write(listener->wake_fd, 1);
		pthread_join(listener->thread, NULL);
	}
	if (listener->on_wake)
		event_free(listener->on_wake);
	if (listener->http)
		evhttp_free(listener->http);
	/* The last connections may be yet to be adopted, and their streams to be freed. */
	if (listener->base) {
		event_base_loop(listener->base, EVLOOP_NONBLOCK);
		event_base_free(listener->base);
	}
	file_close(listener->wake_fd);
	free(listener);
}
