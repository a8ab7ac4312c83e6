/* The heap figures and GC sites of the official builds, against what those say of themselves. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/file.h"
#include "symbols/v8/heap/heap.h"
#include "symbols/v8/v8.h"
#include "tests/unit/support/official_node.h"
#include "tests/unit/support/unit.h"

#define PROGRAM "tests/unit/programs/heap.js"
#define LIMIT_MIB 300
#define WORKER_LIMIT_MIB 77
#define MANY_SCAVENGES "discard 50000 100"
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

static struct {
	struct node_child child;
	uint64_t isolate;
	struct process *process;
	struct elf_cache *cache;
	struct modules *modules;
	const struct module *v8;
	struct v8_heap *heap;
} node;

static uint64_t ask(const char *command)
{
	char line[1024];

	fprintf(node.child.input, "%s\n", command);
	assert_int_equal(fflush(node.child.input), 0);
	for (;;) {
		assert_non_null(fgets(line, sizeof(line), node.child.output));
		if (line[0] != '[')
			return strtoull(line, NULL, 10);
		node.isolate = strtoull(line + strcspn(line, ":") + 1, NULL, 16);
	}
}

static void start(const char *version, const char *first, const char *second)
{
	const char *args[] = { "--expose-gc", first, second, NULL };
	struct diag d;

	node.child = official_node_start(version, args);
	ask("trace");
	node.cache = elf_cache_new();
	assert_int_equal(process_open(node.child.pid, &node.process, &d), 0);
	assert_int_equal(modules_open(node.process, node.cache, &node.modules), 0);
	node.v8 = modules_defining(node.modules, "_ZN2v88internal7Version6major_E");
	assert_non_null(node.v8);
	node.heap = v8_heap_open(node.v8, node.process, node.isolate);
	assert_non_null(node.heap);
}

static int stop(void **state)
{
	(void)state;
	official_node_kill(&node.child);
	v8_heap_free(node.heap);
	modules_free(node.modules);
	elf_cache_free(node.cache);
	process_free(node.process);
	memset(&node, 0, sizeof(node));
	return 0;
}

static struct v8_heap_figures read_figures(void)
{
	struct v8_heap_figures figures;

	assert_true(v8_heap_read(node.heap, &figures));
	return figures;
}

static void expect_allocation(const char *command, int repeat_cnt)
{
	uint64_t before = read_figures().allocated_bytes, latest = before, known = 0;

	for (int i = 0; i < repeat_cnt; i++) {
		known += ask(command);

		uint64_t now = read_figures().allocated_bytes;

		assert_true(now >= latest);
		latest = now;
	}
	/*
	 * V8 adds a few percent of its own: mementos behind young arrays, and compiled code. From
	 * Node 25 it also counts the unused rest of a buffer at each collection.
	 */
	assert_in_range(latest - before, known - known / 50, known + known / 10 + 4 * MIB);
}

static void expect_used_after_collection(void)
{
	uint64_t reported = ask("collect");

	/* What V8 sets aside to allocate from counts as used here. */
	assert_in_range(read_figures().used_bytes, reported - 64 * KIB, reported + MIB);
}

/* Counts in the child's main thread only. -1 if we may not. */
static int count_calls(uint64_t address)
{
	char *type = file_read_at(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", KIB, NULL);
	struct perf_event_attr attr = { .size = sizeof(attr),
					.uprobe_path = (uintptr_t)node.v8->path };
	uint64_t offset;

	if (!type)
		return -1;
	attr.type = strtoul(type, NULL, 10);
	free(type);
	assert_true(elf_file_offset_of(node.v8->elf, address, &offset));
	attr.probe_offset = offset;
	return (int)syscall(SYS_perf_event_open, &attr, node.child.pid, -1, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

static uint64_t take_count(int fd)
{
	uint64_t cnt = 0;

	assert_int_equal(read(fd, &cnt, sizeof(cnt)), sizeof(cnt));
	close(fd);
	return cnt;
}

static void figures_match_the_program(void **state)
{
	struct v8_heap_figures figures;

	start(*state, "--max-old-space-size=" TEXT_OF(LIMIT_MIB), PROGRAM);
	assert_int_equal(read_figures().limit_bytes, LIMIT_MIB * MIB);
	expect_allocation(MANY_SCAVENGES, 1);
	expect_allocation("discard 1 100000", 50);
	expect_allocation("retain 1000 100", 40);
	expect_used_after_collection();
	ask("release");
	expect_used_after_collection();

	uint64_t held_bytes = ask("buffers 20000000 10000000");

	assert_in_range(read_figures().external_low_bytes, held_bytes, held_bytes + 5 * MIB);
	assert_null(v8_heap_open(node.v8, node.process, node.isolate + 8));
	assert_null(v8_heap_open(node.v8, node.process, 0));
	official_node_kill(&node.child);
	assert_false(v8_heap_read(node.heap, &figures));
}

static void a_worker_has_its_own_figures(void **state)
{
	start(*state, PROGRAM, TEXT_OF(WORKER_LIMIT_MIB));
	assert_int_equal(read_figures().limit_bytes, WORKER_LIMIT_MIB * MIB);
	expect_allocation(MANY_SCAVENGES, 1);
	expect_used_after_collection();
}

static void gc_sites_are_run(void **state)
{
	struct v8_gc_sites sites;

	start(*state, "--no-incremental-marking", PROGRAM);
	assert_true(v8_gc_sites_find(node.v8, &sites));

	int starts = count_calls(sites.pause_start);

	if (starts < 0) {
		print_message("uprobes need root\n");
		skip();
	}

	int ends = count_calls(sites.pause_end), fulls = count_calls(sites.full_collection);

	ask(MANY_SCAVENGES);
	ask("collect");

	uint64_t pause_cnt = take_count(starts);

	assert_true(pause_cnt > 1);
	assert_int_equal(take_count(ends), pause_cnt);
	assert_int_equal(take_count(fulls), 1);
}

static void a_binary_without_v8_gives_nothing(void **state)
{
	struct module self = { .elf = elf_file_open(open("/proc/self/exe", O_RDONLY)) };
	struct module unreadable = { 0 };
	struct v8_gc_sites sites;
	struct diag d;

	assert_int_equal(process_open(getpid(), &node.process, &d), 0);
	assert_false(v8_gc_sites_find(&self, &sites));
	assert_false(v8_gc_sites_find(&unreadable, &sites));
	assert_null(v8_heap_open(&self, node.process, (uintptr_t)state));
	assert_null(v8_heap_open(&unreadable, node.process, (uintptr_t)state));
	elf_file_free(self.elf);
}

static int test_build(char *version)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(figures_match_the_program, NULL, stop,
							 version),
		cmocka_unit_test_prestate_setup_teardown(a_worker_has_its_own_figures, NULL, stop,
							 version),
		cmocka_unit_test_prestate_setup_teardown(gc_sites_are_run, NULL, stop, version),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_binary_without_v8_gives_nothing, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) + official_node_each(test_build);
}
