#include "userspace/analysis/timeline/lanes.h"

#include <math.h>

#include "core/clock.h"
#include "core/hash.h"
#include "core/throttling.h"

#define FIRST_STEP_NS (50 * NS_PER_MS)
#define STEPS_MAX 4096
#define LANES_MAX 192
/* The rest are kept for main loops and processes, whose first fault or wait may come late. */
#define LANES_BEFORE_WORKERS_STOP 128
#define METERS_MAX 4096

#define PERCENT "%", 100, false
#define PER_SECOND(unit) unit "/s", NS_PER_S, false

const struct lane_kind lane_kinds[LANE_METRIC_CNT] = {
	[LANE_BUSY] = { "Loop busy", PERCENT, false },
	[LANE_LONGEST_TURN] = { "Longest turn", "ms", 1.0 / NS_PER_MS, true, false },
	[LANE_GC] = { "Time in GC", PERCENT, true },
	[LANE_HEAP] = { "Heap used", "B", 1, true, true },
	[LANE_ALLOCATION] = { "Allocation", PER_SECOND("B"), true },
	[LANE_CPU] = { "CPU", PERCENT, false },
	[LANE_RUN_QUEUE] = { "Run queue", PERCENT, false },
	[LANE_THROTTLED] = { "Throttled", PERCENT, false },
	[LANE_IO_WAIT] = { "I/O wait", PERCENT, false },
	[LANE_IO_SLEEP] = { "Blocked on I/O", PERCENT, false },
	[LANE_LOCK_SLEEP] = { "Lock wait", PERCENT, false },
	[LANE_MINOR_FAULTS] = { "Minor faults", PER_SECOND(""), false },
	[LANE_MAJOR_FAULTS] = { "Major faults", PER_SECOND(""), false },
	[LANE_READ] = { "Storage reads", PER_SECOND("B"), false },
	[LANE_WRITTEN] = { "Storage writes", PER_SECOND("B"), false },
	[LANE_RSS] = { "RSS", "B", 1, true, false },
};

struct meter_key {
	enum event_kind kind;
	struct lane_owner owner;
};

/* The last reading of one source, which turns the next into a difference. */
struct lane_meter {
	UT_hash_handle hh;
	struct meter_key key;
	uint64_t first_ns, last_ns;
	uint64_t totals[LANE_METRIC_CNT];
	struct throttle_meter throttle;
};

struct lane_reading {
	enum lane_metric metric;
	uint64_t value;
	bool is_total; /* since some time before the run; else it is of this reading alone */
};

void lanes_release(struct lanes *lanes)
{
	array_for_each(lane, &lanes->list)
		array_free(&lane->steps);
	array_free(&lanes->list);
	hash_free_all(lanes->meters, free);
}

uint64_t lanes_step_ns(const struct lanes *lanes)
{
	return FIRST_STEP_NS << lanes->doublings;
}

static size_t step_at(const struct lanes *lanes, uint64_t time_ns)
{
	return saturating_sub(time_ns, lanes->start_ns) / lanes_step_ns(lanes);
}

static uint64_t overlap_ns(const struct lanes *lanes, size_t step, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t start_ns = lanes->start_ns + step * lanes_step_ns(lanes);

	return saturating_sub(MIN(to_ns, start_ns + lanes_step_ns(lanes)), MAX(from_ns, start_ns));
}

static float combine(const struct resource_lane *lane, float a, float b)
{
	return lane_kinds[lane->metric].is_peak ? MAX(a, b) : a + b;
}

static void double_step(struct lanes *lanes)
{
	lanes->doublings++;
	array_for_each(lane, &lanes->list) {
		float *steps = lane->steps.items;

		for (size_t i = 0; i < lane->steps.cnt; i++)
			steps[i / 2] = i % 2 ? combine(lane, steps[i / 2], steps[i]) : steps[i];
		lane->steps.cnt = (lane->steps.cnt + 1) / 2;
	}
}

static void spread(struct lanes *lanes, struct resource_lane *lane, uint64_t from_ns,
		   uint64_t to_ns, uint64_t amount)
{
	while (step_at(lanes, to_ns) >= STEPS_MAX)
		double_step(lanes);

	size_t last = step_at(lanes, to_ns - 1);

	while (lane->steps.cnt <= last)
		*array_push(&lane->steps) = 0;
	for (size_t i = step_at(lanes, from_ns); i <= last; i++) {
		double part = lane_kinds[lane->metric].is_peak
				      ? 1
				      : (double)overlap_ns(lanes, i, from_ns, to_ns) /
						(double)(to_ns - from_ns);

		lane->steps.items[i] =
			combine(lane, lane->steps.items[i], (float)(part * (double)amount));
	}
	lane->until_ns = MAX(lane->until_ns, to_ns);
}

static struct resource_lane *find_lane(const struct lanes *lanes, enum lane_metric metric,
				       const struct lane_owner *owner)
{
	array_for_each(lane, &lanes->list)
		if (lane->metric == metric && !memcmp(&lane->owner, owner, sizeof(*owner)))
			return lane;
	return NULL;
}

/* `draft` says which lane, and since when it was measured. */
static void add(struct lanes *lanes, const struct resource_lane *draft, uint64_t from_ns,
		uint64_t to_ns, uint64_t amount)
{
	struct resource_lane *lane = find_lane(lanes, draft->metric, &draft->owner);

	if (!lane && amount) {
		bool of_worker = draft->owner.tid && draft->owner.tid != draft->owner.pid;

		if (lanes->list.cnt >= (of_worker ? LANES_BEFORE_WORKERS_STOP : LANES_MAX)) {
			lanes->is_full = true;
		} else {
			lane = array_push(&lanes->list);
			*lane = *draft;
		}
	}
	if (lane && to_ns > from_ns)
		spread(lanes, lane, from_ns, to_ns, amount);
}

