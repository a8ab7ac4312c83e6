/*
 * When each frame of a read reached the kernel. A blocked loop reads all that has come on a
 * connection at once, and under HTTP/2 those are the requests of many moments.
 */
#pragma once

#include <stdint.h>

#include "core/memory.h"

struct later_arrival {
	uint64_t offset, time_ns;
};

/* Of one connection. All zeroes at first; free `later` at the end. */
struct arrivals {
	uint64_t read_start, read_end; /* of the last read, among all bytes read */
	uint64_t first_ns; /* of its first byte; 0: unknown */
	uint32_t overhead_sz; /* that TLS adds to each segment */
	ARRAY_OF(struct later_arrival) later; /* from `read_start` on, in order */
};

void arrivals_add_later(struct arrivals *arrivals, uint32_t unread_sz, uint64_t time_ns);
void arrivals_see_read(struct arrivals *arrivals, uint32_t sz, uint64_t first_ns, bool is_tls);
/* So much plaintext has come out of the last read. */
void arrivals_see_parsed(struct arrivals *arrivals, uint32_t sz);
/* Of the byte at that position in the last read's plaintext; 0 if it is unknown. */
uint64_t arrivals_time_of(const struct arrivals *arrivals, uint32_t position);
