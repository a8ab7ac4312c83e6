/* The two HTTP requests that an inspector answers. Both fail with -EPROTO for any other peer. */
#pragma once

#include "cdp/socket.h"
#include "core/memory.h"

#define CDP_HTTP_MAX_SZ MIB

/* The body of a 200 response, NUL-terminated, which the caller frees. */
int cdp_http_get(const struct cdp_socket *socket, const char *path, char **body, struct diag *d);
/* Turns the connection into a WebSocket, and reads none of its frames. */
int cdp_http_upgrade(const struct cdp_socket *socket, const char *path, struct diag *d);

/* Reports a peer that does not behave as an inspector. Returns `err`. */
int cdp_bad_peer(const struct cdp_socket *socket, int err, const char *deed, struct diag *d);
