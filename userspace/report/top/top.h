/* The screens of `loopscope top`. */
#pragma once

#include "userspace/analysis/overview.h"
#include "userspace/report/render.h"

/* Where the parts of the table are, in lines from its top. The caller frees `starts`. */
struct table_map {
	size_t head_cnt; /* the lines above the first process */
	ARRAY_OF(size_t) starts; /* of each process, and then of the end */
};

/* No line is wider than the style says. `map` may be NULL. */
void text_top_table(FILE *out, const struct text_style *style, const struct overview *overview,
		    struct table_map *map);
/* Its verdict, findings and hottest functions. */
void text_top_process(FILE *out, const struct text_style *style,
		      const struct overview_process *process);
void json_top(FILE *out, const struct overview *overview);
