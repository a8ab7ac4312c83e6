#include "userspace/report/text/page.h"

#include <stdarg.h>

#include "core/clock.h"
#include "userspace/report/terminal.h"

/* Narrower, the labels leave no room for text; wider, prose is hard to follow. */
#define WIDTH_MIN 40
#define WIDTH_MAX 120

static const char *const ink_sequences[] = {
	[INK_PLAIN] = "\033[0m",      [INK_FAINT] = "\033[0;2m",   [INK_STRONG] = "\033[0;1m",
	[INK_CODE] = "\033[0;36m",    [INK_GOOD] = "\033[0;1;32m", [INK_WARNING] = "\033[0;1;33m",
	[INK_ALARM] = "\033[0;1;31m",
};

struct page page_open(FILE *out, const struct text_style *style)
{
	return (struct page){
		.out = out,
		.colour = style->colour,
		.details = style->details,
		.is_markdown = style->markdown,
		.width = style->markdown ? WIDTH_MAX : MIN(MAX(style->width, WIDTH_MIN), WIDTH_MAX),
	};
}

static void hold(struct page *page, const char *bytes)
{
	for (; *bytes; bytes++)
		*array_push(&page->word) = *bytes;
}

static void change_ink(struct page *page, enum ink ink)
{
	if (page->colour && ink != page->word_ink)
		hold(page, ink_sequences[ink]);
	page->word_ink = ink;
}

static void break_line(struct page *page)
{
	if (page->out)
		fputc('\n', page->out);
	page->line_cnt++;
	page->column = 0;
	page->pending_spaces = page->hang;
}

static void flush_word(struct page *page)
{
	if (!page->word.cnt)
		return;
	change_ink(page, INK_PLAIN);
	if (page->column > page->hang &&
	    page->column + page->pending_spaces + page->word_columns > page->width)
		break_line(page);
	if (page->out)
		fprintf(page->out, "%*s%.*s", (int)page->pending_spaces, "", (int)page->word.cnt,
			page->word.items);
	page->column += page->pending_spaces + page->word_columns;
	page->pending_spaces = 0;
	page->word_columns = 0;
	page->word.cnt = 0;
}

static void add_text(struct page *page, enum ink ink, const char *text, bool breakable)
{
	while (*text) {
		struct glyph glyph = terminal_next_glyph(&text);

		if (page->is_markdown) {
			markdown_add(&page->markdown,
				     ink == INK_CODE ? MARKDOWN_CODE : page->text_style,
				     glyph.text);
			continue;
		}
		if (breakable && glyph.text[0] == ' ') {
			flush_word(page);
			page->pending_spaces++;
			continue;
		}
		if (breakable && page->hang + page->word_columns + glyph.columns > page->width)
			flush_word(page);
		change_ink(page, ink);
		hold(page, glyph.text);
		page->word_columns += glyph.columns;
	}
}

__attribute__((format(printf, 4, 0))) static void
add_formatted(struct page *page, enum ink ink, bool breakable, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	add_text(page, ink, text, breakable);
	free(text);
}

void page_mark_as(struct page *page, enum markdown_style style)
{
	page->text_style = style;
}

void page_label(struct page *page, enum ink ink, const char *label)
{
	if (page->is_markdown)
		markdown_add(&page->markdown, MARKDOWN_LABEL, label);
	else
		add_text(page, ink, label, true);
	add_text(page, INK_PLAIN, "  ", true);
}

void page_words(struct page *page, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(page, ink, true, format, args);
	va_end(args);
}

void page_unit(struct page *page, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(page, ink, false, format, args);
	va_end(args);
}

void page_own_words(struct page *page, enum ink ink, char *text)
{
	add_text(page, ink, text, true);
	free(text);
}

void page_clipped(struct page *page, enum ink ink, const char *text, size_t max_columns)
{
	char *clipped = terminal_clip(text, max_columns);

	add_text(page, ink, clipped, false);
	free(clipped);
}

void page_cell(struct page *page, enum ink ink, size_t columns, const char *text)
{
	page->markdown.block = MARKDOWN_TABLE_ROW;
	page_unit(page, ink, " %*s%s", (int)saturating_sub(columns, 1 + terminal_columns(text)), "",
		  text);
}

size_t page_room(const struct page *page)
{
	return saturating_sub(page->width,
			      page->column + page->pending_spaces + page->word_columns);
}

void page_begin(struct page *page, size_t indent, size_t hang)
{
	page->pending_spaces = indent;
	page->hang = hang;
	page->markdown.block = indent ? MARKDOWN_ITEM : MARKDOWN_PARAGRAPH;
	page->markdown.indent = indent;
}

void page_begin_heading(struct page *page, size_t hang)
{
	page_begin(page, 0, hang);
	page->markdown.block = MARKDOWN_HEADING;
}

void page_begin_labelled(struct page *page, size_t indent, size_t hang, const char *label)
{
	page_begin(page, indent, hang);
	if (page->is_markdown) {
		page_label(page, INK_FAINT, label);
		return;
	}
	add_text(page, INK_FAINT, label, false);
	flush_word(page);
	page->pending_spaces = page->column < hang ? hang - page->column : 1;
}

void page_end(struct page *page)
{
	flush_word(page);
	page->hang = 0;
	if (page->is_markdown)
		markdown_end_paragraph(&page->markdown, page->out);
	else
		break_line(page);
	page->text_style = MARKDOWN_TEXT;
	array_free(&page->word);
}

void page_close(struct page *page)
{
	if (page->out)
		markdown_end_block(&page->markdown, page->out);
}
