/* The reader's caches, and the values that need no map to explain them. */
#include "symbols/v8/objects/value_cache.h"

#include "core/text.h"
#include "symbols/v8/objects/shared_info.h"
#include "symbols/v8/objects/strings.h"

#define CACHES_BUDGET_SZ MIB
#define NOT_INTERNALIZED_BIT 32
#define SYMBOL_DESCRIPTION 16
#define ODDBALL_KIND 40
#define BOUND_TARGET 24
#define BOUND_RECEIVER 32
#define OBJECT_ELEMENTS 16
#define ARRAY_LENGTH 24
#define COLLECTION_TABLE 24
#define ORDERED_LIVE_CNT 16
#define ORDERED_DELETED_CNT 24
#define ORDERED_BUCKET_CNT 32
#define ORDERED_BUCKETS 40
/* A Map that serves as a queue starts with any number of deleted entries. */
#define DELETED_MAX 4096
/* Reading a function takes its SharedFunctionInfo and its Script. */
#define SHARED_READ_CNT 2

enum oddball_kind {
	ODDBALL_FALSE,
	ODDBALL_TRUE,
	ODDBALL_HOLE,
};

struct v8_values *v8_values_new(const struct v8_layout *layout, const struct process *process,
				const struct v8_offsets *offsets)
{
	if (!v8_value_layout_is_whole(&layout->values))
		return NULL;

	struct v8_values *values = must_calloc(1, sizeof(*values));

	values->isolate.memory.layout = layout;
	values->isolate.memory.process = process;
	values->isolate.offsets = *offsets;
	values->layout = &layout->values;
	values->names.release = values->shapes.release = free;
	return values;
}

void v8_values_free(struct v8_values *values)
{
	if (values)
		v8_values_forget(values);
	free(values);
}

/* Shapes point at names, so all go at once. */
void v8_values_forget(struct v8_values *values)
{
	v8_cache_release(&values->shapes);
	v8_cache_release(&values->names);
	memset(values->isolate.memory.maps, 0, sizeof(values->isolate.memory.maps));
}

static void drop_round(struct v8_cache *cache, uint32_t round)
{
	struct v8_cache_entry *entry, *next;

	HASH_ITER(hh, cache->entries, entry, next)
		if (((struct v8_cached_value *)entry)->round == round)
			v8_cache_remove(cache, entry);
}

void v8_values_undo(struct v8_values *values)
{
	drop_round(&values->shapes, values->round);
	drop_round(&values->names, values->round);
	memset(values->isolate.memory.maps, 0, sizeof(values->isolate.memory.maps));
}

void v8_values_confirm(struct v8_values *values)
{
	if (!values->check.has_collected)
		return;
	if (values->check.has_collected(values->check.context))
		values->reads_left = 0;
	else
		values->round++;
}

void v8_values_begin(struct v8_values *values, size_t read_cnt)
{
	if (values->names.sz + values->shapes.sz > CACHES_BUDGET_SZ)
		v8_values_forget(values);
	values->round++;
	v8_values_allow(values, read_cnt);
}

void v8_values_allow(struct v8_values *values, size_t read_cnt)
{
	values->reads_left = read_cnt;
	read_cache_clear(&values->promises);
}

bool v8_values_are_spent(const struct v8_values *values)
{
	return !values->reads_left;
}

struct v8_memory *v8_values_memory(struct v8_values *values)
{
	return &values->isolate.memory;
}

bool v8_values_spend(struct v8_values *values, size_t read_cnt)
{
	if (!values->reads_left)
		return false;
	values->reads_left -= MIN(read_cnt, values->reads_left);
	return true;
}

bool v8_values_copy(struct v8_values *values, uint64_t address, void *out, size_t sz)
{
	return !sz || (v8_values_spend(values, 1) &&
		       process_read(values->isolate.memory.process, address, out, sz));
}

bool v8_value_read(struct v8_values *values, uint64_t value, struct v8_object *out)
{
	out->type = V8_NO_TYPE;
	return v8_is_pointer(value) && v8_values_spend(values, 1) &&
	       v8_object_read(&values->isolate.memory, value, out);
}

bool v8_is_js_object(const struct v8_layout *layout, uint16_t type)
{
	return type > layout->values.js_proxy && type != V8_NO_TYPE;
}

