#include "userspace/cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "userspace/recording/format/shard.h"
#include "userspace/report/render.h"

#define PRIVATE_MODE 0600

/* Under sudo the file is for the user who asked, whose browser could not read root's. */
static uid_t intended_owner(void)
{
	const char *sudo_uid = getenv("SUDO_UID");

	return sudo_uid && !geteuid() ? (uid_t)strtoul(sudo_uid, NULL, 10) : geteuid();
}

static const char *remedy_for(int err)
{
	switch (err) {
	case ELOOP:
		return "it is a symbolic link; name the file itself";
	case ENXIO:
		return "nothing reads from it; start the reader first";
	case EEXIST:
		return "it belongs to another user; remove it, or choose another name";
	case EBUSY:
		return "it is, or is named like, a shard of a recording; choose another name";
	default:
		return NULL;
	}
}

static int refuse(struct output_file *file, const char *flag, int err, struct diag *d)
{
	const char *remedy = remedy_for(err);

	if (remedy)
		return diag_fail(d, -err, "--%s cannot write '%.200s': %s", flag, file->path,
				 remedy);
	return diag_fail(
		d, -err,
		"--%s cannot write '%.200s': %s; name a file in a folder that you may write to",
		flag, file->path, strerror(err));
}

/* By its content, since a hard link or a descriptor hides its name. */
static bool is_shard(const char *path)
{
	char magic[sizeof(SHARD_MAGIC)] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	bool found = fd >= 0 && read(fd, magic, sizeof(magic) - 1) > 0 &&
		     text_equals(magic, SHARD_MAGIC);

	file_close(fd);
	return found;
}

int output_file_open(struct output_file *file, const char *flag, struct diag *d)
{
	if (text_equals(file->path, "-"))
		return diag_fail(d, -EINVAL,
				 "--%s cannot write '-': for standard output give /dev/stdout",
				 flag);
	if (shard_sequence_of(text_basename(file->path)))
		return refuse(file, flag, EBUSY, d);

	/* As root in a shared folder, a link that someone left must not choose what is replaced. */
	bool is_descriptor = text_starts_with(file->path, "/dev/std") ||
			     text_starts_with(file->path, "/dev/fd/") ||
			     text_starts_with(file->path, "/proc/self/fd/");
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (is_descriptor ? 0 : O_NOFOLLOW);
	int fd = open(file->path, flags | O_CREAT | O_EXCL, PRIVATE_MODE);
	struct stat status;

	file->is_ours = fd >= 0;
	if (fd < 0 && errno == EEXIST)
		fd = open(file->path, flags);
	if (fd < 0)
		return refuse(file, flag, errno, d);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		out_of_memory();
	if (fstat(fd, &status) || fcntl(fd, F_SETFL, O_APPEND))
		return refuse(file, flag, errno, d);
	file->is_plain = S_ISREG(status.st_mode) && !is_descriptor;
	if (!file->is_ours && !is_descriptor && !S_ISCHR(status.st_mode) &&
	    status.st_uid != geteuid() && status.st_uid != intended_owner())
		return refuse(file, flag, EEXIST, d);
	if (S_ISREG(status.st_mode) && is_shard(file->path))
		return refuse(file, flag, EBUSY, d);
	return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int output_file_protect(const struct output_file *file, const char *flag, const char *input_path,
			struct diag *d)
{
	struct stat output, input;

	if (!file->stream || !input_path || fstat(fileno(file->stream), &output) ||
	    stat(input_path, &input) || !S_ISREG(input.st_mode) || !is_same_file(&input, &output))
		return 0;
	return diag_fail(d, -EINVAL,
			 "--%s cannot write '%.200s': it is one of the runs to compare; choose "
			 "another name",
			 flag, file->path);
}

bool output_file_same(const struct output_file *a, const struct output_file *b)
{
	struct stat first, second;

	return a->is_plain && b->is_plain && !fstat(fileno(a->stream), &first) &&
	       !fstat(fileno(b->stream), &second) && is_same_file(&first, &second);
}

static int fail_to_write(struct output_file *file, struct diag *d)
{
	int err = errno ?: EIO;

	output_file_abandon(file);
	return diag_fail(d, -err,
			 "cannot write '%.200s': %s; make room, or write it somewhere else",
			 file->path, strerror(err));
}

/* Where the file system has no such owner, the file stays root's, and as private. */
static void give_to_user(int fd)
{
	if (fchown(fd, intended_owner(), (gid_t)-1))
		errno = 0;
}

/* For a file system that has no O_TMPFILE. */
static int open_unlinked(const char *folder)
{
	char *path = must_format("%s/.loopscope-XXXXXX", folder);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0)
		unlink(path);
	free(path);
	return fd;
}

