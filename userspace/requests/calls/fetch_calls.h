/*
 * Who has called fetch() in the callback that runs. A request with a body is sent from a later
 * microtask, and the caller is on the stack only while its URL is parsed.
 */
#pragma once

#include "userspace/requests/calls/operation.h"

#define FETCH_CALLS_MAX 8

/* All zeroes is none. */
struct fetch_calls {
	uint64_t turn;
	struct {
		uint64_t site;
		const struct frame *frame;
	} calls[FETCH_CALLS_MAX];
	size_t cnt; /* more than `calls` holds, if there were too many */
};

void fetch_calls_see_url(struct fetch_calls *fetches, const struct io_origin *origin, uint64_t turn,
			 uint64_t site);
/* For fetch()'s use of a socket at `site`: the one call that it can belong to, or else `site`. */
uint64_t fetch_calls_origin(struct fetch_calls *fetches, const struct io_origin *origin,
			    uint64_t turn, uint64_t site);
