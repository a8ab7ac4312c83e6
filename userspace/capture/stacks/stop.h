/* Stops a thread for the microseconds that copying its image takes. */
#pragma once

#include "userspace/capture/stacks/image.h"

/*
 * Returns 0, or -ESRCH if the thread has gone, -ETIMEDOUT if it did not get a CPU to stop on within
 * `patience_ns`, or the error of ptrace. The thread is not traced on return. `stopped_ns` runs from
 * the request to stop until the release, so it holds any time that the thread took to stop.
 */
int stop_and_copy(pid_t tid, uint64_t patience_ns, struct thread_image *image,
		  uint64_t *stopped_ns);
