/*
 * Checks that a map was made for this text: a banner added after the build moves every line. Every
 * tool starts its segments at the edges of tokens. In any other text, many fall inside a word or
 * past the end of their line. A map that has only the starts of lines fits any text.
 */
#include "symbols/source_map/script_map.h"

#include <ctype.h>

#define MISFIT_MIN_CNT 2
#define MISFIT_MIN_PERCENT 12
#define FIT_MAX_PERCENT 1
/* Fewer segments than this could fit by chance. */
#define CERTAIN_MIN_CNT 24
#define SHIFT_UP_MAX 64
#define SHIFT_DOWN_MAX 1024
#define SHORT_LINE_SZ 200

enum placement {
	PLACEMENT_FITS,
	PLACEMENT_MISFITS,
	PLACEMENT_UNJUDGED,
};

struct score {
	size_t judged_cnt, misfit_cnt;
};

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* Tools such as tsc-alias rewrite the paths of imports, and leave the map as it was. */
static bool follows_string_in_short_line(struct listing_place place)
{
	bool has_quote = false;

	for (const char *at = place.at; at > place.text && at[-1] != '\n'; at--) {
		if (place.at - at > SHORT_LINE_SZ)
			return false;
		has_quote |= at[-1] == '"' || at[-1] == '\'';
	}
	return has_quote;
}

static enum placement judge(const struct listing *script, struct map_point point, int32_t shift)
{
	struct listing_place place;

	point.line += (uint32_t)shift;
	if (point.line > INT32_MAX || !listing_find(script, point, &place))
		return PLACEMENT_MISFITS;
	if (follows_string_in_short_line(place))
		return PLACEMENT_UNJUDGED;
	/* The end of a line's last token may count its line break. */
	if (place.column + 1 < point.column ||
	    (place.at > place.text && is_in_word(place.at[-1]) && is_in_word(*place.at)))
		return PLACEMENT_MISFITS;
	return PLACEMENT_FITS;
}

/* Stops once there are more misfits than `most_cnt`. */
static struct score score_shift(const map_points *points, const struct listing *script,
				int32_t shift, size_t most_cnt)
{
	struct score score = { 0 };

	for (size_t i = 1; i < points->cnt && score.misfit_cnt <= most_cnt; i++) {
		struct map_point point = points->items[i], before = points->items[i - 1];

		/* Some maps have a segment for each character. */
		if (!point.column ||
		    (point.line == before.line && point.column <= before.column + 1))
			continue;

		enum placement placement = judge(script, point, shift);

		score.judged_cnt += placement != PLACEMENT_UNJUDGED;
		score.misfit_cnt += placement == PLACEMENT_MISFITS;
	}
	return score;
}

static bool find_only_shift(const map_points *points, const struct listing *script, int32_t *out)
{
	size_t found_cnt = 0;

	for (int32_t shift = -SHIFT_UP_MAX; shift <= SHIFT_DOWN_MAX && found_cnt < 2; shift++) {
		struct score score =
			score_shift(points, script, shift, points->cnt * FIT_MAX_PERCENT / 100);

		if (score.judged_cnt >= CERTAIN_MIN_CNT &&
		    score.misfit_cnt * 100 <= score.judged_cnt * FIT_MAX_PERCENT) {
			*out = shift;
			found_cnt++;
		}
	}
	return found_cnt == 1;
}

bool map_fit_find_shift(const struct map_document *document, const struct listing *script,
			int32_t *line_shift)
{
	map_points points = map_document_sample(document, listing_sure_end(script));
	struct score score = score_shift(&points, script, 0, SIZE_MAX);

	*line_shift = 0;

	bool fits = score.misfit_cnt < MISFIT_MIN_CNT ||
		    score.misfit_cnt * 100 < score.judged_cnt * MISFIT_MIN_PERCENT ||
		    find_only_shift(&points, script, line_shift);

	array_free(&points);
	return fits;
}
