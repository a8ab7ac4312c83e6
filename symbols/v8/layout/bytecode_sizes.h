/* The size of each of the interpreter's bytecodes: baseline code is mapped by counting them. */
#pragma once

#include "symbols/elf/elf_file.h"

#define V8_OPERAND_SCALE_CNT 3
#define V8_OPCODE_CNT 256

/* All zeroes if unknown. */
struct v8_bytecode_sizes {
	uint8_t by_scale[V8_OPERAND_SCALE_CNT][V8_OPCODE_CNT];
};

void v8_bytecode_sizes_find(struct elf_file *elf, struct v8_bytecode_sizes *out);

static inline bool v8_bytecode_sizes_known(const struct v8_bytecode_sizes *sizes)
{
	return sizes->by_scale[0][0] != 0;
}

/* Of the bytecode at the start of `sz` bytes, with its prefix; 0 if there is no whole one. */
size_t v8_bytecode_size(const struct v8_bytecode_sizes *sizes, const uint8_t *bytes, size_t sz);
