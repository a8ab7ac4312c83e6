/*
 * Fills evidence into a sentence. In a pattern, {key} stands for the evidence with that JSON key,
 * and [a part in brackets] is left out unless all of its keys are known. Brackets do not nest.
 */
#pragma once

#include "userspace/analysis/cause.h"

/* The evidence under `key` in words, which the caller frees; NULL if it is not known. */
char *phrase_value(const struct evidence *evidence, const char *key);
/* The caller frees the result; NULL if a key outside brackets is not known. */
char *phrase_fill(const char *pattern, const struct evidence *evidence);
