/*
 * V8 keeps a WebAssembly module's machine code outside its heap, in C++ objects that no symbol
 * describes: a NativeModule, and a WasmCode for each compiled function. Their fields are found by
 * what they hold. Checked on V8 10.2 to 14.6, with libstdc++.
 */
#pragma once

#include "symbols/v8/wasm/binary.h"

struct native_module {
	uint64_t address;
	struct wasm_bytes binary;
	uint64_t code_tree; /* the header of the map of its code, by address */
	uint16_t sz_field, index_field; /* in a WasmCode */
};

/* The machine code of one function in one tier. */
struct wasm_code {
	uint64_t address, start, end;
	int32_t index; /* negative for a jump table */
};

/* `managed` is what the Foreign in the module's Script points to. */
bool native_module_open(const struct process *process, uint64_t managed, struct native_module *out);
/* False unless this is a WasmCode of that module. */
bool native_module_code(const struct process *process, const struct native_module *module,
			uint64_t address, struct wasm_code *out);
/* The WasmCode that starts last at or before `pc`, among those that V8 has sorted; else 0. */
uint64_t native_module_sorted_code(const struct process *process,
				   const struct native_module *module, uint64_t pc);
/* The addresses of those that it has not sorted yet, oldest first. */
struct wasm_bytes native_module_new_codes(const struct process *process,
					  const struct native_module *module);
