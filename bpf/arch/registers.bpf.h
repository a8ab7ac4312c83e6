/*
 * The registers that the kernel saved when a task left user space. Each machine defines
 *
 *	struct pt_regs
 *	user_registers_offset(), where in the task's kernel stack they lie
 *	read_user_state(), which copies those that a capture needs
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/arch/machine.h"

#ifdef MACHINE_IS_ARM64
#include "bpf/arch/arm64/registers.bpf.h"
#else
#include "bpf/arch/x86_64/registers.bpf.h"
#endif
