/* What `doctor` concludes on hosts that the tests cannot set up. */
#include "userspace/analysis/checkup.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>

#include "tests/unit/support/unit.h"
#include "userspace/report/wording/remedies.h"

#define KERNEL .has_btf = true, .has_uprobes = true
#define ROOT KERNEL, .capabilities = UINT64_MAX
#define REFUSED .bpf_error = EPERM, .clock_error = EACCES
#define USER KERNEL, REFUSED, .uid = 1000
#define NODE .pid = 42, .uid = 1000, .is_visible = true, .is_node = true, .may_signal = true
#define READABLE NODE, .may_trace = true, .has_loop = true, .names_js = true

static const struct {
	const char *name;
	struct host_facts host;
	struct target_facts target;
	enum remedy remedies[CHECKED_ENGINE_CNT];
} cases[] = {
	{ "strict settings that root passes",
	  { ROOT, .yama_scope = 2, .perf_event_paranoid = 4, .lockdown = "integrity" },
	  { READABLE },
	  { REMEDY_NONE } },
	{ "lockdown",
	  { ROOT, REFUSED, .lockdown = "confidentiality" },
	  { READABLE },
	  { REMEDY_LOCKDOWN } },
	{ "a verifier that refuses",
	  { ROOT, .bpf_error = ENOTSUP },
	  { READABLE },
	  { REMEDY_KERNEL } },
	{ "too little locked memory",
	  { ROOT, .bpf_error = EDQUOT },
	  { READABLE },
	  { REMEDY_LOCKED_MEMORY } },
	{ "a rootless container",
	  { ROOT, REFUSED, .in_user_namespace = true },
	  { READABLE },
	  { REMEDY_USER_NAMESPACE } },
	{ "Docker's default profile",
	  { KERNEL, REFUSED, .capabilities = 1 << CAP_SYS_PTRACE, .has_seccomp_filter = true,
	    .forbidden = { [GUARDED_BPF] = true, [GUARDED_PERF] = true } },
	  { READABLE, .in_other_network = true },
	  { REMEDY_BPF_RIGHTS, REMEDY_NONE, REMEDY_NETWORK } },
	{ "the owner under Yama",
	  { USER, .yama_scope = 1 },
	  { NODE },
	  { REMEDY_BPF_RIGHTS, REMEDY_YAMA } },
	{ "Yama locked",
	  { ROOT, .yama_scope = 3 },
	  { NODE },
	  { REMEDY_YAMA_LOCKED, REMEDY_YAMA_LOCKED } },
	{ "another group's process under Yama",
	  { USER, .yama_scope = 1 },
	  { NODE, .gid = 1000 },
	  { REMEDY_BPF_RIGHTS, REMEDY_TRACE_RIGHTS } },
	{ "Linux 4.19",
	  { ROOT, REFUSED, .lacks_pidfd = true },
	  { READABLE },
	  { REMEDY_OLD_KERNEL, REMEDY_OLD_KERNEL } },
	{ "AppArmor", { ROOT }, { NODE }, { REMEDY_SECURITY_MODULE, REMEDY_SECURITY_MODULE } },
	{ "a debugger", { ROOT }, { READABLE, .tracer = 7 }, { REMEDY_NONE, REMEDY_DEBUGGER } },
};

static void each_obstacle_gets_its_remedy(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct checkup checkup = checkup_judge(&cases[i].host, &cases[i].target);

		for (enum checked_engine engine = 0; engine < CHECKED_ENGINE_CNT; engine++) {
			const struct engine_check *check = &checkup.engines[engine];

			if (check->remedy != cases[i].remedies[engine] ||
			    check->works != !check->remedy)
				fail_msg("%s: %s got remedy %d", cases[i].name, check->name,
					 check->remedy);
		}
		checkup_release(&checkup);
	}
}

static void each_remedy_has_whole_commands(void **state)
{
	const struct checkup checkups[] = { { .pid = 42, .tracer = 7 }, { 0 } };

	(void)state;
	for (enum remedy remedy = REMEDY_NONE + 1; remedy < REMEDY_CNT; remedy++) {
		assert_non_null(remedy_wordings[remedy].purpose);
		for (size_t i = 0; i < ARRAY_SIZE(checkups) * SETTING_CNT; i++) {
			char *command =
				remedy_command(&checkups[i / SETTING_CNT], remedy, i % SETTING_CNT);

			assert_true(command ? !strchr(command, '$') : remedy == REMEDY_FARGATE);
			free(command);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_obstacle_gets_its_remedy),
		cmocka_unit_test(each_remedy_has_whole_commands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
