#include "userspace/report/markdown.h"

#include <ctype.h>
#include <string.h>

#include "core/text.h"

#define MARKUP_SIGNS "\\`*_[]{}<>|~&#@$^"
#define OPENING_SIGNS "("
#define CLOSING_SIGNS ".,;:"
#define DIGITS "0123456789"
/* A forge links this many hex digits to a commit. */
#define COMMIT_ID_MIN_SZ 7

void markdown_add(struct markdown *markdown, enum markdown_style style, const char *text)
{
	for (; *text; text++) {
		*array_push(&markdown->text) = *text;
		*array_push(&markdown->styles) = (char)style;
	}
}

static bool is_ascii(char byte)
{
	return !(byte & 0x80);
}

/* `sign` is within a word, which ends with a NUL. */
static bool is_markup_sign(const char *word, const char *sign)
{
	unsigned char next = (unsigned char)sign[1];

	switch (*sign) {
	case '.': /* a domain */
		return isalpha(next) || !is_ascii(sign[1]) ||
		       (next && sign >= word + 3 && !strncasecmp(sign - 3, "www", 3));
	case ':': /* a scheme, or an emoji */
		return next && !(sign > word && isdigit((unsigned char)sign[-1]) && isdigit(next));
	case '-': /* "GH-12" */
		return sign > word && isalpha((unsigned char)sign[-1]) && isdigit(next);
	case '!': /* GitLab's references; before a link, an image */
	case '%':
		return isalnum(next) || next == '"';
	case '/': /* a path, or one of GitLab's commands */
		return sign == word || next == '/';
	case '<':
		return !isdigit(next);
	default:
		return strchr(MARKUP_SIGNS, *sign);
	}
}

static bool may_be_markup(const char *word, bool starts_line)
{
	size_t digit_cnt = strspn(word, DIGITS);

	if (text_equals(word, "Node.js") || text_equals(word, "e.g"))
		return false;
	/* A list, a rule, or the line under a heading. */
	if (starts_line && (strchr("-+=", *word) || (digit_cnt && word[digit_cnt] == ')')))
		return true;
	if (strspn(word, DIGITS "abcdef") >= COMMIT_ID_MIN_SZ && word[digit_cnt])
		return true;
	for (const char *sign = word; *sign; sign++)
		if (is_markup_sign(word, sign))
			return true;
	return false;
}

static size_t count_of(char sign, const char *text, size_t sz)
{
	size_t cnt = 0;

	for (size_t i = 0; i < sz; i++)
		cnt += text[i] == sign;
	return cnt;
}

/* Makes code of the word at [start, end), but not of the punctuation around it. */
static void protect_word(struct markdown *markdown, size_t start, size_t end, bool starts_line)
{
	const char *text = markdown->text.items;
	size_t first = start, last = end;

	while (first < last && strchr(OPENING_SIGNS, text[first]))
		first++;
	while (last > first &&
	       (strchr(CLOSING_SIGNS, text[last - 1]) ||
		(text[last - 1] == ')' && count_of(')', text + first, last - first) >
						  count_of('(', text + first, last - first))))
		last--;

	char *word = must_format("%.*s", (int)(last - first), text + first);
	/* "1." or "1)" would start a list. */
	bool is_marker = starts_line && last < end && !word[strspn(word, DIGITS)];

	if (is_marker)
		memset(markdown->styles.items + start, MARKDOWN_CODE, end - start);
	else if (*word && may_be_markup(word, starts_line))
		memset(markdown->styles.items + first, MARKDOWN_CODE, last - first);
	free(word);
}

/* Makes code of what stands between two backticks, and removes those. */
static void take_quotes(struct markdown *markdown)
{
	char *text = markdown->text.items, *styles = markdown->styles.items;
	size_t sz = markdown->text.cnt, kept_sz = 0;

	for (size_t i = 0; i < sz; i++) {
		bool opens = text[i] == '`' && styles[i] == MARKDOWN_QUOTING &&
			     (!i || strchr(" (", text[i - 1]));
		const char *closing = opens ? memchr(text + i + 1, '`', sz - i - 1) : NULL;
		size_t end = closing ? (size_t)(closing - text) : 0;

		if (end > i + 1 && (end + 1 == sz || strchr(" )" CLOSING_SIGNS, text[end + 1]))) {
			memmove(text + kept_sz, text + i + 1, end - i - 1);
			memset(styles + kept_sz, MARKDOWN_CODE, end - i - 1);
			kept_sz += end - i - 1;
			i = end;
		} else {
			text[kept_sz] = text[i];
			styles[kept_sz++] =
				(char)(styles[i] == MARKDOWN_QUOTING ? MARKDOWN_TEXT : styles[i]);
		}
	}
	markdown->text.cnt = markdown->styles.cnt = kept_sz;
}

