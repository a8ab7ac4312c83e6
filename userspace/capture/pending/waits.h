/* Reads what one loop waits for, and names it. It only reads, and needs only CAP_SYS_PTRACE. */
#pragma once

#include "symbols/v8/pending/pending.h"
#include "userspace/capture/watched.h"

struct wait_reader;

/* The loop must outlive the result. Fails, saying why, if its heap cannot be read. */
int wait_reader_open(const struct watched_loop *loop, struct v8_pace pace, struct wait_reader **out,
		     struct diag *d);
void wait_reader_free(struct wait_reader *reader); /* accepts NULL */

/*
 * Adds the pools, suspended functions and timers to `out`. Returns as v8_pending_read() does.
 * `is_partial` says whether some may be missing.
 */
int wait_reader_read(struct wait_reader *reader, enum v8_pending_depth depth,
		     struct loop_pending *out, bool *is_partial, struct diag *d);
/* Borrowed. NULL for NULL. */
struct v8_pending *wait_reader_heap(const struct wait_reader *reader);
