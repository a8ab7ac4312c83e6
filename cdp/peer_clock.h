/* The inspected process's CLOCK_MONOTONIC, which process.hrtime() and V8's profiles both read. */
#pragma once

#include "cdp/session.h"

struct peer_clock {
	int64_t offset_ns; /* its clock minus the common one */
	uint64_t error_ns; /* the most that the offset is wrong by; 0 for a process of this host */
};

static inline uint64_t peer_clock_to_common_ns(const struct peer_clock *clock, uint64_t peer_ns)
{
	return peer_ns - (uint64_t)clock->offset_ns;
}

/*
 * For a process that may be on another host: asks for the time, and bounds the offset by when the
 * questions left and the answers came.
 */
int peer_clock_measure(struct cdp_session *session, struct peer_clock *out, struct diag *d);
