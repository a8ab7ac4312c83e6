#include <fcntl.h>
#include <string.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/json/values.h"
#include "userspace/report/terminal.h"
#include "userspace/report/wording/format.h"
#include "userspace/report/wording/wording.h"

/* These free `text`. */
static void assert_reads(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

static void assert_mentions(char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no \"%s\" in \"%s\"", part, text);
	free(text);
}

static void assert_sentence(char *text)
{
	assert_non_null(text);
	assert_null(strpbrk(text, "[]{}"));
	assert_int_equal(text[strlen(text) - 1], '.');
	free(text);
}

/* A part in brackets with a mistyped key would only ever be left out. */
static void assert_keys_exist(const char *path)
{
	size_t sz, cnt = 0;
	char *source = file_read_at(AT_FDCWD, path, MIB, &sz);

	assert_non_null(source);
	for (char *at = source, key[32], end; at && (at = strchr(at, '{')); at++) {
		if (sscanf(at, "{%31[a-zA-Z]%c", key, &end) != 2 || end != '}')
			continue;

		bool exists = text_equals(key, "lines") || text_equals(key, "callbacks") ||
			      text_equals(key, "input") || text_equals(key, "growth") ||
			      text_equals(key, "caller");

		for (size_t i = 0; i < EVIDENCE_TEXT_CNT; i++)
			exists |= text_equals(key, evidence_text_keys[i]);
		for (size_t i = 0; i < EVIDENCE_NUMBER_CNT; i++)
			exists |= text_equals(key, evidence_number_keys[i]);
		if (!exists)
			fail_msg("there is no evidence {%s}", key);
		cnt++;
	}
	assert_true(cnt > 20);
	free(source);
}

static void every_key_in_a_wording_exists(void **state)
{
	(void)state;
	assert_keys_exist("userspace/report/wording/cause_wording.c");
	assert_keys_exist("userspace/report/wording/call_wording.c");
	assert_keys_exist("userspace/report/wording/finding_wording.c");
}

static void rounding_moves_to_the_next_unit(void **state)
{
	(void)state;
	assert_string_equal(format_duration(999499).text, "999 µs");
	assert_string_equal(format_duration(999500).text, "1.0 ms");
	assert_string_equal(format_duration(9960 * NS_PER_US).text, "10 ms");
	assert_string_equal(format_duration(999600 * NS_PER_US).text, "1.00 s");
	assert_string_equal(format_duration(9996 * NS_PER_MS).text, "10.0 s");
	assert_string_equal(format_duration(119600 * NS_PER_MS).text, "2 min 0 s");
	assert_string_equal(format_duration(7500 * NS_PER_S).text, "2 h 5 min");
	assert_string_equal(format_bytes(512).text, "512 B");
	assert_string_equal(format_bytes(MIB - 1).text, "1.0 MiB");
	assert_string_equal(format_percent(0).text, "0%");
	assert_string_equal(format_percent(0.04).text, "<0.1%");
	assert_string_equal(format_percent(9.96).text, "10%");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(format_counted(1, "stall").text, "1 stall");
}

static void clipping_counts_columns(void **state)
{
	(void)state;
	assert_reads(terminal_clip_start("abcde", 5), "abcde");
	assert_reads(terminal_clip_start("abcdef", 5), "…cdef");
	assert_reads(terminal_clip_start("日本語です", 6), "…です");
	assert_reads(terminal_clip("abcde", 5), "abcde");
	assert_reads(terminal_clip("abcdef", 5), "abcd…");
	assert_reads(terminal_clip("日本語です", 6), "日本…");
	assert_reads(terminal_clip("a\033bcd", 5), "a…");
}

static void phrases_leave_out_what_is_unknown(void **state)
{
	const struct evidence evidence = {
		.texts[EVIDENCE_REGEX] = "[a-z]{2}%s{path}",
		.numbers = { [EVIDENCE_BYTES] = 2 * MIB, [EVIDENCE_AGE_NS] = 3 * NS_PER_S },
		.lines = { 4, 5 },
	};

	(void)state;
	assert_reads(phrase_fill("/{regex}/[ on {path}][ of {bytes}].", &evidence),
		     "/[a-z]{2}%s{path}/ of 2.0 MiB.");
	assert_reads(phrase_fill("[{ageMs} in {path}][{ageMs} over {lines}]", &evidence),
		     "3.00 s over lines 4, 5");
	assert_null(phrase_fill("[{bytes} ]on {path}", &evidence));
}

static void every_cause_is_worded_with_and_without_evidence(void **state)
{
	struct advisory advisories[2] = { 0 };

	(void)state;
	for (size_t i = 0; i < EVIDENCE_TEXT_CNT; i++)
		advisories[1].blame.evidence.texts[i] = "x";
	for (size_t i = 0; i < EVIDENCE_NUMBER_CNT; i++)
		advisories[1].blame.evidence.numbers[i] = 1;
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		for (size_t i = 0; i < ARRAY_SIZE(advisories); i++) {
			struct blame *blame = &advisories[i].blame;

			blame->cause = cause;
			assert_sentence(wording_explain(blame));
			assert_sentence(wording_advise(blame, LOOP_MAIN));
			assert_sentence(wording_advise(blame, LOOP_WORKER));
			assert_sentence(wording_advise_advisory(&advisories[i]));
			if (cause_is_environment(cause))
				assert_mentions(wording_explain(blame), "Not the code's fault");
		}
	}
}

