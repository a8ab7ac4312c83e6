/* The files that a report can be written to as well, live or from a recording. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/cli/options/options.h"

struct html_content;
struct output_file;
struct outputs;

/* Its settings are a struct outputs. */
extern const struct option_group output_options;

struct outputs *outputs_new(void);
void outputs_free(struct outputs *outputs); /* accepts NULL */

bool outputs_name_a_file(const struct outputs *outputs);
/* Checks the files before any time is spent, and sets `tap` if they need every event. */
int outputs_open(struct outputs *outputs, struct event_sink *tap, struct diag *d);
/* After the report has been printed. Takes the exit status so far, and returns the final one. */
int outputs_write(struct outputs *outputs, const struct report *report, bool json, int status);

/* For a command with an --html of its own. Does nothing if `file` has no path. */
int outputs_write_page(struct output_file *file, const struct html_content *content,
		       struct diag *d);

/* --fail-on-stall. A limit of 0 is none. */
int parse_stall_limit(const char *text, double *out_ms, struct diag *d);
/* Returns `status` if the run passes. Else prints why, and returns another. */
int gate_status(double limit_ms, struct longest_turn longest, int status);
