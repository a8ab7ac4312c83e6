/* The output of `loopscope ps`. */
#pragma once

#include "core/facts/process_listing.h"
#include "userspace/report/render.h"

void text_process_table(FILE *out, const struct text_style *style,
			const struct process_listing *listing);
void json_process_table(FILE *out, const struct process_listing *listing);
