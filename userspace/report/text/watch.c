/* The lines of --watch: short for what has ended, and with advice for a loop that is stuck. */
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/wording.h"

static void end_line(struct page *page, const struct blame *blame, const struct loop_id *loop,
		     bool name_loop)
{
	page_words(page, INK_STRONG, "  %s", cause_names[blame->cause]);
	if (name_loop || loop->role == LOOP_WORKER)
		text_put_loop(page, loop);
	if (blame->culprit) {
		page_words(page, INK_PLAIN, "  ");
		text_put_frame(page, blame->culprit);
	}
	page_end(page);
	text_row(page, "Why", wording_explain(blame));
}

void text_stall(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		const struct stall *stall, bool name_loop)
{
	struct page page = page_open(out, style);

	text_begin_timed_line(&page, anchor, stall->start_ns);
	if (stall->ongoing)
		page_words(&page, INK_ALARM, "STUCK NOW for ");
	else
		page_words(&page, INK_WARNING, "stall of ");
	page_unit(&page, stall->ongoing ? INK_ALARM : INK_WARNING, "%s%s",
		  stall_may_be_longer(stall) ? "at least " : "",
		  format_duration(stall->duration_ns).text);
	if (stall->ended_by_exit)
		page_words(&page, INK_PLAIN, ", until it exited");
	if (stall->lost_events)
		page_words(&page, INK_PLAIN, " (%s lost)",
			   format_counted(stall->lost_events, "event").text);
	end_line(&page, &stall->blame, &stall->loop, name_loop);
	text_guilty_request_row(&page, &stall->request);
	text_shares_row(&page, &stall->blame);
	if (stall->ongoing)
		text_path_row(&page, &stall->blame);
	text_async_rows(&page, &stall->blame);
	if (stall->ongoing)
		text_row(&page, "Fix", wording_advise(&stall->blame, stall->loop.role));
}

void text_finding(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		  const struct finding *finding, uint64_t time_ns, bool name_loop)
{
	struct page page = page_open(out, style);

	text_begin_timed_line(&page, anchor, time_ns);
	page_own_words(&page, INK_WARNING, wording_finding_size(finding));
	end_line(&page, &finding->blame, &finding->loop, name_loop);
	text_row(&page, "Fix", wording_advise(&finding->blame, finding->loop.role));
}

void text_wake_delay(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		     const struct wake_delay *delay, bool name_loop)
{
	struct page page = page_open(out, style);

	text_begin_timed_line(&page, anchor, delay->start_ns);
	page_words(&page, INK_WARNING, "wake delay of %s",
		   format_duration(delay->duration_ns).text);
	end_line(&page, &delay->blame, &delay->loop, name_loop);
}
