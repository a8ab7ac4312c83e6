/*
 * Linux has openat2() since 5.6, and older seccomp profiles refuse it. Without it, a path is
 * opened one name at a time. The kernel follows no link, and is never asked for "..": that goes
 * back to a descriptor which is still held, so a folder that is moved meanwhile leads nowhere else.
 */
#include "core/process/confined.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"

#define DEPTH_MAX 128
/* As in the kernel. */
#define LINKS_MAX 40

struct walk {
	uint64_t resolve;
	int fds[DEPTH_MAX + 1]; /* from the start, which is borrowed, to where the walk stands */
	size_t depth, link_cnt;
	struct stat start, status; /* the second of what was last opened */
	uint64_t mount_id;
	char *path, *rest; /* the second is NULL after the last name */
};

/* 0 if /proc hides it. A device number alone would miss a bind mount. */
static uint64_t mount_id_of(int fd)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);

	char *info = file_read_at(AT_FDCWD, path, 4 * KIB, NULL);
	uint64_t id = file_number(info, "mnt_id:");

	free(info);
	return id;
}

static void go_up_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		file_close(walk->fds[walk->depth--]);
}

/* Takes `path`. Each of these functions returns 0 or -errno. */
static int begin_path(struct walk *walk, char *path)
{
	free(walk->path);
	walk->path = walk->rest = path;
	if (*path != '/')
		return *path ? 0 : -ENOENT;
	go_up_to(walk, 0);
	return walk->resolve & RESOLVE_IN_ROOT ? 0 : -EXDEV;
}

/* The rule of fs.protected_symlinks: anyone may have planted a link in /tmp. */
static bool is_planted(int folder_fd, const struct stat *link)
{
	struct stat folder;

	return fstat(folder_fd, &folder) ||
	       ((folder.st_mode & S_ISVTX) && (folder.st_mode & S_IWOTH) &&
		link->st_uid != folder.st_uid && link->st_uid != (uid_t)setfsuid((uid_t)-1));
}

/* The walk stands on the link. Those of /proc may mean something other than their text. */
static int follow_link(struct walk *walk)
{
	int fd = walk->fds[walk->depth];
	struct statfs filesystem;
	char text[PATH_MAX] = "";

	if ((walk->resolve & RESOLVE_NO_SYMLINKS) || ++walk->link_cnt > LINKS_MAX ||
	    fstatfs(fd, &filesystem) || filesystem.f_type == PROC_SUPER_MAGIC)
		return -ELOOP;
	if (is_planted(walk->fds[walk->depth - 1], &walk->status))
		return -EACCES;
	if (readlinkat(fd, "", text, sizeof(text) - 1) <= 0)
		return -ENOENT;
	go_up_to(walk, walk->depth - 1);
	return begin_path(walk,
			  walk->rest ? must_format("%s/%s", text, walk->rest) : must_strdup(text));
}

static int step_down(struct walk *walk, const char *name)
{
	bool stays = walk->resolve & RESOLVE_NO_XDEV;

	if (walk->depth == DEPTH_MAX)
		return -ENAMETOOLONG;

	int fd = openat(walk->fds[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	walk->fds[++walk->depth] = fd;
	/* Before fstat(), which another file system may never answer. */
	if (stays && mount_id_of(fd) != walk->mount_id)
		return -EXDEV;
	if (fstat(fd, &walk->status))
		return -errno;
	if (stays && !walk->mount_id && walk->status.st_dev != walk->start.st_dev)
		return -EXDEV;
	if (S_ISLNK(walk->status.st_mode))
		return follow_link(walk);
	return walk->rest && !S_ISDIR(walk->status.st_mode) ? -ENOTDIR : 0;
}

static int step(struct walk *walk)
{
	const char *name = strsep(&walk->rest, "/");

	if (!*name || text_equals(name, "."))
		return 0;
	if (!text_equals(name, ".."))
		return step_down(walk, name);
	if (!walk->depth)
		return walk->resolve & RESOLVE_IN_ROOT ? 0 : -EXDEV;
	go_up_to(walk, walk->depth - 1);
	return 0;
}

int open_by_steps(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct walk walk = { .resolve = resolve, .fds = { dir_fd } };
	int err = fstat(dir_fd, &walk.start) ? -errno : begin_path(&walk, must_strdup(path));
	char link[32];

	if (resolve & RESOLVE_NO_XDEV)
		walk.mount_id = mount_id_of(dir_fd);
	while (!err && walk.rest)
		err = step(&walk);
	/* The very file that was reached, whatever has its name by now. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", walk.fds[walk.depth]);

	int fd = err ? -1 : open(link, flags | O_CLOEXEC), error = err ? -err : errno;

	go_up_to(&walk, 0);
	free(walk.path);
	errno = error;
	return fd;
}

int open_confined(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (uint64_t)flags | O_CLOEXEC,
				.resolve = resolve | RESOLVE_NO_MAGICLINKS };
	int fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));

	return fd < 0 && (errno == ENOSYS || errno == EPERM)
		       ? open_by_steps(dir_fd, path, flags, resolve)
		       : fd;
}
