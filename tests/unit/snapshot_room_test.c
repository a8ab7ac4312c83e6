/* The files of a memory cgroup, as each version writes them. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"
#include "userspace/target/cgroup_memory.h"

/* `files` holds names and contents in turn. */
static uint64_t room_with(const char *const *files)
{
	char path[] = "/tmp/loopscope-cgroup-XXXXXX";
	int dir_fd = open(mkdtemp(path), O_RDONLY | O_DIRECTORY);

	for (const char *const *file = files; *file; file += 2) {
		int fd = openat(dir_fd, file[0], O_WRONLY | O_CREAT, 0600);

		assert_true(dprintf(fd, "%s\n", file[1]) > 0);
		close(fd);
	}

	uint64_t room = cgroup_memory_room(cgroup_memory_at(dir_fd));

	for (const char *const *file = files; *file; file += 2)
		unlinkat(dir_fd, *file, 0);
	close(dir_fd);
	rmdir(path);
	return room;
}

#define ROOM_WITH(...) room_with((const char *const[]){ __VA_ARGS__, NULL })
static const char v1_stat[] =
	"inactive_file 1\nhierarchical_memory_limit 1000\n"
	"total_mapped_file 50\ntotal_inactive_file 200\ntotal_active_file 100";
#define V2_STAT "anon 400\nfile 300\nfile_mapped 50\ninactive_file 200\nactive_file 100"

static void v2_counts_unmapped_cache_as_room(void **state)
{
	(void)state;
	assert_int_equal(ROOM_WITH("memory.max", "1000", "memory.high", "max", "memory.current",
				   "700", "memory.stat", V2_STAT),
			 550);
	assert_int_equal(ROOM_WITH("memory.max", "max", "memory.high", "800", "memory.current",
				   "700", "memory.stat", V2_STAT),
			 350);
	assert_int_equal(
		ROOM_WITH("memory.max", "max", "memory.high", "max", "memory.current", "700"),
		UINT64_MAX);
}

static void v1_goes_by_the_limit_of_the_hierarchy(void **state)
{
	(void)state;
	assert_int_equal(ROOM_WITH("memory.limit_in_bytes", "9000", "memory.usage_in_bytes", "700",
				   "memory.stat", v1_stat),
			 550);
}

static void a_limit_with_no_usage_leaves_no_room(void **state)
{
	(void)state;
	assert_int_equal(ROOM_WITH("memory.max", "1000"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(v2_counts_unmapped_cache_as_room),
		cmocka_unit_test(v1_goes_by_the_limit_of_the_hierarchy),
		cmocka_unit_test(a_limit_with_no_usage_leaves_no_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
