/* A copy of this process that sleeps, and clears up if loopscope dies before it could do so. */
#pragma once

#include <stddef.h>

#include "core/diag.h"

struct warden;

/*
 * `duty` runs in the copy, with no descriptor of ours but standard error. It sees memory as it is
 * now, except for the warden's notes.
 */
int warden_post(void (*duty)(void *context), void *context, size_t notes_sz, struct warden **out,
		struct diag *d);
/* `notes_sz` bytes, zero at first, that both processes share. */
void *warden_notes(const struct warden *warden);
/* Keeps a socket open for as long as the warden lives, or until the release. */
void warden_hold(const struct warden *warden, int fd);
void warden_release(const struct warden *warden);
void warden_dismiss(struct warden *warden); /* accepts NULL */
