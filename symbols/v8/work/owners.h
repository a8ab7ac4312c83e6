/* The objects that stand for a request or a unit of work, and those that lead to one. */
#pragma once

#include "symbols/v8/work/work.h"

#define FIELDS_MAX 96
#define LEADS_MAX 3

/* The own properties of one object. */
struct object_fields {
	uint64_t object;
	size_t cnt;
	struct v8_property items[FIELDS_MAX];
};

/* False, with no fields, for anything but an object. */
bool fields_of(struct v8_values *values, uint64_t value, struct object_fields *out);
/* "@name" is the Symbol with that description. V8_NO_VALUE if there is none. */
uint64_t field_get(const struct object_fields *fields, const char *name);

/* An object, and where it was met. */
struct found_object {
	struct v8_values *values;
	struct object_fields fields;
	uint64_t method; /* the function whose `this` it is; else 0 */
	const uint64_t *neighbours; /* the other arguments or variables */
	size_t neighbour_cnt;
};

struct work_owner {
	uint64_t identity; /* the same by whichever object it is found */
	bool is_open; /* it has not been answered or finished */
	bool is_wrapped; /* it was read through its framework's object, which knows more */
	struct v8_work work; /* not masked */
};

struct owner_row {
	const char *marks[4]; /* the properties by which it is known */
	/* False if this one is no owner after all, as a client's IncomingMessage is none. */
	bool (*read)(const struct found_object *found, struct work_owner *out);
	const char *leads[LEADS_MAX]; /* properties that belong to the same owner */
	/* It counts also in a variable that a minifier assigns, and behind any then(). */
	bool is_never_shared;
};

/* NULL for an object of no known kind. `fields` may then have only their names. */
const struct owner_row *owner_row_of(struct v8_values *values, const struct v8_object *object,
				     struct object_fields *fields);

/* Of a socket's native handle; 0 if it is unknown. */
uint32_t read_socket_fd(struct v8_values *values, uint64_t handle);

/* The readers of http_request.c. */
bool read_http1_request(const struct found_object *found, struct work_owner *out);
bool read_http2_request(const struct found_object *found, struct work_owner *out);
bool read_http2_stream(const struct found_object *found, struct work_owner *out);
bool read_fastify_request(const struct found_object *found, struct work_owner *out);
bool read_koa_context(const struct found_object *found, struct work_owner *out);

/* Of a request that Express has routed, with the paths at which its routers are mounted. */
void read_express_route(struct v8_values *values, const struct object_fields *request,
			char out[V8_WORK_PATH_SZ]);
