/* Makes a report of replayed events, with the counts and stall ids that the recorder had. */
#pragma once

#include "userspace/run/replay.h"

/* What is about to be read. */
struct replay_extent {
	uint64_t sz; /* of the shards */
	size_t recording_cnt; /* of a service; 0 for a recording by itself */
	const char *trace_id; /* the only one whose requests are kept; NULL: all */
};

/* Whether shards that lie wholly within the window are read from their summaries. */
bool extent_is_long(const struct replay_extent *extent, const struct replay_options *options);

struct replay_result {
	struct report *report;
	bool is_damaged; /* some shard is */
};

struct report_builder;

/* The options and the trace id must outlive it. */
struct report_builder *report_builder_new(const struct replay_options *options,
					  const struct replay_extent *extent);
struct stored_sink report_builder_sink(struct report_builder *builder);
/* Adds a warning to the report. It is dropped unless the run's event has come. */
struct warner report_builder_warner(struct report_builder *builder);
/* Frees the builder. The caller frees the report, which has no loop if no event had one. */
struct report *report_builder_finish(struct report_builder *builder, const struct catalog *catalog);
