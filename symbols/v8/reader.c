/*
 * Joins the parts: a frame's ids lead to its function and script, and its pc or bytecode offset to
 * a position there. docs/internals/v8.md has the model and the limits.
 */
#include "symbols/v8/v8.h"

#include <errno.h>

#include "symbols/v8/code/call_sites.h"
#include "symbols/v8/code/code_cache.h"
#include "symbols/v8/layout/isolate.h"
#include "symbols/v8/objects/strings.h"
#include "symbols/v8/wasm/modules.h"

#define OPEN_ATTEMPTS 3
#define NESTED_EVALS_MAX 4

struct v8_reader {
	struct v8_isolate isolate;
	struct v8_scripts *scripts;
	struct v8_functions *functions;
	struct v8_code_cache *code;
	struct wasm_modules *wasm;
};

/* -EAGAIN if names cannot be read, and -ENODATA if only lines cannot. */
static int examine_once(struct v8_isolate *isolate, struct diag *d)
{
	int err = v8_isolate_survey(isolate, d) ?: v8_calibrate(isolate, d);

	if (!err && (!isolate->bytecode_positions || !isolate->code_header_map))
		return -ENODATA;
	return err;
}

/* A failure is final only if it repeats on an Isolate that is not starting or in a GC. */
static int examine(struct v8_isolate *isolate, struct diag *d)
{
	bool is_settled = true;
	int err = 0;

	for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
		err = examine_once(isolate, d);
		if (err != -EAGAIN && err != -ENODATA)
			return err;
		is_settled &= v8_isolate_is_settled(isolate);
	}
	if (err == -EAGAIN)
		return is_settled ? -ENOTSUP : -EAGAIN;
	return is_settled ? 0 : diag_fail(d, -EAGAIN, "V8 is starting or collecting garbage");
}

static void warn_of_limits(const struct v8_isolate *isolate, const struct warner *warner)
{
	const struct v8_layout *layout = isolate->memory.layout;
	int major = V8_MAJOR(layout->version), minor = V8_MINOR(layout->version);
	const char *lost = NULL;

	if (layout->version > V8_NEWEST_KNOWN)
		warner_say(warner, WARNING_NAMES,
			   "V8 %d.%d is newer than any that this loopscope knows; its names passed "
			   "the checks, but update loopscope if they look wrong",
			   major, minor);
	if (!isolate->bytecode_positions)
		lost = "position tables cannot be read, so executing lines and inlined functions";
	else if (!isolate->code_header_map)
		lost = "compiled code cannot be read, so its lines and inlined functions";
	else if (!v8_bytecode_sizes_known(&layout->bytecode_sizes))
		lost = "bytecode sizes were not found, so the lines of baseline code";
	else if (layout->version >= V8_FIRST_WITH_MAGLEV && !layout->translation_opcodes.cnt)
		lost = "deoptimization data cannot be read, so the exact lines of calls in Maglev "
		       "code";
	if (lost)
		warner_say(warner, WARNING_NAMES, "V8 %d.%d: %s are missing", major, minor, lost);
	if (!isolate->offsets.vm_state)
		warner_say(warner, WARNING_NAMES,
			   "V8 %d.%d: its state was not found, so garbage collection is recognised "
			   "by native frames alone",
			   major, minor);
}

int v8_reader_open(const struct v8_layout *layout, const struct process *process, uint64_t isolate,
		   const struct warner *warner, struct v8_reader **out, struct diag *d)
{
	struct v8_reader *reader = must_calloc(1, sizeof(*reader));

	reader->isolate.memory.process = process;
	reader->isolate.memory.layout = layout;
	reader->isolate.address = isolate;

	int err = examine(&reader->isolate, d);

	if (err) {
		free(reader);
		return err;
	}
	warn_of_limits(&reader->isolate, warner);
	reader->scripts = v8_scripts_new(&reader->isolate);
	reader->functions = v8_functions_new(&reader->isolate, reader->scripts);
	reader->code = v8_code_cache_new(&reader->isolate, reader->functions);
	reader->wasm = wasm_modules_new(&reader->isolate);
	*out = reader;
	return 0;
}

void v8_reader_free(struct v8_reader *reader)
{
	if (!reader)
		return;
	wasm_modules_free(reader->wasm);
	v8_code_cache_free(reader->code);
	v8_functions_free(reader->functions);
	v8_scripts_free(reader->scripts);
	free(reader);
}

