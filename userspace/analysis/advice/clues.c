/*
 * Measures the clues of all rows against the stacks of a stall, once it has been judged. Nothing
 * here runs for a sample. What a frame or a line fits is remembered by its contents, so a stall
 * like an earlier one costs no matching, and the answers hold for any catalog.
 */
#include <ctype.h>
#include <stdio.h>

#include "core/fingerprint.h"
#include "core/text.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/advice/pattern.h"
#include "userspace/analysis/stalls/tally.h"

#define REMEMBERED_CNT 1024
/* A stack with less of the time than this may stand for others that were dropped. */
#define LIGHT_PERCENT 1
/* An account that has dropped any keeps more than this. */
#define MANY_STACKS 100
#define HOT_LINE_PERCENT 25
#define CALLED_PERCENT 50
/* A callback that starts this few lines below a call is written within that call. */
#define CALLBACK_LINES_MAX 2
#define SOURCE_LINE_SZ 512

/* The application calls through these without meaning to. */
#define COMPILER_HELPERS "tslib,@babel/runtime,@swc/helpers,regenerator-runtime"
#define WRAPPERS APM_AGENTS("") ",shimmer"

enum clue_part {
	FITS_IN = 1,
	FITS_CALLING = 2,
	FITS_SELF = 4,
	FITS_RUNNING = 8,
	FITS_NOT_IN = 16,
	FITS_LINE = 32,
	FITS_NOT_LINE = 64,
};

struct fitted_clue {
	uint16_t number;
	uint8_t parts;
};

struct remembered_fits {
	uint64_t fingerprint;
	ARRAY_OF(struct fitted_clue) clues;
};

/* By a clue's number; `clue` is NULL where the row has none. */
struct clue_count {
	const struct clue *clue;
	uint8_t parts; /* that the present stack fits */
	uint64_t ns;
};

typedef ARRAY_OF(struct clue_count) clue_counts;

static uint64_t mix_text(uint64_t fingerprint, const char *text)
{
	return fingerprint_bytes(fingerprint + 1, text ?: "", text ? strlen(text) : 0);
}

static unsigned int parts_of_frame(const struct clue *clue, const void *frame)
{
	const char *patterns[] = { clue->in, clue->calling, clue->self, clue->running,
				   clue->not_in };
	unsigned int parts = 0;

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (patterns[i] && pattern_fits_frame(patterns[i], frame))
			parts |= FITS_IN << i;
	return parts;
}

static unsigned int parts_of_line(const struct clue *clue, const void *line)
{
	return (clue->line && pattern_fits_text(clue->line, line) ? FITS_LINE : 0) |
	       (clue->not_line && pattern_fits_text(clue->not_line, line) ? FITS_NOT_LINE : 0);
}

/* Valid until the next call. */
static const struct remembered_fits *
fits_of(const clue_counts *counts, uint64_t fingerprint, const void *subject,
	unsigned int (*parts_of)(const struct clue *clue, const void *subject))
{
	static struct remembered_fits remembered[REMEMBERED_CNT];
	struct remembered_fits *fits = &remembered[(fingerprint >> 32) % REMEMBERED_CNT];

	if (fits->fingerprint == fingerprint)
		return fits;
	fits->fingerprint = fingerprint;
	fits->clues.cnt = 0;
	for (size_t number = 0; number < counts->cnt; number++) {
		const struct clue *clue = counts->items[number].clue;
		unsigned int parts = clue ? parts_of(clue, subject) : 0;

		if (parts)
			*array_push(&fits->clues) = (struct fitted_clue){ number, parts };
	}
	return fits;
}

static const struct remembered_fits *fits_of_frame(const clue_counts *counts,
						   const struct frame *frame)
{
	const char *texts[] = { frame->name, frame->url, frame->generated_url, frame->source_text };
	uint64_t fingerprint = frame->kind << 8 | frame->origin << 1 | !frame->package;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		fingerprint = mix_text(fingerprint, texts[i]);
	return fits_of(counts, fingerprint, frame, parts_of_frame);
}

static bool is_script(const struct frame *frame)
{
	return frame->kind == FRAME_JS && frame->origin != ORIGIN_BUILTIN;
}

/* The innermost frame of the application or a package from `index` on; else the stack's size. */
static size_t next_users_frame(struct stack stack, size_t index)
{
	while (index < stack.cnt &&
	       !(is_script(stack.frames[index]) && stack.frames[index]->origin != ORIGIN_RUNTIME))
		index++;
	return index;
}

