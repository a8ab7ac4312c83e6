/*
 * Reads one object for the tracer: which of its words hold others, and in what way. An array's
 * elements and a Map's table count as part of their owner, and V8's own objects as part of what
 * holds them, so that a path has only steps that the program's author would know.
 */
#include "symbols/v8/census/trace_state.h"

#include "symbols/v8/objects/values.h"

#define HEAD_WORD_CNT 256
#define PIECE_WORD_CNT ((size_t)512)
/* Few enough that the blocks of all that they lead to stay in the cache. */
#define CHUNK_WORD_CNT ((size_t)512)
#define TOP_LEVELS_MAX 65536
#define PUT_OFF_MIN_SZ (8 * KIB)
#define SMALL_SPACE_MAX_SZ (128 * KIB)
#define OWN_PATH_MIN_SZ (4 * KIB)
#define STORE_ATTEMPTS 4
#define RESTARTS_MAX 4
#define EXTERNAL_MAX_SZ (UINT64_C(1) << 40)
#define PROMISE_STATE_MASK 3

/* Indexes of words. */
enum {
	PROPERTIES = 1,
	ELEMENTS = 2,
	FIRST_INTERNAL = 3, /* an array's length, a Map's table, a promise's reactions or result */
	PROMISE_FLAGS = 4,
	GENERATOR_CONTEXT = 4,
	GENERATOR_REGISTERS = 9,
	STORE_FIRST = 2, /* in a hash table, its number of entries */
	HASH_TABLE_FIRST = 5,
	SCOPE_PREVIOUS = 3,
	SCOPE_FIRST = 4,
	STRING_FIRST = 2,
	CELL_NAME = 1,
	CELL_VALUE = 3,
	MODULE_EXPORTS = 1,
	WEAK_CELL_PREVIOUS = 5,
};

/* What an entry takes in a table that is as full as V8 lets it get. */
enum {
	MAP_ENTRY_SZ = 28,
	SET_ENTRY_SZ = 20,
	DICTIONARY_ENTRY_SZ = 36,
};

struct visit {
	struct trace *trace;
	struct v8_step step;
	bool is_young;
	struct v8_heap_object object;
	struct v8_sort sort;
	uint32_t path; /* NO_PATH until it is needed */
	bool has_own_path; /* else `path` is its holder's */
	uint64_t bytes, external_bytes, entry_cnt;
	size_t word_cnt;
	const uint64_t *words;
};

static void count(struct trace *trace, struct v8_tally *tally, uint32_t cnt, uint64_t bytes,
		  uint64_t extra)
{
	if (tally->saved_in != trace->attempt) {
		*array_push(&trace->saved) = (struct saved_tally){ tally, *tally };
		tally->saved_in = trace->attempt;
	}
	tally->cnt += cnt;
	tally->bytes += bytes;
	tally->extra += extra;
}

static uint32_t path_of(struct visit *visit)
{
	const struct v8_step *step = &visit->step;

	if (visit->path == NO_PATH) {
		uint32_t own = v8_paths_child(visit->trace->paths, step->parent, step->edge,
					      visit->sort.class);

		visit->has_own_path = own != NO_PATH;
		visit->path = visit->has_own_path ? own : step->parent;
	}
	return visit->path;
}

static void follow(struct visit *visit, uint64_t word, v8_edge edge)
{
	struct v8_frontier *frontier = &visit->trace->frontier;
	enum v8_claim claim = word & 1 ? v8_frontier_claim(frontier, word) : CLAIM_NONE;

	if (claim >= CLAIM_OLD)
		v8_frontier_push(frontier, claim,
				 (struct v8_step){ word - 1, path_of(visit), edge });
}

static void follow_range(struct visit *visit, size_t first, size_t end, v8_edge edge)
{
	for (size_t i = first; i < MIN(end, visit->word_cnt); i++)
		follow(visit, visit->words[i], edge);
}

