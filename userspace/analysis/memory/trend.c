#include "userspace/analysis/memory/trend.h"

#include <math.h>
#include <string.h>

#include "userspace/analysis/report.h"

#define POINTS_MAX 128
/* A floor is kept as readily as this many other readings. */
#define FLOOR_WORTH 4
/* Keeps sums of a forged recording's figures within an integer. */
#define BYTES_MAX (UINT64_C(1) << 46)

/* Fewer could not show that it is steady. */
#define STEPS_MIN 4
#define EAGER_SPAN_MIN_NS (3 * NS_PER_S)
#define SPAN_MIN_NS (5 * NS_PER_S)
/* Growth that began during a run must have lasted half of the run, or this long. */
#define LASTING_SPAN_NS (60 * NS_PER_S)
/* Growth that would take longer than this to reach the limit is no fault. */
#define HARMLESS_AFTER_S (7 * 24 * 3600.0)
/* With this many times the needed gain, it does not matter how long ago the last floor was. */
#define AMPLE_GAINS 4
#define GAIN_PER_FALL 4
/* V8 lets a heap grow to at most this many times what a collection left. */
#define TOOTH_GROWTH_MAX 4

/* Parts of the mean pace. Growth may speed up more readily than it may slow down. */
#define EARLY_PACE_MIN 0.25
#define LATE_PACE_MIN 0.5
/* From the first third of the time to the last. */
#define SLOWING_MAX 2.5

/* The longer the time, the less of a gain can be warming up. */
static const struct {
	uint64_t under_ns, bytes;
} needed_gains[] = {
	{ 30 * NS_PER_S, 64 * MIB },
	{ 300 * NS_PER_S, 48 * MIB },
	{ UINT64_MAX, 32 * MIB },
};

/* Drops the point that leaves the smallest gap for its age. */
static void thin(struct trend *trend)
{
	struct trend_point *points = trend->points.items;
	size_t last = trend->points.cnt - 1, least = 1;
	double least_worth = INFINITY;

	for (size_t i = 1; i + 2 < last; i++) {
		double worth = (double)(points[i + 1].time_ns - points[i - 1].time_ns) /
			       (double)(points[last].time_ns - points[i].time_ns + NS_PER_S) *
			       (points[i].is_floor ? FLOOR_WORTH : 1);

		if (worth < least_worth) {
			least_worth = worth;
			least = i;
		}
	}
	memmove(points + least, points + least + 1, (last - least) * sizeof(*points));
	trend->points.cnt--;
}

void trend_add(struct trend *trend, uint64_t time_ns, uint64_t bytes, bool is_floor)
{
	struct trend_point point = { time_ns, MIN(bytes, BYTES_MAX), 0, is_floor };

	if (trend->points.cnt) {
		const struct trend_point *last = &trend->points.items[trend->points.cnt - 1];

		point.time_ns = MAX(time_ns, last->time_ns);
		point.inflow_bytes = last->inflow_bytes + saturating_sub(point.bytes, last->bytes);
	}
	*array_push(&trend->points) = point;
	trend->floor_cnt += is_floor;
	if (trend->points.cnt > POINTS_MAX)
		thin(trend);
}

void trend_lower_floor(struct trend *trend, uint64_t bytes)
{
	for (size_t i = trend->points.cnt; i-- > 0;) {
		struct trend_point *point = &trend->points.items[i];

		if (point->is_floor) {
			point->bytes = MIN(point->bytes, bytes);
			return;
		}
	}
}

void trend_release(struct trend *trend)
{
	array_free(&trend->points);
	trend->floor_cnt = 0;
}

static size_t index_at(const struct trend *trend, uint64_t time_ns)
{
	size_t cnt = count_leading(i, trend->points.cnt, trend->points.items[i].time_ns <= time_ns);

	return cnt ? cnt - 1 : 0;
}

uint64_t trend_bytes_at(const struct trend *trend, uint64_t time_ns)
{
	return trend->points.cnt ? trend->points.items[index_at(trend, time_ns)].bytes : 0;
}

