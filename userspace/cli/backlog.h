/*
 * Keeps a reader that has stopped reading from holding up a run, which must go on draining its
 * engine, hearing Ctrl-C, and letting an inspected target exit. Between backlog_begin() and
 * backlog_end(), what stdout and stderr cannot take at once is kept in memory.
 */
#pragma once

#include <stdbool.h>

void backlog_begin(void);
/* Writes as much as can be written without waiting. */
void backlog_pump(void);
/* Whether so much of standard output is waiting that nothing should be added. */
bool backlog_is_full(void);
/* Writes the rest, however long that takes. */
void backlog_end(void);
