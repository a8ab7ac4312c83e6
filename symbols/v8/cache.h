/* Caches what was read from V8, within a memory budget, and failed reads for one batch. */
#pragma once

#include <stdint.h>

#include "core/hash.h"

/* The first member of whatever is cached. */
struct v8_cache_entry {
	UT_hash_handle hh;
	uint64_t key;
	uint32_t sz;
	bool used_lately;
};

/* Zeroes in the rest. */
struct v8_cache {
	size_t budget_sz;
	void (*release)(void *entry);
	struct v8_cache_entry *entries; /* oldest first */
	size_t sz;
};

static inline uint64_t v8_pair_key(int32_t high, int32_t low)
{
	return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

/* NULL if it is not there. */
void *v8_cache_find(struct v8_cache *cache, uint64_t key);
/* `key` must be new. `sz` is all the memory that the entry holds. */
void v8_cache_add(struct v8_cache *cache, struct v8_cache_entry *entry, uint64_t key, size_t sz);
/* For memory that an entry has gained since. */
void v8_cache_charge(struct v8_cache *cache, struct v8_cache_entry *entry, size_t sz);
void v8_cache_remove(struct v8_cache *cache, struct v8_cache_entry *entry);
/* Evicts down to the budget. Until then, entries stay where they are. */
void v8_cache_trim(struct v8_cache *cache);
void v8_cache_release(struct v8_cache *cache);

/*
 * A read may fail because the GC moved an object, so it is retried, but not for each of a thousand
 * frames: every key gets a few tries in each batch. All zeroes is an empty set.
 */
#define V8_MISS_SLOT_CNT 256

struct v8_misses {
	struct {
		uint64_t key;
		uint32_t batch, cnt;
	} slots[V8_MISS_SLOT_CNT];
};

bool v8_may_try(const struct v8_misses *misses, uint64_t key, uint32_t batch);
void v8_note_miss(struct v8_misses *misses, uint64_t key, uint32_t batch);
