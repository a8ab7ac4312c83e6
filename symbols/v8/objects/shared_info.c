#include "symbols/v8/objects/shared_info.h"

#include "core/text.h"
#include "symbols/v8/objects/scope_info.h"
#include "symbols/v8/objects/strings.h"

#define NAME_MAX_CNT 256
#define TOP_LEVEL_LITERAL_ID 0
#define FUNCTION_DATA 8
#define INTERPRETER_DATA_BYTECODE 8
#define BYTECODE_HOPS_MAX 3

#define FUNCTION_KIND_MASK 31
#define FIRST_CLASS_CONSTRUCTOR_KIND 3
#define LAST_CLASS_CONSTRUCTOR_KIND 6
#define FIRST_CLASS_INITIALIZER_KIND 24

/* In newer versions the start and end follow the count; in older ones, the inferred name. */
#define SCOPE_EARLY_START 32
#define SCOPE_HAS_SAVED_CLASS (1U << 10)
#define SCOPE_HAS_NAME (3U << 12)
#define SCOPE_HAS_INFERRED_NAME (1U << 14)

/* No other builtin has both the name and the number of parameters of these. */
static const struct {
	const char *name;
	uint16_t parameter_cnt;
	const char *full_name;
} qualified_builtins[] = {
	{ "parse", 2, "JSON.parse" },
	{ "stringify", 3, "JSON.stringify" },
};

bool v8_shared_read(struct v8_isolate *isolate, uint64_t tagged, struct v8_shared *out)
{
	struct v8_memory *memory = &isolate->memory;
	const struct v8_layout *layout = memory->layout;
	struct v8_object script;

	if (!v8_object_read_as(memory, tagged, layout->types.shared, &out->object) ||
	    !v8_object_read(memory, v8_word(&out->object, layout->shared.script), &script))
		return false;
	if (script.type == layout->types.debug_info)
		v8_object_read(memory, v8_word(&script, isolate->offsets.debug_info_script),
			       &script);

	bool has_script = script.type == layout->types.script;

	out->script = has_script ? script.address + 1 : 0;
	out->ids = (struct js_frame_ids){
		.shared = out->object.address + 1,
		.script_id = has_script ? v8_smi(&script, layout->script.id) : V8_NO_SCRIPT,
		.literal_id = v8_int32(&out->object, layout->shared.literal_id),
		.bytecode_offset = -1,
	};
	return has_script || script.type == layout->types.oddball;
}

bool v8_shared_of_script(struct v8_isolate *isolate, const struct v8_object *script,
			 int32_t literal_id, struct v8_shared *out)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_array functions;

	return v8_array_open(memory, v8_word(script, memory->layout->script.functions),
			     &functions) &&
	       v8_shared_read(isolate, v8_array_get(memory, &functions, (size_t)literal_id), out) &&
	       out->ids.literal_id == literal_id &&
	       out->ids.script_id == v8_smi(script, memory->layout->script.id);
}

/* Tagged words; a name that the function lacks is 0. */
struct identity {
	uint64_t name, inferred_name;
	int32_t start, end;
};

static bool identity_in_scope(const struct v8_memory *memory, const struct v8_object *scope,
			      struct identity *out)
{
	uint32_t flags = scope_flags(scope);
	size_t local_cnt = scope_local_cnt(scope);
	size_t first_variable = scope_variables_offset(memory->layout);
	size_t skipped_cnt = (local_cnt < SCOPE_INLINE_NAMES_MAX ? local_cnt : 1) + local_cnt +
			     !!(flags & SCOPE_HAS_SAVED_CLASS);
	uint64_t words[5] = { 0 };
	size_t at = 0;

	size_t got = process_read_some(memory->process,
				       scope->address + first_variable + skipped_cnt * V8_WORD_SZ,
				       words, sizeof(words));

	if (flags & SCOPE_HAS_NAME) {
		out->name = words[at];
		at += 2;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME)
		out->inferred_name = words[at++];

	bool is_early = first_variable > SCOPE_EARLY_START;
	uint64_t start = is_early ? v8_word(scope, SCOPE_EARLY_START) : words[at++];

	out->start = v8_smi_value(start);
	out->end =
		is_early ? v8_smi(scope, SCOPE_EARLY_START + V8_WORD_SZ) : v8_smi_value(words[at]);
	return got >= at * V8_WORD_SZ && v8_is_smi(start);
}

static bool read_identity(struct v8_memory *memory, const struct v8_object *shared,
			  struct identity *out)
{
	const struct v8_layout *layout = memory->layout;
	uint64_t name_or_scope = v8_word(shared, layout->shared.name_or_scope);
	struct v8_object object;

	if (v8_object_read_as(memory, name_or_scope, layout->types.scope_info, &object))
		return identity_in_scope(memory, &object, out);
	if (!v8_object_read(memory, v8_word(shared, FUNCTION_DATA), &object) ||
	    !v8_is_one_of(&object, layout->types.uncompiled_data) || !layout->uncompiled.start)
		return false;
	*out = (struct identity){ name_or_scope, v8_word(&object, layout->uncompiled.inferred_name),
				  v8_int32(&object, layout->uncompiled.start),
				  v8_int32(&object, layout->uncompiled.start + sizeof(int32_t)) };
	return true;
}

