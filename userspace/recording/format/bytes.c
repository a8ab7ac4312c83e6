#include "userspace/recording/format/bytes.h"

#include <string.h>

#define NUMBER_MAX_SZ 10

uint8_t *bytes_reserve(struct bytes *bytes, size_t sz)
{
	if (!bytes->items || bytes->capacity - bytes->cnt < sz) {
		bytes->capacity = MAX(bytes->capacity * 2, bytes->cnt + sz);
		bytes->items = must_realloc(bytes->items, bytes->capacity, 1);
	}
	return bytes->items + bytes->cnt;
}

void bytes_put(struct bytes *bytes, const void *data, size_t sz)
{
	if (sz)
		memcpy(bytes_reserve(bytes, sz), data, sz);
	bytes->cnt += sz;
}

void bytes_put_number(struct bytes *bytes, uint64_t number)
{
	uint8_t *out = bytes_reserve(bytes, NUMBER_MAX_SZ);

	for (; number >= 0x80; number >>= 7)
		*out++ = (uint8_t)(number | 0x80);
	*out++ = (uint8_t)number;
	bytes->cnt = (size_t)(out - bytes->items);
}
