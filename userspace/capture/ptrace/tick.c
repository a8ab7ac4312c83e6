/*
 * The event is armed for one tick at a time, so it costs nothing in between. A sample holds the
 * registers and the stack, but not the Isolate's words, which are read just before and after it.
 * The one that changes fastest, the frame where JavaScript called out, is found in the stack
 * itself.
 *
 * The event must never disable itself, as PERF_EVENT_IOC_REFRESH would have it do: on Linux 6.16.8
 * to 6.17.7 its timer then waits for its own handler, and the machine hangs.
 */
#include "userspace/capture/ptrace/tick.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "symbols/arch/abi.h"

/* Long enough to disable the event after one tick, before the next interrupts the thread. */
#define PERIOD_NS (200 * NS_PER_US)
/* A sample is dated this much after its timer fired, at most. */
#define TICK_LAG_NS (40 * NS_PER_US)
#define PATIENCE_NS (PERIOD_NS + 200 * NS_PER_US)
/* Too small for two samples, so ticks that come before the event is disabled copy nothing. */
#define RING_SZ (2 * IMAGE_STACK_SZ)
#define FRAME_MARKER_MAX 128
#define EXIT_FRAME_MAX_SZ 512

/* The stack's bytes follow, and then how many of them are valid. */
struct perf_sample {
	struct perf_event_header header;
	uint64_t ran_ns;
	uint64_t abi;
	struct cpu_registers registers;
	uint64_t stack_sz;
};

struct ticker {
	int fd;
	struct tick_guard *guard;
	struct perf_event_mmap_page *page;
	size_t mapped_sz;
	/* The kernel goes on with the period that a disabling cut short. */
	uint64_t due_ns; /* how long the thread must run for the next tick; 0: unknown */
};

struct ticker *ticker_open(pid_t tid)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = PERF_CPU_REGISTERS,
		.sample_stack_user = IMAGE_STACK_SZ,
		.wakeup_events = 1,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	struct ticker ticker = { .mapped_sz = (size_t)getpagesize() + RING_SZ };

	ticker.fd =
		(int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (ticker.fd < 0)
		return NULL;
	ticker.page =
		mmap(NULL, ticker.mapped_sz, PROT_READ | PROT_WRITE, MAP_SHARED, ticker.fd, 0);
	if (ticker.page != MAP_FAILED) {
		ticker.guard = tick_guard_start(ticker.fd);
		if (ticker.guard)
			return must_copy(&ticker, sizeof(ticker));
		munmap(ticker.page, ticker.mapped_sz);
	}
	file_close(ticker.fd);
	return NULL;
}

void ticker_free(struct ticker *ticker)
{
	if (!ticker)
		return;
	tick_guard_stop(ticker->guard);
	munmap(ticker->page, ticker->mapped_sz);
	file_close(ticker->fd);
	free(ticker);
}

static void read_ring(const struct ticker *ticker, uint64_t position, void *out, size_t sz)
{
	const uint8_t *ring = (const uint8_t *)ticker->page + ticker->mapped_sz - RING_SZ;
	size_t offset = position % RING_SZ, first_sz = MIN(sz, RING_SZ - offset);

	memcpy(out, ring + offset, first_sz);
	memcpy((uint8_t *)out + first_sz, ring, sz - first_sz);
}

static void unpack(const struct ticker *ticker, uint64_t stack_position,
		   const struct perf_sample *sample, struct thread_image *image)
{
	uint64_t valid_sz;

	read_ring(ticker, stack_position + sample->stack_sz, &valid_sz, sizeof(valid_sz));
	image->stack_address = sample->registers.sp;
	image->stack_sz = MIN(valid_sz, IMAGE_STACK_SZ);
	read_ring(ticker, stack_position, image->stack, image->stack_sz);
	image->capture->call = (struct raw_call){ .number = -1 };
	image->capture->kernel_cnt = 0;
	image->capture->registers = sample->registers;
}

/* Empties the ring. Returns the thread's run time since the arming; 0 if there is no sample. */
static uint64_t take_sample(struct ticker *ticker, struct thread_image *image)
{
	uint64_t head = __atomic_load_n(&ticker->page->data_head, __ATOMIC_ACQUIRE), ran_ns = 0;
	struct perf_sample sample;

	for (uint64_t at = ticker->page->data_tail; at < head; at += sample.header.size) {
		read_ring(ticker, at, &sample, sizeof(sample));
		if (sample.header.type != PERF_RECORD_SAMPLE)
			continue;
		if (sample.abi == PERF_SAMPLE_REGS_ABI_64 && sample.stack_sz) {
			unpack(ticker, at + sizeof(sample), &sample, image);
			ran_ns = sample.ran_ns;
		}
	}
	__atomic_store_n(&ticker->page->data_tail, head, __ATOMIC_RELEASE);
	return ran_ns;
}

/* 0 outside the copy. */
static uint64_t stack_word(const struct thread_image *image, uint64_t address)
{
	uint64_t offset = address - image->stack_address, word = 0;

	if (offset < image->stack_sz && offset + WORD_SZ <= image->stack_sz)
		memcpy(&word, image->stack + offset, WORD_SZ);
	return word;
}

