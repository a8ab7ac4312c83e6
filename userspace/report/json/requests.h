/* What --requests adds to the JSON. */
#pragma once

#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"

/* requests, routes and requestTotals; nothing where requests were not followed. */
void json_request_members(struct json_writer *writer, const struct report *report);
/* Null if none is known. */
cJSON *json_guilty_request(const struct guilty_request *guilty);
cJSON *json_held_up(const struct report *report, const struct stall *stall);
cJSON *json_guilty_routes(const struct finding *finding);
/* Adds method and route, and returns `object`. */
cJSON *json_add_route_name(cJSON *object, const struct route_name *name);
