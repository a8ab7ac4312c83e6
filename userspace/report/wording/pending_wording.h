/* The sentences about what a loop waits for. The caller frees each. */
#pragma once

#include "core/facts/pending.h"

/* Without its count and its frame: "awaiting pool.connect()", "server on *:3000". */
char *pending_wording_what(const struct loop_pending *loop, const struct pending_item *item);
/* The routes of its requests; NULL if none is known. */
char *pending_wording_requests(const struct pending_item *item);
/* NULL unless the item itself shows a fault. */
char *pending_wording_fix(const struct pending_item *item);
