/*
 * Searches x86-64 code for byte patterns. It ignores instruction boundaries: other bytes are very
 * unlikely to encode a branch to exactly the function in question.
 */
#include "symbols/arch/decoder.h"

#include <string.h>

/* A near call or jump is one of these and a 32-bit distance from the next instruction. */
#define CALL 0xe8
#define JUMP 0xe9
#define BRANCH_SZ 5
#define SHORT_JUMP 0xeb
#define TRAP 0xcc

static int32_t int32_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* What an instruction refers to by a distance in its last four bytes. It ends at offset `end`. */
static uint64_t target_of(struct machine_code code, size_t end)
{
	return code.address + end + (uint64_t)int32_at(code.bytes + end - sizeof(int32_t));
}

static bool ends_in_branch(struct machine_code code, uint8_t opcode, uint64_t *target)
{
	if (code.sz < BRANCH_SZ || code.bytes[code.sz - BRANCH_SZ] != opcode)
		return false;
	*target = target_of(code, code.sz);
	return true;
}

/* The length of the "call r/m64" (FF /2) at `bytes`; 0 if it is something else. */
static size_t indirect_call_sz(const uint8_t *bytes, size_t sz)
{
	static const size_t displacement_sz[] = { 0, 1, 4, 0 };
	unsigned int mode = bytes[1] >> 6, operation = bytes[1] >> 3 & 7, operand = bytes[1] & 7;
	bool has_index = mode != 3 && operand == 4;
	bool has_no_base = mode == 0 && (has_index && sz > 2 ? bytes[2] & 7 : operand) == 5;

	if (bytes[0] != 0xff || operation != 2)
		return 0;
	return 2 + has_index + (has_no_base ? 4 : displacement_sz[mode]);
}

bool code_ends_in_indirect_call(struct machine_code code)
{
	for (size_t sz = 2; sz <= code.sz; sz++)
		if (indirect_call_sz(code.bytes + code.sz - sz, sz) == sz)
			return true;
	return false;
}

bool code_ends_in_direct_call(struct machine_code code, uint64_t *target)
{
	return ends_in_branch(code, CALL, target);
}

bool code_ends_in_jump(struct machine_code code, uint64_t *target)
{
	return ends_in_branch(code, JUMP, target);
}

bool code_jumps_into(struct machine_code code, uint64_t start, uint64_t end)
{
	const uint8_t *bytes = code.bytes;

	for (size_t i = 0; i + 2 <= code.sz; i++) {
		bool is_near =
			bytes[i] == JUMP || (i && bytes[i - 1] == 0x0f && bytes[i] >> 4 == 8);
		uint64_t target;

		if (bytes[i] == SHORT_JUMP)
			target = code.address + i + 2 + (uint64_t)(int8_t)bytes[i + 1];
		else if (is_near && i + BRANCH_SZ <= code.sz)
			target = target_of(code, i + BRANCH_SZ);
		else
			continue;
		if (target >= start && target < end)
			return true;
	}
	return false;
}

/* "jmp r/m64" is FF /4. */
bool code_jumps_indirectly(struct machine_code code)
{
	for (size_t i = 0; i + 2 <= code.sz; i++)
		if (code.bytes[i] == 0xff && (code.bytes[i + 1] >> 3 & 7) == 4)
			return true;
	return false;
}

bool code_calls_or_jumps_to(struct machine_code code, uint64_t callee)
{
	for (size_t at = 0; at + BRANCH_SZ <= code.sz; at++)
		if ((code.bytes[at] == CALL || code.bytes[at] == JUMP) &&
		    target_of(code, at + BRANCH_SZ) == callee)
			return true;
	return false;
}

bool code_find_jump_before_trap(struct machine_code code, uint64_t *target)
{
	for (size_t end = BRANCH_SZ; end < code.sz; end++)
		if (code.bytes[end] == TRAP &&
		    code_ends_in_jump((struct machine_code){ code.bytes, end, code.address },
				      target))
			return true;
	return false;
}

