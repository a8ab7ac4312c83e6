#include "userspace/run/replay/relay.h"

#include <pthread.h>

#include "userspace/recording/format/bytes.h"

#define BATCH_SZ (128 * KIB)
/* Either side pauses for milliseconds: one to judge a stall, the other to thin the timeline. */
#define BATCH_CNT 32

/* A batch has, for each event, its size and then its copy. */
struct relay {
	struct stored_sink sink;
	struct bytes batches[BATCH_CNT];
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t filled_cnt, emptied_cnt;
	bool is_ending;
};

struct relay *relay_new(struct stored_sink sink)
{
	return must_new(struct relay, sink, .lock = PTHREAD_MUTEX_INITIALIZER,
			.changed = PTHREAD_COND_INITIALIZER);
}

static void empty_batch(const struct relay *relay, struct bytes *batch)
{
	/* These lie beside what the other thread keeps writing to. */
	const struct stored_sink sink = relay->sink;
	const struct bytes copies = *batch;

	for (size_t at = 0; at < copies.cnt;) {
		const size_t *sz = (const size_t *)(copies.items + at);

		stored_send(&sink, (const struct stored_event *)(sz + 1));
		at += sizeof(*sz) + *sz;
	}
	batch->cnt = 0;
}

static void *empty_batches(void *context)
{
	struct relay *relay = context;

	pthread_mutex_lock(&relay->lock);
	while (!relay->is_ending) {
		if (relay->emptied_cnt == relay->filled_cnt) {
			pthread_cond_wait(&relay->changed, &relay->lock);
			continue;
		}
		pthread_mutex_unlock(&relay->lock);
		empty_batch(relay, &relay->batches[relay->emptied_cnt % BATCH_CNT]);
		pthread_mutex_lock(&relay->lock);
		relay->emptied_cnt++;
		pthread_cond_signal(&relay->changed);
	}
	pthread_mutex_unlock(&relay->lock);
	return NULL;
}

static struct bytes *open_batch(struct relay *relay)
{
	return &relay->batches[relay->filled_cnt % BATCH_CNT];
}

static void await_backlog_below(struct relay *relay, size_t cnt)
{
	pthread_mutex_lock(&relay->lock);
	while (relay->filled_cnt - relay->emptied_cnt >= cnt)
		pthread_cond_wait(&relay->changed, &relay->lock);
	pthread_mutex_unlock(&relay->lock);
}

static void close_batch(struct relay *relay)
{
	if (!relay->has_thread)
		relay->has_thread = !pthread_create(&relay->thread, NULL, empty_batches, relay);
	if (!relay->has_thread) {
		empty_batch(relay, open_batch(relay));
		return;
	}
	pthread_mutex_lock(&relay->lock);
	relay->filled_cnt++;
	pthread_cond_signal(&relay->changed);
	pthread_mutex_unlock(&relay->lock);
	await_backlog_below(relay, BATCH_CNT);
}

void relay_send(struct relay *relay, const struct stored_event *stored)
{
	struct bytes *batch = open_batch(relay);

	/* A copy points into itself, so a batch grows only while it is empty. */
	if (!batch->cnt)
		bytes_reserve(batch, BATCH_SZ);
	for (;;) {
		size_t room_sz = batch->capacity - batch->cnt;
		size_t *place = (size_t *)(batch->items + batch->cnt);
		size_t sz = room_sz > sizeof(sz)
				    ? stored_event_copy_to(stored, place + 1, room_sz - sizeof(sz))
				    : sizeof(*stored);

		if (sizeof(sz) + sz <= room_sz) {
			*place = sz;
			batch->cnt += sizeof(sz) + sz;
			return;
		}
		if (batch->cnt)
			close_batch(relay);
		batch = open_batch(relay);
		bytes_reserve(batch, MAX(sizeof(sz) + sz, BATCH_SZ));
	}
}

void relay_drain(struct relay *relay)
{
	await_backlog_below(relay, 1);
	empty_batch(relay, open_batch(relay));
}

void relay_free(struct relay *relay)
{
	relay_drain(relay);
	if (relay->has_thread) {
		pthread_mutex_lock(&relay->lock);
		relay->is_ending = true;
		pthread_cond_signal(&relay->changed);
		pthread_mutex_unlock(&relay->lock);
		pthread_join(relay->thread, NULL);
	}
	for (size_t i = 0; i < BATCH_CNT; i++)
		array_free(&relay->batches[i]);
	free(relay);
}
