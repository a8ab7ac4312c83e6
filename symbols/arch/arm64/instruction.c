#include "symbols/arch/arm64/instruction.h"

#include <string.h>

#include "core/memory.h"

#define ADRP_UNIT_BITS 12
#define VECTOR_SZ 16

/* `cnt` bits, from bit `low` up. */
static unsigned int bits(uint32_t word, unsigned int low, unsigned int cnt)
{
	return (unsigned int)low_bits(word >> low, cnt);
}

static uint64_t signed_bits(uint32_t word, unsigned int low, unsigned int cnt)
{
	return sign_extended(word >> low, cnt);
}

static uint8_t register_at(uint32_t word, unsigned int low)
{
	return (uint8_t)bits(word, low, 5);
}

/* Where 31 means the stack pointer. */
static uint8_t or_sp(uint8_t number)
{
	return number == ZERO_REGISTER ? SP_REGISTER : number;
}

uint64_t shifted(uint64_t value, enum shift shift, unsigned int distance, unsigned int bit_cnt)
{
	value = low_bits(value, bit_cnt);
	distance &= bit_cnt - 1;
	if (!distance)
		return value;
	if (shift == SHIFT_LEFT)
		return low_bits(value << distance, bit_cnt);
	if (shift == SHIFT_SIGNED)
		return low_bits(sign_extended(value >> distance, bit_cnt - distance), bit_cnt);
	return low_bits(value >> distance |
				(shift == SHIFT_AROUND ? value << (bit_cnt - distance) : 0),
			bit_cnt);
}

uint64_t operand_value(const struct operand *operand, uint64_t held, unsigned int sz)
{
	if (operand->sz)
		held = operand->is_signed ? sign_extended(held, 8U * operand->sz)
					  : low_bits(held, 8U * operand->sz);
	held = shifted(held, operand->shift, operand->distance, 8 * sz);
	return low_bits((operand->is_inverted ? ~held : held) + operand->constant, 8 * sz);
}

static void take_relative(struct instruction *out, uint64_t address)
{
	out->second.constant = address;
	out->is_relative = true;
}

static void take_shifted_register(uint32_t word, struct instruction *out)
{
	out->second = (struct operand){ .from = register_at(word, 16),
					.shift = bits(word, 22, 2),
					.distance = (uint8_t)bits(word, 10, 6) };
}

static void take_extended_register(uint32_t word, unsigned int distance, struct instruction *out)
{
	out->second = (struct operand){ .from = register_at(word, 16),
					.sz = (uint8_t)(1 << bits(word, 13, 2)),
					.is_signed = bits(word, 15, 1),
					.distance = (uint8_t)distance };
}

static void take_stack_pointer(struct instruction *out)
{
	out->first = or_sp(out->first);
	if (!out->sets_flags)
		out->result = or_sp(out->result);
}

static void take_sum(uint32_t word, struct instruction *out)
{
	out->operation = bits(word, 30, 1) ? OP_SUBTRACT : OP_ADD;
	out->sets_flags = bits(word, 29, 1);
}

static void take_logic(uint32_t word, struct instruction *out)
{
	static const enum operation operations[] = { OP_AND, OP_OR, OP_XOR, OP_AND };

	out->operation = operations[bits(word, 29, 2)];
	out->sets_flags = bits(word, 29, 2) == 3;
}

static void decode_address(uint32_t word, uint64_t address, struct instruction *out)
{
	uint64_t distance = signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);
	unsigned int unit_bits = bits(word, 31, 1) ? ADRP_UNIT_BITS : 0;

	out->operation = OP_OR;
	out->sz = 8;
	out->first = ZERO_REGISTER;
	take_relative(out, ((address >> unit_bits) + distance) << unit_bits);
}

static void decode_sum_with_constant(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_sum(word, out);
	take_stack_pointer(out);
	out->second.constant = (uint64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);
}

