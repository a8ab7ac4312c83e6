#include "userspace/target/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define SECCOMP_MODE_FILTER 2
#define YAMA_SCOPE_PATH "/proc/sys/kernel/yama/ptrace_scope"
/* The kernel gives the first namespaces these inodes. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU
/* Every gVisor gives this as its kernel's build, whichever release it claims. */
#define GVISOR_BUILD "#1 SMP Sun Jan 10 15:06:54 PST 2016"

static const long guarded_numbers[] = {
#define AS_NUMBER(id, name) [id] = SYS_##name,
	GUARDED_CALLS(AS_NUMBER)
};

static int read_setting(const char *path)
{
	char *text = file_read_at(AT_FDCWD, path, KIB, NULL);
	int value = text ? (int)strtol(text, NULL, 10) : SETTING_ABSENT;

	free(text);
	return value;
}

/* The file lists all modes, with the chosen one in brackets. */
static void read_lockdown(char *out, size_t out_sz)
{
	char *text = file_read_at(AT_FDCWD, "/sys/kernel/security/lockdown", KIB, NULL);
	const char *mode = text ? strchr(text, '[') : NULL;

	if (mode)
		snprintf(out, out_sz, "%.*s", (int)strcspn(mode + 1, "]"), mode + 1);
	free(text);
}

/*
 * The kernel rejects these arguments as invalid, so any other result comes from a seccomp filter.
 * The filter may kill the caller, so a child process makes the call.
 */
static bool is_forbidden(long number)
{
	int status = 0;
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		syscall(number, -1L, -1L, 0L, -1L, -1L, -1L);
		_exit(errno == EPERM || errno == EACCES || errno == ENOSYS);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status != 0;
}

int rights_try_perf_event(struct perf_event_attr event)
{
	event.size = sizeof(event);
	event.disabled = 1;

	int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	file_close(fd);
	return fd < 0 ? errno : 0;
}

int rights_try_sampling(void)
{
	return rights_try_perf_event((struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
							       .config = PERF_COUNT_SW_CPU_CLOCK,
							       .sample_period = NS_PER_S });
}

static bool is_in_namespace(const char *path, ino_t initial)
{
	struct stat status;

	return !stat(path, &status) && status.st_ino != initial;
}

static bool lacks_pidfd(void)
{
	int fd = pidfd_open(getpid(), 0);

	file_close(fd);
	return fd < 0 && errno == ENOSYS;
}

/* The facts that can be read, with nothing tried. */
static struct host_facts read_standing(void)
{
	char *status = file_read_at(AT_FDCWD, "/proc/self/status", MIB, NULL);
	struct host_facts host = {
		.uid = geteuid(),
		.gid = getegid(),
		.capabilities = file_mask(status, "CapEff:"),
		.in_user_namespace = is_in_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE),
		.in_pid_namespace = is_in_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE),
		.has_seccomp_filter = file_number(status, "Seccomp:") == SECCOMP_MODE_FILTER,
	};
	struct utsname system = { 0 };

	free(status);
	uname(&system);
	snprintf(host.kernel, sizeof(host.kernel), "Linux %s on %s", system.release,
		 system.machine);
	if (text_equals(system.version, GVISOR_BUILD))
		host.platform = PLATFORM_GVISOR;
	else if (text_equals(getenv("AWS_EXECUTION_ENV"), "AWS_ECS_FARGATE"))
		host.platform = PLATFORM_FARGATE;
	/* Its inodes are made up. */
	host.in_user_namespace &= host.platform != PLATFORM_GVISOR;
	return host;
}

