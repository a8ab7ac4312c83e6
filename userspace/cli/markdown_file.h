/* --markdown FILE, in every command that has it. */
#pragma once

#include "userspace/cli/options/options.h"
#include "userspace/cli/output_file.h"
#include "userspace/report/render.h"

/* Its settings are a struct output_file. */
extern const struct option_group markdown_option;
extern const struct text_style markdown_style;

/* Then it takes the place of the text. */
bool markdown_is_on_stdout(const struct output_file *file);
/* Does nothing if `file` has no path. `json` is whether that goes to standard output. */
int markdown_open(struct output_file *file, bool json, struct diag *d);
/* The same, for a command whose only other file is that of --html, which is open by now. */
int markdown_open_beside(struct output_file *file, const struct output_file *page, bool json,
			 struct diag *d);
/* Closes it, and says where it is. */
int markdown_finish(struct output_file *file, struct diag *d);

/* If it is open, writes it with `render(stream, &markdown_style, ...)`. Gives 0 or -errno. */
#define markdown_write(file, d, render, ...) \
	(!(file)->stream ? 0                                                         \
			 : (fflush(stdout), output_file_begin((file), (d)))          \
				   ?: (render((file)->stream, &markdown_style, __VA_ARGS__), \
				       markdown_finish((file), (d))))
