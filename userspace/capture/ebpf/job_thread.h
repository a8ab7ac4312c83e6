/*
 * Searches the jobs that the kernel side sends. It has a thread of its own, since a drain comes too
 * late for a short stall, and naming stacks can outlast one.
 */
#pragma once

#include "userspace/capture/ebpf/program.h"

struct job_thread;

/* `program` must outlive the result. */
int job_thread_start(struct program *program, uint64_t threshold_ns, struct job_thread **out,
		     struct diag *d);
void job_thread_stop(struct job_thread *thread); /* accepts NULL */

/* Sets the reader of a slot's jobs. With NULL, the earlier one is not used after the return. */
void job_thread_assign(struct job_thread *thread, uint32_t index, struct job_reader *reader);
/* Finishes the searches of all that has been sent, so that their answers can be had. */
void job_thread_catch_up(struct job_thread *thread);
/* Searches at once, in the calling thread. */
void job_thread_search(struct job_thread *thread, uint32_t index, const struct job_copy *job);
