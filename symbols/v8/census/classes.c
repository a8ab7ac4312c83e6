#include "symbols/v8/census/classes.h"

#include <stdio.h>

#include "core/facts/heap_census.h"
#include "core/fingerprint.h"
#include "core/text.h"
#include "symbols/v8/objects/shared_info.h"
#include "symbols/v8/objects/strings.h"
#include "symbols/v8/objects/values.h"

/* Beyond these limits, an object gets the class of its kind, and a field no name. */
#define CLASSES_MAX ((size_t)1 << 16)
#define FUNCTIONS_MAX ((size_t)1 << 17)
#define NAMES_MAX ((size_t)1 << 17)
#define NAMES_MAX_SZ (4 * MIB)
/* At these, the caches start afresh. */
#define ADDRESSES_MAX ((size_t)1 << 17)
#define FIELDS_MAX ((size_t)1 << 20)

#define SLOTS_MAX ((size_t)1 << 15)
#define FIELDS_OF_OBJECT_MAX 1024
#define SHOWN_KEY_CNT 4
#define TITLE_SZ 512
#define URL_MAX_CNT 1024
#define GENERATOR_FUNCTION 3
#define SCOPE_INFO 2

/* The first classes are those of the kinds. Kinds that have one name share a class. */
static const struct {
	const char *name;
	enum class_role role;
} kind_classes[KIND_CNT] = {
	[KIND_INTERNAL] = { "(code and V8's own objects)", CLASS_OF_V8 },
	[KIND_FREE] = { "(spare room in tables)", CLASS_OF_V8 },
	[KIND_STORE] = { "(elements and tables)", CLASS_OF_V8 },
	[KIND_RAW_STORE] = { "(elements and tables)", CLASS_OF_V8 },
	[KIND_PROPERTY_CELL] = { "(code and V8's own objects)", CLASS_OF_V8 },
	[KIND_NUMBER] = { "number", CLASS_PRIMITIVE },
	[KIND_SYMBOL] = { "symbol", CLASS_PRIMITIVE },
	[KIND_STRING] = { "string", CLASS_PRIMITIVE },
	[KIND_EXTERNAL_STRING] = { "string", CLASS_PRIMITIVE },
	[KIND_THIN_STRING] = { "(code and V8's own objects)", CLASS_OF_V8 },
	[KIND_CONCATENATION] = { CENSUS_CONCATENATION, CLASS_PRIMITIVE },
	[KIND_SLICE] = { "sliced string", CLASS_PRIMITIVE },
	[KIND_SCOPE] = { "scope", CLASS_PLUMBING },
	[KIND_REALM] = { "global context", CLASS_PLUMBING },
	[KIND_MODULE] = { "ES module", CLASS_PLUMBING },
	[KIND_REACTION] = { "promise reaction", CLASS_PLUMBING },
	[KIND_WEAK_CELL] = { "FinalizationRegistry entry", CLASS_PLUMBING },
	[KIND_PROXY] = { "Proxy", CLASS_PLUMBING },
	[KIND_OBJECT] = { "Object", CLASS_CONTAINER },
	[KIND_GLOBAL] = { "global object", CLASS_PLUMBING },
	[KIND_ARRAY] = { "Array", CLASS_CONTAINER },
	[KIND_MAP] = { "Map", CLASS_CONTAINER },
	[KIND_SET] = { "Set", CLASS_CONTAINER },
	[KIND_WEAK_MAP] = { "WeakMap", CLASS_CONTAINER },
	[KIND_WEAK_REF] = { "WeakRef", CLASS_NAMED },
	[KIND_FUNCTION] = { "closure", CLASS_PLUMBING },
	[KIND_BOUND_FUNCTION] = { "bound function", CLASS_PLUMBING },
	[KIND_GENERATOR] = { "suspended", CLASS_PLUMBING },
	[KIND_PROMISE] = { "Promise", CLASS_PLUMBING },
	[KIND_BUFFER] = { "ArrayBuffer", CLASS_NAMED },
	[KIND_BUFFER_VIEW] = { "typed array", CLASS_NAMED },
};

