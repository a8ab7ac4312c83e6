/*
 * One live heap, as the walker and the tracer read it. The target runs on, so every read also
 * fetches V8's count of collections. Once that has changed the view is stale, and reads fail until
 * it is refreshed: what they return is always from between the same two collections.
 */
#pragma once

#include "symbols/v8/census/kinds.h"
#include "symbols/v8/census/word_table.h"
#include "symbols/v8/heap/heap_layout.h"
#include "symbols/v8/layout/isolate.h"

#define V8_BLOCK_SZ ((size_t)4096)
#define V8_BLOCK_CNT 1024
#define V8_CLOCK_MAX_SZ 128

/* Where the record of a page has its fields, and a space its first record. */
struct v8_page_layout {
	uint16_t first_page;
	uint16_t heap, owner, area_start, area_end, next;
	bool is_apart; /* the record lies elsewhere, and the page points to it */
};

/* Asked every few milliseconds, with the bytes done so far. Returns whether to go on. */
struct v8_pace {
	bool (*go_on)(void *context, uint64_t done_bytes);
	void *context;
};

struct v8_heap_view {
	const struct process *process;
	struct v8_isolate isolate;
	struct v8_stack stack;
	struct heap_layout layout;
	struct v8_page_layout pages;
	uint64_t handles; /* V8's list of the handles that C++ holds */
	struct v8_kinds kinds;

	struct v8_pace pace;
	bool reads_through_full_gcs; /* the user's choice: a pass then always ends, but is rough */

	bool is_stale, is_cancelled;
	uint32_t gc_cnt,
		full_gc_cnt; /* as of the last refresh; only a full one moves old objects */

	struct word_table maps;
	struct v8_block_cache {
		uint64_t addresses[V8_BLOCK_CNT];
		uint64_t words[V8_BLOCK_CNT][V8_BLOCK_SZ / V8_WORD_SZ];
	} * blocks;
};

struct v8_heap_source {
	const struct module *v8_module;
	const struct v8_layout *layout;
	const struct process *process;
	uint64_t isolate;
	struct v8_stack stack; /* of the Isolate's thread */
	struct v8_pace pace;
};

/*
 * Derives every offset and checks it on the live heap. Fails with -ENOTSUP, saying what is amiss,
 * or -EAGAIN if a collection may be to blame. What `source` points to must outlive the result.
 */
int v8_view_open(const struct v8_heap_source *source, struct v8_heap_view **out, struct diag *d);
void v8_view_free(struct v8_heap_view *view); /* accepts NULL */
/* Gives back the memory of its caches, until the next refresh. */
void v8_view_rest(struct v8_heap_view *view);

/* Waits for a collection to end. False if cancelled, or if the heap has gone. */
bool v8_view_refresh(struct v8_heap_view *view);
/* Looks whether a collection has begun since. */
bool v8_view_is_current(struct v8_heap_view *view);
/* Calls the pace. False once cancelled. */
bool v8_view_go_on(struct v8_heap_view *view, uint64_t done_bytes);
/* Reading there might make the thread's stack grow. */
bool v8_view_is_near_stack(const struct v8_heap_view *view, uint64_t address);

/* An object's place and sort. */
struct v8_heap_object {
	uint64_t address, map;
	size_t sz; /* 0 if unknown */
	uint16_t type;
	enum v8_kind kind;
	uint8_t first_field; /* of a JavaScript object: the word at which its own properties start
			      */
};

/* From its first two words. False if the first is no map. */
bool v8_view_describe(struct v8_heap_view *view, uint64_t address, const uint64_t words[2],
		      struct v8_heap_object *out);

static inline bool v8_view_knows_map(const struct v8_heap_view *view, uint64_t word)
{
	return (word & 7) == 1 && word_table_get(&view->maps, word);
}

/* These go through a cache, which may show a word as it was at any time since its last drop. */
bool v8_view_read(struct v8_heap_view *view, uint64_t address, uint64_t *out, size_t word_cnt);
bool v8_view_object(struct v8_heap_view *view, uint64_t address, struct v8_heap_object *out);
void v8_view_drop_block(struct v8_heap_view *view, uint64_t address);
void v8_view_drop_blocks(struct v8_heap_view *view);

/* 0 where it cannot be read. */
static inline uint64_t v8_view_word(struct v8_heap_view *view, uint64_t address)
{
	uint64_t word;

	return v8_view_read(view, address, &word, 1) ? word : 0;
}
