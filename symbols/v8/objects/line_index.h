/* Where the lines of a source start, in little more than a byte a line, without its text. */
#pragma once

#include <stdint.h>

#include "core/memory.h"

#define V8_LINES_MAX (4 * MIB)

struct v8_line_checkpoint {
	uint32_t start; /* of its line, in the source */
	uint32_t lengths_at;
};

/* All zeroes is an empty one. Positions count UTF-16 units. */
struct v8_line_index {
	ARRAY_OF(uint8_t) lengths; /* varints, one for each line that has ended */
	ARRAY_OF(struct v8_line_checkpoint) checkpoints; /* one for every so many lines */
	uint32_t ended_cnt, last_start, unit_cnt;
	bool after_return;
};

/* Takes the source in order. False once it has V8_LINES_MAX lines; the rest is then unknown. */
bool v8_line_index_add(struct v8_line_index *index, const uint16_t *units, size_t cnt);
/* After the last units. Returns the memory that it holds. */
size_t v8_line_index_finish(struct v8_line_index *index);
void v8_line_index_release(struct v8_line_index *index);

struct v8_line {
	uint32_t number; /* from 0 */
	uint32_t start, end; /* the line break is included */
};

/* The end of the source is a position too. */
bool v8_line_index_find(const struct v8_line_index *index, uint32_t position, struct v8_line *out);
