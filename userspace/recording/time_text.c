/* Each parser returns NULL, or else why it has failed, as those of core/typed/quantity.h do. */
#include "userspace/recording/time_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/typed/quantity.h"
#include "core/typed/typed.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define S_PER_H 3600L
#define OFFSET_MAX_NS (NS_PER_S * S_PER_H * 24 * 3660)
#define EAST_MAX_H 14
/* The year 2100. */
#define WALL_MAX_S INT64_C(4102444800)
/* From 2001 on, seconds since 1970 have this many digits, and no offset has. */
#define EPOCH_DIGITS 10
#define NS_DIGITS 9
#define YEAR_1970 70
#define NO_YEAR INT32_MIN

struct wall_time {
	struct tm fields; /* with a tm_isdst of -1 unless the zone's name has told */
	uint64_t fraction_ns;
	bool has_date, has_zone;
	long east_s;
};

/* As ISO 8601, `date`, HTTP, nginx, syslog and JavaScript write a date. The longer come first. */
static const char *const date_forms[] = {
	"%Y-%m-%d",  "%Y/%m/%d", "%d %b %Y", "%d/%b/%Y", "%d-%b-%Y",
	"%b %d, %Y", "%b %d %Y", "%b %d",    "%d %b",
};

static const char *after_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* The digits as a fraction of a second. */
static uint64_t fraction_ns(const char *digits, size_t cnt)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < NS_DIGITS; i++)
		ns = ns * 10 + (i < cnt ? (uint64_t)(digits[i] - '0') : 0);
	return ns;
}

/* strptime() may fill in some fields before it fails. */
static bool take_form(const char **text, const char *form, struct tm *out)
{
	struct tm fields = *out;
	const char *rest = strptime(*text, form, &fields);

	/* "Dec 25 03:15" is not of the year 3. */
	if (!rest || isdigit((unsigned char)*rest) ||
	    (fields.tm_year != NO_YEAR && fields.tm_year < YEAR_1970))
		return false;
	*out = fields;
	*text = rest;
	return true;
}

static bool take_date(const char **text, struct tm *out)
{
	const char *at = *text;

	if (take_form(&at, "%a", out))
		at += strspn(at, ", ");

	bool is_taken = false;

	for (size_t i = 0; !is_taken && i < ARRAY_SIZE(date_forms); i++)
		is_taken = take_form(&at, date_forms[i], out);
	if (!is_taken && strspn(at, DIGITS) == strlen("20261225"))
		is_taken = take_form(&at, "%Y%m%d", out);
	/* A weekday alone is left in the text, so that it is refused and not ignored. */
	if (is_taken)
		*text = at;
	return is_taken;
}

/* "03:15", "03:15:20.5", "3:15 pm", "3pm"; after a date also "031520". */
static bool take_time_of_day(const char **text, struct wall_time *out)
{
	struct tm *fields = &out->fields;
	const char *at = *text;
	bool is_compact = out->has_date && strspn(at, DIGITS) == strlen("031520");
	bool has_seconds = take_form(&at, is_compact ? "%H%M%S" : "%H:%M:%S", fields);
	bool has_minutes = has_seconds || take_form(&at, "%H:%M", fields);

	if (!has_minutes && !take_form(&at, "%H", fields))
		return false;
	if (has_seconds && (*at == '.' || *at == ',') && isdigit((unsigned char)at[1])) {
		out->fraction_ns = fraction_ns(at + 1, strspn(at + 1, DIGITS));
		at += 1 + strspn(at + 1, DIGITS);
	}
	at = after_spaces(at);
	if (strspn(at, LETTERS) == 2 && (*at == 'a' || *at == 'p') && at[1] == 'm') {
		if (fields->tm_hour < 1 || fields->tm_hour > 12)
			return false;
		fields->tm_hour = fields->tm_hour % 12 + (*at == 'p' ? 12 : 0);
		at += 2;
	} else if (!has_minutes) {
		return false;
	}
	*text = at;
	return true;
}

