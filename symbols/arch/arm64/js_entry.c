/* Reads the offsets that the stack walk starts from out of the arm64 code that uses them. */
#include "symbols/arch/decoder.h"

#include "core/memory.h"
#include "symbols/arch/arm64/code_trace.h"

/* The entry's first argument is the Isolate's address plus this. */
#define ROOT_REGISTER_BIAS 256
#define ISOLATE_OFFSET_MAX (64 * KIB)
/* The VM state follows js_entry_sp within this many bytes. */
#define VM_STATE_DISTANCE_MAX 64

/* The fields that an entry saves and clears, in that order. Older ones have only the first. */
enum {
	C_ENTRY_FP,
	FAST_CALL_FP,
	FAST_CALL_PC,
	CLEARED_FIELD_CNT
};

/* 0 for any other access. */
static uint32_t isolate_word_set(const struct traced_access *access)
{
	uint64_t offset = access->address.offset + ROOT_REGISTER_BIAS;

	return access->is_store && access->sz == sizeof(uint64_t) && access->address.origin == 0 &&
			       offset < ISOLATE_OFFSET_MAX
		       ? (uint32_t)offset
		       : 0;
}

/* Only the outermost entry stores its frame pointer, but the trace takes no jump around that. */
bool v8_anchors_from_js_entry(const uint8_t code[V8_JS_ENTRY_SZ], struct v8_offsets *out)
{
	uint32_t cleared[CLEARED_FIELD_CNT] = { 0 }, js_entry_sp = 0;
	const struct traced_access *access;
	struct code_trace trace;
	size_t cleared_cnt = 0;

	code_trace_begin(&trace, (struct machine_code){ code, V8_JS_ENTRY_SZ, 0 });
	while ((access = code_trace_next_access(&trace))) {
		uint32_t offset = isolate_word_set(access);

		if (offset && trace.last.result == ZERO_REGISTER && cleared_cnt < CLEARED_FIELD_CNT)
			cleared[cleared_cnt++] = offset;
		else if (offset && trace.last.result == FP_REGISTER && cleared_cnt &&
			 access->value.sum.origin == SP_REGISTER && !js_entry_sp)
			js_entry_sp = offset;
	}
	if (!js_entry_sp)
		return false;
	out->c_entry_fp = cleared[C_ENTRY_FP];
	out->js_entry_sp = js_entry_sp;
	if (cleared[FAST_CALL_PC]) {
		out->fast_call_fp = cleared[FAST_CALL_FP];
		out->fast_call_pc = cleared[FAST_CALL_PC];
	}
	return true;
}

/* The function tests js_entry_sp and then touches only the state, whatever the compiler. */
uint32_t v8_vm_state_from_set_idle(const uint8_t code[V8_SET_IDLE_SZ], uint32_t js_entry_sp)
{
	const struct traced_access *access;
	struct code_trace trace;
	bool tested = false;

	code_trace_begin(&trace, (struct machine_code){ code, V8_SET_IDLE_SZ, 0 });
	while ((access = code_trace_next_access(&trace))) {
		uint64_t offset = access->address.offset;

		if (access->address.origin != 0 || offset >= ISOLATE_OFFSET_MAX)
			continue;
		if (tested && offset > js_entry_sp && offset - js_entry_sp <= VM_STATE_DISTANCE_MAX)
			return (uint32_t)offset;
		tested |= offset == js_entry_sp;
	}
	return 0;
}
