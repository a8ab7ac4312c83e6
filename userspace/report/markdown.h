/*
 * Writes the paragraphs of a page as Markdown. Only text/page.c calls it.
 *
 * A backslash does not stop a forge from making a mention of "@name", or a link of "#12" or
 * "www.a.test". A code span does, so each word that could be taken for markup goes into one.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/memory.h"

enum markdown_block {
	MARKDOWN_NONE,
	MARKDOWN_PARAGRAPH,
	MARKDOWN_HEADING,
	MARKDOWN_ITEM,
	MARKDOWN_TABLE_ROW, /* it keeps its columns, in a fenced block */
};

enum markdown_style {
	MARKDOWN_TEXT,
	MARKDOWN_QUOTING, /* text in which `a pair of backticks` marks code */
	MARKDOWN_CODE,
	MARKDOWN_LABEL, /* loopscope's own plain words; bold */
};

/* All zeroes is the start of a document. */
struct markdown {
	enum markdown_block block, last_block; /* of the open paragraph, and the one before it */
	size_t indent;
	ARRAY_OF(char)
	text, styles; /* of the open paragraph; an enum markdown_style for each byte */
};

/* `text` has no control character. */
void markdown_add(struct markdown *markdown, enum markdown_style style, const char *text);
/* Writes the open paragraph, if it has any text, and releases it. */
void markdown_end_paragraph(struct markdown *markdown, FILE *out);
/* Ends the table or list that is open. */
void markdown_end_block(struct markdown *markdown, FILE *out);