struct known_function {
	struct js_frame_ids ids;
	uint64_t script;
	uint64_t first_closure; /* a function gets a class only once it has a second */
	uint32_t closure_class, call_class, url;
};

struct known_shape {
	uint32_t class, first_name, name_cnt;
	bool is_top_level;
};

struct v8_classes {
	struct v8_heap_view *view;
	struct v8_values *values;
	struct v8_vocabulary vocabulary;
	uint32_t of_kind[KIND_CNT], builtin_class;

	/* Each table gives an index + 1, by a fingerprint. */
	struct word_table name_indexes, class_indexes, function_indexes;
	ARRAY_OF(char *) names;
	size_t names_sz;
	struct v8_class *all;
	size_t cnt;
	ARRAY_OF(struct known_function) functions;

	/* By the address of a map, a ScopeInfo, a SharedFunctionInfo, a prototype or a key. */
	struct word_table by_address;
	ARRAY_OF(struct known_shape) shapes;
	ARRAY_OF(uint32_t) field_names;
	uint32_t full_gc_cnt;
};

void v8_series_add(struct v8_series *series, bool is_first, uint32_t cnt, uint64_t bytes)
{
	if (is_first) {
		series->first_cnt = cnt;
		series->first_bytes = bytes;
	} else if (bytes > series->bytes) {
		series->rise_cnt++;
	} else {
		series->fall_bytes = MAX(series->fall_bytes, series->bytes - bytes);
	}
	series->cnt = cnt;
	series->bytes = bytes;
}

void v8_series_restart(struct v8_series *series)
{
	series->rise_cnt = series->fall_bytes = 0;
	v8_series_add(series, true, series->cnt, series->bytes);
}

/* Accepts NULL. */
static uint32_t name_of(struct v8_classes *classes, const char *text)
{
	size_t sz = text ? strlen(text) : 0;
	uint64_t key = sz ? fingerprint_bytes(sz, text, sz) : 0;
	uint64_t known = word_table_get(&classes->name_indexes, key);

	if (known || !sz || classes->names.cnt >= NAMES_MAX || classes->names_sz >= NAMES_MAX_SZ)
		return (uint32_t)known;
	*array_push(&classes->names) = must_strdup(text);
	classes->names_sz += sz;
	word_table_put(&classes->name_indexes, key, classes->names.cnt);
	return (uint32_t)classes->names.cnt;
}

static uint32_t key_name_of(struct v8_classes *classes, const char *key)
{
	return v8_vocabulary_has(&classes->vocabulary, key) ? name_of(classes, key) : NO_NAME;
}

static uint32_t class_of(struct v8_classes *classes, struct v8_class class, enum v8_kind kind)
{
	uint64_t key = (uint64_t) class.function << 32 | class.name;
	uint64_t known = word_table_get(&classes->class_indexes, key);

	if (known)
		return (uint32_t)known - 1;
	if (!class.name || classes->cnt == CLASSES_MAX)
		return classes->of_kind[kind];
	classes->all[classes->cnt++] = class;
	word_table_put(&classes->class_indexes, key, classes->cnt);
	return (uint32_t)classes->cnt - 1;
}

static uint32_t class_named(struct v8_classes *classes, const char *name, enum class_role role,
			    enum v8_kind kind)
{
	return class_of(classes, (struct v8_class){ .name = name_of(classes, name), .role = role },
			kind);
}

struct v8_classes *v8_classes_new(struct v8_heap_view *view, const struct v8_offsets *offsets)
{
	struct v8_values *values =
		v8_values_new(view->isolate.memory.layout, view->process, offsets);

	if (!values)
		return NULL;

	struct v8_classes *classes =
		must_new(struct v8_classes, .view = view, .values = values,
			 .all = must_calloc(CLASSES_MAX, sizeof(struct v8_class)));

