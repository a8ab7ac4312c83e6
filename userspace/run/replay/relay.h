/* Hands events to a sink that runs on another thread, in order, so that a replay uses two cores. */
#pragma once

#include "userspace/recording/format/schema.h"

struct relay;

/* The thread starts only once there are many events; where none can, the caller's does its work. */
struct relay *relay_new(struct stored_sink sink);
/* Copies all but the frames. */
void relay_send(struct relay *relay, const struct stored_event *stored);
/* Returns once the sink has had every event, so that its state can be touched. */
void relay_drain(struct relay *relay);
/* Drains it first. */
void relay_free(struct relay *relay);
