/* A zombie's status comes from /proc alone, as on kernels whose pidfds tell nothing. */
#include "core/event.h"
#include "core/process/process.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"

static void expect_exit(enum exit_reason reason, uint32_t number)
{
	struct process *process;
	siginfo_t end;
	int gate[2];
	char byte;

	assert_int_equal(pipe(gate), 0);

	pid_t pid = fork();

	close(gate[pid ? 0 : 1]);
	if (!pid) {
		if (!read(gate[0], &byte, 1) && reason == EXIT_REASON_SIGNAL)
			raise((int)number);
		_exit((int)number);
	}
	assert_int_equal(process_open(pid, &process, &(struct diag){ 0 }), 0);
	assert_int_equal(process_exit_read(process).reason, EXIT_REASON_UNKNOWN);
	close(gate[1]);
	assert_int_equal(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);

	struct exit_event exit = process_exit_read(process);

	waitpid(pid, NULL, 0);
	process_free(process);
	assert_int_equal(exit.reason, reason);
	assert_int_equal(exit.number, number);
}

static void a_zombie_tells_how_it_ended(void **state)
{
	(void)state;
	expect_exit(EXIT_REASON_CODE, 0);
	expect_exit(EXIT_REASON_CODE, 7);
	expect_exit(EXIT_REASON_SIGNAL, SIGKILL);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_zombie_tells_how_it_ended) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
