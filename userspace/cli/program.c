#include "userspace/cli/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/stops.h"

/* A program that is on its way out is not said to run on. */
#define QUIET_WAIT_MS 500

static struct launch *launch; /* NULL if there is no program */
static bool was_asked_to_stop;

/* Node makes a pipe non-blocking for all who share the open file, and a report would be cut. */
static void reopen_if_pipe(int fd, const char *path)
{
	struct stat status;
	int own = !fstat(fd, &status) && S_ISFIFO(status.st_mode)
			  ? open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC)
			  : -1;

	if (own >= 0 && !fcntl(own, F_SETFL, 0))
		dup2(own, fd);
	file_close(own);
}

int program_take(int *argc, char **argv, struct diag *d)
{
	int dashes = 1;

	while (dashes < *argc && !text_equals(argv[dashes], "--"))
		dashes++;

	char **words = argv + dashes + 1;

	/* Pids may follow the dashes too. */
	if (dashes + 1 >= *argc || !words[0][strspn(words[0], "0123456789")])
		return 0;
	*argc = dashes;

	int err = launch_prepare(words, &launch, d);

	reopen_if_pipe(STDOUT_FILENO, "/proc/self/fd/1");
	reopen_if_pipe(STDERR_FILENO, "/proc/self/fd/2");
	return err;
}

int program_aim_at(struct live_options *options, bool json, struct diag *d)
{
	if (!launch)
		return 0;
	if (options->pids.cnt)
		return diag_fail(d, -EINVAL,
				 "both a pid and a program to start were given; give one of them");
	if (json)
		launch_divert_output(launch);
	*array_push(&options->pids) = launch_pid(launch);
	options->children = true;
	options->launch = launch;
	return 0;
}

void program_pass_signals(int stop_fd)
{
	struct signalfd_siginfo received;

	while (launch && read(stop_fd, &received, sizeof(received)) > 0) {
		was_asked_to_stop = true;
		/* A terminal sends its signals to the program as well. */
		if (received.ssi_code != SI_KERNEL)
			kill(launch_pid(launch), (int)received.ssi_signo);
	}
}

int program_check_report(const struct report *report, struct diag *d)
{
	if (!launch || report->targets.cnt)
		return 0;
	return diag_fail(d, -ENOEXEC,
			 "'%.100s' ran no script under Node.js while it was watched; give node and "
			 "a script, or a command that starts them",
			 launch_name(launch));
}

/* Returns its status, as waitpid() has it. */
static int await_end(void)
{
	struct pollfd inputs[] = { { pidfd_open(launch_pid(launch), 0), POLLIN, 0 },
				   { stops_hold(), POLLIN, 0 } };
	int end = 0;

	/* The reader of the report need not wait for the program. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!poll(inputs, ARRAY_SIZE(inputs), QUIET_WAIT_MS))
		fprintf(stderr, "loopscope: waiting for process %d, which runs on unwatched\n",
			launch_pid(launch));
	while (inputs[0].fd >= 0 && !inputs[0].revents && poll(inputs, ARRAY_SIZE(inputs), -1) > 0)
		program_pass_signals(inputs[1].fd);
	stops_release(inputs[1].fd);
	file_close(inputs[0].fd);
	waitpid(launch_pid(launch), &end, 0);
	return end;
}

/* Returns whether it failed. */
static bool tell_of_end(int end)
{
	if (!end || was_asked_to_stop)
		return false;
	if (WIFEXITED(end))
		fprintf(stderr, "loopscope: the program exited with status %d\n", WEXITSTATUS(end));
	else
		fprintf(stderr, "loopscope: the program was ended by signal %d (%s)\n",
			WTERMSIG(end), strsignal(WTERMSIG(end)));
	return true;
}

int program_finish(int status)
{
	if (launch && launch_was_run(launch)) {
		bool failed = tell_of_end(await_end());

		if (status == EXIT_DONE || status == EXIT_TARGET_GONE)
			status = failed ? EXIT_TARGET_GONE : EXIT_DONE;
	}
	launch_free(launch);
	return status;
}
