/*
 * The identifiers in the source of a heap's scripts. An object's keys may be data, such as user
 * ids, even where V8 keeps them as it keeps fields. So a key is shown only if the program itself
 * spells it out, outside quotes.
 */
#pragma once

#include "symbols/v8/census/view.h"

/* All zeroes is an empty one. It keeps only hashes. */
struct v8_vocabulary {
	struct word_table words;
};

/* Adds every script, within a bound. */
void v8_vocabulary_read(struct v8_vocabulary *vocabulary, struct v8_heap_view *view);
/* Adds a part of a source. Returns the units taken: a word at the end waits for the next part. */
size_t v8_vocabulary_add(struct v8_vocabulary *vocabulary, const uint16_t *units, size_t cnt,
			 bool is_last);
bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, const char *name);
void v8_vocabulary_release(struct v8_vocabulary *vocabulary);
