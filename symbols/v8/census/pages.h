/* The pages of a live heap. A space is a linked list of their records. */
#pragma once

#include "symbols/v8/census/view.h"

/* A page is so aligned. A large one is longer, and holds one object at the start of its area. */
#define V8_PAGE_SZ (256 * KIB)
/* Of one heap: 128 GB. */
#define V8_PAGES_MAX ((size_t)1 << 19)

struct v8_page {
	uint64_t start, end; /* of the area that holds its objects */
	bool is_large;
};

typedef ARRAY_OF(struct v8_page) v8_page_list;

enum v8_generation {
	GENERATION_NONE, /* no page of this heap, or one of V8's constants */
	GENERATION_YOUNG, /* its objects move at every collection */
	GENERATION_OLD, /* only at a full one */
};

/* Fills in view->pages from the records of the old space. False if they make no sense. */
bool v8_pages_derive(struct v8_heap_view *view);
/* Appends the first pages of a space. False if its list broke off, as it may in a collection. */
bool v8_pages_of_space(const struct v8_heap_view *view, uint64_t space, size_t max_cnt,
		       v8_page_list *out);
/* `start` is aligned as a page is, and may be any such address. */
enum v8_generation v8_page_generation(const struct v8_heap_view *view, uint64_t start);
