/* The description of the terminal on standard output. */
#pragma once

#include <stdbool.h>

/*
 * The host's, or else one that is built in, which it names in the environment. False for a terminal
 * that cannot move its cursor.
 */
bool terminfo_load(void);
/* Writes what takes the terminal from a full screen back to the shell's. */
void terminfo_put_reset(void);
/* ncurses loads a description of its own when it opens the screen. */
void terminfo_release(void);
