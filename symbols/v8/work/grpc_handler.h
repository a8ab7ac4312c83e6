/* Reads what kind of method @grpc/grpc-js serves on an HTTP/2 stream. */
#pragma once

#include "symbols/v8/work/work.h"

struct grpc_handler {
	char path[V8_WORK_PATH_SZ];
	bool is_streaming; /* its response is a stream */
};

/* `stream` is a server's Http2Stream. False unless @grpc/grpc-js serves it. All handlers of one
 * path give the same answer, so whoever checks the path need not check for a collection. */
bool v8_grpc_handler_of(struct v8_values *values, uint64_t stream, struct grpc_handler *out);
