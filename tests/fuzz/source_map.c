/*
 * The input has four parts, between form feeds: a script's sourceMappingURL, and the files app.js,
 * app.js.map and app.ts.
 */
#include "symbols/source_map/mappings.h"
#include "symbols/source_map/source_maps.h"
#include "tests/fuzz/fuzz.h"

#define LINE_CNT 3
#define COLUMN_CNT 40

static char *give_map_url(void *url, int32_t script_id)
{
	(void)script_id;
	return must_strdup(url);
}

static void translate(struct source_maps *maps, const struct script_source *source,
		      struct js_site site)
{
	struct js_site original;

	for (site.at.line = 1; site.at.line <= LINE_CNT; site.at.line++) {
		for (site.at.column = 1; site.at.column <= COLUMN_CNT; site.at.column += 3) {
			site.defined_at = (struct position){ site.at.line, site.at.column / 2 };
			site.is_constructor = site.at.column % 2;
			if (!source_maps_translate(maps, source, &site, &original))
				continue;
			fuzz_read_text(original.name);
			fuzz_read_text(original.url);
			fuzz_read_text(original.source_text);
		}
	}
}

/* No input is as large as a map that stays in its file, so these are tried by themselves. */
static void read_in_place(const char *data, size_t sz)
{
	struct map_input input = { data, .sz = sz };
	struct map_mappings *mappings = map_mappings_index(
		&input, (struct map_span){ 0, (uint32_t)sz }, SIZE_MAX, SIZE_MAX);
	struct map_input encoded = { data, .sz = sz * 3 / 4, .is_base64 = true };
	char *decoded = must_calloc(encoded.sz + 1, 1);
	struct map_segment segment;

	for (uint32_t line = 0; mappings && line < LINE_CNT; line++)
		map_mappings_find(mappings, (struct map_point){ line, COLUMN_CNT }, &segment);
	map_mappings_free(mappings);
	map_input_read(&encoded, encoded.sz / 2, decoded, encoded.sz - encoded.sz / 2);
	free(decoded);
}

static void run(const char *data, size_t sz)
{
	static const char *const files[] = { "app.js", "app.js.map", "app.ts" };
	const char *at = strchrnul(data, '\f'), *end = data + sz;
	char *map_url = must_format("%.*s", (int)(at - data), data);
	char *first_line =
		must_format("%.*s", (int)MIN(strcspn(at + (at < end), "\n\f"), JS_SITE_TEXT_MAX),
			    at + (at < end));

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const char *start = at + (at < end);

		at = memchr(start, '\f', (size_t)(end - start)) ?: end;
		fuzz_write(fuzz_path(files[i]), start, (size_t)(at - start));
	}

	struct source_maps *maps = source_maps_new(fuzz_self, &fuzz_warner);
	struct js_site site = { .name = "a",
				.url = fuzz_path("app.js"),
				.source_text = first_line };

	translate(maps, &(struct script_source){ give_map_url, map_url, NULL }, site);
	site.script_id = -1;
	site.source_text = NULL;
	translate(maps, NULL, site);
	source_maps_free(maps);
	read_in_place(map_url, strlen(map_url));
	free(first_line);
	free(map_url);
}

const struct harness source_map_harness = { "source_map", NULL, run, fuzz_exaggerate_text };
