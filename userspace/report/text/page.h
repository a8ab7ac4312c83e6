/*
 * Writes paragraphs, wrapped and coloured or as Markdown. Everything that it is given is escaped,
 * so no caller can forget to. Consecutive pieces form one word unless there is a space between
 * them.
 */
#pragma once

#include "userspace/report/markdown.h"
#include "userspace/report/render.h"

enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_STRONG,
	INK_CODE,
	INK_GOOD,
	INK_WARNING,
	INK_ALARM,
};

struct page {
	FILE *out; /* NULL: lines are only counted */
	bool colour, details, is_markdown;
	size_t width;
	size_t line_cnt;
	size_t column, hang, pending_spaces;
	ARRAY_OF(char) word; /* held back until it is known on which line it fits */
	size_t word_columns;
	enum ink word_ink;
	struct markdown markdown;
	enum markdown_style text_style; /* of the rest of the paragraph, but for INK_CODE */
};

struct page page_open(FILE *out, const struct text_style *style);

/* Starts a paragraph at column `indent`, and its wrapped lines at `hang`. Both default to 0. */
void page_begin(struct page *page, size_t indent, size_t hang);
/* Starts a paragraph with a faint label, and its text in a column of its own at `hang`. */
void page_begin_labelled(struct page *page, size_t indent, size_t hang, const char *label);
/* Starts a paragraph that Markdown makes a heading of. */
void page_begin_heading(struct page *page, size_t hang);
/* Ends the paragraph, and releases all that the page holds. With none begun, an empty line. */
void page_end(struct page *page);

/* Ends a page whose last paragraph may have been a row of a table. */
void page_close(struct page *page);

/* How Markdown takes the rest of the paragraph. Nothing changes on a terminal. */
void page_mark_as(struct page *page, enum markdown_style style);
/* A word or two of loopscope's own, such as a verdict, and a gap after them. */
void page_label(struct page *page, enum ink ink, const char *label);
/* Breaks at spaces, and within a word that is longer than a line. */
void page_words(struct page *page, enum ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Never breaks, even past the width, so that it can be copied or clicked. */
void page_unit(struct page *page, enum ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Like page_words(), and frees `text`. */
void page_own_words(struct page *page, enum ink ink, char *text);
/* One unit, cut to `max_columns`. */
void page_clipped(struct page *page, enum ink ink, const char *text, size_t max_columns);
/*
 * Right-aligns by screen columns, where printf would count bytes. Starts with a space.
 * In Markdown, it makes the paragraph a row of a table.
 */
void page_cell(struct page *page, enum ink ink, size_t columns, const char *text);

/* The columns left on this line. */
size_t page_room(const struct page *page);
