/*
 * Visits every object in the pages of the old generation, in about 0.7 s a gigabyte. Dead ones are
 * among them until a full collection has swept them away, and young ones are not.
 */
#pragma once

#include "symbols/v8/census/pages.h"

struct v8_visitor {
	/*
	 * `words` is a copy of the object: whole, but for a large one, which has its first few.
	 * Returns whether to go on.
	 */
	bool (*visit)(void *context, const struct v8_heap_object *object, const uint64_t *words,
		      size_t word_cnt);
	void *context;
};

/*
 * Returns 0, also when the visitor stops it; -EAGAIN if a full collection has moved the objects, so
 * that all must be visited anew; or -ECANCELED if v8_view_refresh() or the pace has ended it.
 */
int v8_walk(struct v8_heap_view *view, const struct v8_visitor *visitor);

/* The same for one page, of which `words` is a copy. Returns the bytes lost in gaps, but for the
 * longest. */
size_t v8_walk_page(struct v8_heap_view *view, struct v8_page page, const uint64_t *words,
		    size_t word_cnt, const struct v8_visitor *visitor, bool *is_stopped);
/* Do the sizes that this build gives its objects fill the first pages? */
bool v8_walk_check(struct v8_heap_view *view);
