/*
 * Type numbers change even within a Node major, so each comes from a v8dbg_ symbol, or from its
 * place beside a type that has one. Checked on V8 10.1 to 14.6.
 */
#include "symbols/v8/census/kinds.h"

#include <errno.h>

#include "core/text.h"

#define SYMBOL_PREFIX "v8dbg_"
#define STRING_TYPE_CNT 128
#define STRING_SHAPE_MASK 7
#define STRING_ONE_BYTE 8
#define NATIVE_CONTEXT_INDEX 7
#define PROPERTY_LENGTH_MASK 1023
#define FEEDBACK_KINDS_PER_INT 6
/* V8 allows no object to be larger. */
#define OBJECT_MAX_SZ (UINT64_C(1) << 31)

enum symbol {
	FIXED_ARRAY,
	BYTE_ARRAY,
	DOUBLE_ARRAY,
	PROPERTY_ARRAY,
	FIRST_CONTEXT,
	LAST_CONTEXT,
	WEAK_FIXED_ARRAY,
	DESCRIPTOR_ARRAY,
	DESCRIPTOR_HEADER,
	FEEDBACK_VECTOR,
	HEAP_NUMBER,
	PROXY,
	ASYNC_FUNCTION,
	FUNCTION_CONTEXT,
	FUNCTION_PROTOTYPE,
	BUFFER_LENGTH,
	BUFFER_CONTENTS,
	VIEW_OFFSET,
	SYMBOL_CNT
};

static const char *const needed_symbols[SYMBOL_CNT] = {
	[FIXED_ARRAY] = "type_FixedArray__",
	[BYTE_ARRAY] = "type_ByteArray__",
	[DOUBLE_ARRAY] = "type_FixedDoubleArray__",
	[PROPERTY_ARRAY] = "type_PropertyArray__",
	[FIRST_CONTEXT] = "FirstContextType",
	[LAST_CONTEXT] = "LastContextType",
	[WEAK_FIXED_ARRAY] = "type_WeakFixedArray__",
	[DESCRIPTOR_ARRAY] = "type_DescriptorArray__",
	[DESCRIPTOR_HEADER] = "class_DescriptorArray__header_size__",
	[FEEDBACK_VECTOR] = "type_FeedbackVector__",
	[HEAP_NUMBER] = "type_HeapNumber__",
	[PROXY] = "type_JSProxy__",
	[ASYNC_FUNCTION] = "type_JSAsyncFunctionObject__",
	[FUNCTION_CONTEXT] = "class_JSFunction__context__",
	[FUNCTION_PROTOTYPE] = "class_JSFunction__prototype_or_initial_map__",
	[BUFFER_LENGTH] = "class_JSArrayBuffer__byte_length__",
	[BUFFER_CONTENTS] = "class_JSArrayBuffer__backing_store__",
	[VIEW_OFFSET] = "class_JSArrayBufferView__byte_offset__",
};

#define WORDS_AFTER(header_sz) LENGTH_USUAL, header_sz, V8_WORD_SZ

/* A build may lack any of these. */
static const struct {
	const char *symbol;
	struct v8_type_rule rule;
} named_types[] = {
	{ "type_ArrayList__", { KIND_INTERNAL, WORDS_AFTER(24) } },
	{ "type_ByteArray__", { KIND_RAW_STORE, LENGTH_USUAL, 16, 1 } },
	{ "type_ClosureFeedbackCellArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_EmbedderDataArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_FixedDoubleArray__", { KIND_RAW_STORE, WORDS_AFTER(16) } },
	{ "type_FreeSpace__", { KIND_FREE, LENGTH_USUAL, 0, 1 } },
	{ "type_HeapNumber__", { .kind = KIND_NUMBER } },
	{ "type_JSArray__", { .kind = KIND_ARRAY } },
	{ "type_JSArrayBuffer__", { .kind = KIND_BUFFER } },
	{ "type_JSBoundFunction__", { .kind = KIND_BOUND_FUNCTION } },
	{ "type_JSDataView__", { .kind = KIND_BUFFER_VIEW } },
	{ "type_JSGlobalObject__", { .kind = KIND_GLOBAL } },
	{ "type_JSMap__", { .kind = KIND_MAP } },
	{ "type_JSPromise__", { .kind = KIND_PROMISE } },
	{ "type_JSProxy__", { .kind = KIND_PROXY } },
	{ "type_JSSet__", { .kind = KIND_SET } },
	{ "type_JSTypedArray__", { .kind = KIND_BUFFER_VIEW } },
	{ "type_JSWeakMap__", { .kind = KIND_WEAK_MAP } },
	{ "type_JSWeakRef__", { .kind = KIND_WEAK_REF } },
	{ "type_JSWeakSet__", { .kind = KIND_WEAK_MAP } },
	{ "type_ObjectBoilerplateDescription__", { KIND_INTERNAL, WORDS_AFTER(32) } },
	{ "type_PreparseData__", { KIND_INTERNAL, LENGTH_OF_PREPARSE_DATA, 16, 1 } },
	{ "type_PromiseReaction__", { .kind = KIND_REACTION } },
	{ "type_PropertyArray__", { KIND_STORE, LENGTH_OF_PROPERTIES, 16, V8_WORD_SZ } },
	{ "type_PropertyCell__", { .kind = KIND_PROPERTY_CELL } },
	{ "type_ProtectedFixedArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_ProtectedWeakFixedArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_RegExpMatchInfo__", { KIND_INTERNAL, WORDS_AFTER(40) } },
	{ "type_ScriptContextTable__", { KIND_INTERNAL, WORDS_AFTER(32) } },
	{ "type_SloppyArgumentsElements__", { KIND_STORE, WORDS_AFTER(32) } },
	{ "type_SourceTextModule__", { .kind = KIND_MODULE } },
	{ "type_Symbol__", { .kind = KIND_SYMBOL } },
	{ "type_TrustedByteArray__", { KIND_INTERNAL, LENGTH_USUAL, 16, 1 } },
	{ "type_TrustedFixedArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_TrustedWeakFixedArray__", { KIND_INTERNAL, WORDS_AFTER(16) } },
	{ "type_WeakArrayList__", { KIND_INTERNAL, WORDS_AFTER(24) } },
	{ "type_WeakCell__", { .kind = KIND_WEAK_CELL } },
};

