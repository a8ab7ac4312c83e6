/*
 * A leak is where a path's objects multiply while their holder's do not. Its subject is the first
 * class from there down that has a telling name; what that holds is counted with it.
 */
#include "symbols/v8/census/result.h"

#include <stdio.h>

#include "core/text.h"
#include "symbols/js_site.h"

#define LEAKS_MAX 3
#define LARGEST_MAX 3
#define CANDIDATES_MAX 32
#define HELD_CLASSES_MAX 3
#define LARGE_MIN_BYTES MIB
/* As shares of the greatest leak, of a path's parent, or of a class. */
#define MINOR_DIVISOR 20
#define MAJOR_DIVISOR 4
#define MANY_MIN_CNT 8
/* Its key, its value, and those that replaced them. */
#define FOUND_PER_ENTRY_MAX 4
#define LABEL_SZ 384

struct label {
	char name[LABEL_SZ];
	const char *url;
	uint32_t line;
};

static const struct frame *frame_of(const struct v8_census_parts *parts, uint32_t function)
{
	const struct js_frame_ids *ids = v8_classes_function(parts->classes, function);

	return ids ? parts->namer.name(parts->namer.context, ids) : NULL;
}

/* With a function, such as "closure onData". */
static struct label label_of(const struct v8_census_parts *parts, const struct v8_class *class,
			     uint32_t function)
{
	const struct frame *frame = frame_of(parts, function);
	struct label label = { .url = frame ? frame->url : NULL,
			       .line = frame ? frame->defined_at.line : 0 };

	snprintf(label.name, sizeof(label.name), "%s%s%s",
		 v8_classes_text(parts->classes, class->name), frame ? " " : "",
		 frame ? frame->name : "");
	return label;
}

static struct census_figures figures_of(const struct v8_series *series)
{
	return (struct census_figures){ series->cnt, series->first_cnt, series->bytes,
					series->first_bytes };
}

struct ranked {
	uint32_t index;
	int64_t first, second; /* the greater comes first */
};

typedef ARRAY_OF(struct ranked) ranking;

static int by_rank(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->first, a->first) ?: COMPARE(b->second, a->second) ?: COMPARE(a->index, b->index);
}

static int by_second(const void *left, const void *right)
{
	return COMPARE(((const struct ranked *)right)->second,
		       ((const struct ranked *)left)->second);
}

static const struct v8_series *series_of(const struct v8_class *class,
					 const struct heap_census *census)
{
	return census->summary.basis == CENSUS_UPPER_BOUND ? &class->stored : &class->reached;
}

/* By growth, then size. */
static ranking rank_classes(const struct v8_census_parts *parts, const struct heap_census *census)
{
	const struct v8_class *all = v8_classes_all(parts->classes);
	ranking classes = { 0 };

	for (uint32_t i = 0; i < v8_classes_cnt(parts->classes); i++) {
		struct census_figures figures = figures_of(series_of(&all[i], census));

		if (figures.bytes || figures.earlier_bytes)
			*array_push(&classes) = (struct ranked){ i, census_growth_bytes(&figures),
								 (int64_t)figures.bytes };
	}
	array_sort(&classes, by_rank);
	return classes;
}

void v8_list_classes(const struct v8_census_parts *parts, struct heap_census *out)
{
	ranking classes = rank_classes(parts, out);
	size_t growing_cnt = CENSUS_CLASSES_MAX / 4;

	/* Those that grow most, and then the largest of the rest. */
	if (classes.cnt > CENSUS_CLASSES_MAX) {
		qsort(classes.items + growing_cnt, classes.cnt - growing_cnt,
		      sizeof(*classes.items), by_second);
		classes.cnt = CENSUS_CLASSES_MAX;
		array_sort(&classes, by_rank);
	}
	array_for_each(ranked, &classes) {
		const struct v8_class *class = &v8_classes_all(parts->classes)[ranked->index];
		struct label label = label_of(parts, class, class->function);

		census_add_class(out,
				 (struct census_class_event){ label.name, label.url, label.line,
							      figures_of(series_of(class, out)),
							      class->external_bytes });
	}
	array_free(&classes);
}

