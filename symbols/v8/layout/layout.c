#include "symbols/v8/layout/layout.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "bpf/arch/machine.h"
#include "core/text.h"

#define SYMBOL_PREFIX "v8dbg_"
#define FUNCTION_TYPE_CNT 16
/* A function that only passes the call on is no longer than this. */
#define FORWARDER_MAX_SZ 24

/*
 * Offsets that no symbol or code reveals. A row applies from its version up to the next row's. 0
 * stands for an offset that can be derived in those versions.
 */
static const struct version_rule {
	int since;
	uint16_t fast_call_fp; /* the pc follows it */
	uint16_t code_data; /* the position table follows it */
	uint16_t code_stream, code_start, code_flags, code_size;
	uint16_t safepoint_count_index;
	uint16_t static_initializer_kind;
	uint16_t exit_padding_sz;
} version_rules[] = {
	{ V8_VERSION(10, 1), 256, 16, 0, 0, 0, 0, 0, 25, 8 }, /* Node 18 */
	{ V8_VERSION(10, 7), 216, 16, 0, 0, 0, 0, 0, 25, 8 }, /* Node 19 */
	{ V8_VERSION(11, 3), 232, 16, 32, 40, 48, 56, 0, 25, 8 }, /* Node 20 */
	{ V8_VERSION(11, 8), 240, 8, 24, 32, 40, 44, 0, 25, 8 }, /* Node 21 */
	{ V8_VERSION(12, 4), 240, 8, 0, 0, 0, 0, 0, 25, 8 }, /* Node 22, 23 */
	{ V8_VERSION(13, 6), 0, 8, 0, 0, 0, 0, 1, 25, 8 }, /* Node 24, 25 */
	{ V8_VERSION(14, 6), 0, 8, 0, 0, 0, 0, 1, 26, 0 }, /* Node 26 */
};

/* The layout, and the symbols that only serve to work out other fields. */
struct layout_draft {
	struct v8_layout layout;
	uint16_t tagged_sz, function_type;
	uint16_t script_line_ends, script_lazy_positions;
	const struct elf_file *elf;
};

enum need {
	OPTIONAL,
	REQUIRED,
};

#define AT(field) offsetof(struct layout_draft, field)

