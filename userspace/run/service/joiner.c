#include "userspace/run/service/joiner.h"

#include <stdio.h>

#include "core/hash.h"
#include "core/text.h"
#include "userspace/recording/roster.h"
#include "userspace/run/replay/feed.h"

#define REUSES_MAX ((1 << (31 - REAL_ID_BITS)) - 1)
#define IDS_OF_PROCESS_MAX 65536
#define BLIND_HELD_MAX 16384
/* Each recorder counts a loop's turns from 1, in fewer bits than this. */
#define COUNT_BITS 44
/* An agent ends all its recordings within this time. */
#define SAME_END_NS NS_PER_S

struct given_id {
	UT_hash_handle hh;
	pid_t real, id;
};

/* What lasts from one recording of a process to its next. */
struct joined_process {
	const struct member *latest;
	struct given_id *ids;
	struct roster running;
	uint64_t count_offset;
};

struct joiner {
	const struct service *service;
	struct time_range range;
	struct stored_sink sink;
	bool has_several_hosts;
	uint16_t *use_cnts; /* of each real id */
	ARRAY_OF(struct joined_process) processes;
	ARRAY_OF(struct event)
	blind; /* held back, since overlaps count once only if they are near */
	bool has_begun;

	const struct member *member;
	struct joined_process *process;
	pid_t first_pid;
	uint64_t latest_ns;
	uint64_t shared_until_ns; /* up to here, its host's events came with earlier members */
};

static bool are_on_one_host(const struct member *a, const struct member *b)
{
	return text_equals(a->source->label.host, b->source->label.host);
}

struct joiner *joiner_new(const struct service *service, struct time_range range,
			  struct stored_sink sink)
{
	struct joiner *joiner =
		must_new(struct joiner, service, range, sink,
			 .use_cnts = must_calloc((size_t)1 << REAL_ID_BITS, sizeof(uint16_t)));
	const struct member *first = NULL;

	array_for_each(member, &service->members) {
		if (!member->is_chosen)
			continue;
		first = first ?: member;
		joiner->has_several_hosts |= !are_on_one_host(first, member);
	}
	return joiner;
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct event *)a)->time_ns, ((const struct event *)b)->time_ns);
}

static void send_blind_time(struct joiner *joiner)
{
	array_sort(&joiner->blind, by_time);
	array_for_each(blind, &joiner->blind)
		stored_send(&joiner->sink, &(struct stored_event){ .event = *blind });
	joiner->blind.cnt = 0;
}

static void hold_blind_time(struct joiner *joiner, const struct event *event)
{
	*array_push(&joiner->blind) = *event;
	if (joiner->has_begun && joiner->blind.cnt >= BLIND_HELD_MAX)
		send_blind_time(joiner);
}

void joiner_blind(struct joiner *joiner, enum blind_reason reason, struct time_range stretch)
{
	hold_blind_time(joiner,
			&(struct event){ EVENT_BLIND, stretch.end_ns,
					 .blind = { reason, stretch.end_ns - stretch.start_ns } });
}

static pid_t id_with_reuses(pid_t real, unsigned int reuse_cnt)
{
	return real_id(real) | (pid_t)(MIN(reuse_cnt, REUSES_MAX) << REAL_ID_BITS);
}

/* A thread counts at least as many reuses as its process. Only loops and processes claim an id. */
static pid_t id_for(struct joiner *joiner, pid_t real, unsigned int reuse_cnt, bool claims)
{
	struct joined_process *process = joiner->process;
	struct given_id *given = hash_find(process->ids, real, real);
	uint16_t *use_cnt = &joiner->use_cnts[real_id(real)];

	if (given || !real)
		return given ? given->id : 0;
	if (!claims || HASH_COUNT(process->ids) == IDS_OF_PROCESS_MAX)
		return id_with_reuses(real, reuse_cnt);
	given = must_new(struct given_id, .real = real,
			 .id = id_with_reuses(real, MAX(reuse_cnt, *use_cnt)));
	*use_cnt = (uint16_t)(id_reuse_cnt(given->id) + 1);
	HASH_ADD_INT(process->ids, real, given);
	return given->id;
}

static void add_unless_zero(uint64_t *number, uint64_t offset)
{
	if (number && *number)
		*number += offset;
}

static void shift_times(struct stored_event *stored, uint64_t shift_ns)
{
	struct layout layout = event_layout(stored->event.kind);

	stored->event.time_ns += shift_ns;
	for (size_t i = 0; shift_ns && i < layout.cnt; i++)
		if (layout.fields[i].type == FIELD_TIME)
			add_unless_zero((uint64_t *)field_in(&layout.fields[i], stored), shift_ns);
}

static void renumber(struct joiner *joiner, struct stored_event *stored)
{
	struct event *event = &stored->event;
	uint64_t offset = joiner->process->count_offset;

	event->pid = id_for(joiner, event->pid, 0, true);
	event->tid =
		id_for(joiner, event->tid, id_reuse_cnt(event->pid), event->kind == EVENT_LOOP);
	if (stored->stall_id)
		stored->stall_id = stored->stall_id * MEMBER_TAG_CNT + joiner->member->tag;
	add_unless_zero((uint64_t *)turn_of(event), offset);
	if (event->kind == EVENT_BLAME)
		add_unless_zero(&event->blame.turn, offset);
	else if (event->kind == EVENT_REQUEST_PART)
		add_unless_zero(&event->request_part.turn, offset);
}

