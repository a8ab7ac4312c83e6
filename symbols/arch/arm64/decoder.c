/* Searches arm64 code. All instructions have one size, so each word is decoded as one. */
#include "symbols/arch/decoder.h"

#include "symbols/arch/arm64/code_trace.h"

static bool last_instruction(struct machine_code code, struct instruction *out)
{
	return (code.address + code.sz) % INSTRUCTION_SZ == 0 &&
	       instruction_at(code, code.sz - INSTRUCTION_SZ, out);
}

static bool is_direct(const struct instruction *instruction, enum operation operation)
{
	return instruction->operation == operation && instruction->is_relative &&
	       instruction->condition == CONDITION_ALWAYS;
}

bool code_ends_in_indirect_call(struct machine_code code)
{
	struct instruction last;

	return last_instruction(code, &last) && last.operation == OP_CALL && !last.is_relative;
}

bool code_ends_in_direct_call(struct machine_code code, uint64_t *target)
{
	struct instruction last;

	if (!last_instruction(code, &last) || !is_direct(&last, OP_CALL))
		return false;
	*target = last.second.constant;
	return true;
}

/* A function's size may include the padding after it. */
bool code_ends_in_jump(struct machine_code code, uint64_t *target)
{
	struct instruction instruction;
	bool found = false;

	for (size_t at = 0; instruction_at(code, at, &instruction); at += INSTRUCTION_SZ) {
		if (instruction.operation == OP_NOTHING)
			continue;
		found = is_direct(&instruction, OP_JUMP);
		*target = instruction.second.constant;
	}
	return found;
}

bool code_jumps_into(struct machine_code code, uint64_t start, uint64_t end)
{
	struct instruction instruction;

	for (size_t at = 0; instruction_at(code, at, &instruction); at += INSTRUCTION_SZ)
		if (instruction_is_branch(&instruction) && instruction.operation != OP_CALL &&
		    instruction.is_relative && instruction.second.constant >= start &&
		    instruction.second.constant < end)
			return true;
	return false;
}

bool code_jumps_indirectly(struct machine_code code)
{
	struct instruction instruction;

	for (size_t at = 0; instruction_at(code, at, &instruction); at += INSTRUCTION_SZ)
		if (instruction.operation == OP_JUMP && !instruction.is_relative)
			return true;
	return false;
}

bool code_calls_or_jumps_to(struct machine_code code, uint64_t callee)
{
	struct instruction instruction;

	for (size_t at = 0; instruction_at(code, at, &instruction); at += INSTRUCTION_SZ)
		if ((is_direct(&instruction, OP_CALL) || is_direct(&instruction, OP_JUMP)) &&
		    instruction.second.constant == callee)
			return true;
	return false;
}

bool code_find_jump_before_trap(struct machine_code code, uint64_t *target)
{
	struct instruction jump = { 0 }, next;

	for (size_t at = 0; instruction_at(code, at, &next); at += INSTRUCTION_SZ, jump = next) {
		if (next.operation == OP_TRAP && is_direct(&jump, OP_JUMP)) {
			*target = jump.second.constant;
			return true;
		}
	}
	return false;
}

/* The last of the instructions that build an address is known only by the address being used. */
bool code_next_loaded_address(struct machine_code code, size_t *at, uint64_t *address)
{
	const struct traced_access *access;
	struct code_trace trace;

	code_trace_begin(&trace, code);
	while ((access = code_trace_next_access(&trace))) {
		size_t start = trace.at - INSTRUCTION_SZ;

		if (start >= *at && access->is_store && access->value.is_address) {
			*at = start + 1;
			*address = access->value.sum.offset;
			return true;
		}
	}
	return false;
}

uint64_t code_locals_sz(struct machine_code prologue)
{
	struct code_trace trace;

	code_trace_begin(&trace, prologue);
	while (code_trace_step(&trace) && !instruction_is_branch(&trace.last))
		;

	struct traced_sum fp = trace.registers[FP_REGISTER].sum;
	struct traced_sum sp = trace.registers[SP_REGISTER].sum;
	uint64_t sz = fp.offset - sp.offset;

	return fp.origin == SP_REGISTER && sp.origin == SP_REGISTER && sz <= INT32_MAX ? sz : 0;
}

