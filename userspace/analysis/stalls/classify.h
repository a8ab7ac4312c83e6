/* Gives one piece of time, a sample or a wait, its cause, its frames and its evidence. */
#pragma once

#include "core/text.h"
#include "userspace/analysis/report.h"
#include "userspace/analysis/stalls/signs.h"

/* Borrows from the event that it was made from. */
struct time_piece {
	enum cause cause;
	enum breakdown_part part;
	bool in_gc, in_job_queue;
	bool leaf_signs[SIGN_CNT]; /* those within its innermost script */
	const struct frame *culprit; /* its innermost frame of the application */
	const struct frame *package_frame; /* its innermost frame of a package, within that */
	const struct frame *running; /* its innermost frame of any script */
	const struct frame *callback; /* its outermost frame of the app, or else of a package */
	const char *texts[EVIDENCE_TEXT_CNT];
	uint8_t terms[EVIDENCE_TEXT_CNT]; /* an enum term, where there is no text */
	struct stack stack;
	char package_name[PACKAGE_NAME_SZ];
};

void classify_sample(struct sign_cache *signs, const struct sample_event *sample,
		     struct time_piece *out);
void classify_wait(struct sign_cache *signs, const struct wait_event *wait, struct time_piece *out);
