/*
 * Interns frames and their strings, masked, so that equal frames are one pointer. Not thread-safe.
 *
 * No frame is ever freed, so a live run keeps two parts of the budget from the frames of ordinary
 * turns: one for the runtime's frames, which tell causes, and one for frames that hold up a stall.
 */
#pragma once

#include "core/frame.h"

struct catalog;

/* Has room for all that a live run's can hold. */
struct catalog *catalog_new(void);
/* For a live run, whose stalls are turns of this length. */
struct catalog *catalog_new_with_reserves(uint64_t threshold_ns);
void catalog_free(struct catalog *catalog); /* accepts NULL */

/*
 * The strings of `draft` may be any bytes, of any length. Without room, a frame not seen before is
 * refused: it comes back unnamed.
 */
const struct frame *catalog_frame(struct catalog *catalog, const struct frame *draft);
/* How often that has happened. */
uint64_t catalog_refused_cnt(const struct catalog *catalog);

static inline bool catalog_is_full(const struct catalog *catalog)
{
	return catalog_refused_cnt(catalog) > 0;
}

/* Why the next frames may use the budget that is reserved for stalls. All zeroes: they may not. */
struct name_claim {
	uint64_t turn_age_ns;
	uint64_t ns; /* that their stack stands for */
	bool is_of_io; /* the stack began asynchronous I/O, which is as good as a young turn */
};

/* For a stack that is known to be a part of a finding. */
#define NAME_CLAIM_SURE ((struct name_claim){ INT64_MAX, INT64_MAX, false })
#define NAME_CLAIM_OF_IO ((struct name_claim){ 0, INT64_MAX, true })

/* Holds for the frames that follow, until the next call. Returns whether it can succeed. */
bool catalog_claim(struct catalog *catalog, struct name_claim claim);
bool catalog_is_claimed(const struct catalog *catalog);

const struct frame *frame_unnamed(enum frame_kind kind);
const struct frame *frame_gap(void);
