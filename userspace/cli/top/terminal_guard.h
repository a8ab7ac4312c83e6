/*
 * A small process that puts the terminal right if loopscope cannot: after a crash or SIGKILL, or
 * when it has to exit while the terminal takes no output.
 */
#pragma once

#include <stdbool.h>
#include <termios.h>

struct terminal_guard;

/*
 * Finds a description of the terminal, and starts the process. NULL if standard input and output
 * are no terminal that can show a full screen. Call it before any thread has been started.
 */
struct terminal_guard *terminal_guard_start(void);
/* The screen is about to be taken. */
void terminal_guard_arm(struct terminal_guard *guard, const struct termios *shell_modes,
			const struct termios *own_modes);
void terminal_guard_disarm(struct terminal_guard *guard);
/* If it is armed, it acts now. It may outlive loopscope, until the terminal takes output again. */
void terminal_guard_stop(struct terminal_guard *guard);
void terminal_guard_free(struct terminal_guard *guard);