/* "+2", "+02", "+0200", "+5:30" */
static bool take_offset(const char **text, long *out_s)
{
	const char *digits = *text + 1;
	char *end;

	if ((**text != '+' && **text != '-') || !isdigit((unsigned char)*digits))
		return false;

	long hours = strtol(digits, &end, 10), minutes = 0;

	if (end - digits == 4) {
		minutes = hours % 100;
		hours /= 100;
	} else if (*end == ':' && strspn(end + 1, DIGITS) == 2) {
		minutes = strtol(end + 1, &end, 10);
	}
	if (hours > EAST_MAX_H || minutes >= 60)
		return false;
	*out_s = (**text == '-' ? -1 : 1) * (hours * S_PER_H + minutes * 60);
	*text = end;
	return true;
}

static bool is_word(const char *text, size_t sz, const char *word)
{
	return strlen(word) == sz && strncasecmp(text, word, sz) == 0;
}

static bool names_utc(const char *text, size_t sz)
{
	return is_word(text, sz, "z") || is_word(text, sz, "utc") || is_word(text, sz, "gmt");
}

static const char *take_zone(const char **text, struct wall_time *out)
{
	const char *name = after_spaces(*text);
	size_t sz = strspn(name, LETTERS);

	*text = name + sz;
	out->has_zone = names_utc(name, sz);
	if (sz && !out->has_zone) {
		tzset();
		out->fields.tm_isdst = !is_word(name, sz, tzname[0]);
		if (is_word(name, sz, tzname[out->fields.tm_isdst]))
			return NULL;
		return "a zone's name, such as CST, may stand for several, so write UTC or an "
		       "offset such as +02:00";
	}
	*text = after_spaces(*text);
	if (!take_offset(text, &out->east_s))
		return NULL;
	out->has_zone = true;
	/* Go and JavaScript add the zone's name: "+0100 CET", "GMT+0100 (Central European…)". */
	*text = after_spaces(*text);
	*text += **text == '(' && strchr(*text, ')') ? strcspn(*text, ")") + 1
						     : strspn(*text, LETTERS);
	return NULL;
}

static const char *parse_fields(const char *text, struct wall_time *out)
{
	unsigned int part;

	*out = (struct wall_time){ .fields = { .tm_year = NO_YEAR, .tm_isdst = -1 } };
	out->has_date = take_date(&text, &out->fields);
	/* NOLINTNEXTLINE(cert-err34-c): only the shape matters */
	if (!out->has_date && sscanf(text, "%*2u%*1[/.-]%*2u%*1[/.-]%4u", &part) == 1)
		return "the day and the month may be either way round, so write it as 2026-12-25";
	if (out->has_date)
		text += strspn(text, "t:_, ");
	if (!take_time_of_day(&text, out) && !out->has_date)
		return NO_VALUE;

	const char *fault = take_zone(&text, out);

	text = after_spaces(text);
	/* `date` ends with the year. */
	if (!fault && out->has_date && out->fields.tm_year == NO_YEAR)
		take_form(&text, "%Y", &out->fields);
	return fault ?: *text ? NO_VALUE : NULL;
}

static uint64_t wall_ns_of(struct wall_time time)
{
	time_t seconds = time.has_zone ? timegm(&time.fields) - time.east_s : mktime(&time.fields);

	return (uint64_t)MIN(MAX(seconds, 0), WALL_MAX_S) * NS_PER_S + time.fraction_ns;
}

/* Fills in the day, or only the year, from those around one end of the range. */
static struct wall_time nearest_to_range(struct wall_time time, const struct time_frame *frame)
{
	uint64_t first_ns = frame->wall_ns, best_distance_ns = UINT64_MAX;
	uint64_t last_ns = first_ns + saturating_sub(frame->end_ns, frame->start_ns);
	time_t around = (time_t)((frame->prefer_earliest ? first_ns : last_ns) / NS_PER_S);
	struct wall_time best = time;
	struct tm day;

