/* Walks a BSON document, of which perhaps only the start is there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum bson_type {
	BSON_END = 0x00,
	BSON_DOUBLE = 0x01,
	BSON_STRING = 0x02,
	BSON_DOCUMENT = 0x03,
	BSON_ARRAY = 0x04,
	BSON_BOOLEAN = 0x08,
	BSON_INT32 = 0x10,
	BSON_INT64 = 0x12,
};

struct bson {
	const uint8_t *at, *end;
	bool is_cut; /* there are fields that cannot be read */
};

struct bson_field {
	enum bson_type type; /* BSON_END where there is none */
	const char *key;
	const uint8_t *value;
	size_t seen_sz, sz;
};

struct bson bson_open(const uint8_t *bytes, size_t seen_sz);
/* Those of a document or an array. Anything else has none. */
struct bson bson_members(struct bson_field field);
struct bson_field bson_next(struct bson *document);
struct bson_field bson_find(struct bson document, const char *key);
/* False for what is neither a number nor a boolean. */
bool bson_number(struct bson_field field, double *out);
