/* The parts of the source map reader that need no process: mappings, JSON, text and names. */
#include <errno.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <unistr.h>

#include "core/text.h"
#include "symbols/source_map/script_map.h"
#include "symbols/source_map/urls.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define LINE_CNT 12
#define COLUMN_CNT 400
#define INDEX_CNT 70

typedef ARRAY_OF(struct map_segment) segment_list;

static void put_step(FILE *out, uint32_t *from, uint32_t to)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint64_t bits = to < *from ? (uint64_t)(*from - to) * 2 + 1 : (uint64_t)(to - *from) * 2;

	for (; bits >= 32; bits /= 32)
		fputc(digits[32 + bits % 32], out);
	fputc(digits[bits], out);
	*from = to;
}

static char *encode(const segment_list *segments)
{
	struct map_segment last = { 0 };
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	array_for_each(segment, segments) {
		if (segment != segments->items && segment->generated.line == last.generated.line)
			fputc(',', out);
		for (; last.generated.line < segment->generated.line; last.generated.line++) {
			fputc(';', out);
			last.generated.column = 0;
		}
		put_step(out, &last.generated.column, segment->generated.column);
		if (!segment->has_source)
			continue;
		put_step(out, &last.source, segment->source);
		put_step(out, &last.original.line, segment->original.line);
		put_step(out, &last.original.column, segment->original.column);
		if (segment->has_name)
			put_step(out, &last.name, segment->name);
	}
	fclose(out);
	return text;
}

static void add_random_line(struct seeded *random, uint32_t line, bool sorted, segment_list *out)
{
	uint32_t column = 0;

	for (uint64_t cnt = seeded_below(random, 3) * 60; cnt; cnt--) {
		struct map_segment *segment = array_push(out);

		column = sorted ? column + seeded_below(random, 6)
				: seeded_below(random, COLUMN_CNT);
		segment->generated = (struct map_point){ line, column };
		segment->has_source = seeded_below(random, 8);
		segment->has_name = segment->has_source && seeded_below(random, 2);
		segment->source = seeded_below(random, INDEX_CNT);
		segment->name = seeded_below(random, INDEX_CNT);
		segment->original.line = seeded_below(random, INT32_MAX);
		segment->original.column = seeded_below(random, 100);
	}
}

static void assert_finds(const struct map_mappings *mappings, const segment_list *segments,
			 struct map_point point)
{
	const struct map_segment *best = NULL;
	struct map_segment found;

	array_for_each(segment, segments)
		if (segment->generated.line == point.line &&
		    segment->generated.column <= point.column &&
		    (!best || segment->generated.column >= best->generated.column))
			best = segment;
	assert_int_equal(map_mappings_find(mappings, point, &found), best != NULL);
	if (!best)
		return;
	assert_int_equal(found.generated.column, best->generated.column);
	assert_int_equal(found.has_source, best->has_source);
	assert_int_equal(found.has_name, best->has_name);
	if (best->has_source) {
		assert_int_equal(found.source, best->source);
		assert_int_equal(map_point_compare(found.original, best->original), 0);
	}
	if (best->has_name)
		assert_int_equal(found.name, best->name);
}

/* As some encoders write it in JSON. Takes `text`. */
static char *escape_digits(char *text)
{
	char *escaped = must_calloc(strlen(text) + 1, strlen("\\u002B")), *out = escaped;

	for (const char *at = text; *at; at++)
		out = stpcpy(out, *at == '/' ? "\\/" : *at == '+' ? "\\u002B" : (char[]){ *at, 0 });
	free(text);
	return escaped;
}

static void mappings_agree_with_a_linear_search(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 40; round++) {
		segment_list segments = { 0 };

		for (uint32_t line = 0; line < LINE_CNT; line++)
			add_random_line(&random, line, round % 4, &segments);

		char *json = escape_digits(encode(&segments));
		struct map_input input = { json, .sz = strlen(json) };
		struct map_span span = { 0, (uint32_t)input.sz };
		struct map_mappings *mappings =
			round % 3 ? map_mappings_parse(encode(&segments), INDEX_CNT, INDEX_CNT)
				  : map_mappings_index(&input, span, INDEX_CNT, INDEX_CNT);

		assert_non_null(mappings);
		for (int i = 0; i < 500; i++)
			assert_finds(mappings, &segments,
				     (struct map_point){ seeded_below(&random, LINE_CNT + 1),
							 seeded_below(&random, COLUMN_CNT) });
		map_mappings_free(mappings);
		array_free(&segments);
		free(json);
	}
}