void trace_follow_root(struct trace *trace, uint64_t word, v8_edge edge)
{
	follow(&(struct visit){ .trace = trace, .path = ROOT_PATH }, word, edge);
}

/* A key that is not in the vocabulary is data, so its object is in effect a dictionary. */
static v8_edge named_edge(const struct visit *visit, enum link_kind kind, size_t index)
{
	uint32_t name = index < visit->sort.name_cnt ? visit->sort.names[index] : NO_NAME;

	if (!name)
		return EDGE(kind == LINK_PROPERTY ? LINK_ENTRY : LINK_INTERNAL, 0);
	return EDGE(kind, name);
}

/* Words `first` to `end` of the object at `address`. With a `name`, it is that of the first. */
static void follow_words(struct visit *visit, uint64_t address, size_t first, size_t end,
			 v8_edge edge, const size_t *name)
{
	uint64_t words[PIECE_WORD_CNT];

	for (size_t at = first; at < end; at += PIECE_WORD_CNT) {
		size_t cnt = MIN(end - at, PIECE_WORD_CNT);

		if (!v8_view_read(visit->trace->view, address + at * V8_WORD_SZ, words, cnt))
			continue;
		for (size_t i = 0; i < cnt; i++)
			if (words[i] & 1)
				follow(visit, words[i],
				       name ? named_edge(visit, EDGE_KIND(edge),
							 *name + at + i - first)
					    : edge);
	}
}

/* A weak table holds a value for as long as something else holds its key. */
static void follow_weak_entries(struct visit *visit, uint64_t address, size_t first, size_t end,
				bool is_early)
{
	uint64_t entry[2];

	first = MAX(first, HASH_TABLE_FIRST);
	for (size_t at = first + (first - HASH_TABLE_FIRST) % 2; at < end; at += 2)
		if (v8_view_read(visit->trace->view, address + at * V8_WORD_SZ, entry, 2) &&
		    v8_frontier_is_marked(&visit->trace->frontier, entry[0], is_early))
			follow(visit, entry[1], EDGE(LINK_WEAK_ENTRY, 0));
}

/* shift() moves the start of an array's elements, so the cached pointer may lead to a filler. */
static bool read_store(struct v8_heap_view *view, uint64_t slot, uint64_t *word,
		       struct v8_heap_object *out)
{
	for (int attempt = 0; attempt < STORE_ATTEMPTS && (*word & 7) == 1; attempt++) {
		if (v8_view_object(view, *word - 1, out) && out->sz)
			return true;
		if (!slot)
			break;
		v8_view_drop_block(view, slot);
		*word = v8_view_word(view, slot);
	}
	return false;
}

/* A table doubles when it is full. Counting only its used part makes its growth even. */
static void count_store(struct visit *visit, const struct v8_heap_object *store, size_t index)
{
	struct trace *trace = visit->trace;
	const struct v8_kinds *kinds = &trace->view->kinds;
	enum v8_kind owner = visit->object.kind;
	size_t used_sz = store->sz, entry_sz = DICTIONARY_ENTRY_SZ;
	uint64_t length = 0;

	if (store->type == kinds->fixed_array_type || store->type == kinds->double_array_type) {
		entry_sz = owner == KIND_ARRAY && index == ELEMENTS ? V8_WORD_SZ : 0;
		length = visit->word_cnt > FIRST_INTERNAL ? visit->words[FIRST_INTERNAL] : 0;
	} else if (store->kind == KIND_STORE && store->type != kinds->property_array_type) {
		if (index == FIRST_INTERNAL && owner != KIND_WEAK_MAP)
			entry_sz = owner == KIND_MAP ? MAP_ENTRY_SZ : SET_ENTRY_SZ;
		length = v8_view_word(trace->view, store->address + STORE_FIRST * V8_WORD_SZ);
	} else {
		entry_sz = 0;
	}
	if (entry_sz && v8_is_smi(length) && v8_smi_value(length) >= 0) {
		visit->entry_cnt += (uint32_t)v8_smi_value(length);
		if (store->sz >= PUT_OFF_MIN_SZ)
			used_sz = MIN(store->sz, (uint32_t)v8_smi_value(length) * entry_sz);
	}
	visit->bytes += used_sz;
	if (used_sz < store->sz)
		count(trace,
		      &v8_classes_all(trace->classes)[v8_classes_spare(trace->classes)].tally, 1,
		      store->sz - used_sz, 0);
}