struct kinds_draft {
	const struct elf_file *elf;
	uint16_t needed[SYMBOL_CNT];
	uint16_t named[ARRAY_SIZE(named_types)];
};

static void take_symbol(void *context, const struct elf_symbol *symbol)
{
	struct kinds_draft *draft = context;
	const char *name = symbol->name + strlen(SYMBOL_PREFIX);
	uint16_t *needed = NULL, *named = NULL;
	int32_t value;

	for (size_t i = 0; i < SYMBOL_CNT; i++)
		if (text_starts_with(name, needed_symbols[i]))
			needed = &draft->needed[i];
	for (size_t i = 0; i < ARRAY_SIZE(named_types); i++)
		if (text_starts_with(name, named_types[i].symbol))
			named = &draft->named[i];
	if ((!needed && !named) ||
	    !elf_file_read(draft->elf, symbol->address, &value, sizeof(value)) || value <= 0 ||
	    value >= (name[0] == 'c' ? V8_FIELDS_SZ : V8_TYPE_CNT))
		return;
	if (needed)
		*needed = (uint16_t)value;
	if (named)
		*named = (uint16_t)value;
}

static void set_range(struct v8_kinds *kinds, int first, int last, struct v8_type_rule rule)
{
	for (int type = MAX(first, 0); type <= MIN(last, V8_TYPE_CNT - 1); type++)
		kinds->rules[type] = rule;
}

#define SET_RANGE(first, last, ...) \
	set_range(kinds, first, last, (struct v8_type_rule){ .kind = __VA_ARGS__ })
#define SET(type, ...) SET_RANGE(type, type, __VA_ARGS__)

static void set_strings(struct v8_kinds *kinds)
{
	static const uint8_t by_shape[STRING_SHAPE_MASK + 1] = {
		KIND_STRING, KIND_CONCATENATION, KIND_EXTERNAL_STRING, KIND_SLICE,
		0,	     KIND_THIN_STRING,
	};

	for (int type = 0; type < STRING_TYPE_CNT; type++)
		SET(type, by_shape[type & STRING_SHAPE_MASK], LENGTH_USUAL, 16,
		    type & STRING_ONE_BYTE ? 1 : 2);
}

