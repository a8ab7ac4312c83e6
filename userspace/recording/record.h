/* Writes the events of a run to a folder, within a budget. Nothing here waits for the disk. */
#pragma once

#include "core/diag.h"
#include "core/event.h"
#include "userspace/recording/writer/retention.h"

struct record_options {
	const char *path;
	uint64_t max_sz, retain_ns; /* 0: no limit */
	struct warner warner; /* may be unset */
};

struct recorder;

int recorder_open(const struct record_options *options, struct recorder **out, struct diag *d);
/* Ends the recording, waits for the disk and frees the recorder. The catalog must still exist. */
int recorder_close(struct recorder *recorder, struct diag *d);
/* Instead, for a run that did not start: leaves nothing behind. Before any recorder_advance(). */
void recorder_abandon(struct recorder *recorder);

/* For the agent: a recorder that shares a spool and a budget, and writes to a subfolder. */
struct recorder *recorder_join(struct retention *retention, const char *folder_name);
/* Like recorder_close(), for such a recorder, but does not wait. */
void recorder_leave(struct recorder *recorder);

/* `stall_cnt` is that of an analysis which has just been given the event; it numbers the stalls. */
void recorder_accept(struct recorder *recorder, const struct event *event, uint64_t stall_cnt);
/*
 * To be called ten times a second, with both clocks, between batches of events. Returns false once
 * a write has failed, which recorder_close() then explains.
 */
bool recorder_advance(struct recorder *recorder, uint64_t now_ns, uint64_t wall_ns);
