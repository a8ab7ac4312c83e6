#include "userspace/recording/writer/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <utlist.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "userspace/recording/marks.h"
#include "userspace/recording/recording.h"

#define FULL_DISK_RETRY_S 1

enum disk_task_kind {
	TASK_APPEND,
	TASK_END_FOLDER,
	TASK_REMOVE_OLDEST,
};

struct disk_task {
	struct disk_task *prev, *next;
	enum disk_task_kind kind;
	struct spool_folder *folder;
	uint64_t sequence;
	struct bytes bytes;
	size_t written_sz;
	bool is_for_budget;
};

/* As it was left. The number of an inode alone may have been given to another file since. */
struct written_shard {
	struct written_shard *prev, *next;
	uint64_t sequence;
	dev_t device;
	ino_t inode;
	off_t sz;
};

struct spool_folder {
	struct spool_folder *prev, *next;
	struct spool *spool;
	char *name;
	uint64_t recording_id;
	_Atomic uint64_t taken_sequence;

	int fd; /* these are the thread's */
	uint64_t sequence;
	uint64_t dropped_sequence; /* as it is marked; 0: not at all, or not yet looked up */
	ino_t inode; /* as it is marked as being written to; 0: it is not */
	struct written_shard *written;
	bool ended;
};

struct spool {
	char *path;
	int dir_fd;
	bool created_dir;
	pthread_t thread;
	_Atomic bool outlasts_full_disk;
	_Atomic uint64_t stored_sz;

	pthread_mutex_t lock; /* guards this group */
	pthread_cond_t changed;
	struct spool_folder *folders;
	struct disk_task *tasks;
	size_t backlog_sz, removal_cnt;
	bool closing, is_stuck;
	int err;

	bool has_written; /* these are the thread's */
	struct diag failure;
};

static void add_written(struct spool_folder *folder, uint64_t sequence, const struct stat *status)
{
	struct written_shard *shard = must_calloc(1, sizeof(*shard));

	*shard = (struct written_shard){ .sequence = sequence,
					 .device = status->st_dev,
					 .inode = status->st_ino,
					 .sz = status->st_size };
	DL_APPEND(folder->written, shard);
}

void spool_inherit(struct spool_folder *folder, uint64_t sequence, const struct stat *status)
{
	add_written(folder, sequence, status);
	folder->spool->stored_sz += (uint64_t)status->st_size;
}

static bool is_disk_full(int err)
{
	return err == -ENOSPC || err == -EDQUOT;
}

static int end_shard(struct spool_folder *folder)
{
	struct stat status = { 0 };

	if (folder->fd < 0)
		return 0;

	int err = fstat(folder->fd, &status) || fdatasync(folder->fd) ? -errno : 0;

	add_written(folder, folder->sequence, &status);
	file_close(folder->fd);
	folder->fd = -1;
	return err;
}

