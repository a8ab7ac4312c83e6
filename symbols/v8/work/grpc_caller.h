/* Who waits for an outgoing call of @grpc/grpc-js, which sends it from a promise job of its own. */
#pragma once

#include "symbols/v8/jobs/starter.h"

/*
 * `handle` is the object of Node's native Http2Session. `out` is all zeroes unless that stream is
 * an open call to `path` with a callback. The caller checks that no collection ran.
 */
void v8_grpc_caller_find(struct v8_values *values, uint64_t handle, uint32_t stream_id,
			 const char *path, struct v8_starter *out);
