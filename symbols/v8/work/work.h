/*
 * Finds the request, or another unit of work, that a running job belongs to. search.c has the
 * rules, and owners.c the packages that are known.
 */
#pragma once

#include "core/request_event.h"
#include "symbols/v8/jobs/job.h"

#define V8_WORK_PATH_SZ 256
#define V8_WORK_NAME_SZ 96

/* As struct work, with "" for a text that is unknown. */
struct v8_work {
	bool is_unsure; /* it is empty, but the search came too late or was cut short */
	bool is_shared;
	char method[16], route[V8_WORK_PATH_SZ], path[V8_WORK_PATH_SZ];
	uint32_t socket_fd;
	enum unit_kind unit;
	char unit_name[V8_WORK_NAME_SZ], unit_field[V8_WORK_NAME_SZ];
};

/* The texts are masked. `out` is empty unless the job is surely one route's or one unit's. */
void v8_work_find(struct v8_values *values, const struct v8_job *job, struct v8_work *out);

/* The result points into `found`. */
static inline struct work v8_work_describe(const struct v8_work *found)
{
	return (struct work){ !found->is_unsure,
			      found->method[0] ? found->method : NULL,
			      found->route[0] ? found->route : NULL,
			      found->path[0] ? found->path : NULL,
			      found->socket_fd,
			      found->unit,
			      found->unit_name[0] ? found->unit_name : NULL,
			      found->unit_field[0] ? found->unit_field : NULL,
			      found->is_shared };
}
