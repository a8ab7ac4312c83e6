/* Names of kernel addresses, from /proc/kallsyms, which is read at the first look-up. */
#pragma once

#include <stdint.h>

struct kernel_symbols;

struct kernel_symbols *kernel_symbols_new(void);
/* From another file of that format. `path` must outlive the result. */
struct kernel_symbols *kernel_symbols_from(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols); /* accepts NULL */
/* Without a compiler's suffix. Borrowed; NULL if unknown, as when kptr_restrict hides addresses. */
const char *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address);
