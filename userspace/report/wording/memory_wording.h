/* The words for the causes with the trait OF_MEMORY. The caller frees each result. */
#pragma once

#include "userspace/report/wording/format.h"

/* "the heap grows by 20 MiB/s, and reaches its limit in 3 min 10 s" */
char *memory_wording_size(const struct blame *blame, enum loop_role role);
/* That as a sentence. */
char *memory_wording_headline(const struct blame *blame, enum loop_role role);
char *memory_wording_explain(const struct blame *blame);
char *memory_wording_advice(const struct blame *blame, enum loop_role role);

/* "+20 MiB/s", "-1.5 KiB/s" */
struct figure format_growth_rate(double bytes_per_s);
