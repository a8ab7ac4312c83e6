#include "symbols/v8/census/paths.h"

/* The last quarter is kept for what comes in numbers, since a leak does. */
#define PATHS_MAX ((size_t)1 << 18)
#define SINGLE_PATHS_MAX (PATHS_MAX / 4 * 3)
#define DEPTH_MAX 60
#define SETTLED_MIN_BYTES (16 * KIB)
#define SETTLED_MAX 16384
/* A step that is taken for the third time on one path is taken to be a loop. */
#define LOOP_REPEAT_CNT 2
/* No edge has this value. */
#define EDGE_OF_LIST ((1 << EDGE_KIND_BITS) - 1)

void v8_paths_init(struct v8_paths *paths, const struct v8_classes *classes)
{
	*paths = (struct v8_paths){ .all = must_calloc(PATHS_MAX, sizeof(*paths->all)),
				    .cnt = ROOT_PATH + 1,
				    .classes = v8_classes_all(classes) };
}

void v8_paths_release(struct v8_paths *paths)
{
	word_table_release(&paths->settled);
	word_table_release(&paths->children);
	free(paths->all);
}

/* A parent takes 18 bits, an edge 23 and a class 16. */
static uint64_t key_of(uint32_t parent, v8_edge edge, uint32_t class)
{
	return (uint64_t)(parent + 1) << 44 | (uint64_t)edge << 16 | class;
}

/* A doubly linked list is entered from both ends, by two kinds of step, and must be one path. */
static uint32_t list_of(struct v8_paths *paths, uint32_t member, v8_edge edge)
{
	const struct v8_path *path = &paths->all[member];
	uint64_t key = key_of(path->parent, EDGE_OF_LIST, path->class);
	uint64_t first = word_table_get(&paths->children, key);

	if (EDGE_KIND(path->edge) != LINK_PROPERTY)
		return member;
	if (!first) {
		word_table_put(&paths->children, key, (uint64_t)edge << 32 | member);
		return member;
	}
	if (first >> 32 == edge)
		return member;
	/* From now on, no step is that of the first. */
	word_table_put(&paths->children, key, (uint32_t)first);
	return (uint32_t)first;
}

/* The earlier path that this step leads back to, in a list or a tree; else ROOT_PATH. */
static uint32_t loop_of(struct v8_paths *paths, uint32_t parent, v8_edge edge, uint32_t class)
{
	size_t repeat_cnt = 0;

	if (parent != ROOT_PATH && paths->all[parent].class == class &&
	    paths->classes[class].role != CLASS_CONTAINER && !edge_is_of_collection(edge))
		return list_of(paths, parent, edge);
	for (uint32_t at = parent; at != ROOT_PATH; at = paths->all[at].parent)
		if (paths->all[at].class == class && paths->all[at].edge == edge &&
		    ++repeat_cnt == LOOP_REPEAT_CNT)
			return at;
	return ROOT_PATH;
}

uint32_t v8_paths_child(struct v8_paths *paths, uint32_t parent, v8_edge edge, uint32_t class)
{
	if (edge_leads_to_scope(edge))
		edge = EDGE(EDGE_KIND(edge), 0);

	uint64_t key = key_of(parent, edge, class);
	uint32_t child = (uint32_t)word_table_get(&paths->children, key);

	if (child)
		return child;

	const struct v8_path *holder = &paths->all[parent];
	bool is_single = holder->tally.cnt <= 1 && !edge_is_of_collection(edge);

	if (paths->children.cnt >= (is_single ? SINGLE_PATHS_MAX : PATHS_MAX - 2))
		return NO_PATH;
	child = loop_of(paths, parent, edge, class);
	if (child != ROOT_PATH) {
		paths->all[child].is_list = true;
	} else if (holder->depth < DEPTH_MAX) {
		child = (uint32_t)paths->cnt++;
		paths->all[child] = (struct v8_path){
			.parent = parent, .edge = edge, .class = class, .depth = holder->depth + 1
		};
	} else {
		return NO_PATH;
	}
	word_table_put(&paths->children, key, child);
	return child;
}

uint32_t v8_paths_settled(const struct v8_paths *paths, uint64_t address, uint32_t class)
{
	uint32_t path = (uint32_t)word_table_get(&paths->settled, address);

	return path && paths->all[path].class == class ? path : NO_PATH;
}

void v8_paths_finish_trace(struct v8_paths *paths, bool is_first)
{
	word_table_release(&paths->settled);
	for (size_t i = paths->cnt; i-- > 0;) {
		struct v8_path *path = &paths->all[i];

		if (i != ROOT_PATH)
			paths->all[path->parent].tally.bytes += path->tally.bytes;
		v8_series_add(&path->series, is_first, path->tally.cnt, path->tally.bytes);
		path->series.extra = (uint32_t)MIN(path->tally.extra, UINT32_MAX);
		if (is_first)
			path->first_entry_cnt = path->series.extra;
		if (path->tally.cnt == 1 && path->tally.bytes >= SETTLED_MIN_BYTES &&
		    paths->settled.cnt < SETTLED_MAX)
			word_table_put(&paths->settled, path->address, i);
	}
}
