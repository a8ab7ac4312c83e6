/* Injects probe.js into a thread, receives its records, and keeps renewing its lease. */
#pragma once

#include "cdp/session.h"

struct probe_settings {
	uint64_t interval_ns; /* of the lag timer; 0 for none */
	uint64_t lag_threshold_ns;
	uint64_t io_threshold_ns; /* 0: asynchronous I/O is not watched */
	bool closes_inspector; /* when it is stopped, or its lease ends. Only in a main thread */
};

/* Gets each record, borrowed. Its "type" is started, lag, io or failure. May be zeroed. */
struct probe_listener {
	void (*on_record)(void *context, const cJSON *record);
	void *context;
};

struct probe;

/* Does not wait: a stuck loop starts it late, or never. Pumping the session keeps it alive. */
struct probe *probe_inject(struct cdp_session *session, const struct probe_settings *settings,
			   struct probe_listener listener);
/* Injects a probe that measures nothing, and only closes the inspector. */
struct probe *probe_inject_guard(struct cdp_session *session);
/*
 * Waits until it runs, for about `timeout_ns` at most, but not for the end of a stall: that is what
 * the caller came to see. Fails only as cdp_pump() does.
 */
int probe_await_start(struct probe *probe, uint64_t timeout_ns, struct diag *d);
/* Why the probe ended without being told to; else NULL. */
const char *probe_failure(const struct probe *probe);
/* The records that it had no room for. */
uint64_t probe_lost_cnt(const struct probe *probe);

/*
 * Removes the probe, and receives its last records. False if that was not confirmed in time: it
 * then happens as soon as the thread runs JavaScript again.
 */
bool probe_stop(struct probe *probe, uint64_t timeout_ns);
void probe_free(struct probe *probe); /* before its session; accepts NULL */

/* Has the process close the inspector that this session is with. Node hangs up soon after. */
int probe_close_inspector(struct cdp_session *session, struct diag *d);
