#include "symbols/v8/gc_sites.h"

#include <string.h>

#define V8_INTERNAL "_ZN2v88internal"

/*
 * Mangled names after V8_INTERNAL, up to the parameters, which change between versions. Heap calls
 * each from another source file, so only link-time optimisation could inline them. The first two
 * bound the time that --trace-gc prints.
 */
#define PAUSE_START "8GCTracer20StartObservablePauseE"
#define PAUSE_END "8GCTracer19StopObservablePauseE"
#define FULL_COLLECTION "20MarkCompactCollector14CollectGarbageE"

static void take_if_named(const struct elf_symbol *symbol, const char *wanted, uint64_t *site)
{
	const char *name = symbol->name + strlen(V8_INTERNAL);

	/* A suffix such as ".cold" marks a piece of the function, not its entry. */
	if (strncmp(name, wanted, strlen(wanted)) == 0 && !strchr(name, '.'))
		*site = symbol->address;
}

static void visit_symbol(void *context, const struct elf_symbol *symbol)
{
	struct v8_gc_sites *sites = context;

	take_if_named(symbol, PAUSE_START, &sites->pause_start);
	take_if_named(symbol, PAUSE_END, &sites->pause_end);
	take_if_named(symbol, FULL_COLLECTION, &sites->full_collection);
}

bool v8_gc_sites_find(const struct module *v8_module, struct v8_gc_sites *out)
{
	*out = (struct v8_gc_sites){ 0 };
	if (!v8_module->elf)
		return false;
	elf_file_each(v8_module->elf, ELF_ALL_TABLES, V8_INTERNAL, visit_symbol, out);
	return out->pause_start && out->pause_end && out->full_collection;
}
