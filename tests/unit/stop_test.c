/* A stop must not show in the result of the system call that it interrupts. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/stacks/image.h"
#include "userspace/target/thread.h"

#define PATIENCE_NS (60 * NS_PER_S)
#define LONG_READ_SZ (32 * MIB)
#define STOP_CNT 3
#define SIGNAL_CNT 50
#define LONG_TIMEOUT_S 600

static struct {
	pid_t pid;
	struct process *process;
	struct capture capture;
	struct thread_image image;
} child;

static void start(int (*work)(int fd), int fd)
{
	static const struct capture_subject no_isolate;
	struct diag d;
	int ready[2];

	assert_int_equal(pipe(ready), 0);
	child.pid = fork();
	if (!child.pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* The tracer is its sibling, which Yama would refuse. */
		prctl(PR_SET_PTRACER, getppid());
		close(ready[1]);
		_exit(work(fd));
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &(char){ 0 }, 1), 0);
	close(ready[0]);
	assert_int_equal(process_open(child.pid, &child.process, &d), 0);
	child.image.process = child.process;
	child.image.subject = &no_isolate;
	child.image.capture = &child.capture;
}

static void stop_once(void)
{
	uint64_t stopped_ns;

	assert_int_equal(stop_and_copy(child.pid, PATIENCE_NS, &child.image, &stopped_ns), 0);
}

static void await_sleep_in(int64_t number)
{
	uint64_t end_ns = clock_now_ns() + PATIENCE_NS;
	struct sleeper sleeper;

	while (!sleeper_read(child.process, child.pid, &sleeper) ||
	       sleeper.syscall_number != number) {
		assert_true(clock_now_ns() < end_ns);
		usleep(1000);
	}
}

static int exit_status(void)
{
	int status;

	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	process_free(child.process);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int read_byte(int fd)
{
	char byte;

	return read(fd, &byte, 1) == 1 ? byte : errno;
}

static void open_sockets(int ends[2], time_t timeout_s)
{
	struct timeval timeout = { .tv_sec = timeout_s };

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)),
			 0);
}

static void finish_read(const int ends[2])
{
	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_int_equal(exit_status(), 'x');
	close(ends[0]);
	close(ends[1]);
}

/* The kernel itself restarts the read only if the socket has no timeout. */
static void a_read_of_a_socket_goes_on(void **state)
{
	(void)state;
	for (time_t timeout_s = 0; timeout_s <= LONG_TIMEOUT_S; timeout_s += LONG_TIMEOUT_S) {
		int ends[2];

		open_sockets(ends, timeout_s);
		start(read_byte, ends[0]);
		for (int i = 0; i < STOP_CNT; i++) {
			await_sleep_in(SYS_read);
			stop_once();
			assert_int_equal(child.capture.call.number, SYS_read);
			assert_int_equal(child.capture.call.arguments[0], ends[0]);
		}
		finish_read(ends);
	}
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

static int read_through_signals(int fd)
{
	int result;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
	do
		result = read_byte(fd);
	while (result == EINTR);
	return result;
}

/* The stop comes before, within or after the handler, as it happens. */
static void a_signal_does_not_change_what_is_read(void **state)
{
	int ends[2];

	(void)state;
	open_sockets(ends, LONG_TIMEOUT_S);
	start(read_through_signals, ends[0]);
	for (int i = 0; i < SIGNAL_CNT; i++) {
		await_sleep_in(SYS_read);
		kill(child.pid, SIGUSR1);
		stop_once();
	}
	finish_read(ends);
}

static volatile bool *may_end;

static int read_until_told(int fd)
{
	void *bytes = must_calloc(LONG_READ_SZ, 1);
	bool is_whole = true;

	while (is_whole && !*may_end)
		is_whole = read(fd, bytes, LONG_READ_SZ) == LONG_READ_SZ;
	free(bytes);
	return !is_whole;
}

static void a_long_read_of_a_device_is_whole(void **state)
{
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	uint64_t end_ns = clock_now_ns() + PATIENCE_NS;

	(void)state;
	may_end = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	start(read_until_told, fd);
	do {
		usleep(1000);
		stop_once();
	} while (!child.image.repeated_at_bytes && clock_now_ns() < end_ns);
	*may_end = true;
	assert_int_equal(exit_status(), 0);
	assert_true(child.image.repeated_at_bytes);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_read_of_a_socket_goes_on),
		cmocka_unit_test(a_signal_does_not_change_what_is_read),
		cmocka_unit_test(a_long_read_of_a_device_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
