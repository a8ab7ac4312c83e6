/* Sums weights by key, in bounded memory. */
#pragma once

#include <stdint.h>

#include "core/hash.h"

struct tally_entry {
	UT_hash_handle hh;
	struct tally_entry *next;
	uint64_t weight;
	uint32_t key_sz, hash;
	_Alignas(void *) uint8_t key[];
};

/* What an entry takes of a budget, besides its key. */
#define TALLY_ENTRY_SZ 72

/* All zeroes is empty. */
struct weight_tally {
	struct tally_entry *entries, *last; /* in the order of their coming */
	struct tally_entry *index; /* NULL while there are few, as in nearly every turn */
	size_t cnt, used_sz;
};

#define tally_for_each(entry, tally) \
	for (const struct tally_entry *(entry) = (tally)->entries; (entry); (entry) = (entry)->next)

/* Past `budget_sz`, the lighter half of the keys makes room. */
void tally_add(struct weight_tally *tally, const void *key, size_t key_sz, uint64_t weight,
	       size_t budget_sz);
/* Empties `from`, as if each entry were added. `edit`, unless it is NULL, first changes its key. */
void tally_move(struct weight_tally *into, struct weight_tally *from, size_t budget_sz,
		void (*edit)(void *key, const void *context), const void *context);
/* 0 for a key that it does not have. */
uint64_t tally_weight(const struct weight_tally *tally, const void *key, size_t key_sz);
/* The first of the heaviest; NULL if the tally is empty. */
const struct tally_entry *tally_heaviest(const struct weight_tally *tally);
/* Heaviest first. */
void tally_sort(struct weight_tally *tally);
void tally_clear(struct weight_tally *tally);