static struct lane_meter *meter_of(struct lanes *lanes, const struct meter_key *key)
{
	struct lane_meter *meter;

	HASH_FIND(hh, lanes->meters, key, sizeof(*key), meter);
	if (meter)
		return meter;
	/* Threads come and go. Those still there lose one reading. */
	if (HASH_COUNT(lanes->meters) == METERS_MAX)
		hash_free_all(lanes->meters, free);
	meter = must_calloc(1, sizeof(*meter));
	meter->key = *key;
	HASH_ADD(hh, lanes->meters, key, sizeof(*key), meter);
	return meter;
}

static void add_readings(struct lanes *lanes, const struct event *event, struct lane_owner owner,
			 const struct lane_reading *readings, size_t cnt)
{
	struct lane_meter *meter = meter_of(
		lanes, &(struct meter_key){ event->kind,
					    { owner.source, event->pid, event->tid, owner.role } });
	uint64_t held_ns = 0;
	bool follows_on = owner.source == SOURCE_CGROUP
				  ? throttle_meter_read(&meter->throttle, event, &held_ns)
				  : meter->first_ns != 0;

	for (const struct lane_reading *reading = readings; reading < readings + cnt; reading++) {
		struct resource_lane draft = { reading->metric, owner,
					       .since_ns = meter->first_ns };
		uint64_t *total = &meter->totals[reading->metric], amount = reading->value;

		if (reading->is_total) {
			/* V8's counter reads as 0 while it is unknown. */
			amount = *total || event->kind == EVENT_COUNTER
					 ? saturating_sub(reading->value, *total)
					 : 0;
			*total = reading->value;
		}
		if (follows_on)
			add(lanes, &draft, meter->last_ns, event->time_ns,
			    reading->metric == LANE_THROTTLED ? held_ns : amount);
	}
	if (!meter->first_ns)
		meter->first_ns = event->time_ns;
	meter->last_ns = event->time_ns;
}

static struct lane_owner loop_owner(const struct event *event)
{
	return (struct lane_owner){ SOURCE_THREAD, event->pid, event->tid, THREAD_OTHER };
}

static void add_counter(struct lanes *lanes, const struct event *event, bool of_loop)
{
	const struct counter_event *counter = &event->counter;
	const struct lane_owner owner = { counter->source, event->pid, 0, counter->role };
	const struct lane_reading readings[] = {
		{ LANE_CPU, counter->cpu_ns / MAX(counter->cpu_cnt, 1), true },
		{ LANE_RUN_QUEUE, counter->run_queue_ns, true },
		{ LANE_THROTTLED, 0, false }, /* its meter gives the amount */
		{ LANE_IO_WAIT, counter->io_wait_ns / MAX(counter->cpu_cnt, 1), true },
		{ LANE_MINOR_FAULTS, counter->minor_faults, true },
		{ LANE_MAJOR_FAULTS, counter->major_faults, true },
		{ LANE_READ, counter->read_bytes, true },
		{ LANE_WRITTEN, counter->written_bytes, true },
		{ LANE_RSS, counter->rss_bytes, false },
	};

	add_readings(lanes, event, of_loop ? loop_owner(event) : owner, readings,
		     ARRAY_SIZE(readings));
}

void lanes_add_reading(struct lanes *lanes, const struct event *event, bool of_loop)
{
	if (event->kind == EVENT_COUNTER) {
		add_counter(lanes, event, of_loop);
	} else if (event->kind == EVENT_HEAP) {
		const struct lane_reading readings[] = {
			{ LANE_HEAP, event->heap.used_bytes, false },
			{ LANE_ALLOCATION, event->heap.allocated_bytes, true },
		};

		add_readings(lanes, event, loop_owner(event), readings, ARRAY_SIZE(readings));
	} else {
		/* The zeroes say that the loop is still watched, so no pause means none. */
		const struct lane_reading readings[] = {
			{ LANE_BUSY, event->interval.busy_ns, false },
			{ LANE_LONGEST_TURN, event->interval.longest_ns, false },
			{ LANE_GC, 0, false },
			{ LANE_IO_SLEEP, 0, false },
			{ LANE_LOCK_SLEEP, 0, false },
		};

		add_readings(lanes, event, loop_owner(event), readings, ARRAY_SIZE(readings));
	}
}

void lanes_add_time(struct lanes *lanes, enum lane_metric metric, const struct event *event,
		    uint64_t duration_ns)
{
	struct resource_lane draft = { metric, loop_owner(event), .since_ns = lanes->start_ns };

	add(lanes, &draft, saturating_sub(event->time_ns, duration_ns), event->time_ns,
	    duration_ns);
}

double lanes_value(const struct lanes *lanes, const struct resource_lane *lane, size_t step)
{
	const struct lane_kind *kind = &lane_kinds[lane->metric];
	uint64_t measured_ns = overlap_ns(lanes, step, lane->since_ns, lane->until_ns);

	if (!measured_ns || step >= lane->steps.cnt)
		return NAN;
	return kind->scale * lane->steps.items[step] / (kind->is_peak ? 1 : (double)measured_ns);
}
