/* Names of kernel addresses, from /proc/kallsyms, which is read at the first look-up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_symbols;

struct kernel_code {
	uint64_t start, sz;
};

/* A quicker way to single names. */
struct kernel_namer {
	void *(*open)(void); /* NULL if it does not work here */
	/* "name.cold [module]", "0xffff..." or, on failure, NULL. The caller may change it. */
	char *(*name)(void *opened, uint64_t address);
	void (*close)(void *opened);
};

struct kernel_symbols *kernel_symbols_new(void);
/* Reads the file only if `namer` fails. */
struct kernel_symbols *kernel_symbols_through(const struct kernel_namer *namer);
/* From another file of that format. `path` must outlive the result. */
struct kernel_symbols *kernel_symbols_from(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols); /* accepts NULL */
/* Without a compiler's suffix; NULL if unknown. Borrowed until the next call. */
const char *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address);
/*
 * A compiler may split a function into parts, such as "name.cold". Replaces `part`, which starts
 * zeroed, by the next one. Returns false if there is no other.
 */
bool kernel_symbols_next_part(struct kernel_symbols *symbols, const char *name,
			      struct kernel_code *part);