/* Names match by prefix, since the type that ends them keeps changing. */
static const struct {
	const char *prefix;
	size_t at;
	enum need need;
} symbols[] = {
	{ "TaggedSize", AT(tagged_sz), REQUIRED },
	{ "type_Map__", AT(layout.types.map), REQUIRED },
	{ "type_Oddball__", AT(layout.types.oddball), REQUIRED },
	{ "type_JSFunction__", AT(function_type), REQUIRED },
	{ "FirstJSFunctionType", AT(layout.types.first_function), OPTIONAL },
	{ "LastJSFunctionType", AT(layout.types.last_function), OPTIONAL },
	{ "type_SharedFunctionInfo__", AT(layout.types.shared), REQUIRED },
	{ "type_ScopeInfo__", AT(layout.types.scope_info), REQUIRED },
	{ "type_Script__", AT(layout.types.script), REQUIRED },
	{ "type_DebugInfo__", AT(layout.types.debug_info), OPTIONAL },
	{ "type_BytecodeArray__", AT(layout.types.bytecode_array), REQUIRED },
	{ "type_InterpreterData__", AT(layout.types.interpreter_data), OPTIONAL },
	{ "type_Code__", AT(layout.types.code), OPTIONAL },
	{ "type_InstructionStream__", AT(layout.types.instruction_stream), OPTIONAL },
	{ "type_JSRegExp__", AT(layout.types.regexp), OPTIONAL },
	{ "type_IrRegExpData__", AT(layout.types.regexp_data), OPTIONAL },
	{ "type_JSArray__", AT(layout.types.js_array), OPTIONAL },
	{ "type_JSMap__", AT(layout.types.js_map), OPTIONAL },
	{ "type_JSSet__", AT(layout.types.js_set), OPTIONAL },
	{ "type_JSTypedArray__", AT(layout.types.typed_array), OPTIONAL },
	{ "type_WeakArrayList__", AT(layout.types.weak_array_list), REQUIRED },
	{ "type_FixedArray__", AT(layout.types.arrays[0]), REQUIRED },
	{ "type_WeakFixedArray__", AT(layout.types.arrays[1]), REQUIRED },
	{ "type_ProtectedFixedArray__", AT(layout.types.arrays[2]), OPTIONAL },
	{ "type_TrustedFixedArray__", AT(layout.types.arrays[3]), OPTIONAL },
	{ "type_TrustedWeakFixedArray__", AT(layout.types.arrays[4]), OPTIONAL },
	{ "type_ByteArray__", AT(layout.types.byte_arrays[0]), OPTIONAL },
	{ "type_TrustedByteArray__", AT(layout.types.byte_arrays[1]), OPTIONAL },
	{ "type_UncompiledDataWithPreparseData__", AT(layout.types.uncompiled_data[0]), OPTIONAL },
	{ "type_UncompiledDataWithPreparseDataA", AT(layout.types.uncompiled_data[1]), OPTIONAL },
	{ "type_UncompiledDataWithoutPreparseData_", AT(layout.types.uncompiled_data[2]),
	  OPTIONAL },
	{ "type_UncompiledDataWithoutPreparseDataW", AT(layout.types.uncompiled_data[3]),
	  OPTIONAL },
	{ "frametype_EntryFrame", AT(layout.frames.entry), REQUIRED },
	{ "frametype_ConstructEntryFrame", AT(layout.frames.construct_entry), REQUIRED },
	{ "frametype_BuiltinExitFrame", AT(layout.frames.builtin_exit), REQUIRED },
	{ "scopeinfo_idx_first_vars", AT(layout.scope_first_variable), REQUIRED },
	{ "class_JSFunction__shared__", AT(layout.function_shared), REQUIRED },
	{ "class_BytecodeArray__data__", AT(layout.bytecode_data), REQUIRED },
	{ "class_JSRegExp__source__", AT(layout.regexp_source), OPTIONAL },
	{ "class_RegExpData__source__", AT(layout.regexp_data_source), OPTIONAL },
	{ "class_JSArrayBufferView__byte_length__", AT(layout.view_byte_length), OPTIONAL },
	{ "class_SharedFunctionInfo__name_or_scope", AT(layout.shared.name_or_scope), REQUIRED },
	{ "class_SharedFunctionInfo__script_", AT(layout.shared.script), REQUIRED },
	{ "class_SharedFunctionInfo__length__", AT(layout.shared.length), REQUIRED },
	{ "class_SharedFunctionInfo__flags__", AT(layout.shared.flags), REQUIRED },
	{ "class_UncompiledData__inferred_name__", AT(layout.uncompiled.inferred_name), OPTIONAL },
	{ "class_UncompiledData__start_position__", AT(layout.uncompiled.start), OPTIONAL },
	{ "class_Script__source__", AT(layout.script.source), REQUIRED },
	{ "class_Script__name__", AT(layout.script.name), REQUIRED },
	{ "class_Script__line_ends__", AT(script_line_ends), REQUIRED },
	{ "class_Script__eval_from_position__", AT(layout.script.eval_position), REQUIRED },
	{ "class_Script__compiled_lazy_function_positions__", AT(script_lazy_positions), OPTIONAL },
	{ "class_Code__deoptimization_data__", AT(layout.code.data), OPTIONAL },
	{ "class_Code__instruction_stream__", AT(layout.code.stream), OPTIONAL },
	{ "class_Code__instruction_start__", AT(layout.code.start), OPTIONAL },
	{ "class_Code__instruction_size__", AT(layout.code.size), OPTIONAL },
	{ "class_Code__flags__", AT(layout.code.flags), OPTIONAL },
	{ "class_InstructionStream__instruction_start__", AT(layout.code.header_sz), OPTIONAL },
	{ "CodeKindBaseline", AT(layout.code.baseline_kind), OPTIONAL },
	{ "DeoptimizationDataLiteralArrayIndex", AT(layout.deopt.literals), OPTIONAL },
	{ "DeoptimizationDataSharedFunctionInfo", AT(layout.deopt.shared), OPTIONAL },
	{ "DeoptimizationDataWrappedSharedFunctionInfo", AT(layout.deopt.shared), OPTIONAL },
	{ "DeoptimizationDataInliningPositionsIndex", AT(layout.deopt.inlinings), OPTIONAL },
};

static uint16_t *field_at(struct layout_draft *draft, size_t at)
{
	return (uint16_t *)((char *)draft + at);
}

static void take_symbol(void *context, const struct elf_symbol *symbol)
{
	struct layout_draft *draft = context;
	const char *name = symbol->name + strlen(SYMBOL_PREFIX);

	if (text_equals(name, "TaggedSizeLog2"))
		return;
	v8_value_layout_take(&draft->layout.values, draft->elf, name, symbol->address);
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		bool is_offset = symbols[i].prefix[0] == 'c';
		int32_t value;

		if (text_starts_with(name, symbols[i].prefix) &&
		    elf_file_read(draft->elf, symbol->address, &value, sizeof(value)) &&
		    value > 0 && value <= (is_offset ? V8_FIELDS_SZ - (int)WORD_SZ : UINT16_MAX))
			*field_at(draft, symbols[i].at) = (uint16_t)value;
	}
}

static int read_version_part(struct elf_file *elf, const char *name)
{
	struct elf_symbol symbol;
	uint8_t low_byte;

	return elf_file_find_exported(elf, name, &symbol) &&
			       elf_file_read(elf, symbol.address, &low_byte, sizeof(low_byte))
		       ? low_byte
		       : 0;
}