/* The constant repeats an element of 2 to 64 bits, which is a run of ones, turned right. */
static void decode_logic_with_constant(uint32_t word, uint64_t address, struct instruction *out)
{
	unsigned int size_code = bits(word, 22, 1) << 6 | bits(~word, 10, 6);
	unsigned int element_bits = size_code > 1 ? 1U << (31 - __builtin_clz(size_code)) : 0;
	unsigned int one_cnt = (bits(word, 10, 6) & (element_bits - 1)) + 1;

	(void)address;
	if (one_cnt >= element_bits || element_bits > 8U * out->sz)
		return;

	uint64_t element = shifted(low_bits(UINT64_MAX, one_cnt), SHIFT_AROUND, bits(word, 16, 6),
				   element_bits);

	for (unsigned int at = 0; at < 8U * out->sz; at += element_bits)
		out->second.constant |= element << at;
	take_logic(word, out);
	if (!out->sets_flags)
		out->result = or_sp(out->result);
}

static void decode_constant(uint32_t word, uint64_t address, struct instruction *out)
{
	enum {
		INVERTED = 0,
		PLAIN = 2,
		KEEPING = 3
	};
	unsigned int kind = bits(word, 29, 2), distance = 16 * bits(word, 21, 2);
	uint64_t constant = (uint64_t)bits(word, 5, 16) << distance;

	(void)address;
	out->second.constant = kind == INVERTED ? ~constant : constant;
	out->first = kind == KEEPING ? out->result : ZERO_REGISTER;
	out->mask = (uint64_t)UINT16_MAX << distance;
	if (kind == INVERTED || kind >= PLAIN)
		out->operation = kind == KEEPING ? OP_INSERT : OP_OR;
}

/* Shifts by a constant, extensions, and the extraction or insertion of a field. */
static void decode_field(uint32_t word, uint64_t address, struct instruction *out)
{
	enum {
		SIGNED,
		KEEPING,
		UNSIGNED
	};
	unsigned int kind = bits(word, 29, 2), turn = bits(word, 16, 6), top = bits(word, 10, 6);
	unsigned int bit_cnt = 8U * out->sz;

	(void)address;
	if (kind > UNSIGNED || turn >= bit_cnt || top >= bit_cnt)
		return;
	out->operation = kind == SIGNED ? OP_SIGNED_FIELD : OP_INSERT;
	out->second = (struct operand){ .from = out->first,
					.shift = SHIFT_AROUND,
					.distance = (uint8_t)turn };
	out->first = kind == KEEPING ? out->result : ZERO_REGISTER;
	out->sign_bit = (uint8_t)((top - turn) & (bit_cnt - 1));
	out->mask = low_bits(shifted(low_bits(UINT64_MAX, top + 1), SHIFT_AROUND, turn, bit_cnt),
			     out->sign_bit + 1U);
}

static void decode_logic(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_logic(word, out);
	take_shifted_register(word, out);
	out->second.is_inverted = bits(word, 21, 1);
}

static void decode_sum(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_sum(word, out);
	if (bits(word, 21, 1)) {
		take_stack_pointer(out);
		take_extended_register(word, bits(word, 10, 3), out);
	} else {
		take_shifted_register(word, out);
	}
}

static void decode_comparison_if(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_sum(word, out);
	out->result = ZERO_REGISTER;
	out->condition = (uint8_t)bits(word, 12, 4);
	out->other_flags = (uint8_t)bits(word, 0, 4);
	if (bits(word, 11, 1))
		out->second.constant = bits(word, 16, 5);
	else
		out->second.from = register_at(word, 16);
}

static void decode_selection(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	out->operation = OP_SELECT;
	out->condition = (uint8_t)bits(word, 12, 4);
	out->second = (struct operand){ .from = register_at(word, 16),
					.is_inverted = bits(word, 30, 1),
					.constant = bits(word, 10, 1) };
}

static void decode_division(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	out->operation = OP_DIVIDE;
	out->second.from = register_at(word, 16);
}

static void decode_shift(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	out->operation = OP_SHIFT;
	out->second = (struct operand){ .from = register_at(word, 16), .shift = bits(word, 10, 2) };
}

static void decode_product(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	out->operation = bits(word, 15, 1) ? OP_MULTIPLY_SUBTRACT : OP_MULTIPLY_ADD;
	out->extra = register_at(word, 10);
	out->second = (struct operand){ .from = register_at(word, 16),
					.sz = bits(word, 21, 1) ? 4 : 0,
					.is_signed = !bits(word, 23, 1) };
}

