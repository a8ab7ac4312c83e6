/*
 * Only keywords, names and signs are copied. Lists whose length varies are folded, so that one
 * statement has one shape, and so are the lists of columns, so that the table and the conditions
 * fit.
 */
#include "userspace/requests/protocols/sql_shape.h"

#include <ctype.h>
#include <string.h>

#include "core/fingerprint.h"
#include "core/memory.h"

#define KEYWORD_SZ 16
/* A list of at most this many tokens, such as "count(*) AS n", says more than it costs. */
#define SHORT_LIST_MAX 12

#define AFTER_JOINS \
	" WHERE GROUP HAVING ORDER LIMIT OFFSET FOR UNION EXCEPT INTERSECT RETURNING SET "
#define JOIN_WORDS " JOIN LEFT RIGHT INNER FULL CROSS "

/* These are written in capitals. */
static const char keywords[] =
	AFTER_JOINS JOIN_WORDS " SELECT INSERT UPDATE DELETE WITH FROM INTO VALUES AND OR NOT IN "
			       "IS NULL TRUE FALSE AS ON BY"
			       " OUTER LATERAL USING ASC DESC DISTINCT ALL ANY ARRAY EXISTS "
			       "BETWEEN LIKE ILIKE CASE WHEN THEN"
			       " ELSE END CONFLICT DO NOTHING DUPLICATE IGNORE DEFAULT INTERVAL "
			       "RECURSIVE OVER PARTITION SHARE"
			       " SKIP LOCKED NOWAIT TABLE ";
/* Of other statements, only these words are kept after the verb. */
static const char objects[] =
	" TRANSACTION SAVEPOINT TO TABLE TABLES INDEX UNIQUE VIEW MATERIALIZED"
	" FUNCTION PROCEDURE SCHEMA DATABASE TEMPORARY DATA ALL ";

static const struct verbs {
	const char *list;
	enum call_role role;
	bool keeps_text; /* in the others, a value may stand without quotes */
} verbs[] = {
	{ " SELECT INSERT UPDATE DELETE WITH MERGE REPLACE UPSERT CALL VALUES TABLE COPY TRUNCATE "
	  "LOCK"
	  " REFRESH VACUUM ANALYZE EXPLAIN ",
	  ROLE_QUERY, true },
	{ " BEGIN START COMMIT END ROLLBACK ABORT SAVEPOINT RELEASE XA ", ROLE_TRANSACTION, false },
	{ " SET RESET SHOW USE DISCARD DEALLOCATE CLOSE UNLISTEN ", ROLE_UPKEEP, false },
	{ " FETCH MOVE ", ROLE_FETCH, false },
	{ " PREPARE ", ROLE_PREPARE, false },
	{ " LISTEN ", ROLE_WAIT, false },
	{ " CREATE ALTER DROP RENAME GRANT REVOKE COMMENT DO DECLARE EXECUTE NOTIFY LOAD UNLOCK "
	  "REINDEX"
	  " CLUSTER CHECKPOINT OPTIMIZE FLUSH KILL DESCRIBE ",
	  ROLE_QUERY, false },
};

/* What is left out of a shape that would not fit otherwise. */
enum brevity {
	KEEP_JOINS,
	FOLD_JOIN_CONDITIONS,
	FOLD_JOINS,
};

struct writer {
	struct sql_lexer lexer;
	struct shape *shape;
	enum brevity brevity;
	struct sql_token last; /* that was written */
	bool last_is_keyword;
	bool follows_is; /* IS or IS NOT, after which NULL is no value */
	bool awaits_columns; /* after INTO */
};

/* The tokens up to a closing bracket or a semicolon, or one of some words outside brackets. */
struct clause {
	struct sql_lexer after;
	struct sql_token next;
	size_t token_cnt;
	bool has_call, has_comma;
	uint64_t fingerprint; /* whatever its values */
};

static const struct sql_token folded = { SQL_SIGN, SHAPE_MORE, sizeof(SHAPE_MORE) - 1 };
static const struct sql_token value = { .kind = SQL_VALUE };

/* Empty for what can be no keyword. */
static size_t capitalise(struct sql_token token, char out[KEYWORD_SZ])
{
	size_t sz = token.kind == SQL_WORD && token.sz < KEYWORD_SZ ? token.sz : 0;

	for (size_t i = 0; i < sz; i++)
		out[i] = (char)toupper((unsigned char)token.text[i]);
	out[sz] = '\0';
	return sz;
}

static bool is_among(struct sql_token token, const char *list)
{
	char word[KEYWORD_SZ];

	return word_is_among(word, capitalise(token, word), list);
}

static bool is_word(struct sql_token token, const char *word)
{
	return token.kind == SQL_WORD && token.sz == strlen(word) &&
	       strncasecmp(token.text, word, token.sz) == 0;
}

/* One of these signs of one byte. */
static bool is_sign(struct sql_token token, const char *signs)
{
	return token.kind == SQL_SIGN && token.sz == 1 && strchr(signs, *token.text);
}

