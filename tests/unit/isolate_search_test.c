/* The search of a stack for its Isolate, on made-up memory in this very process. */
#include <unistd.h>

#include "symbols/v8/v8.h"
#include "tests/unit/support/unit.h"

/* A stack limit lies far from its Isolate. */
static struct {
	uint64_t isolate[6], list[6];
	uint8_t gap[256 * KIB];
	uint64_t stack[512];
} memory;

static void an_empty_list_is_not_taken_for_the_isolate(void **state)
{
	const uint64_t low = (uintptr_t)memory.stack;
	struct process *self;
	struct diag d;

	(void)state;
	memory.isolate[1] = memory.stack[100] = (uintptr_t)memory.isolate;
	memory.list[0] = memory.list[1] = memory.stack[500] = (uintptr_t)memory.list;
	memory.isolate[2] = memory.list[2] = low;
	assert_int_equal(process_open(getpid(), &self, &d), 0);
	assert_int_equal(
		v8_find_isolate(self, (struct v8_stack){ low, low + sizeof(memory.stack), false }),
		(uintptr_t)memory.isolate);
	process_free(self);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_list_is_not_taken_for_the_isolate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
