/*
 * Own data properties and classes. A fast object's map lists its keys and says where each value
 * lies; any other object has a hash table, which is scanned, since its hashes are seeded.
 */
#include "symbols/v8/objects/value_cache.h"

#include "core/text.h"

#define OBJECT_PROPERTIES 8
#define MAP_WORD_CNT 8
#define MAP_FIRST_WORD 9
#define PROPERTY_ARRAY_LENGTH 8
#define PROPERTY_ARRAY_LENGTH_MASK 1023
#define PROPERTY_ARRAY_VALUES 16
#define DESCRIPTOR_CNT 8
#define DESCRIPTORS_MAX 1024
#define DICTIONARY_PLACES_MAX 1024
#define DICTIONARY_HEAD_CNT 3
#define PROTOTYPES_MAX 16

struct descriptor {
	uint64_t key, details, value;
};

struct dictionary_entry {
	uint64_t key, value, details;
};

struct cached_shape {
	struct v8_cached_value cached;
	struct v8_shape shape;
	struct v8_field fields[];
};

static uint32_t details_of(uint64_t word)
{
	return (uint32_t)v8_smi_value(word);
}

static bool read_map(struct v8_values *values, uint64_t map, struct v8_object *out)
{
	return v8_value_read(values, map, out) &&
	       out->type == values->isolate.memory.layout->types.map;
}

/* The array may be shared with maps that have more properties. */
static bool read_descriptors(struct v8_values *values, const struct v8_object *map, size_t first,
			     size_t cnt, struct descriptor *out)
{
	struct v8_object array;

	return !cnt ||
	       (v8_value_read(values, v8_word(map, values->layout->map_descriptors), &array) &&
		v8_uint16(&array, DESCRIPTOR_CNT) >= first + cnt &&
		v8_values_copy(values,
			       array.address + values->layout->descriptors_start +
				       first * sizeof(*out),
			       out, cnt * sizeof(*out)));
}

static bool read_fields(struct v8_values *values, const struct v8_object *map, size_t cnt,
			struct cached_shape *out)
{
	const struct v8_value_layout *layout = values->layout;
	struct descriptor descriptors[DESCRIPTORS_MAX];

	if (!read_descriptors(values, map, 0, cnt, descriptors))
		return false;
	for (size_t i = 0; i < cnt; i++) {
		const struct v8_name *name = v8_name_of(values, descriptors[i].key);
		uint32_t details = details_of(descriptors[i].details);
		bool is_constant = details & layout->constant_mask;
		size_t index =
			is_constant ? i : (details & layout->index_mask) >> layout->index_shift;

		if (!name || !v8_is_smi(descriptors[i].details))
			return false;
		if (!(details & layout->accessor_mask))
			out->fields[out->shape.field_cnt++] =
				(struct v8_field){ name->text, name->is_symbol, is_constant,
						   (uint16_t)index };
	}
	return true;
}

const struct v8_shape *v8_shape_of(struct v8_values *values, uint64_t map)
{
	const struct v8_value_layout *layout = values->layout;
	struct cached_shape *known = v8_cache_find(&values->shapes, map);
	struct v8_object object;

	if (known)
		return &known->shape;
	if (!read_map(values, map, &object))
		return NULL;

	uint32_t bits = (uint32_t)v8_int32(&object, layout->map_bits);
	struct v8_shape shape = {
		.type = v8_uint16(&object, V8_MAP_INSTANCE_TYPE),
		.is_dictionary = bits >> layout->dictionary_shift & 1,
		.first_word = object.bytes[MAP_FIRST_WORD],
		.word_cnt = (uint8_t)(object.bytes[MAP_WORD_CNT] - object.bytes[MAP_FIRST_WORD]),
	};
	size_t cnt = shape.is_dictionary
			     ? 0
			     : (bits & layout->descriptor_cnt_mask) >> layout->descriptor_cnt_shift;
	size_t sz = sizeof(*known) + cnt * sizeof(known->fields[0]);

	if (!v8_is_js_object(values->isolate.memory.layout, shape.type) ||
	    shape.first_word > object.bytes[MAP_WORD_CNT] || cnt > DESCRIPTORS_MAX)
		return NULL;
	known = must_calloc(1, sz);
	known->shape = shape;
	known->shape.fields = known->fields;
	if (!read_fields(values, &object, cnt, known)) {
		free(known);
		return NULL;
	}
	known->cached.round = values->round;
	v8_cache_add(&values->shapes, &known->cached.entry, map, sz);
	v8_values_confirm(values);
	return &known->shape;
}