static void protect_words(struct markdown *markdown)
{
	char *text = markdown->text.items, *styles = markdown->styles.items;
	size_t sz = markdown->text.cnt, code_end = 0;
	bool starts_line = markdown->block != MARKDOWN_HEADING;

	for (size_t start = 0, end; start < sz; start = MAX(end, start + 1)) {
		for (end = start; end < sz && text[end] != ' ' && styles[end] == MARKDOWN_TEXT;)
			end++;
		if (end > start) {
			protect_word(markdown, start, end, starts_line);
			/* Such words in a row, as of a pattern, make one span. */
			if (code_end && styles[start] == MARKDOWN_CODE &&
			    count_of(' ', text + code_end, start - code_end) == start - code_end)
				memset(styles + code_end, MARKDOWN_CODE, start - code_end);
			code_end = styles[end - 1] == MARKDOWN_CODE ? end : 0;
		}
		starts_line &= text[start] == ' ';
	}
}

static void put_backticks(FILE *out, size_t cnt)
{
	while (cnt--)
		fputc('`', out);
}

/* It is fenced by more backticks than it has in a row. */
static void put_code(FILE *out, const char *text, size_t sz)
{
	const char *padding = text[0] == '`' || text[sz - 1] == '`' ? " " : "";
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < sz; i++) {
		run = text[i] == '`' ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	put_backticks(out, longest + 1);
	fprintf(out, "%s%.*s%s", padding, (int)sz, text, padding);
	put_backticks(out, longest + 1);
}

/* Spaces between pieces stand outside them, and several count as one. */
static void put_pieces(const struct markdown *markdown, FILE *out)
{
	const char *text = markdown->text.items, *styles = markdown->styles.items;
	size_t sz = markdown->text.cnt;

	for (size_t start = 0, end = 0; start < sz; start = MAX(end, start + 1)) {
		if (text[start] == ' ')
			continue;
		if (end && start > end)
			fputc(' ', out);
		for (end = start; end < sz && styles[end] == styles[start] &&
				  (text[end] != ' ' || styles[end] != MARKDOWN_TEXT);)
			end++;
		while (text[end - 1] == ' ')
			end--;
		if (styles[start] == MARKDOWN_CODE)
			put_code(out, text + start, end - start);
		else
			fprintf(out, styles[start] == MARKDOWN_LABEL ? "**%.*s**" : "%.*s",
				(int)(end - start), text + start);
	}
}

void markdown_end_block(struct markdown *markdown, FILE *out)
{
	if (markdown->last_block == MARKDOWN_TABLE_ROW)
		fputs("```\n", out);
	if (markdown->last_block)
		markdown->last_block = MARKDOWN_PARAGRAPH;
}

static void put_paragraph(struct markdown *markdown, FILE *out)
{
	enum markdown_block block = markdown->block ?: MARKDOWN_PARAGRAPH;
	bool continues = block == markdown->last_block &&
			 (block == MARKDOWN_ITEM || block == MARKDOWN_TABLE_ROW);

	if (!continues && markdown->last_block) {
		markdown_end_block(markdown, out);
		fputc('\n', out);
	}
	markdown->last_block = block;
	/* A row has figures in it, so it cannot be the fence that ends the block. */
	if (block == MARKDOWN_TABLE_ROW) {
		fprintf(out, "%s%*s%.*s\n", continues ? "" : "```text\n", (int)markdown->indent, "",
			(int)markdown->text.cnt, markdown->text.items);
		return;
	}
	take_quotes(markdown);
	protect_words(markdown);
	fputs(block == MARKDOWN_HEADING ? "### " : block == MARKDOWN_ITEM ? "- " : "", out);
	put_pieces(markdown, out);
	fputc('\n', out);
}

void markdown_end_paragraph(struct markdown *markdown, FILE *out)
{
	if (out && count_of(' ', markdown->text.items, markdown->text.cnt) < markdown->text.cnt)
		put_paragraph(markdown, out);
	array_free(&markdown->text);
	array_free(&markdown->styles);
	*markdown = (struct markdown){ .last_block = markdown->last_block };
}
