/*
 * Splits SQL into tokens, without its comments. The text of a literal is never given out. Where
 * the end of a literal depends on a server's setting, the lexer stops, since what follows may be
 * more of that literal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sql_dialect {
	SQL_POSTGRES,
	SQL_MYSQL,
};

enum sql_token_kind {
	SQL_END,
	SQL_WORD, /* a keyword, or a name */
	SQL_QUOTED_NAME, /* `text` is without the quotes */
	SQL_VALUE, /* a literal or a parameter; it has no text */
	SQL_SIGN,
};

struct sql_token {
	enum sql_token_kind kind;
	const char *text;
	size_t sz;
};

/* Copy one to look ahead. */
struct sql_lexer {
	const char *at, *end;
	enum sql_dialect dialect;
	bool is_cut; /* the statement goes on after `end`, or the lexer has stopped */
	bool is_broken; /* its quotes do not pair, so an earlier word may have been a value too */
};

struct sql_token sql_next(struct sql_lexer *lexer);
