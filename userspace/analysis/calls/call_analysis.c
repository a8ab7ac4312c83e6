#include "userspace/analysis/calls/call_analysis.h"

#include "userspace/analysis/stalls/loop.h"

#define WINDOW_NS (5 * NS_PER_S)

static void period_accept(struct call_period *period, const struct event *event)
{
	pool_table_accept(&period->pools, event);
	if (event->kind == EVENT_ROUTE_CALLS)
		call_table_add_route(&period->calls, event);
	else if (event->kind == EVENT_CALLS)
		call_table_add(&period->calls, event,
			       pool_is_full_at(pool_table_find(&period->pools, event->tid,
							       event->calls.name.target),
					       event->time_ns));
}

static void period_clear(struct call_period *period)
{
	call_table_clear(&period->calls);
	pool_table_clear(&period->pools);
}

static bool is_of(const struct announced_finding *announced, const struct finding *finding)
{
	return announced->loop.tid == finding->loop.tid && announced->cause == finding->blame.cause;
}

static void announce_ends(struct call_analysis *analysis, const struct report *window,
			  const struct stall_listener *listener)
{
	size_t kept_cnt = 0;

	array_for_each(announced, &analysis->announced) {
		bool goes_on = false;

		array_for_each(finding, &window->findings)
			goes_on |= is_of(announced, finding);
		if (goes_on)
			analysis->announced.items[kept_cnt++] = *announced;
		else
			findings_announce(listener,
					  &(struct finding){ announced->loop,
							     .blame.cause = announced->cause },
					  window->start_ns + window->duration_ns);
	}
	analysis->announced.cnt = kept_cnt;
}

/* Tells of the worst finding of each kind in each loop, as it sets in and as it ends. */
static void announce_changes(struct call_analysis *analysis, uint64_t now_ns, uint64_t threshold_ns,
			     const struct stall_listener *listener)
{
	struct report window = { .threshold_ns = threshold_ns,
				 .start_ns = analysis->window_start_ns,
				 .duration_ns = now_ns - analysis->window_start_ns };

	call_findings_add(&analysis->window, &window);
	findings_finish(&window);
	announce_ends(analysis, &window, listener);
	array_for_each(finding, &window.findings) {
		bool is_known = false;

		array_for_each(announced, &analysis->announced)
			is_known |= is_of(announced, finding);
		if (is_known)
			continue;
		*array_push(&analysis->announced) =
			(struct announced_finding){ finding->loop, finding->blame.cause };
		finding->ongoing = true;
		findings_announce(listener, finding, now_ns);
	}
	release_all(&window.findings, release_blame);
	period_clear(&analysis->window);
	analysis->window_start_ns = now_ns;
}

void call_analysis_accept(struct call_analysis *analysis, const struct event *event,
			  const struct report *report, const struct stall_listener *listener)
{
	period_accept(&analysis->whole, event);
	if (!listener->on_finding)
		return;
	period_accept(&analysis->window, event);
	if (event->kind != EVENT_TRAFFIC)
		return;
	/* A service's recordings are read one after the other, so time goes back at the next. */
	if (event->time_ns + WINDOW_NS < analysis->window_start_ns) {
		period_clear(&analysis->window);
		analysis->announced.cnt = 0;
		analysis->window_start_ns = 0;
	}
	if (!analysis->window_start_ns)
		analysis->window_start_ns = event->time_ns;
	if (event->time_ns >= analysis->window_start_ns + WINDOW_NS)
		announce_changes(analysis, event->time_ns, report->threshold_ns, listener);
}

void call_analysis_report(const struct call_analysis *analysis, struct report *report)
{
	call_findings_add(&analysis->whole, report);
	call_table_report(&analysis->whole.calls, &report->requests);
}

void call_analysis_finish(struct call_analysis *analysis, struct report *report)
{
	call_findings_explain_requests(&analysis->whole, report);
	period_clear(&analysis->whole);
}

void call_analysis_release(struct call_analysis *analysis)
{
	period_clear(&analysis->whole);
	period_clear(&analysis->window);
	array_free(&analysis->announced);
}