bool v8_is_function(const struct v8_layout *layout, uint16_t type)
{
	return type >= layout->types.first_function && type <= layout->types.last_function;
}

bool v8_is_context(const struct v8_layout *layout, uint16_t type)
{
	return type >= layout->values.first_context && type <= layout->values.last_context;
}

bool v8_value_text(struct v8_values *values, uint64_t value, char *out, size_t out_sz)
{
	struct v8_object string;
	char *text = v8_value_read(values, value, &string)
			     ? v8_string_text(&values->isolate.memory, &string, out_sz)
			     : NULL;
	bool is_text = text != NULL;

	text_copy_valid(out, out_sz, text ?: "");
	free(text);
	return is_text;
}

/* Takes `text`, which may be NULL. */
static const struct v8_name *keep_name(struct v8_values *values, uint64_t key, char *text,
				       bool is_symbol)
{
	if (!text)
		return NULL;

	size_t text_sz = strlen(text) + 1;
	struct v8_name *name = must_calloc(1, sizeof(*name) + text_sz);

	name->cached.round = values->round;
	name->is_symbol = is_symbol;
	memcpy(name->text, text, text_sz);
	free(text);
	v8_cache_add(&values->names, &name->cached.entry, key, sizeof(*name) + text_sz);
	return name;
}

const struct v8_name *v8_name_of(struct v8_values *values, uint64_t key)
{
	const struct v8_name *name = v8_cache_find(&values->names, key);
	struct v8_object object;

	if (name || !v8_value_read(values, key, &object))
		return name;
	if (object.type == values->layout->symbol)
		return keep_name(values, key,
				 v8_optional_text(&values->isolate.memory,
						  v8_word(&object, SYMBOL_DESCRIPTION),
						  V8_NAME_MAX_CNT),
				 true);
	if (object.type & NOT_INTERNALIZED_BIT)
		return NULL;
	return keep_name(values, key,
			 v8_string_text(&values->isolate.memory, &object, V8_NAME_MAX_CNT), false);
}

static bool is_oddball(const struct v8_values *values, const struct v8_object *object,
		       enum oddball_kind kind)
{
	return object->type == values->isolate.memory.layout->types.oddball &&
	       v8_smi(object, ODDBALL_KIND) == (int32_t)kind;
}

bool v8_value_is_true(struct v8_values *values, uint64_t value)
{
	struct v8_object object;

	return v8_value_read(values, value, &object) && is_oddball(values, &object, ODDBALL_TRUE);
}

bool v8_value_is_false(struct v8_values *values, uint64_t value)
{
	struct v8_object object;

	return v8_value_read(values, value, &object) && is_oddball(values, &object, ODDBALL_FALSE);
}

/* `context` may be NULL. */
static bool read_function(struct v8_values *values, uint64_t function, struct v8_shared *out,
			  uint64_t *context)
{
	const struct v8_layout *layout = values->isolate.memory.layout;
	struct v8_object object;

	if (!v8_value_read(values, function, &object) || !v8_is_function(layout, object.type))
		return false;
	if (context)
		*context = v8_word(&object, values->layout->function_context);
	return v8_values_spend(values, SHARED_READ_CNT) &&
	       v8_shared_read(&values->isolate, v8_word(&object, layout->function_shared), out);
}

bool v8_closure_read(struct v8_values *values, uint64_t function, struct v8_closure *out)
{
	struct v8_shared shared;

	if (!read_function(values, function, &shared, &out->context))
		return false;
	out->ids = shared.ids;
	out->script = shared.script;
	return true;
}

bool v8_closure_range(struct v8_values *values, uint64_t function, int32_t *start, int32_t *end)
{
	struct v8_shared shared;

	return read_function(values, function, &shared, NULL) &&
	       v8_shared_range(&values->isolate, &shared, start, end);
}

const char *v8_function_name(struct v8_values *values, uint64_t function)
{
	struct v8_isolate *isolate = &values->isolate;
	struct v8_shared shared;
	int32_t start;

	if (!read_function(values, function, &shared, NULL))
		return NULL;

	const struct v8_name *name = v8_cache_find(&values->names, shared.ids.shared);

	if (!name)
		name = keep_name(values, shared.ids.shared,
				 v8_has_source(&shared.ids)
					 ? v8_shared_name(isolate, &shared, &start)
					 : v8_shared_builtin_name(isolate, &shared),
				 false);
	return name ? name->text : NULL;
}