void rights_probe_host(struct host_facts *out)
{
	*out = read_standing();
	out->has_btf = access("/sys/kernel/btf/vmlinux", R_OK) == 0;
	out->has_uprobes = access("/sys/bus/event_source/devices/uprobe", F_OK) == 0;
	out->perf_event_paranoid = read_setting("/proc/sys/kernel/perf_event_paranoid");
	out->yama_scope = read_setting(YAMA_SCOPE_PATH);
	read_lockdown(out->lockdown, sizeof(out->lockdown));
	for (enum guarded_call call = 0; out->has_seccomp_filter && call < GUARDED_CALL_CNT; call++)
		out->forbidden[call] = is_forbidden(guarded_numbers[call]);
	out->lacks_pidfd = !out->forbidden[GUARDED_PIDFD] && lacks_pidfd();
	out->clock_error = out->forbidden[GUARDED_PERF] ? EPERM : rights_try_sampling();
}

static bool is_in_other_network(const struct process *process)
{
	struct stat ours, theirs;

	return !stat("/proc/self/ns/net", &ours) &&
	       !fstatat(process_proc_fd(process), "ns/net", &theirs, 0) &&
	       ours.st_ino != theirs.st_ino;
}

void rights_probe_target(const struct process *process, struct target_facts *out)
{
	char *status = file_read_at(process_proc_fd(process), "status", MIB, NULL);

	char byte;

	out->pid = process_pid(process);
	out->uid = (uid_t)file_number(status, "Uid:");
	out->gid = (gid_t)file_number(status, "Gid:");
	out->is_loopscope = out->pid == getpid();
	out->tracer = (pid_t)file_number(status, "TracerPid:");

	free(status);
	/* Nothing is mapped at 0, and signal 0 is never sent: only the right is checked. */
	out->may_trace = process_read(process, 0, &byte, sizeof(byte)) || errno == EFAULT;
	out->may_signal = kill(out->pid, 0) == 0;
	out->in_other_network = is_in_other_network(process);
}

struct diag rights_advice(enum guarded_call call)
{
	const struct host_facts host = read_standing();
	bool is_for_bpf = call == GUARDED_BPF || call == GUARDED_PERF;
	bool is_held = host.capabilities >> (is_for_bpf ? CAP_SYS_ADMIN : CAP_SYS_PTRACE) & 1;
	const char *name = is_for_bpf ? "SYS_ADMIN" : "SYS_PTRACE";
	struct diag advice;

	if (host.platform == PLATFORM_FARGATE && is_for_bpf)
		diag_fail(&advice, 0, "run outside Fargate, which allows no eBPF");
	else if (host.platform == PLATFORM_FARGATE && !is_held)
		diag_fail(&advice, 0,
			  "add SYS_PTRACE to the capabilities in the task's definition");
	else if (host.in_user_namespace && (is_for_bpf || is_held))
		diag_fail(&advice, 0,
			  "run loopscope on the host, since capabilities hold only within this "
			  "user namespace");
	/* Before the capability, unless the filter may only follow that, as a container's does. */
	else if (call != GUARDED_CALL_CNT && host.has_seccomp_filter && (is_held || !is_for_bpf) &&
		 is_forbidden(guarded_numbers[call]))
		diag_fail(&advice, 0,
			  "leave the seccomp filter that forbids %s, as `loopscope doctor` shows",
			  guarded_call_name(call));
	else if (is_held)
		diag_fail(&advice, 0,
			  "ask `loopscope doctor` why the kernel refuses in spite of CAP_%s", name);
	else if (host.uid)
		diag_fail(&advice, 0, "run loopscope as root (sudo), or with CAP_%s%s", name,
			  is_for_bpf ? " and CAP_SYS_PTRACE" : "");
	else
		diag_fail(&advice, 0, "add CAP_%s, which this root lacks (in Docker, --cap-add %s)",
			  name, name);
	return advice;
}

int rights_word_unreadable(pid_t pid, struct diag *d)
{
	int scope = read_setting(YAMA_SCOPE_PATH);
	char yama[80] = "";

	if (scope > 0)
		snprintf(yama, sizeof(yama),
			 ": under Yama (ptrace_scope %d), not even its owner may", scope);
	return diag_fail(d, -EPERM,
			 "no permission to read the memory of process %d%s; %s; `loopscope doctor "
			 "%d` tells more",
			 pid, yama, rights_advice(GUARDED_READ_MEMORY).message, pid);
}
