/* What a thread notices of being stopped again and again: nothing. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/stacks/image.h"
#include "userspace/capture/stacks/snapshot.h"

#define STOP_CNT 100
#define SIGNAL_CNT 5000

/* Shared with the child. */
static volatile struct {
	uint64_t round_cnt, fault_cnt, signal_cnt;
} * tally;

static const struct capture_subject no_subject;
static struct capture capture;
static repeated_reads repeated;
static struct process *child;
static struct diag why;

static void count_signal(int signal)
{
	(void)signal;
	tally->signal_cnt++;
}

static bool spin(void)
{
	return true;
}

static bool sleep_for_good(void)
{
	return !pause();
}

static bool time_out_on_socket(void)
{
	static int pair[2];
	char byte;

	if (!pair[1] && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_usec = 1000 },
			   sizeof(struct timeval));
	return read(pair[0], &byte, 1) < 0 && errno == EAGAIN;
}

static bool read_random_bytes(void)
{
	static char bytes[MIB];
	static int fd;

	if (!fd)
		fd = open("/dev/urandom", O_RDONLY);
	return read(fd, bytes, sizeof(bytes)) == sizeof(bytes);
}

/* If these hang, the program's time limit ends them. */
static void await_round(void)
{
	for (uint64_t cnt = tally->round_cnt; tally->round_cnt < cnt + 2;)
		usleep(100);
}

static void await_state(char state)
{
	for (struct task_stat stat;
	     task_stat_read(process_proc_fd(child), "stat", &stat) && stat.state != state;)
		usleep(100);
}

static pid_t start_child(bool (*work)(void))
{
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	signal(SIGRTMIN, count_signal);

	pid_t pid = fork();

	if (!pid)
		for (prctl(PR_SET_PDEATHSIG, SIGKILL);; tally->round_cnt++)
			tally->fault_cnt += !work();
	assert_int_equal(process_open(pid, &child, &why), 0);
	return pid;
}

static int end_child(void **state)
{
	(void)state;
	kill(process_pid(child), SIGKILL);
	waitpid(process_pid(child), NULL, 0);
	process_free(child);
	array_free(&repeated);
	return 0;
}

/* Whatever it is doing, as when it falls asleep just after it was seen running. */
static void stop_child(void)
{
	struct thread_image image = { child, &no_subject, .capture = &capture };
	uint64_t stopped_ns;

	assert_int_equal(stop_and_copy(process_pid(child), 30 * NS_PER_S, &image, &stopped_ns), 0);
}

static void assert_undisturbed(bool (*work)(void))
{
	start_child(work);
	for (int i = 0; i < STOP_CNT; i++) {
		await_round();
		stop_child();
	}
	await_round();
	assert_int_equal(tally->fault_cnt, 0);
}

static void a_timed_read_is_not_interrupted(void **state)
{
	(void)state;
	assert_undisturbed(time_out_on_socket);
}

static void a_long_read_is_not_cut_short(void **state)
{
	(void)state;
	assert_undisturbed(read_random_bytes);
}

static void a_read_begins_again_only_once(void **state)
{
	pid_t pid = start_child(read_random_bytes);
	uint64_t restart_cnt = 0, stopped_ns;

	(void)state;
	while (restart_cnt < 20) {
		if (snapshot_thread(child, pid, &no_subject, &repeated, &capture, NULL, &stopped_ns,
				    &why))
			continue;
		restart_cnt += stopped_ns && repeated.cnt;
		assert_true(restart_cnt <= tally->round_cnt + 1);
		if (repeated.cnt)
			assert_int_equal(capture.call.number, SYS_read);
	}
	assert_int_equal(tally->fault_cnt, 0);
}

static void every_signal_arrives(void **state)
{
	pid_t pid = start_child(spin), sender = fork();
	uint64_t sent_cnt = 0;

	(void)state;
	if (!sender) {
		for (; sent_cnt < SIGNAL_CNT; usleep(10))
			sent_cnt += !sigqueue(pid, SIGRTMIN, (union sigval){ 0 });
		_exit(0);
	}
	while (!waitpid(sender, NULL, WNOHANG))
		stop_child();
	await_round();
	assert_int_equal(tally->signal_cnt, SIGNAL_CNT);
}

static void a_sleeper_is_left_asleep(void **state)
{
	pid_t pid = start_child(sleep_for_good);
	uint64_t stopped_ns;

	(void)state;
	do
		await_state('S');
	while (snapshot_thread(child, pid, &no_subject, &repeated, &capture, NULL, &stopped_ns,
			       &why) ||
	       capture.call.number != SYS_pause);
	assert_int_equal(stopped_ns, 0);
}

static void a_stopped_process_stays_stopped(void **state)
{
	pid_t pid = start_child(spin);

	(void)state;
	kill(pid, SIGSTOP);
	await_state('T');

	uint64_t round_cnt = tally->round_cnt;

	for (int i = 0; i < STOP_CNT; i++)
		stop_child();
	await_state('T');
	assert_int_equal(tally->round_cnt, round_cnt);
	kill(pid, SIGCONT);
	await_round();
}

static void a_debugger_is_named(void **state)
{
	pid_t pid = start_child(spin);
	char expected[32];

	(void)state;
	assert_int_equal(ptrace(PTRACE_SEIZE, pid, NULL, NULL), 0);
	assert_int_equal(snapshot_thread(child, pid, &no_subject, &repeated, &capture, NULL,
					 &(uint64_t){ 0 }, &why),
			 -EBUSY);
	snprintf(expected, sizeof(expected), "pid %d;", getpid());
	assert_non_null(strstr(why.message, expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_timed_read_is_not_interrupted, end_child),
		cmocka_unit_test_teardown(a_long_read_is_not_cut_short, end_child),
		cmocka_unit_test_teardown(a_read_begins_again_only_once, end_child),
		cmocka_unit_test_teardown(every_signal_arrives, end_child),
		cmocka_unit_test_teardown(a_sleeper_is_left_asleep, end_child),
		cmocka_unit_test_teardown(a_stopped_process_stays_stopped, end_child),
		cmocka_unit_test_teardown(a_debugger_is_named, end_child),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
