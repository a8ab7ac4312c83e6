/* Requests, routes and their findings as text. */
#include "core/text.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define FULL_FINDINGS_MAX 2
#define LISTED_FINDINGS_MAX 6
#define REPORT_ROUTES_MAX 5
#define TICKET_ROUTES_MAX 3
#define REPORT_REQUESTS_MAX 3
#define LISTED_ROUTES_MAX 20
#define REPORT_CALLS_MAX 5
#define FIGURE_COLUMNS 8
#define NAME_COLUMNS_MAX 70

static void put_name(struct page *page, const struct route_name *name, const char *path)
{
	char *text = wording_request(name, path);

	page_clipped(page, INK_STRONG, text, MIN(NAME_COLUMNS_MAX, page->width - page->hang));
	free(text);
}

/* A unit of work is too long to be clipped with its route. */
static void put_work(struct page *page, const struct route_name *name, const char *path,
		     const struct unit_label *unit)
{
	if (unit->kind)
		page_own_words(page, INK_STRONG, wording_work(name, path, unit));
	else
		put_name(page, name, path);
}

void text_guilty_routes_row(struct page *page, const struct finding *finding)
{
	if (!finding->routes[0].stall_cnt)
		return;
	text_begin_row(page, "For");
	for (size_t i = 0; i < FINDING_ROUTES_MAX && finding->routes[i].stall_cnt; i++) {
		const struct guilty_route *route = &finding->routes[i];

		page_words(page, INK_PLAIN, "%s", i ? ", " : "");
		put_work(page, &route->name, route->name.route, &route->unit);
		if (finding->stall_cnt > 1)
			page_words(page, INK_PLAIN, " in %s of %s",
				   format_count(route->stall_cnt).text,
				   format_count(finding->stall_cnt).text);
		if (route->inferred_cnt * 2 > route->stall_cnt)
			page_words(page, INK_PLAIN, " (inferred)");
	}
	page_end(page);
}

void text_guilty_request_row(struct page *page, const struct guilty_request *guilty)
{
	const struct request_label *label = &guilty->label;

	if (!label->name.route[0])
		return;
	text_begin_row(page, "For");
	put_work(page, &label->name, label->path, &guilty->unit);
	if (guilty->has_own_route && !text_equals(label->name.route, label->path))
		page_words(page, INK_PLAIN, ", route %s", label->name.route);
	if (guilty->inferred)
		page_words(page, INK_PLAIN, " (inferred)");
	if (label->trace_id[0]) {
		page_words(page, INK_PLAIN, "  ");
		page_unit(page, INK_FAINT, "%s", label->trace_id);
	}
	page_end(page);
}

static void put_route(struct page *page, const struct route_summary *route)
{
	const uint64_t percentiles_ns[] = { route->p50_ns, route->p95_ns, route->p99_ns };

	page_begin(page, TEXT_INDENT, TEXT_INDENT + FIGURE_COLUMNS);
	page_cell(page, INK_PLAIN, FIGURE_COLUMNS, format_count(route->cnt).text);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles_ns); i++)
		page_cell(page, INK_PLAIN, FIGURE_COLUMNS,
			  route_has_answers(route) ? format_duration(percentiles_ns[i]).text : "-");
	page_words(page, INK_PLAIN, "  ");
	put_name(page, &route->name, route->name.route);
	if (route->failed_cnt)
		page_words(page, INK_ALARM, ", %s failed", format_count(route->failed_cnt).text);
	if (route->unanswered_cnt)
		page_words(page, INK_ALARM, ", %s unanswered",
			   format_count(route->unanswered_cnt).text);
	if (route->stall_cnt)
		page_words(page, INK_WARNING, ", caused %s",
			   format_counted(route->stall_cnt, "stall").text);
	page_end(page);
}

static void put_totals(struct page *page, const struct request_report *requests)
{
	char *unfollowed = wording_unfollowed(requests);
	char *span_losses = describe_span_losses(&requests->span_counts);
	uint64_t quick_cnt =
		saturating_sub(requests->cnt, requests->kept.cnt + requests->omitted_cnt);

	page_begin(page, TEXT_INDENT, TEXT_INDENT);
	page_words(page, INK_PLAIN, "%s", format_counted(requests->cnt, "request").text);
	if (requests->failed_cnt)
		page_words(page, INK_ALARM, ", %s failed", format_count(requests->failed_cnt).text);
	if (requests->held_up_cnt)
		page_words(page, INK_WARNING, ", %s held up by stalls",
			   format_count(requests->held_up_cnt).text);
	page_words(page, INK_PLAIN, ".");
	if (requests->only_route)
		page_words(page, INK_PLAIN, " Only routes with '%s' are listed.",
			   requests->only_route);
	else if (requests->of_one_stall && quick_cnt)
		page_words(page, INK_PLAIN, " %s took under %s (--slow), and cannot be listed.",
			   format_count(quick_cnt).text,
			   format_duration(requests->counts.slow_ns).text);
	if (unfollowed)
		page_words(page, INK_PLAIN, " Not followed to an answer: %s.", unfollowed);
	if (span_losses)
		page_words(page, INK_PLAIN, " %s", span_losses);
	page_end(page);
	free(span_losses);
	free(unfollowed);
}

