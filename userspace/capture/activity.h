/* Turns a capture into the named activity that events carry. */
#pragma once

#include "userspace/capture/watched.h"

/* An activity, and the storage that it points into. */
struct named_activity {
	struct activity activity;
	struct named_stack stack;
	char path[CAPTURE_PATH_SZ + 8];
	char regex[V8_STRING_COPY_SZ];
};

void activity_name(const struct watched_loop *loop, const struct capture *capture,
		   struct named_activity *out);

static inline struct activity activity_unknown(void)
{
	return (struct activity){ .call.fd = -1 };
}
