/* Turns a series of looks at one loop into its events. One thread at a time may use it. */
#pragma once

#include "userspace/capture/ptrace/outbox.h"

struct observer;

/* Takes the first look. `loop` and `outbox` must outlive the result. */
int observer_new(const struct watched_loop *loop, uint64_t threshold_ns, struct outbox *outbox,
		 struct observer **out, struct diag *d);
void observer_free(struct observer *observer); /* accepts NULL */

/* Takes a look, and perhaps a stack. Returns the time until the next; 0 if the thread has gone. */
uint64_t observer_step(struct observer *observer, const struct capture_subject *subject);
/* Posts the stall that is still going on, if one is. */
void observer_finish(struct observer *observer);
