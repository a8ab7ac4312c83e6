/* Before Linux 5.11, BPF programs and maps count against a user's limit on locked memory. */
#pragma once

#include "core/diag.h"

/*
 * Call it after BPF has failed with EPERM, which is all that the kernel says. Fails with -EDQUOT
 * if that limit is the cause.
 */
int locked_memory_check(struct diag *d);
