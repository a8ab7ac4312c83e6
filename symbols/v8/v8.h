/* Names JavaScript frames from the memory of a running V8, without stopping it. */
#pragma once

#include "bpf/v8_offsets.h"
#include "symbols/elf/modules.h"
#include "symbols/js_site.h"

/* What is known of one V8 binary. */
struct v8_layout;

/* Fails, saying why, for a V8 whose frames cannot be read at all. */
int v8_layout_derive(const struct module *v8_module, struct v8_layout **out, struct diag *d);
void v8_layout_free(struct v8_layout *layout); /* accepts NULL */

/* The part of a thread's stack that is mapped. Only the main thread's grows on demand. */
struct v8_stack {
	uint64_t low, top;
	bool grows;
};

/* The Isolate of the thread that has this stack; 0 if it has none, or none yet. */
uint64_t v8_find_isolate(const struct process *process, struct v8_stack stack);

/* Reads one Isolate, and caches what it has read, within a bound. */
struct v8_reader;

/*
 * Checks the layout against the live Isolate. A feature whose check fails is switched off, with a
 * warning. Fails if not even names can be read: with -EAGAIN if the Isolate may just be too young.
 * All arguments must outlive the result.
 */
int v8_reader_open(const struct v8_layout *layout, const struct process *process, uint64_t isolate,
		   const struct warner *warner, struct v8_reader **out, struct diag *d);
void v8_reader_free(struct v8_reader *reader); /* accepts NULL */
const struct v8_offsets *v8_reader_offsets(const struct v8_reader *reader);

struct v8_code_range {
	uint64_t start, sz;
};

/* The builtin under every promise job, and its symbol if not stripped. The range may be empty. */
#define V8_MICROTASKS_ENTRY_NAME "Builtins_JSRunMicrotasksEntry"
struct v8_code_range v8_reader_microtasks_entry(const struct v8_reader *reader);

/* Call before each batch of stacks: code that was cached may have been replaced since. */
void v8_reader_begin_batch(struct v8_reader *reader);

struct v8_frame {
	const struct js_frame_ids *ids; /* NULL if only the pc is known: a prologue or regex */
	uint64_t pc; /* in generated code; 0 if it is in a binary, as the interpreter is */
	bool is_return_address;
};

#define V8_INLINE_MAX 32

/*
 * Names one physical frame: the functions inlined into it, innermost first, then its own. Where
 * the code at pc is not the frame's function's, the line is dropped. Returns the number of sites;
 * 0 if the frame cannot be named.
 */
size_t v8_reader_name(struct v8_reader *reader, const struct v8_frame *frame,
		      struct js_site out[V8_INLINE_MAX]);
/* Where eval or Function was called to make this script. The last sites named stay valid. */
bool v8_reader_evaluator(struct v8_reader *reader, int32_t script_id, struct js_site *out);
/* Is `pc` in compiled code of this very function? */
bool v8_reader_code_belongs_to(struct v8_reader *reader, uint64_t pc,
			       const struct js_frame_ids *ids);

/* Decodes a string to UTF-8, cut to fit. False if it is no string. */
bool v8_reader_string(struct v8_reader *reader, const struct v8_string_copy *copy, char *out,
		      size_t out_sz);
/* Whether the source of a script that has been named holds this text. False also if unknown. */
bool v8_reader_has_text(struct v8_reader *reader, const char *path, const char *text);
/* A script's sourceMappingURL, which the caller frees; NULL if it has none. */
char *v8_reader_map_url(struct v8_reader *reader, int32_t script_id);
/* Where one of a megabyte or more has its bytes. The GC never moves an object of that size. */
bool v8_reader_long_map_url(struct v8_reader *reader, int32_t script_id, uint64_t *address,
			    size_t *sz);

/* Link-time addresses of function entries, each run by the Isolate's own thread. */
struct v8_gc_sites {
	uint64_t pause_start, pause_end; /* once each around every pause */
	uint64_t full_collection; /* between the two, in a mark-compact only */
};

/* False if the build lacks the symbols. */
bool v8_gc_sites_find(const struct module *v8_module, struct v8_gc_sites *out);
