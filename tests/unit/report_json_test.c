#include <cjson/cJSON.h>
#include <fcntl.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "tests/unit/support/sample_report.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static cJSON *document;

static int free_document(void **state)
{
	(void)state;
	cJSON_Delete(document);
	document = NULL;
	return 0;
}

static void parse(struct capture *capture)
{
	char *text = capture_end(capture);

	cJSON_Delete(document);
	document = cJSON_ParseWithOpts(text, NULL, true);
	if (!document)
		fail_msg("not JSON:\n%s", text);
	free(text);
}

static void parse_line(struct capture *capture)
{
	fflush(capture->out);
	assert_ptr_equal(strchr(capture->text, '\n'), capture->text + capture->sz - 1);
	parse(capture);
}

static void render(const struct report *report)
{
	struct capture capture;

	json_report(capture_begin(&capture), report);
	parse(&capture);
}

/* Follows a path such as "stalls.0.cause"; NULL where it ends early. */
static cJSON *find(const char *path)
{
	char *copy = must_strdup(path), *rest = copy;
	cJSON *value = document;

	while (rest && value) {
		const char *key = strsep(&rest, ".");

		value = cJSON_IsArray(value) ? cJSON_GetArrayItem(value, (int)strtol(key, NULL, 10))
					     : cJSON_GetObjectItemCaseSensitive(value, key);
	}
	free(copy);
	return value;
}

/* In `expected`, ' stands for ". */
static void assert_json(const char *path, const char *expected)
{
	char *actual = cJSON_PrintUnformatted(find(path));

	assert_non_null(actual);
	for (char *quote; (quote = strchr(actual, '"'));)
		*quote = '\'';
	assert_string_equal(actual, expected);
	cJSON_free(actual);
}

static void the_document_keeps_the_contract(void **state)
{
	(void)state;
	render(sample_blocked_report());
	assert_json("schema", "1");
	assert_json("state", "'blocked'");
	assert_json(
		"window",
		"{'startMs':81234.567,'durationMs':10000,'wallStart':'2026-12-25T16:00:00.000Z'}");
	assert_json("stalls.0.startMs", "81502.113");
	assert_json("stalls.0.culprit",
		    "{'kind':'js','functionName':'loadCatalog','url':'/srv/shop/src/catalog.ts',"
		    "'lineNumber':42,'columnNumber':24,'generated':{'url':'/srv/shop/dist/main.js',"
		    "'lineNumber':1,'columnNumber':9120},'source':'const catalog = "
		    "JSON.parse(text);'}");
	assert_json("stalls.0.stack.0.kind", "'native'");
	assert_json("stalls.0.stack.6.package", "'express'");
	assert_json("stalls.0.shares.1", "{'cause':'sync-io','ms':480,'percentage':11.16}");
	assert_json("wakeDelays.0.evidence", "{'quotaMs':50,'periodMs':100}");
	assert_json("advisories.0.type", "'sync-io'");
	assert_json("loops.0.utilization", "0.65");
	assert_json("loops.0.gc.pauses",
		    "[{'startMs':81600,'durationMs':20,'kind':'mark-compact'}]");
	assert_json("omitted.stalls", "18");
}

static void what_is_unknown_is_null_or_absent(void **state)
{
	(void)state;
	render(sample_blocked_report());
	assert_json("loops.0.heap.allocatedBytes", "null");
	assert_json("blockingPatterns.3.culprit", "null");
	assert_json("cpu.1", "{'source':'process','pid':4242,'percent':71,'usedMs':7100}");
	assert_json("cpu.2",
		    "{'source':'cgroup','name':'/shop.service','quotaMs':50,'periodMs':100,"
		    "'throttledMs':640,'throttledPeriods':12}");
}

static void a_frame_without_a_line_is_at_its_function(void **state)
{
	const struct frame culprit = { .origin = ORIGIN_APP, .name = "", .defined_at = { 7, 3 } };
	struct report *report = sample_blocked_report();

	(void)state;
	report->stalls.items->blame.culprit = &culprit;
	render(report);
	assert_json("stalls.0.culprit", "{'kind':'js','functionName':'(anonymous)','url':'','"
					"lineNumber':7,'columnNumber':3}");
}

static void a_builtin_is_native(void **state)
{
	const struct frame *shift = &(struct frame){ FRAME_JS, ORIGIN_BUILTIN, .name = "shift" };
	struct report *report = sample_blocked_report();

	(void)state;
	report->stalls.items->blame.stack = (struct stack){ &shift, 1 };
	render(report);
	assert_json("stalls.0.stack.0.kind", "'native'");
}

