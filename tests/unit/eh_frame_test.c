/* The check of unwind rules lets real ones through. tests/fuzz/subject.s has those that it stops.
 */
#include "symbols/unwind/eh_frame.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "tests/unit/support/official_node.h"
#include "tests/unit/support/unit.h"

#define COUNT_OFFSET 8
#define ENTRIES_OFFSET 12
/* A larger binary is sampled, unless EH_FRAME_ALL is set. */
#define TRIED_MAX 1000

static void expect_all_accepted(const char *path)
{
	static struct eh_function function;
	struct elf_file *elf = elf_file_open(open(path, O_RDONLY | O_CLOEXEC));
	uint64_t header = elf_file_eh_frame_hdr(elf);
	uint32_t cnt = 0;

	assert_true(elf_file_read(elf, header + COUNT_OFFSET, &cnt, sizeof(cnt)));
	assert_true(cnt > 1000);
	for (uint64_t i = 0; i + 1 < cnt; i += getenv("EH_FRAME_ALL") ? 1 : 1 + cnt / TRIED_MAX) {
		int32_t entries[2][2];

		assert_true(elf_file_read(elf, header + ENTRIES_OFFSET + i * sizeof(*entries),
					  entries, sizeof(entries)));

		uint64_t start = header + (uint64_t)entries[0][0];
		uint32_t fields[4]; /* length, CIE, start, size */

		assert_true(elf_file_read(elf, header + (uint64_t)entries[0][1], fields,
					  sizeof(fields)));
		if (!fields[3] || entries[0][0] == entries[1][0])
			continue;
		if (!eh_frame_find(elf, start, 0, &function) || !function.table_sz)
			fail_msg("%s: the rules at %#lx were refused", path, start);
		assert_int_equal(function.start, start);
		assert_int_equal(function.end, start + fields[3]);
	}
	elf_file_free(elf);
}

static void libc_is_accepted(void **state)
{
	Dl_info libc;

	(void)state;
	assert_true(dladdr(stdout, &libc));
	expect_all_accepted(libc.dli_fname);
}

static void node_is_accepted(void **state)
{
	char *path = official_node_path(*state);

	expect_all_accepted(path);
	free(path);
}

static int test_build(char *version)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test_prestate(node_is_accepted, version) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(libc_is_accepted) };

	return cmocka_run_group_tests(tests, NULL, NULL) + official_node_each(test_build);
}
