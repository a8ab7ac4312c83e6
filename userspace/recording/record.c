#include "userspace/recording/record.h"

#include <sys/random.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/host.h"
#include "userspace/recording/format/shard_writer.h"
#include "userspace/recording/roster.h"
#include "userspace/recording/writer/summary.h"
#include "userspace/recording/writer/thinner.h"

/* With what the thinner holds back, under a second is lost if we are killed. */
#define FLUSH_INTERVAL_NS (250 * NS_PER_MS)
/* For a recording of the agent, while it has only ordinary turns. */
#define CALM_FLUSH_INTERVAL_NS (5 * NS_PER_S)
#define CALM_UNFLUSHED_MAX_SZ (8 * KIB)
/* The agent's first shards are as long as those of a recording of this age. */
#define HEAD_START_NS (300 * NS_PER_S)
/* Minutes of a busy service. With more than this unwritten, events are lost instead. */
#define BACKLOG_MAX_SZ (8 * MIB)

struct recorder {
	struct retention *retention;
	struct spool_folder *folder;
	bool is_of_agent, has_begun;
	struct thinner *thinner;

	struct roster accepted; /* as of the latest event, for the numbers of stalls that go on */
	uint64_t accepted_stall_cnt;
	struct roster stored; /* as of the latest event that has left the thinner */
	uint64_t stored_stall_cnt, latest_ns;

	struct shard_header header; /* of the latest shard; number 0 before the first */
	struct shard_writer *writer; /* NULL while the disk is behind */
	struct shard_summary *summary;
	uint64_t shard_sz; /* as the retention has counted it so far */
	uint64_t thinned_to_ns; /* for the next shard */
	uint64_t flushed_ns, lost_cnt;
	bool has_urgent_event; /* a stall or a wake delay, which must be written soon */
};

static void add_to_summary(void *context, const struct stored_event *stored)
{
	shard_writer_add(context, SECTION_SUMMARY, stored);
}

static void add_to_shard(struct recorder *recorder, const struct stored_event *stored)
{
	shard_writer_add(recorder->writer, SECTION_EVENTS, stored);
	summary_accept(recorder->summary, stored);
}

static void begin_shard(struct recorder *recorder, uint64_t start_ns, uint64_t wall_ns)
{
	struct shard_header *header = &recorder->header;

	header->sequence++;
	header->start_ns = recorder->latest_ns = start_ns;
	header->wall_ns = wall_ns;
	header->thinned_to_ns = recorder->thinned_to_ns;
	recorder->writer = shard_writer_new(*header, recorder->is_of_agent);
	recorder->summary = summary_new((struct stored_sink){ add_to_summary, recorder->writer });
	array_for_each(current, &recorder->stored.events) {
		(*current)->repeated = true;
		add_to_shard(recorder, *current);
	}
}

static void write_out(struct recorder *recorder, struct bytes bytes)
{
	size_t sz = bytes.cnt + (recorder->shard_sz ? 0 : recorder->retention->shard_overhead_sz);

	recorder->shard_sz += sz;
	retention_make_room(recorder->retention, sz, recorder->latest_ns);
	spool_append(recorder->folder, recorder->header.sequence, bytes);
}

static void write_out_last(struct recorder *recorder, struct bytes bytes, bool is_last)
{
	write_out(recorder, bytes);
	retention_end_shard(recorder->retention,
			    (struct kept_shard){ recorder->folder, recorder->shard_sz,
						 (int64_t)recorder->latest_ns, is_last });
	recorder->shard_sz = 0;
}

static struct bytes finish_shard(struct recorder *recorder, bool is_last)
{
	struct shard_writer *writer = recorder->writer;

	summary_finish(recorder->summary);
	recorder->writer = NULL;
	return shard_writer_finish(
		writer,
		(struct shard_trailer){ .is_last = is_last,
					.span_ns = recorder->latest_ns - recorder->header.start_ns,
					.stall_cnt = recorder->stored_stall_cnt });
}

static bool disk_is_behind(const struct recorder *recorder)
{
	return spool_status(recorder->retention->spool).backlog_sz > BACKLOG_MAX_SZ;
}

static void store(void *context, const struct stored_event *stored)
{
	struct recorder *recorder = context;
	const struct event *event = &stored->event;

	if (event->kind == EVENT_RUN && !recorder->has_begun) {
		recorder->has_begun = true;
		recorder->header.origin_ns = event->time_ns;
		if (!disk_is_behind(recorder))
			begin_shard(recorder, event->time_ns, event->run.wall_ns);
	}
	roster_note(&recorder->stored, stored);
	recorder->has_urgent_event |= event->kind == EVENT_STALL || event->kind == EVENT_WAKE_DELAY;
	recorder->stored_stall_cnt = MAX(recorder->stored_stall_cnt, stored->stall_id);
	recorder->latest_ns = MAX(recorder->latest_ns, event->time_ns);
	if (recorder->writer) {
		add_to_shard(recorder, stored);
	} else if (recorder->has_begun) {
		recorder->lost_cnt++;
		recorder->retention->unrecorded_cnt++;
	}
}

static struct recorder *recorder_new(struct retention *retention, const char *folder_name,
				     bool is_of_agent)
{
	struct recorder *recorder = must_calloc(1, sizeof(*recorder));
	struct shard_header *header = &recorder->header;
	char host[HOST_NAME_SZ];

	retention->writer_cnt++;
	recorder->retention = retention;
	recorder->is_of_agent = is_of_agent;
	recorder->thinner = thinner_new((struct stored_sink){ store, recorder });
	if (getrandom(&header->recording_id, sizeof(header->recording_id), GRND_NONBLOCK) < 0)
		header->recording_id = clock_wall_ns();
	if (is_of_agent)
		header->recording_id =
			header->recording_id << 32 | folder_name_checksum(folder_name);
	recorder->folder = spool_add_folder(retention->spool, folder_name, header->recording_id);
	host_name(host);
	text_copy_valid(header->host, sizeof(header->host), host);
	return recorder;
}

