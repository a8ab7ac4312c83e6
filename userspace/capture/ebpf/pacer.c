#include "userspace/capture/ebpf/pacer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/capture/short_slice.h"

/* None is a round number, so that ticks do not keep step with an application's timers. */
#define SATURATED_PERIOD_NS 49999000
#define LONG_WATCHED_PERIOD_NS 99991000
#define BUSY_PERIOD_NS 9973000
#define QUIET_PERIOD_NS 2503000
#define BURST_PERIOD_NS 997000
#define LONG_STALL_PERIOD_NS 2503000
#define STUCK_PERIOD_NS 4001000

/* Below this utilisation, faster ticks still come to no more than 100 a second. */
#define QUIET_PERCENT 25
#define SATURATED_PERCENT 90
/* By then a saturated loop's profile has over a thousand samples. */
#define LONG_WATCHED_NS (60 * NS_PER_S)
/* A tick may cost 30 µs in a virtual machine, so a burst ends once it has dozens of stacks. */
#define BURST_NS (50 * NS_PER_MS)
/* A loop that stalls all the time gets two whole bursts a second, after its first forty. */
#define BURST_INTERVAL_NS (500 * NS_PER_MS)
#define BURST_CREDIT_NS (40 * BURST_INTERVAL_NS)
/* A thread that has been off CPU for this long asks for its timer again when it runs. */
#define RESTING_NS (20 * NS_PER_MS)
/* A stall this old has been sampled enough. */
#define STUCK_AGE_NS (2 * NS_PER_S)
#define ROUND_MS 250
/* The share of time that bursts may take in turns that end before they are stalls. */
#define FUTILE_BURST_PERCENT 2
#define BURST_AFTER_MIN_NS (2 * NS_PER_MS)
#define TICKLESS_CPUS_PATH "/sys/devices/system/cpu/nohz_full"
#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
/* The kernel counts samples between two of its own ticks, and throttles on reaching the limit. */
#define RATE_LIMIT_MARGIN 3

/* A perf event that only interrupts: on_tick() runs for every timer. */
struct timer {
	int fd;
	uint64_t period_ns; /* 0: none */
};

struct paced_thread {
	volatile struct thread_slot *slot;
	pid_t tid;
	struct timer timer; /* only where the kernel's tick will not do */
	uint64_t idle_ns, futile_burst_ns; /* at the last round */
	uint64_t saturated_ns;
	uint64_t burst_budget_ns, bursting_turn;
};

struct paced_cpu {
	struct timer timer;
	uint64_t wanted_ns;
};

struct pacer {
	struct program *program;
	uint64_t threshold_ns, fixed_period_ns;
	bool follows_requests; /* their breakdowns come from samples, also at saturation */
	uint64_t shortest_period_ns;
	uint64_t kernel_tick_ns; /* 0 if it cannot be relied on */
	uint64_t burst_end_ns; /* the earliest; 0 if none is going on */
	struct ring_buffer *requests;
	int stop_fd;
	pthread_t thread;
	bool running;
	struct paced_cpu *cpus;
	int cpu_cnt;
	pthread_mutex_t lock; /* guards the threads */
	ARRAY_OF(struct paced_thread) threads;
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

/* The tick is no hrtimer where those are off, and stops under a task that has a tickless CPU. */
static uint64_t read_kernel_tick(void)
{
	char *tickless = file_read_at(AT_FDCWD, TICKLESS_CPUS_PATH, KIB, NULL);
	bool has_tickless = tickless && strpbrk(tickless, "0123456789");
	struct timespec fine, coarse;

	free(tickless);
	if (has_tickless || clock_getres(CLOCK_MONOTONIC, &fine) || fine.tv_nsec != 1 ||
	    clock_getres(CLOCK_MONOTONIC_COARSE, &coarse))
		return 0;
	return (uint64_t)coarse.tv_nsec;
}

/*
 * On a thread or on a CPU; the other is -1. While any thread of the host has a perf event, every
 * context switch costs more, so those are the last resort. False with errno set.
 */
static bool set_timer(struct timer *timer, pid_t tid, int cpu, uint64_t period_ns)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = period_ns };

	if (period_ns == timer->period_ns)
		return true;
	if (!period_ns)
		close(timer->fd);
	else if (!timer->period_ns)
		timer->fd = (int)syscall(SYS_perf_event_open, &clock, tid, cpu, -1,
					 PERF_FLAG_FD_CLOEXEC);
	else if (ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &period_ns))
		return false;
	timer->period_ns = timer->fd < 0 ? 0 : period_ns;
	return timer->fd >= 0;
}

int pacer_try_timer(void)
{
	struct timer timer = { 0 };

	if (!set_timer(&timer, -1, sched_getcpu(), NS_PER_S))
		return errno;
	set_timer(&timer, -1, -1, 0);
	return 0;
}

