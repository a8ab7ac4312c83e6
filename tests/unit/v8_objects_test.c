/* Strings, scripts and functions, read from a made-up heap in this process that moves and rots. */
#include <stdio.h>
#include <unistd.h>

#include "symbols/v8/code/call_sites.h"
#include "symbols/v8/objects/functions.h"
#include "symbols/v8/objects/strings.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define HEAP_SZ (16 * MIB)
#define SCRIPT_LIST 16
#define TEXT_CNT 400

enum {
	TWO_BYTE = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	MAP = 200,
	ODDBALL,
	SHARED,
	SCOPE,
	SCRIPT,
	LIST,
	ARRAY,
	TYPE_CNT,
};

static const struct v8_layout layout = {
	.types = { .map = MAP,
		   .oddball = ODDBALL,
		   .shared = SHARED,
		   .scope_info = SCOPE,
		   .script = SCRIPT,
		   .weak_array_list = LIST,
		   .arrays = { ARRAY } },
	.scope_first_variable = 3,
	.static_initializer_kind = 25,
	.shared = { .name_or_scope = 16, .script = 24, .flags = 32, .literal_id = 36 },
	.script = { 8, 16, 24, 32, 40, 48, 56, 64 },
};

static struct {
	uint64_t *words;
	size_t used_cnt;
	uint64_t maps[TYPE_CNT], undefined;
	struct process *process;
	struct v8_isolate isolate;
	struct v8_scripts *scripts;
	struct v8_functions *functions;
} heap;

static uint64_t smi(size_t value)
{
	return (uint64_t)value << 32;
}

static uint64_t *fields(uint64_t tagged)
{
	return (uint64_t *)(uintptr_t)(tagged & ~3ULL);
}

static uint64_t allocate(uint16_t type, const void *body, size_t sz)
{
	uint64_t *object = heap.words + heap.used_cnt;

	heap.used_cnt += 1 + (sz + 7) / 8;
	assert_true(heap.used_cnt * 8 < HEAP_SZ);
	object[0] = heap.maps[type];
	memcpy(object + 1, body, sz);
	return (uintptr_t)object + 1;
}

#define make(type, ...) \
	allocate(type, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

/* Characters and elements follow a header of whole words. */
static void append(const void *bytes, size_t sz)
{
	memcpy(heap.words + heap.used_cnt, bytes, sz);
	heap.used_cnt += (sz + 7) / 8;
}

static uint64_t latin1(const char *text)
{
	uint64_t string = make(ONE_BYTE, smi(strlen(text)));

	append(text, strlen(text));
	return string;
}

static uint64_t utf16(const uint16_t *units, size_t cnt)
{
	uint64_t string = make(TWO_BYTE, smi(cnt));

	append(units, 2 * cnt);
	return string;
}

static void set_scripts(const uint64_t *scripts, size_t cnt)
{
	heap.words[SCRIPT_LIST / 8] = make(LIST, smi(cnt), smi(cnt));
	append(scripts, 8 * cnt);
}

static uint64_t make_script(size_t id, uint64_t name, uint64_t source)
{
	return make(SCRIPT, source, name, 0, 0, smi(id), 0, heap.undefined, heap.undefined);
}

static void open_caches(void)
{
	heap.scripts = v8_scripts_new(&heap.isolate);
	heap.functions = v8_functions_new(&heap.isolate, heap.scripts);
}

static void close_caches(void)
{
	v8_functions_free(heap.functions);
	v8_scripts_free(heap.scripts);
}

static int setup(void **state)
{
	struct diag d;

	(void)state;
	memset(&heap, 0, sizeof(heap));
	heap.words = must_calloc(HEAP_SZ, 1);
	heap.used_cnt = SCRIPT_LIST / 8 + 1;
	heap.maps[MAP] = (uintptr_t)(heap.words + heap.used_cnt) + 1;
	make(MAP, smi(MAP));
	for (size_t type = 0; type < TYPE_CNT; type++)
		heap.maps[type] = make(MAP, smi(type));
	heap.undefined = make(ODDBALL, 0);
	assert_int_equal(process_open(getpid(), &heap.process, &d), 0);
	heap.isolate.memory.process = heap.process;
	heap.isolate.memory.layout = &layout;
	heap.isolate.address = (uintptr_t)heap.words;
	heap.isolate.script_list = SCRIPT_LIST;
	open_caches();
	return 0;
}

static int teardown(void **state)
{
	(void)state;
	close_caches();
	process_free(heap.process);
	free(heap.words);
	return 0;
}

static void expect_text(uint64_t tagged, size_t max_cnt, const char *expected)
{
	char *text = v8_optional_text(&heap.isolate.memory, tagged, max_cnt);

	if (expected)
		assert_string_equal(text, expected);
	else
		assert_null(text);
	free(text);
}

/* Joins random pieces from the left, and wraps each result in a random shape. */
static uint64_t random_string(struct seeded *random, const uint16_t *units, size_t cnt)
{
	uint64_t string = latin1("");

	for (size_t at = 0, step; at < cnt; at += step) {
		step = 1 + seeded_below(random, MIN(cnt - at, 60));

		uint64_t shapes[] = {
			utf16(units + at, step),
			make(EXTERNAL, smi(step), 0, (uintptr_t)(units + at)),
			make(SLICED, smi(step), utf16(units, cnt), smi(at)),
			make(THIN | ONE_BYTE, smi(step), utf16(units + at, step)),
		};

		string = make(CONS, smi(at + step), string, shapes[seeded_below(random, 4)]);
	}
	return string;
}

static void any_range_of_any_shape_is_read(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 300; round++) {
		uint16_t units[TEXT_CNT], seen[TEXT_CNT + 1];
		size_t from = seeded_below(&random, TEXT_CNT);
		size_t cnt = 1 + seeded_below(&random, TEXT_CNT - from);
		struct v8_memory *memory = &heap.isolate.memory;
		struct v8_object string;

		seeded_fill(&random, units, sizeof(units));
		assert_true(
			v8_string_open(memory, random_string(&random, units, TEXT_CNT), &string));
		assert_true(v8_string_units(memory, &string, from, cnt, seen));
		assert_memory_equal(seen, units + from, 2 * cnt);
		assert_false(v8_string_units(memory, &string, from, TEXT_CNT - from + 1, seen));
	}
}

