#include "symbols/v8/code/code.h"

#include <unistd.h>

#define PAGE_SZ (4 * KIB)
#define CODE_MAX_SZ (8 * MIB)
/* A chunk's own header and a guard page may come before its first object. */
#define CHUNK_START_SZ (2 * (size_t)getpagesize() + PAGE_SZ)
#define INSTRUCTION_STREAM_CODE 8

/* Searches the pages of [low, high) from the top. */
static uint64_t last_header_in(const struct v8_isolate *isolate, uint64_t low, uint64_t high)
{
	uint64_t words[PAGE_SZ / V8_WORD_SZ];

	while (high > low) {
		uint64_t page = (high - 1) - (high - 1) % PAGE_SZ;
		size_t sz = process_read_some(isolate->memory.process, page, words, high - page);

		for (size_t i = sz / V8_WORD_SZ; i-- > 0;)
			if (words[i] == isolate->code_header_map)
				return page + i * V8_WORD_SZ;
		high = page;
	}
	return 0;
}

uint64_t v8_code_find_header(const struct v8_isolate *isolate, uint64_t pc)
{
	uint64_t chunk = pc - pc % V8_CODE_CHUNK_SZ;

	if (!isolate->code_header_map ||
	    !process_read(isolate->memory.process, pc, &(char){ 0 }, 1))
		return 0;

	uint64_t header = last_header_in(isolate, chunk, pc);

	while (!header && chunk && pc - chunk < CODE_MAX_SZ) {
		chunk -= V8_CODE_CHUNK_SZ;
		header = last_header_in(isolate, chunk, chunk + CHUNK_START_SZ);
	}
	return header;
}

/* Up to Node 19 the header is the Code itself; later, each points to the other. */
static bool read_code_object(struct v8_memory *memory, uint64_t header, struct v8_object *out)
{
	const struct v8_layout *layout = memory->layout;

	if (!layout->types.instruction_stream)
		return v8_object_read_as(memory, header + 1, layout->types.code, out) &&
		       out->address == header;
	return v8_object_read_as(
		       memory, process_read_word(memory->process, header + INSTRUCTION_STREAM_CODE),
		       layout->types.code, out) &&
	       v8_word(out, layout->code.stream) == header + 1 &&
	       v8_word(out, layout->code.start) == header + layout->code.header_sz;
}

static enum v8_code_kind kind_of(const struct v8_isolate *isolate, const struct v8_object *object)
{
	const struct v8_layout *layout = isolate->memory.layout;
	uint16_t kind = v8_uint16(object, layout->code.flags) & V8_CODE_KIND_MASK;

	if (kind > layout->code.baseline_kind)
		return kind == layout->code.baseline_kind + 1 ? V8_CODE_MAGLEV : V8_CODE_TURBOFAN;
	if (kind == layout->code.baseline_kind)
		return V8_CODE_BASELINE;
	return kind == isolate->regexp_kind ? V8_CODE_REGEX : V8_CODE_OTHER;
}

bool v8_code_load(struct v8_isolate *isolate, uint64_t header, uint64_t pc, struct v8_code *out)
{
	const struct v8_layout *layout = isolate->memory.layout;
	struct v8_object object;

	if (!read_code_object(&isolate->memory, header, &object))
		return false;

	uint64_t start = header + layout->code.header_sz;
	uint32_t sz = (uint32_t)v8_int32(&object, layout->code.size);

	if (sz > CODE_MAX_SZ || pc - start >= sz)
		return false;
	*out = (struct v8_code){
		.kind = kind_of(isolate, &object),
		.start = start,
		.end = start + sz,
		.object = object.address,
	};
	memcpy(out->fingerprint, object.bytes, sizeof(out->fingerprint));
	if (out->kind < V8_CODE_MAGLEV || v8_optimized_read(isolate, &object, out))
		return true;
	v8_code_release(out);
	return false;
}

static bool read_baseline_positions(struct v8_isolate *isolate, const struct v8_object *object,
				    const struct v8_object *bytecode, struct v8_code *code)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_baseline_tables tables = { 0 };
	bool is_valid = v8_byte_array_read(memory, v8_word(object, memory->layout->code.positions),
					   &tables.instruction_sizes) &&
			v8_bytecodes_read(memory, bytecode, &tables.bytecodes) &&
			v8_bytecode_positions(isolate, bytecode, &tables.by_bytecode) &&
			v8_positions_of_baseline(&tables, &memory->layout->bytecode_sizes,
						 code->end - code->start, &code->positions);

	array_free(&tables.by_bytecode);
	free(tables.bytecodes.items);
	free(tables.instruction_sizes.items);
	return is_valid;
}

bool v8_code_adopt(struct v8_isolate *isolate, struct v8_code *code, const struct v8_shared *shared)
{
	struct v8_memory *memory = &isolate->memory;
	struct v8_object object, bytecode, own_bytecode;

	if (!read_code_object(memory, code->start - memory->layout->code.header_sz, &object) ||
	    !v8_bytecode_behind(memory, v8_word(&object, memory->layout->code.data), &bytecode) ||
	    !v8_shared_bytecode(isolate, shared, &own_bytecode) ||
	    bytecode.address != own_bytecode.address)
		return false;
	code->owner = shared->ids;
	code->has_owner = true;
	code->has_positions = read_baseline_positions(isolate, &object, &bytecode, code);
	return true;
}

bool v8_code_is_unchanged(const struct v8_isolate *isolate, const struct v8_code *code)
{
	const struct v8_memory *memory = &isolate->memory;
	uint8_t fingerprint[V8_CODE_FINGERPRINT_SZ];
	struct {
		uint64_t map, code;
	} stream;

	if (!process_read(memory->process, code->object, fingerprint, sizeof(fingerprint)) ||
	    memcmp(fingerprint, code->fingerprint, sizeof(fingerprint)) != 0)
		return false;
	/* A dead Code may lie untouched while its instructions have been replaced. */
	return !memory->layout->types.instruction_stream ||
	       (process_read(memory->process, code->start - memory->layout->code.header_sz, &stream,
			     sizeof(stream)) &&
		stream.map == isolate->code_header_map && stream.code == code->object + 1);
}

size_t v8_code_tables_size(const struct v8_code *code)
{
	return code->positions.capacity * sizeof(*code->positions.items) +
	       code->inlined_calls.capacity * sizeof(*code->inlined_calls.items) +
	       code->call_sites.capacity * sizeof(*code->call_sites.items) +
	       code->call_frames.capacity * sizeof(*code->call_frames.items);
}

void v8_code_release(struct v8_code *code)
{
	array_free(&code->positions);
	array_free(&code->inlined_calls);
	array_free(&code->call_sites);
	array_free(&code->call_frames);
}
