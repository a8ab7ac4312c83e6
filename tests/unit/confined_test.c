/* The kernel's openat2() is the oracle for the walk that stands in for it. */
#include "tests/unit/support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process/confined.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"

#define PATH_SZ 64

static int open_by_kernel(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (uint64_t)flags,
				.resolve = resolve | RESOLVE_NO_MAGICLINKS };
	int fd;

	/* It gives up on ".." if anything on the host is renamed or mounted meanwhile. */
	while ((fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how))) < 0 &&
	       errno == EAGAIN)
		;
	return fd;
}

/* Takes `fd`. Gives its inode, or -errno. */
static long outcome(int fd)
{
	struct stat status;
	long result = fd < 0 || fstat(fd, &status) ? -errno : (long)status.st_ino;

	file_close(fd);
	return result;
}

static int open_root(struct sandbox *sandbox)
{
	int fd = open(sandbox->root, O_PATH | O_DIRECTORY);

	if (outcome(open_by_kernel(fd, ".", O_PATH, 0)) < 0) {
		print_message("skipped: openat2() cannot be called here\n");
		close(fd);
		skip();
	}
	return fd;
}

static void make_path(struct seeded *random, char out[PATH_SZ])
{
	static const char *const names[] = {
		"a", "a", "b", "f", "x", "y", "z", "..", "..", ".", ""
	};
	size_t used = 0;

	for (uint64_t left = 1 + seeded_below(random, 4); left--;)
		used += (size_t)snprintf(out + used, PATH_SZ - used, "%s%s",
					 names[seeded_below(random, ARRAY_SIZE(names))],
					 left ? "/" : "");
}

/* Gives each folder a file, and three links to anywhere. */
static void lay_out(int root_fd, struct seeded *random)
{
	static const char *const folders[] = { ".", "a", "b", "a/a", "a/b" };
	char text[PATH_SZ] = "";

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		mkdirat(root_fd, folders[i], 0755);

		int fd = openat(root_fd, folders[i], O_PATH);

		mknodat(fd, "f", S_IFREG | 0644, 0);
		for (char name[] = "x"; name[0] <= 'z'; name[0]++) {
			unlinkat(fd, name, 0);
			make_path(random, text);
			assert_int_equal(symlinkat(*text ? text : "/", fd, name), 0);
		}
		close(fd);
	}
}

static void every_path_leads_where_the_kernel_leads(void **state)
{
	static const uint64_t modes[] = { RESOLVE_IN_ROOT, RESOLVE_BENEATH,
					  RESOLVE_BENEATH | RESOLVE_NO_XDEV,
					  RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	static const int ways[] = { O_PATH, O_RDONLY, O_PATH | O_DIRECTORY };
	struct seeded random = { 1 };
	int root_fd = open_root(*state), next_fd = dup(root_fd), opened_cnt = 0;
	char path[PATH_SZ] = "";

	close(next_fd);
	for (int round = 0; round < 10000; round++) {
		uint64_t mode = modes[seeded_below(&random, ARRAY_SIZE(modes))];
		int flags = ways[seeded_below(&random, ARRAY_SIZE(ways))];

		if (round % 200 == 0)
			lay_out(root_fd, &random);
		make_path(&random, path);

		long expected = outcome(open_by_kernel(root_fd, path, flags, mode));
		long found = outcome(open_by_steps(root_fd, path, flags, mode));

		if (found != expected)
			fail_msg("round %d: '%s' gives %ld, not %ld", round, path, found, expected);
		opened_cnt += found > 0;
	}
	assert_in_range(opened_cnt, 2000, 8000);
	assert_int_equal(fcntl(next_fd, F_GETFD), -1);
	close(root_fd);
}

static void no_link_of_proc_is_followed(void **state)
{
	int root_fd = open("/", O_PATH);
	char *path = must_format("proc/%d/root/tmp", getpid());

	(void)state;
	assert_int_equal(outcome(open_by_steps(root_fd, path, O_PATH, RESOLVE_IN_ROOT)), -ELOOP);
	free(path);
	close(root_fd);
}

static void a_bind_mount_and_a_planted_link_are_refused(void **state)
{
	struct sandbox *sandbox = *state;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)) {
		print_message("skipped: it takes root\n");
		skip();
	}

	int root_fd = open(sandbox->root, O_PATH);

	assert_int_equal(chmod(sandbox_path(sandbox, "tmp"), 01777), 0);
	assert_int_equal(symlinkat("/", root_fd, "tmp/link"), 0);
	assert_true(outcome(open_by_steps(root_fd, "tmp/link", O_PATH, RESOLVE_IN_ROOT)) > 0);
	assert_int_equal(fchownat(root_fd, "tmp/link", SANDBOX_USER, 0, AT_SYMLINK_NOFOLLOW), 0);
	assert_int_equal(outcome(open_by_steps(root_fd, "tmp/link", O_PATH, RESOLVE_IN_ROOT)),
			 -EACCES);

	const char *folder = sandbox_path(sandbox, "tmp");

	assert_int_equal(mount(folder, folder, NULL, MS_BIND, NULL), 0);
	assert_true(outcome(open_by_steps(root_fd, "tmp", O_PATH, RESOLVE_BENEATH)) > 0);
	assert_int_equal(outcome(open_by_steps(root_fd, "tmp", O_PATH, RESOLVE_NO_XDEV)), -EXDEV);
	assert_int_equal(umount(folder), 0);
	close(root_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(every_path_leads_where_the_kernel_leads),
		cmocka_unit_test(no_link_of_proc_is_followed),
		sandbox_test(a_bind_mount_and_a_planted_link_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
