#include "userspace/analysis/timeline/call_tree.h"

#include <string.h>

#include "core/hash.h"

#define FIRST_SLOT_CNT 1024
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct call_key {
	const void *first, *second;
	uint64_t number;
};

struct call_index {
	UT_hash_handle hh;
	struct call_key key;
	uint32_t index;
};

/* What `key` stands for; from now on `fresh`, if it stood for nothing. */
static uint32_t index_of(struct call_index **table, struct call_key key, size_t fresh)
{
	struct call_index *entry;

	HASH_FIND(hh, *table, &key, sizeof(key), entry);
	if (!entry) {
		entry = must_calloc(1, sizeof(*entry));
		entry->key = key;
		entry->index = (uint32_t)fresh;
		HASH_ADD(hh, *table, key, sizeof(key), entry);
	}
	return entry->index;
}

struct call_tree call_tree_make(void)
{
	struct call_tree tree = { 0 };

	array_push(&tree.nodes)->parent = CALL_TREE_ROOT;
	return tree;
}

void call_tree_release(struct call_tree *tree)
{
	free(tree->slots);
	hash_free_all(tree->frames_by_address, free);
	hash_free_all(tree->frames_by_function, free);
	array_free(&tree->nodes);
	array_free(&tree->frames);
	array_free(&tree->last_path);
}

static uint32_t intern_frame(struct call_tree *tree, const struct frame *frame)
{
	uint64_t start = (uint64_t)frame->defined_at.line << 32 | frame->defined_at.column;
	uint32_t index = index_of(&tree->frames_by_address, (struct call_key){ frame, NULL, 0 },
				  tree->frames.cnt);

	if (index < tree->frames.cnt)
		return index;

	uint32_t function = index_of(&tree->frames_by_function,
				     (struct call_key){ frame->name, frame->url, start }, index);

	*array_push(&tree->frames) = (struct call_frame){ frame, function };
	if (function == index)
		tree->text_sz += strlen(frame->name) + (frame->url ? strlen(frame->url) : 0);
	return index;
}

/* The slot that holds this node, or the free one where it belongs. */
static uint32_t *slot_of(const struct call_tree *tree, uint32_t parent, const struct frame *frame)
{
	uint64_t hash = ((uintptr_t)frame * GOLDEN_RATIO + parent) * GOLDEN_RATIO;

	for (size_t i = hash >> 32;; i++) {
		uint32_t *slot = &tree->slots[i & (tree->slot_cnt - 1)];

		if (*slot == CALL_TREE_ROOT || (tree->nodes.items[*slot].parent == parent &&
						call_tree_frame(tree, *slot) == frame))
			return slot;
	}
}

static void grow_slots(struct call_tree *tree)
{
	free(tree->slots);
	tree->slot_cnt = MAX(tree->slot_cnt * 2, FIRST_SLOT_CNT);
	tree->slots = must_calloc(tree->slot_cnt, sizeof(*tree->slots));
	for (uint32_t i = 1; i < tree->nodes.cnt; i++)
		*slot_of(tree, tree->nodes.items[i].parent, call_tree_frame(tree, i)) = i;
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct frame *frame)
{
	if (tree->nodes.cnt * 2 > tree->slot_cnt)
		grow_slots(tree);

	uint32_t *slot = slot_of(tree, parent, frame);

	if (*slot == CALL_TREE_ROOT) {
		*slot = (uint32_t)tree->nodes.cnt;
		*array_push(&tree->nodes) = (struct call_node){ parent, intern_frame(tree, frame) };
	}
	return *slot;
}

uint32_t call_tree_add(struct call_tree *tree, struct stack stack)
{
	uint32_t node = CALL_TREE_ROOT;
	size_t shared_cnt = 0;

	while (shared_cnt < MIN(stack.cnt, tree->last_path.cnt) &&
	       tree->last_path.items[shared_cnt].frame == stack.frames[stack.cnt - 1 - shared_cnt])
		node = tree->last_path.items[shared_cnt++].node;
	if (shared_cnt < stack.cnt)
		tree->last_path.cnt = shared_cnt;
	for (size_t i = stack.cnt - shared_cnt; i-- > 0;) {
		node = call_tree_child(tree, node, stack.frames[i]);
		*array_push(&tree->last_path) = (struct call_step){ stack.frames[i], node };
	}
	return node;
}

uint32_t *call_tree_prune(const struct call_tree *tree, bool *wanted, struct call_tree *out)
{
	const struct call_node *nodes = tree->nodes.items;
	uint32_t *moved = must_calloc(tree->nodes.cnt, sizeof(*moved));

	*out = call_tree_make();
	for (size_t i = tree->nodes.cnt; i-- > 1;)
		wanted[nodes[i].parent] |= wanted[i];
	for (uint32_t i = 1; i < tree->nodes.cnt; i++)
		if (wanted[i])
			moved[i] = call_tree_child(out, moved[nodes[i].parent],
						   call_tree_frame(tree, i));
	return moved;
}

uint32_t *call_tree_by_function(const struct call_tree *tree, struct call_tree *out)
{
	const struct call_frame *frames = tree->frames.items;
	uint32_t *moved = must_calloc(tree->nodes.cnt, sizeof(*moved));

	*out = call_tree_make();
	for (size_t i = 1; i < tree->nodes.cnt; i++) {
		const struct call_node *node = &tree->nodes.items[i];

		moved[i] = call_tree_child(out, moved[node->parent],
					   frames[frames[node->frame].function].frame);
	}
	return moved;
}

void call_tree_chain(const struct call_tree *tree, uint32_t node, struct call_chain *out)
{
	out->cnt = 0;
	for (; node != CALL_TREE_ROOT; node = tree->nodes.items[node].parent)
		*array_push(out) = node;
	for (size_t i = 0; i < out->cnt / 2; i++) {
		uint32_t inner = out->items[i];

		out->items[i] = out->items[out->cnt - 1 - i];
		out->items[out->cnt - 1 - i] = inner;
	}
}
