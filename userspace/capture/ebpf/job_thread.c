#include "userspace/capture/ebpf/job_thread.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/capture/short_slice.h"
#include "userspace/capture/stacks/job_reader.h"

struct job_thread {
	struct program *program;
	struct ring_buffer *records;
	uint64_t tentative_gap_ns;
	int stop_fd;
	pthread_t thread;
	bool running;
	pthread_mutex_t lock; /* guards the ring and the rest */
	uint64_t consume_until_ns;
	uint64_t look_until_ns; /* tentative jobs may come without a wake-up until then */
	struct job_reader *readers[THREAD_SLOT_CNT];
	ARRAY_OF(struct job_record) sleeps; /* tentative ones; at most one for each slot */
};

static void drop_sleep(struct job_thread *thread, uint32_t index)
{
	array_for_each(sleep, &thread->sleeps)
		if (sleep->slot == index)
			*sleep = thread->sleeps.items[--thread->sleeps.cnt];
}

static void search(struct job_thread *thread, const struct job_record *record)
{
	struct job_reader *reader = thread->readers[record->slot];

	job_reader_search(reader, &record->job);
	program_slot(thread->program, record->slot)->search_plan = job_reader_plan(reader);
}

static int on_record(void *context, void *bytes, size_t sz)
{
	struct job_thread *thread = context;
	struct job_record record = { 0 };

	memcpy(&record, bytes, MIN(sz, sizeof(record)));
	if (record.slot >= THREAD_SLOT_CNT)
		return 0;
	drop_sleep(thread, record.slot);
	if (record.is_tentative) {
		*array_push(&thread->sleeps) = record;
		thread->look_until_ns = clock_now_ns() + thread->tentative_gap_ns;
	} else {
		search(thread, &record);
	}
	/* Jobs that come faster than they are searched must not hold up a drain for ever. */
	return record.job.stamp.time_ns > thread->consume_until_ns ? -ECANCELED : 0;
}

/* Searches the sleeps that began by `began_by_ns` and still last, and drops those that ended. */
static void consume(struct job_thread *thread, uint64_t began_by_ns)
{
	thread->consume_until_ns = clock_now_ns();
	ring_buffer__consume(thread->records);
	for (size_t i = thread->sleeps.cnt; i--;) {
		const struct job_record *sleep = &thread->sleeps.items[i];
		const volatile struct thread_slot *slot =
			program_slot(thread->program, sleep->slot);

		if (sleep->job.stamp.time_ns > began_by_ns)
			continue;
		if (slot->phase == PHASE_OFF_CPU && slot->off_since_ns == sleep->job.stamp.time_ns)
			search(thread, sleep);
		drop_sleep(thread, sleep->slot);
	}
}

static void *serve(void *context)
{
	struct job_thread *thread = context;
	struct pollfd inputs[] = { { thread->stop_fd, POLLIN, 0 },
				   { ring_buffer__epoll_fd(thread->records), POLLIN, 0 } };
	int pause_ms = -1;

	ask_for_short_slice();
	while (poll(inputs, ARRAY_SIZE(inputs), pause_ms) < 0 || !inputs[0].revents) {
		pthread_mutex_lock(&thread->lock);

		uint64_t now_ns = clock_now_ns();

		consume(thread, now_ns - JOB_SEARCH_GAP_MIN_NS);
		pause_ms = thread->sleeps.cnt || now_ns < thread->look_until_ns
				   ? (int)(thread->tentative_gap_ns / NS_PER_MS + 1)
				   : -1;
		pthread_mutex_unlock(&thread->lock);
	}
	return NULL;
}

int job_thread_start(struct program *program, uint64_t threshold_ns, struct job_thread **out,
		     struct diag *d)
{
	struct job_thread *thread = must_calloc(1, sizeof(*thread));

	thread->program = program;
	thread->tentative_gap_ns = TENTATIVE_GAP_NS(threshold_ns);
	pthread_mutex_init(&thread->lock, NULL);
	thread->stop_fd = eventfd(0, EFD_CLOEXEC);
	thread->records = ring_buffer__new(program_jobs_fd(program), on_record, thread, NULL);

	int err = thread->stop_fd < 0 || !thread->records
			  ? errno
			  : pthread_create(&thread->thread, NULL, serve, thread);

	if (err) {
		job_thread_stop(thread);
		return diag_fail(
			d, -err,
			"cannot start the thread that reads values: %s; raise this shell's "
			"limits on threads and open files",
			strerror(err));
	}
	thread->running = true;
	*out = thread;
	return 0;
}

void job_thread_stop(struct job_thread *thread)
{
	if (!thread)
		return;
	if (thread->running) {
		eventfd_write(thread->stop_fd, 1);
		pthread_join(thread->thread, NULL);
	}
	array_free(&thread->sleeps);
	ring_buffer__free(thread->records);
	file_close(thread->stop_fd);
	pthread_mutex_destroy(&thread->lock);
	free(thread);
}

void job_thread_assign(struct job_thread *thread, uint32_t index, struct job_reader *reader)
{
	pthread_mutex_lock(&thread->lock);
	thread->readers[index] = reader;
	drop_sleep(thread, index);
	pthread_mutex_unlock(&thread->lock);
}

void job_thread_catch_up(struct job_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	consume(thread, UINT64_MAX);
	pthread_mutex_unlock(&thread->lock);
}

void job_thread_search(struct job_thread *thread, uint32_t index, const struct job_copy *job)
{
	pthread_mutex_lock(&thread->lock);
	job_reader_search(thread->readers[index], job);
	pthread_mutex_unlock(&thread->lock);
}
