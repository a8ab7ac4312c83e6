/*
 * Works out what one of V8's small accessors would return, by interpreting its machine code here
 * against the target's memory. Nothing runs in the target, and nothing is written to it.
 */
#pragma once

#include "core/process/process.h"

#define HEAP_EVAL_LOADS_MAX 8

struct heap_eval_result {
	uint64_t value;
	/* The addresses of the first 64-bit words that it read from the target, also on failure. */
	uint64_t loads[HEAP_EVAL_LOADS_MAX];
	size_t load_cnt;
};

struct heap_eval;

/* `process` must outlive the result. */
struct heap_eval *heap_eval_new(const struct process *process);
void heap_eval_free(struct heap_eval *eval); /* accepts NULL */

/* Data is cached. This reads again what was used since the last call, at once, and drops the rest.
 */
void heap_eval_refresh(struct heap_eval *eval);
/* Reads a word through that cache; 0 where it cannot be read. */
uint64_t heap_eval_word(struct heap_eval *eval, uint64_t address);

/*
 * Evaluates `function(object)`. False at an unknown instruction, unmapped memory, a write outside
 * the function's own stack, or after a fixed number of steps.
 */
bool heap_eval_call(struct heap_eval *eval, uint64_t function, uint64_t object,
		    struct heap_eval_result *out);
