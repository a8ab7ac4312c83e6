/* What the evaluators of all machines share: their view of the target, and a stack of their own. */
#pragma once

#include "symbols/arch/evaluator.h"

#define EVAL_STACK_SZ 512
/* No process has this address, so the private stack hides none of the target's memory. */
#define EVAL_STACK_LOW 0x8000000000000000ULL
#define EVAL_RETURN_ADDRESS EVAL_STACK_LOW
/* Enough to walk the pages of a semi-space of 1 GiB. */
#define EVAL_STEPS_MAX 50000

/* For one call. Each function takes at most 8 bytes, and sets `failed` where it cannot. */
struct eval_memory {
	struct heap_eval *eval;
	struct heap_eval_result *result;
	uint8_t stack[EVAL_STACK_SZ];
	bool failed;
};

uint64_t eval_fetch(struct eval_memory *memory, uint64_t address, unsigned int sz);
/* Notes the address in the result, if it is that of a word of the target. */
uint64_t eval_load(struct eval_memory *memory, uint64_t address, unsigned int sz);
/* Only to the private stack. */
void eval_store(struct eval_memory *memory, uint64_t address, unsigned int sz, uint64_t value);