bool v8_bound_function_read(struct v8_values *values, uint64_t function, uint64_t *target,
			    uint64_t *receiver)
{
	struct v8_object object;

	if (!v8_value_read(values, function, &object) ||
	    object.type != values->layout->bound_function)
		return false;
	*target = v8_word(&object, BOUND_TARGET);
	*receiver = v8_word(&object, BOUND_RECEIVER);
	return true;
}

static bool read_count(const struct v8_object *object, size_t offset, size_t *out)
{
	*out = (size_t)MAX(v8_smi(object, offset), 0);
	return v8_is_smi(v8_word(object, offset)) && v8_smi(object, offset) >= 0;
}

/* The ordered hash table of a Map or a Set. */
static bool read_table(struct v8_values *values, const struct v8_object *collection,
		       struct v8_object *out)
{
	return (collection->type == values->layout->js_map ||
		collection->type == values->layout->js_set) &&
	       v8_value_read(values, v8_word(collection, COLLECTION_TABLE), out);
}

bool v8_collection_size(struct v8_values *values, uint64_t collection, size_t *out)
{
	struct v8_object object, table;

	if (!v8_value_read(values, collection, &object))
		return false;
	if (object.type == values->layout->js_array)
		return read_count(&object, ARRAY_LENGTH, out);
	return read_table(values, &object, &table) && read_count(&table, ORDERED_LIVE_CNT, out);
}

size_t v8_array_elements(struct v8_values *values, uint64_t array, uint64_t *out, size_t max_cnt)
{
	struct v8_array elements;
	struct v8_object object;
	size_t cnt;

	if (!v8_value_read(values, array, &object) || object.type != values->layout->js_array ||
	    !read_count(&object, ARRAY_LENGTH, &cnt) ||
	    !v8_array_open(&values->isolate.memory, v8_word(&object, OBJECT_ELEMENTS), &elements))
		return 0;
	cnt = MIN(MIN(cnt, elements.cnt), max_cnt);
	return v8_values_copy(values, elements.address, out, cnt * V8_WORD_SZ) ? cnt : 0;
}

/* It stands for a deleted key. In newer versions it is no primitive, nor any other value. */
static bool is_hole(struct v8_values *values, uint64_t key)
{
	struct v8_object object;

	return !v8_is_smi(key) &&
	       (!v8_value_read(values, key, &object) || is_oddball(values, &object, ODDBALL_HOLE) ||
		(object.type > values->isolate.memory.layout->types.oddball &&
		 object.type < values->layout->js_proxy));
}

size_t v8_map_entries(struct v8_values *values, uint64_t map, struct v8_map_entry *out,
		      size_t max_cnt)
{
	struct v8_object object, table;
	size_t live_cnt, deleted_cnt, bucket_cnt, cnt = 0;

	if (!v8_value_read(values, map, &object) || !read_table(values, &object, &table) ||
	    !read_count(&table, ORDERED_LIVE_CNT, &live_cnt) ||
	    !read_count(&table, ORDERED_DELETED_CNT, &deleted_cnt) ||
	    !read_count(&table, ORDERED_BUCKET_CNT, &bucket_cnt))
		return 0;

	/* An entry is its key, a Map's value, and a link. */
	size_t value_index = object.type == values->layout->js_map;
	size_t entry_sz = (value_index + 2) * V8_WORD_SZ;
	uint64_t entries = table.address + ORDERED_BUCKETS + bucket_cnt * V8_WORD_SZ, words[2];

	for (size_t i = 0;
	     i < live_cnt + MIN(deleted_cnt, DELETED_MAX) && cnt < MIN(max_cnt, live_cnt) &&
	     v8_values_copy(values, entries + i * entry_sz, words, sizeof(words));
	     i++)
		if (!deleted_cnt || !is_hole(values, words[0]))
			out[cnt++] = (struct v8_map_entry){ words[0], words[value_index] };
	return cnt;
}
