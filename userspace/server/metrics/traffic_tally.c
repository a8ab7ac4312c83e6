#include "userspace/server/metrics/traffic_tally.h"

#include "core/text.h"
#include "userspace/analysis/requests/request_health.h"

/* A loop reports what waits at least once a second, and says nothing once that is over. */
#define READING_KEPT_NS (3 * NS_PER_S)
#define READINGS_MAX 4096

const uint64_t latency_bounds_ns[LATENCY_BOUND_CNT] = {
	NS_PER_MS,	 5 * NS_PER_MS, 25 * NS_PER_MS,	  100 * NS_PER_MS, 250 * NS_PER_MS,
	500 * NS_PER_MS, NS_PER_S,	2500 * NS_PER_MS, 10 * NS_PER_S,
};

/* NULL if they are new, and there are `max_cnt` of their kind. */
static struct traffic_figures *figures_within(struct traffic_tally *tally, enum traffic_kind kind,
					      const char *class, const char *name, size_t max_cnt)
{
	struct traffic_figures wanted = { .kind = kind };
	size_t cnt = 0;

	text_copy_valid(wanted.class, sizeof(wanted.class), class ?: "");
	text_copy_valid(wanted.name, sizeof(wanted.name), name ?: "");
	array_for_each(figures, &tally->figures) {
		if (figures->kind != kind)
			continue;
		if (text_equals(figures->name, wanted.name) &&
		    text_equals(figures->class, wanted.class))
			return figures;
		cnt++;
	}
	if (cnt >= max_cnt)
		return NULL;
	*array_push(&tally->figures) = wanted;
	return &tally->figures.items[tally->figures.cnt - 1];
}

static struct traffic_figures *figures_for(struct traffic_tally *tally, enum traffic_kind kind,
					   const char *class, const char *name)
{
	size_t max_cnt = kind == TRAFFIC_ROUTE ? METRICS_ROUTES_MAX : METRICS_TARGETS_MAX;

	return figures_within(tally, kind, class, name, max_cnt)
		       ?: figures_within(tally, kind, NULL, METRICS_OTHER_LABEL, SIZE_MAX);
}

/* One of our buckets that straddles a bound goes where its middle is. Untimed calls go first. */
static void add_lengths(struct traffic_figures *figures, const struct histogram *lengths,
			uint64_t cnt)
{
	size_t bucket = 0;

	for (unsigned int i = 0; lengths && i < HISTOGRAM_BUCKET_CNT; i++) {
		if (!lengths->counts[i])
			continue;

		uint64_t middle_ns =
			(histogram_bucket_floor_ns(i) +
			 histogram_bucket_floor_ns(MIN(i + 1, HISTOGRAM_BUCKET_CNT - 1))) /
			2;

		while (bucket < LATENCY_BOUND_CNT && middle_ns > latency_bounds_ns[bucket])
			bucket++;
		figures->bucket_cnts[bucket] += lengths->counts[i];
		cnt = saturating_sub(cnt, lengths->counts[i]);
	}
	figures->bucket_cnts[0] += cnt;
}

/* Events of one time add up, since several may share a series. A later one replaces them. */
static void note_waiting(struct traffic_tally *tally, const struct traffic_figures *figures,
			 const struct event *event, uint64_t cnt)
{
	size_t index = (size_t)(figures - tally->figures.items), kept_cnt = 0;

	array_for_each(reading, &tally->waiting) {
		bool is_replaced = reading->index == index && reading->tid == event->tid &&
				   reading->time_ns != event->time_ns;

		if (!is_replaced && reading->time_ns + READING_KEPT_NS > event->time_ns)
			tally->waiting.items[kept_cnt++] = *reading;
	}
	tally->waiting.cnt = kept_cnt;
	if (cnt && kept_cnt < READINGS_MAX)
		*array_push(&tally->waiting) =
			(struct waiting_reading){ index, event->tid, event->time_ns, cnt };
}

static void accept_route(struct traffic_tally *tally, const struct event *event)
{
	const struct route_event *sums = &event->route;
	struct traffic_figures *figures =
		figures_for(tally, TRAFFIC_ROUTE, sums->method, sums->route);
	bool hangs = have_waited_too_long(
		(struct waiting_requests){ sums->overdue_cnt, sums->oldest_wait_ns }, 0);

	add_lengths(figures, sums->lengths, sums->cnt);
	figures->total_ns += sums->total_ns;
	figures->failed_cnt += sums->failed_cnt;
	note_waiting(tally, figures, event, hangs ? sums->overdue_cnt : 0);
}

static void accept_calls(struct traffic_tally *tally, const struct calls_event *sums)
{
	struct traffic_figures *figures =
		figures_for(tally, TRAFFIC_TARGET, sums->name.protocol, sums->name.target);

	add_lengths(figures, sums->lengths, sums->cnt);
	figures->total_ns += sums->total_ns;
	figures->failed_cnt += sums->failed_cnt;
}

static void accept_pool(struct traffic_tally *tally, const struct event *event)
{
	const struct pool_event *look = &event->pool;
	struct traffic_figures *figures =
		figures_for(tally, TRAFFIC_POOL, pool_kind_name(look->kind), look->target);
	uint64_t waiting_cnt = look->free_cnt ? 0 : look->waiting_cnt;

	figures->total_ns += waiting_cnt * look->duration_ns;
	note_waiting(tally, figures, event, waiting_cnt);
}

void traffic_tally_accept(struct traffic_tally *tally, const struct event *event)
{
	if (event->kind == EVENT_ROUTE)
		accept_route(tally, event);
	else if (event->kind == EVENT_CALLS && event->calls.name.role != ROLE_WAIT)
		accept_calls(tally, &event->calls);
	else if (event->kind == EVENT_POOL)
		accept_pool(tally, event);
}

traffic_figures_list traffic_tally_read(const struct traffic_tally *tally, uint64_t now_ns)
{
	traffic_figures_list list = { 0 };

	array_for_each(figures, &tally->figures)
		*array_push(&list) = *figures;
	array_for_each(reading, &tally->waiting)
		if (reading->index < list.cnt && reading->time_ns + READING_KEPT_NS > now_ns)
			list.items[reading->index].waiting_cnt += reading->cnt;
	return list;
}

void traffic_tally_release(struct traffic_tally *tally)
{
	array_free(&tally->figures);
	array_free(&tally->waiting);
}
