#include "symbols/source_map/document.h"

#include <errno.h>
#include <string.h>

#define SECTION_DEPTH_MAX 4
#define SAMPLED_RUNS 24
#define ALLOCATION_OVERHEAD_SZ 24

/* A plain map is one section that starts at the top. */
struct section {
	struct map_point start;
	struct map_mappings *mappings;
	size_t first_source, first_name;
};

struct map_document {
	ARRAY_OF(struct section) sections; /* in order */
	ARRAY_OF(struct map_source) sources;
	ARRAY_OF(char *) names;
	size_t kept_sz;
	int32_t line_shift;
};

/* An indexed map whose sections are being read. */
struct open_index {
	const cJSON *next_section;
	struct map_point start;
};

struct parser {
	const struct map_input *input;
	struct map_document *document;
	struct open_index indexes[SECTION_DEPTH_MAX]; /* the outermost comes first */
	size_t depth;
	bool too_large;
};

static const cJSON *field(const cJSON *object, const char *key)
{
	return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const cJSON *first_item(const cJSON *array)
{
	return array && cJSON_IsArray(array) ? array->child : NULL;
}

static bool reserve(struct parser *parser, size_t sz)
{
	parser->document->kept_sz += sz + ALLOCATION_OVERHEAD_SZ;
	parser->too_large = parser->document->kept_sz > MAP_DOCUMENT_MAX_SZ;
	return !parser->too_large;
}

/* NULL if `item` is no string, or there is no room for it. */
static char *copy_string(struct parser *parser, const cJSON *item)
{
	const char *text = cJSON_GetStringValue(item);
	struct map_span span;

	if (text)
		return reserve(parser, strlen(text)) ? must_strdup(text) : NULL;
	if (map_outline_span(item, &span) && span.sz <= parser->input->sz &&
	    reserve(parser, span.sz))
		return map_outline_fetch(parser->input, span);
	return NULL;
}

static char *source_name(struct parser *parser, const char *root, const cJSON *item)
{
	char *name = copy_string(parser, item), *joined;

	if (!name)
		return must_strdup("");
	if (!root || !*root || !*name || *name == '/' || name[1] == ':' || strstr(name, "://") ||
	    !reserve(parser, strlen(root)))
		return name;
	joined = must_format("%s%s%s", root, root[strlen(root) - 1] == '/' ? "" : "/", name);
	free(name);
	return joined;
}

static void add_sources(struct parser *parser, const cJSON *map)
{
	const cJSON *content = first_item(field(map, "sourcesContent"));
	char *root = copy_string(parser, field(map, "sourceRoot"));

	for (const cJSON *item = first_item(field(map, "sources"));
	     item && reserve(parser, sizeof(struct map_source)); item = item->next) {
		struct map_source *source = array_push(&parser->document->sources);

		source->name = source_name(parser, root, item);
		if (!map_outline_span(content, &source->content_span))
			source->content = copy_string(parser, content);
		content = content ? content->next : NULL;
	}
	free(root);
}

static bool add_plain_map(struct parser *parser, const cJSON *map, struct map_point start)
{
	struct map_document *document = parser->document;
	struct section section = { start, NULL, document->sources.cnt, document->names.cnt };

	if (!cJSON_IsArray(field(map, "sources")))
		return false;
	add_sources(parser, map);
	for (const cJSON *item = first_item(field(map, "names")); item; item = item->next)
		*array_push(&document->names) = copy_string(parser, item);

	char *text = copy_string(parser, field(map, "mappings"));

	if (!text)
		return false;

	size_t text_sz = strlen(text);

	section.mappings = map_mappings_parse(text, document->sources.cnt - section.first_source,
					      document->names.cnt - section.first_name);
	if (!section.mappings)
		return false;
	*array_push(&document->sections) = section;
	return reserve(parser, map_mappings_kept_sz(section.mappings) - text_sz);
}

static bool add_offset(const cJSON *number, uint32_t *to)
{
	if (!number || !cJSON_IsNumber(number) || number->valueint < 0)
		return false;
	*to += (uint32_t)number->valueint;
	return *to < INT32_MAX;
}

/* Moves `start` from that of the enclosing map to that of its section. */
static bool enter_section(const struct map_document *document, const cJSON *section,
			  struct map_point *start)
{
	const cJSON *offset = field(section, "offset");
	uint32_t enclosing_line = start->line;
	size_t cnt = document->sections.cnt;

	if (!add_offset(field(offset, "line"), &start->line))
		return false;
	if (start->line != enclosing_line)
		start->column = 0;
	return add_offset(field(offset, "column"), &start->column) &&
	       (!cnt || map_point_compare(document->sections.items[cnt - 1].start, *start) <= 0);
}

/* A plain map is added at once; the sections of an indexed one are left for add_maps(). */
static bool open_map(struct parser *parser, const cJSON *map, struct map_point start)
{
	const cJSON *version = field(map, "version"), *sections = field(map, "sections");

	if (!version || !cJSON_IsNumber(version) || version->valueint != 3)
		return false;
	if (!sections)
		return add_plain_map(parser, map, start);
	if (!cJSON_IsArray(sections) || parser->depth == SECTION_DEPTH_MAX)
		return false;
	parser->indexes[parser->depth++] = (struct open_index){ sections->child, start };
	return true;
}

static bool add_maps(struct parser *parser, const cJSON *outermost)
{
	if (!open_map(parser, outermost, (struct map_point){ 0, 0 }))
		return false;
	while (parser->depth) {
		struct open_index *index = &parser->indexes[parser->depth - 1];
		const cJSON *section = index->next_section;
		struct map_point start = index->start;

		if (!section) {
			parser->depth--;
			continue;
		}
		index->next_section = section->next;
		if (!enter_section(parser->document, section, &start) ||
		    !open_map(parser, field(section, "map"), start))
			return false;
	}
	return true;
}

int map_document_parse(const struct map_input *input, struct map_document **out)
{
	struct parser parser = { .input = input };
	cJSON *map;
	int err = map_outline_parse(input, &map);

	if (err)
		return err;
	parser.document = must_calloc(1, sizeof(*parser.document));
	if (add_maps(&parser, map)) {
		*out = parser.document;
	} else {
		map_document_free(parser.document);
		err = parser.too_large ? -EFBIG : -EINVAL;
	}
	cJSON_Delete(map);
	return err;
}

void map_document_free(struct map_document *document)
{
	if (!document)
		return;
	array_for_each(section, &document->sections)
		map_mappings_free(section->mappings);
	array_for_each(source, &document->sources) {
		free(source->name);
		free(source->content);
	}
	array_for_each(name, &document->names)
		free(*name);
	array_free(&document->sections);
	array_free(&document->sources);
	array_free(&document->names);
	free(document);
}

static const struct section *find_section(const struct map_document *document,
					  struct map_point point)
{
	const struct section *sections = document->sections.items;
	size_t next = count_leading(i, document->sections.cnt,
				    map_point_compare(sections[i].start, point) <= 0);

	return next ? &sections[next - 1] : NULL;
}

bool map_document_find(const struct map_document *document, struct map_point generated,
		       struct map_match *out)
{
	generated.line -= (uint32_t)document->line_shift;

	const struct section *section = find_section(document, generated);
	struct map_segment segment;

	if (!section || generated.line > INT32_MAX)
		return false;
	if (generated.line == section->start.line)
		generated.column -= section->start.column;
	generated.line -= section->start.line;
	if (!map_mappings_find(section->mappings, generated, &segment) || !segment.has_source)
		return false;
	*out = (struct map_match){ .source = section->first_source + segment.source,
				   .original = segment.original,
				   .distance = generated.column - segment.generated.column };
	if (segment.has_name)
		out->name = document->names.items[section->first_name + segment.name];
	return true;
}

map_points map_document_sample(const struct map_document *document)
{
	size_t cnt = document->sections.cnt;
	map_points points = { 0 };

	for (size_t i = 0; i < cnt; i += howmany(cnt, SAMPLED_RUNS)) {
		const struct section *section = &document->sections.items[i];
		size_t first = points.cnt;

		map_mappings_sample(section->mappings, howmany(SAMPLED_RUNS, cnt), &points);
		for (size_t added = first; added < points.cnt; added++) {
			struct map_point *point = &points.items[added];

			point->column += point->line ? 0 : section->start.column;
			point->line += section->start.line;
		}
	}
	return points;
}

void map_document_shift(struct map_document *document, int32_t line_shift)
{
	document->line_shift = line_shift;
}

uint32_t map_document_last_line(const struct map_document *document)
{
	if (!document->sections.cnt)
		return 0;

	const struct section *last = &document->sections.items[document->sections.cnt - 1];

	return last->start.line + map_mappings_last_line(last->mappings) +
	       (uint32_t)document->line_shift;
}

size_t map_document_source_cnt(const struct map_document *document)
{
	return document->sources.cnt;
}

const struct map_source *map_document_source(const struct map_document *document, size_t index)
{
	return &document->sources.items[index];
}

size_t map_document_kept_sz(const struct map_document *document)
{
	return document->kept_sz;
}
