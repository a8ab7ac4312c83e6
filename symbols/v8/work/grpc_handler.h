/* Reads what kind of method @grpc/grpc-js serves on an HTTP/2 stream. */
#pragma once

#include "symbols/v8/objects/values.h"

/*
 * `handle` is the JavaScript object of Node's native stream. False unless it leads to a handler of
 * `path`; any such handler gives the same answer, so a collection meanwhile cannot mislead.
 */
bool v8_grpc_handler_read(struct v8_values *values, uint64_t handle, const char *path,
			  bool *is_streaming);
