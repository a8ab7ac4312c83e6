/*
 * Express 4 and 5 keep a route's own pattern, but of the routers above it only the text that they
 * matched, in `baseUrl`. The parameters that each router was entered with give the names back. A
 * router keeps those in the scope of its `next`, and the `next` above it in the scope of its
 * `done`.
 */
#include <stdio.h>

#include "core/route.h"
#include "core/text.h"
#include "symbols/v8/work/owners.h"

#define ROUTERS_MAX 8
#define SAVED_NEXT_INDEX 1

static uint64_t variable_of(struct v8_values *values, uint64_t function, const char *name)
{
	struct v8_closure closure;
	struct v8_context context;

	return v8_closure_read(values, function, &closure) &&
			       v8_context_read(values, closure.context, &context)
		       ? v8_variable(values, &context, name)
		       : V8_NO_VALUE;
}

/* A parameter's value has been percent-decoded. */
static bool decodes_to(const char *segment, size_t sz, const char *value)
{
	for (size_t at = 0; at < sz; at++, value++) {
		char byte = segment[at];

		if (byte == '%' && at + 2 < sz) {
			byte = (char)strtol((char[]){ segment[at + 1], segment[at + 2], 0 }, NULL,
					    16);
			at += 2;
		}
		if (!*value || *value != byte)
			return false;
	}
	return sz && !*value;
}

/* In the last segment that has this value, unless the name is there already. */
static void put_parameter(char base[V8_WORK_PATH_SZ], const char *name, const char *value)
{
	char named[V8_WORK_PATH_SZ];
	const char *found = NULL;

	for (const char *segment = base; (segment = strchr(segment, '/'));) {
		size_t sz = strcspn(++segment, "/");

		if (*segment == ':' && decodes_to(segment + 1, sz - 1, name))
			return;
		if (decodes_to(segment, sz, value))
			found = segment;
	}
	if (found && snprintf(named, sizeof(named), "%.*s:%s%s", (int)(found - base), base, name,
			      strchrnul(found, '/')) < (int)sizeof(named))
		memcpy(base, named, sizeof(named));
}

static void name_parameters(struct v8_values *values, uint64_t next, char base[V8_WORK_PATH_SZ])
{
	struct object_fields parameters;
	char value[V8_WORK_PATH_SZ];

	for (int depth = 0; depth < ROUTERS_MAX && next != V8_NO_VALUE; depth++) {
		uint64_t saved[SAVED_NEXT_INDEX + 1] = { V8_NO_VALUE, V8_NO_VALUE };

		fields_of(values, variable_of(values, next, "parentParams"), &parameters);
		for (size_t i = parameters.cnt; i-- > 0;)
			if (v8_value_text(values, parameters.items[i].value, value, sizeof(value)))
				put_parameter(base, parameters.items[i].name, value);
		v8_array_elements(values,
				  variable_of(values, variable_of(values, next, "done"), "vals"),
				  saved, ARRAY_SIZE(saved));
		next = saved[SAVED_NEXT_INDEX];
	}
}

void read_express_route(struct v8_values *values, const struct object_fields *request,
			char out[V8_WORK_PATH_SZ])
{
	char base[V8_WORK_PATH_SZ], own[V8_WORK_PATH_SZ];

	if (!v8_value_text(values, v8_property(values, field_get(request, "route"), "path"), own,
			   sizeof(own)) ||
	    !v8_value_text(values, field_get(request, "baseUrl"), base, sizeof(base)))
		return;
	if (base[0])
		name_parameters(values, field_get(request, "next"), base);
	/* What a regular expression has matched has no name. */
	route_guess(out, V8_WORK_PATH_SZ, base);

	size_t sz = strlen(out);

	if (!sz || !text_equals(own, "/"))
		text_copy_valid(out + sz, V8_WORK_PATH_SZ - sz, own);
}
