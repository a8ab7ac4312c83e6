#include "userspace/cli/options/arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/typed/quantity.h"
#include "userspace/report/wording/format.h"

#define S_PER_H UINT64_C(3600)
#define PID_SEPARATORS ", \t\r\n"

/* `fault` is as quantity.h gives it, and NULL for a value that is out of range. Frees `wanted`. */
static int refuse(const char *flag, const char *text, const char *fault, char *wanted,
		  struct diag *d)
{
	bool has_cause = fault && *fault;

	diag_fail(d, -EINVAL, "%s cannot be '%.60s'%s%s; give %s", flag, text,
		  has_cause ? ": " : "", has_cause ? fault : "", wanted);
	free(wanted);
	return -EINVAL;
}

static int refuse_pid(const char *text, struct diag *d)
{
	return diag_fail(d, -EINVAL,
			 "'%.60s' is neither a pid nor a command; `loopscope ps` lists the Node.js "
			 "processes, and `loopscope --help` the commands",
			 text);
}

int parse_pid(const char *text, pid_t *out, struct diag *d)
{
	uint64_t pid = 0;

	/* In a pid, a comma is a list's and marks no thousands. */
	if (strchr(text, ',') || count_parse(text, &pid) || pid < 1 || pid > INT_MAX) {
		if (strpbrk(typed_clean(text).text, PID_SEPARATORS) &&
		    !text[strspn(text, "0123456789" PID_SEPARATORS)])
			return diag_fail(d, -EINVAL,
					 "'%.60s' is a list; this command takes one pid", text);
		return refuse_pid(text, d);
	}
	*out = (pid_t)pid;
	return 0;
}

int parse_pids(const char *text, pid_list *out, struct diag *d)
{
	/* A list may be too long to be cleaned as a whole. */
	struct typed_text clean = typed_clean(text);
	char *words = must_strdup(*clean.text ? clean.text : text), *rest;
	char *word = strtok_r(words, PID_SEPARATORS, &rest);
	int err = word ? 0 : refuse_pid(text, d);

	for (; word && !err; word = strtok_r(NULL, PID_SEPARATORS, &rest))
		err = parse_pid(word, array_push(out), d);
	free(words);
	return err;
}

int parse_number(const char *flag, const char *text, double least, double most, const char *unit,
		 double *out, struct diag *d)
{
	const char *fault = number_parse(text, unit, out);

	if (fault && text_equals(unit, "percent"))
		fault = number_parse(text, "%", out);
	if (!fault && *out >= least && *out <= most)
		return 0;
	return refuse(flag, text, fault,
		      must_format("a number of %s from %g to %.0f", unit, least, most), d);
}

int parse_whole_number(const char *flag, const char *text, unsigned long least, unsigned long most,
		       unsigned long *out, struct diag *d)
{
	uint64_t number = 0;
	const char *fault = count_parse(text, &number);

	*out = number;
	if (!fault && number >= least && number <= most)
		return 0;
	return refuse(flag, text, fault, must_format("a whole number from %lu to %lu", least, most),
		      d);
}

/* In the largest unit that leaves it whole, as it would be typed. */
static struct figure format_time_limit(uint64_t ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = { { "d", 24 * S_PER_H * NS_PER_S },
		      { "h", S_PER_H * NS_PER_S },
		      { "m", 60 * NS_PER_S },
		      { "s", NS_PER_S } };

	for (size_t i = 0; ns && i < ARRAY_SIZE(units); i++)
		if (ns % units[i].ns == 0)
			return format_figure("%" PRIu64 "%s", ns / units[i].ns, units[i].name);
	return format_figure("%gms", ns_to_ms(ns));
}

int parse_time_length(const char *flag, const char *text, struct time_limits limits,
		      uint64_t *out_ns, struct diag *d)
{
	const char *fault = time_length_parse(text, limits.bare_ns, out_ns);

	if (!fault && *out_ns >= limits.least_ns && *out_ns <= limits.most_ns)
		return 0;
	return refuse(flag, text, fault,
		      must_format("a time from %s to %s, %s",
				  format_time_limit(limits.least_ns).text,
				  format_time_limit(limits.most_ns).text,
				  !limits.bare_ns		? "such as 30m, 12h or 7d"
				  : limits.bare_ns == NS_PER_MS ? "in milliseconds or as in 1.5s"
								: "in seconds or as in 5m"),
		      d);
}

int parse_milliseconds(const char *flag, const char *text, uint64_t *out_ns, struct diag *d)
{
	struct time_limits limits = { NS_PER_MS, NS_PER_MS, S_PER_H * NS_PER_S };
	uint64_t ns = 0;
	int err = parse_time_length(flag, text, limits, &ns, d);

	*out_ns = ns - ns % NS_PER_MS;
	return err;
}

int parse_size(const char *flag, const char *text, uint64_t least_sz, uint64_t most_sz,
	       uint64_t *out_sz, struct diag *d)
{
	const char *fault = size_parse(text, out_sz);

	if (!fault && *out_sz >= least_sz && *out_sz <= most_sz)
		return 0;
	return refuse(flag, text, fault,
		      must_format("a size from %s to %s, such as 500M", format_bytes(least_sz).text,
				  format_bytes(most_sz).text),
		      d);
}

int parse_rate(const char *flag, const char *text, uint64_t least_hz, uint64_t most_hz,
	       uint64_t *out_hz, struct diag *d)
{
	const char *fault = rate_parse(text, out_hz);

	if (!fault && *out_hz >= least_hz && *out_hz <= most_hz)
		return 0;
	return refuse(flag, text, fault,
		      must_format("a rate from %" PRIu64 " to %" PRIu64 " Hz", least_hz, most_hz),
		      d);
}

int parse_choice(const char *flag, const char *text, const char *const *names, size_t cnt,
		 size_t *out, struct diag *d)
{
	struct typed_text word = typed_lower(text);
	char *wanted = NULL;

	for (*out = 0; *out < cnt; (*out)++)
		if (text_equals(word.text, names[*out]))
			return 0;
	for (size_t i = 0; i < cnt; i++)
		format_append(&wanted, "%s%s", !i ? "" : i + 1 < cnt ? ", " : " or ", names[i]);
	*out = 0;
	return refuse(flag, text, NULL, wanted, d);
}
