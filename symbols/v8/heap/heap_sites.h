/* The places where V8's allocations can be probed. bpf/allocations.bpf.c says how. */
#pragma once

#include "symbols/elf/modules.h"

/* Link-time addresses of function entries; 0 for one that the build lacks. */
struct v8_allocation_sites {
	uint64_t young_area, old_area, large_object, buffer;
	bool large_size_is_third_argument;
};

/* False if not even the young generation's can be probed, as in a stripped build. */
bool v8_allocation_sites_find(const struct module *v8_module, struct v8_allocation_sites *out);
