#include "symbols/v8/objects/strings.h"

#include <unistr.h>

#include "core/text.h"

#define FIRST_NON_STRING_TYPE 128
#define SHAPE_MASK 7
#define ONE_BYTE_BIT 8
#define UNCACHED_EXTERNAL_BIT 16

enum shape {
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
};

#define LENGTH 12
#define SEQUENTIAL_CHARACTERS 16
#define EXTERNAL_CHARACTERS 24
#define FIRST_PART 16 /* also the parent of a slice, and what a thin string stands for */
#define SECOND_PART 24
#define SLICE_OFFSET 24

/* One read visits no more parts than this, so a cycle ends. */
#define PARTS_MAX 512
#define STEP_CNT ((size_t)4096)
#define WIDEN_BLOCK_CNT 16
#define UTF8_PER_UNIT_MAX 3
#define UTF8_CHARACTER_MAX_SZ 4
#define REPLACEMENT_CHARACTER 0xfffd

static bool is_string(const struct v8_object *object)
{
	return object->type < FIRST_NON_STRING_TYPE && v8_int32(object, LENGTH) >= 0;
}

bool v8_string_open(struct v8_memory *memory, uint64_t tagged, struct v8_object *out)
{
	return v8_object_read(memory, tagged, out) && is_string(out);
}

size_t v8_string_length(const struct v8_object *string)
{
	return (size_t)v8_int32(string, LENGTH);
}

static size_t unit_size(const struct v8_object *string)
{
	return string->type & ONE_BYTE_BIT ? 1 : 2;
}

uint64_t v8_string_bytes(const struct v8_object *string)
{
	return (string->type & SHAPE_MASK) == SEQUENTIAL && unit_size(string) == 1
		       ? string->address + SEQUENTIAL_CHARACTERS
		       : 0;
}

/* `units` starts with `cnt` Latin-1 bytes. Whole blocks let the compiler use vectors. */
static void widen(uint16_t *units, size_t cnt)
{
	const uint8_t *bytes = (const uint8_t *)units;
	uint8_t block[WIDEN_BLOCK_CNT];

	for (; cnt >= WIDEN_BLOCK_CNT; cnt -= WIDEN_BLOCK_CNT) {
		uint16_t *wide = units + cnt - WIDEN_BLOCK_CNT;

		memcpy(block, bytes + cnt - WIDEN_BLOCK_CNT, sizeof(block));
		for (size_t i = 0; i < WIDEN_BLOCK_CNT; i++)
			wide[i] = block[i];
	}
	while (cnt--)
		units[cnt] = bytes[cnt];
}

static bool read_flat(const struct v8_memory *memory, const struct v8_object *flat, size_t from,
		      size_t cnt, uint16_t *out)
{
	size_t skipped = from * unit_size(flat), sz = cnt * unit_size(flat);
	bool is_external = (flat->type & SHAPE_MASK) == EXTERNAL;
	uint64_t characters = is_external ? v8_word(flat, EXTERNAL_CHARACTERS)
					  : flat->address + SEQUENTIAL_CHARACTERS;

	if (is_external && (flat->type & UNCACHED_EXTERNAL_BIT))
		return false;
	if (!is_external && SEQUENTIAL_CHARACTERS + skipped + sz <= sizeof(flat->bytes))
		memcpy(out, flat->bytes + SEQUENTIAL_CHARACTERS + skipped, sz);
	else if (!process_read(memory->process, characters + skipped, out, sz))
		return false;
	if (unit_size(flat) == 1)
		widen(out, cnt);
	return true;
}

/* Units of a string that are still to be read, and where they go. */
struct string_part {
	uint64_t tagged;
	size_t from, cnt;
	uint16_t *out;
};

struct pieces {
	struct string_part items[2 * PARTS_MAX];
	size_t cnt;
};

static void postpone(struct pieces *pieces, uint64_t tagged, size_t from, size_t cnt, uint16_t *out)
{
	if (cnt)
		pieces->items[pieces->cnt++] = (struct string_part){ tagged, from, cnt, out };
}

static bool split_cons(struct v8_memory *memory, const struct v8_object *cons,
		       const struct string_part *piece, struct pieces *pieces)
{
	struct v8_object first;

	if (!v8_string_open(memory, v8_word(cons, FIRST_PART), &first))
		return false;

	size_t length = v8_string_length(&first);
	size_t cnt = piece->from < length ? MIN(piece->cnt, length - piece->from) : 0;

	postpone(pieces, v8_word(cons, FIRST_PART), piece->from, cnt, piece->out);
	postpone(pieces, v8_word(cons, SECOND_PART), piece->from + cnt - length, piece->cnt - cnt,
		 piece->out + cnt);
	return true;
}

