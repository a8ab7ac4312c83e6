/*
 * V8's profile charges the time of a builtin, such as JSON.parse or a regular expression, to the
 * line that calls it. This infers the builtin from that line's text.
 */
#pragma once

#include <stdbool.h>

enum line_work {
	WORK_PLAIN, /* no builtin that has a cause of its own */
	WORK_JSON_PARSE,
	WORK_JSON_STRINGIFY,
	WORK_REGEX,
	WORK_ATOMICS_WAIT,
	WORK_ERROR,
	WORK_AMBIGUOUS,
	WORK_UNREAD, /* the text could not be had */
	WORK_CNT,
};

#define LINE_REGEX_SZ 200

struct line_reading {
	enum line_work work;
	char regex[LINE_REGEX_SZ]; /* the pattern, if the line has just one literal; else empty */
};

/* `whole` is false for a stretch of minified code, most of which may not be what ran. */
struct line_reading line_read(const char *text, bool whole);
