/* Makes a call site of whoever the heap shows to wait for an outgoing gRPC call. */
#pragma once

#include "userspace/capture/ebpf/requests/callers.h"

/* For struct handler_source, with a struct watched_loop and its struct callers. */
uint64_t grpc_callers_find(void *loop, void *callers, uint64_t session, uint32_t stream_id,
			   const char *path);