	localtime_r(&around, &day);
	for (int i = -2; i <= 2; i++) {
		int step = frame->prefer_earliest ? i : -i;

		time.fields.tm_year = day.tm_year + (time.has_date ? step : 0);
		if (!time.has_date) {
			time.fields.tm_mon = day.tm_mon;
			time.fields.tm_mday = day.tm_mday + step;
		}

		uint64_t ns = wall_ns_of(time);
		uint64_t distance_ns = saturating_sub(first_ns, ns) + saturating_sub(ns, last_ns);

		if (distance_ns < best_distance_ns) {
			best = time;
			best_distance_ns = distance_ns;
		}
	}
	return best;
}

/* strptime() takes day 31 in any month, and mktime() would move it into the next. */
static bool day_exists(struct tm date)
{
	struct tm noon = { .tm_year = date.tm_year,
			   .tm_mon = date.tm_mon,
			   .tm_mday = date.tm_mday,
			   .tm_hour = 12 };

	timegm(&noon);
	return noon.tm_mday == date.tm_mday;
}

/* Where the clocks change, an hour is left out or comes twice. */
static const char *check_local_time(struct tm fields)
{
	int fit_cnt = 0;

	fields.tm_sec = 0;
	for (int is_summer = 0; is_summer <= 1; is_summer++) {
		struct tm tried = fields;

		tried.tm_isdst = is_summer;
		mktime(&tried);
		fit_cnt += tried.tm_isdst == is_summer && tried.tm_hour == fields.tm_hour &&
			   tried.tm_min == fields.tm_min;
	}
	if (fit_cnt == 1)
		return NULL;
	return fit_cnt ? "the clocks went back, and that time came twice, so add an offset such as "
			 "+02:00"
		       : "the clocks went forward past that time";
}

static const char *parse_wall_time(const char *text, const struct time_frame *frame,
				   uint64_t *out_ns)
{
	struct wall_time time;
	const char *fault = parse_fields(text, &time);

	if (fault)
		return fault;
	if (time.fields.tm_year == NO_YEAR)
		time = nearest_to_range(time, frame);
	if (time.has_date && !day_exists(time.fields))
		return "that month has no such day";
	*out_ns = wall_ns_of(time);
	return time.has_zone || time.fields.tm_isdst >= 0 ? NULL : check_local_time(time.fields);
}

/* In seconds, milliseconds, microseconds or nanoseconds, by the count of its digits. */
static const char *parse_epoch(const char *text, uint64_t *out_ns)
{
	size_t cnt = strspn(text, DIGITS), fraction_cnt = 0;
	char digits[TYPED_TEXT_SZ];

	if (text[cnt] == '.')
		fraction_cnt = strspn(text + cnt + 1, DIGITS);
	if (text[cnt + (text[cnt] == '.') + fraction_cnt])
		return NO_VALUE;
	if (cnt < EPOCH_DIGITS || cnt > EPOCH_DIGITS + NS_DIGITS || (cnt - EPOCH_DIGITS) % 3)
		return "an epoch has 10 digits in seconds, and 13 in milliseconds";
	snprintf(digits, sizeof(digits), "%.*s%s", (int)cnt, text, text + cnt + (text[cnt] == '.'));
	*out_ns = fraction_ns(digits + EPOCH_DIGITS, strlen(digits + EPOCH_DIGITS));
	digits[EPOCH_DIGITS] = '\0';
	*out_ns += (uint64_t)MIN(strtoll(digits, NULL, 10), WALL_MAX_S) * NS_PER_S;
	return NULL;
}

