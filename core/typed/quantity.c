#include "core/typed/quantity.h"

#include <ctype.h>
#include <math.h>

#include "core/clock.h"
#include "core/memory.h"
#include "core/text.h"
#include "core/typed/typed.h"

#define DIGITS "0123456789"
#define GROUP_DIGITS 3
#define NS_PER_MIN (60 * NS_PER_S)
#define NS_PER_H (60 * NS_PER_MIN)
#define NS_PER_DAY (24 * NS_PER_H)

#define UNCLEAR_COMMA "its comma may mark thousands or a fraction, so leave it out or use a point"
#define UNCLEAR_MONTH "M may mean minutes or months, so write min, or count in days"

struct unit {
	const char *names; /* each between spaces */
	uint64_t scale;
};

static const struct unit time_units[] = {
	{ " ns nsec ", 1 },
	{ " us usec \u00b5s \u03bcs ", NS_PER_US },
	{ " ms msec msecs milli millis millisecond milliseconds ", NS_PER_MS },
	{ " s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", NS_PER_MIN },
	{ " h hr hrs hour hours ", NS_PER_H },
	{ " d day days ", NS_PER_DAY },
	{ " w wk wks week weeks ", 7 * NS_PER_DAY },
	{ " y yr yrs year years ", 365 * NS_PER_DAY },
	{ 0 },
};

static const struct unit months[] = { { " mo mon month months ", 1 }, { 0 } };

static const struct unit size_units[] = {
	{ " b byte bytes ", 1 },
	{ " k ki kb kib ", KIB },
	{ " m mi mb mib ", MIB },
	{ " g gi gb gib ", UINT64_C(1) << 30 },
	{ " t ti tb tib ", UINT64_C(1) << 40 },
	{ 0 },
};

static const struct unit rate_units[] = { { " hz ", 1 }, { " k khz ", 1000 }, { 0 } };

/* 0 if the `sz` bytes at `name` are none of them. */
static uint64_t scale_of(const struct unit *units, const char *name, size_t sz)
{
	for (; units->names; units++)
		for (const char *space = units->names; space[1]; space = strchr(space + 1, ' '))
			if (strcspn(space + 1, " ") == sz && strncasecmp(space + 1, name, sz) == 0)
				return units->scale;
	return 0;
}

/* How many groups such as ",000" follow the first digits. */
static size_t count_groups(const char *text, char separator)
{
	size_t first_sz = strspn(text, DIGITS), cnt = 0;

	if (!first_sz || first_sz > GROUP_DIGITS || *text == '0')
		return 0;
	for (text += first_sz; *text == separator && strspn(text + 1, DIGITS) == GROUP_DIGITS;
	     cnt++)
		text += 1 + GROUP_DIGITS;
	return cnt;
}

/* Takes none of the exponents, signs and words that strtod() does. */
static const char *take_number(const char **text, bool is_whole, long double *out)
{
	const char *at = *text;
	size_t comma_cnt = count_groups(at, ',');
	size_t group_cnt = comma_cnt ?: count_groups(at, '_');
	const char *end = at + strspn(at, DIGITS) + group_cnt * (1 + GROUP_DIGITS);
	long double divisor = 1;

	if (comma_cnt == 1 && !is_whole && *end != '.')
		return UNCLEAR_COMMA;
	for (*out = 0; at < end; at++)
		if (isdigit((unsigned char)*at))
			*out = *out * 10 + (*at - '0');
	if (!is_whole &&
	    (*at == '.' || (*at == ',' && !group_cnt && isdigit((unsigned char)at[1]))))
		for (at++; isdigit((unsigned char)*at); at++) {
			*out = *out * 10 + (*at - '0');
			divisor *= 10;
		}
	if (end == *text && divisor == 1)
		return NO_VALUE;
	*out /= divisor;
	*text = at + strspn(at, " ");
	return NULL;
}

static const char *after_plus(const char *text)
{
	return text + (*text == '+');
}

static uint64_t rounded(long double value)
{
	return value < (long double)INT64_MAX ? (uint64_t)llroundl(value) : UINT64_MAX;
}

const char *number_parse(const char *text, const char *suffix, double *out)
{
	struct typed_text clean = typed_clean(text);
	const char *at = after_plus(clean.text);
	long double number = 0;
	const char *fault = take_number(&at, false, &number);

	*out = (double)MIN(number, (long double)UINT64_MAX);
	return fault ?: !*at || (suffix && strcasecmp(at, suffix) == 0) ? NULL : NO_VALUE;
}

const char *count_parse(const char *text, uint64_t *out)
{
	struct typed_text clean = typed_clean(text);
	const char *at = after_plus(clean.text + (*clean.text == '#'));
	long double number = 0;
	const char *fault = take_number(&at, true, &number);

	*out = rounded(number);
	return fault ?: *at ? NO_VALUE : NULL;
}

static const char *parse_with_unit(const char *text, const struct unit *units, uint64_t *out)
{
	struct typed_text clean = typed_clean(text);
	const char *at = after_plus(clean.text);
	long double number = 0;
	const char *fault = take_number(&at, false, &number);
	uint64_t scale = *at ? scale_of(units, at, strlen(at)) : 1;

	*out = rounded(number * scale);
	return fault ?: scale ? NULL : NO_VALUE;
}

const char *size_parse(const char *text, uint64_t *out_sz)
{
	return parse_with_unit(text, size_units, out_sz);
}

const char *rate_parse(const char *text, uint64_t *out_hz)
{
	return parse_with_unit(text, rate_units, out_hz);
}

/* `before_ns` is the unit of the part before this one; 0 for the first. */
static const char *take_time_unit(const char **text, uint64_t bare_ns, uint64_t before_ns,
				  uint64_t *out_ns)
{
	const char *name = *text;
	size_t sz = strcspn(name, DIGITS " .,");

	if (*name == ':')
		return "with a colon it may be hours or minutes, so write it as 1h30m or 1m30s";
	if (!*name) {
		/* 1m30 can only be 90 s, but 1h30 was hardly meant as 3630 s. */
		*out_ns = !before_ns ? bare_ns : bare_ns && before_ns == NS_PER_MIN ? NS_PER_S : 0;
		return *out_ns ? NULL : "add a unit after each number";
	}
	if (scale_of(months, name, sz))
		return "months differ in length, so count in days";
	*text += sz + strspn(name + sz, " ,");
	/* Beside hours or seconds it can only be minutes. */
	if (sz == 1 && *name == 'M' && before_ns != NS_PER_H && !strpbrk(*text, "sS"))
		return UNCLEAR_MONTH;
	*out_ns = scale_of(time_units, name, sz);
	return *out_ns ? NULL : NO_VALUE;
}

const char *time_length_parse(const char *text, uint64_t bare_ns, uint64_t *out_ns)
{
	struct typed_text clean = typed_clean(text);
	const char *at = after_plus(clean.text);
	long double total_ns = 0, number = 0;
	uint64_t unit_ns = 0;

	do {
		const char *fault = take_number(&at, false, &number)
					    ?: take_time_unit(&at, bare_ns, unit_ns, &unit_ns);

		if (fault)
			return fault;
		total_ns += number * unit_ns;
	} while (*at);
	*out_ns = rounded(total_ns);
	return NULL;
}

bool quantity_is_unit(const char *word)
{
	size_t sz = strlen(word);

	return scale_of(time_units, word, sz) || scale_of(size_units, word, sz) ||
	       scale_of(rate_units, word, sz);
}
