/* The reader on the official builds, against what a blocked program says of its own stack. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "symbols/v8/objects/shared_info.h"
#include "tests/unit/support/official_node.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define PROGRAM "tests/unit/programs/frames.js"
#define FRAMES_MAX 64
#define TEXT_SZ 8192
#define MIN_STACK_CNT 13

static struct {
	struct node_child child;
	struct process *process;
	struct elf_cache *cache;
	struct modules *modules;
	struct v8_layout *layout;
	struct v8_isolate isolate;
	struct v8_reader *reader;
	char expected[TEXT_SZ], warning[TEXT_SZ];
	struct js_frame_ids ids[FRAMES_MAX];
	struct v8_frame frames[FRAMES_MAX];
	size_t frame_cnt;
} node;

static void keep_warning(void *context, struct warning warning)
{
	size_t used = strlen(node.warning);

	(void)context;
	snprintf(node.warning + used, sizeof(node.warning) - used, "%s\n", warning.text);
}

static const struct warner warner = { keep_warning, NULL };

/* False once the program has ended. */
static bool await_block(void)
{
	if (!fgets(node.expected, sizeof(node.expected), node.child.output))
		return false;
	node.expected[strcspn(node.expected, "\n")] = '\0';
	assert_true(official_node_await_read(&node.child));
	return true;
}

static uint64_t find_isolate(void)
{
	struct mappings mappings = { 0 };

	assert_int_equal(process_mappings(node.process, &mappings), 0);

	const struct mapping *stack = mappings_main_stack(&mappings);
	uint64_t isolate =
		v8_find_isolate(node.process, (struct v8_stack){ stack->start, stack->end, true });

	mappings_release(&mappings);
	return isolate;
}

static int open_reader(struct diag *d)
{
	v8_reader_free(node.reader);
	node.reader = NULL;
	node.warning[0] = '\0';
	return v8_reader_open(node.layout, node.process, node.isolate.address, &warner,
			      &node.reader, d);
}

static void start(const char *version)
{
	const char *args[] = { "--allow-natives-syntax", "--sparkplug", PROGRAM, NULL };
	struct diag d;

	node.child = official_node_start(version, args);
	node.cache = elf_cache_new();
	assert_int_equal(process_open(node.child.pid, &node.process, &d), 0);
	assert_true(await_block());
	assert_int_equal(modules_open(node.process, node.cache, &node.modules), 0);
	assert_int_equal(v8_layout_derive(modules_defining(node.modules, "v8dbg_TaggedSize"),
					  &node.layout, &d),
			 0);
	node.isolate.memory.process = node.process;
	node.isolate.memory.layout = node.layout;
	node.isolate.address = find_isolate();
	assert_int_equal(open_reader(&d), 0);
	assert_string_equal(node.warning, "");
	node.isolate.offsets = *v8_reader_offsets(node.reader);
}

static int stop(void **state)
{
	(void)state;
	official_node_kill(&node.child);
	v8_reader_free(node.reader);
	v8_layout_free(node.layout);
	modules_free(node.modules);
	elf_cache_free(node.cache);
	process_free(node.process);
	memset(&node, 0, sizeof(node));
	return 0;
}

static uint64_t word_at(uint64_t address)
{
	return process_read_word(node.process, address);
}

static void add_frame(uint64_t fp, uint64_t function, uint64_t pc)
{
	const struct v8_offsets *offsets = &node.isolate.offsets;
	struct js_frame_ids *ids = &node.ids[node.frame_cnt];
	struct v8_object object;
	struct v8_shared shared;
	uint64_t in_binary;

	if (!v8_object_read(&node.isolate.memory, function, &object) ||
	    !v8_shared_read(&node.isolate, v8_word(&object, offsets->function_shared), &shared))
		return;
	assert_in_range(object.type, offsets->first_function_type, offsets->last_function_type);
	assert_true(node.frame_cnt < FRAMES_MAX - 1);
	*ids = shared.ids;
	if (v8_object_read_as(&node.isolate.memory, word_at(fp - 32), offsets->bytecode_array_type,
			      &object) &&
	    v8_is_smi(word_at(fp - 40)))
		ids->bytecode_offset = v8_smi_value(word_at(fp - 40)) - offsets->bytecode_data + 1;
	node.frames[node.frame_cnt++] =
		(struct v8_frame){ ids, modules_at(node.modules, pc, &in_binary) ? 0 : pc, true };
}

