#include "symbols/v8/objects/scripts.h"

#include "core/fingerprint.h"
#include "symbols/v8/objects/shared_info.h"

#define SCRIPTS_BUDGET_SZ (1 * MIB)
#define INDEXES_BUDGET_SZ (6 * MIB)
#define PLACES_BUDGET_SZ (2 * MIB)

#define URL_MAX_CNT 4096
#define MAP_URL_MAX_CNT (32 * MIB) /* it may hold the whole map */
#define LONG_MAP_URL_CNT MIB
#define MAP_COMMENT_CNT 256
#define SOURCE_MAX_CNT (256 * MIB)
#define INDEX_STEP_CNT (32 * KIB)
/* After failing to index a source, wait one more batch for each this many units read. */
#define WASTED_CNT_PER_BATCH (256 * KIB)
#define SEARCHES_KEPT 128
#define SEARCH_BURST_CNT (4 * MIB)

struct indexed_source {
	struct v8_cache_entry entry;
	struct v8_line_index lines;
};

struct v8_scripts {
	struct v8_isolate *isolate;
	struct v8_cache scripts, indexes, places;
	struct v8_misses misses, index_misses;
	struct text_search {
		uint64_t key; /* of the path and the text */
		bool is_found;
	} searches[SEARCHES_KEPT];
	size_t searched_cnt; /* units, in searches that have not yet been waited for */
	uint32_t search_batch;
};

static void release_script(void *entry)
{
	struct v8_script *script = entry;

	free(script->url);
	free(script);
}

static void release_index(void *entry)
{
	struct indexed_source *source = entry;

	v8_line_index_release(&source->lines);
	free(source);
}

static void release_place(void *entry)
{
	struct v8_place *place = entry;

	free(place->text);
	free(place);
}

struct v8_scripts *v8_scripts_new(struct v8_isolate *isolate)
{
	struct v8_scripts *scripts = must_calloc(1, sizeof(*scripts));

	scripts->isolate = isolate;
	scripts->scripts = (struct v8_cache){ .budget_sz = SCRIPTS_BUDGET_SZ, release_script };
	scripts->indexes = (struct v8_cache){ .budget_sz = INDEXES_BUDGET_SZ, release_index };
	scripts->places = (struct v8_cache){ .budget_sz = PLACES_BUDGET_SZ, release_place };
	return scripts;
}

void v8_scripts_free(struct v8_scripts *scripts)
{
	if (!scripts)
		return;
	v8_cache_release(&scripts->places);
	v8_cache_release(&scripts->indexes);
	v8_cache_release(&scripts->scripts);
	free(scripts);
}

void v8_scripts_trim(struct v8_scripts *scripts)
{
	v8_cache_trim(&scripts->places);
	v8_cache_trim(&scripts->indexes);
	v8_cache_trim(&scripts->scripts);
}

static bool find_object(struct v8_scripts *scripts, int32_t id, uint64_t hint,
			struct v8_object *out)
{
	struct v8_isolate *isolate = scripts->isolate;

	if (v8_script_read(&isolate->memory, hint, id, out))
		return true;
	if (!v8_may_try(&scripts->misses, (uint32_t)id, isolate->batch))
		return false;
	if (v8_script_list_find(isolate, id, out))
		return true;
	v8_note_miss(&scripts->misses, (uint32_t)id, isolate->batch);
	return false;
}

bool v8_scripts_locate(struct v8_scripts *scripts, struct v8_script *script, struct v8_object *out)
{
	if (!find_object(scripts, script->id, script->last_seen, out))
		return false;
	script->last_seen = out->address + 1;
	return true;
}

/* Young strings move often. One was read whole if the Script still points to where it was. */
static bool field_is_unchanged(const struct v8_memory *memory, const struct v8_object *script,
			       size_t field)
{
	return process_read_word(memory->process, script->address + field) ==
	       v8_word(script, field);
}

static char *field_text(struct v8_memory *memory, const struct v8_object *script, size_t field,
			size_t max_cnt)
{
	char *text = v8_optional_text(memory, v8_word(script, field), max_cnt);

	if (field_is_unchanged(memory, script, field))
		return text;
	free(text);
	return NULL;
}

