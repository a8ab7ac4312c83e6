/* The system calls that loopscope knows: each with what it is for, and what it acts on. */
#pragma once

#include <asm/unistd.h>

#include "bpf/arch/machine.h"

enum call_subject {
	SUBJECT_NONE,
	SUBJECT_FD, /* the first argument is a descriptor */
	SUBJECT_PATH, /* the first argument is a path */
	SUBJECT_PATH_AT, /* the second is */
};

#define SYSCALLS(X)                                  \
	X(read, CALL_READ, SUBJECT_FD)               \
	X(pread64, CALL_READ, SUBJECT_FD)            \
	X(readv, CALL_READ, SUBJECT_FD)              \
	X(preadv, CALL_READ, SUBJECT_FD)             \
	X(recvfrom, CALL_READ, SUBJECT_FD)           \
	X(recvmsg, CALL_READ, SUBJECT_FD)            \
	X(write, CALL_WRITE, SUBJECT_FD)             \
	X(pwrite64, CALL_WRITE, SUBJECT_FD)          \
	X(writev, CALL_WRITE, SUBJECT_FD)            \
	X(pwritev, CALL_WRITE, SUBJECT_FD)           \
	X(sendto, CALL_WRITE, SUBJECT_FD)            \
	X(sendmsg, CALL_WRITE, SUBJECT_FD)           \
	X(close, CALL_OTHER, SUBJECT_NONE)           \
	X(connect, CALL_OTHER, SUBJECT_FD)           \
	X(ioctl, CALL_OTHER, SUBJECT_FD)             \
	X(fsync, CALL_FILE, SUBJECT_FD)              \
	X(fdatasync, CALL_FILE, SUBJECT_FD)          \
	X(ftruncate, CALL_FILE, SUBJECT_FD)          \
	X(fallocate, CALL_FILE, SUBJECT_FD)          \
	X(fstat, CALL_FILE, SUBJECT_FD)              \
	X(fchmod, CALL_FILE, SUBJECT_FD)             \
	X(getdents64, CALL_FILE, SUBJECT_FD)         \
	X(sendfile, CALL_FILE, SUBJECT_FD)           \
	X(copy_file_range, CALL_FILE, SUBJECT_FD)    \
	X(statfs, CALL_FILE, SUBJECT_PATH)           \
	X(truncate, CALL_FILE, SUBJECT_PATH)         \
	X(openat, CALL_FILE, SUBJECT_PATH_AT)        \
	X(statx, CALL_FILE, SUBJECT_PATH_AT)         \
	X(newfstatat, CALL_FILE, SUBJECT_PATH_AT)    \
	X(faccessat, CALL_FILE, SUBJECT_PATH_AT)     \
	X(readlinkat, CALL_FILE, SUBJECT_PATH_AT)    \
	X(mkdirat, CALL_FILE, SUBJECT_PATH_AT)       \
	X(unlinkat, CALL_FILE, SUBJECT_PATH_AT)      \
	X(renameat, CALL_FILE, SUBJECT_PATH_AT)      \
	X(renameat2, CALL_FILE, SUBJECT_PATH_AT)     \
	X(utimensat, CALL_FILE, SUBJECT_PATH_AT)     \
	X(flock, CALL_FILE_LOCK, SUBJECT_FD)         \
	X(fcntl, CALL_FILE_LOCK, SUBJECT_FD)         \
	X(futex, CALL_FUTEX, SUBJECT_NONE)           \
	X(nanosleep, CALL_SLEEP, SUBJECT_NONE)       \
	X(clock_nanosleep, CALL_SLEEP, SUBJECT_NONE) \
	X(epoll_pwait, CALL_POLL, SUBJECT_NONE)      \
	X(ppoll, CALL_POLL, SUBJECT_NONE)            \
	X(pselect6, CALL_POLL, SUBJECT_NONE)         \
	X(clone, CALL_FORK, SUBJECT_NONE)            \
	X(clone3, CALL_FORK, SUBJECT_NONE)           \
	X(wait4, CALL_AWAIT_CHILD, SUBJECT_NONE)     \
	X(waitid, CALL_AWAIT_CHILD, SUBJECT_NONE)    \
	X(mmap, CALL_OTHER, SUBJECT_NONE)            \
	X(munmap, CALL_OTHER, SUBJECT_NONE)          \
	X(mprotect, CALL_OTHER, SUBJECT_NONE)        \
	X(madvise, CALL_OTHER, SUBJECT_NONE)         \
	X(getrandom, CALL_OTHER, SUBJECT_NONE)       \
	LEGACY_SYSCALLS(X)

static inline enum call_subject syscall_subject(long long number)
{
#define AS_SUBJECT(name, purpose, subject) \
	if (number == __NR_##name)         \
		return subject;
	SYSCALLS(AS_SUBJECT)
#undef AS_SUBJECT
	return SUBJECT_NONE;
}

/* The calls that libuv polls with; both take the epoll descriptor first. */
static inline int syscall_is_epoll(long long number)
{
	switch (number) {
	CASE_EPOLL:
		return 1;
	}
	return 0;
}