	for (enum v8_kind kind = 0; kind < KIND_CNT; kind++)
		classes->of_kind[kind] = class_named(classes, kind_classes[kind].name,
						     kind_classes[kind].role, kind);
	classes->builtin_class =
		class_named(classes, "built-in function", CLASS_PLUMBING, KIND_FUNCTION);
	v8_vocabulary_read(&classes->vocabulary, view);
	return classes;
}

static void forget_addresses(struct v8_classes *classes)
{
	word_table_release(&classes->by_address);
	classes->shapes.cnt = classes->field_names.cnt = 0;
	classes->full_gc_cnt = classes->view->full_gc_cnt;
	v8_values_forget(classes->values);
}

void v8_classes_free(struct v8_classes *classes)
{
	if (!classes)
		return;
	array_free(&classes->field_names);
	array_free(&classes->shapes);
	word_table_release(&classes->by_address);
	array_free(&classes->functions);
	free(classes->all);
	array_for_each(name, &classes->names)
		free(*name);
	array_free(&classes->names);
	word_table_release(&classes->function_indexes);
	word_table_release(&classes->class_indexes);
	word_table_release(&classes->name_indexes);
	v8_vocabulary_release(&classes->vocabulary);
	v8_values_free(classes->values);
	free(classes);
}

/* Reads through `values` bypass the view, so they count only if it is still current after them. */
static void begin_reading(struct v8_classes *classes)
{
	if (classes->by_address.cnt >= ADDRESSES_MAX || classes->field_names.cnt >= FIELDS_MAX)
		forget_addresses(classes);
	v8_values_begin(classes->values, SIZE_MAX);
}

static bool end_reading(struct v8_classes *classes)
{
	if (v8_view_is_current(classes->view))
		return true;
	v8_values_undo(classes->values);
	return false;
}

/* A walker's visitor may come with a stale view, having no use for young objects. */
static bool can_read(const struct v8_classes *classes)
{
	return !classes->view->is_stale;
}

/* Such as "{id, name, …}". Returns whether it has any name. */
static bool put_title(const struct v8_classes *classes, const char *prefix, const uint32_t *names,
		      size_t cnt, char out[TITLE_SZ])
{
	size_t shown_cnt = 0, at = (size_t)snprintf(out, TITLE_SZ, "%s{", prefix);

	for (size_t i = 0; i < cnt && shown_cnt < SHOWN_KEY_CNT; i++)
		if (names[i])
			at += (size_t)snprintf(out + at, TITLE_SZ - at, "%s%.64s",
					       shown_cnt++ ? ", " : "",
					       v8_classes_text(classes, names[i]));
	snprintf(out + at, TITLE_SZ - at, "%s}", shown_cnt < cnt ? ", …" : "");
	return shown_cnt > 0;
}

/* For a prototype that has no `constructor` of its own to go by, as that of Node's Module. */
static const char *creator_name(struct v8_classes *classes, uint64_t map, uint64_t prototype)
{
	struct v8_values *values = classes->values;
	const struct v8_layout *layout = classes->view->isolate.memory.layout;
	size_t map_prototype = layout->values.map_prototype;
	struct v8_object object = { 0 };
	uint64_t creator = map;

	/* The next field leads back through the maps that this one was made from, to a function. */
	for (int i = 0; i < FIELDS_OF_OBJECT_MAX && v8_value_read(values, creator, &object) &&
			object.type == layout->types.map;
	     i++)
		creator = v8_word(&object, map_prototype + V8_WORD_SZ);
	/* The map of a class's prototype leads to that class too. */
	if (!v8_value_read(values,
			   v8_word(&object, classes->view->kinds.function_prototype * V8_WORD_SZ),
			   &object) ||
	    object.type != layout->types.map || v8_word(&object, map_prototype) != prototype)
		return NULL;
	return v8_function_name(values, creator);
}

