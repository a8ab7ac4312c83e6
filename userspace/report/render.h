/* The renderers. Each writes to a stream, which the caller flushes and checks. */
#pragma once

#include <stdio.h>

#include "userspace/analysis/report.h"

struct text_style {
	bool colour;
	unsigned int width; /* in columns */
};

/* Turns the common clock into wall time. */
struct wall_anchor {
	uint64_t time_ns, wall_ns;
};

void text_report(FILE *out, const struct text_style *style, const struct report *report);
/* The same, with the ids and times by which a recording's worst stalls can be chosen. */
void text_recorded_report(FILE *out, const struct text_style *style, const struct report *report);
void json_report(FILE *out, const struct report *report);

/* For --watch. `name_loop` says which process and thread it was, also for a main thread. */
void text_stall(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		const struct stall *stall, bool name_loop);
void text_wake_delay(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		     const struct wake_delay *delay, bool name_loop);
void text_lag(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
	      const struct lag *lag);
void text_slow_io(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		  const struct slow_io *operation);
void json_lag_line(FILE *out, const struct wall_anchor *anchor, const struct lag *lag);
void json_slow_io_line(FILE *out, const struct wall_anchor *anchor,
		       const struct slow_io *operation);
void json_stall_line(FILE *out, const struct wall_anchor *anchor, const struct stall *stall);
void json_wake_delay_line(FILE *out, const struct wall_anchor *anchor,
			  const struct wake_delay *delay);
void json_summary_line(FILE *out, const struct report *report);

/* Writes the target's text so that a terminal shows it and obeys none of it. */
void terminal_put(FILE *out, const char *text);
