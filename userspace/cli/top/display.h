/* Paints coloured text with ncurses. For one thread only, which any of these may block. */
#pragma once

#include <stddef.h>

#include "userspace/cli/top/terminal_guard.h"

/* Before any thread has been started. */
void display_prepare(void);

/* Takes over the screen, or gives it back. Each does nothing if that is done already. */
bool display_enter(struct terminal_guard *guard);
void display_leave(struct terminal_guard *guard);

struct display_size {
	size_t width, height;
};

/* Starts an empty picture, of the size that the terminal has now. */
struct display_size display_begin(void);

/* Which lines of a text go where. A line that is too wide goes on in the next, and counts twice. */
struct display_part {
	size_t first_line, line_cnt;
	size_t row; /* of the screen */
	size_t marked_line; /* is shown in reverse; SIZE_MAX for none */
};

/* `text` is as a struct page writes it. Returns how many lines it has in all. */
size_t display_put(const char *text, struct display_part part);
/* Sends what has changed. */
void display_end(void);
