/*
 * Tells whether a finished shard holds a trace id, from one page: a Bloom filter in pages that each
 * have a checksum. It lies between the summary and the trailer.
 */
#pragma once

#include "userspace/recording/format/bytes.h"

#define TRACE_INDEX_MAGIC "TRACEIDX"
#define TRACE_PAGE_SZ 512

/* After the pages. A shard without requests has only this. */
struct trace_index_end {
	char magic[8];
	uint32_t page_cnt, checksum;
};

typedef ARRAY_OF(uint64_t) trace_hashes;

/* The same in every version, and for every letter case. */
uint64_t trace_hash(const char *trace_id);
void trace_index_write(const trace_hashes *hashes, struct bytes *out);

bool trace_index_end_is_sound(const struct trace_index_end *end);
uint32_t trace_page_of(uint64_t hash, uint32_t page_cnt);
/* Also true for a page that is damaged. */
bool trace_page_may_hold(const uint8_t page[TRACE_PAGE_SZ], uint64_t hash);
