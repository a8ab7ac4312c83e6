#include "userspace/cli/stops.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/file.h"

static sigset_t mask_stops(int how)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigprocmask(how, &stops, NULL);
	return stops;
}

int stops_hold(void)
{
	sigset_t stops = mask_stops(SIG_BLOCK);

	return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool stops_forget(int stop_fd)
{
	struct signalfd_siginfo received[2];

	return read(stop_fd, received, sizeof(received)) > 0;
}

void stops_release(int stop_fd)
{
	stops_forget(stop_fd);
	file_close(stop_fd);
	mask_stops(SIG_UNBLOCK);
}
