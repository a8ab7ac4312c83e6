/*
 * Holds each new Node process of a tree before its first line, until loopscope is attached.
 *
 * The usher is a process of its own that traces the tree, so a loopscope that is busy or suspended
 * keeps no signal from it. It sets no breakpoint and sends no signal. However the usher ends, the
 * kernel lets go of the tree, and it does end with loopscope, or when an answer is overdue.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "core/diag.h"

struct usher;

enum usher_verdict {
	USHER_HOLD_LATER, /* hold it again when it next looks for a file */
	USHER_PASS, /* let it run, and follow what it starts */
	USHER_LET_GO, /* stop tracing it */
};

/* `root` is to exec next. Call before any thread starts. */
int usher_start(pid_t root, struct usher **out, struct diag *d);
void usher_free(struct usher *usher); /* accepts NULL */

/* Readable when a process is held; -1 once the usher has ended. Borrowed. */
int usher_fd(const struct usher *usher);
/*
 * A process that is held, which awaits a verdict; 0 if there is none. Each program is first held as
 * it starts its first thread, when all its libraries are loaded.
 */
pid_t usher_next_held(struct usher *usher);
void usher_answer(const struct usher *usher, pid_t pid, enum usher_verdict verdict);
