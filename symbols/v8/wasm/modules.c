#include "symbols/v8/wasm/modules.h"

#include "symbols/v8/cache.h"
#include "symbols/v8/wasm/native_module.h"

#define MODULES_MAX 32
#define NAMED_CODES_MAX 4096
#define NEW_CODES_MAX (64 * KIB)
#define SCRIPTS_MAX (32 * KIB)
/* A script compiled in the background joins the list slightly out of id order. */
#define DISORDER_CNT 16
#define FOREIGN_ADDRESS 8

struct named_code {
	struct wasm_code code;
	size_t module;
	char *name;
};

struct known_module {
	struct native_module native;
	ARRAY_OF(struct wasm_code) new_codes; /* those that V8 has not sorted, as far as read */
};

struct wasm_modules {
	struct v8_isolate *isolate;
	struct known_module known[MODULES_MAX];
	size_t found_cnt; /* a new one takes the place of the oldest */
	int32_t newest_script_id;
	uint32_t discovery_batch;
	ARRAY_OF(struct named_code) named;
	struct v8_misses misses;
};

struct wasm_modules *wasm_modules_new(struct v8_isolate *isolate)
{
	struct wasm_modules *modules = must_calloc(1, sizeof(*modules));

	modules->isolate = isolate;
	modules->discovery_batch = UINT32_MAX;
	return modules;
}

static void forget_names(struct wasm_modules *modules)
{
	array_for_each(named, &modules->named)
		free(named->name);
	array_free(&modules->named);
}

void wasm_modules_free(struct wasm_modules *modules)
{
	if (!modules)
		return;
	forget_names(modules);
	for (size_t i = 0; i < MODULES_MAX; i++)
		array_free(&modules->known[i].new_codes);
	free(modules);
}

static bool add_module(struct wasm_modules *modules, const struct v8_object *script)
{
	struct v8_memory *memory = &modules->isolate->memory;
	struct native_module native;
	struct v8_object managed;

	if (!v8_object_read(memory, v8_word(script, memory->layout->script.eval_position),
			    &managed) ||
	    !native_module_open(memory->process, v8_word(&managed, FOREIGN_ADDRESS), &native))
		return false;
	for (size_t i = 0; i < MODULES_MAX; i++)
		if (modules->known[i].native.address == native.address &&
		    modules->known[i].native.binary.address == native.binary.address)
			return false;

	struct known_module *known = &modules->known[modules->found_cnt++ % MODULES_MAX];

	known->native = native;
	array_free(&known->new_codes);
	return true;
}

bool wasm_modules_discover(struct wasm_modules *modules)
{
	struct v8_isolate *isolate = modules->isolate;
	struct v8_memory *memory = &isolate->memory;
	int32_t newest_id = modules->newest_script_id;
	size_t old_cnt = 0, added_cnt = 0;
	struct v8_array list;
	bool is_whole = true;

	if (modules->discovery_batch == isolate->batch || !v8_isolate_scripts(isolate, &list))
		return false;
	modules->discovery_batch = isolate->batch;
	for (size_t i = 1;
	     i <= MIN(list.cnt, SCRIPTS_MAX) && old_cnt < DISORDER_CNT && added_cnt < MODULES_MAX;
	     i++) {
		uint64_t entry = v8_array_get(memory, &list, list.cnt - i);
		struct v8_object script;

		if (!v8_object_read_as(memory, entry, memory->layout->types.script, &script)) {
			is_whole &= !v8_is_pointer(entry);
			continue;
		}

		int32_t id = v8_smi(&script, memory->layout->script.id);

		newest_id = MAX(newest_id, id);
		if (id <= modules->newest_script_id)
			old_cnt++;
		else
			added_cnt += add_module(modules, &script);
	}
	/* What a collection has hidden is looked for again. */
	if (is_whole)
		modules->newest_script_id = newest_id;
	if (added_cnt) {
		forget_names(modules);
		modules->misses = (struct v8_misses){ 0 };
	}
	return added_cnt;
}

static bool covers(const struct wasm_code *code, uint64_t pc)
{
	return pc >= code->start && pc < code->end;
}

/* The list only grows until V8 empties it, so no entry is read twice. */
static uint64_t find_new_code(const struct process *process, struct known_module *module,
			      uint64_t pc)
{
	struct wasm_bytes list = native_module_new_codes(process, &module->native);
	size_t cnt = MIN(list.sz / V8_WORD_SZ, NEW_CODES_MAX);
	__auto_type codes = &module->new_codes;

	if (codes->cnt > cnt ||
	    (codes->cnt && codes->items[0].address != process_read_word(process, list.address)))
		array_free(codes);
	for (struct wasm_code code; codes->cnt < cnt;) {
		uint64_t address =
			process_read_word(process, list.address + codes->cnt * V8_WORD_SZ);

		if (!native_module_code(process, &module->native, address, &code))
			break;
		*array_push(codes) = code;
	}
	array_for_each(code, codes)
		if (covers(code, pc))
			return code->address;
	return 0;
}

static bool find_code(const struct process *process, struct known_module *module, uint64_t pc,
		      struct wasm_code *out)
{
	const struct native_module *native = &module->native;

	if (native_module_code(process, native, native_module_sorted_code(process, native, pc),
			       out) &&
	    covers(out, pc))
		return true;
	return native_module_code(process, native, find_new_code(process, module, pc), out) &&
	       covers(out, pc);
}

/* Code that a better tier has replaced is freed, and its place used again. */
static bool is_current(const struct wasm_modules *modules, const struct named_code *named)
{
	struct wasm_code now;

	if (!native_module_code(modules->isolate->memory.process,
				&modules->known[named->module].native, named->code.address, &now))
		return !v8_isolate_exists(modules->isolate);
	return now.start == named->code.start && now.index == named->code.index;
}

static const char *name_afresh(struct wasm_modules *modules, uint64_t pc)
{
	const struct process *process = modules->isolate->memory.process;

	for (size_t i = 0; i < MIN(modules->found_cnt, MODULES_MAX); i++) {
		struct named_code named = { .module = i };
		char name[WASM_NAME_SZ];

		if (!find_code(process, &modules->known[i], pc, &named.code))
			continue;
		if (named.code.index < 0)
			break;
		if (modules->named.cnt == NAMED_CODES_MAX)
			forget_names(modules);
		wasm_function_name(process, modules->known[i].native.binary,
				   (uint32_t)named.code.index, name);
		named.name = must_strdup(name);
		*array_push(&modules->named) = named;
		return named.name;
	}
	v8_note_miss(&modules->misses, pc, modules->isolate->batch);
	return NULL;
}

const char *wasm_modules_name(struct wasm_modules *modules, uint64_t pc)
{
	array_for_each(named, &modules->named) {
		if (!covers(&named->code, pc))
			continue;
		if (is_current(modules, named))
			return named->name;
		free(named->name);
		*named = modules->named.items[--modules->named.cnt];
		break;
	}
	if (!modules->found_cnt || !v8_may_try(&modules->misses, pc, modules->isolate->batch))
		return NULL;
	return name_afresh(modules, pc);
}