/* As in a stack trace, a sourceURL comment overrides both the name and the offsets. */
static bool read_origin(struct v8_memory *memory, const struct v8_object *object,
			struct v8_script *out)
{
	const struct v8_layout *layout = memory->layout;

	out->url = field_text(memory, object, layout->script.source_url, URL_MAX_CNT);
	if (out->url && !out->url[0]) {
		free(out->url);
		out->url = field_text(memory, object, layout->script.name, URL_MAX_CNT);
		out->offset.line = v8_smi(object, layout->script.line_offset);
		out->offset.column = v8_smi(object, layout->script.column_offset);
	}
	return out->url != NULL;
}

static void read_evaluator(struct v8_isolate *isolate, const struct v8_object *object,
			   struct v8_script *out)
{
	const struct v8_layout *layout = isolate->memory.layout;
	struct v8_shared caller;

	if (out->url[0] ||
	    !v8_shared_read(isolate, v8_word(object, layout->script.eval_caller), &caller) ||
	    !v8_has_source(&caller.ids))
		return;
	out->is_evaluated = true;
	out->evaluator = caller.ids;
	out->eval_position = MAX(v8_smi(object, layout->script.eval_position), -INT32_MAX);
}

struct v8_script *v8_scripts_get(struct v8_scripts *scripts, int32_t id, uint64_t hint)
{
	struct v8_script *script = v8_cache_find(&scripts->scripts, (uint32_t)id);

	if (script) {
		script->last_seen = hint ? hint : script->last_seen;
		return script;
	}

	struct v8_script fresh = { .id = id };
	struct v8_object object;

	if (!find_object(scripts, id, hint, &object) ||
	    !read_origin(&scripts->isolate->memory, &object, &fresh))
		return NULL;
	read_evaluator(scripts->isolate, &object, &fresh);
	fresh.last_seen = object.address + 1;
	script = must_copy(&fresh, sizeof(fresh));
	v8_cache_add(&scripts->scripts, &script->entry, (uint32_t)id,
		     sizeof(*script) + strlen(script->url));
	return script;
}

struct live_source {
	struct v8_object script, string;
};

static bool open_source(struct v8_scripts *scripts, struct v8_script *script,
			struct live_source *out)
{
	struct v8_memory *memory = &scripts->isolate->memory;

	return v8_scripts_locate(scripts, script, &out->script) &&
	       v8_string_open(memory, v8_word(&out->script, memory->layout->script.source),
			      &out->string);
}

static bool source_has_stayed(const struct v8_memory *memory, const struct live_source *source)
{
	return field_is_unchanged(memory, &source->script, memory->layout->script.source);
}

static bool open_long_map_url(struct v8_memory *memory, const struct v8_object *script,
			      struct v8_object *out)
{
	return v8_string_open(memory, v8_word(script, memory->layout->script.map_url), out) &&
	       v8_string_length(out) >= LONG_MAP_URL_CNT;
}

/* How much of a source is worth reading: a long inline map at its end is most of it. */
static size_t code_length(struct v8_memory *memory, const struct live_source *source)
{
	size_t length = v8_string_length(&source->string);
	uint16_t units[MAP_COMMENT_CNT];
	struct v8_object url;

	if (length > LONG_MAP_URL_CNT && open_long_map_url(memory, &source->script, &url) &&
	    v8_string_length(&url) + MAP_COMMENT_CNT <= length &&
	    v8_string_units(memory, &source->string,
			    length - v8_string_length(&url) - MAP_COMMENT_CNT, MAP_COMMENT_CNT,
			    units)) {
		char *before = v8_units_text(units, MAP_COMMENT_CNT);

		if (strstr(before, "sourceMappingURL="))
			length -= v8_string_length(&url);
		free(before);
	}
	return MIN(length, SOURCE_MAX_CNT);
}

static bool index_source(struct v8_memory *memory, const struct live_source *source,
			 struct v8_line_index *lines)
{
	size_t length = code_length(memory, source);
	uint16_t *units = must_calloc(MIN(length, INDEX_STEP_CNT) + 1, sizeof(*units));
	bool is_readable = true;

