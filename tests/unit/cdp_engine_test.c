/* From V8's profiles and the heartbeat's holds to a report. */
#include "cdp/fields.h"
#include "core/text.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/capture/inspector/timeline.h"

#define PID 7
#define START_MS 1000
#define TICK_MS 4
#define MS(ms) ((uint64_t)(ms)*NS_PER_MS)

/* A sample is written as its node's letter, and a time with none as a dot. */
static const char letters[] = "rpigwfnqm";
static const char nodes[] =
	"{'nodes':[{'id':1,'callFrame':{'functionName':'(root)'},'children':[2,3,4,5,8]},"
	"{'id':2,'callFrame':{'functionName':'(program)'}},"
	"{'id':3,'callFrame':{'functionName':'(idle)'}},"
	"{'id':4,'callFrame':{'functionName':'(garbage collector)'}},"
	"{'id':5,'callFrame':{'functionName':'parseJsonSync','scriptId':'9',"
	"'url':'file:///app/a.js','lineNumber':9,'columnNumber':4},"
	"'positionTicks':[{'line':12,'ticks':9}],'children':[6]},"
	"{'id':6,'callFrame':{'functionName':'readSync','url':'node:fs'},'children':[7]},"
	"{'id':7,'callFrame':{'functionName':'read'}},"
	"{'id':8,'callFrame':{'functionName':'runNextTicks',"
	"'url':'node:internal/process/task_queues'},'children':[9]},"
	"{'id':9,'callFrame':{'functionName':'runMicrotasks'}}]}";

static const struct peer_clock same_clock;

static struct {
	struct catalog *catalog;
	struct analysis *analysis;
	struct profile_timeline timeline;
	struct report *report;
	uint64_t now_ms, latest_ns;
} run;

static void accept_event(void *context, const struct event *event)
{
	(void)context;
	assert_true(event->time_ns >= run.latest_ns);
	run.latest_ns = event->time_ns;
	analysis_accept(run.analysis, event);
}

static int begin(void **state)
{
	struct event event = { .kind = EVENT_RUN,
			       .time_ns = MS(START_MS),
			       .run = { .engine = "cdp", .threshold_ns = MS(50) } };

	(void)state;
	memset(&run, 0, sizeof(run));
	run.now_ms = START_MS;
	run.catalog = catalog_new();
	run.analysis = analysis_new((struct stall_listener){ 0 });
	run.timeline = (struct profile_timeline){
		.output = { sources_new(run.catalog, NULL, NULL),
			    { accept_event, NULL },
			    PID,
			    PID,
			    0 },
		.threshold_ns = MS(50),
		.sent_until_ns = MS(START_MS),
		.sampled_until_ns = MS(START_MS),
	};
	accept_event(NULL, &event);
	accept_event(NULL,
		     &(struct event){
			     .kind = EVENT_LOOP, .time_ns = MS(START_MS), .pid = PID, .tid = PID });
	return 0;
}

static int end(void **state)
{
	(void)state;
	report_free(run.report ? run.report : analysis_finish(run.analysis));
	timeline_release(&run.timeline);
	sources_free(run.timeline.output.sources);
	catalog_free(run.catalog);
	return 0;
}

static cJSON *parse_apostrophes(const char *text)
{
	char *copy = must_strdup(text);
	cJSON *json;

	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	json = cJSON_Parse(copy);
	free(copy);
	return json;
}

static cJSON *profile_of(const char *samples)
{
	cJSON *json = parse_apostrophes(nodes);
	cJSON *ids = cJSON_AddArrayToObject(json, "samples");
	cJSON *deltas = cJSON_AddArrayToObject(json, "timeDeltas");
	uint64_t sampled_ms = run.now_ms;

	cJSON_AddNumberToObject(json, "startTime", (double)run.now_ms * 1000);
	for (; *samples; samples++) {
		run.now_ms += TICK_MS;
		if (*samples == '.')
			continue;
		cJSON_AddItemToArray(
			ids, cJSON_CreateNumber((double)(strchr(letters, *samples) - letters + 1)));
		cJSON_AddItemToArray(deltas,
				     cJSON_CreateNumber((double)(run.now_ms - sampled_ms) * 1000));
		sampled_ms = run.now_ms;
	}
	cJSON_AddNumberToObject(json, "endTime", (double)run.now_ms * 1000);
	return json;
}

