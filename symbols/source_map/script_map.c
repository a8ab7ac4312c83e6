#include "symbols/source_map/script_map.h"

#include <errno.h>
#include <inttypes.h>

#include "core/file.h"
#include "core/hash.h"
#include "core/text.h"
#include "symbols/source_map/freshness.h"
#include "symbols/source_map/loader.h"
#include "symbols/source_map/urls.h"

#define COUNTED_LOAD_MAX_SZ (64 * MIB)
/* What a large map's descriptor counts as, so that only so many are kept. */
#define DESCRIPTOR_WEIGHT_SZ (256 * KIB)

/* What has been found out about one entry of the map's `sources`. */
struct original {
	bool is_resolved, has_no_text;
	char *url;
	struct listing *listing;
};

struct script_map {
	const struct process *process;
	int64_t start_ns;
	char *key, *label;
	int locate_err;
	char *script_path; /* NULL if the script is no file */
	char *path; /* NULL for an inline map */
	struct file_stamp stamp, script_stamp;
	bool script_seen_running, script_is_unreadable, is_fitted;
	int32_t line_shift;
	size_t parsed_sz;
	struct map_input input;
	char *url_end; /* of a long inline map */

	/* While it is loading or loaded: */
	struct map_loader *loader;
	struct map_document *document;
	struct original *originals;
	char *inline_json;
	struct listing *script;
	const struct listing *last_listing;
	size_t listings_sz;
};

static void locate_inline(struct script_map *map, const char *script_url, const struct map_url *url)
{
	const struct map_input *data = &url->long_data;
	size_t url_sz = strlen(url->text);
	unsigned int hash = 0;

	if (url_sz > MAP_DATA_URL_MAX_SZ)
		map->locate_err = -EFBIG;
	else
		HASH_VALUE(url->text, url_sz, hash);
	if (data->sz) {
		map->input = *data;
		map->url_end = must_strdup(url->text);
	}
	map->label = must_format("in %s", *script_url ? script_url : "evaluated code");
	/* A long one is read from its script, so another script cannot share it. */
	map->key =
		must_format("%s %zu %x %" PRIx64, script_url, url_sz + data->sz, hash, data->start);
}

static int stamp_files(struct script_map *map)
{
	int fd = stamped_open(map->process, map->path, &map->stamp);

	if (fd < 0)
		return fd;
	file_close(fd);
	map->input.sz = map->stamp.sz;
	if (map->stamp.sz > MAP_MAX_SZ)
		return -EFBIG;
	return freshness_replaced_alone(&map->stamp, &map->script_stamp, map->start_ns) ? -ESTALE
											: 0;
}

static void locate_file(struct script_map *map, const char *script_url, const char *map_url)
{
	map->path = url_map_path(map->process, map->script_path, map_url);
	map->locate_err = map->path ? stamp_files(map) : -EREMOTE;
	map->label = map->path ? must_strdup(map->path) : must_format("of %s", script_url);
	map->key = must_format("%s %s %" PRIu64 " %" PRId64, script_url, map->label,
			       map->stamp.inode, map->stamp.changed_ns);
}

struct script_map *script_map_locate(const struct process *process, const char *script_url,
				     const struct map_url *map_url)
{
	struct script_map *map = must_new(struct script_map, .process = process, .input.fd = -1,
					  .start_ns = freshness_start_ns(process),
					  .script_path = url_script_path(script_url));

	if (map->script_path)
		file_close(stamped_open(process, map->script_path, &map->script_stamp));
	if (map_url->long_data.sz || url_is_data(map_url->text))
		locate_inline(map, script_url, map_url);
	else
		locate_file(map, script_url, map_url->text);
	return map;
}

void script_map_free(struct script_map *map)
{
	script_map_unload(map);
	free(map->key);
	free(map->label);
	free(map->script_path);
	free(map->path);
	free(map->url_end);
	free(map);
}

const char *script_map_key(const struct script_map *map)
{
	return map->key;
}

const char *script_map_label(const struct script_map *map)
{
	return map->label;
}

bool script_map_is_loaded(const struct script_map *map)
{
	return map->document;
}

bool script_map_is_loading(const struct script_map *map)
{
	return map->loader;
}

/* Of the file that holds the map. */
static const struct file_stamp *input_stamp(const struct script_map *map)
{
	return map->path ? &map->stamp : &map->script_stamp;
}

static bool open_input(struct script_map *map)
{
	struct map_input *input = &map->input;

	if (input->bytes || input->process || input->fd >= 0)
		return true;
	input->fd = stamped_reopen(map->process, map->path ?: map->script_path, input_stamp(map));
	return input->fd >= 0;
}

static void close_input(struct script_map *map)
{
	file_close(map->input.fd);
	map->input.fd = -1;
}

/* An application has thousands of small maps, so only a large one keeps its descriptor. */
static void rest_input(struct script_map *map)
{
	if (!map_input_is_large(&map->input))
		close_input(map);
}