static void note_frames(clue_counts *counts, struct stack stack)
{
	size_t users = next_users_frame(stack, 0);
	bool passed_app = false, passed_script = false;

	for (size_t i = 0; i < stack.cnt; i++) {
		const struct frame *frame = stack.frames[i];
		unsigned int possible = FITS_CALLING | FITS_NOT_IN | (i <= users ? FITS_SELF : 0) |
					(is_script(frame) && !passed_script ? FITS_RUNNING : 0);

		passed_script |= is_script(frame);
		if (frame->origin == ORIGIN_APP) {
			passed_app = true;
			continue;
		}

		const struct remembered_fits *fits = fits_of_frame(counts, frame);

		array_for_each(fitted, &fits->clues) {
			struct clue_count *count = &counts->items[fitted->number];
			bool encloses = (!passed_app || count->clue->with_callbacks) &&
					(!count->clue->calling || (count->parts & FITS_CALLING));

			count->parts |= fitted->parts & (possible | (encloses ? FITS_IN : 0));
		}
	}
}

static bool is_written_in_call(const struct frame *callback, const struct frame *caller)
{
	return caller->source_text && caller->url == callback->url &&
	       caller->at.line != callback->at.line && !frame_same_function(callback, caller) &&
	       text_equals(callback->name, "(anonymous)") &&
	       callback->defined_at.line - caller->at.line <= CALLBACK_LINES_MAX;
}

static void note_line(clue_counts *counts, struct stack stack, size_t users)
{
	const struct frame *frame = stack.frames[users];
	size_t caller = next_users_frame(stack, users + 1);
	bool is_callback = caller < stack.cnt && is_written_in_call(frame, stack.frames[caller]);
	char line[SOURCE_LINE_SZ];

	if (!frame->source_text)
		return;
	snprintf(line, sizeof(line), "%s%s%s", is_callback ? stack.frames[caller]->source_text : "",
		 is_callback ? " " : "", frame->source_text);

	const struct remembered_fits *fits =
		fits_of(counts, mix_text(UINT32_MAX, line), line, parts_of_line);

	array_for_each(fitted, &fits->clues)
		counts->items[fitted->number].parts |= fitted->parts;
}

static bool is_met(const struct clue *clue, unsigned int parts, size_t recursion)
{
	unsigned int needed = (clue->in ? FITS_IN : 0) | (clue->calling ? FITS_CALLING : 0) |
			      (clue->self ? FITS_SELF : 0) | (clue->running ? FITS_RUNNING : 0) |
			      (clue->line ? FITS_LINE : 0);

	return parts == needed && recursion >= clue->recursion;
}

static void count_stack(clue_counts *counts, struct stack stack, uint64_t ns)
{
	size_t users = next_users_frame(stack, 0), recursion = 0;

	note_frames(counts, stack);
	if (users < stack.cnt && stack.frames[users]->origin != ORIGIN_UNKNOWN) {
		note_line(counts, stack, users);
		for (size_t i = users; i < stack.cnt; i++)
			recursion += frame_same_function(stack.frames[i], stack.frames[users]);
	}
	array_for_each(count, counts) {
		if (count->clue && is_met(count->clue, count->parts, recursion))
			count->ns += ns;
		count->parts = 0;
	}
}

/* With no room left, the lightest gives way. */
static void keep_clue(struct clues *clues, unsigned int number, uint64_t ns)
{
	size_t lightest = 0;

	for (size_t i = 0; i < CLUES_KEPT_MAX; i++) {
		if (clues->seen[i].ns && clues->seen[i].number == number) {
			clues->seen[i].ns += ns;
			return;
		}
		if (clues->seen[i].ns < clues->seen[lightest].ns)
			lightest = i;
	}
	if (ns > clues->seen[lightest].ns) {
		clues->seen[lightest].number = number;
		clues->seen[lightest].ns = ns;
	}
}

void clues_add(struct clues *sum, const struct clues *more)
{
	sum->total_ns += more->total_ns;
	for (size_t i = 0; i < CLUES_KEPT_MAX; i++)
		keep_clue(sum, more->seen[i].number, more->seen[i].ns);
}

static bool is_helper(const struct frame *frame)
{
	return pattern_fits_name(COMPILER_HELPERS, frame->package);
}

/* Whether `frame` is nearer to what the application meant to call than `inner`, which may be NULL.
 */
static bool is_better_called(const struct frame *frame, const struct frame *inner)
{
	if (!frame->package)
		return is_script(frame) && frame->origin == ORIGIN_RUNTIME &&
		       !(inner && inner->package);
	if (inner && frame->package == inner->package)
		return true;
	return !is_helper(frame) && !(inner && pattern_fits_name(WRAPPERS, frame->package));
}

/* Goes outwards up to the application's frame, and returns that; NULL if there is none. */
static const struct frame *find_called(struct stack stack, const struct frame **called)
{
	for (size_t i = 0; i < stack.cnt; i++) {
		if (stack.frames[i]->origin == ORIGIN_APP)
			return stack.frames[i];
		if (is_better_called(stack.frames[i], *called))
			*called = stack.frames[i];
	}
	return NULL;
}

