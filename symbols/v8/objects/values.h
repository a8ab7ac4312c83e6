/*
 * JavaScript values, read while V8 runs: properties, classes, scopes and collections. A value is a
 * tagged word. Every function takes any word, V8_NO_VALUE too, so that calls can be chained.
 * Nothing here notices a collection: the caller checks that none ran meanwhile.
 */
#pragma once

#include "symbols/v8/objects/objects.h"

/* Neither a pointer nor a Smi. */
#define V8_NO_VALUE UINT64_MAX
/* Longer names are cut, in UTF-16 units. */
#define V8_NAME_MAX_CNT 64

/* For one Isolate. Not thread-safe. */
struct v8_values;

/* NULL if this build does not describe its objects. The first two must outlive the result. */
struct v8_values *v8_values_new(const struct v8_layout *layout, const struct process *process,
				const struct v8_offsets *offsets);
void v8_values_free(struct v8_values *values); /* accepts NULL */
/* Allows about `read_cnt` reads, after which all fail. Invalidates the names returned earlier. */
void v8_values_begin(struct v8_values *values, size_t read_cnt);
/* Only sets the number of reads that are left. */
void v8_values_allow(struct v8_values *values, size_t read_cnt);
/* Whether those reads have run out, so that an absent value proves nothing. */
bool v8_values_are_spent(const struct v8_values *values);
/* Maps and names are cached by address, so call this after each mark-compact. */
void v8_values_forget(struct v8_values *values);
/* Forgets only what was read since v8_values_begin(), for when a scavenge disturbed that. */
void v8_values_undo(struct v8_values *values);
struct v8_memory *v8_values_memory(struct v8_values *values);

/* As v8_object_read(), within the allowed reads. */
bool v8_value_read(struct v8_values *values, uint64_t value, struct v8_object *out);
/* A string as UTF-8, cut to fit. False, with "", for anything else. */
bool v8_value_text(struct v8_values *values, uint64_t value, char *out, size_t out_sz);
bool v8_value_is_true(struct v8_values *values, uint64_t value);
bool v8_value_is_false(struct v8_values *values, uint64_t value);

/* Arrays and functions are objects too; proxies are not. */
bool v8_is_js_object(const struct v8_layout *layout, uint16_t type);
bool v8_is_function(const struct v8_layout *layout, uint16_t type);
bool v8_is_context(const struct v8_layout *layout, uint16_t type);

/* An own data property, or a variable. */
struct v8_property {
	const char *name; /* of a Symbol, its description: "kState", or "#private" */
	bool is_symbol;
	bool is_in_dictionary; /* its name may then be the application's data */
	uint64_t value;
};

/* Returns whether to stop. */
typedef bool v8_property_visitor(void *context, const struct v8_property *property);

/* Each gives V8_NO_VALUE if there is none. To ask one object for several, read it once. */
uint64_t v8_property(struct v8_values *values, uint64_t object, const char *name);
uint64_t v8_symbol_property(struct v8_values *values, uint64_t object, const char *description);
uint64_t v8_property_of(struct v8_values *values, const struct v8_object *object, const char *name);
uint64_t v8_symbol_property_of(struct v8_values *values, const struct v8_object *object,
			       const char *description);
/* Returns whether `visit` stopped it. Of a dictionary, only the first 1,024 places are seen. */
bool v8_properties_each(struct v8_values *values, const struct v8_object *object,
			v8_property_visitor *visit, void *context);

/* What the objects of one map have in common. It lasts as names do. */
struct v8_shape {
	uint16_t type;
	bool is_dictionary; /* it then has no fields */
	uint8_t first_word, word_cnt; /* of the fields that lie in the object itself */
	size_t field_cnt;
	const struct v8_field {
		const char *name;
		bool is_symbol;
		bool is_constant; /* kept in the map's descriptor `index`, not in the object */
		uint16_t index; /* from `first_word`; from `word_cnt` on, in the PropertyArray */
	} * fields; /* in the order in which they were added */
};

/* `map` is the first word of an object. NULL if it is no map of JavaScript objects. */
const struct v8_shape *v8_shape_of(struct v8_values *values, uint64_t map);
/* By the prototype's `constructor`, so a subclass has its own name. NULL if there is none. */
const char *v8_class_of_map(struct v8_values *values, uint64_t map);
uint64_t v8_constructor_of_map(struct v8_values *values, uint64_t map);
const char *v8_class_name(struct v8_values *values, uint64_t object);
/* Whether its class, or one that it extends, has this name. */
bool v8_is_a(struct v8_values *values, uint64_t object, const char *class_name);

struct v8_closure {
	struct js_frame_ids ids; /* without a bytecode offset; see v8_has_source() */
	uint64_t script; /* 0 if it has none */
	uint64_t context;
};

/* False for anything but a plain function. */
bool v8_closure_read(struct v8_values *values, uint64_t function, struct v8_closure *out);
/* Where a function starts and ends in its script. */
bool v8_closure_range(struct v8_values *values, uint64_t function, int32_t *start, int32_t *end);
/* "" if it is anonymous; NULL if it is no function. */
const char *v8_function_name(struct v8_values *values, uint64_t function);
/* False for anything but the result of bind(). */
bool v8_bound_function_read(struct v8_values *values, uint64_t function, uint64_t *target,
			    uint64_t *receiver);

/* The variables of one scope that closures use. */
struct v8_context {
	uint64_t address; /* untagged */
	uint64_t scope_info;
	uint64_t previous; /* V8_NO_VALUE for the outermost */
	size_t slot_cnt; /* slot 0 lies V8_CONTEXT_SLOTS bytes in */
	bool is_top_level; /* of a file or above: what it holds belongs to no one call */
};

#define V8_CONTEXT_SLOTS 32

bool v8_context_read(struct v8_values *values, uint64_t tagged, struct v8_context *out);
/* Copies the values of its first slots, and returns how many. */
size_t v8_context_slots(struct v8_values *values, const struct v8_context *context, uint64_t *out,
			size_t max_cnt);
/* NULL if that slot is no variable. */
const char *v8_variable_name(struct v8_values *values, const struct v8_context *context,
			     size_t slot);
/* False only if it is known that nothing assigns to that variable after its declaration. */
bool v8_variable_may_change(struct v8_values *values, const struct v8_context *context,
			    size_t slot);
/* Those of its first slots, at once. `out` starts as NULLs, which stay for the other slots. */
void v8_variable_names(struct v8_values *values, const struct v8_context *context, const char **out,
		       size_t slot_cnt);
/* Of this context only, not of those around it. */
uint64_t v8_variable(struct v8_values *values, const struct v8_context *context, const char *name);

/* Of an Array, a Map or a Set. False for anything else. */
bool v8_collection_size(struct v8_values *values, uint64_t collection, size_t *out);
/* Copies the first elements of an Array of any values, and returns how many. */
size_t v8_array_elements(struct v8_values *values, uint64_t array, uint64_t *out, size_t max_cnt);

struct v8_map_entry {
	uint64_t key, value; /* in a Set, both the same */
};

/* Copies the oldest entries of a Map or a Set, and returns how many. */
size_t v8_map_entries(struct v8_values *values, uint64_t map, struct v8_map_entry *out,
		      size_t max_cnt);
