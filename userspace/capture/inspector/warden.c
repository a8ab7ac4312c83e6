#include "userspace/capture/inspector/warden.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"

struct warden {
	pid_t pid;
	void *notes;
	size_t notes_sz;
	int pocket[2]; /* a descriptor that is sent to [0] stays open while it is not received */
};

static void await_death(int parent_fd, int pocket_fd)
{
	struct pollfd death = { STDIN_FILENO, POLLIN, 0 };

	/* What ends loopscope by its name, its group or its terminal must pass this process by. */
	prctl(PR_SET_NAME, "inspector-guard");
	setsid();
	dup2(parent_fd, STDIN_FILENO);
	dup2(pocket_fd, STDOUT_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (poll(&death, 1, -1) < 0 && errno == EINTR)
		;
}

int warden_post(void (*duty)(void *context), void *context, size_t notes_sz, struct warden **out,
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
		await_death(own_fd, (*out)->pocket[0]);
		duty(context);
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
