/*
 * anonymize SOURCE DIR
 *
 * Copies a recording without the names of the machine's other processes. The kernel names whichever
 * task kept the loop from its CPU, and no namespace hides that.
 */
#include <err.h>

#include "core/text.h"
#include "userspace/recording/record.h"
#include "userspace/run/replay.h"

/* The title of programs/neighbour.js, which some incidents expect to see named. */
#define NEIGHBOUR "nightly-batch"

struct recording_copy {
	struct recorder *recorder;
	uint64_t to_wall_ns, stall_cnt;
};

static void hide_stranger(const char **held_by)
{
	if (*held_by && !text_starts_with(*held_by, NEIGHBOUR))
		*held_by = "another task";
}

static void copy_event(void *context, const struct event *original)
{
	struct recording_copy *copy = context;
	struct event event = *original;

	if (event.kind == EVENT_WAIT)
		hide_stranger(&event.wait.held_by);
	if (event.kind == EVENT_WAKE_DELAY)
		hide_stranger(&event.wake_delay.held_by);
	copy->stall_cnt += event.kind == EVENT_STALL && event.stall.state != STALL_ONGOING;
	recorder_accept(copy->recorder, &event, copy->stall_cnt);
	if (event.kind == EVENT_WATERMARK)
		recorder_advance(copy->recorder, event.time_ns, event.time_ns + copy->to_wall_ns);
}

int main(int argc, char **argv)
{
	struct recording_copy copy = { 0 };
	struct replay_options options = { .every_event = true };
	struct replay *replay;
	struct report *report;
	struct diag d;

	if (argc != 3)
		errx(1, "usage: SOURCE DIR");
	if (replay_open(argv[1], &replay, &d) || replay_run(replay, &options, &report, &d))
		errx(1, "%s", d.message);
	copy.to_wall_ns = report->wall_start_ns - report->start_ns;
	options.tap = (struct event_sink){ copy_event, &copy };
	if (recorder_open(&(struct record_options){ .path = argv[2] }, &copy.recorder, &d) ||
	    replay_run(replay, &options, &report, &d) || recorder_close(copy.recorder, &d))
		errx(1, "%s", d.message);
	return 0;
}
