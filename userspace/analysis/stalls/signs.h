/*
 * What a frame of the runtime gives away. Frames of the application and of its JavaScript packages
 * are never signs, whatever they are called.
 */
#pragma once

#include "core/frame.h"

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
	SIGN_CHORE, /* computing by the runtime that has a remedy of its own */
	SIGN_GC,
	SIGN_REGEX,
	SIGN_ATOMICS_WAIT,
	SIGN_LIBRARY,
	SIGN_JOB_QUEUE, /* runs promise jobs or nextTick callbacks */
	SIGN_PAGING,
	SIGN_CNT,
};

#define DETAIL_HEAP_SNAPSHOT "heap snapshot"
#define DETAIL_SCAVENGE "scavenge"
#define DETAIL_MARK_COMPACT "mark-compact"

struct frame_sign {
	enum sign sign;
	const char *detail; /* the operation, codec, library or kind; may be NULL */
};

#define SIGN_CACHE_CNT 4096

/* Remembers answers by the frame's address. All zeroes is empty. */
struct sign_cache {
	struct {
		const struct frame *frame;
		struct frame_sign sign;
	} entries[SIGN_CACHE_CNT];
};

struct frame_sign sign_of(struct sign_cache *cache, const struct frame *frame);
