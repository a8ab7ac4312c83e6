/*
 * A long poll and a request that hangs look the same until one is answered. So a wait is measured
 * against the longest that the same route has ended with a good response.
 */
#include "userspace/analysis/requests/request_health.h"

#define PERIOD_NS (10 * NS_PER_S)
/* One request hangs after the first of these, and several after the second. */
#define HANG_NS (5 * NS_PER_S)
#define HANG_OF_SEVERAL_NS (3 * NS_PER_S)
#define SEVERAL_CNT 3
/* A client that leaves sooner has changed its mind; it has not timed out. */
#define TIMEOUT_MIN_NS (100 * NS_PER_MS)
/* Unless the route answers nobody. Then only clients that never waited are left out. */
#define TIMEOUT_OF_ALL_MIN_NS (5 * NS_PER_MS)
/* After this many responses, a route's usual wait is known. */
#define KNOWN_ROUTE_CNT 20

/* Bad requests are a finding from this many on, if they are also this share of all. */
struct stray_limit {
	uint64_t cnt, percent;
};

static const struct stray_limit run_limits[] = { { SEVERAL_CNT, 50 }, { 5, 5 } };
static const struct stray_limit period_limit = { 10, 20 };

static bool exceeds(struct stray_limit limit, uint64_t cnt, uint64_t all_cnt)
{
	return cnt >= limit.cnt && cnt * 100 >= all_cnt * limit.percent;
}

static bool are_more_than_strays(uint64_t cnt, uint64_t all_cnt)
{
	for (size_t i = 0; i < ARRAY_SIZE(run_limits); i++)
		if (exceeds(run_limits[i], cnt, all_cnt))
			return true;
	return false;
}

static uint64_t cnt_if_outage(const struct route_health *health, uint64_t cnt_in_period)
{
	return exceeds(period_limit, cnt_in_period, health->period.ended_cnt) ? cnt_in_period : 0;
}

static uint64_t errors_in_outages(const struct route_health *health)
{
	return health->outage_error_cnt + cnt_if_outage(health, health->period.error_cnt);
}

static uint64_t overdue_in_outages(const struct route_health *health)
{
	return health->outage_overdue_cnt + cnt_if_outage(health, health->period.overdue_cnt);
}

static void enter_period(struct route_health *health, uint64_t time_ns)
{
	/* Time goes back where a service's next recording begins. */
	if (time_ns < health->period.start_ns + PERIOD_NS &&
	    time_ns + PERIOD_NS > health->period.start_ns)
		return;
	health->outage_error_cnt = errors_in_outages(health);
	health->outage_overdue_cnt = overdue_in_outages(health);
	health->period = (__typeof__(health->period)){ .start_ns = time_ns };
}

static struct histogram *lengths_of(struct response_waits *waits)
{
	if (!waits->lengths)
		waits->lengths = must_calloc(1, sizeof(*waits->lengths));
	return waits->lengths;
}

static void add_wait(struct response_waits *waits, uint64_t wait_ns)
{
	histogram_add(lengths_of(waits), wait_ns, 1);
	waits->longest_ns = MAX(waits->longest_ns, wait_ns);
}

static void merge_waits(struct response_waits *into, const struct response_waits *from)
{
	if (from->lengths)
		histogram_merge(lengths_of(into), from->lengths);
	into->longest_ns = MAX(into->longest_ns, from->longest_ns);
}

static uint64_t count_over(const struct response_waits *waits, uint64_t limit_ns)
{
	uint64_t cnt = 0;

	for (unsigned int i = 0; waits->longest_ns > limit_ns && i < HISTOGRAM_BUCKET_CNT; i++)
		if (i + 1 == HISTOGRAM_BUCKET_CNT || histogram_bucket_floor_ns(i + 1) > limit_ns)
			cnt += waits->lengths->counts[i];
	return cnt;
}

/* Boyer and Moore's vote. */
static void vote_for_status(struct route_health *health, uint32_t status, uint64_t cnt)
{
	if (status == health->status) {
		health->status_lead += cnt;
	} else if (cnt <= health->status_lead) {
		health->status_lead -= cnt;
	} else {
		health->status = status;
		health->status_lead = cnt - health->status_lead;
	}
}

static bool is_error(const struct request_event *request)
{
	return status_is_failure(request->status) || request->outcome == REQUEST_THREW ||
	       request->dropped_by_server;
}

bool request_was_abandoned(const struct request_event *request)
{
	return request->outcome == REQUEST_ABORTED && !request->status && !is_error(request);
}

/* A trace that is no HTTP request may be a job that runs for hours. */
static bool is_still_waiting(const struct request_event *request)
{
	return request->outcome == REQUEST_UNFINISHED && !request->status && request->name.method;
}

bool request_shows_trouble(const struct request_event *request)
{
	return is_error(request) || request_was_abandoned(request) || is_still_waiting(request);
}

/* Recordings of the first release have no `excused_ns`, but they have the breakdown. */
static uint64_t wait_of(const struct request_event *request)
{
	const uint64_t *parts_ns = request->breakdown_ns;

	return saturating_sub(request->duration_ns, request->excused_ns
							    ?: parts_ns[REQUEST_BEHIND] +
								       parts_ns[REQUEST_OWN] +
								       parts_ns[REQUEST_GC]);
}

