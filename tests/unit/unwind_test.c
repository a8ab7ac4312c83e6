/*
 * Unwinds a copy of this program's own stack, taken below
 * enter > outermost > descend... > search > lfind (libc, no frame pointer) > compare > capture.
 */
#include <search.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/text.h"
#include "symbols/unwind/unwind.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define DEPTH 200
#define FRAMES_MAX 512

/* Asking for its address makes a function keep a frame pointer; the use prevents a tail call. */
#define FRAMED __attribute__((noinline, used, no_sanitize("address")))
#define KEEP_FRAME() __asm__ volatile("" : : "r"(__builtin_frame_address(0)) : "memory")

static struct process *self;
static struct elf_cache *cache;
static struct modules *modules;
static struct unwinder *unwinder;
static uint8_t stack[256 * KIB];
static struct unwind_input whole;
static struct native_frame frames[FRAMES_MAX];

static FRAMED void capture(void)
{
	static ucontext_t context;

	getcontext(&context);
#ifdef MACHINE_IS_ARM64
	whole.registers = CPU_REGISTERS_OF(context.uc_mcontext);
#else
	const greg_t *registers = context.uc_mcontext.gregs;

	whole.registers = (struct cpu_registers){ .pc = registers[REG_RIP],
						  .sp = registers[REG_RSP],
						  .fp = registers[REG_RBP] };
#endif
	whole.inner.address = whole.registers.sp;
	whole.inner.bytes = stack;
	whole.inner.sz = process_read_some(self, whole.inner.address, stack, sizeof(stack));
	KEEP_FRAME();
}

static FRAMED void returned_long_ago(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		returned_long_ago(depth - 1);
	KEEP_FRAME();
}

/* Its locals cover the records that returned_long_ago() left. */
static FRAMED void with_stale_locals(void)
{
	char untouched[512];

	__asm__ volatile("" : : "r"(untouched));
	capture();
	KEEP_FRAME();
}

static FRAMED int compare(const void *a, const void *b)
{
	returned_long_ago(20);
	with_stale_locals();
	KEEP_FRAME();
	return a != b;
}

static FRAMED void search(void)
{
	size_t cnt = 1;

	lfind(stack, stack, &cnt, 1, compare);
	KEEP_FRAME();
}

static FRAMED void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		descend(depth - 1);
	else
		search();
	KEEP_FRAME();
}

static FRAMED void outermost(void)
{
	descend(DEPTH);
	KEEP_FRAME();
}

static FRAMED void enter(void)
{
	whole.stop_fp = (uintptr_t)__builtin_frame_address(0);
	outermost();
	KEEP_FRAME();
}

static int take_stack(void **state)
{
	struct diag d;

	(void)state;
	cache = elf_cache_new();
	if (process_open(getpid(), &self, &d) || modules_open(self, cache, &modules))
		return -1;
	unwinder = unwinder_new(modules);
	enter();
	return 0;
}

static int release(void **state)
{
	(void)state;
	unwinder_free(unwinder);
	modules_free(modules);
	elf_cache_free(cache);
	process_free(self);
	return 0;
}

/* The names, with a run of equal ones given once, and "..." for lost frames. */
static const char *unwind(const struct unwind_input *input, size_t max, size_t *cnt)
{
	static char path[4096];
	char name[64], previous[sizeof(name)] = "";
	size_t used = 0;

	*cnt = unwinder_run(unwinder, input, frames, max);
	for (size_t i = 0; i < *cnt; i++) {
		uint64_t address;
		const struct module *module = modules_at(modules, frames[i].pc - (i > 0), &address);

		if (!module || !module_function_name(module, address, name, sizeof(name)))
			snprintf(name, sizeof(name), "%s", frames[i].pc ? "?" : "...");
		if (!text_equals(name, previous))
			used += (size_t)snprintf(path + used, sizeof(path) - used, " %s", name);
		memcpy(previous, name, sizeof(name));
	}
	return path + 1;
}

