/* The input is a binary: its symbols are named, and its unwind rules are run. */
#include <fcntl.h>

#include "core/file.h"
#include "symbols/unwind/cfi.h"
#include "tests/fuzz/fuzz.h"

#define SITE_CNT 24
#define STACK_ADDRESS 0x7ffc00000000

/* A small library with every kind of rule in use, from tests/fuzz/subject.s. */
static void prepare(void)
{
	size_t sz;
	char *library = file_read_at(AT_FDCWD, getenv("FUZZ_LIBRARY"), MIB, &sz);

	fuzz_require(library);
	fuzz_seed(library, sz);
	free(library);
}

static void hear_symbol(void *context, const struct elf_symbol *symbol)
{
	(void)context;
	fuzz_read_text(symbol->name);
}

static void visit(struct cfi *cfi, const struct module *module, uint64_t address)
{
	static const uint8_t stack[256] = { 1 };
	struct cpu_registers registers = {
		.pc = address, .sp = STACK_ADDRESS, .fp = STACK_ADDRESS + 64, .rbx = 1
	};
	struct unwind_input input = { .registers = registers,
				      .inner = { STACK_ADDRESS, stack, sizeof(stack) } };
	struct cfi_site site = cfi_site_at(cfi, module, address);
	uint64_t missing;
	char name[256];

	if (module_function_name(module, address, name, sizeof(name)))
		fuzz_read_text(name);
	if (site.rule == CFI_COMPLEX)
		cfi_step(cfi, &site, &input, &registers, &missing);
}

static void run(const char *data, size_t sz)
{
	struct module module = { .path = "input", .elf = elf_file_open(fuzz_file(data, sz)) };
	struct elf_symbol symbol;

	if (!module.elf)
		return;

	struct cfi *cfi = cfi_new();

	uint64_t start = elf_file_find(module.elf, "framed", &symbol) ? symbol.address : 0;

	elf_file_find(module.elf, "hidden", &symbol);
	elf_file_each(module.elf, ELF_ALL_TABLES, "_Z", hear_symbol, NULL);

	for (uint64_t site = 0; site < SITE_CNT; site++)
		visit(cfi, &module, start + site);
	cfi_free(cfi);
	elf_file_free(module.elf);
}

const struct harness elf_harness = { "elf", prepare, run, NULL };
