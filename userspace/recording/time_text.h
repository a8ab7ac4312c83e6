/* Moments in a recording, as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/diag.h"

/* What a time is relative to, all on the common clock but for `wall_ns`. */
struct time_frame {
	uint64_t origin_ns; /* where offsets count from */
	uint64_t start_ns, end_ns; /* a bare time of day is on the day nearest to this range */
	uint64_t wall_ns; /* at `start_ns` */
	bool prefer_earliest; /* if the range holds it on several days */
};

struct parsed_time {
	bool is_wall; /* then it counts from 1970, and else it is on the common clock */
	uint64_t ns;
};

/*
 * An offset from the origin, one from the end ("-5m") or from now ("5m ago"), a time of day, a date
 * and a time, an epoch, or the name of an agent's folder. See docs/reference/values.md.
 */
int moment_parse(const char *flag, const char *text, const struct time_frame *frame,
		 struct parsed_time *out, struct diag *d);

/* Whether a word, such as "03:15" or "UTC", looks like the rest of a moment. */
bool moment_may_go_on_with(const char *word);

struct wall_text {
	char text[32];
};

/* "2026-12-25 03:00:01+0100", in the local zone. moment_parse() and the pages read it back. */
struct wall_text wall_text(uint64_t wall_ns);
