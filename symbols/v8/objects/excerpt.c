/* The text that is shown for a position in a source. */
#include "symbols/v8/objects/scripts.h"

#include <unictype.h>

/* Of a minified line, no more than this is read on either side of the position. */
#define REACH_CNT ((size_t)512)
/* What follows a position says more than what leads up to it. */
#define LEAD_CNT ((size_t)JS_SITE_TEXT_MAX / 4)
#define BYTE_ORDER_MARK 0xfeff

struct excerpt_bounds {
	size_t start, end;
};

static bool is_blank(uint16_t unit)
{
	return uc_is_property_white_space(unit) || unit == BYTE_ORDER_MARK;
}

static void trim(const uint16_t *units, struct excerpt_bounds *range)
{
	while (range->start < range->end && is_blank(units[range->start]))
		range->start++;
	while (range->start < range->end && is_blank(units[range->end - 1]))
		range->end--;
}

static void cut_around(const uint16_t *units, size_t position, struct excerpt_bounds *range)
{
	size_t start = MAX(position, range->start + LEAD_CNT) - LEAD_CNT;

	range->start = MIN(start, range->end - JS_SITE_TEXT_MAX);
	range->end = range->start + JS_SITE_TEXT_MAX;
	if (range->start && v8_is_lead_surrogate(units[range->start - 1]))
		range->start++;
	if (v8_is_lead_surrogate(units[range->end - 1]))
		range->end--;
}

char *v8_excerpt(struct v8_memory *memory, const struct v8_object *source,
		 const struct v8_line *line, size_t position)
{
	size_t from = MAX(position, line->start + REACH_CNT) - REACH_CNT;
	struct excerpt_bounds range = { 0, MIN(position + REACH_CNT, line->end) - from };
	uint16_t units[2 * REACH_CNT];

	if (!v8_string_units(memory, source, from, range.end, units))
		return NULL;
	trim(units, &range);
	if (range.end - range.start > JS_SITE_TEXT_MAX) {
		cut_around(units, position - from, &range);
		trim(units, &range);
	}
	return v8_units_text(units + range.start, range.end - range.start);
}
