#include "userspace/capture/inspector/warden.h"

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

struct warden {
	pid_t pid;
	void *notes;
	size_t notes_sz;
	int pocket[2]; /* a descriptor that is sent to [0] stays open while it is not received */
};

/* A copy of the descriptor that is held, which stays in the pocket; -1 if there is none. */
static int peek_at_held(int pocket_fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int fd = -1;

	if (recvmsg(pocket_fd, &message, MSG_PEEK | MSG_DONTWAIT) > 0 && CMSG_FIRSTHDR(&message))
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

static void await_death(struct warden *warden, const struct warden_duties *duties, int parent_fd)
{
	struct pollfd death = { STDIN_FILENO, POLLIN, 0 };
	uint64_t read_bytes = 0;

	/* What ends loopscope by its name, its group or its terminal must pass this process by. */
	prctl(PR_SET_NAME, "inspector-guard");
	setsid();
	dup2(parent_fd, STDIN_FILENO);
	warden->pocket[0] = dup2(warden->pocket[0], STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (poll(&death, 1, LOOK_INTERVAL_MS) <= 0) {
		int fd = peek_at_held(warden->pocket[0]);

		if (fd >= 0 && is_left_unread(fd, &read_bytes) &&
		    duties->peer_awaits_hang_up(duties->context)) {
			shutdown(fd, SHUT_WR);
			warden_release(warden);
		}
		file_close(fd);
	}
}

int warden_post(const struct warden_duties *duties, size_t notes_sz, struct warden **out,
		struct diag *d)
{
	void *notes =
		mmap(NULL, notes_sz, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (notes == MAP_FAILED)
		out_of_memory();

	int own_fd = pidfd_open(getpid(), 0);

	*out = must_copy(&(struct warden){ -1, notes, notes_sz, { -1, -1 } }, sizeof(**out));
	if (own_fd >= 0 && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, (*out)->pocket))
		(*out)->pid = fork();
	if (!(*out)->pid) {
		await_death(*out, duties, own_fd);
		duties->after_death(duties->context);
		_exit(0);
	}
	file_close(own_fd);
	if ((*out)->pid > 0)
		return 0;

	int err = diag_fail(d, -EAGAIN,
			    "cannot start the process that would close the inspector if loopscope "
			    "were killed: %s; raise the limits on processes and open files",
			    strerror(errno));

	warden_dismiss(*out);
	*out = NULL;
	return err;
}

void *warden_notes(const struct warden *warden)
{
	return warden->notes;
}

void warden_hold(const struct warden *warden, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };

	memcpy(control, &header, sizeof(header));
	memcpy(control + CMSG_LEN(0), &fd, sizeof(fd));
	sendmsg(warden->pocket[1], &message, MSG_DONTWAIT);
}

/* A descriptor for which the receiver gives no room is closed. */
void warden_release(const struct warden *warden)
{
	char byte;

	recv(warden->pocket[0], &byte, 1, MSG_DONTWAIT);
}

void warden_dismiss(struct warden *warden)
{
	if (!warden)
		return;
	if (warden->pid > 0 && !kill(warden->pid, SIGKILL))
		waitpid(warden->pid, NULL, 0);
	file_close(warden->pocket[0]);
	file_close(warden->pocket[1]);
	munmap(warden->notes, warden->notes_sz);
	free(warden);
}