/* Express on Node 18 to 22 gives each request a map of its own, but they share a prototype. */
static uint32_t constructor_name(struct v8_classes *classes, uint64_t map)
{
	struct v8_heap_view *view = classes->view;
	uint64_t prototype = process_read_word(
		view->process, map - 1 + view->isolate.memory.layout->values.map_prototype);
	/* A young prototype's address is soon that of another, which has another map. */
	uint64_t key = fingerprint_word(fingerprint_word(0, prototype),
					process_read_word(view->process, prototype - 1));
	uint64_t known = word_table_get(&classes->by_address, key);

	if (!known) {
		const char *name = v8_class_of_map(classes->values, map);

		known = name_of(classes, name && !text_equals(name, "Object")
						 ? name
						 : creator_name(classes, map, prototype)) +
			1;
		if (v8_view_is_current(view))
			word_table_put(&classes->by_address, key, known);
	}
	return (uint32_t)known - 1;
}

static uint32_t *add_names(struct v8_classes *classes, struct known_shape *shape, size_t cnt)
{
	shape->first_name = (uint32_t)classes->field_names.cnt;
	shape->name_cnt = (uint32_t)cnt;
	while (cnt--)
		*array_push(&classes->field_names) = NO_NAME;
	return classes->field_names.items + shape->first_name;
}

static uint32_t class_of_instances(struct v8_classes *classes, const struct v8_heap_object *object,
				   const uint32_t *keys, size_t key_cnt)
{
	uint32_t usual = classes->of_kind[object->kind], name;
	char title[TITLE_SZ];

	if (object->kind == KIND_FUNCTION || object->kind == KIND_BOUND_FUNCTION ||
	    object->kind == KIND_GENERATOR || object->kind == KIND_GLOBAL)
		return usual;
	name = constructor_name(classes, object->map);
	if (name && name != classes->all[classes->of_kind[KIND_OBJECT]].name)
		return class_of(classes,
				(struct v8_class){ .name = name,
						   .role = object->kind == KIND_OBJECT
								   ? CLASS_NAMED
								   : classes->all[usual].role },
				object->kind);
	if (object->kind == KIND_OBJECT && put_title(classes, "", keys, key_cnt, title))
		return class_named(classes, title, CLASS_NAMED, KIND_OBJECT);
	return usual;
}

static bool read_object_shape(struct v8_classes *classes, const struct v8_heap_object *object,
			      struct known_shape *out)
{
	const struct v8_shape *shape = v8_shape_of(classes->values, object->map);
	size_t field_cnt = shape ? shape->field_cnt : 0, name_cnt = 0, key_cnt = 0;
	uint32_t *keys = must_calloc(field_cnt + 1, sizeof(*keys));

	for (size_t i = 0; i < field_cnt; i++)
		if (!shape->fields[i].is_constant)
			name_cnt = MAX(name_cnt, shape->fields[i].index + 1U);

	uint32_t *names = add_names(classes, out, name_cnt);

	for (size_t i = 0; i < field_cnt; i++) {
		const struct v8_field *field = &shape->fields[i];
		uint32_t name = key_name_of(classes, field->name);

		if (!field->is_constant)
			names[field->index] = name;
		if (!field->is_symbol)
			keys[key_cnt++] = name;
	}
	out->class = class_of_instances(classes, object, keys, key_cnt);
	free(keys);
	return true;
}

/* False if another object has taken its place since its page was copied. */
static bool read_scope_shape(struct v8_classes *classes, const struct v8_heap_object *object,
			     uint64_t scope_info, struct known_shape *out)
{
	struct v8_context context;
	char title[TITLE_SZ];

	if (!v8_context_read(classes->values, object->address + 1, &context) ||
	    context.scope_info != scope_info)
		return false;

	size_t cnt = MIN(context.slot_cnt, SLOTS_MAX);
	const char **texts = must_calloc(cnt + 1, sizeof(*texts));
	uint32_t *names = add_names(classes, out, cnt);

	v8_variable_names(classes->values, &context, texts, cnt);
	/* V8's own variables start with a dot. */
	for (size_t i = 0; i < cnt; i++)
		names[i] = texts[i] && texts[i][0] != '.' ? name_of(classes, texts[i]) : NO_NAME;
	free(texts);
	out->is_top_level = context.is_top_level;
	if (put_title(classes, "scope ", names, cnt, title))
		out->class = class_named(classes, title, CLASS_PLUMBING, KIND_SCOPE);
	return true;
}

