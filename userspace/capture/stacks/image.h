/*
 * The part of a thread that changes from one microsecond to the next: its registers, the top of its
 * stack and a few words of its Isolate. Copying these is quick. Walking the frames is not, so that
 * is done on the copy, once the thread runs again.
 */
#pragma once

#include "bpf/capture.h"
#include "core/process/process.h"

#define IMAGE_STACK_SZ (32 * KIB)

enum image_word {
	WORD_GC_COUNTS, /* before the states, as job_read_token() needs */
	WORD_GC_STATE,
	WORD_MICROTASK, /* 0: unknown */
	WORD_LOOP_TIME,
	WORD_EXIT_FP,
	WORD_ENTRY_FP,
	WORD_FAST_CALL_FP,
	WORD_FAST_CALL_PC,
	WORD_VM_STATE,
	WORD_ASYNC_ID,
	WORD_CNT
};

struct thread_image {
	const struct process *process;
	const struct capture_subject *subject;
	struct capture *capture; /* holds the registers and the system call, and gets the rest */
	struct job_copy
		*job; /* gets the running job; NULL in a short turn, where that is not read */
	struct read_cache *cache; /* of what the image lacks; only during the walk */
	uint64_t words[WORD_CNT];
	uint64_t repeated_at_bytes; /* the thread's I/O total, if its stop had a read begin again */
	uint64_t stack_address;
	size_t stack_sz;
	uint8_t stack[IMAGE_STACK_SZ];
};

void image_copy_words(struct thread_image *image);
/* The words, the stack, and what the system call acts on. The thread must hold still. */
void image_copy(struct thread_image *image);
/* Completes the capture. What the image lacks, such as the heap, is read from the process. */
void image_walk(struct thread_image *image);

/*
 * Returns 0, or -ESRCH if the thread has gone, -ETIMEDOUT if it did not get a CPU to stop on within
 * `patience_ns`, or the error of ptrace. The thread is not traced on return. `stopped_ns` runs from
 * the request to stop until the release, so it holds any time that the thread took to stop.
 */
int stop_and_copy(pid_t tid, uint64_t patience_ns, struct thread_image *image,
		  uint64_t *stopped_ns);
