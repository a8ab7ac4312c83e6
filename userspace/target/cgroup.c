/*
 * The kernel shows both a process's cgroup and a mount's root relative to the reader's cgroup
 * namespace, so one comparison finds the directory from the host and from inside a container. A
 * sidecar has no mount that reaches its neighbour's cgroup, and borrows the target's own.
 * Ancestors above the mount cannot be seen, nor can their quotas.
 */
#include "userspace/target/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"
#include "core/throttling.h"

#define MOUNT_TABLE_MAX_SZ (16 * MIB)
#define SEARCH_MAX_DIRS 4096
#define COUNTER_FILE_MAX_SZ KIB
#define LEVELS_MAX 16
/* How long throttling counts in the choice between groups. */
#define RECENT_NS (500 * NS_PER_MS)

/* The process's place in one hierarchy. */
struct cgroup_location {
	char *name; /* as /proc/PID/cgroup gives it */
	int mount_fd; /* -1 if no mount reaches it */
	char *path; /* below the mount: "" or "/a/b" */
};

/* A group with a quota: the process's own, or an ancestor. */
struct level {
	size_t path_sz; /* so much of the process's path names it */
	char *name;
	uint64_t quota_ns, period_ns;
	struct cgroup_reading last, before;
	double recently_held_ns;
};

struct cpu_cgroup {
	const struct process *process;
	char *membership; /* the text of /proc/PID/cgroup that the places were found for */
	bool unified;
	struct cgroup_location cpu, accounting; /* the second on v1 only */
	ARRAY_OF(struct level) levels; /* innermost first; with no quota, only its own group */
	size_t shown_path_sz; /* of the level last returned */
	struct cgroup_news news;
};

static void forget_levels(struct cpu_cgroup *cgroup)
{
	array_for_each(level, &cgroup->levels)
		free(level->name);
	array_free(&cgroup->levels);
}

static bool list_has(const char *list, const char *word)
{
	size_t word_sz = strlen(word);

	for (const char *item = list;; item++) {
		size_t item_sz = strcspn(item, ",:");

		if (item_sz == word_sz && text_starts_with(item, word))
			return true;
		item += item_sz;
		if (*item != ',')
			return false;
	}
}

/* Lines read "id:controllers:name". The unified hierarchy's controller is "". */
static char *name_in(const char *membership, const char *controller)
{
	for (const char *line = membership; line && *line; line = strchr(line, '\n')) {
		line += *line == '\n';

		const char *list = strchr(line, ':'), *name = list ? strchr(list + 1, ':') : NULL;

		if (name && name[1] == '/' && list_has(list + 1, controller))
			return must_format("%.*s", (int)strcspn(name + 1, "\n"), name + 1);
	}
	return NULL;
}

/* The mount may be the target's, who could have covered a file with a FIFO: cross no mount. */
static int open_below(int mount_fd, const char *dir, size_t dir_sz, const char *file)
{
	char *path = must_format(".%.*s/%s", (int)dir_sz, dir, file);
	int fd = open_confined(mount_fd, path, O_RDONLY, RESOLVE_BENEATH | RESOLVE_NO_XDEV);

	free(path);
	return fd;
}

static char *read_below(int mount_fd, const char *dir, size_t dir_sz, const char *file)
{
	int fd = open_below(mount_fd, dir, dir_sz, file);
	char *text = fd < 0 ? NULL : file_read(fd, MIB, NULL);

	file_close(fd);
	return text;
}

static bool lists_pid(int mount_fd, const char *dir, pid_t pid)
{
	char *text = read_below(mount_fd, dir, strlen(dir), "cgroup.procs");
	bool found = false;

	for (char *rest = text, *line; !found && (line = strsep(&rest, "\n"));)
		found = strtol(line, NULL, 10) == pid;
	free(text);
	return found;
}

/*
 * A mount made outside our namespace has a root such as "/../..", which hides the names of the
 * `hidden_cnt` directories that lead down to `tail`. The right ones list the process.
 */
static char *search(int mount_fd, size_t hidden_cnt, const char *tail, pid_t pid)
{
	ARRAY_OF(char *) dirs = { 0 };
	size_t level = 0;
	char *found = NULL;

	*array_push(&dirs) = must_strdup("");
	for (; hidden_cnt; hidden_cnt--) {
		for (size_t end = dirs.cnt; level < end; level++) {
			const char *parent = dirs.items[level];
			int fd = open_below(mount_fd, parent, strlen(parent), "");
			DIR *dir = fd < 0 ? NULL : fdopendir(fd);

			if (!dir) {
				file_close(fd);
				continue;
			}
			for (struct dirent *entry;
			     dirs.cnt < SEARCH_MAX_DIRS && (entry = readdir(dir));)
				if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
					*array_push(&dirs) =
						must_format("%s/%s", parent, entry->d_name);
			closedir(dir);
		}
	}
	for (; !found && level < dirs.cnt; level++) {
		char *path = must_format("%s%s", dirs.items[level], tail);

		if (lists_pid(mount_fd, path, pid))
			found = path;
		else
			free(path);
	}
	array_for_each(dir, &dirs)
		free(*dir);
	array_free(&dirs);
	return found;
}

