#include "symbols/source_map/stripped.h"

#include <ctype.h>

#include "core/hash.h"
#include "core/text.h"
#include "symbols/source_map/freshness.h"
#include "symbols/source_map/urls.h"

#define LINES_MAX 2048

static const char AFTER_TYPE[] = " ,;.()[]";

struct stripped_line {
	UT_hash_handle hh;
	char *key, *text;
};

static bool is_typescript(const char *path)
{
	const char *ending = strrchr(path, '.');

	return text_equals(ending, ".ts") || text_equals(ending, ".mts") ||
	       text_equals(ending, ".cts");
}

static bool is_gap(const char *at)
{
	return at[0] == ' ' && at[1] && strchr(AFTER_TYPE, at[1]);
}

static char *close_gaps(const char *text)
{
	char *closed = must_strdup(text), *out = closed;

	for (const char *at = text; *at; at++)
		if (!is_gap(at) || (strchr("([", at[1]) && (at == text || at[-1] != ' ')))
			*out++ = *at;
	*out = '\0';
	return closed;
}

/* Stripping only takes words away. An excerpt of a long line may start elsewhere, and then fails.
 */
static bool was_stripped_from(const char *running, const char *written)
{
	for (; *running && written; running++)
		if (isalnum((unsigned char)*running) && (written = strchr(written, *running)))
			written++;
	return written;
}

static char *read_line(const struct process *process, const char *path, const struct js_site *site)
{
	struct file_stamp stamp;
	struct listing *listing = stamped_read(stamped_open(process, path, &stamp), &stamp);
	struct listing_place place;
	char text[LISTING_EXCERPT_SZ] = "";

	if (listing && listing_find(listing, map_point_of(site->at), &place))
		listing_excerpt(place, text);
	listing_free(listing);
	return stamp.changed_ns <= freshness_start_ns(process) &&
			       was_stripped_from(site->source_text, text)
		       ? must_strdup(text)
		       : close_gaps(site->source_text);
}

static void free_line(struct stripped_line *line)
{
	free(line->key);
	free(line->text);
	free(line);
}

void stripped_lines_free(struct stripped_line **lines)
{
	hash_free_all(*lines, free_line);
}

static const char *known_line(struct stripped_line **lines, const struct process *process,
			      const char *path, const struct js_site *site)
{
	char *key = must_format("%u:%s:%s", site->at.line, path, site->source_text);
	struct stripped_line *line;

	HASH_FIND_STR(*lines, key, line);
	if (line) {
		free(key);
		return line->text;
	}
	if (HASH_COUNT(*lines) >= LINES_MAX)
		stripped_lines_free(lines);
	line = must_new(struct stripped_line, .key = key, .text = read_line(process, path, site));
	HASH_ADD_KEYPTR(hh, *lines, key, strlen(key), line);
	return line->text;
}

const char *stripped_text(struct stripped_line **lines, const struct process *process,
			  const struct js_site *site)
{
	const char *text = site->source_text, *gap = text;

	while (gap && *gap && !is_gap(gap))
		gap++;

	char *path = gap && *gap && site->at.line ? url_script_path(site->url) : NULL;

	if (path && is_typescript(path))
		text = known_line(lines, process, path, site);
	free(path);
	return text;
}
