/* The places where V8's collections can be probed. */
#include "symbols/v8/v8.h"

#include <string.h>

#include "core/text.h"

/*
 * Heap calls each of these from another source file, so only link-time optimisation could inline
 * them. The tracer's two bound the time that --trace-gc prints; their parameters vary by version.
 */
#define TRACER "_ZN2v88internal8GCTracer"
#define PAUSE_START TRACER "20StartObservablePauseE"
#define PAUSE_END TRACER "19StopObservablePauseE"
#define TICKS "NS_4base9TimeTicksE"
#define FULL_COLLECTION "_ZN2v88internal20MarkCompactCollector14CollectGarbageEv"

static void take_if_named(const struct elf_symbol *symbol, const char *prefix, uint64_t *site)
{
	/* A suffix such as ".cold" marks a piece of the function, not its entry. */
	if (text_starts_with(symbol->name, prefix) && !strchr(symbol->name, '.'))
		*site = symbol->address;
}

static void visit_tracer_function(void *context, const struct elf_symbol *symbol)
{
	struct v8_gc_sites *sites = context;

	take_if_named(symbol, PAUSE_START, &sites->pause_start);
	take_if_named(symbol, PAUSE_END, &sites->pause_end);
}

/* 0 if neither is exported. */
static uint64_t find_either(struct elf_file *elf, const char *name, const char *other)
{
	struct elf_symbol symbol;

	return elf_file_find_exported(elf, name, &symbol) ||
			       elf_file_find_exported(elf, other, &symbol)
		       ? symbol.address
		       : 0;
}

bool v8_gc_sites_find(const struct module *v8_module, struct v8_gc_sites *out)
{
	struct elf_symbol full_collection;

	*out = (struct v8_gc_sites){ 0 };
	if (!v8_module->elf || !elf_file_find(v8_module->elf, FULL_COLLECTION, &full_collection))
		return false;
	out->full_collection = full_collection.address;
	/* A search by prefix takes milliseconds, so the known parameters are tried first. */
	out->pause_start = find_either(v8_module->elf, PAUSE_START "v", PAUSE_START TICKS);
	out->pause_end = find_either(v8_module->elf, PAUSE_END "v",
				     PAUSE_END "NS0_16GarbageCollectorE" TICKS);
	if (!out->pause_start || !out->pause_end)
		elf_file_each(v8_module->elf, ELF_ALL_TABLES, TRACER, visit_tracer_function, out);
	return out->pause_start && out->pause_end;
}