struct v8_code_range v8_reader_microtasks_entry(const struct v8_reader *reader)
{
	return reader->isolate.microtasks_entry;
}

const struct v8_offsets *v8_reader_offsets(const struct v8_reader *reader)
{
	return &reader->isolate.offsets;
}

void v8_reader_begin_batch(struct v8_reader *reader)
{
	reader->isolate.batch++;
}

static void trim_caches(struct v8_reader *reader)
{
	v8_functions_trim(reader->functions);
	v8_scripts_trim(reader->scripts);
}

/* `in_script` may be V8_NO_POSITION. */
static bool fill_site(struct v8_reader *reader, struct v8_function *function, int32_t in_script,
		      struct js_site *out)
{
	struct v8_script *script = v8_scripts_get(reader->scripts, function->ids.script_id, 0);

	if (!script)
		return false;
	if (!function->defined_at.line)
		function->defined_at =
			v8_scripts_position(reader->scripts, script, function->start);

	const struct v8_place *place = v8_scripts_place(reader->scripts, script, in_script);

	*out = (struct js_site){
		.kind = JS_SITE_SCRIPT,
		.name = function->name,
		.url = script->url,
		.script_id = script->id,
		.at = place ? place->at : (struct position){ 0 },
		.defined_at = function->defined_at,
		.source_text = place ? place->text : NULL,
		.is_constructor = function->is_constructor,
	};
	return true;
}

static size_t name_scriptless(enum js_site_kind kind, const char *name, struct js_site *out)
{
	*out = (struct js_site){ .kind = kind, .name = name, .url = "", .script_id = V8_NO_SCRIPT };
	return name != NULL;
}

static size_t name_builtin(struct v8_reader *reader, uint64_t shared, struct js_site *out)
{
	return name_scriptless(JS_SITE_BUILTIN, v8_functions_builtin(reader->functions, shared),
			       out);
}

static size_t name_uncompiled(struct v8_reader *reader, const struct js_frame_ids *ids,
			      struct js_site *out)
{
	struct v8_function *function = v8_functions_get(reader->functions, ids);
	int32_t in_script = V8_NO_POSITION;

	if (function && ids->bytecode_offset >= 0)
		in_script =
			v8_functions_position(reader->functions, function, ids->bytecode_offset);
	else if (function && ids->bytecode_offset == V8_AT_START)
		in_script = function->start;
	return function && fill_site(reader, function, in_script, out);
}

/* Instructions that have no position, such as a prologue's, count as their function's start. */
static size_t name_in_code(struct v8_reader *reader, const struct js_frame_ids *ids,
			   int32_t in_script, struct js_site *out)
{
	if (!v8_has_source(ids))
		return name_builtin(reader, ids->shared, out);

	struct v8_function *function = v8_functions_get(reader->functions, ids);

	return function &&
	       fill_site(reader, function,
			 in_script == V8_NO_POSITION ? function->start : in_script, out);
}

static size_t name_call_site(struct v8_reader *reader, const struct v8_code *code,
			     const struct v8_call_site *site, struct js_site out[V8_INLINE_MAX])
{
	size_t cnt = 0, named = 0;

	for (size_t i = 0; i < site->frame_cnt; i++, cnt += named) {
		struct js_frame_ids ids = code->call_frames.items[site->first_frame + i];

		/* The stack check at a function's entry comes before its first bytecode. */
		if (!v8_has_source(&ids) || ids.bytecode_offset < 0)
			named = name_in_code(reader, &ids, V8_NO_POSITION, &out[cnt]);
		else
			named = name_uncompiled(reader, &ids, &out[cnt]);
	}
	return named ? cnt : 0;
}

static size_t name_by_positions(struct v8_reader *reader, const struct v8_code *code, uint64_t pc,
				struct js_site out[V8_INLINE_MAX])
{
	if (!code->has_positions)
		return name_uncompiled(reader, &code->owner, out);

	struct v8_position position =
		v8_positions_find(&code->positions, (int32_t)(pc - code->start));
	size_t cnt = 0;

	/* A call is numbered after the one that it lies in, which bounds the chain. */
	for (size_t below = code->inlined_calls.cnt; position.inlining != V8_NOT_INLINED;) {
		if ((size_t)position.inlining >= below)
			return name_uncompiled(reader, &code->owner, out);
		below = (size_t)position.inlining;

		const struct v8_inlined_call *call = &code->inlined_calls.items[below];

		if (cnt < V8_INLINE_MAX - 1)
			cnt += name_in_code(reader, &call->callee, position.in_script, &out[cnt]);
		position = call->in_caller;
	}
	return name_in_code(reader, &code->owner, position.in_script, &out[cnt]) ? cnt + 1 : 0;
}

