/* Where a build of Node has the functions by which HTTP/2 is followed, and what they need. */
#pragma once

#include "bpf/records.h"
#include "userspace/capture/watched.h"

/* False if any is missing. */
bool http2_landmarks_find(const struct node_process *node, struct http2_layout *out);

/* For struct handler_source; `loop` is a struct watched_loop. */
bool http2_read_handler(void *loop, uint64_t stream_object, const char *path, bool *is_streaming);