/* What follows `prefix` in `path`, if that is whole components. */
static const char *after(const char *path, const char *prefix)
{
	size_t sz = strlen(prefix);

	return text_starts_with(path, prefix) && (!path[sz] || path[sz] == '/') ? path + sz : NULL;
}

/* Steps over the leading "/.." components, and over a lone "/". */
static size_t skip_ascent(const char **path)
{
	size_t cnt = 0;

	for (const char *rest; (rest = after(*path, "/..")); cnt++)
		*path = rest;
	*path += text_equals(*path, "/");
	return cnt;
}

static char *path_below(int mount_fd, const char *mount_root, const char *name, pid_t pid)
{
	size_t root_ascent = skip_ascent(&mount_root), ascent = skip_ascent(&name);

	if (root_ascent > ascent && !*mount_root)
		return search(mount_fd, root_ascent - ascent, name, pid);

	const char *rest = root_ascent == ascent ? after(name, mount_root) : NULL;

	return rest ? must_strdup(rest) : NULL;
}

/* mountinfo writes blanks and backslashes in octal; systemd's unit names are full of the latter. */
static char *unescape(char *field)
{
	char *out = field;

	for (const char *in = field; *in; out++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
			in += 4;
		} else {
			*out = *in++;
		}
	}
	*out = '\0';
	return field;
}

/* Lines read "id parent device root mount-point options... - type source super-options". */
static bool parse_mount(char *line, const char *controller, char **root, char **point)
{
	const char *type = strstr(line, " - ");

	if (!type || !text_starts_with(type, *controller ? " - cgroup " : " - cgroup2 ") ||
	    (*controller && !list_has(strrchr(type, ' ') + 1, controller)))
		return false;
	for (int field = 0; field < 4; field++)
		*root = strsep(&line, " ");
	*point = strsep(&line, " ");
	return *point && unescape(*root) && unescape(*point);
}

bool cgroup_is_at(int fd)
{
	struct statfs fs;

	return !fstatfs(fd, &fs) &&
	       (fs.f_type == CGROUP_SUPER_MAGIC || fs.f_type == CGROUP2_SUPER_MAGIC);
}

/* Looks through the mounts of the process whose /proc directory is `proc_fd`. */
static void find_mount(struct cgroup_location *place, int proc_fd, const char *controller,
		       pid_t pid)
{
	char *table = file_read_at(proc_fd, "mountinfo", MOUNT_TABLE_MAX_SZ, NULL), *root, *point;
	int root_fd = openat(proc_fd, "root", O_PATH | O_CLOEXEC);

	for (char *rest = table, *line; !place->path && (line = strsep(&rest, "\n"));) {
		if (!parse_mount(line, controller, &root, &point))
			continue;

		int fd = open_confined(root_fd, point, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT);

		if (fd >= 0 && cgroup_is_at(fd))
			place->path = path_below(fd, root, place->name, pid);
		if (place->path)
			place->mount_fd = fd;
		else
			file_close(fd);
	}
	file_close(root_fd);
	free(table);
}

static void place_release(struct cgroup_location *place)
{
	file_close(place->mount_fd);
	free(place->name);
	free(place->path);
	*place = (struct cgroup_location){ .mount_fd = -1 };
}

static void place_find(struct cgroup_location *place, const struct cpu_cgroup *cgroup,
		       const char *controller)
{
	pid_t pid = process_pid(cgroup->process);

	place_release(place);
	place->name = name_in(cgroup->membership, controller);
	if (!place->name)
		return;

	int self_fd = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	find_mount(place, self_fd, controller, pid);
	file_close(self_fd);
	if (!place->path)
		find_mount(place, process_proc_fd(cgroup->process), controller, pid);
}

void cgroup_visit_ancestors(const struct process *process, const char *controller,
			    void (*visit)(void *context, int dir_fd), void *context)
{
	struct cpu_cgroup cgroup = { .process = process };
	struct cgroup_location place = { .mount_fd = -1 };

	cgroup.membership = file_read_at(process_proc_fd(process), "cgroup", MIB, NULL);
	place_find(&place, &cgroup, controller);
	if (!place.name)
		place_find(&place, &cgroup, "");
	for (size_t sz = place.path ? strlen(place.path) + 1 : 0; sz--;) {
		if (place.path[sz] && place.path[sz] != '/')
			continue;

		int dir_fd = open_below(place.mount_fd, place.path, sz, "");

		if (dir_fd >= 0)
			visit(context, dir_fd);
		file_close(dir_fd);
	}
	place_release(&place);
	free(cgroup.membership);
}

