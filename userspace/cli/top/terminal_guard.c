#include "userspace/cli/top/terminal_guard.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/top/terminfo.h"

#define PATIENCE_NS (200 * NS_PER_MS)

struct terminal_guard {
	pid_t pid;
	int fd;
};

struct guard_order {
	bool is_armed;
	struct termios shell_modes, own_modes;
};

static void restore(const struct guard_order *order)
{
	struct termios now;

	/* The shell may have been quicker, and have set modes for its own prompt. */
	if (!tcgetattr(STDOUT_FILENO, &now) && now.c_lflag == order->own_modes.c_lflag &&
	    now.c_iflag == order->own_modes.c_iflag && now.c_oflag == order->own_modes.c_oflag)
		tcsetattr(STDOUT_FILENO, TCSANOW, &order->shell_modes);
	terminfo_put_reset();
}

static void __attribute__((noreturn)) stand_guard(int fd)
{
	struct guard_order order = { 0 }, next;
	sigset_t all;

	/* Ctrl-C, Ctrl-\ and Ctrl-Z go to the whole process group. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	privileges_keep(0);
	dup2(fd, STDIN_FILENO);
	closefrom(STDERR_FILENO);
	while (read(STDIN_FILENO, &next, sizeof(next)) == sizeof(next))
		order = next;
	if (order.is_armed)
		restore(&order);
	_exit(0);
}

struct terminal_guard *terminal_guard_start(void)
{
	int fds[2];

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !terminfo_load() ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
		return NULL;

	pid_t pid = fork();

	if (!pid)
		stand_guard(fds[1]);
	close(fds[1]);
	terminfo_release();
	/* Without the process, only the exits that need it are lost. */
	return must_new(struct terminal_guard, .pid = pid, .fd = fds[0]);
}

static void send_order(const struct terminal_guard *guard, const struct guard_order *order)
{
	send(guard->fd, order, sizeof(*order), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void terminal_guard_arm(struct terminal_guard *guard, const struct termios *shell_modes,
			const struct termios *own_modes)
{
	send_order(guard, &(struct guard_order){ true, *shell_modes, *own_modes });
}

void terminal_guard_disarm(struct terminal_guard *guard)
{
	send_order(guard, &(struct guard_order){ 0 });
}

void terminal_guard_stop(struct terminal_guard *guard)
{
	shutdown(guard->fd, SHUT_WR);
	if (file_await(guard->fd, POLLIN, clock_now_ns() + PATIENCE_NS) && guard->pid > 0)
		waitpid(guard->pid, NULL, 0);
}

void terminal_guard_free(struct terminal_guard *guard)
{
	close(guard->fd);
	free(guard);
}
