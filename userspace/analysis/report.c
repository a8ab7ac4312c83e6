#include "userspace/analysis/report.h"

#include "userspace/analysis/inspection.h"

const char *const part_keys[PART_CNT] = { BREAKDOWN_PARTS(AS_NAME) };
const char *const report_state_names[REPORT_STATE_CNT] = { REPORT_STATES(AS_NAME) };

static enum report_state state_of_findings(const struct report *report)
{
	bool stalled[LOOP_WORKER + 1] = { false }, pool_full = false, main_delayed = false;

	array_for_each(loop, &report->loops)
		stalled[loop->id.role] |= loop->stall_cnt > 0;
	array_for_each(stall, &report->stalls)
		if (stall->loop.role == LOOP_MAIN && stall_is_stuck(stall))
			return STATE_STUCK;
	array_for_each(finding, &report->findings) {
		pool_full |= finding->full_pool_cnt > 0;
		main_delayed |= finding->loop.role == LOOP_MAIN && finding->wake_delay_cnt;
	}
	if (stalled[LOOP_MAIN])
		return STATE_BLOCKED;
	if (pool_full)
		return STATE_POOL_FULL;
	return stalled[LOOP_WORKER] && !main_delayed ? STATE_WORKERS_ONLY : STATE_DELAYED;
}

enum report_state report_state(const struct report *report)
{
	if (report->findings.cnt)
		return state_of_findings(report);
	if (report->gap)
		return STATE_UNSURE;
	array_for_each(loop, &report->loops)
		if (loop->watched_ns)
			return STATE_HEALTHY;
	return STATE_NO_DATA;
}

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
	array_for_each(target, &report->targets) {
		free(target->node_version);
		free(target->title);
		free(target->service);
	}
	array_for_each(loop, &report->loops)
		array_free(&loop->gc_pauses);
	array_for_each(function, &report->hot_functions)
		stack_release(&function->stack);
	array_for_each(usage, &report->cpu)
		free(usage->name);
	array_for_each(warning, &report->warnings)
		free(*warning);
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
