/*
 * A translation tells the deoptimizer which interpreted frames an optimized one stands for at one
 * point. Error().stack is made from the same record.
 */
#pragma once

#include "symbols/elf/elf_file.h"

#define V8_TRANSLATION_OPCODES_MAX 96

/* All zeroes if unknown. */
struct v8_translation_opcodes {
	uint8_t cnt;
	uint8_t operand_cnts[V8_TRANSLATION_OPCODES_MAX];
};

void v8_translation_opcodes_find(struct elf_file *elf, struct v8_translation_opcodes *out);

struct v8_translations {
	const struct v8_translation_opcodes *opcodes;
	const uint8_t *bytes;
	size_t sz;
	size_t steps_left; /* for all reads together: a short record may repeat a long one */
};

struct v8_translated_frame {
	int32_t literal; /* the index of its function among the code's literals */
	int32_t bytecode_offset; /* means nothing for a builtin */
};

/* The JavaScript frames of the one at `at`, outermost first; 0 if malformed or more than `max`. */
size_t v8_translation_frames(struct v8_translations *translations, size_t at,
			     struct v8_translated_frame *out, size_t max);