/* A path's growth, or else its size. */
struct path_weight {
	int64_t total, own;
	uint32_t heaviest_child;
	uint32_t first_multiplying; /* the path itself or one above it; ROOT_PATH if none */
	bool is_candidate;
};

struct holder_search {
	const struct v8_census_parts *parts;
	const struct v8_path *paths;
	const struct v8_class *classes;
	struct heap_census *census;
	bool by_growth;
	struct path_weight *weights;
	/* Of each holder so far: the path of its class, and the one whose bytes it gives. */
	uint32_t subjects[CENSUS_HOLDERS_MAX], tops[CENSUS_HOLDERS_MAX];
};

static enum class_role role_of(const struct holder_search *search, uint32_t path)
{
	return search->classes[search->paths[path].class].role;
}

/* Is it the number of its objects that makes its weight, and not what each of them holds? */
static bool multiplies(const struct holder_search *search, uint32_t path)
{
	const struct v8_series *series = &search->paths[path].series;
	double added_cnt = (double)series->cnt - series->first_cnt;

	if (!search->by_growth)
		return series->cnt >= MANY_MIN_CNT;
	return added_cnt >= 2 && 2 * added_cnt * (double)series->bytes >=
					 (double)search->weights[path].total * series->cnt;
}

/* A collection's keys say less than its values do. */
static int64_t preference(const struct holder_search *search, uint32_t path)
{
	bool may_be_key = role_of(search, path) == CLASS_PRIMITIVE &&
			  edge_is_of_collection(search->paths[path].edge);

	return search->weights[path].total / (may_be_key ? MINOR_DIVISOR : 1);
}

/* The collection, where that is what holds them. */
static uint32_t top_of(const struct holder_search *search, uint32_t path)
{
	return edge_is_of_collection(search->paths[path].edge) &&
			       search->paths[path].parent != ROOT_PATH
		       ? search->paths[path].parent
		       : path;
}

static void weigh(struct holder_search *search, bool by_growth)
{
	struct path_weight *weights = search->weights;
	size_t cnt = search->parts->paths->cnt;

	search->by_growth = by_growth;
	for (uint32_t i = 0; i < cnt; i++) {
		const struct v8_series *series = &search->paths[i].series;
		int64_t total = (int64_t)(series->bytes - (by_growth ? series->first_bytes : 0));
		struct path_weight *parent = &weights[search->paths[i].parent];

		weights[i] = (struct path_weight){ .total = total, .own = total };
		if (i == ROOT_PATH)
			continue;
		parent->own -= total;
		if (!parent->heaviest_child ||
		    preference(search, i) > preference(search, parent->heaviest_child))
			parent->heaviest_child = i;
		weights[i].first_multiplying = parent->first_multiplying
						       ?: multiplies(search, i) ? i
										: ROOT_PATH;
	}
	for (uint32_t i = ROOT_PATH + 1; i < cnt; i++) {
		enum class_role role = role_of(search, i);

		if (weights[i].first_multiplying == i)
			weights[top_of(search, i)].is_candidate = true;
		/* One object may grow by itself, as an array of numbers does. */
		else if (!weights[i].first_multiplying && role != CLASS_OF_V8 &&
			 role != CLASS_PLUMBING && 2 * weights[i].own > weights[i].total)
			weights[i].is_candidate = true;
	}
}

static bool is_within(const struct holder_search *search, uint32_t path, uint32_t top)
{
	while (path > top)
		path = search->paths[path].parent;
	return path == top;
}

static bool is_top_level(const struct v8_path *path)
{
	return path->parent == ROOT_PATH && EDGE_KIND(path->edge) == LINK_INTERNAL;
}