static struct listing *count_listing(struct script_map *map, struct listing *listing)
{
	if (listing)
		map->listings_sz += listing_kept_sz(listing);
	return listing;
}

static const struct listing *script_listing(struct script_map *map)
{
	if (!map->script && map->script_path && !map->script_is_unreadable) {
		int fd = stamped_reopen(map->process, map->script_path, &map->script_stamp);

		map->script = count_listing(map, stamped_read(fd, &map->script_stamp));
		map->script_is_unreadable = !map->script;
	}
	return map->script;
}

/* A loader may have made the script that runs, and its inline map, from the one on disk. */
static bool holds_map(const struct listing *script, const char *map_url)
{
	struct listing_place start;

	return listing_find(script, (struct map_point){ 0 }, &start) && strstr(start.text, map_url);
}

/* For a script that is too large to be read whole: a banner moves its start like the rest. */
static bool fits_start_of_script(struct script_map *map)
{
	const struct file_stamp *stamp = &map->script_stamp;
	int fd = stamped_reopen(map->process, map->script_path, stamp);
	bool is_its_map = fd >= 0 && (map->path ||
				      (map->url_end && stamped_ends_with(fd, stamp, map->url_end)));
	struct listing *start = is_its_map ? stamped_read_start(fd, stamp) : NULL;
	bool fits = !start || map_fit_find_shift(map->document, start, &map->line_shift);

	listing_free(start);
	file_close(fd);
	return fits;
}

static bool fits_script(struct script_map *map, const char *map_url)
{
	if (map->script_stamp.sz > LISTING_MAX_SZ)
		return fits_start_of_script(map);

	const struct listing *script = script_listing(map);

	return !script || !(map->path || holds_map(script, map_url)) ||
	       map_fit_find_shift(map->document, script, &map->line_shift);
}

/* `err` is that of parsing. */
static int end_load(struct script_map *map, int err, const char *map_url)
{
	rest_input(map);
	map->parsed_sz += MIN(map->input.sz, COUNTED_LOAD_MAX_SZ);
	if (err)
		return err == -EINVAL ? -EBADMSG : err;
	map->originals =
		must_calloc(map_document_source_cnt(map->document) + 1, sizeof(struct original));
	/* It is judged once, since the script may be gone when the map is loaded again. */
	if (!map->is_fitted && !fits_script(map, map_url))
		return -EILSEQ;
	map->is_fitted = true;
	map_document_shift(map->document, map->line_shift);
	return 0;
}

int script_map_load(struct script_map *map, const struct map_url *map_url, bool in_background)
{
	if (map->locate_err)
		return map->locate_err;
	if (!map->path && !map->url_end) {
		map->input.bytes = map->inline_json = url_data(map_url->text, &map->input.sz);
		if (!map->inline_json)
			return -EBADMSG;
	}
	if (!open_input(map))
		return -ESTALE;
	if (in_background && map_input_is_large(&map->input))
		map->loader = map_loader_start(&map->input);
	if (map->loader)
		return -EINPROGRESS;
	return end_load(map, map_document_parse(&map->input, &map->document), map_url->text);
}

int script_map_finish_load(struct script_map *map, bool waits)
{
	int err = map_loader_finish(map->loader, waits, &map->document);

	if (err == -EINPROGRESS)
		return err;
	map->loader = NULL;
	return end_load(map, err, map->url_end);
}

static void drop_listing(struct script_map *map, struct listing **listing)
{
	if (*listing)
		map->listings_sz -= listing_kept_sz(*listing);
	listing_free(*listing);
	*listing = NULL;
}

void script_map_drop_listings(struct script_map *map, bool keep_last)
{
	if (!keep_last)
		map->last_listing = NULL;
	drop_listing(map, &map->script);
	for (size_t i = 0; map->listings_sz && i < map_document_source_cnt(map->document); i++)
		if (map->originals[i].listing != map->last_listing)
			drop_listing(map, &map->originals[i].listing);
}

void script_map_unload(struct script_map *map)
{
	map_loader_cancel(map->loader);
	map->loader = NULL;
	close_input(map);
	script_map_drop_listings(map, false);
	for (size_t i = 0; map->document && i < map_document_source_cnt(map->document); i++)
		free(map->originals[i].url);
	free(map->originals);
	map_document_free(map->document);
	free(map->inline_json);
	map->originals = NULL;
	map->document = NULL;
	map->input.bytes = map->inline_json = NULL;
}

size_t script_map_kept_sz(const struct script_map *map)
{
	if (!map->document)
		return 0;
	return map_document_kept_sz(map->document) + (map->inline_json ? map->input.sz : 0) +
	       (map->input.fd >= 0 ? DESCRIPTOR_WEIGHT_SZ : 0) + map->listings_sz +
	       map_document_source_cnt(map->document) * sizeof(struct original);
}

