/* What a process has mapped, and how to open safely a file that it names. */
#pragma once

#include "core/process/confined.h"
#include "core/process/process.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t device, inode; /* inode 0: anonymous */
	bool writable, executable;
	const char *path; /* as the kernel shows it, without " (deleted)"; may be "" or "[stack]" */
};

/* Sorted by address. */
struct mappings {
	ARRAY_OF(struct mapping) list;
	char *text; /* holds the paths */
};

/* Returns 0 or -errno. `out` must be zeroed or hold an earlier result, which success replaces. */
int process_mappings(const struct process *process, struct mappings *out);
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
const struct mapping *mappings_main_stack(const struct mappings *mappings); /* NULL if not listed */
void mappings_release(struct mappings *mappings);

/*
 * Opens a regular file for reading as the process would: inside its root, which no symlink or ".."
 * leaves, and with its own user, groups and capabilities. Returns the descriptor or -errno.
 */
int process_open_file(const struct process *process, const char *path);
/* The text of such a file, as file_read() gives it. */
char *process_read_file(const struct process *process, const char *path, size_t max_sz);
/* Opens the very file behind a mapping, even one deleted or replaced since. Likewise -errno. */
int process_open_mapped(const struct process *process, const struct mapping *mapping);
