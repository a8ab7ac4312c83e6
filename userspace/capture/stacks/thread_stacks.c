#include "userspace/capture/stacks/thread_stacks.h"

#include <errno.h>
#include <unistd.h>

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "symbols/v8/objects/objects.h"
#include "userspace/capture/stacks/activity.h"
#include "userspace/capture/stacks/snapshot.h"
#include "userspace/target/thread.h"

#define JOB_ATTEMPT_CNT 6
#define JOB_ATTEMPT_PAUSE_US 3000

struct thread_stacks {
	struct elf_cache *elf_cache;
	struct watched_process *process; /* if it is not Node, only what names native frames */
	struct capture capture;
	repeated_reads repeated;
	struct named_activity named;
};

static int open_foreign(struct thread_stacks *stacks, pid_t pid, const struct naming *naming,
			struct diag *d)
{
	struct node_process *binary = must_calloc(1, sizeof(*binary));
	int err = process_open(pid, &binary->process, d);

	if (!err && modules_open(binary->process, stacks->elf_cache, &binary->modules))
		err = diag_fail(d, -ENODATA, "process %d has no program in user space", pid);
	if (err) {
		node_process_free(binary);
		return err;
	}

	struct watched_process process = {
		.node = binary,
		.naming = naming,
		.namer = namer_new(naming, binary->process, binary->modules),
		.unwinder = unwinder_new(binary->modules),
	};

	stacks->process = must_copy(&process, sizeof(process));
	return 0;
}

int thread_stacks_open(pid_t pid, const struct naming *naming, struct thread_stacks **out,
		       struct diag *d)
{
	struct thread_stacks *stacks = must_calloc(1, sizeof(*stacks));
	struct node_process *node;

	stacks->elf_cache = elf_cache_new();

	int err = node_process_open(pid, stacks->elf_cache, &node, d);

	if (!err)
		err = watched_process_new(node, naming, NULL, &stacks->process, d);
	else if (err == -ENOEXEC)
		err = open_foreign(stacks, pid, naming, d);
	if (err)
		thread_stacks_free(stacks);
	else
		*out = stacks;
	return err;
}

void thread_stacks_free(struct thread_stacks *stacks)
{
	if (!stacks)
		return;
	if (stacks->process) {
		array_for_each(loop, &stacks->process->loops)
			watched_loop_free(*loop);
		watched_process_free(stacks->process);
	}
	elf_cache_free(stacks->elf_cache);
	array_free(&stacks->repeated);
	free(stacks);
}

const struct node_process *thread_stacks_node(const struct thread_stacks *stacks)
{
	return stacks->process->node->node ? stacks->process->node : NULL;
}

static struct watched_loop **known_loop(const struct thread_stacks *stacks, pid_t tid)
{
	array_for_each(loop, &stacks->process->loops)
		if ((*loop)->tid == tid)
			return loop;
	return NULL;
}

const struct watched_loop *thread_stacks_loop(struct thread_stacks *stacks, pid_t tid)
{
	struct watched_loop **known = known_loop(stacks, tid);

	if (known) {
		watched_loop_settle(*known);
		return *known;
	}

	struct watched_loop *loop =
		thread_stacks_node(stacks) ? watched_loop_find(stacks->process, tid) : NULL;

	if (loop)
		*array_push(&stacks->process->loops) = loop;
	return loop;
}

void thread_stacks_forget(struct thread_stacks *stacks, pid_t tid)
{
	struct watched_loop **known = known_loop(stacks, tid);

	if (!known)
		return;
	watched_loop_free(*known);
	*known = stacks->process->loops.items[--stacks->process->loops.cnt];
}

static bool is_in_own_poll(const struct watched_loop *loop, const struct capture *capture)
{
	/* Where /proc hides a sleeper's registers, all that shows is that no JavaScript runs. */
	if (!capture->registers.pc)
		return loop->reader && !capture->js_entry_fp;
	return syscall_is_epoll(capture->call.number) &&
	       (int)capture->call.arguments[0] == loop->node_loop.poll_fd;
}

/* Read after the stack, so that a turn which has ended meanwhile does not look old. */
static void look_at_loop(const struct watched_loop *loop, const struct capture *capture,
			 struct thread_look *out)
{
	uint64_t count_address = loop->node_loop.count_address;
	uint64_t loop_time_ns = node_loop_time_ns(loop->owner->node, &loop->node_loop);
	struct v8_heap_figures heap;

