/* The processes of a cgroup and of the groups below it, v1 or v2, by its folder. */

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <mntent.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "userspace/target/cgroup.h"

/* Whoever has been given a group may make any number below it. */
#define GROUPS_MAX 16384
#define PROCS_MAX_SZ (4 * MIB)
#define USUAL_ROOT "/sys/fs/cgroup/"

/* Of the hierarchies, one that has every service: v2, or else systemd's. The caller frees it. */
static char *find_mount(void)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char *best = NULL;
	int best_rank = 0;

	if (!table)
		return NULL;
	for (const struct mntent *mount; (mount = getmntent(table));) {
		int rank = text_equals(mount->mnt_type, "cgroup2") ? 3 : 0;

		if (text_equals(mount->mnt_type, "cgroup"))
			rank = hasmntopt(mount, "name=systemd") ? 2 : 1;
		if (rank > best_rank) {
			free(best);
			best = must_strdup(mount->mnt_dir);
			best_rank = rank;
		}
	}
	endmntent(table);
	return best;
}

static int refuse(const char *path, const char *why, struct diag *d)
{
	char *mount = find_mount();

	if (!mount)
		return diag_fail(d, -EINVAL,
				 "--cgroup cannot be used, for no cgroup file system is mounted; "
				 "give pids, or --all");

	bool lacks_hierarchy = text_starts_with(path, USUAL_ROOT) &&
			       !text_starts_with(path, mount) && path[strlen(USUAL_ROOT)];

	diag_fail(d, -EINVAL,
		  "--cgroup cannot be '%.150s': %s; give the group's folder, such as %.80s/%.150s",
		  path, why, mount,
		  lacks_hierarchy ? path + strlen(USUAL_ROOT) : "system.slice/shop.service");
	free(mount);
	return -EINVAL;
}

int cgroup_members_check(const char *path, bool *exists, struct diag *d)
{
	char *copy = must_strdup(path), *ancestor = copy;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	*exists = fd >= 0;
	while (fd < 0 && errno == ENOENT && strlen(ancestor) > 1) {
		ancestor = dirname(ancestor);
		fd = open(ancestor, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}

	const char *why = fd < 0	     ? strerror(errno)
			  : cgroup_is_at(fd) ? NULL
					     : "it is not within a cgroup file system";

	file_close(fd);
	free(copy);
	return why ? refuse(path, why, d) : 0;
}

static void list_group(const char *dir, pid_list *out)
{
	char *path = must_format("%s/cgroup.procs", dir);
	char *text = file_read_at(AT_FDCWD, path, PROCS_MAX_SZ, NULL);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);

		if (pid > 0)
			*array_push(out) = pid;
	}
	free(text);
	free(path);
}

void cgroup_members_list(const char *path, pid_list *out)
{
	FTS *walk =
		fts_open((char *[]){ (char *)path, NULL },
			 FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	size_t group_cnt = 0;

	if (!walk)
		return;
	for (FTSENT *entry; group_cnt < GROUPS_MAX && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D)
			continue;
		group_cnt++;
		list_group(entry->fts_path, out);
		/* Each subgroup adds a link. With none, skip listing the group's many files. */
		if (entry->fts_nlink == 2)
			fts_set(walk, entry, FTS_SKIP);
	}
	fts_close(walk);
}
