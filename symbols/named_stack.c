#include "symbols/named_stack.h"

#include "core/text.h"
#include "symbols/arch/abi.h"

#define UNWOUND_MAX 48
/* How far above the stack pointer a frameless builtin may have its return address. */
#define RETURN_SLOT_MAX 4
/* The instructions with which generated code calls a C function directly. */
#define FAST_CALL_MAX_SZ 64

/* A timer's interrupt with our hook has about seven. */
#define INTERRUPT_FRAMES_MAX 10

struct builder {
	const struct stack_tools *tools;
	const struct capture *capture;
	struct named_stack *out;
};

uint64_t capture_word(const struct capture *capture, const struct raw_window *window,
		      uint64_t address)
{
	uint64_t word = 0, at = address - window->address;

	if (at < window->sz && at + sizeof(word) <= window->sz)
		memcpy(&word, capture->payload + window->offset + at, sizeof(word));
	return word;
}

static void append(struct builder *builder, const struct frame *frame, size_t raw_index)
{
	struct named_stack *out = builder->out;

	/* Inlining can overfill a stack. Its outer end matters more than its middle. */
	if (out->cnt == NAMED_STACK_MAX) {
		size_t half = NAMED_STACK_MAX / 2, kept = NAMED_STACK_MAX / 4;

		out->frames[half] = frame_gap();
		memmove(out->frames + half + 1, out->frames + out->cnt - kept,
			kept * sizeof(const struct frame *));
		memmove(out->raw_indexes + half + 1, out->raw_indexes + out->cnt - kept, kept);
		out->cnt = half + 1 + kept;
	}
	out->raw_indexes[out->cnt] = (uint8_t)raw_index;
	out->frames[out->cnt++] = frame;
}

static bool append_generated(struct builder *builder, const struct v8_frame *frame,
			     size_t raw_index)
{
	const struct frame *frames[V8_INLINE_MAX];
	size_t cnt = namer_generated(builder->tools->namer, builder->tools->reader, frame, frames);

	for (size_t i = 0; i < cnt; i++)
		append(builder, frames[i], raw_index);
	return cnt > 0;
}

static void append_address(struct builder *builder, uint64_t pc, bool is_return_address)
{
	const struct frame *native = namer_native(builder->tools->namer, pc, is_return_address);
	/* Where V8's frames were read, what remains is a stub or a wrapper. */
	enum frame_kind unnamed = builder->capture->js_entry_fp ? FRAME_NATIVE : FRAME_JS;

	if (native)
		append(builder, native, RAW_INDEX_NONE);
	else if (!append_generated(builder, &(struct v8_frame){ NULL, pc, is_return_address },
				   RAW_INDEX_NONE))
		append(builder, frame_unnamed(unnamed), RAW_INDEX_NONE);
}

/* 0 if no frame has such a name. */
static size_t frame_after_named_entry(const struct builder *builder)
{
	static const char *const entries[] = { KERNEL_INTERRUPT_ENTRIES NULL };
	const struct capture *capture = builder->capture;

	for (const char *const *entry = entries; *entry; entry++)
		for (size_t i = 0; i < capture->kernel_cnt; i++)
			if (text_equals(
				    namer_kernel(builder->tools->namer, capture->kernel_pcs[i] - 1)
					    ->name,
				    *entry))
				return i + 1;
	return 0;
}

/* Names are the last resort, since the first costs a BPF program or the kernel's symbols. */
static size_t first_interrupted_frame(const struct builder *builder)
{
	const struct capture *capture = builder->capture;
	size_t at = 0;

	if (!capture->interrupt_pc)
		return 0;
	while (at < capture->kernel_cnt && capture->kernel_pcs[at] != capture->interrupt_pc)
		at++;
	/* If every tick so far came in a page fault, that one's entry passes for the timer's. */
	if (at < MIN(capture->kernel_cnt, INTERRUPT_FRAMES_MAX))
		return at + 1;
	return frame_after_named_entry(builder) ?: MIN(at + 1, capture->kernel_cnt);
}

static void append_kernel(struct builder *builder)
{
	size_t first = first_interrupted_frame(builder);

	for (size_t i = first; i < builder->capture->kernel_cnt; i++) {
		const struct frame *frame = namer_kernel(
			builder->tools->namer, builder->capture->kernel_pcs[i] - (i > first));

		/* What lies within the scheduler is our own hook. */
		if (text_equals(frame->name, "__schedule"))
			builder->out->cnt = 0;
		else
			append(builder, frame, RAW_INDEX_NONE);
	}
}

static bool is_generated(const struct builder *builder, uint64_t pc)
{
	uint64_t address;

	return pc && !modules_at(builder->tools->modules, pc, &address);
}

static void append_js(struct builder *builder, size_t index, uint64_t pc, bool is_return_address)
{
	const struct js_frame_ids *ids = &builder->capture->frames[index].ids;
	struct v8_frame frame = { ids, is_generated(builder, pc) ? pc : 0, is_return_address };

	if (!append_generated(builder, &frame, index))
		append(builder, frame_unnamed(FRAME_JS), index);
}

static void append_raw(struct builder *builder, size_t index)
{
	const struct raw_frame *raw = &builder->capture->frames[index];
	uint64_t pc = without_signature(raw->pc);

	if (raw->kind == RAW_GAP) {
		append(builder, frame_gap(), RAW_INDEX_NONE);
		return;
	}
	/* A builtin's own symbol says more than its name in JavaScript. */
	if (pc && (raw->kind == RAW_NATIVE || raw->ids.script_id < 0))
		append_address(builder, pc, true);
	if (raw->kind == RAW_JS)
		append_js(builder, index, pc, true);
}

