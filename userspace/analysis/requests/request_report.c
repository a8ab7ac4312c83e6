#include "userspace/analysis/requests/request_report.h"

#include "userspace/analysis/lists.h"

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
	array_free(&request->parts);
	array_free(&request->stalls);
	span_tree_release(&request->spans);
	free(request->sdk_trace_id);
	free(request->request_id);
}

void request_report_release(struct request_report *report)
{
	release_all(&report->kept, kept_request_release);
	array_free(&report->routes);
	array_free(&report->findings);
}
