/* What the commands share: reading values, and reporting failures. */
#pragma once

#include <sys/types.h>

#include "core/diag.h"
#include "userspace/report/render.h"

/* Each returns 0 or -EINVAL. */
int parse_pid(const char *text, pid_t *out, struct diag *d);
int parse_number(const char *flag, const char *text, double least, double most, const char *unit,
		 double *out, struct diag *d);
int parse_whole_number(const char *flag, const char *text, unsigned long least, unsigned long most,
		       unsigned long *out, struct diag *d);
/* In whole ones, as Node's timers count them: from 1 to an hour. */
int parse_milliseconds(const char *flag, const char *text, uint64_t *out_ns, struct diag *d);

/* One line on standard error. `message` may hold the target's text. */
void print_notice(const char *label, const char *message);
/* Prints the one line, and returns EXIT_ERROR. */
int print_failure(const struct diag *d);
/* Flushes standard output. Returns `status`, or EXIT_ERROR if the output did not all arrive. */
int finish_output(int status);
/* Colour only on a terminal, and not under NO_COLOR. */
struct text_style style_for(FILE *stream);
