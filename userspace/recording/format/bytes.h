/* Byte buffers, and the variable-length integers (LEB128) that records are made of. */
#pragma once

#include <stdint.h>

#include "core/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");

/* All zeroes is empty. array_free() frees one. */
struct bytes {
	uint8_t *items;
	size_t cnt, capacity;
};

/* Makes room for `sz` more bytes, and gives the first. The caller adds what it used to `cnt`. */
uint8_t *bytes_reserve(struct bytes *bytes, size_t sz);
void bytes_put(struct bytes *bytes, const void *data, size_t sz);
void bytes_put_number(struct bytes *bytes, uint64_t number);

/* Reading past the end sets `failed`, and gives zeroes. */
struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline uint64_t cursor_number(struct cursor *cursor)
{
	const uint8_t *at = cursor->at;
	uint64_t number = 0;

	for (unsigned int shift = 0; shift < 64 && at < cursor->end; shift += 7) {
		uint8_t byte = *at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			cursor->at = at;
			return number;
		}
	}
	cursor->at = at;
	cursor->failed = true;
	return 0;
}

/* Passes over the next `sz` bytes, and gives a cursor on them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t sz)
{
	const uint8_t *start = cursor->at;

	cursor->failed |= sz > (uint64_t)(cursor->end - start);
	if (!cursor->failed)
		cursor->at += sz;
	return (struct cursor){ start, cursor->at, cursor->failed };
}

/* A difference, modulo 2^64, as a number that is small when the difference is. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}
