#include "symbols/arch/x86_64/probe_site.c" /* NOLINT(bugprone-suspicious-include): on any machine */
#include "tests/unit/support/unit.h"

#define OFFSET_IN(...) probe_site_offset((const uint8_t[PROBE_SITE_SCAN_SZ]){ __VA_ARGS__ })

static void a_push_at_the_entry_is_taken(void **state)
{
	(void)state;
	assert_int_equal(OFFSET_IN(0x55, 0x48, 0x89, 0xe5), 0);
	assert_int_equal(OFFSET_IN(0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0x55), 4);
}

/* cmpb $0, __libc_single_threaded(%rip); mov %ecx, %r10d; je */
static void glibcs_prologue_is_passed(void **state)
{
	(void)state;
	assert_int_equal(
		OFFSET_IN(0x80, 0x3d, 0x55, 0x55, 0x55, 0, 0, 0x41, 0x89, 0xca, 0x74, 0x1c), 10);
}

/* testb $1, flags(%rip); jne. And endbr64; jmp. */
static void a_jump_is_taken(void **state)
{
	(void)state;
	assert_int_equal(OFFSET_IN(0xf6, 0x05, 0x55, 0x55, 0x55, 0, 1, 0x75, 0x0c), 7);
	assert_int_equal(OFFSET_IN(0xf3, 0x0f, 0x1e, 0xfa, 0xe9, 0x55, 0, 0, 0), 4);
}

/* mov $0x55, %eax holds the byte of a push. */
static void nothing_past_an_unknown_instruction_is_taken(void **state)
{
	(void)state;
	assert_int_equal(OFFSET_IN(0xf3, 0x0f, 0x1e, 0xfa, 0xb8, 0x55, 0, 0, 0, 0x55), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_push_at_the_entry_is_taken),
		cmocka_unit_test(glibcs_prologue_is_passed),
		cmocka_unit_test(a_jump_is_taken),
		cmocka_unit_test(nothing_past_an_unknown_instruction_is_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
