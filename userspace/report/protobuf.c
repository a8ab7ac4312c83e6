#include "userspace/report/protobuf.h"

#include <pb_encode.h>
#include <string.h>

#define LEAST_CAPACITY 64

void byte_list_append(byte_list *list, const void *bytes, size_t sz)
{
	if (!sz)
		return;
	if (list->cnt + sz > list->capacity) {
		list->capacity = MAX(list->cnt + sz, MAX(2 * list->capacity, LEAST_CAPACITY));
		list->items = must_realloc(list->items, list->capacity, 1);
	}
	memcpy(list->items + list->cnt, bytes, sz);
	list->cnt += sz;
}

static bool append(pb_ostream_t *stream, const pb_byte_t *bytes, size_t sz)
{
	byte_list_append(stream->state, bytes, sz);
	return true;
}

/* It has no limit, so no write to it fails. */
static pb_ostream_t stream_to(byte_list *message)
{
	return (pb_ostream_t){ .callback = append, .state = message, .max_size = SIZE_MAX };
}

static pb_ostream_t begin_field(byte_list *message, uint32_t field, pb_wire_type_t type)
{
	pb_ostream_t stream = stream_to(message);

	pb_encode_tag(&stream, type, field);
	return stream;
}

void protobuf_put_varint(byte_list *message, uint64_t value)
{
	pb_ostream_t stream = stream_to(message);

	pb_encode_varint(&stream, value);
}

void protobuf_put_number(byte_list *message, uint32_t field, uint64_t value)
{
	pb_ostream_t stream = begin_field(message, field, PB_WT_VARINT);

	pb_encode_varint(&stream, value);
}

void protobuf_put_fixed32(byte_list *message, uint32_t field, uint32_t value)
{
	pb_ostream_t stream = begin_field(message, field, PB_WT_32BIT);

	pb_encode_fixed32(&stream, &value);
}

void protobuf_put_fixed64(byte_list *message, uint32_t field, uint64_t value)
{
	pb_ostream_t stream = begin_field(message, field, PB_WT_64BIT);

	pb_encode_fixed64(&stream, &value);
}

void protobuf_put_bytes(byte_list *message, uint32_t field, const void *bytes, size_t sz)
{
	pb_ostream_t stream = begin_field(message, field, PB_WT_STRING);

	pb_encode_string(&stream, bytes, sz);
}

void protobuf_put_message(byte_list *message, uint32_t field, byte_list *inner)
{
	protobuf_put_bytes(message, field, inner->items, inner->cnt);
	array_free(inner);
}