/* The caller frees `*own_url`. */
static struct label label_of_path(const struct holder_search *search, uint32_t index,
				  char **own_url)
{
	const struct v8_path *path = &search->paths[index];
	const struct v8_class *class = &search->classes[path->class];
	const char *file = is_top_level(path) ? v8_classes_text(search->parts->classes,
								EDGE_DETAIL(path->edge))
					      : NULL;
	struct label label;

	*own_url = file ? script_shown_url(file) : NULL;
	if (file)
		return (struct label){ .name = "module scope", .url = *own_url };
	if (!edge_leads_to_scope(path->edge))
		return label_of(search->parts, class,
				class->function
					?: path->series.cnt == 1 ? path->function
								 : NO_FUNCTION);

	const struct frame *inner = frame_of(search->parts, path->function);

	label = label_of(search->parts, class, NO_FUNCTION);
	label.url = inner ? inner->url : NULL;
	return label;
}

static void add_link(struct holder_search *search, uint32_t held, bool is_container)
{
	const struct v8_path *path = &search->paths[held], *holder = &search->paths[path->parent];
	struct census_link_event link = { .kind = EDGE_KIND(path->edge),
					  .is_list = path->is_list,
					  .is_container = is_container };
	struct label label;
	char *url = NULL;

	if (link.kind == LINK_VARIABLE || link.kind == LINK_PROPERTY || link.kind == LINK_GLOBAL)
		link.name = v8_classes_text(search->parts->classes, EDGE_DETAIL(path->edge));
	if (path->parent != ROOT_PATH) {
		label = label_of_path(search, path->parent, &url);
		link.class_name = label.name;
		link.url = label.url;
		link.line = label.line;
		link.cnt = holder->series.cnt;
	} else if (link.kind != LINK_HANDLE && link.kind != LINK_STACK) {
		link = (struct census_link_event){ .kind = LINK_RUNTIME,
						   .is_container = is_container };
	}
	/* Nearly every file of Node's has a variable for the one `process`. */
	if (text_equals(link.name, "process") && link.url && text_starts_with(link.url, "node:"))
		link.url = NULL;
	if (edge_is_of_collection(path->edge))
		link.entry_cnt = holder->series.extra;
	else if (path->is_list)
		link.entry_cnt = path->series.cnt;
	census_add_link(search->census, link);
	free(url);
}

static struct census_holder_event held_as(const struct v8_series *series, uint32_t part_of)
{
	return (struct census_holder_event){ .figures = figures_of(series),
					     .rise_cnt = series->rise_cnt,
					     .fall_bytes = series->fall_bytes,
					     .part_of = part_of };
}

static bool grows(const struct holder_search *search, struct census_holder_event held)
{
	return census_holder_grows(search->census, &(struct census_holder){ .held = held });
}

static void add_holder(struct holder_search *search, uint32_t subject, uint32_t top,
		       struct census_holder_event held)
{
	size_t cnt = search->census->holders.cnt;
	uint32_t piling = search->weights[subject].first_multiplying ?: subject;
	char *url;

	for (size_t i = 0; i < cnt; i++)
		if (search->subjects[i] == subject || search->tops[i] == subject)
			return;
	if (cnt == CENSUS_HOLDERS_MAX)
		return;

	struct label label = label_of_path(search, subject, &url);

	search->subjects[cnt] = subject;
	search->tops[cnt] = top;
	held.class_name = label.name;
	held.url = label.url;
	held.line = label.line;
	census_add_holder(search->census, held);
	free(url);
	for (uint32_t at = subject; at != ROOT_PATH; at = search->paths[at].parent) {
		const struct v8_path *path = &search->paths[at];

		/* A file's scope and the global object need no holder. */
		if (at != subject && is_top_level(path) &&
		    (EDGE_DETAIL(path->edge) ||
		     search->census->holders.items[cnt]
				     .chain.items[search->census->holders.items[cnt].chain.cnt - 1]
				     .kind == LINK_GLOBAL))
			break;
		add_link(search, at, at == piling);
	}
}

/* Counting from 1, the holder within whose bytes the path lies; else 0. */
static uint32_t holder_around(const struct holder_search *search, uint32_t path)
{
	for (uint32_t i = 0; i < search->census->holders.cnt; i++)
		if (!search->census->holders.items[i].held.part_of &&
		    is_within(search, path, search->tops[i]))
			return i + 1;
	return 0;
}

