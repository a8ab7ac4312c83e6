/* Shortens a stack to how the loop reached the culprit, and what the culprit called. */
#include "userspace/report/text/sections.h"

#include "core/text.h"
#include "userspace/report/terminal.h"
#include "userspace/report/view.h"

#define NAME_COLUMNS_MAX 48
#define OWNERS_MAX 3
/* A longer path keeps this many steps from each end. */
#define OUTER_STEPS 2
#define INNER_STEPS 5

/* One frame with its direct recursion, or a folded run of frames outside the application. */
struct step {
	const struct frame *frame; /* NULL for a run */
	size_t repeat_cnt;
	const char *owners[OWNERS_MAX];
	size_t owner_cnt;
	bool more_owners;
};

typedef ARRAY_OF(struct step) step_list;

/* Parts of the names of the frames that only carry a call from JavaScript into native code. */
static const char *const native_plumbing[] = {
	"Builtins_CEntry",	   "Builtins_CallApi",	   "Builtins_Call",
	"Builtins_Construct",	   "Builtins_AdaptorWith", "Builtins_JS",
	"Builtins_Interpreter",	   "Builtins_Baseline",	   "Handler",
	"HandleApiCall",	   "HandleApiConstruct",   "FunctionCallbackArguments",
	"FunctionCallbackWrapper",
};

static bool is_informative_native(const struct frame *frame)
{
	if (frame->kind != FRAME_NATIVE || frame->origin == ORIGIN_UNKNOWN ||
	    frame->origin == ORIGIN_GAP || !frame->name[0])
		return false;
	for (size_t i = 0; frame->origin == ORIGIN_RUNTIME && i < ARRAY_SIZE(native_plumbing); i++)
		if (strstr(frame->name, native_plumbing[i]))
			return false;
	return true;
}

/* What the innermost JavaScript called; with no JavaScript, what was running. */
static const struct frame *find_native_call(const struct stack *stack)
{
	const struct frame *innermost = NULL, *outermost = NULL;

	for (size_t i = 0; i < stack->cnt; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind == FRAME_JS)
			return outermost;
		if (is_informative_native(frame)) {
			outermost = frame;
			innermost = innermost ?: frame;
		}
	}
	return innermost;
}

static const char *owner_of(const struct frame *frame)
{
	if (frame->origin == ORIGIN_PACKAGE && !frame->package)
		return text_equals(frame->generated_url, WASM_URL) ? "WebAssembly"
								   : "evaluated code";
	if (frame->origin == ORIGIN_PACKAGE)
		return frame->package;
	return frame->origin == ORIGIN_UNKNOWN ? "unnamed" : "node";
}

static struct step *last_step(const step_list *steps)
{
	return steps->cnt ? &steps->items[steps->cnt - 1] : NULL;
}

static void fold(step_list *steps, const struct frame *frame)
{
	struct step *run = last_step(steps);
	const char *owner = owner_of(frame);

	if (!run || run->frame)
		run = array_push(steps);
	for (size_t i = 0; i < run->owner_cnt; i++)
		if (text_equals(run->owners[i], owner))
			return;
	if (run->owner_cnt < OWNERS_MAX)
		run->owners[run->owner_cnt++] = owner;
	else
		run->more_owners = true;
}

static void show(step_list *steps, const struct frame *frame)
{
	struct step *step = last_step(steps);

	if (!step || !step->frame || !frame_same_function(step->frame, frame))
		step = array_push(steps);
	step->frame = frame;
	step->repeat_cnt++;
}

static bool is_culprit(const struct blame *blame, const struct frame *frame)
{
	return blame->culprit && frame_same_function(blame->culprit, frame);
}

static bool is_own(const struct blame *blame, const struct frame *frame)
{
	return frame->kind == FRAME_JS && (frame->origin == ORIGIN_APP || is_culprit(blame, frame));
}

/* The index of the function that the innermost of the application's frames called, if any. */
static size_t find_callee(const struct blame *blame)
{
	size_t callee = SIZE_MAX;

	for (size_t i = 0; i < blame->stack.cnt; i++) {
		const struct frame *frame = blame->stack.frames[i];

		if (is_own(blame, frame))
			return callee;
		if (frame->kind == FRAME_JS && frame->origin != ORIGIN_UNKNOWN)
			callee = i;
	}
	return SIZE_MAX;
}

