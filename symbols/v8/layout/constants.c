#include "symbols/v8/layout/constants.h"

#include <string.h>

#include "core/memory.h"

/* One of the API's constants, which every build exports. V8's own follow within a few megabytes. */
#define FIRST_CONSTANT "_ZN2v88Function19kLineOffsetNotFoundE"
#define STEP_SZ (64 * KIB)
#define SEARCH_MAX_SZ (16 * MIB)

static bool search_step(const uint8_t *bytes, const struct v8_constant_search *search, void *out)
{
	const uint8_t *first = bytes + search->mark_offset;
	const uint8_t *end = first + STEP_SZ + search->mark_sz - 1;

	for (const uint8_t *at = first;
	     (at = memmem(at, (size_t)(end - at), search->mark, search->mark_sz)); at++)
		if (search->take(at - search->mark_offset, out))
			return true;
	return false;
}

void v8_constant_find(struct elf_file *elf, const struct v8_constant_search *search, void *out)
{
	struct elf_symbol from;

	if (!(search->symbol && elf_file_find_exported(elf, search->symbol, &from)) &&
	    !elf_file_find_exported(elf, FIRST_CONSTANT, &from))
		return;

	uint8_t *bytes = must_calloc(STEP_SZ + V8_CONSTANT_MAX_SZ, 1);

	for (size_t done = 0; done < SEARCH_MAX_SZ; done += STEP_SZ)
		if (!elf_file_read(elf, from.address + done, bytes, STEP_SZ + V8_CONSTANT_MAX_SZ) ||
		    search_step(bytes, search, out))
			break;
	free(bytes);
}
