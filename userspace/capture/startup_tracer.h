/*
 * Holds each new Node process of a tree before its first line, until loopscope is attached.
 *
 * The startup tracer is a process of its own that traces the tree, so a loopscope that is busy or
 * suspended keeps no signal from it. It sets no breakpoint and sends no signal. However the startup
 * tracer ends, the kernel lets go of the tree, and it does end with loopscope, or when an answer is
 * overdue.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "core/diag.h"

struct startup_tracer;

enum startup_tracer_verdict {
	STARTUP_TRACER_HOLD_LATER, /* hold it again when it next looks for a file */
	STARTUP_TRACER_PASS, /* let it run, and follow what it starts */
	STARTUP_TRACER_LET_GO, /* stop tracing it */
};

/* `root` is to exec next. Call before any thread starts. */
int startup_tracer_start(pid_t root, struct startup_tracer **out, struct diag *d);
void startup_tracer_free(struct startup_tracer *startup_tracer); /* accepts NULL */

/* Readable when a process is held; -1 once the startup tracer has ended. Borrowed. */
int startup_tracer_fd(const struct startup_tracer *startup_tracer);
/*
 * A process that is held, which awaits a verdict; 0 if there is none. Each program is first held as
 * it starts its first thread, when all its libraries are loaded.
 */
pid_t startup_tracer_next_held(struct startup_tracer *startup_tracer);
void startup_tracer_answer(const struct startup_tracer *startup_tracer, pid_t pid,
			   enum startup_tracer_verdict verdict);
