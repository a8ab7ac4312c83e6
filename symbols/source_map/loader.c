#include "symbols/source_map/loader.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#define PATIENCE_S 10

struct map_loader {
	struct map_input *input;
	pthread_t thread;
	struct timespec deadline;
	struct map_document *document;
	int err;
};

/* One is parsed at a time, so that many processes need no more memory and cores than one. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *parse(void *context)
{
	struct map_loader *loader = context;

	pthread_mutex_lock(&turn);
	loader->err = map_document_parse(loader->input, &loader->document);
	pthread_mutex_unlock(&turn);
	return NULL;
}

struct map_loader *map_loader_start(struct map_input *input)
{
	struct map_loader *loader = must_new(struct map_loader, .input = input);
	sigset_t all, before;

	clock_gettime(CLOCK_MONOTONIC, &loader->deadline);
	loader->deadline.tv_sec += PATIENCE_S;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = pthread_create(&loader->thread, NULL, parse, loader);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		return loader;
	free(loader);
	return NULL;
}

int map_loader_finish(struct map_loader *loader, bool waits, struct map_document **out)
{
	if (waits ? pthread_clockjoin_np(loader->thread, NULL, CLOCK_MONOTONIC, &loader->deadline)
		  : pthread_tryjoin_np(loader->thread, NULL))
		return -EINPROGRESS;

	int err = loader->err;

	*out = loader->document;
	free(loader);
	return err;
}

void map_loader_cancel(struct map_loader *loader)
{
	if (!loader)
		return;
	loader->input->is_cancelled = true;
	pthread_join(loader->thread, NULL);
	loader->input->is_cancelled = false;
	map_document_free(loader->document);
	free(loader);
}
