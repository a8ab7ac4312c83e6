#include "userspace/analysis/report.h"

#include "userspace/analysis/analysis.h"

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

void blame_set_text(struct blame *blame, enum evidence_text key, const char *text)
{
	free(blame->evidence.texts[key]);
	blame->evidence.texts[key] = text ? must_strdup(text) : NULL;
	blame->evidence.terms[key] = TERM_NONE;
}

void blame_set_term(struct blame *blame, enum evidence_text key, enum term term)
{
	blame_set_text(blame, key, term_names[term]);
	blame->evidence.terms[key] = term;
}

struct blame blame_copy(const struct blame *blame)
{
	struct blame copy = *blame;

	copy.stack = stack_copy(blame->stack);
	copy.async_stack = stack_copy(blame->async_stack);
	for (size_t key = 0; key < EVIDENCE_TEXT_CNT; key++)
		if (blame->evidence.texts[key])
			copy.evidence.texts[key] = must_strdup(blame->evidence.texts[key]);
	return copy;
}

void blame_release(struct blame *blame)
{
	stack_release(&blame->stack);
	stack_release(&blame->async_stack);
	for (enum evidence_text key = 0; key < EVIDENCE_TEXT_CNT; key++)
		blame_set_text(blame, key, NULL);
}

uint64_t report_window_ns(const struct report *report, const struct loop_id *loop)
{
	if (report->service.recording_cnt)
		array_for_each(summary, &report->loops)
			if (summary->id.tid == loop->pid)
				return summary->watched_ns;
	return report->duration_ns;
}

void target_summary_release(struct target_summary *target)
{
	free(target->node_version);
	free(target->title);
	free(target->service);
}

void report_free(struct report *report)
{
	if (!report)
		return;
	release_all(&report->stalls, release_blame);
	release_all(&report->wake_delays, release_blame);
	release_all(&report->findings, release_blame);
	release_all(&report->advisories, release_blame);
	release_all(&report->targets, target_summary_release);
	array_for_each(loop, &report->loops)
		array_free(&loop->gc_pauses);
	array_for_each(function, &report->hot_functions)
		stack_release(&function->stack);
	array_for_each(usage, &report->cpu)
		free(usage->name);
	array_for_each(warning, &report->warnings)
		free((char *)warning->text);
	array_for_each(recording, &report->service.recordings) {
		free(recording->folder);
		free(recording->host);
	}
	array_free(&report->service.recordings);
	free(report->service.name);
	inspection_release(&report->inspection);
	memory_report_release(&report->memory);
	request_report_release(&report->requests);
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