static uint64_t word_of(struct v8_values *values, const struct v8_object *object, size_t offset)
{
	uint64_t word;

	if (offset + sizeof(word) <= sizeof(object->bytes))
		return v8_word(object, offset);
	return v8_values_copy(values, object->address + offset, &word, sizeof(word)) ? word
										     : V8_NO_VALUE;
}

/* `spilled` keeps the object's PropertyArray from call to call; its address starts as 0. */
static uint64_t field_value(struct v8_values *values, const struct v8_object *object,
			    const struct v8_shape *shape, const struct v8_field *field,
			    struct v8_object *spilled)
{
	struct descriptor descriptor;
	struct v8_object map;

	if (field->is_constant)
		return read_map(values, v8_word(object, 0), &map) &&
				       read_descriptors(values, &map, field->index, 1, &descriptor)
			       ? descriptor.value
			       : V8_NO_VALUE;
	if (field->index < shape->word_cnt)
		return word_of(values, object, (shape->first_word + field->index) * V8_WORD_SZ);

	int index = field->index - shape->word_cnt;

	if (!spilled->address)
		v8_value_read(values, v8_word(object, OBJECT_PROPERTIES), spilled);
	if (spilled->type != values->layout->property_array ||
	    index >= (v8_smi(spilled, PROPERTY_ARRAY_LENGTH) & PROPERTY_ARRAY_LENGTH_MASK))
		return V8_NO_VALUE;
	return word_of(values, spilled, PROPERTY_ARRAY_VALUES + (size_t)index * V8_WORD_SZ);
}

/* Its type has no symbol, but its length must fit its capacity. */
static size_t read_dictionary(struct v8_values *values, const struct v8_object *object,
			      struct dictionary_entry out[DICTIONARY_PLACES_MAX])
{
	size_t prefix_cnt = values->layout->dictionary_prefix_cnt;
	struct v8_object table;

	if (!v8_value_read(values, v8_word(object, OBJECT_PROPERTIES), &table))
		return 0;

	size_t capacity = (uint32_t)v8_smi(&table, V8_TABLE_CAPACITY);
	size_t cnt = MIN(capacity, DICTIONARY_PLACES_MAX);

	if (v8_array_length(&table) !=
		    DICTIONARY_HEAD_CNT + prefix_cnt + capacity * (sizeof(*out) / V8_WORD_SZ) ||
	    !v8_values_copy(values, table.address + V8_TABLE_PREFIX + prefix_cnt * V8_WORD_SZ, out,
			    cnt * sizeof(*out)))
		return 0;
	return cnt;
}

static bool visit_dictionary(struct v8_values *values, const struct v8_object *object,
			     v8_property_visitor *visit, void *context)
{
	struct dictionary_entry entries[DICTIONARY_PLACES_MAX];
	size_t cnt = read_dictionary(values, object, entries);

	for (const struct dictionary_entry *entry = entries; entry < entries + cnt; entry++) {
		/* An unused place is `undefined` all through, and a deleted one has two holes. */
		if (!v8_is_smi(entry->details) ||
		    details_of(entry->details) & values->layout->accessor_mask)
			continue;

		const struct v8_name *name = v8_name_of(values, entry->key);

		if (name && visit(context, &(struct v8_property){ name->text, name->is_symbol, true,
								  entry->value }))
			return true;
	}
	return false;
}

static const struct v8_shape *shape_of_object(struct v8_values *values,
					      const struct v8_object *object)
{
	return v8_is_js_object(values->isolate.memory.layout, object->type)
		       ? v8_shape_of(values, v8_word(object, 0))
		       : NULL;
}

