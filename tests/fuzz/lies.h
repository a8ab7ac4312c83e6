/*
 * Made-up bytes would never pass the checks of V8's readers. So the memory is that of a real Node,
 * and the input, any number of `struct lie`, says how reads of it are falsified.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIES_MAX 16
#define LIE_PHASE_CNT 3

/* From the given read of a phase on, a word of it has another value whenever it is read. */
struct lie {
	uint8_t phase, kind;
	uint16_t read, word;
	uint16_t unused;
	uint64_t value;
};

struct read_counts {
	size_t by_phase[LIE_PHASE_CNT];
};

/* `usual` is what lies_end() gave for a run with no lies. */
void lies_begin(const void *lies, size_t sz, struct read_counts usual);
/* Returns whether any lie is meant for that phase. */
bool lies_enter(unsigned int phase);
struct read_counts lies_end(void);
/* Adds one seed for each phase: the subject's number, and then one lie. */
void lies_seed(uint8_t subject);
