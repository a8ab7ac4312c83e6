/* One ELF file: its symbols and bytes, by link-time address. The file is untrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file;

struct elf_symbol {
	const char *name; /* mangled; borrowed until the next call on this file */
	uint64_t address, sz;
};

/* Takes `fd`, also on failure. NULL if it is no ELF file of this machine. Reads no symbols. */
struct elf_file *elf_file_open(int fd);
void elf_file_free(struct elf_file *file); /* accepts NULL */
/* Borrowed. */
int elf_file_fd(const struct elf_file *file);
/* False for a stripped file, whose static functions have no names. */
bool elf_file_has_symtab(const struct elf_file *file);

/* A defined symbol, from .dynsym or else .symtab. */
bool elf_file_find(struct elf_file *file, const char *name, struct elf_symbol *out);
/* Likewise from .dynsym alone, which takes microseconds even when the symbol is missing. */
bool elf_file_find_exported(struct elf_file *file, const char *name, struct elf_symbol *out);
/* Visits the defined symbols whose name starts with `prefix`; a name may come twice. */
enum elf_tables {
	ELF_DYNSYM_ONLY,
	ELF_ALL_TABLES
};
void elf_file_each(struct elf_file *file, enum elf_tables tables, const char *prefix,
		   void (*visit)(void *context, const struct elf_symbol *symbol), void *context);
/* The function that covers `address`; never merely the nearest one before it. */
bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_symbol *out);
/* Where that function starts, without a read of its name. 0 unless all its aliases cover it. */
uint64_t elf_file_function_start(struct elf_file *file, uint64_t address);

/* Reads the file's own bytes: uprobes and relocations are not in them. */
bool elf_file_read(const struct elf_file *file, uint64_t address, void *out, size_t sz);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *file_offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t file_offset, uint64_t *address);

struct elf_segment {
	uint64_t address, file_offset, file_sz, memory_sz;
	bool writable, executable;
};

/* The loadable segments. Borrowed. */
const struct elf_segment *elf_file_segments(const struct elf_file *file, size_t *cnt);
/* The link-time address of .eh_frame_hdr; 0 if there is none. */
uint64_t elf_file_eh_frame_hdr(const struct elf_file *file);

/*
 * The qualified name of a C, C++ or Rust function: no return type, parameters, template arguments,
 * anonymous namespaces, ABI tags, version or compiler's suffix. Valid UTF-8, cut to fit.
 */
void demangle_function(const char *symbol, char *out, size_t out_sz);
