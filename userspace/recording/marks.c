#include "userspace/recording/marks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"

#define DROPPED_INFIX ".dropped-"

struct mark_name {
	char text[48];
};

/* The id keeps a mark that was left behind from counting for a later recording. */
static struct mark_name dropped_name(uint64_t recording_id, uint64_t sequence)
{
	struct mark_name name;

	snprintf(name.text, sizeof(name.text), "%08" PRIu64 DROPPED_INFIX "%016" PRIx64, sequence,
		 recording_id);
	return name;
}

static int may_be_mark(const struct dirent *entry)
{
	return strstr(entry->d_name, DROPPED_INFIX) != NULL;
}

uint64_t mark_dropped_through(int dir_fd, uint64_t recording_id)
{
	struct dirent **entries = NULL;
	int cnt = scandirat(dir_fd, ".", &entries, may_be_mark, NULL);
	uint64_t last = 0;

	for (int i = 0; i < cnt; i++) {
		uint64_t sequence = strtoull(entries[i]->d_name, NULL, 10);

		if (text_equals(entries[i]->d_name, dropped_name(recording_id, sequence).text))
			last = MAX(last, sequence);
		free(entries[i]);
	}
	free(entries);
	return last;
}

int mark_move_dropped(int dir_fd, uint64_t recording_id, uint64_t old, uint64_t new)
{
	struct mark_name from = dropped_name(recording_id, old);
	struct mark_name to = dropped_name(recording_id, new);

	if (!new)
		return unlinkat(dir_fd, from.text, 0) ? -errno : 0;
	if (old && !renameat(dir_fd, from.text, dir_fd, to.text))
		return 0;

	int fd = openat(dir_fd, to.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	file_close(fd);
	return fd < 0 ? -errno : 0;
}

/* Unlike flock(), this kind of lock can be asked about without taking it. */
static struct flock lock_for(uint64_t inode, short type)
{
	return (struct flock){ .l_type = type, .l_start = (off_t)(inode % INT64_MAX), .l_len = 1 };
}

void mark_set_writing(int holder_fd, uint64_t inode, bool is_writing)
{
	struct flock lock = lock_for(inode, is_writing ? F_RDLCK : F_UNLCK);

	fcntl(holder_fd, F_OFD_SETLK, &lock);
}

static bool holds_lock(int holder_fd, uint64_t inode)
{
	struct flock lock = lock_for(inode, F_WRLCK);

	return !fcntl(holder_fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

enum recorder_kind mark_recorder(int dir_fd)
{
	struct stat status;

	if (fstat(dir_fd, &status))
		return RECORDER_NONE;
	if (holds_lock(dir_fd, status.st_ino))
		return RECORDER_OWN;

	int parent_fd = openat(dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool has_agent = holds_lock(parent_fd, status.st_ino);

	file_close(parent_fd);
	return has_agent ? RECORDER_AGENT : RECORDER_NONE;
}
