/* A forked process that closes the inspector if loopscope is killed or suspended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/diag.h"

struct cleanup_process;

/*
 * These run in the fork, with no descriptor of ours but standard error. They see memory as it was
 * at the fork, except for the shared bytes.
 */
struct cleanup_process_calls {
	void (*after_death)(void *context);
	/* Asked while loopscope leaves the held socket unread. If true, the fork hangs up. */
	bool (*peer_awaits_hang_up)(void *context);
	void *context;
};

int cleanup_process_start(const struct cleanup_process_calls *calls, size_t shared_sz,
			  struct cleanup_process **out, struct diag *d);
/* `shared_sz` bytes, zero at first, that both processes share. */
void *cleanup_process_shared(const struct cleanup_process *cleanup_process);
/* Keeps a socket open for as long as the cleanup process lives, or until the release. */
void cleanup_process_hold(const struct cleanup_process *cleanup_process, int fd);
void cleanup_process_release(const struct cleanup_process *cleanup_process);
void cleanup_process_stop(struct cleanup_process *cleanup_process); /* accepts NULL */
