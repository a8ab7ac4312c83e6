#include "symbols/v8/code/translations.h"

#include <string.h>

#include "core/memory.h"
#include "symbols/v8/code/varint.h"
#include "symbols/v8/layout/constants.h"

/* Two for interpreted frames and two for builtins come first. */
#define JS_FRAME_OPCODE_CNT 4
#define OPERANDS_MAX 8
#define OPCODES_MIN 32

enum begin_operand {
	BEGIN_LOOKBACK, /* to an earlier translation whose instructions this one may repeat */
	BEGIN_FRAME_CNT,
	BEGIN_JS_FRAME_CNT,
	BEGIN_OPERAND_CNT,
};

enum frame_operand {
	FRAME_BYTECODE_OFFSET,
	FRAME_LITERAL,
};

/* V8's table of operand counts, from its third entry on and at its end. */
#define VARYING_COUNT_CNT 2
static const uint32_t early_counts[] = { 3, 3, 2, 1, 3, 4, 3 };
static const uint32_t last_counts[] = { 1, 1, 2, 1 };

static bool take_table(const uint8_t *bytes, void *table)
{
	struct v8_translation_opcodes found = { 0 };
	uint32_t counts[V8_TRANSLATION_OPCODES_MAX];
	size_t last_cnt = ARRAY_SIZE(last_counts);

	memcpy(counts, bytes, sizeof(counts));
	for (size_t i = 0; i < V8_TRANSLATION_OPCODES_MAX && counts[i] <= OPERANDS_MAX; i++) {
		found.operand_cnts[found.cnt++] = (uint8_t)counts[i];
		if (found.cnt >= OPCODES_MIN &&
		    !memcmp(counts + found.cnt - last_cnt, last_counts, sizeof(last_counts))) {
			memcpy(table, &found, sizeof(found));
			return true;
		}
	}
	return false;
}

void v8_translation_opcodes_find(struct elf_file *elf, struct v8_translation_opcodes *out)
{
	const struct v8_constant_search search = {
		.mark = early_counts,
		.mark_sz = sizeof(early_counts),
		.mark_offset = VARYING_COUNT_CNT * sizeof(uint32_t),
		.take = take_table,
	};

	v8_constant_find(elf, &search, out);
}

struct instruction {
	uint8_t opcode;
	uint64_t operands[OPERANDS_MAX];
};

/* The last opcode, and each value beyond it, repeats instructions of the earlier translation. */
static bool is_repeat(const struct v8_translations *translations, uint8_t opcode)
{
	return opcode >= translations->opcodes->cnt - 1;
}

static bool take_instruction(struct v8_translations *translations, size_t *at,
			     struct instruction *out)
{
	const struct v8_translation_opcodes *opcodes = translations->opcodes;

	if (*at >= translations->sz || !translations->steps_left)
		return false;
	translations->steps_left--;
	*out = (struct instruction){ .opcode = translations->bytes[(*at)++] };
	if (out->opcode >= opcodes->cnt) {
		out->operands[0] = (uint64_t)out->opcode - opcodes->cnt;
		return true;
	}
	for (size_t i = 0; i < opcodes->operand_cnts[out->opcode]; i++)
		if (!v8_varint_take(translations->bytes, translations->sz, at, &out->operands[i]))
			return false;
	return true;
}

struct translation_cursor {
	size_t at;
	size_t earlier_at;
	size_t earlier_lag_cnt; /* instructions read here and not yet passed there */
	uint64_t repeat_cnt;
};

static bool next_instruction(struct v8_translations *translations,
			     struct translation_cursor *cursor, struct instruction *out)
{
	if (!cursor->repeat_cnt) {
		if (!take_instruction(translations, &cursor->at, out))
			return false;
		if (!is_repeat(translations, out->opcode)) {
			cursor->earlier_lag_cnt++;
			return true;
		}
		cursor->repeat_cnt = out->operands[0];
	}
	for (; cursor->earlier_lag_cnt; cursor->earlier_lag_cnt--)
		if (!take_instruction(translations, &cursor->earlier_at, out))
			return false;
	return cursor->repeat_cnt-- && take_instruction(translations, &cursor->earlier_at, out) &&
	       !is_repeat(translations, out->opcode);
}

/* The sign is in the lowest bit. */
static int32_t signed_operand(const struct instruction *instruction, size_t index)
{
	uint64_t value = instruction->operands[index];
	int32_t magnitude = (int32_t)(value >> 1 & INT32_MAX);

	return value & 1 ? -magnitude : magnitude;
}

size_t v8_translation_frames(struct v8_translations *translations, size_t at,
			     struct v8_translated_frame *out, size_t max)
{
	const struct v8_translation_opcodes *opcodes = translations->opcodes;
	struct translation_cursor cursor = { .at = at, .earlier_lag_cnt = 1 };
	struct instruction instruction;

	if (!take_instruction(translations, &cursor.at, &instruction) ||
	    is_repeat(translations, instruction.opcode) ||
	    opcodes->operand_cnts[instruction.opcode] != BEGIN_OPERAND_CNT ||
	    instruction.operands[BEGIN_LOOKBACK] > at)
		return 0;
	cursor.earlier_at = at - instruction.operands[BEGIN_LOOKBACK];

	size_t cnt = (size_t)signed_operand(&instruction, BEGIN_JS_FRAME_CNT);

	if (cnt > max)
		return 0;
	for (size_t found = 0; found < cnt;) {
		if (!next_instruction(translations, &cursor, &instruction))
			return 0;
		if (instruction.opcode < JS_FRAME_OPCODE_CNT)
			out[found++] = (struct v8_translated_frame){
				.literal = signed_operand(&instruction, FRAME_LITERAL),
				.bytecode_offset =
					signed_operand(&instruction, FRAME_BYTECODE_OFFSET),
			};
	}
	return cnt;
}
