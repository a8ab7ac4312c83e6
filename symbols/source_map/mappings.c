#include "symbols/source_map/mappings.h"

#include <string.h>
#include <strings.h>

#define BLOCK_MIN_SZ 256
#define BLOCKS_MAX (64 * KIB)
#define SEGMENT_MAX_SZ ((size_t)256) /* with every digit escaped */
#define WINDOW_SZ (MAP_MAX_SZ / BLOCKS_MAX + 2 * SEGMENT_MAX_SZ)
/* Only a long line in no order at all needs more for one look-up. */
#define SEARCH_MAX_SZ MIB
#define VLQ_DIGIT_BITS 5
#define VLQ_MORE (1 << VLQ_DIGIT_BITS)
#define VLQ_DIGITS_MAX 7

/* Every field is coded as a step from the segment before, so the last segment is the state. */
struct mappings_decoder {
	uint32_t offset;
	bool on_segment; /* false at the start of a line */
	struct map_segment segment;
};

/* The text from one note to the next. */
struct mappings_block {
	struct mappings_decoder start;
	struct map_point least, greatest; /* of its segments */
};

struct map_mappings {
	char *text; /* NULL if it is in the input */
	const struct map_input *input;
	struct map_span span;
	ARRAY_OF(struct mappings_block) blocks;
	uint32_t last_line;
	bool has_unsorted_line;
};

/* Decodes a part of the text. Offsets count from the start of that part. */
struct mappings_window {
	const char *text;
	struct mappings_decoder decoder;
	uint32_t sz;
	char room[WINDOW_SZ + 1];
};

static int digit_value(char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	if (c == '+')
		return 62;
	return c == '/' ? 63 : -1;
}

/* Text that stays in the input is still JSON, and some encoders escape these two digits. */
static int take_escaped_digit(const char *text, struct mappings_decoder *decoder)
{
	static const char *const escapes[] = { "\\u002b", "\\/" };

	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (!strncasecmp(text + decoder->offset, escapes[i], strlen(escapes[i]))) {
			decoder->offset += (uint32_t)strlen(escapes[i]) - 1;
			return digit_value('+') + (int)i;
		}
	}
	return -1;
}

/* Adds the number at the decoder's offset to `field`. Its lowest bit is the sign. */
static bool add_step(const char *text, struct mappings_decoder *decoder, uint32_t *field)
{
	uint64_t bits = 0;

	for (int i = 0; i < VLQ_DIGITS_MAX; i++) {
		int digit = digit_value(text[decoder->offset]);

		if (digit < 0)
			digit = take_escaped_digit(text, decoder);
		if (digit < 0)
			return false;
		decoder->offset++;
		bits |= (uint64_t)(digit % VLQ_MORE) << (i * VLQ_DIGIT_BITS);
		if (digit & VLQ_MORE)
			continue;

		int64_t sum = *field + (bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1));

		*field = (uint32_t)sum;
		return sum >= 0 && sum < INT32_MAX;
	}
	return false;
}

static bool ends_segment(char c)
{
	return c == ',' || c == ';' || c == '\0';
}

/* Moves over one line break or one segment. False if that is malformed. */
static bool advance(const char *text, struct mappings_decoder *decoder)
{
	struct map_segment *segment = &decoder->segment;

	decoder->on_segment = text[decoder->offset] != ';';
	if (!decoder->on_segment) {
		decoder->offset++;
		segment->generated = (struct map_point){ segment->generated.line + 1, 0 };
		return true;
	}
	if (!add_step(text, decoder, &segment->generated.column))
		return false;
	segment->has_source = !ends_segment(text[decoder->offset]);
	if (segment->has_source && !(add_step(text, decoder, &segment->source) &&
				     add_step(text, decoder, &segment->original.line) &&
				     add_step(text, decoder, &segment->original.column)))
		return false;
	segment->has_name = !ends_segment(text[decoder->offset]);
	if (segment->has_name && !add_step(text, decoder, &segment->name))
		return false;
	if (!ends_segment(text[decoder->offset]))
		return false;
	decoder->offset += text[decoder->offset] == ',';
	return true;
}

/* Over `sz` bytes from `start`, or to the end of the text. */
static bool open_window(const struct map_mappings *mappings, struct mappings_decoder start,
			size_t sz, struct mappings_window *out)
{
	out->sz = (uint32_t)MIN(sz, mappings->span.sz - start.offset);
	out->decoder = start;
	out->decoder.offset = 0;
	if (mappings->text) {
		out->text = mappings->text + start.offset;
		return true;
	}

	/* The last segment may reach past the window. */
	size_t read_sz = MIN(out->sz + SEGMENT_MAX_SZ, mappings->span.sz - start.offset);

	out->text = out->room;
	out->room[read_sz] = '\0';
	return map_input_read(mappings->input, (size_t)mappings->span.offset + start.offset,
			      out->room, read_sz);
}

static bool next_in_window(struct mappings_window *window)
{
	return window->decoder.offset < window->sz && advance(window->text, &window->decoder);
}

static size_t block_sz(const struct map_mappings *mappings)
{
	return MAX(BLOCK_MIN_SZ, mappings->text ? 0 : mappings->input->sz / BLOCKS_MAX);
}

