/*
 * Finds a chain of frame pointers in copied stack bytes, for when the register is unknown.
 * A frame record is two words: the caller's frame pointer and a return address. The uninitialised
 * locals of live frames are full of records from calls that have returned, and those often still
 * point into the live chain. What gives them away is the call before a return address: it must be
 * able to reach the function whose record that is.
 */
#include "symbols/unwind/cfi.h"

#include "symbols/arch/abi.h"
#include "symbols/arch/decoder.h"
#include "symbols/unwind/stack_copy.h"

#define SEARCH_MAX_SZ (256 * KIB)
#define TAIL_CALLER_MAX_SZ (4 * KIB)
#define FORWARDER_MAX_SZ 256
#define PROLOGUE_MAX_SZ 64
#define KNOWN_JUMP_CNT 61
/* Without a stop_fp or a direct call to confirm it, a shorter chain may be chance. */
#define UNANCHORED_MIN_LENGTH 3

enum link {
	LINK_IMPOSSIBLE,
	LINK_POSSIBLE,
	LINK_CERTAIN,
};

/* The chain that starts at one word of a window. */
struct chain {
	uint16_t length; /* 0: no record here */
	bool anchored; /* it leads to stop_fp */
};

struct known_jump {
	const struct module *module;
	uint64_t from, into; /* the starts of two functions */
	enum link link;
};

struct chain_scan {
	const struct chain_search *search;
	uint64_t floor; /* above the owner's locals */
	struct known_jump jumps[KNOWN_JUMP_CNT]; /* a recursion asks the same again and again */
	struct {
		uint64_t start;
		size_t cnt;
		struct chain *chains;
	} parts[2]; /* of the inner window and of the outer */
};

static bool covers(const struct cfi_site *function, uint64_t address)
{
	return address >= function->function_start && address < function->function_end;
}

/* The call went elsewhere, which may have been a PLT stub or have ended in a jump. */
static enum link link_by_jump(struct cfi *cfi, const struct cfi_site *call,
			      const struct cfi_site *callee)
{
	uint64_t target = call->call_target,
		 end = cfi_site_at(cfi, call->module, target).function_end;
	size_t sz = end > target ? MIN(end - target, TAIL_CALLER_MAX_SZ) : PLT_JUMP_WITHIN_SZ;
	uint8_t bytes[TAIL_CALLER_MAX_SZ];
	struct machine_code code = { bytes, sz, target };

	if (!elf_file_read(call->module->elf, target, bytes, sz))
		return LINK_IMPOSSIBLE;
	if (code_jumps_into(code, callee->function_start, callee->function_end))
		return LINK_CERTAIN;
	if (sz > FORWARDER_MAX_SZ)
		code.sz = PLT_JUMP_WITHIN_SZ;
	return code_jumps_indirectly(code) ? LINK_POSSIBLE : LINK_IMPOSSIBLE;
}

static enum link link_between(struct chain_scan *scan, const struct cfi_site *call,
			      const struct cfi_site *callee)
{
	if (!call->module || !call->call_target || callee->rule == CFI_NONE ||
	    call->module != callee->module)
		return LINK_POSSIBLE;
	if (covers(callee, call->call_target))
		return LINK_CERTAIN;

	uint64_t from = call->call_target, into = callee->function_start;
	struct known_jump *jump = &scan->jumps[(from + into) % KNOWN_JUMP_CNT];

	if (jump->module != call->module || jump->from != from || jump->into != into)
		*jump = (struct known_jump){ call->module, from, into,
					     link_by_jump(scan->search->cfi, call, callee) };
	return jump->link;
}

/* The call that the record at `fp` returns to, if it is a record at all. */
static bool read_call(const struct chain_search *search, uint64_t fp, struct cfi_site *call)
{
	const struct module *module;
	uint64_t pc, address = 0;

	if (!stack_copy_return_address(search->input, fp + FRAME_SLOT(return_address), &pc) ||
	    !modules_known_code(search->modules, pc - 1, &module, &address))
		return false;
	*call = cfi_site_at(search->cfi, module, address);
	return call->ends_call || !call->module;
}

static struct chain *chain_at(const struct chain_scan *scan, uint64_t fp)
{
	for (size_t i = 0; i < ARRAY_SIZE(scan->parts); i++) {
		uint64_t index = (fp - scan->parts[i].start) / WORD_SZ;

		if (index < scan->parts[i].cnt)
			return &scan->parts[i].chains[index];
	}
	return NULL;
}

/* All chains above `fp` are known by now. */
static struct chain measure_chain(struct chain_scan *scan, uint64_t fp, const struct cfi_site *call)
{
	const struct chain_search *search = scan->search;
	const struct chain last = { .length = 1 };
	struct cfi_site next_call;
	uint64_t next_fp;

