/*
 * libunwind sees an address space made for it: stack addresses as they are, and each module's
 * link-time addresses under a tag in the top bits. So it reads files and copies, never the target,
 * and its cache holds however a module is mapped.
 *
 * Nearly all rules are simple. One step over made-up registers shows which an instruction has, and
 * from then on libunwind is not needed there.
 */
#include "symbols/cfi.h"

#include <libunwind-x86_64.h>
#include <unistd.h>

#include "symbols/stack_copy.h"

#define TAG_SHIFT 48
#define UNTAGGED_MASK ((UINT64_C(1) << TAG_SHIFT) - 1)
#define SITE_CNT 16381
#define BLOCK_CNT 2039
#define BLOCK_SZ 512
/* A rule is a program, which may loop. It reads a byte at a time. */
#define READS_MAX 200000

/* Far apart, so that a result shows what it was derived from. */
#define PROBE_SP (UINT64_C(1) << 32)
#define PROBE_FP (UINT64_C(2) << 32)
#define PROBE_CONTENT (UINT64_C(8) << 32) /* a word of the stack holds this plus its address */

/* Exported for remote unwinders such as perf, but declared in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *out, int need_unwind_info, void *context);

#define ENCODING_UINT32 0x03
#define ENCODING_RELATIVE_INT32 0x1b
#define ENCODING_FROM_HEADER_INT32 0x3b

/* The start of .eh_frame_hdr, in the only form that linkers write. */
struct table_header {
	uint8_t version, frames_encoding, count_encoding, entry_encoding;
	int32_t frames;
	uint32_t entry_cnt;
};

struct table {
	const struct module *module;
	uint64_t entry_cnt;
};

struct block {
	const struct module *module;
	uint64_t number;
	uint8_t bytes[BLOCK_SZ];
};

struct cfi {
	unw_addr_space_t space;
	ARRAY_OF(struct table) tables; /* by tag - 1 */
	struct cfi_site sites[SITE_CNT];
	struct block blocks[BLOCK_CNT];
};

struct evaluation {
	struct cfi *cfi;
	const struct unwind_input *input; /* NULL for a probe */
	struct cpu_registers registers;
	uint64_t missing;
	size_t read_cnt;
};

static uint64_t count_entries(const struct elf_file *elf)
{
	uint64_t address = elf_file_eh_frame_hdr(elf);
	struct table_header header;

	if (!address || !elf_file_read(elf, address, &header, sizeof(header)) ||
	    header.version != 1 || header.frames_encoding != ENCODING_RELATIVE_INT32 ||
	    header.count_encoding != ENCODING_UINT32 ||
	    header.entry_encoding != ENCODING_FROM_HEADER_INT32)
		return 0;
	return header.entry_cnt;
}

static uint64_t tagged(struct cfi *cfi, const struct module *module, uint64_t address)
{
	uint64_t index = 0;

	while (index < cfi->tables.cnt && cfi->tables.items[index].module != module)
		index++;
	if (index == cfi->tables.cnt)
		*array_push(&cfi->tables) = (struct table){ module, count_entries(module->elf) };
	return (index + 1) << TAG_SHIFT | (address & UNTAGGED_MASK);
}

static const struct table *table_of(const struct cfi *cfi, uint64_t tagged_address)
{
	uint64_t index = (tagged_address >> TAG_SHIFT) - 1;

	return index < cfi->tables.cnt ? &cfi->tables.items[index] : NULL;
}

