#include "userspace/server/otlp/client.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>
#include <openssl/err.h>

#include "core/clock.h"
#include "userspace/report/wording/format.h"
#include "userspace/server/otlp/tls.h"

#define REPLY_MAX_SZ (4 * MIB)
#define REPLY_HEADERS_MAX_SZ (64 * KIB)
/* Certificates are renewed while an agent runs, but the system's take long to read. */
#define TLS_FILES_AGE_MAX_NS (600 * NS_PER_S)
#define GRPC_PORT 4317

struct otlp_client {
	const struct otlp_endpoint *endpoint;
	struct event_base *base;
	struct event *deadline;
	SSL_CTX *tls; /* NULL until the files are read again */
	uint64_t tls_read_ns;
	struct evhttp_connection *connection; /* NULL: none */
	bool has_closed; /* libevent cannot begin TLS again on the same one */
	size_t first_address; /* the place among the host's of the one to try first */

	/* Of the post that is under way. */
	struct post_result result;
	bool is_done, is_answered, is_too_long, has_timed_out;
};

static void on_close(struct evhttp_connection *connection, void *context)
{
	(void)connection;
	((struct otlp_client *)context)->has_closed = true;
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what;
	((struct otlp_client *)context)->has_timed_out = true;
}

static void on_error(enum evhttp_request_error error, void *context)
{
	((struct otlp_client *)context)->is_too_long = error == EVREQ_HTTP_DATA_TOO_LONG;
}

static const char *remedy_for(int status)
{
	if (status == 401 || status == 403)
		return "check the key in OTEL_EXPORTER_OTLP_HEADERS";
	if (status == 404 || status == 405)
		return "check the URL, or if the backend takes only one signal, set "
		       "OTEL_LOGS_EXPORTER or OTEL_TRACES_EXPORTER to none";
	if (status == 415)
		return "try another OTEL_EXPORTER_OTLP_PROTOCOL or OTEL_EXPORTER_OTLP_COMPRESSION";
	if (status >= 300 && status < 400)
		return "give the URL that it redirects to";
	return "see the collector's log";
}

static void take_answer(struct otlp_client *client, struct evhttp_request *request, int status)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	const char *retry_after =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Retry-After");
	struct post_result *result = &client->result;
	const char *message = result->reply.message;

	client->is_answered = true;
	result->reply = otlp_reply_read(client->endpoint, status, evbuffer_pullup(body, -1),
					evbuffer_get_length(body));
	if (otlp_status_is_success(status)) {
		result->outcome = POST_ACCEPTED;
		return;
	}
	result->outcome = otlp_status_is_retryable(status) ? POST_FAILED : POST_REFUSED;
	if (retry_after)
		result->retry_after_ns =
			otlp_retry_after_ns(retry_after, clock_wall_ns(), RETRY_AFTER_MAX_NS);
	diag_fail(&result->problem, 0, "it answered %d%s%s; %s", status, *message ? ": " : "",
		  message, remedy_for(status));
}

static void on_done(struct evhttp_request *request, void *context)
{
	struct otlp_client *client = context;
	int status = request ? evhttp_request_get_response_code(request) : 0;

	if (status)
		take_answer(client, request, status);
	client->is_done = true;
}

static void disconnect(struct otlp_client *client)
{
	if (client->connection)
		evhttp_connection_free(client->connection);
	client->connection = NULL;
	/* libevent closes the socket from its loop. */
	event_base_loop(client->base, EVLOOP_NONBLOCK);
}

static void forget_tls_files(struct otlp_client *client)
{
	SSL_CTX_free(client->tls);
	client->tls = NULL;
}

static int read_tls_files(struct otlp_client *client, struct diag *d)
{
	if (!client->endpoint->is_tls ||
	    (client->tls && clock_now_ns() < client->tls_read_ns + TLS_FILES_AGE_MAX_NS))
		return 0;
	forget_tls_files(client);
	client->tls_read_ns = clock_now_ns();
	return tls_context_open(client->endpoint, &client->tls, d);
}

