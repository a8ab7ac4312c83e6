#include "symbols/v8/census/word_table.h"

#define FIRST_CAPACITY ((size_t)256)

static void grow(struct word_table *table)
{
	struct word_table old = *table;

	table->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
	table->slots = must_calloc(table->capacity, sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].key)
			*word_table_slot(table, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void word_table_put(struct word_table *table, uint64_t key, uint64_t value)
{
	if (!key)
		return;
	if (table->cnt >= table->capacity / 2)
		grow(table);

	struct word_pair *slot = word_table_slot(table, key);

	table->cnt += !slot->key;
	*slot = (struct word_pair){ key, value };
}

void word_table_release(struct word_table *table)
{
	free(table->slots);
	*table = (struct word_table){ 0 };
}