/* An instance of a class whose fields V8 has moved into a table, as it does after a `delete`. */
static bool has_fields_in_table(const struct visit *visit, const struct v8_heap_object *store,
				size_t index)
{
	const struct trace *trace = visit->trace;

	return index == PROPERTIES && store->sz < PUT_OFF_MIN_SZ && !trace->is_scouting &&
	       (visit->object.kind == KIND_FUNCTION ||
		(visit->object.kind == KIND_OBJECT &&
		 v8_classes_all(trace->classes)[visit->sort.class].role == CLASS_NAMED));
}

static void follow_fields_in_table(struct visit *visit, const struct v8_heap_object *store)
{
	struct trace *trace = visit->trace;
	size_t at =
		HASH_TABLE_FIRST + trace->view->isolate.memory.layout->values.dictionary_prefix_cnt;
	uint64_t entry[3]; /* key, value, details */

	for (;
	     at + ARRAY_SIZE(entry) <= store->sz / V8_WORD_SZ &&
	     v8_view_read(trace->view, store->address + at * V8_WORD_SZ, entry, ARRAY_SIZE(entry));
	     at += ARRAY_SIZE(entry)) {
		if (!v8_is_smi(entry[2]))
			continue;

		uint32_t name = entry[1] & 1 ? v8_classes_key(trace->classes, entry[0]) : NO_NAME;

		follow(visit, entry[1], name ? EDGE(LINK_PROPERTY, name) : EDGE(LINK_ENTRY, 0));
		follow(visit, entry[0], EDGE(LINK_INTERNAL, 0));
	}
}

static void visit_store(struct visit *visit, size_t index, enum link_kind kind)
{
	struct trace *trace = visit->trace;
	const struct v8_kinds *kinds = &trace->view->kinds;
	uint64_t slot = visit->object.address + index * V8_WORD_SZ;
	uint64_t word = index < visit->word_cnt ? visit->words[index] : 0;
	enum v8_claim claim = v8_frontier_claim(&trace->frontier, word);
	struct v8_heap_object store;

	if (claim == CLAIM_OLD)
		*array_push(&trace->marked_stores) = word;
	if (claim < CLAIM_OLD || !read_store(trace->view, slot, &word, &store))
		return;
	count_store(visit, &store, index);
	if (store.kind != KIND_STORE)
		return;

	size_t end = store.sz / V8_WORD_SZ,
	       first_spilled = visit->word_cnt - visit->object.first_field;
	bool can_wait = !visit->is_young || store.sz > SMALL_SPACE_MAX_SZ;

	if (store.type == kinds->property_array_type)
		follow_words(visit, store.address, STORE_FIRST, end, EDGE(LINK_PROPERTY, 0),
			     &first_spilled);
	else if (has_fields_in_table(visit, &store, index))
		follow_fields_in_table(visit, &store);
	else if (can_wait && (store.sz >= PUT_OFF_MIN_SZ || kind == LINK_WEAK_ENTRY))
		*array_push(&trace->put_off) =
			(struct put_off_store){ .slot = visit->is_young ? 0 : slot,
						.word = word,
						.sz = store.sz,
						.path = path_of(visit),
						.edge = EDGE(kind, 0) };
	else if (kind == LINK_WEAK_ENTRY)
		follow_weak_entries(visit, store.address, STORE_FIRST, end, true);
	else
		follow_words(visit, store.address, STORE_FIRST, end, EDGE(kind, 0), NULL);
}

