/*
 * An object is known by the properties that its package gives it, which outlast bundling and
 * minifying as its class's name does not. An object of the application that merely holds a request
 * has no row: it may be shared, and hold whichever request came last.
 */
#include "symbols/v8/work/owners.h"

#include <stdio.h>

#include "core/text.h"

#define LISTENERS_MAX 8
/* Two of these make a name. */
#define HALF_NAME_SZ (V8_WORK_NAME_SZ / 2)

static bool add_field(void *context, const struct v8_property *property)
{
	struct object_fields *fields = context;

	fields->items[fields->cnt++] = *property;
	return fields->cnt == FIELDS_MAX;
}

static void fields_read(struct v8_values *values, const struct v8_object *object,
			struct object_fields *out)
{
	out->object = object->address + 1;
	out->cnt = 0;
	v8_properties_each(values, object, add_field, out);
}

bool fields_of(struct v8_values *values, uint64_t value, struct object_fields *out)
{
	struct v8_object object;

	out->cnt = 0;
	if (!v8_value_read(values, value, &object) ||
	    !v8_is_js_object(v8_values_memory(values)->layout, object.type))
		return false;
	fields_read(values, &object, out);
	return true;
}

uint64_t field_get(const struct object_fields *fields, const char *name)
{
	bool is_symbol = *name == '@';

	name += is_symbol;
	for (const struct v8_property *item = fields->items; item < fields->items + fields->cnt;
	     item++)
		if (item->name[0] == name[0] && item->is_symbol == is_symbol &&
		    text_equals(item->name, name))
			return item->value;
	return V8_NO_VALUE;
}

/* Joins two strings. The second may be missing. */
static bool read_pair(struct v8_values *values, uint64_t first, char separator, uint64_t second,
		      char out[V8_WORK_NAME_SZ])
{
	char texts[2][HALF_NAME_SZ];

	if (!v8_value_text(values, first, texts[0], HALF_NAME_SZ))
		return false;
	v8_value_text(values, second, texts[1], HALF_NAME_SZ);
	snprintf(out, V8_WORK_NAME_SZ, "%s%c%s", texts[0], texts[1][0] ? separator : '\0',
		 texts[1]);
	return true;
}

/* A resolver's `info`, or the context of a whole execution, which has no field. */
static bool read_graphql(const struct found_object *found, struct work_owner *out)
{
	struct v8_values *values = found->values;
	uint64_t operation = field_get(&found->fields, "operation");
	uint64_t type = field_get(&found->fields, "parentType");

	*out = (struct work_owner){ operation, true, .work.unit = UNIT_GRAPHQL };
	read_pair(values, v8_property(values, type, "name"), '.',
		  field_get(&found->fields, "fieldName"), out->work.unit_field);
	return read_pair(values, v8_property(values, operation, "operation"), ' ',
			 v8_property(values, v8_property(values, operation, "name"), "value"),
			 out->work.unit_name);
}

/* @grpc/grpc-js sets `cancelled` when the stream closes, also after a good answer. */
static bool read_grpc_call(const struct found_object *found, struct work_owner *out)
{
	*out = (struct work_owner){ found->fields.object,
				    v8_value_is_false(found->values,
						      field_get(&found->fields, "cancelled")),
				    .work.unit = UNIT_GRPC };
	return v8_value_text(found->values, field_get(&found->fields, "path"), out->work.unit_name,
			     V8_WORK_NAME_SZ);
}

static bool has_listener(struct v8_values *values, uint64_t listeners, uint64_t function)
{
	uint64_t several[LISTENERS_MAX];
	size_t cnt = v8_array_elements(values, listeners, several, LISTENERS_MAX);

	while (cnt && listeners != function)
		listeners = several[--cnt];
	return listeners == function;
}

/* The socket is `this` of its listeners, so the event is the one that has this listener. */
static bool read_socket_event(const struct found_object *found, struct work_owner *out)
{
	struct object_fields events;
	size_t cnt = 0;

	if (!found->method)
		return false;
	*out = (struct work_owner){ found->method, true, .work.unit = UNIT_SOCKET_IO };
	fields_of(found->values, field_get(&found->fields, "_events"), &events);
	for (size_t i = 0; i < events.cnt; i++) {
		if (!has_listener(found->values, events.items[i].value, found->method))
			continue;
		text_copy_valid(out->work.unit_name, V8_WORK_NAME_SZ, events.items[i].name);
		cnt++;
	}
	return cnt == 1;
}

