/*
 * Heap objects, read while V8 runs. Any of them may have moved or died since its address was read,
 * so its type is always checked first.
 */
#pragma once

#include <string.h>

#include "bpf/arch/machine.h"
#include "symbols/v8/layout/layout.h"

#define V8_WORD_SZ ((size_t)8)
#define V8_NO_TYPE 0xffff
#define V8_MAP_CACHE_CNT 512
#define V8_MEMO_CNT 251
/* Of a Map: the type of the objects that have it. */
#define V8_MAP_INSTANCE_TYPE 12

/* Zeroes in the rest. */
struct v8_memory {
	const struct process *process;
	const struct v8_layout *layout;
	struct v8_object_memo *memo; /* may be NULL */
	struct read_cache *recent; /* may be NULL; only for objects that are older than it */
	/* The maps of the types that matter here never move or die. */
	struct {
		uint64_t tagged;
		uint16_t type;
	} maps[V8_MAP_CACHE_CNT];
};

/* A copy of an object's first bytes; zeroes where they were unreadable. */
struct v8_object {
	uint64_t address; /* untagged; where it has moved to, if the GC has just moved it */
	uint16_t type;
	uint8_t bytes[V8_FIELDS_SZ];
};

/* The objects that one short search has read: it meets most of them several times. */
struct v8_object_memo {
	uint64_t tagged[V8_MEMO_CNT]; /* all zeroes is an empty one */
	struct v8_object objects[V8_MEMO_CNT];
};

/* Strong or weak. */
static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 5) == 1 && word >= UINT16_MAX && word < USER_ADDRESS_END;
}

static inline bool v8_is_smi(uint64_t word)
{
	return (uint32_t)word == 0;
}

static inline int32_t v8_smi_value(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* Copies a field; one beyond the bytes that were read stays as it is. */
static inline void v8_field(const struct v8_object *object, size_t offset, void *out, size_t sz)
{
	if (offset + sz <= sizeof(object->bytes))
		memcpy(out, object->bytes + offset, sz);
}

static inline uint64_t v8_word(const struct v8_object *object, size_t offset)
{
	uint64_t word = 0;

	v8_field(object, offset, &word, sizeof(word));
	return word;
}

static inline int32_t v8_int32(const struct v8_object *object, size_t offset)
{
	int32_t value = 0;

	v8_field(object, offset, &value, sizeof(value));
	return value;
}

static inline uint16_t v8_uint16(const struct v8_object *object, size_t offset)
{
	uint16_t value = 0;

	v8_field(object, offset, &value, sizeof(value));
	return value;
}

static inline int32_t v8_smi(const struct v8_object *object, size_t offset)
{
	return v8_smi_value(v8_word(object, offset));
}

bool v8_type_in(uint16_t type, const uint16_t *types, size_t cnt);
#define v8_is_one_of(object, types) v8_type_in((object)->type, types, ARRAY_SIZE(types))

/* The type of the objects that have this map; V8_NO_TYPE if it is no map. */
uint16_t v8_map_type(struct v8_memory *memory, uint64_t map);
/* False, with the type V8_NO_TYPE, if `tagged` leads to no object. */
bool v8_object_read(struct v8_memory *memory, uint64_t tagged, struct v8_object *out);
/* False also for another type. */
bool v8_object_read_as(struct v8_memory *memory, uint64_t tagged, uint16_t type,
		       struct v8_object *out);

/* The elements of an array of words or of bytes. */
struct v8_array {
	uint64_t address;
	size_t cnt;
};

bool v8_array_open(struct v8_memory *memory, uint64_t tagged, struct v8_array *out);
/* 0 if there is no such element. */
uint64_t v8_array_get(const struct v8_memory *memory, const struct v8_array *array, size_t index);
bool v8_weak_list_open(struct v8_memory *memory, uint64_t tagged, struct v8_array *out);

struct v8_bytes {
	uint8_t *items; /* the caller frees them */
	size_t sz;
};

/* Longer arrays are refused. */
#define V8_BYTES_MAX_SZ (2 * MIB)
bool v8_byte_array_read(struct v8_memory *memory, uint64_t tagged, struct v8_bytes *out);
/* The bytecodes of a BytecodeArray. */
bool v8_bytecodes_read(struct v8_memory *memory, const struct v8_object *array,
		       struct v8_bytes *out);
/* Of an array of words, bytes or bytecodes. */
size_t v8_array_length(const struct v8_object *array);