static bool is_cast(struct sql_token token)
{
	return token.kind == SQL_SIGN && token.sz == 2 && memcmp(token.text, "::", 2) == 0;
}

static struct sql_token peek(struct sql_lexer lexer)
{
	return sql_next(&lexer);
}

static struct clause read_clause(struct sql_lexer lexer, const char *ending_words)
{
	struct clause clause = { 0 };

	for (size_t depth = 0;; clause.token_cnt++) {
		bool follows_word = clause.next.kind == SQL_WORD;

		clause.after = lexer;
		clause.next = sql_next(&lexer);
		if (!clause.next.kind) {
			clause.after = lexer;
			return clause;
		}
		if (is_sign(clause.next, depth ? ";" : ";)]") ||
		    (!depth && *ending_words && is_among(clause.next, ending_words)))
			return clause;
		depth = depth + is_sign(clause.next, "([") - is_sign(clause.next, ")]");
		clause.has_call |= follows_word && is_sign(clause.next, "(");
		clause.has_comma |= !depth && is_sign(clause.next, ",");
		clause.fingerprint =
			fingerprint_bytes(clause.fingerprint, clause.next.text, clause.next.sz);
	}
}

static bool needs_space(const struct writer *writer, struct sql_token token)
{
	struct sql_token last = writer->last;
	bool last_is_name =
		(last.kind == SQL_WORD && !writer->last_is_keyword) || last.kind == SQL_QUOTED_NAME;

	if (!last.kind || is_sign(last, "([.@") || is_cast(last) || is_sign(token, ")][,.;") ||
	    is_cast(token))
		return false;
	return !is_sign(token, "(") || !last_is_name || writer->awaits_columns;
}

static void put_as(struct writer *writer, struct sql_token token, bool is_keyword)
{
	char word[KEYWORD_SZ];

	if (needs_space(writer, token))
		shape_put(writer->shape, " ");
	if (is_keyword)
		shape_put_part(writer->shape, word, capitalise(token, word));
	else if (token.kind == SQL_VALUE)
		shape_put(writer->shape, SHAPE_VALUE);
	else if (token.kind == SQL_SIGN)
		shape_put_part(writer->shape, token.text, token.sz);
	else
		shape_put_name(writer->shape, token.text, token.sz);
	writer->follows_is = is_word(token, "IS") || (writer->follows_is && is_word(token, "NOT"));
	writer->awaits_columns = is_keyword ? is_word(token, "INTO")
					    : writer->awaits_columns && !is_sign(token, "(;");
	writer->last = token;
	writer->last_is_keyword = is_keyword;
}

static void put(struct writer *writer, struct sql_token token)
{
	put_as(writer, token, !is_sign(writer->last, ".") && is_among(token, keywords));
}

static void fold(struct writer *writer, const struct clause *clause)
{
	if (clause->token_cnt)
		put(writer, folded);
	writer->lexer = clause->after;
}

/* After its opening bracket. A subquery is no list. */
static void fold_list(struct writer *writer)
{
	struct clause list = read_clause(writer->lexer, "");

	if (!is_among(peek(writer->lexer), " SELECT WITH "))
		fold(writer, &list);
}

/* After VALUES. The rows may differ, as where one has DEFAULT or now(). */
static void fold_rows(struct writer *writer)
{
	struct clause rows = read_clause(writer->lexer, " ON RETURNING AS ORDER LIMIT UNION WHEN ");

	shape_put(writer->shape, " (" SHAPE_MORE ")");
	writer->lexer = rows.after;
	writer->last = value;
}

/* After SELECT or RETURNING. Where there is no table, the list is all that tells statements apart.
 */
static void fold_columns(struct writer *writer, bool needs_table)
{
	struct clause columns = read_clause(writer->lexer, " FROM INTO UNION ");
	bool may_have_table =
		columns.next.kind ? is_among(columns.next, " FROM INTO ") : columns.after.is_cut;

	if ((may_have_table || !needs_table) &&
	    !(columns.has_call && columns.token_cnt <= SHORT_LIST_MAX))
		fold(writer, &columns);
}

/* An ORM sets only the columns that have changed. */
static void fold_assignments(struct writer *writer)
{
	struct clause assignments =
		read_clause(writer->lexer, " WHERE FROM RETURNING ORDER LIMIT ");

	if (assignments.has_comma || assignments.token_cnt > SHORT_LIST_MAX)
		fold(writer, &assignments);
}

/* After OR or a semicolon: of a row of like terms, all but the last are passed over. */
static void skip_repeats(struct writer *writer, const char *ending_words)
{
	struct clause term = read_clause(writer->lexer, ending_words);

	while (*ending_words ? is_word(term.next, "OR") : is_sign(term.next, ";")) {
		struct sql_lexer rest = term.after;

		sql_next(&rest);

		struct clause next = read_clause(rest, ending_words);

		if (next.fingerprint != term.fingerprint || next.token_cnt != term.token_cnt)
			return;
		writer->lexer = rest;
		term = next;
	}
}

