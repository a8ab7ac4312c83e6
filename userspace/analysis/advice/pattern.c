#include "userspace/analysis/advice/pattern.h"

#include <pthread.h>
#include <regex.h>

#include "core/hash.h"
#include "core/memory.h"
#include "core/text.h"

/*
 * The pattern ends at `end`. fnmatch() would need a copy of it, and gives a meaning to the brackets
 * and backslashes that source lines are full of.
 */
static bool fits_wildcards(const char *pattern, const char *end, const char *text)
{
	const char *after_star = NULL, *retry = NULL;

	while (*text) {
		if (pattern < end && *pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (pattern < end && *pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	while (pattern < end && *pattern == '*')
		pattern++;
	return pattern == end;
}

static const char *find_or_end(const char *from, const char *end, char separator)
{
	return memchr(from, separator, (size_t)(end - from)) ?: end;
}

static bool fits_list(const char *list, const char *end, const char *text)
{
	for (const char *item_end; text && list < end; list = item_end + 1) {
		item_end = find_or_end(list, end, ',');
		if (fits_wildcards(list, item_end, text))
			return true;
	}
	return false;
}

bool pattern_fits_name(const char *pattern, const char *name)
{
	return fits_list(pattern, pattern + strlen(pattern), name);
}

/* From the package's name on, however the package manager has nested it. */
static const char *path_in_package(const char *path)
{
	static const char folder[] = "node_modules/";
	const char *found = NULL;

	for (; path && (path = strstr(path, folder)); path++)
		found = path + strlen(folder);
	return found;
}

static const char *place_of(const struct frame *frame)
{
	if (frame->origin == ORIGIN_REGEX)
		return "regex";
	if (frame->kind != FRAME_JS)
		return frame->kind == FRAME_NATIVE ? "native" : NULL;
	if (frame->origin == ORIGIN_PACKAGE)
		return frame->package ? path_in_package(frame->url) : "eval";
	if (frame->origin == ORIGIN_BUILTIN)
		return "builtin";
	return frame->origin == ORIGIN_RUNTIME ? frame->url : NULL;
}

bool pattern_fits_frame(const char *pattern, const struct frame *frame)
{
	const char *place = place_of(frame), *pattern_end = pattern + strlen(pattern);
	/* A package with source maps is known by the files that it ships, too. */
	const char *shipped = frame->package ? path_in_package(frame->generated_url) : NULL;

	for (const char *end; pattern < pattern_end; pattern = end + 1) {
		end = find_or_end(pattern, pattern_end, '|');

		const char *place_end = find_or_end(pattern, end, '#');

		if (!fits_list(pattern, place_end, place) &&
		    !fits_list(pattern, place_end, shipped))
			continue;
		if (place_end == end)
			return true;

		const char *name_end = find_or_end(place_end + 1, end, '#');

		if (fits_list(place_end + 1, name_end, frame->name) &&
		    (name_end == end ||
		     (frame->source_text && fits_wildcards(name_end + 1, end, frame->source_text))))
			return true;
	}
	return false;
}

struct compiled_pattern {
	UT_hash_handle hh;
	const char *pattern;
	regex_t regex;
	bool is_valid;
};

/* Each is compiled when it is first needed, which in most runs is never. */
bool pattern_fits_text(const char *pattern, const char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct compiled_pattern *all;
	struct compiled_pattern *compiled;

	if (!text)
		return false;
	pthread_mutex_lock(&lock);
	HASH_FIND_PTR(all, &pattern, compiled);
	if (!compiled) {
		compiled = must_new(struct compiled_pattern, .pattern = pattern);
		compiled->is_valid = !regcomp(&compiled->regex, pattern, REG_EXTENDED | REG_NOSUB);
		HASH_ADD_PTR(all, pattern, compiled);
	}
	pthread_mutex_unlock(&lock);
	return compiled->is_valid && !regexec(&compiled->regex, text, 0, NULL, 0);
}
