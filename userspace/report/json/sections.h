/* The parts of the JSON report, and of the page's data. */
#pragma once

#include "userspace/analysis/requests/span_tree.h"
#include "userspace/analysis/timeline/timeline.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"

/* The members of node-loop-detective 2.2.1's JSON, with its shapes, lengths and meanings. */
void json_detective_members(struct json_writer *writer, const struct report *report);
/* Each is an item of `blockingPatterns`. */
/* "url:line"; null if there is none. */
cJSON *json_location(const struct frame *culprit);
cJSON *json_finding(const struct finding *finding);
cJSON *json_route_finding(const struct route_finding *finding);
/* An item of `targets`. */
cJSON *json_target(const struct target_summary *target);
/* lagEvents and slowIOEvents, and the members that sum them up. */
void json_inspection_members(struct json_writer *writer, const struct report *report);

/* requests, routes and requestTotals; nothing where requests were not followed. */
void json_request_members(struct json_writer *writer, const struct report *report);
/* Null if none is known. */
cJSON *json_guilty_request(const struct guilty_request *guilty);
cJSON *json_held_up(const struct report *report, const struct stall *stall);
cJSON *json_guilty_routes(const struct finding *finding);
/* Adds method and route, and returns `object`. */
cJSON *json_add_route_name(cJSON *object, const struct route_name *name);
cJSON *json_span(const struct span_node *node);
cJSON *json_span_counts(const struct span_counts_event *counts);

/* An item of the `functions` of a page's tree. */
cJSON *json_tree_function(const struct frame *frame);
/* A settled timeline as the page's script reads it; web/types.js describes the fields. */
void json_timeline(FILE *out, const struct timeline *timeline);

/* Null outside Kubernetes. */
cJSON *json_pod(const struct pod *pod);
