/* The common clock: the host's CLOCK_MONOTONIC, in nanoseconds. */
#pragma once

#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Now. If loopscope itself runs in a time namespace, that namespace's offset is taken out. */
uint64_t clock_now_ns(void);
/* Nanoseconds since 1970, for anchors only. */
uint64_t clock_wall_ns(void);
/* The CPU time that the calling thread has used. */
uint64_t clock_cpu_ns(void);
/* What a time namespace adds to the host's clock, from the text of /proc/PID/timens_offsets. */
int64_t clock_namespace_offset_ns(const char *timens_offsets);

static inline double ns_to_ms(uint64_t ns)
{
	return (double)ns / (double)NS_PER_MS;
}

/* a - b, or 0 if b is the greater. */
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
