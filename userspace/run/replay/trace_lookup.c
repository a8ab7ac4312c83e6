/* Finds the requests with a trace id in a recording, through the index of each shard. */
#include <errno.h>

#include "core/mask/mask.h"
#include "core/typed/trace_id.h"
#include "userspace/recording/format/trace_index.h"
#include "userspace/run/replay/window.h"

#define HEX_ID_SZ 32

struct trace_search {
	struct replay_window *window;
	uint64_t sequence; /* of the shard that is being read */
	bool has_requests, has_traffic, is_damaged;
	uint64_t slow_ns; /* known with the traffic */
};

static bool look_at(void *context, const struct stored_event *stored)
{
	struct trace_search *search = context;
	struct replay_window *window = search->window;
	const struct event *event = &stored->event;

	search->has_requests |= event->kind == EVENT_REQUEST;
	if (event->kind != EVENT_REQUEST || !request_has_id(&event->request, window->trace_id))
		return true;
	window->from_ns = MIN(window->from_ns, saturating_sub(event->request.stalls_from_ns, 1));
	window->from_ns = MIN(window->from_ns, saturating_sub(event->time_ns, 1));
	window->to_ns = MAX(window->to_ns, MAX(event->request.stalls_until_ns, event->time_ns));
	window->last_sequence = search->sequence;
	if (event->request.stalls_until_ns >
	    MAX(window->outlasted_ns, event->request.start_ns + event->request.duration_ns)) {
		window->outlasted_ns = event->request.stalls_until_ns;
		window->outlasted_tid = event->tid;
	}
	return true;
}

static bool look_at_traffic(void *context, const struct stored_event *stored)
{
	struct trace_search *search = context;

	search->has_traffic = stored->event.kind == EVENT_TRAFFIC;
	if (search->has_traffic)
		search->slow_ns = stored->event.traffic.slow_ns;
	return !search->has_traffic;
}

/* What was kept is told every second, so the start of one shard is enough. */
static int explain_miss(const struct recording *recording, struct trace_search *search,
			struct diag *d)
{
	const struct shard *first = &recording->shards.items[0].shard;
	struct shard_visit visit = { .accept = look_at_traffic,
				     .context = search,
				     .only_kind = EVENT_TRAFFIC };
	const char *id = search->window->trace_id;
	const char *damage = search->is_damaged ? " (a part of it is damaged)" : "";
	const char *advice = "check the id and the time; `loopscope requests` lists the slowest";

	shard_read_summary(recording->dir_fd, first, &visit);

	bool keeps_all = search->has_traffic && !search->slow_ns;

	if (!search->has_requests)
		return diag_fail(d, -ENOENT, "the recording holds no requests at all%s; %s", damage,
				 keeps_all ? "record while the process serves HTTP/1, and with "
					     "--children for a cluster"
				 : search->has_traffic ? "only slow and failed ones are kept, so "
							 "record with --slow 0 for all"
						       : "record with --requests");
	if (strlen(id) < HEX_ID_SZ && !id[strspn(id, "0123456789abcdefABCDEF-")])
		advice = "if that is the start of an id, give the whole, as `loopscope requests` "
			 "lists it";
	else if (search->slow_ns)
		advice = "only slow and failed ones are kept (record with --slow 0 for all), and "
			 "`loopscope requests` lists them";
	return diag_fail(d, -ENOENT, "the recording%s holds no request with the id '%.140s'%s; %s",
			 damage, id, keeps_all ? ", though it was made with --slow 0" : "", advice);
}

int trace_lookup(const struct recording *recording, const char *id, struct replay_window *out,
		 struct diag *d)
{
	struct trace_search search = { .window = out, .is_damaged = recording->unreadable.cnt };
	struct typed_text given = typed_trace_id(id);

	/* A longer id was cut there when it was recorded. */
	given.text[TRACE_ID_SZ - 1] = '\0';
	*out = (struct replay_window){ .from_ns = UINT64_MAX };
	mask_copy(MASK_ID, out->trace_id, sizeof(out->trace_id), given.text);

	uint64_t hash = trace_hash(out->trace_id);
	/* An index that an older loopscope wrote knows a secret id only as it was. */
	bool is_indexed = !mask_is_digest(out->trace_id);

	array_for_each(entry, &recording->shards) {
		struct shard_visit visit = { .accept = look_at,
					     .context = &search,
					     .only_kind = EVENT_REQUEST };

		search.sequence = entry->shard.sequence;
		search.has_requests |= entry->shard.index_page_cnt != 0;
		if (!is_indexed || shard_may_hold_trace(recording->dir_fd, &entry->shard, hash))
			search.is_damaged |= shard_read(recording->dir_fd, &entry->shard,
							SECTION_EVENTS, &visit) != 0;
	}
	return out->last_sequence ? 0 : explain_miss(recording, &search, d);
}
