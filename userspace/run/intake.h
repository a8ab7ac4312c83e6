/* Where the events of one report or recording come in, to be masked, analysed and passed on. */
#pragma once

#include "userspace/run/live.h"
#include "userspace/run/map_wait.h"
#include "userspace/run/memory_watch.h"
#include "userspace/run/wait_watch.h"

/* It points into itself, so it must not move. */
struct intake {
	const struct live_options *options;
	struct event_sink sink;
	struct warner warner; /* what it hears becomes an event too */
	struct naming naming;
	struct map_wait map_wait; /* where `sink` leads */
	struct analysis *analysis; /* NULL once it has been finished */
	struct memory_watch memory_watch; /* the owner gives it the tracker, if there is one */
	struct wait_watch *wait_watch; /* NULL unless requests are followed */
	warning_list early_warnings; /* from before the run began */
	struct event run; /* time 0 before the beginning */
	bool told_of_full_catalog;
	uint64_t end_ns; /* 0 while the targets are watched */
};

/* The other arguments must outlive it. */
void intake_init(struct intake *intake, const struct live_options *options,
		 struct kernel_symbols *kernel_symbols);
/* Frees the frames. */
void intake_release(struct intake *intake);

/* For a run that starts now. Borrows `host`. */
struct event intake_run_event(const struct engine *engine, const char *host);
/* Sends that as the first event. */
void intake_begin(struct intake *intake, struct event run);
/* Like the intake's warner, but the warning goes to `listener`. */
void intake_warn(struct intake *intake, const struct warner *listener, struct warning warning);
/* Warns, once, if frames have begun to go unnamed. Each watermark and the finish do that. */
void intake_check_catalog(struct intake *intake);
/* The caller frees the report. */
struct report *intake_finish(struct intake *intake);
