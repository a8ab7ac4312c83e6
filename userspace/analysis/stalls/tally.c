#include "userspace/analysis/stalls/tally.h"

#include <utlist.h>

#include "core/fingerprint.h"

#define UNINDEXED_MAX 16

static int heavier_first(const struct tally_entry *a, const struct tally_entry *b)
{
	return COMPARE(b->weight, a->weight);
}

void tally_sort(struct weight_tally *tally)
{
	LL_SORT(tally->entries, heavier_first);
	for (struct tally_entry *entry = tally->entries; entry; entry = entry->next)
		tally->last = entry;
}

static void insert(struct weight_tally *tally, struct tally_entry *entry)
{
	entry->next = NULL;
	*(tally->last ? &tally->last->next : &tally->entries) = entry;
	tally->last = entry;
	tally->used_sz += TALLY_ENTRY_SZ + entry->key_sz;
	if (++tally->cnt <= UNINDEXED_MAX)
		return;
	for (entry = tally->index ? entry : tally->entries; entry; entry = entry->next)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_ADD_KEYPTR_BYHASHVALUE(hh, tally->index, entry->key, entry->key_sz,
					    entry->hash, entry);
}

/* Empties the tally, and gives the first of its entries to the caller. */
static struct tally_entry *take_entries(struct weight_tally *tally)
{
	struct tally_entry *entries = tally->entries;

	HASH_CLEAR(hh, tally->index);
	*tally = (struct weight_tally){ 0 };
	return entries;
}

static void make_room(struct weight_tally *tally, size_t budget_sz)
{
	if (tally->used_sz <= budget_sz)
		return;
	tally_sort(tally);
	for (struct tally_entry *entry = take_entries(tally), *next; entry; entry = next) {
		next = entry->next;
		if (tally->used_sz < budget_sz / 2)
			insert(tally, entry);
		else
			free(entry);
	}
}

/* A key may be a whole stack, for which uthash's own function is several times slower. */
static uint32_t hash_of(const void *key, size_t key_sz)
{
	return (uint32_t)fingerprint_bytes(1, key, key_sz);
}

static struct tally_entry *find(const struct weight_tally *tally, const void *key, size_t key_sz,
				uint32_t hash)
{
	struct tally_entry *entry = tally->entries;

	if (tally->index) {
		HASH_FIND_BYHASHVALUE(hh, tally->index, key, key_sz, hash, entry);
		return entry;
	}
	while (entry && (entry->hash != hash || entry->key_sz != key_sz ||
			 memcmp(entry->key, key, key_sz) != 0))
		entry = entry->next;
	return entry;
}

uint64_t tally_weight(const struct weight_tally *tally, const void *key, size_t key_sz)
{
	const struct tally_entry *entry = find(tally, key, key_sz, hash_of(key, key_sz));

	return entry ? entry->weight : 0;
}

void tally_add(struct weight_tally *tally, const void *key, size_t key_sz, uint64_t weight,
	       size_t budget_sz)
{
	uint32_t hash = hash_of(key, key_sz);
	struct tally_entry *entry = find(tally, key, key_sz, hash);

	if (entry) {
		entry->weight += weight;
		return;
	}
	make_room(tally, budget_sz);
	/* calloc() passes by the allocator's cache of the thread. */
	entry = must_realloc(NULL, sizeof(*entry) + key_sz, 1);
	entry->weight = weight;
	entry->key_sz = (uint32_t)key_sz;
	entry->hash = hash;
	memcpy(entry->key, key, key_sz);
	insert(tally, entry);
}

void tally_move(struct weight_tally *into, struct weight_tally *from, size_t budget_sz,
		void (*edit)(void *key, const void *context), const void *context)
{
	for (struct tally_entry *entry = take_entries(from), *next; entry; entry = next) {
		next = entry->next;
		if (edit) {
			edit(entry->key, context);
			entry->hash = hash_of(entry->key, entry->key_sz);
		}

		struct tally_entry *known = find(into, entry->key, entry->key_sz, entry->hash);

		if (known) {
			known->weight += entry->weight;
			free(entry);
		} else {
			make_room(into, budget_sz);
			insert(into, entry);
		}
	}
}

const struct tally_entry *tally_heaviest(const struct weight_tally *tally)
{
	const struct tally_entry *heaviest = NULL;

	tally_for_each(entry, tally)
		if (!heaviest || entry->weight > heaviest->weight)
			heaviest = entry;
	return heaviest;
}

void tally_clear(struct weight_tally *tally)
{
	for (struct tally_entry *entry = take_entries(tally), *next; entry; entry = next) {
		next = entry->next;
		free(entry);
	}
}