bool v8_shared_range(struct v8_isolate *isolate, const struct v8_shared *shared, int32_t *start,
		     int32_t *end)
{
	struct identity identity = { 0 };
	bool is_known = read_identity(&isolate->memory, &shared->object, &identity);

	*start = identity.start;
	*end = identity.end;
	return is_known && *start >= 0 && *start <= *end;
}

static int kind_of(const struct v8_layout *layout, const struct v8_shared *shared)
{
	return v8_uint16(&shared->object, layout->shared.flags) & FUNCTION_KIND_MASK;
}

char *v8_shared_name(struct v8_isolate *isolate, const struct v8_shared *shared, int32_t *start)
{
	struct v8_memory *memory = &isolate->memory;
	struct identity identity = { 0 };

	if (shared->ids.literal_id != TOP_LEVEL_LITERAL_ID &&
	    !read_identity(memory, &shared->object, &identity))
		return NULL;
	*start = MAX(identity.start, 0);
	/* These have no name of their own, and would pass for their class's constructor. */
	if (kind_of(memory->layout, shared) >= memory->layout->static_initializer_kind)
		return must_strdup("<static_initializer>");
	if (kind_of(memory->layout, shared) >= FIRST_CLASS_INITIALIZER_KIND)
		return must_strdup(FIELD_INITIALIZER_NAME);

	char *name = v8_optional_text(memory, identity.name, NAME_MAX_CNT);

	if (!name || name[0])
		return name;
	free(name);
	return v8_optional_text(memory, identity.inferred_name, NAME_MAX_CNT);
}

bool v8_shared_name_is_inferred(struct v8_isolate *isolate, const struct v8_shared *shared)
{
	struct v8_memory *memory = &isolate->memory;
	struct identity identity = { 0 };
	struct v8_object name;

	return kind_of(memory->layout, shared) < FIRST_CLASS_INITIALIZER_KIND &&
	       read_identity(memory, &shared->object, &identity) &&
	       (v8_is_smi(identity.name) ||
		(v8_string_open(memory, identity.name, &name) && !v8_string_length(&name)));
}

static const char *qualified_name(const struct v8_layout *layout, const struct v8_object *shared,
				  const char *name)
{
	/* The last data slot holds a builtin's id, but the template of a native binding. */
	bool is_v8s_own = v8_is_smi(v8_word(shared, layout->shared.name_or_scope - V8_WORD_SZ));

	for (size_t i = 0; is_v8s_own && i < ARRAY_SIZE(qualified_builtins); i++)
		if (text_equals(name, qualified_builtins[i].name) &&
		    v8_uint16(shared, layout->shared.length) == qualified_builtins[i].parameter_cnt)
			return qualified_builtins[i].full_name;
	return name;
}

char *v8_shared_builtin_name(struct v8_isolate *isolate, const struct v8_shared *shared)
{
	const struct v8_layout *layout = isolate->memory.layout;
	const struct v8_object *object = &shared->object;
	char *name = v8_optional_text(&isolate->memory,
				      v8_word(object, layout->shared.name_or_scope), NAME_MAX_CNT);

	if (!name)
		return NULL;

	/* Only a Wasm export has a script here, and its name is its index. */
	char *shown = shared->script ? must_format("wasm-function[%s]", name)
				     : must_strdup(qualified_name(layout, object, name));

	free(name);
	return shown;
}

bool v8_shared_is_class_constructor(const struct v8_layout *layout, const struct v8_shared *shared)
{
	int kind = kind_of(layout, shared);

	return kind >= FIRST_CLASS_CONSTRUCTOR_KIND && kind <= LAST_CLASS_CONSTRUCTOR_KIND;
}

bool v8_bytecode_behind(struct v8_memory *memory, uint64_t tagged, struct v8_object *out)
{
	const struct v8_layout *layout = memory->layout;

	for (int hop = 0; hop < BYTECODE_HOPS_MAX && v8_object_read(memory, tagged, out); hop++) {
		if (out->type == layout->types.code)
			tagged = v8_word(out, layout->code.data);
		else if (out->type == layout->types.interpreter_data)
			tagged = v8_word(out, INTERPRETER_DATA_BYTECODE);
		else
			return out->type == layout->types.bytecode_array;
	}
	return false;
}

bool v8_shared_bytecode(struct v8_isolate *isolate, const struct v8_shared *shared,
			struct v8_object *out)
{
	return v8_bytecode_behind(&isolate->memory, v8_word(&shared->object, FUNCTION_DATA), out);
}

bool v8_bytecode_positions(struct v8_isolate *isolate, const struct v8_object *bytecode,
			   v8_positions *out)
{
	struct v8_bytes table;

	if (!isolate->bytecode_positions ||
	    !v8_byte_array_read(&isolate->memory, v8_word(bytecode, isolate->bytecode_positions),
				&table))
		return false;

	bool is_valid = v8_positions_decode(&table, isolate->position_flag_bits,
					    v8_array_length(bytecode), out);

	free(table.items);
	return is_valid;
}
