/*
 * The Isolate points to GlobalHandles, that to its list, and the list to its blocks. Each points
 * back, which is how they are found and checked. The same from V8 10.1 to 14.6.
 */
#include "symbols/v8/census/handles.h"

/* The Isolate's pointer to them lies within this many words after the start of its Heap. */
#define SEARCH_CNT 4096
#define OWNER_WORD_CNT 3
#define LIST_FIRST_BLOCK 8
#define STATE_MASK 3
#define STATE_STRONG 1

struct raw_handle_block {
	struct {
		uint64_t object;
		uint16_t class_id;
		uint8_t index, flags;
		uint64_t parameter, callback;
	} handles[V8_HANDLES_PER_BLOCK];
	uint64_t next, owner, list;
};

static bool is_block_of(const struct raw_handle_block *block, uint64_t list)
{
	return block->list == list && block->handles[1].index == 1 &&
	       block->handles[V8_HANDLES_PER_BLOCK - 1].index == V8_HANDLES_PER_BLOCK - 1;
}

static bool read_at(const struct v8_heap_view *view, uint64_t address, void *out, size_t sz)
{
	return v8_is_pointer(address + 1) && !v8_view_is_near_stack(view, address) &&
	       process_read(view->process, address, out, sz);
}

static uint64_t list_of(const struct v8_heap_view *view, uint64_t candidate)
{
	uint64_t owner[OWNER_WORD_CNT], list[2];
	struct raw_handle_block block;

	if (!read_at(view, candidate, owner, sizeof(owner)) || owner[0] != view->isolate.address)
		return 0;
	for (size_t i = 1; i < OWNER_WORD_CNT; i++)
		if (read_at(view, owner[i], list, sizeof(list)) && list[0] == candidate &&
		    read_at(view, list[1], &block, sizeof(block)) && block.owner == candidate &&
		    is_block_of(&block, owner[i]))
			return owner[i];
	return 0;
}

uint64_t v8_handles_find(const struct v8_heap_view *view)
{
	uint64_t *words = must_calloc(SEARCH_CNT, V8_WORD_SZ), list = 0;
	size_t cnt = process_read_some(view->process, view->layout.heap, words,
				       SEARCH_CNT * V8_WORD_SZ) /
		     V8_WORD_SZ;

	for (size_t i = 0; i < cnt && !list; i++)
		list = list_of(view, words[i]);
	free(words);
	return list;
}

uint64_t v8_handles_first_block(const struct v8_heap_view *view)
{
	return process_read_word(view->process, view->handles + LIST_FIRST_BLOCK);
}

bool v8_handles_read(struct v8_heap_view *view, uint64_t address, struct v8_handle_block *out)
{
	struct raw_handle_block block;

	out->next = out->cnt = 0;
	if (!read_at(view, address, &block, sizeof(block)) || !is_block_of(&block, view->handles))
		return false;
	out->next = block.next;
	for (size_t i = 0; i < V8_HANDLES_PER_BLOCK; i++)
		if ((block.handles[i].flags & STATE_MASK) == STATE_STRONG)
			out->objects[out->cnt++] = block.handles[i].object;
	return v8_view_is_current(view);
}
