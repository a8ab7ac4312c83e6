/*
 * Whether an engine works is decided by what happened when it was tried. The settings only explain
 * a refusal: one that looks strict, but blocked nothing, is no problem.
 */
#include "userspace/analysis/checkup.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>

#include "core/text.h"

enum yama_scope {
	YAMA_CLASSIC,
	YAMA_DESCENDANTS,
	YAMA_CAPABILITY,
	YAMA_NOBODY
};

/* From here on, Debian's and Ubuntu's kernels refuse all but CAP_SYS_ADMIN. */
#define PARANOID_ADMIN_ONLY 3

static const struct {
	int number;
	const char *name;
} useful_capabilities[] = {
	{ CAP_SYS_ADMIN, "CAP_SYS_ADMIN" },
	{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
	{ CAP_BPF, "CAP_BPF" },
	{ CAP_PERFMON, "CAP_PERFMON" },
	{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH" },
};

struct obstacle {
	enum remedy remedy;
	const char *why; /* NULL if there is none */
};

static struct obstacle blocked(enum remedy remedy, const char *why)
{
	return (struct obstacle){ remedy, why };
}

static bool has(const struct host_facts *host, int capability)
{
	return host->capabilities >> capability & 1;
}

static bool may_read_any_file(const struct host_facts *host)
{
	return has(host, CAP_DAC_READ_SEARCH) || has(host, CAP_DAC_OVERRIDE);
}

static bool is_refusal(int err)
{
	return err == EPERM || err == EACCES;
}

/* The kernel compares groups too, which `docker run --user 1000` leaves at 0. */
static bool is_owner(const struct host_facts *host, const struct target_facts *target)
{
	return target->uid == host->uid && target->gid == host->gid;
}

/* Without a target, whether any process at all may be traced. */
static struct obstacle obstacle_to_reading(const struct host_facts *host,
					   const struct target_facts *target)
{
	bool privileged = has(host, CAP_SYS_PTRACE);

	if (host->platform == PLATFORM_GVISOR)
		return blocked(REMEDY_GVISOR, "gVisor hides what a thread is doing");
	if (host->lacks_pidfd)
		return blocked(REMEDY_OLD_KERNEL, "the kernel has no pidfd_open");
	if (host->forbidden[GUARDED_READ_MEMORY] || host->forbidden[GUARDED_PIDFD])
		return blocked(REMEDY_SECCOMP, "seccomp forbids looking into a process");
	if (target ? target->may_trace && target->is_visible
		   : host->yama_scope <= (privileged ? YAMA_CAPABILITY : YAMA_CLASSIC))
		return (struct obstacle){ 0 };
	if (target && target->may_trace && !may_read_any_file(host))
		return blocked(REMEDY_NONE, "reading its program takes CAP_DAC_READ_SEARCH");
	if (host->yama_scope == YAMA_NOBODY)
		return blocked(REMEDY_YAMA_LOCKED, "Yama lets nobody read a process");
	if (privileged && host->in_user_namespace)
		return blocked(REMEDY_USER_NAMESPACE, "the process is outside this user namespace");
	if (privileged)
		return blocked(REMEDY_SECURITY_MODULE,
			       "the kernel refuses in spite of CAP_SYS_PTRACE");
	if (host->platform == PLATFORM_FARGATE)
		return blocked(REMEDY_FARGATE, "the task lacks SYS_PTRACE");
	if (target && !is_owner(host, target))
		return blocked(REMEDY_TRACE_RIGHTS,
			       target->uid == host->uid
				       ? "a process of another group takes CAP_SYS_PTRACE"
				       : "another user's process takes CAP_SYS_PTRACE");
	if (host->yama_scope > YAMA_CLASSIC)
		return blocked(REMEDY_YAMA, "Yama asks for CAP_SYS_PTRACE");
	return blocked(REMEDY_TRACE_RIGHTS, "reading this process takes CAP_SYS_PTRACE");
}

static struct obstacle obstacle_of_other_program(const struct target_facts *target)
{
	return target->is_loopscope ? blocked(REMEDY_PID_NAMESPACE, "that pid is loopscope's own")
				    : blocked(REMEDY_NOT_NODE, "the process is not Node.js");
}

static struct obstacle obstacle_to_watching(const struct host_facts *host,
					    const struct target_facts *target)
{
	struct obstacle obstacle = obstacle_to_reading(host, target);

	if (obstacle.why || !target)
		return obstacle;
	if (!target->is_node)
		return obstacle_of_other_program(target);
	if (!target->has_loop)
		return blocked(REMEDY_NONE, "its event loop was not found; if it is "
					    "still starting, try again");
	return obstacle;
}

static struct obstacle obstacle_to_bpf(const struct host_facts *host)
{
	if (!host->bpf_error && !host->clock_error)
		return (struct obstacle){ 0 };
	if (host->platform == PLATFORM_GVISOR)
		return blocked(REMEDY_GVISOR, "gVisor has no eBPF");
	if (host->platform == PLATFORM_FARGATE)
		return blocked(REMEDY_FARGATE, "Fargate allows no eBPF");
	if (host->lacks_pidfd)
		return blocked(REMEDY_OLD_KERNEL, "the kernel is too old");
	if (host->bpf_error == EDQUOT)
		return blocked(REMEDY_LOCKED_MEMORY, host->bpf_failure.message);
	if (!host->has_btf)
		return blocked(REMEDY_BTF, "the kernel shows no BTF");
	if (!host->has_uprobes)
		return blocked(REMEDY_KERNEL, "the kernel has no uprobes");
	if (text_equals(host->lockdown, "confidentiality"))
		return blocked(REMEDY_LOCKDOWN, "lockdown keeps BPF from kernel memory");
	if (host->in_user_namespace)
		return blocked(REMEDY_USER_NAMESPACE,
			       "rights within a user namespace do not reach BPF");
	/* Before seccomp, since a container's default profile follows its capabilities. */
	if (!has(host, CAP_SYS_ADMIN) &&
	    (is_refusal(host->bpf_error) || is_refusal(host->clock_error)))
		return blocked(REMEDY_BPF_RIGHTS, "it takes CAP_SYS_ADMIN");
	if (host->forbidden[GUARDED_BPF] || host->forbidden[GUARDED_PERF] ||
	    host->forbidden[GUARDED_PIDFD])
		return blocked(REMEDY_SECCOMP, "seccomp forbids a call that it needs");
	if (host->bpf_error && !is_refusal(host->bpf_error))
		return blocked(REMEDY_KERNEL, host->bpf_failure.message);
	if (host->bpf_error || is_refusal(host->clock_error))
		return blocked(REMEDY_SECURITY_MODULE,
			       "the kernel refuses in spite of CAP_SYS_ADMIN");
	return blocked(REMEDY_KERNEL, "the kernel's perf events do not work");
}

static struct obstacle obstacle_to_ptrace(const struct host_facts *host,
					  const struct target_facts *target)
{
	if (host->forbidden[GUARDED_PTRACE])
		return blocked(REMEDY_SECCOMP, "seccomp forbids ptrace");
	if (target && target->tracer)
		return blocked(REMEDY_DEBUGGER, "a debugger or tracer holds the process");
	return (struct obstacle){ 0 };
}

/* NULL if it has none. */
static const char *ptrace_blind_spot(const struct host_facts *host,
				     const struct target_facts *target)
{
	if (!target || target->uid == host->uid || may_read_any_file(host))
		return NULL;
	return "but another user's waits show no native frames or paths without "
	       "CAP_DAC_READ_SEARCH";
}

static struct obstacle obstacle_to_inspector(const struct host_facts *host,
					     const struct target_facts *target)
{
	if (!target)
		return (struct obstacle){ 0 };
	if (target->is_visible && !target->is_node)
		return obstacle_of_other_program(target);
	if (!target->may_signal && !target->inspector_is_open)
		return blocked(REMEDY_SIGNAL_RIGHTS,
			       "opening the inspector takes the right to signal the process");
	if (!target->is_visible)
		return obstacle_to_reading(host, target);
	if (target->inspector_trouble.message[0])
		return blocked(REMEDY_NONE, target->inspector_trouble.message);
	if (target->in_other_network && !has(host, CAP_SYS_ADMIN))
		return blocked(REMEDY_NETWORK, "the process is in another network namespace");
	return (struct obstacle){ 0 };
}

static struct engine_check engine_behind(const char *name, struct obstacle first,
					 struct obstacle second, const char *limits)
{
	struct obstacle obstacle = first.why ? first : second;
	const char *remark = obstacle.why ?: limits;

	return (struct engine_check){ name, !obstacle.why, remark ? must_strdup(remark) : NULL,
				      obstacle.remedy };
}

static void judge_engines(struct checkup *checkup, const struct host_facts *host,
			  const struct target_facts *target)
{
	struct obstacle to_all = obstacle_to_watching(host, target), none = { 0 };
	const char *reach =
		target || has(host, CAP_SYS_PTRACE) ? NULL : "only on your own processes";
	struct engine_check *engines = checkup->engines;

	engines[CHECKED_EBPF] = engine_behind("ebpf", obstacle_to_bpf(host), to_all, reach);
	engines[CHECKED_PTRACE] = engine_behind("ptrace", to_all, obstacle_to_ptrace(host, target),
						reach ? reach : ptrace_blind_spot(host, target));
	engines[CHECKED_CDP] =
		engine_behind("cdp", obstacle_to_inspector(host, target), none,
			      host->lacks_pidfd || host->forbidden[GUARDED_PIDFD]
				      ? "only with --port, on an inspector that is open"
				      : "only when asked for, since it opens the inspector");
	if (engines[CHECKED_EBPF].works || engines[CHECKED_PTRACE].works)
		checkup->automatic =
			engines[engines[CHECKED_EBPF].works ? CHECKED_EBPF : CHECKED_PTRACE].name;
}

#define add_check(checkup, key, label, remedy, ...) \
	push_check(checkup, (struct check){ key, label, must_format(__VA_ARGS__), remedy })

static void push_check(struct checkup *checkup, struct check check)
{
	*array_push(&checkup->checks) = check;
}

/* The remedy, if it is among those called for so far. */
static enum remedy if_needed(const struct checkup *checkup, enum remedy remedy)
{
	return checkup_needs(checkup, remedy) ? remedy : REMEDY_NONE;
}

static void list_name(char *list, size_t list_sz, const char *name)
{
	size_t used = strlen(list);

	snprintf(list + used, list_sz - used, "%s%s", used ? ", " : "", name);
}

static void check_capabilities(struct checkup *checkup, const struct host_facts *host)
{
	static const enum remedy remedies[] = { REMEDY_USER_NAMESPACE, REMEDY_TRACE_RIGHTS,
						REMEDY_BPF_RIGHTS };
	enum remedy remedy = REMEDY_NONE;
	char held[128] = "", lacking[64] = "";

	for (size_t i = 0; i < ARRAY_SIZE(useful_capabilities); i++)
		if (has(host, useful_capabilities[i].number))
			list_name(held, sizeof(held), useful_capabilities[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(remedies) && !remedy; i++)
		remedy = if_needed(checkup, remedies[i]);
	if (checkup_needs(checkup, REMEDY_BPF_RIGHTS))
		list_name(lacking, sizeof(lacking), "CAP_SYS_ADMIN");
	if (checkup_needs(checkup, REMEDY_TRACE_RIGHTS))
		list_name(lacking, sizeof(lacking), "CAP_SYS_PTRACE");
	add_check(checkup, "capabilities", "Capabilities", remedy, "uid %u%s, with %s%s%s",
		  host->uid, host->in_user_namespace ? " in a user namespace" : "",
		  held[0] ? held : "none that help", lacking[0] ? "; it lacks " : "", lacking);
}

static void check_seccomp(struct checkup *checkup, const struct host_facts *host)
{
	char forbidden[128] = "";

	for (enum guarded_call call = 0; call < GUARDED_CALL_CNT; call++)
		if (host->forbidden[call])
			list_name(forbidden, sizeof(forbidden), guarded_call_name(call));
	/* A container's default filter gives way to the capability, and should stay on. */
	if (forbidden[0])
		add_check(checkup, "seccomp", "Seccomp", if_needed(checkup, REMEDY_SECCOMP),
			  "a filter forbids %s", forbidden);
	else
		add_check(checkup, "seccomp", "Seccomp", REMEDY_NONE, "%s",
			  host->has_seccomp_filter ? "a filter, which allows all that is needed"
						   : "no filter");
}

static void check_paranoia(struct checkup *checkup, const struct host_facts *host)
{
	int level = host->perf_event_paranoid;
	/* Without CAP_PERFMON, no level that is safe to advise would do. */
	bool hinders = has(host, CAP_PERFMON) && level >= PARANOID_ADMIN_ONLY &&
		       is_refusal(host->clock_error) && !host->forbidden[GUARDED_PERF];
	const char *outcome =
		host->clock_error ? "sampling the kernel is refused" : "sampling works";

	if (level == SETTING_ABSENT)
		add_check(checkup, "perfEventParanoid", "perf_event_paranoid", REMEDY_NONE,
			  "not shown; %s", outcome);
	else
		add_check(checkup, "perfEventParanoid", "perf_event_paranoid",
			  hinders ? REMEDY_PARANOID : REMEDY_NONE, "%d; %s", level, outcome);
}

static void check_yama(struct checkup *checkup, int scope)
{
	static const char *const meanings[] = {
		[YAMA_CLASSIC] = "you may trace your own processes",
		[YAMA_DESCENDANTS] = "tracing any but a descendant takes CAP_SYS_PTRACE",
		[YAMA_CAPABILITY] = "tracing takes CAP_SYS_PTRACE",
		[YAMA_NOBODY] = "nobody may trace",
	};

	if (scope < YAMA_CLASSIC || scope > YAMA_NOBODY)
		add_check(checkup, "yama", "Yama", REMEDY_NONE, "not in this kernel");
	else
		add_check(
			checkup, "yama", "Yama",
			if_needed(checkup, scope == YAMA_NOBODY ? REMEDY_YAMA_LOCKED : REMEDY_YAMA),
			"ptrace_scope %d: %s", scope, meanings[scope]);
}

static void check_host(struct checkup *checkup, const struct host_facts *host)
{
	static const char *const platforms[] = {
		[PLATFORM_LINUX] = "",
		[PLATFORM_FARGATE] = "Fargate's ",
		[PLATFORM_GVISOR] = "gVisor, posing as ",
	};

	add_check(checkup, "kernel", "Kernel", if_needed(checkup, REMEDY_GVISOR) ?: if_needed(checkup, REMEDY_FARGATE) ?: if_needed(checkup, REMEDY_OLD_KERNEL) ?: if_needed(checkup, REMEDY_KERNEL), "%s%s, %s uprobes",
		  platforms[host->platform], host->kernel, host->has_uprobes ? "with" : "without");
	add_check(checkup, "btf", "BTF", if_needed(checkup, REMEDY_BTF),
		  "/sys/kernel/btf/vmlinux is %s", host->has_btf ? "there" : "missing");
	check_capabilities(checkup, host);
	add_check(checkup, "lockdown", "Lockdown", if_needed(checkup, REMEDY_LOCKDOWN), "%s",
		  host->lockdown[0] ? host->lockdown : "none that shows from here");
	check_seccomp(checkup, host);
	check_paranoia(checkup, host);
	check_yama(checkup, host->yama_scope);
}

static void check_build(struct checkup *checkup, const struct target_facts *target)
{
	if (!target->is_node) {
		add_check(checkup, "node", "Node build", obstacle_of_other_program(target).remedy,
			  "not Node.js: %s", target->title);
		return;
	}
	add_check(checkup, "node", "Node build", REMEDY_NONE, "%s, in %s%s",
		  target->version[0] ? target->version : "an unknown version", target->binary,
		  target->is_stripped ? "; stripped, so some native frames have no names" : "");
	if (target->naming_trouble.message[0])
		add_check(checkup, "jsNames", "JavaScript names",
			  target->names_js ? REMEDY_NONE : REMEDY_PERF_MAP, "%s",
			  target->naming_trouble.message);
	else if (target->names_js)
		add_check(checkup, "jsNames", "JavaScript names", REMEDY_NONE,
			  "can be read from V8's memory");
}

static void check_target(struct checkup *checkup, const struct host_facts *host,
			 const struct target_facts *target)
{
	struct obstacle obstacle = obstacle_to_reading(host, target);

	checkup->pid = target->pid;
	checkup->tracer = target->tracer;
	add_check(checkup, "access", "Process", obstacle.remedy, "%d, of uid %u and gid %u; %s",
		  target->pid, target->uid, target->gid, obstacle.why ?: "its memory can be read");
	if (target->tracer)
		add_check(checkup, "tracer", "Tracer", REMEDY_DEBUGGER, "held by pid %d",
			  target->tracer);
	if (target->is_visible)
		check_build(checkup, target);
}

struct checkup checkup_judge(const struct host_facts *host, const struct target_facts *target)
{
	struct checkup checkup = { .in_pid_namespace = host->in_pid_namespace };

	judge_engines(&checkup, host, target);
	check_host(&checkup, host);
	if (target)
		check_target(&checkup, host, target);
	return checkup;
}

bool checkup_needs(const struct checkup *checkup, enum remedy remedy)
{
	for (enum checked_engine engine = 0; engine < CHECKED_ENGINE_CNT; engine++)
		if (checkup->engines[engine].remedy == remedy)
			return true;
	array_for_each(check, &checkup->checks)
		if (check->remedy == remedy)
			return true;
	return false;
}

void checkup_release(struct checkup *checkup)
{
	for (enum checked_engine engine = 0; engine < CHECKED_ENGINE_CNT; engine++)
		free(checkup->engines[engine].remark);
	array_for_each(check, &checkup->checks)
		free(check->found);
	array_free(&checkup->checks);
}
