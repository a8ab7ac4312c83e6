#include "userspace/requests/protocols/bson.h"

#include <string.h>

#include "core/memory.h"

#define LENGTH_SZ 4
#define REGULAR_EXPRESSION 0x0b
#define MAX_KEY 0x7f
#define MIN_KEY 0xff

/* A value's size is `fixed_sz`, plus the length that it starts with if it has one. */
static const struct {
	bool is_known, has_length;
	uint8_t fixed_sz;
} types[UINT8_MAX + 1] = {
	[BSON_DOUBLE] = { true, false, 8 },
	[BSON_STRING] = { true, true, LENGTH_SZ },
	[BSON_DOCUMENT] = { true, true, 0 },
	[BSON_ARRAY] = { true, true, 0 },
	[0x05] = { true, true, LENGTH_SZ + 1 }, /* binary */
	[0x06] = { true, false, 0 }, /* undefined */
	[0x07] = { true, false, 12 }, /* ObjectId */
	[BSON_BOOLEAN] = { true, false, 1 },
	[0x09] = { true, false, 8 }, /* date */
	[0x0a] = { true, false, 0 }, /* null */
	[REGULAR_EXPRESSION] = { true, false, 0 },
	[0x0d] = { true, true, LENGTH_SZ }, /* code */
	[BSON_INT32] = { true, false, 4 },
	[0x11] = { true, false, 8 }, /* timestamp */
	[BSON_INT64] = { true, false, 8 },
	[0x13] = { true, false, 16 }, /* decimal */
	[MAX_KEY] = { true, false, 0 },
	[MIN_KEY] = { true, false, 0 },
};

/* Beyond any message if it was not seen. */
static size_t length_at(const uint8_t *bytes, size_t seen_sz)
{
	uint32_t length = UINT32_MAX;

	if (seen_sz >= LENGTH_SZ)
		memcpy(&length, bytes, LENGTH_SZ);
	return length;
}

struct bson bson_open(const uint8_t *bytes, size_t seen_sz)
{
	size_t sz = MIN(length_at(bytes, seen_sz), seen_sz);

	return (struct bson){ bytes + MIN(sz, LENGTH_SZ), bytes + sz, false };
}

struct bson bson_members(struct bson_field field)
{
	static const uint8_t empty[] = { 5, 0, 0, 0, BSON_END };

	if (field.type != BSON_DOCUMENT && field.type != BSON_ARRAY)
		return bson_open(empty, sizeof(empty));
	return bson_open(field.value, field.seen_sz);
}

/* With its NUL, or one more than was seen. */
static size_t text_sz(const uint8_t *text, size_t seen_sz)
{
	return strnlen((const char *)text, seen_sz) + 1;
}

struct bson_field bson_next(struct bson *document)
{
	const uint8_t *at = document->at;
	size_t left_sz = (size_t)(document->end - at);

	if (left_sz && *at == BSON_END)
		return (struct bson_field){ 0 };

	size_t head_sz = left_sz ? 1 + text_sz(at + 1, left_sz - 1) : 1;

	if (head_sz > left_sz || !types[*at].is_known) {
		document->is_cut = true;
		return (struct bson_field){ 0 };
	}

	struct bson_field field = { *at, (const char *)at + 1, at + head_sz,
				    .sz = types[*at].fixed_sz };

	left_sz -= head_sz;
	if (types[*at].has_length)
		field.sz += length_at(field.value, left_sz);
	for (int i = 0; *at == REGULAR_EXPRESSION && i < 2 && field.sz <= left_sz; i++)
		field.sz += text_sz(field.value + field.sz, left_sz - field.sz);
	field.seen_sz = MIN(field.sz, left_sz);
	document->at = field.value + field.seen_sz;
	return field;
}

struct bson_field bson_find(struct bson document, const char *key)
{
	struct bson_field field;

	do
		field = bson_next(&document);
	while (field.type && strcmp(field.key, key) != 0);
	return field;
}

bool bson_number(struct bson_field field, double *out)
{
	int64_t integer = 0;

	if (field.seen_sz < field.sz)
		return false;
	if (field.type == BSON_DOUBLE) {
		memcpy(out, field.value, sizeof(*out));
		return true;
	}
	if (field.type != BSON_BOOLEAN && field.type != BSON_INT32 && field.type != BSON_INT64)
		return false;
	memcpy(&integer, field.value, field.sz);
	*out = field.type == BSON_INT32 ? (int32_t)integer : (double)integer;
	return true;
}
