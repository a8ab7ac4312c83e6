/* A census's verdict, its words, its events, its JSON and the comparison of two. */
#include <errno.h>
#include <fcntl.h>

#include "core/file.h"
#include "core/text_stream.h"
#include "symbols/v8/census/vocabulary.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/json/census.h"
#include "userspace/report/wording/census_wording.h"

/* 5 s, in which `growth_bytes` were added to 20 MiB of Sessions. */
static struct heap_survey sessions_survey(uint64_t growth_bytes)
{
	struct heap_survey survey = { .pid = 7, .title = must_strdup("node app.js") };
	struct heap_census *census = array_push(&survey.heaps);
	struct census_figures figures = { 1200, 1000, 20 * MIB + growth_bytes, 20 * MIB };

	census->summary = (struct census_event){ .reading_cnt = 9,
						 .window_ns = 5 * NS_PER_S,
						 .total = figures };
	census_add_class(census,
			 (struct census_class_event){ .name = "Session", .figures = figures });
	census_add_holder(census, (struct census_holder_event){ .class_name = "Session",
								.figures = figures,
								.rise_cnt = 8 });
	census_add_link(census, (struct census_link_event){ .kind = LINK_ENTRY,
							    .class_name = "Map",
							    .cnt = 1,
							    .entry_cnt = 1200,
							    .is_container = true });
	census_add_link(census, (struct census_link_event){ .kind = LINK_PROPERTY,
							    .name = "open",
							    .class_name = "Store" });
	census_add_link(census, (struct census_link_event){ .kind = LINK_VARIABLE,
							    .name = "store",
							    .class_name = "module scope",
							    .url = "/app/cache.js" });
	return survey;
}