/* Returns whether there is a group to read. An exiting process is shown in the root: stay put. */
static bool follow(struct cpu_cgroup *cgroup)
{
	int proc_fd = process_proc_fd(cgroup->process);
	char *membership = file_read_at(proc_fd, "cgroup", MIB, NULL);
	struct task_stat stat;

	if (!membership || text_equals(membership, cgroup->membership) ||
	    (cgroup->membership && (!task_stat_read(proc_fd, "stat", &stat) || stat.exiting))) {
		free(membership);
		return cgroup->cpu.path;
	}
	free(cgroup->membership);
	cgroup->membership = membership;
	forget_levels(cgroup);
	place_find(&cgroup->cpu, cgroup, "cpu");
	place_find(&cgroup->accounting, cgroup, "cpuacct");
	cgroup->unified = !cgroup->cpu.name;
	if (cgroup->unified)
		place_find(&cgroup->cpu, cgroup, "");
	return cgroup->cpu.path;
}

struct cpu_cgroup *cpu_cgroup_open(const struct process *process)
{
	struct cpu_cgroup *cgroup = must_calloc(1, sizeof(*cgroup));

	cgroup->process = process;
	cgroup->cpu.mount_fd = cgroup->accounting.mount_fd = -1;
	if (follow(cgroup))
		return cgroup;
	cpu_cgroup_free(cgroup);
	return NULL;
}

void cpu_cgroup_free(struct cpu_cgroup *cgroup)
{
	if (!cgroup)
		return;
	place_release(&cgroup->cpu);
	place_release(&cgroup->accounting);
	forget_levels(cgroup);
	free(cgroup->membership);
	free(cgroup);
}

/* Of the ancestor whose path is the first `path_sz` bytes of ours. False if it has none. */
static bool read_quota(const struct cpu_cgroup *cgroup, size_t path_sz, uint64_t *quota_ns,
		       uint64_t *period_ns)
{
	const struct cgroup_location *cpu = &cgroup->cpu;
	char *text = read_below(cpu->mount_fd, cpu->path, path_sz,
				cgroup->unified ? "cpu.max" : "cpu.cfs_quota_us");
	char *period = NULL;
	/* No quota is "max" or -1. */
	long long quota_us = text ? strtoll(text, &period, 10) : 0;

	if (quota_us > 0 && !cgroup->unified) {
		free(text);
		text = period = read_below(cpu->mount_fd, cpu->path, path_sz, "cpu.cfs_period_us");
	}
	*quota_ns = quota_us > 0 ? (uint64_t)quota_us * NS_PER_US : 0;
	*period_ns = period ? strtoull(period, NULL, 10) * NS_PER_US : 0;
	free(text);
	return *quota_ns && *period_ns;
}

/* Mounted apart, cpuacct counts the same processes only if it groups them alike. */
static int open_v1_usage(const struct cpu_cgroup *cgroup, size_t cut_sz)
{
	const struct cgroup_location *place = &cgroup->accounting;

	if (cgroup->unified || !place->path || !text_equals(place->name, cgroup->cpu.name) ||
	    strlen(place->path) < cut_sz)
		return -1;
	return open_below(place->mount_fd, place->path, strlen(place->path) - cut_sz,
			  "cpuacct.usage");
}

static char *name_group(const struct cpu_cgroup *cgroup, size_t path_sz)
{
	const struct cgroup_location *cpu = &cgroup->cpu;
	size_t cut_sz = strlen(cpu->path) - path_sz, name_sz = strlen(cpu->name);
	/* Above our namespace's root, only the path has the names. */
	bool named =
		name_sz >= cut_sz && text_equals(cpu->name + name_sz - cut_sz, cpu->path + path_sz);
	size_t sz = named ? name_sz - cut_sz : path_sz;

	return sz ? must_format("%.*s", (int)sz, named ? cpu->name : cpu->path) : must_strdup("/");
}

/* Keeps the readings that `old` has for this group. */
static void add_level(struct cpu_cgroup *cgroup, struct cpu_cgroup *old, size_t path_sz,
		      uint64_t quota_ns, uint64_t period_ns)
{
	struct level *level = array_push(&cgroup->levels);

	array_for_each(known, &old->levels) {
		if (known->path_sz == path_sz) {
			*level = *known;
			known->name = NULL;
		}
	}
	level->path_sz = path_sz;
	level->name = level->name ?: name_group(cgroup, path_sz);
	level->quota_ns = quota_ns;
	level->period_ns = period_ns;
}

