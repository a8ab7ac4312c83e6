#include "symbols/v8/census/view.h"

#include <errno.h>
#include <unistd.h>

#include "core/clock.h"
#include "symbols/v8/census/handles.h"
#include "symbols/v8/census/walker.h"

#define GC_STATE_MARK_COMPACT 2
#define GC_POLL_US 500
/* Longer than any pause, unless the process has been stopped in one. */
#define GC_PATIENCE_NS (60 * NS_PER_S)
#define MAPS_MAX 65536
/* The kernel maps nothing this close below the main thread's stack. */
#define STACK_GAP_SZ (128 * MIB)

/* The start of a Map. */
struct map_head {
	uint64_t meta_map;
	uint8_t word_cnt, first_field, unused[2];
	uint16_t type, flags;
};

/* The words of Heap from its state to its two counts of collections. */
static struct memory_range clock_range(const struct v8_heap_view *view,
				       uint32_t room[V8_CLOCK_MAX_SZ / sizeof(uint32_t)])
{
	const struct heap_layout *layout = &view->layout;

	return (struct memory_range){ layout->gc_state, room,
				      layout->full_gc_count + 2 * sizeof(uint32_t) -
					      layout->gc_state };
}

struct gc_clock {
	bool is_collecting;
	uint32_t full_cnt, cnt;
};

static struct gc_clock clock_in(const struct v8_heap_view *view, struct memory_range range)
{
	const uint32_t *fields = range.out, *end = fields + range.sz / sizeof(*fields);
	bool is_ignored = view->reads_through_full_gcs && fields[0] == GC_STATE_MARK_COMPACT;

	return (struct gc_clock){ fields[0] && !is_ignored, end[-2], end[-1] };
}

static bool read_clock(const struct v8_heap_view *view, struct gc_clock *out)
{
	uint32_t room[V8_CLOCK_MAX_SZ / sizeof(uint32_t)];
	struct memory_range range = clock_range(view, room);

	if (!process_read(view->process, range.address, range.out, range.sz))
		return false;
	*out = clock_in(view, range);
	return true;
}

static bool note_clock(struct v8_heap_view *view, struct gc_clock clock)
{
	view->is_stale |= clock.is_collecting || clock.cnt != view->gc_cnt ||
			  clock.full_cnt != view->full_gc_cnt;
	return !view->is_stale;
}

bool v8_view_is_current(struct v8_heap_view *view)
{
	struct gc_clock clock = { .is_collecting = true };

	read_clock(view, &clock);
	return note_clock(view, clock);
}

bool v8_view_go_on(struct v8_heap_view *view, uint64_t done_bytes)
{
	if (view->pace.go_on && !view->is_cancelled)
		view->is_cancelled = !view->pace.go_on(view->pace.context, done_bytes);
	return !view->is_cancelled;
}

bool v8_view_refresh(struct v8_heap_view *view)
{
	uint64_t deadline_ns = clock_now_ns() + GC_PATIENCE_NS;
	struct gc_clock clock;

	for (;; usleep(GC_POLL_US)) {
		if (!v8_isolate_exists(&view->isolate) || !read_clock(view, &clock))
			return false;
		if (!clock.is_collecting)
			break;
		if (!v8_view_go_on(view, 0) || clock_now_ns() > deadline_ns)
			return false;
	}
	if (clock.full_cnt != view->full_gc_cnt)
		word_table_release(&view->maps);
	v8_view_drop_blocks(view);
	view->gc_cnt = clock.cnt;
	view->full_gc_cnt = clock.full_cnt;
	view->is_stale = false;
	return true;
}

bool v8_view_is_near_stack(const struct v8_heap_view *view, uint64_t address)
{
	return address < view->stack.top &&
	       address >= saturating_sub(view->stack.low, view->stack.grows ? STACK_GAP_SZ : 0);
}

static size_t block_index(uint64_t address)
{
	return (address / V8_BLOCK_SZ * 0x9e3779b97f4a7c15 >> 40) % V8_BLOCK_CNT;
}

static bool fetch_block(struct v8_heap_view *view, uint64_t start, size_t index)
{
	uint32_t room[V8_CLOCK_MAX_SZ / sizeof(uint32_t)];
	struct memory_range block = { start, view->blocks->words[index], V8_BLOCK_SZ };
	struct memory_range clock = clock_range(view, room);

	view->blocks->addresses[index] = 0;
	if (!process_read_all(view->process, (struct memory_range[]){ block, clock }, 2)) {
		/* A collection may have freed the page. */
		v8_view_is_current(view);
		return false;
	}
	view->blocks->addresses[index] = start;
	return note_clock(view, clock_in(view, clock));
}

bool v8_view_read(struct v8_heap_view *view, uint64_t address, uint64_t *out, size_t word_cnt)
{
	if (view->is_stale || address < V8_BLOCK_SZ)
		return false;
	if (!view->blocks)
		view->blocks = must_calloc(1, sizeof(*view->blocks));
	while (word_cnt) {
		size_t index = block_index(address), at = address % V8_BLOCK_SZ / V8_WORD_SZ;
		size_t cnt = MIN(word_cnt, V8_BLOCK_SZ / V8_WORD_SZ - at);
		uint64_t start = address - address % V8_BLOCK_SZ;

		if (view->blocks->addresses[index] != start && !fetch_block(view, start, index))
			return false;
		/* Most objects are a few words, for which the inlined memcpy() is slow to start. */
		for (size_t i = 0; i < cnt; i++)
			*out++ = view->blocks->words[index][at + i];
		address += cnt * V8_WORD_SZ;
		word_cnt -= cnt;
	}
	return true;
}

