#include "userspace/run/map_wait.h"

#include <malloc.h>

#include "core/clock.h"

#define HELD_MAX_NS (10 * NS_PER_S)
#define HELD_MAX_SZ (32 * MIB)

/* Takes `stored`. */
static void send_mapped(struct map_wait *wait, struct stored_event *stored)
{
	struct layout layout = event_layout(stored->event.kind);

	for (size_t i = 0; i < layout.cnt; i++) {
		if (layout.fields[i].type != FIELD_STACK)
			continue;

		const struct stack *stack = field_in(&layout.fields[i], stored);
		const struct frame **frames = (const struct frame **)stack->frames;

		for (size_t depth = 0; depth < stack->cnt; depth++)
			frames[depth] = late_frames_find(&wait->late, frames[depth]);
	}
	event_send(&wait->next, &stored->event);
	free(stored);
}

void map_wait_flush(struct map_wait *wait)
{
	/* An event that the next sink causes must not start a second flush. */
	__typeof__(wait->held) held = wait->held;

	memset(&wait->held, 0, sizeof(wait->held));
	wait->held_sz = 0;
	array_for_each(stored, &held)
		send_mapped(wait, *stored);
	array_free(&held);
}

static void hold(struct map_wait *wait, struct stored_event *stored)
{
	if (!wait->held.cnt)
		wait->since_ns = clock_now_ns();
	*array_push(&wait->held) = stored;
	wait->held_sz += malloc_usable_size(stored);
	wait->is_overdue = wait->held_sz > HELD_MAX_SZ ||
			   (stored->event.kind == EVENT_WATERMARK &&
			    stored->event.time_ns > wait->since_ns + HELD_MAX_NS);
	if (!wait->is_overdue)
		return;
	map_wait_flush(wait);
	warner_say(wait->warner, WARNING_SOURCE_MAP,
		   "a large source map is slow to load; showing generated positions until it has");
}

void map_wait_accept(struct map_wait *wait, const struct event *event)
{
	if (!wait->late.awaited_cnt) {
		wait->is_overdue = false;
		map_wait_flush(wait);
		/* An early frame may come again at any time, from a namer's cache. */
		if (!wait->late.table) {
			event_send(&wait->next, event);
			return;
		}
	}

	struct stored_event *stored = stored_event_copy(&(struct stored_event){ .event = *event });

	if (!wait->late.awaited_cnt || wait->is_overdue)
		send_mapped(wait, stored);
	else
		hold(wait, stored);
}

void map_wait_release(struct map_wait *wait)
{
	array_for_each(stored, &wait->held)
		free(*stored);
	array_free(&wait->held);
	late_frames_release(&wait->late);
}
