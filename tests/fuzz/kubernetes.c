/* The input stands for each text that tells of a pod. Whatever is taken from it must be a name. */
#include "userspace/target/kubernetes.h"

#include "tests/fuzz/fuzz.h"

#define UID "0b1c2d3e-4f50-6172-8394-a5b6c7d8e9f0"

static void prepare(void)
{
	static const char *const seeds[] = {
		"0::/kubepods/pod" UID "/1\n",
		"51 40 8:1 /pods/" UID "/containers/app/9c1be4d0 /dev/termination-log rw\n",
		("eu_shop-0_" UID),
		"search eu.svc.cluster.local\n",
		"shop-7d9f8b6c5d-x2kqz",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

static bool is_name(const char *text)
{
	return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")];
}

static void run(const char *data, size_t sz)
{
	char uid[POD_UID_SZ] = "", workload[POD_NAME_SZ], *mounts = must_copy(data, sz + 1);
	struct pod pod = { 0 };

	pod_uid_in_cgroups(data, uid);
	pod_read_mounts(mounts, uid, &pod);
	pod_read_log_folder(data, UID, &pod);
	pod_read_resolver(data, &pod);
	workload_of_pod(data, pod.name, workload);
	fuzz_require(is_name(uid) && is_name(pod.namespace) && is_name(pod.name) &&
		     is_name(pod.container));
	fuzz_require(text_starts_with(data, workload) && !*workload == !*data);
	free(mounts);
}

const struct harness kubernetes_harness = { "kubernetes", prepare, run, NULL };
