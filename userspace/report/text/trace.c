/* One request in full: where its time went, its steps in order, and the stalls that it met. */
#include <inttypes.h>

#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define SHOWN_MAX 20
#define FIGURE_COLUMNS 9
/* Shorter parts than this share of the whole are left to the JSON. */
#define PART_DIVISOR 200

static const char *const part_phrases[REQUEST_PART_KIND_CNT] = {
	[REQUEST_QUEUE] = "queued",	     [REQUEST_OWN] = "its own work",
	[REQUEST_GC] = "garbage collection", [REQUEST_BEHIND] = "behind a stall",
	[REQUEST_IO] = "waiting for",	     [REQUEST_OTHER_WAIT] = "waiting for something unseen",
};

static void begin_timed_row(struct page *page, const struct kept_request *request,
			    uint64_t start_ns, uint64_t ns)
{
	page_begin(page, TEXT_INDENT, TEXT_INDENT + 2 * FIGURE_COLUMNS + 2);
	page_cell(page, INK_FAINT, FIGURE_COLUMNS,
		  format_duration(saturating_sub(start_ns, request->start_ns)).text);
	page_cell(page, INK_PLAIN, FIGURE_COLUMNS, format_duration(ns).text);
}

static void put_part(struct page *page, const struct kept_request *request,
		     const struct request_part_event *part)
{
	const struct met_stall *met = request_stall_of(request, part);

	begin_timed_row(page, request, part->start_ns, part->duration_ns);
	if (met && request_part_may_be_own(met, part))
		page_words(page, INK_WARNING, "  stall %" PRIu64 ", its own or another's", met->id);
	else if (met)
		page_words(page, INK_WARNING, "  behind stall %" PRIu64, met->id);
	else
		page_words(page, INK_PLAIN, "  %s%s%s", part_phrases[part->kind],
			   part->target ? " " : "", part->target ?: "");
	if (part->inferred)
		page_words(page, INK_FAINT, " (inferred)");
	page_end(page);
}

static void put_calls(struct page *page, const struct kept_request *request)
{
	if (request->calls.cnt)
		text_heading(page, "Calls", "(the first one's start, and their total time)");
	array_for_each(calls, &request->calls) {
		begin_timed_row(page, request, calls->start_ns, calls->total_ns);
		page_words(page, INK_PLAIN, "  ");
		text_put_calls(page, calls->cnt, &calls->name);
		if (calls->pool_wait_ns)
			page_words(page, INK_WARNING, "; waited %s for a connection",
				   format_duration(calls->pool_wait_ns).text);
		if (calls->failed_cnt)
			page_words(page, INK_ALARM, "; %s failed",
				   format_count(calls->failed_cnt).text);
		if (calls->unanswered_cnt)
			page_words(page, INK_ALARM, "; %s unanswered",
				   format_count(calls->unanswered_cnt).text);
		page_end(page);
	}
}

static void put_stall(struct page *page, const struct met_stall *met)
{
	char *what = wording_known_stall(met->stall);
	const struct guilty_request *guilty = &met->stall->most_blamed;

	page_begin(page, TEXT_INDENT, TEXT_DEEP_INDENT);
	page_words(page, INK_STRONG, "%s stall %" PRIu64,
		   met->caused		  ? "Caused"
		   : met->may_have_caused ? "May have caused"
					  : "Waited behind",
		   met->id);
	page_words(page, INK_PLAIN, " (%s, %s): %s%s",
		   format_duration(met->stall->duration_ns).text, cause_names[met->stall->cause],
		   what, met->stall->has_guilty && guilty->inferred ? " (inferred)" : "");
	if (met->stall->has_guilty && !met->caused && guilty->label.trace_id[0]) {
		page_words(page, INK_PLAIN, ", ");
		page_unit(page, INK_CODE, "%s", guilty->label.trace_id);
	}
	page_end(page);
	if (met->stall->culprit) {
		page_begin(page, TEXT_DEEP_INDENT, TEXT_DEEP_INDENT);
		text_put_frame(page, met->stall->culprit);
		page_end(page);
	}
	free(what);
}

static void put_request(struct page *page, const struct report *report,
			const struct kept_request *request)
{
	struct wall_anchor anchor = view_anchor(report);
	char *sentence = wording_request_time(request);
	size_t stall_cnt = 0;

	text_begin_request(page, 0, request);
	page_words(page, INK_FAINT, "  %s  pid %s  ",
		   format_iso_time(view_wall_ns(&anchor, request->start_ns)).text,
		   format_pid(request->pid).text);
	page_unit(page, INK_CODE, "%s", request->label.trace_id);
	page_end(page);
	page_unit(page, INK_STRONG, "%s", sentence);
	page_end(page);
	free(sentence);
	text_heading(page, "Timeline", "(from its arrival, and for how long)");
	array_for_each(part, &request->parts)
		if (part->duration_ns >= request->duration_ns / PART_DIVISOR)
			put_part(page, request, part);
	put_calls(page, request);
	text_span_tree(page, &request->spans, request->start_ns);
	array_for_each(met, &request->stalls) {
		if (!met->id || !(met->caused || met->may_have_caused || met->behind_ns))
			continue;
		if (!stall_cnt++)
			text_heading(page, "Stalls",
				     "(`loopscope report DIR --stall ID` has more)");
		put_stall(page, met);
	}
}

void text_trace(FILE *out, const struct text_style *style, const struct report *report)
{
	const kept_requests *requests = &report->requests.kept;
	size_t cnt = MIN(requests->cnt, SHOWN_MAX);
	struct page page = page_open(out, style);

	for (size_t i = 0; i < cnt; i++) {
		if (i)
			page_end(&page);
		put_request(&page, report, &requests->items[i]);
	}
	text_more_row(&page, 0, requests->cnt - cnt);
	text_recordings(&page, report);
}
