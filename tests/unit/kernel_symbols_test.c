#include <string.h>

#include "symbols/elf/kernel_symbols.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static const char listing[] = "0000000000001000 A fixed_percpu_data\n"
			      "ffffffff81000100 T __pfx_vfs_read\n"
			      "ffffffff81000110 T vfs_read\n"
			      "ffffffff81000110 t alias\n"
			      "ffffffff81000200 t pipe_read.isra.0\n"
			      "ffffffff82000000 D jiffies\n"
			      "ffffffffc0002000 t ext4_sync_file\t[ext4]\n"
			      "ffffffffc0001000 t nfs_wait\t[nfs]\n";

static void code_is_named(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "kallsyms", "w", listing);

	struct kernel_symbols *symbols = kernel_symbols_from(sandbox->path);

	assert_string_equal(kernel_symbols_name(symbols, 0xffffffff81000110), "vfs_read");
	assert_string_equal(kernel_symbols_name(symbols, 0xffffffff81000234), "pipe_read");
	assert_string_equal(kernel_symbols_name(symbols, 0xffffffffc0001fff), "nfs_wait");
	assert_string_equal(kernel_symbols_name(symbols, 0xffffffffc0002001), "ext4_sync_file");
	assert_null(kernel_symbols_name(symbols, 0xffffffff81000100));
	assert_null(kernel_symbols_name(symbols, 0xffffffff82000000));
	assert_null(kernel_symbols_name(symbols, 0x1000));
	kernel_symbols_free(symbols);
}

static void hidden_addresses_name_nothing(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "kallsyms", "w", "0000000000000000 T vfs_read\n");

	struct kernel_symbols *symbols = kernel_symbols_from(sandbox->path);

	assert_null(kernel_symbols_name(symbols, 0xffffffff81000110));
	kernel_symbols_free(symbols);
}

static void a_damaged_listing_gives_whole_words(void **state)
{
	struct sandbox *sandbox = *state;
	struct seeded random = { 1 };
	char text[sizeof(listing)];

	for (int i = 0; i < 100; i++) {
		memcpy(text, listing, sizeof(text));
		seeded_damage(&random, text, sizeof(text) - 1, 8);
		sandbox_write(sandbox, "kallsyms", "w", text);

		struct kernel_symbols *symbols = kernel_symbols_from(sandbox->path);
		const char *name = kernel_symbols_name(symbols, 0xffffffff81000234);

		assert_true(!name || (*name && !strpbrk(name, " \t\n")));
		kernel_symbols_free(symbols);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(code_is_named),
		sandbox_test(hidden_addresses_name_nothing),
		sandbox_test(a_damaged_listing_gives_whole_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
