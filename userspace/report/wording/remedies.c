#include "userspace/report/wording/remedies.h"

#include "core/text.h"

/* $PID and $TRACER are filled in. In a container the pid differs, so it stays PID. */
#define AS_ROOT "sudo loopscope $PID"
#define DOCKER(flags) "docker run --rm -it --pid=container:APP " flags " IMAGE PID"
#define CDP " --engine cdp"
#define DOCKER_TRACE "--cap-add SYS_PTRACE"
#define DOCKER_BPF "--cap-add SYS_ADMIN --cap-add SYS_PTRACE --cap-add SYS_RESOURCE"
/* Otherwise the container is the pod's user, and only root gets the capabilities of a profile. */
#define POD_ROOT "--custom=<(echo '{\"securityContext\":{\"runAsUser\":0,\"runAsNonRoot\":false}}')"
#define KUBECTL(profile, words)                                                            \
	"kubectl debug -it POD --target=APP --image=IMAGE --profile=" profile " " POD_ROOT \
	" -- loopscope " words
#define ON_NODE(command) \
	"kubectl debug -it node/NODE --image=busybox --profile=sysadmin -- chroot /host " command
#define ON_HOST(command)                                                             \
	{                                                                            \
		"sudo " command, "sudo " command "  # on the host", ON_NODE(command) \
	}
#define WITH_PTRACE_ENGINE                                                                      \
	{                                                                                       \
		"sudo loopscope --engine ptrace $PID", DOCKER(DOCKER_TRACE) " --engine ptrace", \
			KUBECTL("general", "PID --engine ptrace")                               \
	}
#define WITH_CDP_ENGINE(docker_flags, profile)                                    \
	{                                                                         \
		AS_ROOT CDP, DOCKER("--network=container:APP " docker_flags) CDP, \
			KUBECTL(profile, "PID" CDP)                               \
	}
#define THROUGH_OPEN_INSPECTOR                                                         \
	{                                                                              \
		"loopscope --port 9229", "docker exec APP /tmp/loopscope --port 9229", \
			"kubectl exec -it POD -c APP -- /tmp/loopscope --port 9229"    \
	}
#define PERF_MAP_FLAGS "--perf-basic-prof --interpreted-frames-native-stack"

const char *const setting_names[SETTING_CNT] = { "shell", "docker", "kubectl" };

