/* What is read from x86-64 code, and that no bytes lead a search out of its buffer. */
#include <stdlib.h>

#include "symbols/arch/x86_64/decoder.c" /* NOLINT(bugprone-suspicious-include): on any machine */
#include "tests/unit/support/unit.h"

#define BASE 0x1000
#define CODE(text) ((struct machine_code){ (const uint8_t *)(text), sizeof(text) - 1, BASE })

static void branches_lead_to_their_targets(void **state)
{
	uint64_t target = 0;

	(void)state;
	assert_true(code_ends_in_direct_call(CODE("\x90\x90\xe8\xf0\xff\xff\xff"), &target));
	assert_int_equal(target, BASE + 7 - 16);
	assert_false(code_ends_in_jump(CODE("\x90\x90\xe8\xf0\xff\xff\xff"), &target));
	assert_true(code_ends_in_indirect_call(CODE("\x90\x90\x90\x90\xff\x50\x10")));
	assert_false(code_ends_in_indirect_call(CODE("\x90\x90\x90\x90\xff\x60\x10")));
	assert_true(code_jumps_indirectly(CODE("\xff\x60\x10")));
	assert_true(code_jumps_into(CODE("\x0f\x84\x10\0\0\0"), BASE + 22, BASE + 23));
	assert_false(code_jumps_into(CODE("\xeb\x10"), BASE, BASE + 18));
	assert_true(code_calls_or_jumps_to(CODE("\xe9\x10\0\0\0\x90"), BASE + 21));
	assert_true(code_find_jump_before_trap(CODE("\xe9\1\0\0\0\xe9\2\0\0\0\xcc"), &target));
	assert_int_equal(target, BASE + 12);
}

static void operands_are_read(void **state)
{
	uint64_t address = 0;
	bool is_got_entry;

	(void)state;
	assert_int_equal(code_locals_sz(CODE("\x55\x48\x83\xec\x28")), 0x28);
	assert_int_equal(code_locals_sz(CODE("\x55\x48\x83\xec\x80")), 0);
	assert_int_equal(code_locals_sz(CODE("\x48\x81\xec\0\x30\0\0\x48\x83\xec\x08")), 0x3000);
	assert_int_equal(code_incremented_field(CODE("\x90\xff\x83\x10\2\0\0\x90\x90"), 999),
			 0x210);
	assert_int_equal(code_callee_stored_at(CODE("\xff\x15\x10\0\0\0\x48\x89\x43\x28"), 0x28,
					       &is_got_entry),
			 BASE + 22);
	assert_true(is_got_entry);
	assert_true(
		code_next_loaded_address(CODE("\x48\x8d\x05\x10\0\0\0"), &(size_t){ 0 }, &address));
	assert_int_equal(address, BASE + 23);
}

/* The sanitizers see a read outside the allocation. */
static void any_bytes_are_safe(void **state)
{
	static const uint8_t likely[] =
		"\xe8\xe9\xeb\xff\x14\x15\x0f\x84\x48\x81\x83\xec\x89\x8d\xcc";
	unsigned int seed = 1;

	(void)state;
	for (int round = 0; round < 100000; round++) {
		size_t sz = (size_t)rand_r(&seed) % 16 + 1, at = 0;
		uint8_t *bytes = malloc(sz);
		struct machine_code code = { bytes, sz, BASE };
		uint64_t target;

		for (size_t i = 0; i < sz; i++)
			bytes[i] = likely[rand_r(&seed) % sizeof(likely)];
		if (code_ends_in_jump(code, &target) || code_find_jump_before_trap(code, &target))
			assert_true(code_calls_or_jumps_to(code, target) &&
				    code_jumps_into(code, target, target + 1));
		while (code_next_loaded_address(code, &at, &target))
			assert_true(at < sz);
		assert_true(code_locals_sz(code) <= INT32_MAX);
		assert_true(code_incremented_field(code, BASE) < BASE);
		code_ends_in_indirect_call(code);
		code_jumps_indirectly(code);
		code_callee_stored_at(code, 0x14, &(bool){ false });
		free(bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_lead_to_their_targets),
		cmocka_unit_test(operands_are_read),
		cmocka_unit_test(any_bytes_are_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
