/* Names the task that had the CPU while a loop waited for it. */
#pragma once

#include <stdint.h>

#include "bpf/records.h"

#define HOLDER_TEXT_SZ 192
#define HOLDER_CACHE_CNT 509

/* One serves all loops, which mostly wait for the same tasks. All zeroes is empty. */
struct holder_names {
	struct {
		struct cpu_holder holder;
		uint64_t stale_ns;
		char text[HOLDER_TEXT_SZ];
	} known[HOLDER_CACHE_CNT];
};

/* "gzip (pid 12)", "node report.js (pid 34)"; NULL for nobody. Borrowed until the next call. */
const char *holder_name(struct holder_names *names, const struct cpu_holder *holder);
