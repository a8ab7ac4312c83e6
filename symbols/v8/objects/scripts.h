/* The scripts of one Isolate, by id: their urls, and the lines of positions in them. */
#pragma once

#include "symbols/v8/cache.h"
#include "symbols/v8/layout/isolate.h"
#include "symbols/v8/objects/line_index.h"
#include "symbols/v8/objects/strings.h"

struct v8_script {
	struct v8_cache_entry entry;
	int32_t id;
	uint64_t last_seen; /* tagged */
	char *url;
	struct {
		int32_t line, column;
	} offset;
	uint32_t index_from_batch; /* a failed attempt to index its lines delays the next */
	bool is_evaluated; /* by eval or Function, called in this function: */
	struct js_frame_ids evaluator;
	int32_t eval_position;
};

/* A position in a script, as an editor shows it. */
struct v8_place {
	struct v8_cache_entry entry;
	struct position at;
	char *text; /* NULL if unknown */
	uint32_t text_batch; /* when that was last tried */
};

struct v8_scripts;

/* `isolate` must outlive the result. */
struct v8_scripts *v8_scripts_new(struct v8_isolate *isolate);
void v8_scripts_free(struct v8_scripts *scripts); /* accepts NULL */
/* Invalidates all pointers returned earlier. */
void v8_scripts_trim(struct v8_scripts *scripts);

/* `hint` is where the Script may be, tagged, or 0. NULL if it cannot be read. */
struct v8_script *v8_scripts_get(struct v8_scripts *scripts, int32_t id, uint64_t hint);
/* Reads the live object, wherever it is now. */
bool v8_scripts_locate(struct v8_scripts *scripts, struct v8_script *script, struct v8_object *out);
/* Line 0 if unknown. */
struct position v8_scripts_position(struct v8_scripts *scripts, struct v8_script *script,
				    int32_t in_script);
/* The same, with its source text; NULL if unknown. */
const struct v8_place *v8_scripts_place(struct v8_scripts *scripts, struct v8_script *script,
					int32_t in_script);
/* Up to `cnt` units that end at a position, which the caller frees; NULL if they cannot be read. */
char *v8_scripts_text_before(struct v8_scripts *scripts, struct v8_script *script,
			     int32_t in_script, size_t cnt);
/* As v8_reader_has_text(). */
bool v8_scripts_have_text(struct v8_scripts *scripts, const char *path, const char *text);
/* As v8_reader_map_url(). */
char *v8_scripts_map_url(struct v8_scripts *scripts, int32_t id);
/* As v8_reader_long_map_url(). */
bool v8_scripts_long_map_url(struct v8_scripts *scripts, int32_t id, uint64_t *address, size_t *sz);

/*
 * The line, trimmed; of a longer one, JS_SITE_TEXT_MAX units around the position. The caller frees
 * it. NULL if it cannot be read.
 */
char *v8_excerpt(struct v8_memory *memory, const struct v8_object *source,
		 const struct v8_line *line, size_t position);

bool v8_script_read(struct v8_memory *memory, uint64_t tagged, int32_t id, struct v8_object *out);
bool v8_script_list_find(struct v8_isolate *isolate, int32_t id, struct v8_object *out);
