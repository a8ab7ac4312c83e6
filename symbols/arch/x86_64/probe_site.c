/*
 * A probe in the middle of an instruction would crash the target, so nothing is decoded: the
 * prologue must consist of these exact x86-64 encodings, taken from glibc and from compilers.
 */
#include "symbols/arch/decoder.h"

#include <string.h>

#include "core/memory.h"

struct encoding {
	uint8_t start[4];
	uint8_t start_sz, sz;
};

static const struct encoding harmless[] = {
	{ { 0xf3, 0x0f, 0x1e, 0xfa }, 4, 4 }, /* endbr64 */
	{ { 0x80, 0x3d }, 2, 7 }, /* cmpb $n, address(%rip) */
	{ { 0x41, 0x89, 0xca }, 3, 3 }, /* mov %ecx, %r10d */
	{ { 0x64, 0x8b, 0x04, 0x25 }, 4, 8 }, /* mov %fs:offset, %eax */
	{ { 0x8b, 0x47 }, 2, 3 }, /* mov n(%rdi), %eax */
	{ { 0x48, 0x8b, 0x47 }, 3, 4 }, /* mov n(%rdi), %rax */
	{ { 0xf6, 0x05 }, 2, 7 }, /* testb $n, address(%rip) */
	{ { 0xa8 }, 1, 2 }, /* test $n, %al */
	{ { 0x48, 0x85, 0xd2 }, 3, 3 }, /* test %rdx, %rdx */
	{ { 0x85, 0xc0 }, 2, 2 }, /* test %eax, %eax */
	{ { 0x48, 0x83, 0xec }, 3, 4 }, /* sub $n, %rsp */
};

/* A push of a register, a short conditional jump, or a near jump. */
static bool is_emulated(const uint8_t *code)
{
	uint8_t opcode = code[code[0] == 0x41];

	return (opcode & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 || code[0] == 0xe9;
}

static size_t harmless_sz(const uint8_t *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (memcmp(code, harmless[i].start, harmless[i].start_sz) == 0)
			return harmless[i].sz;
	return 0;
}

size_t probe_site_offset(const uint8_t code[PROBE_SITE_SCAN_SZ])
{
	for (size_t at = 0, sz; at + sizeof(harmless[0].start) <= PROBE_SITE_SCAN_SZ; at += sz) {
		if (is_emulated(code + at))
			return at;
		sz = harmless_sz(code + at);
		if (!sz)
			break;
	}
	return 0;
}
