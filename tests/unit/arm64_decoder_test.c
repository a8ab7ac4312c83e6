/* What is read from arm64 code. The sources are included, so that this runs on any machine. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "symbols/arch/arm64/code_trace.c"
#include "symbols/arch/arm64/decoder.c"
#include "symbols/arch/arm64/instruction.c"
#include "symbols/arch/arm64/js_entry.c"
#include "symbols/arch/arm64/probe_site.c"
/* NOLINTEND(bugprone-suspicious-include) */
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define BASE 0x401000
#define CODE(...)                                                                   \
	((struct machine_code){ (const uint8_t *)(const uint32_t[]){ __VA_ARGS__ }, \
				sizeof((const uint32_t[]){ __VA_ARGS__ }), BASE })
/* With zeroes after it, which are no instruction. */
#define PADDED(...) ((const uint8_t *)(const uint32_t[V8_JS_ENTRY_SZ / 4]){ __VA_ARGS__ })

static void branches_lead_to_their_targets(void **state)
{
	const struct machine_code slow_path = CODE(0x14000002, /* b #8 */
						   0x54000040, /* b.eq #8 */
						   0xd4200000, /* brk #0 */
						   0x17fffffb, /* b #-20 */
						   0xd4200000 /* brk #0 */
	);
	const struct machine_code forwarder = CODE(0xd503245f, /* bti c */
						   0x15ffffff, /* b #0x7fffffc */
						   0xd503201f /* nop */
	);
	const struct machine_code call = CODE(0x97fffffc /* bl #-16 */);
	uint64_t target = 0;

	(void)state;
	assert_true(code_ends_in_direct_call(call, &target));
	assert_int_equal(target, BASE - 16);
	assert_true(code_calls_or_jumps_to(call, BASE - 16));
	assert_false(code_ends_in_jump(call, &target) || code_ends_in_indirect_call(call) ||
		     code_jumps_into(call, 0, UINT64_MAX));
	assert_true(code_ends_in_jump(forwarder, &target));
	assert_int_equal(target, BASE + 0x8000000);
	assert_true(code_ends_in_indirect_call(CODE(0xd73f0822 /* blraa x1, x2 */)));
	assert_true(code_jumps_indirectly(CODE(0xd61f0220 /* br x17 */)));
	assert_false(code_jumps_indirectly(CODE(0xd65f03c0 /* ret */)));
	assert_true(code_jumps_into(CODE(0x37ffffc2 /* tbnz w2, #31, #-8 */), BASE - 8, BASE - 7));
	assert_true(code_find_jump_before_trap(slow_path, &target));
	assert_int_equal(target, BASE - 8);
}

static void offsets_are_followed_through_registers(void **state)
{
	const struct machine_code forwards = CODE(0xd29dff01, /* mov x1, #61432 */
						  0xf2a00021, /* movk x1, #1, lsl #16 */
						  0x8b010000, /* add x0, x0, x1 */
						  0x14000010 /* b #64 */
	);
	const struct machine_code sets = CODE(0x91088000, /* add x0, x0, #544 */
					      0xb9000001 /* str w1, [x0] */
	);
	const struct machine_code counts = CODE(0xaa0003f3, /* mov x19, x0 */
						0x94000010, /* bl #64 */
						0xb9401262, /* ldr w2, [x19, #16] */
						0x11000842, /* add w2, w2, #2 */
						0xb9001262, /* str w2, [x19, #16] */
						0xb9423a61, /* ldr w1, [x19, #568] */
						0x11000421, /* add w1, w1, #1 */
						0xb9023a61 /* str w1, [x19, #568] */
	);
	const struct machine_code gives_address = CODE(0xd0000000, /* adrp x0, #8192 */
						       0x91030000, /* add x0, x0, #192 */
						       0x91048000, /* add x0, x0, #288 */
						       0xf9000020 /* str x0, [x1] */
	);
	const struct machine_code prologue = CODE(0xd10183ff, /* sub sp, sp, #96 */
						  0xa9047bfd, /* stp x29, x30, [sp, #64] */
						  0x910103fd, /* add x29, sp, #64 */
						  0xd14007ff /* sub sp, sp, #1, lsl #12 */
	);
	uint64_t address = 0;
	size_t at = 0;

	(void)state;
	assert_int_equal(code_added_to_first_argument(forwards), 0x10000 + 61432);
	assert_int_equal(code_field_set_to_second_argument(sets), 544);
	assert_int_equal(code_word_set_to_second_argument(sets), 0);
	assert_int_equal(
		code_word_set_to_second_argument(CODE(0xf904b801 /* str x1, [x0, #2416] */)), 2416);
	assert_int_equal(code_field_returned(CODE(0xb94a3800 /* ldr w0, [x0, #2616] */)), 2616);
	assert_int_equal(code_incremented_field(counts, 1000), 568);
	assert_int_equal(code_incremented_field(counts, 568), 0);
	assert_true(code_next_loaded_address(gives_address, &at, &address));
	assert_int_equal(address, BASE + 8192 + 480);
	assert_false(code_next_loaded_address(gives_address, &at, &address));
	assert_int_equal(code_locals_sz(prologue), 64 + 4096);
}