size_t trace_visit_chunk(struct trace *trace, struct put_off_store *store)
{
	struct visit visit = { .trace = trace, .path = store->path };
	uint64_t word = store->slot ? v8_view_word(trace->view, store->slot) : store->word;
	struct v8_heap_object object;

	if (!read_store(trace->view, store->slot, &word, &object) || object.kind > KIND_STORE)
		return 0;
	/* The table has been replaced by a larger one, perhaps in another order. */
	if (word != store->word && store->restart_cnt++ < RESTARTS_MAX)
		store->done_cnt = 0;
	store->word = word;

	size_t cnt = object.sz / V8_WORD_SZ, first = MAX(store->done_cnt, STORE_FIRST);
	/* shift() may move a smaller one at any moment, so that is read at once. */
	size_t end = object.sz > SMALL_SPACE_MAX_SZ ? MIN(cnt, first + CHUNK_WORD_CNT) : cnt;

	if (EDGE_KIND(store->edge) == LINK_WEAK_ENTRY)
		follow_weak_entries(&visit, object.address, first, end, false);
	else
		follow_words(&visit, object.address, first, end, store->edge, NULL);
	return end < cnt ? end : 0;
}

static void note_top_level(struct visit *visit, uint32_t url)
{
	struct trace *trace = visit->trace;

	if (trace->is_scouting && (url || visit->object.kind == KIND_GLOBAL) &&
	    trace->top_levels->found.cnt < TOP_LEVELS_MAX)
		*array_push(&trace->top_levels->found) =
			(struct v8_top_level){ visit->object.address + 1, visit->sort.class, url,
					       visit->is_young ? trace->frontier.young_round : 0 };
}

/* A file's scope must have the same path in every trace, also if the scout has missed it. */
static void start_path_at_scope(struct visit *visit, uint32_t url)
{
	struct trace *trace = visit->trace;

	if (trace->is_scouting || !url ||
	    word_table_get(&trace->top_levels->repeated, top_level_key(url, visit->sort.class)))
		return;

	uint32_t path =
		v8_paths_child(trace->paths, ROOT_PATH, EDGE_TO_TOP_LEVEL(url), visit->sort.class);

	if (path != NO_PATH && !trace->paths->all[path].tally.cnt) {
		visit->path = path;
		visit->has_own_path = true;
	}
}

static void visit_function(struct visit *visit)
{
	const struct v8_kinds *kinds = &visit->trace->view->kinds;

	follow_range(visit, kinds->function_context, kinds->function_context + 1U,
		     EDGE(LINK_CLOSURE, visit->sort.function));
	if (kinds->function_prototype < visit->object.first_field)
		follow_range(visit, kinds->function_prototype, kinds->function_prototype + 1U,
			     EDGE(LINK_INTERNAL, 0));
}

static void count_buffer(struct visit *visit)
{
	const struct v8_kinds *kinds = &visit->trace->view->kinds;

	/* A small typed array keeps its bytes in the heap, and its buffer then has no contents. */
	if (MAX(kinds->buffer_length, kinds->buffer_contents) < visit->word_cnt &&
	    visit->words[kinds->buffer_contents] &&
	    visit->words[kinds->buffer_length] < EXTERNAL_MAX_SZ)
		visit->external_bytes = visit->words[kinds->buffer_length];
}

