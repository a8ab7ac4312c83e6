#include "userspace/capture/ebpf/disposal.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "core/memory.h"

#define THREAD_STACK_SZ (128 * KIB)

struct hook_removal {
	struct disposal *disposal;
	struct hook hook;
};

static void *dispose(void *context)
{
	struct hook_removal removal = *(struct hook_removal *)context;

	free(context);
	if (removal.hook.link)
		bpf_link__destroy(removal.hook.link);
	else
		close(removal.hook.fd);
	pthread_mutex_lock(&removal.disposal->lock);
	removal.disposal->pending_cnt--;
	pthread_cond_signal(&removal.disposal->done);
	pthread_mutex_unlock(&removal.disposal->lock);
	return NULL;
}

void disposal_add(struct disposal *disposal, struct hook *hook)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (!hook->link && !hook->fd)
		return;

	struct hook_removal *removal = must_new(struct hook_removal, disposal, *hook);

	*hook = (struct hook){ 0 };
	pthread_mutex_lock(&disposal->lock);
	disposal->pending_cnt++;
	pthread_mutex_unlock(&disposal->lock);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SZ);
	if (pthread_create(&thread, &attributes, dispose, removal))
		dispose(removal);
	pthread_attr_destroy(&attributes);
}

void disposal_wait(struct disposal *disposal)
{
	pthread_mutex_lock(&disposal->lock);
	while (disposal->pending_cnt)
		pthread_cond_wait(&disposal->done, &disposal->lock);
	pthread_mutex_unlock(&disposal->lock);
}
