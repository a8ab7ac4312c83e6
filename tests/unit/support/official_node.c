#include "tests/unit/support/official_node.h"

#include <cjson/cJSON.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "tests/unit/support/unit.h"

static char *path_in_cache(const char *version)
{
	if (getenv("LOOPSCOPE_CACHE"))
		return must_format("%s/node/%s/bin/node", getenv("LOOPSCOPE_CACHE"), version);
	if (getenv("XDG_CACHE_HOME"))
		return must_format("%s/loopscope/node/%s/bin/node", getenv("XDG_CACHE_HOME"),
				   version);
	return must_format("%s/.cache/loopscope/node/%s/bin/node", getenv("HOME"), version);
}

char *official_node_path(const char *version)
{
	char *path = path_in_cache(version);

	if (access(path, X_OK))
		fail_msg("%s is missing; `scripts/fetch node %s` gets it", path, version);
	return path;
}

struct node_child official_node_start(const char *version, const char *const args[])
{
	char *path = official_node_path(version);
	int in[2], out[2];

	assert_int_equal(pipe2(in, O_CLOEXEC), 0);
	assert_int_equal(pipe2(out, O_CLOEXEC), 0);

	pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		ARRAY_OF(const char *) argv = { 0 };

		*array_push(&argv) = path;
		do
			*array_push(&argv) = *args;
		while (*args++);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		execv(path, (char *const *)argv.items);
		_exit(1);
	}
	free(path);
	close(in[0]);
	close(out[1]);
	return (struct node_child){ pid, fdopen(in[1], "w"), fdopen(out[0], "r") };
}

bool official_node_await_read(const struct node_child *child)
{
	char *path = must_format("/proc/%d/syscall", child->pid);
	char *reading = must_format("%d 0x0 ", SYS_read);
	bool is_reading = false, is_alive = true;

	while (is_alive && !is_reading) {
		char *call = file_read_at(AT_FDCWD, path, KIB, NULL);
		siginfo_t end = { 0 };

		is_reading = call && text_starts_with(call, reading);
		is_alive = call && !waitid(P_PID, child->pid, &end, WEXITED | WNOHANG | WNOWAIT) &&
			   !end.si_pid;
		free(call);
		sched_yield();
	}
	free(reading);
	free(path);
	return is_reading;
}

void official_node_kill(struct node_child *child)
{
	if (child->pid <= 0)
		return;
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	fclose(child->input);
	fclose(child->output);
	child->pid = 0;
}

int official_node_each(int (*test)(char *version))
{
	char *text = file_read_at(AT_FDCWD, "tests/node-versions.json", MIB, NULL);
	cJSON *lists = cJSON_Parse(text);
	int failed_cnt = !lists;

	for (const cJSON *list = lists ? lists->child : NULL; list; list = list->next) {
		for (const cJSON *version = list->child; version; version = version->next) {
			print_message("Node %s\n", version->valuestring);
			failed_cnt += test(version->valuestring);
		}
	}
	cJSON_Delete(lists);
	free(text);
	return failed_cnt;
}