/* "lea REGISTER, [rip + distance]" or "mov REGISTER, address"; both have seven bytes. */
bool code_next_loaded_address(struct machine_code code, size_t *at, uint64_t *address)
{
	while (*at + 7 <= code.sz) {
		size_t start = (*at)++;
		const uint8_t *bytes = code.bytes + start;

		if ((bytes[0] & 0xf8) != 0x48 || (bytes[1] != 0x8d && bytes[1] != 0xc7))
			continue;
		*address = bytes[1] == 0x8d ? target_of(code, start + 7)
					    : (uint64_t)int32_at(bytes + 3);
		return true;
	}
	return false;
}

/* The signed operand, of 1 or 4 bytes, after the first of these opcodes; 0 if there is none. */
static int32_t operand_after(struct machine_code code, const char *opcode, size_t operand_sz)
{
	size_t sz = strlen(opcode);
	const uint8_t *found = memmem(code.bytes, code.sz, opcode, sz);

	if (!found || found + sz + operand_sz > code.bytes + code.sz)
		return 0;
	return operand_sz == 1 ? (int8_t)found[sz] : int32_at(found + sz);
}

/* "sub rsp, N" */
uint64_t code_locals_sz(struct machine_code prologue)
{
	int32_t sz = operand_after(prologue, "\x48\x81\xec", 4)
			     ?: operand_after(prologue, "\x48\x83\xec", 1);

	return sz > 0 ? (uint64_t)sz : 0;
}

/* "add rdi, N" */
int32_t code_added_to_first_argument(struct machine_code code)
{
	return operand_after(code, "\x48\x81\xc7", 4);
}

/* "mov [rdi + N], esi" */
int32_t code_field_set_to_second_argument(struct machine_code code)
{
	return operand_after(code, "\x89\xb7", 4);
}

/* "mov [rdi + N], rsi" */
int32_t code_word_set_to_second_argument(struct machine_code code)
{
	return operand_after(code, "\x48\x89\xb7", 4);
}

/* "mov eax, [rdi + N]" */
int32_t code_field_returned(struct machine_code code)
{
	return operand_after(code, "\x8b\x87", 4);
}

/* "inc dword [REGISTER + offset]", or such an "add" of 1; either has at most eight bytes. */
uint32_t code_incremented_field(struct machine_code code, uint32_t limit)
{
	for (size_t at = 1; at + 8 <= code.sz; at++) {
		const uint8_t *bytes = code.bytes + at;
		bool has_index = bytes[1] == 0x84, is_64_bit = (bytes[-1] & 0xf8) == 0x48;
		const uint8_t *offset = bytes + 2 + has_index;
		bool adds_one = bytes[0] == 0xff || (bytes[0] == 0x83 && offset[4] == 1);

		if (adds_one && !is_64_bit && (bytes[1] & 0xf8) == 0x80 &&
		    (uint32_t)int32_at(offset) < limit)
			return int32_at(offset);
	}
	return 0;
}

/* "call F", or under -fno-plt "call [rip + distance]"; then "mov [REGISTER + field], rax". */
uint64_t code_callee_stored_at(struct machine_code code, uint8_t field, bool *is_got_entry)
{
	for (size_t at = BRANCH_SZ + 1; at + 4 <= code.sz; at++) {
		const uint8_t *store = code.bytes + at, *call = store - BRANCH_SZ;

		*is_got_entry = call[-1] == 0xff && call[0] == 0x15;
		if ((store[0] & 0xfe) == 0x48 && store[1] == 0x89 && (store[2] & 0xf8) == 0x40 &&
		    store[3] == field && (call[0] == CALL || *is_got_entry))
			return target_of(code, at);
	}
	*is_got_entry = false;
	return 0;
}

/* "add rdx, rsi" */
size_t code_size_to_end_sz(const uint8_t code[PROBE_SITE_SCAN_SZ])
{
	return memcmp(code, "\x48\x01\xf2", 3) == 0 ? 3 : 0;
}
