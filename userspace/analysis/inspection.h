/* Keeps the inspector's measurements in the report, within bounds. */
#pragma once

#include "userspace/analysis/analysis.h"

#define LAGS_KEPT_MAX 1000
#define OWN_PAUSES_KEPT_MAX 100
#define SLOW_IOS_KEPT_MAX 500
#define SLOW_IO_GROUPS_KEPT_MAX 100

/* Each calls the listener, if there is one. This one owns the lag's blame. */
void inspection_add_lag(struct report *report, const struct stall_listener *listener,
			struct lag *lag);
void inspection_add_slow_io(struct report *report, const struct stall_listener *listener,
			    const struct loop_id *loop, const struct event *event);
void inspection_add_own_pause(struct report *report, const struct own_pause *pause);
void inspection_add_memory(struct report *report, const struct memory_event *memory);

/* Puts the lists in order. */
void inspection_finish(struct inspection *inspection);
/* What a report that follows `previous` starts with. */
struct inspection inspection_continue(const struct inspection *previous);
void inspection_release(struct inspection *inspection);
