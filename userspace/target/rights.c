#include "userspace/target/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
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
/* The kernel gives the first user namespace this inode. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU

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

void rights_probe_host(struct host_facts *out)
{
	char *status = file_read_at(AT_FDCWD, "/proc/self/status", MIB, NULL);
	struct utsname system = { 0 };
	struct stat users;

	*out = (struct host_facts){
		.uid = geteuid(),
		.capabilities = file_mask(status, "CapEff:"),
		.in_user_namespace = !stat("/proc/self/ns/user", &users) &&
				     users.st_ino != INITIAL_USER_NAMESPACE,
		.has_btf = access("/sys/kernel/btf/vmlinux", R_OK) == 0,
		.has_uprobes = access("/sys/bus/event_source/devices/uprobe", F_OK) == 0,
		.has_seccomp_filter = file_number(status, "Seccomp:") == SECCOMP_MODE_FILTER,
		.perf_event_paranoid = read_setting("/proc/sys/kernel/perf_event_paranoid"),
		.yama_scope = read_setting(YAMA_SCOPE_PATH),
	};
	free(status);
	uname(&system);
	snprintf(out->kernel, sizeof(out->kernel), "Linux %s on %s", system.release,
		 system.machine);
	read_lockdown(out->lockdown, sizeof(out->lockdown));
	for (enum guarded_call call = 0; out->has_seccomp_filter && call < GUARDED_CALL_CNT; call++)
		out->forbidden[call] = is_forbidden(guarded_numbers[call]);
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
	out->tracer = (pid_t)file_number(status, "TracerPid:");

	free(status);
	/* Nothing is mapped at 0, and signal 0 is never sent: only the right is checked. */
	out->may_trace = process_read(process, 0, &byte, sizeof(byte)) || errno == EFAULT;
	out->may_signal = kill(out->pid, 0) == 0;
	out->in_other_network = is_in_other_network(process);
}

int rights_word_unreadable(pid_t pid, struct diag *d)
{
	int scope = read_setting(YAMA_SCOPE_PATH);
	char yama[80] = "";

	if (scope > 0)
		snprintf(yama, sizeof(yama),
			 ": under Yama (ptrace_scope %d), not even its owner may", scope);
	return diag_fail(d, -EPERM,
			 "no permission to read the memory of process %d%s; run loopscope as root "
			 "(sudo), or with CAP_SYS_PTRACE; `loopscope doctor %d` tells more",
			 pid, yama, pid);
}
