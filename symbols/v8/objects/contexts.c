/* The variables that closures use: their values are in a context, their names in its ScopeInfo. */
#include "symbols/v8/objects/value_cache.h"

#include "core/text.h"
#include "symbols/v8/objects/scope_info.h"

#define CONTEXT_SCOPE_INFO 16
#define CONTEXT_PREVIOUS 24
#define CONTEXT_HEAD_CNT 2
#define CELL_VALUE 8
/* A bundle may have tens of thousands of variables in one scope. */
#define NAME_TABLE_PLACES_MAX 65536
#define NAME_TABLE_STEP_CNT 2048
#define VARIABLES_MAX 1024
#define VARIABLE_MAYBE_ASSIGNED (1 << 5)

static bool is_of_kind(const struct v8_values *values, const struct v8_object *context,
		       enum v8_context_kind kind)
{
	return context->type == values->layout->first_context + kind;
}

static bool is_global(const struct v8_values *values, const struct v8_object *context)
{
	return is_of_kind(values, context, V8_CONTEXT_NATIVE) ||
	       is_of_kind(values, context, V8_CONTEXT_SCRIPT);
}

bool v8_context_read(struct v8_values *values, uint64_t tagged, struct v8_context *out)
{
	const struct v8_layout *layout = values->isolate.memory.layout;
	struct v8_object context, previous;

	if (!v8_value_read(values, tagged, &context) || !v8_is_context(layout, context.type) ||
	    v8_array_length(&context) < CONTEXT_HEAD_CNT)
		return false;

	bool has_previous = !is_of_kind(values, &context, V8_CONTEXT_NATIVE) &&
			    v8_value_read(values, v8_word(&context, CONTEXT_PREVIOUS), &previous) &&
			    v8_is_context(layout, previous.type);

	/* A CommonJS file is a function, directly within the global scope. */
	*out = (struct v8_context){
		.address = context.address,
		.scope_info = v8_word(&context, CONTEXT_SCOPE_INFO),
		.previous = has_previous ? previous.address + 1 : V8_NO_VALUE,
		.slot_cnt = v8_array_length(&context) - CONTEXT_HEAD_CNT,
		.is_top_level = !has_previous || is_global(values, &previous) ||
				is_of_kind(values, &context, V8_CONTEXT_MODULE),
	};
	return true;
}

/* The newest versions keep a variable that has never changed in a cell. */
static uint64_t unwrapped(struct v8_values *values, uint64_t value)
{
	struct v8_object cell;

	return values->layout->context_cell && v8_value_read(values, value, &cell) &&
			       cell.type == values->layout->context_cell
		       ? v8_word(&cell, CELL_VALUE)
		       : value;
}

size_t v8_context_slots(struct v8_values *values, const struct v8_context *context, uint64_t *out,
			size_t max_cnt)
{
	size_t cnt = MIN(context->slot_cnt, max_cnt);

	if (!v8_values_copy(values, context->address + V8_CONTEXT_SLOTS, out, cnt * V8_WORD_SZ))
		return 0;
	for (size_t i = 0; i < cnt; i++)
		out[i] = unwrapped(values, out[i]);
	return cnt;
}

struct scope {
	size_t first_slot, local_cnt;
	uint64_t names; /* the address of the first name, or of the word that holds their table */
	bool has_table;
};

static bool read_scope(struct v8_values *values, const struct v8_context *context,
		       struct scope *out)
{
	const struct v8_layout *layout = values->isolate.memory.layout;
	size_t names = scope_variables_offset(layout);
	struct v8_object info;

	if (!v8_value_read(values, context->scope_info, &info) ||
	    info.type != layout->types.scope_info)
		return false;
	/* In newer versions, a module's scope has a count before the names. */
	if (v8_is_smi(v8_word(&info, names)))
		names += V8_WORD_SZ;
	*out = (struct scope){
		.first_slot = !!(scope_flags(&info) & SCOPE_HAS_EXTENSION_SLOT),
		.local_cnt = scope_local_cnt(&info),
		.names = info.address + names,
		.has_table = scope_local_cnt(&info) >= SCOPE_INLINE_NAMES_MAX,
	};
	return out->first_slot + out->local_cnt <= context->slot_cnt;
}