void route_health_add_sums(struct route_health *health, uint64_t time_ns,
			   const struct route_event *sums)
{
	enter_period(health, time_ns);
	health->ended_cnt += sums->cnt;
	health->failed_cnt += sums->failed_cnt;
	health->period.ended_cnt += sums->cnt;
	health->usual_wait_ns = MAX(health->usual_wait_ns, sums->usual_wait_ns);
}

void route_health_add_request(struct route_health *health, uint64_t time_ns,
			      const struct request_event *request)
{
	uint64_t wait_ns = wait_of(request);

	enter_period(health, time_ns);
	if (is_error(request)) {
		health->error_cnt++;
		health->period.error_cnt++;
		vote_for_status(health, status_is_failure(request->status) ? request->status : 0,
				1);
	} else if (request_was_abandoned(request)) {
		add_wait(&health->abandoned, wait_ns);
		/* By what is usual now: the answers that end an outage have waited long too. */
		health->period.overdue_cnt +=
			health->ended_cnt >= health->failed_cnt + KNOWN_ROUTE_CNT &&
			wait_ns > MAX(overdue_wait_ns(health->usual_wait_ns), TIMEOUT_MIN_NS);
	} else if (is_still_waiting(request)) {
		add_wait(&health->unfinished, wait_ns);
	} else if (request->status) {
		health->usual_wait_ns = MAX(health->usual_wait_ns, wait_ns);
	}
}

void route_health_merge(struct route_health *into, const struct route_health *from)
{
	into->ended_cnt += from->ended_cnt;
	into->failed_cnt += from->failed_cnt;
	into->usual_wait_ns = MAX(into->usual_wait_ns, from->usual_wait_ns);
	into->error_cnt += from->error_cnt;
	vote_for_status(into, from->status, from->status_lead);
	merge_waits(&into->abandoned, &from->abandoned);
	merge_waits(&into->unfinished, &from->unfinished);
	into->waiting.cnt += from->waiting.cnt;
	into->waiting.oldest_ns = MAX(into->waiting.oldest_ns, from->waiting.oldest_ns);
	into->outage_error_cnt += errors_in_outages(from);
	into->outage_overdue_cnt += overdue_in_outages(from);
}

static bool judge_failing(const struct route_health *health, struct route_finding *out)
{
	if (!errors_in_outages(health) &&
	    !are_more_than_strays(health->error_cnt, health->ended_cnt))
		return false;
	/* A request comes up to a second apart from its sums, so a period may have more of them. */
	*out = (struct route_finding){ ROUTE_FAILING, .cnt = health->error_cnt,
				       .all_cnt = MAX(health->ended_cnt, health->error_cnt),
				       .status = health->status,
				       .statuses_differ = health->status_lead < health->error_cnt };
	return true;
}

bool have_waited_too_long(struct waiting_requests waiting, uint64_t overdue_ns)
{
	return waiting.cnt && waiting.oldest_ns > overdue_ns &&
	       waiting.oldest_ns >= (waiting.cnt >= SEVERAL_CNT ? HANG_OF_SEVERAL_NS : HANG_NS);
}

static bool judge_hanging(const struct route_health *health, struct route_finding *out)
{
	uint64_t overdue_ns = overdue_wait_ns(health->usual_wait_ns);
	uint64_t timeout_min_ns =
		health->failed_cnt >= health->ended_cnt ? TIMEOUT_OF_ALL_MIN_NS : TIMEOUT_MIN_NS;
	const struct response_waits *abandoned = &health->abandoned;
	struct waiting_requests open = {
		health->waiting.cnt + count_over(&health->unfinished, overdue_ns),
		MAX(health->waiting.oldest_ns, health->unfinished.longest_ns)
	};
	struct waiting_requests left = { MAX(count_over(abandoned,
							MAX(health->usual_wait_ns, timeout_min_ns)),
					     overdue_in_outages(health)),
					 abandoned->longest_ns };

	if (open.oldest_ns <= overdue_ns)
		open = (struct waiting_requests){ 0 };
	if (!have_waited_too_long(open, overdue_ns) && !have_waited_too_long(left, overdue_ns) &&
	    !overdue_in_outages(health) && !are_more_than_strays(left.cnt, health->ended_cnt))
		return false;
	*out = (struct route_finding){
		ROUTE_HANGING,
		.cnt = open.cnt + left.cnt,
		.all_cnt = MAX(health->ended_cnt, left.cnt) + open.cnt,
		.abandoned_cnt = left.cnt,
		.oldest_ns = MAX(open.oldest_ns, left.cnt ? left.oldest_ns : 0),
		.answered_cnt = saturating_sub(health->ended_cnt, health->failed_cnt)
	};
	return true;
}

bool route_health_judge(const struct route_health *health, enum route_finding_kind kind,
			struct route_finding *out)
{
	return kind == ROUTE_FAILING ? judge_failing(health, out) : judge_hanging(health, out);
}

void route_health_release(struct route_health *health)
{
	free(health->abandoned.lengths);
	free(health->unfinished.lengths);
}