/* The words between the elements and the properties that lie in the object itself. */
static void visit_internal_fields(struct visit *visit)
{
	size_t end = visit->object.first_field;
	bool is_pending;

	switch (visit->object.kind) {
	case KIND_MAP:
	case KIND_SET:
		return visit_store(visit, FIRST_INTERNAL, LINK_ENTRY);
	case KIND_WEAK_MAP:
		return visit_store(visit, FIRST_INTERNAL, LINK_WEAK_ENTRY);
	case KIND_WEAK_REF:
		return;
	case KIND_FUNCTION:
		return visit_function(visit);
	case KIND_BUFFER:
		return count_buffer(visit);
	case KIND_BUFFER_VIEW:
		return follow_range(visit, FIRST_INTERNAL, visit->trace->view->kinds.view_offset,
				    EDGE(LINK_BUFFER, 0));
	case KIND_PROMISE:
		is_pending = visit->word_cnt > PROMISE_FLAGS &&
			     !(v8_smi_value(visit->words[PROMISE_FLAGS]) & PROMISE_STATE_MASK);
		follow_range(visit, FIRST_INTERNAL, PROMISE_FLAGS,
			     EDGE(is_pending ? LINK_REACTION : LINK_RESULT, 0));
		break;
	case KIND_GENERATOR:
		follow_range(visit, GENERATOR_CONTEXT, GENERATOR_CONTEXT + 1,
			     EDGE(LINK_CLOSURE, visit->sort.function));
		visit_store(visit, GENERATOR_REGISTERS, LINK_LOCAL);
		break;
	default:
		break;
	}
	follow_range(visit, FIRST_INTERNAL, end, EDGE(LINK_INTERNAL, 0));
}

static void visit_js_object(struct visit *visit)
{
	size_t first = MIN(MAX(visit->object.first_field, FIRST_INTERNAL), visit->word_cnt);
	bool is_global = visit->object.kind == KIND_GLOBAL;

	visit->object.first_field = (uint8_t)first;
	for (size_t i = first; i < visit->word_cnt; i++)
		if (visit->words[i] & 1)
			follow(visit, visit->words[i], named_edge(visit, LINK_PROPERTY, i - first));
	visit_store(visit, PROPERTIES, is_global ? LINK_GLOBAL : LINK_ENTRY);
	visit_store(visit, ELEMENTS, visit->object.kind == KIND_ARRAY ? LINK_ELEMENT : LINK_ENTRY);
	visit_internal_fields(visit);
	if (is_global)
		note_top_level(visit, NO_NAME);
}

static void visit_scope(struct visit *visit)
{
	/* A scope does not say which script it is of, but the function that led here does. */
	uint32_t function =
		edge_leads_to_scope(visit->step.edge) ? EDGE_DETAIL(visit->step.edge) : NO_FUNCTION;
	uint32_t url = visit->sort.is_top_level ? v8_classes_url(visit->trace->classes, function)
						: NO_NAME;

	visit->sort.function = function;
	note_top_level(visit, url);
	start_path_at_scope(visit, url);
	follow_words(visit, visit->object.address, SCOPE_FIRST, visit->object.sz / V8_WORD_SZ,
		     EDGE(LINK_VARIABLE, 0), &(size_t){ 0 });
	follow_range(visit, SCOPE_PREVIOUS, SCOPE_FIRST, EDGE(LINK_OUTER_SCOPE, function));
}

/* A module's code is a generator, whose function has the script. */
static uint32_t function_of_module(struct visit *visit)
{
	struct trace *trace = visit->trace;
	uint64_t words[FIRST_INTERNAL + 1];
	struct v8_heap_object field;

	for (size_t i = MODULE_EXPORTS; i < visit->word_cnt; i++)
		if (v8_frontier_is_marked(&trace->frontier, visit->words[i], false) &&
		    v8_view_object(trace->view, visit->words[i] - 1, &field) &&
		    field.kind == KIND_GENERATOR &&
		    v8_view_read(trace->view, field.address, words, ARRAY_SIZE(words)))
			return v8_classes_sort(trace->classes, &field, words, ARRAY_SIZE(words))
				.function;
	return NO_FUNCTION;
}

