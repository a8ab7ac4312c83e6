/* A temporary directory, and a child process to stand for a target, as a cmocka fixture. */
#pragma once

#include <limits.h>

#include "core/process/process.h"

#define SANDBOX_USER 54321

struct sandbox {
	char root[64]; /* holds an empty tmp/ */
	char path[PATH_MAX];
	pid_t child;
	struct process *process; /* of the child */
};

int sandbox_setup(void **state);
int sandbox_teardown(void **state);
#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, sandbox_teardown)

/* The full path of `name`, valid until the next call. */
const char *sandbox_path(struct sandbox *sandbox, const char *name);
/* `mode` is fopen()'s. Anyone may read a new file. */
void sandbox_write(struct sandbox *sandbox, const char *name, const char *mode, const char *text);

/* Forks a child that calls `prepare`, which may be NULL, and then sleeps. Waits for that. */
void sandbox_start(struct sandbox *sandbox, void (*prepare)(struct sandbox *sandbox));
/* The child has the directory as its root and runs as SANDBOX_USER. Skips the test unless root. */
void sandbox_start_confined(struct sandbox *sandbox);
/* Kills the child and waits for it. `process` stays open. */
void sandbox_kill(struct sandbox *sandbox);
