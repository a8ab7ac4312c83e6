/* Reads one shard, which may be damaged, unfinished or hostile. */
#pragma once

#include "core/catalog.h"
#include "userspace/recording/format/schema.h"
#include "userspace/recording/format/shard.h"

/* What the two ends of a shard's file say of it. */
struct shard {
	uint64_t sequence, file_sz;
	struct shard_header header;
	bool finished; /* else there is no trailer */
	struct shard_trailer trailer;
	uint64_t summary_end; /* where the index of trace ids starts, or else the trailer */
	bool has_index;
	uint32_t index_page_cnt;
};

/*
 * Returns 0, -EPROTONOSUPPORT for a newer format, -ENODATA for an empty file, -EBADMSG for what is
 * no shard or has a damaged header, or the error of opening it. The header is left as it was read.
 */
int shard_describe(int dir_fd, uint64_t sequence, struct shard *out);
/* By its index, for a trace_hash(). True also where it has none, or that cannot be read. */
bool shard_may_hold_trace(int dir_fd, const struct shard *shard, uint64_t hash);
/* By their checksums, which is far quicker than reading them. */
bool shard_events_are_sound(int dir_fd, const struct shard *shard);

struct shard_visit {
	struct catalog *catalog; /* NULL: no stacks are needed */
	bool (*accept)(void *context, const struct stored_event *stored); /* false: enough */
	void *context;
	uint64_t skim_until_ns; /* as in decoder_skim() */
	enum event_kind only_kind; /* EVENT_RUN: all */
	uint64_t unknown_cnt; /* grows by the events that only a later version understands */
};

/*
 * Hands out the events up to the first damage, and then returns -EBADMSG; a block that an
 * unfinished shard has only begun is none. A damaged summary gives -EAGAIN and no events.
 */
int shard_read(int dir_fd, const struct shard *shard, enum shard_section section,
	       struct shard_visit *visit);
/* Reads the summary, or the events if it has no sound summary. */
int shard_read_summary(int dir_fd, const struct shard *shard, struct shard_visit *visit);
