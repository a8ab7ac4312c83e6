/*
 * The thread that owns the terminal under `loopscope top`. Whatever the terminal does, only this
 * thread waits for it: it reads the overview under a lock, and draws after it has let go.
 */
#pragma once

#include "userspace/analysis/overview.h"

struct viewer;

/* NULL if there is no terminal for a full screen. Call it before any thread has been started. */
struct viewer *viewer_new(void);
/* `overview` must outlive the viewer, and may change only between the next two. */
int viewer_start(struct viewer *viewer, const struct overview *overview, struct diag *d);
void viewer_begin_change(struct viewer *viewer);
void viewer_end_change(struct viewer *viewer);

/* The user has quit, or the terminal has gone. */
bool viewer_has_ended(const struct viewer *viewer);
/* Has it give back the screen, and does not wait for that. */
void viewer_ask_to_end(struct viewer *viewer);
/*
 * Waits a moment for that, and frees it. False if the terminal takes no output: the thread then
 * still holds standard output, and the caller must _exit().
 */
bool viewer_finish(struct viewer *viewer);