static void malformed_mappings_are_refused(void **state)
{
	static const char *const cases[] = {
		"AA",	"AAA",	 "AAAAAA",    "AAA!",	    "AAAg",	  "D",
		"ACAA", "AAAAC", "ggggggggA", "+/////PAAA", "AAAA,,AAAA", "AADA",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (map_mappings_parse(must_strdup(cases[i]), 1, 1))
			fail_msg("accepted %s", cases[i]);
}

static int parse(const char *json, struct map_document **out)
{
	static struct map_input input;

	input = (struct map_input){ json, .sz = strlen(json) };
	*out = NULL;
	return map_document_parse(&input, out);
}

static void assert_source_at(const struct map_document *document, uint32_t line, uint32_t column,
			     const char *expected)
{
	struct map_match match;
	bool found = map_document_find(document, (struct map_point){ line, column }, &match);
	char *name = found ? map_document_source_name(document, match.source) : NULL;

	assert_string_equal(name ?: "none", expected);
	free(name);
}

static const char INDEXED[] =
	"{\"version\":3,\"sections\":[{\"offset\":{\"line\":1,\"column\":0},\"map\":"
	"{\"version\":3,\"sourceRoot\":\"src\",\"sources\":[\"a.ts\"],\"mappings\":\"AAAA\"}},"
	"{\"offset\":{\"line\":1,\"column\":50},\"map\":{\"version\":3,\"sections\":["
	"{\"offset\":{\"line\":0,\"column\":5},\"map\":{\"version\":3,\"sources\":[\"b.ts\",\"c."
	"ts\"],"
	"\"sourcesContent\":[null,\"c\"],\"names\":[\"n\"],\"mappings\":\"EAAAA;ACAA\"}}]}}]}";

static void sections_have_their_own_offsets_and_sources(void **state)
{
	struct map_document *document;

	(void)state;
	assert_int_equal(parse(INDEXED, &document), 0);
	assert_source_at(document, 0, 9, "none");
	assert_source_at(document, 1, 49, "src/a.ts");
	assert_source_at(document, 1, 56, "none");
	assert_source_at(document, 1, 57, "b.ts");
	assert_source_at(document, 2, 0, "c.ts");
	assert_int_equal(map_document_last_line(document), 2);
	map_document_free(document);
}

static void a_bom_a_guard_and_crlf_change_nothing(void **state)
{
	struct map_document *document;

	(void)state;
	assert_int_equal(
		parse("\xef\xbb\xbf)]}'\r\n{\r\n\t\"version\" : 3,\r\n"
		      "\t\"sources\" : [ \"a.ts\" ],\r\n\t\"mappings\" : \"AAAA\"\r\n}\r\n",
		      &document),
		0);
	assert_source_at(document, 0, 0, "a.ts");
	map_document_free(document);
}

static void malformed_documents_are_refused(void **state)
{
	static const char *const cases[] = {
		"",
		"[]",
		"<html>",
		"{\"version\":2,\"sources\":[],\"mappings\":\"\"}",
		"{\"version\":3,\"sources\":[]}",
		"{\"version\":3,\"mappings\":\"\"}",
		"{\"version\":3,\"sources\":[],\"mappings\":[0,99999999999]}",
		"{\"version\":3,\"sources\":[],\"mappings\":\"AAAA\"}",
		"{\"version\":3,\"sections\":[{\"offset\":{\"line\":0,\"column\":0}}]}",
	};
	struct map_document *document;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (parse(cases[i], &document) != -EINVAL)
			fail_msg("accepted %s", cases[i]);
}

static void too_many_values_are_refused(void **state)
{
	char *json = must_calloc(2 * MIB + 1, 1);
	struct map_document *document;

	(void)state;
	for (size_t i = 0; i < 2 * MIB; i++)
		json[i] = i % 2 ? '0' : ',';
	json[0] = '[';
	assert_int_equal(parse(json, &document), -EFBIG);
	free(json);
}

static void damaged_documents_are_refused_or_stay_in_bounds(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char *json = must_strdup(INDEXED);
		struct map_point point = { seeded_below(&random, 4), seeded_below(&random, 80) };
		struct map_document *document;
		struct map_match match;

		seeded_damage(&random, json, strlen(json), 1 + seeded_below(&random, 2));
		if (parse(json, &document))
			assert_null(document);
		else if (map_document_find(document, point, &match))
			assert_in_range(match.source, 0, map_document_source_cnt(document) - 1);
		map_document_free(document);
		free(json);
	}
}

