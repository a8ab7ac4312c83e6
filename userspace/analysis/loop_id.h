/* Names one event loop of a run. */
#pragma once

#include "core/event.h"

/*
 * No kernel gives an id more bits than this. Where the processes of a service's report had the
 * same id, the bits above tell them apart.
 */
#define REAL_ID_BITS 22

/* A pid or a thread id of a report, as the kernel gave it. */
static inline pid_t real_id(pid_t id)
{
	return id & ((1 << REAL_ID_BITS) - 1);
}

/* How many earlier processes of the report had the same id. */
static inline unsigned int id_reuse_cnt(pid_t id)
{
	return (unsigned int)id >> REAL_ID_BITS;
}

struct loop_id {
	pid_t pid, tid;
	enum loop_role role;
};