/* A trend as it is judged. */
struct course {
	const struct trend *trend;
	struct trend_scale scale;
	const struct trend_point *points, *end;
	const struct trend_point *floor; /* the latest; NULL if there is none */
	uint64_t
		lowest_from[POINTS_MAX]; /* no more than this was alive at each point, and stayed */
};

static uint64_t lasting_bytes(const struct course *course, const struct trend_point *point)
{
	return course->lowest_from[point - course->points];
}

static double per_second(double bytes, uint64_t ns)
{
	return ns ? bytes * (double)NS_PER_S / (double)ns : 0;
}

static double inflow_at(const struct course *course, uint64_t time_ns)
{
	const struct trend_point *before = course->points + index_at(course->trend, time_ns);

	if (before == course->end)
		return (double)before->inflow_bytes;
	return (double)before->inflow_bytes +
	       (double)(before[1].inflow_bytes - before->inflow_bytes) *
		       (double)(time_ns - before->time_ns) /
		       (double)(before[1].time_ns - before->time_ns);
}

/* Rules out one step, and growth that has come to an end. A full heap can take no more. */
static bool keeps_flowing(const struct course *course, const struct trend_point *start, double pace)
{
	uint64_t third_ns = (course->end->time_ns - start->time_ns) / 3;
	double paces[3];

	for (size_t i = 0; i < ARRAY_SIZE(paces); i++) {
		uint64_t from_ns = start->time_ns + i * third_ns;

		paces[i] = per_second(inflow_at(course, from_ns + third_ns) -
					      inflow_at(course, from_ns),
				      third_ns);
		if (paces[i] < EARLY_PACE_MIN * pace)
			return false;
	}
	return heap_is_near_limit(course->end->bytes, course->scale.limit_bytes) ||
	       (paces[2] >= LATE_PACE_MIN * pace && paces[2] >= paces[0] / SLOWING_MAX);
}

/* The floor nearest to that part of the way from `start` to the latest, and well before that. */
static const struct trend_point *floor_between(const struct course *course,
					       const struct trend_point *start, double part)
{
	double span_ns = (double)(course->floor->time_ns - start->time_ns), least_distance = 1;
	const struct trend_point *nearest = NULL;

	for (const struct trend_point *point = start + 1; point < course->floor; point++) {
		double at = (double)(point->time_ns - start->time_ns) / span_ns;

		if (point->is_floor && at <= 0.9 && fabs(at - part) < least_distance) {
			least_distance = fabs(at - part);
			nearest = point;
		}
	}
	return nearest;
}

static double pace_between(const struct course *course, const struct trend_point *from,
			   const struct trend_point *to)
{
	return per_second((double)(lasting_bytes(course, to) - lasting_bytes(course, from)),
			  to->time_ns - from->time_ns);
}

static bool floors_keep_rising(const struct course *course, const struct trend_point *start,
			       double pace)
{
	const struct trend_point *middle = floor_between(course, start, 0.5);
	const struct trend_point *late = floor_between(course, start, 0.75);

	if (!middle)
		return true;

	double early_pace = pace_between(course, start, middle);

	return early_pace >= EARLY_PACE_MIN * pace &&
	       pace_between(course, middle, course->floor) >=
		       MAX(LATE_PACE_MIN * pace, early_pace / SLOWING_MAX) &&
	       pace_between(course, late, course->floor) >= LATE_PACE_MIN * pace;
}

/* Floors wander by what is in flight. Growth must stand well clear of that. */
static bool exceeds_noise(const struct course *course, const struct trend_point *start,
			  uint64_t gain)
{
	for (const struct trend_point *point = start; point < course->floor; point++)
		if (point->is_floor &&
		    point->bytes - lasting_bytes(course, point) > gain / GAIN_PER_FALL)
			return false;
	return true;
}

