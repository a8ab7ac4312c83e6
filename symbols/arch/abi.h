/* What ELF, DWARF, perf, ptrace and musl call the machine's parts. Each machine has these names. */
#pragma once

#include "bpf/arch/machine.h"

#ifdef MACHINE_IS_ARM64
#include "symbols/arch/arm64/abi.h"
#else
#include "symbols/arch/x86_64/abi.h"
#endif
