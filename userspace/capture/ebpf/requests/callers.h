/* The stacks of one loop's call sites (see bpf/requests/callers.bpf.h), named only when asked for.
 */
#pragma once

#include "bpf/requests/socket_records.h"
#include "userspace/capture/watched.h"
#include "userspace/requests/calls/operation.h"

struct callers;

/* `loop` must outlive the result. */
struct callers *callers_new(const struct watched_loop *loop);
void callers_free(struct callers *callers);

void callers_take(struct callers *callers, const struct caller_record *record);
/* For struct caller_source. */
struct caller callers_name(void *callers, uint64_t site);