static void a_stored_result_leads_to_its_function(void **state)
{
	const struct machine_code code = CODE(0xaa0103f3, /* mov x19, x1 */
					      0x94000010, /* bl #64 */
					      0xaa0003f4, /* mov x20, x0 */
					      0xb0000003, /* adrp x3, #4096 */
					      0xf9400c63, /* ldr x3, [x3, #24] */
					      0xd63f0060, /* blr x3 */
					      0xa9020274 /* stp x20, x0, [x19, #32] */
	);
	bool is_got_entry;

	(void)state;
	assert_int_equal(code_callee_stored_at(code, 32, &is_got_entry), BASE + 68);
	assert_false(is_got_entry);
	assert_int_equal(code_callee_stored_at(code, 40, &is_got_entry), BASE + 4096 + 24);
	assert_true(is_got_entry);
	assert_int_equal(code_callee_stored_at(code, 48, &is_got_entry), 0);
}

static void the_js_entry_names_the_anchors(void **state)
{
	const uint8_t *entry = PADDED(0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
				      0xaa0003fa, /* mov x26, x0 */
				      0x910003fd, /* mov x29, sp */
				      0x9101034b, /* add x11, x26, #64 */
				      0xf900017f, /* str xzr, [x11] */
				      0x9103634c, /* add x12, x26, #216 */
				      0x54000041, /* b.ne #8 */
				      0xf900019d, /* str x29, [x12] */
				      0xf900175f, /* str xzr, [x26, #40] */
				      0xf81f835f /* stur xzr, [x26, #-8] */
	);
	const uint8_t *exit = PADDED(0x910003fd, /* mov x29, sp */
				     0xf900075f, /* str xzr, [x26, #8] */
				     0xf900235d /* str x29, [x26, #64] */
	);
	const uint8_t *set_idle = PADDED(0xf940ec02, /* ldr x2, [x0, #472] */
					 0x91050000, /* add x0, x0, #320 */
					 0xb50000a2, /* cbnz x2, #20 */
					 0x79415002 /* ldrh w2, [x0, #168] */
	);
	struct v8_offsets offsets = { 0 };

	(void)state;
	assert_false(v8_anchors_from_js_entry(exit, &offsets));
	assert_true(v8_anchors_from_js_entry(entry, &offsets));
	assert_int_equal(offsets.c_entry_fp, 320);
	assert_int_equal(offsets.js_entry_sp, 472);
	assert_int_equal(offsets.fast_call_fp, 296);
	assert_int_equal(offsets.fast_call_pc, 248);
	assert_int_equal(v8_vm_state_from_set_idle(set_idle, 472), 488);
	assert_int_equal(v8_vm_state_from_set_idle(set_idle, 464), 0);
}

static void a_probe_goes_where_the_kernel_emulates(void **state)
{
	const uint8_t *prologue = PADDED(0xd503233f, /* paciasp */
					 0xa9bc7bfd, /* stp x29, x30, [sp, #-64]! */
					 0xaa0103f4, /* mov x20, x1 */
					 0xb0000001, /* adrp x1, #4096 */
					 0xa9025bf5 /* stp x21, x22, [sp, #32] */
	);
	const uint8_t *keeps = PADDED(0xa9be7bfd, /* stp x29, x30, [sp, #-32]! */
				      0x910003fd, /* mov x29, sp */
				      0xb0000008, /* adrp x8, #4096 */
				      0xaa0003f3 /* mov x19, x0 */
	);
	const uint8_t *leaf = PADDED(0xd503245f, /* bti c */
				     0xb4000200 /* cbz x0, #64 */
	);
	const uint8_t *parser = PADDED(0xd503245f, /* bti c */
				       0x8b020022, /* add x2, x1, x2 */
				       0x14000010 /* b #64 */
	);

	(void)state;
	assert_int_equal(probe_site_offset(prologue), 12);
	assert_int_equal(probe_site_offset(keeps), 8);
	assert_int_equal(probe_site_offset(leaf), 4);
	assert_int_equal(code_size_to_end_sz(parser), 8);
	assert_int_equal(code_size_to_end_sz(leaf), 0);
}

static void a_doubtful_probe_stays_at_the_entry(void **state)
{
	const uint8_t *changes_argument = PADDED(0x52800022, /* mov w2, #1 */
						 0xb0000001, /* adrp x1, #4096 */
						 0x910003fd /* mov x29, sp */
	);
	const uint8_t *may_loop = PADDED(0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
					 0x910003fd, /* mov x29, sp */
					 0xb4000200 /* cbz x0, #64 */
	);
	const uint8_t *calls = PADDED(0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
				      0x94000010, /* bl #64 */
				      0x910003fd /* mov x29, sp */
	);

	(void)state;
	assert_int_equal(probe_site_offset(changes_argument), 0);
	assert_int_equal(probe_site_offset(may_loop), 0);
	assert_int_equal(probe_site_offset(calls), 0);
}

static void any_word_decodes_within_bounds(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 200000; round++) {
		struct instruction decoded =
			instruction_decode((uint32_t)seeded_next(&random), BASE);

		assert_true(decoded.result < REGISTER_CNT && decoded.first < REGISTER_CNT &&
			    decoded.extra < REGISTER_CNT && decoded.second.from < REGISTER_CNT);
		assert_true(decoded.sign_bit < 8 * decoded.sz && decoded.second.sz <= 8);
		if (decoded.operation == OP_LOAD || decoded.operation == OP_STORE)
			assert_in_range(decoded.access.sz, 1, VECTOR_SZ);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_lead_to_their_targets),
		cmocka_unit_test(offsets_are_followed_through_registers),
		cmocka_unit_test(a_stored_result_leads_to_its_function),
		cmocka_unit_test(the_js_entry_names_the_anchors),
		cmocka_unit_test(a_probe_goes_where_the_kernel_emulates),
		cmocka_unit_test(a_doubtful_probe_stays_at_the_entry),
		cmocka_unit_test(any_word_decodes_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