static bool read_file_word(struct cfi *cfi, const struct module *module, uint64_t address,
			   uint64_t *out)
{
	uint64_t offset;

	if (!elf_file_offset_of(module->elf, address, &offset) || offset % WORD_SZ)
		return false;

	uint64_t number = offset / BLOCK_SZ;
	struct block *block = &cfi->blocks[number % BLOCK_CNT];

	if (block->module != module || block->number != number) {
		*block = (struct block){ .module = module, .number = number };
		if (pread(elf_file_fd(module->elf), block->bytes, BLOCK_SZ,
			  (off_t)(number * BLOCK_SZ)) <= 0) {
			block->module = NULL;
			return false;
		}
	}
	memcpy(out, block->bytes + offset % BLOCK_SZ, WORD_SZ);
	return true;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *context)
{
	struct evaluation *evaluation = context;
	const struct table *table = table_of(evaluation->cfi, address);
	bool found = true;

	(void)space;
	if (write || ++evaluation->read_cnt > READS_MAX)
		return -UNW_EINVAL;
	if (table) {
		found = read_file_word(evaluation->cfi, table->module, address & UNTAGGED_MASK,
				       value);
	} else if (!evaluation->input) {
		*value = PROBE_CONTENT + address;
	} else if (!stack_copy_word(evaluation->input, address, value)) {
		evaluation->missing = address;
		found = false;
	}
	return found ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
			   int write, void *context)
{
	const struct cpu_registers *registers = &((struct evaluation *)context)->registers;
	const uint64_t values[] = {
		[UNW_X86_64_RIP] = registers->ip,  [UNW_X86_64_RSP] = registers->sp,
		[UNW_X86_64_RBP] = registers->fp,  [UNW_X86_64_RBX] = registers->bx,
		[UNW_X86_64_R12] = registers->r12, [UNW_X86_64_R13] = registers->r13,
		[UNW_X86_64_R14] = registers->r14, [UNW_X86_64_R15] = registers->r15,
		[UNW_X86_64_RAX] = registers->ax,  [UNW_X86_64_R9] = registers->r9,
	};

	(void)space;
	if (write || (size_t)number >= ARRAY_SIZE(values) || !values[number])
		return -UNW_EBADREG;
	*value = values[number];
	return 0;
}

static int find_function(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *out,
			 int need_unwind_info, void *context)
{
	const struct table *table = table_of(((struct evaluation *)context)->cfi, ip);

	/* Any error but UNW_ENOINFO keeps libunwind from guessing. */
	if (!table || !table->entry_cnt)
		return -UNW_EINVALIDIP;

	uint64_t tag = ip & ~UNTAGGED_MASK;
	uint64_t header = tag + elf_file_eh_frame_hdr(table->module->elf);
	unw_dyn_info_t info = {
		.start_ip = ip,
		.end_ip = ip + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = header,
			   .table_data = header + sizeof(struct table_header),
			   .table_len = table->entry_cnt }, /* in words; an entry is one */
	};

	return search_unwind_table(space, ip, &info, out, need_unwind_info, context) < 0
		       ? -UNW_EINVALIDIP
		       : 0;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *list, void *context)
{
	(void)space;
	(void)list;
	(void)context;
	return -UNW_ENOINFO;
}

struct cfi *cfi_new(void)
{
	struct cfi *cfi = must_calloc(1, sizeof(*cfi));
	unw_accessors_t accessors = { .find_proc_info = find_function,
				      .get_dyn_info_list_addr = no_dynamic_info,
				      .access_mem = access_memory,
				      .access_reg = access_register };

	cfi->space = unw_create_addr_space(&accessors, 0);
	if (!cfi->space)
		out_of_memory();
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	unw_destroy_addr_space(cfi->space);
	array_free(&cfi->tables);
	free(cfi);
}

/* As unw_step(): positive on success, 0 in the outermost frame. */
static int evaluate(struct evaluation *evaluation, const struct cfi_site *site,
		    struct cpu_registers *caller)
{
	unw_word_t ip = 0, sp = 0, fp = 0;
	unw_cursor_t cursor;

	evaluation->registers.ip = tagged(evaluation->cfi, site->module, site->address);

	int result = unw_init_remote(&cursor, evaluation->cfi->space, evaluation);

	if (!result)
		result = unw_step(&cursor);
	if (result > 0) {
		unw_get_reg(&cursor, UNW_REG_IP, &ip);
		unw_get_reg(&cursor, UNW_REG_SP, &sp);
		unw_get_reg(&cursor, UNW_X86_64_RBP, &fp);
	}
	*caller = (struct cpu_registers){ .ip = ip, .sp = sp, .fp = fp };
	return result;
}

