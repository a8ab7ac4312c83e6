/*
 * A frame that is named while its source map loads shows the generated position. This table, which
 * goes with a catalog, tells what each such frame has become since. Not thread-safe.
 */
#pragma once

#include "core/frame.h"
#include "core/hash.h"

struct late_frame {
	UT_hash_handle hh;
	const struct frame *early, *mapped;
};

/* All zeroes is an empty one. */
struct late_frames {
	struct late_frame *table;
	size_t awaited_cnt; /* frames whose maps are still loading */
};

void late_frames_add(struct late_frames *late, const struct frame *early,
		     const struct frame *mapped);
/* `frame` itself, unless it has become another. */
const struct frame *late_frames_find(const struct late_frames *late, const struct frame *frame);
void late_frames_release(struct late_frames *late);
