#include "symbols/v8/cache.h"

#include "core/fingerprint.h"

#define TRIES_PER_BATCH 3

static unsigned int hash_of(uint64_t key)
{
	return (unsigned int)(fingerprint_word(key >> 29, key) >> 32);
}

static void append(struct v8_cache *cache, struct v8_cache_entry *entry)
{
	HASH_ADD_BYHASHVALUE(hh, cache->entries, key, sizeof(entry->key), hash_of(entry->key),
			     entry);
}

void *v8_cache_find(struct v8_cache *cache, uint64_t key)
{
	struct v8_cache_entry *entry;

	HASH_FIND_BYHASHVALUE(hh, cache->entries, &key, sizeof(key), hash_of(key), entry);
	if (entry)
		entry->used_lately = true;
	return entry;
}

void v8_cache_add(struct v8_cache *cache, struct v8_cache_entry *entry, uint64_t key, size_t sz)
{
	entry->key = key;
	v8_cache_charge(cache, entry, sz);
	append(cache, entry);
}

void v8_cache_charge(struct v8_cache *cache, struct v8_cache_entry *entry, size_t sz)
{
	entry->sz += (uint32_t)sz;
	cache->sz += sz;
}

void v8_cache_remove(struct v8_cache *cache, struct v8_cache_entry *entry)
{
	HASH_DEL(cache->entries, entry);
	cache->sz -= entry->sz;
	cache->release(entry);
}

void v8_cache_trim(struct v8_cache *cache)
{
	while (cache->sz > cache->budget_sz && HASH_COUNT(cache->entries) > 1) {
		struct v8_cache_entry *oldest = cache->entries;

		if (oldest->used_lately) {
			oldest->used_lately = false;
			HASH_DEL(cache->entries, oldest);
			append(cache, oldest);
		} else {
			v8_cache_remove(cache, oldest);
		}
	}
}

void v8_cache_release(struct v8_cache *cache)
{
	hash_free_all(cache->entries, cache->release);
	cache->sz = 0;
}

bool v8_may_try(const struct v8_misses *misses, uint64_t key, uint32_t batch)
{
	__auto_type slot = &misses->slots[hash_of(key) % V8_MISS_SLOT_CNT];

	return slot->key != key || slot->batch != batch || slot->cnt < TRIES_PER_BATCH;
}

void v8_note_miss(struct v8_misses *misses, uint64_t key, uint32_t batch)
{
	__auto_type slot = &misses->slots[hash_of(key) % V8_MISS_SLOT_CNT];

	slot->cnt = slot->key == key && slot->batch == batch ? slot->cnt + 1 : 1;
	slot->key = key;
	slot->batch = batch;
}
