#include "symbols/unwind/unwind.h"

#include "symbols/arch/abi.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/stack_copy.h"

#define FRAMES_MAX 16384
/* Each of these scans both stack windows. */
#define SEARCHES_MAX 8
/* Of a function that has no unwind rules. */
#define ASSEMBLY_MAX_SZ (64 * KIB)

struct unwinder {
	struct modules *modules;
	struct cfi *cfi;
	ARRAY_OF(struct native_frame) frames;
};

struct native_walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	struct cpu_registers registers;
	bool is_sp_exact; /* else the frame may start higher up */
	int search_cnt;
};

struct unwinder *unwinder_new(struct modules *modules)
{
	return must_new(struct unwinder, .modules = modules, .cfi = cfi_new());
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	array_free(&unwinder->frames);
	cfi_free(unwinder->cfi);
	free(unwinder);
}

static struct cfi_site site_at(struct unwinder *unwinder, uint64_t pc)
{
	uint64_t address = 0;
	const struct module *module = modules_at(unwinder->modules, pc, &address);

	return cfi_site_at(unwinder->cfi, module, address);
}

/* `depth` is how far below the caller's stack pointer the record lies; 0 if that is not known. */
static bool step_by_record(const struct native_walk *walk, uint64_t fp, uint64_t depth,
			   struct cpu_registers *caller, uint64_t *missing)
{
	uint64_t caller_fp, pc;

	if (!stack_copy_may_be_fp(walk->input, walk->registers.sp, fp))
		return false;
	if (!stack_copy_word(walk->input, fp, &caller_fp) ||
	    !stack_copy_return_address(walk->input, fp + FRAME_SLOT(return_address), &pc)) {
		*missing = fp;
		return false;
	}
	*caller = (struct cpu_registers){ .pc = pc,
					  .sp = fp + (depth ?: FRAME_RECORD_SZ),
					  .fp = caller_fp };
	return true;
}

/* 0 in all but the innermost frame, and where /proc gave the registers. */
static uint64_t link_of(const struct native_walk *walk)
{
	return without_signature(LINK_REGISTER_OF(&walk->registers));
}

static bool step_by_size(const struct native_walk *walk, const struct cfi_site *site,
			 struct cpu_registers *caller, uint64_t *missing)
{
	uint64_t sp = walk->registers.sp + site->frame_sz, fp = walk->registers.fp;
	uint64_t pc = link_of(walk);

	if (site->return_depth &&
	    !stack_copy_return_address(walk->input, sp - site->return_depth, &pc)) {
		*missing = sp;
		return false;
	}
	/* In an epilogue the slot is below the stack pointer, and the register is restored. */
	if (site->saved_fp_depth && !stack_copy_word(walk->input, sp - site->saved_fp_depth, &fp) &&
	    site->saved_fp_depth <= site->frame_sz)
		fp = 0;
	*caller = (struct cpu_registers){ .pc = pc, .sp = sp, .fp = fp };
	return true;
}

/* Generated code may be newer than the mappings; a valid frame pointer is then enough. */
static bool is_believable(const struct native_walk *walk, const struct cpu_registers *caller)
{
	const struct module *module;
	uint64_t address;

	/* Only a function that still has its return address in a register may use no stack. */
	if (caller->sp < walk->registers.sp + !link_of(walk) || !caller->pc ||
	    stack_window_holds(&walk->input->inner, caller->pc, 1))
		return false;
	return modules_at(walk->unwinder->modules, caller->pc - 1, &address) ||
	       modules_known_code(walk->unwinder->modules, caller->pc - 1, &module, &address) ||
	       stack_copy_may_be_fp(walk->input, caller->sp, caller->fp);
}

/*
 * For code without unwind rules, as in OpenSSL and musl. If such a function has made a frame
 * record, the link register repeats that, or points into the function itself.
 */
static bool is_frameless(const struct native_walk *walk, const struct cfi_site *site)
{
	uint64_t link = link_of(walk), saved = 0;

	if (site->rule != CFI_NONE || !site->module || !link)
		return false;

	struct cfi_site call = site_at(walk->unwinder, link - 1);

	stack_copy_return_address(walk->input, walk->registers.fp + FRAME_SLOT(return_address),
				  &saved);
	return link != saved && call.ends_call &&
	       (call.module != site->module || call.rule != CFI_NONE ||
		site->address - call.call_target < ASSEMBLY_MAX_SZ);
}