static void open_connection(struct otlp_client *client, const struct addrinfo *address)
{
	const struct otlp_endpoint *endpoint = client->endpoint;
	struct bufferevent *stream = NULL;
	char number[NI_MAXHOST] = "";

	getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof(number), NULL, 0,
		    NI_NUMERICHOST);
	if (endpoint->is_tls) {
		stream = bufferevent_openssl_socket_new(
			client->base, -1, tls_session_new(client->tls, endpoint->host),
			BUFFEREVENT_SSL_CONNECTING,
			BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
		if (!stream)
			out_of_memory();
	}
	client->connection = evhttp_connection_base_bufferevent_new(client->base, NULL, stream,
								    number, endpoint->port);
	if (!client->connection)
		out_of_memory();
	client->has_closed = false;
	evhttp_connection_set_closecb(client->connection, on_close, client);
	evhttp_connection_set_max_headers_size(client->connection, REPLY_HEADERS_MAX_SZ);
	evhttp_connection_set_max_body_size(client->connection, REPLY_MAX_SZ);
	/* libevent's own limits are to come after the deadline. */
	evhttp_connection_set_timeout(client->connection,
				      (int)(endpoint->timeout_ns / NS_PER_S) + 60);
}

static void add_headers(const struct otlp_endpoint *endpoint, struct evkeyvalq *headers)
{
	const char *const fixed[][2] = {
		{ "Content-Type",
		  endpoint->encoding == OTLP_JSON ? "application/json" : "application/x-protobuf" },
		{ "Content-Encoding", endpoint->is_gzipped ? "gzip" : NULL },
		{ "Content-Length", NULL },
		{ "Transfer-Encoding", NULL },
	};

	array_for_each(header, &endpoint->headers)
		evhttp_add_header(headers, header->key, header->value);
	if (!evhttp_find_header(headers, "Host"))
		evhttp_add_header(headers, "Host", endpoint->authority);
	if (!evhttp_find_header(headers, "User-Agent"))
		evhttp_add_header(headers, "User-Agent", "loopscope/" LOOPSCOPE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		evhttp_remove_header(headers, fixed[i][0]);
		if (fixed[i][1])
			evhttp_add_header(headers, fixed[i][0], fixed[i][1]);
	}
}

/* Returns whether it was TLS that failed. */
static bool explain_tls(struct otlp_client *client, struct diag *out)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(client->connection);
	long verdict = SSL_get_verify_result(bufferevent_openssl_get_ssl(stream));
	unsigned long error, reason = 0;

	while ((error = bufferevent_get_openssl_error(stream)))
		if (ERR_GET_LIB(error) == ERR_LIB_SSL)
			reason = error;
	if (verdict != X509_V_OK) {
		client->result.outcome = POST_REFUSED;
		diag_fail(out, 0,
			  "its certificate is not trusted: %s; give its authority in "
			  "OTEL_EXPORTER_OTLP_CERTIFICATE, and a host that it names in the URL",
			  X509_verify_cert_error_string(verdict));
	} else if (reason) {
		diag_fail(out, 0,
			  "TLS failed: %s; check that the port speaks TLS, and whether it wants "
			  "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE",
			  tls_reason(reason));
	}
	return verdict != X509_V_OK || reason;
}

static void explain_silence(struct otlp_client *client)
{
	const struct otlp_endpoint *endpoint = client->endpoint;
	const char *remedy = endpoint->port == GRPC_PORT
				     ? "4317 is usually the port of gRPC, so try 4318"
				     : "check that it runs there, and takes OTLP over HTTP";
	struct diag *problem = &client->result.problem;

	if (client->is_too_long) {
		client->result.outcome = POST_REFUSED;
		diag_fail(problem, 0, "its answer is over %zu MiB; check the URL",
			  REPLY_MAX_SZ / MIB);
	} else if (client->has_timed_out) {
		diag_fail(problem, 0, "no answer came in %s; %s",
			  format_duration(endpoint->timeout_ns).text, remedy);
	} else if (endpoint->is_tls && explain_tls(client, problem)) {
		forget_tls_files(client);
	} else {
		diag_fail(problem, 0, "%s; %s",
			  client->has_closed ? "it closed the connection with no answer"
					     : "no connection could be made",
			  remedy);
	}
}