/* The reader's own warnings are about "the recording", so they get its name. */
static const char *word_warning(const struct joiner *joiner, struct warning warning,
				struct diag *room)
{
	if (warning.code != WARNING_RECORDING_GAP && warning.code != WARNING_RECORDING_PARTIAL)
		return warning.text;
	diag_fail(room, 0, "%.200s: %s", joiner->member->source->path, warning.text);
	return room->message;
}

/* Returns whether to pass it on. Figures of different hosts must never meet in one meter. */
static bool prepare_counter(const struct joiner *joiner, struct event *event, struct diag *room)
{
	struct counter_event *counter = &event->counter;

	if (counter->source == SOURCE_HOST)
		return !joiner->has_several_hosts && event->time_ns > joiner->shared_until_ns;
	if (counter->source == SOURCE_CGROUP && counter->name && joiner->has_several_hosts) {
		diag_fail(room, 0, "%s:%s", joiner->member->source->label.host, counter->name);
		counter->name = room->message;
	}
	return true;
}

/* Returns whether to pass it on. */
static bool prepare(struct joiner *joiner, struct stored_event *stored, struct diag *room)
{
	struct event *event = &stored->event;

	switch (event->kind) {
	case EVENT_RUN:
		event->time_ns = joiner->range.start_ns;
		event->run.wall_ns = event->time_ns + joiner->service->wall_offset_ns;
		joiner->has_begun = true;
		return true;
	case EVENT_BLIND:
		/* What one recording lacks hides nothing of the others. */
		event->tid = event->tid ?: joiner->first_pid;
		hold_blind_time(joiner, event);
		return false;
	case EVENT_LOSS:
		return event->pid || event->time_ns > joiner->shared_until_ns;
	case EVENT_WARNING:
		event->warning.text = word_warning(joiner, event->warning, room);
		return true;
	case EVENT_COUNTER:
		return prepare_counter(joiner, event, room);
	default:
		if (event->kind == EVENT_PROCESS && !joiner->first_pid)
			joiner->first_pid = event->pid;
		/* It refuses a process or a loop that an earlier recording has begun. */
		return roster_note(&joiner->process->running, stored);
	}
}

static void accept_stored(void *context, const struct stored_event *original)
{
	struct joiner *joiner = context;
	struct stored_event stored = *original;
	struct diag room;

	shift_times(&stored, joiner->member->shift_ns);
	renumber(joiner, &stored);
	if (stored.event.kind != EVENT_BLIND)
		joiner->latest_ns = MAX(joiner->latest_ns, stored.event.time_ns);
	if (prepare(joiner, &stored, &room))
		stored_send(&joiner->sink, &stored);
}

static bool continues(const struct member *later, const struct member *member)
{
	while (later && later != member)
		later = later->earlier;
	return later;
}

struct stored_sink joiner_begin(struct joiner *joiner, const struct member *member)
{
	joiner->member = member;
	joiner->process = NULL;
	joiner->first_pid = 0;
	joiner->latest_ns = joiner->shared_until_ns = 0;
	array_for_each(process, &joiner->processes) {
		if (are_on_one_host(process->latest, member))
			joiner->shared_until_ns =
				MAX(joiner->shared_until_ns, process->latest->end_ns);
		if (continues(member, process->latest))
			joiner->process = process;
	}
	if (joiner->process)
		joiner->process->count_offset += UINT64_C(1) << COUNT_BITS;
	else
		joiner->process = array_push(&joiner->processes);
	joiner->process->latest = member;
	return (struct stored_sink){ accept_stored, joiner };
}

static bool is_continued(const struct joiner *joiner)
{
	array_for_each(other, &joiner->service->members)
		if (other > joiner->member && other->is_chosen && continues(other, joiner->member))
			return true;
	return false;
}

/*
 * What a recording that stops early leaves open must not last to the end of the report. Its process
 * did not exit, though, and its main loop goes on if another recording has it.
 */
pid_t joiner_end(struct joiner *joiner)
{
	const struct member *member = joiner->member;
	struct roster *running = &joiner->process->running, staying = { 0 };
	bool goes_on = is_continued(joiner);

	if (!goes_on &&
	    (member->recording.is_growing || member->end_ns + SAME_END_NS >= joiner->range.end_ns))
		return joiner->first_pid;
	array_for_each(listed, &running->events) {
		const struct event *event = &(*listed)->event;

		if (event->kind == EVENT_PROCESS ||
		    (goes_on && event->kind == EVENT_LOOP && event->loop.role == LOOP_MAIN))
			roster_note(&staying, *listed);
	}
	roster_send_ends(running, &staying, joiner->latest_ns, &joiner->sink);
	roster_clear(running);
	*running = staying;
	return joiner->first_pid;
}

void joiner_finish(struct joiner *joiner)
{
	if (joiner->has_begun)
		send_blind_time(joiner);
	array_for_each(process, &joiner->processes) {
		hash_free_all(process->ids, free);
		roster_clear(&process->running);
	}
	array_free(&joiner->processes);
	array_free(&joiner->blind);
	free(joiner->use_cnts);
	free(joiner);
}