static bool overlaps_holder(const struct holder_search *search, uint32_t top)
{
	for (size_t i = 0; i < search->census->holders.cnt; i++)
		if (is_within(search, search->tops[i], top))
			return true;
	return holder_around(search, top);
}

/* In a list that runs through closures, they say less than the objects between them. */
static bool only_links(const struct holder_search *search, uint32_t closure, uint32_t below)
{
	const struct v8_path *path = &search->paths[closure];

	return path->is_list && search->classes[path->class].function &&
	       !search->classes[search->paths[below].class].function;
}

/* The heaviest way down from a candidate. */
struct descent {
	uint32_t top, subject, heaviest;
};

static struct descent descend(const struct holder_search *search, uint32_t from)
{
	const struct path_weight *weights = search->weights;
	uint32_t heaviest = from, named = ROOT_PATH, at = from;

	for (;;) {
		uint32_t child = weights[at].heaviest_child;
		/* The entries of a collection may be lighter than its table. */
		bool is_entry = !weights[at].first_multiplying && weights[child].first_multiplying;

		if (weights[at].own > weights[heaviest].own)
			heaviest = at;
		if (weights[at].first_multiplying && role_of(search, at) == CLASS_NAMED &&
		    (!named || only_links(search, named, at)))
			named = at;
		if (!child || weights[child].total * (is_entry ? MINOR_DIVISOR : MAJOR_DIVISOR) <
				      weights[at].total)
			break;
		at = child;
	}

	uint32_t multiplying = weights[at].first_multiplying;

	if (!multiplying)
		return (struct descent){ heaviest, heaviest, heaviest };
	return (struct descent){ top_of(search, multiplying), named ?: multiplying,
				 heaviest > multiplying ? heaviest : multiplying };
}

/* Objects that were there before may have got a nearer holder. Then their class has not grown. */
static bool has_only_moved(const struct holder_search *search, struct descent descent)
{
	const struct v8_series *path = &search->paths[descent.top].series;
	struct census_figures class =
		figures_of(&search->classes[search->paths[descent.heaviest].class].reached);

	return path->first_bytes < path->bytes / MAJOR_DIVISOR &&
	       2 * census_growth_bytes(&class) < search->weights[descent.heaviest].own;
}

/*
 * A trace that reads a full cache also finds the entries that come in meanwhile, and more of them
 * the longer it takes. The collection's own count of entries is read at one instant.
 */
static bool has_only_turned_over(const struct holder_search *search, uint32_t multiplying)
{
	const struct v8_path *path = &search->paths[multiplying],
			     *table = &search->paths[path->parent];
	uint64_t entry_cnt = table->series.extra;
	uint64_t added_cnt = saturating_sub(path->series.cnt, path->series.first_cnt);

	/* A weak table counts its dead keys too, and one entry may be a whole list. */
	if (!edge_is_of_collection(path->edge) || EDGE_KIND(path->edge) == LINK_WEAK_ENTRY ||
	    path->is_list)
		return false;
	return path->series.first_cnt >= entry_cnt / 2 &&
	       path->series.cnt <= entry_cnt * FOUND_PER_ENTRY_MAX &&
	       saturating_sub(entry_cnt, table->first_entry_cnt) < added_cnt / MAJOR_DIVISOR;
}

static void add_part(struct holder_search *search, uint32_t path)
{
	add_holder(search, path, path,
		   held_as(&search->paths[path].series, holder_around(search, path)));
}

