#include "userspace/target/thread.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/mask/mask.h"
#include "core/process/files.h"
#include "core/text.h"
#include "symbols/arch/abi.h"
#include "userspace/target/cgroup.h"

#define SYSCALL_ARGUMENT_CNT 6
#define SHALLOW_STACK_SZ (32 * KIB)
#define SLEEPERS_TRIED_MAX 8

bool sleeper_read(const struct process *process, pid_t tid, struct sleeper *out)
{
	char *text = process_thread_file(process, tid, "syscall"), *cursor;

	if (!text)
		return false;
	*out = (struct sleeper){ .syscall_number = strtoll(text, &cursor, 10) };
	for (size_t i = 0; out->syscall_number >= 0 && i < SYSCALL_ARGUMENT_CNT; i++) {
		uint64_t argument = strtoull(cursor, &cursor, 16);

		if (i < ARRAY_SIZE(out->arguments))
			out->arguments[i] = argument;
	}
	out->sp = strtoull(cursor, &cursor, 16);
	out->pc = strtoull(cursor, &cursor, 16);
	free(text);
	return out->sp != 0;
}

#define IN_FREEZER (-2)
/* Before Linux 5.16, a kernel without frame pointers names no function. */
#define UNNAMED_CHANNEL (-3)

/* By the kernel function in which a thread sleeps. The first that is a part of its name applies. */
static const struct {
	const char *function;
	int64_t syscall_number;
} wait_channels[] = {
	{ "refrigerator", IN_FREEZER },
	{ "do_freezer_trap", IN_FREEZER },
	{ "get_signal", IN_FREEZER }, /* where that is inlined */
	{ "futex", SYS_futex },
	{ "nanosleep", SYS_clock_nanosleep },
	{ "ep_poll", SYS_epoll_pwait },
	{ "epoll_wait", SYS_epoll_pwait },
	{ "epoll_pwait", SYS_epoll_pwait },
	{ "locks_lock_inode_wait", SYS_flock },
	{ "pipe_read", SYS_read },
	{ "pipe_write", SYS_write },
	{ "do_wait", SYS_wait4 },
};

static int64_t read_wait_channel(const struct process *process, pid_t tid)
{
	char *name = process_thread_file(process, tid, "wchan");
	int64_t found = text_equals(name, "0") ? UNNAMED_CHANNEL : -1;

	for (size_t i = 0; name && found == -1 && i < ARRAY_SIZE(wait_channels); i++)
		if (strstr(name, wait_channels[i].function))
			found = wait_channels[i].syscall_number;
	free(name);
	return found;
}

int64_t sleeper_guess_syscall(const struct process *process, pid_t tid)
{
	int64_t channel = read_wait_channel(process, tid);

	return MAX(channel, -1);
}

