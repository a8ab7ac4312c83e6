/* Makes the target's text safe to show on a terminal. terminal_put() is declared in render.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One character as it is shown: itself, or an escape such as \x1b. */
struct glyph {
	char text[12];
	unsigned int columns;
};

/* Would a terminal obey it, or reorder the line for it? */
bool terminal_is_control(uint32_t character);
/* Takes one character off a non-empty `*text`, which need not be valid UTF-8. */
struct glyph terminal_next_glyph(const char **text);
/* The width of `text` once it is escaped. */
size_t terminal_columns(const char *text);
/* The start of `text`, with an ellipsis if it is cut to fit. Unescaped; the caller frees it. */
char *terminal_clip(const char *text, size_t max_columns);
/* The same, but it keeps the end. */
char *terminal_clip_start(const char *text, size_t max_columns);
