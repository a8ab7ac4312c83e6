/* A lock with a condition, for the state that the server's threads share. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/clock.h"
#include "core/memory.h"

struct monitor {
	pthread_mutex_t lock;
	pthread_cond_t changed;
};

#define MONITOR_INITIALIZER \
	((struct monitor){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER })

static inline void monitor_enter(struct monitor *monitor)
{
	pthread_mutex_lock(&monitor->lock);
}

static inline void monitor_leave(struct monitor *monitor)
{
	pthread_mutex_unlock(&monitor->lock);
}

static inline void monitor_notify(struct monitor *monitor)
{
	pthread_cond_broadcast(&monitor->changed);
}

static inline void monitor_wait(struct monitor *monitor)
{
	pthread_cond_wait(&monitor->changed, &monitor->lock);
}

/* The deadline is on the common clock. Returns false once it has passed. */
static inline bool monitor_wait_until(struct monitor *monitor, uint64_t deadline_ns)
{
	struct timespec at;

	clock_gettime(CLOCK_MONOTONIC, &at);

	uint64_t ns = (uint64_t)at.tv_nsec + saturating_sub(deadline_ns, clock_now_ns());

	at = (struct timespec){ at.tv_sec + (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
	return !pthread_cond_clockwait(&monitor->changed, &monitor->lock, CLOCK_MONOTONIC, &at);
}

/* Returns 0 or -errno. */
static inline int start_thread_without_signals(pthread_t *thread, void *(*run)(void *argument),
					       void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = -pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

static inline pthread_t must_start_thread(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument))
		out_of_memory();
	return thread;
}
