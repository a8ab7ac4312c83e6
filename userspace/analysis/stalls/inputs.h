/* The size of what a stall's culprit worked on, and how a finding's time grows with that size. */
#pragma once

#include "userspace/analysis/stalls/classify.h"
#include "userspace/analysis/stalls/tally.h"

void inputs_add(struct weight_tally *inputs, const struct time_piece *piece,
		const struct activity *activity, uint64_t ns);
/* Adds the evidence that the samples bear out. The blame needs its cause and its culprit first. */
void inputs_evidence(const struct weight_tally *inputs, struct blame *blame);
/* For one look at a thread: terms and a length, with no texts to release. */
struct evidence input_evidence(const struct input *input);

/* The fit for one stall; all zeroes if that tells nothing. */
struct growth_fit growth_of_stall(const struct stall *stall);
void growth_add(struct growth_fit *into, const struct growth_fit *from);
/* Adds EVIDENCE_TIME_GROWTH, if the finding's stalls leave little doubt. */
void growth_judge(struct finding *finding);
/* For a finding: its range of lengths takes in those of another of its stalls. */
void inputs_widen(struct blame *into, const struct blame *from);
