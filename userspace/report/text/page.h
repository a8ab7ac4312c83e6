/*
 * Writes wrapped, coloured paragraphs. Everything that it is given is escaped, so no caller can
 * forget to. Consecutive pieces form one word unless there is a space between them.
 */
#pragma once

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
	bool colour;
	size_t width;
	size_t line_cnt;
	size_t column, hang, pending_spaces;
	ARRAY_OF(char) word; /* held back until it is known on which line it fits */
	size_t word_columns;
	enum ink word_ink;
};

struct page page_open(FILE *out, const struct text_style *style);

/* Starts a paragraph at column `indent`, and its wrapped lines at `hang`. Both default to 0. */
void page_begin(struct page *page, size_t indent, size_t hang);
/* Starts a paragraph with a faint label, and its text in a column of its own at `hang`. */
void page_begin_labelled(struct page *page, size_t indent, size_t hang, const char *label);
/* Ends the paragraph, and releases all that the page holds. With none begun, an empty line. */
void page_end(struct page *page);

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
/* Right-aligns by screen columns, where printf would count bytes. Starts with a space. */
void page_cell(struct page *page, enum ink ink, size_t columns, const char *text);

/* The columns left on this line. */
size_t page_room(const struct page *page);