/* `key` is a map or a ScopeInfo. */
static struct v8_sort sort_by_shape(struct v8_classes *classes, const struct v8_heap_object *object,
				    uint64_t key)
{
	uint64_t known = word_table_get(&classes->by_address, key);

	if (!known) {
		struct known_shape shape = { .class = classes->of_kind[object->kind] };

		if (!can_read(classes))
			return (struct v8_sort){ .class = shape.class };
		begin_reading(classes);

		bool is_read = object->kind == KIND_SCOPE
				       ? read_scope_shape(classes, object, key, &shape)
				       : read_object_shape(classes, object, &shape);

		if (!end_reading(classes) || !is_read)
			return (struct v8_sort){ .class = classes->of_kind[object->kind] };
		*array_push(&classes->shapes) = shape;
		known = classes->shapes.cnt;
		word_table_put(&classes->by_address, key, known);
	}
	/* A damaged object may give the address of something of another sort. */
	if (known > classes->shapes.cnt)
		return (struct v8_sort){ .class = classes->of_kind[object->kind] };

	const struct known_shape *shape = &classes->shapes.items[known - 1];

	return (struct v8_sort){ .class = shape->class,
				 .is_top_level = shape->is_top_level,
				 .name_cnt = shape->name_cnt,
				 .names = classes->field_names.items + shape->first_name };
}

static uint32_t add_function(struct v8_classes *classes, const struct v8_closure *closure)
{
	uint64_t key = (uint64_t)closure->ids.script_id << 32 | (closure->ids.literal_id + 1U);
	uint64_t function = word_table_get(&classes->function_indexes, key);

	if (!function && classes->functions.cnt < FUNCTIONS_MAX) {
		(void)array_push(&classes->functions);
		function = classes->functions.cnt;
		word_table_put(&classes->function_indexes, key, function);
	}
	if (function) {
		classes->functions.items[function - 1].ids = closure->ids;
		classes->functions.items[function - 1].script = closure->script;
	}
	return (uint32_t)function;
}

#define BUILTIN_FUNCTION UINT32_MAX

/* `shared` is the closure's SharedFunctionInfo. */
static uint32_t function_of(struct v8_classes *classes, uint64_t closure_word, uint64_t shared)
{
	uint64_t known = word_table_get(&classes->by_address, shared);
	struct v8_closure closure;

	if (!known && can_read(classes)) {
		begin_reading(classes);

		bool is_read = v8_closure_read(classes->values, closure_word, &closure);

		if (!end_reading(classes) || !is_read || closure.ids.shared != shared)
			return NO_FUNCTION;
		known = (uint64_t)(v8_has_source(&closure.ids) ? add_function(classes, &closure)
							       : BUILTIN_FUNCTION)
				<< 32 |
			1;
		word_table_put(&classes->by_address, shared, known);
	}
	return (uint32_t)(known >> 32);
}

static void sort_by_function(struct v8_classes *classes, const struct v8_heap_object *object,
			     uint32_t function, struct v8_sort *sort)
{
	if (function == BUILTIN_FUNCTION && object->kind == KIND_FUNCTION)
		sort->class = classes->builtin_class;
	if (function == NO_FUNCTION || function > classes->functions.cnt)
		return;

	struct known_function *known = &classes->functions.items[function - 1];
	bool is_closure = object->kind == KIND_FUNCTION;
	uint32_t *class = is_closure ? &known->closure_class : &known->call_class;

	sort->function = function;
	if (is_closure && !known->first_closure)
		known->first_closure = object->address;
	if (!*class && (!is_closure || known->first_closure != object->address))
		*class = class_of(classes,
				  (struct v8_class){ .name = classes->all[sort->class].name,
						     .function = function,
						     .role = CLASS_NAMED },
				  object->kind);
	sort->class = *class ?: sort->class;
}