/* Takes `json`. Every line that is asked for reads `source`; NULL if it cannot be read. */
static bool add_json(cJSON *json, const char *source)
{
	struct v8_profile *profile = v8_profile_parse(json, &same_clock);

	cJSON_Delete(json);
	if (!profile)
		return false;

	cJSON *wanted = sources_wanted(run.timeline.output.sources, profile);
	cJSON *texts = cJSON_CreateArray();

	for (int i = 0; source && i < cJSON_GetArraySize(wanted); i++) {
		cJSON *answer = params_with("text", cJSON_CreateString(source));

		cJSON_AddTrueToObject(answer, "whole");
		cJSON_AddItemToArray(texts, answer);
	}
	sources_learn(run.timeline.output.sources, wanted, texts);
	timeline_add_profile(&run.timeline, profile);
	cJSON_Delete(texts);
	cJSON_Delete(wanted);
	v8_profile_free(profile);
	return true;
}

static void hold(uint64_t from_ms, uint64_t to_ms, uint64_t cpu_ms, enum stall_state state)
{
	timeline_add_hold(&run.timeline,
			  &(struct loop_hold){ MS(START_MS + from_ms), MS(START_MS + to_ms),
					       MS(cpu_ms), 0, 0, state, false });
}

static const struct stall *only_stall(void)
{
	run.report = analysis_finish(run.analysis);
	assert_int_equal(run.report->stalls.cnt, 1);
	return run.report->stalls.items;
}

static void lines_tell_which_builtin_ran(void **state)
{
	static const struct {
		const char *text;
		enum line_work work;
	} lines[] = {
		{ "total += a[i] / b[i] / 2;", WORK_PLAIN },
		{ "log('JSON.parse(x)'); // JSON.parse(x)", WORK_PLAIN },
		{ "return parseJsonSync(myJSON.parsed);", WORK_PLAIN },
		{ "this.stack.push(text.split(','));", WORK_PLAIN },
		{ "for (let i = 0; i < n; i++) rows.push(JSON.parse(text));\r", WORK_JSON_PARSE },
		{ "return JSON.parse(JSON.stringify(value));", WORK_JSON_PARSE },
		{ "send(`it's ${JSON.stringify(body)}`);", WORK_JSON_STRINGIFY },
		{ "if (!NAME.test(name)) return;", WORK_REGEX },
		{ "Atomics.wait(flag, 0, 0);", WORK_ATOMICS_WAIT },
		{ "throw new RangeError('x');", WORK_ERROR },
		{ "if (sum % prime === 0) throw new Error('x');", WORK_AMBIGUOUS },
		{ "JSON.parse(text).sort();", WORK_AMBIGUOUS },
		{ "while (i--) n += i; JSON.stringify(n);", WORK_AMBIGUOUS },
		{ "JSON.parse(text.replace(/a/g, ''));", WORK_AMBIGUOUS },
		{ "text.replace(pattern, '');", WORK_AMBIGUOUS },
		{ "(0, yaml_1.parse)(text);", WORK_AMBIGUOUS },
		{ "while (!ready) await null;", WORK_AMBIGUOUS },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		if (line_read(lines[i].text, true).work != lines[i].work)
			fail_msg("%s: got %d", lines[i].text, line_read(lines[i].text, true).work);
	assert_string_equal(line_read("return /^([/']+)\\/$/.test(s);", true).regex,
			    "^([/']+)\\/$");
	assert_int_equal(line_read("(t){return JSON.parse(t)}", false).work, WORK_AMBIGUOUS);
}

static void any_line_can_be_read(void **state)
{
	static const char alphabet[] = "/\\'\"`${}[]()*;= a\xff";
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 5000; round++) {
		size_t sz = seeded_below(&random, round % 500 ? 24 : 9000);
		char *text = must_calloc(1, sz + 1);

		for (size_t i = 0; i < sz; i++)
			text[i] = alphabet[seeded_below(&random, sizeof(alphabet) - 1)];
		assert_int_equal(line_read(text, true).work, WORK_PLAIN);
		free(text);
	}
}

