/*
 * The layout of V8's objects, read from its binary, mostly through the v8dbg_ symbols. Offsets are
 * bytes from an object's untagged address. isolate.h has those that need a live Isolate.
 */
#pragma once

#include "symbols/arch/decoder.h"
#include "symbols/v8/code/translations.h"
#include "symbols/v8/layout/bytecode_sizes.h"
#include "symbols/v8/layout/value_layout.h"
#include "symbols/v8/v8.h"

#define V8_VERSION(major, minor) ((major)*100 + (minor))
#define V8_MAJOR(version) ((version) / 100)
#define V8_MINOR(version) ((version) % 100)
#define V8_NEWEST_KNOWN V8_VERSION(14, 6)
#define V8_FIRST_WITH_MAGLEV V8_VERSION(11, 8)

/* Every field that is read lies within this many bytes of its object's start. */
#define V8_FIELDS_SZ 160

/* Instance types; 0 where this build has no such type. */
struct v8_types {
	uint16_t map, oddball;
	uint16_t first_function, last_function;
	uint16_t shared, scope_info, script, debug_info;
	uint16_t bytecode_array, interpreter_data;
	uint16_t code, instruction_stream;
	uint16_t regexp, regexp_data;
	uint16_t js_array, js_map, js_set, typed_array;
	uint16_t weak_array_list;
	uint16_t arrays[5]; /* of tagged words: plain, weak, trusted and so on */
	uint16_t byte_arrays[2];
	uint16_t uncompiled_data[4];
};

struct v8_layout {
	int version;
	struct v8_types types;
	struct {
		uint16_t entry, construct_entry, builtin_exit;
		uint16_t exit_padding_sz;
	} frames;
	uint16_t function_shared;
	uint16_t bytecode_data;
	uint16_t regexp_source, regexp_data_source;
	uint16_t view_byte_length;
	uint16_t scope_first_variable; /* an index of words */
	uint16_t static_initializer_kind; /* the first kind of function that is one */
	struct {
		uint16_t name_or_scope, script, length, flags, literal_id;
	} shared;
	struct {
		uint16_t inferred_name, start;
	} uncompiled;
	struct {
		uint16_t source, name, line_offset, column_offset, id, functions;
		uint16_t source_url, map_url;
		uint16_t eval_caller;
		uint16_t eval_position; /* a Wasm module's script has its compiled code here */
	} script;
	struct {
		uint16_t data; /* deoptimization data, or the bytecode of baseline code */
		uint16_t positions, stream, start, size, flags;
		uint16_t header_sz; /* of the object in front of the instructions */
		uint16_t baseline_kind; /* Maglev and Turbofan follow it */
		uint16_t safepoint_count_index; /* in the header of Maglev's table of calls */
	} code;
	struct {
		uint16_t literals, shared, inlinings;
	} deopt; /* indexes of elements */

	/* In the Isolate, for a V8 whose JS entry code does not name them; else 0. */
	uint16_t fast_call_fp, fast_call_pc;
	/* The machine code of Isolate::SetIdle, which names the VM state's offset. */
	uint8_t set_idle[V8_SET_IDLE_SZ];
	struct v8_value_layout values;
	struct v8_bytecode_sizes bytecode_sizes;
	struct v8_translation_opcodes translation_opcodes;
};