static void detective_fields_keep_their_meanings(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	render(report);
	assert_json("timestamp", "1798214410000");
	assert_json("summary",
		    "{'totalDurationMs':10000,'samplesCount':3120,'heavyFunctionCount':1}");
	assert_json("heavyFunctions.0.lineNumber", "39");
	assert_json("callStacks.0.stack.2.functionName", "'loadCatalog'");
	assert_json("blockingPatterns.0.location", "'/srv/shop/src/catalog.ts:42'");
	assert_json("lagEvents.0.lag", "312");
	assert_json("lagEvents.0.timestamp", "1798214400579");
	assert_json("lagEvents.0.stack.1",
		    "{'fn':'loadCatalog','file':'/srv/shop/src/catalog.ts','line':42,'col':24}");
	assert_json("slowIOEvents", "[]");
	assert_int_equal(cJSON_GetArraySize(find("blockingPatterns")), 4);

	report->stalls.items->loop.role = LOOP_WORKER;
	render(report);
	assert_json("lagEvents", "[]");

	render(sample_healthy_report());
	assert_json("blockingPatterns.0.type", "'healthy'");
	assert_null(find("blockingPatterns.1"));
}

static void the_rounded_breakdown_adds_up(void **state)
{
	struct report *report = sample_blocked_report();
	struct stall *stall = report->stalls.items;
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 100; round++) {
		double left_ms;

		stall->duration_ns = 0;
		for (size_t i = 0; i < PART_CNT; i++) {
			stall->breakdown_ns[i] = seeded_below(&random, 100 * NS_PER_S);
			stall->duration_ns += stall->breakdown_ns[i];
		}
		render(report);
		left_ms = find("stalls.0.durationMs")->valuedouble;
		for (const cJSON *part = find("stalls.0.breakdown")->child; part; part = part->next)
			left_ms -= part->valuedouble;
		assert_true(left_ms > -0.02 && left_ms < 0.02);
	}
}

static void controls_are_escaped_and_read_back(void **state)
{
	char title[] = "\"\\\033\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\xac";
	struct report *report = sample_healthy_report();
	struct capture capture;

	(void)state;
	report->targets.items->title = title;
	json_report(capture_begin(&capture), report);
	fflush(capture.out);
	assert_non_null(strstr(capture.text, "\\u001b\\n\\u007f\\u009b\\u202e\\u202c"));
	parse(&capture);
	assert_string_equal(find("targets.0.title")->valuestring, title);
}

static void watch_prints_one_typed_object_a_line(void **state)
{
	struct report *report = sample_blocked_report();
	struct wall_anchor anchor = { report->start_ns, report->wall_start_ns };
	struct capture capture;

	(void)state;
	json_stall_line(capture_begin(&capture), &anchor, report->stalls.items);
	parse_line(&capture);
	assert_json("type", "'stall'");
	assert_json("wallStart", "'2026-12-25T16:00:00.267Z'");
	assert_json("cause", "'json-heavy'");

	json_wake_delay_line(capture_begin(&capture), &anchor, report->wake_delays.items);
	parse_line(&capture);
	assert_json("type", "'wakeDelay'");

	json_summary_line(capture_begin(&capture), report);
	parse_line(&capture);
	assert_json("type", "'summary'");
	assert_json("stalls.0.id", "1");
}

static void assert_documented(const char *manual, const char *name)
{
	char *quoted = must_format("`%s`", name);

	if (!strstr(manual, quoted))
		fail_msg("docs/reference/json.md does not describe %s", quoted);
	free(quoted);
}

static void every_field_and_cause_is_documented(void **state)
{
	char *manual = file_read_at(AT_FDCWD, "docs/reference/json.md", MIB, NULL);
	ARRAY_OF(const cJSON *) values = { 0 };

	(void)state;
	assert_non_null(manual);
	render(sample_blocked_report());
	*array_push(&values) = document;
	for (size_t i = 0; i < values.cnt; i++) {
		if (values.items[i]->string)
			assert_documented(manual, values.items[i]->string);
		for (const cJSON *child = values.items[i]->child; child; child = child->next)
			*array_push(&values) = child;
	}
	for (size_t i = 0; i < EVIDENCE_TEXT_CNT; i++)
		assert_documented(manual, evidence_text_keys[i]);
	for (size_t i = 0; i < EVIDENCE_NUMBER_CNT; i++)
		assert_documented(manual, evidence_number_keys[i]);
	for (size_t i = 0; i < CAUSE_CNT; i++)
		assert_documented(manual, cause_names[i]);
	array_free(&values);
	free(manual);
}

#define json_test(test) cmocka_unit_test_teardown(test, free_document)

int main(void)
{
	const struct CMUnitTest tests[] = {
		json_test(the_document_keeps_the_contract),
		json_test(what_is_unknown_is_null_or_absent),
		json_test(a_frame_without_a_line_is_at_its_function),
		json_test(a_builtin_is_native),
		json_test(detective_fields_keep_their_meanings),
		json_test(the_rounded_breakdown_adds_up),
		json_test(controls_are_escaped_and_read_back),
		json_test(watch_prints_one_typed_object_a_line),
		json_test(every_field_and_cause_is_documented),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