static uint64_t allowed_period(const struct pacer *pacer, uint64_t period_ns)
{
	return MAX(pacer->fixed_period_ns ?: period_ns, pacer->shortest_period_ns);
}

static bool has_burst_left(const struct paced_thread *thread, uint64_t now_ns)
{
	return thread->burst_budget_ns <= now_ns + BURST_CREDIT_NS;
}

static uint64_t long_turn_period(struct pacer *pacer, struct paced_thread *thread, uint64_t now_ns)
{
	const volatile struct thread_slot *slot = thread->slot;
	uint64_t start_ns = slot->totals.start_ns ?: now_ns;
	uint64_t burst_end_ns = start_ns + slot->settings.burst_after_ns + BURST_NS;

	if (!has_burst_left(thread, now_ns))
		return STUCK_PERIOD_NS;
	if (!slot->wants_burst)
		return BURST_PERIOD_NS;
	if (now_ns < burst_end_ns) {
		pacer->burst_end_ns = MIN(pacer->burst_end_ns ?: burst_end_ns, burst_end_ns);
		thread->bursting_turn = slot->turn;
		return BURST_PERIOD_NS;
	}
	if (thread->bursting_turn == slot->turn)
		thread->burst_budget_ns = MAX(thread->burst_budget_ns, now_ns) + BURST_INTERVAL_NS;
	thread->bursting_turn = UINT64_MAX;
	return now_ns > start_ns + pacer->threshold_ns + STUCK_AGE_NS ? STUCK_PERIOD_NS
								      : LONG_STALL_PERIOD_NS;
}

static bool pace_thread(struct pacer *pacer, struct paced_thread *thread, uint64_t now_ns)
{
	volatile struct thread_slot *slot = thread->slot;
	uint64_t period_ns = allowed_period(pacer, long_turn_period(pacer, thread, now_ns));
	bool has_own_timer = pacer->fixed_period_ns || !pacer->kernel_tick_ns;
	int cpu = slot->timer_cpu;

	slot->settings.burst_period_ns = period_ns;
	slot->settings.bursts_need_timer = has_own_timer || period_ns < pacer->kernel_tick_ns ||
					   has_burst_left(thread, now_ns);
	if (has_own_timer)
		return set_timer(&thread->timer, thread->tid, -1,
				 slot->wants_burst ? period_ns
						   : MIN(slot->settings.period_ns, BUSY_PERIOD_NS));
	if (cpu < 0 || cpu >= pacer->cpu_cnt || period_ns >= pacer->kernel_tick_ns)
		return true;
	if (slot->phase != PHASE_ON_CPU && now_ns >= slot->off_since_ns + RESTING_NS)
		slot->timer_cpu = NO_CPU;
	else
		pacer->cpus[cpu].wanted_ns =
			MIN(pacer->cpus[cpu].wanted_ns ?: period_ns, period_ns);
	return true;
}

/* A CPU whose timer cannot be started still has the kernel's tick. */
static void set_timers(struct pacer *pacer)
{
	uint64_t now_ns = clock_now_ns();

	pacer->burst_end_ns = 0;
	array_for_each(thread, &pacer->threads)
		pace_thread(pacer, thread, now_ns);
	for (int cpu = 0; cpu < pacer->cpu_cnt; cpu++) {
		set_timer(&pacer->cpus[cpu].timer, -1, cpu, pacer->cpus[cpu].wanted_ns);
		pacer->cpus[cpu].wanted_ns = 0;
	}
}

/* A request only wakes the pacer, which then reads the slots. */
static int on_request(void *context, void *request, size_t sz)
{
	(void)context, (void)request, (void)sz;
	return 0;
}

static uint64_t earliest_burst_ns(const struct pacer *pacer)
{
	return MAX(pacer->threshold_ns / 10, BURST_AFTER_MIN_NS);
}

/* Samples are spent where the loop has slack. */
static uint64_t ordinary_period(const struct pacer *pacer, struct paced_thread *thread,
				uint64_t elapsed_ns)
{
	uint64_t idle_ns =
		saturating_sub(slot_idle_ns(thread->slot, clock_now_ns()), thread->idle_ns);
	uint64_t busy_percent = saturating_sub(elapsed_ns, idle_ns) * 100 / elapsed_ns;

	thread->idle_ns += idle_ns;
	thread->slot->settings.is_saturated = busy_percent >= SATURATED_PERCENT;
	if (busy_percent < SATURATED_PERCENT || pacer->follows_requests)
		return busy_percent < QUIET_PERCENT ? QUIET_PERIOD_NS : BUSY_PERIOD_NS;
	thread->saturated_ns += elapsed_ns;
	return thread->saturated_ns < LONG_WATCHED_NS ? SATURATED_PERIOD_NS
						      : LONG_WATCHED_PERIOD_NS;
}