/* 0 unless it is the first argument plus an offset. */
static int32_t offset_in_first_argument(struct traced_sum sum)
{
	return sum.origin == 0 && sum.offset <= INT32_MAX ? (int32_t)sum.offset : 0;
}

/* By the time that it calls another function, or jumps there. */
int32_t code_added_to_first_argument(struct machine_code code)
{
	struct code_trace trace;
	struct traced_sum passed;

	code_trace_begin(&trace, code);
	do
		passed = trace.registers[0].sum;
	while (code_trace_step(&trace) && !instruction_is_branch(&trace.last));
	return offset_in_first_argument(passed);
}

static int32_t field_set_to_second_argument(struct machine_code code, size_t sz)
{
	const struct traced_access *access;
	struct code_trace trace;

	code_trace_begin(&trace, code);
	while ((access = code_trace_next_access(&trace)))
		if (access->is_store && access->sz == sz && access->value.sum.origin == 1 &&
		    !access->value.sum.offset && access->address.origin == 0)
			return offset_in_first_argument(access->address);
	return 0;
}

int32_t code_field_set_to_second_argument(struct machine_code code)
{
	return field_set_to_second_argument(code, sizeof(uint32_t));
}

int32_t code_word_set_to_second_argument(struct machine_code code)
{
	return field_set_to_second_argument(code, sizeof(uint64_t));
}

int32_t code_field_returned(struct machine_code code)
{
	const struct traced_access *access;
	struct code_trace trace;

	code_trace_begin(&trace, code);
	while ((access = code_trace_next_access(&trace)))
		if (!access->is_store && access->sz == sizeof(uint32_t) && trace.last.result == 0)
			return offset_in_first_argument(access->address);
	return 0;
}

uint32_t code_incremented_field(struct machine_code code, uint32_t limit)
{
	const struct traced_access *access;
	struct code_trace trace;

	code_trace_begin(&trace, code);
	while ((access = code_trace_next_access(&trace))) {
		const struct traced_value *value = &access->value;
		uint32_t offset = (uint32_t)offset_in_first_argument(access->address);

		if (access->is_store && access->sz == sizeof(uint32_t) && offset &&
		    offset < limit && value->sum.origin == ORIGIN_OF_LOAD &&
		    value->sum.offset == 1 &&
		    (uint32_t)offset_in_first_argument(value->source) == offset)
			return offset;
	}
	return 0;
}

uint64_t code_callee_stored_at(struct machine_code code, uint8_t field, bool *is_got_entry)
{
	const struct traced_access *access;
	struct code_trace trace;

	code_trace_begin(&trace, code);
	while ((access = code_trace_next_access(&trace))) {
		const struct traced_value *value = &access->value;

		*is_got_entry = value->is_called_through;
		if (access->is_store && access->address.origin <= LAST_ARGUMENT_REGISTER &&
		    access->address.offset == field && value->sum.origin == ORIGIN_OF_CALL &&
		    !value->sum.offset && value->source.origin == ORIGIN_OF_CONSTANT)
			return value->source.offset;
	}
	*is_got_entry = false;
	return 0;
}

/* "add x2, x1, x2", after the mark of a branch target if there is one. */
size_t code_size_to_end_sz(const uint8_t code[PROBE_SITE_SCAN_SZ])
{
	struct machine_code start = { code, PROBE_SITE_SCAN_SZ, 0 };
	struct instruction sum = { 0 };
	size_t at = 0;

	instruction_at(start, at, &sum);
	if (sum.operation == OP_NOTHING)
		instruction_at(start, at += INSTRUCTION_SZ, &sum);

	bool adds_them = (sum.first == 1 && sum.second.from == 2) ||
			 (sum.first == 2 && sum.second.from == 1);

	return sum.operation == OP_ADD && sum.result == 2 && adds_them && !sum.second.distance
		       ? at + INSTRUCTION_SZ
		       : 0;
}
