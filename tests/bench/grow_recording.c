/*
 * grow_recording SOURCE SCRATCH DIR MB [DIR MB]...
 *
 * Makes long recordings from a short, real one. Its events go through a recorder again and again,
 * with noise in their times so that the copies do not compress away, until a shard of full size is
 * finished. Each DIR is then filled with copies of that shard, one after the other in time.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "tests/unit/support/seeded.h"
#include "userspace/recording/record.h"
#include "userspace/recording/recording.h"
#include "userspace/run/replay.h"

/* Shards grow with a recording's age, so the first one stands empty for as long as that takes. */
#define GROWN_NS (3600 * NS_PER_S)
#define GROWN_SHARD 2
#define NOISE_NS 65536

typedef ARRAY_OF(struct stored_event *) event_list;

static void collect(void *events, const struct event *event)
{
	*array_push((event_list *)events) =
		stored_event_copy(&(struct stored_event){ .event = *event });
}

static bool comes_once(enum event_kind kind)
{
	return kind == EVENT_RUN || kind == EVENT_PROCESS || kind == EVENT_LOOP;
}

static struct event shifted(struct event event, uint64_t shift_ns, struct seeded *random)
{
	event.time_ns += shift_ns + seeded_below(random, NOISE_NS);
	if (event.kind == EVENT_STALL)
		event.stall.start_ns += shift_ns;
	if (event.kind == EVENT_SAMPLE) {
		event.sample.cpu_ns += seeded_below(random, NOISE_NS);
		event.sample.turn_cpu_ns += seeded_below(random, NOISE_NS);
	}
	return event;
}

static void record_again(const event_list *events, const struct report *report, const char *path)
{
	struct seeded random = { 1 };
	struct recorder *recorder;
	uint64_t stall_cnt = 0, to_wall_ns = report->wall_start_ns - report->start_ns;
	char *next_shard = must_format("%s/%s", path, shard_name(GROWN_SHARD + 1).text);
	struct diag d;

	if (recorder_open(&(struct record_options){ .path = path }, &recorder, &d))
		errx(1, "%s", d.message);
	array_for_each(stored, events)
		if (comes_once((*stored)->event.kind))
			recorder_accept(recorder, &(*stored)->event, 0);
	for (uint64_t shift_ns = GROWN_NS; access(next_shard, F_OK);
	     shift_ns += report->duration_ns) {
		array_for_each(stored, events) {
			struct event event = shifted((*stored)->event, shift_ns, &random);

			if (comes_once(event.kind) ||
			    (event.kind == EVENT_STALL && event.stall.state == STALL_ONGOING))
				continue;
			stall_cnt += event.kind == EVENT_STALL;
			recorder_accept(recorder, &event, stall_cnt);
			if (event.kind == EVENT_WATERMARK &&
			    !recorder_advance(recorder, event.time_ns, event.time_ns + to_wall_ns))
				errx(1, "cannot write to %s", path);
		}
	}
	free(next_shard);
	if (recorder_close(recorder, &d))
		errx(1, "%s", d.message);
}

static void fill(const char *path, size_t megabytes, struct shard shard, char *bytes)
{
	size_t cnt = MAX((megabytes * 1000 * 1000 + shard.file_sz / 2) / shard.file_sz, 1);
	struct shard_header *header = &shard.header;

	if (mkdir(path, 0700) || chdir(path))
		err(1, "%s", path);
	header->origin_ns = header->start_ns;
	for (header->sequence = 1; header->sequence <= cnt; header->sequence++) {
		FILE *file = fopen(shard_name(header->sequence).text, "wx");

		header->checksum = shard_header_checksum(*header);
		shard.trailer.is_last = header->sequence == cnt;
		shard.trailer.checksum = shard_trailer_checksum(shard.trailer);
		memcpy(bytes, header, sizeof(*header));
		memcpy(bytes + shard.file_sz - sizeof(shard.trailer), &shard.trailer,
		       sizeof(shard.trailer));
		if (!file || !fwrite(bytes, shard.file_sz, 1, file) || fclose(file))
			err(1, "%s", path);
		header->start_ns += shard.trailer.span_ns;
		header->wall_ns += shard.trailer.span_ns;
	}
}

int main(int argc, char **argv)
{
	event_list events = { 0 };
	struct replay_options options = { .every_event = true, .tap = { collect, &events } };
	struct recording grown;
	struct replay *replay;
	struct report *report;
	struct diag d;

	if (argc < 5)
		errx(1, "usage: SOURCE SCRATCH DIR MB [DIR MB]...");
	if (replay_open(argv[1], &replay, &d) || replay_run(replay, &options, &report, &d))
		errx(1, "%s", d.message);
	record_again(&events, report, argv[2]);
	if (recording_open(argv[2], &grown, &d))
		errx(1, "%s", d.message);

	struct shard shard = grown.shards.items[GROWN_SHARD - 1].shard;
	char *bytes =
		file_read_at(grown.dir_fd, shard_name(shard.sequence).text, shard.file_sz, NULL);

	if (!bytes)
		err(1, "%s", argv[2]);
	for (int i = 3; i + 1 < argc; i += 2)
		fill(argv[i], strtoul(argv[i + 1], NULL, 10), shard, bytes);
	free(bytes);
	return 0;
}