static void advice_follows_the_evidence(void **state)
{
	static const struct {
		enum cause cause;
		enum evidence_text key;
		enum term term;
		char *value;
		const char *advice;
	} cases[] = {
		{ CAUSE_JSON, EVIDENCE_OPERATION, TERM_JSON_STRINGIFY, NULL, "Serialise less" },
		{ CAUSE_CPU_HOG, EVIDENCE_LIBRARY, TERM_SQLITE, NULL, "EXPLAIN QUERY PLAN" },
		{ CAUSE_CPU_HOG, EVIDENCE_PACKAGE, TERM_NONE, "marked", "gives marked" },
		{ CAUSE_COMPRESSION, EVIDENCE_CODEC, TERM_BROTLI, NULL, "BROTLI_PARAM_QUALITY" },
		{ CAUSE_CRYPTO, EVIDENCE_OPERATION, TERM_SCRYPT, NULL, "crypto.scrypt()" },
		{ CAUSE_LOCK_WAIT, EVIDENCE_PACKAGE, TERM_NONE, "sonic-boom", "logger" },
		{ CAUSE_LOCK_WAIT, EVIDENCE_PACKAGE, TERM_NONE, "esbuild",
		  "its asynchronous form" },
		{ CAUSE_CRYPTO, EVIDENCE_OPERATION, TERM_TLS_CONTEXT, NULL, "createSecureContext" },
		{ CAUSE_INFINITE_LOOP, EVIDENCE_OPERATION, TERM_HEAP_SNAPSHOT, NULL,
		  "out of traffic" },
		{ CAUSE_SYNC_IO, EVIDENCE_OPERATION, TERM_DNS_LOOKUP, NULL, "excludeNetwork" },
		{ CAUSE_SYNC_IO, EVIDENCE_CALL, TERM_NONE, "ppoll", "asynchronous client" },
		{ CAUSE_STDOUT, EVIDENCE_DESCRIPTOR, TERM_TERMINAL, NULL, "Ctrl-S" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct blame blame = { .cause = cases[i].cause };

		blame.evidence.texts[cases[i].key] = cases[i].value;
		blame.evidence.terms[cases[i].key] = cases[i].term;
		assert_mentions(wording_advise(&blame, LOOP_MAIN), cases[i].advice);
	}
}

static void a_full_heap_clears_the_allocating_line(void **state)
{
	const struct blame blame = {
		.cause = CAUSE_GC,
		.evidence.near_heap_limit = true,
		.evidence.numbers = { [EVIDENCE_HEAP_USED] = 250 * MIB,
				      [EVIDENCE_HEAP_LIMIT] = 256 * MIB },
	};

	(void)state;
	assert_mentions(wording_explain(&blame), "250 MiB of 256 MiB");
	assert_mentions(wording_explain(&blame), "only happened to allocate");
	assert_mentions(wording_advise(&blame, LOOP_MAIN), "--max-old-space-size");
}

static void slow_code_on_a_slow_machine_gets_both_remedies(void **state)
{
	const struct blame blame = {
		.cause = CAUSE_CRYPTO,
		.share_ns = { [CAUSE_CRYPTO] = 1, [CAUSE_THROTTLED] = 3 },
		.evidence = { .machine_cause = CAUSE_THROTTLED,
			      .texts[EVIDENCE_OPERATION] = "scrypt",
			      .terms[EVIDENCE_OPERATION] = TERM_SCRYPT,
			      .numbers[EVIDENCE_OWN_NS] = 300 * NS_PER_MS },
	};

	(void)state;
	assert_mentions(wording_explain(&blame), "(scrypt). Also, 75% of the time was lost");
	assert_mentions(wording_advise(&blame, LOOP_MAIN), "crypto.scrypt()");
	assert_mentions(wording_advise(&blame, LOOP_MAIN), "CPU limit");
}

static void a_worker_may_wait_by_design(void **state)
{
	(void)state;
	assert_mentions(wording_advise(&(struct blame){ .cause = CAUSE_LOCK_WAIT }, LOOP_WORKER),
			"by design");
}

static void the_legend_has_every_cause_and_unit(void **state)
{
	cJSON *legend = json_legend(), *colours = cJSON_GetObjectItem(legend, "colours");
	cJSON *units = cJSON_GetObjectItem(legend, "units");

	(void)state;
	assert_int_equal(cJSON_GetArraySize(colours), CAUSE_CNT + ROUTE_FINDING_KIND_CNT);
	assert_string_equal(cJSON_GetObjectItem(colours, "json-heavy")->valuestring, "--teal");
	assert_string_equal(cJSON_GetObjectItem(units, "ageMs")->valuestring, "ms");
	assert_string_equal(cJSON_GetObjectItem(units, "rssBytes")->valuestring, "B");
	assert_string_equal(cJSON_GetObjectItem(units, "gcCount")->valuestring, "");
	cJSON_Delete(legend);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_in_a_wording_exists),
		cmocka_unit_test(rounding_moves_to_the_next_unit),
		cmocka_unit_test(clipping_counts_columns),
		cmocka_unit_test(phrases_leave_out_what_is_unknown),
		cmocka_unit_test(every_cause_is_worded_with_and_without_evidence),
		cmocka_unit_test(advice_follows_the_evidence),
		cmocka_unit_test(a_full_heap_clears_the_allocating_line),
		cmocka_unit_test(slow_code_on_a_slow_machine_gets_both_remedies),
		cmocka_unit_test(a_worker_may_wait_by_design),
		cmocka_unit_test(the_legend_has_every_cause_and_unit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
