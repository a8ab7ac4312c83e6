#include "userspace/requests/protocols/sql_shape.h"

#include <string.h>

#include "tests/unit/support/database_bytes.h"
#include "tests/unit/support/unit.h"

struct example {
	const char *text, *shape;
};

static struct shape shape_of(enum sql_dialect dialect, const char *text)
{
	struct shape shape;

	sql_shape(&shape, dialect, text, strlen(text), false);
	return shape;
}

static void check(enum sql_dialect dialect, const struct example *examples)
{
	for (; examples->text; examples++) {
		struct shape shape = shape_of(dialect, examples->text);

		assert_string_equal(shape.text, examples->shape);
	}
}

static void values_go_and_the_table_and_conditions_stay(void **state)
{
	static const struct example examples[] = {
		{ "select \"id\", \"name\" from \"items\" where \"order_id\" = $1;",
		  "SELECT … FROM items WHERE order_id = ?" },
		{ "SELECT count(*) FROM t WHERE a=-1.5e-3 AND b IS NOT NULL AND c = true AND d-1 > "
		  ".5",
		  "SELECT count(*) FROM t WHERE a = ? AND b IS NOT NULL AND c = ? AND d - ? > ?" },
		{ "/* a /* b */ c */ SELECT pg_sleep(1) -- d", "SELECT pg_sleep(?)" },
		{ "SELECT $a$ $b$ x $a$::text, E'\\' x', X'1f', 'it''s', data->>'key'",
		  "SELECT ?::text, ?, ?, ?, data ->> ?" },
		{ "UPDATE t SET n = n + 1 WHERE id = 3", "UPDATE t SET n = n + ? WHERE id = ?" },
		{ "UPDATE t SET a = 1, b = NULL WHERE id = 3 RETURNING a, b",
		  "UPDATE t SET … WHERE id = ? RETURNING …" },
		{ "DELETE FROM tenant_48211.events_2024 WHERE \"a b\" = 1",
		  "DELETE FROM tenant_?.events_? WHERE ? = ?" },
		{ "SELECT a FROM t WHERE id IN (SELECT b FROM u WHERE c = 1)",
		  "SELECT … FROM t WHERE id IN (SELECT … FROM u WHERE c = ?)" },
		{ 0 },
	};

	(void)state;
	check(SQL_POSTGRES, examples);
}

static void lists_of_any_length_have_one_shape(void **state)
{
	static const struct example examples[] = {
		{ "DELETE FROM t WHERE id IN (1)", "DELETE FROM t WHERE id IN (…)" },
		{ "DELETE FROM t WHERE id IN ((1,2), (3,4))", "DELETE FROM t WHERE id IN (…)" },
		{ "DELETE FROM t WHERE id = ANY(ARRAY[1,2])",
		  "DELETE FROM t WHERE id = ANY (ARRAY[…])" },
		{ "INSERT INTO t(a,b) VALUES (1,now()),(2,DEFAULT) ON CONFLICT DO NOTHING",
		  "INSERT INTO t (…) VALUES (…) ON CONFLICT DO NOTHING" },
		{ "DELETE FROM t WHERE a=1 OR a=2 OR a=3 OR a=4 OR b=5",
		  "DELETE FROM t WHERE a = ? OR a = ? OR b = ?" },
		{ "BEGIN; CALL p(1); CALL p(2); CALL p(3); COMMIT", "BEGIN; CALL p(?); COMMIT" },
		{ 0 },
	};

	(void)state;
	check(SQL_POSTGRES, examples);
}

static void what_is_not_certain_is_left_out(void **state)
{
	static const struct example postgres[] = {
		{ "SELECT a FROM t WHERE b = 'x\\' AND c = ' secret '",
		  "SELECT … FROM t WHERE b = ? …" },
		{ "SELECT a FROM t WHERE b = 'O'Brien secret'", "SELECT … FROM t WHERE b = ? …" },
		{ "SELECT a FROM t WHERE b = 'the cats' secret'", "SELECT …" },
		{ "SELECT 1 -- a\r, '\n secret ' -- '", "SELECT ?, ?" },
		{ "CREATE USER secret PASSWORD 'secret'", "CREATE" },
		{ "ROLLBACK TO SAVEPOINT secret", "ROLLBACK TO SAVEPOINT" },
		{ "SET search_path TO secret", "SET" },
		{ "NOTIFY secret, 'secret'", "NOTIFY" },
		{ "secret", "statement" },
		{ "", "statement" },
		{ 0 },
	};
	static const struct example mysql[] = {
		{ "SELECT `a` FROM `t` WHERE b = \"secret\" # secret",
		  "SELECT … FROM t WHERE b = ?" },
		{ "SELECT 1--1, @a, _utf8mb4'secret', 0x5ec, 'a\\\\' -- secret",
		  "SELECT ? - ?, @a, ?, ?, ?" },
		{ "SELECT a FROM t /*!50000 WHERE b = '*/ secret' */", "SELECT … FROM t …" },
		{ "SELECT a FROM t WHERE b = '\xbf\\\\' secret '",
		  "SELECT … FROM t WHERE b = ? …" },
		{ 0 },
	};

	(void)state;
	check(SQL_POSTGRES, postgres);
	check(SQL_MYSQL, mysql);
}

