#include "userspace/capture/startup_tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process/process.h"

#define ANSWER_PATIENCE_MS 5000
#define FOLLOWING \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define LOOPSCOPE_FD STDIN_FILENO

struct startup_tracer {
	pid_t pid;
	int fd;
};

struct tracer_answer {
	pid_t pid;
	enum startup_tracer_verdict verdict;
};

/* The state of the startup tracer's own process. */
struct tracees {
	pid_list stepped; /* these stop at each system call */
	size_t held_cnt;
};

static long trace(enum __ptrace_request request, pid_t pid, long value)
{
	return ptrace(request, pid, NULL, (void *)value);
}

static void resume(const struct tracees *tracees, pid_t pid, int signal_number)
{
	trace(pid_list_has(&tracees->stepped, pid) ? PTRACE_SYSCALL : PTRACE_CONT, pid,
	      signal_number);
}

static void hold(struct tracees *tracees, pid_t pid)
{
	pid_list_remove(&tracees->stepped, pid);
	if (send(LOOPSCOPE_FD, &pid, sizeof(pid), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		tracees->held_cnt++;
	else
		resume(tracees, pid, 0);
}

/* Node 18 to 26 make one of these calls first on the way to the entry script: file, -e or stdin. */
static bool looks_for_file(pid_t pid)
{
	struct __ptrace_syscall_info call = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, pid, (void *)sizeof(call), &call);
	return call.op == PTRACE_SYSCALL_INFO_ENTRY &&
	       (call.entry.nr == SYS_statx || call.entry.nr == SYS_getcwd);
}

static bool is_main_thread(pid_t tid)
{
	return !tgkill(tid, tid, 0) || errno != ESRCH;
}

static void take_stop(struct tracees *tracees, pid_t pid, int signal_number, int event)
{
	if (event == PTRACE_EVENT_EXEC) {
		pid_list_remove(&tracees->stepped, pid);
		trace(PTRACE_SETOPTIONS, pid, FOLLOWING | PTRACE_O_TRACECLONE);
	} else if (event == PTRACE_EVENT_CLONE) {
		trace(PTRACE_SETOPTIONS, pid, FOLLOWING);
	}
	if (event == PTRACE_EVENT_CLONE || (!event && looks_for_file(pid)))
		hold(tracees, pid);
	else if (event == PTRACE_EVENT_STOP && !is_main_thread(pid))
		trace(PTRACE_DETACH, pid, 0);
	else if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
		trace(PTRACE_LISTEN, pid, 0); /* job control has stopped it */
	else
		resume(tracees, pid, 0);
}

/* Returns whether anything is still traced. */
static bool take_news(struct tracees *tracees)
{
	const int any_change = WEXITED | WSTOPPED | WNOHANG | __WALL;

	for (;;) {
		siginfo_t news = { 0 }, same;

		if (waitid(P_ALL, 0, &news, any_change | WNOWAIT))
			return false;
		if (!news.si_pid)
			return true;

		int signal_number = news.si_status & 0xff, event = news.si_status >> 8;
		bool is_stop = news.si_code == CLD_TRAPPED;

		/* A signal left with the kernel arrives even if the startup tracer dies now. */
		if (is_stop && !event && signal_number != SYSTEM_CALL_STOP) {
			resume(tracees, news.si_pid, signal_number);
			continue;
		}
		waitid(P_PID, (id_t)news.si_pid, &same, any_change);
		if (is_stop)
			take_stop(tracees, news.si_pid, signal_number, event);
		else
			pid_list_remove(&tracees->stepped, news.si_pid);
	}
}

/* Returns whether loopscope is still there. */
static bool take_answer(struct tracees *tracees)
{
	struct tracer_answer answer;

	if (recv(LOOPSCOPE_FD, &answer, sizeof(answer), 0) <= 0)
		return false;
	tracees->held_cnt--;
	if (answer.verdict == STARTUP_TRACER_HOLD_LATER)
		*array_push(&tracees->stepped) = answer.pid;
	if (answer.verdict == STARTUP_TRACER_LET_GO)
		trace(PTRACE_DETACH, answer.pid, 0);
	else
		resume(tracees, answer.pid, 0);
	return true;
}

static void serve(pid_t root, int fd)
{
	struct tracees tracees = { 0 };
	struct signalfd_siginfo unused;
	sigset_t child;

	/* Ctrl-Z must not suspend the startup tracer. */
	setsid();
	prctl(PR_SET_NAME, "loopscope-usher");
	dup2(fd, LOOPSCOPE_FD);
	closefrom(LOOPSCOPE_FD + 1);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_SETMASK, &child, NULL);

	struct pollfd inputs[] = { { LOOPSCOPE_FD, POLLIN, 0 },
				   { signalfd(-1, &child, 0), POLLIN, 0 } };
	int failure = inputs[1].fd < 0 || trace(PTRACE_SEIZE, root, FOLLOWING) ? errno : 0;

	send(LOOPSCOPE_FD, &failure, sizeof(failure), MSG_NOSIGNAL);
	while (!failure && take_news(&tracees) &&
	       poll(inputs, ARRAY_SIZE(inputs), tracees.held_cnt ? ANSWER_PATIENCE_MS : -1) > 0) {
		if (inputs[0].revents && !take_answer(&tracees))
			break;
		if (inputs[1].revents && read(inputs[1].fd, &unused, sizeof(unused)) < 0)
			break;
	}
}

int startup_tracer_start(pid_t root, struct startup_tracer **out, struct diag *d)
{
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	int failure = pid < 0 ? errno : ESRCH;

	if (!pid) {
		serve(root, ends[1]);
		_exit(EXIT_SUCCESS);
	}

	struct startup_tracer *startup_tracer = must_new(struct startup_tracer, pid, ends[0]);

	file_close(ends[1]);
	if (pid > 0)
		recv(startup_tracer->fd, &failure, sizeof(failure), 0);
	if (failure) {
		startup_tracer_free(startup_tracer);
		return diag_fail(d, -failure,
				 "cannot hold the program before its first line: %s, so its first "
				 "0.3 s may be missed; allow ptrace, and use no debugger on it",
				 strerror(failure));
	}
	*out = startup_tracer;
	return 0;
}

void startup_tracer_free(struct startup_tracer *startup_tracer)
{
	if (!startup_tracer)
		return;
	file_close(startup_tracer->fd);
	if (startup_tracer->pid > 0) {
		kill(startup_tracer->pid, SIGKILL);
		waitpid(startup_tracer->pid, NULL, 0);
	}
	free(startup_tracer);
}

int startup_tracer_fd(const struct startup_tracer *startup_tracer)
{
	return startup_tracer->fd;
}

pid_t startup_tracer_next_held(struct startup_tracer *startup_tracer)
{
	struct pollfd news = { startup_tracer->fd, POLLIN, 0 };
	pid_t pid = 0;

	if (poll(&news, 1, 0) <= 0)
		return 0;
	/* Once the startup tracer has ended, its unread messages name no held process. */
	if (news.revents != POLLIN || recv(startup_tracer->fd, &pid, sizeof(pid), 0) <= 0) {
		close(startup_tracer->fd);
		startup_tracer->fd = -1;
	}
	return pid;
}

void startup_tracer_answer(const struct startup_tracer *startup_tracer, pid_t pid,
			   enum startup_tracer_verdict verdict)
{
	send(startup_tracer->fd, &(struct tracer_answer){ pid, verdict },
	     sizeof(struct tracer_answer), MSG_NOSIGNAL);
}