/* An exported variable is not in the module's scope, but in a cell that a table finds by name. */
static void visit_module(struct visit *visit)
{
	struct trace *trace = visit->trace;
	uint64_t word = visit->word_cnt > MODULE_EXPORTS ? visit->words[MODULE_EXPORTS] : 0,
		 entry[2];
	struct v8_heap_object table = { 0 };

	if (!trace->is_scouting && read_store(trace->view, 0, &word, &table) &&
	    table.kind == KIND_STORE)
		for (size_t at = HASH_TABLE_FIRST;
		     at + 1 < MIN(table.sz, SMALL_SPACE_MAX_SZ) / V8_WORD_SZ; at += 2)
			if (v8_view_read(trace->view, table.address + at * V8_WORD_SZ, entry, 2) &&
			    entry[0] != entry[1] &&
			    !v8_frontier_is_marked(&trace->frontier, entry[1], false))
				follow(visit, entry[1],
				       EDGE(LINK_VARIABLE,
					    v8_classes_key(trace->classes, entry[0])));
	follow_range(visit, MODULE_EXPORTS, visit->word_cnt, EDGE(LINK_INTERNAL, 0));
	if (trace->is_scouting)
		note_top_level(visit, v8_classes_url(trace->classes, function_of_module(visit)));
}

/* What it holds is held by its holder, in the same way. */
static void visit_v8s_own(struct visit *visit)
{
	struct trace *trace = visit->trace;
	const struct v8_heap_object *object = &visit->object;
	struct v8_type_rule rule = trace->view->kinds.rules[object->type];
	size_t end = (rule.item_sz == 1 ? rule.header_sz : object->sz) / V8_WORD_SZ;
	v8_edge edge = visit->step.edge;

	visit->path = visit->step.parent;
	if (object->kind == KIND_PROPERTY_CELL && visit->word_cnt > CELL_VALUE) {
		if (edge == EDGE(LINK_GLOBAL, 0) && !trace->is_scouting)
			edge = EDGE(LINK_GLOBAL,
				    v8_classes_key(trace->classes, visit->words[CELL_NAME]));
		follow(visit, visit->words[CELL_VALUE], edge);
		edge = EDGE(LINK_INTERNAL, 0);
	}
	if (object->kind == KIND_RAW_STORE)
		return;
	if (end * V8_WORD_SZ >= PUT_OFF_MIN_SZ && !visit->is_young && object->kind <= KIND_STORE)
		*array_push(&trace->put_off) = (struct put_off_store){ .word = object->address + 1,
								       .sz = object->sz,
								       .path = visit->path,
								       .edge = edge };
	else if (end > visit->word_cnt)
		follow_words(visit, object->address, 1, end, edge, NULL);
	else
		follow_range(visit, 1, end, edge);
}

static void visit_fields(struct visit *visit)
{
	const struct v8_kinds *kinds = &visit->trace->view->kinds;
	const struct v8_heap_object *object = &visit->object;
	const v8_edge internal = EDGE(LINK_INTERNAL, 0);

	switch (object->kind) {
	case KIND_INTERNAL:
	case KIND_STORE:
	case KIND_RAW_STORE:
	case KIND_PROPERTY_CELL:
	case KIND_THIN_STRING:
		return visit_v8s_own(visit);
	case KIND_FREE:
	case KIND_NUMBER:
	case KIND_STRING:
		return;
	case KIND_EXTERNAL_STRING:
		if (visit->word_cnt > 1)
			visit->external_bytes =
				(visit->words[1] >> 32) * kinds->rules[object->type].item_sz;
		return;
	case KIND_CONCATENATION:
		return follow_range(visit, STRING_FIRST, SIZE_MAX, EDGE(LINK_CONCATENATION, 0));
	case KIND_SLICE:
		return follow_range(visit, STRING_FIRST, SIZE_MAX, EDGE(LINK_SLICE, 0));
	case KIND_SCOPE:
		return visit_scope(visit);
	case KIND_MODULE:
		return visit_module(visit);
	case KIND_REALM: /* its last slot is a weak link to the next; a raw pointer follows that */
		return follow_words(visit, object->address, STORE_FIRST,
				    MAX(object->sz / V8_WORD_SZ, 2) - 2, internal, NULL);
	case KIND_WEAK_CELL: /* the words left out are its target and its token */
		follow_range(visit, kinds->weak_cell_holdings, kinds->weak_cell_holdings + 1U,
			     internal);
		return follow_range(visit, WEAK_CELL_PREVIOUS, WEAK_CELL_PREVIOUS + 2, internal);
	case KIND_SYMBOL:
	case KIND_REACTION:
	case KIND_PROXY:
		return follow_range(visit, 1, SIZE_MAX, internal);
	default:
		return visit_js_object(visit);
	}
}