static void joins_make_room_for_the_conditions(void **state)
{
	static const struct {
		int join_cnt;
		const char *part;
	} sizes[] = { { 1, " ON orders.id = " }, { 5, " ON … LEFT " }, { 30, " JOIN … WHERE " } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char text[4096] = "SELECT a, b FROM orders", *end = text + strlen(text);

		for (int join = 0; join < sizes[i].join_cnt; join++)
			end = stpcpy(end,
				     " LEFT JOIN order_lines ON orders.id = order_lines.order_id");
		stpcpy(end, " WHERE total > 5");

		struct shape shape = shape_of(SQL_MYSQL, text);

		assert_non_null(strstr(shape.text, sizes[i].part));
		assert_non_null(strstr(shape.text, "WHERE total > ?"));
		assert_false(shape.is_vague);
	}
}

static void the_verb_gives_the_role(void **state)
{
	(void)state;
	assert_int_equal(shape_of(SQL_POSTGRES, "commit").role, ROLE_TRANSACTION);
	assert_int_equal(shape_of(SQL_POSTGRES, "SET a = 1; SET b = 2").role, ROLE_UPKEEP);
	assert_int_equal(shape_of(SQL_POSTGRES, "BEGIN; (SELECT 1)").role, ROLE_QUERY);
	assert_int_equal(shape_of(SQL_POSTGRES, "FETCH 10 FROM c").role, ROLE_FETCH);
	assert_int_equal(shape_of(SQL_POSTGRES, "LISTEN c").role, ROLE_WAIT);
}

#define PICK(random, list) ((list)[seeded_below(random, ARRAY_SIZE(list))])

/* A literal or a comment, with the secret among whatever could end it too early. */
static char *put_hidden_secret(char *end, struct seeded *random, enum sql_dialect dialect,
			       bool has_escapes)
{
	static const char secret[] = " " SECRET " ";
	static const char *const noise[] = { secret, secret, "'",  "\"", "\\", "`", "--", "/*",
					     "*/",   "$$",   "$1", "#",	 ";",  ")", "\n", "é" };
	static const char *const brackets[][2][2] = {
		{ { "'", "'" }, { "'", "'" } },		{ { "E'", "'" }, { "\"", "\"" } },
		{ { "$x$", "$x$" }, { "N'", "'" } },	{ { "1 /* ", " */" }, { "1 /* ", " */" } },
		{ { "1 -- ", "\n" }, { "1 #", "\n" } },
	};
	const char *const *pair = PICK(random, brackets)[dialect];
	char closer = pair[1][0];
	bool is_quoted = closer == '\'' || closer == '"';

	has_escapes |= *pair[0] == 'E';
	end = stpcpy(end, pair[0]);
	for (size_t cnt = seeded_below(random, 8); cnt; cnt--) {
		const char *piece = PICK(random, noise);

		if ((closer == '\n' && *piece == '\n') || (closer == ' ' && strchr(piece, '*')))
			continue;
		if (is_quoted && *piece == closer)
			*end++ = (char)(has_escapes && seeded_below(random, 2) ? '\\' : closer);
		if (is_quoted && *piece == '\\' && has_escapes)
			*end++ = '\\';
		end = stpcpy(end, piece);
	}
	return stpcpy(end, pair[1]);
}

static void no_secret_is_kept_whatever_the_escapes_and_wherever_the_cut(void **state)
{
	static const char *const starts[] = { "SELECT ", "SELECT a FROM t WHERE b = ", "CALL p(",
					      "UPDATE t SET a = ", "INSERT INTO t VALUES (" };
	static const char *const joints[] = { " AND c = ", ", ", " OR d LIKE ", "; SELECT ", "||" };
	struct seeded random = { 1 };
	size_t whole_cnt = 0;

	(void)state;
	for (int round = 0; round < 10000; round++) {
		enum sql_dialect dialect = round % 2;
		bool has_escapes = seeded_below(&random, 2), is_cut = seeded_below(&random, 2);
		char text[1024], *end = stpcpy(text, PICK(&random, starts));
		struct shape shape;

		for (int i = 0; i < 4; i++)
			end = put_hidden_secret(i ? stpcpy(end, PICK(&random, joints)) : end,
						&random, dialect, has_escapes);

		size_t sz =
			is_cut ? seeded_below(&random, (size_t)(end - text)) : (size_t)(end - text);
		char *exact = must_copy(text, sz + !sz);

		sql_shape(&shape, dialect, exact, sz, is_cut);
		if (strstr(shape.text, "swor") || (is_cut && !shape.is_vague))
			fail_msg("%.*s became %s", (int)sz, text, shape.text);
		whole_cnt += !shape.is_vague;
		free(exact);
	}
	assert_true(whole_cnt > 1500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_go_and_the_table_and_conditions_stay),
		cmocka_unit_test(lists_of_any_length_have_one_shape),
		cmocka_unit_test(what_is_not_certain_is_left_out),
		cmocka_unit_test(joins_make_room_for_the_conditions),
		cmocka_unit_test(the_verb_gives_the_role),
		cmocka_unit_test(no_secret_is_kept_whatever_the_escapes_and_wherever_the_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