/* Moves `decoder` over one more block. */
static bool add_block(struct map_mappings *mappings, struct mappings_decoder *decoder,
		      size_t source_cnt, size_t name_cnt)
{
	struct mappings_block block = { *decoder, .least = MAP_POINT_LAST };
	struct mappings_window window;
	const struct map_segment *segment = &window.decoder.segment;

	if (!open_window(mappings, *decoder, block_sz(mappings), &window))
		return false;
	while (window.decoder.offset < window.sz) {
		struct map_point before = segment->generated;

		if (!advance(window.text, &window.decoder) ||
		    (segment->has_source && segment->source >= source_cnt) ||
		    (segment->has_name && segment->name >= name_cnt))
			return false;
		if (!window.decoder.on_segment)
			continue;
		mappings->has_unsorted_line |= segment->generated.column < before.column;
		if (map_point_compare(segment->generated, block.least) < 0)
			block.least = segment->generated;
		if (map_point_compare(segment->generated, block.greatest) > 0)
			block.greatest = segment->generated;
	}
	*array_push(&mappings->blocks) = block;
	*decoder = window.decoder;
	decoder->offset += block.start.offset;
	return true;
}

/* Takes `mappings`. */
static struct map_mappings *check_and_index(struct map_mappings *mappings, size_t source_cnt,
					    size_t name_cnt)
{
	struct mappings_decoder decoder = { 0 };

	/* An index map has thousands of these, so none has room to spare. */
	mappings->blocks.capacity = mappings->span.sz / block_sz(mappings) + 1;
	mappings->blocks.items =
		must_calloc(mappings->blocks.capacity, sizeof(struct mappings_block));
	while (decoder.offset < mappings->span.sz) {
		if (!add_block(mappings, &decoder, source_cnt, name_cnt)) {
			map_mappings_free(mappings);
			return NULL;
		}
	}
	mappings->last_line = decoder.segment.generated.line;
	return mappings;
}

struct map_mappings *map_mappings_parse(char *text, size_t source_cnt, size_t name_cnt)
{
	return check_and_index(
		must_new(struct map_mappings, .text = text, .span.sz = (uint32_t)strlen(text)),
		source_cnt, name_cnt);
}

struct map_mappings *map_mappings_index(const struct map_input *input, struct map_span text,
					size_t source_cnt, size_t name_cnt)
{
	return check_and_index(must_new(struct map_mappings, .input = input, .span = text),
			       source_cnt, name_cnt);
}

void map_mappings_free(struct map_mappings *mappings)
{
	if (!mappings)
		return;
	free(mappings->text);
	array_free(&mappings->blocks);
	free(mappings);
}

/* How many blocks may have a segment at or before the point. */
static size_t blocks_up_to(const struct map_mappings *mappings, struct map_point point)
{
	if (mappings->has_unsorted_line)
		point.column = UINT32_MAX;
	return count_leading(
		i, mappings->blocks.cnt,
		map_point_compare(mappings->blocks.items[i].start.segment.generated, point) <= 0);
}

/* Looks from the column of `first` to that of `last`. Of equal segments, the later one counts. */
static bool search_window(struct mappings_window *window, struct map_point first,
			  struct map_point last, struct map_segment *out)
{
	const struct map_point *at = &window->decoder.segment.generated;
	bool found = false;

	while (next_in_window(window) && at->line <= last.line) {
		if (window->decoder.on_segment && at->line == last.line &&
		    at->column >= first.column && at->column <= last.column) {
			*out = window->decoder.segment;
			first = *at;
			found = true;
		}
	}
	return found;
}

bool map_mappings_find(const struct map_mappings *mappings, struct map_point point,
		       struct map_segment *out)
{
	struct map_point first = { point.line, 0 }; /* where a better segment would start */
	struct mappings_window window;
	size_t searched_sz = 0;

	for (size_t i = blocks_up_to(mappings, point); i-- > 0;) {
		const struct mappings_block *block = &mappings->blocks.items[i];

		if (map_point_compare(block->least, point) <= 0 &&
		    map_point_compare(block->greatest, first) >= 0) {
			searched_sz += block_sz(mappings);
			if (searched_sz > SEARCH_MAX_SZ ||
			    !open_window(mappings, block->start, block_sz(mappings), &window))
				return false;
			if (search_window(&window, first, point, out))
				first.column = out->generated.column + 1;
		}
		if (block->start.segment.generated.line < point.line ||
		    (first.column && !mappings->has_unsorted_line))
			break;
	}
	return first.column;
}

void map_mappings_sample(const struct map_mappings *mappings, size_t run_cnt, struct map_point end,
			 map_points *out)
{
	size_t cnt = blocks_up_to(mappings, end);
	struct mappings_window window;
	const struct map_segment *segment = &window.decoder.segment;

	for (size_t i = 0; i < cnt; i += howmany(cnt, run_cnt)) {
		if (!open_window(mappings, mappings->blocks.items[i].start, BLOCK_MIN_SZ, &window))
			return;
		while (next_in_window(&window))
			if (window.decoder.on_segment && segment->has_source &&
			    map_point_compare(segment->generated, end) < 0)
				*array_push(out) = segment->generated;
	}
}

uint32_t map_mappings_last_line(const struct map_mappings *mappings)
{
	return mappings->last_line;
}

size_t map_mappings_kept_sz(const struct map_mappings *mappings)
{
	return sizeof(*mappings) + (mappings->text ? mappings->span.sz : 0) +
	       mappings->blocks.capacity * sizeof(struct mappings_block);
}
