#include "symbols/source_map/document.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define SECTION_DEPTH_MAX 4
#define SAMPLED_RUNS 24
#define SOURCES_MAX 250000
#define NAME_MAX_SZ ((size_t)6 * PATH_MAX) /* with every byte escaped */
#define ALLOCATION_OVERHEAD_SZ 24

/* A plain map is one section that starts at the top. */
struct section {
	struct map_point start;
	struct map_mappings *mappings;
	uint32_t first_source, first_name;
	char *source_root;
};

struct listed_run {
	uint32_t first; /* the index of its first string */
	struct map_run run;
	char *copy; /* of its bytes; NULL if they are read from the input */
};

/* The entries of one field, in all sections. Those that are no strings are in no run. */
struct string_list {
	ARRAY_OF(struct listed_run) runs;
	uint32_t cnt;
};

struct map_document {
	const struct map_input *input;
	ARRAY_OF(struct section) sections; /* in order */
	struct string_list sources, contents, names;
	size_t kept_sz;
	int32_t line_shift;
};

/* An indexed map whose sections are being read. */
struct open_index {
	const cJSON *next_section;
	struct map_point start;
};

struct parser {
	struct map_outline outline;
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
	parser->too_large |= parser->document->kept_sz > MAP_DOCUMENT_MAX_SZ;
	return !parser->too_large;
}

/* NULL if `item` is no string, or there is no room for it. */
static char *copy_string(struct parser *parser, const cJSON *item)
{
	const struct map_run *run = map_outline_run(&parser->outline, item);
	const char *text = cJSON_GetStringValue(item);

	if (text)
		return reserve(parser, strlen(text)) ? must_strdup(text) : NULL;
	if (run && reserve(parser, run->span.sz))
		return map_outline_fetch(parser->document->input, run->span, 0);
	return NULL;
}

/* A small map's names are copied, so that they outlast its file. */
static bool add_run(struct parser *parser, struct string_list *list, struct map_run run)
{
	const struct map_input *input = parser->document->input;
	bool is_copied =
		list != &parser->document->contents && !input->bytes && !map_input_is_large(input);

	if (!reserve(parser, is_copied ? sizeof(struct listed_run) + run.span.sz : 0))
		return false;

	char *copy = is_copied ? must_realloc(NULL, run.span.sz, 1) : NULL;

	*array_push(&list->runs) = (struct listed_run){ list->cnt, run, copy };
	return !copy || map_input_read(input, run.span.offset, copy, run.span.sz);
}

/* Appends the entries of `array`, until the list has `max_cnt`. */
static bool add_strings(struct parser *parser, struct string_list *list, const cJSON *array,
			uint32_t max_cnt)
{
	for (const cJSON *item = first_item(array); item && list->cnt < max_cnt;
	     item = item->next) {
		const struct map_run *run = map_outline_run(&parser->outline, item);
		uint32_t cnt = run ? MIN(run->cnt, max_cnt - list->cnt) : 1;

		if (run && !add_run(parser, list, (struct map_run){ run->span, cnt }))
			return false;
		list->cnt += cnt;
	}
	return true;
}

static struct map_mappings *read_mappings(struct parser *parser, const cJSON *item,
					  const struct section *section)
{
	struct map_document *document = parser->document;
	const struct map_run *run = map_outline_run(&parser->outline, item);
	size_t source_cnt = document->sources.cnt - section->first_source;
	size_t name_cnt = document->names.cnt - section->first_name;

	if (run && map_input_is_large(document->input)) {
		struct map_span unquoted = { run->span.offset + 1, run->span.sz - 2 };

		return map_mappings_index(document->input, unquoted, source_cnt, name_cnt);
	}

	size_t kept_sz = document->kept_sz;
	char *text = copy_string(parser, item);

	/* The mappings count their text themselves. */
	document->kept_sz = kept_sz;
	return text ? map_mappings_parse(text, source_cnt, name_cnt) : NULL;
}

