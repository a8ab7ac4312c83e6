/*
 * A conversation with the inspector of one thread: calls, their replies, and notifications. All
 * JSON that comes back is the peer's, and may have any shape. Not thread-safe.
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdint.h>

#include "core/clock.h"
#include "core/diag.h"

/* For a call that does no real work. */
#define CDP_TIMEOUT_NS (5 * NS_PER_S)

struct cdp_session;

/*
 * Calls `method` and waits for the reply. Takes `params`, which may be NULL. The caller deletes
 * `*result`; pass NULL to drop it. Fails with -ETIMEDOUT, -ECANCELED (the user will not wait),
 * -EREMOTE (the inspector refused), or as cdp_pump() does.
 */
int cdp_call(struct cdp_session *session, const char *method, cJSON *params, uint64_t timeout_ns,
	     cJSON **result, struct diag *d);

/* Hears one reply, which it borrows. `result` is NULL if the inspector refused. */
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

/* Hears every notification, which it borrows. It may post, but not call. */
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
