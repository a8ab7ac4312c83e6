#include "userspace/recording/agent_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/recording/recording.h"

#define NAME_PART_SZ 64
#define NAME_PATTERN "+([!_])_+([!_])_+([0-9])T+([0-9.])Z_+([0-9])"
/* Its last block and its folder, or very many short recordings would outgrow the budget. */
#define SHARD_OVERHEAD_SZ (8 * KIB)
#define CLOSE_POLL_US 2000

struct found_shard {
	struct kept_shard kept;
	uint64_t sequence;
};

typedef ARRAY_OF(struct found_shard) found_shards;

static void make_name_part(const char *text, char out[NAME_PART_SZ])
{
	size_t sz = 0;

	for (; text && *text && sz < NAME_PART_SZ - 1; text++) {
		if (isalnum((unsigned char)*text) || (sz && *text == '.'))
			out[sz++] = *text;
		else if (sz && out[sz - 1] != '-')
			out[sz++] = '-';
	}
	out[sz] = '\0';
	if (!sz)
		snprintf(out, NAME_PART_SZ, "unnamed");
}

struct recording_name agent_folder_name(const char *service, const struct event *run, pid_t pid)
{
	char service_part[NAME_PART_SZ], host_part[NAME_PART_SZ];
	char start[sizeof("20261225T160000")] = "";
	time_t seconds = (time_t)(run->run.wall_ns / NS_PER_S);
	struct recording_name name;
	struct tm parts;

	make_name_part(service, service_part);
	make_name_part(run->run.host, host_part);
	strftime(start, sizeof(start), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	/* In milliseconds, since a restarted agent may find the process again within a second. */
	snprintf(name.text, sizeof(name.text), "%s_%s_%s.%03uZ_%d", service_part, host_part, start,
		 (unsigned int)(run->run.wall_ns / NS_PER_MS % 1000), pid);
	return name;
}

struct recording_name agent_folder_prefix(const char *service)
{
	char part[NAME_PART_SZ];
	struct recording_name prefix;

	make_name_part(service, part);
	snprintf(prefix.text, sizeof(prefix.text), "%s_", part);
	return prefix;
}

bool agent_folder_is_named(const char *name)
{
	return fnmatch(NAME_PATTERN, name, FNM_EXTMATCH) == 0;
}

/* When the file was last written, on the common clock. */
static int64_t end_of(const struct stat *status)
{
	uint64_t wall_ns = clock_wall_ns();
	uint64_t written_s = MIN((uint64_t)MAX(status->st_mtime, 0), wall_ns / NS_PER_S);

	return (int64_t)clock_now_ns() - (int64_t)(wall_ns - written_s * NS_PER_S);
}

/* Whether the agent made this folder under this name. False if all its headers are damaged. */
static bool has_given_name(int dir_fd, const sequence_list *sequences, const char *name,
			   struct shard *shard)
{
	array_for_each(sequence, sequences)
		if (!shard_describe(dir_fd, *sequence, shard))
			return (uint32_t)shard->header.recording_id == folder_name_checksum(name);
	return false;
}

static void inherit_recording(struct spool *spool, const char *name, found_shards *out)
{
	int fd = openat(spool_dir_fd(spool), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	sequence_list sequences = { 0 };
	int64_t end_ns = INT64_MIN;
	struct stat status;
	struct shard first;

	if (fd < 0 || recording_list(fd, &sequences) ||
	    !has_given_name(fd, &sequences, name, &first))
		goto out;

	struct spool_folder *folder = spool_add_folder(spool, name, first.header.recording_id);

	array_for_each(sequence, &sequences) {
		if (fstatat(fd, shard_name(*sequence).text, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		/* Shards are dropped in order, even if copying has changed their times. */
		end_ns = MAX(end_ns, end_of(&status));
		spool_inherit(folder, *sequence, &status);
		*array_push(out) = (struct found_shard){
			{ folder, (uint64_t)status.st_size + SHARD_OVERHEAD_SZ, end_ns,
			  .is_last = *sequence == sequences.items[sequences.cnt - 1] },
			*sequence
		};
	}
	spool_end_folder(folder);
out:
	array_free(&sequences);
	file_close(fd);
}

static int oldest_first(const void *left, const void *right)
{
	const struct found_shard *a = left, *b = right;

	return COMPARE(a->kept.end_ns, b->kept.end_ns) ?: COMPARE(a->sequence, b->sequence);
}

static int is_recording_name(const struct dirent *entry)
{
	return agent_folder_is_named(entry->d_name);
}

static void inherit_all(struct retention *retention)
{
	struct dirent **entries = NULL;
	int cnt = scandirat(spool_dir_fd(retention->spool), ".", &entries, is_recording_name, NULL);
	found_shards found = { 0 };

	for (int i = 0; i < cnt; i++) {
		inherit_recording(retention->spool, entries[i]->d_name, &found);
		free(entries[i]);
	}
	free(entries);
	array_sort(&found, oldest_first);
	array_for_each(shard, &found) {
		retention->used_sz += shard->kept.sz;
		retention_end_shard(retention, shard->kept);
	}
	array_free(&found);
}

int agent_folder_open(const struct record_options *options, struct retention *out, struct diag *d)
{
	*out = (struct retention){ .max_sz = options->max_sz,
				   .retain_ns = options->retain_ns,
				   .warner = options->warner,
				   .shard_overhead_sz = SHARD_OVERHEAD_SZ };

	int err = spool_open(options->path, &out->spool, d);

	if (err)
		return err;
	spool_outlast_full_disk(out->spool);
	inherit_all(out);
	return 0;
}

int agent_folder_close(struct retention *retention, struct diag *d)
{
	/* The last bytes may need room too. */
	while (spool_status(retention->spool).backlog_sz &&
	       retention_relieve_disk(retention, clock_now_ns()))
		usleep(CLOSE_POLL_US);
	array_free(&retention->finished);
	return spool_close(retention->spool, d);
}
