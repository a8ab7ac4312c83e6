#include "cdp/cleanup_process.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"

#define LOOK_INTERVAL_MS 20

struct cleanup_process {
	pid_t pid;
	void *shared;
	size_t shared_sz;
	int holder[2]; /* a descriptor that is sent to [0] stays open while it is not received */
};

/* A copy of the held descriptor, which stays in the socket's queue; -1 if there is none. */
static int peek_at_held(int holder_fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int fd = -1;

	if (recvmsg(holder_fd, &message, MSG_PEEK | MSG_DONTWAIT) > 0 && CMSG_FIRSTHDR(&message))
		memcpy(&fd, control + CMSG_LEN(0), sizeof(fd));
	return fd;
}

/* Whether bytes wait, and none was read since `*read_bytes` was last set. */
static bool is_left_unread(int fd, uint64_t *read_bytes)
{
	struct tcp_info info = { 0 };
	uint64_t before_bytes = *read_bytes;
	int unread_sz = 0;

	if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) ||
	    ioctl(fd, FIONREAD, &unread_sz))
		return false;
	*read_bytes = info.tcpi_bytes_received - (uint64_t)unread_sz;
	return unread_sz && *read_bytes == before_bytes;
}

static void await_death(struct cleanup_process *cleanup_process,
			const struct cleanup_process_calls *calls, int parent_fd)
{
	struct pollfd death = { STDIN_FILENO, POLLIN, 0 };
	uint64_t read_bytes = 0;

	/* A signal sent to loopscope by name, group or terminal must not reach this process. */
	prctl(PR_SET_NAME, "inspector-guard");
	setsid();
	dup2(parent_fd, STDIN_FILENO);
	cleanup_process->holder[0] = dup2(cleanup_process->holder[0], STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (poll(&death, 1, LOOK_INTERVAL_MS) <= 0) {
		int fd = peek_at_held(cleanup_process->holder[0]);

		if (fd >= 0 && is_left_unread(fd, &read_bytes) &&
		    calls->peer_awaits_hang_up(calls->context)) {
			shutdown(fd, SHUT_WR);
			cleanup_process_release(cleanup_process);
		}
		file_close(fd);
	}
}

int cleanup_process_start(const struct cleanup_process_calls *calls, size_t shared_sz,
			  struct cleanup_process **out, struct diag *d)
{
	void *shared =
		mmap(NULL, shared_sz, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		out_of_memory();

	int own_fd = pidfd_open(getpid(), 0);

	*out = must_new(struct cleanup_process, -1, shared, shared_sz, { -1, -1 });
	if (own_fd >= 0 && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, (*out)->holder))
		(*out)->pid = fork();
	if (!(*out)->pid) {
		await_death(*out, calls, own_fd);
		calls->after_death(calls->context);
		_exit(0);
	}
	file_close(own_fd);
	if ((*out)->pid > 0)
		return 0;

	int err = diag_fail(d, -EAGAIN,
			    "cannot start the process that would close the inspector if loopscope "
			    "were killed: %s; raise the limits on processes and open files",
			    strerror(errno));

	cleanup_process_stop(*out);
	*out = NULL;
	return err;
}

void *cleanup_process_shared(const struct cleanup_process *cleanup_process)
{
	return cleanup_process->shared;
}

void cleanup_process_hold(const struct cleanup_process *cleanup_process, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };

	memcpy(control, &header, sizeof(header));
	memcpy(control + CMSG_LEN(0), &fd, sizeof(fd));
	sendmsg(cleanup_process->holder[1], &message, MSG_DONTWAIT);
}

/* The kernel closes a passed descriptor if the receiver has no buffer for it. */
void cleanup_process_release(const struct cleanup_process *cleanup_process)
{
	char byte;

	recv(cleanup_process->holder[0], &byte, 1, MSG_DONTWAIT);
}

void cleanup_process_stop(struct cleanup_process *cleanup_process)
{
	if (!cleanup_process)
		return;
	if (cleanup_process->pid > 0 && !kill(cleanup_process->pid, SIGKILL))
		waitpid(cleanup_process->pid, NULL, 0);
	file_close(cleanup_process->holder[0]);
	file_close(cleanup_process->holder[1]);
	munmap(cleanup_process->shared, cleanup_process->shared_sz);
	free(cleanup_process);
}
