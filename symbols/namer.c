#include "symbols/namer.h"

#include <stdio.h>

#include "core/dense.h"
#include "core/fingerprint.h"
#include "core/text.h"
#include "symbols/js_site.h"
#include "symbols/perf_map/perf_map.h"
#include "symbols/source_map/source_maps.h"
#include "symbols/source_map/stripped.h"

#define CACHE_BITS 13
#define CACHED_FRAME_MAX 6
#define NATIVE_NAME_SZ 256
#define CALLER_BATCH_CNT 32

struct cache_key {
	const struct v8_reader *reader;
	uint64_t pc;
	uint64_t function; /* script id and literal id, or a builtin's address */
	int32_t bytecode_offset;
	uint32_t is_return_address;
};

struct cache_entry {
	struct cache_key key;
	uint32_t batch; /* in which it was named */
	uint16_t cnt;
	bool has_refused; /* the catalog had no room for one of them */
	const struct frame *frames[CACHED_FRAME_MAX];
};

typedef DENSE_TABLE(struct cache_entry, 1 << CACHE_BITS) frame_cache;

/* A site that was named while its map was loading. It owns its strings. */
struct early_site {
	UT_hash_handle hh;
	const struct frame *frame;
	struct v8_reader *reader;
	struct js_site site;
};

struct namer {
	const struct naming *naming;
	const struct process *process;
	struct modules *modules;
	struct source_maps *source_maps;
	struct early_site *early_sites;
	struct stripped_line *stripped_lines;
	struct perf_map *perf_map;
	bool perf_map_usable;
	uint32_t batch, perf_map_batch;
	uint64_t reused_refusal_cnt;
	/* Direct-mapped, so their size is fixed and an idle process touches none of it. */
	frame_cache addresses, generated;
};

static void map_early_sites(struct namer *namer, bool waits);

struct namer *namer_new(const struct naming *naming, const struct process *process,
			struct modules *modules)
{
	struct namer *namer = must_calloc(1, sizeof(*namer));

	namer->naming = naming;
	namer->process = process;
	namer->modules = modules;
	namer->source_maps = source_maps_new(process, naming->warner);
	namer->perf_map = perf_map_new(process, naming->warner);
	namer->batch = 1;
	if (naming->late)
		source_maps_load_in_background(namer->source_maps);
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	map_early_sites(namer, true);
	perf_map_free(namer->perf_map);
	stripped_lines_free(&namer->stripped_lines);
	source_maps_free(namer->source_maps);
	free(namer);
}

void namer_begin_batch(struct namer *namer)
{
	namer->batch++;
	map_early_sites(namer, false);
}

static char *map_url_from_heap(void *reader, int32_t script_id)
{
	return v8_reader_map_url(reader, script_id);
}

static bool long_map_url_from_heap(void *reader, int32_t script_id, uint64_t *address, size_t *sz)
{
	return v8_reader_long_map_url(reader, script_id, address, sz);
}

void namer_forget_reader(struct namer *namer, struct v8_reader *reader)
{
	for (struct early_site *early = namer->early_sites; early; early = early->hh.next) {
		if (early->reader == reader) {
			map_early_sites(namer, true);
			break;
		}
	}
	modules_doubt(namer->modules);
	source_maps_forget(namer->source_maps, &(struct script_source){ .context = reader });
	for (size_t i = 0; i < namer->generated.used_cnt; i++)
		if (namer->generated.entries[i].key.reader == reader)
			namer->generated.entries[i] = (struct cache_entry){ 0 };
}

/* The entry for `key`, emptied if it held another, or a frame that may get its name now. */
static struct cache_entry *cache_entry_for(struct namer *namer, frame_cache *cache,
					   const struct cache_key *key)
{
	uint64_t hash = fingerprint_bytes(0, key, sizeof(*key));
	struct cache_entry *entry = dense_entry(cache, hash >> (64 - CACHE_BITS));

	if (memcmp(&entry->key, key, sizeof(*key)) != 0 ||
	    (entry->has_refused && catalog_is_claimed(namer->naming->catalog)))
		*entry = (struct cache_entry){ .key = *key };
	namer->reused_refusal_cnt += entry->has_refused;
	return entry;
}

uint64_t namer_refused_cnt(const struct namer *namer)
{
	return catalog_refused_cnt(namer->naming->catalog) + namer->reused_refusal_cnt;
}

