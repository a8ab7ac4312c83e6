/* Two threads of ours pose as musl's: no robust list, and a ring of descriptors on their stacks. */
#include "tests/unit/support/unit.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "userspace/target/thread.h"

enum descriptor_word {
	WORD_SELF = 0,
	WORD_NEXT = 3,
	WORD_TID = 6,
	WORD_CNT
};

struct poser {
	pthread_t thread;
	bool spins;
	volatile uint64_t *_Atomic descriptor;
	atomic_int released;
};

/* ASan would move the descriptor off the stack. */
__attribute__((no_sanitize_address)) static void *pose(void *argument)
{
	struct poser *poser = argument;
	volatile uint64_t descriptor[WORD_CNT] = { [WORD_TID] = (uint64_t)gettid() };

	descriptor[WORD_SELF] = (uintptr_t)descriptor;
	syscall(SYS_set_robust_list, NULL, sizeof(struct robust_list_head));
	poser->descriptor = descriptor;
	while (!poser->released)
		if (!poser->spins)
			syscall(SYS_futex, &poser->released, FUTEX_WAIT, 0, NULL);
	poser->descriptor = NULL;
	return NULL;
}

static pid_t start(struct poser *poser)
{
	assert_int_equal(pthread_create(&poser->thread, NULL, pose, poser), 0);
	while (!poser->descriptor)
		sched_yield();
	return (pid_t)poser->descriptor[WORD_TID];
}

static void release(struct poser *poser)
{
	poser->released = 1;
	syscall(SYS_futex, &poser->released, FUTEX_WAKE, 1);
	pthread_join(poser->thread, NULL);
}

static void a_sleeper_leads_to_a_thread_that_never_sleeps(void **state)
{
	struct poser helper = { .spins = false }, worker = { .spins = true };
	pid_t helper_tid = start(&helper), worker_tid = start(&worker);
	uint64_t expected = (uintptr_t)worker.descriptor;
	struct process *process;
	struct sleeper asleep;
	struct diag d;

	(void)state;
	assert_int_equal(process_open(getpid(), &process, &d), 0);
	while (!sleeper_read(process, helper_tid, &asleep))
		sched_yield();
	helper.descriptor[WORD_NEXT] = (uintptr_t)helper.descriptor;

	uint64_t outside_the_ring = thread_stack_top(process, worker_tid);

	helper.descriptor[WORD_NEXT] = expected;

	uint64_t in_the_ring = thread_stack_top(process, worker_tid);

	release(&worker);
	release(&helper);
	process_free(process);
	assert_int_equal(outside_the_ring, 0);
	assert_int_equal(in_the_ring, expected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sleeper_leads_to_a_thread_that_never_sleeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
