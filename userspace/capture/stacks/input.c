#include "userspace/capture/stacks/input.h"

#include "core/text.h"

#define STRINGS (1 << RAW_CHARACTERS)
#define ARRAYS (1 << RAW_ELEMENTS)
#define BUFFERS (1 << RAW_BYTES)
#define CALLBACK_LINES_MAX 4

/* The builtins whose time goes by the length of one operand, and what that may be. */
static const struct {
	const char *name;
	enum input_use use;
	unsigned int receivers, arguments;
} builtins[] = {
	{ "JSON.parse", INPUT_JSON_PARSE, 0, STRINGS | BUFFERS },
	{ "JSON.stringify", INPUT_JSON_STRINGIFY, 0, ARRAYS },
	{ "sort", INPUT_SORT, ARRAYS | BUFFERS, 0 },
	{ "toSorted", INPUT_SORT, ARRAYS | BUFFERS, 0 },
	{ "includes", INPUT_SEARCH, STRINGS | ARRAYS | BUFFERS, 0 },
	{ "indexOf", INPUT_SEARCH, STRINGS | ARRAYS | BUFFERS, 0 },
	{ "lastIndexOf", INPUT_SEARCH, STRINGS | ARRAYS | BUFFERS, 0 },
	{ "find", INPUT_SEARCH, ARRAYS, 0 },
	{ "findIndex", INPUT_SEARCH, ARRAYS, 0 },
	{ "findLast", INPUT_SEARCH, ARRAYS, 0 },
	{ "findLastIndex", INPUT_SEARCH, ARRAYS, 0 },
	{ "some", INPUT_SEARCH, ARRAYS, 0 },
	{ "split", INPUT_SEARCH, STRINGS, 0 },
	{ "shift", INPUT_SHIFT, ARRAYS, 0 },
	{ "unshift", INPUT_SHIFT, ARRAYS, 0 },
	{ "splice", INPUT_SHIFT, ARRAYS, 0 },
	{ "concat", INPUT_CONCAT, ARRAYS, 0 },
};

static struct value_size value_size(struct raw_size raw)
{
	static const enum size_unit units[1 << (32 - RAW_LENGTH_BITS)] = {
		[RAW_CHARACTERS] = SIZE_CHARACTERS,
		[RAW_ELEMENTS] = SIZE_ELEMENTS,
		[RAW_BYTES] = SIZE_BYTES,
		[RAW_ENTRIES] = SIZE_ENTRIES,
	};

	return (struct value_size){ units[raw.unit], raw.length };
}

static struct input used_as(enum input_use use, struct raw_size size)
{
	return (struct input){ .use = use, .size = value_size(size) };
}

static struct input input_of_builtin(const char *name, struct raw_size receiver,
				     struct raw_size argument)
{
	if (receiver.unit == RAW_REGEX && argument.unit == RAW_CHARACTERS)
		return used_as(INPUT_MATCH, argument);
	if (receiver.unit == RAW_CHARACTERS && argument.unit == RAW_REGEX)
		return used_as(INPUT_MATCH, receiver);
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
		if (!text_equals(name, builtins[i].name))
			continue;
		if (builtins[i].arguments & 1 << argument.unit)
			return used_as(builtins[i].use, argument);
		/* Adding a long array to a short one costs what the long one does. */
		if (builtins[i].use == INPUT_CONCAT && argument.unit == receiver.unit &&
		    argument.length > receiver.length)
			receiver = argument;
		if (builtins[i].receivers & 1 << receiver.unit)
			return used_as(builtins[i].use, receiver);
	}
	return (struct input){ 0 };
}

/* The functions that were inlined into a frame come before its own, and have no arguments there. */
static bool owns_its_frame(const struct named_stack *stack, size_t index)
{
	return index + 1 == stack->cnt ||
	       stack->raw_indexes[index + 1] != stack->raw_indexes[index];
}

static bool has_script(const struct frame *frame)
{
	return frame->kind == FRAME_JS && frame->origin != ORIGIN_BUILTIN;
}

/* The time of list.some(slowCheck) is not the search's. That of a test written in place is. */
static bool runs_no_other_code(const struct named_stack *stack, size_t builtin)
{
	const struct frame *running = NULL;

	for (size_t i = 0; i < stack->cnt; i++) {
		const struct frame *frame = stack->frames[i];

		if (has_script(frame) && i > builtin)
			return !running || (running->url == frame->url &&
					    running->at.line - frame->at.line < CALLBACK_LINES_MAX);
		if (has_script(frame) && !running)
			running = frame;
	}
	return !running;
}

static struct input input_of_frame(const struct raw_sizes *sizes, const struct named_stack *stack,
				   size_t index)
{
	__auto_type operands = &sizes->frames[stack->raw_indexes[index]];
	struct input input = input_of_builtin(stack->frames[index]->name, operands->receiver,
					      operands->argument);

	return input.use != INPUT_SEARCH || runs_no_other_code(stack, index) ? input
									     : (struct input){ 0 };
}

/* map and its kin pass the whole array too, which says nothing of one call's work. */
static bool is_called_back(const struct named_stack *stack, size_t index)
{
	static const char *const iterators[] = { "map",	      "flatMap",  "filter",
						 "forEach",   "reduce",	  "reduceRight",
						 "some",      "every",	  "find",
						 "findIndex", "findLast", "findLastIndex" };

	while (++index < stack->cnt && stack->frames[index]->kind != FRAME_JS)
		;
	if (index == stack->cnt || stack->frames[index]->origin != ORIGIN_BUILTIN)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(iterators); i++)
		if (text_equals(stack->frames[index]->name, iterators[i]))
			return true;
	return false;
}

struct input input_of_capture(const struct capture *capture, const struct named_stack *stack)
{
	const struct raw_sizes *sizes = &capture->sizes;
	size_t sized_cnt = MIN(sizes->frame_cnt, SIZED_FRAME_MAX);
	struct raw_size argument = { 0 };
	struct input input = { 0 };

	if (!sized_cnt)
		return input;

	const struct frame *caller = stack_caller((struct stack){ stack->frames, stack->cnt });
	bool is_past_caller = false;

	if (sizes->subject.unit)
		input = used_as(INPUT_MATCH, sizes->subject);
	/* Beyond the builtin that calls the culprit back, the work is someone else's. */
	for (size_t i = 0; i < stack->cnt && !(is_past_caller && has_script(stack->frames[i]));
	     i++) {
		const struct frame *frame = stack->frames[i];

		is_past_caller |= frame == caller;
		if (stack->raw_indexes[i] >= sized_cnt || !owns_its_frame(stack, i))
			continue;
		if (frame == caller && !is_called_back(stack, i))
			argument = sizes->frames[stack->raw_indexes[i]].argument;
		else if (frame->origin == ORIGIN_BUILTIN && !input.use)
			input = input_of_frame(sizes, stack, i);
	}
	input.argument = value_size(argument);
	return input;
}
