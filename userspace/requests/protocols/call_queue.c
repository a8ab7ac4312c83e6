#include "userspace/requests/protocols/call_queue.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"

#define FIRST_CAPACITY 4
/* After this many failures with no reply between them, the connection is not of this protocol. */
#define STRIKES_MAX 4

void call_queue_release(struct call_queue *queue)
{
	free(queue->ring);
}

struct open_call *call_queue_at(const struct call_queue *queue, size_t index)
{
	return index < queue->cnt ? &queue->ring[(queue->first + index) % queue->capacity] : NULL;
}

struct open_call *call_queue_newest(const struct call_queue *queue)
{
	return call_queue_at(queue, queue->cnt - 1);
}

static bool push(struct call_queue *queue, struct open_call call)
{
	if (queue->cnt == DATABASE_CALLS_MAX)
		return false;
	if (queue->cnt == queue->capacity) {
		queue->capacity = MAX(FIRST_CAPACITY, 2 * queue->cnt);
		queue->ring = must_realloc(queue->ring, queue->capacity, sizeof(call));
		memcpy(queue->ring + queue->cnt, queue->ring, queue->first * sizeof(call));
	}
	/* What has come so far was a part of an earlier reply. */
	if (!queue->cnt)
		queue->reply = (struct database_reply){ 0 };
	queue->cnt++;
	*call_queue_newest(queue) = call;
	return true;
}

static struct wire_message announce(struct call_queue *queue, bool has_no_reply)
{
	const struct shape *shape = &queue->shape;

	queue->begun =
		(struct database_call){ shape->text, shape->role, shape->is_vague, has_no_reply };
	return (struct wire_message){ MESSAGE_HEAD, ++queue->last_id, .call = &queue->begun };
}

struct wire_message call_queue_begin(struct call_queue *queue, uint8_t kind, uint32_t tag)
{
	return push(queue, (struct open_call){ queue->last_id + 1, tag, kind })
		       ? announce(queue, false)
		       : UNREADABLE;
}

struct wire_message call_queue_begin_unanswered(struct call_queue *queue)
{
	return announce(queue, true);
}

struct wire_message call_queue_expect(struct call_queue *queue, uint8_t kind)
{
	return push(queue, (struct open_call){ .kind = kind }) ? (struct wire_message){ 0 }
							       : UNREADABLE;
}

static struct wire_message part_of(const struct open_call *call)
{
	return call && call->id ? (struct wire_message){ MESSAGE_PART, .id = call->id }
				: (struct wire_message){ 0 };
}

struct wire_message call_queue_continue(const struct call_queue *queue)
{
	return part_of(call_queue_newest(queue));
}

void call_queue_fail(struct call_queue *queue, const char *code)
{
	if (queue->reply.outcome != REPLY_ERROR)
		snprintf(queue->reply.error, sizeof(queue->reply.error), "%s", code);
	queue->reply.outcome = REPLY_ERROR;
}

struct wire_message call_queue_end(struct call_queue *queue)
{
	const struct open_call *call = call_queue_at(queue, 0);

	queue->ended = queue->reply;
	queue->ended.session = queue->session;
	queue->reply = (struct database_reply){ 0 };
	queue->has_part = false;
	if (queue->ended.outcome != REPLY_UNSEEN)
		queue->strike_cnt = 0;
	if (call) {
		queue->first = (queue->first + 1) % queue->capacity;
		queue->cnt--;
	}
	return (struct wire_message){ MESSAGE_END, call ? call->id : 0, .reply = &queue->ended };
}

void call_queue_abandon(struct call_queue *queue, bool is_nonsense)
{
	queue->strike_cnt += is_nonsense && queue->cnt;
	queue->due_cnt = queue->cnt;
	queue->due_outcome = REPLY_UNSEEN;
	queue->session = SESSION_UNKNOWN;
	queue->reply = (struct database_reply){ 0 };
}

struct wire_message call_queue_due(struct call_queue *queue, const struct wire_bytes *input)
{
	if (queue->strike_cnt >= STRIKES_MAX)
		return UNREADABLE;
	if (queue->due_cnt) {
		queue->due_cnt--;
		queue->reply = (struct database_reply){ .outcome = queue->due_outcome };
		return call_queue_end(queue);
	}
	if (input->sz || !queue->has_part)
		return (struct wire_message){ 0 };
	queue->has_part = false;
	return part_of(call_queue_at(queue, 0));
}