static uint32_t function_behind(struct v8_classes *classes, const struct v8_heap_object *object,
				const uint64_t *words, size_t word_cnt)
{
	struct v8_heap_view *view = classes->view;
	size_t shared = view->kinds.function_shared;

	if (object->kind == KIND_FUNCTION && word_cnt > shared)
		return function_of(classes, object->address + 1, words[shared]);
	if (object->kind != KIND_GENERATOR || word_cnt <= GENERATOR_FUNCTION ||
	    !v8_is_pointer(words[GENERATOR_FUNCTION]))
		return NO_FUNCTION;

	uint64_t closure = words[GENERATOR_FUNCTION];

	return function_of(classes, closure, v8_view_word(view, closure - 1 + shared * V8_WORD_SZ));
}

struct v8_sort v8_classes_sort(struct v8_classes *classes, const struct v8_heap_object *object,
			       const uint64_t *words, size_t word_cnt)
{
	if (classes->full_gc_cnt != classes->view->full_gc_cnt)
		forget_addresses(classes);
	if (object->kind == KIND_SCOPE && word_cnt > SCOPE_INFO)
		return sort_by_shape(classes, object, words[SCOPE_INFO]);
	if (object->kind < KIND_OBJECT)
		return (struct v8_sort){ .class = classes->of_kind[object->kind] };

	/* This comes first, since it may empty the cache that the sort's names lie in. */
	uint32_t function = function_behind(classes, object, words, word_cnt);
	struct v8_sort sort = sort_by_shape(classes, object, object->map);

	if (function)
		sort_by_function(classes, object, function, &sort);
	return sort;
}

uint32_t v8_classes_spare(const struct v8_classes *classes)
{
	return classes->of_kind[KIND_FREE];
}

size_t v8_classes_cnt(const struct v8_classes *classes)
{
	return classes->cnt;
}

struct v8_class *v8_classes_all(const struct v8_classes *classes)
{
	return classes->all;
}

const char *v8_classes_text(const struct v8_classes *classes, uint32_t name)
{
	return name && name <= classes->names.cnt ? classes->names.items[name - 1] : NULL;
}

/* Keys are few and old, so they are cached. That must not drop the names of the object at hand. */
uint32_t v8_classes_key(struct v8_classes *classes, uint64_t key)
{
	uint64_t known = word_table_get(&classes->by_address, key);
	char text[V8_NAME_MAX_CNT + 1];

	if (known)
		return (uint32_t)known - 1;
	v8_values_begin(classes->values, SIZE_MAX);

	bool is_read = v8_value_text(classes->values, key, text, sizeof(text));

	if (!end_reading(classes))
		return NO_NAME;

	uint32_t name = is_read ? key_name_of(classes, text) : NO_NAME;

	if (classes->by_address.cnt < ADDRESSES_MAX)
		word_table_put(&classes->by_address, key, name + 1);
	return name;
}

const struct js_frame_ids *v8_classes_function(const struct v8_classes *classes, uint32_t function)
{
	return function ? &classes->functions.items[function - 1].ids : NULL;
}

uint32_t v8_classes_url(struct v8_classes *classes, uint32_t function)
{
	struct known_function *known = function ? &classes->functions.items[function - 1] : NULL;
	struct v8_memory *memory = v8_values_memory(classes->values);
	struct v8_object script;

	if (!known || known->url)
		return known ? known->url : NO_NAME;

	char *url =
		v8_object_read_as(memory, known->script, memory->layout->types.script, &script)
			? v8_optional_text(memory, v8_word(&script, memory->layout->script.name),
					   URL_MAX_CNT)
			: NULL;

	if (end_reading(classes))
		known->url = name_of(classes, url);
	free(url);
	return known->url;
}
