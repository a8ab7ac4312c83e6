/* What a full pool or a slow statement does to requests, so that it is not reported twice. */
#include "userspace/analysis/calls/call_findings.h"

#include "core/route.h"
#include "core/text.h"
#include "userspace/analysis/requests/route_table.h"

/* A wait this many times shorter than a request's does not explain why that hangs. */
#define HANG_FACTOR 4
/* A wait this many times longer than a pool's mean is for something else. */
#define LIKE_WAIT_FACTOR 2

/* With no route known among its waiters, any request may be one. */
static bool may_wait_for(const struct connection_pool *pool, const struct route_name *name)
{
	array_for_each(route, &pool->routes)
		if (route_names_fit(&route->name, name))
			return true;
	return !pool->routes.cnt;
}

static bool gave_up(const struct kept_request *request)
{
	return request->failed || request->outcome == REQUEST_UNFINISHED;
}

/*
 * A request that is handed a database's connection is seen to have waited. One that gives up first
 * is not, nor one that waits for an HTTP client's.
 */
static bool may_be_unseen(const struct connection_pool *pool, const struct kept_request *request,
			  uint64_t wait_ns)
{
	return gave_up(request) || (!pool->handed_cnt && pool->routes.cnt &&
				    wait_ns / LIKE_WAIT_FACTOR <= pool_mean_wait_ns(pool));
}

static struct request_part_event *find_last_wait(const struct kept_request *request)
{
	struct request_part_event *last = NULL;

	array_for_each(part, &request->parts)
		if (part->duration_ns > request->duration_ns / 2 &&
		    part->kind == REQUEST_OTHER_WAIT && !part->turn)
			last = part;
	return last;
}

static void name_wait(const struct connection_pool *pool, struct kept_request *request)
{
	struct request_part_event *wait = find_last_wait(request);

	if (!wait || request->tid != pool->tid || !may_wait_for(pool, &request->label.name) ||
	    !may_be_unseen(pool, request, wait->duration_ns) ||
	    !pool_was_full_within(pool, wait->start_ns, wait->start_ns + wait->duration_ns))
		return;
	free((char *)wait->target);
	wait->kind = REQUEST_IO;
	wait->target =
		must_format("a free connection to %s", *pool->target ? pool->target : "a server");
	wait->inferred = request->inferred = true;
	request->gave_up_on_pool = gave_up(request);

	uint64_t moved_ns = MIN(wait->duration_ns, request->breakdown_ns[REQUEST_OTHER_WAIT]);

	request->breakdown_ns[REQUEST_OTHER_WAIT] -= moved_ns;
	request->breakdown_ns[REQUEST_IO] += moved_ns;
}

static bool failed_for_pool(const struct request_report *requests, const struct route_name *name)
{
	int64_t lead = 0;

	array_for_each(request, &requests->kept)
		if (request->failed && route_names_equal(&request->label.name, name))
			lead += request->gave_up_on_pool ? 1 : -1;
	return lead > 0;
}

/* The pool that a finding is about, or that its statement fills; else NULL. */
static const struct connection_pool *pool_of(const struct call_period *period,
					     const struct finding *finding)
{
	const struct evidence *evidence = &finding->blame.evidence;

	if (!cause_has(finding->blame.cause, OF_CALLS) || !evidence->terms[EVIDENCE_POOL_STATE])
		return NULL;
	return pool_table_find(&period->pools, finding->loop.tid,
			       evidence->texts[EVIDENCE_TARGET] ?: "");
}

static bool explains(const struct call_period *period, const struct report *report,
		     const struct finding *finding, const struct route_finding *symptom)
{
	const struct connection_pool *pool = pool_of(period, finding);
	enum term state = finding->blame.evidence.terms[EVIDENCE_POOL_STATE];
	uint64_t wait_ns = finding->worst_ns + finding->blame.evidence.numbers[EVIDENCE_QUEUED_NS];
	/* Where its waiters are not known, a request that waits for something else is none. */
	bool is_behind = pool && may_wait_for(pool, &symptom->name) &&
			 (pool->routes.cnt || !symptom->example.waited_for[0]);

	if (symptom->kind == ROUTE_FAILING)
		return is_behind && failed_for_pool(&report->requests, &symptom->name);
	for (size_t i = 0; i < FINDING_ROUTES_MAX && finding->routes[i].stall_cnt; i++)
		is_behind |= route_names_fit(&finding->routes[i].name, &symptom->name);
	return is_behind && ((pool && state != TERM_BUSY && state != TERM_HELD) ||
			     wait_ns >= symptom->oldest_ns / HANG_FACTOR);
}

/* Where a driver writes later, a call has no line until its reply. Its requests hang at it. */
static void take_line(struct blame *blame, const struct route_finding *symptom)
{
	const struct frame *const *line = &symptom->culprit;

	if (blame->cause != CAUSE_SLOW_QUERY || stack_has_application(blame->stack) || !*line ||
	    (*line)->origin != ORIGIN_APP)
		return;
	stack_release(&blame->stack);
	blame->stack = stack_copy((struct stack){ line, 1 });
	blame->culprit = blame->evidence.caller = *line;
}

static bool absorb(const struct call_period *period, struct report *report,
		   const struct route_finding *symptom)
{
	array_for_each(finding, &report->findings) {
		if (!cause_has(finding->blame.cause, OF_CALLS) ||
		    !explains(period, report, finding, symptom))
			continue;
		finding->blame.evidence
			.numbers[symptom->kind == ROUTE_FAILING ? EVIDENCE_FAILED_REQUESTS
								: EVIDENCE_HUNG_REQUESTS] +=
			symptom->cnt;
		take_line(&finding->blame, symptom);
		return true;
	}
	return false;
}

/* Making so many calls at once may stall the loop, at the line that makes them or in their replies.
 */
static bool is_stalled_by(const struct finding *stalls, const struct finding *calls)
{
	return stalls->loop.tid == calls->loop.tid && stalls->stall_cnt && !stalls->stuck &&
	       (stalls->blame.cause == CAUSE_OVERLOAD ||
		on_one_line(stalls->blame.culprit, calls->blame.culprit));
}

static void put_repeats_before_their_stalls(struct report *report)
{
	array_for_each(calls, &report->findings) {
		struct finding moved = *calls, *first = report->findings.items;

		if (moved.blame.cause != CAUSE_N_PLUS_ONE)
			continue;
		while (first < calls && !is_stalled_by(first, &moved))
			first++;
		moved.severity = MAX(moved.severity, first->severity);
		memmove(first + 1, first, (size_t)(calls - first) * sizeof(moved));
		*first = moved;
	}
}

void call_findings_explain_requests(const struct call_period *period, struct report *report)
{
	struct request_report *requests = &report->requests;
	size_t kept_cnt = 0;

	array_for_each(pool, &period->pools.pools)
		for (size_t i = 0; (*pool)->look_cnt && i < requests->kept.cnt; i++)
			name_wait(*pool, &requests->kept.items[i]);
	array_for_each(symptom, &requests->findings)
		if (!absorb(period, report, symptom))
			requests->findings.items[kept_cnt++] = *symptom;
	requests->findings.cnt = kept_cnt;
	put_repeats_before_their_stalls(report);
}
