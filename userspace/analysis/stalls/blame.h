/* Picks the culprit and the evidence from time-weighted samples and waits. */
#pragma once

#include "userspace/analysis/stalls/account.h"

/* What is known of a stall as a whole, and changes the cause of some of its pieces. */
struct stall_traits {
	bool near_heap_limit; /* collections are then the cause wherever they start */
	enum cause short_jobs; /* what computing in short jobs amounts to */
	bool endless;
};

/* Takes each piece as it was classified. */
#define NO_STALL_TRAITS ((struct stall_traits){ .short_jobs = CAUSE_CPU_HOG })

/* The pieces of an account that have one cause. Each votes with its time. */
struct piece_set {
	const struct account *account;
	struct stall_traits traits;
	enum cause cause; /* only its pieces vote; CAUSE_CNT: all do */
};

void pieces_shares(const struct piece_set *pieces, uint64_t share_ns[CAUSE_CNT]);
/* The most voted line of the most voted function; NULL if nothing was voted for. */
const struct frame *pieces_top_frame(const struct piece_set *pieces, enum topic topic,
				     uint64_t *function_ns);
/* Fills in the culprit and the stack. */
void pieces_blame(const struct piece_set *pieces, struct blame *blame);
/* Fills in the evidence that the pieces hold. The blame needs its shares and culprit first. */
void pieces_evidence(const struct piece_set *pieces, struct blame *blame);