/* Returns whether it made a holder. */
static bool try_candidate(struct holder_search *search, uint32_t candidate, int64_t min_weight)
{
	struct descent descent = descend(search, candidate);
	struct census_holder_event held = held_as(&search->paths[descent.top].series, 0);

	/* Such as the source of a large script. */
	if (!search->by_growth && role_of(search, descent.subject) == CLASS_PRIMITIVE &&
	    EDGE_KIND(search->paths[descent.subject].edge) == LINK_INTERNAL)
		return false;
	held.figures.cnt = search->paths[descent.subject].series.cnt;
	held.figures.earlier_cnt = search->paths[descent.subject].series.first_cnt;
	if (search->weights[descent.top].total < min_weight ||
	    overlaps_holder(search, descent.top) || grows(search, held) != search->by_growth ||
	    (search->by_growth &&
	     (has_only_moved(search, descent) ||
	      has_only_turned_over(search, search->weights[descent.subject].first_multiplying))))
		return false;
	add_holder(search, descent.subject, descent.top, held);
	add_part(search, descent.heaviest);
	/* A collection may hold other classes beside the subject's. */
	for (uint32_t i = descent.top + 1; i < search->parts->paths->cnt; i++)
		if (search->paths[i].parent == descent.top &&
		    !is_within(search, descent.subject, i) &&
		    search->weights[i].total * MAJOR_DIVISOR >= search->weights[descent.top].total)
			add_part(search, i);
	return true;
}

static void add_heaviest(struct holder_search *search, size_t max_cnt, int64_t min_weight)
{
	ranking candidates = { 0 };

	for (uint32_t i = 0; i < search->parts->paths->cnt; i++)
		if (search->weights[i].is_candidate && search->weights[i].total >= min_weight)
			*array_push(&candidates) =
				(struct ranked){ .index = i, .first = search->weights[i].total };
	array_sort(&candidates, by_rank);
	for (size_t i = 0; i < MIN(candidates.cnt, CANDIDATES_MAX) && max_cnt; i++) {
		if (try_candidate(search, candidates.items[i].index, min_weight)) {
			min_weight = MAX(min_weight, candidates.items[i].first / MINOR_DIVISOR);
			max_cnt--;
		}
	}
	array_free(&candidates);
}

/*
 * The path on which a class grows most. It is mostly a part of a leak. But a chain that hangs from
 * whatever is in flight has another path each time, and then only the class's own series is steady.
 */
static void add_class_holder(struct holder_search *search, const struct ranked *class)
{
	struct census_holder_event held = held_as(&search->classes[class->index].reached, 0);
	uint32_t best = ROOT_PATH;

	if (search->classes[class->index].role == CLASS_OF_V8 || !grows(search, held))
		return;
	for (uint32_t i = ROOT_PATH + 1; i < search->parts->paths->cnt; i++)
		if (search->paths[i].class == class->index &&
		    (!best || search->weights[i].own > search->weights[best].own))
			best = i;
	if (!best || search->weights[best].own * MAJOR_DIVISOR < class->first)
		return;
	if (holder_around(search, best))
		add_part(search, best);

	uint32_t multiplying = search->weights[best].first_multiplying;

	if (census_leak(search->census) || !multiplying ||
	    has_only_turned_over(search, multiplying))
		return;

	struct descent descent = descend(search, multiplying);
	const struct v8_series *subjects =
		&search->classes[search->paths[descent.subject].class].reached;

	held.figures.cnt = search->paths[descent.subject].series.cnt;
	held.figures.earlier_cnt = saturating_sub(
		held.figures.cnt, saturating_sub(subjects->cnt, subjects->first_cnt));
	add_holder(search, descent.subject, descent.top, held);
	add_part(search, best);
}

void v8_list_holders(const struct v8_census_parts *parts, struct heap_census *out)
{
	struct holder_search search = { .parts = parts,
					.paths = parts->paths->all,
					.classes = v8_classes_all(parts->classes),
					.census = out,
					.weights = must_calloc(parts->paths->cnt,
							       sizeof(*search.weights)) };
	ranking classes = rank_classes(parts, out);

	weigh(&search, true);
	/* A small leak must not take the first place from a large one whose path was unsteady. */
	add_heaviest(&search, LEAKS_MAX,
		     MAX(classes.cnt ? classes.items->first / MINOR_DIVISOR : 0, 1));
	for (size_t i = 0; i < MIN(classes.cnt, HELD_CLASSES_MAX); i++)
		add_class_holder(&search, &classes.items[i]);
	if (!census_leak(out))
		add_heaviest(&search, LEAKS_MAX, 1);
	weigh(&search, false);
	add_heaviest(&search, LARGEST_MAX, LARGE_MIN_BYTES);
	array_free(&classes);
	free(search.weights);
}
