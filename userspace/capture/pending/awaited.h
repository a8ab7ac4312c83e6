/* What a line of source awaits, without any of its arguments or literals. */
#pragma once

#include <stddef.h>

/* "pool.connect()" for "const client = await pool.connect(options);". Empty unless that is sure. */
void awaited_expression(const char *line, char *out, size_t out_sz);