/* Below its frame pointer lie its type, and the stack pointer at the call. */
static bool is_exit_frame(const struct thread_image *image, uint64_t fp)
{
	uint64_t marker = stack_word(image, fp + FRAME_SLOT(context_or_marker));
	uint64_t sp = stack_word(image, fp + FRAME_SLOT(function));

	return marker && marker < FRAME_MARKER_MAX && !(marker & 1) && sp < fp &&
	       fp - sp <= EXIT_FRAME_MAX_SZ && sp > image->stack_address;
}

static bool is_entry_frame(const struct thread_image *image, uint64_t fp)
{
	uint64_t marker = stack_word(image, fp + FRAME_SLOT(context_or_marker));
	const struct v8_offsets *v8 = &image->subject->v8;

	return marker == (uint64_t)v8->entry_frame << 1 ||
	       marker == (uint64_t)v8->construct_entry_frame << 1;
}

/* What differs between the two readings was either at the sample, so it counts as unknown. */
static void fit_job_words(uint64_t words[WORD_CNT], const uint64_t before[WORD_CNT])
{
	if (before[WORD_GC_COUNTS] != words[WORD_GC_COUNTS] || (uint32_t)before[WORD_GC_STATE] ||
	    (uint16_t)before[WORD_VM_STATE] == V8_STATE_GC)
		words[WORD_GC_STATE] = 1;
	if (before[WORD_MICROTASK] != words[WORD_MICROTASK])
		words[WORD_MICROTASK] = 0;
	if (before[WORD_ASYNC_ID] != words[WORD_ASYNC_ID] ||
	    before[WORD_LOOP_TIME] != words[WORD_LOOP_TIME])
		words[WORD_LOOP_TIME] = 0;
}

/* Corrects the Isolate's words to the moment of the sample, if possible. */
static bool fit_words(struct thread_image *image, const uint64_t before[WORD_CNT])
{
	uint64_t *words = image->words;

	if (!image->subject->isolate)
		return true;
	if (before[WORD_ENTRY_FP] != words[WORD_ENTRY_FP])
		return false;
	fit_job_words(words, before);
	if (before[WORD_VM_STATE] != words[WORD_VM_STATE])
		words[WORD_VM_STATE] = V8_STATE_UNKNOWN;
	if (before[WORD_FAST_CALL_FP] != words[WORD_FAST_CALL_FP] ||
	    before[WORD_FAST_CALL_PC] != words[WORD_FAST_CALL_PC])
		words[WORD_FAST_CALL_FP] = 0;
	for (uint64_t fp = image->capture->registers.fp, below = 0; fp > below;
	     below = fp, fp = stack_word(image, fp)) {
		bool exits = is_exit_frame(image, fp);

		if (exits || is_entry_frame(image, fp)) {
			words[WORD_EXIT_FP] = exits ? fp : 0;
			return fp <= words[WORD_ENTRY_FP];
		}
	}
	/* Code that keeps no frame pointers has broken the chain, or no JavaScript is running. */
	return !words[WORD_ENTRY_FP] || (before[WORD_EXIT_FP] == words[WORD_EXIT_FP] &&
					 is_exit_frame(image, words[WORD_EXIT_FP]));
}

/* `sample_ns` is 0 if there was none. */
static uint64_t next_due_ns(uint64_t due_ns, uint64_t sample_ns, uint64_t ran_ns)
{
	if (!sample_ns)
		return saturating_sub(due_ns, ran_ns);

	uint64_t left_ns = PERIOD_NS - saturating_sub(ran_ns, sample_ns) % PERIOD_NS;

	return left_ns > TICK_LAG_NS ? left_ns : 0;
}

enum tick_outcome ticker_copy(struct ticker *ticker, struct thread_image *image)
{
	struct pollfd ready = { ticker->fd, POLLIN, 0 };
	uint64_t before[WORD_CNT], ran_ns, due_ns = ticker->due_ns ?: PERIOD_NS;

	ioctl(ticker->fd, PERF_EVENT_IOC_RESET, 0);
	/* This starts a whole period. Like enabling and disabling, it interrupts the thread. */
	if (!ticker->due_ns)
		ioctl(ticker->fd, PERF_EVENT_IOC_PERIOD, &due_ns);
	ticker->due_ns = 0;
	image_copy_words(image);
	memcpy(before, image->words, sizeof(before));
	if (!tick_guard_enable(ticker->guard))
		return TICK_UNCLEAR;
	ppoll(&ready, 1, &(struct timespec){ .tv_nsec = PATIENCE_NS }, NULL);
	image_copy_words(image);
	tick_guard_disable(ticker->guard);

	uint64_t sample_ns = take_sample(ticker, image);

	if (read(ticker->fd, &ran_ns, sizeof(ran_ns)) < 0)
		return TICK_UNCLEAR;
	ticker->due_ns = next_due_ns(due_ns, sample_ns, ran_ns);
	/* A tick that finds the thread in the kernel is dropped, and the next one tries again. */
	if (sample_ns && sample_ns < due_ns + PERIOD_NS / 2)
		return fit_words(image, before) ? TICK_TAKEN : TICK_UNCLEAR;
	return !sample_ns && ran_ns < due_ns ? TICK_OFF_CPU : TICK_IN_KERNEL;
}
