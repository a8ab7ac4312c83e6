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
#include "core/process/process.h"
#include "core/text.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/target/tree.h"

/* A program that is on its way out is not said to run on. */
#define QUIET_WAIT_MS 500
/* From the SIGTERM of --stop to its SIGKILL. */
#define STOP_PATIENCE_S 10
/* What timeout(1) exits with when the time is up. */
#define TIMED_OUT_STATUS 124

static struct launch *launch; /* NULL if there is no program */
static bool was_asked_to_stop, stops_at_end;

static int take_stop(void *settings, int option, const char *value, struct diag *d)
{
	(void)settings, (void)option, (void)value;
	stops_at_end = true;
	return launch ? 0
		      : diag_fail(d, -EINVAL,
				  "--stop ends only a program that loopscope has started; give one "
				  "after --, or leave out --stop");
}

const struct option_group program_option = {
	(const struct option[]){ { "stop", no_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --stop              end the PROGRAM with SIGTERM when the run ends, as after -d\n",
	take_stop,
};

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

int program_dashes(int argc, char *const *argv)
{
	int dashes = 1;

	while (dashes < argc && !text_equals(argv[dashes], "--"))
		dashes++;
	/* Pids may follow the dashes too. */
	if (dashes + 1 >= argc || !argv[dashes + 1][strspn(argv[dashes + 1], "0123456789")])
		return 0;
	return dashes;
}

static bool is_program(const char *word)
{
	char *folders = must_strdup(getenv("PATH") ?: ""), *rest = folders;
	/* These may be missing from sudo's PATH. */
	bool found = text_equals(word, "node") || text_equals(word, "npm");

	for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
		char *path =
			strchr(word, '/') ? must_strdup(word) : must_format("%s/%s", folder, word);
		struct stat status;

		found = !stat(path, &status) && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
		free(path);
	}
	free(folders);
	return found;
}

int program_refuse_bare(const char *command, int cnt, char *const *words, struct diag *d)
{
	char line[200] = "";

	if (cnt < 1 || *words[0] == '-' || !(text_names_script(words[0]) || is_program(words[0])))
		return 0;
	for (int i = 0; i < cnt; i++)
		snprintf(line + strlen(line), sizeof(line) - strlen(line), " %s", words[i]);
	return diag_fail(d, -EINVAL,
			 "'%.60s' is neither a pid nor a command; to start and watch it, use "
			 "`loopscope %s--%s%s`",
			 words[0], command, text_names_script(words[0]) ? " node" : "", line);
}

int program_take(int *argc, char **argv, struct diag *d)
{
	int dashes = program_dashes(*argc, argv);

	if (!dashes)
		return 0;
	*argc = dashes;

	int err = launch_prepare(argv + dashes + 1, &launch, d);

	reopen_if_pipe(STDOUT_FILENO, "/proc/self/fd/1");
	reopen_if_pipe(STDERR_FILENO, "/proc/self/fd/2");
	return err;
}

int program_aim_at(struct live_options *options, bool diverts_output, struct diag *d)
{
	if (!launch)
		return 0;
	if (options->pids.cnt)
		return diag_fail(d, -EINVAL,
				 "both a pid and a program to start were given; give one of them");
	if (process_check_proc(d))
		return -ENOENT;
	if (diverts_output)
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

/* The program and all under it, since a shell that is stopped leaves its server running. */
static poll_list open_tree(void)
{
	pid_list pids = { 0 };
	poll_list ends = { 0 };

	*array_push(&pids) = launch_pid(launch);
	tree_descendants(launch_pid(launch), &pids);
	array_for_each(pid, &pids) {
		int fd = pidfd_open(*pid, 0);
		struct task_stat stat;

		/* The pid may have gone to another process since it was listed. */
		if (fd >= 0 && (pid == pids.items ||
				(tree_read_stat(*pid, &stat) && pid_list_has(&pids, stat.parent))))
			poll_list_add(&ends, fd);
		else
			file_close(fd);
	}
	array_free(&pids);
	return ends;
}

static void stop_tree(void)
{
	uint64_t deadline_ns = clock_now_ns() + STOP_PATIENCE_S * NS_PER_S;
	poll_list ends = open_tree();
	size_t killed_cnt = 0;

	array_for_each(end, &ends)
		if (!was_asked_to_stop || end != ends.items)
			pidfd_send_signal(end->fd, SIGTERM, NULL, 0);
	was_asked_to_stop = true;
	array_for_each(end, &ends) {
		if (!poll(end, 1, (int)(saturating_sub(deadline_ns, clock_now_ns()) / NS_PER_MS)))
			killed_cnt += !pidfd_send_signal(end->fd, SIGKILL, NULL, 0);
		file_close(end->fd);
	}
	if (killed_cnt)
		fprintf(stderr,
			"loopscope: the program had not ended %d s after SIGTERM, and was killed\n",
			STOP_PATIENCE_S);
	array_free(&ends);
}

/* Returns its status, as waitpid() has it. */
static int await_end(void)
{
	struct pollfd inputs[] = { { pidfd_open(launch_pid(launch), 0), POLLIN, 0 },
				   { stops_hold(), POLLIN, 0 } };
	int end = 0;

	/* The reader of the report need not wait for the program. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	/* One that has ended by itself keeps its own status. */
	if (stops_at_end && !poll(inputs, 1, 0))
		stop_tree();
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

/* Returns whether it failed, and then how. */
static bool word_end(int end, struct diag *d)
{
	if (!end || was_asked_to_stop)
		return false;
	if (WIFEXITED(end))
		diag_fail(d, 0, "exited with status %d", WEXITSTATUS(end));
	else
		diag_fail(d, 0, "was ended by signal %d (%s)", WTERMSIG(end),
			  strsignal(WTERMSIG(end)));
	return true;
}

bool program_has_failed(struct diag *lead)
{
	siginfo_t end = { 0 };
	struct diag how;

	if (!launch || waitid(P_PID, (id_t)launch_pid(launch), &end, WEXITED | WNOHANG | WNOWAIT) ||
	    !word_end(end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status,
		      &how))
		return false;
	diag_fail(lead, 0, "The program %s. This is its event loop until then:", how.message);
	return true;
}

void program_lead_report(void)
{
	struct diag lead;

	if (program_has_failed(&lead))
		printf("FAILED  %s\n\n", lead.message);
}

int program_finish(int status)
{
	if (launch && launch_was_run(launch)) {
		struct diag how;
		int end = await_end();
		bool failed = word_end(end, &how);

		if (failed)
			print_notice("the program ", how.message);
		if (failed && end == W_EXITCODE(TIMED_OUT_STATUS, 0) &&
		    text_equals(text_basename(launch_name(launch)), "timeout"))
			print_notice("", "that is how timeout ends when the time is up; to run a "
					 "server for a while, use `-d TIME --stop` in its place");
		if (status == EXIT_DONE || status == EXIT_TARGET_GONE)
			status = failed ? EXIT_TARGET_GONE : EXIT_DONE;
	}
	launch_free(launch);
	return status;
}
