#include "userspace/analysis/calls/lines.h"

#include "core/text.h"

#define LINES_MAX 8

static bool stacks_equal(struct stack a, struct stack b)
{
	return a.cnt == b.cnt &&
	       (!a.cnt || memcmp(a.frames, b.frames, a.cnt * sizeof(const struct frame *)) == 0);
}

static void line_release(struct weighed_line *line)
{
	stack_release(&line->stack);
	free(line->text);
}

static bool outweighs(const struct weighed_line *a, const struct weighed_line *b)
{
	return (COMPARE(stack_has_application(a->stack), stack_has_application(b->stack))
			?: COMPARE(a->weight, b->weight)) > 0;
}

void lines_add(line_tally *lines, struct stack stack, const char *text, uint64_t weight)
{
	struct weighed_line *least = NULL;

	array_for_each(line, lines) {
		if (stacks_equal(line->stack, stack) && text_equals(line->text ?: "", text ?: "")) {
			line->weight += weight;
			return;
		}
		if (!least || outweighs(least, line))
			least = line;
	}
	if (!least || lines->cnt < LINES_MAX)
		least = array_push(lines);
	line_release(least);
	*least =
		(struct weighed_line){ stack_copy(stack), text ? must_strdup(text) : NULL, weight };
}

struct weighed_line lines_best(const line_tally *lines)
{
	const struct weighed_line *best = NULL;

	array_for_each(line, lines)
		if (!best || outweighs(line, best))
			best = line;
	return best ? *best : (struct weighed_line){ 0 };
}

uint64_t lines_weight_like(const line_tally *lines, struct weighed_line like)
{
	uint64_t weight = 0;

	array_for_each(line, lines)
		if (text_equals(line->text, like.text) &&
		    (stacks_equal(line->stack, like.stack) ||
		     on_one_line(stack_caller(line->stack), stack_caller(like.stack))))
			weight += line->weight;
	return weight;
}

void lines_release(line_tally *lines)
{
	release_all(lines, line_release);
}