static void text_is_valid_utf8(void **state)
{
	const uint16_t units[] = { 'a', 0xd83d, 0xde00, 0, 0xde00, 'z' };
	uint64_t cycle = make(THIN, smi(3), 0);

	(void)state;
	expect_text(latin1("un caf\xe9 au lait, s'il vous pla\xeet"), 99,
		    "un café au lait, s'il vous plaît");
	expect_text(utf16(units, 6), 99, "a😀\ufffd\ufffdz");
	expect_text(utf16(units, 6), 2, "a");
	expect_text(heap.undefined, 99, "");
	expect_text(make(ARRAY, 0), 99, NULL);
	fields(cycle)[2] = cycle;
	expect_text(cycle, 99, NULL);
}

static void a_copy_outlasts_its_string(void **state)
{
	char pattern[TEXT_CNT] = { 0 }, seen[TEXT_CNT];
	struct v8_string_copy copy = { latin1(memset(pattern, 'x', TEXT_CNT - 1)), { 0 } };
	struct v8_memory *memory = &heap.isolate.memory;

	(void)state;
	memcpy(copy.bytes, fields(copy.tagged), sizeof(copy.bytes));
	assert_true(v8_string_decode_copy(memory, &copy, seen, sizeof(seen)));
	assert_string_equal(seen, pattern);
	memset(fields(copy.tagged), 'y', TEXT_CNT);
	assert_true(v8_string_decode_copy(memory, &copy, seen, sizeof(seen)));
	assert_string_equal(seen, pattern + TEXT_CNT - 1 - (V8_STRING_COPY_SZ - 16));
	assert_true(v8_string_decode_copy(memory, &copy, seen, 3));
	assert_string_equal(seen, "xx");
	memcpy(copy.bytes, fields(heap.undefined), 8);
	assert_false(v8_string_decode_copy(memory, &copy, seen, sizeof(seen)));
}

static void a_long_line_is_cut_around_the_column(void **state)
{
	char source[4096];

	(void)state;
	snprintf(source, sizeof(source), "\t first(); \r\n%01000d;here();%01000d\n", 0, 0);

	struct v8_script *script =
		v8_scripts_get(heap.scripts, 1, make_script(1, 0, latin1(source)));
	size_t here = (size_t)(strstr(source, "here") - source);
	const struct v8_place *place = v8_scripts_place(heap.scripts, script, (int32_t)here);

	assert_int_equal(place->at.line, 2);
	assert_int_equal(place->at.column, 1002);
	assert_int_equal(strlen(place->text), JS_SITE_TEXT_MAX);
	assert_non_null(strstr(place->text, "0;here();0"));
	assert_string_equal(v8_scripts_place(heap.scripts, script, 2)->text, "first();");
	assert_null(v8_scripts_place(heap.scripts, script, sizeof(source)));
}

static void many_scripts_are_found_and_evicted(void **state)
{
	enum {
		SCRIPT_CNT = 100000,
		CLEARED = 3
	};
	uint64_t *list = must_calloc(SCRIPT_CNT, 8), name = latin1("evalmachine.<anonymous>");

	(void)state;
	/* Most have died, and neighbours are out of order. */
	for (size_t i = 0; i < SCRIPT_CNT; i++)
		list[i ^ 8] = i % 8 && i < 60000 ? CLEARED : make_script(i, name, name) | 2;
	set_scripts(list, SCRIPT_CNT);
	for (int32_t id = 0; id < SCRIPT_CNT; id += 997)
		assert_int_equal(v8_scripts_get(heap.scripts, id, 0) != NULL,
				 list[id ^ 8] != CLEARED);
	for (int32_t id = 60000; id < 80000; id++) {
		v8_scripts_trim(heap.scripts);
		assert_non_null(v8_scripts_get(heap.scripts, id, list[id ^ 8]));
		assert_non_null(v8_scripts_get(heap.scripts, 0, 0));
	}
	set_scripts(list, 0);
	assert_non_null(v8_scripts_get(heap.scripts, 0, 0));
	assert_null(v8_scripts_get(heap.scripts, 60000, 0));
	free(list);
}

