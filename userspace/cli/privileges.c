#include "userspace/cli/privileges.h"

#include <errno.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "userspace/cli/console.h"

#define BIT(capability) (UINT64_C(1) << (capability))

static const struct {
	enum need need;
	uint64_t capabilities;
	uint64_t stand_in; /* a wider one, kept only where those were not granted */
} grants[] = {
	{ NEED_READ_FILES, BIT(CAP_DAC_READ_SEARCH), BIT(CAP_DAC_OVERRIDE) },
	/* The last two are for opening files with no more than the target's rights. */
	{ NEED_READ_PROCESSES, BIT(CAP_SYS_PTRACE) | BIT(CAP_SETUID) | BIT(CAP_SETGID), 0 },
	/* /proc/PID/map_files, for a library that a deploy has replaced. */
	{ NEED_READ_PROCESSES, BIT(CAP_CHECKPOINT_RESTORE), BIT(CAP_SYS_ADMIN) },
	/* Each late worker and restarted child gets hooks of its own. */
	{ NEED_BPF, BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN) | BIT(CAP_SYSLOG), 0 },
	/* SIGUSR1, and entering the target's network namespace. */
	{ NEED_INSPECTOR, BIT(CAP_KILL) | BIT(CAP_SYS_ADMIN), 0 },
	{ NEED_WRITE_FILES, BIT(CAP_DAC_OVERRIDE), 0 },
	{ NEED_GIVE_FILES, BIT(CAP_CHOWN) | BIT(CAP_FOWNER), 0 },
	/* Passing signals on to it, when it runs as the user behind sudo. */
	{ NEED_PROGRAM, BIT(CAP_KILL), 0 },
};

static uint64_t permitted_in(cap_t sets)
{
	uint64_t permitted = 0;

	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
		cap_flag_value_t value = CAP_CLEAR;

		cap_get_flag(sets, capability, CAP_PERMITTED, &value);
		permitted |= value == CAP_SET ? BIT(capability) : 0;
	}
	return permitted;
}

static uint64_t wanted_for(unsigned int needs, uint64_t held)
{
	uint64_t wanted = 0;

	/* Without CAP_SYS_PTRACE, reading a process takes every capability that it has. */
	if (needs & NEED_READ_PROCESSES && !(held & BIT(CAP_SYS_PTRACE)))
		return held;
	for (size_t i = 0; i < ARRAY_SIZE(grants); i++)
		if (needs & grants[i].need)
			wanted |= held & grants[i].capabilities ? grants[i].capabilities
								: grants[i].stand_in;
	return wanted;
}

/* It limits only what exec may gain. It takes CAP_SETPCAP; without, no_new_privs does the same. */
static void empty_bounding_set(void)
{
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (cap_drop_bound(capability))
			return;
}

void privileges_keep(unsigned int needs)
{
	cap_t sets = cap_get_proc();
	uint64_t held = sets ? permitted_in(sets) : 0, wanted = wanted_for(needs, held);

	prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
	empty_bounding_set();
	for (cap_value_t capability = 0; held && capability < cap_max_bits(); capability++) {
		if (wanted & BIT(capability))
			continue;
		cap_set_flag(sets, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
		cap_set_flag(sets, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
	}
	/* The ambient set is emptied with the inheritable one. */
	if (held && (cap_clear_flag(sets, CAP_INHERITABLE) || cap_set_proc(sets)))
		warner_say(&stderr_warner, WARNING_RIGHTS,
			   "cannot give up the capabilities that are not needed: %s; allow the "
			   "capset system call",
			   strerror(errno));
	cap_free(sets);
}

unsigned int needs_of_live_run(const struct live_options *options)
{
	return NEED_READ_FILES | NEED_READ_PROCESSES |
	       (engine_has(options->engine, ENGINE_USES_BPF) ? NEED_BPF : 0) |
	       (options->launch ? NEED_PROGRAM : 0) |
	       (live_uses_inspector(options) ? NEED_INSPECTOR : 0);
}
