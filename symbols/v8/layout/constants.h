/* Finds V8's constant tables by their content, since most builds export no symbol for them. */
#pragma once

#include "symbols/elf/elf_file.h"

#define V8_CONSTANT_MAX_SZ 1024

struct v8_constant_search {
	const char *symbol; /* the table's own, for the builds that export it; may be NULL */
	const void *mark; /* bytes that it has in every version */
	size_t mark_sz, mark_offset;
	/* Gets V8_CONSTANT_MAX_SZ bytes from the start of each candidate, until it accepts one. */
	bool (*take)(const uint8_t *bytes, void *out);
};

void v8_constant_find(struct elf_file *elf, const struct v8_constant_search *search, void *out);
