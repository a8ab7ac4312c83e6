#include "core/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"

static int64_t own_offset_ns;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_to_ns(now);
}

int64_t clock_namespace_offset_ns(const char *timens_offsets)
{
	const char *fields = file_field(timens_offsets, "monotonic");
	char *rest;

	if (!fields)
		return 0;
	int64_t seconds = strtoll(fields, &rest, 10);

	return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}

static void find_own_offset(void)
{
	char *offsets = file_read_at(AT_FDCWD, "/proc/self/timens_offsets", 256, NULL);

	own_offset_ns = clock_namespace_offset_ns(offsets);
	free(offsets);
}

uint64_t clock_now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_own_offset);
	return read_clock(CLOCK_MONOTONIC) - (uint64_t)own_offset_ns;
}

uint64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t clock_ticks_to_ns(uint64_t ticks)
{
	return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t clock_wall_of_ticks(uint64_t start_ticks)
{
	return clock_wall_ns() - read_clock(CLOCK_BOOTTIME) + clock_ticks_to_ns(start_ticks);
}
