/* What becomes of a report besides being printed, live or from a recording: files, and rules. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/cli/markdown_file.h"
#include "userspace/cli/options/rule_options.h"

struct html_content;
struct outputs;

/* Its settings are a struct outputs. */
extern const struct option_group output_options;

/* All the groups of options that `outputs` takes, as items of an array of struct option_use. */
/* clang-format off */
#define OUTPUT_OPTION_USES(outputs)                      \
	{ &markdown_option, outputs_markdown(outputs) }, \
	{ &output_options, (outputs) },                  \
	{ &rule_options, outputs_rules(outputs) }
/* clang-format on */

struct outputs *outputs_new(void);
void outputs_free(struct outputs *outputs); /* accepts NULL */
/* For a --compare that names a folder with several. */
void outputs_choose_service(struct outputs *outputs, const char *service);

struct rules *outputs_rules(struct outputs *outputs);
struct output_file *outputs_markdown(struct outputs *outputs);
bool outputs_name_a_file(const struct outputs *outputs);
/* Checks the files before any time is spent, and sets `tap` if they need every event. */
int outputs_open(struct outputs *outputs, bool json, struct event_sink *tap, struct diag *d);
/* For each summary but the last, which alone the next two get. */
void outputs_note_period(struct outputs *outputs, const struct report *report);
/*
 * Before the report is printed: lends it the results of the rules. This and the next take the exit
 * status so far, and return it as it is then.
 */
int outputs_judge(struct outputs *outputs, struct report *report, int status);
/* After it has been printed. */
int outputs_write(struct outputs *outputs, const struct report *report, bool json, int status);

/* For a command with an --html of its own. Does nothing if `file` has no path. */
int outputs_write_page(struct output_file *file, const struct html_content *content,
		       struct diag *d);
