/* The report on a recording, or on a part of it. Needs no rights but to read its folder. */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/report.h"
#include "userspace/recording/recording.h"

/* All zeroes is the whole recording. */
struct replay_options {
	const char *from, *to; /* as the user wrote them: offsets or wall times; NULL: no limit */
	pid_t tid; /* only this thread's loop */
	uint64_t stall_id; /* only this stall */
	const char *trace_id; /* only its requests, and their time; fails with -ENOENT for none */
	const char *route; /* only the routes that contain this; the report borrows it */
	const char *service; /* only the processes of this service */
	/*
	 * A long range is read from its shards' summaries, which give the same stalls and totals
	 * but merge what lies between stalls. This reads every event instead.
	 */
	bool every_event;
	uint64_t long_sz; /* a range is long from this many bytes of shards on; 0: 32 MiB */
	uint64_t checked_sz; /* a long range up to this size has its events' checksums checked */
	struct event_sink tap; /* also gets every event, if it is set */
	struct warner warner; /* gets each warning, if it is set; the report has them too */
};

/* A stretch of which nothing could be read. */
struct hole {
	uint64_t start_ns, end_ns;
};

typedef ARRAY_OF(struct hole) hole_list;

/* An open recording. Callers only read the members. */
struct replay {
	struct recording recording;
	struct catalog *catalog;
	bool used_summaries; /* the latest report was of a long range */
	hole_list holes; /* in the latest report, in order */
};

/* Reads the index only. Fails for a folder that is no recording, and for a newer format. */
int replay_open(const char *path, struct replay **out, struct diag *d);
/* Takes `recording`. */
struct replay *replay_new(struct recording recording);
/* After its reports, whose frames it owns. Accepts NULL. */
void replay_free(struct replay *replay);

/* May be called again, with other options. The caller frees the report. */
int replay_run(struct replay *replay, const struct replay_options *options, struct report **out,
	       struct diag *d);
