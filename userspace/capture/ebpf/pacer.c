#include "userspace/capture/ebpf/pacer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"

/* None is a round number, so that ticks do not keep step with an application's timers. */
#define BUSY_PERIOD_NS 9973000
#define QUIET_PERIOD_NS 2503000
#define BURST_PERIOD_NS 997000
#define LONG_STALL_PERIOD_NS 2503000
#define STUCK_PERIOD_NS 4001000

/* Below this utilisation, faster ticks still come to no more than 100 a second. */
#define QUIET_PERCENT 25
/* A tick may cost 30 µs in a virtual machine, so a burst ends once it has dozens of stacks. */
#define BURST_NS (50 * NS_PER_MS)
/* A stall this old has been sampled enough. */
#define STUCK_AGE_NS (2 * NS_PER_S)
#define ROUND_MS 250
/* The share of time that bursts may take in turns that end before they are stalls. */
#define FUTILE_BURST_PERCENT 3
#define BURST_AFTER_MIN_NS (2 * NS_PER_MS)
#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
/* The kernel counts samples between two of its own ticks, and throttles on reaching the limit. */
#define RATE_LIMIT_MARGIN 3

struct sample_timer {
	struct hook hook; /* none: unused */
	int perf_fd;
	uint64_t period_ns, ordinary_period_ns;
	uint64_t idle_ns, futile_burst_ns; /* at the last round */
};

struct pacer {
	struct program *program;
	uint64_t threshold_ns, fixed_period_ns;
	uint64_t shortest_period_ns;
	uint64_t burst_end_ns; /* the earliest; 0 if none is going on */
	struct ring_buffer *requests;
	int stop_fd;
	pthread_t thread;
	bool running;
	pthread_mutex_t lock; /* guards the timers */
	struct sample_timer timers[THREAD_SLOT_CNT];
};

/*
 * Above its rate limit, which it lowers by itself on a slow host, the kernel stops an event from
 * within the event's handler. Linux 6.16 starts it again only at the thread's next context switch.
 */
static uint64_t read_shortest_period(void)
{
	char *text = file_read_at(AT_FDCWD, RATE_LIMIT_PATH, KIB, NULL);
	uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

	free(text);
	return limit ? MIN(RATE_LIMIT_MARGIN * NS_PER_S / limit, BUSY_PERIOD_NS) : 0;
}

static uint64_t long_turn_period(struct pacer *pacer, const volatile struct thread_slot *slot)
{
	uint64_t now_ns = clock_now_ns(), start_ns = slot->totals.start_ns ?: now_ns;
	uint64_t burst_end_ns = start_ns + slot->settings.burst_after_ns + BURST_NS;

	if (now_ns >= burst_end_ns)
		return now_ns > start_ns + pacer->threshold_ns + STUCK_AGE_NS
			       ? STUCK_PERIOD_NS
			       : LONG_STALL_PERIOD_NS;
	if (!pacer->burst_end_ns || burst_end_ns < pacer->burst_end_ns)
		pacer->burst_end_ns = burst_end_ns;
	return BURST_PERIOD_NS;
}

static void apply_period(struct pacer *pacer, uint32_t index)
{
	const volatile struct thread_slot *slot = program_slot(pacer->program, index);
	struct sample_timer *timer = &pacer->timers[index];
	uint64_t period_ns = timer->ordinary_period_ns;

	if (pacer->fixed_period_ns)
		period_ns = pacer->fixed_period_ns;
	else if (slot->wants_burst)
		period_ns = long_turn_period(pacer, slot);
	period_ns = MAX(period_ns, pacer->shortest_period_ns);
	if (period_ns != timer->period_ns &&
	    !ioctl(timer->perf_fd, PERF_EVENT_IOC_PERIOD, &period_ns))
		timer->period_ns = period_ns;
}

static int on_request(void *context, void *request, size_t sz)
{
	struct pacer *pacer = context;
	uint32_t index = *(const uint32_t *)request;

	if (sz >= sizeof(index) && index < THREAD_SLOT_CNT && pacer->timers[index].hook.link)
		apply_period(pacer, index);
	return 0;
}

static uint64_t earliest_burst_ns(const struct pacer *pacer)
{
	return MAX(pacer->threshold_ns / 10, BURST_AFTER_MIN_NS);
}

/* On a saturated server, long turns are ordinary: the burst then waits for a longer one. */
static void adapt(struct pacer *pacer, uint32_t index, uint64_t elapsed_ns)
{
	volatile struct thread_slot *slot = program_slot(pacer->program, index);
	struct sample_timer *timer = &pacer->timers[index];
	uint64_t idle_ns = slot->idle_ns, futile_ns = slot->futile_burst_ns;
	uint64_t after_ns = slot->settings.burst_after_ns;
	bool quiet = idle_ns == timer->idle_ns ? !slot->turn
					       : (idle_ns - timer->idle_ns) * 100 >
							 elapsed_ns * (100 - QUIET_PERCENT);

	if ((futile_ns - timer->futile_burst_ns) * 100 > elapsed_ns * FUTILE_BURST_PERCENT)
		after_ns = MIN(after_ns * 2, pacer->threshold_ns * 2 / 5);
	else if (futile_ns == timer->futile_burst_ns)
		after_ns -= after_ns / 8;
	slot->settings.burst_after_ns = MAX(after_ns, earliest_burst_ns(pacer));
	timer->ordinary_period_ns = quiet ? QUIET_PERIOD_NS : BUSY_PERIOD_NS;
	timer->idle_ns = idle_ns;
	timer->futile_burst_ns = futile_ns;
	apply_period(pacer, index);
}

