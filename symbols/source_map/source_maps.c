/* Remembers which script has which map, keeps the loaded maps within a bound, and warns. */
#include "symbols/source_map/source_maps.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#include "core/hash.h"
#include "core/text.h"
#include "symbols/source_map/script_map.h"
#include "symbols/source_map/urls.h"

#define KEPT_MAX_SZ (24 * MIB)
/* Maps that keep evicting each other are dropped, since each load takes time from sampling. */
#define PARSED_MAX_SZ (256 * MIB)
#define SCRIPTS_MAX 16384
#define WARNINGS_MAX 10

struct cached_map {
	struct script_map *map;
	bool has_failed;
	size_t kept_sz;
	uint64_t last_use; /* the use_cnt of that moment */
	UT_hash_handle hh;
};

/* A script is keyed by its isolate and id; one from a perf map, by its url. */
struct script {
	struct cached_map *cached; /* NULL if it has no map */
	const void *context;
	UT_hash_handle hh;
	char key[];
};

struct source_maps {
	const struct process *process;
	const struct warner *warner;
	struct script *scripts;
	struct cached_map *maps;
	bool loads_in_background;
	uint64_t use_cnt, early_cnt;
	size_t kept_sz;
	char *warned_labels[WARNINGS_MAX];
	size_t warning_cnt;
	struct site_strings strings;
};

struct source_maps *source_maps_new(const struct process *process, const struct warner *warner)
{
	return must_new(struct source_maps, .process = process, .warner = warner);
}

static void free_cached_map(struct cached_map *cached)
{
	script_map_free(cached->map);
	free(cached);
}

static void forget_all(struct source_maps *maps)
{
	hash_free_all(maps->scripts, free);
	hash_free_all(maps->maps, free_cached_map);
	maps->kept_sz = 0;
}

void source_maps_free(struct source_maps *maps)
{
	if (!maps)
		return;
	forget_all(maps);
	for (size_t i = 0; i < WARNINGS_MAX; i++)
		free(maps->warned_labels[i]);
	free(maps);
}

void source_maps_forget(struct source_maps *maps, const struct script_source *source)
{
	struct script *script = maps->scripts, *next;

	HASH_CLEAR(hh, maps->scripts);
	for (; script; script = next) {
		next = script->hh.next;
		if (script->context == source->context)
			free(script);
		else
			HASH_ADD_KEYPTR(hh, maps->scripts, script->key, script->hh.keylen, script);
	}
}

static const char *describe(int err)
{
	switch (err) {
	case -ENOENT:
		return "is missing";
	case -EREMOTE:
		return "is not a local file";
	case -EACCES:
		return "is not readable by the target's user";
	case -EFBIG:
		return "is too large";
	case -ENOBUFS:
		return "does not fit in memory beside the other maps";
	case -EBADMSG:
		return "is malformed";
	case -ESTALE:
		return "is stale: it does not match the code that runs";
	case -EILSEQ:
		return "does not fit its script: it is stale, or the script was edited after the "
		       "build";
	default:
		return "cannot be opened";
	}
}

static void warn_once(struct source_maps *maps, const char *label, int err)
{
	if (maps->warning_cnt > WARNINGS_MAX)
		return;
	for (size_t i = 0; i < maps->warning_cnt; i++)
		if (text_equals(maps->warned_labels[i], label))
			return;
	if (maps->warning_cnt < WARNINGS_MAX) {
		maps->warned_labels[maps->warning_cnt] = must_strdup(label);
		warner_say(maps->warner, WARNING_SOURCE_MAP,
			   "the source map %.300s %s; showing generated positions", label,
			   describe(err));
	} else {
		warner_say(maps->warner, WARNING_SOURCE_MAP,
			   "more source maps cannot be used; they are not listed");
	}
	maps->warning_cnt++;
}

static void recount(struct source_maps *maps, struct cached_map *cached)
{
	maps->kept_sz -= cached->kept_sz;
	cached->kept_sz = script_map_kept_sz(cached->map);
	maps->kept_sz += cached->kept_sz;
}

static void unload(struct source_maps *maps, struct cached_map *cached)
{
	script_map_unload(cached->map);
	recount(maps, cached);
}

static void give_up(struct source_maps *maps, struct cached_map *cached, const char *script_url,
		    int err)
{
	char package[PACKAGE_NAME_SZ];

	/* Thousands of packages name maps that they do not ship. */
	if (!text_package_of(script_url, package) || (err != -ENOENT && err != -EREMOTE))
		warn_once(maps, script_map_label(cached->map), err);
	unload(maps, cached);
	cached->has_failed = true;
}

/* Among the loaded maps. */
static struct cached_map *least_recently_used(const struct source_maps *maps)
{
	struct cached_map *oldest = NULL;

	for (struct cached_map *cached = maps->maps; cached; cached = cached->hh.next)
		if (script_map_is_loaded(cached->map) &&
		    (!oldest || cached->last_use < oldest->last_use))
			oldest = cached;
	return oldest;
}

/* Source texts go first, being quick to read again. The last result stays valid. */
static void shrink(struct source_maps *maps, struct cached_map *in_use)
{
	for (struct cached_map *cached = maps->maps; cached && maps->kept_sz > KEPT_MAX_SZ;
	     cached = cached->hh.next) {
		script_map_drop_listings(cached->map, cached == in_use);
		recount(maps, cached);
	}
	while (maps->kept_sz > KEPT_MAX_SZ) {
		struct cached_map *oldest = least_recently_used(maps);

		if (!oldest || oldest == in_use)
			break;
		unload(maps, oldest);
	}
}

