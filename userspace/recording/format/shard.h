/* A shard's file: a header, blocks of events, blocks of their summary, an index, and a trailer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/memory.h"

/* Raised only by a change that older versions cannot pass over. */
#define SHARD_VERSION 1
#define SHARD_MAGIC "LOOPSCOP"
#define SHARD_TRAILER_MAGIC "SHARDEND"

/* What a reader accepts. A writer stays far below. */
#define SHARD_FILE_MAX_SZ (32 * MIB)
#define SHARD_RECORDS_MAX_SZ (128 * MIB) /* of a section, uncompressed */
#define BLOCK_RECORDS_MAX_SZ (16 * MIB)
#define SHARD_WINDOW_LOG 20

/* No version may change this size, or move `magic`, `version` and `checksum`. */
struct shard_header {
	char magic[8];
	uint32_t version, checksum;
	uint64_t recording_id, sequence; /* the first shard is number 1 */
	uint64_t origin_ns; /* the start of the whole recording */
	uint64_t start_ns, wall_ns; /* of this shard, by both clocks */
	uint64_t thinned_to_ns; /* the time that a sample away from stalls covers; 0: all kept */
	char host[64];
};

enum shard_section {
	SECTION_EVENTS = 1,
	SECTION_SUMMARY,
};

/* The blocks of a section are the pieces of one zstd frame, cut where a record ends. */
struct block_header {
	uint32_t checksum; /* of the rest of this, and of the piece that follows */
	uint32_t section, sz;
};

struct shard_trailer {
	char magic[8];
	uint32_t is_last, checksum;
	uint64_t span_ns; /* from the start to the latest event */
	uint64_t summary_offset; /* where the events end; the summary may be empty */
	uint64_t stall_cnt; /* in the whole recording so far */
};

_Static_assert(sizeof(struct shard_header) == 128 && sizeof(struct shard_trailer) == 40,
	       "the format has no padding");

uint32_t shard_checksum(const void *bytes, size_t sz);
/* What the `checksum` of each must be. `block` is a block's header and its piece. */
uint32_t shard_header_checksum(struct shard_header header);
uint32_t shard_trailer_checksum(struct shard_trailer trailer);
uint32_t block_checksum(const uint8_t *block, size_t piece_sz);

/* The agent's recordings bear this in the low half of their id, so that a rename shows. */
uint32_t folder_name_checksum(const char *name);

struct shard_name {
	char text[32];
};

/* "00000001.shard" */
struct shard_name shard_name(uint64_t sequence);
/* 0 if no shard has that name. */
uint64_t shard_sequence_of(const char *name);