static enum cfi_rule probe_rule(struct cfi *cfi, struct cfi_site *site)
{
	struct evaluation probe = { .cfi = cfi, .registers = { .sp = PROBE_SP, .fp = PROBE_FP } };
	struct cpu_registers caller;
	int result = evaluate(&probe, site, &caller);

	if (!result)
		return CFI_OUTERMOST;
	if (result < 0 || caller.ip != PROBE_CONTENT + caller.sp - WORD_SZ)
		return CFI_COMPLEX;
	if (caller.sp == PROBE_FP + FRAME_RECORD_SZ && caller.fp == PROBE_CONTENT + PROBE_FP)
		return CFI_FRAME_POINTER;

	uint64_t frame_sz = caller.sp - PROBE_SP;
	uint64_t depth = caller.fp == PROBE_FP ? 0 : PROBE_CONTENT + caller.sp - caller.fp;

	if (frame_sz > FRAME_MAX_SZ || depth > FRAME_MAX_SZ)
		return CFI_COMPLEX;
	site->frame_sz = (uint32_t)frame_sz;
	site->saved_fp_depth = (uint32_t)depth;
	return CFI_FIXED_SIZE;
}

/* The length of the "call r/m64" (FF /2) at `code`; 0 if it is something else. */
static size_t indirect_call_sz(const uint8_t *code)
{
	static const size_t displacement_sz[] = { 0, 1, 4, 0 };
	unsigned int mode = code[1] >> 6, operation = code[1] >> 3 & 7, operand = code[1] & 7;
	bool has_index = mode != 3 && operand == 4;
	bool has_no_base = mode == 0 && (has_index ? code[2] & 7 : operand) == 5;

	if (code[0] != 0xff || operation != 2)
		return 0;
	return 2 + has_index + (has_no_base ? 4 : displacement_sz[mode]);
}

static void decode_call(struct cfi_site *site)
{
	enum {
		CALL_RELATIVE = 0xe8,
		CALL_RELATIVE_SZ = 5,
		CALL_MAX_SZ = 7
	};
	uint8_t code[CALL_MAX_SZ + 1] = { 0 };
	uint64_t next = site->address + 1, offset;
	int32_t distance;

	if (!elf_file_read(site->module->elf, next - CALL_MAX_SZ, code, CALL_MAX_SZ))
		return;
	for (size_t sz = 2; sz <= CALL_MAX_SZ; sz++)
		site->ends_call |= indirect_call_sz(code + CALL_MAX_SZ - sz) == sz;
	memcpy(&distance, code + CALL_MAX_SZ - sizeof(distance), sizeof(distance));
	if (code[CALL_MAX_SZ - CALL_RELATIVE_SZ] == CALL_RELATIVE &&
	    elf_file_offset_of(site->module->elf, next + (uint64_t)distance, &offset)) {
		site->ends_call = true;
		site->call_target = next + (uint64_t)distance;
	}
}

struct cfi_site cfi_site_at(struct cfi *cfi, const struct module *module, uint64_t address)
{
	if (!module || !module->elf)
		return (struct cfi_site){ .rule = CFI_NONE };

	struct cfi_site *site = &cfi->sites[address % SITE_CNT];
	struct evaluation search = { .cfi = cfi };
	unw_proc_info_t function = { 0 };

	if (site->module == module && site->address == address)
		return *site;
	*site = (struct cfi_site){ .module = module, .address = address };
	decode_call(site);
	if (!find_function(cfi->space, tagged(cfi, module, address), &function, 0, &search)) {
		site->function_start = function.start_ip & UNTAGGED_MASK;
		site->function_end = function.end_ip & UNTAGGED_MASK;
		site->rule = probe_rule(cfi, site);
	}
	return *site;
}

bool cfi_step(struct cfi *cfi, const struct cfi_site *site, const struct unwind_input *input,
	      struct cpu_registers *registers, uint64_t *missing)
{
	struct evaluation step = { .cfi = cfi, .input = input, .registers = *registers };
	bool done = evaluate(&step, site, registers) > 0;

	*missing = done ? 0 : step.missing;
	return done;
}