static char *random_text(struct seeded *random, const char *const *pieces, size_t piece_cnt,
			 size_t cnt)
{
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	while (cnt--)
		fputs(pieces[seeded_below(random, piece_cnt)], out);
	fclose(out);
	return text;
}

static cJSON *random_strings(struct seeded *random, size_t cnt, size_t longest_cnt)
{
	static const char *const pieces[] = { "a", "\"", "\\", "\n", "é", "[1,2]", "\",\"", "}" };
	cJSON *list = cJSON_CreateArray();

	while (cnt--) {
		char *text = random_text(
			random, pieces, ARRAY_SIZE(pieces),
			seeded_below(random, seeded_below(random, 9) ? 9 : longest_cnt));

		cJSON_AddItemToArray(list, seeded_below(random, 20) ? cJSON_CreateString(text)
								    : cJSON_CreateNull());
		free(text);
	}
	return list;
}

static cJSON *random_section(struct seeded *random, int line)
{
	char *json = must_format("{\"offset\":{\"line\":%d,\"column\":0},"
				 "\"map\":{\"version\":3,\"mappings\":\"\"}}",
				 line);
	cJSON *section = cJSON_Parse(json), *map = cJSON_GetObjectItem(section, "map");
	size_t source_cnt = seeded_below(random, 200);

	cJSON_AddItemToObject(map, "sourcesContent", random_strings(random, source_cnt, 9000));
	cJSON_AddItemToObject(map, "sources", random_strings(random, source_cnt, 200));
	cJSON_AddItemToObject(map, "names", random_strings(random, seeded_below(random, 500), 50));
	free(json);
	return section;
}

static char *source_text(const struct map_document *document, size_t index)
{
	return map_document_source_text(document, index, SIZE_MAX);
}

static void assert_strings(const struct map_document *document, const cJSON *sections,
			   const char *key, char *(*get)(const struct map_document *, size_t))
{
	const cJSON *section, *item;
	size_t index = 0;

	cJSON_ArrayForEach(section, sections)
	{
		cJSON_ArrayForEach(item,
				   cJSON_GetObjectItem(cJSON_GetObjectItem(section, "map"), key))
		{
			char *text = get(document, index++);

			assert_string_equal(text ?: "", item->valuestring ?: "");
			free(text);
		}
	}
}

static void every_string_comes_back_as_a_whole_parse_gives_it(void **state)
{
	struct seeded random = { 3 };

	(void)state;
	for (int round = 0; round < 12; round++) {
		cJSON *map = cJSON_Parse("{\"version\":3}");
		cJSON *sections = cJSON_AddArrayToObject(map, "sections");

		for (int line = 0; line < 4; line++)
			cJSON_AddItemToArray(sections, random_section(&random, line));

		char *json = round % 2 ? cJSON_Print(map) : cJSON_PrintUnformatted(map);
		char *encoded = must_calloc(BASE64_ENCODE_RAW_LENGTH(strlen(json)), 1);
		struct map_input input = { round % 3 ? json : encoded, .sz = strlen(json),
					   .is_base64 = !(round % 3) };
		struct map_document *document;

		base64_encode_raw(encoded, input.sz, (uint8_t *)json);
		assert_int_equal(map_document_parse(&input, &document), 0);
		assert_strings(document, sections, "sources", map_document_source_name);
		assert_strings(document, sections, "sourcesContent", source_text);
		assert_strings(document, sections, "names", map_document_name);
		map_document_free(document);
		cJSON_Delete(map);
		free(encoded);
		free(json);
	}
}