/* Most of a program's structure is lone functions and strings, which would use up the paths. */
static bool deserves_path(const struct visit *visit)
{
	const struct v8_step *step = &visit->step;

	if (visit->bytes + visit->external_bytes >= OWN_PATH_MIN_SZ ||
	    edge_is_of_collection(step->edge) || step->parent == ROOT_PATH)
		return true;
	/* The attempt before may have found what it holds. */
	if (visit->trace->is_retry && !visit->is_young)
		return true;
	return visit->trace->paths->all[step->parent].tally.cnt > 1 &&
	       (EDGE_KIND(step->edge) != LINK_INTERNAL || visit->object.kind >= KIND_SCOPE);
}

static void finish(struct visit *visit)
{
	struct trace *trace = visit->trace;
	uint64_t bytes = visit->bytes + visit->external_bytes;

	if (visit->path == NO_PATH && !deserves_path(visit))
		visit->path = visit->step.parent;

	struct v8_path *path = &trace->paths->all[path_of(visit)];

	if (visit->has_own_path)
		path->address = visit->object.address;
	if (visit->has_own_path && visit->sort.function)
		path->function = visit->sort.function;
	count(trace, &path->tally, visit->has_own_path, bytes,
	      visit->has_own_path ? visit->entry_cnt : 0);
	count(trace, &v8_classes_all(trace->classes)[visit->sort.class].tally, 1, bytes,
	      visit->external_bytes);
	trace->done_bytes += visit->bytes;
	trace->done_cnt++;
	/* Its map and its code come last, so that they alone give it no path. */
	follow(visit, visit->object.map, EDGE(LINK_INTERNAL, 0));
	if (visit->object.kind == KIND_FUNCTION)
		follow_range(visit, FIRST_INTERNAL, visit->object.first_field,
			     EDGE(LINK_INTERNAL, 0));
}

void trace_visit(struct trace *trace, const struct v8_step *step, bool is_young)
{
	uint64_t words[HEAD_WORD_CNT];
	struct visit visit;
	const struct v8_heap_object *object = &visit.object;

	if (!v8_view_object(trace->view, step->address, &visit.object))
		return;
	/* An initializer would first clear it all, which takes a tenth of a trace's time. */
	visit.trace = trace;
	visit.step = *step;
	visit.is_young = is_young;
	visit.path = trace->is_scouting ? ROOT_PATH : NO_PATH;
	visit.has_own_path = false;
	visit.bytes = object->sz;
	visit.external_bytes = visit.entry_cnt = visit.word_cnt = 0;
	visit.words = words;
	if (object->kind != KIND_STRING && object->kind != KIND_NUMBER &&
	    object->kind != KIND_RAW_STORE)
		visit.word_cnt = MIN(object->sz / V8_WORD_SZ, HEAD_WORD_CNT);
	if (!v8_view_read(trace->view, step->address, words, visit.word_cnt))
		return;
	visit.sort = v8_classes_sort(trace->classes, object, words, visit.word_cnt);
	if (trace->view->is_stale)
		return;
	if (visit.path == NO_PATH && object->kind >= KIND_CONCATENATION) {
		visit.path = v8_paths_settled(trace->paths, step->address, visit.sort.class);
		visit.has_own_path = visit.path != NO_PATH;
	}
	visit_fields(&visit);
	finish(&visit);
}
