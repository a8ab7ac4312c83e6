/* What every command prints beside its result. A terminal obeys none of a message's text. */
#pragma once

#include "userspace/report/render.h"
#include "userspace/run/live.h"

/* One line on standard error. */
void print_notice(const char *label, const char *message);
/* The same as a warner's function, whose context is the label. */
void print_labelled(void *label, struct warning warning);
extern const struct warner stderr_warner;
/* Text on standard error that must show before its line has ended. */
void print_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Says that an inspector has been opened for this option, which is named without its dashes. */
struct warner inspector_announcer(const char *option);

/* Prints the one line, and returns EXIT_ERROR. */
int print_failure(const struct diag *d);
/* As print_failure() if `result` is a -errno; else EXIT_DONE. */
int status_after(int result, const struct diag *d);
/* Flushes standard output. Returns `status`, or EXIT_ERROR if the output did not all arrive. */
int finish_output(int status);

/* Colour only on a terminal, and not under NO_COLOR. */
struct text_style style_for(FILE *stream);

/* Says what is watched. `folder` is NULL unless it is recorded; a duration of 0 has no end. */
void announce_run(const struct live_options *live, size_t process_cnt, const char *folder,
		  uint64_t duration_ns);

/*
 * Keeps a reader that has stopped reading from holding up a run, which must go on draining its
 * engine, hearing Ctrl-C, and letting an inspected target exit. Between backlog_begin() and
 * backlog_end(), what stdout and stderr cannot take at once is kept in memory.
 */
void backlog_begin(void);
/* Writes as much as can be written without waiting. */
void backlog_pump(void);
/* Whether so much of standard output is waiting that nothing should be added. */
bool backlog_is_full(void);
/* Writes the rest, however long that takes. */
void backlog_end(void);
