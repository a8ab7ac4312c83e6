#include "symbols/v8/layout/isolate.h"

#include <errno.h>

#include "core/clock.h"
#include "symbols/v8/objects/read_cache.h"

/* The stack guard: the Isolate's own address, then its stack limits. */
#define STACK_GUARD 8
#define STACK_LIMIT_CNT 4
#define STACK_SEARCH_SZ (128 * KIB)
#define MAIN_STACK_GROWTH_SZ (8 * MIB)
/* The kernel maps nothing this close below the main thread's stack. */
#define MAIN_STACK_GAP_SZ (128 * MIB)

/* The roots and the builtins' tables lie in the first part of the Isolate. */
#define SURVEY_SZ (64 * KIB)
#define BUILTIN_ALIGNMENT 32
#define BUILTINS_MAX_SZ (16 * MIB)
#define BUILTINS_MIN_CNT 512
#define JS_ENTRY_INDEX_MAX 256
#define SCRIPT_LIST_PROBE_CNT 16
#define DEBUG_INFO_SCRIPT 24
#define STATE_IDLE 8

/* A reaction has the same size as the task that it turns into. */
#define REACTION_WORD_CNT 6
#define MAP_WORD_CNT 8
/* From here on, a microtask starts with the embedder's data, which used to end it. */
#define FIRST_WITH_LEADING_DATA V8_VERSION(12, 1)
#define WEAK_LISTS_AFTER_SCRIPTS_MAX 4
#define MICROTASK_AFTER_WEAK_LISTS 4
#define MICROTASK_ATTEMPTS 3

/*
 * The stack limit of the Isolate at `address`, if that lies in the given range; else 0. Interrupts
 * replace some of the limits for a moment, and their order differs between versions.
 */
static uint64_t stack_limit_of(const struct process *process, uint64_t address, uint64_t low,
			       uint64_t top)
{
	struct {
		uint64_t cage_base, isolate, limits[STACK_LIMIT_CNT];
	} guard;

	/* An empty list points at itself too. But a cage base is 0 or a multiple of 4 GB. */
	if (!process_read(process, address, &guard, sizeof(guard)) || guard.isolate != address ||
	    (uint32_t)guard.cage_base)
		return 0;
	for (size_t i = 0; i < STACK_LIMIT_CNT; i++)
		if (guard.limits[i] >= low && guard.limits[i] < top &&
		    guard.limits[i] - address > SURVEY_SZ)
			return guard.limits[i];
	return 0;
}

uint64_t v8_find_isolate(const struct process *process, struct v8_stack stack)
{
	uint64_t top = stack.top - stack.top % V8_WORD_SZ, found = 0;

	if (top <= stack.low)
		return 0;

	size_t cnt = MIN(top - stack.low, STACK_SEARCH_SZ) / V8_WORD_SZ;
	uint64_t *words = must_calloc(cnt + 1, V8_WORD_SZ);
	uint64_t lowest_limit = stack.low, lowest_slot = stack.low;

	/* Its limit, and words that point into it, then lie below its mapping. */
	if (stack.grows) {
		lowest_limit = saturating_sub(top, UINT32_MAX);
		lowest_slot = saturating_sub(stack.low, MAIN_STACK_GROWTH_SZ);
	}
	if (!process_read(process, top - cnt * V8_WORD_SZ, words, cnt * V8_WORD_SZ))
		cnt = 0;
	/* The main thread may also point to a worker's Isolate, whose stack is further away. */
	for (size_t i = cnt; i-- > 0;) {
		uint64_t word = words[i];

		if (word == found || !v8_is_pointer(word + 1) || word % V8_WORD_SZ ||
		    (word >= lowest_slot && word < stack.top))
			continue;

		uint64_t limit = stack_limit_of(process, word, lowest_limit, top);

		if (limit) {
			found = word;
			lowest_limit = limit + 1;
		}
		if (limit && top - limit < MAIN_STACK_GAP_SZ)
			break;
	}
	free(words);
	return found;
}

/* A copy of the Isolate's first words. */
struct isolate_words {
	uint64_t words[SURVEY_SZ / V8_WORD_SZ];
	size_t cnt;
	size_t builtins_start, builtins_end; /* of their entry addresses; their Code follows */
	size_t reaction_word_cnt, task_word_cnt; /* by their maps among the roots */
};

