/* Reads the method, the path and the framework's route of an HTTP request. */
#include "core/route.h"
#include "symbols/libuv/stream.h"
#include "symbols/v8/work/owners.h"

/* The words of a native object in which V8's versions keep the pointer to Node's part of it. */
#define FIRST_EMBEDDER_WORD 3
#define EMBEDDER_WORD_CNT 3
#define NEIGHBOURS_MAX 16

static bool is_object(struct v8_values *values, uint64_t value)
{
	struct v8_object object;

	return v8_value_read(values, value, &object) &&
	       v8_is_js_object(v8_values_memory(values)->layout, object.type);
}

static bool read_path(struct v8_values *values, uint64_t url, struct v8_work *out)
{
	char text[2 * V8_WORK_PATH_SZ];

	if (!v8_value_text(values, url, text, sizeof(text)))
		return false;
	path_of_target(out->path, sizeof(out->path), text);
	return true;
}

/* The application may have assigned anything. */
static bool read_method(struct v8_values *values, uint64_t method, struct v8_work *out)
{
	v8_value_text(values, method, out->method, sizeof(out->method));
	return out->method[0] && !out->method[strspn(out->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")];
}

static void read_route(struct v8_values *values, uint64_t route, struct v8_work *out)
{
	v8_value_text(values, route, out->route, sizeof(out->route));
}

/* TLS has a handle of its own, above that of the connection. */
uint32_t read_socket_fd(struct v8_values *values, uint64_t handle)
{
	uint64_t parent = v8_property(values, handle, "_parent");
	struct v8_object object;
	int fd = -1;

	if (!v8_value_read(values, parent == V8_NO_VALUE ? handle : parent, &object))
		return 0;
	for (size_t i = 0; i < EMBEDDER_WORD_CNT && fd < 0; i++)
		fd = stream_fd_of_owner(v8_values_memory(values)->process,
					v8_word(&object, (FIRST_EMBEDDER_WORD + i) * V8_WORD_SZ));
	return (uint32_t)MAX(fd, 0);
}

/*
 * A request is open until its response is ended, and then while the connection still sends that:
 * the rest of the handler that answered is its work too.
 */
static void read_connection(struct v8_values *values, const struct object_fields *request,
			    struct work_owner *out)
{
	uint64_t socket = field_get(request, "socket");
	uint64_t handle = v8_symbol_property(values, socket, "kHandle");
	uint64_t response = v8_property(values, socket, "_httpMessage");
	bool is_current = v8_property(values, response, "req") == request->object;
	bool is_connected = is_object(values, handle);

	if (!is_current)
		response = field_get(request, "res");
	out->is_open = (is_current && is_connected) ||
		       v8_value_is_false(values, v8_property(values, response, "finished"));
	if (is_connected)
		out->work.socket_fd = read_socket_fd(values, handle);
}

static uint64_t next_js_route(struct v8_values *values, const struct object_fields *request)
{
	uint64_t match =
		v8_property(values, field_get(request, "@NextInternalRequestMeta"), "match");

	return v8_property(values, v8_property(values, match, "definition"), "pathname");
}

bool read_http1_request(const struct found_object *found, struct work_owner *out)
{
	struct v8_values *values = found->values;
	const struct object_fields *request = &found->fields;
	struct v8_work *work = &out->work;

	*out = (struct work_owner){ .identity = request->object };
	/* A mounted router cuts `url`. */
	if (!read_method(values, field_get(request, "method"), work) ||
	    !(read_path(values, field_get(request, "originalUrl"), work) ||
	      read_path(values, field_get(request, "url"), work)))
		return false;
	read_connection(values, request, out);
	read_route(values, next_js_route(values, request), work);
	if (!work->route[0])
		read_express_route(values, request, work->route);
	return true;
}

static bool read_http2(struct v8_values *values, uint64_t stream, uint64_t headers,
		       struct work_owner *out)
{
	*out = (struct work_owner){
		stream, .is_open = is_object(values, v8_symbol_property(values, stream, "kHandle"))
	};
	return read_method(values, v8_property(values, headers, ":method"), &out->work) &&
	       read_path(values, v8_property(values, headers, ":path"), &out->work);
}

bool read_http2_request(const struct found_object *found, struct work_owner *out)
{
	return read_http2(found->values, field_get(&found->fields, "@stream"),
			  field_get(&found->fields, "@headers"), out);
}

/* A stream does not keep its headers, but its listener gets both. They share one string. */
bool read_http2_stream(const struct found_object *found, struct work_owner *out)
{
	uint64_t authority = field_get(&found->fields, "@authority"), headers = V8_NO_VALUE;

	for (size_t i = 0; i < MIN(found->neighbour_cnt, NEIGHBOURS_MAX); i++) {
		if (v8_property(found->values, found->neighbours[i], ":authority") != authority)
			continue;
		if (headers != V8_NO_VALUE && headers != found->neighbours[i])
			return false;
		headers = found->neighbours[i];
	}
	return headers != V8_NO_VALUE &&
	       read_http2(found->values, found->fields.object, headers, out);
}

/* Of Node's request within a framework's. */
static bool read_wrapped(const struct found_object *wrapper, const char *name,
			 struct work_owner *out)
{
	struct found_object found = { .values = wrapper->values };

	out->is_wrapped =
		fields_of(found.values, field_get(&wrapper->fields, name), &found.fields) &&
		(read_http1_request(&found, out) || read_http2_request(&found, out));
	return out->is_wrapped;
}

bool read_fastify_request(const struct found_object *found, struct work_owner *out)
{
	struct v8_values *values = found->values;
	uint64_t context = field_get(&found->fields, "@fastify.context");

	if (!read_wrapped(found, "raw", out))
		return false;
	read_route(values, v8_property(values, v8_property(values, context, "config"), "url"),
		   &out->work);
	return true;
}

/* While a router's middleware runs, its "route" has one of these, by the router's version. */
static bool is_middleware_pattern(const char *route)
{
	return *route != '/' || strstr(route, "{/*rest}") || strstr(route, "(?:") ||
	       strstr(route, "(.*)") || strstr(route, "([^/]*)");
}

bool read_koa_context(const struct found_object *found, struct work_owner *out)
{
	if (!read_wrapped(found, "req", out))
		return false;
	read_path(found->values, field_get(&found->fields, "originalUrl"), &out->work);
	read_route(found->values, field_get(&found->fields, "_matchedRoute"), &out->work);
	if (is_middleware_pattern(out->work.route))
		out->work.route[0] = '\0';
	return true;
}
