/* Reads from the copied windows of a stack. */
#pragma once

#include <string.h>

#include "symbols/arch/abi.h"
#include "symbols/unwind/unwind.h"

/* No real frame is larger than a whole default stack. */
#define FRAME_MAX_SZ (8 * MIB)

static inline bool stack_window_holds(const struct stack_window *window, uint64_t address,
				      size_t sz)
{
	return window->sz >= sz && address - window->address <= window->sz - sz;
}

static inline bool stack_copy_word(const struct unwind_input *input, uint64_t address,
				   uint64_t *out)
{
	const struct stack_window *window =
		stack_window_holds(&input->inner, address, WORD_SZ) ? &input->inner : &input->outer;

	if (!stack_window_holds(window, address, WORD_SZ))
		return false;
	memcpy(out, window->bytes + (address - window->address), WORD_SZ);
	return true;
}

static inline bool stack_copy_return_address(const struct unwind_input *input, uint64_t address,
					     uint64_t *out)
{
	if (!stack_copy_word(input, address, out))
		return false;
	*out = without_signature(*out);
	return true;
}

/* Could `fp` be the frame pointer of a frame at or above `floor`, short of where unwinding ends? */
static inline bool stack_copy_may_be_fp(const struct unwind_input *input, uint64_t floor,
					uint64_t fp)
{
	return fp % WORD_SZ == 0 && fp >= floor && fp - floor < FRAME_MAX_SZ &&
	       (!input->stop_fp || fp <= input->stop_fp);
}