int recorder_open(const struct record_options *options, struct recorder **out, struct diag *d)
{
	struct retention retention = { .max_sz = options->max_sz,
				       .retain_ns = options->retain_ns,
				       .warner = options->warner };
	int err = spool_open(options->path, &retention.spool, d);

	if (!err)
		*out = recorder_new(must_copy(&retention, sizeof(retention)), ".", false);
	return err;
}

struct recorder *recorder_join(struct retention *retention, const char *folder_name)
{
	return recorder_new(retention, folder_name, true);
}

void recorder_accept(struct recorder *recorder, const struct event *event, uint64_t stall_cnt)
{
	struct stored_event stored = { .event = *event };

	if (event->kind == EVENT_STALL) {
		const struct stored_event *before = roster_find(&recorder->accepted, event);

		if (stall_cnt > recorder->accepted_stall_cnt)
			stored.stall_id = stall_cnt;
		else if (before)
			stored.stall_id = before->stall_id;
		recorder->accepted_stall_cnt = stall_cnt;
	}
	roster_note(&recorder->accepted, &stored);
	thinner_accept(recorder->thinner, &stored);
}

static void record_loss(struct recorder *recorder)
{
	struct stored_event loss = { .event = { .kind = EVENT_LOSS,
						.time_ns = recorder->latest_ns,
						.lost_cnt = recorder->lost_cnt } };

	if (recorder->lost_cnt)
		add_to_shard(recorder, &loss);
	recorder->lost_cnt = 0;
}

static bool shard_is_due(const struct recorder *recorder)
{
	const struct retention *retention = recorder->retention;
	const struct shard_header *header = &recorder->header;
	uint64_t age_ns = MAX(header->start_ns - header->origin_ns,
			      recorder->is_of_agent ? HEAD_START_NS : 0);

	return shard_writer_is_full(recorder->writer, retention_shard_sz(retention)) ||
	       recorder->latest_ns - header->start_ns >= retention_shard_ns(retention, age_ns) ||
	       disk_is_behind(recorder);
}

static bool shard_was_moved(const struct recorder *recorder)
{
	return recorder->writer &&
	       spool_taken_sequence(recorder->folder) == recorder->header.sequence;
}

static void flush(struct recorder *recorder, uint64_t now_ns, uint64_t wall_ns)
{
	bool was_moved = shard_was_moved(recorder);

	if (was_moved)
		warner_say(&recorder->retention->warner, WARNING_RECORDING_GAP,
			   "%s was moved or deleted while it was being written; the recording goes "
			   "on in a new shard, in the old place",
			   spool_shard_path(recorder->folder, recorder->header.sequence).text);
	recorder->flushed_ns = now_ns;
	recorder->has_urgent_event = false;
	if (was_moved || (recorder->writer && shard_is_due(recorder))) {
		write_out_last(recorder, finish_shard(recorder, false), false);
		recorder->thinned_to_ns = retention_thinned_to_ns(recorder->retention);
		thinner_set_period(recorder->thinner, recorder->thinned_to_ns);
	}
	if (!recorder->writer && !disk_is_behind(recorder)) {
		begin_shard(recorder, recorder->latest_ns, wall_ns - now_ns + recorder->latest_ns);
		record_loss(recorder);
	}
	if (recorder->writer)
		write_out(recorder, shard_writer_flush(recorder->writer));
}

static uint64_t flush_interval_ns(const struct recorder *recorder)
{
	bool is_calm = recorder->is_of_agent && recorder->writer && !recorder->has_urgent_event &&
		       !shard_was_moved(recorder) &&
		       shard_writer_unflushed_sz(recorder->writer) < CALM_UNFLUSHED_MAX_SZ;

	return is_calm ? CALM_FLUSH_INTERVAL_NS : FLUSH_INTERVAL_NS;
}

bool recorder_advance(struct recorder *recorder, uint64_t now_ns, uint64_t wall_ns)
{
	thinner_advance(recorder->thinner, now_ns);
	if (recorder->has_begun &&
	    (!recorder->flushed_ns || now_ns >= recorder->flushed_ns + flush_interval_ns(recorder)))
		flush(recorder, now_ns, wall_ns);
	return !spool_status(recorder->retention->spool).has_failed;
}

static void end_recording(struct recorder *recorder, bool keep)
{
	thinner_finish(recorder->thinner);
	if (recorder->writer) {
		struct bytes rest = finish_shard(recorder, true);

		if (keep)
			write_out_last(recorder, rest, true);
		else
			array_free(&rest);
	}
	spool_end_folder(recorder->folder);
	recorder->retention->writer_cnt--;
	roster_clear(&recorder->accepted);
	roster_clear(&recorder->stored);
	free(recorder);
}

void recorder_leave(struct recorder *recorder)
{
	end_recording(recorder, true);
}

static int close_with_spool(struct recorder *recorder, bool keep, struct diag *d)
{
	struct retention *retention = recorder->retention;

	end_recording(recorder, keep);

	int err = spool_close(retention->spool, d);

	array_free(&retention->finished);
	free(retention);
	return err;
}

int recorder_close(struct recorder *recorder, struct diag *d)
{
	return close_with_spool(recorder, true, d);
}

void recorder_abandon(struct recorder *recorder)
{
	close_with_spool(recorder, false, &(struct diag){ 0 });
}