#define INNER_PATH "capture with_stale_locals compare lfind search descend"
#define WHOLE_PATH INNER_PATH " outermost enter"
#define WHOLE_CNT (DEPTH + 7)

static void libc_is_crossed(void **state)
{
	size_t cnt;

	(void)state;
	assert_string_equal(unwind(&whole, FRAMES_MAX, &cnt), WHOLE_PATH);
	assert_int_equal(cnt, WHOLE_CNT);
	for (size_t i = 1; i < cnt; i++)
		assert_true(frames[i].sp > frames[i - 1].sp);
}

static void without_a_stop_it_reaches_the_entry_point(void **state)
{
	struct unwind_input input = whole;
	size_t cnt;

	(void)state;
	input.stop_fp = 0;

	const char *path = unwind(&input, FRAMES_MAX, &cnt);

	assert_true(text_starts_with(path, WHOLE_PATH));
	assert_string_equal(strrchr(path, ' '), " _start");
}

/* As for a thread asleep in a system call; each frame in turn is the innermost. */
static void an_unknown_frame_pointer_is_recovered(void **state)
{
	struct native_frame known[FRAMES_MAX];
	size_t known_cnt = unwinder_run(unwinder, &whole, known, FRAMES_MAX);

	(void)state;
	for (size_t first = 0; first < 8; first++) {
		struct unwind_input input = whole;

		input.registers =
			(struct cpu_registers){ .pc = known[first].pc, .sp = known[first].sp };
		assert_int_equal(unwinder_run(unwinder, &input, frames, FRAMES_MAX),
				 known_cnt - first);
		assert_memory_equal(frames, known + first, (known_cnt - first) * sizeof(*frames));
	}
}

static void a_missing_middle_is_marked(void **state)
{
	struct unwind_input input = whole;
	const size_t outer_sz = 512;
	uint64_t outer_start = whole.stop_fp + 16 - outer_sz;
	size_t cnt;

	(void)state;
	input.inner.sz = 2 * KIB;
	assert_string_equal(unwind(&input, FRAMES_MAX, &cnt), INNER_PATH " ...");
	input.outer =
		(struct stack_window){ outer_start, stack + (outer_start - whole.inner.address),
				       outer_sz };
	assert_string_equal(unwind(&input, FRAMES_MAX, &cnt),
			    INNER_PATH " ... descend outermost enter");
}

static void too_many_frames_keep_both_ends(void **state)
{
	size_t cnt;

	(void)state;
	assert_string_equal(unwind(&whole, 7, &cnt),
			    "capture with_stale_locals compare ... descend outermost enter");
	assert_string_equal(unwind(&whole, 1, &cnt), "capture");
}

static void a_damaged_stack_still_ends(void **state)
{
	struct seeded random = { 1 };
	size_t sz = whole.stop_fp + 16 - whole.inner.address;

	(void)state;
	for (int i = 0; i < 300; i++) {
		struct unwind_input input = whole;
		uint8_t *damaged = must_copy(stack, sz);

		seeded_damage(&random, damaged, sz, seeded_below(&random, i % 2 ? 20 : sz));
		input.inner.bytes = damaged;
		input.inner.sz = sz;
		if (i % 3 == 0)
			input.stop_fp = 0;

		size_t cnt = unwinder_run(unwinder, &input, frames, FRAMES_MAX);

		assert_in_range(cnt, 1, FRAMES_MAX);
		for (size_t j = 1; j < cnt; j++)
			assert_true(frames[j].sp >= frames[j - 1].sp);
		free(damaged);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_is_crossed),
		cmocka_unit_test(without_a_stop_it_reaches_the_entry_point),
		cmocka_unit_test(an_unknown_frame_pointer_is_recovered),
		cmocka_unit_test(a_missing_middle_is_marked),
		cmocka_unit_test(too_many_frames_keep_both_ends),
		cmocka_unit_test(a_damaged_stack_still_ends),
	};

	return cmocka_run_group_tests(tests, take_stack, release);
}
