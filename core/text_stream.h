/* A text that is built by printing to a stream. Running out of memory ends the program. */
#pragma once

#include <stdio.h>

#include "core/memory.h"

/* `*text` and `*sz` are set by the close; the caller then frees the text. */
static inline FILE *must_open_text(char **text, size_t *sz)
{
	FILE *stream = open_memstream(text, sz);

	if (!stream)
		out_of_memory();
	return stream;
}

static inline void must_close_text(FILE *stream)
{
	if (fclose(stream))
		out_of_memory();
}
