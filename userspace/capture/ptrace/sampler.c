#include "userspace/capture/ptrace/sampler.h"

#include <errno.h>

#include "core/clock.h"
#include "userspace/capture/ptrace/tick.h"

/* For a saturated loop. One that is less busy gets as many stacks a second, closer together. */
#define BUSY_PERIOD_NS (14 * NS_PER_MS)
#define UTILIZATION_SPAN_NS (500 * NS_PER_MS)
/* In a long turn, the period grows with its age. */
#define BURST_PERIOD_MIN_NS NS_PER_MS
#define BURST_PERIOD_MAX_NS (5 * NS_PER_MS)
#define BURST_PERIODS_IN_AGE 32
/* Bursts of samples in turns that are not stalls get one stack in this time ... */
#define FUTILE_STACK_COST_NS (50 * NS_PER_MS)
/* ... and are delayed once they are this far over that budget. */
#define FUTILE_DEBT_MAX_NS NS_PER_S
/* Ticks cannot sample kernel code. After one lands there, a few stops keep the profile unbiased. */
#define STOPS_AFTER_KERNEL_TICK 3
/* A thread that only ever runs for moments is missed by every tick. */
#define MISSED_TICKS_MAX 4
/* A stop lasts this long only if the tracer lost its CPU, to other load or to a quota. */
#define LONG_HOLD_NS NS_PER_MS
#define SPARED_FOR_EACH_HELD 10
#define SPARED_MAX_NS NS_PER_S

struct sampler {
	const struct process *process;
	pid_t tid;
	uint64_t threshold_ns;
	struct ticker *ticker; /* NULL if not allowed */
	unsigned int stops_owed, missed_tick_cnt;
	double utilization;
	uint64_t burst_stack_cnt; /* in this turn */
	uint64_t futile_debt_ns;
	uint64_t spared_until_ns;
	repeated_reads repeated;
};

struct sampler *sampler_new(const struct watched_loop *loop, uint64_t threshold_ns)
{
	struct sampler sampler = { loop_process(loop), loop->tid, threshold_ns,
				   .ticker = ticker_open(loop->tid), .utilization = 0.5 };

	return must_copy(&sampler, sizeof(sampler));
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	ticker_free(sampler->ticker);
	array_free(&sampler->repeated);
	free(sampler);
}

void sampler_note_time(struct sampler *sampler, uint64_t passed_ns, uint64_t busy_ns)
{
	sampler->utilization = (sampler->utilization * UTILIZATION_SPAN_NS + (double)busy_ns) /
			       (double)(UTILIZATION_SPAN_NS + passed_ns);
	sampler->futile_debt_ns = saturating_sub(sampler->futile_debt_ns, passed_ns);
}

void sampler_note_turn_end(struct sampler *sampler, bool was_stall)
{
	uint64_t cost_ns = was_stall ? 0 : sampler->burst_stack_cnt * FUTILE_STACK_COST_NS;

	sampler->futile_debt_ns = MIN(sampler->futile_debt_ns + cost_ns, 2 * FUTILE_DEBT_MAX_NS);
	sampler->burst_stack_cnt = 0;
}

bool sampler_is_bursting(const struct sampler *sampler, uint64_t age_ns)
{
	return age_ns >=
	       sampler->threshold_ns / (sampler->futile_debt_ns > FUTILE_DEBT_MAX_NS ? 2 : 8);
}

uint64_t sampler_period_ns(const struct sampler *sampler, uint64_t age_ns)
{
	uint64_t period_ns = sampler_is_bursting(sampler, age_ns)
				     ? MIN(age_ns / BURST_PERIODS_IN_AGE, BURST_PERIOD_MAX_NS)
				     : (uint64_t)(sampler->utilization * BUSY_PERIOD_NS);

	return MAX(period_ns, BURST_PERIOD_MIN_NS);
}

int sampler_take(struct sampler *sampler, const struct capture_subject *subject, uint64_t age_ns,
		 struct capture *out, struct job_copy *job, uint64_t *stopped_ns, struct diag *d)
{
	bool may_stop = clock_now_ns() >= sampler->spared_until_ns;

	*stopped_ns = 0;
	sampler->burst_stack_cnt += sampler_is_bursting(sampler, age_ns);
	if (sampler->stops_owed && may_stop) {
		sampler->stops_owed--;
	} else if (sampler->ticker) {
		struct thread_image image = { sampler->process, subject, .capture = out,
					      .job = job };

		switch (ticker_copy(sampler->ticker, &image)) {
		case TICK_TAKEN:
			sampler->missed_tick_cnt = 0;
			image_walk(&image);
			return 0;
		case TICK_OFF_CPU:
			if (++sampler->missed_tick_cnt % MISSED_TICKS_MAX)
				return -EAGAIN;
			break;
		case TICK_IN_KERNEL:
			sampler->stops_owed = STOPS_AFTER_KERNEL_TICK;
			break;
		case TICK_UNCLEAR:
			break;
		}
	}
	return may_stop ? snapshot_thread(sampler->process, sampler->tid, subject,
					  &sampler->repeated, out, job, stopped_ns, d)
			: -EAGAIN;
}

void sampler_note_hold(struct sampler *sampler, uint64_t held_ns)
{
	if (held_ns >= LONG_HOLD_NS)
		sampler->spared_until_ns =
			clock_now_ns() + MIN(held_ns * SPARED_FOR_EACH_HELD, SPARED_MAX_NS);
}
