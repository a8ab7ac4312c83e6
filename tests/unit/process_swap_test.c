/* Reads that leave swapped pages alone. Files stand in for the kernel's, so no swap is needed. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/unit.h"

#define PAGE_CNT 100
#define SWAPPED_PAGE 70

static void stand_in(struct sandbox *sandbox, const char *name)
{
	char real[64];

	snprintf(real, sizeof(real), "/proc/%d/%s", sandbox->child, name);
	assert_int_equal(mount(sandbox_path(sandbox, name), real, NULL, MS_BIND, NULL), 0);
}

static void a_read_ends_before_a_swapped_page(void **state)
{
	struct sandbox *sandbox = *state;
	size_t page_sz = (size_t)getpagesize(), sz = PAGE_CNT * page_sz;
	/* A low address keeps the stand-in for pagemap short. */
	char *pages = mmap(NULL, sz, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	uint64_t start = (uintptr_t)pages, swapped = start + SWAPPED_PAGE * page_sz, swapped_bytes,
		 word;
	uint64_t entries[PAGE_CNT] = { [SWAPPED_PAGE] = UINT64_C(1) << 62 };
	struct diag d;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)) {
		print_message("It takes root to mount the stand-ins\n");
		skip();
	}
	sandbox_start(sandbox, NULL);

	char *copy = must_calloc(sz, 1);
	int fd = open(sandbox_path(sandbox, "pagemap"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(
		pwrite(fd, entries, sizeof(entries), (off_t)(start / page_sz * sizeof(*entries))),
		sizeof(entries));
	close(fd);
	assert_int_equal(process_avoid_swap(sandbox->process, &swapped_bytes, &d), 0);
	assert_int_equal(process_read_some(sandbox->process, start, copy, sz), sz);

	sandbox_write(sandbox, "status", "w", "VmSwap:\t       4 kB\n");
	stand_in(sandbox, "status");
	stand_in(sandbox, "pagemap");
	assert_int_equal(process_avoid_swap(sandbox->process, &swapped_bytes, &d), 0);
	assert_int_equal(swapped_bytes, 4 * KIB);
	assert_int_equal(process_read_some(sandbox->process, start + 8, copy, sz - 8),
			 swapped - start - 8);
	assert_false(process_read(sandbox->process, swapped + 8, &word, sizeof(word)));
	assert_true(process_read(sandbox->process, swapped + page_sz, &word, sizeof(word)));

	struct memory_range ranges[] = { { start, copy, 8 }, { swapped - 4, &word, 8 } };

	assert_true(process_read_all(sandbox->process, ranges, 1));
	assert_false(process_read_all(sandbox->process, ranges, 2));
	free(copy);
	munmap(pages, sz);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(a_read_ends_before_a_swapped_page),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