/* On the connection. Returns false if another one might do better. */
static bool exchange(struct otlp_client *client, const byte_list *body)
{
	struct evhttp_request *request = evhttp_request_new(on_done, client);

	if (!request ||
	    evbuffer_add(evhttp_request_get_output_buffer(request), body->items, body->cnt))
		out_of_memory();
	client->result = (struct post_result){ .outcome = POST_FAILED };
	client->is_answered = client->is_too_long = client->is_done = false;
	evhttp_request_set_error_cb(request, on_error);
	add_headers(client->endpoint, evhttp_request_get_output_headers(request));
	/* A connection that fails at once has called on_done() by then. */
	if (!evhttp_make_request(client->connection, request, EVHTTP_REQ_POST,
				 client->endpoint->target))
		while (!client->is_done && !client->has_timed_out)
			event_base_loop(client->base, EVLOOP_ONCE);
	if (client->is_answered)
		return true;
	explain_silence(client);
	disconnect(client);
	return client->is_too_long || client->has_timed_out;
}

/* libevent would try only the first address, and "localhost" often has two. */
static void exchange_afresh(struct otlp_client *client, const byte_list *body)
{
	const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM };
	struct diag *problem = &client->result.problem;
	struct addrinfo *addresses;
	size_t cnt = 0;
	int error = getaddrinfo(client->endpoint->host, NULL, &wanted, &addresses);

	if (error) {
		diag_fail(problem, 0, "its name cannot be looked up: %s; check the URL",
			  gai_strerror(error));
		return;
	}
	for (const struct addrinfo *address = addresses; address; address = address->ai_next)
		cnt++;
	for (size_t tried_cnt = 0; tried_cnt < cnt && !read_tls_files(client, problem);
	     tried_cnt++) {
		const struct addrinfo *address = addresses;

		for (size_t i = 0; i < client->first_address % cnt; i++)
			address = address->ai_next;
		open_connection(client, address);

		bool is_settled = exchange(client, body);

		client->first_address += !client->is_answered;
		/* What a server has said of TLS tells more than that another address is closed. */
		if (is_settled || (client->endpoint->is_tls && !client->tls))
			break;
	}
	freeaddrinfo(addresses);
}

struct post_result otlp_client_post(struct otlp_client *client, const byte_list *body)
{
	uint64_t timeout_us = client->endpoint->timeout_ns / NS_PER_US;
	uint64_t us_per_s = NS_PER_S / NS_PER_US;

	/* The collector may have closed the connection since the last post. */
	event_base_loop(client->base, EVLOOP_NONBLOCK);
	if (client->has_closed)
		disconnect(client);
	client->result = (struct post_result){ .outcome = POST_FAILED };
	client->has_timed_out = false;
	evtimer_add(client->deadline, (&(struct timeval){ (time_t)(timeout_us / us_per_s),
							  (suseconds_t)(timeout_us % us_per_s) }));
	if (!client->connection || !exchange(client, body))
		exchange_afresh(client, body);
	evtimer_del(client->deadline);
	return client->result;
}

static void ignore_log(int severity, const char *message)
{
	(void)severity, (void)message;
}

int otlp_client_new(const struct otlp_endpoint *endpoint, struct otlp_client **out, struct diag *d)
{
	struct otlp_client *client = must_new(struct otlp_client, .endpoint = endpoint);

	event_set_log_callback(ignore_log);
	client->base = event_base_new();
	client->deadline = client->base ? evtimer_new(client->base, on_deadline, client) : NULL;

	int err = client->deadline
			  ? read_tls_files(client, d)
			  : diag_fail(d, -EMFILE,
				      "cannot prepare --otlp; check the limit on open files");

	if (err)
		otlp_client_free(client);
	else
		*out = client;
	return err;
}

void otlp_client_free(struct otlp_client *client)
{
	if (client->deadline)
		event_free(client->deadline);
	if (client->base) {
		disconnect(client);
		event_base_free(client->base);
	}
	if (client->tls)
		forget_tls_files(client);
	free(client);
}
