/*
 * The report on a recording, on a service in a folder of recordings, or on a part of either. Needs
 * no rights but to read the folder.
 */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/analysis.h"
#include "userspace/recording/recording.h"

/* All zeroes is the whole recording. */
struct replay_options {
	const char *from, *to; /* as the user wrote them: offsets or wall times; NULL: no limit */
	pid_t tid; /* only this thread's loop */
	uint64_t stall_id; /* only this stall */
	const char *trace_id; /* only its requests, and their time; fails with -ENOENT for none */
	const char *route; /* only the routes that contain this; the report borrows it */
	const char *service; /* only its processes; needed where a folder has several services */
	/*
	 * A long range is read from its shards' summaries, which give the same stalls and totals
	 * but merge what lies between stalls. This reads every event instead.
	 */
	bool every_event;
	uint64_t warm_up_ns; /* which the report leaves out; every event is read then */
	uint64_t long_sz; /* a range is long from this many bytes of shards on; 0: 32 MiB */
	uint64_t checked_sz; /* a long range up to this size has its events' checksums checked */
	struct event_sink tap; /* also gets every event, if it is set */
	struct stall_listener listener; /* may be called on another thread */
	struct warner warner; /* gets each warning, if it is set; the report has them too */
};

struct time_range {
	uint64_t start_ns, end_ns;
};

/* The times of which nothing could be read. */
typedef ARRAY_OF(struct time_range) hole_list;

/* An open recording. Callers only read the members. */
struct replay {
	struct recording recording; /* it has no shards where there is a `collection` */
	struct collection *collection; /* of a folder of recordings; else NULL */
	struct catalog *catalog;
	bool used_summaries; /* the latest report was of a long range */
	hole_list holes; /* in the latest report, in order */
};

/* Reads the index only. Fails for a folder with no recording in or below it, and for a newer
 * format. */
int replay_open(const char *path, struct replay **out, struct diag *d);
/* Takes `recording`. */
struct replay *replay_new(struct recording recording);
/* After its reports, whose frames it owns. Accepts NULL. */
void replay_free(struct replay *replay);

/* May be called again, with other options. The caller frees the report. */
int replay_run(struct replay *replay, const struct replay_options *options, struct report **out,
	       struct diag *d);
