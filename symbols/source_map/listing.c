#include "symbols/source_map/listing.h"

#include <ctype.h>

#include "core/text.h"

/* Marks are spaced by bytes, not lines, since a minified file is one line. */
#define MARK_INTERVAL_SZ (2 * KIB)
#define EXCERPT_LEAD_MAX (JS_SITE_TEXT_MAX / 4)

struct listing_position {
	uint32_t offset;
	struct map_point point;
};

struct listing {
	char *text;
	size_t text_sz;
	bool is_cut;
	ARRAY_OF(struct listing_position) marks;
};

static bool is_continuation(char c)
{
	return ((unsigned char)c & 0xc0) == 0x80;
}

/* 0 if no line ends here. JavaScript also ends lines with U+2028 and U+2029. */
static uint32_t line_break_sz(const char *at)
{
	if (at[0] == '\r')
		return at[1] == '\n' ? 2 : 1;
	if (at[0] == '\xe2' && at[1] == '\x80' && (at[2] == '\xa8' || at[2] == '\xa9'))
		return 3;
	return at[0] == '\n';
}

static bool ends_line(const char *at)
{
	return !*at || line_break_sz(at);
}

/* Moves over one character or line break. */
static inline void advance(const char *text, struct listing_position *mark)
{
	uint32_t break_sz = line_break_sz(text + mark->offset);

	if (break_sz) {
		mark->offset += break_sz;
		mark->point = (struct map_point){ mark->point.line + 1, 0 };
		return;
	}
	/* Four bytes of UTF-8 are two units of UTF-16. */
	mark->point.column += (unsigned char)text[mark->offset] >= 0xf0 ? 2 : 1;
	do
		mark->offset++;
	while (is_continuation(text[mark->offset]));
}

struct listing *listing_new(char *text)
{
	struct listing *listing = must_calloc(1, sizeof(*listing));
	struct listing_position mark = { .offset = (uint32_t)text_bom_sz(text) };

	listing->text = text;
	listing->text_sz = strlen(text);
	do {
		size_t end = MIN(mark.offset + MARK_INTERVAL_SZ, listing->text_sz);

		*array_push(&listing->marks) = mark;
		while (mark.offset < end)
			advance(text, &mark);
	} while (mark.offset < listing->text_sz);
	return listing;
}

struct listing *listing_new_cut(char *text)
{
	struct listing *listing = listing_new(text);

	listing->is_cut = true;
	return listing;
}

struct map_point listing_sure_end(const struct listing *listing)
{
	return listing->is_cut ? listing->marks.items[listing->marks.cnt / 2].point
			       : MAP_POINT_LAST;
}

void listing_free(struct listing *listing)
{
	if (!listing)
		return;
	free(listing->text);
	array_free(&listing->marks);
	free(listing);
}

bool listing_find(const struct listing *listing, struct map_point point, struct listing_place *out)
{
	const struct listing_position *marks = listing->marks.items;
	struct listing_position mark = marks[count_leading(
		i, listing->marks.cnt - 1, map_point_compare(marks[i + 1].point, point) <= 0)];

	while (mark.point.line < point.line && listing->text[mark.offset])
		advance(listing->text, &mark);
	while (mark.point.column < point.column && !ends_line(listing->text + mark.offset))
		advance(listing->text, &mark);
	out->text = listing->text + marks[0].offset;
	out->at = listing->text + mark.offset;
	out->column = mark.point.column;
	return mark.point.line == point.line;
}

/* Goes back by up to `cnt` characters within the line. */
static const char *go_back(struct listing_place place, size_t cnt)
{
	const char *at = place.at;

	for (; cnt && at > place.text; cnt--) {
		const char *previous = at - 1;

		while (previous > place.text && is_continuation(*previous) && at - previous < 4)
			previous--;
		if (ends_line(previous))
			break;
		at = previous;
	}
	return at;
}

/* Goes on by up to JS_SITE_TEXT_MAX characters within the line. */
static const char *excerpt_end(const char *at)
{
	for (size_t cnt = 0; cnt < JS_SITE_TEXT_MAX && !ends_line(at); cnt++) {
		const char *first = at++;

		while (is_continuation(*at) && at - first < 4)
			at++;
	}
	return at;
}

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t\v\f");
}

void listing_excerpt(struct listing_place place, char out[LISTING_EXCERPT_SZ])
{
	const char *start = skip_blanks(go_back(place, JS_SITE_TEXT_MAX + EXCERPT_LEAD_MAX));
	const char *end = excerpt_end(start);
	char raw[LISTING_EXCERPT_SZ];

	if (end < place.at || !ends_line(skip_blanks(end))) {
		start = skip_blanks(go_back(place, EXCERPT_LEAD_MAX));
		end = excerpt_end(start);
	}
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	*(char *)mempcpy(raw, start, (size_t)(end - start)) = '\0';
	text_copy_valid(out, LISTING_EXCERPT_SZ, raw);
}

size_t listing_kept_sz(const struct listing *listing)
{
	return sizeof(*listing) + listing->text_sz +
	       listing->marks.capacity * sizeof(struct listing_position);
}
