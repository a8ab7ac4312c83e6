/* Sums weights by key, in bounded memory. */
#pragma once

#include <stdint.h>

#include "core/hash.h"

struct tally_entry {
	UT_hash_handle hh;
	uint64_t weight;
	size_t key_sz;
	_Alignas(void *) uint8_t key[];
};

/* All zeroes is empty. */
struct weight_tally {
	struct tally_entry *entries;
	size_t used_sz;
};

#define tally_for_each(entry, tally)                                        \
	for (const struct tally_entry *(entry) = (tally)->entries; (entry); \
	     (entry) = (entry)->hh.next)

/* Past `budget_sz`, the lighter half of the keys makes room. */
void tally_add(struct weight_tally *tally, const void *key, size_t key_sz, uint64_t weight,
	       size_t budget_sz);
/* 0 for a key that it does not have. */
uint64_t tally_weight(const struct weight_tally *tally, const void *key, size_t key_sz);
/* The first of the heaviest; NULL if the tally is empty. */
const struct tally_entry *tally_heaviest(const struct weight_tally *tally);
/* Heaviest first. */
void tally_sort(struct weight_tally *tally);
void tally_clear(struct weight_tally *tally);
