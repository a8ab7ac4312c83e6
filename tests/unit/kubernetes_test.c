#include "tests/unit/support/unit.h"

#include <stdio.h>

#include "core/memory.h"
#include "tests/unit/support/seeded.h"
#include "userspace/target/kubernetes.h"

#define UID "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"
#define SLICE_UID "0b1c2d3e_4f50_6172_8394_a5b6c7d8e9f0"
#define OTHER_UID "11111111-2222-3333-4444-555555555555"
#define HASH "3f2a9c1be4d05a6b7c8d9e0f1a2b3c4d"
#define MOUNT(source, point) "51 40 8:1 " source " " point " rw - ext4 /dev/sda1 rw\n"

static void finds_the_uid_under_each_cgroup_driver(void **state)
{
	static const char *const cases[][2] = {
		{ "4:cpu,cpuacct:/kubepods/burstable/pod" UID "/" HASH HASH "\n", UID },
		{ "0::/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" HASH HASH ".scope",
		  UID },
		{ "0::/../../pod" UID "/" HASH HASH, UID },
		{ "0::/kubepods/pod" OTHER_UID "/kubelet/kubepods/pod" UID "/a", UID },
		{ "0::/kubepods/pod" HASH "/" HASH HASH, HASH },
		{ "0::/machine.slice/machine-libpod_pod_" HASH HASH ".slice", "" },
		{ "0::/tripod" UID, "" },
		{ "0::/kubepods/pod" UID "0", "" },
		{ "0::/kubepods/pod0b1c2d3e-", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char uid[POD_UID_SZ] = "";

		pod_uid_in_cgroups(cases[i][0], uid);
		assert_string_equal(uid, cases[i][1]);
	}
}

static void finds_the_container_among_the_mounts(void **state)
{
	/* The table, the uid before and after, and the container. */
	static const char *const cases[][4] = {
		{ MOUNT("/var/lib/kubelet/pods/" UID "/etc-hosts", "/etc/hosts")
			  MOUNT("/var/lib/kubelet/pods/" UID "/containers/app/9c1be4d0", "/dev/t"),
		  "", UID, "app" },
		{ MOUNT("/pods/" UID "/containers/web-2/9c1be4d0", "/end"), UID, UID, "web-2" },
		{ MOUNT("/pods/" UID "/etc-hosts", "/etc/hosts"), "", UID, "" },
		{ MOUNT("/pods/" OTHER_UID "/containers/app/9c1be4d0", "/end"), UID, UID, "" },
		{ MOUNT("/pods/" UID "/containers/\"}/9c1be4d0", "/end"), UID, UID, "" },
		{ MOUNT("/data/" UID "/containers/app/files", "/data"), "", "", "" },
		/* As the node itself has it. */
		{ MOUNT("/", "/var/lib/kubelet/pods/" UID "/volumes/a"), "", "", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char uid[POD_UID_SZ], *mounts = must_strdup(cases[i][0]);
		struct pod pod = { 0 };

		snprintf(uid, sizeof(uid), "%s", cases[i][1]);
		pod_read_mounts(mounts, uid, &pod);
		assert_string_equal(uid, cases[i][2]);
		assert_string_equal(pod.container, cases[i][3]);
		free(mounts);
	}
}

static void finds_the_namespace(void **state)
{
	struct pod pod = { 0 };

	(void)state;
	assert_false(pod_read_log_folder("eu_shop-0_" OTHER_UID, UID, &pod));
	assert_false(pod_read_log_folder("eu_a_b_" UID, UID, &pod));
	assert_false(pod_read_log_folder(UID, UID, &pod));
	pod_read_resolver("search example.com\n", &pod);
	assert_false(pod_is_known(&pod));

	pod_read_resolver("nameserver 127.0.0.1\nsearch us.svc.cluster.local svc.cluster.local\n",
			  &pod);
	assert_string_equal(pod.namespace, "us");
	assert_true(pod_read_log_folder("eu_shop.v2-0_" UID, UID, &pod));
	assert_string_equal(pod.namespace, "eu");
	assert_string_equal(pod.name, "shop.v2-0");
}

static void assert_workload(const char *name, const char *hostname, const char *expected)
{
	char workload[POD_NAME_SZ];

	workload_of_pod(name, hostname, workload);
	if (!text_equals(workload, expected))
		fail_msg("%s gives %s, not %s", name, workload, expected);
}

static void a_workload_keeps_what_is_its_own(void **state)
{
	(void)state;
	assert_workload("shop-v2-7d9f8b6c5d-x2kqz", "", "shop-v2");
	assert_workload("shard-3-x2kqz", "shard-3-x2kqz", "shard-3");
	assert_workload("shard-3-x2kqz", "shard-3", "shard");
	assert_workload("nightly-29985120-3-x2kqz", "nightly-29985120-3", "nightly");
	assert_workload("node-db-x2kqz", "", "node-db");
	assert_workload("db-20270104-12", "", "db-20270104");
	assert_workload("shop-admin", "", "shop-admin");
	assert_workload("x2kqz", "", "x2kqz");
	assert_workload("", "", "");
}

/* As the API server does. The caller frees it. */
static char *generated(struct seeded *random, const char *owner, const char *suffix)
{
	static const char letters[] = "bcdfghjklmnpqrstvwxz2456789";
	char *prefix = must_format("%s%s-", owner, suffix), tail[6] = "";

	for (size_t i = 0; i < 5; i++)
		tail[i] = letters[seeded_below(random, strlen(letters))];

	char *name = must_format("%.58s%s", prefix, tail);

	free(prefix);
	return name;
}

static void every_generated_name_leads_back(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char owner[58] = "", suffix[16] = "";
		size_t sz = 1 + seeded_below(&random, sizeof(owner) - 1);
		uint64_t kind = seeded_below(&random, sz <= 52 ? 3 : 2);

		/* Its last word has a letter that no controller adds. */
		for (size_t i = 0; i < sz; i++)
			owner[i] = "abc45-"[i && i < sz - 1 ? seeded_below(&random, 6) : 0];
		if (kind == 1) {
			snprintf(suffix, sizeof(suffix), "-%u",
				 100000 + (unsigned int)seeded_below(&random, UINT32_MAX - 100000));
			for (char *digit = suffix + 1; *digit; digit++)
				*digit = "456789bcdf"[*digit - '0'];
		} else if (kind == 2) {
			snprintf(suffix, sizeof(suffix), "-%d", 29000000 + round * 97);
		}

		char *name = generated(&random, owner, suffix);

		assert_workload(name, name, owner);
		free(name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_uid_under_each_cgroup_driver),
		cmocka_unit_test(finds_the_container_among_the_mounts),
		cmocka_unit_test(finds_the_namespace),
		cmocka_unit_test(a_workload_keeps_what_is_its_own),
		cmocka_unit_test(every_generated_name_leads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
