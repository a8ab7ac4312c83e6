/* Reads the offsets that the stack walk starts from out of the x86-64 code that uses them. */
#include "symbols/arch/decoder.h"

#include <string.h>

/* Generated code keeps the Isolate's address plus this in r13. */
#define ROOT_REGISTER_BIAS 128
#define ISOLATE_OFFSET_MAX (64 * 1024)
/* The VM state follows js_entry_sp within this many bytes. */
#define VM_STATE_DISTANCE_MAX 64

/* The ModRM byte's high bits say how wide the displacement is. */
#define MODRM_BYTE_DISPLACEMENT 0x40
#define MODRM_LONG_DISPLACEMENT 0x80

struct code_cursor {
	const uint8_t *at, *end;
};

/* An instruction that has [r13 + displacement] as an operand. */
struct root_access {
	uint8_t rex, opcode, modrm;
};

static const struct root_access push_field = { 0x41, 0xff, 0x35 };
static const struct root_access store_constant = { 0x49, 0xc7, 0x05 };
static const struct root_access load_r10 = { 0x4d, 0x8b, 0x15 };
static const struct root_access load_rax = { 0x49, 0x8b, 0x05 };

static bool take_bytes(struct code_cursor *cursor, void *out, size_t sz)
{
	if ((size_t)(cursor->end - cursor->at) < sz)
		return false;
	memcpy(out, cursor->at, sz);
	cursor->at += sz;
	return true;
}

/* Skips exactly these bytes. */
static bool expect(struct code_cursor *cursor, const char *bytes, size_t sz)
{
	if ((size_t)(cursor->end - cursor->at) < sz || memcmp(cursor->at, bytes, sz) != 0)
		return false;
	cursor->at += sz;
	return true;
}

#define EXPECT(cursor, literal) expect(cursor, literal, sizeof(literal) - 1)

/* Skips such an instruction and returns its offset in the Isolate; else 0. */
static uint32_t take_access(struct code_cursor *cursor, const struct root_access *access)
{
	struct code_cursor next = *cursor;
	struct root_access seen;
	int8_t narrow;
	int32_t displacement;

	if (!take_bytes(&next, &seen, sizeof(seen)) || seen.rex != access->rex ||
	    seen.opcode != access->opcode)
		return 0;
	if (seen.modrm == (access->modrm | MODRM_BYTE_DISPLACEMENT) &&
	    take_bytes(&next, &narrow, sizeof(narrow)))
		displacement = (int32_t)narrow;
	else if (seen.modrm != (access->modrm | MODRM_LONG_DISPLACEMENT) ||
		 !take_bytes(&next, &displacement, sizeof(displacement)))
		return 0;
	if (displacement <= -ROOT_REGISTER_BIAS || displacement >= ISOLATE_OFFSET_MAX)
		return 0;
	*cursor = next;
	return (uint32_t)(displacement + ROOT_REGISTER_BIAS);
}

/* "push [field]; mov [field], 0" */
static uint32_t take_saved_field(struct code_cursor *cursor)
{
	uint32_t offset = take_access(cursor, &push_field);

	return offset && take_access(cursor, &store_constant) == offset &&
			       EXPECT(cursor, "\0\0\0\0")
		       ? offset
		       : 0;
}

/* A new frame with its type, the callee-saved registers, and "mov r13, rdi". */
static bool take_prologue(struct code_cursor *cursor)
{
	uint8_t frame_type;

	return EXPECT(cursor, "\x55\x48\x89\xe5\x6a") &&
	       take_bytes(cursor, &frame_type, sizeof(frame_type)) &&
	       EXPECT(cursor, "\x48\x83\xec\x08\x41\x54\x41\x55\x41\x56\x41\x57\x53\x4c\x8b\xef");
}

bool v8_anchors_from_js_entry(const uint8_t code[V8_JS_ENTRY_SZ], struct v8_offsets *out)
{
	struct code_cursor cursor = { code, code + V8_JS_ENTRY_SZ };

	if (!take_prologue(&cursor))
		return false;

	uint32_t c_entry_fp = take_saved_field(&cursor);
	uint32_t fast_call_fp = take_saved_field(&cursor);
	uint32_t fast_call_pc = take_saved_field(&cursor);

	/* The context goes into the frame; then it asks whether this is the outermost entry. */
	if (!c_entry_fp || !take_access(&cursor, &load_r10) || !EXPECT(&cursor, "\x4c\x89\x55\xf0"))
		return false;

	uint32_t js_entry_sp = take_access(&cursor, &load_rax);

	if (!js_entry_sp)
		return false;
	out->c_entry_fp = c_entry_fp;
	out->js_entry_sp = js_entry_sp;
	if (fast_call_pc) {
		out->fast_call_fp = fast_call_fp;
		out->fast_call_pc = fast_call_pc;
	}
	return true;
}

/* The function tests js_entry_sp and then touches only the state, whatever the compiler. */
uint32_t v8_vm_state_from_set_idle(const uint8_t code[V8_SET_IDLE_SZ], uint32_t js_entry_sp)
{
	bool tested = false;

	for (size_t at = 0; at + sizeof(uint32_t) <= V8_SET_IDLE_SZ; at++) {
		uint32_t offset;

		memcpy(&offset, code + at, sizeof(offset));
		if (tested && offset > js_entry_sp && offset - js_entry_sp <= VM_STATE_DISTANCE_MAX)
			return offset;
		tested |= offset == js_entry_sp;
	}
	return 0;
}