static void data_urls_are_decoded(void **state)
{
	static const char *const urls[] = {
		"data:application/json;charset=utf-8;base64,eyJhIjoxfQ==",
		"DATA:application/json;BASE64,eyJhIjoxfQ",
		"data:application/json;base64,eyJhIjoxfQ%3D%3D",
		"data:application/json,%7B%22a%22:1%7d",
	};
	size_t sz;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
		char *bytes = url_data(urls[i], &sz);

		assert_int_equal(sz, 7);
		assert_memory_equal(bytes, "{\"a\":1}", sz);
		free(bytes);
	}
	assert_null(url_data("data:application/json;base64,e!J", &sz));
	assert_null(url_data("data:application/json", &sz));
}

static void listings_count_as_javascript_does(void **state)
{
	struct listing *listing = listing_new(must_strdup("\xef\xbb\xbf"
							  "a\r\n\t b \rc\u2028é😀d\n"));
	char text[LISTING_EXCERPT_SZ];
	struct listing_place place;

	(void)state;
	assert_true(listing_find(listing, (struct map_point){ 0, 0 }, &place));
	assert_int_equal(*place.at, 'a');
	assert_true(listing_find(listing, (struct map_point){ 1, 99 }, &place));
	listing_excerpt(place, text);
	assert_string_equal(text, "b");
	assert_true(listing_find(listing, (struct map_point){ 3, 3 }, &place));
	assert_int_equal(*place.at, 'd');
	assert_false(listing_find(listing, (struct map_point){ 5, 0 }, &place));
	listing_free(listing);
}

static void a_long_line_is_cut_around_the_column(void **state)
{
	struct listing *listing = listing_new(must_format("%09000dneedle%09000d", 0, 0));
	char text[LISTING_EXCERPT_SZ];
	struct listing_place place;

	(void)state;
	assert_true(listing_find(listing, (struct map_point){ 0, 9000 }, &place));
	listing_excerpt(place, text);
	assert_int_equal(strlen(text), JS_SITE_TEXT_MAX);
	assert_non_null(strstr(text, "needle"));
	listing_free(listing);
}

/* "@" marks where the function's start leads. The generated name is one letter long. */
static const struct {
	const char *text;
	uint32_t distance;
	const char *name;
} NAMES[] = {
	{ "export function price@(a) {", 0, "price" },
	{ "function price<T extends Map<K, () => V>>@(a) {", 0, "price" },
	{ "function price@<T>(a) {", 0, "price" },
	{ "function* walk @(a) {", 0, "walk" },
	{ "function @price(a) {", 1, "price" },
	{ "@async function load(a) {", 16, "load" },
	{ "const run = @function (a) {", 8, "run" },
	{ "const run = async function @(a) {", 0, "run" },
	{ "export const größe = @async (a) => a", 0, "größe" },
	{ "const run =\r\n  @(a) => a", 0, "run" },
	{ "const run = <T,>@(a: T) => a", 0, "run" },
	{ "const run: Handler = @a => a", 0, "run" },
	{ "const run: (a: A, b: B) => C = @(a) => a", 0, "run" },
	{ "class A {\n  run = @(a: A): B => {", 7, "run" },
	{ "const run = @async (a) => a", 7, "run" },
	{ "const run = @function (a) {", 15, "run" },
	{ "const run = <T,>@(a: T) => a", 23, "run" },
	{ "const run = @a => a", 7, "run" },
	{ "const run = <T,>(@a?: T) => a", 0, "run" },
	{ "const run = (\n  @a,\n) => a", 0, "run" },
	{ "const all = items.map((@a) => a)", 0, NULL },
	{ "const all = wrap(@a => a)", 0, NULL },
	{ "const sum = @(a + b).map(c => c)", 12, NULL },
	{ "exports.run = @() => 1", 0, "exports.run" },
	{ "  this.run = @() => 1", 0, "run" },
	{ "x = { a: 1,\n  run: @() => 1 }", 0, "run" },
	{ "  static async #run@() {", 0, "#run" },
	{ "  get size@() {", 0, "get size" },
	{ "export class Cart extends B {\n  a() {\n  }\n\n  constructor@() {", 0, "Cart" },
	{ "const Cart = class {\n  @constructor() {", 11, "Cart" },
	{ "class Cart {}\nuse(class {\n  constructor@() {", 0, NULL },
	{ "items.map(@(a) => a)", 0, NULL },
	{ "return @(a) => a", 0, NULL },
	{ "export default function @(a) {", 0, NULL },
	{ "const add = a => @(b) => a", 0, NULL },
	{ "const f = a ? b : @() => 1", 0, NULL },
	{ "if (a == @function () {})", 8, NULL },
	{ "use(\n  // let limit =\n  @() => 1)", 0, NULL },
	{ "a(); const run: A | B = @() => 1", 0, NULL },
	{ "@function outer() { items.map(a => a) }", 29, NULL },
	{ "@retry(() => 1)", 6, NULL },
};