static bool returns_into_top_frame(const struct builder *builder, uint64_t word)
{
	const struct module *module = NULL;
	uint64_t address;

	return modules_known_code(builder->tools->modules, word, &module, &address) && !module &&
	       v8_reader_code_belongs_to(builder->tools->reader, word,
					 &builder->capture->frames[0].ids);
}

/* The top frame's return address, where the code that runs has no frame of its own (yet). */
static uint64_t find_return_into_top_frame(const struct builder *builder)
{
	const struct capture *capture = builder->capture;

	if (HAS_LINK_REGISTER) {
		uint64_t link = without_signature(LINK_REGISTER_OF(&capture->registers));

		return returns_into_top_frame(builder, link) ? link : 0;
	}
	for (uint64_t slot = 0; slot < RETURN_SLOT_MAX; slot++) {
		uint64_t word = capture_word(capture, &capture->inner,
					     capture->registers.sp + slot * sizeof(word));

		if (returns_into_top_frame(builder, word))
			return word;
	}
	return 0;
}

/* Its function has been pushed, and it is neither interpreted nor a builtin's. */
static bool is_whole_compiled_frame(const struct capture *capture, const struct raw_frame *top)
{
	return top->fp + FRAME_SLOT(function) >= capture->registers.sp && top->ids.script_id >= 0 &&
	       top->ids.bytecode_offset < 0;
}

/* For a thread that was running generated code or a builtin. */
static void append_top_frame(struct builder *builder)
{
	const struct raw_frame *top = &builder->capture->frames[0];
	struct v8_reader *reader = builder->tools->reader;
	bool generated = is_generated(builder, top->pc);

	if (top->kind != RAW_JS || !reader) {
		append_address(builder, top->pc, false);
		return;
	}
	if (generated && v8_reader_code_belongs_to(reader, top->pc, &top->ids)) {
		append_js(builder, 0, top->pc, false);
		return;
	}

	uint64_t return_address = find_return_into_top_frame(builder);

	if (!generated) {
		append_address(builder, top->pc, false);
	} else if (!return_address && is_whole_compiled_frame(builder->capture, top)) {
		/* It has called nothing, so its code has gone, and another's may lie there now. */
		append_js(builder, 0, 0, false);
		return;
	} else if (!append_generated(builder, &(struct v8_frame){ NULL, top->pc, false }, 0)) {
		append_js(builder, 0, top->pc, false);
		return;
	} else if (!return_address && top->ids.bytecode_offset < 0) {
		return; /* a frame still being built holds what an earlier call left there */
	}
	append_js(builder, 0, return_address, true);
}

static struct stack_window window_of(const struct capture *capture, const struct raw_window *window)
{
	return (struct stack_window){ window->address, capture->payload + window->offset,
				      window->sz };
}

/* The walk has that frame too. Older V8 notes a pc in its calling sequence, not the one after. */
static bool is_fast_caller(const struct capture *capture, uint64_t pc, bool is_outermost)
{
	uint64_t noted = capture->anchor_fp ? capture->frames[0].pc : 0;

	return pc == noted || (is_outermost && MAX(pc, noted) - MIN(pc, noted) <= FAST_CALL_MAX_SZ);
}

/* Returns the index of the first walked frame that lies beyond the unwound ones. */
static size_t append_unwound(struct builder *builder)
{
	const struct capture *capture = builder->capture;
	struct unwind_input input = { capture->registers, window_of(capture, &capture->inner),
				      window_of(capture, &capture->outer), capture->anchor_fp };
	struct native_frame frames[UNWOUND_MAX];
	size_t cnt = unwinder_run(builder->tools->unwinder, &input, frames, ARRAY_SIZE(frames));
	size_t next = 1;

	for (size_t i = 0; i < cnt; i++) {
		if (!frames[i].pc)
			append(builder, frame_gap(), RAW_INDEX_NONE);
		else if (!is_fast_caller(capture, frames[i].pc, i + 1 == cnt))
			append_address(builder, frames[i].pc, i > 0);
	}
	if (capture->anchor_fp)
		return 0;
	while (cnt && next < capture->frame_cnt &&
	       capture->frames[next - 1].fp + FRAME_RECORD_SZ <= frames[cnt - 1].sp)
		next++;
	return next;
}

/* A module does not know its file, but the script that calls into it nearly always ships it. */
static void adopt_wasm_frames(struct builder *builder)
{
	struct named_stack *out = builder->out;
	const struct frame *caller = NULL;

	for (size_t i = out->cnt; i--;) {
		const struct frame *frame = out->frames[i];

		if (frame->kind == FRAME_JS && frame->url)
			caller = frame;
		else if (caller && text_equals(frame->generated_url, WASM_URL))
			out->frames[i] = namer_called_wasm(builder->tools->namer, frame, caller);
	}
}

void named_stack_build(const struct stack_tools *tools, const struct capture *capture,
		       struct named_stack *out)
{
	struct builder builder = { tools, capture, out };
	size_t next = 1;

	out->cnt = 0;
	append_kernel(&builder);
	if (capture->reached_entry && !capture->anchor_fp)
		append_top_frame(&builder);
	else
		next = append_unwound(&builder);
	for (; next < capture->frame_cnt; next++)
		append_raw(&builder, next);
	if (capture->js_entry_fp && !capture->reached_entry)
		append(&builder, frame_gap(), RAW_INDEX_NONE);
	adopt_wasm_frames(&builder);
}
