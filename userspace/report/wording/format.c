#include "userspace/report/wording/format.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "core/clock.h"
#include "core/memory.h"

#define S_PER_MIN UINT64_C(60)
#define MIN_PER_H UINT64_C(60)

struct figure format_figure(const char *format, ...)
{
	struct figure figure;
	va_list args;

	va_start(args, format);
	vsnprintf(figure.text, sizeof(figure.text), format, args);
	va_end(args);
	return figure;
}

/* Each form ends where its rounding would add a digit. */
static const struct {
	uint64_t below_ns, unit_ns;
	int decimals;
	const char *unit;
} duration_forms[] = {
	{ 999500, NS_PER_US, 0, "µs" },
	{ 9950 * NS_PER_US, NS_PER_MS, 1, "ms" },
	{ 999500 * NS_PER_US, NS_PER_MS, 0, "ms" },
	{ 9995 * NS_PER_MS, NS_PER_S, 2, "s" },
	{ 99950 * NS_PER_MS, NS_PER_S, 1, "s" },
};

struct figure format_duration(uint64_t ns)
{
	uint64_t seconds = (ns + NS_PER_S / 2) / NS_PER_S, minutes = seconds / S_PER_MIN;

	for (size_t i = 0; i < ARRAY_SIZE(duration_forms); i++)
		if (ns < duration_forms[i].below_ns)
			return format_figure("%.*f %s", duration_forms[i].decimals,
					     (double)ns / (double)duration_forms[i].unit_ns,
					     duration_forms[i].unit);
	if (minutes < MIN_PER_H)
		return format_figure("%" PRIu64 " min %" PRIu64 " s", minutes, seconds % S_PER_MIN);
	return format_figure("%" PRIu64 " h %" PRIu64 " min", minutes / MIN_PER_H,
			     minutes % MIN_PER_H);
}

struct figure format_ms(double ms)
{
	return format_duration((uint64_t)MIN(MAX(ms, 0) * NS_PER_MS, (double)INT64_MAX));
}

/* Two or three significant digits. */
static int decimals_for(double value)
{
	return value < 9.95 ? 1 : 0;
}

struct figure format_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= KIB;
	return format_figure("%.*f %s", unit ? decimals_for(value) : 0, value, units[unit]);
}

struct figure format_percent(double percent)
{
	if (percent <= 0)
		return format_figure("0%%");
	if (percent < 0.1)
		return format_figure("<0.1%%");
	return format_figure("%.*f%%", decimals_for(percent), percent);
}

struct figure format_count(uint64_t cnt)
{
	struct figure figure = { 0 };
	char digits[24], *next = figure.text;
	int digit_cnt = snprintf(digits, sizeof(digits), "%" PRIu64, cnt);

	for (int i = 0; i < digit_cnt; i++) {
		if (i && (digit_cnt - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return figure;
}

struct figure format_counted(uint64_t cnt, const char *noun)
{
	return format_figure("%s %s%s", format_count(cnt).text, noun, cnt == 1 ? "" : "s");
}

static const char *const grpc_names[] = {
	"OK",
	"CANCELLED",
	"UNKNOWN",
	"INVALID_ARGUMENT",
	"DEADLINE_EXCEEDED",
	"NOT_FOUND",
	"ALREADY_EXISTS",
	"PERMISSION_DENIED",
	"RESOURCE_EXHAUSTED",
	"FAILED_PRECONDITION",
	"ABORTED",
	"OUT_OF_RANGE",
	"UNIMPLEMENTED",
	"INTERNAL",
	"UNAVAILABLE",
	"DATA_LOSS",
	"UNAUTHENTICATED",
};

struct figure format_grpc_status(uint32_t code)
{
	return code < ARRAY_SIZE(grpc_names) ? format_figure("%s", grpc_names[code])
					     : format_figure("%u", code);
}

struct figure format_status(uint32_t status)
{
	uint32_t code = grpc_status_of(status);

	if (!code)
		return format_figure("%u", status);
	return format_figure("%u %s", code,
			     code < ARRAY_SIZE(grpc_names) ? grpc_names[code] : "of gRPC");
}

struct figure format_time_of_day(uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	return format_figure("%02d:%02d:%02d.%03" PRIu64, parts.tm_hour, parts.tm_min, parts.tm_sec,
			     wall_ns % NS_PER_S / NS_PER_MS);
}

struct figure format_iso_time(uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct tm parts = { 0 };
	char date[32];

	gmtime_r(&seconds, &parts);
	strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", &parts);
	return format_figure("%s.%03" PRIu64 "Z", date, wall_ns % NS_PER_S / NS_PER_MS);
}

struct figure format_pid(pid_t pid)
{
	return id_reuse_cnt(pid) ? format_figure("%d#%u", real_id(pid), id_reuse_cnt(pid) + 1)
				 : format_figure("%d", pid);
}

struct figure format_signal(uint32_t signal)
{
	const char *name = signal < NSIG ? sigabbrev_np((int)signal) : NULL;

	return name ? format_figure("SIG%s", name) : format_figure("signal %u", signal);
}

char *format_append(char **text, const char *format, ...)
{
	char *start = *text, *more;
	va_list args;

	va_start(args, format);
	if (vasprintf(&more, format, args) < 0)
		out_of_memory();
	va_end(args);
	*text = must_format("%s%s", start ?: "", more);
	free(start);
	free(more);
	return *text;
}

char *format_join(char *first, const char *separator, char *second)
{
	if (second)
		format_append(&first, "%s%s", separator, second);
	free(second);
	return first;
}
