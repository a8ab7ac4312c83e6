/*
 * Decodes the instructions of arm64 that compilers emit for integers and addresses. Encodings are
 * those of Arm's architecture manual, chapter C4. Aliases come out as what they stand for: a move
 * is an "or" with zero, and a comparison a subtraction whose result goes nowhere.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols/arch/decoder.h"

#define INSTRUCTION_SZ 4

/* The encodings use 31 for both zero and the stack pointer. Here each has a number of its own. */
enum {
	LAST_ARGUMENT_REGISTER = 7,
	FIRST_SAVED_REGISTER = 19,
	FP_REGISTER = 29,
	LINK_REGISTER = 30,
	ZERO_REGISTER = 31,
	SP_REGISTER = 32,
	FIRST_VECTOR_REGISTER = 33,
	REGISTER_CNT = FIRST_VECTOR_REGISTER + 32,
};

enum operation {
	OP_UNKNOWN,
	OP_NOTHING, /* a hint or a barrier; among them, the signing of return addresses */
	OP_TRAP,
	/* result = first, combined with second */
	OP_ADD,
	OP_SUBTRACT,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_DIVIDE,
	OP_SHIFT, /* as second.shift says, by second's value */
	OP_INSERT, /* second replaces the bits of `mask` in first */
	OP_MULTIPLY_ADD, /* extra + first * second; both are extended as second is */
	OP_MULTIPLY_SUBTRACT,
	OP_SELECT, /* first if the condition holds, else second */
	/* The bits of `mask` come from second, turned right; those above `sign_bit` copy that bit.
	 */
	OP_SIGNED_FIELD,
	/* At first + second; of `result`, and then of `extra` in a pair. */
	OP_LOAD,
	OP_STORE,
	/* To second, if the condition holds. */
	OP_JUMP,
	OP_JUMP_IF_CLEAR, /* the bits of `mask` in first */
	OP_JUMP_IF_SET,
	OP_CALL,
	OP_RETURN,
};

enum shift {
	SHIFT_LEFT,
	SHIFT_RIGHT,
	SHIFT_SIGNED,
	SHIFT_AROUND,
};

#define CONDITION_ALWAYS 14

/* A register, extended, shifted and inverted in this order; plus a constant. */
struct operand {
	uint8_t from;
	uint8_t sz; /* how many of its bytes count; 0: all */
	bool is_signed, is_inverted;
	enum shift shift;
	uint8_t distance;
	uint64_t constant;
};

enum base_update {
	BASE_KEPT,
	BASE_MOVED_BEFORE,
	BASE_MOVED_AFTER,
};

struct instruction {
	enum operation operation;
	uint8_t sz; /* of the registers: 4 or 8 */
	uint8_t result, first, extra;
	struct operand second;
	uint64_t mask;
	uint8_t sign_bit;
	bool is_relative; /* second's constant was worked out from the instruction's address */
	bool sets_flags;
	uint8_t condition;
	uint8_t other_flags; /* what a comparison sets if its condition does not hold */
	struct {
		uint8_t sz; /* of one register's part */
		bool is_pair, is_signed;
		enum base_update update;
	} access;
};

struct instruction instruction_decode(uint32_t word, uint64_t address);
/* The one at offset `at`. False if the code ends before it does. */
bool instruction_at(struct machine_code code, size_t at, struct instruction *out);

static inline uint64_t low_bits(uint64_t value, unsigned int cnt)
{
	return cnt >= 64 ? value : value & ((UINT64_C(1) << cnt) - 1);
}

static inline uint64_t sign_extended(uint64_t value, unsigned int bit_cnt)
{
	uint64_t sign = UINT64_C(1) << (bit_cnt - 1);

	return (low_bits(value, bit_cnt) ^ sign) - sign;
}

/* Within the low `bit_cnt` bits, a power of two. */
uint64_t shifted(uint64_t value, enum shift shift, unsigned int distance, unsigned int bit_cnt);
/* Given what its register holds, in an instruction on registers of `sz` bytes. */
uint64_t operand_value(const struct operand *operand, uint64_t held, unsigned int sz);

static inline bool instruction_is_branch(const struct instruction *instruction)
{
	return instruction->operation >= OP_JUMP;
}
