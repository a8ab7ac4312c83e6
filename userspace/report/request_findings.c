#include "userspace/report/request_findings.h"

#include "core/route.h"
#include "core/text.h"
#include "userspace/report/json/requests.h"
#include "userspace/report/text/verdict.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"
#include "userspace/report/wording/request_wording.h"

#define FULL_MAX 2
#define LISTED_MAX 6

static enum severity severity_of(const struct route_finding *finding)
{
	return route_finding_is_severe(finding) ? SEVERITY_HIGH : SEVERITY_MEDIUM;
}

static char *word_failing(const struct route_finding *finding, const char *route)
{
	const char *share = finding->statuses_differ ? "some " : "";
	char *how = finding->status ? must_format("%swith status %u", share, finding->status)
				    : must_format("%s%s", share,
						  finding->name.method[0]
							  ? "as the server closed the connection"
							  : "by throwing");
	char *text = must_format("%s of %s to %s failed, %s", format_count(finding->cnt).text,
				 format_counted(finding->all_cnt, "request").text, route, how);

	free(how);
	return text;
}

static char *word_hanging(const struct route_finding *finding, const char *route)
{
	if (finding->abandoned_cnt == finding->cnt)
		return must_format("%s to %s had no response until the client gave up, after %s%s",
				   format_counted(finding->cnt, "request").text, route,
				   finding->cnt > 1 ? "up to " : "",
				   format_duration(finding->oldest_ns).text);
	return must_format(
		"%s to %s %s for %s", format_counted(finding->cnt, "request").text, route,
		finding->cnt > 1 ? "have had no response, the oldest" : "has had no response",
		format_duration(finding->oldest_ns).text);
}

char *wording_route_finding(const struct route_finding *finding)
{
	char *route = text_equals(finding->name.route, ROUTE_OTHERS)
			      ? must_strdup("various routes")
			      : wording_request(&finding->name, finding->name.route);
	char *text = finding->kind == ROUTE_FAILING ? word_failing(finding, route)
						    : word_hanging(finding, route);

	free(route);
	return text;
}

static char *advise(const struct route_finding *finding)
{
	if (finding->kind == ROUTE_FAILING)
		return must_strdup(
			"The error itself is in the application's log: look there for "
			"this route, and check the last deploy and what the route calls.");

	const char *doubt = finding->answered_cnt ? ""
						  : " If this route is a long poll, watch for "
						    "longer than it holds a request.";

	if (finding->example.waited_for[0])
		return must_format("The wait is for %s. Check that, and give the call a timeout.%s",
				   finding->example.waited_for, doubt);
	return must_format(
		"Look for a call that never returns (see Slow I/O), a path through the handler "
		"that never ends the response, or a pool whose connections are not given back.%s",
		doubt);
}

static cJSON *evidence_value(const struct route_finding *finding)
{
	const struct route_example *example = &finding->example;
	cJSON *object = json_object();

	json_add(object, "requests", json_count(finding->all_cnt));
	if (finding->kind == ROUTE_FAILING) {
		json_add(object, "status",
			 finding->status ? json_count(finding->status) : json_text(NULL));
	} else {
		json_add(object, "oldestMs", json_ms(finding->oldest_ns));
		json_add(object, "abandoned", json_count(finding->abandoned_cnt));
		json_add(object, "answered", json_count(finding->answered_cnt));
	}
	if (example->trace_id[0])
		json_add(object, "traceId", json_text(example->trace_id));
	if (example->waited_for[0])
		json_add(object, "waitedFor", json_text(example->waited_for));
	return object;
}

cJSON *json_route_finding(const struct route_finding *finding)
{
	char *sentence = wording_route_finding(finding);
	cJSON *object = json_object();

	json_add(object, "type", json_text(route_finding_names[finding->kind]));
	json_add(object, "severity", json_text(severity_names[severity_of(finding)]));
	json_add(object, "message", json_own_text(must_format("%s.", sentence)));
	json_add(object, "location", json_text(NULL));
	json_add(object, "suggestion", json_own_text(advise(finding)));
	json_add(object, "count", json_count(finding->cnt));
	json_add(object, "totalMs", json_ms(0));
	json_add(object, "worstMs", json_ms(0));
	json_add_route_name(object, &finding->name);
	json_add(object, "culprit", json_text(NULL));
	json_add(object, "evidence", evidence_value(finding));
	free(sentence);
	return object;
}

void json_route_findings(cJSON *patterns, const struct report *report)
{
	array_for_each(finding, &report->requests.findings)
		json_append(patterns, json_route_finding(finding));
}

static void put_title(struct page *page, const struct route_finding *finding, size_t number)
{
	bool is_severe = route_finding_is_severe(finding);
	char *sentence = wording_route_finding(finding);

	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_PLAIN, "%zu. ", number);
	page_words(page, is_severe ? INK_ALARM : INK_WARNING, "%s ", is_severe ? "HIGH" : "MEDIUM");
	page_words(page, INK_STRONG, "%s", route_finding_names[finding->kind]);
	page_words(page, INK_PLAIN, ": %s", sentence);
	page_end(page);
	free(sentence);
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
	size_t full_cnt = first_number > 1 ? 1 : FULL_MAX;

	for (size_t i = 0; i < MIN(cnt, LISTED_MAX); i++) {
		const struct route_finding *finding = &report->requests.findings.items[i];

		if (i <= full_cnt)
			page_end(page);
		put_title(page, finding, first_number + i);
		if (i >= full_cnt)
			continue;
		put_example_row(page, &finding->example);
		text_fix_row(page, advise(finding));
	}
	text_more_row(page, 0, saturating_sub(cnt, LISTED_MAX));
}