/* On a saturated server, long turns are ordinary: the burst then waits for a longer one. */
static void adapt(struct pacer *pacer, struct paced_thread *thread, uint64_t elapsed_ns)
{
	volatile struct thread_slot *slot = thread->slot;
	uint64_t futile_ns = slot->futile_burst_ns, after_ns = slot->settings.burst_after_ns;

	if ((futile_ns - thread->futile_burst_ns) * 100 > elapsed_ns * FUTILE_BURST_PERCENT)
		after_ns = MIN(after_ns * 2, pacer->threshold_ns * 2 / 5);
	else if (futile_ns == thread->futile_burst_ns)
		after_ns -= after_ns / 8;
	thread->futile_burst_ns = futile_ns;
	slot->settings.burst_after_ns = MAX(after_ns, earliest_burst_ns(pacer));
	slot->settings.period_ns =
		allowed_period(pacer, ordinary_period(pacer, thread, elapsed_ns));
}

static int pause_ms(const struct pacer *pacer)
{
	uint64_t left_ns = saturating_sub(pacer->burst_end_ns, clock_now_ns());

	return pacer->burst_end_ns ? (int)MIN(left_ns / NS_PER_MS + 1, ROUND_MS) : ROUND_MS;
}

static bool has_timers(const struct pacer *pacer)
{
	for (int cpu = 0; cpu < pacer->cpu_cnt; cpu++)
		if (pacer->cpus[cpu].timer.period_ns)
			return true;
	return pacer->fixed_period_ns || !pacer->kernel_tick_ns;
}

static void *pace(void *context)
{
	struct pacer *pacer = context;
	struct pollfd inputs[] = { { pacer->stop_fd, POLLIN, 0 },
				   { ring_buffer__epoll_fd(pacer->requests), POLLIN, 0 } };
	uint64_t round_ns = clock_now_ns(), limit_read_ns = round_ns;
	int next_ms = ROUND_MS;

	ask_for_short_slice();
	while (poll(inputs, ARRAY_SIZE(inputs), next_ms) < 0 || !inputs[0].revents) {
		uint64_t now_ns = clock_now_ns();

		pthread_mutex_lock(&pacer->lock);
		ring_buffer__consume(pacer->requests);
		if (now_ns >= limit_read_ns + ROUND_MS * NS_PER_MS &&
		    (inputs[1].revents || has_timers(pacer))) {
			pacer->shortest_period_ns = read_shortest_period();
			limit_read_ns = now_ns;
		}
		if (now_ns >= round_ns + ROUND_MS * NS_PER_MS) {
			array_for_each(thread, &pacer->threads)
				adapt(pacer, thread, now_ns - round_ns);
			round_ns = now_ns;
		}
		set_timers(pacer);
		next_ms = pause_ms(pacer);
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
	pacer->follows_requests = options->requests.wanted;
	pacer->kernel_tick_ns = read_kernel_tick();
	pacer->cpu_cnt = get_nprocs_conf();
	pacer->cpus = must_calloc((size_t)pacer->cpu_cnt, sizeof(*pacer->cpus));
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
	set_timers(pacer);
	free(pacer->cpus);
	array_free(&pacer->threads);
	ring_buffer__free(pacer->requests);
	file_close(pacer->stop_fd);
	pthread_mutex_destroy(&pacer->lock);
	free(pacer);
}

int pacer_add(struct pacer *pacer, uint32_t index, pid_t tid, struct diag *d)
{
	struct thread_slot *slot = program_slot(pacer->program, index);
	struct paced_thread thread = { .slot = slot, .tid = tid };

	pthread_mutex_lock(&pacer->lock);
	/* The turn that is open may be a stall that began long ago. */
	slot->wants_burst = true;
	slot->timer_cpu = NO_CPU;
	slot->settings.burst_after_ns = earliest_burst_ns(pacer);
	slot->settings.period_ns = allowed_period(pacer, QUIET_PERIOD_NS);

	int err = pace_thread(pacer, &thread, clock_now_ns()) ? 0 : errno == EACCES ? EPERM : errno;

	if (!err)
		*array_push(&pacer->threads) = thread;
	pthread_mutex_unlock(&pacer->lock);
	return err ? diag_fail(d, -err,
			       "cannot sample thread %d: perf_event_open: %s; run loopscope as "
			       "root, under no seccomp profile that forbids it",
			       tid, strerror(err))
		   : 0;
}

void pacer_remove(struct pacer *pacer, uint32_t index)
{
	pthread_mutex_lock(&pacer->lock);
	array_for_each(thread, &pacer->threads) {
		if (thread->slot->index != index)
			continue;
		set_timer(&thread->timer, thread->tid, -1, 0);
		*thread = pacer->threads.items[--pacer->threads.cnt];
	}
	pthread_mutex_unlock(&pacer->lock);
}
