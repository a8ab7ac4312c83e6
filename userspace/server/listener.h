/*
 * An HTTP server for GET and HEAD, on threads of its own. Connections, the size of a request and
 * the time that a client may take are bounded, so no client holds up the caller or another client.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/diag.h"

#define LISTENER_CONNECTIONS_MAX 64

struct listen_address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
};

/*
 * "ADDR:PORT", "[ADDR]:PORT", or for loopback "localhost:PORT", ":PORT" or "PORT". Port 0 is any
 * that is free. `flag` is for the message. Returns 0 or -EINVAL.
 */
int listen_address_parse(const char *flag, const char *text, struct listen_address *out,
			 struct diag *d);
bool listen_address_is_loopback(const struct listen_address *address);

struct address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* "127.0.0.1:9464" or "[::1]:9464" */
struct address_text listen_address_text(const struct listen_address *address);

enum http_status {
	STATUS_OK = 200,
	STATUS_BAD_REQUEST = 400,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_NOT_FOUND = 404,
	STATUS_BAD_METHOD = 405,
	STATUS_UNPROCESSABLE = 422,
	STATUS_BUSY = 429,
};

/* A request and its answer. It lives, as do its texts, until the handler returns. */
struct exchange;

/* As it was sent, without the query. */
const char *exchange_path(const struct exchange *exchange);
/* Each is NULL if the request has none. A parameter has been decoded, and may be any bytes. */
const char *exchange_parameter(const struct exchange *exchange, const char *name);
const char *exchange_header(const struct exchange *exchange, const char *name);

/* What is written here is sent once the handler has returned. */
FILE *exchange_body(struct exchange *exchange);
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

struct request_handler {
	/* Returns the status. Several calls may run at once, each on its own thread. */
	int (*answer)(void *context, struct exchange *exchange);
	void *context;
};

struct listener;

/* Its threads take no signals, and have the caller's capabilities. SIGPIPE must be ignored. */
int listener_open(const struct listen_address *address, struct request_handler handler,
		  struct listener **out, struct diag *d);
/* With the port that it got. */
const struct listen_address *listener_address(const struct listener *listener);
/* Waits for the handlers that run, but for no client. Accepts NULL. */
void listener_free(struct listener *listener);
