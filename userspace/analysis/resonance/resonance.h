/*
 * Finds one kind of event that follows another more often than chance allows, within a process.
 * Memory does not grow with the length of a run.
 */
#pragma once

#include "userspace/analysis/stalls/classify.h"

struct resonator;

struct resonator *resonator_new(void);
void resonator_free(struct resonator *resonator); /* accepts NULL */

/* Takes every event, and reads those of processes, counters and wake delays. */
void resonator_accept(struct resonator *resonator, const struct event *event);
/* A classified sample or wait, which stands for the `duration_ns` up to the event's time. */
void resonator_add_piece(struct resonator *resonator, const struct event *event,
			 const struct time_piece *piece, uint64_t duration_ns);
/* A pause, probed or sampled. */
void resonator_add_pause(struct resonator *resonator, const struct loop_id *loop,
			 const struct gc_pause *pause);

/* Adds to the report what was found up to `end_ns`, and starts afresh from there. */
void resonator_report(struct resonator *resonator, uint64_t end_ns, struct report *report);