static void put_titles(struct page *page, const char *const *titles, size_t cnt, const char *last)
{
	page_begin(page, TEXT_INDENT, TEXT_INDENT);
	for (size_t i = 0; i < cnt; i++)
		page_cell(page, INK_FAINT, FIGURE_COLUMNS, titles[i]);
	page_words(page, INK_FAINT, "  %s", last);
	page_end(page);
}

static void put_routes(struct page *page, const struct request_report *requests, size_t max_cnt)
{
	static const char *const titles[] = { "Count", "P50", "P95", "P99" };
	size_t guilty_cnt = 0, shown_cnt = 0;

	text_heading(page, "Requests",
		     requests->of_one_stall ? "(that ran in this stall, or waited behind it)"
					    : "(from their arrival)");
	put_totals(page, requests);
	if (!requests->routes.cnt)
		return;
	put_titles(page, titles, ARRAY_SIZE(titles), "Route");
	array_for_each(route, &requests->routes)
		guilty_cnt += route->stall_cnt || route->has_finding;
	array_for_each(route, &requests->routes) {
		/* Routes with a stall or a finding are always shown; others fill the rest. */
		if (route->stall_cnt || route->has_finding)
			guilty_cnt--;
		else if (shown_cnt + guilty_cnt >= max_cnt)
			continue;
		put_route(page, route);
		shown_cnt++;
	}
	text_more_row(page, TEXT_INDENT, requests->routes.cnt - shown_cnt);
}

void text_put_calls(struct page *page, uint64_t cnt, const struct call_name *name)
{
	const struct frame *caller = stack_caller(name->caller);

	page_own_words(page, INK_PLAIN, wording_calls(cnt, name));
	if (caller) {
		page_words(page, INK_FAINT, "  from ");
		page_own_words(page, INK_FAINT, wording_line(caller));
	}
}

static void put_calls(struct page *page, const struct request_report *requests, size_t max_cnt)
{
	static const char *const titles[] = { "Count", "Total", "Mean", "Max" };
	size_t shown_cnt = 0, cnt = requests->omitted_call_cnt;

	array_for_each(calls, &requests->calls) {
		const uint64_t figures_ns[] = { calls->total_ns, calls->total_ns / calls->cnt,
						calls->longest_ns };

		if (calls->name.role == ROLE_WAIT || calls->name.role == ROLE_UPKEEP)
			continue;
		cnt++;
		if (shown_cnt == max_cnt)
			continue;
		if (!shown_cnt++) {
			text_heading(page, "Outgoing calls", "(by their total time)");
			put_titles(page, titles, ARRAY_SIZE(titles), "Statement");
		}
		page_begin(page, TEXT_INDENT, TEXT_INDENT + 4 * FIGURE_COLUMNS + 2);
		page_cell(page, INK_PLAIN, FIGURE_COLUMNS, format_count(calls->cnt).text);
		for (size_t i = 0; i < ARRAY_SIZE(figures_ns); i++)
			page_cell(page, INK_PLAIN, FIGURE_COLUMNS,
				  format_duration(figures_ns[i]).text);
		page_words(page, INK_PLAIN, "  ");
		text_put_calls(page, 1, &calls->name);
		if (calls->failed_cnt)
			page_words(page, INK_ALARM, ", %s failed",
				   format_count(calls->failed_cnt).text);
		page_end(page);
	}
	text_more_row(page, TEXT_INDENT, cnt - shown_cnt);
}

void text_begin_request(struct page *page, size_t indent, const struct kept_request *request)
{
	enum ink ink = request->failed ? INK_ALARM : INK_PLAIN;
	/* Of GraphQL. It ends the route, and no path has a space. */
	const char *operation = strstr(request->label.name.route, " (");

	page_begin(page, indent, indent + TEXT_INDENT);
	put_name(page, &request->label.name, request->label.path);
	if (operation && !strchr(request->label.path, ' '))
		page_words(page, INK_STRONG, "%s", operation);
	if (request->status)
		page_words(page, ink, " → %s", format_status(request->status).text);
	if (request->outcome != REQUEST_ANSWERED)
		page_words(page, ink, "%s %s", request->status ? "," : " →",
			   request_outcome_names[request->outcome]);
}

/* If it explains a notable part of the request's time. */
static void put_costliest_call(struct page *page, const struct kept_request *request)
{
	const struct call_use_event *most = NULL;

	array_for_each(calls, &request->calls)
		if (calls->name.is_database && (!most || calls->span_ns > most->span_ns))
			most = calls;
	if (!most || most->span_ns < request->duration_ns / 4)
		return;
	page_begin(page, TEXT_DEEP_INDENT, TEXT_DEEP_INDENT);
	page_words(page, INK_PLAIN, "%s in ", format_duration(most->total_ns).text);
	text_put_calls(page, most->cnt, &most->name);
	page_end(page);
}