/*
 * Within its package a function may have any name, such as `ret` for a template. That is the public
 * one only if the caller's line has it too. NULL if it does not.
 */
static const char *public_name(const struct frame *called, const struct frame *caller)
{
	const char *dot = strrchr(called->name, '.'), *name = dot ? dot + 1 : called->name;
	const char *line = caller->source_text;

	if (!called->package || !line)
		return called->name[0] == '(' ? NULL : called->name;
	for (const char *at = line; *name && (at = strstr(at, name)); at++)
		if ((at == line || !isalnum((unsigned char)at[-1])) &&
		    !isalnum((unsigned char)at[strlen(name)]))
			return name;
	return NULL;
}

static void vote_for_called(struct weight_tally *packages, struct weight_tally *functions,
			    struct stack stack, struct stack async_stack, uint64_t ns)
{
	const struct frame *called = NULL;
	const struct frame *caller =
		find_called(stack, &called) ?: find_called(async_stack, &called);
	const char *name = called && caller ? public_name(called, caller) : NULL;

	if (called && called->package)
		tally_add(packages, called->package, strlen(called->package) + 1, ns, SIZE_MAX);
	if (name)
		tally_add(functions, name, strlen(name) + 1, ns, SIZE_MAX);
}

/* NULL unless it has that much of the time. */
static const void *leading_key(const struct weight_tally *tally, uint64_t total_ns, double percent)
{
	const struct tally_entry *heaviest = tally_heaviest(tally);

	return heaviest && percent_of(heaviest->weight, total_ns) >= percent ? heaviest->key : NULL;
}

/* An account drops its lightest stacks. Those that it kept make up for them. */
static double scale_of_light_stacks(const struct weighed_stack *stacks, size_t cnt,
				    uint64_t total_ns)
{
	uint64_t light_ns = 0, heavy_ns = 0;

	for (size_t i = 0; i < cnt; i++)
		*(percent_of(stacks[i].ns, total_ns) < LIGHT_PERCENT ? &light_ns : &heavy_ns) +=
			stacks[i].ns;
	return light_ns ? (double)saturating_sub(total_ns, heavy_ns) / (double)light_ns : 1;
}

static clue_counts list_clues(void)
{
	size_t cnt = 0;

	while (advice_row_at(cnt / ROW_CLUES_MAX))
		cnt += ROW_CLUES_MAX;

	clue_counts counts = { must_calloc(cnt, sizeof(struct clue_count)), cnt, cnt };

	for (size_t number = 0; number < cnt; number++) {
		const struct clue *clue =
			&advice_row_at(number / ROW_CLUES_MAX)->clues[number % ROW_CLUES_MAX];

		counts.items[number].clue = clue->percent ? clue : NULL;
	}
	return counts;
}

void advice_weigh(const struct weighed_stack *stacks, size_t cnt, uint64_t total_ns,
		  struct blame *blame)
{
	double scale = cnt < MANY_STACKS ? 1 : scale_of_light_stacks(stacks, cnt, total_ns);
	struct weight_tally packages = { 0 }, functions = { 0 }, lines = { 0 };
	struct clues *clues = &blame->evidence.clues;
	clue_counts counts = list_clues();

	for (const struct weighed_stack *one = stacks; one < stacks + cnt; one++) {
		bool is_light = percent_of(one->ns, total_ns) < LIGHT_PERCENT;
		uint64_t ns = is_light ? (uint64_t)((double)one->ns * scale) : one->ns;
		size_t users = next_users_frame(one->stack, 0);

		count_stack(&counts, one->stack, ns);
		vote_for_called(&packages, &functions, one->stack, blame->async_stack, ns);
		while (users < one->stack.cnt && is_helper(one->stack.frames[users]))
			users = next_users_frame(one->stack, users + 1);
		if (users < one->stack.cnt)
			tally_add(&lines, &one->stack.frames[users], sizeof(void *), ns, SIZE_MAX);
	}

	const struct frame *const *hot_line = leading_key(&lines, total_ns, HOT_LINE_PERCENT);

	*clues = (struct clues){ .total_ns = total_ns, .hot_line = hot_line ? *hot_line : NULL };
	for (size_t number = 0; number < counts.cnt; number++)
		if (counts.items[number].ns)
			keep_clue(clues, number, counts.items[number].ns);
	blame_set_text(blame, EVIDENCE_CALLED_PACKAGE,
		       leading_key(&packages, total_ns, CALLED_PERCENT));
	blame_set_text(blame, EVIDENCE_CALLED_FUNCTION,
		       leading_key(&functions, total_ns, CALLED_PERCENT));
	tally_clear(&functions);
	tally_clear(&packages);
	tally_clear(&lines);
	array_free(&counts);
}
