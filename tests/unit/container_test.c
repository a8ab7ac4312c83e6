#include "tests/unit/support/unit.h"

#include "userspace/target/process_list.h"

#define ID "3f2a9c1be4d05a6b7c8d9e0f1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d"
#define OUTER_ID "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define POD "0b1c2d3e_4f50_6172_8394_a5b6c7d8e9f0"

static void finds_the_id_of_each_runtime(void **state)
{
	static const char *const cgroups[] = {
		"2:cpu,cpuacct:/docker/" ID "\n0::/\n",
		"0::/system.slice/docker-" ID ".scope\n",
		"0::/kubepods.slice/kubepods-pod" POD ".slice/cri-containerd-" ID ".scope\n",
		"0::/../crio-" ID ".scope",
		"0::/machine.slice/libpod-" ID ".scope/container\n",
		"0::/docker/" OUTER_ID "/docker/" ID "\n",
	};
	char id[CONTAINER_ID_SZ];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++) {
		assert_true(container_id_in(cgroups[i], id));
		assert_string_equal(id, ID);
	}
}

static void takes_nothing_else_for_one(void **state)
{
	static const char *const cgroups[] = {
		"",
		"0::/system.slice/api.service\n",
		"0::/kubepods/pod" POD "\n",
		"0::/" ID "0\n",
	};
	char id[CONTAINER_ID_SZ];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++)
		assert_false(container_id_in(cgroups[i], id));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_the_id_of_each_runtime),
		cmocka_unit_test(takes_nothing_else_for_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
