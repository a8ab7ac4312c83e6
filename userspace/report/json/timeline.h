/* A settled timeline as the page's script reads it; web/types.js describes the fields. */
#pragma once

#include "userspace/analysis/timeline/timeline.h"
#include "userspace/report/json/writer.h"

void json_timeline(FILE *out, const struct timeline *timeline);

/* Its source, and which one: "v8 4242", "pool threads", "cgroup". The caller frees it. */
char *lane_owner_name(const struct lane *lane);
