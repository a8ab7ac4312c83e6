/* The names in a WebAssembly module's binary form. */
#pragma once

#include "core/process/process.h"

#define WASM_NAME_SZ 256

/* Bytes in a process. */
struct wasm_bytes {
	uint64_t address, sz;
};

bool wasm_is_module(const struct process *process, struct wasm_bytes bytes);
/* From the name section; else its export's name; else "wasm-function[INDEX]". */
void wasm_function_name(const struct process *process, struct wasm_bytes module, uint32_t index,
			char out[WASM_NAME_SZ]);