/* Among much garbage, two points cannot tell a slope from a step. */
static bool is_slope(const struct course *course, const struct trend_point *start, uint64_t gain)
{
	for (const struct trend_point *point = start; point < course->floor; point++)
		if (lasting_bytes(course, point + 1) - lasting_bytes(course, point) > gain / 4 * 3)
			return false;
	return floor_between(course, start, 0.5) ||
	       gain >= (course->floor->inflow_bytes - start->inflow_bytes) / 2;
}

/* A job that runs again and again fills the heap each time, but no fuller than before. */
static bool sets_record(const struct course *course, const struct trend_point *start, uint64_t gain)
{
	uint64_t bytes = lasting_bytes(course, course->floor);

	for (const struct trend_point *point = course->points; point < start; point++)
		if (point->is_floor && point->bytes + gain / 2 > bytes)
			return false;
	return true;
}

static uint64_t needed_gain(const struct course *course, const struct trend_point *start)
{
	uint64_t limit_bytes = course->scale.limit_bytes;
	size_t row = 0;

	while (course->end->time_ns - start->time_ns > needed_gains[row].under_ns)
		row++;

	uint64_t bytes = MAX(needed_gains[row].bytes * course->scale.noise, start->bytes / 20);

	return limit_bytes ? MIN(bytes, MAX(limit_bytes / 4, 16 * MIB)) : bytes;
}

/* Whether the latest collection freed about as much as has come in since. */
static bool is_next_tooth(const struct course *course)
{
	const struct trend_point *floor = course->floor;

	if (!floor || floor == course->points)
		return false;

	uint64_t rise = saturating_sub(course->end->bytes, floor->bytes);
	uint64_t peak = floor[-1].bytes;

	/* A floor may come with the reading before it, as the two of one footprint do. */
	if (floor - 1 > course->points)
		peak = MAX(peak, floor[-2].bytes);
	return saturating_sub(peak, floor->bytes) * TOOTH_GROWTH_MAX >= rise;
}

/* The end of warming up is nearly straight, if it is seen without what came just before. */
static bool has_slowed(const struct course *course, const struct trend_point *start, double pace)
{
	uint64_t ns = MIN(course->end->time_ns - start->time_ns,
			  start->time_ns - course->points->time_ns);

	return per_second(inflow_at(course, start->time_ns) -
				  inflow_at(course, start->time_ns - ns),
			  ns) > SLOWING_MAX * pace;
}

/* For a stretch with no floor after its start: all of it may be garbage. */
static enum growth_verdict judge_uncollected(const struct course *course,
					     const struct trend_point *start, double *pace)
{
	uint64_t rise = course->end->bytes - start->bytes;
	/* Buffers are also freed by scavenges. */
	bool is_mostly_freed =
		(course->end->inflow_bytes - start->inflow_bytes) / GAIN_PER_FALL > rise;

	*pace = per_second((double)rise, course->end->time_ns - start->time_ns);
	if ((!course->scale.is_eager && rise < needed_gain(course, start)) || is_mostly_freed ||
	    is_next_tooth(course) || has_slowed(course, start, *pace))
		return GROWTH_NONE;
	return keeps_flowing(course, start, *pace) ? GROWTH_SUSPECTED : GROWTH_NONE;
}

