#include "userspace/capture/blind.h"

#include "core/clock.h"
#include "userspace/capture/stacks/look.h"

#define PART_NS NS_PER_S

void blind_send_part(const struct event_sink *sink, struct event header, enum blind_reason reason,
		     uint64_t *untold_since_ns, bool now)
{
	if (!*untold_since_ns || header.time_ns < *untold_since_ns + (now ? 1 : PART_NS))
		return;
	header.kind = EVENT_BLIND;
	header.blind = (struct blind_event){ reason, header.time_ns - *untold_since_ns };
	*untold_since_ns = header.time_ns;
	event_send(sink, &header);
}

/* Time spent in its poll, or waiting for a CPU while it booted. 0 if unknown. */
static uint64_t time_without_work_ns(const struct watched_loop *loop)
{
	struct loop_reader *reader = NULL;
	struct look look;
	bool is_known = !loop_reader_open(loop, &reader, &(struct diag){ 0 }) &&
			loop_reader_look(reader, &loop->subject, &look);

	loop_reader_free(reader);
	return is_known ? look_idle_ns(&look) + look.schedule.queued_ns : 0;
}

void blind_send_before_attach(const struct watched_loop *loop, uint64_t run_start_ns,
			      uint64_t threshold_ns)
{
	struct event header = loop_event_at(loop, EVENT_BLIND, clock_now_ns());
	struct task_stat stat;

	if (!process_thread_stat(loop_process(loop), loop->tid, &stat))
		return;

	uint64_t age_ns = saturating_sub(clock_wall_ns(), clock_wall_of_ticks(stat.start_ticks));
	uint64_t since_ns = MAX(saturating_sub(header.time_ns, age_ns), run_start_ns);

	if (header.time_ns >= since_ns + threshold_ns &&
	    age_ns >= time_without_work_ns(loop) + threshold_ns)
		blind_send_part(loop->owner->sink, header, BLIND_UNWATCHED, &since_ns, true);
}

uint64_t blind_ended_threads_cpu_ns(const struct process *process)
{
	/* Read first, so that later CPU time of live threads is not charged to ended ones. */
	uint64_t total_ns = process_cpu_ns(process), living_ns = 0;
	pid_list tids = { 0 };

	process_threads(process, &tids);
	array_for_each(tid, &tids) {
		char *schedule = process_thread_file(process, *tid, "schedstat");

		living_ns += schedule ? strtoull(schedule, NULL, 10) : 0;
		free(schedule);
	}
	array_free(&tids);
	return saturating_sub(total_ns, living_ns);
}
