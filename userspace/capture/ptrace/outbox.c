#include "userspace/capture/ptrace/outbox.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "core/clock.h"
#include "userspace/capture/stacks/activity.h"
#include "userspace/capture/stacks/snapshot.h"

/* Seconds of stacks. It fills only while the thread that names them is held up. */
#define BATCH_MAX_SZ (8 * MIB)

struct queued_event {
	struct event event;
	void *attachment; /* a capture, cut after its payload; or the text of a warning */
};

struct batch {
	ARRAY_OF(struct queued_event) events;
	size_t sz;
	uint64_t lost_cnt, lost_since_ns, ended_ns;
	struct exit_event exit;
	struct interval_event interval;
	struct histogram lengths;
};

struct outbox {
	struct watched_loop *loop;
	int wake_fd;
	pthread_mutex_t lock; /* guards the batch */
	struct batch batch;
	struct named_activity sleep;
	struct turn_age turn_age;
	struct event ongoing; /* the stall as last sent, if its turn is not 0 */
};

struct outbox *outbox_new(struct watched_loop *loop, int wake_fd)
{
	struct outbox *outbox = must_calloc(1, sizeof(*outbox));

	outbox->loop = loop;
	outbox->wake_fd = wake_fd;
	outbox->sleep.activity = activity_unknown();
	pthread_mutex_init(&outbox->lock, NULL);
	return outbox;
}

static void release_batch(struct batch *batch)
{
	array_for_each(queued, &batch->events)
		free(queued->attachment);
	array_free(&batch->events);
}

void outbox_free(struct outbox *outbox)
{
	if (!outbox)
		return;
	release_batch(&outbox->batch);
	pthread_mutex_destroy(&outbox->lock);
	free(outbox);
}

void outbox_post(struct outbox *outbox, const struct event *event, const struct capture *capture)
{
	size_t sz = capture ? offsetof(struct capture, payload) + capture->payload_sz : 0;
	struct queued_event queued = { *event, capture ? must_copy(capture, sz) : NULL };
	struct batch *batch = &outbox->batch;

	if (event->kind == EVENT_WARNING)
		queued.attachment = must_strdup(event->warning.text);
	pthread_mutex_lock(&outbox->lock);
	if (batch->sz < BATCH_MAX_SZ) {
		*array_push(&batch->events) = queued;
		batch->sz += sizeof(queued) + sz;
	} else {
		free(queued.attachment);
		if (!batch->lost_cnt++)
			batch->lost_since_ns =
				batch->events.items[batch->events.cnt - 1].event.time_ns;
	}
	pthread_mutex_unlock(&outbox->lock);
}

void outbox_post_turns(struct outbox *outbox, uint64_t length_ns, uint64_t cnt)
{
	struct batch *batch = &outbox->batch;

	pthread_mutex_lock(&outbox->lock);
	histogram_add(&batch->lengths, length_ns, cnt);
	batch->interval.turn_cnt += cnt;
	batch->interval.longest_ns = MAX(batch->interval.longest_ns, length_ns);
	pthread_mutex_unlock(&outbox->lock);
}

void outbox_post_busy_time(struct outbox *outbox, uint64_t busy_ns)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->batch.interval.busy_ns += busy_ns;
	pthread_mutex_unlock(&outbox->lock);
}

void outbox_post_end(struct outbox *outbox, uint64_t time_ns, struct exit_event exit)
{
	pthread_mutex_lock(&outbox->lock);
	outbox->batch.ended_ns = time_ns;
	outbox->batch.exit = exit;
	pthread_mutex_unlock(&outbox->lock);
	outbox_hurry(outbox);
}

void outbox_hurry(const struct outbox *outbox)
{
	eventfd_write(outbox->wake_fd, 1);
}

/* A stall whose end was lost ends where it was last seen. */
static void end_vanished_stall(struct outbox *outbox)
{
	if (!outbox->ongoing.stall.turn)
		return;
	outbox->ongoing.stall.state = STALL_ENDED;
	outbox->ongoing.stall.lost_events++;
	loop_send(outbox->loop, &outbox->ongoing);
	outbox->ongoing.stall.turn = 0;
}

static void send_queued(struct outbox *outbox, struct queued_event *queued)
{
	struct event *event = &queued->event;
	struct named_activity named;

	if (event->kind == EVENT_WARNING) {
		warner_say(outbox->loop->owner->naming->warner, event->warning.code, "%s",
			   (char *)queued->attachment);
		return;
	}
	if (event->kind == EVENT_SAMPLE) {
		activity_name(outbox->loop, queued->attachment, &named);
		activity_claim_names(outbox->loop, &named,
				     turn_age_claim(&outbox->turn_age, event->sample.turn,
						    event->sample.turn_cpu_ns));
		event->sample.activity = named.activity;
	} else if (event->kind == EVENT_WAIT) {
		bool sleeps = queued->attachment || event->wait.reason == WAIT_SLEEP;

		if (queued->attachment)
			activity_name(outbox->loop, queued->attachment, &outbox->sleep);
		if (sleeps)
			activity_claim_names(outbox->loop, &outbox->sleep,
					     turn_age_claim(&outbox->turn_age, event->wait.turn,
							    event->wait.duration_ns));
		event->wait.activity = sleeps ? outbox->sleep.activity : activity_unknown();
	} else if (event->kind == EVENT_STALL) {
		outbox->ongoing = *event;
		if (event->stall.state != STALL_ONGOING)
			outbox->ongoing.stall.turn = 0;
	}
	loop_send(outbox->loop, event);
}

/* No event reports a program's start, so children are looked up while the loop waits for them. */
static void send_children(const struct outbox *outbox, const struct batch *batch)
{
	enum call_purpose purpose = outbox->sleep.activity.call.purpose;

	for (size_t i = batch->events.cnt; i--;) {
		const struct event *event = &batch->events.items[i].event;

		if (event->kind == EVENT_STALL && event->stall.state == STALL_ONGOING)
			continue;
		if (event->kind == EVENT_WAIT && event->wait.reason == WAIT_SLEEP &&
		    (purpose == CALL_POLL || purpose == CALL_AWAIT_CHILD))
			still_thread_send_children(outbox->loop, event->wait.turn, event->time_ns);
		return;
	}
}

void outbox_deliver(struct outbox *outbox)
{
	struct event event = loop_event_at(outbox->loop, EVENT_INTERVAL, 0);
	struct batch batch;

	pthread_mutex_lock(&outbox->lock);
	batch = outbox->batch;
	memset(&outbox->batch, 0, sizeof(outbox->batch));
	event.time_ns = batch.ended_ns ? batch.ended_ns : clock_now_ns();
	pthread_mutex_unlock(&outbox->lock);

	array_for_each(queued, &batch.events)
		send_queued(outbox, queued);
	send_children(outbox, &batch);
	event.interval = batch.interval;
	event.interval.lengths = &batch.lengths;
	loop_send(outbox->loop, &event);
	if (batch.lost_cnt) {
		end_vanished_stall(outbox);
		event.kind = EVENT_LOSS;
		event.lost_cnt = batch.lost_cnt;
		loop_send(outbox->loop, &event);
		event.kind = EVENT_BLIND;
		event.blind =
			(struct blind_event){ BLIND_LOST_EVENTS,
					      saturating_sub(event.time_ns, batch.lost_since_ns) };
		loop_send(outbox->loop, &event);
	}
	if (batch.ended_ns) {
		outbox->loop->ended_ns = batch.ended_ns;
		outbox->loop->exit = batch.exit;
	}
	release_batch(&batch);
}
