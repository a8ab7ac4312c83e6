/* The client's end of a WebSocket that carries JSON. It never waits. */
#pragma once

#include <cjson/cJSON.h>

#include "cdp/socket.h"
#include "core/memory.h"

#define CDP_MESSAGE_MAX_SZ (32 * MIB)

struct websocket;

/* Takes the socket, whose handshake is over. `on_message` borrows each object that arrives. */
struct websocket *websocket_new(const struct cdp_socket *socket,
				void (*on_message)(void *context, const cJSON *message),
				void *context);
void websocket_free(struct websocket *websocket); /* accepts NULL */
const struct cdp_socket *websocket_socket(const struct websocket *websocket);

/* What the socket does not take at once is kept for the next pump. */
void websocket_send(struct websocket *websocket, const char *text);
/* Reads a bounded amount. Once it has failed, it always fails in the same way. */
int websocket_pump(struct websocket *websocket, struct diag *d);
/* The poll(2) events for which a pump is due. */
short websocket_events(const struct websocket *websocket);
