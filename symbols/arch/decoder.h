/*
 * Searches machine code for calls, jumps and offsets (evaluator.h interprets it). Each architecture
 * implements this in its own folder. Answers come from byte patterns or a short trace of registers,
 * so they can be wrong, and the caller checks them against what else it knows.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/v8_offsets.h"

/* How many bytes the functions below read. */
#define CALL_MAX_SZ 7
#define PROBE_SITE_SCAN_SZ 64
#define V8_JS_ENTRY_SZ 160
#define V8_SET_IDLE_SZ 96

struct machine_code {
	const uint8_t *bytes;
	size_t sz;
	uint64_t address; /* of the first byte */
};

/* These two take the CALL_MAX_SZ bytes before a return address. Both may hold at once. */
bool code_ends_in_indirect_call(struct machine_code code);
bool code_ends_in_direct_call(struct machine_code code, uint64_t *target);
bool code_ends_in_jump(struct machine_code code, uint64_t *target);
/* Whether it has a direct jump to an address from `start` up to `end`. */
bool code_jumps_into(struct machine_code code, uint64_t start, uint64_t end);
bool code_jumps_indirectly(struct machine_code code);
bool code_calls_or_jumps_to(struct machine_code code, uint64_t callee);
/* The first jump that a trap instruction follows. */
bool code_find_jump_before_trap(struct machine_code code, uint64_t *target);
/* The next address that it loads into a register, and on arm64 also stores. `*at` starts at 0, and
 * is moved on. */
bool code_next_loaded_address(struct machine_code code, size_t *at, uint64_t *address);

/* Each of these returns 0 if it finds nothing. */
uint64_t code_locals_sz(struct machine_code prologue);
int32_t code_added_to_first_argument(struct machine_code code);
/* The offset in the first argument at which it stores the second, of 32 bits. */
int32_t code_field_set_to_second_argument(struct machine_code code);
/* Likewise of a word. */
int32_t code_word_set_to_second_argument(struct machine_code code);
/* The offset in the first argument of the 32 bits that it returns. */
int32_t code_field_returned(struct machine_code code);
/* The first offset below `limit` of a 32-bit field that it adds 1 to. */
uint32_t code_incremented_field(struct machine_code code, uint32_t limit);
/* The function whose result it stores at offset `field`, or the GOT entry that points at that. */
uint64_t code_callee_stored_at(struct machine_code code, uint8_t field, bool *is_got_entry);

/*
 * Where to probe a function: the offset of an instruction that every call reaches with its
 * arguments intact, and that the kernel emulates, at a third of the cost of single-stepping it.
 * 0, the entry, where that is not certain.
 */
size_t probe_site_offset(const uint8_t code[PROBE_SITE_SCAN_SZ]);
/* The size of a first instruction that adds the second argument to the third; else 0. */
size_t code_size_to_end_sz(const uint8_t code[PROBE_SITE_SCAN_SZ]);

/*
 * If `code` starts a JS entry builtin, sets c_entry_fp and js_entry_sp, and also the fast call's
 * offsets if it saves them.
 */
bool v8_anchors_from_js_entry(const uint8_t code[V8_JS_ENTRY_SZ], struct v8_offsets *out);
/* The offset of the VM state, from Isolate::SetIdle; 0 if the code does not name it. */
uint32_t v8_vm_state_from_set_idle(const uint8_t code[V8_SET_IDLE_SZ], uint32_t js_entry_sp);
