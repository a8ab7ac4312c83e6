/*
 * One symbol table of an ELF file. Node's tables take tens of megabytes, so they are streamed with
 * pread() and never kept or mapped: a file cut short under us then fails a read, not the program.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Longer names are cut. */
#define ELF_NAME_SZ 8192

/* Offsets are into the file. All zeroes is an empty table. */
struct elf_table {
	int fd;
	uint64_t symbols_offset, symbol_cnt;
	uint64_t names_offset, names_sz;
	uint64_t gnu_hash_offset; /* 0 if there is none */
};

/* Empties a table that is too large to be real. */
void elf_table_limit(struct elf_table *table);
/* How many symbols the GNU hash table implies; .dynsym's size is recorded nowhere else. */
uint64_t elf_table_count_hashed(const struct elf_table *table);

bool elf_table_name(const struct elf_table *table, uint32_t name_offset, char out[ELF_NAME_SZ]);
bool elf_table_find(const struct elf_table *table, const char *name, Elf64_Sym *out);
/* Visits the defined symbols whose names start with the given bytes. */
void elf_table_each(const struct elf_table *table, const char *prefix, size_t prefix_sz,
		    void (*visit)(void *context, const Elf64_Sym *symbol), void *context);
