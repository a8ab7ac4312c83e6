#include "userspace/run/folders/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/fingerprint.h"
#include "core/text.h"
#include "userspace/recording/marks.h"

#define DEPTH_MAX 8
#define FOLDERS_MAX 100000

struct pending_folder {
	char *path;
	unsigned int depth;
};

struct folder_queue {
	ARRAY_OF(struct pending_folder) folders;
	bool cut;
};

static int open_step(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Step by step, since recordings are also read on kernels that have no openat2(). */
int folder_open(int root_fd, const char *path)
{
	char *steps = must_strdup(path), *rest = steps;
	int fd = open_step(root_fd, ".");

	for (const char *step; fd >= 0 && (step = strtok_r(rest, "/", &rest));) {
		int parent_fd = fd;

		fd = text_equals(step, "..") ? -EXDEV : open_step(parent_fd, step);
		file_close(parent_fd);
	}
	free(steps);
	return fd;
}

static bool is_folder(DIR *dir, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISDIR(status.st_mode);
}

static void add_subfolders(struct folder_queue *queue, struct pending_folder parent, DIR *dir)
{
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_name[0] == '.' || !is_folder(dir, entry))
			continue;

		char *path = parent.depth ? must_format("%s/%s", parent.path, entry->d_name)
					  : must_strdup(entry->d_name);

		if (parent.depth < DEPTH_MAX && queue->folders.cnt < FOLDERS_MAX &&
		    strlen(path) < FOLDER_PATH_SZ) {
			*array_push(&queue->folders) =
				(struct pending_folder){ path, parent.depth + 1 };
		} else {
			queue->cut = true;
			free(path);
		}
	}
}

/* Uses ctime, since a tool that copies files may set their mtime. */
static void make_signature(struct found_folder *found)
{
	array_for_each(sequence, &found->sequences) {
		struct stat status = { 0 };

		fstatat(found->fd, shard_name(*sequence).text, &status, AT_SYMLINK_NOFOLLOW);

		struct folder_signature *signature = &found->signature;

		signature->last = *array_push(&found->shards) =
			(struct shard_facts){ *sequence, (uint64_t)status.st_size,
					      timespec_to_ns(status.st_ctim) };
		signature->all_but_last = signature->all;
		signature->all = fingerprint_bytes(signature->all, &signature->last,
						   sizeof(signature->last));
		found->sz += signature->last.sz;
	}
	/* A recorder that is killed changes no file, yet leaves the recording cut short. */
	found->signature.all ^= mark_recorder(found->fd);
}

bool folder_only_grew(const struct found_folder *found, const struct folder_signature *earlier)
{
	uint64_t fingerprint = 0;

	array_for_each(shard, &found->shards) {
		if (shard->sequence == earlier->last.sequence)
			return fingerprint == earlier->all_but_last &&
			       (shard->sz > earlier->last.sz ||
				!memcmp(shard, &earlier->last, sizeof(*shard)));
		fingerprint = fingerprint_bytes(fingerprint, shard, sizeof(*shard));
	}
	return false;
}

/* Returns whether to go on. */
static bool scan_folder(struct folder_queue *queue, int root_fd, struct pending_folder folder,
			const struct folder_visitor *visitor)
{
	int fd = folder_open(root_fd, folder.path);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct found_folder found = { folder.path, .fd = dir ? fd : -1 };
	bool go_on = true;

	if (dir) {
		add_subfolders(queue, folder, dir);
		recording_list(fd, &found.sequences);
		make_signature(&found);
	}
	if (found.sequences.cnt || fd == -EACCES)
		go_on = visitor->visit(visitor->context, &found);
	array_free(&found.sequences);
	array_free(&found.shards);
	if (dir)
		closedir(dir);
	else
		file_close(MAX(fd, -1));
	return go_on;
}

bool folder_walk(int root_fd, const struct folder_visitor *visitor)
{
	struct folder_queue queue = { .cut = false };
	bool go_on = true;

	array_push(&queue.folders)->path = must_strdup(".");
	for (size_t i = 0; i < queue.folders.cnt; i++) {
		go_on = go_on && scan_folder(&queue, root_fd, queue.folders.items[i], visitor);
		free(queue.folders.items[i].path);
	}
	array_free(&queue.folders);
	return go_on && !queue.cut;
}