static void find_levels(struct cpu_cgroup *cgroup)
{
	struct cpu_cgroup old = { .levels = cgroup->levels };
	const char *path = cgroup->cpu.path;
	size_t own_sz = strlen(path);
	uint64_t quota_ns, period_ns;

	memset(&cgroup->levels, 0, sizeof(cgroup->levels));
	for (size_t sz = own_sz + 1; sz-- && cgroup->levels.cnt < LEVELS_MAX;)
		if ((sz == own_sz || path[sz] == '/') &&
		    read_quota(cgroup, sz, &quota_ns, &period_ns))
			add_level(cgroup, &old, sz, quota_ns, period_ns);
	if (!cgroup->levels.cnt)
		add_level(cgroup, &old, own_sz, 0, 0);
	forget_levels(&old);
}

/* Takes `fd`. None is kept open, since a cluster's processes would need hundreds. */
static bool take_text(int fd, char text[COUNTER_FILE_MAX_SZ])
{
	ssize_t sz = fd < 0 ? 0 : read(fd, text, COUNTER_FILE_MAX_SZ - 1);

	file_close(fd);
	text[MAX(sz, 0)] = '\0';
	return sz > 0;
}

static bool read_counters(const struct cpu_cgroup *cgroup, const struct level *level,
			  struct counter_event *out)
{
	const struct cgroup_location *cpu = &cgroup->cpu;
	char text[COUNTER_FILE_MAX_SZ];

	if (!take_text(open_below(cpu->mount_fd, cpu->path, level->path_sz, "cpu.stat"), text))
		return false;
	*out = (struct counter_event){ .source = SOURCE_CGROUP,
				       .name = level->name,
				       .quota_ns = level->quota_ns,
				       .period_ns = level->period_ns,
				       .throttled_periods = file_number(text, "nr_throttled") };
	if (cgroup->unified) {
		out->has_cpu = file_field(text, "usage_usec");
		out->cpu_ns = file_number(text, "usage_usec") * NS_PER_US;
		out->throttled_ns = file_number(text, "throttled_usec") * NS_PER_US;
	} else {
		out->throttled_ns = file_number(text, "throttled_time");
		out->has_cpu =
			take_text(open_v1_usage(cgroup, strlen(cpu->path) - level->path_sz), text);
		out->cpu_ns = strtoull(text, NULL, 10);
	}
	return true;
}

/* Returns for how long the group was held back between its last two readings. */
static uint64_t weigh_throttling(struct level *level)
{
	const struct counter_event *now = &level->last.counters, *before = &level->before.counters;

	if (!level->before.time_ns)
		return 0;

	uint64_t held_ns =
		throttled_elapsed_ns(now, before->throttled_ns, before->throttled_periods);
	uint64_t gap_ns = level->last.time_ns - level->before.time_ns;

	/* A group in debt stays throttled past a period's end; only the period is counted. */
	if (!held_ns && now->throttled_periods > before->throttled_periods)
		held_ns = now->period_ns;
	level->recently_held_ns *= (double)RECENT_NS / (double)(RECENT_NS + gap_ns);
	level->recently_held_ns += (double)held_ns;
	return held_ns;
}

static bool limits_more(const struct level *a, const struct level *b)
{
	if (a->recently_held_ns > 0 || b->recently_held_ns > 0)
		return a->recently_held_ns > b->recently_held_ns;
	return (double)a->quota_ns * (double)b->period_ns <
	       (double)b->quota_ns * (double)a->period_ns;
}

bool cpu_cgroup_reread(struct cpu_cgroup *cgroup, struct counter_event *out)
{
	const struct level *shown = NULL;

	cgroup->news = (struct cgroup_news){ 0 };
	array_for_each(level, &cgroup->levels) {
		struct cgroup_reading reading = { .time_ns = clock_now_ns() };

		if (!read_counters(cgroup, level, &reading.counters))
			continue;
		level->before = level->last;
		level->last = reading;
		cgroup->news.held_ns += weigh_throttling(level);
		cgroup->news.longest_period_ns =
			MAX(cgroup->news.longest_period_ns, level->period_ns);
		if (!shown || limits_more(level, shown))
			shown = level;
	}
	if (!shown)
		return false;
	if (shown->path_sz != cgroup->shown_path_sz)
		cgroup->news.baseline = shown->before;
	cgroup->shown_path_sz = shown->path_sz;
	*out = shown->last.counters;
	return true;
}

bool cpu_cgroup_read(struct cpu_cgroup *cgroup, struct counter_event *out)
{
	if (!follow(cgroup))
		return false;
	find_levels(cgroup);
	return cpu_cgroup_reread(cgroup, out);
}

const struct cgroup_news *cpu_cgroup_news(const struct cpu_cgroup *cgroup)
{
	return &cgroup->news;
}