static void a_stall_gets_only_the_cause_that_can_be_told(void **state)
{
	static const char computing[] = "wwwwwwwwwwwwwwwwwwwwwwwww";
	static const struct {
		const char *samples, *source;
		uint64_t cpu_ms;
		enum cause cause;
	} cases[] = {
		{ computing, "sum += i;", 100, CAUSE_CPU_HOG },
		{ computing, "JSON.parse(text);", 100, CAUSE_JSON },
		{ computing, "/a+/.test(text);", 100, CAUSE_REGEX },
		{ computing, "Atomics.wait(flag, 0, 0);", 0, CAUSE_LOCK_WAIT },
		{ computing, NULL, 100, CAUSE_UNKNOWN },
		{ computing, "sum += i;", 30, CAUSE_UNKNOWN },
		{ "wwwggggggggggwwgggggggggg", "list.push({});", 100, CAUSE_GC },
		{ "wwwggggggggggwwgggggggggg", "JSON.parse(text);", 100, CAUSE_JSON },
		{ "w.......................n", "sum += i;", 0, CAUSE_SYNC_IO },
		{ "ww......................w", "sum += i;", 100, CAUSE_UNKNOWN },
		{ "wwwpwwwwpwwwpwwwwpwwwpwww", "sum += i;", 100, CAUSE_UNKNOWN },
		{ "qqqqqqqqqqqwwwwwwwwgggggg", "await ready;", 100, CAUSE_UNKNOWN },
		{ "mmmmmmmmmmmwwwwwwwwgggggg", "await ready;", 100, CAUSE_UNKNOWN },
		{ "wwwwwwwwwwwwpwwwwwwwwwwww", "sum += i;", 100, CAUSE_CPU_HOG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin(state);
		hold(0, 100, cases[i].cpu_ms, STALL_ENDED);
		assert_true(add_json(profile_of(cases[i].samples), cases[i].source));

		const struct blame *blame = &only_stall()->blame;

		if (blame->cause != cases[i].cause)
			fail_msg("case %zu: got %s", i, cause_names[blame->cause]);
		assert_string_equal(blame->culprit->url, "/app/a.js");
		assert_true(blame->cause != CAUSE_UNKNOWN || blame->evidence.texts[EVIDENCE_SEEN]);
		end(state);
	}
}

static void other_threads_work_only_for_the_collector(void **state)
{
	static const struct {
		const char *samples;
		enum cause cause;
	} cases[] = { { "wwwwwwwwwwwwwwwwwwwwwwwww", CAUSE_UNKNOWN },
		      { "wwwggggggggggwwgggggggggg", CAUSE_GC } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin(state);
		timeline_add_hold(&run.timeline, &(struct loop_hold){ .start_ns = MS(START_MS),
								      .end_ns = MS(START_MS + 100),
								      .cpu_ns = MS(150),
								      .others_cpu_ns = MS(120),
								      .state = STALL_ENDED });
		assert_true(add_json(profile_of(cases[i].samples), "list.push({});"));
		assert_int_equal(only_stall()->blame.cause, cases[i].cause);
		end(state);
	}
}

static void many_major_faults_are_not_taken_for_work(void **state)
{
	static const struct {
		const char *samples;
		uint64_t major_faults;
		enum cause cause;
	} cases[] = { { "wwwwwwwwwwwwwwwwwwwwwwwww", 20, CAUSE_CPU_HOG },
		      { "wwwwwwwwwwwwwwwwwwwwwwwww", 500, CAUSE_UNKNOWN },
		      { "wwwggggggggggwwgggggggggg", 500, CAUSE_UNKNOWN } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin(state);
		timeline_add_hold(&run.timeline,
				  &(struct loop_hold){ .start_ns = MS(START_MS),
						       .end_ns = MS(START_MS + 100),
						       .cpu_ns = MS(100),
						       .major_faults = cases[i].major_faults,
						       .state = STALL_ENDED });
		assert_true(add_json(profile_of(cases[i].samples), "sum += table[i];"));
		assert_int_equal(only_stall()->blame.cause, cases[i].cause);
		end(state);
	}
}

static void a_loop_that_is_never_idle_has_no_stall(void **state)
{
	(void)state;
	hold(198, 201, 3, STALL_ONGOING);
	add_json(profile_of("wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww"), "sum += i;");
	add_json(profile_of("wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww"), "sum += i;");
	run.report = analysis_finish(run.analysis);
	assert_int_equal(report_state(run.report), STATE_HEALTHY);
	assert_true(run.report->loops.items[0].busy_ns >= MS(390));
}

static void a_stall_may_span_profiles(void **state)
{
	(void)state;
	hold(20, 42, 22, STALL_ONGOING);
	add_json(profile_of("iiiiiwwwww"), "  sum += i;");
	hold(20, 82, 62, STALL_ONGOING);
	add_json(profile_of("wwwwwwwwww"), NULL);
	hold(20, 100, 80, STALL_ENDED);
	add_json(profile_of("wwwwwiiiii"), NULL);

	const struct stall *stall = only_stall();

	assert_false(stall->ongoing);
	assert_int_equal(stall->start_ns, MS(START_MS + 20));
	assert_int_equal(stall->duration_ns, MS(80));
	assert_int_equal(stall->sample_cnt, 20);
	assert_int_equal(stall->blame.culprit->at.line, 12);
	assert_string_equal(stall->blame.culprit->source_text, "sum += i;");
}

static void a_stall_ends_with_its_process(void **state)
{
	(void)state;
	hold(0, 82, 82, STALL_ONGOING);
	add_json(profile_of("wwwwwwwwwwwwwwwwwwww"), "sum += i;");
	run.timeline.gone_ns = MS(START_MS + 500);
	timeline_add_exit(&run.timeline);

	const struct stall *stall = only_stall();

	assert_true(stall->ended_by_exit && stall_may_be_longer(stall));
	assert_true(stall->duration_ns + stall->uncertainty_ns >= MS(500));
}

static void a_tree_with_a_cycle_is_refused(void **state)
{
	(void)state;
	assert_false(
		add_json(parse_apostrophes("{'startTime':1,'endTime':2,'nodes':["
					   "{'id':1,'children':[2]},{'id':2,'children':[1]}]}"),
			 NULL));
}

/* Replaces a value somewhere within `json`. */
static void damage(struct seeded *random, cJSON *json)
{
	static const char *const values[] = { "null",  "-1",	  "0",	  "1",	   "3",
					      "7",     "0.5",	  "1e15", "1e999", "[]",
					      "[1,5]", "{'a':1}", "'x'" };
	cJSON *child =
		cJSON_GetArrayItem(json, (int)seeded_below(random, cJSON_GetArraySize(json)));
	cJSON *value;

	while (child->child && seeded_below(random, 5)) {
		json = child;
		child = cJSON_GetArrayItem(json,
					   (int)seeded_below(random, cJSON_GetArraySize(json)));
	}
	value = parse_apostrophes(values[seeded_below(random, ARRAY_SIZE(values))]);
	if (child->string)
		cJSON_ReplaceItemInObjectCaseSensitive(json, child->string, value);
	else
		cJSON_ReplaceItemViaPointer(json, child, value);
}

static void any_profiles_and_holds_give_events_in_order(void **state)
{
	struct seeded random = { 1 };
	size_t accepted_cnt = 0;

	for (int round = 0; round < 300; round++) {
		begin(state);
		for (int piece = 0; piece < 6; piece++) {
			char samples[41] = "";
			cJSON *json;

			for (size_t i = 0; i < sizeof(samples) - 1; i++)
				samples[i] = "rpigwwwfn..."[seeded_below(&random, 12)];
			for (int i = 0; i < 3; i++) {
				uint64_t from_ms = seeded_below(&random, 1000);

				hold(from_ms, from_ms + seeded_below(&random, 200) - 10,
				     seeded_below(&random, 200), seeded_below(&random, 3));
			}
			json = profile_of(samples);
			for (uint64_t cnt = seeded_below(&random, 3); cnt; cnt--)
				damage(&random, json);
			accepted_cnt += add_json(json, "JSON.parse(text);");
		}
		run.report = analysis_finish(run.analysis);
		array_for_each(stall, &run.report->stalls)
			assert_true(stall->duration_ns >= MS(50));
		end(state);
	}
	assert_true(accepted_cnt > 600);
}

#define with_run(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_tell_which_builtin_ran),
		cmocka_unit_test(any_line_can_be_read),
		cmocka_unit_test(a_stall_gets_only_the_cause_that_can_be_told),
		cmocka_unit_test(other_threads_work_only_for_the_collector),
		cmocka_unit_test(many_major_faults_are_not_taken_for_work),
		with_run(a_loop_that_is_never_idle_has_no_stall),
		with_run(a_stall_may_span_profiles),
		with_run(a_stall_ends_with_its_process),
		with_run(a_tree_with_a_cycle_is_refused),
		cmocka_unit_test(any_profiles_and_holds_give_events_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
