#include <bpf/btf.h>

#include "tests/unit/support/unit.h"
#include "userspace/capture/ebpf/kernel_types.h"

static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *owner,
					  size_t index)
{
	return btf__type_by_id(btf,
			       (uint32_t)btf__resolve_type(btf, btf_members(owner)[index].type));
}

static struct btf *make_kernel(void)
{
	struct btf *kernel = btf__new_empty();
	int number = btf__add_int(kernel, "int", 4, BTF_INT_SIGNED);
	int unrelated = btf__add_struct(kernel, "unrelated", 0);
	int pointer = btf__add_ptr(kernel, unrelated);
	int numbers = btf__add_array(kernel, number, btf__add_typedef(kernel, "id_t", number), 3);
	int inner = btf__add_struct(kernel, "inner", 12);

	btf__add_field(kernel, "numbers", numbers, 0, 0);
	btf__add_struct(kernel, "task", 32);
	btf__add_field(kernel, "other", pointer, 0, 0);
	btf__add_field(kernel, "inner", inner, 128, 0);
	btf__add_enum(kernel, "helper", 4);
	btf__add_enum_value(kernel, "HELPER_ONE", 7);
	return kernel;
}

static void keeps_what_is_named_and_what_that_contains(void **state)
{
	struct btf *kernel = make_kernel(), *object = btf__new_empty();

	(void)state;
	btf__add_struct(object, "task", 0);
	btf__add_enum(object, "helper___wanted", 4);

	struct btf *types = kernel_types_select(kernel, object);
	const struct btf_type *task = btf__type_by_id(
		types, (uint32_t)btf__find_by_name_kind(types, "task", BTF_KIND_STRUCT));
	const struct btf_type *inner = member_type(types, task, 1);

	assert_true(btf__find_by_name(types, "helper") > 0);
	assert_true(btf__find_by_name(types, "unrelated") < 0);
	assert_true(btf_is_ptr(member_type(types, task, 0)) && !member_type(types, task, 0)->type);
	assert_true(btf_member_bit_offset(task, 1) == 128);
	assert_true(btf__resolve_size(types, btf_members(inner)[0].type) == 12);
	btf__free(types);
	btf__free(object);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_what_is_named_and_what_that_contains),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
