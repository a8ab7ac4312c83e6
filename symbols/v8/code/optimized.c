/* What the optimizing compilers record of their code: its function, positions and inlined calls. */
#include "symbols/v8/code/code.h"

#include "symbols/v8/code/call_sites.h"

#define WRAPPED_SHARED 8
#define INLINED_CALLS_MAX 4096

/* An element of the deoptimization data's InliningPositions. */
struct inlining_record {
	uint64_t position;
	int32_t literal; /* negative: the function inlined itself */
};

static bool read_owner(struct v8_isolate *isolate, const struct v8_array *deopt,
		       struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	uint64_t tagged = v8_array_get(memory, deopt, memory->layout->deopt.shared);
	struct v8_shared shared;

	if (!v8_shared_read(isolate, tagged, &shared) &&
	    !v8_shared_read(isolate, v8_word(&shared.object, WRAPPED_SHARED), &shared))
		return false;
	code->owner = shared.ids;
	code->has_owner = true;
	return v8_has_source(&shared.ids);
}

static bool add_inlined_call(struct v8_isolate *isolate, const struct v8_array *literals,
			     const struct inlining_record *record, struct v8_code *code)
{
	struct v8_shared callee = { .ids = code->owner };

	if (record->literal >= 0 &&
	    !v8_shared_read(isolate,
			    v8_array_get(&isolate->memory, literals, (size_t)record->literal),
			    &callee))
		return false;
	*array_push(&code->inlined_calls) =
		(struct v8_inlined_call){ callee.ids, v8_position_unpack(record->position) };
	return true;
}

static bool read_inlined_calls(struct v8_isolate *isolate, const struct v8_deopt_data *data,
			       struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_bytes records;

	if (!v8_byte_array_read(
		    memory, v8_array_get(memory, &data->fields, memory->layout->deopt.inlinings),
		    &records))
		return false;

	size_t cnt = records.sz / sizeof(struct inlining_record);
	bool is_valid =
		cnt <= INLINED_CALLS_MAX && records.sz % sizeof(struct inlining_record) == 0;

	for (size_t i = 0; is_valid && i < cnt; i++) {
		struct inlining_record record;

		memcpy(&record, records.items + i * sizeof(record), sizeof(record));
		is_valid = add_inlined_call(isolate, &data->literals, &record, code);
	}
	free(records.items);
	return is_valid;
}

static bool read_positions(struct v8_isolate *isolate, const struct v8_object *object,
			   struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_bytes table;

	if (!v8_byte_array_read(memory, v8_word(object, memory->layout->code.positions), &table))
		return false;

	bool is_valid = v8_positions_decode(&table, isolate->position_flag_bits,
					    code->end - code->start, &code->positions);

	free(table.items);
	code->has_positions = code->positions.cnt != 0;
	return is_valid;
}

bool v8_optimized_read(struct v8_isolate *isolate, const struct v8_object *object,
		       struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	const struct v8_layout *layout = memory->layout;
	struct v8_deopt_data data;

	if (!v8_array_open(memory, v8_word(object, layout->code.data), &data.fields) ||
	    !read_owner(isolate, &data.fields, code))
		return false;
	if (!isolate->bytecode_positions)
		return true;
	if (!v8_array_open(memory, v8_array_get(memory, &data.fields, layout->deopt.literals),
			   &data.literals) ||
	    !read_inlined_calls(isolate, &data, code) || !read_positions(isolate, object, code))
		return false;
	v8_call_sites_read(isolate, &data, code);
	/* If a GC has moved one of these tables meanwhile, the Code's pointers have changed. */
	return v8_code_is_unchanged(isolate, code);
}