	for (size_t from = 0; from < length; from += INDEX_STEP_CNT) {
		size_t cnt = MIN(length - from, INDEX_STEP_CNT);

		is_readable = v8_string_units(memory, &source->string, from, cnt, units);
		if (!is_readable || !v8_line_index_add(lines, units, cnt))
			break;
	}
	free(units);
	return is_readable && source_has_stayed(memory, source);
}

static struct indexed_source *build_index(struct v8_scripts *scripts, struct v8_script *script)
{
	struct live_source source;

	if (!open_source(scripts, script, &source))
		return NULL;

	struct indexed_source *indexed = must_calloc(1, sizeof(*indexed));

	if (index_source(&scripts->isolate->memory, &source, &indexed->lines))
		return indexed;
	script->index_from_batch = scripts->isolate->batch +
				   (uint32_t)(indexed->lines.unit_cnt / WASTED_CNT_PER_BATCH);
	release_index(indexed);
	return NULL;
}

static const struct v8_line_index *lines_of(struct v8_scripts *scripts, struct v8_script *script)
{
	uint64_t key = script->entry.key;
	struct indexed_source *indexed = v8_cache_find(&scripts->indexes, key);
	uint32_t batch = scripts->isolate->batch;

	if (indexed)
		return &indexed->lines;
	if (batch < script->index_from_batch || !v8_may_try(&scripts->index_misses, key, batch))
		return NULL;
	indexed = build_index(scripts, script);
	if (!indexed) {
		v8_note_miss(&scripts->index_misses, key, batch);
		return NULL;
	}
	v8_cache_add(&scripts->indexes, &indexed->entry, key,
		     sizeof(*indexed) + v8_line_index_finish(&indexed->lines));
	return &indexed->lines;
}

static bool find_line(struct v8_scripts *scripts, struct v8_script *script, int32_t in_script,
		      struct v8_line *out)
{
	const struct v8_line_index *lines = in_script < 0 ? NULL : lines_of(scripts, script);

	return lines && v8_line_index_find(lines, (uint32_t)in_script, out);
}

struct position v8_scripts_position(struct v8_scripts *scripts, struct v8_script *script,
				    int32_t in_script)
{
	struct v8_line found;

	if (!find_line(scripts, script, in_script, &found))
		return (struct position){ 0 };

	int64_t line = (int64_t)found.number + script->offset.line + 1;
	int64_t column = (int64_t)in_script - found.start + 1;

	if (!found.number)
		column += script->offset.column;
	if (line <= 0)
		return (struct position){ 0 };
	return (struct position){ (uint32_t)line, (uint32_t)MAX(column, 0) };
}

static void read_text(struct v8_scripts *scripts, struct v8_script *script, int32_t in_script,
		      struct v8_place *place)
{
	struct v8_memory *memory = &scripts->isolate->memory;
	struct live_source source;
	struct v8_line line;

	place->text_batch = scripts->isolate->batch;
	if (!find_line(scripts, script, in_script, &line) || !open_source(scripts, script, &source))
		return;

	char *text = v8_excerpt(memory, &source.string, &line, (size_t)in_script);

	if (!text || !source_has_stayed(memory, &source)) {
		free(text);
		return;
	}
	place->text = text;
	v8_cache_charge(&scripts->places, &place->entry, strlen(text));
}

const struct v8_place *v8_scripts_place(struct v8_scripts *scripts, struct v8_script *script,
					int32_t in_script)
{
	uint64_t key = v8_pair_key(script->id, in_script);
	struct v8_place *place = v8_cache_find(&scripts->places, key);

	if (place && (place->text || place->text_batch == scripts->isolate->batch))
		return place;
	if (!place) {
		struct position at = v8_scripts_position(scripts, script, in_script);

		if (!at.line)
			return NULL;
		place = must_new(struct v8_place, .at = at);
		v8_cache_add(&scripts->places, &place->entry, key, sizeof(*place));
	}
	read_text(scripts, script, in_script, place);
	return place;
}

