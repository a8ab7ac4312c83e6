/* Call frame information (.eh_frame), evaluated by libunwind over files and copied stack bytes. */
#pragma once

#include "symbols/unwind/unwind.h"

enum cfi_rule {
	CFI_NONE, /* generated code, V8's builtins, musl */
	CFI_FRAME_POINTER,
	CFI_FIXED_SIZE, /* the caller's stack pointer is a fixed distance above this one */
	CFI_COMPLEX, /* needs cfi_step() */
	CFI_OUTERMOST,
};

/* What holds at one instruction. Addresses are link-time ones. */
struct cfi_site {
	const struct module *module; /* NULL for generated code */
	uint64_t address;
	uint64_t function_start, function_end; /* 0 under CFI_NONE */
	enum cfi_rule rule;
	uint32_t frame_sz; /* CFI_FIXED_SIZE: from the stack pointer to the caller's */
	uint32_t saved_fp_depth; /* likewise: how far below the caller's; 0 if fp is untouched */
	uint32_t return_depth; /* the same of the return address; 0: it is in the link register */
	uint32_t record_depth; /* the same of the frame record that fp points at; 0 if there is none
				*/
	bool ends_call; /* it is the last byte of a call instruction */
	uint64_t call_target; /* of that call; 0 if it is indirect */
};

struct cfi;

struct cfi *cfi_new(void);
void cfi_free(struct cfi *cfi); /* accepts NULL */

/* Memoised. `module` may be NULL. */
struct cfi_site cfi_site_at(struct cfi *cfi, const struct module *module, uint64_t address);

/*
 * Replaces `registers` with the caller's pc, sp and fp. On failure `*missing` is the stack address
 * that was not copied, or 0 if the reason is another.
 */
bool cfi_step(struct cfi *cfi, const struct cfi_site *site, const struct unwind_input *input,
	      struct cpu_registers *registers, uint64_t *missing);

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
	uint64_t callee_pc; /* within the function whose record it is; 0 if that is not known */
};

/* False if nothing there is a live chain beyond reasonable doubt. */
bool frame_chain_find(const struct chain_search *search, struct chain_start *out);
