/* Turns single addresses and V8 frames of one process into interned frames, from any source. */
#pragma once

#include "core/catalog.h"
#include "symbols/elf/kernel_symbols.h"
#include "symbols/late_frames.h"
#include "symbols/v8/v8.h"

enum js_names {
	JS_NAMES_AUTO,
	JS_NAMES_V8,
	JS_NAMES_PERF_MAP
};

/* What all processes of a run share. */
struct naming {
	struct catalog *catalog;
	struct kernel_symbols *kernel_symbols;
	const struct warner *warner;
	enum js_names js_names;
	struct late_frames *late; /* NULL: naming waits for each source map to load */
};

struct namer;

/* All arguments must outlive the result. */
struct namer *namer_new(const struct naming *naming, const struct process *process,
			struct modules *modules);
void namer_free(struct namer *namer); /* accepts NULL */

/* Call before each batch of stacks: generated code may have been replaced since the last. */
void namer_begin_batch(struct namer *namer);
/* Call before a reader is freed. */
void namer_forget_reader(struct namer *namer, struct v8_reader *reader);
bool namer_has_perf_map(struct namer *namer);
/* Counts the frames returned without a name because the catalog refused them. */
uint64_t namer_refused_cnt(const struct namer *namer);

const struct frame *namer_kernel(struct namer *namer, uint64_t pc);
/* NULL for generated code. */
const struct frame *namer_native(struct namer *namer, uint64_t pc, bool is_return_address);
/*
 * The functions of one physical frame, innermost first: from V8's memory where `reader` is not NULL
 * and knows, else from the perf map. Returns how many; 0 if neither knows.
 */
size_t namer_generated(struct namer *namer, struct v8_reader *reader, const struct v8_frame *frame,
		       const struct frame *out[V8_INLINE_MAX]);
/* The frame of a WebAssembly function, as a part of the package that called it. */
const struct frame *namer_called_wasm(struct namer *namer, const struct frame *wasm,
				      const struct frame *caller);
