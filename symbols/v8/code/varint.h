/* The numbers in V8's tables: seven bits a byte, the lowest first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define V8_VARINT_BITS 7
#define V8_VARINT_MORE 0x80

/* Reads one at `*at` and moves that on. False if it is cut off or too long. */
static inline bool v8_varint_take(const uint8_t *bytes, size_t sz, size_t *at, uint64_t *out)
{
	*out = 0;
	for (unsigned int shift = 0; shift < 64 && *at < sz; shift += V8_VARINT_BITS) {
		uint8_t byte = bytes[(*at)++];

		*out |= (uint64_t)(byte & (V8_VARINT_MORE - 1)) << shift;
		if (!(byte & V8_VARINT_MORE))
			return true;
	}
	return false;
}
