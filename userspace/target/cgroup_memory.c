#include "userspace/target/cgroup_memory.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"
#include "userspace/target/cgroup.h"

/* v1 writes "no limit" as nearly 2 to the 63rd. */
#define LIMIT_MAX_BYTES (UINT64_C(1) << 60)
#define SEARCH_INTERVAL_NS (60 * NS_PER_S)

struct memory_cgroup {
	const struct process *process;
	char *membership; /* the text of /proc/PID/cgroup that the folders were found for */
	uint64_t found_ns;
	int own_fd, limiting_fd; /* -1: none */
	uint64_t room_bytes; /* of the limiting one, when it was found */
};

/* The mount may be the target's, who could have covered a file with a FIFO: cross no mount. */
static char *read_in(int dir_fd, const char *name)
{
	int fd = open_confined(dir_fd, name, O_RDONLY, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	char *text = fd < 0 ? NULL : file_read(fd, MIB, NULL);

	file_close(fd);
	return text;
}

/* UINT64_MAX for "max", and for a file that is not there. */
static uint64_t read_bytes(int dir_fd, const char *name)
{
	char *text = read_in(dir_fd, name), *end = text;
	uint64_t bytes = text ? strtoull(text, &end, 10) : 0;

	if (end == text)
		bytes = UINT64_MAX;
	free(text);
	return bytes;
}

struct cgroup_memory cgroup_memory_at(int dir_fd)
{
	char *stat = read_in(dir_fd, "memory.stat");
	/* This limit also covers the ancestors that cannot be seen. */
	bool is_v1 = file_field(stat, "hierarchical_memory_limit");
	uint64_t limit = is_v1 ? file_number(stat, "hierarchical_memory_limit")
			       : read_bytes(dir_fd, "memory.max");
	uint64_t high = read_bytes(dir_fd, "memory.high");
	uint64_t used = read_bytes(dir_fd, is_v1 ? "memory.usage_in_bytes" : "memory.current");
	uint64_t cached = file_number(stat, is_v1 ? "total_inactive_file" : "inactive_file") +
			  file_number(stat, is_v1 ? "total_active_file" : "active_file");
	uint64_t mapped = file_number(stat, is_v1 ? "total_mapped_file" : "file_mapped");

	free(stat);
	limit = MAX(MIN(limit, high), 1);
	if (limit > LIMIT_MAX_BYTES)
		return (struct cgroup_memory){ 0 };
	return (struct cgroup_memory){
		limit, MIN(saturating_sub(used, saturating_sub(cached, mapped)), limit)
	};
}

uint64_t cgroup_memory_room(struct cgroup_memory memory)
{
	return memory.limit_bytes ? memory.limit_bytes - memory.used_bytes : UINT64_MAX;
}

/* The statistics of a group high up take long to sum, so they are read only where needed. */
static bool has_limit(int dir_fd)
{
	static const char *const files[] = { "memory.max", "memory.high", "memory.limit_in_bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (read_bytes(dir_fd, files[i]) <= LIMIT_MAX_BYTES)
			return true;
	return false;
}

static void replace_fd(int *kept, int fd)
{
	file_close(*kept);
	*kept = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static bool read_kill_cnt(int dir_fd, uint64_t *out)
{
	char *text = read_in(dir_fd, "memory.events") ?: read_in(dir_fd, "memory.oom_control");
	bool is_known = file_field(text, "oom_kill");

	*out = file_number(text, "oom_kill");
	free(text);
	return is_known;
}

static void visit_group(void *context, int dir_fd)
{
	struct memory_cgroup *cgroup = context;
	uint64_t room_bytes =
		has_limit(dir_fd) ? cgroup_memory_room(cgroup_memory_at(dir_fd)) : UINT64_MAX;
	uint64_t kill_cnt;

	/* A group without the controller is counted in the nearest ancestor that has it. */
	if (cgroup->own_fd < 0 && read_kill_cnt(dir_fd, &kill_cnt))
		replace_fd(&cgroup->own_fd, dir_fd);
	if (room_bytes < cgroup->room_bytes) {
		cgroup->room_bytes = room_bytes;
		replace_fd(&cgroup->limiting_fd, dir_fd);
	}
}

struct memory_cgroup *memory_cgroup_new(const struct process *process)
{
	return must_new(struct memory_cgroup, .process = process, .own_fd = -1, .limiting_fd = -1);
}

void memory_cgroup_free(struct memory_cgroup *cgroup)
{
	if (!cgroup)
		return;
	file_close(cgroup->own_fd);
	file_close(cgroup->limiting_fd);
	free(cgroup->membership);
	free(cgroup);
}

bool memory_cgroup_follow(struct memory_cgroup *cgroup)
{
	int proc_fd = process_proc_fd(cgroup->process);
	char *membership = file_read_at(proc_fd, "cgroup", MIB, NULL);
	bool was_moved = !text_equals(membership, cgroup->membership);
	struct task_stat stat;

	/* An exiting process is shown in the root: stay put. */
	if (!membership || (!was_moved && clock_now_ns() < cgroup->found_ns + SEARCH_INTERVAL_NS) ||
	    !task_stat_read(proc_fd, "stat", &stat) || task_is_dying(&stat)) {
		free(membership);
		return false;
	}
	free(cgroup->membership);
	cgroup->membership = membership;
	cgroup->found_ns = clock_now_ns();
	cgroup->room_bytes = UINT64_MAX;
	replace_fd(&cgroup->own_fd, -1);
	replace_fd(&cgroup->limiting_fd, -1);
	cgroup_visit_ancestors(cgroup->process, "memory", visit_group, cgroup);
	return was_moved;
}

struct cgroup_memory memory_cgroup_read(const struct memory_cgroup *cgroup)
{
	return cgroup->limiting_fd < 0 ? (struct cgroup_memory){ 0 }
				       : cgroup_memory_at(cgroup->limiting_fd);
}

bool memory_cgroup_kill_cnt(const struct memory_cgroup *cgroup, uint64_t *out)
{
	return cgroup->own_fd >= 0 && read_kill_cnt(cgroup->own_fd, out);
}

bool host_oom_kill_cnt(uint64_t *out)
{
	char *text = file_read_at(AT_FDCWD, "/proc/vmstat", MIB, NULL);
	bool is_known = file_field(text, "oom_kill");

	*out = file_number(text, "oom_kill");
	free(text);
	return is_known;
}
