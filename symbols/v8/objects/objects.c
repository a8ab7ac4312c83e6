#include "symbols/v8/objects/objects.h"

#include "symbols/v8/objects/read_cache.h"

#define TAG_MASK UINT64_C(3)
#define ARRAY_LENGTH 8
#define ARRAY_ELEMENTS 16
#define WEAK_LIST_LENGTH 16
#define WEAK_LIST_ELEMENTS 24

bool v8_type_in(uint16_t type, const uint16_t *types, size_t cnt)
{
	for (size_t i = 0; i < cnt; i++)
		if (type && types[i] == type)
			return true;
	return false;
}

struct map_head {
	uint64_t map;
	uint32_t sizes;
	uint16_t instance_type;
};

static bool read_map_head(const struct v8_memory *memory, uint64_t map, struct map_head *out)
{
	return (map & TAG_MASK) == 1 && v8_is_pointer(map) &&
	       process_read(memory->process, map - 1, out, sizeof(*out));
}

uint16_t v8_map_type(struct v8_memory *memory, uint64_t map)
{
	__auto_type cached = &memory->maps[map / V8_WORD_SZ % V8_MAP_CACHE_CNT];
	struct map_head head, meta;

	if (map && cached->tagged == map)
		return cached->type;
	if (!read_map_head(memory, map, &head) || !read_map_head(memory, head.map, &meta) ||
	    meta.instance_type != memory->layout->types.map)
		return V8_NO_TYPE;
	cached->tagged = map;
	cached->type = head.instance_type;
	return head.instance_type;
}

static bool copy_object(const struct v8_memory *memory, uint64_t tagged, struct v8_object *out)
{
	size_t got = 0;

	out->address = tagged & ~TAG_MASK;
	if (v8_is_pointer(tagged) && memory->recent &&
	    read_cached(memory->recent, memory->process, out->address, out->bytes,
			sizeof(out->bytes)))
		return true;
	if (v8_is_pointer(tagged))
		got = process_read_some(memory->process, out->address, out->bytes,
					sizeof(out->bytes));
	memset(out->bytes + got, 0, sizeof(out->bytes) - got);
	return got != 0;
}

static bool read_afresh(struct v8_memory *memory, uint64_t tagged, struct v8_object *out)
{
	out->type = V8_NO_TYPE;
	if (!copy_object(memory, tagged, out))
		return false;

	/* In place of the map of an object that it has moved, the GC leaves the new address. */
	uint64_t map = v8_word(out, 0);

	if (map % V8_WORD_SZ == 0 && !copy_object(memory, map + 1, out))
		return false;
	out->type = v8_map_type(memory, v8_word(out, 0));
	return out->type != V8_NO_TYPE;
}

bool v8_object_read(struct v8_memory *memory, uint64_t tagged, struct v8_object *out)
{
	struct v8_object_memo *memo = memory->memo;
	size_t place = tagged / V8_WORD_SZ % V8_MEMO_CNT;

	if (memo && tagged && memo->tagged[place] == tagged) {
		*out = memo->objects[place];
		return true;
	}
	if (!read_afresh(memory, tagged, out))
		return false;
	if (memo) {
		memo->tagged[place] = tagged;
		memo->objects[place] = *out;
	}
	return true;
}

bool v8_object_read_as(struct v8_memory *memory, uint64_t tagged, uint16_t type,
		       struct v8_object *out)
{
	return v8_object_read(memory, tagged, out) && type && out->type == type;
}

static size_t length_at(const struct v8_object *array, size_t offset)
{
	uint64_t word = v8_word(array, offset);

	return v8_is_smi(word) ? (size_t)MAX(v8_smi_value(word), 0) : 0;
}

size_t v8_array_length(const struct v8_object *array)
{
	return length_at(array, ARRAY_LENGTH);
}

bool v8_array_open(struct v8_memory *memory, uint64_t tagged, struct v8_array *out)
{
	struct v8_object array;

	if (!v8_object_read(memory, tagged, &array) ||
	    !v8_is_one_of(&array, memory->layout->types.arrays))
		return false;
	*out = (struct v8_array){ array.address + ARRAY_ELEMENTS, v8_array_length(&array) };
	return true;
}

uint64_t v8_array_get(const struct v8_memory *memory, const struct v8_array *array, size_t index)
{
	if (index >= array->cnt)
		return 0;
	return process_read_word(memory->process, array->address + index * V8_WORD_SZ);
}

bool v8_weak_list_open(struct v8_memory *memory, uint64_t tagged, struct v8_array *out)
{
	struct v8_object list;

	if (!v8_object_read_as(memory, tagged, memory->layout->types.weak_array_list, &list))
		return false;
	*out = (struct v8_array){ list.address + WEAK_LIST_ELEMENTS,
				  length_at(&list, WEAK_LIST_LENGTH) };
	return true;
}

static bool read_bytes(struct v8_memory *memory, const struct v8_object *array, size_t offset,
		       struct v8_bytes *out)
{
	size_t sz = v8_array_length(array);

	if (sz > V8_BYTES_MAX_SZ)
		return false;

	uint8_t *bytes = must_calloc(sz + 1, 1);

	/* Had the array moved meanwhile, its map would be gone. */
	if (!process_read(memory->process, array->address + offset, bytes, sz) ||
	    process_read_word(memory->process, array->address) != v8_word(array, 0)) {
		free(bytes);
		return false;
	}
	*out = (struct v8_bytes){ bytes, sz };
	return true;
}

bool v8_byte_array_read(struct v8_memory *memory, uint64_t tagged, struct v8_bytes *out)
{
	struct v8_object array;

	return v8_object_read(memory, tagged, &array) &&
	       v8_is_one_of(&array, memory->layout->types.byte_arrays) &&
	       read_bytes(memory, &array, ARRAY_ELEMENTS, out);
}

bool v8_bytecodes_read(struct v8_memory *memory, const struct v8_object *array,
		       struct v8_bytes *out)
{
	return read_bytes(memory, array, memory->layout->bytecode_data, out);
}
