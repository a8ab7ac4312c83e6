/* The shape of a SQL statement: "SELECT … FROM items WHERE order_id = ?". */
#pragma once

#include "userspace/requests/protocols/shape.h"
#include "userspace/requests/protocols/sql_lexer.h"

/* `is_cut`: the statement goes on after these `sz` bytes. */
void sql_shape(struct shape *out, enum sql_dialect dialect, const char *text, size_t sz,
	       bool is_cut);
