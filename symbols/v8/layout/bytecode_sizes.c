#include "symbols/v8/layout/bytecode_sizes.h"

#include <string.h>

#include "symbols/v8/layout/constants.h"

#define PREFIX_OPCODE_CNT 4
#define OPCODES_MIN 128

/* Each row starts with the four prefixes and the debugger's breakpoints, which never change. */
static const uint8_t row_starts[V8_OPERAND_SCALE_CNT][9] = {
	{ 1, 1, 1, 1, 1, 2, 3, 4, 5 },
	{ 1, 1, 1, 1, 1, 3, 5, 7, 9 },
	{ 1, 1, 1, 1, 1, 5, 9, 13, 17 },
};

static bool take_table(const uint8_t *bytes, void *table)
{
	struct v8_bytecode_sizes *out = table;

	for (size_t row_sz = OPCODES_MIN; row_sz <= V8_OPCODE_CNT; row_sz++) {
		size_t row = 0;

		while (row < V8_OPERAND_SCALE_CNT &&
		       !memcmp(bytes + row * row_sz, row_starts[row], sizeof(row_starts[row])))
			row++;
		if (row < V8_OPERAND_SCALE_CNT)
			continue;
		for (row = 0; row < V8_OPERAND_SCALE_CNT; row++)
			memcpy(out->by_scale[row], bytes + row * row_sz, row_sz);
		return true;
	}
	return false;
}

void v8_bytecode_sizes_find(struct elf_file *elf, struct v8_bytecode_sizes *out)
{
	const struct v8_constant_search search = {
		.symbol = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
		.mark = row_starts[0],
		.mark_sz = sizeof(row_starts[0]),
		.take = take_table,
	};

	v8_constant_find(elf, &search, out);
}

size_t v8_bytecode_size(const struct v8_bytecode_sizes *sizes, const uint8_t *bytes, size_t sz)
{
	size_t prefix_sz = sz && bytes[0] < PREFIX_OPCODE_CNT;

	if (sz <= prefix_sz)
		return 0;

	size_t own_sz = sizes->by_scale[prefix_sz ? 1 + (bytes[0] & 1) : 0][bytes[prefix_sz]];

	return own_sz && prefix_sz + own_sz <= sz ? prefix_sz + own_sz : 0;
}
