/* The reader of values, on objects that a real Node makes at random and describes by itself. */
#include <stdio.h>

#include "core/text.h"
#include "symbols/v8/objects/values.h"
#include "tests/unit/support/blocked_node.h"
#include "tests/unit/support/unit.h"

#define VALUE_CNT 60
#define ITEMS_MAX 128
#define HOLDER "hold"

typedef ARRAY_OF(char *) text_list;

static struct blocked_node node;
static struct v8_values *values;

// NOLINTBEGIN(misc-no-recursion): values nest, to a small depth
static char *describe(uint64_t value);

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Frees the items. */
static char *join(const char *opening, text_list *items, const char *closing)
{
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	fputs(opening, out);
	array_for_each(item, items) {
		fprintf(out, "%s%s", item == items->items ? "" : ",", *item);
		free(*item);
	}
	fputs(closing, out);
	fclose(out);
	array_free(items);
	return text;
}

static void add_member(text_list *members, const char *prefix, const char *name, const char *sign,
		       uint64_t value)
{
	char *text = describe(value);

	*array_push(members) = must_format("%s%s%s%s", prefix, name, sign, text);
	free(text);
}

struct listing {
	uint64_t object;
	text_list members;
};

static bool add_property(void *context, const struct v8_property *property)
{
	struct listing *listing = context;

	assert_int_equal((property->is_symbol ? v8_symbol_property : v8_property)(
				 values, listing->object, property->name),
			 property->value);
	assert_int_equal((property->is_symbol ? v8_property : v8_symbol_property)(
				 values, listing->object, property->name),
			 V8_NO_VALUE);
	add_member(&listing->members, property->is_symbol ? "@" : "", property->name, "=",
		   property->value);
	return false;
}

static char *describe_object(uint64_t value, const struct v8_object *object)
{
	struct listing listing = { .object = value };
	char opening[ITEMS_MAX];

	snprintf(opening, sizeof(opening), "%s%s{", v8_class_name(values, value) ?: "",
		 v8_is_a(values, value, "Base") ? "<Base" : "");
	v8_properties_each(values, object, add_property, &listing);
	array_sort(&listing.members, by_text);
	return join(opening, &listing.members, "}");
}

static char *describe_closure(uint64_t function, const struct v8_closure *closure)
{
	struct v8_context context, file;
	uint64_t slots[ITEMS_MAX];
	text_list members = { 0 };

	assert_string_equal(v8_function_name(values, function), "inner");
	assert_true(v8_context_read(values, closure->context, &context));
	assert_true(v8_context_read(values, context.previous, &file));
	assert_true(!context.is_top_level && file.is_top_level);
	for (size_t i = v8_context_slots(values, &context, slots, ITEMS_MAX); i--;) {
		const char *name = v8_variable_name(values, &context, i);

		assert_non_null(name);
		assert_int_equal(v8_variable(values, &context, name), slots[i]);
		add_member(&members, "", name,
			   v8_variable_may_change(values, &context, i) ? "!=" : "=", slots[i]);
	}
	array_sort(&members, by_text);
	return join("inner<", &members, ">");
}

static char *describe_collection(uint64_t value, bool is_array, size_t cnt)
{
	struct v8_map_entry entries[ITEMS_MAX];
	uint64_t elements[ITEMS_MAX];
	text_list items = { 0 };

	assert_int_equal(v8_array_elements(values, value, elements, ITEMS_MAX), is_array ? cnt : 0);
	assert_int_equal(v8_map_entries(values, value, entries, ITEMS_MAX), is_array ? 0 : cnt);
	for (size_t i = 0; i < cnt; i++) {
		char *key = is_array ? NULL : describe(entries[i].key);

		add_member(&items, "", key ?: "", key ? ":" : "",
			   key ? entries[i].value : elements[i]);
		free(key);
	}
	return is_array ? join("[", &items, "]") : join("(", &items, ")");
}

static char *describe(uint64_t value)
{
	struct v8_closure closure;
	struct v8_object object;
	char text[ITEMS_MAX];
	size_t cnt;

	if (v8_is_smi(value))
		return must_format("%d", v8_smi_value(value));
	if (v8_value_is_true(values, value) || v8_value_is_false(values, value))
		return must_strdup(v8_value_is_true(values, value) ? "true" : "false");
	if (v8_value_text(values, value, text, sizeof(text)))
		return must_format("\"%s\"", text);
	if (v8_closure_read(values, value, &closure))
		return describe_closure(value, &closure);
	assert_true(v8_value_read(values, value, &object));
	if (v8_collection_size(values, value, &cnt))
		return describe_collection(
			value, object.type == node.loop->owner->layout->values.js_array, cnt);
	return describe_object(value, &object);
}
// NOLINTEND(misc-no-recursion)

static uint64_t held_value(void)
{
	struct job_copy job;

	blocked_node_copy_job(&node, &job);
	if (!values)
		values = v8_values_new(node.loop->owner->layout, loop_process(node.loop),
				       &node.loop->subject.v8);
	v8_values_forget(values);
	v8_values_begin(values, SIZE_MAX);
	for (size_t i = 0; i < job.frame_cnt; i++)
		if (text_equals(v8_function_name(values, job.frames[i].function), HOLDER))
			return job.frames[i].arguments[0];
	fail_msg("no frame of " HOLDER "()");
	return 0;
}

static void values_read_as_the_program_made_them(void **state)
{
	const char *args[] = { "tests/unit/programs/values.js", NULL };
	size_t cnt = 0;

	for (blocked_node_start(*state, args, &node); blocked_node_next(&node); cnt++) {
		uint64_t value = held_value();
		char *text = describe(value);

		assert_string_equal(text, node.line);
		free(text);
		v8_values_begin(values, 0);
		assert_null(v8_class_name(values, value));
		assert_true(v8_values_are_spent(values));
	}
	assert_int_equal(cnt, VALUE_CNT);
}

static int stop(void **state)
{
	(void)state;
	v8_values_free(values);
	values = NULL;
	blocked_node_stop(&node);
	return 0;
}

static int test_build(char *version)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test_prestate_setup_teardown(
		values_read_as_the_program_made_them, NULL, stop, version) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return official_node_each(test_build);
}
