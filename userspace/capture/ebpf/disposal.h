/*
 * Taking a hook out of the kernel waits for an RCU grace period, up to a tenth of a second. These
 * waits run in threads of their own, so that they overlap and hold up no capture.
 */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct bpf_link;

/* A link of libbpf's, or a bare descriptor. All zeroes is none. */
struct hook {
	struct bpf_link *link;
	int fd;
};

struct disposal {
	pthread_mutex_t lock;
	pthread_cond_t done;
	size_t pending_cnt;
};

#define DISPOSAL_EMPTY ((struct disposal){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 })

/* Takes the hook, and leaves none in its place. */
void disposal_add(struct disposal *disposal, struct hook *hook);
void disposal_wait(struct disposal *disposal);
