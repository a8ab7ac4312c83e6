#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/ptrace/tick.h"

#define PATIENCE_NS (10 * NS_PER_S)

/* It counts this thread's time, which passes from one read to the next. */
static bool is_counting(int perf_fd)
{
	uint64_t counts[2];

	for (int i = 0; i < 2; i++)
		assert_int_equal(read(perf_fd, &counts[i], sizeof(counts[i])), sizeof(counts[i]));
	return counts[1] > counts[0];
}

static void a_suspended_owner_leaves_no_event_running(void **state)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(clock),
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .disabled = 1,
					 .exclude_kernel = 1 };
	int perf_fd = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0), status;

	(void)state;
	if (perf_fd < 0) {
		print_message("perf_event_open is refused here\n");
		skip();
	}
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	pid_t owner = fork();

	if (!owner) {
		if (tick_guard_enable(tick_guard_start(perf_fd)))
			raise(SIGSTOP);
		_exit(1);
	}
	assert_int_equal(waitpid(owner, &status, WUNTRACED), owner);
	assert_true(WIFSTOPPED(status));

	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

	while (is_counting(perf_fd) && clock_now_ns() < deadline_ns)
		poll(NULL, 0, 5);
	kill(owner, SIGKILL);
	assert_int_equal(waitpid(owner, NULL, 0), owner);
	assert_true(clock_now_ns() < deadline_ns);
	/* The guard, now our child, ends by itself. */
	assert_true(waitpid(-1, &status, __WALL) > 0);
	assert_int_equal(status, 0);
	close(perf_fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_suspended_owner_leaves_no_event_running),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