const struct remedy_wording remedy_wordings[REMEDY_CNT] = {
	[REMEDY_GVISOR] = { "gvisor",
			    "In gVisor only the cdp engine works. Start Node with --inspect, mount "
			    "the static binary into its container, and give the inspector's port.",
			    THROUGH_OPEN_INSPECTOR },
	[REMEDY_FARGATE] = { "fargate",
			     "On Fargate, use the ptrace engine. Add SYS_PTRACE to "
			     "linuxParameters.capabilities.add of the container that runs "
			     "loopscope; for a sidecar, also set the task's pidMode to task.",
			     { "loopscope --engine ptrace $PID" } },
	[REMEDY_OLD_KERNEL] = { "old-kernel",
				"Before Linux 5.3 only the cdp engine works. Start Node with "
				"--inspect, and give the inspector's port.",
				THROUGH_OPEN_INSPECTOR },
	[REMEDY_KERNEL] = { "kernel",
			    "The ebpf engine needs Linux 5.8 or later, with CONFIG_BPF_EVENTS and "
			    "CONFIG_UPROBE_EVENTS; from 5.19 to 6.3, with the fix d319f344561d "
			    "too. "
			    "Until the host has that, use the ptrace engine.",
			    WITH_PTRACE_ENGINE },
	[REMEDY_BTF] = { "btf",
			 "Make /sys/kernel/btf visible. If the host has none either, it needs a "
			 "kernel built with CONFIG_DEBUG_INFO_BTF; the ptrace engine does not.",
			 { "sudo mount -t sysfs sysfs /sys",
			   DOCKER(DOCKER_BPF " -v /sys/kernel/btf:/sys/kernel/btf:ro"),
			   KUBECTL("sysadmin", "PID") } },
	[REMEDY_BPF_RIGHTS] = { "bpf-rights",
				"For the ebpf engine, get CAP_SYS_ADMIN and CAP_SYS_PTRACE.",
				{ AS_ROOT, DOCKER(DOCKER_BPF), KUBECTL("sysadmin", "PID") } },
	[REMEDY_TRACE_RIGHTS] = { "trace-rights",
				  "For stacks and the ptrace engine, get CAP_SYS_PTRACE, or run as "
				  "the process's own user and group.",
				  { AS_ROOT, DOCKER(DOCKER_TRACE), KUBECTL("general", "PID") } },
	[REMEDY_SIGNAL_RIGHTS] = { "signal-rights",
				   "For the cdp engine, be the process's owner, or get CAP_KILL.",
				   WITH_CDP_ENGINE("--user 0 " DOCKER_TRACE, "sysadmin") },
	[REMEDY_NETWORK] = { "network",
			     "For the cdp engine, share the process's network, or get "
			     "CAP_SYS_ADMIN.",
			     WITH_CDP_ENGINE(DOCKER_TRACE, "general") },
	[REMEDY_USER_NAMESPACE] = { "user-namespace",
				    "Run outside this user namespace, as the host's own root.",
				    { "sudo loopscope PID  # on the host",
				      "docker run --rm -it --userns=host --pid=host " DOCKER_BPF
				      " IMAGE PID",
				      "kubectl debug -it node/NODE --image=IMAGE "
				      "--profile=sysadmin -- "
				      "loopscope PID" } },
	[REMEDY_LOCKDOWN] = { "lockdown",
			      "Lockdown cannot be lowered while the kernel runs. Boot the host "
			      "with lockdown=integrity, or use the ptrace engine.",
			      WITH_PTRACE_ENGINE },
	[REMEDY_SECCOMP] = { "seccomp",
			     "Run under no seccomp filter. A filter is inherited, even through "
			     "sudo and `docker exec --privileged`.",
			     { "sudo systemd-run --pty --collect loopscope $PID",
			       DOCKER(DOCKER_BPF " --security-opt seccomp=unconfined"),
			       KUBECTL("sysadmin", "PID") } },
	[REMEDY_PARANOID] = { "perf-event-paranoid",
			      "Without CAP_SYS_ADMIN, perf events need perf_event_paranoid at 2 or "
			      "less.",
			      ON_HOST("sysctl kernel.perf_event_paranoid=2") },
	[REMEDY_YAMA] = { "yama",
			  "Get CAP_SYS_PTRACE. Or set kernel.yama.ptrace_scope to 0, which lets "
			  "every user of the host trace their own processes.",
			  { AS_ROOT, DOCKER(DOCKER_TRACE), KUBECTL("general", "PID") } },
	[REMEDY_YAMA_LOCKED] = { "yama-locked",
				 "A ptrace_scope of 3 lasts until the host boots with a lower one. "
				 "Until then, use the inspector.",
				 WITH_CDP_ENGINE(DOCKER_TRACE, "general") },
	[REMEDY_SECURITY_MODULE] = { "security-module",
				     "Most likely AppArmor or SELinux refuses. Its log tells; or "
				     "run unconfined.",
				     { "sudo dmesg | grep -i denied",
				       DOCKER(DOCKER_BPF " --security-opt apparmor=unconfined "
							 "--security-opt label=disable"),
				       KUBECTL("sysadmin", "PID") } },
	[REMEDY_DEBUGGER] = { "debugger",
			      "A thread can have one tracer. See which program it is, and detach "
			      "or quit it. The ebpf engine works beside it.",
			      { "ps -fp $TRACER", "docker top APP",
				"kubectl exec POD -c APP -- ps" } },
	[REMEDY_PID_NAMESPACE] = { "pid-namespace",
				   "This container has processes of its own. Share those of the "
				   "target's.",
				   { "sudo loopscope ps  # on the host", DOCKER(DOCKER_BPF),
				     KUBECTL("sysadmin", "PID") } },
	[REMEDY_NOT_NODE] = { "not-node",
			      "Find the Node.js process; this one may be its wrapper. `loopscope "
			      "threads` works on any process.",
			      { "loopscope ps",
				"docker run --rm --pid=container:APP " DOCKER_TRACE " IMAGE ps",
				KUBECTL("general", "ps") } },
	[REMEDY_LOCKED_MEMORY] = { "locked-memory",
				   "Before Linux 5.11, the ebpf engine needs CAP_SYS_RESOURCE, or "
				   "no limit on locked memory.",
				   { "sudo prlimit --memlock=unlimited loopscope $PID",
				     DOCKER(DOCKER_BPF " --ulimit memlock=-1"),
				     KUBECTL("sysadmin", "PID") } },
	[REMEDY_PERF_MAP] = { "perf-map",
			      "Restart the process so that it writes a perf map.",
			      { "node " PERF_MAP_FLAGS " SCRIPT",
				"docker run -e NODE_OPTIONS='" PERF_MAP_FLAGS "' APP_IMAGE",
				"kubectl set env deployment/NAME NODE_OPTIONS='" PERF_MAP_FLAGS
				"'" } },
};

char *remedy_command(const struct checkup *checkup, enum remedy remedy, enum setting setting)
{
	const char *command = remedy_wordings[remedy].commands[setting];
	const char *mark = command ? strchr(command, '$') : NULL;

	if (!mark)
		return command ? must_strdup(command) : NULL;

	pid_t pid = mark[1] == 'P' ? checkup->pid : checkup->tracer;
	int before = (int)(mark - command);

	/* A container's sudo gives no more than the container has. */
	if (checkup->in_pid_namespace && text_starts_with(command, "sudo "))
		return must_format("%.*s%s  # on the host", before, command, mark + 1);
	if (!pid)
		return must_format("%.*s%s", before, command, mark + 1);
	return must_format("%.*s%d%s", before, command, pid, mark + strcspn(mark, " "));
}
