/*
 * libunwind sees an address space made for it: stack addresses as they are, and the checked rules
 * of one function at an address that no stack has. So it reads copies, never the target or its
 * files.
 *
 * Nearly all rules are simple. One step over made-up registers shows which an instruction has, and
 * from then on libunwind is not needed there.
 */
#include "symbols/unwind/cfi.h"

#include <libunwind.h>

#include "core/dense.h"
#include "symbols/arch/abi.h"
#include "symbols/arch/decoder.h"
#include "symbols/unwind/eh_frame.h"
#include "symbols/unwind/stack_copy.h"

#define TABLE_ADDRESS (UINT64_C(1) << 48)
#define SHOWN_SZ (UINT64_C(1) << 32) /* the table, and then zeroes where the function is shown */
#define SITE_CNT 16381

/* Far apart, so that a result shows what it was derived from. */
#define PROBE_SP (UINT64_C(1) << 32)
#define PROBE_FP (UINT64_C(2) << 32)
#define PROBE_LINK (UINT64_C(4) << 32)
#define PROBE_CONTENT (UINT64_C(8) << 32) /* a word of the stack holds this plus its address */

/* Exported for remote unwinders such as perf, but declared in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
			unw_proc_info_t *out, int need_unwind_info, void *context);

struct cfi {
	unw_addr_space_t space;
	struct eh_function function; /* the one being evaluated */
	DENSE_TABLE(struct cfi_site, SITE_CNT) sites;
};

struct evaluation {
	struct cfi *cfi;
	const struct unwind_input *input; /* NULL for a probe */
	struct cpu_registers registers;
	uint64_t missing;
};

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *context)
{
	struct evaluation *evaluation = context;
	const struct eh_function *function = &evaluation->cfi->function;
	uint64_t offset = address - TABLE_ADDRESS;
	bool found = true;

	(void)space;
	if (write)
		return -UNW_EINVAL;
	if (offset < SHOWN_SZ) {
		*value = 0;
		if (offset < function->table_sz)
			memcpy(value, function->table + offset,
			       MIN(WORD_SZ, function->table_sz - offset));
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
	const uint64_t values[] = DWARF_REGISTERS(registers);

	(void)space;
	if (write || (size_t)number >= ARRAY_SIZE(values) || !values[number])
		return -UNW_EBADREG;
	*value = values[number];
	return 0;
}

static int find_function(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *out,
			 int need_unwind_info, void *context)
{
	unw_dyn_info_t info = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = TABLE_ADDRESS, .table_data = TABLE_ADDRESS, .table_len = 1 },
	};

	/* Any error but UNW_ENOINFO keeps libunwind from guessing. */
	return search_unwind_table(space, pc, &info, out, need_unwind_info, context) < 0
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
	free(cfi);
}

/* By the rules last found. As unw_step(): positive on success, 0 in the outermost frame. */
static int evaluate(struct evaluation *evaluation, const struct cfi_site *site,
		    struct cpu_registers *caller)
{
	const struct eh_function *function = &evaluation->cfi->function;
	unw_word_t pc = 0, sp = 0, fp = 0;
	unw_cursor_t cursor;

	if (!function->table_sz)
		return -UNW_EBADFRAME;
	evaluation->registers.pc = eh_shown_address(function, TABLE_ADDRESS, site->address);

	int result = unw_init_remote(&cursor, evaluation->cfi->space, evaluation);

	if (!result)
		result = unw_step(&cursor);
	if (result > 0) {
		unw_get_reg(&cursor, UNW_REG_IP, &pc);
		unw_get_reg(&cursor, UNW_REG_SP, &sp);
		unw_get_reg(&cursor, DWARF_FP, &fp);
	}
	*caller = (struct cpu_registers){ .pc = pc, .sp = sp, .fp = fp };
	return result;
}

static enum cfi_rule probe_rule(struct cfi *cfi, struct cfi_site *site)
{
	struct evaluation probe = { .cfi = cfi, .registers = { .sp = PROBE_SP, .fp = PROBE_FP } };
	struct cpu_registers caller = { 0 };

	SET_LINK_REGISTER(&probe.registers, PROBE_LINK);

	int result = evaluate(&probe, site, &caller);

	if (result <= 0)
		return result ? CFI_COMPLEX : CFI_OUTERMOST;

	uint64_t frame_sz = caller.sp - PROBE_SP;
	uint64_t fp_depth = caller.fp == PROBE_FP ? 0 : PROBE_CONTENT + caller.sp - caller.fp;
	uint64_t return_depth = caller.pc == PROBE_LINK ? 0 : PROBE_CONTENT + caller.sp - caller.pc;
	bool saves_record = return_depth && fp_depth == return_depth + FRAME_SLOT(return_address);

	if (fp_depth > FRAME_MAX_SZ || return_depth > FRAME_MAX_SZ ||
	    (!return_depth && caller.pc != PROBE_LINK))
		return CFI_COMPLEX;
	if (saves_record && caller.sp == PROBE_FP + fp_depth) {
		site->record_depth = (uint32_t)fp_depth;
		return CFI_FRAME_POINTER;
	}
	if (frame_sz > FRAME_MAX_SZ)
		return CFI_COMPLEX;
	site->frame_sz = (uint32_t)frame_sz;
	site->saved_fp_depth = (uint32_t)fp_depth;
	site->return_depth = (uint32_t)return_depth;
	if (saves_record && !RECORD_IS_TOP_OF_FRAME)
		site->record_depth = (uint32_t)fp_depth;
	return CFI_FIXED_SIZE;
}

static void decode_call(struct cfi_site *site)
{
	uint8_t bytes[CALL_MAX_SZ];
	struct machine_code code = { bytes, sizeof(bytes), site->address + 1 - sizeof(bytes) };
	uint64_t target, offset;

	if (!elf_file_read(site->module->elf, code.address, bytes, code.sz))
		return;
	if (code_ends_in_direct_call(code, &target) &&
	    elf_file_offset_of(site->module->elf, target, &offset))
		site->call_target = target;
	site->ends_call = site->call_target || code_ends_in_indirect_call(code);
}

struct cfi_site cfi_site_at(struct cfi *cfi, const struct module *module, uint64_t address)
{
	if (!module || !module->elf)
		return (struct cfi_site){ .rule = CFI_NONE };

	struct cfi_site *site = dense_entry(&cfi->sites, address % SITE_CNT);

	if (site->module == module && site->address == address)
		return *site;
	*site = (struct cfi_site){ .module = module, .address = address };
	decode_call(site);
	if (eh_frame_find(module->elf, address, TABLE_ADDRESS, &cfi->function)) {
		site->function_start = cfi->function.start;
		site->function_end = cfi->function.end;
		site->rule = probe_rule(cfi, site);
	}
	return *site;
}

bool cfi_step(struct cfi *cfi, const struct cfi_site *site, const struct unwind_input *input,
	      struct cpu_registers *registers, uint64_t *missing)
{
	struct evaluation step = { .cfi = cfi, .input = input, .registers = *registers };
	bool done =
		eh_frame_find(site->module->elf, site->address, TABLE_ADDRESS, &cfi->function) &&
		evaluate(&step, site, registers) > 0;

	*missing = done ? 0 : step.missing;
	return done;
}
