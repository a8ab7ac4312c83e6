/* Makes the bytes of one shard, a little at a time. It touches no file. */
#pragma once

#include "userspace/recording/format/bytes.h"
#include "userspace/recording/format/schema.h"
#include "userspace/recording/format/shard.h"

struct shard_writer;

/*
 * Fills in the header's magic, version and checksum. A `frugal` one compresses a little less, in a
 * tenth of the memory.
 */
struct shard_writer *shard_writer_new(struct shard_header header, bool frugal);
/* The event's frames must outlive the writer. */
void shard_writer_add(struct shard_writer *writer, enum shard_section section,
		      const struct stored_event *stored);
/* Whether it has reached `limit_sz` on disk, or as much as a reader should have to hold. */
bool shard_writer_is_full(const struct shard_writer *writer, size_t limit_sz);
/* The events that no block holds yet, before compression. */
size_t shard_writer_unflushed_sz(const struct shard_writer *writer);

/* The next bytes of the file, which the caller frees. With them, all events so far can be read. */
struct bytes shard_writer_flush(struct shard_writer *writer);
/* The last bytes of the file. Takes the trailer's figures, and frees the writer. */
struct bytes shard_writer_finish(struct shard_writer *writer, struct shard_trailer trailer);