static bool read_piece(struct v8_memory *memory, const struct v8_object *string,
		       const struct string_part *piece, struct pieces *pieces)
{
	size_t from = piece->from;

	if (from > v8_string_length(string) || piece->cnt > v8_string_length(string) - from)
		return false;
	switch (string->type & SHAPE_MASK) {
	case SEQUENTIAL:
	case EXTERNAL:
		return read_flat(memory, string, from, piece->cnt, piece->out);
	case CONS:
		return split_cons(memory, string, piece, pieces);
	case SLICED:
		from += (uint32_t)v8_smi(string, SLICE_OFFSET);
		/* fall through */
	case THIN:
		postpone(pieces, v8_word(string, FIRST_PART), from, piece->cnt, piece->out);
		return true;
	default:
		return false;
	}
}

bool v8_string_units(struct v8_memory *memory, const struct v8_object *string, size_t from,
		     size_t cnt, uint16_t *out)
{
	struct string_part piece = { 0, from, cnt, out };
	struct pieces pieces;
	struct v8_object part = *string;

	pieces.cnt = 0;
	for (size_t visited = 0; visited < PARTS_MAX; visited++) {
		if (!read_piece(memory, &part, &piece, &pieces))
			return false;
		if (!pieces.cnt)
			return true;
		piece = pieces.items[--pieces.cnt];
		if (!v8_string_open(memory, piece.tagged, &part))
			return false;
	}
	return false;
}

/* Returns the bytes written. */
static size_t encode(const uint16_t *units, size_t cnt, char *out)
{
	size_t used = 0;

	for (size_t i = 0; i < cnt;) {
		ucs4_t character;

		i += (size_t)u16_mbtouc(&character, units + i, cnt - i);
		used += (size_t)u8_uctomb((uint8_t *)out + used,
					  character ? character : REPLACEMENT_CHARACTER,
					  UTF8_CHARACTER_MAX_SZ);
	}
	return used;
}

char *v8_units_text(const uint16_t *units, size_t cnt)
{
	char *text = must_calloc(cnt + 1, UTF8_PER_UNIT_MAX);

	return must_realloc(text, encode(units, cnt, text) + 1, 1);
}

char *v8_string_text(struct v8_memory *memory, const struct v8_object *string, size_t max_cnt)
{
	if (!is_string(string))
		return NULL;

	size_t length = v8_string_length(string), wanted = MIN(length, max_cnt), used = 0;
	char *text = must_calloc(wanted + 1, UTF8_PER_UNIT_MAX);

	for (size_t from = 0; from < wanted;) {
		uint16_t units[STEP_CNT];
		size_t cnt = MIN(wanted - from, STEP_CNT);

		if (!v8_string_units(memory, string, from, cnt, units)) {
			free(text);
			return NULL;
		}
		/* A pair that this step would split is left to the next, or out. */
		if (from + cnt < length && v8_is_lead_surrogate(units[cnt - 1]) && !--cnt)
			break;
		used += encode(units, cnt, text + used);
		from += cnt;
	}
	return must_realloc(text, used + 1, 1);
}

char *v8_optional_text(struct v8_memory *memory, uint64_t tagged, size_t max_cnt)
{
	struct v8_object object;

	if (v8_string_open(memory, tagged, &object))
		return v8_string_text(memory, &object, max_cnt);
	if (v8_is_smi(tagged) || object.type == memory->layout->types.oddball)
		return must_strdup("");
	return NULL;
}

/* The live string gives the characters that the copy had no room for, if it is still there. */
static char *sequential_copy_text(struct v8_memory *memory, const struct v8_string_copy *copy,
				  const struct v8_object *string, size_t max_cnt)
{
	size_t room = (sizeof(copy->bytes) - SEQUENTIAL_CHARACTERS) / unit_size(string);
	size_t cnt = MIN(v8_string_length(string), room);
	uint16_t units[V8_STRING_COPY_SZ];
	uint8_t live[V8_STRING_COPY_SZ - LENGTH];

	if (cnt < v8_string_length(string) &&
	    process_read(memory->process, string->address + LENGTH, live, sizeof(live)) &&
	    !memcmp(live, copy->bytes + LENGTH, sizeof(live)))
		return v8_string_text(memory, string, max_cnt);
	memcpy(units, copy->bytes + SEQUENTIAL_CHARACTERS, cnt * unit_size(string));
	if (unit_size(string) == 1)
		widen(units, cnt);
	return v8_units_text(units, cnt);
}

bool v8_string_decode_copy(struct v8_memory *memory, const struct v8_string_copy *copy, char *out,
			   size_t out_sz)
{
	struct v8_object string = { .address = copy->tagged - 1 };

	memcpy(string.bytes, copy->bytes, sizeof(string.bytes));
	string.type = v8_map_type(memory, v8_word(&string, 0));
	if (!copy->tagged || !out_sz || !is_string(&string))
		return false;

	char *text = (string.type & SHAPE_MASK) == SEQUENTIAL
			     ? sequential_copy_text(memory, copy, &string, out_sz)
			     : v8_string_text(memory, &string, out_sz);

	if (!text)
		return false;
	text_copy_valid(out, out_sz, text);
	free(text);
	return true;
}
