/* ELF files and modules, on this program and the C library that it runs on. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"
#include "symbols/elf/modules.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#ifdef __aarch64__
#define VDSO_FUNCTION "__kernel_clock_gettime"
#else
#define VDSO_FUNCTION "__vdso_time"
#endif

/* Assembly that states no size, then a function with a label in it, then bytes of no function. */
__asm__(".pushsection .text\n"
	".type probe_unsized, @function\n"
	".type probe_sized, @function\n"
	".type probe_label, @function\n"
	"probe_unsized: .fill 32, 1, 0x90\n"
	"probe_sized: .fill 8, 1, 0x90\n"
	"probe_label: .fill 8, 1, 0x90\n"
	".size probe_sized, 16\n"
	".fill 16, 1, 0xcc\n"
	".popsection");
extern const char probe_unsized[];

static struct process *self;
static struct elf_cache *cache;
static struct modules *modules;

static int open_self(void **state)
{
	struct diag d;

	(void)state;
	cache = elf_cache_new();
	return process_open(getpid(), &self, &d) || modules_open(self, cache, &modules);
}

static int close_self(void **state)
{
	(void)state;
	modules_free(modules);
	elf_cache_free(cache);
	process_free(self);
	return 0;
}

static const char *name_at(struct modules *within, const void *pc)
{
	static char name[128];
	uint64_t address;
	const struct module *module = modules_at(within, (uintptr_t)pc, &address);

	if (!module)
		return "generated";
	return module_function_name(module, address, name, sizeof(name)) ? name : "unnamed";
}

static const struct module *libc(void)
{
	return modules_defining(modules, "gnu_get_libc_version");
}

static void functions_have_their_extent(void **state)
{
	(void)state;
	assert_string_equal(name_at(modules, probe_unsized + 31), "probe_unsized");
	assert_string_equal(name_at(modules, probe_unsized + 32), "probe_sized");
	assert_string_equal(name_at(modules, probe_unsized + 47), "probe_sized");
	assert_string_equal(name_at(modules, probe_unsized + 48), "unnamed");
}

static void exported_symbols_agree_with_the_loader(void **state)
{
	struct elf_symbol symbol;
	uint8_t code[8];

	(void)state;
	assert_null(modules_defining(modules, "probe_sized"));
	assert_false(elf_file_find(libc()->elf, "__rea", &symbol));
	assert_true(elf_file_find(libc()->elf, "__read", &symbol));

	const char *loaded = dlsym(RTLD_DEFAULT, "__read");

	assert_int_equal(libc()->bias + symbol.address, (uintptr_t)loaded);
	assert_true(elf_file_read(libc()->elf, symbol.address, code, sizeof(code)));
	assert_memory_equal(code, loaded, sizeof(code));
	assert_string_equal(name_at(modules, loaded + 1), "read");
	assert_string_equal(modules_defining(modules, VDSO_FUNCTION)->path, "[vdso]");
}

static void count_symbol(void *context, const struct elf_symbol *symbol)
{
	*(int *)context += symbol->name[0] != '\0';
}

static int count_symbols(struct elf_file *elf, enum elf_tables tables, const char *prefix)
{
	int cnt = 0;

	elf_file_each(elf, tables, prefix, count_symbol, &cnt);
	return cnt;
}

static void private_symbols_are_found(void **state)
{
	uint64_t address;
	const struct module *program = modules_at(modules, (uintptr_t)probe_unsized, &address);
	struct elf_symbol symbol;

	(void)state;
	assert_true(elf_file_find(program->elf, "probe_unsized", &symbol));
	assert_int_equal(symbol.address, address);
	assert_false(elf_file_find(program->elf, "probe_", &symbol));
	assert_int_equal(count_symbols(program->elf, ELF_ALL_TABLES, "probe_"), 3);
	assert_int_equal(count_symbols(program->elf, ELF_DYNSYM_ONLY, "probe_"), 0);
}

static const void *walker_pc;

static void note_walker(const void *node, VISIT visit, int depth)
{
	(void)node;
	(void)depth;
	if (visit == preorder)
		walker_pc = __builtin_return_address(0);
}

static int compare_pointers(const void *a, const void *b)
{
	return COMPARE(a, b);
}

/* twalk() visits an inner node from a static function. */
static void an_unexported_function_borrows_no_name(void **state)
{
	static const char keys[2];
	void *tree = NULL;

	(void)state;
	assert_false(elf_file_has_symtab(libc()->elf));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		tsearch(&keys[i], &tree, compare_pointers);
	twalk(tree, note_walker);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		tdelete(&keys[i], &tree, compare_pointers);
	assert_string_equal(name_at(modules, walker_pc), "unnamed");
}

