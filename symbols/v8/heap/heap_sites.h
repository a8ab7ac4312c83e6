/* The places where V8's allocations can be probed. bpf/allocations.bpf.c says how. */
#pragma once

#include "symbols/elf/modules.h"

/* Link-time addresses of function entries; 0 for one that the build lacks. */
struct v8_allocation_sites {
	uint64_t young_area, old_area, large_object, buffer;
	/*
	 * Forwarding addresses must be read before V8 overwrites the start of each page that it
	 * has emptied. The first site comes just after each collection. Newer V8s have done it by
	 * then, but pass the second site before, within the collection.
	 */
	uint64_t collected[2];
	bool large_size_is_third_argument;
};

/* False if not even the young generation's can be probed, as in a stripped build. */
bool v8_allocation_sites_find(const struct module *v8_module, struct v8_allocation_sites *out);
