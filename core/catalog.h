/* Interns frames and their strings, so that equal frames are one pointer. Not thread-safe. */
#pragma once

#include "core/frame.h"

#define CATALOG_BUDGET_SZ ((size_t)24 * 1024 * 1024)

struct catalog;

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog); /* accepts NULL */

/*
 * The strings of `draft` may be any bytes, of any length. Once the budget is spent, a frame not
 * seen before comes back unnamed.
 */
const struct frame *catalog_frame(struct catalog *catalog, const struct frame *draft);
/* Whether that has happened. */
bool catalog_is_full(const struct catalog *catalog);

const struct frame *frame_unnamed(enum frame_kind kind);
const struct frame *frame_gap(void);
