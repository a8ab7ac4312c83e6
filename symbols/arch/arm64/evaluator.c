/* Interprets the instructions of arm64 that instruction.h decodes. */
#include "symbols/arch/evaluator.h"

#include "symbols/arch/arm64/instruction.h"
#include "symbols/arch/evaluator_memory.h"

/* As an instruction's other_flags has them. */
enum {
	FLAG_OVERFLOW = 1,
	FLAG_CARRY = 2,
	FLAG_ZERO = 4,
	FLAG_NEGATIVE = 8
};

struct machine {
	struct eval_memory memory;
	uint64_t registers[REGISTER_CNT]; /* of a vector, its low half */
	uint64_t pc;
	unsigned int flags;
};

static void set(struct machine *m, uint8_t number, unsigned int sz, uint64_t value)
{
	if (number != ZERO_REGISTER)
		m->registers[number] = low_bits(value, 8 * sz);
}

/* A condition is a test, and a bit that negates it. */
static bool condition_holds(const struct machine *m, uint8_t condition)
{
	bool zero = m->flags & FLAG_ZERO, carry = m->flags & FLAG_CARRY;
	bool negative = m->flags & FLAG_NEGATIVE, overflow = m->flags & FLAG_OVERFLOW;
	const bool tests[] = { zero,
			       carry,
			       negative,
			       overflow,
			       carry && !zero,
			       negative == overflow,
			       negative == overflow && !zero };

	return condition >= CONDITION_ALWAYS || tests[condition / 2] != (condition & 1);
}

static bool is_negative(uint64_t value, unsigned int sz)
{
	return value >> (8 * sz - 1) & 1;
}

static unsigned int flags_of(const struct instruction *instruction, uint64_t a, uint64_t b,
			     uint64_t result)
{
	unsigned int sz = instruction->sz;
	bool carry = false, overflow = false;

	if (instruction->operation == OP_ADD) {
		carry = result < a;
		overflow = is_negative((a ^ result) & (b ^ result), sz);
	} else if (instruction->operation == OP_SUBTRACT) {
		carry = a >= b;
		overflow = is_negative((a ^ b) & (a ^ result), sz);
	}
	return is_negative(result, sz) * FLAG_NEGATIVE | !result * FLAG_ZERO | carry * FLAG_CARRY |
	       overflow * FLAG_OVERFLOW;
}

static uint64_t compute(struct machine *m, const struct instruction *instruction, uint64_t a,
			uint64_t b)
{
	const struct operand *second = &instruction->second;

	switch (instruction->operation) {
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_DIVIDE:
		return b ? a / b : 0;
	case OP_SHIFT:
		return shifted(a, second->shift, (unsigned int)b, 8U * instruction->sz);
	case OP_INSERT:
		return (a & ~instruction->mask) | (b & instruction->mask);
	case OP_SIGNED_FIELD:
		return sign_extended(b & instruction->mask, instruction->sign_bit + 1U);
	case OP_MULTIPLY_ADD:
		return m->registers[instruction->extra] +
		       operand_value(second, a, instruction->sz) * b;
	case OP_MULTIPLY_SUBTRACT:
		return m->registers[instruction->extra] -
		       operand_value(second, a, instruction->sz) * b;
	case OP_SELECT:
		return condition_holds(m, instruction->condition) ? a : b;
	default:
		m->memory.failed = true;
		return 0;
	}
}

static uint64_t second_of(const struct machine *m, const struct instruction *instruction,
			  unsigned int sz)
{
	return operand_value(&instruction->second, m->registers[instruction->second.from], sz);
}

static void run_arithmetic(struct machine *m, const struct instruction *instruction)
{
	unsigned int sz = instruction->sz;
	uint64_t a = low_bits(m->registers[instruction->first], 8 * sz);
	uint64_t b = second_of(m, instruction, sz);
	uint64_t result = low_bits(compute(m, instruction, a, b), 8 * sz);

	if (instruction->sets_flags)
		m->flags = condition_holds(m, instruction->condition)
				   ? flags_of(instruction, a, b, result)
				   : instruction->other_flags;
	set(m, instruction->result, sz, result);
}

static void run_access(struct machine *m, const struct instruction *instruction)
{
	const uint8_t numbers[] = { instruction->result, instruction->extra };
	unsigned int sz = instruction->access.sz;
	uint64_t base = m->registers[instruction->first];
	uint64_t moved = base + second_of(m, instruction, sizeof(base));
	uint64_t address = instruction->access.update == BASE_MOVED_AFTER ? base : moved;

	m->memory.failed |= sz > sizeof(uint64_t);
	for (size_t i = 0; i <= instruction->access.is_pair && !m->memory.failed;
	     i++, address += sz) {
		if (instruction->operation == OP_STORE) {
			eval_store(&m->memory, address, sz, m->registers[numbers[i]]);
			continue;
		}

		uint64_t value = eval_load(&m->memory, address, sz);

		set(m, numbers[i], instruction->sz,
		    instruction->access.is_signed ? sign_extended(value, 8 * sz) : value);
	}
	if (instruction->access.update != BASE_KEPT)
		set(m, instruction->first, sizeof(moved), moved);
}

static void run_branch(struct machine *m, const struct instruction *instruction)
{
	uint64_t target = second_of(m, instruction, sizeof(target));
	bool is_taken = condition_holds(m, instruction->condition);

	if (instruction->operation == OP_JUMP_IF_CLEAR || instruction->operation == OP_JUMP_IF_SET)
		is_taken = !(m->registers[instruction->first] & instruction->mask) ==
			   (instruction->operation == OP_JUMP_IF_CLEAR);
	if (instruction->operation == OP_CALL)
		m->registers[LINK_REGISTER] = m->pc;
	if (is_taken)
		m->pc = target;
}

static void step(struct machine *m)
{
	struct instruction instruction =
		instruction_decode((uint32_t)eval_fetch(&m->memory, m->pc, INSTRUCTION_SZ), m->pc);

	m->pc += INSTRUCTION_SZ;
	if (instruction_is_branch(&instruction))
		run_branch(m, &instruction);
	else if (instruction.operation == OP_LOAD || instruction.operation == OP_STORE)
		run_access(m, &instruction);
	else if (instruction.operation != OP_NOTHING)
		run_arithmetic(m, &instruction);
}

bool heap_eval_call(struct heap_eval *eval, uint64_t function, uint64_t object,
		    struct heap_eval_result *out)
{
	struct machine m = { .memory = { .eval = eval, .result = out }, .pc = function };

	*out = (struct heap_eval_result){ 0 };
	m.registers[0] = object;
	m.registers[SP_REGISTER] = EVAL_STACK_LOW + EVAL_STACK_SZ;
	m.registers[LINK_REGISTER] = EVAL_RETURN_ADDRESS;
	for (size_t i = 0; i < EVAL_STEPS_MAX && !m.memory.failed && m.pc != EVAL_RETURN_ADDRESS;
	     i++)
		step(&m);
	if (m.memory.failed || m.pc != EVAL_RETURN_ADDRESS)
		return false;
	out->value = m.registers[0];
	return true;
}
