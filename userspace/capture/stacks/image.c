#include "userspace/capture/stacks/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "symbols/v8/jobs/guard.h"
#include "symbols/v8/objects/read_cache.h"

static bool reads_job(const struct thread_image *image)
{
	return image->job && image->subject->gc_counts_address;
}

/* 0 if the subject has no such word, or it is not needed. */
static uint64_t word_address(const struct thread_image *image, enum image_word word)
{
	const struct capture_subject *subject = image->subject;
	const struct v8_offsets *v8 = &subject->v8;
	const uint64_t offsets[WORD_CNT] = {
		[WORD_MICROTASK] = v8->job.current_microtask,
		[WORD_EXIT_FP] = v8->c_entry_fp,
		[WORD_ENTRY_FP] = v8->js_entry_sp,
		[WORD_FAST_CALL_FP] = v8->fast_call_fp,
		[WORD_FAST_CALL_PC] = v8->fast_call_pc,
		[WORD_VM_STATE] = v8->vm_state,
	};
	const uint64_t addresses[WORD_CNT] = {
		[WORD_GC_COUNTS] = subject->gc_counts_address,
		[WORD_GC_STATE] = subject->gc_state_address,
		[WORD_LOOP_TIME] = subject->loop_time_address,
		[WORD_ASYNC_ID] = subject->async_id_address,
	};

	if (word < WORD_EXIT_FP && !reads_job(image))
		return 0;
	return subject->isolate && offsets[word] ? subject->isolate + offsets[word]
						 : addresses[word];
}

/* Bytes `from` to `to` of a read at `address`, as they are now. */
static bool read_part(const struct thread_image *image, uint64_t address, uint8_t *out, size_t from,
		      size_t to)
{
	if (from == to)
		return true;
	return image->cache ? read_cached(image->cache, image->process, address + from, out + from,
					  to - from)
			    : process_read(image->process, address + from, out + from, to - from);
}

/* What the image holds comes from there, since the thread has run on. */
static int target_read(const struct stack_walk *walk, void *out, __u32 sz, __u64 address)
{
	const struct thread_image *image = walk->reader;

	for (enum image_word word = 0; address && sz == sizeof(uint64_t) && word < WORD_CNT; word++)
		if (address == word_address(image, word)) {
			memcpy(out, &image->words[word], sz);
			return 0;
		}

	size_t below_sz = MIN(sz, saturating_sub(image->stack_address, address));
	uint64_t offset = address + below_sz - image->stack_address;
	size_t copied_sz = MIN(sz - below_sz, saturating_sub(image->stack_sz, offset));
	size_t end = below_sz + copied_sz;

	if (copied_sz)
		memcpy((uint8_t *)out + below_sz, image->stack + offset, copied_sz);
	if (read_part(image, address, out, 0, below_sz) && read_part(image, address, out, end, sz))
		return 0;
	memset(out, 0, sz);
	return -1;
}

#include "bpf/job_walk.h"
#include "bpf/operands.h"

/* Uses one system call, as the thread may be stopped. Returns the bytes of stack copied. */
static size_t copy_words_and_stack(struct thread_image *image, size_t stack_sz)
{
	struct iovec local[WORD_CNT + 1], remote[WORD_CNT + 1];
	size_t cnt = 0;

	for (enum image_word word = 0; word < WORD_CNT; word++) {
		uint64_t address = word_address(image, word);

		image->words[word] = 0;
		if (!address)
			continue;
		local[cnt] = (struct iovec){ &image->words[word], sizeof(uint64_t) };
		remote[cnt++] = (struct iovec){ (void *)(uintptr_t)address, sizeof(uint64_t) };
	}
	local[cnt] = (struct iovec){ image->stack, stack_sz };
	remote[cnt] = (struct iovec){ (void *)(uintptr_t)image->stack_address, stack_sz };

	ssize_t sz =
		process_vm_readv(process_pid(image->process), local, cnt + 1, remote, cnt + 1, 0);

	return sz < 0 ? 0 : saturating_sub((size_t)sz, cnt * sizeof(uint64_t));
}

void image_copy_words(struct thread_image *image)
{
	copy_words_and_stack(image, 0);
}

static void capture_descriptor(const struct process *process, struct raw_call *call)
{
	struct statx status;
	char link[32];

	snprintf(link, sizeof(link), "fd/%d", (int)call->arguments[0]);
	/* The file system may be the very thing that hangs, so it is asked nothing. */
	if (!statx(process_proc_fd(process), link, AT_STATX_DONT_SYNC, STATX_TYPE, &status)) {
		call->file_mode = status.stx_mode;
		call->device_major = status.stx_rdev_major;
	}

	ssize_t sz = readlinkat(process_proc_fd(process), link, call->path, sizeof(call->path));

	call->path_sz = sz > 0 && call->path[0] == '/' ? (uint32_t)sz : 0;
}

