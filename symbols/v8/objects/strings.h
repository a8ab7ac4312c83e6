/* V8's strings, in all their shapes. Lengths and positions count UTF-16 units. */
#pragma once

#include "symbols/v8/objects/objects.h"

/* False for anything but a string. */
bool v8_string_open(struct v8_memory *memory, uint64_t tagged, struct v8_object *out);
size_t v8_string_length(const struct v8_object *string);

/* All `cnt` units from position `from`, or false. */
bool v8_string_units(struct v8_memory *memory, const struct v8_object *string, size_t from,
		     size_t cnt, uint16_t *out);
/* Where the characters are, if they are a byte each and follow the string's header; else 0. */
uint64_t v8_string_bytes(const struct v8_object *string);
/* At most `max_cnt` units as UTF-8, which the caller frees. NULL for anything but a string. */
char *v8_string_text(struct v8_memory *memory, const struct v8_object *string, size_t max_cnt);
/*
 * At most `max_cnt` units of a field as UTF-8, which the caller frees. One that holds nothing
 * (undefined, or a Smi) gives "". NULL for anything else, as the GC may just have moved it.
 */
char *v8_optional_text(struct v8_memory *memory, uint64_t tagged, size_t max_cnt);
/* As v8_reader_string(). */
bool v8_string_decode_copy(struct v8_memory *memory, const struct v8_string_copy *copy, char *out,
			   size_t out_sz);

/* UTF-8, which the caller frees. NUL and half a surrogate pair become U+FFFD. */
char *v8_units_text(const uint16_t *units, size_t cnt);

static inline bool v8_is_lead_surrogate(uint16_t unit)
{
	return unit >= 0xd800 && unit < 0xdc00;
}