/* Only a worker gives a job its lock's token, so one that was just added has none. */
static bool read_bullmq_job(const struct found_object *found, struct work_owner *out)
{
	struct v8_values *values = found->values;
	const struct object_fields *job = &found->fields;
	uint64_t finished_on = field_get(job, "finishedOn");
	struct v8_object time;
	char token[2];

	v8_value_read(values, finished_on, &time);
	*out = (struct work_owner){ job->object,
				    finished_on == V8_NO_VALUE ||
					    time.type ==
						    v8_values_memory(values)->layout->types.oddball,
				    .work.unit = UNIT_BULLMQ };
	return v8_value_text(values, field_get(job, "token"), token, sizeof(token)) &&
	       read_pair(values, v8_property(values, field_get(job, "queue"), "name"), ':',
			 field_get(job, "name"), out->work.unit_name);
}

/* The first row that fits is taken. Express, Next.js and NestJS add to Node's own request. */
static const struct owner_row rows[] = {
	/* Node: IncomingMessage and ServerResponse, the same for HTTP/2, and its bare stream. */
	{ { "httpVersionMajor", "rawHeaders" }, .read = read_http1_request },
	{ { "_sent100", "req" }, .leads = { "req" } },
	{ { "@stream", "@rawHeaders" }, .read = read_http2_request },
	{ { "@stream", "@headers" }, .leads = { "@stream" } },
	{ { "@protocol", "@authority" }, read_http2_stream, .leads = { "@request" } },
	/* Fastify: request and reply. */
	{ { "raw", "request", "log" }, .leads = { "request" } },
	{ { "@fastify.context", "raw" }, .read = read_fastify_request },
	/* Koa: request or response, and context. */
	{ { "ctx", "req", "res", "app" }, .leads = { "ctx" } },
	{ { "originalUrl", "req", "res", "app" }, .read = read_koa_context },
	/* Next.js: its wrappers, and React's state of one rendering. */
	{ { "_req", "method", "url" }, .leads = { "_req" } },
	{ { "_res", "destination" }, .leads = { "_res" } },
	{ { "pingedTasks", "onError" },
	  .leads = { "onError", "onAllReady", "onShellReady" },
	  true },
	/* RxJS, through which NestJS's interceptors wait for a controller. */
	{ { "isStopped", "destination" }, .leads = { "destination" } },
	{ { "partialObserver" }, .leads = { "partialObserver" } },
	{ { "complete", "next", "error" }, .leads = { "error" } },

	{ { "operation", "fragments", "variableValues" }, .read = read_graphql },
	{ { "cancelled", "path", "call", "metadata" }, .read = read_grpc_call },
	{ { "nsp", "handshake", "_events" }, .read = read_socket_event },
	{ { "attemptsMade", "queue", "name", "token" }, .read = read_bullmq_job },
};

static const struct owner_row *row_with_marks(const struct object_fields *fields)
{
	for (const struct owner_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		size_t i = 0;

		while (i < ARRAY_SIZE(row->marks) && row->marks[i] &&
		       field_get(fields, row->marks[i]) != V8_NO_VALUE)
			i++;
		if (i == ARRAY_SIZE(row->marks) || !row->marks[i])
			return row;
	}
	return NULL;
}

/* Most objects are of no interest, which their cached shape tells without a read. */
const struct owner_row *owner_row_of(struct v8_values *values, const struct v8_object *object,
				     struct object_fields *fields)
{
	const struct v8_shape *shape = v8_shape_of(values, v8_word(object, 0));

	fields->cnt = shape ? MIN(shape->field_cnt, FIELDS_MAX) : 0;
	for (size_t i = 0; i < fields->cnt; i++)
		fields->items[i] = (struct v8_property){ shape->fields[i].name,
							 .is_symbol = shape->fields[i].is_symbol };
	if (!shape || (!shape->is_dictionary && !row_with_marks(fields)))
		return NULL;
	fields_read(values, object, fields);
	return row_with_marks(fields);
}
