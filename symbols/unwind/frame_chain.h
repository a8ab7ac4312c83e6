/* Finds a chain of frame pointers in copied stack bytes, for when the register is unknown. */
#pragma once

#include "symbols/unwind/cfi.h"

struct chain_search {
	struct modules *modules;
	struct cfi *cfi;
	const struct unwind_input *input;
	uint64_t floor; /* the lowest address to look at */
	const struct cfi_site *owner; /* the function whose frame record is wanted; may be NULL */
};

struct chain_start {
	uint64_t fp;
	bool is_owners; /* else frames lie between the owner and it */
};

/* False if nothing there is a live chain beyond reasonable doubt. */
bool frame_chain_find(const struct chain_search *search, struct chain_start *out);
