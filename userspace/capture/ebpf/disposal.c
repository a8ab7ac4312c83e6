#include "userspace/capture/ebpf/disposal.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "core/memory.h"

#define THREAD_STACK_SZ (128 * KIB)

struct errand {
	struct disposal *disposal;
	struct hook hook;
};

static void *dispose(void *context)
{
	struct errand errand = *(struct errand *)context;

	free(context);
	if (errand.hook.link)
		bpf_link__destroy(errand.hook.link);
	else
		close(errand.hook.fd);
	pthread_mutex_lock(&errand.disposal->lock);
	errand.disposal->pending_cnt--;
	pthread_cond_signal(&errand.disposal->done);
	pthread_mutex_unlock(&errand.disposal->lock);
	return NULL;
}

void disposal_add(struct disposal *disposal, struct hook *hook)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (!hook->link && !hook->fd)
		return;

	struct errand *errand = must_copy(&(struct errand){ disposal, *hook }, sizeof(*errand));

	*hook = (struct hook){ 0 };
	pthread_mutex_lock(&disposal->lock);
	disposal->pending_cnt++;
	pthread_mutex_unlock(&disposal->lock);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SZ);
	if (pthread_create(&thread, &attributes, dispose, errand))
		dispose(errand);
	pthread_attr_destroy(&attributes);
}

void disposal_wait(struct disposal *disposal)
{
	pthread_mutex_lock(&disposal->lock);
	while (disposal->pending_cnt)
		pthread_cond_wait(&disposal->done, &disposal->lock);
	pthread_mutex_unlock(&disposal->lock);
}
