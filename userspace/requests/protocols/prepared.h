/* The shapes of one connection's prepared statements, by a number that its protocol chooses. */
#pragma once

#include <stdint.h>

#include "userspace/requests/protocols/shape.h"

/* A NULL pointer is an empty table. It is bounded: the oldest statement makes room. */
struct prepared;

void prepared_add(struct prepared **table, uint64_t key, const struct shape *shape);
/* One that is not there, as from before the attach, is only "prepared statement". */
void prepared_find(struct prepared *table, uint64_t key, struct shape *out);
/* Turns a statement's shape into that of the call which only prepares it. */
void prepared_mark(struct shape *shape);
void prepared_remove(struct prepared **table, uint64_t key);
void prepared_clear(struct prepared **table);