static void capture_call(const struct process *process, struct raw_call *call)
{
	enum call_subject subject = syscall_subject(call->number);

	call->file_mode = call->device_major = call->path_sz = call->path_in_parts = 0;
	if (subject == SUBJECT_FD)
		capture_descriptor(process, call);
	else if (subject != SUBJECT_NONE)
		call->path_sz = (uint32_t)process_read_some(
			process, call->arguments[subject == SUBJECT_PATH_AT], call->path,
			sizeof(call->path));
}

void image_copy(struct thread_image *image)
{
	uint64_t from = image->capture->registers.sp - RED_ZONE_SZ;

	image->stack_address = from;
	image->stack_sz = copy_words_and_stack(
		image, MIN(saturating_sub(image->subject->stack_top, from), IMAGE_STACK_SZ));
	image->capture->kernel_cnt = 0;
	capture_call(image->process, &image->capture->call);
}

/* Where it is not known which microtask ran, the builtin that resumed a function still shows it. */
static void start_at_resumed(const struct stack_walk *walk, struct job_copy *job)
{
	if (!job->frame_cnt || job->frame_cnt > JOB_FRAME_MAX)
		return;
	job->generator = awaiting_generator(walk, job->frames[job->frame_cnt - 1].context);
	job->promise = generator_promise(walk, job->generator);
}

/* Once the job has ended, the chain is that of the sample only as long as all its links hold. */
static bool chain_holds(const struct stack_walk *walk, const struct thread_image *image)
{
	const struct job_copy *job = image->job;

	/* It may have gone on to another consumer's request. */
	if (type_of(walk, job->generator) == image->subject->v8.job.async_generator_type)
		return false;
	for (size_t i = 0; i < job->link_cnt; i++)
		if (!v8_link_holds(image->process, image->subject, &job->links[i]))
			return false;
	return true;
}

static void walk_chain(struct stack_walk *walk, struct capture *capture, struct job_copy *job)
{
	capture->payload_sz = capture->awaiting.offset;
	capture->awaiting.sz = job->link_cnt = 0;
	job->next_promise = job->promise;
	while (job_link_step(walk, capture, job))
		;
}

/* The frames' words are in the image, but the promises are read while the thread runs on. */
static void walk_job(struct stack_walk *walk, struct thread_image *image)
{
	struct capture *capture = image->capture;
	struct job_copy *job = image->job;

	if (!reads_job(image) || !job_begin(walk, capture, job, clock_now_ns()))
		return;
	for (size_t raw = 0; job_frame_step(walk, capture, job, raw); raw++)
		;
	if (!image->words[WORD_MICROTASK])
		start_at_resumed(walk, job);
	walk_chain(walk, capture, job);

	enum v8_job_state state = v8_job_check(image->process, image->subject, &job->token);

	if (state == V8_JOB_MOVED_ON) {
		/* The count of microtasks was read too late. */
		if (job->token.microtask)
			job->stamp.id = 0;
		/* Now the order matters: a function's place is read after its promise. */
		image->cache = NULL;
		walk_chain(walk, capture, job);
		if (!chain_holds(walk, image))
			capture->awaiting.sz = job->link_cnt = 0;
		state = v8_job_check(image->process, image->subject, &job->token);
	}
	if (state == V8_JOB_COLLECTED)
		capture->awaiting.sz = capture->sizes.frame_cnt = job->stamp.time_ns = 0;
	capture->job = job->stamp;
}

void image_walk(struct thread_image *image)
{
	struct stack_walk walk = { .subject = *image->subject,
				   .is_long = image->job != NULL,
				   .reader = image };
	struct capture *capture = image->capture;
	struct read_cache cache;

	read_cache_clear(&cache);
	cache.miss_cnt = 0;
	image->cache = &cache;
	capture->job.time_ns = capture->awaiting.sz = 0;
	if (image->job)
		image->job->stamp.time_ns = 0;
	walk_begin(&walk, capture);
	for (int step = 0; step < WALK_STEP_MAX && walk_step(&walk, capture); step++)
		;
	/* A tick does not copy the red zone, and what lies there now is of a later moment. */
	for (int name = 0; name < WINDOW_CNT; name++)
		copy_stack(&walk, capture, name, image->stack_address);
	for (uint32_t step = 0; find_regex(&walk, capture, step); step++)
		;
	while (walk.is_long && measure_frame(&walk, capture))
		;
	walk_job(&walk, image);
	image->cache = NULL;
}
