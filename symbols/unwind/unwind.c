#include "symbols/unwind/unwind.h"

#include "symbols/arch/abi.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/stack_copy.h"

#define FRAMES_MAX 16384
/* Each of these scans both stack windows. */
#define SEARCHES_MAX 8

struct unwinder {
	struct modules *modules;
	struct cfi *cfi;
	ARRAY_OF(struct native_frame) frames;
};

struct native_walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	struct cpu_registers registers;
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

static bool step_by_record(const struct native_walk *walk, uint64_t fp,
			   struct cpu_registers *caller, uint64_t *missing)
{
	uint64_t caller_fp, pc;

	if (!stack_copy_may_be_fp(walk->input, walk->registers.sp, fp))
		return false;
	if (!stack_copy_word(walk->input, fp, &caller_fp) ||
	    !stack_copy_word(walk->input, fp + FRAME_SLOT(return_address), &pc)) {
		*missing = fp;
		return false;
	}
	*caller = (struct cpu_registers){ .pc = pc, .sp = fp + FRAME_RECORD_SZ, .fp = caller_fp };
	return true;
}

static bool step_by_size(const struct native_walk *walk, const struct cfi_site *site,
			 struct cpu_registers *caller, uint64_t *missing)
{
	uint64_t sp = walk->registers.sp + site->frame_sz, fp = walk->registers.fp, pc;

	if (!stack_copy_word(walk->input, sp - RETURN_ADDRESS_DEPTH, &pc)) {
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

	if (caller->sp <= walk->registers.sp || !caller->pc ||
	    stack_window_holds(&walk->input->inner, caller->pc, 1))
		return false;
	return modules_at(walk->unwinder->modules, caller->pc - 1, &address) ||
	       modules_known_code(walk->unwinder->modules, caller->pc - 1, &module, &address) ||
	       stack_copy_may_be_fp(walk->input, caller->sp, caller->fp);
}

/* On failure `*missing` may be set to a stack address that was needed but not copied. */
static bool step(struct native_walk *walk, const struct cfi_site *site, uint64_t *missing)
{
	struct cpu_registers caller = walk->registers;
	bool done;

	if (site->rule == CFI_FIXED_SIZE)
		done = step_by_size(walk, site, &caller, missing);
	else if (site->rule == CFI_COMPLEX)
		done = cfi_step(walk->unwinder->cfi, site, walk->input, &caller, missing);
	else
		done = step_by_record(walk, walk->registers.fp, &caller, missing);
	if (!done || !is_believable(walk, &caller))
		return false;
	walk->registers = caller;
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

	if (walk->search_cnt++ == SEARCHES_MAX || !frame_chain_find(&search, &start) ||
	    !step_by_record(walk, start.fp, &caller, &missing))
		return false;
	if (!start.is_owners) {
		walk->registers.sp = start.fp;
		add_frame(walk, 0);
	}
	walk->registers = caller;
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
				    .registers = input->registers };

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
