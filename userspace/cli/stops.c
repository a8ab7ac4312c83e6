/* Holds back the signals that stop a command. */
#include "userspace/cli/commands.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/file.h"

static sigset_t mask_stops(int how, bool with_hangup)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	if (with_hangup)
		sigaddset(&stops, SIGHUP);
	sigprocmask(how, &stops, NULL);
	return stops;
}

static int hold(bool with_hangup)
{
	sigset_t stops = mask_stops(SIG_BLOCK, with_hangup);

	return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
}

int stops_hold(void)
{
	return hold(false);
}

int stops_hold_with_hangup(void)
{
	struct sigaction hangup;

	return hold(!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN);
}

bool stops_forget(int stop_fd)
{
	struct signalfd_siginfo received[3];

	return read(stop_fd, received, sizeof(received)) > 0;
}

void stops_release(int stop_fd)
{
	stops_forget(stop_fd);
	file_close(stop_fd);
	mask_stops(SIG_UNBLOCK, true);
}