size_t script_map_parsed_sz(const struct script_map *map)
{
	return map->parsed_sz;
}

/*
 * Returns 1, -ESTALE, or 0 if this site cannot tell. Files that are older than the process are
 * compared with it once (a folder may have been swapped), and newer ones at each site.
 */
static int check_freshness(struct script_map *map, const struct js_site *site)
{
	bool is_newer = MIN(map->stamp.changed_ns, map->script_stamp.changed_ns) > map->start_ns;
	bool has_text = site->at.line && site->source_text;
	const struct listing *script = NULL;

	if (map->input.fd >= 0 && stamped_was_rewritten(map->input.fd, input_stamp(map)))
		return -ESTALE;
	if (map->path && has_text && (is_newer || !map->script_seen_running))
		script = script_listing(map);
	if (script && !freshness_script_runs(script, site))
		return -ESTALE;
	/* An inline map is part of the code that runs. */
	if (map->path && !freshness_map_fits(map->document, script, site))
		return -ESTALE;
	if (script)
		map->script_seen_running = true;
	if (!is_newer)
		drop_listing(map, &map->script);
	if (!is_newer || map->script_seen_running)
		return 1;
	return has_text || site->script_id < 0 ? -ESTALE : 0;
}

/* A file newer than both the map and the process no longer has the lines that were mapped. */
static struct listing *read_original_file(const struct script_map *map, const char *path)
{
	struct file_stamp stamp;
	int fd = stamped_open(map->process, path, &stamp);

	if (stamp.changed_ns <= MAX(map->start_ns, map->stamp.changed_ns))
		return stamped_read(fd, &stamp);
	file_close(fd);
	return NULL;
}

static struct listing *read_original(struct script_map *map, size_t index)
{
	const char *url = map->originals[index].url;

	if (map_document_has_source_text(map->document, index)) {
		char *text = open_input(map) ? map_document_source_text(map->document, index,
									LISTING_MAX_SZ)
					     : NULL;

		rest_input(map);
		if (!text || *text)
			return text ? listing_new(text) : NULL;
		free(text);
	}
	return *url == '/' ? read_original_file(map, url) : NULL;
}

static const struct original *get_original(struct script_map *map, size_t index)
{
	struct original *original = &map->originals[index];

	if (!original->is_resolved) {
		char *name = map_document_source_name(map->document, index);

		original->url = url_source(map->process, map->script_path,
					   map->path ?: map->script_path, name);
		original->is_resolved = true;
		free(name);
	}
	if (original->url && !original->listing && !original->has_no_text) {
		original->listing = count_listing(map, read_original(map, index));
		original->has_no_text = !original->listing;
	}
	map->last_listing = original->listing;
	return original;
}

static struct position position_of(struct map_point point)
{
	return (struct position){ point.line + 1, point.column + 1 };
}

/* Sets the name and defined_at of `original`, which lies in the file numbered `source`. */
static void translate_function(const struct script_map *map, const struct js_site *generated,
			       size_t source, struct js_site *original, char name[FUNCTION_NAME_SZ])
{
	const struct listing *listing = map->originals[source].listing;
	struct map_point start = map_point_of(generated->defined_at);
	struct listing_place place;
	struct map_match match;

	/* Top-level code starts where its script does, whatever is declared there. */
	if (!start.line && !start.column) {
		original->defined_at = position_of(start);
		return;
	}
	if (!generated->defined_at.line || !map_document_find(map->document, start, &match) ||
	    match.source != source)
		return;
	original->defined_at = position_of(match.original);
	/* V8's own names, such as <static_initializer>, are no token of the source. */
	if (*generated->name == '<' || !generated->defined_at.column)
		return;
	if ((listing && listing_find(listing, match.original, &place) &&
	     function_name_from_text(place, match.distance, generated->name, name)) ||
	    function_name_from_names(map->document, start, generated->name, name))
		original->name = name;
}

int script_map_translate(struct script_map *map, const struct js_site *generated,
			 struct js_site *original, struct site_strings *strings)
{
	struct position position = generated->at.line ? generated->at : generated->defined_at;
	int fresh = check_freshness(map, generated);
	struct listing_place place;
	struct map_match match;

	if (fresh <= 0)
		return fresh;
	if (!map_document_find(map->document, map_point_of(position), &match))
		return 0;

	const struct original *file = get_original(map, match.source);

	if (!file->url)
		return 0;
	*original = (struct js_site){ .kind = generated->kind,
				      .name = generated->name,
				      .url = file->url,
				      .script_id = generated->script_id,
				      .is_constructor = generated->is_constructor };
	translate_function(map, generated, match.source, original, strings->name);
	if (!generated->at.line)
		return 1;
	original->at = position_of(match.original);
	if (file->listing && listing_find(file->listing, match.original, &place)) {
		listing_excerpt(place, strings->text);
		original->source_text = strings->text;
	}
	return 1;
}
