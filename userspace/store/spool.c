#include "userspace/store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <utlist.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/store/recording.h"

enum job_kind {
	JOB_APPEND,
	JOB_END_FOLDER,
	JOB_REMOVE_OLDEST,
};

struct job {
	struct job *prev, *next;
	enum job_kind kind;
	struct spool_folder *folder;
	uint64_t sequence;
	struct bytes bytes;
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
	_Atomic uint64_t taken_sequence;

	int fd; /* these are the thread's */
	uint64_t sequence;
	struct written_shard *written;
	bool ended;
};

struct spool {
	char *path;
	int dir_fd;
	bool created_dir;
	pthread_t thread;

	pthread_mutex_t lock; /* guards this group */
	pthread_cond_t changed;
	struct spool_folder *folders;
	struct job *jobs;
	size_t backlog_sz;
	bool closing;
	int err;

	bool has_written; /* these are the thread's */
	struct diag failure;
};

void spool_inherit(struct spool_folder *folder, uint64_t sequence, const struct stat *status)
{
	struct written_shard *shard = must_calloc(1, sizeof(*shard));

	*shard = (struct written_shard){ .sequence = sequence,
					 .device = status->st_dev,
					 .inode = status->st_ino,
					 .sz = status->st_size };
	DL_APPEND(folder->written, shard);
}

static int end_shard(struct spool_folder *folder)
{
	struct stat status = { 0 };

	if (folder->fd < 0)
		return 0;

	int err = fdatasync(folder->fd) || fstat(folder->fd, &status) ? -errno : 0;

	spool_inherit(folder, folder->sequence, &status);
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

/* The folder is made for each shard, since it may have been moved away to be kept. */
static int begin_shard(struct spool_folder *folder, uint64_t sequence)
{
	folder->sequence = sequence;
	folder->spool->has_written = true;
	remake_if_deleted(folder->spool);
	if (mkdirat(folder->spool->dir_fd, folder->name, 0700) && errno != EEXIST)
		return -errno;

	int dir_fd = open_folder(folder);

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

static int append(struct spool_folder *folder, const struct job *job)
{
	if (job->sequence != folder->sequence) {
		int err = end_shard(folder);

		if (!err)
			err = begin_shard(folder, job->sequence);
		if (err)
			return err;
	}
	for (size_t done = 0; done < job->bytes.cnt;) {
		ssize_t put = TEMP_FAILURE_RETRY(
			write(folder->fd, job->bytes.items + done, job->bytes.cnt - done));

		if (put < 0)
			return -errno;
		done += (size_t)put;
	}
	if (!shard_is_in_place(folder))
		folder->taken_sequence = folder->sequence;
	return 0;
}

static int remove_oldest(struct spool_folder *folder)
{
	/* Room for a shard's first bytes is made before they come. */
	int err = folder->written ? 0 : end_shard(folder);
	struct written_shard *oldest = folder->written;
	struct stat status;

	if (err || !oldest)
		return err;

	struct shard_name name = shard_name(oldest->sequence);
	int dir_fd = open_folder(folder);

	if (dir_fd >= 0 && !fstatat(dir_fd, name.text, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_dev == oldest->device && status.st_ino == oldest->inode &&
	    status.st_size == oldest->sz && unlinkat(dir_fd, name.text, 0) && errno != ENOENT)
		err = -errno;
	file_close(dir_fd);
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
	bool is_full = err == -ENOSPC || err == -EDQUOT || err == -EFBIG;

	return diag_fail(&folder->spool->failure, err,
			 "recording stopped, for %s cannot be written: %s; what came "
			 "before can be read. %s",
			 spool_shard_path(folder, folder->sequence).text, strerror(-err),
			 is_full ? "Next time give a --max-size that fits"
				 : "Record to another folder");
}

static int carry_out(const struct job *job)
{
	struct spool_folder *folder = job->folder;
	int err = job->kind == JOB_APPEND	? append(folder, job)
		  : job->kind == JOB_END_FOLDER ? end_shard(folder)
						: remove_oldest(folder);

	if (err)
		return word_failure(folder, err);
	folder->ended |= job->kind == JOB_END_FOLDER;
	if (folder->ended && !folder->written) {
		/* This fails, as it should, for "." and for a folder with other files. */
		unlinkat(folder->spool->dir_fd, folder->name, AT_REMOVEDIR);
		free_folder(folder);
	}
	return 0;
}

/* NULL once the spool is closing and all is done. */
static struct job *await_job(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	while (!spool->jobs && !spool->closing)
		pthread_cond_wait(&spool->changed, &spool->lock);

	struct job *job = spool->jobs;

	if (job)
		DL_DELETE(spool->jobs, job);
	pthread_mutex_unlock(&spool->lock);
	return job;
}

static void *work(void *context)
{
	struct spool *spool = context;
	struct job *job;
	sigset_t all;
	int err = 0;

	/* Also SIGXFSZ, so that a limit on file size is an error like any other. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while ((job = await_job(spool))) {
		if (!err)
			err = carry_out(job);
		pthread_mutex_lock(&spool->lock);
		spool->backlog_sz -= job->bytes.cnt;
		spool->err = err;
		pthread_mutex_unlock(&spool->lock);
		array_free(&job->bytes);
		free(job);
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

struct spool_folder *spool_add_folder(struct spool *spool, const char *name)
{
	struct spool_folder *folder = must_calloc(1, sizeof(*folder));

	*folder = (struct spool_folder){ .spool = spool, .name = must_strdup(name), .fd = -1 };
	pthread_mutex_lock(&spool->lock);
	DL_APPEND(spool->folders, folder);
	pthread_mutex_unlock(&spool->lock);
	return folder;
}

static void add_job(struct job draft)
{
	struct spool *spool = draft.folder->spool;
	struct job *job = must_copy(&draft, sizeof(draft));

	pthread_mutex_lock(&spool->lock);
	DL_APPEND(spool->jobs, job);
	spool->backlog_sz += draft.bytes.cnt;
	pthread_mutex_unlock(&spool->lock);
	pthread_cond_signal(&spool->changed);
}

void spool_append(struct spool_folder *folder, uint64_t sequence, struct bytes bytes)
{
	add_job((struct job){
		.kind = JOB_APPEND, .folder = folder, .sequence = sequence, .bytes = bytes });
}

void spool_end_folder(struct spool_folder *folder)
{
	add_job((struct job){ .kind = JOB_END_FOLDER, .folder = folder });
}

void spool_remove_oldest(struct spool_folder *folder)
{
	add_job((struct job){ .kind = JOB_REMOVE_OLDEST, .folder = folder });
}

const char *spool_folder_name(const struct spool_folder *folder)
{
	return folder->name;
}

uint64_t spool_taken_sequence(const struct spool_folder *folder)
{
	return folder->taken_sequence;
}

size_t spool_backlog_sz(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);

	size_t sz = spool->backlog_sz;

	pthread_mutex_unlock(&spool->lock);
	return sz;
}

bool spool_has_failed(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);

	bool failed = spool->err;

	pthread_mutex_unlock(&spool->lock);
	return failed;
}
