/* Preloaded, it makes a short poll return without sleeping, as when an event comes just then. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/epoll.h>
#include <time.h>

#define SHORT_MS 100

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_pwait(int fd, struct epoll_event *events, int cnt, int timeout_ms, const sigset_t *mask)
{
	typeof(&epoll_pwait) real = dlsym(RTLD_NEXT, "epoll_pwait");

	if (timeout_ms <= 0 || timeout_ms > SHORT_MS)
		return real(fd, events, cnt, timeout_ms, mask);
	for (double end_ms = now_ms() + timeout_ms; now_ms() < end_ms;)
		;
	return real(fd, events, cnt, 0, mask);
}
