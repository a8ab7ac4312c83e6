/* A copy of this process that stands in for loopscope, should that be killed or suspended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/diag.h"

struct cleanup_process;

/*
 * These run in the copy, with no descriptor of ours but standard error. They see memory as it is
 * at the posting, except for the cleanup process's notes.
 */
struct cleanup_process_duties {
	void (*after_death)(void *context);
	/* Asked while loopscope leaves the held socket unread. If so, the cleanup process hangs up.
	 */
	bool (*peer_awaits_hang_up)(void *context);
	void *context;
};

int cleanup_process_post(const struct cleanup_process_duties *duties, size_t notes_sz,
			 struct cleanup_process **out, struct diag *d);
/* `notes_sz` bytes, zero at first, that both processes share. */
void *cleanup_process_notes(const struct cleanup_process *cleanup_process);
/* Keeps a socket open for as long as the cleanup process lives, or until the release. */
void cleanup_process_hold(const struct cleanup_process *cleanup_process, int fd);
void cleanup_process_release(const struct cleanup_process *cleanup_process);
void cleanup_process_dismiss(struct cleanup_process *cleanup_process); /* accepts NULL */
