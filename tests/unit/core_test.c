#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unistr.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define REPLACEMENT "\xef\xbf\xbd"

static void assert_opens(struct sandbox *sandbox, const char *path, const char *expected)
{
	int fd = process_open_file(sandbox->process, path);
	char *text = file_read(fd, KIB, NULL);

	assert_non_null(text);
	assert_string_equal(text, expected);
	free(text);
	close(fd);
}

static void paths_stay_inside_the_root(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_start_confined(sandbox);
	sandbox_write(sandbox, "inside", "w", "text");
	assert_int_equal(symlink("/inside", sandbox_path(sandbox, "tmp/absolute")), 0);
	assert_int_equal(symlink("../../../inside", sandbox_path(sandbox, "tmp/relative")), 0);
	assert_opens(sandbox, "/tmp/absolute", "text");
	assert_opens(sandbox, "/tmp/relative", "text");
	assert_opens(sandbox, "/../../inside", "text");

	/* These name the same file as the host sees it. */
	char *outer = must_strdup(sandbox_path(sandbox, "inside"));
	char *climbing = must_format("/../..%s", outer);

	assert_int_equal(symlink(outer, sandbox_path(sandbox, "link")), 0);
	assert_int_equal(process_open_file(sandbox->process, "/link"), -ENOENT);
	assert_int_equal(process_open_file(sandbox->process, climbing), -ENOENT);
	free(climbing);
	free(outer);
}

static void only_regular_files_open(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_start(sandbox, NULL);
	assert_int_equal(mkfifo(sandbox_path(sandbox, "fifo"), 0666), 0);
	assert_int_equal(process_open_file(sandbox->process, sandbox->path), -EINVAL);
	assert_int_equal(process_open_file(sandbox->process, sandbox->root), -EINVAL);
	assert_int_equal(process_open_file(sandbox->process, "/dev/null"), -EINVAL);
	assert_int_equal(process_open_file(sandbox->process, "/proc/self/status"), -EINVAL);
	assert_true(process_open_file(sandbox->process, "/proc/self/exe") < 0);
}

static void files_open_with_the_targets_rights(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_start_confined(sandbox);
	sandbox_write(sandbox, "private", "w", "text");
	assert_int_equal(chmod(sandbox->path, 0640), 0);
	assert_int_equal(process_open_file(sandbox->process, "/private"), -EACCES);
	assert_int_equal(chown(sandbox->path, SANDBOX_USER, 0), 0);
	assert_opens(sandbox, "/private", "text");

	sandbox_write(sandbox, "tmp/public", "w", "text");
	assert_int_equal(chmod(sandbox_path(sandbox, "tmp"), 0700), 0);
	assert_int_equal(process_open_file(sandbox->process, "/tmp/public"), -EACCES);
	/* Our own rights are as they were. */
	sandbox_write(sandbox, "tmp/another", "w", "text");
}

static void an_exit_is_noticed(void **state)
{
	struct sandbox *sandbox = *state;
	static const uint64_t word = 0x1122334455667788;
	struct mappings mappings = { 0 };

	sandbox_start(sandbox, NULL);
	assert_true(process_alive(sandbox->process));
	assert_int_equal(process_read_word(sandbox->process, (uintptr_t)&word), word);
	assert_int_equal(process_mappings(sandbox->process, &mappings), 0);
	sandbox_kill(sandbox);
	assert_false(process_alive(sandbox->process));
	assert_true(process_mappings(sandbox->process, &mappings) < 0);
	assert_non_null(mappings_find(&mappings, (uintptr_t)&word));
	mappings_release(&mappings);
}

static void a_read_stops_at_its_limit(void **state)
{
	struct sandbox *sandbox = *state;
	size_t sz = 0;

	sandbox_write(sandbox, "five", "w", "12345");
	free(file_read_at(AT_FDCWD, sandbox->path, 5, &sz));
	assert_int_equal(sz, 5);
	assert_null(file_read_at(AT_FDCWD, sandbox->path, 4, NULL));
	assert_int_equal(errno, EFBIG);
}

static void fields_match_whole_keys(void **state)
{
	const char *text = "\nnr_throttled_x 1\n\nnr_throttled \t22\nlast 3";

	(void)state;
	assert_int_equal(file_number(text, "nr_throttled"), 22);
	assert_int_equal(file_number(text, "last"), 3);
	assert_null(file_field(text, "throttled"));
	assert_null(file_field("", "last"));
	assert_null(file_field(NULL, "last"));
	assert_int_equal(clock_namespace_offset_ns("monotonic  -2  500\nboottime 7 0\n"),
			 -2 * (int64_t)NS_PER_S + 500);
}

static void copied_text_is_valid_and_fits(void **state)
{
	struct seeded random = { 1 };
	char out[16];

	(void)state;
	text_copy_valid(out, sizeof(out), "a\xffz");
	assert_string_equal(out, "a" REPLACEMENT "z");
	text_copy_valid(out, 4, "ab\xc3\xa9");
	assert_string_equal(out, "ab");
	for (int i = 0; i < 5000; i++) {
		char text[24] = { 0 };
		size_t out_sz = 1 + seeded_below(&random, sizeof(out));

		seeded_fill(&random, text, sizeof(text) - 1);
		text_copy_valid(out, out_sz, text);
		assert_true(strlen(out) < out_sz);
		assert_null(u8_check((const uint8_t *)out, strlen(out)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(paths_stay_inside_the_root),
		sandbox_test(only_regular_files_open),
		sandbox_test(files_open_with_the_targets_rights),
		sandbox_test(an_exit_is_noticed),
		sandbox_test(a_read_stops_at_its_limit),
		cmocka_unit_test(fields_match_whole_keys),
		cmocka_unit_test(copied_text_is_valid_and_fits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
