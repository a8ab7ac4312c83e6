/* Turns what the user asked for into a stretch of a recording, by its index and summaries. */
#pragma once

#include "userspace/recording/recording.h"
#include "userspace/run/replay.h"

/* How far the events of different threads, and so of neighbouring shards, are out of order. */
#define DISORDER_MAX_NS UINT64_C(2000000000)

struct replay_window {
	uint64_t from_ns; /* events after this; 0: from the very first */
	uint64_t to_ns; /* and up to this; UINT64_MAX: to the very last */
	pid_t tid; /* 0: all */
	uint64_t turn, turn_ns; /* the number and length of the one stall asked for; 0: all turns */
	char trace_id[TRACE_ID_SZ]; /* of the requests asked for */
	uint64_t last_sequence; /* of the shard with the last of those; 0: all are asked for */
	pid_t outlasted_tid; /* whose stall went on after the last of those; 0: none did */
	uint64_t outlasted_ns; /* until this time at least */
	uint64_t requests_until_ns; /* for one stall, how far its requests are looked for; else 0 */
	uint64_t asked_from_ns, asked_to_ns; /* the edges as asked for, even beyond the shards */
};

int window_choose(const struct recording *recording, const struct replay_options *options,
		  struct replay_window *out, struct diag *d);
/* The same for edges that are known, on the recording's clock. */
struct replay_window window_between(const struct recording *recording, uint64_t from_ns,
				    uint64_t to_ns, pid_t tid);
/* The bytes of the shards that it touches. */
uint64_t window_sz(const struct recording *recording, const struct replay_window *window);
/* The part of window_choose() for a trace id, in any letter case or as a traceparent header. */
int trace_lookup(const struct recording *recording, const char *id, struct replay_window *out,
		 struct diag *d);
/* Where reading must begin: a stall is judged by readings that were taken before it. */
uint64_t window_lead_ns(const struct replay_window *window);
/* Where reading may end. */
uint64_t window_tail_ns(const struct replay_window *window);
/* For a window of one stall: extends the reading to the end of the requests that it delayed. */
void window_await_requests(const struct recording *recording, struct replay_window *window);
/* Whether the shard may hold events of the window. */
bool window_touches(const struct replay_window *window, const struct indexed_shard *entry);
