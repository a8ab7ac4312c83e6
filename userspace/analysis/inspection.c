/* Keeps the inspector's measurements in the report, within bounds. */
#include "userspace/analysis/analysis.h"

#include "core/text.h"

#define TEXT_MAX_SZ 512
#define CALLER_FRAMES_MAX 16

void inspection_add_lag(struct report *report, const struct stall_listener *listener,
			struct lag *lag)
{
	struct lag_total *total = &report->inspection.lag_totals[lag->reason];

	report->inspection.probed = true;
	total->cnt++;
	total->total_ns += lag->duration_ns;
	total->worst_ns = MAX(total->worst_ns, lag->duration_ns);
	if (lag->reason == LAG_STALL)
		array_for_each(stall, &report->stalls)
			if (stall->id == lag->stall_id)
				stall->lag_ns = MAX(stall->lag_ns, lag->duration_ns);
	if (listener->on_lag)
		listener->on_lag(listener->context, lag);
	keep_worst(&report->inspection.lags, LAGS_KEPT_MAX, lag, by_duration, release_blame,
		   report->omitted.lags);
}

static char *copy_bounded(const char *text)
{
	char bounded[TEXT_MAX_SZ];

	if (!text)
		return NULL;
	text_copy_valid(bounded, sizeof(bounded), text);
	return must_strdup(bounded);
}

static struct slow_io slow_io_of(const struct loop_id *loop, const struct event *event)
{
	const struct slow_io_event *seen = &event->slow_io;
	struct stack caller = { seen->caller.frames, MIN(seen->caller.cnt, CALLER_FRAMES_MAX) };

	return (struct slow_io){
		.loop = *loop,
		.kind = seen->kind,
		.is_of_request = event->context_id != 0,
		.end_ns = event->time_ns,
		.duration_ns = seen->duration_ns,
		.target = copy_bounded(seen->target ?: "unknown"),
		.method = copy_bounded(seen->method),
		.error = copy_bounded(seen->error),
		.status = seen->status,
		.caller = stack_copy(caller),
		.ongoing = seen->ongoing,
		.started_before_attach = seen->started_before_attach,
		.queued_ns = seen->queued_ns,
		.loop_delay_ns = seen->loop_delay_ns,
	};
}

static void release_slow_io(struct slow_io *operation)
{
	free(operation->target);
	free(operation->method);
	free(operation->error);
	stack_release(&operation->caller);
}

static bool same_target(const struct slow_io *a, const struct slow_io *b)
{
	return a->kind == b->kind && text_equals(a->target, b->target) &&
	       (a->method == b->method || text_equals(a->method, b->method));
}

/* NULL if there are too many groups, all worse than this would be. */
static struct slow_io_group *group_for(struct report *report, const struct slow_io *operation)
{
	struct inspection *inspection = &report->inspection;
	struct slow_io_group *least = NULL;

	array_for_each(group, &inspection->slow_io_groups) {
		if (same_target(&group->worst, operation))
			return group;
		if (!least || group->total_ns < least->total_ns)
			least = group;
	}
	if (!least || inspection->slow_io_groups.cnt < SLOW_IO_GROUPS_KEPT_MAX)
		return array_push(&inspection->slow_io_groups);
	report->omitted.slow_io_groups++;
	if (least->total_ns >= operation->duration_ns)
		return NULL;
	release_slow_io(&least->worst);
	*least = (struct slow_io_group){ 0 };
	return least;
}

void inspection_add_slow_io(struct report *report, const struct stall_listener *listener,
			    const struct loop_id *loop, const struct event *event)
{
	struct slow_io operation = slow_io_of(loop, event);
	struct slow_io_group *group = group_for(report, &operation);

	if (group) {
		group->cnt++;
		group->error_cnt += operation.error != NULL;
		group->total_ns += operation.duration_ns;
	}
	if (group && operation.duration_ns >= group->worst.duration_ns) {
		release_slow_io(&group->worst);
		group->worst = slow_io_of(loop, event);
	}
	report->inspection.slow_io_cnt++;
	if (listener->on_slow_io)
		listener->on_slow_io(listener->context, &operation);
	keep_worst(&report->inspection.slow_ios, SLOW_IOS_KEPT_MAX, &operation, by_duration,
		   release_slow_io, report->omitted.slow_ios);
}

void inspection_add_own_pause(struct report *report, const struct own_pause *pause)
{
	struct inspection *inspection = &report->inspection;

	/* A long pause may be reported again as it goes on. */
	array_for_each(kept, &inspection->own_pauses) {
		if (kept->loop.tid == pause->loop.tid && kept->start_ns == pause->start_ns) {
			*kept = *pause;
			return;
		}
	}
	if (inspection->own_pauses.cnt < OWN_PAUSES_KEPT_MAX)
		*array_push(&inspection->own_pauses) = *pause;
	else
		report->omitted.own_pauses++;
}

void inspection_add_memory(struct report *report, const struct memory_event *memory)
{
	struct inspection *inspection = &report->inspection;

	if (!inspection->memory_reading_cnt++)
		inspection->memory_before = *memory;
	inspection->memory_after = *memory;
}

void inspection_finish(struct inspection *inspection)
{
	sort_ascending(&inspection->lags, end_ns);
	sort_ascending(&inspection->slow_ios, end_ns);
	sort_descending(&inspection->slow_io_groups, total_ns);
}

struct inspection inspection_continue(const struct inspection *previous)
{
	return (struct inspection){
		.probed = previous->probed,
		.interval_ns = previous->interval_ns,
		.io_threshold_ns = previous->io_threshold_ns,
		.memory_reading_cnt = MIN(previous->memory_reading_cnt, 1),
		.memory_before = previous->memory_after,
		.memory_after = previous->memory_after,
	};
}

void inspection_release(struct inspection *inspection)
{
	release_all(&inspection->lags, release_blame);
	release_all(&inspection->slow_ios, release_slow_io);
	array_for_each(group, &inspection->slow_io_groups)
		release_slow_io(&group->worst);
	array_free(&inspection->own_pauses);
	array_free(&inspection->slow_io_groups);
}