	out->has_loop = true;
	out->in_poll = is_in_own_poll(loop, capture);
	out->turn =
		count_address ? process_read_word(loop_process(loop), count_address) : loop_time_ns;
	/* Just after a long poll the clock is stale, but no JavaScript runs then. */
	if (capture->js_entry_fp)
		out->turn_began_by_ns = loop_time_ns;
	if (loop->heap && v8_heap_read(loop->heap, &heap))
		out->heap = (struct heap_event){ heap.used_bytes, heap.limit_bytes,
						 heap.allocated_bytes };
}

/*
 * Above a builtin's exit frame lie its count of arguments, a word of padding in most versions of
 * V8, the receiver, and then the arguments: here an array, an index and a value. A BigInt's wait,
 * and WebAssembly's, do not fit, and stay unknown.
 */
static struct awaited_word awaited_word_at(const struct process *process, uint64_t exit_fp)
{
	uint64_t words[6];

	if (!process_read(process, exit_fp + EXIT_FRAME_ARGUMENT_CNT, words, sizeof(words)) ||
	    !v8_is_smi(words[0]))
		return (struct awaited_word){ 0 };

	const uint64_t *call = v8_is_smi(words[3]) ? &words[1] : &words[2];

	if (!v8_is_pointer(call[0]) || !v8_is_pointer(call[1]) || !v8_is_smi(call[2]) ||
	    !v8_is_smi(call[3]))
		return (struct awaited_word){ 0 };
	return (struct awaited_word){ v8_smi_value(call[2]), v8_smi_value(call[3]) };
}

/* Looks again if a collection, or the end of a short job, came before its values were read. */
static int snapshot_with_job(struct thread_stacks *stacks, const struct watched_loop *loop,
			     uint64_t *stopped_ns, struct diag *d)
{
	struct job_copy job;

	for (int attempt = 1;; attempt++) {
		int err = snapshot_thread(loop_process(loop), loop->tid, &loop->subject,
					  &stacks->repeated, &stacks->capture, &job, stopped_ns, d);

		if (err || !loop->jobs || !stacks->capture.js_entry_fp ||
		    (job_reader_search(loop->jobs, &job) &&
		     (job.link_cnt || !job.promise || job.stamp.id)) ||
		    attempt == JOB_ATTEMPT_CNT)
			return err;
		usleep(JOB_ATTEMPT_PAUSE_US);
	}
}

int thread_stacks_look(struct thread_stacks *stacks, pid_t tid, bool with_job,
		       struct thread_look *out, struct diag *d)
{
	const struct watched_loop *loop = thread_stacks_loop(stacks, tid);
	/* With no loop to say where a stack ends, it is read for as far as it is mapped. */
	const struct watched_loop plain = { .owner = stacks->process,
					    .tid = tid,
					    .subject.stack_top = USER_ADDRESS_END };
	const struct watched_loop *thread = loop ? loop : &plain;
	uint64_t stopped_ns;
	int err = with_job ? snapshot_with_job(stacks, thread, &stopped_ns, d)
			   : snapshot_thread(loop_process(thread), tid, &thread->subject,
					     &stacks->repeated, &stacks->capture, NULL, &stopped_ns,
					     d);

	if (err)
		return err;
	*out = (struct thread_look){ .time_ns = clock_now_ns(),
				     .was_stopped = stopped_ns > 0,
				     .is_hidden = !stacks->capture.registers.pc };
	if (loop)
		look_at_loop(loop, &stacks->capture, out);
	namer_begin_batch(stacks->process->namer);
	if (thread->reader)
		v8_reader_begin_batch(thread->reader);
	activity_name(thread, &stacks->capture, &stacks->named);
	out->activity = stacks->named.activity;
	if (out->activity.in_atomics_wait)
		out->awaited = awaited_word_at(loop_process(thread), stacks->capture.anchor_fp);
	out->has_timeout = !out->was_stopped && out->activity.call.purpose == CALL_FUTEX &&
			   sleeper_has_futex_timeout(loop_process(thread), tid);
	return 0;
}
