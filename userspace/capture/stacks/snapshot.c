#include "userspace/capture/stacks/snapshot.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/capture/stacks/image.h"
#include "userspace/target/rights.h"
#include "userspace/target/thread.h"

#define ATTEMPT_CNT 4
/* Longer than a quota's usual period, during which a throttled thread cannot run to its stop. */
#define PATIENCE_NS (150 * NS_PER_MS)
/* Another loopscope has let go by then. */
#define TRACER_PAUSE_US 300

struct thread_status {
	char state;
	pid_t tracer;
	uint64_t switch_cnt;
};

static bool read_status(const struct process *process, pid_t tid, struct thread_status *out)
{
	char *text = process_thread_file(process, tid, "status");
	const char *state = file_field(text, "State:");

	*out = (struct thread_status){
		.state = *(state ? state : "X"),
		.tracer = (pid_t)file_number(text, "TracerPid:"),
		.switch_cnt = file_number(text, "voluntary_ctxt_switches:") +
			      file_number(text, "nonvoluntary_ctxt_switches:"),
	};
	free(text);
	return out->state != 'X' && out->state != 'Z';
}

/*
 * Without CAP_DAC_READ_SEARCH, /proc hides the registers of another user's sleeper. Its JavaScript
 * can still be read, from the frame where that called out.
 */
static int locate_hidden_sleeper(pid_t tid, struct thread_image *image, struct sleeper *out)
{
	uint64_t top = image->subject->stack_top, word;

	if (top && !process_read(image->process, top - sizeof(word), &word, sizeof(word)) &&
	    errno == EPERM)
		return -EPERM;
	image_copy_words(image);
	word = image->words[WORD_EXIT_FP] ? image->words[WORD_EXIT_FP] : top;
	*out = (struct sleeper){ .syscall_number = sleeper_guess_syscall(image->process, tid),
				 .arguments = { UINT64_MAX },
				 .sp = word - sizeof(word) };
	return 0;
}

static int copy_sleeper(pid_t tid, const struct thread_status *before, struct thread_image *image)
{
	struct capture *capture = image->capture;
	struct thread_status after;
	struct sleeper sleeper;

	errno = 0;
	if (!sleeper_read(image->process, tid, &sleeper)) {
		int err = errno == EPERM ? -EPERM : -EAGAIN;

		if (errno == EACCES)
			err = locate_hidden_sleeper(tid, image, &sleeper);
		if (err)
			return err;
	}
	capture->registers = (struct cpu_registers){ .pc = sleeper.pc, .sp = sleeper.sp };
	capture->call = (struct raw_call){ .number = sleeper.syscall_number };
	memcpy(capture->call.arguments, sleeper.arguments, sizeof(capture->call.arguments));
	image_copy(image);
	if (!read_status(image->process, tid, &after))
		return -ESRCH;
	return after.state != 'R' && after.switch_cnt == before->switch_cnt ? 0 : -EAGAIN;
}

static int explain(int err, pid_t tid, pid_t tracer, struct diag *d)
{
	switch (err) {
	case -ESRCH:
		return diag_fail(d, err, "thread %d has exited", tid);
	case -EBUSY:
		return diag_fail(d, err,
				 "thread %d is held by a debugger or tracer, pid %d; detach that "
				 "one first",
				 tid, tracer);
	case -EAGAIN:
	case -ETIMEDOUT:
		return diag_fail(d, -EAGAIN, "thread %d would not hold still; try again", tid);
	default:
		return diag_fail(d, -EPERM, "no permission to trace thread %d (%s); %s", tid,
				 strerror(-err), rights_advice(GUARDED_PTRACE).message);
	}
}

int snapshot_refuse_traced(const struct process *process, pid_t tid, struct diag *d)
{
	struct thread_status status;

	for (int attempt = 0; attempt < ATTEMPT_CNT; attempt++) {
		if (!read_status(process, tid, &status) || !status.tracer)
			return 0;
		usleep(TRACER_PAUSE_US);
	}
	return explain(-EBUSY, tid, status.tracer, d);
}

int snapshot_sleeper(const struct process *process, pid_t tid,
		     const struct capture_subject *subject, struct capture *out,
		     struct job_copy *job, struct diag *d)
{
	struct thread_image image = { process, subject, .capture = out, .job = job };
	struct thread_status status;
	int err = read_status(process, tid, &status) ? -EAGAIN : -ESRCH;

	if (err == -EAGAIN && status.state != 'R')
		err = copy_sleeper(tid, &status, &image);
	if (err)
		return explain(err, tid, status.tracer, d);
	image_walk(&image);
	return 0;
}

/* Forgets a read that has ended. */
static const struct capture *unfinished_read(const struct process *process, pid_t tid,
					     repeated_reads *repeated)
{
	array_for_each(read, repeated) {
		if (read->tid != tid)
			continue;
		if (read->io_bytes == process_thread_io_bytes(process, tid))
			return &read->capture;
		*read = repeated->items[--repeated->cnt];
		break;
	}
	return NULL;
}

int snapshot_thread(const struct process *process, pid_t tid, const struct capture_subject *subject,
		    repeated_reads *repeated, struct capture *out, struct job_copy *job,
		    uint64_t *stopped_ns, struct diag *d)
{
	const struct capture *reading = unfinished_read(process, tid, repeated);
	struct thread_image image = { process, subject, .capture = out, .job = job };
	struct thread_status status;
	int err = -EAGAIN;

	*stopped_ns = 0;
	if (reading) {
		*out = *reading;
		if (job)
			job->stamp.time_ns = 0;
		return 0;
	}
	for (int attempt = 0; attempt < ATTEMPT_CNT && err && err != -ESRCH && err != -ETIMEDOUT;
	     attempt++) {
		if (!read_status(process, tid, &status)) {
			err = -ESRCH;
		} else if (status.tracer) {
			err = -EBUSY;
			usleep(TRACER_PAUSE_US);
		} else if (status.state == 'R' || status.state == 'T') {
			/* One that a signal stopped has registers which /proc does not show. */
			err = stop_and_copy(tid, PATIENCE_NS, &image, stopped_ns);
		} else {
			err = copy_sleeper(tid, &status, &image);
		}
	}
	if (err)
		return explain(err, tid, status.tracer, d);
	image_walk(&image);
	if (image.repeated_at_bytes)
		*array_push(repeated) =
			(struct repeated_read){ tid, image.repeated_at_bytes, *out };
	return 0;
}
