/* A pattern that was built at run time may hold a program's data, so only its shape is shown. */
#pragma once

#include "core/frame.h"

struct v8_reader;

/* Writes the pattern with an ellipsis for each run of literal text, cut to fit. */
void regex_shape(const char *pattern, char *out, size_t out_sz);
/* The pattern itself if it is a literal in one of the stack's innermost scripts; else its shape. */
void regex_shown(struct v8_reader *reader, struct stack stack, const char *pattern, char *out,
		 size_t out_sz);
