/* The places where V8's collections can be probed. */
#pragma once

#include "symbols/elf/modules.h"

/* Link-time addresses of function entries, each run by the Isolate's own thread. */
struct v8_gc_sites {
	uint64_t pause_start, pause_end; /* once each around every pause */
	uint64_t full_collection; /* between the two, in a mark-compact only */
};

/* False if the build lacks the symbols. */
bool v8_gc_sites_find(const struct module *v8_module, struct v8_gc_sites *out);
