#include "symbols/source_map/freshness.h"

#include <ctype.h>

#include "core/clock.h"
#include "core/text.h"

/* A process's start is known only to a tick, and Node loads no script sooner than this. */
#define START_MARGIN_NS ((int64_t)(20 * NS_PER_MS))
/* The most time between the writing of a script and of its map. */
#define SAME_BUILD_NS ((int64_t)(5 * NS_PER_S))
/* Tools that patch their output leave segments a little past the end of a line. */
#define OVERHANG_MAX 16

int64_t freshness_start_ns(const struct process *process)
{
	return (int64_t)clock_wall_of_ticks(process_start_ticks(process)) + START_MARGIN_NS;
}

bool freshness_replaced_alone(const struct file_stamp *map, const struct file_stamp *script,
			      int64_t start_ns)
{
	bool same_build = llabs(map->modified_ns - script->modified_ns) <= SAME_BUILD_NS;

	if (map->changed_ns <= start_ns)
		return false;
	/* A chmod or a new hard link changes the ctime, and leaves the mtime of the build. */
	if (script->changed_ns <= start_ns)
		return !same_build || map->modified_ns > MAX(start_ns, script->modified_ns);
	return !same_build && map->changed_ns > script->changed_ns + SAME_BUILD_NS;
}

/* Only ASCII is compared, since a file need not be valid UTF-8. Gives the run's length. */
static size_t longest_ascii_run(const char *text, const char **start)
{
	size_t longest_sz = 0, sz = 0;

	*start = text;
	for (const char *at = text; *at; at++) {
		sz = isprint((unsigned char)*at) ? sz + 1 : 0;
		if (sz > longest_sz) {
			longest_sz = sz;
			*start = at + 1 - sz;
		}
	}
	return longest_sz;
}

/* Does `window` stand in the line so that it covers the place? */
static bool has_window(struct listing_place place, const char *window)
{
	const char *run, *first = place.at, *last = place.at;
	size_t run_sz = longest_ascii_run(window, &run), window_sz = strlen(window);

	while (first > place.text && first[-1] != '\n' && (size_t)(place.at - first) < window_sz)
		first--;
	while (*last && *last != '\n' && (size_t)(last - place.at) < window_sz)
		last++;
	return memmem(first, (size_t)(last - first), run, run_sz);
}

/* In minified code, an edit further up moves the text by less than the window shows. */
static bool starts_function(const struct listing *script, struct position defined_at)
{
	struct listing_place place;

	/* The first line of a script starts its top-level code, and may be moved by a BOM. */
	if (defined_at.line <= 1 && defined_at.column <= 1)
		return true;
	if (!listing_find(script, map_point_of(defined_at), &place))
		return false;

	const char *at = place.at;

	if (*at == '(' || (at[0] && at[1] == '(' && defined_at.line == 1) ||
	    text_starts_with(at, "async") || text_starts_with(at, "class"))
		return true;
	while (isalnum((unsigned char)*at) || (*at & 0x80) || (*at && strchr("_$ ", *at)))
		at++;
	return text_starts_with(at, "=>");
}

bool freshness_script_runs(const struct listing *script, const struct js_site *site)
{
	struct listing_place place;

	if (!listing_find(script, map_point_of(site->at), &place) ||
	    !has_window(place, site->source_text))
		return false;
	/* V8's own functions, such as <instance_members_initializer>, start anywhere. */
	return strlen(site->source_text) < JS_SITE_TEXT_MAX / 2 || *site->name == '<' ||
	       !site->defined_at.column || starts_function(script, site->defined_at);
}

/* Does the map have a segment well past the end of this line of the script? */
static bool overhangs(const struct map_document *document, const struct listing *script,
		      uint32_t line)
{
	struct map_point end = { line, INT32_MAX };
	struct listing_place place;
	struct map_match last;

	if (!map_document_find(document, end, &last))
		return false;
	end.column -= last.distance;
	if (end.column <= OVERHANG_MAX)
		return false;
	end.column -= OVERHANG_MAX;
	return listing_find(script, end, &place) && (!*place.at || strchr("\r\n", *place.at));
}

bool freshness_map_fits(const struct map_document *document, const struct listing *script,
			const struct js_site *site)
{
	struct map_point at = map_point_of(site->at.line ? site->at : site->defined_at);
	struct map_match match;

	/* A bundler may add start-up code after the last mapping, but no function with a name. */
	if (at.line > map_document_last_line(document))
		return !*site->name;
	if (!script || (map_document_find(document, at, &match) && !match.distance))
		return true;
	return !overhangs(document, script, at.line);
}
