/*
 * Each layer of a call (subchannel, balancing, retries, resolving, interceptors) hands its status
 * to a listener of the layer above, whose scope holds that layer. The last holds the callback.
 */
#include "symbols/v8/work/grpc_caller.h"

#include "core/memory.h"
#include "core/text.h"
#include "symbols/v8/work/work.h"

#define STREAMS_MAX 512
#define LEADS_MAX 192
#define VARIABLES_MAX 12
#define SCOPES_MAX 2

struct listener_search {
	struct v8_values *values;
	uint64_t leads[LEADS_MAX]; /* objects, nearest first */
	size_t lead_cnt;
};

static void add_object(struct listener_search *search, uint64_t value)
{
	for (size_t i = 0; i < search->lead_cnt; i++)
		if (search->leads[i] == value)
			return;
	if (v8_is_pointer(value) && search->lead_cnt < LEADS_MAX)
		search->leads[search->lead_cnt++] = value;
}

static void add_scopes(struct listener_search *search, uint64_t function)
{
	uint64_t receiver, variables[VARIABLES_MAX];
	struct v8_closure closure;
	struct v8_context scope;

	if (v8_bound_function_read(search->values, function, &function, &receiver)) {
		add_object(search, receiver);
		return;
	}
	if (!v8_closure_read(search->values, function, &closure))
		return;
	scope.previous = closure.context;
	for (int depth = 0;
	     depth < SCOPES_MAX && v8_context_read(search->values, scope.previous, &scope) &&
	     !scope.is_top_level;
	     depth++)
		for (size_t i = v8_context_slots(search->values, &scope, variables, VARIABLES_MAX);
		     i--;)
			add_object(search, variables[i]);
}

static uint64_t find_stream(struct v8_values *values, uint64_t handle, uint32_t id)
{
	uint64_t state = v8_symbol_property(
		values, v8_symbol_property(values, handle, "owner_symbol"), "state");
	struct v8_map_entry streams[STREAMS_MAX];

	for (size_t i = v8_map_entries(values, v8_property(values, state, "streams"), streams,
				       STREAMS_MAX);
	     i--;)
		if (v8_is_smi(streams[i].key) && v8_smi_value(streams[i].key) == (int64_t)id)
			return streams[i].value;
	return V8_NO_VALUE;
}

/* The package's `callProperties`; V8_NO_VALUE if they are not found. */
static uint64_t find_call(struct v8_values *values, uint64_t stream, const char *path)
{
	struct listener_search search = { .values = values };
	char text[V8_WORK_PATH_SZ];

	add_scopes(&search,
		   v8_property(values, v8_property(values, stream, "_events"), "trailers"));
	for (size_t i = 0; i < search.lead_cnt; i++) {
		struct v8_object object;

		if (!v8_value_read(values, search.leads[i], &object))
			continue;

		uint64_t method = v8_property_of(values, &object, "methodDefinition");

		if (v8_value_text(values, v8_property(values, method, "path"), text,
				  sizeof(text)) &&
		    text_equals(text, path) &&
		    v8_property_of(values, &object, "callback") != V8_NO_VALUE)
			return search.leads[i];
		add_object(&search, v8_property_of(values, &object, "listener"));
		add_object(&search, v8_property_of(values, &object, "nextListener"));
		add_scopes(&search, v8_property_of(values, &object, "onReceiveStatus"));
	}
	return V8_NO_VALUE;
}

void v8_grpc_caller_find(struct v8_values *values, uint64_t handle, uint32_t stream_id,
			 const char *path, struct v8_starter *out)
{
	const struct job_frame frame = {
		.receiver = find_call(values, find_stream(values, handle, stream_id), path)
	};
	struct v8_script_owners owners = { 0 };

	v8_starter_find(values, &owners, &(struct v8_job){ .frames = &frame, .frame_cnt = 1 }, out);
}