static int open_folder(const struct spool_folder *folder)
{
	return openat(folder->spool->dir_fd, folder->name,
		      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* As mkdir(), but also makes the folders above. */
static int make_folder(char *path)
{
	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';

		bool failed = mkdir(path, 0755) && errno != EEXIST;

		*slash = '/';
		if (failed)
			return -1;
	}
	return mkdir(path, 0700);
}

/* If this fails, so does the shard that comes next. */
static void remake_if_deleted(struct spool *spool)
{
	struct stat status;

	if (fstat(spool->dir_fd, &status) || status.st_nlink)
		return;
	make_folder(spool->path);

	int fd = open(spool->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		dup3(fd, spool->dir_fd, O_CLOEXEC);
	file_close(fd);
}

/* With an inode of 0, the mark is only taken away. */
static void mark_writing(struct spool_folder *folder, ino_t inode)
{
	if (folder->inode && folder->inode != inode)
		mark_set_writing(folder->spool->dir_fd, folder->inode, false);
	if (inode)
		mark_set_writing(folder->spool->dir_fd, inode, true);
	folder->inode = inode;
}

/* The folder is made for each shard, since it may have been moved away to be kept. */
static int begin_shard(struct spool_folder *folder, uint64_t sequence)
{
	struct stat status;

	folder->sequence = sequence;
	folder->spool->has_written = true;
	remake_if_deleted(folder->spool);
	if (mkdirat(folder->spool->dir_fd, folder->name, 0700) && errno != EEXIST)
		return -errno;

	int dir_fd = open_folder(folder);

	if (dir_fd >= 0 && !fstat(dir_fd, &status))
		mark_writing(folder, status.st_ino);
	if (dir_fd >= 0)
		folder->fd = openat(dir_fd, shard_name(sequence).text,
				    O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	file_close(dir_fd);
	return folder->fd < 0 ? -errno : 0;
}

static bool shard_is_in_place(const struct spool_folder *folder)
{
	char *path = must_format("%s/%s", folder->name, shard_name(folder->sequence).text);
	struct stat named, written;
	bool is_in_place = fstatat(folder->spool->dir_fd, path, &named, 0)
				   ? errno != ENOENT
				   : fstat(folder->fd, &written) || named.st_ino == written.st_ino;

	free(path);
	return is_in_place;
}

/* After a failure, it may be called again. */
static int append(struct spool_folder *folder, struct disk_task *task)
{
	if (task->sequence != folder->sequence || folder->fd < 0) {
		int err = end_shard(folder) ?: begin_shard(folder, task->sequence);

		if (err)
			return err;
	}
	while (task->written_sz < task->bytes.cnt) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(folder->fd, task->bytes.items + task->written_sz,
						 task->bytes.cnt - task->written_sz));

		if (put < 0)
			return -errno;
		task->written_sz += (size_t)put;
		folder->spool->stored_sz += (size_t)put;
	}
	if (!shard_is_in_place(folder))
		folder->taken_sequence = folder->sequence;
	return 0;
}

/* Returns whether it stands. With a `sequence` of 0, the mark is taken away. */
static bool mark_dropped(struct spool_folder *folder, int dir_fd, uint64_t sequence)
{
	if (!folder->dropped_sequence)
		folder->dropped_sequence = mark_dropped_through(dir_fd, folder->recording_id);
	if (mark_move_dropped(dir_fd, folder->recording_id, folder->dropped_sequence, sequence))
		return false;
	folder->dropped_sequence = sequence;
	return true;
}

static int remove_oldest(struct spool_folder *folder, bool is_for_budget)
{
	/* Room for a shard's first bytes is made before they come. */
	int err = folder->written ? 0 : end_shard(folder);
	struct written_shard *oldest = folder->written;
	struct stat status;

	if (err || !oldest)
		return err;

	struct shard_name name = shard_name(oldest->sequence);
	int dir_fd = open_folder(folder);
	/* First, in case we are killed; but a full disk may take the mark only afterwards. */
	bool lacks_mark = is_for_budget && !mark_dropped(folder, dir_fd, oldest->sequence);

	if (dir_fd >= 0 && !fstatat(dir_fd, name.text, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_dev == oldest->device && status.st_ino == oldest->inode &&
	    status.st_size == oldest->sz && unlinkat(dir_fd, name.text, 0) && errno != ENOENT &&
	    !is_disk_full(-errno))
		err = -errno;
	if (lacks_mark)
		mark_dropped(folder, dir_fd, oldest->sequence);
	file_close(dir_fd);
	folder->spool->stored_sz = saturating_sub(folder->spool->stored_sz, (uint64_t)oldest->sz);
	DL_DELETE(folder->written, oldest);
	free(oldest);
	return err;
}

static void free_folder(struct spool_folder *folder)
{
	struct written_shard *shard, *next;

	pthread_mutex_lock(&folder->spool->lock);
	DL_DELETE(folder->spool->folders, folder);
	pthread_mutex_unlock(&folder->spool->lock);
	DL_FOREACH_SAFE(folder->written, shard, next)
	{
		free(shard);
	}
	file_close(folder->fd);
	free(folder->name);
	free(folder);
}

struct shard_path spool_shard_path(const struct spool_folder *folder, uint64_t sequence)
{
	bool is_own = text_equals(folder->name, ".");
	struct shard_path path;

	snprintf(path.text, sizeof(path.text), "%.180s/%.180s%s%s", folder->spool->path,
		 is_own ? "" : folder->name, is_own ? "" : "/",
		 sequence ? shard_name(sequence).text : "");
	return path;
}

static int word_failure(const struct spool_folder *folder, int err)
{
	bool is_full = is_disk_full(err) || err == -EFBIG;

	return diag_fail(&folder->spool->failure, err,
			 "recording stopped, for %s cannot be written: %s; what came "
			 "before can be read. %s",
			 spool_shard_path(folder, folder->sequence).text, strerror(-err),
			 is_full ? "Next time give a --max-size that fits"
				 : "Record to another folder");
}

static void remove_folder(struct spool_folder *folder)
{
	int dir_fd = open_folder(folder);

	mark_dropped(folder, dir_fd, 0);
	file_close(dir_fd);
	/* This fails, as it should, for "." and for a folder with other files. */
	unlinkat(folder->spool->dir_fd, folder->name, AT_REMOVEDIR);
	free_folder(folder);
}

static int carry_out(struct disk_task *task)
{
	struct spool_folder *folder = task->folder;
	int err = task->kind == TASK_APPEND	  ? append(folder, task)
		  : task->kind == TASK_END_FOLDER ? end_shard(folder)
						  : remove_oldest(folder, task->is_for_budget);

	if (err)
		return word_failure(folder, err);
	folder->ended |= task->kind == TASK_END_FOLDER;
	if (folder->ended)
		mark_writing(folder, 0);
	if (folder->ended && !folder->written)
		remove_folder(folder);
	return 0;
}

static void finish_task(struct spool *spool, struct disk_task *task, int err)
{
	pthread_mutex_lock(&spool->lock);
	spool->backlog_sz -= task->bytes.cnt;
	spool->removal_cnt -= task->kind == TASK_REMOVE_OLDEST;
	spool->is_stuck = false;
	spool->err = err;
	pthread_mutex_unlock(&spool->lock);
	array_free(&task->bytes);
	free(task);
}

/* One that need not wait for its turn, since its shard is on disk; NULL if there is none. */
static struct disk_task *take_removal(struct spool *spool)
{
	struct disk_task *task = spool->removal_cnt ? spool->tasks : NULL;

	while (task && (task->kind != TASK_REMOVE_OLDEST || !task->folder->written))
		task = task->next;
	if (task)
		DL_DELETE(spool->tasks, task);
	return task;
}

/* Removes a shard, or else lets some time pass. Returns 0 if it is worth trying again. */
static int await_room(struct spool *spool, int full_err)
{
	pthread_mutex_lock(&spool->lock);

	struct disk_task *removal = take_removal(spool);
	int err = !removal && spool->closing ? full_err : 0;
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += FULL_DISK_RETRY_S;
	spool->is_stuck = !removal;
	while (spool->is_stuck && !spool->closing &&
	       !pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &until))
		;
	pthread_mutex_unlock(&spool->lock);
	if (removal) {
		err = carry_out(removal);
		finish_task(spool, removal, err);
	}
	return err;
}

static int carry_out_when_room(struct spool *spool, struct disk_task *task)
{
	for (;;) {
		int err = carry_out(task);

		if (!is_disk_full(err) || !spool->outlasts_full_disk)
			return err;
		err = await_room(spool, err);
		if (err)
			return err;
	}
}

/* NULL once the spool is closing and all is done. */
static struct disk_task *await_task(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	while (!spool->tasks && !spool->closing)
		pthread_cond_wait(&spool->changed, &spool->lock);

	struct disk_task *task = spool->tasks;

	if (task)
		DL_DELETE(spool->tasks, task);
	pthread_mutex_unlock(&spool->lock);
	return task;
}

static void *work(void *context)
{
	struct spool *spool = context;
	struct disk_task *task;
	sigset_t all;
	int err = 0;

	/* Also SIGXFSZ, so that a limit on file size is an error like any other. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while ((task = await_task(spool))) {
		if (!err)
			err = carry_out_when_room(spool, task);
		finish_task(spool, task, err);
	}
	return NULL;
}

static int claim_folder(struct spool *spool, struct diag *d)
{
	const char *path = spool->path;
	sequence_list sequences = { 0 };

	spool->created_dir = !make_folder(spool->path);
	if (spool->created_dir || errno == EEXIST)
		spool->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (spool->dir_fd < 0 || faccessat(spool->dir_fd, ".", W_OK, AT_EACCESS))
		return diag_fail(d, -errno,
				 "cannot record to %.200s: %s; give -o a new or empty folder in a "
				 "place that you may write to",
				 path, strerror(errno));
	/* Where a file system has no locks, the first shard's name still decides. */
	if (flock(spool->dir_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		spool->created_dir = false;
		return diag_fail(d, -EBUSY,
				 "another loopscope is recording to %.200s; give -o another folder",
				 path);
	}

	bool is_taken = recording_list(spool->dir_fd, &sequences) || sequences.cnt;

	array_free(&sequences);
	if (is_taken)
		return diag_fail(d, -EEXIST,
				 "%.200s already holds a recording; give -o another folder, or "
				 "delete that one",
				 path);
	return 0;
}

static void spool_free(struct spool *spool)
{
	struct spool_folder *folder, *next;

	if (spool->created_dir && !spool->has_written)
		rmdir(spool->path);
	DL_FOREACH_SAFE(spool->folders, folder, next)
	{
		free_folder(folder);
	}
	file_close(spool->dir_fd);
	pthread_cond_destroy(&spool->changed);
	pthread_mutex_destroy(&spool->lock);
	free(spool->path);
	free(spool);
}

int spool_open(const char *path, struct spool **out, struct diag *d)
{
	struct spool *spool = must_calloc(1, sizeof(*spool));

	spool->path = must_strdup(path);
	spool->dir_fd = -1;
	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->changed, NULL);

	int err = claim_folder(spool, d);

	if (!err && pthread_create(&spool->thread, NULL, work, spool))
		err = diag_fail(d, -EAGAIN,
				"cannot start the thread that writes the recording; raise this "
				"shell's limit on threads");
	if (err)
		spool_free(spool);
	else
		*out = spool;
	return err;
}

void spool_outlast_full_disk(struct spool *spool)
{
	spool->outlasts_full_disk = true;
}

int spool_close(struct spool *spool, struct diag *d)
{
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_cond_signal(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	pthread_join(spool->thread, NULL);

	int err = spool->err;

	if (err)
		*d = spool->failure;
	spool_free(spool);
	return err;
}

int spool_dir_fd(const struct spool *spool)
{
	return spool->dir_fd;
}

struct spool_folder *spool_add_folder(struct spool *spool, const char *name, uint64_t recording_id)
{
	struct spool_folder *folder = must_calloc(1, sizeof(*folder));

	*folder = (struct spool_folder){
		.spool = spool, .name = must_strdup(name), .recording_id = recording_id, .fd = -1
	};
	pthread_mutex_lock(&spool->lock);
	DL_APPEND(spool->folders, folder);
	pthread_mutex_unlock(&spool->lock);
	return folder;
}

static void add_task(struct disk_task draft)
{
	struct spool *spool = draft.folder->spool;
	struct disk_task *task = must_copy(&draft, sizeof(draft));

	pthread_mutex_lock(&spool->lock);
	DL_APPEND(spool->tasks, task);
	spool->backlog_sz += draft.bytes.cnt;
	if (draft.kind == TASK_REMOVE_OLDEST) {
		spool->removal_cnt++;
		spool->is_stuck = false;
	}
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->changed);
}

void spool_append(struct spool_folder *folder, uint64_t sequence, struct bytes bytes)
{
	add_task((struct disk_task){
		.kind = TASK_APPEND, .folder = folder, .sequence = sequence, .bytes = bytes });
}

void spool_end_folder(struct spool_folder *folder)
{
	add_task((struct disk_task){ .kind = TASK_END_FOLDER, .folder = folder });
}

void spool_remove_oldest(struct spool_folder *folder, bool is_for_budget)
{
	add_task((struct disk_task){
		.kind = TASK_REMOVE_OLDEST, .folder = folder, .is_for_budget = is_for_budget });
}

const char *spool_folder_name(const struct spool_folder *folder)
{
	return folder->name;
}

uint64_t spool_taken_sequence(const struct spool_folder *folder)
{
	return folder->taken_sequence;
}

struct spool_status spool_status(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);

	struct spool_status status = { spool->backlog_sz, spool->stored_sz, spool->removal_cnt,
				       spool->is_stuck, spool->err != 0 };

	pthread_mutex_unlock(&spool->lock);
	return status;
}