static void apply_version_rule(struct v8_layout *layout)
{
	const struct version_rule *rule = version_rules;

	while (rule + 1 < version_rules + ARRAY_SIZE(version_rules) &&
	       rule[1].since <= layout->version)
		rule++;
	layout->fast_call_fp = rule->fast_call_fp;
	layout->fast_call_pc = rule->fast_call_fp ? rule->fast_call_fp + WORD_SZ : 0;
	layout->code.data = rule->code_data;
	layout->code.stream = rule->code_stream;
	layout->code.start = rule->code_start;
	layout->code.flags = rule->code_flags;
	layout->code.size = rule->code_size;
	layout->code.safepoint_count_index = rule->safepoint_count_index;
	layout->static_initializer_kind = rule->static_initializer_kind;
	layout->frames.exit_padding_sz = MAX(rule->exit_padding_sz, EXIT_FRAME_PADDING_MIN_SZ);
	/* Only Node 18 has no symbols for these. */
	layout->deopt.literals = 2;
	layout->deopt.shared = 6;
	layout->deopt.inlinings = 7;
}

/* Fields that have no symbol keep their place beside one that has. */
static void place_neighbours(struct layout_draft *draft)
{
	struct v8_layout *layout = &draft->layout;

	if (!layout->types.first_function) {
		layout->types.first_function = draft->function_type;
		layout->types.last_function = draft->function_type + FUNCTION_TYPE_CNT - 1;
	}
	layout->shared.literal_id = layout->shared.flags + sizeof(uint32_t);
	layout->script.line_offset = layout->script.name + WORD_SZ;
	layout->script.column_offset = layout->script.line_offset + WORD_SZ;
	layout->script.id = draft->script_line_ends + WORD_SZ;
	layout->script.eval_caller = layout->script.eval_position - WORD_SZ;
	layout->script.functions = layout->script.eval_position + WORD_SZ;
	/* The flags lie between. */
	layout->script.source_url =
		MAX(layout->script.functions, draft->script_lazy_positions) + 2 * WORD_SZ;
	layout->script.map_url = layout->script.source_url + WORD_SZ;
	layout->code.positions = layout->code.data + WORD_SZ;
	/* Without InstructionStreams, the instructions follow the Code object's own fields. */
	if (!layout->types.instruction_stream)
		layout->code.header_sz = layout->code.start;
}

/* The public function is exported by every build, and jumps to the internal one. */
static void read_set_idle(struct elf_file *elf, uint8_t code[V8_SET_IDLE_SZ])
{
	struct elf_symbol symbol;
	uint64_t internal;

	if ((elf_file_find_exported(elf, "_ZN2v88internal7Isolate7SetIdleEb", &symbol) ||
	     elf_file_find_exported(elf, "_ZN2v87Isolate7SetIdleEb", &symbol)) &&
	    elf_file_read(elf, symbol.address, code, V8_SET_IDLE_SZ) &&
	    symbol.sz <= FORWARDER_MAX_SZ &&
	    code_ends_in_jump((struct machine_code){ code, symbol.sz, symbol.address }, &internal))
		elf_file_read(elf, internal, code, V8_SET_IDLE_SZ);
}

static int check_symbols(struct layout_draft *draft, const char *path, struct diag *d)
{
	/* First, since such a build may well lack other symbols. */
	if (draft->tagged_sz && draft->tagged_sz != WORD_SZ)
		return diag_fail(
			d, -ENOTSUP,
			"%s was built with V8's pointer compression, which is not supported", path);
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (symbols[i].need == REQUIRED && !*field_at(draft, symbols[i].at))
			return diag_fail(d, -ENOTSUP,
					 "%s does not describe V8's objects: it has no usable "
					 "symbol " SYMBOL_PREFIX "%s",
					 path, symbols[i].prefix);
	return 0;
}

int v8_layout_derive(const struct module *v8_module, struct v8_layout **out, struct diag *d)
{
	struct elf_file *elf = v8_module->elf;

	if (!elf)
		return diag_fail(d, -ENOENT, "cannot open %s, which holds V8", v8_module->path);

	int major = read_version_part(elf, "_ZN2v88internal7Version6major_E");
	int minor = read_version_part(elf, "_ZN2v88internal7Version6minor_E");
	struct layout_draft draft = { .layout.version = V8_VERSION(major, minor), .elf = elf };

	if (!major)
		return diag_fail(d, -ENOTSUP, "%s does not state a V8 version", v8_module->path);
	if (draft.layout.version < version_rules[0].since)
		return diag_fail(
			d, -ENOTSUP,
			"V8 %d.%d is too old for its frames to be read; that takes Node 18 "
			"or later",
			major, minor);
	apply_version_rule(&draft.layout);
	elf_file_each(elf, ELF_DYNSYM_ONLY, SYMBOL_PREFIX, take_symbol, &draft);

	int err = check_symbols(&draft, v8_module->path, d);

	if (err)
		return err;
	place_neighbours(&draft);
	read_set_idle(elf, draft.layout.set_idle);
	v8_bytecode_sizes_find(elf, &draft.layout.bytecode_sizes);
	if (draft.layout.version >= V8_FIRST_WITH_MAGLEV)
		v8_translation_opcodes_find(elf, &draft.layout.translation_opcodes);
	*out = must_copy(&draft.layout, sizeof(draft.layout));
	return 0;
}

void v8_layout_free(struct v8_layout *layout)
{
	free(layout);
}
