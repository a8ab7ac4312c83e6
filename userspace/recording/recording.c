#include "userspace/recording/recording.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/recording/marks.h"

/* Years of a busy service. */
#define SHARDS_MAX 200000
/* A recorder that is neither suspended nor waiting for the disk writes at least every 6 s. */
#define GROWING_LAG_MAX_NS (10 * NS_PER_S)
/* `record` writes four times as often. */
#define GROWTH_WAIT_MS 1000
#define GROWTH_POLL_MS 10

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int recording_list(int dir_fd, sequence_list *out)
{
	int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!dir) {
		file_close(fd);
		return -errno;
	}
	while (out->cnt <= SHARDS_MAX && (entry = readdir(dir))) {
		uint64_t sequence = shard_sequence_of(entry->d_name);

		if (sequence)
			*array_push(out) = sequence;
	}
	closedir(dir);
	array_sort(out, ascending);
	return out->cnt > SHARDS_MAX ? -E2BIG : 0;
}

static int refuse(const char *path, int err, struct diag *d)
{
	const char *why = strerror(-err);
	const char *remedy = "give the folder that `loopscope record -o` wrote";

	if (err == -EACCES) {
		remedy = "a recording is private to who made it, so use sudo, or make it yours "
			 "with `sudo chown -R`";
	} else if (err == -EPROTONOSUPPORT) {
		why = "its format is newer than this loopscope knows";
		remedy = "use the version that recorded it, or a later one";
	} else if (err == -EBADMSG) {
		why = "it is no recording, or all its shards are damaged";
	} else if (err == -ENODATA) {
		why = "it is no recording, for it holds no shard";
	} else if (err == -E2BIG) {
		why = "it holds more than 200,000 shards";
		remedy = "move those that are needed to another folder";
	}
	return diag_fail(d, err, "cannot read %.200s: %s; %s", path, why, remedy);
}

/* A one-pass majority vote, so that one shard of another recording cannot decide. */
static uint64_t commonest_id(const struct recording *recording)
{
	uint64_t id = 0, lead = 0;

	array_for_each(entry, &recording->shards) {
		if (!lead)
			id = entry->shard.header.recording_id;
		lead = entry->shard.header.recording_id == id ? lead + 1 : lead - 1;
	}
	return id;
}

static void leave_out_strays(struct recording *recording)
{
	uint64_t id = commonest_id(recording), start_ns = 0;
	size_t kept = 0;

	array_for_each(entry, &recording->shards) {
		const struct shard_header *header = &entry->shard.header;

		if (header->recording_id != id || header->start_ns < start_ns) {
			*array_push(&recording->unreadable) = entry->shard.sequence;
			continue;
		}
		start_ns = header->start_ns;
		recording->shards.items[kept++] = *entry;
	}
	recording->is_mixed = kept * 2 <= recording->shards.cnt;
	recording->shards.cnt = kept;
	array_sort(&recording->unreadable, ascending);
}

static bool note_end(void *context, const struct stored_event *stored)
{
	uint64_t *end_ns = context;

	*end_ns = MAX(*end_ns, stored->event.time_ns);
	return true;
}

static void find_ends(struct recording *recording)
{
	array_for_each(entry, &recording->shards) {
		const struct shard *shard = &entry->shard;
		struct shard_visit visit = { .accept = note_end, .context = &entry->end_ns };

		entry->end_ns = shard->header.start_ns + shard->trailer.span_ns;
		if (shard->finished)
			continue;
		if (entry < last_shard(recording))
			entry->end_ns = entry[1].shard.header.start_ns;
		else
			shard_read(recording->dir_fd, shard, SECTION_EVENTS, &visit);
	}
}

static bool looks_newer(const struct shard_header *header)
{
	return memcmp(header->magic, SHARD_MAGIC, sizeof(header->magic)) == 0 &&
	       header->version > SHARD_VERSION;
}

static int describe_all(struct recording *recording, const sequence_list *sequences)
{
	int why_none = -ENODATA;

	array_for_each(sequence, sequences) {
		struct shard shard;
		int err = shard_describe(recording->dir_fd, *sequence, &shard);
		bool is_newest = sequence == &sequences->items[sequences->cnt - 1];

		if (err == -EPROTONOSUPPORT)
			return err;
		/* A recorder at work has just dropped this one, or has just created it. */
		if (err == -ENOENT || (err == -ENODATA && is_newest && recording->shards.cnt))
			continue;
		if (err == -ENODATA)
			err = -EBADMSG;
		if (err) {
			why_none = looks_newer(&shard.header) ? -EPROTONOSUPPORT : err;
			*array_push(&recording->unreadable) = *sequence;
		} else {
			array_push(&recording->shards)->shard = shard;
		}
	}
	return recording->shards.cnt ? 0 : why_none;
}

static off_t shard_file_sz(int dir_fd, uint64_t sequence)
{
	struct stat status;

	return fstatat(dir_fd, shard_name(sequence).text, &status, 0) ? 0 : status.st_size;
}

/* A recorder that is suspended, or is being killed, still holds its mark. */
static bool is_seen_to_grow(const struct recording *recording)
{
	uint64_t last = last_shard(recording)->shard.header.sequence;
	off_t sz = shard_file_sz(recording->dir_fd, last);

	for (int ms = 0; ms < GROWTH_WAIT_MS; ms += GROWTH_POLL_MS) {
		poll(NULL, 0, GROWTH_POLL_MS);
		if (shard_file_sz(recording->dir_fd, last) != sz ||
		    shard_file_sz(recording->dir_fd, last + 1))
			return true;
	}
	return false;
}

int recording_open(const char *path, struct recording *out, struct diag *d)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = recording_adopt(fd < 0 ? -errno : fd, path, out, d);

	if (!err && out->is_growing && mark_recorder(out->dir_fd) == RECORDER_OWN)
		out->is_growing = is_seen_to_grow(out);
	return err;
}

int recording_adopt(int dir_fd, const char *name, struct recording *out, struct diag *d)
{
	sequence_list sequences = { 0 };

	*out = (struct recording){ .dir_fd = MAX(dir_fd, -1) };

	/* Asked first, since the recorder may finish while its shards are being listed. */
	uint64_t now_ns = clock_now_ns();
	bool has_recorder = dir_fd >= 0 && mark_recorder(dir_fd);
	int err = dir_fd < 0 ? dir_fd : recording_list(dir_fd, &sequences);

	if (!err)
		err = describe_all(out, &sequences);
	array_free(&sequences);
	if (err) {
		recording_release(out);
		return refuse(name, err, d);
	}
	leave_out_strays(out);
	find_ends(out);
	out->is_growing = has_recorder && last_shard(out)->end_ns + GROWING_LAG_MAX_NS > now_ns;
	return 0;
}

void recording_release(struct recording *recording)
{
	array_free(&recording->shards);
	array_free(&recording->unreadable);
	file_close(recording->dir_fd);
	recording->dir_fd = -1;
}

uint64_t recording_wall_ns(const struct recording *recording, uint64_t time_ns)
{
	const struct indexed_shard *entry = last_shard(recording);

	while (entry > recording->shards.items && entry->shard.header.start_ns > time_ns)
		entry--;
	return entry->shard.header.wall_ns + time_ns - entry->shard.header.start_ns;
}

uint64_t recording_time_ns(const struct recording *recording, uint64_t wall_ns)
{
	const struct indexed_shard *entry = last_shard(recording);

	while (entry > recording->shards.items && entry->shard.header.wall_ns > wall_ns)
		entry--;
	return saturating_sub(entry->shard.header.start_ns + wall_ns, entry->shard.header.wall_ns);
}
