/*
 * A conversation with the inspector of one thread: calls, their replies, and notifications. All
 * JSON that comes back is the peer's, and may have any shape. Not thread-safe.
 */
#pragma once

#include <cjson/cJSON.h>

#include "cdp/socket.h"
#include "core/clock.h"

/* For a call that does no real work. */
#define CDP_TIMEOUT_NS (5 * NS_PER_S)

struct cdp_session;

/* A session with a main thread. Takes the socket, after its WebSocket handshake. */
struct cdp_session *cdp_session_new(const struct cdp_socket *socket);
/*
 * With a worker, through the session with its main thread, which must outlive the result. `id` is
 * the sessionId of NodeWorker.attachedToWorker.
 */
struct cdp_session *cdp_session_of_worker(struct cdp_session *main_thread, const char *id);
void cdp_session_free(struct cdp_session *session); /* accepts NULL */
/* The peer's address, for messages. */
const char *cdp_session_label(const struct cdp_session *session);

/*
 * Calls `method` and waits for the reply. Takes `params`, which may be NULL. The caller deletes
 * `*result`; pass NULL to drop it. Fails with -ETIMEDOUT, -EREMOTE (the inspector refused),
 * or as cdp_pump() does.
 */
int cdp_call(struct cdp_session *session, const char *method, cJSON *params, uint64_t timeout_ns,
	     cJSON **result, struct diag *d);

/* Gets one reply, borrowed. `result` is NULL if the inspector refused. */
struct cdp_reply_handler {
	void (*on_reply)(void *context, const cJSON *result);
	void *context;
};

/*
 * Calls without waiting; a failure to send shows in the next cdp_pump(). Takes `params`. The
 * handler may be zeroed. It may post, but not call.
 */
void cdp_post(struct cdp_session *session, const char *method, cJSON *params,
	      struct cdp_reply_handler handler);

/* Gets every notification, borrowed. It may use cdp_post(), but not cdp_call(). */
struct cdp_listener {
	void (*on_notification)(void *context, const char *method, const cJSON *params);
	void *context;
};

void cdp_listen(struct cdp_session *session, struct cdp_listener listener);
/* Drops the listeners and reply handlers that have this context. */
void cdp_forget(struct cdp_session *session, const void *context);

/*
 * Handles what has arrived, without waiting. Fails with -ECONNRESET once the peer has gone, and
 * with -EPROTO or -EMSGSIZE once it has broken the protocol; so does every call after that.
 */
int cdp_pump(struct cdp_session *session, struct diag *d);
/* Readable when there is something to pump. Borrowed. */
int cdp_session_fd(const struct cdp_session *session);
/* Pumps until a handler sets `*done`. May also fail with -ETIMEDOUT, without a message. */
int cdp_await(struct cdp_session *session, const bool *done, uint64_t timeout_ns, struct diag *d);
