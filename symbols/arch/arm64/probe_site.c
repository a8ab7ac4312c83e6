/*
 * arm64's uprobes emulate jumps and the instructions that take an address from the pc. Any other is
 * copied and single-stepped, which takes a second exception. Calls and returns are emulated too,
 * but are left alone: early kernels with shadow stacks do not update those when they emulate.
 */
#include "symbols/arch/decoder.h"

#include "symbols/arch/arm64/instruction.h"

/* No handler reads more arguments. */
#define PROBED_ARGUMENT_CNT 6

static bool is_emulated(const struct instruction *instruction)
{
	return instruction->is_relative && instruction->operation != OP_LOAD &&
	       instruction->operation != OP_CALL;
}

static bool keeps_arguments(const struct instruction *instruction)
{
	switch (instruction->operation) {
	case OP_NOTHING:
		return true;
	case OP_STORE:
		return instruction->first == SP_REGISTER;
	case OP_ADD:
	case OP_SUBTRACT:
	case OP_AND:
	case OP_OR:
		return instruction->result >= PROBED_ARGUMENT_CNT;
	default:
		return false;
	}
}

/* It saves a register for the caller, sets the frame pointer, or puts an argument aside. */
static bool builds_frame(const struct instruction *instruction)
{
	if (instruction->operation == OP_STORE)
		return instruction->first == SP_REGISTER &&
		       instruction->result >= FIRST_SAVED_REGISTER &&
		       instruction->result <= LINK_REGISTER;
	if (instruction->operation == OP_OR)
		return instruction->first == ZERO_REGISTER &&
		       instruction->result >= FIRST_SAVED_REGISTER &&
		       instruction->second.from <= LAST_ARGUMENT_REGISTER;
	return instruction->operation == OP_ADD && instruction->result == FP_REGISTER;
}

/* What comes before the end of the prologue is in no loop, so it runs once for each call. */
static bool runs_once(struct machine_code code, size_t site)
{
	struct instruction instruction;

	for (size_t at = site; instruction_at(code, at, &instruction); at += INSTRUCTION_SZ) {
		if (instruction.operation == OP_JUMP && instruction.condition == CONDITION_ALWAYS)
			return at == site;
		if (instruction.operation == OP_RETURN || instruction.operation == OP_CALL)
			return false;
		if (builds_frame(&instruction))
			return true;
	}
	return false;
}

size_t probe_site_offset(const uint8_t code[PROBE_SITE_SCAN_SZ])
{
	struct machine_code start = { code, PROBE_SITE_SCAN_SZ, 0 };
	struct instruction instruction;
	size_t entry = 0;

	for (size_t at = 0; instruction_at(start, at, &instruction); at += INSTRUCTION_SZ) {
		if (is_emulated(&instruction))
			return at == entry || runs_once(start, at) ? at : 0;
		if (!keeps_arguments(&instruction))
			break;
		/* Any jump to the start of a function would pass these too. */
		if (at == entry && instruction.operation == OP_NOTHING)
			entry += INSTRUCTION_SZ;
	}
	return 0;
}
