/* The pieces of some stretch of time, summed so that a cause and a culprit can be picked later. */
#pragma once

#include "userspace/analysis/stalls/classify.h"
#include "userspace/analysis/stalls/tally.h"

/* What may yet change a piece's cause, once the whole stall is known. */
enum circumstance {
	FOR_MEMORY = 1, /* a collection, or the kernel's work on pages */
	IN_SHORT_JOB = 2,
	CIRCUMSTANCE_SET_CNT = 4,
};

enum topic {
	TOPIC_CULPRIT,
	TOPIC_PACKAGE_FRAME,
	TOPIC_RUNNING,
	TOPIC_CALLBACK,
	TOPIC_AWAITER,
	TOPIC_TIMER, /* the callback of one */
	TOPIC_BAD_DELAY, /* the frame that set it */
	TOPIC_APPLESS, /* the callback, which may be NULL */
	TOPIC_STACK, /* the culprit, and then the frames */
	TOPIC_CHAIN, /* the culprit or awaiter, the callback, and then the async callers */
	TOPIC_TEXT, /* and upwards: one for each evidence_text */
};

/* Starts each key of an account's tallies. Frames or a text follow. */
struct vote {
	uint16_t cause, circumstances;
	uint16_t topic;
	uint16_t term; /* that the text stands for */
	const struct frame *frames[];
};

/* All zeroes is empty. */
struct account {
	uint64_t ns[CAUSE_CNT][CIRCUMSTANCE_SET_CNT];
	uint64_t piece_cnts[CAUSE_CNT];
	uint64_t part_ns[PART_CNT];
	uint64_t task_ns[TASK_KIND_CNT];
	uint64_t total_ns;
	bool has_pieces;
	struct weight_tally votes, stacks, chains;
};

#define ACCOUNT_STACK_MAX 80

void account_add(struct account *account, const struct time_piece *piece, uint64_t ns);
/* Empties `from` into `into`, adding these circumstances to its pieces. */
void account_move(struct account *into, struct account *from, unsigned int circumstances);
void account_clear(struct account *account);
