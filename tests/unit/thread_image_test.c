/* The walk of a copied stack, whose thread has run on since. The stack is an array of our own. */
#include <string.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"
#include "userspace/capture/stacks/image.h"

#define STACK_PAGE_SZ (4 * KIB)
#define SAMPLED_BYTE 0x11
#define LATER_BYTE 0x22

/* A tick copies from the stack pointer up, and a stop from `copied_below_sz` under it. */
static void assert_window_is_as_sampled(size_t sp_offset, size_t copied_below_sz)
{
	static _Alignas(STACK_PAGE_SZ) uint8_t stack[3 * STACK_PAGE_SZ];
	static struct capture capture;
	static struct thread_image image;
	struct capture_subject subject = { .stack_top = (uintptr_t)stack + sizeof(stack) };
	struct process *self;
	struct diag d;

	assert_int_equal(process_open(getpid(), &self, &d), 0);
	memset(stack, LATER_BYTE, sizeof(stack));
	capture.registers.sp = (uintptr_t)stack + STACK_PAGE_SZ + sp_offset;
	image = (struct thread_image){ self, &subject, .capture = &capture };
	image.stack_address = capture.registers.sp - copied_below_sz;
	image.stack_sz = subject.stack_top - image.stack_address;
	memset(image.stack, SAMPLED_BYTE, image.stack_sz);
	image_walk(&image);
	process_free(self);

	assert_int_equal(capture.inner.address, image.stack_address);
	assert_int_equal(capture.inner.sz, image.stack_sz);
	assert_memory_equal(capture.payload + capture.inner.offset, image.stack, image.stack_sz);
}

static void holds_nothing_from_after_the_sample(void **state)
{
	(void)state;
	for (size_t sp_offset = 0; sp_offset < STACK_PAGE_SZ; sp_offset += sizeof(uint64_t)) {
		assert_window_is_as_sampled(sp_offset, 0);
		assert_window_is_as_sampled(sp_offset, 128);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(holds_nothing_from_after_the_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