static void walk_stack(void)
{
	const struct v8_offsets *offsets = &node.isolate.offsets;
	uint64_t fp = word_at(node.isolate.address + offsets->c_entry_fp), pc = 0;

	node.frame_cnt = 0;
	while (fp) {
		uint64_t marker = word_at(fp - 8);
		bool is_entry = marker == 2ULL * offsets->entry_frame;

		if (marker & 1)
			add_frame(fp, word_at(fp - 16), pc);
		else if (marker == 2ULL * offsets->builtin_exit_frame)
			add_frame(fp, word_at(fp + 24), 0);
		pc = is_entry ? 0 : word_at(fp + 8);
		fp = word_at(is_entry ? fp + FRAME_SLOT(previous_exit_fp) : fp);
	}
}

/* Of the frames outside block(). */
struct description {
	char positions[TEXT_SZ], names[TEXT_SZ];
};

static void describe_site(const struct js_site *site, struct description *out)
{
	size_t used = strlen(out->positions);

	if (site->kind == JS_SITE_SCRIPT)
		snprintf(out->positions + used, TEXT_SZ - used, "%s:%u:%u ", site->url,
			 site->at.line, site->at.column);
	used = strlen(out->names);
	snprintf(out->names + used, TEXT_SZ - used, "%s%s,", site->is_constructor ? "new " : "",
		 site->name);
	if (text_equals(site->name, "block"))
		memset(out, 0, sizeof(*out));
}

static struct description describe_stack(void)
{
	struct description description = { 0 };
	struct js_site sites[V8_INLINE_MAX];

	v8_reader_begin_batch(node.reader);
	for (size_t i = 0; i < node.frame_cnt; i++) {
		size_t cnt = v8_reader_name(node.reader, &node.frames[i], sites);

		assert_true(cnt > 0);
		for (size_t site = 0; site < cnt; site++)
			describe_site(&sites[site], &description);
	}
	return description;
}

static struct js_site site_named(const char *name)
{
	struct js_site sites[V8_INLINE_MAX] = { 0 };

	for (size_t i = 0; i < node.frame_cnt && !text_equals(sites[0].name, name); i++)
		assert_true(v8_reader_name(node.reader, &node.frames[i], sites) > 0);
	assert_string_equal(sites[0].name, name);
	return sites[0];
}

static void forget_addresses(void)
{
	for (size_t i = 0; i < node.frame_cnt; i++)
		if (v8_has_source(&node.ids[i]))
			node.ids[i].shared = 0;
}

static void resume(void)
{
	assert_int_equal(write(fileno(node.child.input), "x", 1), 1);
}

static void every_tier_gives_the_programs_own_stack(void **state)
{
	size_t stack_cnt = 0;

	start(*state);
	do {
		walk_stack();
		forget_addresses();

		struct description seen = describe_stack();

		assert_string_equal(seen.positions, node.expected);
		resume();
		stack_cnt++;
	} while (await_block());
	assert_true(stack_cnt >= MIN_STACK_CNT);
}

static void sites_have_names_and_text(void **state)
{
	start(*state);
	walk_stack();

	struct description seen = describe_stack();

	assert_true(text_starts_with(seen.names,
				     "<instance_members_initializer>,new Shape,build,évalué,"));
	assert_non_null(strstr(seen.names, ",toString,parse,viaDate,JSON.stringify,,JSON.parse,"));

	struct js_site site = site_named("évalué");

	assert_string_equal(site.source_text, "return f();");
	assert_int_equal(site.defined_at.line, 1);
	assert_int_equal(site.defined_at.column, 17);
	assert_null(v8_reader_map_url(node.reader, site.script_id));

	char *url = v8_reader_map_url(node.reader, site.script_id + 1);

	assert_string_equal(url, "virtual.map");
	free(url);
	site = site_named("<instance_members_initializer>");
	assert_string_equal(site.source_text, "side = /* 😀 */ block();");
}

static void run_to_inlined_call(void)
{
	struct js_site sites[V8_INLINE_MAX];

	for (;;) {
		walk_stack();
		v8_reader_begin_batch(node.reader);
		for (size_t i = 0; i < node.frame_cnt; i++)
			if (v8_reader_name(node.reader, &node.frames[i], sites) == 2 &&
			    text_equals(sites[1].name, "loop"))
				return;
		resume();
		assert_true(await_block());
	}
}

