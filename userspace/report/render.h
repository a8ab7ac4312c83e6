/* The renderers. Each writes to a stream, which the caller flushes and checks. */
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>

#include "userspace/analysis/compare/comparison.h"
#include "userspace/analysis/report.h"

/* Each timeline of a page is to be settled with this many slices. */
#define HTML_SLICES_MAX 100000

struct checkup;
struct process_listing;
struct thread_report;

struct text_style {
	bool colour;
	unsigned int width; /* in columns */
	bool details; /* also the figures that seldom lead to a fix */
	bool markdown; /* then colour and width do not apply */
};

/* Turns the common clock into wall time. */
struct wall_anchor {
	uint64_t time_ns, wall_ns;
};

void text_report(FILE *out, const struct text_style *style, const struct report *report);
/* The same, with the ids and times by which a recording's worst stalls can be chosen. */
void text_recorded_report(FILE *out, const struct text_style *style, const struct report *report);
/* For a ticket. `lead` is a sentence to come before the verdict, or NULL, as `comparison` may be.
 */
void markdown_report(FILE *out, const struct text_style *style, const struct report *report,
		     const char *lead, const struct comparison *comparison);
void json_report(FILE *out, const struct report *report);

/* For --watch. `name_loop` says which process and thread it was, also for a main thread. */
void text_stall(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		const struct stall *stall, bool name_loop);
void text_finding(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		  const struct finding *finding, uint64_t time_ns, bool name_loop);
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
void json_finding_line(FILE *out, const struct wall_anchor *anchor, const struct finding *finding,
		       uint64_t time_ns);
void json_wake_delay_line(FILE *out, const struct wall_anchor *anchor,
			  const struct wake_delay *delay);
void json_summary_line(FILE *out, const struct report *report);

/* For `threads`, and for `dump`, which has only the JavaScript frames and no figures. */
void text_threads(FILE *out, const struct text_style *style, const struct thread_report *report);
void json_threads(FILE *out, const struct thread_report *report);
void html_threads(FILE *out, const struct thread_report *report);
/* A dump comes in two parts, since the second takes long to find out. */
struct json_writer;
void text_dump_stacks(FILE *out, const struct text_style *style,
		      const struct thread_report *report);
void text_dump_pending(FILE *out, const struct text_style *style,
		       const struct thread_report *report, size_t first_warning);
void json_dump_stacks(FILE *out, const struct thread_report *report, struct json_writer *writer);
void json_dump_pending(struct json_writer *writer, const struct thread_report *report);

/* For `doctor`, `ps` and `compare`. */
void text_checkup(FILE *out, const struct text_style *style, const struct checkup *checkup);
void json_checkup(FILE *out, const struct checkup *checkup);
void text_process_table(FILE *out, const struct text_style *style,
			const struct process_listing *listing);
void json_process_table(FILE *out, const struct process_listing *listing);
void text_comparison(FILE *out, const struct text_style *style,
		     const struct comparison *comparison);
/* The same, with the results of CI rules, which may be NULL. */
void text_judged_comparison(FILE *out, const struct text_style *style,
			    const struct comparison *comparison, const struct rule_results *rules);
cJSON *json_comparison(const struct comparison *comparison); /* the caller frees it */
cJSON *json_rules(const struct rule_results *results); /* likewise */

/* Compresses into `out`. Closing the result leaves `out` open, which is where errors show. */
FILE *gzip_stream_open(FILE *out, bool as_base64) __attribute__((returns_nonnull));
/* Writes the target's text so that a terminal shows it and obeys none of it. */
void terminal_put(FILE *out, const char *text);
