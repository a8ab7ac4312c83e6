/* Turns the series of the classes and the paths into the result: the top classes, and the holders.
 */
#pragma once

#include "core/facts/heap_census.h"
#include "symbols/v8/census/paths.h"

/* Gives a function's frame, or NULL. */
struct v8_function_namer {
	const struct frame *(*name)(void *context, const struct js_frame_ids *ids);
	void *context;
};

struct v8_census_parts {
	const struct v8_classes *classes;
	const struct v8_paths *paths;
	struct v8_function_namer namer;
};

/* Both go by `out->summary`, which must be filled in. */
void v8_list_classes(const struct v8_census_parts *parts, struct heap_census *out);
void v8_list_holders(const struct v8_census_parts *parts, struct heap_census *out);
