#include "symbols/v8/bytecode_sizes.h"

#include <string.h>

#include "core/memory.h"

#define PREFIX_OPCODE_CNT 4
#define OPCODES_MIN 128
#define TABLE_MAX_SZ ((size_t)V8_OPERAND_SCALE_CNT * V8_OPCODE_CNT)
#define SEARCH_STEP_SZ (64 * KIB)
#define SEARCH_MAX_SZ (16 * MIB)

/* Each row starts with the four prefixes and the debugger's breakpoints, which never change. */
static const uint8_t row_starts[V8_OPERAND_SCALE_CNT][9] = {
	{ 1, 1, 1, 1, 1, 2, 3, 4, 5 },
	{ 1, 1, 1, 1, 1, 3, 5, 7, 9 },
	{ 1, 1, 1, 1, 1, 5, 9, 13, 17 },
};

static bool take_table(const uint8_t bytes[TABLE_MAX_SZ], struct v8_bytecode_sizes *out)
{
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

static bool search_step(const uint8_t *bytes, struct v8_bytecode_sizes *out)
{
	const uint8_t *end = bytes + SEARCH_STEP_SZ + sizeof(row_starts[0]) - 1;

	for (const uint8_t *at = bytes;
	     (at = memmem(at, (size_t)(end - at), row_starts[0], sizeof(row_starts[0]))); at++)
		if (take_table(at, out))
			return true;
	return false;
}

void v8_bytecode_sizes_find(struct elf_file *elf, struct v8_bytecode_sizes *out)
{
	struct elf_symbol from;

	memset(out, 0, sizeof(*out));
	/* Where the table is not exported, it lies a megabyte or so behind the API's constants. */
	if (!elf_file_find_exported(elf, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
				    &from) &&
	    !elf_file_find_exported(elf, "_ZN2v88Function19kLineOffsetNotFoundE", &from))
		return;

	uint8_t *bytes = must_calloc(SEARCH_STEP_SZ + TABLE_MAX_SZ, 1);

	for (size_t done = 0; done < SEARCH_MAX_SZ; done += SEARCH_STEP_SZ)
		if (!elf_file_read(elf, from.address + done, bytes,
				   SEARCH_STEP_SZ + TABLE_MAX_SZ) ||
		    search_step(bytes, out))
			break;
	free(bytes);
}

size_t v8_bytecode_size(const struct v8_bytecode_sizes *sizes, const uint8_t *bytes, size_t sz)
{
	size_t prefix_sz = sz && bytes[0] < PREFIX_OPCODE_CNT;

	if (sz <= prefix_sz)
		return 0;

	size_t own_sz = sizes->by_scale[prefix_sz ? 1 + (bytes[0] & 1) : 0][bytes[prefix_sz]];

	return own_sz && prefix_sz + own_sz <= sz ? prefix_sz + own_sz : 0;
}
