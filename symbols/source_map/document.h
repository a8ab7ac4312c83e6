/* A parsed source map (version 3), plain or indexed. It opens no file. */
#pragma once

#include "symbols/source_map/mappings.h"
#include "symbols/source_map/outline.h"

/* The most that one document may keep. */
#define MAP_DOCUMENT_MAX_SZ (20 * MIB)

/* What a map says of one generated position. */
struct map_match {
	size_t source;
	struct map_point original;
	size_t name; /* SIZE_MAX if the segment has none */
	uint32_t distance; /* from the start of the segment to the position, in columns */
};

struct map_document;

/*
 * Returns 0, -EINVAL if it is malformed, or -EFBIG. `input` must outlive the result. The file of a
 * small one need be open only now, and for map_document_source_text().
 */
int map_document_parse(const struct map_input *input, struct map_document **out);
void map_document_free(struct map_document *document); /* accepts NULL */

/* False where the generated code has no original, as a bundler's own helpers have none. */
bool map_document_find(const struct map_document *document, struct map_point generated,
		       struct map_match *out);
/* Where some thousand segments before `end` start, without any shift. The caller frees them. */
map_points map_document_sample(const struct map_document *document, struct map_point end);
/* From now on, generated lines are taken to lie this much further down than the map says. */
void map_document_shift(struct map_document *document, int32_t line_shift);
/* The last generated line that the map speaks of. */
uint32_t map_document_last_line(const struct map_document *document);
size_t map_document_source_cnt(const struct map_document *document);
size_t map_document_kept_sz(const struct map_document *document);

/* The caller frees these strings. NULL if the map gives none. */
char *map_document_name(const struct map_document *document, size_t index);
/* With the sourceRoot in front; "" if the map gives none. */
char *map_document_source_name(const struct map_document *document, size_t index);
/* The entry of sourcesContent, if it takes at most `max_sz` in the map. */
char *map_document_source_text(const struct map_document *document, size_t index, size_t max_sz);
bool map_document_has_source_text(const struct map_document *document, size_t index);
