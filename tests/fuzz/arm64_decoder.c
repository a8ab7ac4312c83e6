/*
 * The harness of decoder.c, for arm64 code on any machine. The decoder is included under other
 * names, since the program has the one for its own machine too.
 */
#define code_ends_in_indirect_call arm64_code_ends_in_indirect_call
#define code_ends_in_direct_call arm64_code_ends_in_direct_call
#define code_ends_in_jump arm64_code_ends_in_jump
#define code_jumps_into arm64_code_jumps_into
#define code_jumps_indirectly arm64_code_jumps_indirectly
#define code_calls_or_jumps_to arm64_code_calls_or_jumps_to
#define code_find_jump_before_trap arm64_code_find_jump_before_trap
#define code_next_loaded_address arm64_code_next_loaded_address
#define code_locals_sz arm64_code_locals_sz
#define code_added_to_first_argument arm64_code_added_to_first_argument
#define code_field_set_to_second_argument arm64_code_field_set_to_second_argument
#define code_word_set_to_second_argument arm64_code_word_set_to_second_argument
#define code_field_returned arm64_code_field_returned
#define code_incremented_field arm64_code_incremented_field
#define code_callee_stored_at arm64_code_callee_stored_at
#define probe_site_offset arm64_probe_site_offset
#define code_size_to_end_sz arm64_code_size_to_end_sz
#define v8_anchors_from_js_entry arm64_v8_anchors_from_js_entry
#define v8_vm_state_from_set_idle arm64_v8_vm_state_from_set_idle
#define decoder_harness arm64_decoder_harness

#define DECODER_NAME "arm64_decoder"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "symbols/arch/arm64/code_trace.c"
#include "symbols/arch/arm64/decoder.c"
#include "symbols/arch/arm64/instruction.c"
#include "symbols/arch/arm64/js_entry.c"
#include "symbols/arch/arm64/probe_site.c"
#include "tests/fuzz/decoder.c"
/* NOLINTEND(bugprone-suspicious-include) */

static void prepare(void)
{
	/* A JS entry, and then something for each other question. */
	static const uint32_t code[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0xb0000008, /* adrp x8, #4096 */
		0x910003fd, /* mov x29, sp */
		0xf900201f, /* str xzr, [x0, #64] */
		0xf9006c1d, /* str x29, [x0, #216] */
		0xb9402002, /* ldr w2, [x0, #32] */
		0x11000442, /* add w2, w2, #1 */
		0xb9002002, /* str w2, [x0, #32] */
		0xaa0103f3, /* mov x19, x1 */
		0xf9000268, /* str x8, [x19] */
		0x94000010, /* bl #64 */
		0xf9001660, /* str x0, [x19, #40] */
		0x17fffffc, /* b #-16 */
		0xd4200000 /* brk #0 */
	};

	fuzz_seed(code, sizeof(code));
}