static void end_bursts(struct pacer *pacer)
{
	if (!pacer->burst_end_ns || clock_now_ns() < pacer->burst_end_ns)
		return;
	pacer->burst_end_ns = 0;
	for (uint32_t index = 0; index < THREAD_SLOT_CNT; index++)
		if (pacer->timers[index].hook.link)
			apply_period(pacer, index);
}

static int pause_ms(const struct pacer *pacer)
{
	uint64_t left_ns = saturating_sub(pacer->burst_end_ns, clock_now_ns());

	return pacer->burst_end_ns ? (int)MIN(left_ns / NS_PER_MS + 1, ROUND_MS) : ROUND_MS;
}

static void *pace(void *context)
{
	struct pacer *pacer = context;
	struct pollfd inputs[] = { { pacer->stop_fd, POLLIN, 0 },
				   { ring_buffer__epoll_fd(pacer->requests), POLLIN, 0 } };
	uint64_t round_ns = clock_now_ns();

	while (poll(inputs, ARRAY_SIZE(inputs), pause_ms(pacer)) < 0 || !inputs[0].revents) {
		uint64_t elapsed_ns = clock_now_ns() - round_ns;

		pthread_mutex_lock(&pacer->lock);
		ring_buffer__consume(pacer->requests);
		end_bursts(pacer);
		if (elapsed_ns >= ROUND_MS * NS_PER_MS) {
			pacer->shortest_period_ns = read_shortest_period();
			for (uint32_t index = 0; index < THREAD_SLOT_CNT; index++)
				if (pacer->timers[index].hook.link)
					adapt(pacer, index, elapsed_ns);
			round_ns += elapsed_ns;
		}
		pthread_mutex_unlock(&pacer->lock);
	}
	return NULL;
}

int pacer_start(struct program *program, const struct engine_options *options, struct pacer **out,
		struct diag *d)
{
	struct pacer *pacer = must_calloc(1, sizeof(*pacer));

	pacer->program = program;
	pacer->threshold_ns = options->threshold_ns;
	pacer->fixed_period_ns = options->fixed_period_ns;
	pacer->shortest_period_ns = read_shortest_period();
	pthread_mutex_init(&pacer->lock, NULL);
	pacer->stop_fd = eventfd(0, EFD_CLOEXEC);
	pacer->requests =
		ring_buffer__new(program_pace_requests_fd(program), on_request, pacer, NULL);

	int err = pacer->stop_fd < 0 || !pacer->requests
			  ? errno
			  : pthread_create(&pacer->thread, NULL, pace, pacer);

	if (err) {
		pacer_stop(pacer);
		return diag_fail(d, -err,
				 "cannot start the sampling thread: %s; raise this shell's limits "
				 "on threads and open files",
				 strerror(err));
	}
	pacer->running = true;
	*out = pacer;
	return 0;
}

void pacer_stop(struct pacer *pacer)
{
	if (!pacer)
		return;
	if (pacer->running) {
		eventfd_write(pacer->stop_fd, 1);
		pthread_join(pacer->thread, NULL);
	}
	ring_buffer__free(pacer->requests);
	file_close(pacer->stop_fd);
	pthread_mutex_destroy(&pacer->lock);
	free(pacer);
}

int pacer_add(struct pacer *pacer, uint32_t index, pid_t tid, struct diag *d)
{
	struct thread_slot *slot = program_slot(pacer->program, index);
	uint64_t period_ns = MAX(BURST_PERIOD_NS, read_shortest_period());
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(clock),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.disabled = 1,
	};
	struct sample_timer timer = { .period_ns = period_ns,
				      .ordinary_period_ns = QUIET_PERIOD_NS };

	/* The turn that is open may be a stall that began long ago. */
	slot->wants_burst = true;
	slot->settings.burst_after_ns = earliest_burst_ns(pacer);
	timer.perf_fd =
		(int)syscall(SYS_perf_event_open, &clock, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (timer.perf_fd < 0 || !program_attach_tick(pacer->program, timer.perf_fd, &timer.hook)) {
		int err = errno == EACCES ? EPERM : errno;

		file_close(timer.perf_fd);
		return diag_fail(d, -err,
				 "cannot sample thread %d: perf_event_open: %s; run loopscope as "
				 "root, under no seccomp profile that forbids it",
				 tid, strerror(err));
	}
	pthread_mutex_lock(&pacer->lock);
	pacer->timers[index] = timer;
	pthread_mutex_unlock(&pacer->lock);
	return 0;
}

void pacer_remove(struct pacer *pacer, uint32_t index)
{
	pthread_mutex_lock(&pacer->lock);
	program_detach(pacer->program, &pacer->timers[index].hook);
	pthread_mutex_unlock(&pacer->lock);
}