/* A draft has no name, so that nothing is left behind if we are killed. */
static bool begin_draft(struct output_file *file)
{
	char *path = must_strdup(file->path);
	const char *folder = dirname(path);
	int fd = fileno(file->stream), older_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	file->older = older_fd < 0 ? NULL : fdopen(older_fd, "w");
	file->dir_fd = file->older ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	int draft_fd = openat(file->dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_MODE);

	if (draft_fd < 0)
		draft_fd = open_unlinked(folder);
	if (draft_fd < 0)
		draft_fd = open_unlinked(P_tmpdir);

	bool has_begun = file->older && draft_fd >= 0 && dup3(draft_fd, fd, O_CLOEXEC) >= 0;

	file_close(draft_fd);
	free(path);
	return has_begun;
}

int output_file_begin(struct output_file *file, struct diag *d)
{
	if (!file->is_plain)
		return 0;
	if ((!file->is_ours && !begin_draft(file)) || fchmod(fileno(file->stream), PRIVATE_MODE))
		return fail_to_write(file, d);
	if (file->is_ours)
		give_to_user(fileno(file->stream));
	return 0;
}

/* Only over the very file that was checked when it was opened. */
static bool rename_draft(const struct output_file *file)
{
	const char *name = text_basename(file->path);
	struct stat named, older;

	if (fstatat(file->dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) ||
	    fstat(fileno(file->older), &older) || !is_same_file(&named, &older))
		return false;

	char *draft = must_format("/proc/self/fd/%d", fileno(file->stream));
	char *linked = must_format(".loopscope-%" PRIx64, clock_wall_ns());
	bool is_linked = !linkat(AT_FDCWD, draft, file->dir_fd, linked, AT_SYMLINK_FOLLOW);
	bool is_renamed = is_linked && !renameat(file->dir_fd, linked, file->dir_fd, name);

	if (is_renamed)
		give_to_user(fileno(file->stream));
	else if (is_linked)
		unlinkat(file->dir_fd, linked, 0);
	free(linked);
	free(draft);
	return is_renamed;
}

/* For a file that is a mount point, or in a folder that is not ours. The room is taken first. */
static bool copy_draft(const struct output_file *file)
{
	int draft_fd = fileno(file->stream), fd = fileno(file->older);
	off_t sz = lseek(draft_fd, 0, SEEK_END), done_sz = 0;

	if (sz < 0 || fcntl(fd, F_SETFL, 0) || fchmod(fd, PRIVATE_MODE) ||
	    (sz && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, sz) && errno != EOPNOTSUPP))
		return false;
	while (done_sz < sz)
		if (sendfile(fd, draft_fd, &done_sz, (size_t)(sz - done_sz)) <= 0)
			return false;
	give_to_user(fd);
	return !ftruncate(fd, sz) && !fdatasync(fd);
}

int output_file_finish(struct output_file *file, struct diag *d)
{
	bool failed = fflush(file->stream) || ferror(file->stream);

	if (file->older && !failed)
		failed = fdatasync(fileno(file->stream)) ||
			 !(rename_draft(file) || copy_draft(file));
	failed |= fclose(file->stream) != 0;
	file->stream = NULL;
	if (failed)
		return fail_to_write(file, d);
	file->is_ours = false;
	output_file_abandon(file);
	return 0;
}

void output_file_announce(const struct output_file *file, const char *remark)
{
	fputs("Wrote ", stderr);
	terminal_put(stderr, file->path);
	fprintf(stderr, "%s\n", remark);
}

void output_file_abandon(struct output_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->older) {
		fclose(file->older);
		file_close(file->dir_fd);
	}
	if (file->is_ours)
		unlink(file->path);
	*file = (struct output_file){ .path = file->path };
}