void v8_view_drop_block(struct v8_heap_view *view, uint64_t address)
{
	uint64_t *cached = view->blocks ? &view->blocks->addresses[block_index(address)] : NULL;

	if (cached && *cached == address - address % V8_BLOCK_SZ)
		*cached = 0;
}

void v8_view_drop_blocks(struct v8_heap_view *view)
{
	if (view->blocks)
		memset(view->blocks->addresses, 0, sizeof(view->blocks->addresses));
}

static bool read_map_head(const struct v8_heap_view *view, uint64_t word, struct map_head *out)
{
	return (word & 7) == 1 && v8_is_pointer(word) && !v8_view_is_near_stack(view, word) &&
	       process_read(view->process, word - 1, out, sizeof(*out));
}

/* The second word of a map's head, which is never 0; 0 if `word` is no map. */
static uint64_t learn_map(struct v8_heap_view *view, uint64_t word)
{
	struct map_head head, meta;
	uint64_t fields;

	if (!read_map_head(view, word, &head) || head.type >= V8_TYPE_CNT ||
	    !read_map_head(view, head.meta_map, &meta) || meta.type != view->kinds.map_type ||
	    meta.meta_map != head.meta_map)
		return 0;
	head.flags = 1;
	memcpy(&fields, &head.word_cnt, sizeof(fields));
	if (view->maps.cnt >= MAPS_MAX)
		word_table_release(&view->maps);
	word_table_put(&view->maps, word, fields);
	return fields;
}

bool v8_view_describe(struct v8_heap_view *view, uint64_t address, const uint64_t words[2],
		      struct v8_heap_object *out)
{
	uint64_t head_words[] = { 0, word_table_get(&view->maps, words[0])
					     ?: learn_map(view, words[0]) };
	struct map_head head;

	if (!head_words[1])
		return false;
	memcpy(&head, head_words, sizeof(head));

	struct v8_type_rule rule = view->kinds.rules[head.type];

	*out = (struct v8_heap_object){
		.address = address,
		.map = words[0],
		.sz = head.word_cnt ? head.word_cnt * V8_WORD_SZ
				    : v8_variable_size(&view->kinds, rule, words[1]),
		.type = head.type,
		.kind = rule.kind,
		.first_field = head.first_field,
	};
	return true;
}

bool v8_view_object(struct v8_heap_view *view, uint64_t address, struct v8_heap_object *out)
{
	/* The cached block may be older than the object. */
	for (int attempt = 0; attempt < 2; attempt++) {
		uint64_t words[2];

		if (!v8_view_read(view, address, words, ARRAY_SIZE(words)))
			return false;
		if (v8_view_describe(view, address, words, out) && out->kind != KIND_FREE)
			return true;
		v8_view_drop_block(view, address);
	}
	return false;
}

/* Returns what is missing, or NULL. */
static const char *find_counts(struct v8_heap_view *view, const struct v8_heap_source *source)
{
	struct heap_eval *eval = heap_eval_new(source->process);
	struct heap_layout *layout = &view->layout;
	bool has_spaces = heap_layout_derive(source->v8_module, source->process, eval,
					     source->isolate, layout);

	heap_eval_free(eval);
	if (!has_spaces)
		return "the spaces of its heap were not found";
	if (!layout->gc_state || layout->full_gc_count <= layout->gc_state ||
	    layout->full_gc_count - layout->gc_state > V8_CLOCK_MAX_SZ - V8_WORD_SZ)
		return "its count of collections was not found, as in a stripped Node 24 or later";
	return NULL;
}

static const char *check_live_heap(struct v8_heap_view *view)
{
	if (!v8_pages_derive(view))
		return "its pages are laid out in an unknown way";
	if (!v8_walk_check(view))
		return "the sizes of its objects do not add up to its pages";
	view->handles = v8_handles_find(view);
	return view->handles ? NULL : "its list of handles was not found";
}

static int examine(struct v8_heap_view *view, const struct v8_heap_source *source, struct diag *d)
{
	int err = v8_isolate_survey(&view->isolate, d)
			  ?: v8_kinds_derive(source->v8_module, source->layout, &view->kinds, d);
	const char *missing = err ? NULL : find_counts(view, source);

	if (err || missing)
		return err ?: diag_fail(d, -ENOTSUP, "%s", missing);
	/* Near its limit, a heap is hardly ever out of a full collection. */
	view->reads_through_full_gcs = true;
	if (!v8_view_refresh(view))
		return diag_fail(d, -ESRCH, "its thread has ended, or is stopped in a collection");
	missing = check_live_heap(view);
	view->reads_through_full_gcs = false;
	return missing ? diag_fail(d, v8_view_is_current(view) ? -ENOTSUP : -EAGAIN, "%s", missing)
		       : 0;
}

int v8_view_open(const struct v8_heap_source *source, struct v8_heap_view **out, struct diag *d)
{
	struct v8_heap_view *view = must_calloc(1, sizeof(*view));

	view->process = view->isolate.memory.process = source->process;
	view->isolate.memory.layout = source->layout;
	view->isolate.address = source->isolate;
	view->stack = source->stack;
	view->pace = source->pace;

	int err = examine(view, source, d);

	if (err)
		v8_view_free(view);
	else
		*out = view;
	return err;
}

void v8_view_rest(struct v8_heap_view *view)
{
	free(view->blocks);
	view->blocks = NULL;
}

void v8_view_free(struct v8_heap_view *view)
{
	if (!view)
		return;
	v8_view_rest(view);
	word_table_release(&view->maps);
	free(view);
}
