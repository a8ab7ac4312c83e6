#include "userspace/capture/inspector/timeline.h"

void timeline_add_hold(struct profile_timeline *timeline, const struct loop_hold *hold)
{
	size_t *cnt = &timeline->holds.cnt;

	if (*cnt && timeline->holds.items[*cnt - 1].state == STALL_ONGOING)
		--*cnt;
	if (hold->start_ns && hold->start_ns <= hold->end_ns && *cnt < TIMELINE_HOLDS_MAX &&
	    (!*cnt || hold->start_ns >= timeline->holds.items[*cnt - 1].end_ns))
		*array_push(&timeline->holds) = *hold;
}

static void send(const struct profile_timeline *timeline, struct event event)
{
	event.pid = timeline->output.pid;
	event.tid = timeline->output.tid;
	event_send(&timeline->output.sink, &event);
}

/* Sends the samples from `stretch->end` up to a time. Returns the time seen busy. */
static uint64_t send_until(struct profile_timeline *timeline, struct stretch *stretch,
			   uint64_t end_ns)
{
	const struct v8_profile *profile = stretch->profile;
	uint64_t busy_ns;

	stretch->first = stretch->end;
	stretch->start_ns = timeline->sampled_until_ns;
	while (stretch->end < profile->samples.cnt &&
	       profile->samples.items[stretch->end].time_ns <= end_ns)
		stretch->end++;
	busy_ns = stretch_send(stretch, &timeline->output);
	if (stretch->end > stretch->first)
		timeline->sampled_until_ns = MAX(timeline->sampled_until_ns,
						 profile->samples.items[stretch->end - 1].time_ns);
	return busy_ns;
}

static void send_stall(const struct profile_timeline *timeline, uint64_t time_ns,
		       enum stall_state state)
{
	const struct loop_hold *entered = &timeline->entered;
	/* It may have gone on until then. */
	uint64_t unseen_ns =
		state == STALL_ENDED_BY_EXIT ? saturating_sub(timeline->gone_ns, time_ns) : 0;

	if (time_ns - entered->start_ns >= timeline->threshold_ns)
		send(timeline,
		     (struct event){
			     .kind = EVENT_STALL,
			     .time_ns = time_ns,
			     .stall = { .turn = timeline->output.turn,
					.start_ns = entered->start_ns,
					.state = state,
					.started_before_attach = entered->since_attach,
					.uncertainty_ns = timeline->resolution_ns + unseen_ns } });
}

/* A stall that was sent as ongoing must end, whatever the peer says of it next. */
static void leave_hold(struct profile_timeline *timeline, enum stall_state state)
{
	if (timeline->entered.start_ns)
		send_stall(timeline, timeline->sent_until_ns, state);
	timeline->entered = (struct loop_hold){ 0 };
	timeline->output.turn++;
}

static uint64_t send_ordinary(struct profile_timeline *timeline, struct stretch *stretch,
			      uint64_t end_ns)
{
	leave_hold(timeline, STALL_ENDED);
	stretch->in_stall = stretch->off_cpu = stretch->process_off_cpu = stretch->may_page = false;
	timeline->sent_until_ns = end_ns;
	return send_until(timeline, stretch, end_ns);
}

/* Sends what precedes the hold, and as much of it as lies before `end_ns`. */
static uint64_t send_hold(struct profile_timeline *timeline, struct stretch *stretch,
			  const struct loop_hold *hold, uint64_t end_ns)
{
	uint64_t length_ns = hold->end_ns - hold->start_ns, busy_ns = 0;
	uint64_t until_ns = MIN(hold->end_ns, end_ns);

	if (!timeline->entered.start_ns || hold->start_ns > timeline->sent_until_ns) {
		uint64_t start_ns = MAX(hold->start_ns, timeline->sent_until_ns);

		busy_ns = send_ordinary(timeline, stretch, start_ns);
		timeline->output.turn++;
		timeline->entered = *hold;
		timeline->entered.start_ns = start_ns;
		timeline->sampled_until_ns = MAX(timeline->sampled_until_ns, start_ns);
	}
	stretch->in_stall = true;
	stretch->off_cpu = length_ns >= timeline->threshold_ns &&
			   (hold->cpu_ns - hold->others_cpu_ns) * 2 < length_ns;
	stretch->process_off_cpu = stretch->off_cpu && hold->cpu_ns * 2 < length_ns;
	stretch->may_page = length_ns >= timeline->threshold_ns &&
			    hold->major_faults * MAJOR_FAULT_MIN_NS * 2 >= length_ns;
	send_until(timeline, stretch, until_ns);
	busy_ns += until_ns - timeline->sent_until_ns;
	timeline->sent_until_ns = until_ns;
	if (hold->state != STALL_ONGOING && until_ns == hold->end_ns)
		leave_hold(timeline, hold->state);
	else
		send_stall(timeline, until_ns, STALL_ONGOING);
	return busy_ns;
}

static void drop_sent_holds(struct profile_timeline *timeline)
{
	size_t kept_cnt = 0;

	array_for_each(hold, &timeline->holds)
		if (hold->end_ns > timeline->sent_until_ns)
			timeline->holds.items[kept_cnt++] = *hold;
	timeline->holds.cnt = kept_cnt;
}

void timeline_add_profile(struct profile_timeline *timeline, const struct v8_profile *profile)
{
	static const struct histogram uncounted;
	struct stretch stretch = { .profile = profile };
	uint64_t end_ns = profile->end_ns, busy_ns = 0;

	if (end_ns <= timeline->sent_until_ns)
		return;
	/* Each profile begins a moment before the last one ends. */
	while (stretch.end < profile->samples.cnt &&
	       profile->samples.items[stretch.end].time_ns <= timeline->sent_until_ns)
		stretch.end++;
	array_for_each(hold, &timeline->holds)
		if (hold->start_ns < end_ns && hold->end_ns > timeline->sent_until_ns)
			busy_ns += send_hold(timeline, &stretch, hold, end_ns);
	if (timeline->sent_until_ns < end_ns)
		busy_ns += send_ordinary(timeline, &stretch, end_ns);
	drop_sent_holds(timeline);
	send(timeline, (struct event){ .kind = EVENT_INTERVAL,
				       .time_ns = end_ns,
				       .interval = { .busy_ns = busy_ns, .lengths = &uncounted } });
	event_send(&timeline->output.sink,
		   &(struct event){ .kind = EVENT_WATERMARK, .time_ns = end_ns });
}

void timeline_add_silence(struct profile_timeline *timeline, uint64_t end_ns)
{
	timeline_add_profile(timeline,
			     &(struct v8_profile){ .start_ns = end_ns, .end_ns = end_ns });
}

void timeline_add_exit(struct profile_timeline *timeline)
{
	leave_hold(timeline, STALL_ENDED_BY_EXIT);
}

void timeline_release(struct profile_timeline *timeline)
{
	array_free(&timeline->holds);
}
