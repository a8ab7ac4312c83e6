/* Whose a recording is and when it was made, from a few small reads, however long it is. */
#include "userspace/run/folders/folder.h"

#include "core/text.h"
#include "userspace/analysis/analysis.h"

/* The processes are among a shard's first events. */
#define HEAD_SZ (64 * KIB)
#define HEAD_EVENTS_MAX 2000
/* From each end, in case some are damaged. */
#define SHARDS_TRIED_MAX 4

struct head_reader {
	struct recording_label *label;
	size_t event_cnt;
};

static void add_service(struct recording_label *label, const struct process_event *process)
{
	char *service = service_of(process), name[LABEL_TEXT_SZ];
	size_t i = 0;

	text_copy_valid(name, sizeof(name), service);
	free(service);
	while (i < label->service_cnt && !text_equals(label->services[i], name))
		i++;
	if (i == label->service_cnt && i < LABEL_SERVICES_MAX)
		memcpy(label->services[label->service_cnt++], name, sizeof(name));
}

static bool read_name(void *context, const struct stored_event *stored)
{
	struct head_reader *reader = context;
	const struct event *event = &stored->event;

	if (event->kind == EVENT_RUN && event->run.host)
		text_copy_valid(reader->label->host, LABEL_TEXT_SZ, event->run.host);
	if (event->kind == EVENT_PROCESS && !reader->label->pid) {
		reader->label->pid = event->pid;
		reader->label->start_ticks = event->process_start_ticks;
		text_copy_valid(reader->label->title, LABEL_TEXT_SZ, event->process.title);
	}
	if (event->kind == EVENT_PROCESS)
		add_service(reader->label, &event->process);
	return ++reader->event_cnt < HEAD_EVENTS_MAX &&
	       (event->kind != EVENT_WATERMARK || !reader->label->service_cnt);
}

/* The first part of a shard reads as one that is unfinished. */
static void read_head(int dir_fd, struct shard shard, struct recording_label *label)
{
	struct head_reader reader = { .label = label };

	shard.finished = false;
	shard.file_sz = MIN(shard.file_sz, HEAD_SZ);
	text_copy_valid(label->host, LABEL_TEXT_SZ, shard.header.host);
	shard_read(dir_fd, &shard, SECTION_EVENTS,
		   &(struct shard_visit){ .accept = read_name, .context = &reader });
}

void recording_label_read(int dir_fd, const sequence_list *sequences, struct recording_label *out)
{
	size_t tried_cnt = MIN(sequences->cnt, SHARDS_TRIED_MAX);
	struct shard shard;

	*out = (struct recording_label){ .service_cnt = 0 };
	for (size_t i = 0; i < tried_cnt && !out->service_cnt; i++) {
		if (shard_describe(dir_fd, sequences->items[i], &shard))
			continue;
		if (!out->start_wall_ns)
			out->start_wall_ns = shard.header.wall_ns;
		out->id = shard.header.recording_id;
		out->first_sequence = shard.sequence;
		read_head(dir_fd, shard, out);
	}
	for (size_t i = 1; i <= tried_cnt && !out->end_wall_ns; i++) {
		if (shard_describe(dir_fd, sequences->items[sequences->cnt - i], &shard))
			continue;
		out->end_wall_ns = shard.header.wall_ns + shard.trailer.span_ns;
		out->last_sequence = shard.sequence;
		out->ended = shard.trailer.is_last;
	}
}
