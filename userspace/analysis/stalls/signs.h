/*
 * A sign is what a frame of the runtime tells about the work in progress. Frames of the application
 * and of its JavaScript packages are never signs, whatever they are called.
 */
#pragma once

#include "userspace/analysis/cause.h"

enum sign {
	SIGN_NONE,
	SIGN_LOADER, /* resolving, reading or compiling a module */
	SIGN_REQUIRE, /* what runs within it is a module's top level */
	SIGN_ENTRY_SCRIPT,
	SIGN_COMPILER,
	SIGN_CHILD,
	SIGN_STDOUT,
	SIGN_ERROR,
	SIGN_JSON,
	SIGN_CRYPTO,
	SIGN_TLS,
	SIGN_COMPRESSION,
	SIGN_FILE,
	SIGN_NAME_LOOKUP,
	SIGN_OPERATION, /* computing by the runtime, whose row names its cause */
	SIGN_GC,
	SIGN_GC_HELPER, /* collecting, on a thread with no isolate to ask; only `threads` uses it */
	SIGN_REGEX,
	SIGN_LOCK, /* taking or releasing one; only `threads` uses it */
	SIGN_ATOMICS_WAIT,
	SIGN_LIBRARY,
	SIGN_JOB_QUEUE, /* runs promise jobs or nextTick callbacks */
	SIGN_TIMERS, /* runs the timers that are due */
	SIGN_NEW_TIMER,
	SIGN_WARNING,
	SIGN_PAGING,
	SIGN_CNT,
};

struct frame_sign {
	enum sign sign;
	enum term term; /* the operation, codec, library or kind */
	enum cause cause; /* of a SIGN_OPERATION */
	bool is_trampoline; /* a stub of V8 that tells an engineer nothing */
};

#define SIGN_CACHE_CNT 4096

/* Remembers answers by the frame's address. All zeroes is empty. */
struct sign_cache {
	struct cached_sign {
		const struct frame *frame;
		struct frame_sign sign;
	} entries[SIGN_CACHE_CNT];
};

/* Brings the frame's answer to the front of a pair of entries. */
void sign_cache_fill(struct cached_sign pair[2], const struct frame *frame);

static inline struct frame_sign sign_of(struct sign_cache *cache, const struct frame *frame)
{
	struct cached_sign *pair =
		&cache->entries[(uintptr_t)frame / sizeof(*frame) * 2 % SIGN_CACHE_CNT];

	if (pair->frame != frame)
		sign_cache_fill(pair, frame);
	return pair->sign;
}