char *v8_scripts_text_before(struct v8_scripts *scripts, struct v8_script *script,
			     int32_t in_script, size_t cnt)
{
	struct v8_memory *memory = &scripts->isolate->memory;
	size_t from = MAX((size_t)in_script, cnt) - cnt;
	uint16_t *units = must_calloc(cnt, sizeof(*units));
	struct live_source source;
	char *text = NULL;

	cnt = (size_t)in_script - from;
	if (open_source(scripts, script, &source) &&
	    v8_string_units(memory, &source.string, from, cnt, units) &&
	    source_has_stayed(memory, &source))
		text = v8_units_text(units, cnt);
	free(units);
	return text;
}

/* Sets `*is_found` if it is. False if the source could not be read. */
static bool search_source(struct v8_scripts *scripts, struct v8_script *script, const char *text,
			  bool *is_found)
{
	struct v8_memory *memory = &scripts->isolate->memory;
	size_t step_cnt = INDEX_STEP_CNT + strlen(text);
	uint16_t *units = must_calloc(step_cnt, sizeof(*units));
	struct live_source source;
	bool is_readable = open_source(scripts, script, &source);
	size_t length = is_readable ? code_length(memory, &source) : 0;

	for (size_t from = 0; from < length && is_readable && !*is_found; from += INDEX_STEP_CNT) {
		size_t cnt = MIN(length - from, step_cnt);

		is_readable = v8_string_units(memory, &source.string, from, cnt, units);

		char *part = v8_units_text(units, is_readable ? cnt : 0);

		*is_found = strstr(part, text) != NULL;
		scripts->searched_cnt += cnt;
		free(part);
	}
	free(units);
	return is_readable && source_has_stayed(memory, &source);
}

/* A program may build new patterns all the time, so searches get a share of each batch. */
static bool may_search(struct v8_scripts *scripts)
{
	uint32_t batch = scripts->isolate->batch;
	size_t paid_cnt = (size_t)(batch - scripts->search_batch) * WASTED_CNT_PER_BATCH;

	scripts->searched_cnt -= MIN(scripts->searched_cnt, paid_cnt);
	scripts->search_batch = batch;
	return scripts->searched_cnt < SEARCH_BURST_CNT;
}

/* An ES module's url has a scheme before its path. */
static bool is_at_path(const struct v8_script *script, const char *path)
{
	size_t url_sz = strlen(script->url), sz = strlen(path);

	return url_sz >= sz && strcmp(script->url + url_sz - sz, path) == 0;
}

bool v8_scripts_have_text(struct v8_scripts *scripts, const char *path, const char *text)
{
	uint64_t key =
		fingerprint_bytes(fingerprint_bytes(1, path, strlen(path)), text, strlen(text));
	struct text_search *known = &scripts->searches[key % SEARCHES_KEPT];
	bool is_found = false, is_sure = true;
	struct v8_cache_entry *entry, *next;

	if (known->key == key)
		return known->is_found;
	if (!may_search(scripts))
		return false;
	HASH_ITER(hh, scripts->scripts.entries, entry, next)
		if (!is_found && is_at_path((struct v8_script *)entry, path))
			is_sure &=
				search_source(scripts, (struct v8_script *)entry, text, &is_found);
	if (is_found || is_sure)
		*known = (struct text_search){ key, is_found };
	return is_found;
}

static bool find_by_id(struct v8_scripts *scripts, int32_t id, struct v8_object *out)
{
	const struct v8_script *known = v8_cache_find(&scripts->scripts, (uint32_t)id);

	return find_object(scripts, id, known ? known->last_seen : 0, out);
}

bool v8_scripts_long_map_url(struct v8_scripts *scripts, int32_t id, uint64_t *address, size_t *sz)
{
	struct v8_object script, url;

	if (!find_by_id(scripts, id, &script) ||
	    !open_long_map_url(&scripts->isolate->memory, &script, &url))
		return false;
	*address = v8_string_bytes(&url);
	*sz = v8_string_length(&url);
	return *address;
}

char *v8_scripts_map_url(struct v8_scripts *scripts, int32_t id)
{
	struct v8_memory *memory = &scripts->isolate->memory;
	struct v8_object object;

	if (!find_by_id(scripts, id, &object))
		return NULL;

	char *url = field_text(memory, &object, memory->layout->script.map_url, MAP_URL_MAX_CNT);

	if (url && url[0])
		return url;
	free(url);
	return NULL;
}
