/* Reads the offsets that the stack walk starts from out of the x86-64 code that uses them. */
#pragma once

#include "symbols/v8/layout/layout.h"

#define V8_JS_ENTRY_SZ 160

/*
 * If `code` starts a JS entry builtin, sets c_entry_fp and js_entry_sp, and also the fast call's
 * offsets if it saves them.
 */
bool v8_anchors_from_js_entry(const uint8_t code[V8_JS_ENTRY_SZ], struct v8_offsets *out);
/* The offset of the VM state; 0 if the code does not name it. */
uint32_t v8_vm_state_from_set_idle(const uint8_t code[V8_SET_IDLE_SZ], uint32_t js_entry_sp);
