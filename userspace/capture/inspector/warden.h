/* A copy of this process that stands in for loopscope, should that be killed or suspended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/diag.h"

struct warden;

/*
 * These run in the copy, with no descriptor of ours but standard error. They see memory as it is
 * at the posting, except for the warden's notes.
 */
struct warden_duties {
	void (*after_death)(void *context);
	/* Asked while loopscope leaves the held socket unread. If so, the warden hangs up. */
	bool (*peer_awaits_hang_up)(void *context);
	void *context;
};

int warden_post(const struct warden_duties *duties, size_t notes_sz, struct warden **out,
		struct diag *d);
/* `notes_sz` bytes, zero at first, that both processes share. */
void *warden_notes(const struct warden *warden);
/* Keeps a socket open for as long as the warden lives, or until the release. */
void warden_hold(const struct warden *warden, int fd);
void warden_release(const struct warden *warden);
void warden_dismiss(struct warden *warden); /* accepts NULL */
