/*
 * Sorts objects into classes, and names their fields. Classes and names are numbers that outlast
 * collections; what is cached by address does not.
 */
#pragma once

#include "symbols/v8/census/vocabulary.h"

#define NO_NAME 0
#define NO_FUNCTION 0

/* What one pass has counted so far. */
struct v8_tally {
	uint64_t bytes;
	uint64_t extra; /* of a class, its bytes outside the heap; of a path, its entries */
	uint32_t cnt;
	uint32_t saved_in; /* the tracer's attempt that has last saved it */
};

/* What the finished passes have counted. */
struct v8_series {
	uint64_t bytes, first_bytes;
	uint64_t fall_bytes; /* the largest from one to the next */
	uint32_t cnt, first_cnt;
	uint32_t rise_cnt, extra;
};

void v8_series_add(struct v8_series *series, bool is_first, uint32_t cnt, uint64_t bytes);

/* Makes its last figures its first. */
void v8_series_restart(struct v8_series *series);

enum class_role {
	CLASS_OF_V8, /* no value of the program */
	CLASS_PLUMBING, /* a scope, a promise or the like, which matters for what it holds */
	CLASS_CONTAINER, /* Array, Map, Set, or Object with no known keys */
	CLASS_PRIMITIVE,
	CLASS_NAMED, /* its name tells the reader what it is */
};

struct v8_class {
	uint32_t name;
	uint32_t function; /* of a closure or a suspended call, whose name follows the class's */
	enum class_role role;
	struct v8_tally tally;
	struct v8_series reached, stored; /* by the tracer, and by the walker */
	uint64_t external_bytes;
};

/* What the objects of one map, or the contexts of one scope, have in common. */
struct v8_sort {
	uint32_t class;
	uint32_t function; /* of a closure or a suspended call */
	bool is_top_level; /* a scope directly within the global one, as a file's is */
	uint32_t name_cnt;
	const uint32_t *names; /* of the fields or slots; valid until the next object is sorted */
};

struct v8_classes;

/* Reads the vocabulary. NULL if this build does not describe its objects. */
struct v8_classes *v8_classes_new(struct v8_heap_view *view, const struct v8_offsets *offsets);
void v8_classes_free(struct v8_classes *classes); /* accepts NULL */

/* `words` are the object's first ones. If the view goes stale meanwhile, the sort is a vague one.
 */
struct v8_sort v8_classes_sort(struct v8_classes *classes, const struct v8_heap_object *object,
			       const uint64_t *words, size_t word_cnt);
/* For the unused end of a large table. */
uint32_t v8_classes_spare(const struct v8_classes *classes);

size_t v8_classes_cnt(const struct v8_classes *classes);
/* The array of them, which never moves. */
struct v8_class *v8_classes_all(const struct v8_classes *classes);
/* NULL for NO_NAME. */
const char *v8_classes_text(const struct v8_classes *classes, uint32_t name);
/* Of a field, a global or an export that is kept in a table; NO_NAME if it may be data. */
uint32_t v8_classes_key(struct v8_classes *classes, uint64_t key);
/* NULL for NO_FUNCTION. */
const struct js_frame_ids *v8_classes_function(const struct v8_classes *classes, uint32_t function);
/* Of the script of a function that has been met since the last full collection, as a name. */
uint32_t v8_classes_url(struct v8_classes *classes, uint32_t function);
