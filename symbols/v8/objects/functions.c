#include "symbols/v8/objects/functions.h"

#include "symbols/v8/objects/inferred_name.h"

#define FUNCTIONS_BUDGET_SZ (3 * MIB)
#define BUILTINS_BUDGET_SZ (256 * KIB)

/* Keyed by an address that may be reused, so it is read again in each batch. */
struct builtin {
	struct v8_cache_entry entry;
	char *name;
	uint32_t read_batch;
};

struct v8_functions {
	struct v8_isolate *isolate;
	struct v8_scripts *scripts;
	struct v8_cache functions, builtins;
	struct v8_misses misses, position_misses;
};

static void release_function(void *entry)
{
	struct v8_function *function = entry;

	array_free(&function->positions);
	free(function->name);
	free(function);
}

static void release_builtin(void *entry)
{
	struct builtin *builtin = entry;

	free(builtin->name);
	free(builtin);
}

struct v8_functions *v8_functions_new(struct v8_isolate *isolate, struct v8_scripts *scripts)
{
	struct v8_functions *functions = must_calloc(1, sizeof(*functions));

	functions->isolate = isolate;
	functions->scripts = scripts;
	functions->functions =
		(struct v8_cache){ .budget_sz = FUNCTIONS_BUDGET_SZ, release_function };
	functions->builtins = (struct v8_cache){ .budget_sz = BUILTINS_BUDGET_SZ, release_builtin };
	return functions;
}

void v8_functions_free(struct v8_functions *functions)
{
	if (!functions)
		return;
	v8_cache_release(&functions->builtins);
	v8_cache_release(&functions->functions);
	free(functions);
}

void v8_functions_trim(struct v8_functions *functions)
{
	v8_cache_trim(&functions->builtins);
	v8_cache_trim(&functions->functions);
}

static bool locate_by_script(struct v8_functions *functions, const struct js_frame_ids *ids,
			     struct v8_shared *out)
{
	struct v8_script *script = v8_scripts_get(functions->scripts, ids->script_id, 0);
	struct v8_object object;

	return script && v8_scripts_locate(functions->scripts, script, &object) &&
	       v8_shared_of_script(functions->isolate, &object, ids->literal_id, out);
}

bool v8_functions_locate(struct v8_functions *functions, const struct js_frame_ids *ids,
			 struct v8_shared *out)
{
	return (v8_shared_read(functions->isolate, ids->shared, out) &&
		v8_same_function(&out->ids, ids)) ||
	       locate_by_script(functions, ids, out);
}

static void mend_name(struct v8_functions *functions, struct v8_script *script,
		      struct v8_function *function)
{
	char *inferred = function->name;
	char *lead = v8_scripts_text_before(functions->scripts, script, function->start,
					    INFERRED_LEAD_CNT);

	if (!lead)
		return;
	function->name = inferred_name_mend(inferred, lead);
	free(inferred);
	free(lead);
}

static struct v8_function *describe(struct v8_functions *functions, const struct v8_shared *shared)
{
	struct v8_function function = { .ids = shared->ids };
	struct v8_script *script =
		v8_scripts_get(functions->scripts, shared->ids.script_id, shared->script);

	if (!script)
		return NULL;
	function.name = v8_shared_name(functions->isolate, shared, &function.start);
	if (function.name && function.name[0] &&
	    v8_shared_name_is_inferred(functions->isolate, shared))
		mend_name(functions, script, &function);
	function.is_constructor =
		v8_shared_is_class_constructor(functions->isolate->memory.layout, shared);
	return function.name ? must_copy(&function, sizeof(function)) : NULL;
}

static struct v8_function *load(struct v8_functions *functions, const struct js_frame_ids *ids)
{
	struct v8_function *function = NULL;
	struct v8_shared shared;

	if (v8_shared_read(functions->isolate, ids->shared, &shared) &&
	    v8_same_function(&shared.ids, ids))
		function = describe(functions, &shared);
	/* What the hint led to may be an old copy, whose own pointers are stale. */
	if (!function && locate_by_script(functions, ids, &shared))
		function = describe(functions, &shared);
	return function;
}

struct v8_function *v8_functions_get(struct v8_functions *functions, const struct js_frame_ids *ids)
{
	uint64_t key = v8_pair_key(ids->script_id, ids->literal_id);
	struct v8_function *function = v8_cache_find(&functions->functions, key);
	uint32_t batch = functions->isolate->batch;

	if (function || !v8_may_try(&functions->misses, key, batch))
		return function;
	function = load(functions, ids);
	if (function)
		v8_cache_add(&functions->functions, &function->entry, key,
			     sizeof(*function) + strlen(function->name));
	else
		v8_note_miss(&functions->misses, key, batch);
	return function;
}

static bool load_positions(struct v8_functions *functions, struct v8_function *function)
{
	struct v8_isolate *isolate = functions->isolate;
	uint64_t key = function->entry.key;
	struct v8_shared shared;
	struct v8_object bytecode;

	if (!v8_may_try(&functions->position_misses, key, isolate->batch))
		return false;
	if (!v8_functions_locate(functions, &function->ids, &shared) ||
	    !v8_shared_bytecode(isolate, &shared, &bytecode) ||
	    !v8_bytecode_positions(isolate, &bytecode, &function->positions)) {
		function->ids.shared = 0;
		v8_note_miss(&functions->position_misses, key, isolate->batch);
		return false;
	}
	function->has_positions = true;
	v8_cache_charge(&functions->functions, &function->entry,
			function->positions.capacity * sizeof(*function->positions.items));
	return true;
}

int32_t v8_functions_position(struct v8_functions *functions, struct v8_function *function,
			      int32_t bytecode_offset)
{
	if (!function->has_positions && !load_positions(functions, function))
		return V8_NO_POSITION;

	int32_t in_script = v8_positions_find(&function->positions, bytecode_offset).in_script;

	return in_script == V8_NO_POSITION ? function->start : in_script;
}

static char *read_builtin_name(struct v8_functions *functions, uint64_t tagged)
{
	struct v8_isolate *isolate = functions->isolate;
	struct v8_shared shared;
	char *name = NULL;

	if (!v8_may_try(&functions->misses, tagged, isolate->batch))
		return NULL;
	if (v8_shared_read(isolate, tagged, &shared) && !v8_has_source(&shared.ids))
		name = v8_shared_builtin_name(isolate, &shared);
	if (!name)
		v8_note_miss(&functions->misses, tagged, isolate->batch);
	return name;
}

const char *v8_functions_builtin(struct v8_functions *functions, uint64_t shared)
{
	struct builtin *builtin = v8_cache_find(&functions->builtins, shared);
	uint32_t batch = functions->isolate->batch;
	char *name = builtin && builtin->read_batch == batch ? NULL
							     : read_builtin_name(functions, shared);

	/* A name that has been given out must last until the batch ends. */
	if (builtin)
		builtin->read_batch = batch;
	if (!name)
		return builtin ? builtin->name : NULL;
	if (builtin)
		v8_cache_remove(&functions->builtins, &builtin->entry);
	builtin = must_new(struct builtin, .name = name, .read_batch = batch);
	v8_cache_add(&functions->builtins, &builtin->entry, shared,
		     sizeof(*builtin) + strlen(name));
	return name;
}
