/* A position in JavaScript, from V8's memory, a perf map or a source map. */
#pragma once

#include "core/catalog.h"
#include "core/frame.h"

/* The longest source_text, in characters. */
#define JS_SITE_TEXT_MAX 160

enum js_site_kind {
	JS_SITE_SCRIPT,
	JS_SITE_BUILTIN, /* a function with no script: only the name is set */
	JS_SITE_REGEX, /* compiled regex code: the name is its pattern, where that is known */
	JS_SITE_WASM, /* only the name is set */
};

/* Strings are borrowed from the source that filled them in, until its next call. */
struct js_site {
	enum js_site_kind kind;
	const char *name; /* "" for an anonymous function */
	const char *url; /* as V8 has it: a path, file://..., node:..., or "" */
	int32_t script_id; /* within its isolate; -1 if unknown */
	struct position at; /* line 0 where it cannot be trusted; columns count UTF-16 units */
	struct position defined_at;
	const char *source_text; /* NULL if unknown */
	bool is_constructor;
};

/* `original` is what a source map makes of `generated`; NULL if none does. */
const struct frame *script_frame(struct catalog *catalog, const struct js_site *generated,
				 const struct js_site *original);
/* The frame of a WebAssembly function, which belongs to whoever called into its module. */
const struct frame *script_wasm_frame(struct catalog *catalog, const char *name,
				      const struct frame *caller);
/* `pattern` is NULL or empty if it is unknown. */
const struct frame *script_regex_frame(struct catalog *catalog, const char *pattern);
/* For a pattern that may have been built at run time: it has only the shape. */
const struct frame *script_regex_shape_frame(struct catalog *catalog, const char *pattern);
/* An ES module's url becomes the path that an editor opens. The caller frees it. */
char *script_shown_url(const char *url);
