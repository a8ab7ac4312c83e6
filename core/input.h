/* How large the data is that a thread works on. Only lengths are read, never the data. */
#pragma once

#include <stdint.h>

/* What a built-in does with its input. */
enum input_use {
	INPUT_NONE,
	INPUT_JSON_PARSE,
	INPUT_JSON_STRINGIFY,
	INPUT_MATCH, /* the subject of a regular expression */
	INPUT_SORT,
	INPUT_SEARCH,
	INPUT_SHIFT, /* it moves the elements: shift, unshift, splice */
	INPUT_CONCAT,
};

enum size_unit {
	SIZE_UNKNOWN,
	SIZE_CHARACTERS,
	SIZE_ELEMENTS,
	SIZE_BYTES, /* of a Buffer or typed array */
	SIZE_ENTRIES, /* of a Map or Set */
};

struct value_size {
	enum size_unit unit;
	uint32_t length;
};

/* All zeroes where nothing is known, as in every short turn. */
struct input {
	enum input_use use; /* of the innermost built-in whose input is known */
	struct value_size size;
	struct value_size argument; /* the largest of stack_caller(), unless that was inlined */
};