static void put_request(struct page *page, const struct report *report,
			const struct kept_request *request)
{
	struct wall_anchor anchor = view_anchor(report);
	char *sentence = wording_request_time(request);

	text_begin_request(page, TEXT_INDENT, request);
	page_words(page, INK_FAINT, "  %s  ",
		   format_time_of_day(view_wall_ns(&anchor, request->start_ns)).text);
	page_unit(page, INK_CODE, "%s", request->label.trace_id);
	page_end(page);
	text_paragraph(page, TEXT_DEEP_INDENT, TEXT_DEEP_INDENT, INK_PLAIN, "%s", sentence);
	free(sentence);
	put_costliest_call(page, request);
}

static void put_list(struct page *page, const struct report *report, bool failed, size_t max_cnt)
{
	size_t cnt = 0;

	array_for_each(request, &report->requests.kept) {
		if (request->failed != failed || cnt++ >= max_cnt)
			continue;
		if (cnt == 1)
			text_heading(page, failed ? "Failed requests" : "Slowest requests",
				     "(start, trace id, and where the time went)");
		put_request(page, report, request);
	}
	text_more_row(page, TEXT_INDENT, saturating_sub(cnt, max_cnt));
}

void text_routes(struct page *page, const struct report *report)
{
	if (report->requests.followed)
		put_routes(page, &report->requests,
			   page->is_markdown ? TICKET_ROUTES_MAX : REPORT_ROUTES_MAX);
}

void text_requests(struct page *page, const struct report *report)
{
	if (!report->requests.followed)
		return;
	text_routes(page, report);
	put_calls(page, &report->requests, REPORT_CALLS_MAX);
	put_list(page, report, false, REPORT_REQUESTS_MAX);
	put_list(page, report, true, REPORT_REQUESTS_MAX);
}

void text_request_list(FILE *out, const struct text_style *style, const struct report *report,
		       size_t listed_max)
{
	struct page page = page_open(out, style);

	text_summary(&page, report);
	text_route_findings(&page, report, text_call_findings(&page, report) + 1);
	put_routes(&page, &report->requests, LISTED_ROUTES_MAX);
	put_calls(&page, &report->requests, LISTED_ROUTES_MAX);
	put_list(&page, report, false, listed_max);
	put_list(&page, report, true, listed_max);
	if (!report->requests.kept.cnt && !report->requests.of_one_stall)
		text_paragraph(&page, TEXT_INDENT, TEXT_INDENT, INK_PLAIN,
			       "%s failed, or took %s or more (--slow).",
			       report->quality.blind_ns || requests_were_missed(&report->requests)
				       ? "In what was seen, none"
				       : "None",
			       format_duration(report->requests.counts.slow_ns).text);
	text_inspection(&page, report);
	text_caveats(&page, report);
}

static void put_finding_title(struct page *page, const struct route_finding *finding, size_t number)
{
	bool is_severe = route_finding_is_severe(finding);

	page_begin_heading(page, TEXT_INDENT);
	page_words(page, INK_PLAIN, "%zu. ", number);
	page_words(page, is_severe ? INK_ALARM : INK_WARNING, "%s ", is_severe ? "HIGH" : "MEDIUM");
	page_words(page, INK_STRONG, "%s", route_finding_names[finding->kind]);
	page_words(page, INK_PLAIN, ": ");
	page_own_words(page, INK_PLAIN, wording_route_finding(finding));
	page_end(page);
}

static void put_example_row(struct page *page, const struct route_example *example)
{
	if (!example->trace_id[0])
		return;
	text_begin_row(page, "E.g.");
	page_unit(page, INK_CODE, "%s", example->trace_id);
	if (example->waited_for[0])
		page_words(page, INK_PLAIN, ", which mostly waited for %s", example->waited_for);
	page_end(page);
}

void text_route_findings(struct page *page, const struct report *report, size_t first_number)
{
	size_t cnt = report->requests.findings.cnt;
	/* The first screen has less room after findings about stalls. */
	size_t full_cnt = page->is_markdown ? cnt : first_number > 1 ? 1 : FULL_FINDINGS_MAX;

	for (size_t i = 0; i < MIN(cnt, LISTED_FINDINGS_MAX); i++) {
		const struct route_finding *finding = &report->requests.findings.items[i];

		if (i <= full_cnt)
			page_end(page);
		put_finding_title(page, finding, first_number + i);
		if (i >= full_cnt)
			continue;
		text_culprit_rows(page, &(struct blame){ .culprit = finding->culprit });
		put_example_row(page, &finding->example);
		text_fix_row(page, wording_advise_route(finding));
	}
	text_more_row(page, 0, saturating_sub(cnt, LISTED_FINDINGS_MAX));
}
