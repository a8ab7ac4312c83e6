#include "symbols/v8/code/positions.h"

#include "symbols/v8/code/varint.h"

#define SCRIPT_OFFSET_SHIFT 1
#define SCRIPT_OFFSET_MASK 0x3fffffff
#define INLINING_SHIFT 31
#define INLINING_MASK 0xffff
#define ENTRIES_MAX (256 * KIB)

struct v8_position v8_position_unpack(uint64_t packed)
{
	return (struct v8_position){
		.in_script = (int32_t)(packed >> SCRIPT_OFFSET_SHIFT & SCRIPT_OFFSET_MASK) - 1,
		.inlining = (int32_t)(packed >> INLINING_SHIFT & INLINING_MASK) - 1,
	};
}

static bool take_varint(const struct v8_bytes *table, size_t *at, uint64_t *out)
{
	return v8_varint_take(table->items, table->sz, at, out);
}

static uint64_t unzigzag(uint64_t value)
{
	return (value >> 1) ^ -(value & 1);
}

/* The tables are kept for long, so they give back the room that they did not need. */
static bool finish(v8_positions *positions, bool is_valid)
{
	if (!is_valid)
		array_free(positions);
	if (positions->cnt) {
		positions->items =
			must_realloc(positions->items, positions->cnt, sizeof(*positions->items));
		positions->capacity = positions->cnt;
	}
	return is_valid;
}

bool v8_positions_decode(const struct v8_bytes *table, unsigned int flag_bits, size_t code_sz,
			 v8_positions *out)
{
	uint64_t past_entry = 0, packed = 0;

	*out = (v8_positions){ 0 };
	for (size_t at = 0; at < table->sz;) {
		uint64_t code_step, position_step;

		if (!take_varint(table, &at, &code_step) ||
		    !take_varint(table, &at, &position_step) || out->cnt == ENTRIES_MAX ||
		    code_step >> flag_bits > code_sz + 1 - past_entry)
			return finish(out, false);
		past_entry += code_step >> flag_bits;
		packed += unzigzag(position_step);
		*array_push(out) = (struct v8_position_entry){ (int32_t)(past_entry - 1),
							       v8_position_unpack(packed) };
	}
	return finish(out, true);
}

struct v8_position v8_positions_find(const v8_positions *positions, int32_t code_offset)
{
	size_t next =
		count_leading(i, positions->cnt, positions->items[i].code_offset <= code_offset);

	return next ? positions->items[next - 1].position
		    : (struct v8_position){ V8_NO_POSITION, V8_NOT_INLINED };
}

bool v8_positions_of_baseline(const struct v8_baseline_tables *tables,
			      const struct v8_bytecode_sizes *sizes, size_t code_sz,
			      v8_positions *out)
{
	const struct v8_bytes *bytecodes = &tables->bytecodes;
	size_t at = 0, bytecode = 0;
	uint64_t code_offset; /* starts as the size of the prologue */
	int32_t previous = V8_NO_POSITION;

	*out = (v8_positions){ 0 };
	if (!take_varint(&tables->instruction_sizes, &at, &code_offset) || code_offset > code_sz)
		return false;
	while (bytecode < bytecodes->sz) {
		struct v8_position position =
			v8_positions_find(&tables->by_bytecode, (int32_t)bytecode);
		size_t bytecode_sz = v8_bytecode_size(sizes, bytecodes->items + bytecode,
						      bytecodes->sz - bytecode);
		uint64_t step;

		if (!bytecode_sz || !take_varint(&tables->instruction_sizes, &at, &step) ||
		    step > code_sz - code_offset)
			return finish(out, false);
		if (position.in_script != previous)
			*array_push(out) =
				(struct v8_position_entry){ (int32_t)code_offset, position };
		previous = position.in_script;
		code_offset += step;
		bytecode += bytecode_sz;
	}
	return finish(out, at == tables->instruction_sizes.sz);
}