/* Leaves only the stamp of a name such as shop_web1_20261225T160000.123Z_4242. */
static const char *take_folder_stamp(char *text)
{
	const size_t sz = strlen("20261225t160000.123z");
	char *last = strrchr(text, '_');

	if (!last || (size_t)(last - text) < sz || last[-1] != 'z' ||
	    last[1 + strspn(last + 1, DIGITS "/")])
		return text;
	*last = '\0';
	return last - sz;
}

static const char *parse_offset(const char *text, uint64_t *out_ns)
{
	return time_length_parse(text, NS_PER_S, out_ns)
		       ?: *out_ns > OFFSET_MAX_NS ? "an offset is ten years at most"
						  : NULL;
}

/* The length in "now-5m" or "5m ago", which ends at the result's NUL; else NULL. */
static const char *take_time_before_now(char *text)
{
	size_t sz = strlen(text), ago_sz = strlen(" ago");

	if (strcasecmp(text, "now") == 0)
		return "0";
	if (strncasecmp(text, "now", strlen("now")) == 0) {
		const char *sign = after_spaces(text + strlen("now"));

		return *sign == '-' ? sign + 1 : NULL;
	}
	if (sz <= ago_sz || strcasecmp(text + sz - ago_sz, " ago") != 0)
		return NULL;
	text[sz - ago_sz] = '\0';
	return text;
}

/* Digits alone may be an offset in seconds, a date or an epoch. */
static bool is_compact_date(const char *text)
{
	return strlen(text) == strlen("20261225") && !text[strspn(text, DIGITS)] &&
	       text_starts_with(text, "20");
}

static const char *parse_moment(const char *typed, const struct time_frame *frame,
				struct parsed_time *out)
{
	struct typed_text clean = typed_clean(typed), lower = typed_lower(typed);
	const char *text = clean.text, *before_now = take_time_before_now(clean.text), *fault;
	size_t digit_cnt = strspn(text, DIGITS);
	uint64_t ns = 0;

	out->is_wall = true;
	if (before_now) {
		fault = parse_offset(before_now, &ns);
		out->ns = saturating_sub(clock_wall_ns(), ns);
		return fault;
	}
	if (*text == '@' || (digit_cnt >= EPOCH_DIGITS && !strpbrk(lower.text, LETTERS)))
		return parse_epoch(text + (*text == '@'), &out->ns);
	if (*text == '0' && !text[digit_cnt] && (digit_cnt == 4 || digit_cnt == 6))
		return "it may be seconds or a time of day, so add a unit or a colon";
	fault = is_compact_date(text) ? NO_VALUE : parse_offset(text + (*text == '-'), &ns);
	if (!fault) {
		*out = (struct parsed_time){ false, *text == '-' ? saturating_sub(frame->end_ns, ns)
								 : frame->origin_ns + ns };
		return NULL;
	}

	const char *wall_fault = parse_wall_time(take_folder_stamp(lower.text), frame, &out->ns);

	return !wall_fault || *wall_fault || strchr(text, ':') ? wall_fault : fault;
}

int moment_parse(const char *flag, const char *text, const struct time_frame *frame,
		 struct parsed_time *out, struct diag *d)
{
	const char *fault = parse_moment(text, frame, out);

	if (!fault)
		return 0;
	return diag_fail(d, -EINVAL,
			 "%s cannot be '%.60s'%s%s; give an offset from the start (90s, 1h30m) or "
			 "the end (-5m), a time (03:15, 2026-12-25 03:15:20 UTC) or an epoch",
			 flag, text, *fault ? ": " : "", fault);
}

bool moment_may_go_on_with(const char *word)
{
	size_t sz = strlen(word), digit_cnt = strspn(word, DIGITS);

	return names_utc(word, sz) || is_word(word, sz, "am") || is_word(word, sz, "pm") ||
	       is_word(word, sz, "ago") || (digit_cnt && digit_cnt <= 2 && word[digit_cnt] == ':');
}

struct wall_text wall_text(uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct wall_text out = { "" };
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S%z", &fields);
	return out;
}
