/*
 * Serves many small reads from a few larger ones: the objects of one `await` lie side by side. The
 * sooner a walk ends, the less likely a collection is to spoil it.
 */
#pragma once

#include <string.h>

#include "core/process/process.h"

#define READ_CACHE_LINE_SZ 512
#define READ_CACHE_LINE_CNT 61

struct read_cache {
	uint64_t addresses[READ_CACHE_LINE_CNT]; /* 0: empty */
	uint8_t lines[READ_CACHE_LINE_CNT][READ_CACHE_LINE_SZ];
	size_t miss_cnt;
};

static inline void read_cache_clear(struct read_cache *cache)
{
	memset(cache->addresses, 0, sizeof(cache->addresses));
}

/* As process_read(). */
static inline bool read_cached(struct read_cache *cache, const struct process *process,
			       uint64_t address, void *out, size_t sz)
{
	size_t offset = address % READ_CACHE_LINE_SZ;
	size_t index = address / READ_CACHE_LINE_SZ % READ_CACHE_LINE_CNT;
	uint64_t start = address - offset;

	if (!start)
		return false;
	if (offset + sz > READ_CACHE_LINE_SZ) {
		cache->miss_cnt++;
		return process_read(process, address, out, sz);
	}
	if (cache->addresses[index] != start) {
		cache->miss_cnt++;
		cache->addresses[index] = 0;
		if (!process_read(process, start, cache->lines[index], READ_CACHE_LINE_SZ))
			return false;
		cache->addresses[index] = start;
	}
	memcpy(out, cache->lines[index] + offset, sz);
	return true;
}
