#include "symbols/v8/layout/value_layout.h"

#include "core/memory.h"
#include "core/text.h"

#define AT(field) offsetof(struct v8_value_layout, field)
#define TYPE_MAX UINT16_MAX
#define OFFSET_MAX 128
#define SHIFT_MAX 31

/* Names match by prefix. A value above `max` is ignored, since the binary is untrusted. */
static const struct {
	const char *prefix;
	size_t at;
	uint32_t max;
	bool is_optional;
} symbols[] = {
	{ "type_JSProxy__", AT(js_proxy), TYPE_MAX, false },
	{ "type_JSArray__", AT(js_array), TYPE_MAX, false },
	{ "type_JSMap__", AT(js_map), TYPE_MAX, false },
	{ "type_JSSet__", AT(js_set), TYPE_MAX, false },
	{ "type_JSBoundFunction__", AT(bound_function), TYPE_MAX, false },
	{ "type_Symbol__", AT(symbol), TYPE_MAX, false },
	{ "type_PropertyArray__", AT(property_array), TYPE_MAX, false },
	{ "FirstContextType", AT(first_context), TYPE_MAX, false },
	{ "LastContextType", AT(last_context), TYPE_MAX, false },
	{ "type_ContextCell__", AT(context_cell), TYPE_MAX, true },
	{ "type_JSPromise__", AT(promise), TYPE_MAX, false },
	{ "type_PromiseReaction__", AT(reaction), TYPE_MAX, false },
	{ "type_PromiseCapability__", AT(capability), TYPE_MAX, false },
	{ "type_PromiseFulfillReactionJobTask__", AT(fulfil_task), TYPE_MAX, false },
	{ "type_PromiseRejectReactionJobTask__", AT(reject_task), TYPE_MAX, false },
	{ "type_PromiseResolveThenableJobTask__", AT(thenable_task), TYPE_MAX, false },
	{ "type_JSAsyncFunctionObject__", AT(async_function), TYPE_MAX, false },
	{ "type_JSAsyncGeneratorObject__", AT(async_generator), TYPE_MAX, false },
	{ "type_AsyncGeneratorRequest__", AT(generator_request), TYPE_MAX, false },
	{ "class_JSFunction__context__", AT(function_context), OFFSET_MAX, false },
	{ "class_Map__bit_field3__", AT(map_bits), OFFSET_MAX, false },
	{ "class_Map__prototype__", AT(map_prototype), OFFSET_MAX, false },
	{ "class_Map__instance_descriptors__", AT(map_descriptors), OFFSET_MAX, false },
	{ "class_DescriptorArray__header_size__", AT(descriptors_start), OFFSET_MAX, false },
	{ "namedictionaryshape_prefix_size", AT(dictionary_prefix_cnt), OFFSET_MAX, false },
	{ "bit_field3_is_dictionary_map_shift", AT(dictionary_shift), SHIFT_MAX, false },
	{ "bit_field3_number_of_own_descriptors_mask", AT(descriptor_cnt_mask), UINT32_MAX, false },
	{ "bit_field3_number_of_own_descriptors_shift", AT(descriptor_cnt_shift), SHIFT_MAX,
	  false },
	{ "prop_kind_mask", AT(accessor_mask), UINT32_MAX, false },
	{ "prop_location_mask", AT(constant_mask), UINT32_MAX, false },
	{ "prop_index_mask", AT(index_mask), UINT32_MAX, false },
	{ "prop_index_shift", AT(index_shift), SHIFT_MAX, false },
};

void v8_value_layout_take(struct v8_value_layout *layout, const struct elf_file *elf,
			  const char *name, uint64_t address)
{
	uint32_t value;

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (text_starts_with(name, symbols[i].prefix) &&
		    elf_file_read(elf, address, &value, sizeof(value)) && value <= symbols[i].max)
			*(uint32_t *)((char *)layout + symbols[i].at) = value;
}

bool v8_value_layout_is_whole(const struct v8_value_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (!symbols[i].is_optional &&
		    !*(const uint32_t *)((const char *)layout + symbols[i].at))
			return false;
	return layout->last_context - layout->first_context + 1 == V8_CONTEXT_KIND_CNT;
}