static void assert_words(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

static char *json_of(const struct heap_survey *survey)
{
	char *text = NULL;
	size_t sz = 0;
	FILE *stream = must_open_text(&text, &sz);

	json_heap_survey(stream, survey, NULL);
	must_close_text(stream);
	return text;
}

static void the_headline_names_class_holder_and_line(void **state)
{
	const struct frame site = { .name = "remember", .url = "/app/cache.js", .at.line = 4 };
	struct heap_survey leaking = sessions_survey(10 * MIB), steady = sessions_survey(0);

	(void)state;
	assert_words(census_wording_headline(leaking.heaps.items, &site),
		     "Session grows by 2.0 MiB/s. Held by the Map `store.open` (1,200 entries) in "
		     "cache.js. Allocated in remember, cache.js:4.");
	assert_words(census_wording_headline(steady.heaps.items, &site),
		     "No steady growth was seen in 5.00 s: the heap holds 20 MiB, a change of 0 B. "
		     "The largest part is Session, with 20 MiB. Held by the Map `store.open` "
		     "(1,200 entries) in cache.js.");
	assert_null(census_wording_caveat(steady.heaps.items));
	steady.heaps.items->summary.basis = CENSUS_UPPER_BOUND;

	char *caveat = census_wording_caveat(steady.heaps.items);

	assert_non_null(strstr(caveat, "upper bounds"));
	free(caveat);
	heap_survey_release(&leaking);
	heap_survey_release(&steady);
}

static void only_steady_growth_is_a_leak(void **state)
{
	static const struct {
		uint64_t earlier_kib, growth_kib, fall_kib;
		uint32_t reading_cnt, rise_cnt;
		enum census_basis basis;
		bool grows;
	} cases[] = {
		{ 0, 100, 0, 9, 8, CENSUS_REACHABLE, true },
		{ 0, 10, 0, 9, 8, CENSUS_REACHABLE, false }, /* too little */
		{ 0, 9000, 0, 9, 1, CENSUS_REACHABLE, false }, /* one step, as a late load is */
		{ 500, 9000, 5000, 9, 6, CENSUS_REACHABLE, false }, /* a sawtooth */
		{ 100, 2000, 0, 2, 1, CENSUS_REACHABLE, false }, /* perhaps what is in flight */
		{ 90000, 2000, 0, 2, 1, CENSUS_REACHABLE, true },
		{ 90000, 2000, 0, 2, 1, CENSUS_ROUGH, false },
		{ 0, 90000, 0, 1, 0, CENSUS_REACHABLE, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct heap_census census = { .summary = { .basis = cases[i].basis,
							   .reading_cnt = cases[i].reading_cnt } };
		struct census_holder holder = {
			.held = { .figures = { .bytes = (cases[i].earlier_kib +
							 cases[i].growth_kib) *
							KIB,
					       .earlier_bytes = cases[i].earlier_kib * KIB },
				  .rise_cnt = cases[i].rise_cnt,
				  .fall_bytes = cases[i].fall_kib * KIB }
		};

		if (census_holder_grows(&census, &holder) != cases[i].grows)
			fail_msg("case %zu", i);
	}
}

static void accept_event(void *census, const struct event *event)
{
	census_accept(census, event);
}

static void events_and_json_bring_it_back(void **state)
{
	struct heap_survey survey = sessions_survey(10 * MIB), sent = sessions_survey(0),
			   read = { 0 };
	char *text = json_of(&survey);
	struct diag d;

	(void)state;
	census_send(survey.heaps.items, (struct event){ 0 },
		    &(struct event_sink){ accept_event, sent.heaps.items });
	assert_words(json_of(&sent), text);
	assert_int_equal(json_heap_survey_read(text, strlen(text), "a", &read, &d), 0);
	read.title = must_strdup(survey.title);
	assert_words(json_of(&read), text);
	assert_int_equal(json_heap_survey_read("{\"schema\":1}", 12, "a", &read, &d), -ENOMSG);
	free(text);
	heap_survey_release(&survey);
	heap_survey_release(&sent);
	heap_survey_release(&read);
}

static void assert_documented(const cJSON *document, const char *manual)
{
	ARRAY_OF(const cJSON *) values = { 0 };

	*array_push(&values) = document;
	for (size_t i = 0; i < values.cnt; i++) {
		char *quoted = must_format("`%s`", values.items[i]->string ?: "schema");

		if (!strstr(manual, quoted))
			fail_msg("docs/reference/json-commands.md does not describe %s", quoted);
		free(quoted);
		for (const cJSON *child = values.items[i]->child; child; child = child->next)
			*array_push(&values) = child;
	}
	array_free(&values);
}

static void a_comparison_tells_a_fix_and_every_field_is_documented(void **state)
{
	struct heap_survey leaking = sessions_survey(10 * MIB), steady = sessions_survey(0);
	struct heap_comparison fixed = heap_comparison_make(&leaking, &steady);
	struct heap_comparison broken = heap_comparison_make(&steady, &leaking);
	char *manual = file_read_at(AT_FDCWD, "docs/reference/json-commands.md", MIB, NULL);
	char *text = json_of(&leaking);
	cJSON *documents[] = { cJSON_Parse(text), json_heap_comparison(&fixed) };

	(void)state;
	assert_words(census_wording_comparison(&fixed),
		     "The heap went from 30 MiB to 20 MiB. Session was no longer seen to grow. "
		     "Held by the Map `store.open` (1,200 entries) in cache.js.");
	assert_true(broken.holders.cnt == 1 && broken.holders.items->after.grows);
	assert_int_equal(heap_change_bytes(broken.classes.items), 10 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(documents); i++) {
		assert_documented(documents[i], manual);
		cJSON_Delete(documents[i]);
	}
	free(text);
	free(manual);
	heap_comparison_release(&fixed);
	heap_comparison_release(&broken);
	heap_survey_release(&leaking);
	heap_survey_release(&steady);
}

static void the_vocabulary_has_identifiers_however_a_source_is_cut(void **state)
{
	static const char source[] =
		"this.#items = { user_id: cache['hunter2'], $el: \"top\" }; last";
	static const char *const known[] = { "#items", "user_id", "cache", "$el", "last" };
	static const char *const unknown[] = { "hunter2", "top", "user", "cach", "", "user_id " };
	struct seeded random = { 1 };
	uint16_t units[sizeof(source)];
	size_t cnt = sizeof(source) - 1;

	(void)state;
	for (size_t i = 0; i < cnt; i++)
		units[i] = (uint16_t)source[i];
	for (int round = 0; round < 200; round++) {
		struct v8_vocabulary vocabulary = { 0 };

		for (size_t from = 0; from < cnt;) {
			size_t wanted = 10 + seeded_below(&random, 20),
			       part = MIN(cnt - from, wanted);

			from += v8_vocabulary_add(&vocabulary, units + from, part,
						  from + part == cnt);
		}
		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			assert_true(v8_vocabulary_has(&vocabulary, known[i]));
		for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
			assert_false(v8_vocabulary_has(&vocabulary, unknown[i]));
		v8_vocabulary_release(&vocabulary);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_headline_names_class_holder_and_line),
		cmocka_unit_test(only_steady_growth_is_a_leak),
		cmocka_unit_test(events_and_json_bring_it_back),
		cmocka_unit_test(a_comparison_tells_a_fix_and_every_field_is_documented),
		cmocka_unit_test(the_vocabulary_has_identifiers_however_a_source_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