static enum growth_verdict judge_collected(const struct course *course,
					   const struct trend_point *start, double *pace)
{
	const struct trend_point *floor = course->floor;
	uint64_t gain = saturating_sub(lasting_bytes(course, floor), start->bytes);
	uint64_t needed = needed_gain(course, start);
	uint64_t span_ns = course->end->time_ns - start->time_ns;
	uint64_t run_ns = course->end->time_ns - course->points->time_ns;
	uint64_t collected_ns = floor->time_ns - start->time_ns;
	bool was_mostly_kept = gain > (floor->inflow_bytes - start->inflow_bytes) / 2;
	/* Among much garbage, half the gain may be what a collection found in flight. */
	uint64_t suspect_gain = was_mostly_kept || course->scale.is_eager ? needed / 2 : needed;

	/* An early collection that freed little neither shows growth nor speaks against it. */
	if (gain < needed / 2 && was_mostly_kept)
		return judge_uncollected(course, start, pace);
	*pace = per_second((double)gain, collected_ns);
	if (gain < suspect_gain || !collected_ns || !sets_record(course, start, gain) ||
	    !exceeds_noise(course, start, gain) || !keeps_flowing(course, start, *pace) ||
	    !floors_keep_rising(course, start, *pace))
		return GROWTH_NONE;

	bool is_recent = collected_ns >= span_ns / 2 || gain >= AMPLE_GAINS * needed;
	bool has_lasted = span_ns >= MAX(SPAN_MIN_NS, MIN(run_ns / 2, LASTING_SPAN_NS));

	return gain >= needed && is_slope(course, start, gain) && is_recent && has_lasted
		       ? GROWTH_SHOWN
		       : GROWTH_SUSPECTED;
}

static struct growth growth_from(const struct trend *trend, const struct trend_point *start)
{
	const struct trend_point *end = &trend->points.items[trend->points.cnt - 1];
	struct growth growth = { .start_ns = start->time_ns,
				 .span_ns = end->time_ns - start->time_ns,
				 .from_bytes = start->bytes,
				 .to_bytes = end->bytes };

	for (const struct trend_point *point = start + 1; point <= end; point++)
		if (point->is_floor)
			growth.survived_bytes = MAX(point->bytes, 1);
	return growth;
}

struct growth trend_overall(const struct trend *trend)
{
	const struct trend_point *first = NULL, *last = NULL;

	if (!trend->points.cnt)
		return (struct growth){ 0 };

	struct growth growth = growth_from(trend, trend->points.items);

	array_for_each(point, &trend->points) {
		if (point->is_floor) {
			first = first ?: point;
			last = point;
		}
	}
	/* Floors that lie close together say little about the rest. */
	if (!first || !last || last->time_ns - first->time_ns <= growth.span_ns / 4) {
		first = trend->points.items;
		last = last && last->time_ns - first->time_ns > growth.span_ns / 2
			       ? last
			       : first + trend->points.cnt - 1;
	}
	growth.bytes_per_s = per_second((double)last->bytes - (double)first->bytes,
					last->time_ns - first->time_ns);
	return growth;
}

static bool is_harmless(const struct course *course, double pace)
{
	return course->scale.limit_bytes &&
	       (double)saturating_sub(course->scale.limit_bytes, course->end->bytes) >
		       pace * HARMLESS_AFTER_S;
}

struct growth trend_judge(const struct trend *trend, struct trend_scale scale)
{
	struct course course = { trend, scale, .points = trend->points.items };
	struct growth found = trend_overall(trend);
	uint64_t lowest = UINT64_MAX;

	if (!trend->points.cnt)
		return found;
	course.end = course.points + trend->points.cnt - 1;
	for (size_t i = trend->points.cnt; i-- > 0;) {
		lowest = course.lowest_from[i] = MIN(lowest, course.points[i].bytes);
		if (course.points[i].is_floor && !course.floor)
			course.floor = &course.points[i];
	}
	for (const struct trend_point *start = course.points;
	     course.end - start >= STEPS_MIN &&
	     course.end->time_ns - start->time_ns >=
		     (scale.is_eager ? EAGER_SPAN_MIN_NS : SPAN_MIN_NS) &&
	     found.verdict != GROWTH_SHOWN;
	     start++) {
		double pace;

		if (course.end->bytes < start->bytes + needed_gain(&course, start) / 2)
			continue;

		enum growth_verdict verdict = course.floor && course.floor > start
						      ? judge_collected(&course, start, &pace)
						      : judge_uncollected(&course, start, &pace);

		if (verdict > found.verdict && !is_harmless(&course, pace)) {
			found = growth_from(trend, start);
			found.verdict = verdict;
			found.bytes_per_s = pace;
		}
	}
	return found;
}
