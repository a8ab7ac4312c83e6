#include "userspace/analysis/report.h"

#include "userspace/analysis/inspection.h"

const char *const part_keys[PART_CNT] = { BREAKDOWN_PARTS(AS_NAME) };

struct stack stack_copy(struct stack stack)
{
	return (struct stack){ must_copy(stack.frames, stack.cnt * sizeof(const struct frame *)),
			       stack.cnt };
}

void stack_release(struct stack *stack)
{
	free((void *)stack->frames);
	*stack = (struct stack){ 0 };
}

void verdict_set_text(struct verdict *verdict, enum evidence_text key, const char *text)
{
	free(verdict->evidence.texts[key]);
	verdict->evidence.texts[key] = text ? must_strdup(text) : NULL;
}

struct verdict verdict_copy(const struct verdict *verdict)
{
	struct verdict copy = *verdict;

	copy.stack = stack_copy(verdict->stack);
	for (size_t key = 0; key < EVIDENCE_TEXT_CNT; key++)
		if (verdict->evidence.texts[key])
			copy.evidence.texts[key] = must_strdup(verdict->evidence.texts[key]);
	return copy;
}

void verdict_release(struct verdict *verdict)
{
	stack_release(&verdict->stack);
	for (enum evidence_text key = 0; key < EVIDENCE_TEXT_CNT; key++)
		verdict_set_text(verdict, key, NULL);
}

void target_summary_release(struct target_summary *target)
{
	free(target->node_version);
	free(target->title);
	free(target->service);
}

#define release_verdicts(list)                           \
	do {                                             \
		array_for_each(item, list)               \
			verdict_release(&item->verdict); \
		array_free(list);                        \
	} while (0)

void report_free(struct report *report)
{
	if (!report)
		return;
	release_verdicts(&report->stalls);
	release_verdicts(&report->wake_delays);
	release_verdicts(&report->findings);
	release_verdicts(&report->advisories);
	array_for_each(target, &report->targets)
		target_summary_release(target);
	array_for_each(loop, &report->loops)
		array_free(&loop->gc_pauses);
	array_for_each(function, &report->hot_functions)
		stack_release(&function->stack);
	array_for_each(usage, &report->cpu)
		free(usage->name);
	array_for_each(warning, &report->warnings)
		free((char *)warning->text);
	inspection_release(&report->inspection);
	request_report_release(&report->requests);
	array_free(&report->targets);
	array_free(&report->loops);
	array_free(&report->hot_functions);
	array_free(&report->cpu);
	array_free(&report->resonances);
	array_free(&report->warnings);
	free(report->engine);
	free(report->engine_limits);
	free(report->host);
	free(report);
}
