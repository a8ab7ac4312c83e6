/* Says what a piece of work in libuv's pool is, by native code alone. */
#pragma once

#include "userspace/capture/ebpf/requests/pool_memory.h"

struct work_names;

/* `memory` must outlive the result. */
struct work_names *work_names_new(const struct pool_memory *memory);
void work_names_free(struct work_names *names);

/* Its texts last as long as `names`. Reads nothing of the work itself, which may be gone. */
struct work_name work_names_get(struct work_names *names, const struct work_facts *work);
/* For work that is unfinished: fills in what only its memory and the process's descriptors tell. */
void work_names_complete(struct work_names *names, struct work_facts *work);
/* Such as "ENOENT"; NULL if it succeeded. */
const char *work_names_error(enum work_kind kind, const struct work_done_record *record);
