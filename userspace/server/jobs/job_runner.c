/*
 * A fork of a process with threads may inherit a lock that is held. So a parent is forked at the
 * start, which is sent each job with a pipe for the answer, and forks a child for it.
 */
#include "userspace/server/jobs/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text_stream.h"
#include "userspace/server/monitor.h"

#define JOB_MAX_S 300
#define JOB_MEMORY_MAX_SZ (2048 * MIB)
#define ANSWER_MAX_SZ (128 * MIB)
/* Summaries do not count: the cache's threads limit those. */
#define JOBS_AT_ONCE_MAX 4
#define QUEUE_WAIT_MAX_NS (20 * NS_PER_S)
/* So that summaries yield the CPU and the disk to the server and to a browser. */
#define SUMMARY_NICENESS 10

struct job_runner {
	int socket;
	pid_t parent;
	struct monitor monitor;
	size_t running_cnt;
};

/* An answer ends with this, so that one that was cut short can be detected. */
struct answer_end {
	size_t sz;
	int status;
};

struct fd_message {
	struct msghdr message;
	struct iovec content;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *fd_message_of(struct fd_message *buffer, const struct site_job *job)
{
	*buffer = (struct fd_message){ .message = { .msg_iov = &buffer->content,
						    .msg_iovlen = 1,
						    .msg_control = buffer->control,
						    .msg_controllen = sizeof(buffer->control) },
				       .content = { (void *)job, sizeof(*job) } };
	return &buffer->message;
}

/* On top of what is mapped already, which under a sanitizer is terabytes. */
static void limit_memory(void)
{
	char *status = file_read_at(AT_FDCWD, "/proc/self/status", MIB, NULL);
	rlim_t sz = file_number(status, "VmSize:") * KIB + JOB_MEMORY_MAX_SZ;

	setrlimit(RLIMIT_AS, &(struct rlimit){ sz, sz });
	free(status);
}

static int run_in_child(int root_fd, const struct site_job *job, int answer_fd)
{
	struct answer_end end = { 0 };
	char *bytes = NULL;
	FILE *answer = must_open_text(&bytes, &end.sz), *pipe = fdopen(answer_fd, "w");

	if (!pipe)
		out_of_memory();
	alarm(JOB_MAX_S);
	limit_memory();
	if (job->kind == JOB_SUMMARY)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + SUMMARY_NICENESS);
	end.status = job_execute(root_fd, job, answer);
	must_close_text(answer);
	fwrite(bytes, 1, end.sz, pipe);
	fwrite(&end, sizeof(end), 1, pipe);
	free(bytes);
	return fclose(pipe);
}

/* Until the server closes the socket, or dies. The children then die too. */
static void fork_for_each_job(int root_fd, int socket)
{
	pid_t self = getpid();
	struct fd_message buffer;
	struct site_job job;

	signal(SIGCHLD, SIG_IGN);
	while (TEMP_FAILURE_RETRY(recvmsg(socket, fd_message_of(&buffer, &job), 0)) ==
	       sizeof(job)) {
		const struct cmsghdr *header = CMSG_FIRSTHDR(&buffer.message);
		int answer_fd;

		if (!header)
			continue;
		memcpy(&answer_fd, CMSG_DATA(header), sizeof(answer_fd));
		if (!fork()) {
			close(socket);
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(getppid() != self || run_in_child(root_fd, &job, answer_fd));
		}
		close(answer_fd);
	}
}

int job_runner_open(int root_fd, struct job_runner **out, struct diag *d)
{
	int sockets[2] = { -1, -1 };
	pid_t parent = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) ? -1 : fork();

	if (!parent) {
		close(sockets[0]);
		fork_for_each_job(root_fd, sockets[1]);
		_exit(0);
	}
	file_close(sockets[1]);
	if (parent < 0) {
		file_close(sockets[0]);
		return diag_fail(d, -errno,
				 "cannot start the process that reads recordings: %s; check the "
				 "limits on processes and open files",
				 strerror(errno));
	}
	*out = must_copy(&(struct job_runner){ sockets[0], parent, MONITOR_INITIALIZER, 0 },
			 sizeof(**out));
	return 0;
}

void job_runner_close(struct job_runner *runner)
{
	shutdown(runner->socket, SHUT_RDWR);
}

void job_runner_free(struct job_runner *runner)
{
	if (!runner)
		return;
	close(runner->socket);
	waitpid(runner->parent, NULL, 0);
	free(runner);
}

/* Returns the descriptor that the answer comes from, or -1. */
static int send_job(const struct job_runner *runner, const struct site_job *job)
{
	struct fd_message buffer;
	struct cmsghdr *header = CMSG_FIRSTHDR(fd_message_of(&buffer, job));
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -1;
	header->cmsg_len = CMSG_LEN(sizeof(int));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), &ends[1], sizeof(int));

	bool sent = sendmsg(runner->socket, &buffer.message, MSG_NOSIGNAL) == sizeof(*job);

	close(ends[1]);
	if (!sent)
		close(ends[0]);
	return sent ? ends[0] : -1;
}

static struct job_answer run(const struct job_runner *runner, const struct site_job *job)
{
	int fd = send_job(runner, job);
	size_t sz = 0;
	char *bytes = fd < 0 ? NULL : file_read(fd, ANSWER_MAX_SZ, &sz);
	struct answer_end end = { 0 };

	file_close(fd);
	if (bytes && sz >= sizeof(end))
		memcpy(&end, bytes + sz - sizeof(end), sizeof(end));
	if (bytes && end.sz + sizeof(end) == sz) {
		bytes[end.sz] = '\0';
		return (struct job_answer){ end.status, bytes };
	}
	free(bytes);
	return (struct job_answer){
		STATUS_UNPROCESSABLE,
		must_format("the reading failed, or needed over %d s or %zu MiB; choose a shorter "
			    "range, or try `loopscope report`",
			    JOB_MAX_S, JOB_MEMORY_MAX_SZ / MIB)
	};
}

static bool wait_for_slot(struct job_runner *runner)
{
	uint64_t deadline_ns = clock_now_ns() + QUEUE_WAIT_MAX_NS;

	monitor_enter(&runner->monitor);
	while (runner->running_cnt == JOBS_AT_ONCE_MAX &&
	       monitor_wait_until(&runner->monitor, deadline_ns))
		;

	bool taken = runner->running_cnt < JOBS_AT_ONCE_MAX;

	runner->running_cnt += taken;
	monitor_leave(&runner->monitor);
	return taken;
}

struct job_answer job_runner_run(struct job_runner *runner, const struct site_job *job)
{
	if (job->kind == JOB_SUMMARY)
		return run(runner, job);
	if (!wait_for_slot(runner))
		return (struct job_answer){
			STATUS_BUSY,
			must_strdup("too many reports are being made; try again in a moment")
		};

	struct job_answer answer = run(runner, job);

	monitor_enter(&runner->monitor);
	runner->running_cnt--;
	monitor_notify(&runner->monitor);
	monitor_leave(&runner->monitor);
	return answer;
}