/* It often comes early in a function that works on doubles only later. */
static void decode_vector_clearing(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)word;
	(void)address;
	out->operation = OP_OR;
	out->first = ZERO_REGISTER;
	out->result += FIRST_VECTOR_REGISTER;
}

static void take_access(struct instruction *out, bool is_load, bool is_vector, unsigned int sz)
{
	out->operation = is_load ? OP_LOAD : OP_STORE;
	out->first = or_sp(out->first);
	out->access.sz = (uint8_t)sz;
	out->sz = 8;
	out->result += is_vector ? FIRST_VECTOR_REGISTER : 0;
	out->extra += is_vector ? FIRST_VECTOR_REGISTER : 0;
}

/* What all accesses of one register have in common. */
static void take_single_access(uint32_t word, struct instruction *out)
{
	unsigned int kind = bits(word, 22, 2), sz = 1U << bits(word, 30, 2);

	if (bits(word, 26, 1)) {
		take_access(out, kind & 1, true, kind & 2 ? VECTOR_SZ : sz);
		return;
	}
	take_access(out, kind, false, sz);
	out->access.is_signed = kind & 2;
	if (kind == 3)
		out->sz = 4;
	if (kind & 2 && sz == 8)
		out->operation = OP_NOTHING; /* a prefetch */
}

static void decode_scaled_access(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_single_access(word, out);
	out->second.constant = (uint64_t)bits(word, 10, 12) * out->access.sz;
}

/* By the two bits that both single accesses and pairs have for it. */
static enum base_update update_of(unsigned int code)
{
	return code == 1 ? BASE_MOVED_AFTER : code == 3 ? BASE_MOVED_BEFORE : BASE_KEPT;
}

static void decode_near_access(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_single_access(word, out);
	out->second.constant = signed_bits(word, 12, 9);
	out->access.update = update_of(bits(word, 10, 2));
}

static void decode_indexed_access(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_single_access(word, out);
	take_extended_register(word, bits(word, 12, 1) * __builtin_ctz(out->access.sz), out);
}

static void decode_pair(uint32_t word, uint64_t address, struct instruction *out)
{
	unsigned int kind = bits(word, 30, 2);
	bool is_vector = bits(word, 26, 1), is_load = bits(word, 22, 1);

	(void)address;
	if (kind == 3 || (kind == 1 && !is_vector && !is_load))
		return;
	out->extra = register_at(word, 10);
	take_access(out, is_load, is_vector, 4U << (is_vector ? kind : kind / 2));
	out->access.is_pair = true;
	out->access.is_signed = kind == 1 && !is_vector;
	out->access.update = update_of(bits(word, 23, 2));
	out->second.constant = signed_bits(word, 15, 7) * out->access.sz;
}

/* How std::atomic reads and writes. */
static void decode_ordered_access(uint32_t word, uint64_t address, struct instruction *out)
{
	(void)address;
	take_access(out, bits(word, 22, 1) || bits(word, 29, 1), false, 1U << bits(word, 30, 2));
}

static void decode_literal_load(uint32_t word, uint64_t address, struct instruction *out)
{
	take_access(out, true, false, 4U << bits(word, 30, 1));
	out->first = ZERO_REGISTER;
	take_relative(out, address + signed_bits(word, 5, 19) * INSTRUCTION_SZ);
}

static void decode_far_branch(uint32_t word, uint64_t address, struct instruction *out)
{
	out->operation = bits(word, 31, 1) ? OP_CALL : OP_JUMP;
	take_relative(out, address + signed_bits(word, 0, 26) * INSTRUCTION_SZ);
}

static void decode_jump_on_flags(uint32_t word, uint64_t address, struct instruction *out)
{
	out->operation = OP_JUMP;
	out->condition = (uint8_t)bits(word, 0, 4);
	take_relative(out, address + signed_bits(word, 5, 19) * INSTRUCTION_SZ);
}

