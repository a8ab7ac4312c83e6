/* arm64's side of bpf/arch/machine.h. */
#pragma once

#include <linux/types.h>

/* The registers that unwinding needs, in the order in which a perf sample has them. */
struct cpu_registers {
	__u64 bytecode_offset, bytecode_array; /* x19 and x20, while V8's interpreter runs */
	__u64 fp, link, sp, pc;
};

#define HAS_LINK_REGISTER 1
#define LINK_REGISTER_OF(registers) ((registers)->link)

/* `saved` is a struct pt_regs or a struct user_regs_struct. The names below are their members. */
#define CPU_REGISTERS_OF(saved)                                                        \
	((struct cpu_registers){ (saved).regs[19], (saved).regs[20], (saved).regs[29], \
				 (saved).regs[30], (saved).sp, (saved).pc })
#define SAVED_PC pc
#define SAVED_SP sp
#define CALL_ARGUMENT_0 regs[0]
#define CALL_ARGUMENT_1 regs[1]
#define CALL_ARGUMENT_2 regs[2]
#define CALL_ARGUMENT_3 regs[3]
#define CALL_ARGUMENT_4 regs[4]
#define CALL_ARGUMENT_5 regs[5]
/* The result replaces the first argument, so these two are only in the kernel's struct pt_regs. */
#define SYSCALL_NUMBER syscallno
#define SYSCALL_ARGUMENT_0 orig_x0
#define SYSCALL_ARGUMENT_1 regs[1]
#define SYSCALL_ARGUMENT_2 regs[2]
#define SYSCALL_ARGUMENT_3 regs[3]

/* The words around the frame pointer of one of V8's frames. */
struct frame_words {
	__u64 bytecode_offset;
	__u64 bytecode_array;
	union {
		__u64 argument_cnt;
		__u64 previous_exit_fp; /* in an entry frame */
	};
	__u64 function; /* in an exit frame, the stack pointer at the call */
	__u64 context_or_marker;
	__u64 caller_fp; /* the frame pointer points here */
	__u64 return_address;
	__u64 new_target; /* in a JavaScript frame, the receiver */
	__u64 exit_target; /* in a builtin's exit frame */
};

/* Distances above a frame pointer. A frame record is the caller's fp and the return address. */
#define FRAME_RECORD_SZ 16
#define JS_FRAME_FIRST_ARGUMENT 24
#define EXIT_FRAME_ARGUMENT_CNT 32 /* a Smi that counts all words above the frame record */
#define EXIT_FRAME_RECEIVER 40 /* or its padding */
/* The stack moves by two words at a time, so no version of V8 can drop that padding. */
#define EXIT_FRAME_PADDING_MIN_SZ 8
/* In compiled regex code. The subject is at the second place if the frame has a marker. */
#define REGEX_FRAME_REGEX 96
#define REGEX_FRAME_SUBJECT (-32)
#define REGEX_FRAME_MARKED_SUBJECT (-48)

#define RED_ZONE_SZ 0
#define USER_ADDRESS_END (UINT64_C(1) << 48)
/* The kernel, its modules and BPF programs may lie anywhere in its half of the addresses. */
#define KERNEL_TEXT_BASE 0xfff0000000000000ULL
typedef __u64 kernel_text_offset;

/* How much longer a pthread_mutex_t may be than 40 bytes: glibc's is, and musl's is not. */
#define MUTEX_EXTRA_MAX_SZ 8

#define LEGACY_SYSCALLS(X)

/* The labels, in a switch, of the calls that libuv polls with. */
#define CASE_EPOLL case __NR_epoll_pwait
