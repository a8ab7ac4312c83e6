#include "userspace/target/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"

struct launch {
	const char *name;
	pid_t pid;
	int gate_fd; /* out goes the order to run; back comes a failure, or the exec closes it */
	bool diverts_output, was_run;
};

static const char *remedy_for(const char *program, bool is_under_sudo)
{
	if (program[strcspn(program, "=/ ")] == '=')
		return "no shell reads it, so set variables with env, as in `-- env PORT=1 node "
		       "app.js`";
	if (strchr(program, ' ') && access(program, F_OK))
		return "no shell reads it, so leave out the quotes, or use `-- sh -c '...'`";
	if (text_names_script(program))
		return "put node before a script, as in `-- node app.js`";
	if (is_under_sudo && !strchr(program, '/'))
		return "sudo has its own PATH, so give the full path, or use "
		       "`sudo env PATH=\"$PATH\" loopscope`";
	return "check its name and its rights";
}

static void run_program(char *const *argv, struct diag *d)
{
	bool is_under_sudo = getenv("SUDO_UID");

	if (invoker_become(d))
		return;
	execvp(argv[0], argv);

	int err = -errno;

	diag_fail(d, err, "cannot run '%.100s': %s; %s", argv[0], strerror(-err),
		  remedy_for(argv[0], is_under_sudo));
}

static __attribute__((noreturn)) void wait_at_gate(char *const *argv, int gate_fd)
{
	bool diverts_output = false;
	struct diag failure;

	/* Yama lets only an ancestor trace, and loopscope's tracers are siblings. */
	prctl(PR_SET_PTRACER, (long)getppid());
	if (send(gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    recv(gate_fd, &diverts_output, sizeof(diverts_output), 0) <= 0)
		_exit(EXIT_FAILURE);
	if (!getuid())
		prctl(PR_SET_PTRACER, 0L); /* root needs no leave to come back */
	if (diverts_output)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	run_program(argv, &failure);
	send(gate_fd, failure.message, strlen(failure.message) + 1, MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

int launch_prepare(char *const *argv, struct launch **out, struct diag *d)
{
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	char ready;

	if (!pid) {
		close(ends[0]);
		wait_at_gate(argv, ends[1]);
	}
	file_close(ends[1]);
	if (pid < 0) {
		file_close(ends[0]);
		return diag_fail(d, -errno,
				 "cannot start a process: %s; raise the limits on processes and "
				 "open files",
				 strerror(errno));
	}
	/* If it was inherited as ignored, the kernel would throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);
	recv(ends[0], &ready, sizeof(ready), 0);
	*out = must_new(struct launch, .name = argv[0], .pid = pid, .gate_fd = ends[0]);
	return 0;
}

void launch_free(struct launch *launch)
{
	if (!launch)
		return;
	shutdown(launch->gate_fd, SHUT_RDWR);
	close(launch->gate_fd);
	if (!launch->was_run)
		waitpid(launch->pid, NULL, 0);
	free(launch);
}

pid_t launch_pid(const struct launch *launch)
{
	return launch->pid;
}

const char *launch_name(const struct launch *launch)
{
	return launch->name;
}

void launch_divert_output(struct launch *launch)
{
	launch->diverts_output = true;
}

int launch_run(struct launch *launch, struct diag *d)
{
	if (send(launch->gate_fd, &launch->diverts_output, sizeof(bool), MSG_NOSIGNAL) < 0)
		return diag_fail(d, -ESRCH, "'%.100s' was ended before it could start",
				 launch->name);
	if (recv(launch->gate_fd, d->message, sizeof(d->message), 0) > 0)
		return -ENOEXEC;
	launch->was_run = true;
	return 0;
}

bool launch_was_run(const struct launch *launch)
{
	return launch->was_run;
}
