#include "userspace/requests/protocols/sql_lexer.h"

#include <string.h>

#define PUNCTUATION "()[],;."
#define OPERATOR_SIGNS "<>=!|&:@~^*/%+-#"
#define OPERATOR_MAX_SZ 3
#define DOLLAR_TAG_MAX_SZ 128

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static bool is_word_byte(char byte)
{
	return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || is_digit(byte) || byte == '_' ||
	       byte == '$' || (byte & 0x80);
}

static bool is_one_of(char byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* 0 beyond the end. */
static char peek(const struct sql_lexer *lexer, size_t ahead)
{
	return (char)(ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : 0);
}

static bool is_at(const struct sql_lexer *lexer, const char pair[2])
{
	return peek(lexer, 0) == pair[0] && peek(lexer, 1) == pair[1];
}

static struct sql_token stop(struct sql_lexer *lexer)
{
	lexer->at = lexer->end;
	lexer->is_cut = true;
	return (struct sql_token){ 0 };
}

static struct sql_token stop_unclosed(struct sql_lexer *lexer)
{
	lexer->is_broken |= !lexer->is_cut;
	return stop(lexer);
}

static bool starts_line_comment(const struct sql_lexer *lexer)
{
	if (lexer->dialect == SQL_POSTGRES)
		return is_at(lexer, "--");
	return peek(lexer, 0) == '#' ||
	       (is_at(lexer, "--") && (unsigned char)peek(lexer, 2) <= ' ');
}

static void skip_line_comment(struct sql_lexer *lexer)
{
	while (lexer->at < lexer->end && *lexer->at != '\n' &&
	       (*lexer->at != '\r' || lexer->dialect == SQL_MYSQL))
		lexer->at++;
}

/* PostgreSQL's nest. MySQL runs some, and a string in one of those may hold the closing mark. */
static void skip_block_comment(struct sql_lexer *lexer)
{
	bool is_mysql = lexer->dialect == SQL_MYSQL;
	bool is_code = is_mysql && (is_one_of(peek(lexer, 2), "!+") ||
				    (peek(lexer, 2) == 'M' && peek(lexer, 3) == '!'));

	lexer->at += 2;
	for (size_t depth = 1; depth;) {
		bool opens = !is_mysql && is_at(lexer, "/*"), closes = is_at(lexer, "*/");

		if (lexer->at == lexer->end || (is_code && is_one_of(*lexer->at, "'\"`"))) {
			stop(lexer);
			return;
		}
		depth = depth + opens - closes;
		lexer->at += opens || closes ? 2 : 1;
	}
}

static void skip_blanks(struct sql_lexer *lexer)
{
	while (lexer->at < lexer->end) {
		if (*lexer->at == ' ' || (*lexer->at >= '\t' && *lexer->at <= '\r'))
			lexer->at++;
		else if (is_at(lexer, "/*"))
			skip_block_comment(lexer);
		else if (starts_line_comment(lexer))
			skip_line_comment(lexer);
		else
			return;
	}
}

enum backslash_rule {
	BACKSLASH_IS_PLAIN,
	BACKSLASH_ESCAPES,
	BACKSLASH_UNKNOWN, /* standard_conforming_strings or NO_BACKSLASH_ESCAPES decides */
};

static struct sql_token read_quoted(struct sql_lexer *lexer, enum sql_token_kind kind,
				    enum backslash_rule rule)
{
	char quote = *lexer->at++;
	const char *start = lexer->at, *close;

	for (;;) {
		size_t backslash_cnt = 0;

		close = memchr(lexer->at, quote, (size_t)(lexer->end - lexer->at));
		if (!close)
			return stop_unclosed(lexer);
		while (rule != BACKSLASH_IS_PLAIN && *(close - backslash_cnt - 1) == '\\')
			backslash_cnt++;
		/* In GBK and Shift JIS, a backslash may be the second byte of a character. */
		if ((backslash_cnt && (*(close - backslash_cnt - 1) & 0x80)) ||
		    (backslash_cnt % 2 && rule == BACKSLASH_UNKNOWN)) {
			stop(lexer);
			return (struct sql_token){ .kind = SQL_VALUE };
		}
		lexer->at = close + 1;
		if (backslash_cnt % 2)
			continue;
		if (peek(lexer, 0) != quote)
			break;
		lexer->at++;
	}
	if (kind == SQL_QUOTED_NAME)
		return (struct sql_token){ kind, start, (size_t)(close - start) };
	/* As in 'O'Brien', which the application forgot to escape. */
	if (is_word_byte(peek(lexer, 0)))
		stop(lexer);
	return (struct sql_token){ .kind = SQL_VALUE };
}

/* $1, or $tag$ text $tag$ */
static struct sql_token read_dollar(struct sql_lexer *lexer)
{
	size_t sz = 1;

	while (peek(lexer, sz) != '$' && is_word_byte(peek(lexer, sz)))
		sz++;
	if (is_digit(peek(lexer, 1))) {
		lexer->at += sz;
		return (struct sql_token){ .kind = SQL_VALUE };
	}
	if (peek(lexer, sz++) != '$' || sz > DOLLAR_TAG_MAX_SZ)
		return stop(lexer);

	const char *text = lexer->at + sz;
	const char *close = memmem(text, (size_t)(lexer->end - text), lexer->at, sz);

	if (!close)
		return stop_unclosed(lexer);
	lexer->at = close + sz;
	return (struct sql_token){ .kind = SQL_VALUE };
}

/* With all that sticks to it, as in 0x1f, 1.5e-3 and a UUID that lacks its quotes. */
static struct sql_token read_number(struct sql_lexer *lexer)
{
	do
		lexer->at++;
	while ((is_word_byte(peek(lexer, 0)) && *lexer->at != '$') || peek(lexer, 0) == '.' ||
	       (is_one_of(peek(lexer, 0), "+-") && is_word_byte(peek(lexer, 1))));
	return (struct sql_token){ .kind = SQL_VALUE };
}

static struct sql_token read_word(struct sql_lexer *lexer)
{
	struct sql_token word = { SQL_WORD, lexer->at, 0 };

	while (is_word_byte(peek(lexer, word.sz)))
		word.sz++;
	lexer->at += word.sz;
	/* A string's prefix, such as E, X or _utf8mb4. */
	if (peek(lexer, 0) == '\'' && (word.sz == 1 || *word.text == '_'))
		return read_quoted(lexer, SQL_VALUE,
				   lexer->dialect == SQL_POSTGRES && (*word.text | 0x20) == 'e'
					   ? BACKSLASH_ESCAPES
					   : BACKSLASH_UNKNOWN);
	return lexer->at == lexer->end && lexer->is_cut ? stop(lexer) : word;
}

/* A later + or - is the sign of a number. */
static struct sql_token read_operator(struct sql_lexer *lexer)
{
	const char *start = lexer->at++;

	while (lexer->at - start < OPERATOR_MAX_SZ && is_one_of(peek(lexer, 0), OPERATOR_SIGNS) &&
	       !is_one_of(*lexer->at, "+-") && !is_at(lexer, "/*") && !starts_line_comment(lexer))
		lexer->at++;
	return (struct sql_token){ SQL_SIGN, start, (size_t)(lexer->at - start) };
}

struct sql_token sql_next(struct sql_lexer *lexer)
{
	bool is_mysql = lexer->dialect == SQL_MYSQL;

	skip_blanks(lexer);
	if (lexer->at == lexer->end)
		return (struct sql_token){ 0 };

	char first = *lexer->at;

	/* MySQL's double quotes hold a name only under ANSI_QUOTES. */
	if (first == '\'' || (first == '"' && is_mysql))
		return read_quoted(lexer, SQL_VALUE, BACKSLASH_UNKNOWN);
	if (first == (is_mysql ? '`' : '"'))
		return read_quoted(lexer, SQL_QUOTED_NAME, BACKSLASH_IS_PLAIN);
	if (first == '$')
		return is_mysql ? stop(lexer) : read_dollar(lexer);
	if (is_digit(first) || (first == '.' && is_digit(peek(lexer, 1))))
		return read_number(lexer);
	if (is_word_byte(first))
		return read_word(lexer);
	if (is_one_of(first, PUNCTUATION))
		return (struct sql_token){ SQL_SIGN, lexer->at++, 1 };
	if (is_one_of(first, OPERATOR_SIGNS))
		return read_operator(lexer);
	if (first != '?')
		return stop(lexer);
	lexer->at++;
	return (struct sql_token){ .kind = SQL_VALUE };
}
