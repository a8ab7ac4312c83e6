/* Writes the fields of a protobuf message into memory, with nanopb and no generated code. */
#pragma once

#include <stdint.h>

#include "core/memory.h"

/* All zeroes is an empty message. array_free() frees it. */
typedef ARRAY_OF(uint8_t) byte_list;

void byte_list_append(byte_list *list, const void *bytes, size_t sz);

/* With no tag, as an item of a packed list. */
void protobuf_put_varint(byte_list *message, uint64_t value);
void protobuf_put_number(byte_list *message, uint32_t field, uint64_t value);
void protobuf_put_fixed32(byte_list *message, uint32_t field, uint32_t value);
void protobuf_put_fixed64(byte_list *message, uint32_t field, uint64_t value);
void protobuf_put_bytes(byte_list *message, uint32_t field, const void *bytes, size_t sz);
/* Frees `inner`. */
void protobuf_put_message(byte_list *message, uint32_t field, byte_list *inner);
