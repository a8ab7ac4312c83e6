/* Where a build of Node has the functions by which HTTP/2 is followed, and what they need. */
#pragma once

#include "bpf/records.h"
#include "userspace/capture/watched.h"

#define HTTP2_ALIKE_MAX 3

/* Functions that take their arguments alike, by their addresses in the running process. */
struct alike_functions {
	uint64_t addresses[HTTP2_ALIKE_MAX];
	size_t cnt;
};

struct http2_landmarks {
	struct http2_layout layout;
	struct alike_functions frame, data, request, answer, stream_close, session_close;
};

/* False if any is missing. */
bool http2_landmarks_find(const struct node_process *node, struct http2_landmarks *out);

/* For struct handler_source; `loop` is a struct watched_loop. */
bool http2_read_handler(void *loop, uint64_t stream_object, const char *path, bool *is_streaming);