static size_t builtin_run_end(const struct isolate_words *survey, size_t start)
{
	size_t end = start;

	while (end < survey->cnt && survey->words[end] &&
	       survey->words[end] % BUILTIN_ALIGNMENT == 0 &&
	       survey->words[end] - survey->words[start] + BUILTINS_MAX_SZ < 2 * BUILTINS_MAX_SZ)
		end++;
	return end;
}

/*
 * The builtins' entry addresses are a long run of aligned addresses close together. So are those of
 * V8's runtime functions, where the compiler aligns them as much. Each call finds the next run.
 */
static bool find_next_run(struct isolate_words *survey)
{
	for (size_t start = survey->builtins_end; start < survey->cnt;) {
		size_t end = builtin_run_end(survey, start);

		if (end - start >= BUILTINS_MIN_CNT) {
			survey->builtins_start = start;
			survey->builtins_end = end;
			return true;
		}
		start = MAX(end, start + 1);
	}
	return false;
}

static bool read_js_entry(const struct v8_isolate *isolate, uint64_t address,
			  struct v8_offsets *out)
{
	uint8_t code[V8_JS_ENTRY_SZ];

	return process_read(isolate->memory.process, address, code, sizeof(code)) &&
	       v8_anchors_from_js_entry(code, out);
}

/* Three entries of one form come in a row: for calls, for constructors, and for microtasks. */
static void find_microtasks_entry(struct v8_isolate *isolate, const uint64_t entries[3])
{
	struct v8_offsets unused;

	if (read_js_entry(isolate, entries[1], &unused) &&
	    read_js_entry(isolate, entries[2], &unused) &&
	    entries[2] - entries[1] == entries[1] - entries[0] && entries[2] > entries[1])
		isolate->microtasks_entry =
			(struct v8_code_range){ entries[2], entries[2] - entries[1] };
}

static bool find_anchors(struct v8_isolate *isolate, const struct isolate_words *survey)
{
	const uint64_t *builtins = survey->words + survey->builtins_start;

	for (size_t i = 0; i < JS_ENTRY_INDEX_MAX; i++) {
		if (read_js_entry(isolate, builtins[i], &isolate->offsets)) {
			find_microtasks_entry(isolate, builtins + i);
			return true;
		}
	}
	return false;
}

static bool holds_scripts(struct v8_memory *memory, uint64_t tagged)
{
	struct v8_array list;
	struct v8_object script;

	if (!v8_weak_list_open(memory, tagged, &list))
		return false;
	for (size_t i = 0; i < SCRIPT_LIST_PROBE_CNT; i++)
		if (v8_object_read_as(memory, v8_array_get(memory, &list, i),
				      memory->layout->types.script, &script))
			return true;
	return false;
}

static void note_root_map(struct v8_isolate *isolate, struct isolate_words *survey,
			  const struct v8_object *map)
{
	const struct v8_layout *layout = isolate->memory.layout;
	uint16_t type = v8_uint16(map, V8_MAP_INSTANCE_TYPE);

	if (type == (layout->types.instruction_stream ?: layout->types.code))
		isolate->code_header_map = map->address + 1;
	else if (type == layout->values.reaction)
		survey->reaction_word_cnt = map->bytes[MAP_WORD_CNT];
	else if (type == layout->values.fulfil_task)
		survey->task_word_cnt = map->bytes[MAP_WORD_CNT];
}

static void search_roots(struct v8_isolate *isolate, struct isolate_words *survey)
{
	const struct v8_types *types = &isolate->memory.layout->types;

	/* There are over a thousand, and most lie side by side. */
	isolate->memory.recent = must_calloc(1, sizeof(struct read_cache));
	for (size_t i = 0; i < survey->builtins_start && !isolate->script_list; i++) {
		uint64_t word = survey->words[i];
		struct v8_object root;

		if (!v8_object_read(&isolate->memory, word, &root))
			continue;
		if (root.type == types->map)
			note_root_map(isolate, survey, &root);
		else if (root.type == types->weak_array_list &&
			 holds_scripts(&isolate->memory, word))
			isolate->script_list = (uint32_t)(i * V8_WORD_SZ);
	}
	free(isolate->memory.recent);
	isolate->memory.recent = NULL;
}