static void set_neighbours(struct v8_kinds *kinds, const struct v8_layout *layout,
			   const uint16_t *needed)
{
	int feedback = needed[FEEDBACK_VECTOR], major = V8_MAJOR(layout->version);

	SET_RANGE(needed[PROXY], V8_TYPE_CNT - 1, KIND_OBJECT);
	SET_RANGE(layout->types.first_function, layout->types.last_function, KIND_FUNCTION);
	SET_RANGE(needed[ASYNC_FUNCTION] - 1, needed[ASYNC_FUNCTION] + 1, KIND_GENERATOR);
	SET_RANGE(needed[FIXED_ARRAY], needed[BYTE_ARRAY] - 1, KIND_STORE, WORDS_AFTER(16));
	SET_RANGE(needed[FIRST_CONTEXT], needed[LAST_CONTEXT], KIND_SCOPE, WORDS_AFTER(16));
	SET(needed[FIRST_CONTEXT] + NATIVE_CONTEXT_INDEX, KIND_REALM, WORDS_AFTER(24));
	SET_RANGE(needed[WEAK_FIXED_ARRAY], needed[WEAK_FIXED_ARRAY] + 1, KIND_INTERNAL,
		  WORDS_AFTER(16));
	SET_RANGE(needed[DESCRIPTOR_ARRAY], needed[DESCRIPTOR_ARRAY] + 1, KIND_INTERNAL,
		  LENGTH_OF_DESCRIPTORS, (uint8_t)needed[DESCRIPTOR_HEADER], 3 * V8_WORD_SZ);
	SET(needed[HEAP_NUMBER] - 1, KIND_NUMBER, LENGTH_OF_DIGITS, 16, V8_WORD_SZ);
	SET(layout->types.bytecode_array, KIND_INTERNAL, LENGTH_USUAL,
	    (uint8_t)layout->bytecode_data, 1);
	SET(feedback - 1, KIND_INTERNAL, LENGTH_OF_FEEDBACK_KINDS, 16, 1);
	SET(feedback, KIND_INTERNAL, LENGTH_OF_FEEDBACK, major == 11 || major == 12 ? 56 : 48,
	    V8_WORD_SZ);
	SET(feedback + 1, KIND_FREE);
	/* The change that made this length one of words also took away its symbol, within Node 24.
	 */
	SET(feedback + 2, KIND_FREE, WORDS_AFTER(0));
}

int v8_kinds_derive(const struct module *v8_module, const struct v8_layout *layout,
		    struct v8_kinds *out, struct diag *d)
{
	struct kinds_draft draft = { .elf = v8_module->elf };
	const uint16_t *needed = draft.needed;

	elf_file_each(v8_module->elf, ELF_DYNSYM_ONLY, SYMBOL_PREFIX, take_symbol, &draft);
	for (size_t i = 0; i < SYMBOL_CNT; i++)
		if (!needed[i])
			return diag_fail(d, -ENOTSUP, "it has no usable symbol " SYMBOL_PREFIX "%s",
					 needed_symbols[i]);
	*out = (struct v8_kinds){
		.version = layout->version,
		.map_type = layout->types.map,
		.fixed_array_type = needed[FIXED_ARRAY],
		.double_array_type = needed[DOUBLE_ARRAY],
		.property_array_type = needed[PROPERTY_ARRAY],
		.function_shared = layout->function_shared / V8_WORD_SZ,
		.function_context = needed[FUNCTION_CONTEXT] / V8_WORD_SZ,
		.function_prototype = needed[FUNCTION_PROTOTYPE] / V8_WORD_SZ,
		.buffer_length = needed[BUFFER_LENGTH] / V8_WORD_SZ,
		.buffer_contents = needed[BUFFER_CONTENTS] / V8_WORD_SZ,
		.view_offset = needed[VIEW_OFFSET] / V8_WORD_SZ,
		.weak_cell_holdings = V8_MAJOR(layout->version) >= 14 ? 2 : 4,
	};
	set_strings(out);
	set_neighbours(out, layout, needed);
	for (size_t i = 0; i < ARRAY_SIZE(named_types); i++)
		if (draft.named[i])
			out->rules[draft.named[i]] = named_types[i].rule;
	return 0;
}

size_t v8_variable_size(const struct v8_kinds *kinds, struct v8_type_rule rule, uint64_t word)
{
	uint64_t low = (uint32_t)word, high = word >> 32, cnt = 0;

	switch ((enum v8_length)rule.length) {
	case LENGTH_UNKNOWN:
		return 0;
	case LENGTH_USUAL:
		cnt = high;
		break;
	case LENGTH_OF_PROPERTIES:
		cnt = high & PROPERTY_LENGTH_MASK;
		break;
	case LENGTH_OF_DESCRIPTORS:
		cnt = (uint16_t)word;
		break;
	case LENGTH_OF_FEEDBACK:
		cnt = low;
		break;
	case LENGTH_OF_FEEDBACK_KINDS:
		cnt = sizeof(int32_t) * howmany(low, FEEDBACK_KINDS_PER_INT) +
		      (V8_MAJOR(kinds->version) >= 13 ? sizeof(uint16_t) * high : 0);
		break;
	case LENGTH_OF_PREPARSE_DATA:
		cnt = roundup(low, V8_WORD_SZ) + V8_WORD_SZ * high;
		break;
	case LENGTH_OF_DIGITS:
		cnt = low >> 1;
		break;
	}

	uint64_t sz = roundup(rule.header_sz + cnt * rule.item_sz, V8_WORD_SZ);

	return sz <= OBJECT_MAX_SZ ? sz : 0;
}