/* Only the process's own group, which comes first. On v1 that also tells of its ancestors. */
static void open_freezer(void *context, int dir_fd)
{
	static const char *const names[] = { "freezer.state", "cgroup.freeze" };
	struct freezer *freezer = context;

	for (size_t i = 0; !freezer->was_sought && freezer->fd < 0 && i < ARRAY_SIZE(names); i++)
		freezer->fd = open_confined(dir_fd, names[i], O_RDONLY,
					    RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	freezer->was_sought = true;
}

/* The file reads FREEZING or FROZEN on v1, and 1 on v2. */
static bool cgroup_is_frozen(const struct process *process, struct freezer *freezer)
{
	char first;

	if (!freezer->was_sought) {
		freezer->fd = -1;
		cgroup_visit_ancestors(process, "freezer", open_freezer, freezer);
		freezer->was_sought = true;
	}
	return pread(freezer->fd, &first, 1, 0) == 1 && (first == 'F' || first == '1');
}

void freezer_release(struct freezer *freezer)
{
	if (freezer->was_sought)
		file_close(freezer->fd);
}

/* The freezer of cgroup v1 leaves two kinds of sleep in place, and makes them uninterruptible. */
bool thread_is_frozen(const struct process *process, pid_t tid, char state, struct freezer *freezer)
{
	int64_t channel = read_wait_channel(process, tid);
	struct task_stat stat;

	if (channel == UNNAMED_CHANNEL)
		return (state == 'S' || state == 'D') && cgroup_is_frozen(process, freezer);
	/* The second reading rules out that it went from one sleep to another meanwhile. */
	if (channel == SYS_futex || channel == SYS_clock_nanosleep)
		return state == 'D' && process_thread_stat(process, tid, &stat) &&
		       stat.state == 'D';
	return channel == IN_FREEZER;
}

bool sleeper_has_futex_timeout(const struct process *process, pid_t tid)
{
	struct sleeper sleeper;

	return sleeper_read(process, tid, &sleeper) && sleeper.syscall_number == SYS_futex &&
	       sleeper.arguments[3];
}

/* The end of the mapping that holds the stack pointer, which /proc shows only during a sleep. */
static uint64_t stack_top_of_sleeper(const struct process *process, pid_t tid)
{
	struct mappings mappings = { 0 };
	struct sleeper sleeper;
	uint64_t top = 0;

	if (sleeper_read(process, tid, &sleeper) && !process_mappings(process, &mappings)) {
		const struct mapping *stack = mappings_find(&mappings, sleeper.sp);

		top = stack ? stack->end : 0;
	}
	mappings_release(&mappings);
	return top;
}

static bool is_musl_thread(const struct musl_thread *thread, uint64_t address, pid_t own_tid)
{
	return thread->self == address && thread->tid == own_tid;
}

/* A helper thread sleeps on a shallow stack, so its descriptor is a little above. */
static uint64_t musl_thread_of_sleeper(const struct process *process, pid_t tid)
{
	uint64_t words[SHALLOW_STACK_SZ / sizeof(uint64_t)];
	struct musl_thread thread;
	struct sleeper sleeper;

	if (tid == process_pid(process) || !sleeper_read(process, tid, &sleeper))
		return 0;

	uint64_t low = sleeper.sp & ~UINT64_C(7);
	size_t sz = process_read_some(process, low, words, sizeof(words));
	pid_t own_tid = process_own_tid(process, tid);

	for (size_t at = 0; at + sizeof(thread) <= sz; at += sizeof(words[0])) {
		memcpy(&thread, (const char *)words + at, sizeof(thread));
		if (is_musl_thread(&thread, low + at, own_tid))
			return low + at;
	}
	return 0;
}

/* The descriptors form a ring, so any one leads to that of a thread that never sleeps. */
static uint64_t musl_thread_of(const struct process *process, pid_t tid)
{
	pid_t own_tid = process_own_tid(process, tid);
	uint64_t address = 0, found = 0;
	struct musl_thread thread;
	pid_list tids = { 0 };

	process_threads(process, &tids);
	for (size_t i = 0; !address && i < MIN(tids.cnt, SLEEPERS_TRIED_MAX); i++)
		address = musl_thread_of_sleeper(process, tids.items[i]);
	for (size_t i = 0; !found && i <= tids.cnt; i++) {
		if (!process_read(process, address, &thread, sizeof(thread)))
			break;
		found = is_musl_thread(&thread, address, own_tid) ? address : 0;
		address = thread.next;
	}
	array_free(&tids);
	return found;
}

/* A thread's descriptor is at the top of its stack. Mappings are less sure: musl's merge. */
uint64_t thread_stack_top(const struct process *process, pid_t tid)
{
	uint64_t head = 0;
	size_t head_sz;
	/* glibc gives the kernel a list that lies in the descriptor. */
	bool denied = syscall(SYS_get_robust_list, tid, &head, &head_sz) != 0;
	uint64_t top = head ? head : musl_thread_of(process, tid);

	return !top && denied ? stack_top_of_sleeper(process, tid) : top;
}

uint64_t thread_signal_mask(const struct process *process, pid_t tid, const char *field)
{
	char *status = process_thread_file(process, tid, "status");
	uint64_t mask = file_mask(status, field);

	free(status);
	return mask;
}

/* A kernel without CONFIG_SCHED_INFO has only the ticks. */
static void read_times(const struct process *process, pid_t tid, struct thread_usage *usage)
{
	char *text = process_thread_file(process, tid, "schedstat"), *cursor = text;

	if (text) {
		usage->cpu_ns = strtoull(cursor, &cursor, 10);
		usage->run_queue_ns = strtoull(cursor, NULL, 10);
	}
	if (!usage->cpu_ns)
		usage->cpu_ns = usage->user_ns + usage->system_ns;
	free(text);
}

bool thread_facts_read(const struct process *process, pid_t tid, struct thread_facts *out)
{
	struct task_stat stat;

	if (!process_thread_stat(process, tid, &stat) || stat.state == 'Z')
		return false;
	*out = (struct thread_facts){
		.tid = tid,
		.state = stat.state,
		.start_ticks = stat.start_ticks,
		.start_wall_ns = clock_wall_of_ticks(stat.start_ticks),
		.usage = { .user_ns = stat.user_ns, .system_ns = stat.system_ns },
	};
	mask_copy(MASK_NAME, out->name, sizeof(out->name), stat.name);
	read_times(process, tid, &out->usage);

	char *status = process_thread_file(process, tid, "status");
	bool is_there = status != NULL;

	out->usage.voluntary_switches = file_number(status, "voluntary_ctxt_switches:");
	out->usage.involuntary_switches = file_number(status, "nonvoluntary_ctxt_switches:");
	free(status);
	return is_there;
}

unsigned int process_cpu_cnt(const struct process *process)
{
	cpu_set_t allowed;

	if (sched_getaffinity(process_pid(process), sizeof(allowed), &allowed))
		return 0;
	return (unsigned int)CPU_COUNT(&allowed);
}