/* Checks the layout of Code on a builtin. The kind of regex code follows a builtin's. */
static bool check_code(struct v8_isolate *isolate, const struct isolate_words *survey)
{
	const struct v8_layout *layout = isolate->memory.layout;
	struct v8_object code;

	if (survey->builtins_end == survey->cnt || !layout->code.header_sz ||
	    !v8_object_read_as(&isolate->memory, survey->words[survey->builtins_end],
			       layout->types.code, &code))
		return false;

	uint16_t kind = v8_uint16(&code, layout->code.flags) & V8_CODE_KIND_MASK;
	uint64_t start = v8_word(&code, layout->code.start);

	isolate->regexp_kind = kind + 1;
	if (!kind || isolate->regexp_kind >= layout->code.baseline_kind)
		return false;
	return !layout->types.instruction_stream ||
	       (start % BUILTIN_ALIGNMENT == 0 &&
		process_read_word(isolate->memory.process, start) &&
		(uint32_t)v8_int32(&code, layout->code.size) - 1 < BUILTINS_MAX_SZ);
}

static uint64_t read_field(const struct v8_isolate *isolate, uint32_t offset)
{
	return process_read_word(isolate->memory.process, isolate->address + offset);
}

static uint16_t root_type(struct v8_isolate *isolate, uint32_t offset)
{
	struct v8_object root;

	v8_object_read(&isolate->memory, read_field(isolate, offset), &root);
	return root.type;
}

/*
 * After the scripts come one array, one or two weak lists, a root that is `undefined` and three
 * arrays; then the running microtask, or `undefined`. Returns its offset, or 0.
 */
static uint32_t find_current_microtask(struct v8_isolate *isolate)
{
	const struct v8_layout *layout = isolate->memory.layout;
	uint32_t offset = isolate->script_list + 2 * V8_WORD_SZ;

	for (int i = 0; i < WEAK_LISTS_AFTER_SCRIPTS_MAX &&
			root_type(isolate, offset) == layout->types.weak_array_list;
	     i++)
		offset += V8_WORD_SZ;
	offset += MICROTASK_AFTER_WEAK_LISTS * V8_WORD_SZ;
	if (root_type(isolate, offset - V8_WORD_SZ) == layout->types.oddball)
		return 0;
	/* A task may be moved or changed while it is read. */
	for (int attempt = 0; attempt < MICROTASK_ATTEMPTS; attempt++) {
		uint16_t type = root_type(isolate, offset);

		if (type == layout->types.oddball ||
		    (type >= layout->values.fulfil_task && type <= layout->values.thenable_task))
			return offset;
	}
	return 0;
}

/* Without V8's state, a collection could not be noticed. */
static void find_job_offsets(struct v8_isolate *isolate, const struct isolate_words *survey)
{
	const struct v8_layout *layout = isolate->memory.layout;
	const struct v8_value_layout *values = &layout->values;
	uint16_t lead_sz = layout->version >= FIRST_WITH_LEADING_DATA ? V8_WORD_SZ : 0;

	if (!v8_value_layout_is_whole(values) || !isolate->offsets.vm_state ||
	    survey->reaction_word_cnt != REACTION_WORD_CNT ||
	    survey->task_word_cnt != REACTION_WORD_CNT)
		return;
	isolate->offsets.job = (struct v8_job_offsets){
		.current_microtask = find_current_microtask(isolate),
		.task_handler = lead_sz + 3 * V8_WORD_SZ,
		.reaction_next = lead_sz + V8_WORD_SZ,
		.function_context = values->function_context,
		.oddball_type = layout->types.oddball,
		.await_context_type = values->first_context + V8_CONTEXT_AWAIT,
		.promise_type = values->promise,
		.reaction_type = values->reaction,
		.capability_type = values->capability,
		.fulfil_task_type = values->fulfil_task,
		.reject_task_type = values->reject_task,
		.thenable_task_type = values->thenable_task,
		.async_function_type = values->async_function,
		.async_generator_type = values->async_generator,
		.generator_request_type = values->generator_request,
	};
}

