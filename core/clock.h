/* The common clock: the host's CLOCK_MONOTONIC, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Now. If loopscope itself runs in a time namespace, that namespace's offset is taken out. */
uint64_t clock_now_ns(void);
/* Nanoseconds since 1970. Only for converting the common clock to wall time. */
uint64_t clock_wall_ns(void);
/* The CPU time that the calling thread has used. */
uint64_t clock_cpu_ns(void);
/* From the ticks in which /proc counts CPU time. */
uint64_t clock_ticks_to_ns(uint64_t ticks);
/* When a task started, in nanoseconds since 1970, from its ticks after boot. */
uint64_t clock_wall_of_ticks(uint64_t start_ticks);
/* What a time namespace adds to the host's clock, from the text of /proc/PID/timens_offsets. */
int64_t clock_namespace_offset_ns(const char *timens_offsets);

static inline uint64_t timespec_to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline double ns_to_ms(uint64_t ns)
{
	return (double)ns / (double)NS_PER_MS;
}

/* a - b, or 0 if b is the greater. */
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
