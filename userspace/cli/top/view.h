/* What `loopscope top` shows, the table or one process, and what each key does to that. */
#pragma once

#include "userspace/cli/top/display.h"
#include "userspace/report/top/top.h"

/* All zeroes is the table, with the cursor on whichever process is first. */
struct top_view {
	uint64_t chosen; /* a process's serial */
	size_t index; /* of that process in the table */
	bool is_open;
	size_t table_scroll, process_scroll;
	size_t body_height; /* as last drawn */

	/* A copy of what is to be drawn, so that drawing needs no overview. */
	char *text;
	struct table_map map;
	ARRAY_OF(uint64_t) serials;
};

void top_view_release(struct top_view *view);
/* Writes the text. It touches no terminal. */
void top_view_compose(struct top_view *view, const struct overview *overview,
		      const struct text_style *style);
void top_view_draw(struct top_view *view, struct display_size size);
/* `key` is as getch() gives it. Returns false for one that quits. */
bool top_view_take_key(struct top_view *view, int key);
