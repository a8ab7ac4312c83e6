#include "symbols/elf/kernel_symbols.h"

#include <stdio.h>

#include "bpf/arch/machine.h"
#include "core/memory.h"
#include "core/text.h"

/* A distribution's kernel with its modules has about 150,000, in 4 MB. */
#define FUNCTIONS_MAX 1000000
#define NAMES_MAX_SZ (16 * MIB)
/* No sizes are given, and the last function of a module is followed by a hole. */
#define FUNCTION_MAX_SZ (64 * KIB)
#define LINE_SZ 1024
#define NAME_ENDS ". \t\r\n"

struct kernel_function {
	kernel_text_offset start; /* from KERNEL_TEXT_BASE */
	uint32_t name_offset;
};

struct kernel_symbols {
	const char *path;
	const struct kernel_namer *namer; /* NULL if there is none, or it did not open */
	void *opened;
	bool loaded;
	ARRAY_OF(struct kernel_function) functions;
	char *names;
	size_t names_sz;
};

struct kernel_symbols *kernel_symbols_from(const char *path)
{
	return must_new(struct kernel_symbols, .path = path);
}

struct kernel_symbols *kernel_symbols_new(void)
{
	return kernel_symbols_from("/proc/kallsyms");
}

struct kernel_symbols *kernel_symbols_through(const struct kernel_namer *namer)
{
	struct kernel_symbols *symbols = kernel_symbols_new();

	symbols->namer = namer;
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	if (symbols->opened)
		symbols->namer->close(symbols->opened);
	array_free(&symbols->functions);
	free(symbols->names);
	free(symbols);
}

/* "ffffffff81000000 T name.isra.0\t[module]" */
static void add_line(struct kernel_symbols *symbols, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (address < KERNEL_TEXT_BASE || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) ||
	    rest[2] != ' ')
		return;

	const char *name = rest + 3;
	size_t name_sz = strcspn(name, NAME_ENDS);

	/* Half of a recent kernel's symbols name the padding before a function. */
	if (!name_sz || text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
	    name_sz >= NAMES_MAX_SZ - symbols->names_sz)
		return;
	*array_push(&symbols->functions) =
		(struct kernel_function){ (kernel_text_offset)(address - KERNEL_TEXT_BASE),
					  (uint32_t)symbols->names_sz };
	memcpy(symbols->names + symbols->names_sz, name, name_sz);
	symbols->names_sz += name_sz;
	symbols->names[symbols->names_sz++] = '\0';
}

/* The kernel lists the best of several aliases first, and a look-up takes the last. */
static int compare_functions(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->name_offset, a->name_offset);
}

static void load(struct kernel_symbols *symbols)
{
	FILE *file = fopen(symbols->path, "re");
	char line[LINE_SZ];

	symbols->loaded = true;
	if (!file)
		return;
	/* Pages that are never written cost nothing. */
	symbols->names = must_realloc(NULL, NAMES_MAX_SZ, 1);
	while (symbols->functions.cnt < FUNCTIONS_MAX && fgets(line, sizeof(line), file))
		add_line(symbols, line);
	fclose(file);
	symbols->names = must_realloc(symbols->names, symbols->names_sz, 1);
	array_sort(&symbols->functions, compare_functions);
}

static char *ask_namer(struct kernel_symbols *symbols, uint64_t address)
{
	if (!symbols->namer)
		return NULL;
	if (!symbols->opened)
		symbols->opened = symbols->namer->open();
	if (symbols->opened)
		return symbols->namer->name(symbols->opened, address);
	symbols->namer = NULL;
	return NULL;
}

const char *kernel_symbols_name(struct kernel_symbols *symbols, uint64_t address)
{
	if (address < KERNEL_TEXT_BASE)
		return NULL;

	char *name = ask_namer(symbols, address);

	if (name) {
		name[strcspn(name, NAME_ENDS)] = '\0';
		return text_starts_with(name, "0x") ? NULL : name;
	}
	if (!symbols->loaded)
		load(symbols);

	const struct kernel_function *functions = symbols->functions.items;
	uint64_t wanted = address - KERNEL_TEXT_BASE;
	size_t next = count_leading(i, symbols->functions.cnt, functions[i].start <= wanted);

	if (!next || wanted - functions[next - 1].start >= FUNCTION_MAX_SZ)
		return NULL;
	return symbols->names + functions[next - 1].name_offset;
}

bool kernel_symbols_next_part(struct kernel_symbols *symbols, const char *name,
			      struct kernel_code *part)
{
	if (!symbols->loaded)
		load(symbols);

	const struct kernel_function *functions = symbols->functions.items;
	size_t cnt = symbols->functions.cnt;

	for (size_t i = 0; i < cnt; i++) {
		uint64_t start = KERNEL_TEXT_BASE + functions[i].start;

		if (start <= part->start ||
		    !text_equals(symbols->names + functions[i].name_offset, name))
			continue;

		size_t next = count_leading(j, cnt, functions[j].start <= functions[i].start);

		*part = (struct kernel_code){
			start, next < cnt ? functions[next].start - functions[i].start : 0
		};
		return true;
	}
	return false;
}
