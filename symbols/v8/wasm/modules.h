/* The WebAssembly modules of one Isolate, and which of their functions a pc lies in. */
#pragma once

#include "symbols/v8/layout/isolate.h"

struct wasm_modules;

/* `isolate` must outlive the result. */
struct wasm_modules *wasm_modules_new(struct v8_isolate *isolate);
void wasm_modules_free(struct wasm_modules *modules); /* accepts NULL */

/* Borrowed until the next call; NULL if the pc is in none of the modules found so far. */
const char *wasm_modules_name(struct wasm_modules *modules, uint64_t pc);
/* Looks among the scripts that have come since the last call. Returns whether it found a module. */
bool wasm_modules_discover(struct wasm_modules *modules);
