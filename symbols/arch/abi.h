/* What ELF, DWARF, perf, ptrace and musl call the machine's parts. Each machine has these names. */
#pragma once

#include "bpf/arch/machine.h"
#include "symbols/arch/x86_64/abi.h"
