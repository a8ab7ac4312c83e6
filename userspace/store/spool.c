#include "userspace/store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "core/file.h"
#include "userspace/store/recording.h"

struct job {
	struct job *prev, *next;
	uint64_t sequence; /* 0: remove the oldest shard */
	struct bytes bytes;
};

struct written_shard {
	struct written_shard *prev, *next;
	uint64_t sequence;
	struct stat status; /* as it was left */
};

struct spool {
	char *path;
	int dir_fd;
	bool created_dir;
	pthread_t thread;

	pthread_mutex_t lock; /* guards this group */
	pthread_cond_t changed;
	struct job *jobs;
	size_t backlog_sz;
	bool closing;
	int err;

	int fd; /* these are the thread's */
	uint64_t sequence;
	struct written_shard *written;
};

static int end_shard(struct spool *spool)
{
	if (spool->fd < 0)
		return 0;

	struct written_shard *shard = must_calloc(1, sizeof(*shard));
	int err = fdatasync(spool->fd) || fstat(spool->fd, &shard->status) ? -errno : 0;

	shard->sequence = spool->sequence;
	DL_APPEND(spool->written, shard);
	file_close(spool->fd);
	spool->fd = -1;
	return err;
}

static int append(struct spool *spool, const struct job *job)
{
	if (job->sequence != spool->sequence) {
		int err = end_shard(spool);

		if (err)
			return err;
		spool->sequence = job->sequence;
		spool->fd = openat(spool->dir_fd, shard_name(job->sequence).text,
				   O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
		if (spool->fd < 0)
			return -errno;
	}
	for (size_t done = 0; done < job->bytes.cnt;) {
		ssize_t put = TEMP_FAILURE_RETRY(
			write(spool->fd, job->bytes.items + done, job->bytes.cnt - done));

		if (put < 0)
			return -errno;
		done += (size_t)put;
	}
	return 0;
}

/* The number of an inode alone may have been given to another file since. */
static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size;
}

static int remove_oldest(struct spool *spool)
{
	/* Room for a shard's first bytes is made before they come. */
	int err = spool->written ? 0 : end_shard(spool);
	struct written_shard *oldest = spool->written;
	struct stat status;

	if (err || !oldest)
		return err;

	struct shard_name name = shard_name(oldest->sequence);

	if (!fstatat(spool->dir_fd, name.text, &status, AT_SYMLINK_NOFOLLOW) &&
	    is_same_file(&status, &oldest->status) && unlinkat(spool->dir_fd, name.text, 0))
		err = -errno;
	DL_DELETE(spool->written, oldest);
	free(oldest);
	return err;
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
			err = job->sequence ? append(spool, job) : remove_oldest(spool);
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

	spool->created_dir = !mkdir(path, 0700);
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
	struct written_shard *shard, *next;

	if (spool->created_dir && !spool->sequence)
		rmdir(spool->path);
	DL_FOREACH_SAFE(spool->written, shard, next)
	{
		free(shard);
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
	spool->dir_fd = spool->fd = -1;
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

	int end_err = end_shard(spool), err = spool->err ? spool->err : end_err;
	bool is_full = err == -ENOSPC || err == -EDQUOT || err == -EFBIG;

	if (err)
		diag_fail(d, err, "recording stopped, for %.200s/%s cannot be written: %s; %s",
			  spool->path, shard_name(spool->sequence).text, strerror(-err),
			  is_full ? "what came before can be read. Next time give a --max-size "
				    "that fits"
				  : "what came before can be read. Record to another folder");
	spool_free(spool);
	return err;
}

void spool_append(struct spool *spool, uint64_t sequence, struct bytes bytes)
{
	struct job *job =
		must_copy(&(struct job){ .sequence = sequence, .bytes = bytes }, sizeof(*job));

	pthread_mutex_lock(&spool->lock);
	DL_APPEND(spool->jobs, job);
	spool->backlog_sz += bytes.cnt;
	pthread_cond_signal(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
}

void spool_remove_oldest(struct spool *spool)
{
	spool_append(spool, 0, (struct bytes){ 0 });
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
