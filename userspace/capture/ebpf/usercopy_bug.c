#include "userspace/capture/ebpf/usercopy_bug.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/version.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "core/text.h"
#include "symbols/arch/abi.h"
#include "symbols/arch/decoder.h"

#define CODE_MAX_SZ (4 * KIB)
#define DEBIAN_PREFIX "Debian "

enum answer {
	ANSWER_NO,
	ANSWER_YES,
	ANSWER_UNKNOWN
};

/* "6.1.0-9-amd64". 0 if it is no version. */
static unsigned long parse_version(const char *text)
{
	unsigned long version = 0;

	for (int part = 0; part < 3; part++) {
		char *end;
		unsigned long number = strtoul(text, &end, 10);

		version = version << 8 | MIN(number, UINT8_MAX);
		text = *end == '.' ? end + 1 : "";
	}
	return version;
}

/* Debian calls each 6.1 kernel 6.1.0, and has the true version in its build line. */
static unsigned long version_of(const struct utsname *system)
{
	const char *debian = strstr(system->version, DEBIAN_PREFIX);

	return parse_version(debian ? debian + strlen(DEBIAN_PREFIX) : "")
		       ?: parse_version(system->release);
}

static bool version_has_bug(unsigned long version)
{
	return (version >= KERNEL_VERSION(5, 19, 0) && version < KERNEL_VERSION(6, 1, 36)) ||
	       (version >= KERNEL_VERSION(6, 2, 0) && version < KERNEL_VERSION(6, 3, 10));
}

static enum answer calls(struct kernel_symbols *symbols, kernel_reader *read_kernel,
			 const char *caller, const char *callee)
{
	struct kernel_code part = { 0 }, target = { 0 };
	uint8_t code[CODE_MAX_SZ];

	if (!kernel_symbols_next_part(symbols, callee, &target))
		return ANSWER_NO;
	while (kernel_symbols_next_part(symbols, caller, &part)) {
		if (part.sz > sizeof(code) || !read_kernel(part.start, code, (uint32_t)part.sz))
			return ANSWER_UNKNOWN;
		if (code_calls_or_jumps_to((struct machine_code){ code, part.sz, part.start },
					   target.start))
			return ANSWER_YES;
	}
	return ANSWER_NO;
}

static enum answer code_has_bug(struct kernel_symbols *symbols, kernel_reader *read_kernel)
{
	/* The second is usually inlined in the first. Neither exists without hardened usercopy. */
	static const char *const checkers[] = { "__check_object_size", "check_heap_object" };
	static const char *const lockers[] = { "find_vmap_area", "find_vm_area" };
	static const char copier[] = "copy_from_user_nofault";

	if (!kernel_symbols_next_part(symbols, copier, &(struct kernel_code){ 0 }))
		return ANSWER_UNKNOWN;

	/* The commit that skips the lock also added this call. */
	enum answer fixed = calls(symbols, read_kernel, copier, "nmi_uaccess_okay");
	enum answer locks = ANSWER_NO;

	if (fixed != ANSWER_NO)
		return fixed == ANSWER_YES ? ANSWER_NO : ANSWER_UNKNOWN;
	for (size_t i = 0; i < ARRAY_SIZE(checkers); i++)
		for (size_t j = 0; j < ARRAY_SIZE(lockers) && locks == ANSWER_NO; j++)
			locks = calls(symbols, read_kernel, checkers[i], lockers[j]);
	/* Where the fix leaves no such mark, the call that locks is there with it and without. */
	return locks == ANSWER_YES && !USERCOPY_FIX_ADDS_CALL ? ANSWER_UNKNOWN : locks;
}

enum usercopy_bug usercopy_bug_find(const struct utsname *system, struct kernel_symbols *symbols,
				    kernel_reader *read_kernel)
{
	unsigned long version = version_of(system);

	if (version >= KERNEL_VERSION(6, 4, 0))
		return USERCOPY_BUG_ABSENT;

	enum answer found = code_has_bug(symbols, read_kernel);

	if (found == ANSWER_UNKNOWN)
		return version_has_bug(version) ? USERCOPY_BUG_BY_VERSION : USERCOPY_BUG_ABSENT;
	return found == ANSWER_YES ? USERCOPY_BUG_IN_CODE : USERCOPY_BUG_ABSENT;
}

/* Runs a program once, attached to nothing. Linux 5.10 and later can. */
static bool read_running_kernel(uint64_t address, void *out, uint32_t sz)
{
	int map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), sz, 1, NULL);
	/* return bpf_probe_read_kernel(the map's value, sz, the first argument); */
	const struct bpf_insn copy[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_3, .src_reg = BPF_REG_1 },
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, .imm = map_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = (int32_t)sz },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", copy, ARRAY_SIZE(copy),
			       NULL);
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .ctx_in = &address,
					 .ctx_size_in = sizeof(address) };
	bool copied = fd >= 0 && !bpf_prog_test_run_opts(fd, &run) && !run.retval &&
		      !bpf_map_lookup_elem(map_fd, &(uint32_t){ 0 }, out);

	file_close(MAX(fd, -1));
	file_close(MAX(map_fd, -1));
	return copied;
}

int usercopy_bug_check(struct diag *d)
{
	struct kernel_symbols *symbols = kernel_symbols_new();
	struct utsname system = { 0 };

	uname(&system);

	enum usercopy_bug bug = usercopy_bug_find(&system, symbols, read_running_kernel);

	kernel_symbols_free(symbols);
	if (bug == USERCOPY_BUG_ABSENT)
		return 0;
	return diag_fail(d, -ENOTSUP,
			 "this kernel can deadlock when BPF reads a process's memory (%s the fix "
			 "d319f344561d); update it to 6.1.36, 6.3.10 or later",
			 bug == USERCOPY_BUG_IN_CODE
				 ? "its code lacks"
				 : "its code does not tell, and its version is from before");
}
