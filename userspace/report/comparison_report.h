/* A comparison as text, and as the JSON that docs/guide/compare.md describes. */
#pragma once

#include <cjson/cJSON.h>

#include "userspace/analysis/compare/comparison.h"
#include "userspace/report/render.h"

void text_comparison(FILE *out, const struct text_style *style,
		     const struct comparison *comparison);
/* The caller frees the value. */
cJSON *json_comparison(const struct comparison *comparison);

/* Such as "improved". */
extern const char *const change_names[CHANGE_CNT];
extern const char *const route_percentile_keys[ROUTE_PERCENTILE_CNT];
