/* The rows that the report's sections and the watch lines share. */
#pragma once

#include "userspace/report/text/page.h"

/* Where the lines under a heading start, and those under such a line. */
#define TEXT_INDENT 3
#define TEXT_DEEP_INDENT (TEXT_INDENT + TEXT_INDENT)
/* Where the text of a row of figures starts. */
#define TEXT_FIGURE_COLUMN (TEXT_INDENT + 9)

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

/* These write whole rows, or nothing where there is nothing to say. */
void text_heading(struct page *page, const char *title, const char *remark);
void text_more_row(struct page *page, size_t indent, size_t cnt);
void text_culprit_rows(struct page *page, const struct blame *blame);
void text_shares_row(struct page *page, const struct blame *blame);
void text_breakdown_row(struct page *page, const uint64_t breakdown_ns[PART_CNT]);
void text_path_row(struct page *page, const struct blame *blame);
