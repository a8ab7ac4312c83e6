/* The members of node-loop-detective 2.2.1's JSON, with its shapes, lengths and meanings. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/report/json/writer.h"

void json_detective_members(struct json_writer *writer, const struct report *report);
/* An item of `blockingPatterns`. */
cJSON *json_finding(const struct finding *finding);
