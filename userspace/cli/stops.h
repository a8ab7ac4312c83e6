/* Ctrl-C and SIGTERM, held back so that a command can first leave its targets as it found them. */
#pragma once

#include <stdbool.h>

/* Call before any thread starts. Returns a descriptor that is readable once one has come. */
int stops_hold(void);
/* A closed terminal counts as one too, unless nohup says to go on. */
int stops_hold_with_hangup(void);
/* Returns whether one had come. */
bool stops_forget(int stop_fd);
/* Closes the descriptor. The next one ends loopscope. */
void stops_release(int stop_fd);
