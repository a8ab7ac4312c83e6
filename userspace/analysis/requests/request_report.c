#include "userspace/analysis/requests/request_report.h"

#include "userspace/analysis/report.h"

const char *const route_finding_names[ROUTE_FINDING_KIND_CNT] = {
	[ROUTE_HANGING] = "requests-hanging",
	[ROUTE_FAILING] = "requests-failing",
};

const struct met_stall *request_stall_of(const struct kept_request *request,
					 const struct request_part_event *part)
{
	array_for_each(met, &request->stalls)
		if (met->stall->turn == part->turn && met->id &&
		    (part->kind == REQUEST_BEHIND || met->may_have_caused))
			return met;
	return NULL;
}

struct call_name call_name_copy(const struct call_name *name)
{
	struct call_name copy = *name;

	copy.protocol = must_strdup(name->protocol);
	copy.target = must_strdup(name->target);
	copy.statement = must_strdup(name->statement);
	copy.caller = stack_copy(name->caller);
	return copy;
}

void call_name_release(struct call_name *name)
{
	free((char *)name->protocol);
	free((char *)name->target);
	free((char *)name->statement);
	stack_release(&name->caller);
}

void known_stall_release(struct known_stall *stall)
{
	if (!--stall->holder_cnt)
		free(stall);
}

void kept_request_release(struct kept_request *request)
{
	array_for_each(part, &request->parts)
		free((char *)part->target);
	array_for_each(met, &request->stalls)
		known_stall_release(met->stall);
	array_for_each(calls, &request->calls)
		call_name_release(&calls->name);
	array_free(&request->calls);
	array_free(&request->parts);
	array_free(&request->stalls);
	span_tree_release(&request->spans);
	free(request->sdk_trace_id);
	free(request->request_id);
}

void request_report_release(struct request_report *report)
{
	release_all(&report->kept, kept_request_release);
	array_for_each(calls, &report->calls)
		call_name_release(&calls->name);
	array_free(&report->calls);
	array_free(&report->routes);
	array_free(&report->findings);
}