static void fold_until(struct writer *writer, const char *ending_words)
{
	struct clause clause = read_clause(writer->lexer, ending_words);

	fold(writer, &clause);
}

static void fold_after_keyword(struct writer *writer, struct sql_token before)
{
	struct sql_token word = writer->last;

	if (is_word(word, "SELECT") || is_word(word, "RETURNING"))
		fold_columns(writer, is_word(word, "SELECT"));
	else if (is_word(word, "VALUES") && !is_sign(before, "=+"))
		fold_rows(writer);
	else if (is_word(word, "SET") || (is_word(word, "UPDATE") && is_word(before, "KEY")))
		fold_assignments(writer);
	else if (is_word(word, "OR"))
		skip_repeats(writer, " OR " AFTER_JOINS);
	else if (is_word(word, "ON") && writer->brevity == FOLD_JOIN_CONDITIONS)
		fold_until(writer, AFTER_JOINS JOIN_WORDS);
	else if (is_word(word, "JOIN") && writer->brevity == FOLD_JOINS)
		fold_until(writer, AFTER_JOINS);
}

static bool is_sign_of_number(const struct writer *writer, struct sql_token token)
{
	return is_sign(token, "+-") && peek(writer->lexer).kind == SQL_VALUE &&
	       (writer->last_is_keyword ||
		(writer->last.kind == SQL_SIGN && !is_sign(writer->last, ")]")));
}

static void put_and_fold(struct writer *writer, struct sql_token token)
{
	struct sql_token before = writer->last;
	bool opens_list =
		is_sign(token, "([") &&
		(writer->awaits_columns || is_word(before, "IN") || is_word(before, "ARRAY"));

	if (is_sign_of_number(writer, token))
		return;
	put(writer, !writer->follows_is && is_among(token, " NULL TRUE FALSE ") ? value : token);
	if (opens_list)
		fold_list(writer);
	else if (writer->last_is_keyword)
		fold_after_keyword(writer, before);
}

static const struct verbs *verbs_with(struct sql_token token)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (is_among(token, verbs[i].list))
			return &verbs[i];
	return NULL;
}

/* Up to and with its semicolon. NULL if it has no known verb. */
static const struct verbs *put_statement(struct writer *writer, bool may_keep_text)
{
	struct sql_token token = sql_next(&writer->lexer);

	for (; is_sign(token, "("); token = sql_next(&writer->lexer))
		put(writer, token);

	const struct verbs *kind = verbs_with(token);

	if (!kind)
		return NULL;
	put_as(writer, token, true);

	bool keeps_text = kind->keeps_text && may_keep_text;

	if (keeps_text)
		fold_after_keyword(writer, value);
	while (!keeps_text && is_among(peek(writer->lexer), objects))
		put_as(writer, sql_next(&writer->lexer), true);
	while (!writer->shape->is_cut && (token = sql_next(&writer->lexer)).kind &&
	       !is_sign(token, ";")) {
		if (keeps_text)
			put_and_fold(writer, token);
		else
			writer->shape->is_vague = true;
	}
	return kind;
}

/* One call may hold several statements. It is a query if one of them is. */
static void put_statements(struct writer *writer)
{
	static const struct sql_token semicolon = { SQL_SIGN, ";", 1 };
	struct shape *shape = writer->shape;

	for (bool is_first = true;; is_first = false) {
		const struct verbs *kind = put_statement(writer, true);

		if (!kind && is_first)
			shape_set(shape, "statement", ROLE_QUERY, true);
		if (!kind && is_first)
			return;
		if (!kind || is_first || kind->role < shape->role)
			shape->role = kind ? kind->role : ROLE_QUERY;

		struct sql_lexer ahead = writer->lexer;
		bool has_more = sql_next(&ahead).kind;

		if (!kind || (!has_more && ahead.is_cut))
			shape_cut(shape);
		if (!has_more || shape->is_cut)
			return;
		put(writer, semicolon);
		skip_repeats(writer, "");
	}
}

/* Whether the rest, which did not fit into the shape, has a quote that is never closed. */
static bool is_broken(struct sql_lexer lexer)
{
	while (sql_next(&lexer).kind)
		;
	return lexer.is_broken;
}

void sql_shape(struct shape *out, enum sql_dialect dialect, const char *text, size_t sz,
	       bool is_cut)
{
	const struct sql_lexer lexer = { text, text + sz, dialect, is_cut, false };
	struct writer writer;

	for (enum brevity brevity = KEEP_JOINS; brevity <= FOLD_JOINS; brevity++) {
		*out = (struct shape){ 0 };
		writer = (struct writer){ lexer, out, .brevity = brevity };
		put_statements(&writer);
		if (!out->is_cut || writer.lexer.at == lexer.end)
			break;
	}
	if (!is_broken(writer.lexer))
		return;
	*out = (struct shape){ .role = out->role };
	writer = (struct writer){ lexer, .shape = out };
	if (put_statement(&writer, false))
		shape_cut(out);
	else
		shape_set(out, "statement", ROLE_QUERY, true);
}