static bool has_id(const struct script_source *source, const struct js_site *site)
{
	return source && site->script_id >= 0;
}

static struct map_url read_map_url(const struct source_maps *maps,
				   const struct script_source *source, const struct js_site *site)
{
	struct map_input place = { .process = maps->process };
	struct map_url url = { 0 };

	if (!has_id(source, site)) {
		char *path = url_script_path(site->url);

		if (path)
			url = script_file_map_url(maps->process, path);
		free(path);
	} else if (!source->long_map_url ||
		   !source->long_map_url(source->context, site->script_id, &place.start,
					 &place.sz) ||
		   !map_url_of_long_data(&place, &url)) {
		url.text = source->map_url(source->context, site->script_id);
	}
	return url;
}

static bool needs_load(const struct cached_map *cached)
{
	return !cached->has_failed && !script_map_is_loaded(cached->map) &&
	       !script_map_is_loading(cached->map);
}

static void load(struct source_maps *maps, struct cached_map *cached, const char *script_url,
		 const struct map_url *map_url)
{
	if (!needs_load(cached))
		return;

	size_t parsed_sz = script_map_parsed_sz(cached->map);
	int err = parsed_sz >= PARSED_MAX_SZ
			  ? -ENOBUFS
			  : script_map_load(cached->map, map_url, maps->loads_in_background);

	if (err && err != -EINPROGRESS)
		give_up(maps, cached, script_url, err);
	/* The many small blocks of a large JSON tree would otherwise stay resident. */
	if (script_map_parsed_sz(cached->map) - parsed_sz > MIB)
		malloc_trim(0);
}

void source_maps_load_in_background(struct source_maps *maps)
{
	maps->loads_in_background = true;
}

uint64_t source_maps_early_cnt(const struct source_maps *maps)
{
	return maps->early_cnt;
}

bool source_maps_finish_loads(struct source_maps *maps, bool waits)
{
	bool all_have_ended = true;

	for (struct cached_map *cached = maps->maps; cached; cached = cached->hh.next) {
		if (!script_map_is_loading(cached->map))
			continue;

		int err = script_map_finish_load(cached->map, waits);

		if (err == -EINPROGRESS) {
			all_have_ended = false;
			continue;
		}
		if (err)
			give_up(maps, cached, "", err);
		cached->last_use = ++maps->use_cnt;
		recount(maps, cached);
		malloc_trim(0);
	}
	return all_have_ended;
}

static struct cached_map *find_map(struct source_maps *maps, const char *script_url,
				   const struct map_url *map_url)
{
	struct script_map *map = script_map_locate(maps->process, script_url, map_url);
	const char *key = script_map_key(map);
	struct cached_map *cached;

	HASH_FIND_STR(maps->maps, key, cached);
	if (cached) {
		script_map_free(map);
		return cached;
	}
	cached = must_new(struct cached_map, .map = map);
	HASH_ADD_KEYPTR(hh, maps->maps, key, strlen(key), cached);
	return cached;
}

static struct script *find_script(struct source_maps *maps, const struct script_source *source,
				  const struct js_site *site, bool *is_new)
{
	const void *context = has_id(source, site) ? source->context : maps;
	char key[PATH_MAX + sizeof("url ")];
	/* It starts with a NUL, as no other key does. */
	const uint64_t by_id[] = { 0, (uintptr_t)context, (uint64_t)site->script_id };
	size_t key_sz = sizeof(by_id);
	struct script *script;

	if (has_id(source, site))
		memcpy(key, by_id, sizeof(by_id));
	else
		key_sz = (size_t)snprintf(key, sizeof(key), "url %s", site->url);
	HASH_FIND(hh, maps->scripts, key, key_sz, script);
	*is_new = !script;
	if (script)
		return script;
	if (HASH_COUNT(maps->scripts) >= SCRIPTS_MAX || HASH_COUNT(maps->maps) >= SCRIPTS_MAX)
		forget_all(maps);
	script = must_calloc(1, sizeof(*script) + key_sz);
	script->context = context;
	memcpy(script->key, key, key_sz);
	HASH_ADD_KEYPTR(hh, maps->scripts, script->key, key_sz, script);
	return script;
}

/* NULL if the site's script has no map that can be used. */
static struct cached_map *loaded_map(struct source_maps *maps, const struct script_source *source,
				     const struct js_site *site)
{
	bool is_new;
	struct script *script = find_script(maps, source, site, &is_new);
	struct cached_map *cached = script->cached;

	if (is_new || (cached && needs_load(cached))) {
		struct map_url url = read_map_url(maps, source, site);

		if (url.text && *url.text) {
			if (!cached)
				cached = script->cached = find_map(maps, site->url, &url);
			load(maps, cached, site->url, &url);
		}
		free(url.text);
	}
	maps->early_cnt += cached && script_map_is_loading(cached->map);
	return cached && script_map_is_loaded(cached->map) ? cached : NULL;
}

bool source_maps_translate(struct source_maps *maps, const struct script_source *source,
			   const struct js_site *generated, struct js_site *original)
{
	if (generated->kind != JS_SITE_SCRIPT || text_starts_with(generated->url, "node:") ||
	    !(generated->at.line || generated->defined_at.line) ||
	    strnlen(generated->url, PATH_MAX) == PATH_MAX)
		return false;

	struct cached_map *cached = loaded_map(maps, source, generated);

	if (!cached)
		return false;

	int result = script_map_translate(cached->map, generated, original, &maps->strings);

	if (result < 0) {
		give_up(maps, cached, generated->url, result);
		return false;
	}
	cached->last_use = ++maps->use_cnt;
	recount(maps, cached);
	shrink(maps, cached);
	return result;
}
