#include <string.h>

#include "core/text.h"
#include "symbols/arch/abi.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/ebpf/usercopy_bug.h"

#define TEXT_START 0xffffffff81000000

/* Offsets in the made-up kernel below. */
enum {
	COPIER = 0,
	CHECKER = 0x40,
	COLD_CHECKER = 0x80,
	LOCKER = 0xc0,
	OKAY = 0x100,
	END = 0x140
};

static const char listing[] = "ffffffff81000000 T copy_from_user_nofault\n"
			      "ffffffff81000040 T __check_object_size\n"
			      "ffffffff81000080 t __check_object_size.part.0\n"
			      "ffffffff810000c0 T find_vmap_area\n"
			      "ffffffff81000100 T nmi_uaccess_okay\n"
			      "ffffffff81000140 T _etext\n";
static const char hidden_listing[] = "0000000000000000 T copy_from_user_nofault\n";
static uint8_t text[END];

static bool read_text(uint64_t address, void *out, uint32_t sz)
{
	uint64_t offset = address - TEXT_START;

	if (offset > END || sz > END - offset)
		return false;
	memcpy(out, text + offset, sz);
	return true;
}

static bool read_nothing(uint64_t address, void *out, uint32_t sz)
{
	(void)address, (void)out, (void)sz;
	return false;
}

static void add_call(int caller, int callee)
{
#ifdef MACHINE_IS_ARM64
	uint32_t call = 0x94000000 | (uint32_t)(callee - (caller + 8)) / 4;
#else
	int32_t call = callee - (caller + 12);

	text[caller + 7] = 0xe8;
#endif
	memcpy(text + caller + 8, &call, sizeof(call));
}

static enum usercopy_bug find(struct sandbox *sandbox, const char *release, const char *build,
			      kernel_reader *reader)
{
	struct kernel_symbols *symbols = kernel_symbols_from(sandbox->path);
	struct utsname system = { 0 };

	text_copy_valid(system.release, sizeof(system.release), release);
	text_copy_valid(system.version, sizeof(system.version), build);

	enum usercopy_bug bug = usercopy_bug_find(&system, symbols, reader);

	kernel_symbols_free(symbols);
	return bug;
}

static void the_code_outranks_the_version(void **state)
{
	sandbox_write(*state, "kallsyms", "w", listing);
	memset(text, 0, sizeof(text));
	assert_int_equal(find(*state, "6.0.0", "", read_text), USERCOPY_BUG_ABSENT);
	add_call(COLD_CHECKER, LOCKER);
	assert_int_equal(find(*state, "5.14.0-284.el9", "", read_text),
			 USERCOPY_FIX_ADDS_CALL ? USERCOPY_BUG_IN_CODE : USERCOPY_BUG_ABSENT);
	assert_int_equal(find(*state, "6.1.35", "", read_text),
			 USERCOPY_FIX_ADDS_CALL ? USERCOPY_BUG_IN_CODE : USERCOPY_BUG_BY_VERSION);
	assert_int_equal(find(*state, "6.4.0", "", read_text), USERCOPY_BUG_ABSENT);
	add_call(COPIER, OKAY);
	assert_int_equal(find(*state, "6.2.0-39-generic", "", read_text), USERCOPY_BUG_ABSENT);
}

static void the_version_decides_where_the_code_is_hidden(void **state)
{
	static const struct {
		const char *release, *build;
		bool has_bug;
	} kernels[] = {
		{ "5.15.300", "", false },
		{ "5.19.0-46-generic", "#47-Ubuntu SMP", true },
		{ "6.1.25-37.47.amzn2023.x86_64", "#1 SMP", true },
		{ "6.1.36", "", false },
		{ "6.1.300", "", false },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", true },
		{ "6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)", false },
		{ "6.2", "#1 Debian build", true },
		{ "6.3.9", "", true },
		{ "6.3.10", "", false },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(kernels); i++) {
		sandbox_write(*state, "kallsyms", "w", i % 2 ? listing : hidden_listing);
		assert_int_equal(
			find(*state, kernels[i / 2].release, kernels[i / 2].build, read_nothing),
			kernels[i / 2].has_bug ? USERCOPY_BUG_BY_VERSION : USERCOPY_BUG_ABSENT);
	}
}

static void stray_bytes_are_no_call(void **state)
{
	struct seeded random = { 1 };

	sandbox_write(*state, "kallsyms", "w", listing);
	for (int i = 0; i < 200; i++) {
		memset(text, 0xe8, sizeof(text));
		seeded_damage(&random, text, sizeof(text), 64);
		assert_int_equal(find(*state, "6.0.0", "", read_text), USERCOPY_BUG_ABSENT);
		add_call(CHECKER, LOCKER);
		assert_int_equal(find(*state, "6.0.0", "", read_text),
				 USERCOPY_FIX_ADDS_CALL ? USERCOPY_BUG_IN_CODE
							: USERCOPY_BUG_BY_VERSION);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(the_code_outranks_the_version),
		sandbox_test(the_version_decides_where_the_code_is_hidden),
		sandbox_test(stray_bytes_are_no_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
