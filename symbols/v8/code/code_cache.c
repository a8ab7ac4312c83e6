#include "symbols/v8/code/code_cache.h"

#define CODE_BUDGET_SZ (4 * MIB)

struct cached_code {
	struct v8_cache_entry entry;
	struct v8_code_cache *cache;
	struct v8_code code;
	uint32_t checked_batch;
	uint32_t seen_batch; /* when it was last known to be there */
};

struct v8_code_cache {
	struct v8_isolate *isolate;
	struct v8_functions *functions;
	struct v8_cache entries;
	ARRAY_OF(struct cached_code *) by_address; /* no two overlap */
	struct v8_misses pc_misses, chunk_misses, adoption_misses;
};

/* The index of the first piece that ends after `address`. */
static size_t first_ending_after(const struct v8_code_cache *cache, uint64_t address)
{
	return count_leading(i, cache->by_address.cnt,
			     cache->by_address.items[i]->code.end <= address);
}

static struct cached_code *overlapping(const struct v8_code_cache *cache, uint64_t start,
				       uint64_t end)
{
	size_t at = first_ending_after(cache, start);

	if (at == cache->by_address.cnt || cache->by_address.items[at]->code.start >= end)
		return NULL;
	return cache->by_address.items[at];
}

static void release_code(void *entry)
{
	struct cached_code *cached = entry;
	struct v8_code_cache *cache = cached->cache;

	if (cache->by_address.cnt) {
		size_t at = first_ending_after(cache, cached->code.start);

		memmove(cache->by_address.items + at, cache->by_address.items + at + 1,
			(--cache->by_address.cnt - at) * sizeof(struct cached_code *));
	}
	v8_code_release(&cached->code);
	free(cached);
}

struct v8_code_cache *v8_code_cache_new(struct v8_isolate *isolate, struct v8_functions *functions)
{
	struct v8_code_cache *cache = must_calloc(1, sizeof(*cache));

	cache->isolate = isolate;
	cache->functions = functions;
	cache->entries = (struct v8_cache){ .budget_sz = CODE_BUDGET_SZ, release_code };
	return cache;
}

void v8_code_cache_free(struct v8_code_cache *cache)
{
	if (!cache)
		return;
	array_free(&cache->by_address);
	v8_cache_release(&cache->entries);
	free(cache);
}

static struct cached_code *insert(struct v8_code_cache *cache, const struct v8_code *code)
{
	for (struct cached_code *old; (old = overlapping(cache, code->start, code->end));)
		v8_cache_remove(&cache->entries, &old->entry);

	struct cached_code *cached = must_calloc(1, sizeof(*cached));
	size_t at = first_ending_after(cache, code->start);

	cached->cache = cache;
	cached->code = *code;
	cached->checked_batch = cached->seen_batch = cache->isolate->batch;
	*array_push(&cache->by_address) = cached;
	memmove(cache->by_address.items + at + 1, cache->by_address.items + at,
		(cache->by_address.cnt - 1 - at) * sizeof(struct cached_code *));
	cache->by_address.items[at] = cached;
	v8_cache_add(&cache->entries, &cached->entry, code->start,
		     sizeof(*cached) + v8_code_tables_size(code));
	return cached;
}

/* A chunk without headers takes long to search, and every pc in it would fail alike. */
static struct cached_code *load(struct v8_code_cache *cache, uint64_t pc)
{
	struct v8_isolate *isolate = cache->isolate;
	uint64_t chunk = pc / V8_CODE_CHUNK_SZ;
	struct v8_code code;

	if (!v8_may_try(&cache->chunk_misses, chunk, isolate->batch) ||
	    !v8_may_try(&cache->pc_misses, pc, isolate->batch))
		return NULL;

	uint64_t header = v8_code_find_header(isolate, pc);

	if (header && v8_code_load(isolate, header, pc, &code))
		return insert(cache, &code);
	if (header && header / V8_CODE_CHUNK_SZ == chunk)
		v8_note_miss(&cache->pc_misses, pc, isolate->batch);
	else
		v8_note_miss(&cache->chunk_misses, chunk, isolate->batch);
	return NULL;
}

/* Code that has only just gone was still there when this batch's stacks were taken. */
static bool was_there_for_batch(const struct v8_isolate *isolate, const struct cached_code *cached)
{
	return isolate->batch - cached->seen_batch <= 1 || !v8_isolate_exists(isolate);
}

static struct cached_code *recheck(struct v8_code_cache *cache, struct cached_code *cached,
				   uint64_t pc)
{
	struct v8_isolate *isolate = cache->isolate;

	cached->checked_batch = isolate->batch;
	cached->entry.used_lately = true;
	if (v8_code_is_unchanged(isolate, &cached->code)) {
		cached->seen_batch = isolate->batch;
		return cached;
	}

	struct cached_code *fresh = load(cache, pc);

	if (fresh)
		return fresh;
	if (was_there_for_batch(isolate, cached))
		return cached;
	v8_cache_remove(&cache->entries, &cached->entry);
	return NULL;
}

static struct cached_code *find(struct v8_code_cache *cache, uint64_t pc)
{
	v8_cache_trim(&cache->entries);

	struct cached_code *cached = overlapping(cache, pc, pc + 1);

	if (!cached)
		return load(cache, pc);
	return cached->checked_batch == cache->isolate->batch ? cached : recheck(cache, cached, pc);
}

const struct v8_code *v8_code_at(struct v8_code_cache *cache, uint64_t pc)
{
	struct cached_code *cached = find(cache, pc);

	return cached ? &cached->code : NULL;
}

static void try_to_adopt(struct v8_code_cache *cache, struct cached_code *cached,
			 const struct js_frame_ids *ids)
{
	struct v8_isolate *isolate = cache->isolate;
	uint64_t key = cached->code.start ^ v8_pair_key(ids->script_id, ids->literal_id);
	struct v8_shared shared;

	if (!v8_may_try(&cache->adoption_misses, key, isolate->batch))
		return;
	if (v8_functions_locate(cache->functions, ids, &shared) &&
	    v8_code_adopt(isolate, &cached->code, &shared) && cached->code.has_positions)
		v8_cache_charge(&cache->entries, &cached->entry,
				v8_code_tables_size(&cached->code));
	else
		v8_note_miss(&cache->adoption_misses, key, isolate->batch);
}

const struct v8_code *v8_code_of_function(struct v8_code_cache *cache, uint64_t pc,
					  const struct js_frame_ids *ids)
{
	struct cached_code *cached = find(cache, pc);

	if (!cached)
		return NULL;
	if (cached->code.kind == V8_CODE_BASELINE && !cached->code.has_positions)
		try_to_adopt(cache, cached, ids);
	return cached->code.has_owner && v8_same_function(&cached->code.owner, ids) ? &cached->code
										    : NULL;
}