	if (!stack_copy_word(search->input, fp, &next_fp) ||
	    !stack_copy_may_be_fp(search->input, fp + FRAME_RECORD_SZ, next_fp))
		return last;
	if (next_fp == search->input->stop_fp)
		return (struct chain){ .length = 1, .anchored = true };

	const struct chain *rest = chain_at(scan, next_fp);

	if (!rest || !rest->length || !read_call(search, next_fp, &next_call))
		return last;
	/* A function that keeps no frame pointer passes on its caller's record. */
	if (call->record_depth && link_between(scan, &next_call, call) == LINK_IMPOSSIBLE)
		return last;
	return (struct chain){ (uint16_t)(rest->length + 1), rest->anchored };
}

struct chain_candidate {
	uint64_t fp;
	enum link link; /* to the owner */
	uint16_t length;
};

static void consider(struct chain_scan *scan, uint64_t fp, struct chain_candidate *best)
{
	const struct chain_search *search = scan->search;
	struct chain *chain = chain_at(scan, fp);
	struct cfi_site call;

	if (!chain || !read_call(search, fp, &call))
		return;
	*chain = measure_chain(scan, fp, &call);

	enum link link = search->owner ? link_between(scan, &call, search->owner) : LINK_IMPOSSIBLE;
	bool convinces =
		search->input->stop_fp ? chain->anchored : chain->length >= UNANCHORED_MIN_LENGTH;

	/* An indirect call says nothing, but the record lies just where the prologue put it. */
	if (link == LINK_POSSIBLE && call.module && fp - scan->floor <= SAVED_REGISTERS_MAX_SZ)
		link = LINK_CERTAIN;
	if (link != LINK_CERTAIN && !convinces)
		return;
	if (link != best->link ? link > best->link : chain->length >= best->length)
		*best = (struct chain_candidate){ fp, link, chain->length };
}

/* What the prologue reserves: all records in there are stale. 0 if none is seen. */
static uint64_t locals_sz(const struct cfi_site *site)
{
	uint8_t bytes[PROLOGUE_MAX_SZ];
	struct machine_code code = { bytes,
				     MIN(site->address - site->function_start, sizeof(bytes)),
				     site->function_start };

	return elf_file_read(site->module->elf, code.address, bytes, code.sz) ? code_locals_sz(code)
									      : 0;
}

static void plan_part(struct chain_scan *scan, size_t index, const struct stack_window *window)
{
	uint64_t start = roundup(MAX(scan->floor, window->address), WORD_SZ);
	uint64_t end = window->address + window->sz, stop_fp = scan->search->input->stop_fp;

	if (stop_fp)
		end = MIN(end, stop_fp);
	scan->parts[index].start = start;
	scan->parts[index].cnt = end > start ? MIN(end - start, SEARCH_MAX_SZ) / WORD_SZ : 0;
	scan->parts[index].chains = must_calloc(scan->parts[index].cnt, sizeof(struct chain));
}

/* A direct call shows which function made the record that returns to it. */
static uint64_t callee_pc_of(const struct chain_search *search, uint64_t fp)
{
	struct cfi_site call;
	uint64_t pc;

	if (!read_call(search, fp, &call) || !call.call_target ||
	    cfi_site_at(search->cfi, call.module, call.call_target).function_start !=
		    call.call_target ||
	    !stack_copy_return_address(search->input, fp + FRAME_SLOT(return_address), &pc))
		return 0;
	/* Like a return address, it is one past the byte that stands for it. */
	return pc - call.address + call.call_target;
}

bool frame_chain_find(const struct chain_search *search, struct chain_start *out)
{
	const struct unwind_input *input = search->input;
	struct chain_scan scan = { .search = search };
	struct chain_candidate best = { 0 };

	scan.floor = search->floor + (search->owner ? locals_sz(search->owner) : 0);
	plan_part(&scan, 0, &input->inner);
	plan_part(&scan, 1, &input->outer);
	for (size_t part = ARRAY_SIZE(scan.parts); part--;)
		for (size_t i = scan.parts[part].cnt; i--;)
			consider(&scan, scan.parts[part].start + i * WORD_SZ, &best);
	for (size_t part = 0; part < ARRAY_SIZE(scan.parts); part++)
		free(scan.parts[part].chains);

	bool saw_all_below = stack_window_holds(&input->inner, best.fp, WORD_SZ);

	out->fp = best.fp;
	out->callee_pc = callee_pc_of(search, best.fp);
	out->is_owners = best.link == LINK_CERTAIN || (best.link == LINK_POSSIBLE && saw_all_below);
	return best.length != 0;
}
