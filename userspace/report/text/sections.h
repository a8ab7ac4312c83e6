/* The sections of the text report, and the rows that they share with the --watch lines. */
#pragma once

#include "userspace/analysis/requests/span_tree.h"
#include "userspace/report/text/page.h"

/* Where the lines under a heading start, and those under such a line. */
#define TEXT_INDENT 3
#define TEXT_DEEP_INDENT (TEXT_INDENT + TEXT_INDENT)
/* Where the text of a row of figures starts. */
#define TEXT_FIGURE_COLUMN (TEXT_INDENT + 9)

struct state_label {
	const char *label;
	enum ink ink;
};

struct state_label text_state(enum report_state state);

void text_begin_row(struct page *page, const char *label);
void text_begin_figure_row(struct page *page, const char *label);
/* A line of --watch. */
void text_begin_timed_line(struct page *page, const struct wall_anchor *anchor, uint64_t start_ns);

/* These add to the open paragraph. The first starts with a space. */
void text_put_loop(struct page *page, const struct loop_id *loop);
/* path:line:column, whole. */
void text_put_location(struct page *page, const struct frame *frame);
/* The function, and its location. */
void text_put_frame(struct page *page, const struct frame *frame);

/* A whole paragraph, or a whole row of figures, in one ink. The rest is as for printf(). */
#define text_paragraph(page, indent, hang, ink, ...) \
	(page_begin(page, indent, hang), page_words(page, ink, __VA_ARGS__), page_end(page))
#define text_figure_row(page, label, ink, ...) \
	(text_begin_figure_row(page, label), page_words(page, ink, __VA_ARGS__), page_end(page))
/* A whole row. Frees `text`. */
void text_row(struct page *page, const char *label, char *text);
void text_fix_row(struct page *page, char *advice);

/* These write whole rows, or nothing where there is nothing to say. */
void text_heading(struct page *page, const char *title, const char *remark);
void text_more_row(struct page *page, size_t indent, size_t cnt);
void text_culprit_rows(struct page *page, const struct blame *blame);
void text_shares_row(struct page *page, const struct blame *blame);
void text_breakdown_row(struct page *page, const uint64_t breakdown_ns[PART_CNT]);
void text_path_row(struct page *page, const struct blame *blame);
/* Who awaits the work, and who began it. */
void text_async_rows(struct page *page, const struct blame *blame);

/* A section with nothing to say writes nothing. */

/* The header, and the line that sums up. */
void text_summary(struct page *page, const struct report *report);
/* The results of CI rules, which may be NULL. */
void text_rules(struct page *page, const struct rule_results *results);
/* Slow I/O, lag and memory. */
void text_inspection(struct page *page, const struct report *report);
void text_own_pauses(struct page *page, const struct report *report);
void text_slow_io_groups(struct page *page, const struct report *report);
void text_worst_stalls(struct page *page, const struct report *report);
void text_recordings(struct page *page, const struct report *report);
void text_loops(struct page *page, const struct report *report);
void text_memory(struct page *page, const struct report *report);
/* The last part of that: who holds the heap. */
void text_censuses(struct page *page, const struct report *report);
void text_cpu(struct page *page, const struct report *report);
void text_hot_functions(struct page *page, const struct report *report);
/* Only those that take notable time, and that no finding or advisory names. */
void text_other_hot_functions(struct page *page, const struct report *report);
/* One row, for a report without its details. */
void text_loop_row(struct page *page, const struct report *report);
/* Losses, omissions, the engine's limits and warnings. */
void text_caveats(struct page *page, const struct report *report);
/* The same rows, under a heading that the caller has written. */
void text_caveat_rows(struct page *page, const struct report *report);
void text_resonances(struct page *page, const struct report *report);

void text_requests(struct page *page, const struct report *report);
/* The first part of that: the table of routes. */
void text_routes(struct page *page, const struct report *report);
/* Numbered from `first_number` on: the worst in full, and the others one line each. */
void text_route_findings(struct page *page, const struct report *report, size_t first_number);
/* Starts are shown from `request_start_ns`. */
void text_span_tree(struct page *page, const struct span_tree *tree, uint64_t request_start_ns);
/* A sentence on the spans that were not followed to their end, or NULL. The caller frees it. */
char *describe_span_losses(const struct span_counts_event *counts);
/* Rows of a finding, and of a stall under --watch. */
void text_guilty_routes_row(struct page *page, const struct finding *finding);
void text_guilty_request_row(struct page *page, const struct guilty_request *guilty);

/* The findings and the advisories, all in full. */
void text_findings(struct page *page, const struct report *report);
/* Only the findings about outgoing calls. Returns how many there are. */
size_t text_call_findings(struct page *page, const struct report *report);
/* A statement with its count, and its caller. */
void text_put_calls(struct page *page, uint64_t cnt, const struct call_name *name);
/* Begins a paragraph with a request's method, path and fate. */
void text_begin_request(struct page *page, size_t indent, const struct kept_request *request);

/* The sections of a comparison. */
void text_changes(struct page *page, const struct comparison *comparison,
		  const struct rule_results *rules);

/* `loopscope requests`, with this many of the slowest and of the failed. */
void text_request_list(FILE *out, const struct text_style *style, const struct report *report,
		       size_t listed_max);
/* `loopscope trace`: each request of the report in full. */
void text_trace(FILE *out, const struct text_style *style, const struct report *report);