static void a_second_mapping_is_named_by_its_offset(void **state)
{
	uint64_t address, offset, page_sz = (uint64_t)getpagesize();
	const struct module *program = modules_at(modules, (uintptr_t)probe_unsized, &address);
	int fd = elf_file_fd(program->elf);

	(void)state;
	assert_true(elf_file_offset_of(program->elf, address, &offset));

	char *code = mmap(NULL, page_sz, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			  (off_t)(offset - offset % page_sz));
	char *data = mmap(NULL, offset, PROT_READ, MAP_PRIVATE, fd, 0);
	char *jit = mmap(NULL, page_sz, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* After a read of the mappings that was slow, the next one waits for up to 5 s. */
	for (int i = 0; i < 600 && !strcmp(name_at(modules, code + offset % page_sz), "generated");
	     i++)
		usleep(10000);
	assert_string_equal(name_at(modules, code + offset % page_sz), "probe_unsized");
	assert_string_equal(name_at(modules, jit), "generated");
	assert_int_equal(program->bias + address, (uintptr_t)probe_unsized);
	munmap(jit, page_sz);
	munmap(data, offset);
	munmap(code, page_sz);
}

static void names_outlive_the_process(void **state)
{
	struct sandbox *sandbox = *state;
	struct modules *childs;

	sandbox_start(sandbox, NULL);
	assert_int_equal(modules_open(sandbox->process, cache, &childs), 0);
	sandbox_kill(sandbox);
	assert_string_equal(name_at(childs, NULL), "generated");
	assert_string_equal(name_at(childs, probe_unsized), "probe_unsized");
	assert_ptr_equal(modules_defining(childs, "gnu_get_libc_version")->elf, libc()->elf);
	modules_free(childs);
}

static int file_holding(const void *bytes, size_t sz)
{
	int fd = memfd_create("copy", MFD_CLOEXEC);

	assert_int_equal(write(fd, bytes, sz), sz);
	return fd;
}

static void section_headers_are_not_needed_and_truncation_is_survived(void **state)
{
	size_t sz;
	char *bytes = file_read_at(AT_FDCWD, libc()->path, 64 * MIB, &sz);
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
	struct elf_symbol symbol;

	(void)state;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;

	struct elf_file *elf = elf_file_open(file_holding(bytes, sz));

	assert_true(elf_file_find(elf, "twalk", &symbol));
	assert_true(elf_file_function_at(elf, symbol.address, &symbol));
	assert_string_equal(symbol.name, "twalk");
	assert_int_equal(ftruncate(elf_file_fd(elf), 100), 0);
	assert_false(elf_file_function_at(elf, symbol.address, &symbol));
	assert_false(elf_file_find(elf, "twalk", &symbol));
	elf_file_free(elf);

	header->e_machine = EM_RISCV;
	assert_null(elf_file_open(file_holding(bytes, sz)));
	assert_null(elf_file_open(file_holding("#!/bin/sh\n", 10)));
	free(bytes);
}

/* The vDSO is small, so most damage falls on its headers and tables. */
static void damaged_files_are_read_within_bounds(void **state)
{
	int fd = elf_file_fd(modules_defining(modules, VDSO_FUNCTION)->elf), opened_cnt = 0;
	struct seeded random = { 1 };
	uint8_t bytes[8192];

	(void)state;
	for (int i = 0; i < 1000; i++) {
		size_t sz = (size_t)pread(fd, bytes, sizeof(bytes), 0);
		uint64_t address = seeded_below(&random, sz);
		struct elf_symbol symbol;

		seeded_damage(&random, bytes, i % 2 ? sz : sz / 4, 20);

		struct elf_file *elf = elf_file_open(file_holding(bytes, sz));

		if (!elf)
			continue;
		opened_cnt++;
		count_symbols(elf, ELF_ALL_TABLES, "__");
		if (elf_file_find(elf, "time", &symbol))
			assert_string_equal(symbol.name, "time");
		if (elf_file_function_at(elf, address, &symbol))
			assert_true(address - symbol.address < symbol.sz);
		elf_file_free(elf);
	}
	assert_true(opened_cnt > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_have_their_extent),
		cmocka_unit_test(exported_symbols_agree_with_the_loader),
		cmocka_unit_test(private_symbols_are_found),
		cmocka_unit_test(an_unexported_function_borrows_no_name),
		cmocka_unit_test(a_second_mapping_is_named_by_its_offset),
		sandbox_test(names_outlive_the_process),
		cmocka_unit_test(section_headers_are_not_needed_and_truncation_is_survived),
		cmocka_unit_test(damaged_files_are_read_within_bounds),
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
