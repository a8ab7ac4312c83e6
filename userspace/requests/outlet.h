/* Where the events of one loop go. */
#pragma once

#include <string.h>

#include "core/event.h"

struct loop_outlet {
	pid_t pid, tid; /* tid 0: the events are of the whole process */
	uint64_t process_start_ticks;
	struct event_sink sink;
};

/* An event with only its header filled in. */
static inline struct event outlet_event_at(const struct loop_outlet *outlet, enum event_kind kind,
					   uint64_t time_ns)
{
	struct event event;

	memset(&event, 0, sizeof(event));
	event.kind = kind;
	event.time_ns = time_ns;
	event.pid = outlet->pid;
	event.tid = outlet->tid;
	event.process_start_ticks = outlet->process_start_ticks;
	return event;
}
