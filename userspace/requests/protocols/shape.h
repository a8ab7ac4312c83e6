/* A statement without its values, built piece by piece. It is all that is kept of a statement. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/facts/database.h"

#define SHAPE_VALUE "?"
#define SHAPE_MORE "…"

/* All zeroes is an empty one. */
struct shape {
	enum call_role role;
	bool is_vague; /* see struct database_call */
	bool is_cut; /* it ends in SHAPE_MORE, and takes no more */
	size_t sz;
	char text[STATEMENT_SZ];
};

/* Makes it this text, which is loopscope's own. */
void shape_set(struct shape *shape, const char *text, enum call_role role, bool is_vague);
/* For text that is loopscope's own, or has been checked. What does not fit cuts the shape. */
void shape_put(struct shape *shape, const char *text);
void shape_put_part(struct shape *shape, const char *text, size_t sz);
/* The name of a table, column or collection. One that may hold a value becomes SHAPE_VALUE. */
void shape_put_name(struct shape *shape, const char *name, size_t sz);
/* Ends it here, because the rest is not certain. */
void shape_cut(struct shape *shape);

/* Whether a word is in a list such as " one two ", which has a space around each. */
bool word_is_among(const char *word, size_t sz, const char *list);