static const struct frame *keep_frame(struct namer *namer, struct cache_entry *entry,
				      const struct frame *draft)
{
	uint64_t refused_cnt = namer_refused_cnt(namer);

	entry->frames[0] = catalog_frame(namer->naming->catalog, draft);
	entry->has_refused = namer_refused_cnt(namer) != refused_cnt;
	return entry->frames[0];
}

const struct frame *namer_kernel(struct namer *namer, uint64_t pc)
{
	struct cache_entry *entry =
		cache_entry_for(namer, &namer->addresses, &(struct cache_key){ .pc = pc });

	if (!entry->frames[0]) {
		struct frame draft = {
			.kind = FRAME_KERNEL,
			.origin = ORIGIN_RUNTIME,
			.name = kernel_symbols_name(namer->naming->kernel_symbols, pc),
		};

		entry->frames[0] =
			draft.name ? keep_frame(namer, entry, &draft) : frame_unnamed(FRAME_KERNEL);
	}
	return entry->frames[0];
}

const struct frame *namer_native(struct namer *namer, uint64_t pc, bool is_return_address)
{
	uint64_t address;
	const struct module *module = modules_at(namer->modules, pc - is_return_address, &address);

	if (!module)
		return NULL;

	/* The running code is at a new address in nearly every sample. */
	if (!is_return_address)
		address = module_function_key(module, address);

	struct cache_key key = { .pc = address, .function = (uintptr_t)module };
	struct cache_entry *entry = cache_entry_for(namer, &namer->addresses, &key);

	if (entry->frames[0])
		return entry->frames[0];

	char name[NATIVE_NAME_SZ], package[PACKAGE_NAME_SZ];
	struct frame draft = {
		.kind = FRAME_NATIVE, .origin = ORIGIN_RUNTIME, .name = name, .url = module->path
	};

	if (!module_function_name(module, address, name, sizeof(name))) {
		draft.name = frame_unnamed(FRAME_NATIVE)->name;
		draft.origin = ORIGIN_UNKNOWN;
	}
	/* Node itself may have been installed by npm. */
	if (text_equals(strrchr(module->path, '.'), ".node") &&
	    text_package_of(module->path, package)) {
		draft.origin = ORIGIN_PACKAGE;
		draft.package = package;
	}
	return keep_frame(namer, entry, &draft);
}

/* Returns whether a source map gave it. Else it is the site itself, as it was written. */
static bool find_original(struct namer *namer, struct v8_reader *reader, const struct js_site *site,
			  struct js_site *out)
{
	struct script_source source = { map_url_from_heap, reader, long_map_url_from_heap };

	if (source_maps_translate(namer->source_maps, reader ? &source : NULL, site, out))
		return true;
	*out = *site;
	out->source_text = stripped_text(&namer->stripped_lines, namer->process, site);
	return false;
}

static const struct frame *script_site_frame(struct namer *namer, struct v8_reader *reader,
					     const struct js_site *site)
{
	struct catalog *catalog = namer->naming->catalog;
	struct js_site original, evaluator, evaluated = *site;

	if (find_original(namer, reader, site, &original))
		return script_frame(catalog, site, &original);
	if (site->url[0] || !reader || !v8_reader_evaluator(reader, site->script_id, &evaluator))
		return script_frame(catalog, &original, NULL);
	find_original(namer, reader, &evaluator, &original);
	original.name = site->name;
	original.defined_at = original.at.line ? original.at : original.defined_at;
	evaluated.url = EVALUATED_URL;
	return script_frame(catalog, &evaluated, &original);
}

/* Notes the site if it has to be named again. */
static const struct frame *name_script_site(struct namer *namer, struct v8_reader *reader,
					    const struct js_site *site)
{
	uint64_t early_cnt = source_maps_early_cnt(namer->source_maps);
	const struct frame *frame = script_site_frame(namer, reader, site);
	struct early_site *early;

	HASH_FIND_PTR(namer->early_sites, &frame, early);
	if (early || source_maps_early_cnt(namer->source_maps) == early_cnt ||
	    frame == frame_unnamed(FRAME_JS))
		return frame;
	early = must_new(struct early_site, .frame = frame, .reader = reader, .site = *site);
	early->site.name = must_strdup(site->name);
	early->site.url = must_strdup(site->url);
	early->site.source_text = site->source_text ? must_strdup(site->source_text) : NULL;
	HASH_ADD_PTR(namer->early_sites, frame, early);
	namer->naming->late->awaited_cnt++;
	return frame;
}

