/* Gives one piece of time, a sample or a wait, its cause, its frames and its evidence. */
#pragma once

#include "core/text.h"
#include "userspace/analysis/report.h"
#include "userspace/analysis/stalls/signs.h"

/* What the loop was running for. */
enum task_kind {
	TASK_UNKNOWN, /* no JavaScript ran */
	TASK_TIMER,
	TASK_TIMER_UPKEEP, /* Node's own work for timers, between their callbacks */
	TASK_DELAY_WARNING, /* a timer set a timer, and Node warned of its delay */
	TASK_QUEUED, /* promise jobs and ticks */
	TASK_OTHER, /* any other callback, and all traffic on sockets */
	TASK_KIND_CNT,
};

/* Borrows from the event that it was made from. */
struct time_piece {
	enum cause cause;
	enum breakdown_part part;
	enum task_kind task;
	bool in_gc, in_job_queue;
	bool gets_memory; /* the kernel is mapping pages, or taking them back */
	bool is_appless; /* its stack is known to have no frame of the application */
	bool leaf_signs[SIGN_CNT]; /* those within its innermost script */
	const struct frame *culprit; /* its innermost frame of the application */
	const struct frame *awaiter; /* if it is appless: the same among its async callers */
	const struct frame *package_frame; /* its innermost frame of a package, within that */
	const struct frame *running; /* its innermost frame of any script */
	const struct frame *callback; /* its outermost frame of the app, or else of a package */
	const char *texts[EVIDENCE_TEXT_CNT];
	uint8_t terms[EVIDENCE_TEXT_CNT]; /* an enum term, where there is no text */
	struct stack stack, async_stack;
	struct sign_cache *signs; /* for the frames of `stack` */
	char package_name[PACKAGE_NAME_SZ];
};

void classify_sample(struct sign_cache *signs, const struct sample_event *sample,
		     struct time_piece *out);
void classify_wait(struct sign_cache *signs, const struct wait_event *wait, struct time_piece *out);