static bool add_plain_map(struct parser *parser, const cJSON *map, struct map_point start)
{
	struct map_document *document = parser->document;
	struct section section = { start, NULL, document->sources.cnt, document->names.cnt, NULL };

	document->contents.cnt = document->sources.cnt;
	if (!cJSON_IsArray(field(map, "sources")) ||
	    !add_strings(parser, &document->sources, field(map, "sources"), SOURCES_MAX + 1))
		return false;
	parser->too_large |= document->sources.cnt > SOURCES_MAX;
	if (parser->too_large ||
	    !add_strings(parser, &document->contents, field(map, "sourcesContent"),
			 document->sources.cnt) ||
	    !add_strings(parser, &document->names, field(map, "names"), INT32_MAX))
		return false;
	section.mappings = read_mappings(parser, field(map, "mappings"), &section);
	if (!section.mappings)
		return false;
	section.source_root = copy_string(parser, field(map, "sourceRoot"));
	*array_push(&document->sections) = section;
	return reserve(parser, sizeof(section) + map_mappings_kept_sz(section.mappings));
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

/* A plain map is added at once; the sections of an indexed one are left for add_sections(). */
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

static bool add_sections(struct parser *parser)
{
	while (parser->depth) {
		struct open_index *index = &parser->indexes[parser->depth - 1];
		const cJSON *section = index->next_section;
		struct map_point start = index->start;

		if (!section) {
			parser->depth--;
			continue;
		}
		index->next_section = section->next;
		if (cJSON_IsTrue(section)) /* take_section() has had it */
			continue;
		if (!enter_section(parser->document, section, &start) ||
		    !open_map(parser, field(section, "map"), start))
			return false;
	}
	return true;
}

static int take_section(void *context, const cJSON *section)
{
	struct parser *parser = context;

	parser->indexes[parser->depth++] = (struct open_index){ section, { 0, 0 } };
	return add_sections(parser) ? 0 : -EINVAL;
}

int map_document_parse(const struct map_input *input, struct map_document **out)
{
	struct parser parser = { .outline = { take_section, &parser, NULL, { 0 } },
				 .document = must_new(struct map_document, .input = input) };
	int err = map_outline_parse(input, &parser.outline);

	if (!err && !(open_map(&parser, parser.outline.root, (struct map_point){ 0, 0 }) &&
		      add_sections(&parser)))
		err = -EINVAL;
	map_outline_release(&parser.outline);
	if (!err) {
		*out = parser.document;
		return 0;
	}
	map_document_free(parser.document);
	return parser.too_large ? -EFBIG : err;
}

static void free_list(struct string_list *list)
{
	array_for_each(run, &list->runs)
		free(run->copy);
	array_free(&list->runs);
}

void map_document_free(struct map_document *document)
{
	if (!document)
		return;
	array_for_each(section, &document->sections) {
		map_mappings_free(section->mappings);
		free(section->source_root);
	}
	array_free(&document->sections);
	free_list(&document->sources);
	free_list(&document->contents);
	free_list(&document->names);
	free(document);
}

static size_t sections_up_to(const struct map_document *document, struct map_point point)
{
	return count_leading(i, document->sections.cnt,
			     map_point_compare(document->sections.items[i].start, point) <= 0);
}

static struct map_point point_within(const struct section *section, struct map_point point)
{
	if (point.line == section->start.line)
		point.column -= section->start.column;
	point.line -= section->start.line;
	return point;
}

bool map_document_find(const struct map_document *document, struct map_point generated,
		       struct map_match *out)
{
	generated.line -= (uint32_t)document->line_shift;

	size_t next = sections_up_to(document, generated);

	if (!next || generated.line > INT32_MAX)
		return false;

	const struct section *section = &document->sections.items[next - 1];
	struct map_segment segment;

	generated = point_within(section, generated);
	if (!map_mappings_find(section->mappings, generated, &segment) || !segment.has_source)
		return false;
	*out = (struct map_match){ .source = section->first_source + segment.source,
				   .original = segment.original,
				   .distance = generated.column - segment.generated.column };
	out->name = segment.has_name ? section->first_name + segment.name : SIZE_MAX;
	return true;
}

map_points map_document_sample(const struct map_document *document, struct map_point end)
{
	size_t cnt = sections_up_to(document, end);
	map_points points = { 0 };

	for (size_t i = 0; i < cnt; i += howmany(cnt, SAMPLED_RUNS)) {
		const struct section *section = &document->sections.items[i];
		size_t first = points.cnt;

		map_mappings_sample(section->mappings, howmany(SAMPLED_RUNS, cnt),
				    point_within(section, end), &points);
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

size_t map_document_kept_sz(const struct map_document *document)
{
	return document->kept_sz;
}

static const struct listed_run *find_run(const struct string_list *list, size_t index)
{
	const struct listed_run *runs = list->runs.items;
	size_t next = count_leading(i, list->runs.cnt, runs[i].first <= index);

	return next && index - runs[next - 1].first < runs[next - 1].run.cnt ? &runs[next - 1]
									     : NULL;
}

static char *fetch(const struct map_document *document, const struct string_list *list,
		   size_t index, size_t max_sz)
{
	const struct listed_run *found = find_run(list, index);

	if (!found || found->run.span.sz > max_sz)
		return NULL;
	if (!found->copy)
		return map_outline_fetch(document->input, found->run.span, index - found->first);
	return map_outline_fetch(&(struct map_input){ found->copy, .sz = found->run.span.sz },
				 (struct map_span){ 0, found->run.span.sz }, index - found->first);
}

char *map_document_name(const struct map_document *document, size_t index)
{
	return fetch(document, &document->names, index, NAME_MAX_SZ);
}

char *map_document_source_name(const struct map_document *document, size_t index)
{
	const struct section *sections = document->sections.items;
	size_t next = count_leading(i, document->sections.cnt, sections[i].first_source <= index);
	const char *root = sections[next - 1].source_root;
	char *name = fetch(document, &document->sources, index, NAME_MAX_SZ), *joined;

	if (!name)
		return must_strdup("");
	if (!root || !*root || !*name || *name == '/' || name[1] == ':' || strstr(name, "://"))
		return name;
	joined = must_format("%s%s%s", root, root[strlen(root) - 1] == '/' ? "" : "/", name);
	free(name);
	return joined;
}

char *map_document_source_text(const struct map_document *document, size_t index, size_t max_sz)
{
	return fetch(document, &document->contents, index, max_sz);
}

bool map_document_has_source_text(const struct map_document *document, size_t index)
{
	return find_run(&document->contents, index);
}