/* Function 1 of script 7, which starts on line 2. */
static uint64_t make_function(void)
{
	uint64_t script = make_script(7, latin1("/app.js"), latin1("\nfunction work() {}"));
	uint64_t scope = make(SCOPE, smi(1 << 12), 0, 0, latin1("work"), 0, smi(14), smi(19));
	uint64_t shared = make(SHARED, 0, scope, script, smi(1));

	fields(script)[6] = make(ARRAY, smi(2), 3, shared | 2);
	set_scripts(&script, 1);
	return shared;
}

static const char *name_of(uint64_t hint)
{
	const struct v8_function *function =
		v8_functions_get(heap.functions, &(struct js_frame_ids){ hint, 7, 1, -1, 0 });

	return function ? function->name : NULL;
}

static void a_stale_hint_is_not_believed(void **state)
{
	uint64_t shared = make_function();
	uint64_t other = make(SHARED, 0, latin1("other"), fields(shared)[3], smi(2));

	(void)state;
	assert_string_equal(name_of(other), "work");
}

static void a_collection_delays_a_name_and_no_more(void **state)
{
	uint64_t shared = make_function(), scope = fields(shared)[2];
	uint64_t moved = allocate(SCOPE, fields(scope) + 1, 7 * V8_WORD_SZ);

	(void)state;
	fields(scope)[0] = 0;
	for (int attempt = 0; attempt < 10; attempt++)
		assert_null(name_of(shared));
	fields(scope)[0] = moved - 1;
	heap.isolate.batch++;
	assert_string_equal(name_of(shared), "work");
}

static void rotten_memory_is_survived(void **state)
{
	size_t first = heap.used_cnt, named_cnt = 0;
	struct seeded random = { 2 };

	(void)state;
	for (int round = 0; round < 1000; round++) {
		heap.used_cnt = first;

		uint64_t shared = make_function();
		size_t cnt = heap.used_cnt - first;

		seeded_damage(&random, heap.words + first, cnt * 8, round % 3);
		heap.words[first + seeded_below(&random, cnt)] =
			heap.words[first + seeded_below(&random, cnt)];
		close_caches();
		open_caches();
		named_cnt += name_of(round % 2 ? shared : 0) != NULL;
		v8_functions_builtin(heap.functions, shared);
		free(v8_scripts_map_url(heap.scripts, 7));

		struct v8_script *script = v8_scripts_get(heap.scripts, 7, 0);
		const struct v8_place *place =
			script ? v8_scripts_place(heap.scripts, script, 14) : NULL;

		assert_true(!place || place->at.line > 0);
	}
	assert_in_range(named_cnt, 100, 950);
}

static void safepoints_rise_within_their_code(void **state)
{
	/* Two entries, with a byte each for the pc, the point, its exit and the spill count. */
	const uint8_t table[] = { 2, 0, 0, 0, 0x91, [16] = 10, 4, 61, 0, 20, 0, 0, 0 };
	uint64_t start = (uintptr_t)(heap.words + heap.used_cnt) - 64;
	const struct v8_safepoint expected[] = { { 10, 3 }, { 20, V8_NO_DEOPT_POINT } };
	struct seeded random = { 3 };
	v8_safepoints safepoints;

	(void)state;
	memcpy(heap.words + heap.used_cnt, table, sizeof(table));
	assert_true(v8_safepoints_read(&heap.isolate.memory, start, 64, &safepoints));
	assert_int_equal(safepoints.cnt, 2);
	assert_memory_equal(safepoints.items, expected, sizeof(expected));
	for (int round = 0; round < 2000; round++) {
		array_free(&safepoints);
		memcpy(heap.words + heap.used_cnt, table, sizeof(table));
		seeded_damage(&random, heap.words + heap.used_cnt, sizeof(table), 2);
		v8_safepoints_read(&heap.isolate.memory, start, 64, &safepoints);
		for (size_t i = 0; i < safepoints.cnt; i++)
			assert_in_range(safepoints.items[i].return_offset,
					i ? safepoints.items[i - 1].return_offset + 1 : 1, 64);
	}
	array_free(&safepoints);
}

#define heap_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		heap_test(any_range_of_any_shape_is_read),
		heap_test(text_is_valid_utf8),
		heap_test(a_copy_outlasts_its_string),
		heap_test(a_long_line_is_cut_around_the_column),
		heap_test(many_scripts_are_found_and_evicted),
		heap_test(a_stale_hint_is_not_believed),
		heap_test(a_collection_delays_a_name_and_no_more),
		heap_test(rotten_memory_is_survived),
		heap_test(safepoints_rise_within_their_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
