/* Counts an account's votes. */
#pragma once

#include "userspace/analysis/stalls/account.h"

/* What is known of a stall as a whole, and changes the cause of some of its pieces. */
struct reading {
	bool near_heap_limit; /* collections are then the cause wherever they start */
	enum cause short_jobs; /* what computing in short jobs amounts to */
	bool endless;
};

/* Takes each piece as it was classified. */
#define PLAIN_READING ((struct reading){ .short_jobs = CAUSE_CPU_HOG })

struct ballot {
	const struct account *account;
	struct reading reading;
	enum cause cause; /* only its pieces vote; CAUSE_CNT: all do */
};

void ballot_shares(const struct ballot *ballot, uint64_t share_ns[CAUSE_CNT]);
/* The most voted line of the most voted function; NULL if nothing was voted for. */
const struct frame *ballot_frame(const struct ballot *ballot, enum topic topic,
				 uint64_t *function_ns);
/* Fills in the culprit and the stack. */
void ballot_blame(const struct ballot *ballot, struct verdict *verdict);
/* Fills in the evidence that the pieces hold. The verdict needs its shares and culprit first. */
void ballot_evidence(const struct ballot *ballot, struct verdict *verdict);
