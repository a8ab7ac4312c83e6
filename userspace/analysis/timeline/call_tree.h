/* Stacks as a tree, so that each is one number and shares its callers with the others. */
#pragma once

#include "core/frame.h"
#include "core/memory.h"

#define CALL_TREE_ROOT 0

/* A node comes after its parent. The root has no frame. */
struct call_node {
	uint32_t parent;
	uint32_t frame; /* an index into `frames` */
};

struct call_frame {
	const struct frame *frame;
	uint32_t function; /* the index of the first frame of the same function */
};

struct call_step {
	const struct frame *frame;
	uint32_t node;
};

struct call_tree {
	ARRAY_OF(struct call_step) last_path; /* of the last stack, which the next mostly shares */
	ARRAY_OF(struct call_node) nodes;
	ARRAY_OF(struct call_frame) frames;
	size_t text_sz; /* of the names and urls of its functions */
	struct call_index *frames_by_address, *frames_by_function;
	/* Nodes by parent and frame. With uthash, a node would take six times the memory. */
	uint32_t *slots;
	size_t slot_cnt;
};

struct call_tree call_tree_make(void);
void call_tree_release(struct call_tree *tree);

/* The node for `frame` called from `parent`, which is added if it is new. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct frame *frame);

/* The node for a whole stack; the root for an empty one. */
uint32_t call_tree_add(struct call_tree *tree, struct stack stack);

static inline const struct frame *call_tree_frame(const struct call_tree *tree, uint32_t node)
{
	return tree->frames.items[tree->nodes.items[node].frame].frame;
}

/*
 * Both make a new tree, and return the node in it for each node of `tree`. The caller frees that
 * list. The first keeps the wanted nodes and their callers, which it marks as wanted too; the
 * second makes one node of all the lines of a function.
 */
uint32_t *call_tree_prune(const struct call_tree *tree, bool *wanted, struct call_tree *out);
uint32_t *call_tree_by_function(const struct call_tree *tree, struct call_tree *out);

/* The nodes that lead to one node, outermost first, without the root. All zeroes is empty. */
struct call_chain {
	uint32_t *items;
	size_t cnt, capacity;
};

void call_tree_chain(const struct call_tree *tree, uint32_t node, struct call_chain *out);
