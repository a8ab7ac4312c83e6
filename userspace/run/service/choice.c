#include "userspace/run/service/choice.h"

#include <errno.h>
#include <inttypes.h>

#include "userspace/recording/time_text.h"
#include "userspace/run/service/joiner.h"

struct time_range member_range(const struct member *member)
{
	const struct replay_window *window = &member->window;
	uint64_t start_ns = member->recording.shards.items[0].shard.header.start_ns;

	return (struct time_range){ MAX(MAX(window->from_ns, start_ns), 1) + member->shift_ns,
				    MIN(window->to_ns, last_shard(&member->recording)->end_ns) +
					    member->shift_ns };
}

static int choose_in(const struct service *service, struct member *member,
		     const struct replay_options *options, struct diag *d)
{
	member_open(service, member);

	int err = window_choose(&member->recording, options, &member->window, d);

	member_close(member);
	member->is_chosen = !err;
	return err;
}

/* Of two copies of a recording, the first counts. */
static bool is_in_earlier(const struct member *member)
{
	return member->earlier && member->earlier->is_chosen &&
	       member_range(member).end_ns <= member->earlier->end_ns;
}

static int choose_trace(struct service *service, const struct replay_options *options,
			struct diag *d)
{
	bool is_found = false;

	array_for_each(member, &service->members) {
		member->is_chosen =
			!choose_in(service, member, options, d) && !is_in_earlier(member);
		is_found |= member->is_chosen;
	}
	if (is_found || service->members.cnt == 1)
		return is_found ? 0 : -ENOENT;
	return diag_fail(
		d, -ENOENT,
		"no recording of %.100s holds a request with the id '%.140s'; only slow and "
		"failed ones are kept, under --requests, and `loopscope requests` lists them",
		service->name, service->members.items[0].window.trace_id);
}

static int choose_stall(struct service *service, const struct replay_options *options,
			struct diag *d)
{
	struct replay_options own = *options;

	own.stall_id = options->stall_id / MEMBER_TAG_CNT;
	array_for_each(member, &service->members) {
		if (!own.stall_id || member->tag != options->stall_id % MEMBER_TAG_CNT)
			continue;

		int err = choose_in(service, member, &own, d);

		if (err != -ENOENT)
			return err;
	}
	return diag_fail(d, -ENOENT,
			 "no recording of %.100s holds a stall %" PRIu64
			 "; without --stall, the report lists the worst, with their ids",
			 service->name, options->stall_id);
}

static int parse_edge(const struct service *service, const char *flag, const char *text,
		      struct time_frame frame, uint64_t *out_ns, struct diag *d)
{
	struct parsed_time moment;

	if (!text)
		return 0;
	frame.wall_ns = frame.start_ns + service->wall_offset_ns;

	int err = moment_parse(flag, text, &frame, &moment, d);

	if (!err)
		*out_ns = moment.is_wall ? saturating_sub(frame.start_ns + moment.ns, frame.wall_ns)
					 : moment.ns;
	return err;
}

static int parse_range(const struct service *service, const struct replay_options *options,
		       struct time_range *out, struct diag *d)
{
	struct time_frame frame = { service->start_ns, service->start_ns,
				    .end_ns = service->end_ns };
	int err = parse_edge(service, "--from", options->from, frame, &out->start_ns, d);

	frame.start_ns = MAX(out->start_ns, service->start_ns);
	frame.prefer_earliest = true;
	return err ?: parse_edge(service, "--to", options->to, frame, &out->end_ns, d);
}

static bool has_main_thread(const struct service *service, pid_t tid)
{
	array_for_each(member, &service->members)
		if (tid && member->source->label.pid == tid)
			return true;
	return false;
}

static int choose_range(struct service *service, const struct replay_options *options,
			struct service_choice *choice, struct diag *d)
{
	int err = parse_range(service, options, &choice->asked, d);
	bool is_of_one_pid = has_main_thread(service, options->tid), is_found = false;

	if (err)
		return err;
	array_for_each(member, &service->members) {
		uint64_t from_ns = choice->asked.start_ns, to_ns = choice->asked.end_ns;

		if (member->earlier && member->earlier->end_ns > member->origin_ns)
			from_ns = MAX(from_ns, member->earlier->end_ns);
		/* One that was cut before its first event is read too, for its warning. */
		if (to_ns <= MAX(from_ns, member->start_ns) || from_ns >= member->end_ns ||
		    (is_of_one_pid && member->source->label.pid != options->tid))
			continue;
		member_open(service, member);
		member->window = window_between(
			&member->recording, saturating_sub(from_ns, member->shift_ns),
			to_ns == UINT64_MAX ? to_ns : to_ns - member->shift_ns, options->tid);
		member_close(member);
		member->is_chosen = is_found = true;
	}
	if (is_found)
		return 0;
	return diag_fail(
		d, -ERANGE,
		"that range is empty; the recordings of %.100s run from %s to %s, though not "
		"all the time, and --from must come before --to",
		service->name, wall_text(service->start_ns + service->wall_offset_ns).text,
		wall_text(service->end_ns + service->wall_offset_ns).text);
}

static int latest_end_first(const void *left, const void *right)
{
	struct member *const *a = left, *const *b = right;

	return COMPARE((*b)->end_ns, (*a)->end_ns) ?: COMPARE(*b, *a);
}

static void keep_latest(struct service *service, struct service_choice *choice)
{
	ARRAY_OF(struct member *) chosen = { 0 };

	array_for_each(member, &service->members)
		if (member->is_chosen)
			*array_push(&chosen) = member;
	array_sort(&chosen, latest_end_first);
	choice->range.start_ns = UINT64_MAX;
	array_for_each(member, &chosen) {
		struct time_range range = member_range(*member);

		if (choice->cnt == JOINED_RECORDINGS_MAX) {
			(*member)->is_chosen = false;
			choice->left_out_cnt++;
			choice->left_out_until_ns = MAX(choice->left_out_until_ns, range.end_ns);
			continue;
		}
		choice->cnt++;
		choice->range.start_ns = MIN(choice->range.start_ns, range.start_ns);
		choice->range.end_ns = MAX(choice->range.end_ns, range.end_ns);
	}
	array_free(&chosen);
}

int service_choose(struct service *service, const struct replay_options *options,
		   struct service_choice *out, struct diag *d)
{
	*out = (struct service_choice){ { 0, UINT64_MAX },
					.is_range = !options->trace_id && !options->stall_id };

	int err = options->trace_id   ? choose_trace(service, options, d)
		  : options->stall_id ? choose_stall(service, options, d)
				      : choose_range(service, options, out, d);

	keep_latest(service, out);
	return err;
}