static void a_pc_names_only_its_own_function(void **state)
{
	struct js_site sites[V8_INLINE_MAX];
	size_t at = 0;

	start(*state);
	run_to_inlined_call();
	while (v8_reader_name(node.reader, &node.frames[at], sites) != 2)
		at++;

	struct v8_frame frame = node.frames[at];
	struct js_frame_ids caller = node.ids[at + 1];

	assert_true(v8_reader_code_belongs_to(node.reader, frame.pc, frame.ids));
	assert_false(v8_reader_code_belongs_to(node.reader, frame.pc, &caller));
	frame.ids = NULL;
	assert_int_equal(v8_reader_name(node.reader, &frame, sites), 2);
	assert_string_equal(sites[0].source_text, "return next + block() + x;");
	frame.ids = &caller;
	assert_int_equal(v8_reader_name(node.reader, &frame, sites), 1);
	assert_string_equal(sites[0].source_text, "loop(4);");
	caller.bytecode_offset = -1;
	assert_int_equal(v8_reader_name(node.reader, &frame, sites), 1);
	assert_int_equal(sites[0].at.line, 0);
}

static void names_outlive_the_process(void **state)
{
	start(*state);
	run_to_inlined_call();

	struct description alive = describe_stack();

	official_node_kill(&node.child);
	for (int batch = 0; batch < 3; batch++) {
		struct description dead = describe_stack();

		assert_string_equal(dead.positions, node.expected);
		assert_string_equal(dead.names, alive.names);
	}
	assert_string_equal(site_named("leaf").source_text, "return next + block() + x;");
}

static void garbage_frames_spoil_nothing(void **state)
{
	struct seeded random = { 1 };
	struct js_site sites[V8_INLINE_MAX];

	start(*state);
	run_to_inlined_call();
	for (int round = 0; round < 1000; round++) {
		struct v8_frame frame = node.frames[seeded_below(&random, node.frame_cnt)];
		struct js_frame_ids ids = *frame.ids;

		seeded_damage(&random, &ids, sizeof(ids), 2);
		ids.shared += 8 * seeded_below(&random, 64);
		frame.pc += seeded_below(&random, 8 * KIB) - 4 * KIB;
		frame.ids = round % 4 ? &ids : NULL;
		assert_true(v8_reader_name(node.reader, &frame, sites) <= V8_INLINE_MAX);
	}

	struct description seen = describe_stack();

	assert_string_equal(seen.positions, node.expected);
}

static void a_failed_check_costs_only_its_feature(void **state)
{
	struct diag d;

	start(*state);
	walk_stack();
	node.layout->version = V8_NEWEST_KNOWN + 1;
	assert_int_equal(open_reader(&d), 0);
	assert_non_null(strstr(node.warning, "newer than any"));

	node.layout->code.baseline_kind = 1;
	assert_int_equal(open_reader(&d), 0);
	assert_non_null(strstr(node.warning, "compiled code cannot be read"));
	assert_int_equal(site_named("évalué").at.line, 3);

	node.layout->scope_first_variable++;
	assert_int_equal(open_reader(&d), -ENOTSUP);
	assert_non_null(strstr(d.message, "names match their source"));

	official_node_kill(&node.child);
	assert_int_equal(open_reader(&d), -ESRCH);
}

static void a_binary_without_v8_is_refused(void **state)
{
	struct module self = { "test", elf_file_open(open("/proc/self/exe", O_RDONLY)), .bias = 0 };
	struct diag d;

	(void)state;
	assert_int_equal(v8_layout_derive(&self, &node.layout, &d), -ENOTSUP);
	assert_string_equal(d.message, "test does not state a V8 version");
	elf_file_free(self.elf);
}

#define build_test(test) cmocka_unit_test_prestate_setup_teardown(test, NULL, stop, version)

static int test_build(char *version)
{
	const struct CMUnitTest tests[] = {
		build_test(every_tier_gives_the_programs_own_stack),
		build_test(sites_have_names_and_text),
		build_test(a_pc_names_only_its_own_function),
		build_test(names_outlive_the_process),
		build_test(garbage_frames_spoil_nothing),
		build_test(a_failed_check_costs_only_its_feature),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_binary_without_v8_is_refused) };

	return cmocka_run_group_tests(tests, NULL, NULL) + official_node_each(test_build);
}
