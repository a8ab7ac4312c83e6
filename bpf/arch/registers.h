/* The registers that unwinding needs, on x86-64. */
#pragma once

#include <linux/types.h>

struct cpu_registers {
	__u64 ip, sp, fp;
	__u64 bx, r12, r13, r14, r15; /* callee-saved: unwind rules may be based on them */
	__u64 ax; /* OpenSSL's assembly keeps the caller's stack pointer here */
	__u64 r9; /* the interpreter's bytecode offset; r12 is its bytecode array */
};
