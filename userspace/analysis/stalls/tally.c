#include "userspace/analysis/stalls/tally.h"

#include "core/fingerprint.h"

static int heavier_first(const struct tally_entry *a, const struct tally_entry *b)
{
	return COMPARE(b->weight, a->weight);
}

void tally_sort(struct weight_tally *tally)
{
	HASH_SORT(tally->entries, heavier_first);
}

static void insert(struct weight_tally *tally, struct tally_entry *entry, unsigned int hash)
{
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, tally->entries, entry->key, entry->key_sz, hash, entry);
	tally->used_sz += sizeof(*entry) + entry->key_sz;
}

static void keep_heaviest(struct weight_tally *tally, size_t budget_sz)
{
	tally_sort(tally);

	struct tally_entry *entry = tally->entries, *next;

	HASH_CLEAR(hh, tally->entries);
	tally->used_sz = 0;
	for (; entry; entry = next) {
		next = entry->hh.next;
		if (tally->used_sz < budget_sz)
			insert(tally, entry, entry->hh.hashv);
		else
			free(entry);
	}
}

/* A key may be a whole stack, for which uthash's own function is several times slower. */
static unsigned int hash_of(const void *key, size_t key_sz)
{
	return (unsigned int)fingerprint_bytes(1, key, key_sz);
}

uint64_t tally_weight(const struct weight_tally *tally, const void *key, size_t key_sz)
{
	const struct tally_entry *entry;
	unsigned int hash = hash_of(key, key_sz);

	HASH_FIND_BYHASHVALUE(hh, tally->entries, key, key_sz, hash, entry);
	return entry ? entry->weight : 0;
}

void tally_add(struct weight_tally *tally, const void *key, size_t key_sz, uint64_t weight,
	       size_t budget_sz)
{
	unsigned int hash = hash_of(key, key_sz);
	struct tally_entry *entry;

	HASH_FIND_BYHASHVALUE(hh, tally->entries, key, key_sz, hash, entry);
	if (!entry) {
		if (tally->used_sz > budget_sz)
			keep_heaviest(tally, budget_sz / 2);
		entry = must_calloc(1, sizeof(*entry) + key_sz);
		entry->key_sz = key_sz;
		memcpy(entry->key, key, key_sz);
		insert(tally, entry, hash);
	}
	entry->weight += weight;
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
	hash_free_all(tally->entries, free);
	tally->used_sz = 0;
}