/* On failure `*missing` may be set to a stack address that was needed but not copied. */
static bool step(struct native_walk *walk, const struct cfi_site *site, uint64_t *missing)
{
	struct cpu_registers caller = walk->registers;
	bool done, is_sp_exact = walk->is_sp_exact;

	if (site->rule == CFI_FIXED_SIZE && is_sp_exact) {
		done = step_by_size(walk, site, &caller, missing);
	} else if (site->rule == CFI_COMPLEX && is_sp_exact) {
		done = cfi_step(walk->unwinder->cfi, site, walk->input, &caller, missing);
		caller.pc = without_signature(caller.pc);
	} else if (is_frameless(walk, site)) {
		done = step_by_size(walk, site, &caller, missing);
		is_sp_exact = false;
	} else {
		done = step_by_record(walk, walk->registers.fp, site->record_depth, &caller,
				      missing);
		is_sp_exact = RECORD_IS_TOP_OF_FRAME || site->record_depth;
	}
	if (!done || !is_believable(walk, &caller))
		return false;
	walk->registers = caller;
	walk->is_sp_exact = is_sp_exact;
	return true;
}

static void add_frame(struct native_walk *walk, uint64_t pc)
{
	*array_push(&walk->unwinder->frames) = (struct native_frame){ pc, walk->registers.sp };
}

static bool resume_at_chain(struct native_walk *walk, const struct cfi_site *site, uint64_t missing)
{
	struct chain_search search = {
		.modules = walk->unwinder->modules,
		.cfi = walk->unwinder->cfi,
		.input = walk->input,
		.floor = MAX(walk->registers.sp, missing),
		.owner = site->rule == CFI_FRAME_POINTER && !missing ? site : NULL,
	};
	struct chain_start start;
	struct cpu_registers caller;

	if (walk->search_cnt++ == SEARCHES_MAX || !frame_chain_find(&search, &start))
		return false;

	uint64_t depth = start.is_owners ? site->record_depth : 0;

	if (!step_by_record(walk, start.fp, depth, &caller, &missing))
		return false;
	if (!start.is_owners) {
		/* /proc does not show the link register. A leaf's caller made the next record. */
		bool is_leaf = site->rule == CFI_FIXED_SIZE && !site->return_depth;

		walk->registers.sp = start.fp;
		add_frame(walk, is_leaf ? start.callee_pc : 0);
	}
	walk->registers = caller;
	walk->is_sp_exact = RECORD_IS_TOP_OF_FRAME || depth;
	return true;
}

/* A function that has set up no frame of its own still shows its caller's frame pointer. */
static bool is_last(const struct native_walk *walk, const struct cfi_site *site)
{
	uint64_t stop_fp = walk->input->stop_fp;

	if (site->rule == CFI_OUTERMOST)
		return true;
	return stop_fp && walk->registers.fp == stop_fp &&
	       (site->rule == CFI_NONE || site->rule == CFI_FRAME_POINTER);
}

static void walk_frames(struct native_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t stop_fp = walk->input->stop_fp;

	do {
		/* After a call that ends a function, the return address belongs to the next. */
		bool is_return = unwinder->frames.cnt != 0;
		struct cfi_site site = site_at(unwinder, walk->registers.pc - is_return);
		uint64_t missing = 0;

		add_frame(walk, walk->registers.pc);
		if (is_last(walk, &site))
			return;
		if (unwinder->frames.cnt >= FRAMES_MAX ||
		    (!step(walk, &site, &missing) && !resume_at_chain(walk, &site, missing))) {
			/* Generated code with no chain above it is the frame at stop_fp itself. */
			if (stop_fp && (site.module || missing))
				add_frame(walk, 0);
			return;
		}
	} while (!stop_fp || walk->registers.sp <= stop_fp);
}

size_t unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
		    struct native_frame *out, size_t max)
{
	struct native_walk walk = { .unwinder = unwinder,
				    .input = input,
				    .registers = input->registers,
				    .is_sp_exact = true };

	if (!max)
		return 0;
	unwinder->frames.cnt = 0;
	walk_frames(&walk);

	const struct native_frame *frames = unwinder->frames.items;
	size_t cnt = unwinder->frames.cnt;

	memcpy(out, frames, MIN(cnt, max) * sizeof(*out));
	if (cnt <= max || max == 1)
		return MIN(cnt, max);

	size_t inner_cnt = max / 2, outer_cnt = max - inner_cnt - 1;

	out[inner_cnt].pc = 0;
	memcpy(out + inner_cnt + 1, frames + cnt - outer_cnt, outer_cnt * sizeof(*out));
	return max;
}