/* Copies the keys of `cnt` locals. One that is not found stays 0. */
static void read_keys(struct v8_values *values, const struct scope *scope, size_t first, size_t cnt,
		      uint64_t *out)
{
	struct {
		uint64_t key, local;
	} places[NAME_TABLE_STEP_CNT];
	struct v8_object table;
	uint64_t tagged;

	memset(out, 0, cnt * V8_WORD_SZ);
	if (!scope->has_table) {
		v8_values_copy(values, scope->names + first * V8_WORD_SZ, out, cnt * V8_WORD_SZ);
		return;
	}
	if (!v8_values_copy(values, scope->names, &tagged, sizeof(tagged)) ||
	    !v8_value_read(values, tagged, &table))
		return;

	size_t capacity = MIN((uint32_t)v8_smi(&table, V8_TABLE_CAPACITY), NAME_TABLE_PLACES_MAX);

	for (size_t at = 0; at < capacity; at += ARRAY_SIZE(places)) {
		size_t place_cnt = MIN(capacity - at, ARRAY_SIZE(places));

		if (!v8_values_copy(values,
				    table.address + V8_TABLE_PREFIX + at * sizeof(places[0]),
				    places, place_cnt * sizeof(places[0])))
			return;
		for (size_t i = 0; i < place_cnt; i++) {
			size_t index = (uint32_t)v8_smi_value(places[i].local) - first;

			if (v8_is_smi(places[i].local) && index < cnt)
				out[index] = places[i].key;
		}
	}
}

static const char *text_of_key(struct v8_values *values, uint64_t key)
{
	const struct v8_name *name = v8_name_of(values, key);

	return name ? name->text : NULL;
}

const char *v8_variable_name(struct v8_values *values, const struct v8_context *context,
			     size_t slot)
{
	struct scope scope;
	uint64_t key;

	if (!read_scope(values, context, &scope) || slot - scope.first_slot >= scope.local_cnt)
		return NULL;
	read_keys(values, &scope, slot - scope.first_slot, 1, &key);
	return text_of_key(values, key);
}

void v8_variable_names(struct v8_values *values, const struct v8_context *context, const char **out,
		       size_t slot_cnt)
{
	struct scope scope;

	if (!read_scope(values, context, &scope) || slot_cnt <= scope.first_slot)
		return;

	size_t cnt = MIN(scope.local_cnt, slot_cnt - scope.first_slot);
	uint64_t *keys = must_calloc(cnt + 1, sizeof(*keys));

	read_keys(values, &scope, 0, cnt, keys);
	for (size_t i = 0; i < cnt; i++)
		out[scope.first_slot + i] = text_of_key(values, keys[i]);
	free(keys);
}

bool v8_variable_may_change(struct v8_values *values, const struct v8_context *context, size_t slot)
{
	struct scope scope;
	uint64_t traits;

	if (!read_scope(values, context, &scope) || slot - scope.first_slot >= scope.local_cnt)
		return true;

	/* They follow the names. */
	size_t index = (scope.has_table ? 1 : scope.local_cnt) + slot - scope.first_slot;

	return !v8_values_copy(values, scope.names + index * V8_WORD_SZ, &traits, sizeof(traits)) ||
	       !v8_is_smi(traits) || v8_smi_value(traits) & VARIABLE_MAYBE_ASSIGNED;
}

uint64_t v8_variable(struct v8_values *values, const struct v8_context *context, const char *name)
{
	uint64_t keys[VARIABLES_MAX], value;
	struct scope scope;

	if (!read_scope(values, context, &scope))
		return V8_NO_VALUE;

	size_t cnt = MIN(scope.local_cnt, ARRAY_SIZE(keys));
	uint64_t locals = context->address + V8_CONTEXT_SLOTS + scope.first_slot * V8_WORD_SZ;

	read_keys(values, &scope, 0, cnt, keys);
	for (size_t i = 0; i < cnt; i++)
		if (text_equals(text_of_key(values, keys[i]), name) &&
		    v8_values_copy(values, locals + i * V8_WORD_SZ, &value, sizeof(value)))
			return unwrapped(values, value);
	return V8_NO_VALUE;
}