static step_list find_steps(const struct blame *blame)
{
	const struct frame *native = find_native_call(&blame->stack);
	size_t callee = find_callee(blame), innermost_js = 0;
	const char *callee_owner = NULL;
	step_list steps = { 0 };

	while (innermost_js < blame->stack.cnt &&
	       blame->stack.frames[innermost_js]->kind != FRAME_JS)
		innermost_js++;
	for (size_t i = blame->stack.cnt; i-- > innermost_js;) {
		const struct frame *frame = blame->stack.frames[i];

		if (frame->origin == ORIGIN_GAP && steps.cnt)
			show(&steps, frame);
		if (frame->kind != FRAME_JS)
			continue;
		if (i == callee || is_own(blame, frame))
			show(&steps, frame);
		else if (frame->origin != ORIGIN_BUILTIN &&
			 !text_equals(owner_of(frame), callee_owner))
			fold(&steps, frame);
		if (i == callee)
			callee_owner = owner_of(frame);
	}
	if (native)
		show(&steps, native);
	return steps;
}

static void put_run(struct page *page, const struct step *run)
{
	for (size_t i = 0; i < run->owner_cnt; i++) {
		page_words(page, INK_FAINT, "%s", i ? ", " : "[");
		page_clipped(page, INK_FAINT, run->owners[i], NAME_COLUMNS_MAX);
	}
	page_words(page, INK_FAINT, "%s]", run->more_owners ? ", …" : "");
}

static void put_place(struct page *page, const struct frame *frame)
{
	uint32_t line = view_position(frame).line;
	const char *place = frame->package;

	if (frame->origin == ORIGIN_APP && frame->url)
		place = text_basename(frame->url);
	else if (frame->origin == ORIGIN_RUNTIME && frame->kind == FRAME_JS)
		place = frame->url;
	if (!place || !place[0])
		return;
	page_words(page, INK_FAINT, " (");
	page_clipped(page, INK_FAINT, place, NAME_COLUMNS_MAX);
	if (frame->origin == ORIGIN_APP && line)
		page_unit(page, INK_FAINT, ":%u", line);
	page_unit(page, INK_FAINT, ")");
}

static void put_step(struct page *page, const struct blame *blame, const struct step *step)
{
	static const char v8_prefix[] = "v8::internal::";
	const char *name;

	if (!step->frame) {
		put_run(page, step);
		return;
	}
	name = step->frame->origin == ORIGIN_GAP ? "…" : view_function_name(step->frame);
	if (step->frame->kind == FRAME_NATIVE && text_starts_with(name, v8_prefix))
		name += strlen(v8_prefix);
	page_own_words(page, is_culprit(blame, step->frame) ? INK_STRONG : INK_PLAIN,
		       terminal_clip(name, NAME_COLUMNS_MAX));
	if (step->repeat_cnt > 1)
		page_words(page, INK_PLAIN, " ×%zu", step->repeat_cnt);
	if (!is_culprit(blame, step->frame))
		put_place(page, step->frame);
}

static void put_steps(struct page *page, const char *label, const struct blame *blame,
		      const step_list *steps)
{
	bool shorten = steps->cnt > OUTER_STEPS + 1 + INNER_STEPS;

	text_begin_row(page, label);
	page_mark_as(page, MARKDOWN_CODE);
	for (size_t i = 0; i < steps->cnt; i++) {
		bool left_out = shorten && i >= OUTER_STEPS && i < steps->cnt - INNER_STEPS;

		if (left_out && i > OUTER_STEPS)
			continue;
		if (i)
			page_words(page, INK_FAINT, " > ");
		if (left_out)
			page_words(page, INK_FAINT, "…");
		else
			put_step(page, blame, &steps->items[i]);
	}
	page_end(page);
}

/* Leaves out a path that would only repeat the culprit's name. */
static void put_path(struct page *page, const char *label, const struct blame *blame)
{
	step_list steps = find_steps(blame);
	bool says_more = false;

	array_for_each(step, &steps)
		says_more |=
			!step->frame || step->repeat_cnt > 1 || !is_culprit(blame, step->frame);
	if (says_more)
		put_steps(page, label, blame, &steps);
	array_free(&steps);
}

void text_path_row(struct page *page, const struct blame *blame)
{
	/* No one path is typical of a flat profile, unless it leads to the culprit. */
	if (blame->culprit || !blame->evidence.numbers[EVIDENCE_FLAT_FUNCTIONS])
		put_path(page, "Path", blame);
}

void text_async_rows(struct page *page, const struct blame *blame)
{
	struct stack chain = blame->async_stack;
	struct blame part = { .culprit = blame->culprit, .stack = { chain.frames, 0 } };

	while (part.stack.cnt < chain.cnt && !chain.frames[part.stack.cnt]->began_work)
		part.stack.cnt++;
	put_path(page, "Await", &part);
	if (part.stack.cnt == chain.cnt)
		return;
	part.stack = (struct stack){ chain.frames + part.stack.cnt, chain.cnt - part.stack.cnt };
	put_path(page, "Begun", &part);
}
