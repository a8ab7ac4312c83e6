#include "core/process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"

#define MAPS_MAX_SZ (64 * MIB)
#define GROUPS_MAX 256

static bool parse_mapping(char *line, struct mapping *out)
{
	static const char deleted[] = " (deleted)";
	char *cursor;

	out->start = strtoull(line, &cursor, 16);
	if (*cursor != '-')
		return false;
	out->end = strtoull(cursor + 1, &cursor, 16);
	if (strnlen(cursor, 6) < 6)
		return false;
	out->writable = cursor[2] == 'w';
	out->executable = cursor[3] == 'x';
	out->file_offset = strtoull(cursor + 6, &cursor, 16);

	unsigned int major = (unsigned int)strtoul(cursor, &cursor, 16);

	if (*cursor != ':')
		return false;
	out->device = makedev(major, (unsigned int)strtoul(cursor + 1, &cursor, 16));
	out->inode = strtoull(cursor, &cursor, 10);
	cursor += strspn(cursor, " ");
	out->path = cursor;

	size_t path_sz = strlen(cursor), suffix_sz = strlen(deleted);

	if (path_sz > suffix_sz && text_equals(cursor + path_sz - suffix_sz, deleted))
		cursor[path_sz - suffix_sz] = '\0';
	return true;
}

int process_mappings(const struct process *process, struct mappings *out)
{
	char *text = file_read_at(process_proc_fd(process), "maps", MAPS_MAX_SZ, NULL), *rest;

	if (!text)
		return -errno;
	if (!*text) {
		free(text);
		return -ESRCH;
	}
	mappings_release(out);
	out->text = text;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		struct mapping mapping;

		if (parse_mapping(line, &mapping))
			*array_push(&out->list) = mapping;
	}
	return 0;
}

static int compare_to_mapping(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
	if (!mappings->list.cnt)
		return NULL;
	return bsearch(&address, mappings->list.items, mappings->list.cnt, sizeof(struct mapping),
		       compare_to_mapping);
}

const struct mapping *mappings_main_stack(const struct mappings *mappings)
{
	array_for_each(mapping, &mappings->list)
		if (text_equals(mapping->path, "[stack]"))
			return mapping;
	return NULL;
}

void mappings_release(struct mappings *mappings)
{
	array_free(&mappings->list);
	free(mappings->text);
	mappings->text = NULL;
}

/* Takes an O_PATH descriptor. Opening a device or a FIFO has effects, so the type comes first. */
static int reopen_regular(int path_fd)
{
	struct statfs filesystem;
	struct stat status;
	char link[48];
	int fd = -EINVAL;

	if (path_fd < 0)
		return -errno;
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) && !fstatfs(path_fd, &filesystem) &&
	    filesystem.f_type != PROC_SUPER_MAGIC && filesystem.f_type != SYSFS_MAGIC &&
	    filesystem.f_type != TRACEFS_MAGIC && filesystem.f_type != DEBUGFS_MAGIC) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
		fd = open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
	}
	close(path_fd);
	return fd;
}

struct open_request {
	const char *status; /* the target's /proc/PID/status */
	bool same_user_namespace;
	int root_fd;
	const char *path;
	int result;
};

/* The fourth id on a Uid: or Gid: line is the one that file access uses. */
static unsigned int filesystem_id(const char *status, const char *key)
{
	char *cursor = (char *)file_field(status, key);
	unsigned long id = (unsigned int)-1;

	for (int i = 0; cursor && i < 4; i++)
		id = strtoul(cursor, &cursor, 10);
	return (unsigned int)id;
}

static void assume_groups(const char *status)
{
	char *cursor = (char *)file_field(status, "Groups:");
	gid_t groups[GROUPS_MAX];
	size_t cnt = 0;

	for (; cursor && *cursor >= '0' && *cursor <= '9' && cnt < GROUPS_MAX;
	     cursor += strspn(cursor, " "))
		groups[cnt++] = (gid_t)strtoul(cursor, &cursor, 10);
	/* glibc's wrapper would change every thread. */
	syscall(SYS_setgroups, cnt, groups);
}

/* Without the right to change ids we keep our own, and are then no more than an ordinary user. */
static bool assume_identity(const struct open_request *request)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct own[2];
	uid_t uid = filesystem_id(request->status, "Uid:");
	uint64_t allowed = request->same_user_namespace ? file_mask(request->status, "CapEff:") : 0;

	assume_groups(request->status);
	setfsgid(filesystem_id(request->status, "Gid:"));
	setfsuid(uid);
	/* For reading, the first implies the second, which is the one that loopscope keeps. */
	if (allowed & UINT64_C(1) << CAP_DAC_OVERRIDE)
		allowed |= UINT64_C(1) << CAP_DAC_READ_SEARCH;
	if (syscall(SYS_capget, &header, own))
		return false;
	own[0].effective &= (uint32_t)allowed;
	own[1].effective &= (uint32_t)(allowed >> 32);
	return syscall(SYS_capset, &header, own) == 0;
}

/* Files that root owns are no business of a target that is not root, unless anyone may read them.
 */
static bool readable_by_target(int fd, const struct open_request *request)
{
	uid_t uid = filesystem_id(request->status, "Uid:");
	struct stat status;

	if ((uid_t)setfsuid((uid_t)-1) == uid)
		return true;
	return !fstat(fd, &status) && (status.st_mode & S_IROTH);
}

/* Credentials belong to a thread, so a short-lived one takes the target's and never goes back. */
static void *open_as_target(void *argument)
{
	struct open_request *request = argument;

	request->result = -EPERM;
	if (!assume_identity(request))
		return NULL;
	request->result = reopen_regular(
		open_confined(request->root_fd, request->path, O_PATH, RESOLVE_IN_ROOT));
	if (request->result >= 0 && !readable_by_target(request->result, request)) {
		close(request->result);
		request->result = -EACCES;
	}
	return NULL;
}

int process_open_file(const struct process *process, const char *path)
{
	int root_fd = openat(process_proc_fd(process), "root", O_PATH | O_CLOEXEC);

	if (root_fd < 0)
		return -errno;

	char *status = file_read_at(process_proc_fd(process), "status", MIB, NULL);
	struct open_request request = { status, !process_has_own(process, "ns/user"), root_fd, path,
					-ESRCH };
	pthread_t opener;

	if (status && !pthread_create(&opener, NULL, open_as_target, &request))
		pthread_join(opener, NULL);
	free(status);
	close(root_fd);
	return request.result;
}

char *process_read_file(const struct process *process, const char *path, size_t max_sz)
{
	int fd = process_open_file(process, path);
	char *text = fd < 0 ? NULL : file_read(fd, max_sz, NULL);

	file_close(fd);
	return text;
}

/* Takes `fd`. The device is not compared: overlayfs and btrfs show another in the mappings. */
static int if_same_inode(int fd, const struct mapping *mapping)
{
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -ESTALE;
}

int process_open_mapped(const struct process *process, const struct mapping *mapping)
{
	int proc_fd = process_proc_fd(process);
	char link[64];

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);

	int fd = reopen_regular(openat(proc_fd, link, O_PATH | O_CLOEXEC));

	/* map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	if (fd < 0)
		fd = if_same_inode(reopen_regular(openat(proc_fd, "exe", O_PATH | O_CLOEXEC)),
				   mapping);
	if (fd < 0)
		fd = if_same_inode(process_open_file(process, mapping->path), mapping);
	return fd;
}
