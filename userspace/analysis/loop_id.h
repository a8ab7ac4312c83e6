/* Names one event loop of a run. */
#pragma once

#include "core/event.h"

struct loop_id {
	pid_t pid, tid;
	enum loop_role role;
};
