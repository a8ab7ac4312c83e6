/* The objects that C++ keeps alive, through V8's global handles. They come in linked blocks. */
#pragma once

#include "symbols/v8/census/view.h"

#define V8_HANDLES_PER_BLOCK 256

/* The address of their list; 0 if it is not found. */
uint64_t v8_handles_find(const struct v8_heap_view *view);

struct v8_handle_block {
	uint64_t next; /* 0 for the last */
	size_t cnt;
	uint64_t objects[V8_HANDLES_PER_BLOCK]; /* tagged; weak handles are left out */
};

uint64_t v8_handles_first_block(const struct v8_heap_view *view);
/* False if it is no block, or the view is stale. */
bool v8_handles_read(struct v8_heap_view *view, uint64_t address, struct v8_handle_block *out);
