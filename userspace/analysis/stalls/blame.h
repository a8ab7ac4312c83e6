/* Picks the evidence from time-weighted samples and waits. */
#pragma once

#include "userspace/analysis/stalls/account.h"

/* What is known of a stall as a whole, and changes the cause of some of its pieces. */
struct stall_traits {
	bool near_heap_limit; /* collections and page faults are then the cause, wherever they are
			       */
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
/* The entry's vote, if it is on this topic and belongs to `pieces`; else NULL. */
const struct vote *pieces_vote(const struct piece_set *pieces, const struct tally_entry *entry,
			       uint32_t topic);
/* Of all the votes for frames on this topic. */
uint64_t pieces_topic_ns(const struct piece_set *pieces, enum topic topic);
/* Fills in the evidence that the pieces hold. The blame needs its shares and culprit first. */
void pieces_evidence(const struct piece_set *pieces, struct blame *blame);
/* Fills in what advice goes by. The blame needs its shares and its async callers first. */
void pieces_clues(const struct piece_set *pieces, struct blame *blame);
