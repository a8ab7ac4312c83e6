#include "tests/unit/support/unit.h"
#include "userspace/capture/ebpf/kernel_names.h"

static void the_kernel_gives_the_names_of_its_list(void **state)
{
	static const char *const names[] = { "__schedule", "do_syscall_64", "vfs_read" };
	struct kernel_symbols *listed = kernel_symbols_new(), *asked = kernel_symbols_through_bpf();
	size_t compared_cnt = 0;

	(void)state;
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		for (struct kernel_code part = { 0 };
		     kernel_symbols_next_part(listed, names[i], &part); compared_cnt++)
			assert_string_equal(kernel_symbols_name(asked, part.start + 1), names[i]);
	assert_null(kernel_symbols_name(asked, UINT64_MAX));
	kernel_symbols_free(asked);
	kernel_symbols_free(listed);
	if (!compared_cnt) {
		print_message("/proc/kallsyms hides its addresses\n");
		skip();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_gives_the_names_of_its_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
