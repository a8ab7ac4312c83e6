/* The heap of a real Node that is blocked in tests/unit/programs/shelves.js. */
#pragma once

#include "symbols/v8/census/view.h"
#include "tests/unit/support/official_node.h"

#define LIVE_HEAP_BOOK_CNT 3000

struct live_heap {
	struct node_child child;
	struct process *process;
	struct elf_cache *elf_cache;
	struct modules *modules;
	struct v8_layout *layout;
	struct v8_reader *reader;
	struct v8_heap_source source;
};

/* Fails the test if it cannot. */
struct live_heap live_heap_start(const char *version);
/* The same for another program that prints a line, and then blocks in a read. */
struct live_heap live_heap_of(const char *version, const char *program);
void live_heap_end(struct live_heap *heap);
