/* One thread's stack, now, without BPF. */
#pragma once

#include "bpf/capture.h"
#include "userspace/capture/watched.h"

/*
 * A read that a stop interrupted, and that was restarted. If every attempt were stopped it would
 * never end, so the thread is left alone until it does, and this capture is reused.
 */
struct repeated_read {
	pid_t tid;
	uint64_t io_bytes; /* the thread's total, which moves when the read ends */
	struct capture capture;
};

typedef ARRAY_OF(struct repeated_read) repeated_reads;

/*
 * A sleeping thread is read as it lies. A running one is stopped with ptrace for the microseconds
 * that reading takes, and is no longer traced on return. Fails with -ESRCH if the thread has gone,
 * -EBUSY if a debugger holds it, -EPERM without the right, and -EAGAIN if it would not hold still.
 * `*stopped_ns` is 0 if it was left alone. The caller keeps `repeated` from call to call.
 * With `job`, the capture gets its async callers, and `job` is filled in for a search.
 */
int snapshot_thread(const struct process *process, pid_t tid, const struct capture_subject *subject,
		    repeated_reads *repeated, struct capture *out, struct job_copy *job,
		    uint64_t *stopped_ns, struct diag *d);
/* The same for a thread that is asleep. It never stops one, and fails with -EAGAIN instead. */
int snapshot_sleeper(const struct process *process, pid_t tid,
		     const struct capture_subject *subject, struct capture *out,
		     struct job_copy *job, struct diag *d);

/* Fails with -EBUSY, naming the tracer, if a debugger holds the thread. */
int snapshot_refuse_traced(const struct process *process, pid_t tid, struct diag *d);

/*
 * Captures a thread that is not running. The caller fills in `registers` (0 where unknown) and the
 * call's number and arguments, and must check afterwards that the thread has not run meanwhile.
 */
void still_thread_capture(const struct process *process, const struct capture_subject *subject,
			  struct capture *capture, struct job_copy *job);

/* Sends the programs that the thread's youngest child, and its descendants, are running. */
void still_thread_send_children(const struct watched_loop *loop, uint64_t turn, uint64_t time_ns);