static struct v8_offsets offsets_of(const struct v8_layout *layout)
{
	return (struct v8_offsets){
		.fast_call_fp = layout->fast_call_fp,
		.fast_call_pc = layout->fast_call_pc,
		.function_shared = layout->function_shared,
		.shared_script = layout->shared.script,
		.shared_literal_id = layout->shared.literal_id,
		.script_id = layout->script.id,
		.debug_info_script = DEBUG_INFO_SCRIPT,
		.bytecode_data = layout->bytecode_data,
		.regexp_source = layout->regexp_source,
		.regexp_data_source = layout->regexp_data_source,
		.view_byte_length = layout->view_byte_length,
		.first_function_type = layout->types.first_function,
		.last_function_type = layout->types.last_function,
		.script_type = layout->types.script,
		.debug_info_type = layout->types.debug_info,
		.bytecode_array_type = layout->types.bytecode_array,
		.regexp_type = layout->regexp_source ? layout->types.regexp : 0,
		.regexp_data_type = layout->regexp_data_source ? layout->types.regexp_data : 0,
		.js_array_type = layout->types.js_array,
		.js_map_type = layout->types.js_map,
		.js_set_type = layout->types.js_set,
		.typed_array_type = layout->view_byte_length ? layout->types.typed_array : 0,
		.entry_frame = layout->frames.entry,
		.construct_entry_frame = layout->frames.construct_entry,
		.builtin_exit_frame = layout->frames.builtin_exit,
		.exit_padding_sz = layout->frames.exit_padding_sz,
	};
}

/* Returns what is missing, or NULL. */
static const char *take_survey(struct v8_isolate *isolate, struct isolate_words *survey)
{
	const struct v8_layout *layout = isolate->memory.layout;
	struct v8_offsets *offsets = &isolate->offsets;

	survey->cnt = process_read_some(isolate->memory.process, isolate->address, survey->words,
					sizeof(survey->words)) /
		      V8_WORD_SZ;
	*offsets = offsets_of(layout);
	isolate->script_list = 0;
	while (find_next_run(survey) && !find_anchors(isolate, survey))
		;
	if (!survey->builtins_end)
		return "table of builtins";
	if (!offsets->js_entry_sp || !offsets->fast_call_fp)
		return "JS entry code of a known form";
	offsets->vm_state = v8_vm_state_from_set_idle(layout->set_idle, offsets->js_entry_sp);
	search_roots(isolate, survey);
	if (!isolate->script_list)
		return "list of scripts";
	if (!check_code(isolate, survey))
		isolate->code_header_map = 0;
	find_job_offsets(isolate, survey);
	return NULL;
}

int v8_isolate_survey(struct v8_isolate *isolate, struct diag *d)
{
	if (!v8_isolate_exists(isolate))
		return diag_fail(d, -ESRCH,
				 "V8's Isolate cannot be read; its thread may have ended");

	struct isolate_words *survey = must_calloc(1, sizeof(*survey));
	const char *missing = take_survey(isolate, survey);
	int version = isolate->memory.layout->version;

	free(survey);
	if (missing)
		return diag_fail(d, -EAGAIN, "the Isolate of V8 %d.%d has no %s", V8_MAJOR(version),
				 V8_MINOR(version), missing);
	return 0;
}

bool v8_isolate_exists(const struct v8_isolate *isolate)
{
	return isolate->address && read_field(isolate, STACK_GUARD) == isolate->address;
}

bool v8_isolate_is_settled(const struct v8_isolate *isolate)
{
	const struct v8_offsets *offsets = &isolate->offsets;
	uint16_t state = offsets->vm_state ? (uint16_t)read_field(isolate, offsets->vm_state)
					   : V8_STATE_UNKNOWN;

	if (state == V8_STATE_GC || !offsets->js_entry_sp)
		return false;
	return state == STATE_IDLE || read_field(isolate, offsets->js_entry_sp);
}

bool v8_isolate_scripts(struct v8_isolate *isolate, struct v8_array *out)
{
	return v8_weak_list_open(&isolate->memory, read_field(isolate, isolate->script_list), out);
}
