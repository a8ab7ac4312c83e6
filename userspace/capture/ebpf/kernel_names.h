/*
 * Names of kernel addresses, asked for one at a time. A run needs a few hundred, and reading all of
 * /proc/kallsyms takes longer than the whole start. That is still done before Linux 5.13.
 */
#pragma once

#include "symbols/elf/kernel_symbols.h"

struct kernel_symbols *kernel_symbols_through_bpf(void);
