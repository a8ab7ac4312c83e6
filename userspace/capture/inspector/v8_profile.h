/* A CPU profile as the inspector sends it, checked and bounded. */
#pragma once

#include <cjson/cJSON.h>

#include "cdp/peer_clock.h"
#include "core/frame.h"
#include "core/memory.h"

#define V8_PROFILE_NODES_MAX 200000
#define V8_PROFILE_SAMPLES_MAX 1000000
/* V8 keeps this many frames of a stack, and drops the outer ones. */
#define V8_PROFILE_DEPTH_MAX 255

enum profile_node_kind {
	NODE_PROGRAM, /* no JavaScript on the stack; also the root */
	NODE_IDLE,
	NODE_GC,
	NODE_SCRIPT,
	NODE_NATIVE, /* a function of Node or of an addon */
	NODE_REGEX, /* the name is its pattern */
};

struct line_ticks {
	uint32_t line, ticks;
};

struct v8_profile_node {
	enum profile_node_kind kind;
	char *name, *url; /* never NULL */
	struct position defined_at;
	struct v8_profile_node *parent; /* NULL under the root; following it always ends */
	uint32_t depth; /* 1 under the root */
	uint32_t hit_cnt, total_cnt; /* its own samples, and those with all below it */
	/* Where its own samples fell, in no order of time. For native code, the caller's lines. */
	ARRAY_OF(struct line_ticks) lines;
};

struct profile_sample {
	uint64_t time_ns;
	const struct v8_profile_node *node;
};

/* Times are on the common clock. */
struct v8_profile {
	uint64_t start_ns, end_ns;
	ARRAY_OF(struct v8_profile_node) nodes;
	ARRAY_OF(struct profile_sample) samples; /* in time order, from start to end */
};

/* NULL if `json` is no profile, or is past the limits. */
struct v8_profile *v8_profile_parse(const cJSON *json, const struct peer_clock *clock);
void v8_profile_free(struct v8_profile *profile); /* accepts NULL */

/* The peer's microseconds under `key`, on the common clock; 0 if they cannot be a time. */
uint64_t peer_time_ns(const cJSON *object, const char *key, const struct peer_clock *clock);
