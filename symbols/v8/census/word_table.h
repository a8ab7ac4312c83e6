/*
 * A hash table from words to words, neither of them 0. A census looks one up for every pointer in
 * the heap, and holds a million: uthash would take four times the memory, and more of the time.
 */
#pragma once

#include <stdint.h>

#include "core/memory.h"

/* All zeroes is an empty one. */
struct word_table {
	struct word_pair {
		uint64_t key, value;
	} * slots;
	size_t capacity, cnt;
};

static inline struct word_pair *word_table_slot(const struct word_table *table, uint64_t key)
{
	size_t mask = table->capacity - 1, at = (key * 0x9e3779b97f4a7c15 >> 40) & mask;

	while (table->slots[at].key != key && table->slots[at].key)
		at = (at + 1) & mask;
	return &table->slots[at];
}

/* 0 if there is none. */
static inline uint64_t word_table_get(const struct word_table *table, uint64_t key)
{
	return table->cnt ? word_table_slot(table, key)->value : 0;
}

/* The caller bounds `cnt`. The table takes 32 to 64 bytes for each. */
void word_table_put(struct word_table *table, uint64_t key, uint64_t value);
/* Leaves an empty one. */
void word_table_release(struct word_table *table);