static void functions_are_named_from_the_original_text(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++) {
		int offset = (int)strcspn(NAMES[i].text, "@");
		char *text =
			must_format("%.*s%s", offset, NAMES[i].text, NAMES[i].text + offset + 1);
		const char *expected = NAMES[i].name ? NAMES[i].name : "no name";
		char name[FUNCTION_NAME_SZ];
		bool found =
			function_name_from_text((struct listing_place){ text, .at = text + offset },
						NAMES[i].distance, "a", name);

		if (!text_equals(found ? name : "no name", expected))
			fail_msg("%s: got %s", NAMES[i].text, found ? name : "no name");
		free(text);
	}
}

static void any_text_gives_bounded_excerpts_and_only_names_that_it_holds(void **state)
{
	static const char *const pieces[] = {
		"function", "class ", "constructor", "const ", "async", "run", " ",    "\n",
		"(",	    ")",      "<",	     ">",      "=>",	"=",   ":",    ".",
		",",	    "{",      "*",	     "//",     "😀",	"\r",  "\x80",
	};
	struct seeded random = { 4 };

	(void)state;
	for (int round = 0; round < 50000; round++) {
		char *text = random_text(&random, pieces, ARRAY_SIZE(pieces), round % 90);
		struct listing *listing = listing_new(text);
		struct map_point point = { seeded_below(&random, 3), seeded_below(&random, 30) };
		char name[FUNCTION_NAME_SZ], excerpt[LISTING_EXCERPT_SZ];
		struct listing_place place;

		if (listing_find(listing, point, &place)) {
			listing_excerpt(place, excerpt);
			assert_null(u8_check((uint8_t *)excerpt, strlen(excerpt)));
			assert_null(strpbrk(excerpt, "\r\n"));
			if (function_name_from_text(place, round % 2, "a", name) &&
			    !strstr(name, "\ufffd"))
				assert_non_null(strstr(text, name));
		}
		listing_free(listing);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_agree_with_a_linear_search),
		cmocka_unit_test(malformed_mappings_are_refused),
		cmocka_unit_test(sections_have_their_own_offsets_and_sources),
		cmocka_unit_test(a_bom_a_guard_and_crlf_change_nothing),
		cmocka_unit_test(malformed_documents_are_refused),
		cmocka_unit_test(too_many_values_are_refused),
		cmocka_unit_test(damaged_documents_are_refused_or_stay_in_bounds),
		cmocka_unit_test(every_string_comes_back_as_a_whole_parse_gives_it),
		cmocka_unit_test(data_urls_are_decoded),
		cmocka_unit_test(listings_count_as_javascript_does),
		cmocka_unit_test(a_long_line_is_cut_around_the_column),
		cmocka_unit_test(functions_are_named_from_the_original_text),
		cmocka_unit_test(any_text_gives_bounded_excerpts_and_only_names_that_it_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
