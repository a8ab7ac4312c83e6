#include "symbols/source_map/mappings.h"

#include <string.h>

#define CHECKPOINT_INTERVAL_SZ 256
#define VLQ_DIGIT_BITS 5
#define VLQ_MORE (1 << VLQ_DIGIT_BITS)
#define VLQ_DIGITS_MAX 7

/* Every field is coded as a step from the segment before, so the last segment is the state. */
struct mappings_decoder {
	uint32_t offset;
	bool on_segment; /* false at the start of a line */
	struct map_segment segment;
};

struct map_mappings {
	char *text;
	size_t text_sz;
	ARRAY_OF(struct mappings_decoder) checkpoints;
	uint32_t last_line;
	bool has_unsorted_line;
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

/* Adds the number at the decoder's offset to `field`. Its lowest bit is the sign. */
static bool add_step(const char *text, struct mappings_decoder *decoder, uint32_t *field)
{
	uint64_t bits = 0;

	for (int i = 0; i < VLQ_DIGITS_MAX; i++) {
		int digit = digit_value(text[decoder->offset]);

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

static bool check_and_index(struct map_mappings *mappings, size_t source_cnt, size_t name_cnt)
{
	struct mappings_decoder decoder = { 0 };
	const struct map_segment *segment = &decoder.segment;
	size_t next_checkpoint = CHECKPOINT_INTERVAL_SZ;

	*array_push(&mappings->checkpoints) = decoder;
	while (decoder.offset < mappings->text_sz) {
		struct map_point before = segment->generated;

		if (!advance(mappings->text, &decoder) ||
		    (segment->has_source && segment->source >= source_cnt) ||
		    (segment->has_name && segment->name >= name_cnt))
			return false;
		if (map_point_compare(segment->generated, before) < 0)
			mappings->has_unsorted_line = true;
		if (decoder.offset >= next_checkpoint) {
			*array_push(&mappings->checkpoints) = decoder;
			next_checkpoint = (size_t)decoder.offset + CHECKPOINT_INTERVAL_SZ;
		}
	}
	mappings->last_line = segment->generated.line;
	return true;
}

struct map_mappings *map_mappings_parse(char *text, size_t source_cnt, size_t name_cnt)
{
	struct map_mappings *mappings =
		must_new(struct map_mappings, .text = text, .text_sz = strlen(text));

	if (mappings->text_sz < INT32_MAX && check_and_index(mappings, source_cnt, name_cnt))
		return mappings;
	map_mappings_free(mappings);
	return NULL;
}

void map_mappings_free(struct map_mappings *mappings)
{
	if (!mappings)
		return;
	free(mappings->text);
	array_free(&mappings->checkpoints);
	free(mappings);
}

/* Where segments may be out of order, the search has to start before their line. */
static bool is_passed(const struct map_mappings *mappings, struct map_point at,
		      struct map_point point)
{
	return mappings->has_unsorted_line ? at.line < point.line
					   : map_point_compare(at, point) <= 0;
}

static struct mappings_decoder checkpoint_before(const struct map_mappings *mappings,
						 struct map_point point)
{
	const struct mappings_decoder *checkpoints = mappings->checkpoints.items;

	return checkpoints[count_leading(
		i, mappings->checkpoints.cnt - 1,
		is_passed(mappings, checkpoints[i + 1].segment.generated, point))];
}

bool map_mappings_find(const struct map_mappings *mappings, struct map_point point,
		       struct map_segment *out)
{
	struct mappings_decoder decoder = checkpoint_before(mappings, point);
	const struct map_point *at = &decoder.segment.generated;
	bool found = false;

	do {
		if (at->line != point.line || !decoder.on_segment)
			continue;
		if (at->column > point.column && !mappings->has_unsorted_line)
			break;
		if (at->column <= point.column && (!found || at->column >= out->generated.column)) {
			*out = decoder.segment;
			found = true;
		}
	} while (at->line <= point.line && advance(mappings->text, &decoder));
	return found;
}

void map_mappings_sample(const struct map_mappings *mappings, size_t run_cnt, map_points *out)
{
	size_t cnt = mappings->checkpoints.cnt;

	for (size_t i = 0; i < cnt; i += howmany(cnt, run_cnt)) {
		struct mappings_decoder decoder = mappings->checkpoints.items[i];
		size_t end = MIN(decoder.offset + CHECKPOINT_INTERVAL_SZ, mappings->text_sz);

		while (decoder.offset < end && advance(mappings->text, &decoder))
			if (decoder.on_segment && decoder.segment.has_source)
				*array_push(out) = decoder.segment.generated;
	}
}

uint32_t map_mappings_last_line(const struct map_mappings *mappings)
{
	return mappings->last_line;
}

size_t map_mappings_kept_sz(const struct map_mappings *mappings)
{
	return sizeof(*mappings) + mappings->text_sz +
	       mappings->checkpoints.capacity * sizeof(struct mappings_decoder);
}
