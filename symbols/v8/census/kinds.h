/* What each of V8's instance types is, and how long its objects are. Read from the binary. */
#pragma once

#include "symbols/v8/objects/objects.h"

#define V8_TYPE_CNT 4096

enum v8_kind {
	KIND_INTERNAL, /* V8's own: code, hidden classes and the like */
	KIND_FREE,
	KIND_STORE, /* an array of words or a hash table, which belongs to another object */
	KIND_RAW_STORE, /* one that holds no pointers */
	KIND_PROPERTY_CELL,
	KIND_NUMBER,
	KIND_SYMBOL,
	KIND_STRING,
	KIND_EXTERNAL_STRING,
	KIND_THIN_STRING,
	KIND_CONCATENATION,
	KIND_SLICE,
	KIND_SCOPE,
	KIND_REALM, /* a native context */
	KIND_MODULE,
	KIND_REACTION,
	KIND_WEAK_CELL,
	KIND_PROXY,
	/* From here on, JavaScript objects: they have properties and elements. */
	KIND_OBJECT,
	KIND_GLOBAL,
	KIND_ARRAY,
	KIND_MAP,
	KIND_SET,
	KIND_WEAK_MAP, /* or a WeakSet */
	KIND_WEAK_REF,
	KIND_FUNCTION,
	KIND_BOUND_FUNCTION,
	KIND_GENERATOR,
	KIND_PROMISE,
	KIND_BUFFER,
	KIND_BUFFER_VIEW,
};

#define KIND_CNT (KIND_BUFFER_VIEW + 1)

/* Where an object whose map gives no size has its number of items. */
enum v8_length {
	LENGTH_UNKNOWN,
	LENGTH_USUAL,
	LENGTH_OF_PROPERTIES,
	LENGTH_OF_DESCRIPTORS,
	LENGTH_OF_FEEDBACK,
	LENGTH_OF_FEEDBACK_KINDS,
	LENGTH_OF_PREPARSE_DATA,
	LENGTH_OF_DIGITS,
};

struct v8_type_rule {
	uint8_t kind, length;
	uint8_t header_sz, item_sz;
};

struct v8_kinds {
	int version;
	uint16_t map_type, fixed_array_type, double_array_type, property_array_type;
	/* Indexes of words. */
	uint8_t function_shared, function_context, function_prototype;
	uint8_t buffer_length, buffer_contents, view_offset;
	uint8_t weak_cell_holdings;
	struct v8_type_rule rules[V8_TYPE_CNT];
};

/* Fails, naming the symbol, for a build that does not describe its objects. */
int v8_kinds_derive(const struct module *v8_module, const struct v8_layout *layout,
		    struct v8_kinds *out, struct diag *d);
/* In bytes, from an object's second word; 0 if that is unknown or makes no sense. */
size_t v8_variable_size(const struct v8_kinds *kinds, struct v8_type_rule rule, uint64_t word);
