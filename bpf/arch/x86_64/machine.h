/* x86-64's side of bpf/arch/machine.h. */
#pragma once

#include <linux/types.h>

/* The registers that unwinding needs, in the order in which a perf sample has them. */
struct cpu_registers {
	__u64 rax; /* OpenSSL's assembly keeps the caller's stack pointer here */
	__u64 rbx, fp, sp, pc;
	__u64 bytecode_offset, bytecode_array; /* while V8's interpreter runs */
	__u64 r13, r14, r15; /* callee-saved, as rbx is: unwind rules may be based on them */
};

/* Whether a call leaves its return address in a register, and not on the stack. */
#define HAS_LINK_REGISTER 0
#define LINK_REGISTER_OF(registers) ((void)(registers), (__u64)0)

/* `saved` is a struct pt_regs or a struct user_regs_struct. The names below are their members. */
#define CPU_REGISTERS_OF(saved)                                                                   \
	((struct cpu_registers){ (saved).rax, (saved).rbx, (saved).rbp, (saved).rsp, (saved).rip, \
				 (saved).r9, (saved).r12, (saved).r13, (saved).r14, (saved).r15 })
#define SAVED_PC rip
#define SAVED_SP rsp
#define SYSCALL_NUMBER orig_rax
#define SYSCALL_ARGUMENT_0 rdi
#define SYSCALL_ARGUMENT_1 rsi
#define SYSCALL_ARGUMENT_2 rdx
#define SYSCALL_ARGUMENT_3 r10
#define CALL_ARGUMENT_0 rdi
#define CALL_ARGUMENT_1 rsi
#define CALL_ARGUMENT_2 rdx
#define CALL_ARGUMENT_3 rcx
#define CALL_ARGUMENT_4 r8
#define CALL_ARGUMENT_5 r9

/* The words around the frame pointer of one of V8's frames. */
struct frame_words {
	__u64 previous_exit_fp; /* in an entry frame */
	__u64 unused[2];
	__u64 bytecode_offset;
	__u64 bytecode_array;
	__u64 argument_cnt;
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
#define EXIT_FRAME_PADDING_MIN_SZ 0
/* In compiled regex code. The subject is at the second place if the frame has a marker. */
#define REGEX_FRAME_REGEX 32
#define REGEX_FRAME_SUBJECT (-8)
#define REGEX_FRAME_MARKED_SUBJECT (-16)

#define RED_ZONE_SZ 128 /* below the stack pointer: unwind rules may read it */
#define USER_ADDRESS_END (UINT64_C(1) << 47)
/* The kernel, its modules and BPF programs all lie in the top 4 GB. */
#define KERNEL_TEXT_BASE 0xffffffff00000000ULL
typedef __u32 kernel_text_offset;

/* How much longer a pthread_mutex_t may be than 40 bytes. */
#define MUTEX_EXTRA_MAX_SZ 0

/* The rows of SYSCALLS that newer machines lack. */
#define LEGACY_SYSCALLS(X)                     \
	X(open, CALL_FILE, SUBJECT_PATH)       \
	X(stat, CALL_FILE, SUBJECT_PATH)       \
	X(lstat, CALL_FILE, SUBJECT_PATH)      \
	X(access, CALL_FILE, SUBJECT_PATH)     \
	X(readlink, CALL_FILE, SUBJECT_PATH)   \
	X(mkdir, CALL_FILE, SUBJECT_PATH)      \
	X(rmdir, CALL_FILE, SUBJECT_PATH)      \
	X(unlink, CALL_FILE, SUBJECT_PATH)     \
	X(rename, CALL_FILE, SUBJECT_PATH)     \
	X(link, CALL_FILE, SUBJECT_PATH)       \
	X(chmod, CALL_FILE, SUBJECT_PATH)      \
	X(epoll_wait, CALL_POLL, SUBJECT_NONE) \
	X(poll, CALL_POLL, SUBJECT_NONE)       \
	X(select, CALL_POLL, SUBJECT_NONE)     \
	X(fork, CALL_FORK, SUBJECT_NONE)       \
	X(vfork, CALL_FORK, SUBJECT_NONE)

/* The labels, in a switch, of the calls that libuv polls with. */
#define CASE_EPOLL             \
	case __NR_epoll_pwait: \
	case __NR_epoll_wait
