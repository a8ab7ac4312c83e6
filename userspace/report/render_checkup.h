/* The renderers of `doctor`. Each writes to a stream, which the caller checks. */
#pragma once

#include "userspace/analysis/checkup.h"
#include "userspace/report/render.h"

void text_checkup(FILE *out, const struct text_style *style, const struct checkup *checkup);
void json_checkup(FILE *out, const struct checkup *checkup);
