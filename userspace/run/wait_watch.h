/* Has a loop's pools looked at while its requests wait for something that no hook sees. */
#pragma once

#include "core/catalog.h"
#include "core/event.h"

struct wait_watch;

/* Both must outlive the result. */
struct wait_watch *wait_watch_new(struct catalog *catalog, const struct event_sink *sink);
void wait_watch_free(struct wait_watch *watch); /* accepts NULL */
/* Takes each event before the analysis does. Before a watermark, it sends what has been seen. */
void wait_watch_accept(struct wait_watch *watch, const struct event *event);
