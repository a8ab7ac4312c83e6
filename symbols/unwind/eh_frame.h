/*
 * Finds one function's unwind rules in .eh_frame, checks them, and writes them out as a table of
 * their own. libunwind trusts what it parses, and the file may change at any time, so it sees only
 * that copy.
 */
#pragma once

#include "core/memory.h"
#include "symbols/elf/elf_file.h"

#define EH_RULES_MAX_SZ (64 * KIB)

struct eh_function {
	uint64_t start, end; /* link-time addresses */
	/* A search table of one entry, a CIE and an FDE. 0 if the rules are unsafe to run. */
	size_t table_sz;
	uint8_t table[EH_RULES_MAX_SZ + 256];
};

/* False if no entry covers `address`. In the table, the function lies just above `shown_base`. */
bool eh_frame_find(const struct elf_file *elf, uint64_t address, uint64_t shown_base,
		   struct eh_function *out);

/* Where the table puts an address of the function. Rules may depend on its low bits. */
static inline uint64_t eh_shown_address(const struct eh_function *function, uint64_t shown_base,
					uint64_t address)
{
	return shown_base + function->start % (4 * KIB) + (address - function->start);
}