/* The call is the instruction before a return address. */
static uint64_t executing_pc(const struct v8_frame *frame)
{
	return frame->is_return_address ? frame->pc - 1 : frame->pc;
}

static size_t name_compiled(struct v8_reader *reader, const struct v8_code *code,
			    const struct v8_frame *frame, struct js_site out[V8_INLINE_MAX])
{
	const struct v8_call_site *site =
		frame->is_return_address ? v8_call_site_at(code, frame->pc) : NULL;

	return site ? name_call_site(reader, code, site, out)
		    : name_by_positions(reader, code, executing_pc(frame), out);
}

static size_t name_by_pc(struct v8_reader *reader, const struct v8_frame *frame,
			 struct js_site out[V8_INLINE_MAX])
{
	uint64_t pc = executing_pc(frame);
	const char *in_wasm = wasm_modules_name(reader->wasm, pc);
	const struct v8_code *code = in_wasm ? NULL : v8_code_at(reader->code, pc);

	if (!in_wasm && !code && wasm_modules_discover(reader->wasm))
		in_wasm = wasm_modules_name(reader->wasm, pc);
	if (in_wasm)
		return name_scriptless(JS_SITE_WASM, in_wasm, out);
	if (code && code->kind == V8_CODE_REGEX)
		return name_scriptless(JS_SITE_REGEX, "", out);
	return code && code->has_owner ? name_compiled(reader, code, frame, out) : 0;
}

size_t v8_reader_name(struct v8_reader *reader, const struct v8_frame *frame,
		      struct js_site out[V8_INLINE_MAX])
{
	const struct js_frame_ids *ids = frame->ids;

	trim_caches(reader);
	if (!ids)
		return frame->pc ? name_by_pc(reader, frame, out) : 0;
	if (!v8_has_source(ids))
		return name_builtin(reader, ids->shared, out);

	const struct v8_code *code =
		frame->pc ? v8_code_of_function(reader->code, executing_pc(frame), ids) : NULL;

	return code ? name_compiled(reader, code, frame, out) : name_uncompiled(reader, ids, out);
}

/* The call of eval or Function that made this script. It may lie in evaluated code itself. */
static bool name_evaluator(struct v8_reader *reader, int32_t script_id, struct js_site *out)
{
	struct v8_script *script = v8_scripts_get(reader->scripts, script_id, 0);
	struct v8_function *caller =
		script && script->is_evaluated
			? v8_functions_get(reader->functions, &script->evaluator)
			: NULL;

	if (!caller)
		return false;
	/* Only a direct eval knows its position. The others have a bytecode's offset, negated. */
	if (script->eval_position > 0)
		return fill_site(reader, caller, script->eval_position, out);
	return fill_site(reader, caller,
			 v8_functions_position(reader->functions, caller, -script->eval_position),
			 out);
}

bool v8_reader_evaluator(struct v8_reader *reader, int32_t script_id, struct js_site *out)
{
	for (int depth = 0; depth < NESTED_EVALS_MAX && name_evaluator(reader, script_id, out);
	     depth++) {
		if (out->url[0])
			return true;
		script_id = out->script_id;
	}
	return false;
}

bool v8_reader_code_belongs_to(struct v8_reader *reader, uint64_t pc,
			       const struct js_frame_ids *ids)
{
	return pc && v8_has_source(ids) && v8_code_of_function(reader->code, pc, ids);
}

bool v8_reader_string(struct v8_reader *reader, const struct v8_string_copy *copy, char *out,
		      size_t out_sz)
{
	return v8_string_decode_copy(&reader->isolate.memory, copy, out, out_sz);
}

bool v8_reader_has_text(struct v8_reader *reader, const char *path, const char *text)
{
	return v8_scripts_have_text(reader->scripts, path, text);
}

char *v8_reader_map_url(struct v8_reader *reader, int32_t script_id)
{
	return v8_scripts_map_url(reader->scripts, script_id);
}

bool v8_reader_long_map_url(struct v8_reader *reader, int32_t script_id, uint64_t *address,
			    size_t *sz)
{
	return v8_scripts_long_map_url(reader->scripts, script_id, address, sz);
}
