/* The call listens to its stream with arrow functions, so it is in their scope, as `this`. */
#include "symbols/v8/work/grpc_handler.h"

#include "core/memory.h"
#include "core/text.h"

#define LISTENERS_MAX 4
#define VARIABLES_MAX 8

static bool read_call(struct v8_values *values, uint64_t call, struct grpc_handler *out)
{
	uint64_t handler = v8_property(values, call, "handler");
	char text[V8_WORK_NAME_SZ];

	if (!v8_value_text(values, v8_property(values, handler, "path"), out->path,
			   sizeof(out->path)) ||
	    !v8_value_text(values, v8_property(values, handler, "type"), text, sizeof(text)))
		return false;
	out->is_streaming = text_equals(text, "serverStream") || text_equals(text, "bidi");
	return out->is_streaming || text_equals(text, "unary") || text_equals(text, "clientStream");
}

static bool read_listener(struct v8_values *values, uint64_t listener, struct grpc_handler *out)
{
	uint64_t variables[VARIABLES_MAX];
	struct v8_closure closure;
	struct v8_context scope;

	if (!v8_closure_read(values, listener, &closure) ||
	    !v8_context_read(values, closure.context, &scope))
		return false;
	for (size_t i = v8_context_slots(values, &scope, variables, VARIABLES_MAX); i-- > 0;)
		if (read_call(values, variables[i], out))
			return true;
	return false;
}

bool v8_grpc_handler_of(struct v8_values *values, uint64_t stream, struct grpc_handler *out)
{
	/* From grpc-js 1.10 on, and before. */
	static const char *const events[] = { "data", "drain" };
	uint64_t by_event = v8_property(values, stream, "_events");

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		uint64_t listeners[LISTENERS_MAX] = { v8_property(values, by_event, events[i]) };

		for (size_t n = v8_array_elements(values, listeners[0], listeners, LISTENERS_MAX)
					?: 1;
		     n-- > 0;)
			if (read_listener(values, listeners[n], out))
				return true;
	}
	return false;
}