/* On all bits of a register, or on one. */
static void decode_jump_on_bits(uint32_t word, uint64_t address, struct instruction *out)
{
	bool tests_one = bits(word, 25, 1);

	out->operation = bits(word, 24, 1) ? OP_JUMP_IF_SET : OP_JUMP_IF_CLEAR;
	out->first = out->result;
	out->mask = tests_one ? UINT64_C(1) << (bits(word, 31, 1) << 5 | bits(word, 19, 5))
			      : low_bits(UINT64_MAX, 8U * out->sz);
	take_relative(out, address + signed_bits(word, 5, tests_one ? 14 : 19) * INSTRUCTION_SZ);
}

/* With or without a check of the address's signature. */
static void decode_register_branch(uint32_t word, uint64_t address, struct instruction *out)
{
	static const enum operation operations[] = { OP_JUMP, OP_CALL, OP_RETURN, OP_UNKNOWN };

	(void)address;
	out->operation = operations[bits(word, 21, 2)];
	out->second.from =
		out->operation == OP_RETURN && bits(word, 11, 1) ? LINK_REGISTER : out->first;
}

/* A word is of the first kind whose `value` it has in the bits of `mask`. */
static const struct {
	uint32_t mask, value;
	void (*decode)(uint32_t word, uint64_t address, struct instruction *out);
	enum operation operation; /* of a kind that has no operands */
} encodings[] = {
	{ 0x1f000000, 0x10000000, .decode = decode_address },
	{ 0x1f800000, 0x11000000, .decode = decode_sum_with_constant },
	{ 0x1f800000, 0x12000000, .decode = decode_logic_with_constant },
	{ 0x1f800000, 0x12800000, .decode = decode_constant },
	{ 0x1f800000, 0x13000000, .decode = decode_field },
	{ 0x1f000000, 0x0a000000, .decode = decode_logic },
	{ 0x1f000000, 0x0b000000, .decode = decode_sum },
	{ 0x3fe00410, 0x3a400000, .decode = decode_comparison_if },
	{ 0x3fe00800, 0x1a800000, .decode = decode_selection },
	{ 0x7fe0fc00, 0x1ac00800, .decode = decode_division },
	{ 0x7fe0f000, 0x1ac02000, .decode = decode_shift },
	{ 0x7fe00000, 0x1b000000, .decode = decode_product },
	{ 0xff600000, 0x9b200000, .decode = decode_product },
	{ 0xbfffffe0, 0x2f00e400, .decode = decode_vector_clearing },
	{ 0x3b000000, 0x39000000, .decode = decode_scaled_access },
	{ 0x3b200000, 0x38000000, .decode = decode_near_access },
	{ 0x3b200c00, 0x38200800, .decode = decode_indexed_access },
	{ 0x3a000000, 0x28000000, .decode = decode_pair },
	{ 0x3fbffc00, 0x089ffc00, .decode = decode_ordered_access },
	{ 0x3ffffc00, 0x38bfc000, .decode = decode_ordered_access },
	{ 0xbf000000, 0x18000000, .decode = decode_literal_load },
	{ 0x7c000000, 0x14000000, .decode = decode_far_branch },
	{ 0xff000010, 0x54000000, .decode = decode_jump_on_flags },
	{ 0x7c000000, 0x34000000, .decode = decode_jump_on_bits },
	{ 0xfe9ff000, 0xd61f0000, .decode = decode_register_branch },
	{ 0xffffe01f, 0xd503201f, .operation = OP_NOTHING }, /* hints and barriers */
	{ 0xffe0001f, 0xd4200000, .operation = OP_TRAP },
};

struct instruction instruction_decode(uint32_t word, uint64_t address)
{
	struct instruction instruction = { .sz = bits(word, 31, 1) ? 8 : 4,
					   .result = register_at(word, 0),
					   .first = register_at(word, 5),
					   .second.from = ZERO_REGISTER,
					   .condition = CONDITION_ALWAYS };

	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
		if ((word & encodings[i].mask) != encodings[i].value)
			continue;
		instruction.operation = encodings[i].operation;
		if (encodings[i].decode)
			encodings[i].decode(word, address, &instruction);
		break;
	}
	return instruction;
}

bool instruction_at(struct machine_code code, size_t at, struct instruction *out)
{
	uint32_t word;

	if (code.sz < sizeof(word) || at > code.sz - sizeof(word))
		return false;
	memcpy(&word, code.bytes + at, sizeof(word));
	*out = instruction_decode(word, code.address + at);
	return true;
}
