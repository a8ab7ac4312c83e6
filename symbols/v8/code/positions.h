/* V8's tables from offsets in code to positions in the source. */
#pragma once

#include "symbols/v8/objects/objects.h"

#define V8_NO_POSITION (-1)
#define V8_NOT_INLINED (-1)

struct v8_position {
	int32_t in_script; /* in UTF-16 units, or V8_NO_POSITION */
	int32_t inlining; /* which inlined call it lies in, or V8_NOT_INLINED */
};

struct v8_position_entry {
	int32_t code_offset; /* -1 stands for the function's entry */
	struct v8_position position;
};

/* By rising code offset. Each entry holds up to the next. */
typedef ARRAY_OF(struct v8_position_entry) v8_positions;

struct v8_position v8_position_unpack(uint64_t packed);

/*
 * `flag_bits` is how many low bits of each code offset step are flags. False, leaving `out` empty,
 * if the table is malformed or an offset is beyond `code_sz`.
 */
bool v8_positions_decode(const struct v8_bytes *table, unsigned int flag_bits, size_t code_sz,
			 v8_positions *out);
/* Gives V8_NO_POSITION before the first entry. */
struct v8_position v8_positions_find(const v8_positions *positions, int32_t code_offset);

/* Baseline code has no positions of its own, but the size of each bytecode's instructions. */
struct v8_baseline_tables {
	struct v8_bytes instruction_sizes, bytecodes;
	v8_positions by_bytecode;
};

/* Positions by instruction offset. False, leaving `out` empty, if the tables do not agree. */
bool v8_positions_of_baseline(const struct v8_baseline_tables *tables,
			      const struct v8_bytecode_sizes *sizes, size_t code_sz,
			      v8_positions *out);
