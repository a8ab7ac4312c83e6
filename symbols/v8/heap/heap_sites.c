#include "symbols/v8/heap/heap_sites.h"

#include "core/text.h"

#define INTERNAL "_ZN2v88internal"
#define LARGE_OBJECT "19NewLargeObjectSpace11AllocateRawE"
#define SITE(member) offsetof(struct v8_allocation_sites, member)

/* What follows INTERNAL. A build has one of the names of each site. */
static const struct {
	const char *prefix;
	size_t site;
} names[] = {
	{ "8NewSpace16EnsureAllocationE", SITE(young_area) },
	{ "17SemiSpaceNewSpace16EnsureAllocationE", SITE(young_area) },
	{ "32SemiSpaceNewSpaceAllocatorPolicy16EnsureAllocationE", SITE(young_area) },
	{ "10PagedSpace13RefillLabMainE", SITE(old_area) },
	{ "14PagedSpaceBase13RefillLabMainE", SITE(old_area) },
	{ "25PagedSpaceAllocatorPolicy9RefillLabE", SITE(old_area) },
	{ LARGE_OBJECT, SITE(large_object) },
	{ "4Heap28AllocateExternalBackingStoreE", SITE(buffer) },
	{ "8GCTracer16AddSurvivalRatioE", SITE(collected[0]) },
	{ "17SemiSpaceNewSpace25GarbageCollectionEpilogueE", SITE(collected[1]) },
};

static void visit(void *context, const struct elf_symbol *symbol)
{
	struct v8_allocation_sites *sites = context;
	const char *name = symbol->name + strlen(INTERNAL);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		/* A suffix such as ".cold" marks a piece of the function, not its entry. */
		if (!text_starts_with(name, names[i].prefix) || strchr(name, '.'))
			continue;
		*(uint64_t *)((char *)sites + names[i].site) = symbol->address;
		sites->large_size_is_third_argument |= text_starts_with(name, LARGE_OBJECT "P");
	}
}

bool v8_allocation_sites_find(const struct module *v8_module, struct v8_allocation_sites *out)
{
	*out = (struct v8_allocation_sites){ 0 };
	if (v8_module->elf)
		elf_file_each(v8_module->elf, ELF_DYNSYM_ONLY, INTERNAL, visit, out);
	if (v8_module->elf && !(out->young_area && out->collected[0]))
		elf_file_each(v8_module->elf, ELF_ALL_TABLES, INTERNAL, visit, out);
	return out->young_area && out->collected[0];
}
