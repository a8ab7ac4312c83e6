#include "symbols/v8/objects/line_index.h"

#include <string.h>

#include "symbols/v8/code/varint.h"

#define LINES_PER_CHECKPOINT 64
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static void start_line(struct v8_line_index *index, uint32_t start)
{
	uint32_t length = start - index->last_start;

	for (; length >= V8_VARINT_MORE; length >>= V8_VARINT_BITS)
		*array_push(&index->lengths) = (uint8_t)(length | V8_VARINT_MORE);
	*array_push(&index->lengths) = (uint8_t)length;
	index->last_start = start;
	if (++index->ended_cnt % LINES_PER_CHECKPOINT == 0)
		*array_push(&index->checkpoints) =
			(struct v8_line_checkpoint){ start, (uint32_t)index->lengths.cnt };
}

static bool is_line_break(uint16_t unit)
{
	return unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
	       unit == PARAGRAPH_SEPARATOR;
}

/* Line breaks are below 14 or above 0x1fff, which four units are tested for at once. */
static size_t skip_plain(const uint16_t *units, size_t at, size_t end)
{
	for (uint64_t four; at + 4 <= end; at += 4) {
		memcpy(&four, units + at, sizeof(four));
		if (((four - 0x000e000e000e000e) | four) & 0xe000e000e000e000)
			break;
	}
	return at;
}

bool v8_line_index_add(struct v8_line_index *index, const uint16_t *units, size_t cnt)
{
	for (size_t i = 0; i < cnt;) {
		/* A carriage return ends its line only if no line feed follows to do so. */
		if (index->after_return && units[i] != '\n')
			start_line(index, index->unit_cnt);
		index->after_return = false;
		if (index->ended_cnt >= V8_LINES_MAX)
			return false;

		size_t from = i;

		i = skip_plain(units, i, cnt - 1);
		while (i < cnt - 1 && !is_line_break(units[i]))
			i++;

		uint16_t last = units[i++];

		index->unit_cnt += (uint32_t)(i - from);
		if (last == '\r')
			index->after_return = true;
		else if (is_line_break(last))
			start_line(index, index->unit_cnt);
	}
	return true;
}

size_t v8_line_index_finish(struct v8_line_index *index)
{
	if (index->after_return)
		start_line(index, index->unit_cnt);
	index->after_return = false;
	if (index->lengths.cnt) {
		index->lengths.items = must_realloc(index->lengths.items, index->lengths.cnt, 1);
		index->lengths.capacity = index->lengths.cnt;
	}
	return index->lengths.capacity +
	       index->checkpoints.capacity * sizeof(*index->checkpoints.items);
}

void v8_line_index_release(struct v8_line_index *index)
{
	array_free(&index->lengths);
	array_free(&index->checkpoints);
}

bool v8_line_index_find(const struct v8_line_index *index, uint32_t position, struct v8_line *out)
{
	if (position > index->unit_cnt)
		return false;

	size_t passed = count_leading(i, index->checkpoints.cnt,
				      index->checkpoints.items[i].start <= position);
	struct v8_line_checkpoint at = { 0 };

	if (passed)
		at = index->checkpoints.items[passed - 1];

	size_t lengths_at = at.lengths_at;

	*out = (struct v8_line){ (uint32_t)passed * LINES_PER_CHECKPOINT, at.start, 0 };
	for (; out->number < index->ended_cnt; out->number++) {
		uint64_t length;

		v8_varint_take(index->lengths.items, index->lengths.cnt, &lengths_at, &length);
		out->end = out->start + (uint32_t)length;
		if (position < out->end)
			return true;
		out->start = out->end;
	}
	out->end = index->unit_cnt;
	return true;
}