/* With `waits`, none is left: a site whose map takes too long stays as it was named. */
static void map_early_sites(struct namer *namer, bool waits)
{
	struct early_site *early = namer->early_sites, *next;

	if (!early || (!source_maps_finish_loads(namer->source_maps, waits) && !waits))
		return;
	HASH_CLEAR(hh, namer->early_sites);
	for (; early; early = next) {
		const struct frame *mapped = script_site_frame(namer, early->reader, &early->site);

		if (mapped != frame_unnamed(FRAME_JS))
			late_frames_add(namer->naming->late, early->frame, mapped);
		namer->naming->late->awaited_cnt--;
		next = early->hh.next;
		free((char *)early->site.name);
		free((char *)early->site.url);
		free((char *)early->site.source_text);
		free(early);
	}
}

static const struct frame *site_frame(struct namer *namer, struct v8_reader *reader,
				      const struct js_site *site)
{
	struct catalog *catalog = namer->naming->catalog;

	if (site->kind == JS_SITE_REGEX)
		return script_regex_shape_frame(catalog, site->name);
	if (site->kind == JS_SITE_WASM)
		return script_wasm_frame(catalog, site->name, NULL);
	if (site->kind == JS_SITE_BUILTIN)
		return catalog_frame(
			catalog,
			&(struct frame){ .kind = FRAME_JS,
					 .origin = ORIGIN_BUILTIN,
					 .name = site->name[0] ? site->name : "(anonymous)" });
	return name_script_site(namer, reader, site);
}

const struct frame *namer_called_wasm(struct namer *namer, const struct frame *wasm,
				      const struct frame *caller)
{
	if (!caller->package && caller->origin != ORIGIN_RUNTIME)
		return wasm;
	return script_wasm_frame(namer->naming->catalog, wasm->name, caller);
}

bool namer_has_perf_map(struct namer *namer)
{
	if (namer->naming->js_names != JS_NAMES_V8 && namer->perf_map_batch != namer->batch) {
		namer->perf_map_batch = namer->batch;
		namer->perf_map_usable = perf_map_refresh(namer->perf_map);
	}
	return namer->perf_map_usable;
}

static size_t name_afresh(struct namer *namer, struct v8_reader *reader,
			  const struct v8_frame *frame, const struct frame *out[V8_INLINE_MAX])
{
	struct js_site sites[V8_INLINE_MAX];
	size_t cnt = reader ? v8_reader_name(reader, frame, sites) : 0;

	if (!cnt && frame->pc && namer_has_perf_map(namer) &&
	    perf_map_find(namer->perf_map, frame->pc - frame->is_return_address, sites)) {
		cnt = 1;
		reader = NULL;
	}
	for (size_t i = 0; i < cnt; i++)
		out[i] = site_frame(namer, reader, &sites[i]);
	return cnt;
}

/*
 * Bytecode never changes; machine code does, and builtins move. But recompiled code is unlikely to
 * make a call from the same address, so a caller's frame is checked less often.
 */
static uint32_t batches_valid(const struct v8_frame *frame)
{
	if (!frame->ids || frame->ids->script_id < 0)
		return 1;
	if (!frame->pc)
		return UINT32_MAX;
	return frame->is_return_address ? CALLER_BATCH_CNT : 1;
}

size_t namer_generated(struct namer *namer, struct v8_reader *reader, const struct v8_frame *frame,
		       const struct frame *out[V8_INLINE_MAX])
{
	struct cache_key key = { reader, frame->pc, 0, -1, frame->is_return_address };
	const struct js_frame_ids *ids = frame->ids;

	if (ids) {
		key.function = ids->script_id < 0
				       ? ids->shared
				       : (uint64_t)ids->script_id << 32 | (uint32_t)ids->literal_id;
		key.bytecode_offset = ids->bytecode_offset;
	}

	struct cache_entry *entry = cache_entry_for(namer, &namer->generated, &key);
	if (!entry->cnt || namer->batch - entry->batch >= batches_valid(frame)) {
		uint64_t refused_cnt = namer_refused_cnt(namer);
		size_t cnt = name_afresh(namer, reader, frame, out);

		/* For a target that has just died, the last answer is the best. */
		if (cnt || !entry->cnt || process_alive(namer->process)) {
			entry->batch = namer->batch;
			entry->cnt = cnt <= CACHED_FRAME_MAX ? (uint16_t)cnt : 0;
			entry->has_refused = namer_refused_cnt(namer) != refused_cnt;
			memcpy(entry->frames, out, entry->cnt * sizeof(const struct frame *));
			return cnt;
		}
	}
	memcpy(out, entry->frames, entry->cnt * sizeof(const struct frame *));
	return entry->cnt;
}
