#include "userspace/recording/roster.h"

#include "core/text.h"

#define LISTED_MAX 4096
/* One more than a report shows, so that it still knows of others. */
#define WARNINGS_MAX 21

static bool same_subject(const struct event *a, const struct event *b)
{
	if (a->kind != b->kind)
		return false;
	if (a->kind == EVENT_RUN)
		return true;
	if (a->kind == EVENT_WARNING)
		return text_equals(a->warning.text, b->warning.text);
	return a->pid == b->pid && a->tid == b->tid &&
	       a->process_start_ticks == b->process_start_ticks &&
	       (a->kind != EVENT_STALL || a->stall.turn == b->stall.turn);
}

const struct stored_event *roster_find(const struct roster *roster, const struct event *event)
{
	array_for_each(listed, &roster->events)
		if (same_subject(&(*listed)->event, event))
			return *listed;
	return NULL;
}

static bool is_ended_by(const struct event *listed, const struct event *event)
{
	if (listed->pid != event->pid || listed->kind == EVENT_RUN || listed->kind == EVENT_WARNING)
		return false;
	if (event->kind == EVENT_PROCESS_EXIT)
		return true;
	return listed->tid == event->tid && listed->kind != EVENT_PROCESS &&
	       (event->kind == EVENT_LOOP_END || event->kind == listed->kind);
}

static void remove_ended(struct roster *roster, const struct event *event)
{
	size_t kept = 0;

	array_for_each(listed, &roster->events) {
		if (is_ended_by(&(*listed)->event, event))
			free(*listed);
		else
			roster->events.items[kept++] = *listed;
	}
	roster->events.cnt = kept;
}

static bool add(struct roster *roster, const struct stored_event *stored)
{
	if (roster->events.cnt == LISTED_MAX || roster_find(roster, &stored->event))
		return false;
	*array_push(&roster->events) = stored_event_copy(stored);
	return true;
}

static size_t warning_cnt(const struct roster *roster)
{
	size_t cnt = 0;

	array_for_each(listed, &roster->events)
		cnt += (*listed)->event.kind == EVENT_WARNING;
	return cnt;
}

bool roster_note(struct roster *roster, const struct stored_event *stored)
{
	const struct event *event = &stored->event;

	switch (event->kind) {
	case EVENT_RUN:
	case EVENT_PROCESS:
	case EVENT_LOOP:
		return add(roster, stored);
	case EVENT_WARNING:
		if (warning_cnt(roster) < WARNINGS_MAX)
			add(roster, stored);
		break;
	case EVENT_PROCESS_EXIT:
	case EVENT_LOOP_END:
		remove_ended(roster, event);
		break;
	case EVENT_STALL:
	case EVENT_PROBE:
		remove_ended(roster, event);
		if (event->kind == EVENT_PROBE || event->stall.state == STALL_ONGOING)
			add(roster, stored);
		break;
	default:
		break;
	}
	return true;
}

void roster_clear(struct roster *roster)
{
	array_for_each(listed, &roster->events)
		free(*listed);
	array_free(&roster->events);
}

void roster_send_ends(const struct roster *roster, const struct roster *later, uint64_t time_ns,
		      const struct stored_sink *sink)
{
	for (size_t i = roster->events.cnt; i-- > 0;) {
		struct stored_event end = *roster->events.items[i];
		struct event *event = &end.event;

		if (roster_find(later, event))
			continue;
		if (event->kind == EVENT_STALL) {
			/* It is known to have lasted until it was last heard of, and no longer. */
			event->stall.state = STALL_ENDED;
			event->stall.uncertainty_ns += time_ns - MIN(event->time_ns, time_ns);
		} else if (event->kind == EVENT_LOOP || event->kind == EVENT_PROCESS) {
			event->kind =
				event->kind == EVENT_LOOP ? EVENT_LOOP_END : EVENT_PROCESS_EXIT;
			event->time_ns = time_ns;
			event->exit = (struct exit_event){ .reason = EXIT_REASON_UNKNOWN };
		} else {
			continue;
		}
		stored_send(sink, &end);
	}
}
