/* The text of a source file, addressed by line and column as JavaScript counts them. */
#pragma once

#include "symbols/js_site.h"
#include "symbols/source_map/mappings.h"

#define LISTING_MAX_SZ (16 * MIB)
/* Room for JS_SITE_TEXT_MAX characters of UTF-8. */
#define LISTING_EXCERPT_SZ (4 * JS_SITE_TEXT_MAX + 1)

struct listing;

/* Takes `text`, which is at most LISTING_MAX_SZ long. */
struct listing *listing_new(char *text);
/* The same, for only the start of a file. */
struct listing *listing_new_cut(char *text);
void listing_free(struct listing *listing); /* accepts NULL */

/* A place in a listing. The text around it ends with a NUL. */
struct listing_place {
	const char *text; /* the whole of it */
	const char *at;
	uint32_t column; /* of `at` */
};

/* A column past the end of its line stands for that end. False if there is no such line. */
bool listing_find(const struct listing *listing, struct map_point point, struct listing_place *out);
/* The place's line, trimmed, and cut around the place if it is long. */
void listing_excerpt(struct listing_place place, char out[LISTING_EXCERPT_SZ]);
/* The middle of a cut listing, so that what lies before has text after it. Else the last point. */
struct map_point listing_sure_end(const struct listing *listing);
size_t listing_kept_sz(const struct listing *listing);
