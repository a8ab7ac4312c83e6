/*
 * A private file that is opened before a run and filled after it. If the run or the writing fails,
 * an older file of that name is still whole, and a new one is gone.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/diag.h"

/* Set `path` in one that is all zeroes. */
struct output_file {
	const char *path;
	FILE *stream;
	bool is_ours; /* it holds nothing but what we put there */
	bool is_plain; /* not a device, a pipe or a descriptor that we were given */
	FILE *older; /* the file of that name, while `stream` is an unnamed draft to replace it */
	int dir_fd; /* of its folder, as long as there is `older` */
};

/* `flag` is the long option that named it, for messages. */
int output_file_open(struct output_file *file, const char *flag, struct diag *d);
/* Fails if writing it would overwrite the input at `input_path`, which may be NULL. */
int output_file_protect(const struct output_file *file, const char *flag, const char *input_path,
			struct diag *d);
/* Are both open, and one file? */
bool output_file_same(const struct output_file *a, const struct output_file *b);
/* Begin, write to `stream` or its descriptor, which both stay the same, and finish. */
int output_file_begin(struct output_file *file, struct diag *d);
int output_file_finish(struct output_file *file, struct diag *d);
/* Says on standard error that it was written, and then `remark`. */
void output_file_announce(const struct output_file *file, const char *remark);
/* Closes one that is still open. */
void output_file_abandon(struct output_file *file);