bool v8_properties_each(struct v8_values *values, const struct v8_object *object,
			v8_property_visitor *visit, void *context)
{
	const struct v8_shape *shape = shape_of_object(values, object);
	struct v8_object spilled = { 0 };

	if (shape && shape->is_dictionary)
		return visit_dictionary(values, object, visit, context);
	for (size_t i = 0; shape && i < shape->field_cnt; i++) {
		const struct v8_field *field = &shape->fields[i];
		struct v8_property property = { field->name, field->is_symbol, false,
						field_value(values, object, shape, field,
							    &spilled) };

		if (property.value != V8_NO_VALUE && visit(context, &property))
			return true;
	}
	return false;
}

static bool take_if_wanted(void *context, const struct v8_property *property)
{
	struct v8_property *wanted = context;

	if (property->is_symbol != wanted->is_symbol || !text_equals(property->name, wanted->name))
		return false;
	wanted->value = property->value;
	return true;
}

static uint64_t find(struct v8_values *values, const struct v8_object *object, const char *name,
		     bool is_symbol)
{
	const struct v8_shape *shape = shape_of_object(values, object);
	struct v8_property wanted = { name, is_symbol, .value = V8_NO_VALUE };

	if (shape && shape->is_dictionary)
		visit_dictionary(values, object, take_if_wanted, &wanted);
	for (size_t i = 0; shape && i < shape->field_cnt; i++)
		if (shape->fields[i].is_symbol == is_symbol &&
		    text_equals(shape->fields[i].name, name))
			return field_value(values, object, shape, &shape->fields[i],
					   &(struct v8_object){ 0 });
	return wanted.value;
}

uint64_t v8_property_of(struct v8_values *values, const struct v8_object *object, const char *name)
{
	return find(values, object, name, false);
}

uint64_t v8_symbol_property_of(struct v8_values *values, const struct v8_object *object,
			       const char *description)
{
	return find(values, object, description, true);
}

uint64_t v8_property(struct v8_values *values, uint64_t object, const char *name)
{
	struct v8_object copy;

	return v8_value_read(values, object, &copy) ? find(values, &copy, name, false)
						    : V8_NO_VALUE;
}

uint64_t v8_symbol_property(struct v8_values *values, uint64_t object, const char *description)
{
	struct v8_object copy;

	return v8_value_read(values, object, &copy) ? find(values, &copy, description, true)
						    : V8_NO_VALUE;
}

/*
 * The next class up the prototypes of `*map`, which becomes that prototype's map. The map's own
 * constructor field will not do: for an instance of a subclass it has the base class.
 */
static uint64_t next_constructor(struct v8_values *values, uint64_t *map, size_t *hops_left)
{
	struct v8_object object;
	uint64_t constructor = V8_NO_VALUE;

	while (constructor == V8_NO_VALUE && *hops_left && read_map(values, *map, &object) &&
	       v8_value_read(values, v8_word(&object, values->layout->map_prototype), &object) &&
	       v8_is_js_object(values->isolate.memory.layout, object.type)) {
		--*hops_left;
		*map = v8_word(&object, 0);
		constructor = v8_property_of(values, &object, "constructor");
	}
	return constructor;
}

uint64_t v8_constructor_of_map(struct v8_values *values, uint64_t map)
{
	return next_constructor(values, &map, &(size_t){ PROTOTYPES_MAX });
}

const char *v8_class_of_map(struct v8_values *values, uint64_t map)
{
	return v8_function_name(values, v8_constructor_of_map(values, map));
}

static uint64_t map_of_object(struct v8_values *values, uint64_t object)
{
	struct v8_object copy;

	return v8_value_read(values, object, &copy) ? v8_word(&copy, 0) : V8_NO_VALUE;
}

const char *v8_class_name(struct v8_values *values, uint64_t object)
{
	return v8_class_of_map(values, map_of_object(values, object));
}

bool v8_is_a(struct v8_values *values, uint64_t object, const char *class_name)
{
	uint64_t map = map_of_object(values, object), constructor;
	size_t hops_left = PROTOTYPES_MAX;

	while ((constructor = next_constructor(values, &map, &hops_left)) != V8_NO_VALUE)
		if (text_equals(v8_function_name(values, constructor), class_name))
			return true;
	return false;
}
