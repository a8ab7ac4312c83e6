#include "userspace/recording/time_text.h"

#include <ctype.h>
#include <errno.h>
#include <time.h>

#include "core/clock.h"
#include "core/text.h"

#define S_PER_DAY 86400
#define SPAN_MAX_S (3660.0 * S_PER_DAY)
/* The year 2100. */
#define WALL_MAX_S INT64_C(4102444800)

/* Digits and a point, but none of the signs, exponents and words that strtod() takes. */
static bool take_decimal(const char **text, double *out)
{
	const char *end = *text + strspn(*text, "0123456789.");
	char *parsed_end;

	*out = strtod(*text, &parsed_end);
	if (end == *text || parsed_end != end)
		return false;
	*text = end;
	return true;
}

bool span_parse(const char *text, uint64_t *out_ns)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "ms", 0.001 }, { "s", 1 },	   { "min", 60 }, { "m", 60 },
		      { "h", 3600 },   { "d", S_PER_DAY }, { "", 1 } };
	double total_s = 0, number;

	do {
		size_t unit = 0;

		if (!take_decimal(&text, &number))
			return false;
		while (!text_starts_with(text, units[unit].name))
			unit++;
		text += strlen(units[unit].name);
		total_s += number * units[unit].seconds;
	} while (*text);
	if (total_s > SPAN_MAX_S)
		return false;
	*out_ns = (uint64_t)(total_s * (double)NS_PER_S);
	return true;
}

/* What follows a date: HH:MM[:SS[.fraction]][Z or an offset]. */
struct clock_time {
	struct tm fields;
	uint64_t fraction_ns;
	bool has_zone;
};

static bool parse_clock_time(const char *text, struct clock_time *out)
{
	const char *rest = strptime(text, "%H:%M", &out->fields);
	double fraction = 0;

	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", &out->fields);
	if (!rest || (*rest == '.' && !take_decimal(&rest, &fraction)))
		return false;
	out->fraction_ns = (uint64_t)(fraction * (double)NS_PER_S);
	out->has_zone = *rest;
	if (out->has_zone)
		rest = strptime(rest, "%z", &out->fields);
	return rest && !*rest;
}

static uint64_t wall_ns_of(struct clock_time time)
{
	long east_s = time.fields.tm_gmtoff;

	time.fields.tm_isdst = -1;

	time_t seconds = time.has_zone ? timegm(&time.fields) - east_s : mktime(&time.fields);

	return (uint64_t)MIN(MAX(seconds, 0), WALL_MAX_S) * NS_PER_S + time.fraction_ns;
}

/* Tries the days around one end of the range, from the preferred side. */
static uint64_t on_nearest_day(struct clock_time time, const struct time_frame *frame)
{
	uint64_t first_ns = frame->wall_ns;
	uint64_t last_ns = first_ns + saturating_sub(frame->end_ns, frame->start_ns);
	time_t around = (time_t)((frame->prefer_earliest ? first_ns : last_ns) / NS_PER_S);
	uint64_t best_ns = 0, best_distance_ns = UINT64_MAX;
	struct tm day;

	localtime_r(&around, &day);
	time.fields.tm_year = day.tm_year;
	time.fields.tm_mon = day.tm_mon;
	for (int step = -2; step <= 2; step++) {
		time.fields.tm_mday = day.tm_mday + (frame->prefer_earliest ? step : -step);

		uint64_t ns = wall_ns_of(time);
		uint64_t distance_ns = saturating_sub(first_ns, ns) + saturating_sub(ns, last_ns);

		if (distance_ns < best_distance_ns) {
			best_ns = ns;
			best_distance_ns = distance_ns;
		}
	}
	return best_ns;
}

/* strptime() takes day 31 in any month, and mktime() would move it into the next. */
static bool day_exists(struct tm date)
{
	int day = date.tm_mday;

	timegm(&date);
	return date.tm_mday == day;
}

static bool parse_wall_time(const char *text, const struct time_frame *frame, uint64_t *out_ns)
{
	struct clock_time time = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &time.fields);

	if (!rest) {
		if (!parse_clock_time(text, &time))
			return false;
		*out_ns = on_nearest_day(time, frame);
		return true;
	}
	if (!day_exists(time.fields))
		return false;
	if (*rest && ((*rest != 'T' && *rest != ' ') || !parse_clock_time(rest + 1, &time)))
		return false;
	*out_ns = wall_ns_of(time);
	return true;
}

int moment_parse(const char *flag, const char *text, const struct time_frame *frame,
		 struct parsed_time *out, struct diag *d)
{
	bool from_end = text[0] == '-';
	uint64_t ns;

	if (span_parse(text + (from_end || text[0] == '+'), &ns)) {
		*out = (struct parsed_time){ false, from_end ? saturating_sub(frame->end_ns, ns)
							     : frame->origin_ns + ns };
		return 0;
	}
	out->is_wall = true;
	if (isdigit((unsigned char)text[0]) && parse_wall_time(text, frame, &out->ns))
		return 0;
	return diag_fail(d, -EINVAL,
			 "%s cannot be '%.60s'; give an offset from the start (90s, 1h30m) or the "
			 "end (-5m), or a time (03:15, 2026-12-25T03:15:20Z)",
			 flag, text);
}

struct wall_text wall_text(uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct wall_text out = { "" };
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S", &fields);
	return out;
}
