/*
 * From Linux 5.19, hardened usercopy takes the lock of the vmalloc areas when a BPF program reads
 * user memory. In a tick or a context switch, that can deadlock the machine. The fix, d319f344561d,
 * is in 6.1.36, 6.3.10 and 6.4. Vendors backport both the bug and the fix, so the kernel's code
 * decides, and its version only where the code cannot be read.
 */
#pragma once

#include <sys/utsname.h>

#include "core/diag.h"
#include "symbols/elf/kernel_symbols.h"

enum usercopy_bug {
	USERCOPY_BUG_ABSENT,
	USERCOPY_BUG_IN_CODE,
	USERCOPY_BUG_BY_VERSION,
};

typedef bool kernel_reader(uint64_t address, void *out, uint32_t sz);

enum usercopy_bug usercopy_bug_find(const struct utsname *system, struct kernel_symbols *symbols,
				    kernel_reader *read_kernel);
/* Of the running kernel. Fails with -ENOTSUP. */
int usercopy_bug_check(struct diag *d);
