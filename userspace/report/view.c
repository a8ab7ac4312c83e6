#include "userspace/report/view.h"

#include "core/clock.h"
#include "userspace/report/wording/format.h"

const char *const severity_names[] = {
	[SEVERITY_LOW] = "low",
	[SEVERITY_MEDIUM] = "medium",
	[SEVERITY_HIGH] = "high",
};

const char *const gap_names[] = { [GAP_DROPPED] = "dropped", [GAP_DAMAGED] = "damaged" };

const char *const source_names[] = {
	[SOURCE_THREAD] = "thread",
	[SOURCE_PROCESS] = "process",
	[SOURCE_CGROUP] = "cgroup",
	[SOURCE_HOST] = "host",
};

const char *const slow_io_names[] = {
	[SLOW_IO_HTTP] = "http", [SLOW_IO_HTTPS] = "https", [SLOW_IO_FETCH] = "fetch",
	[SLOW_IO_DNS] = "dns",	 [SLOW_IO_TCP] = "tcp",	    [SLOW_IO_REPLY] = "reply",
	[SLOW_IO_FILE] = "file",
};

const char *view_function_name(const struct frame *frame)
{
	return frame->name[0] ? frame->name : "(anonymous)";
}

struct position view_position(const struct frame *frame)
{
	return frame->at.line ? frame->at : frame->defined_at;
}

const struct frame *view_caller(const struct slow_io *operation)
{
	return stack_caller(operation->caller);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->cause, b->cause);
}

size_t view_shares(const struct verdict *verdict, struct share out[CAUSE_CNT])
{
	uint64_t total_ns = 0;
	size_t cnt = 0;

	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		total_ns += verdict->share_ns[cause];
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		uint64_t ns = verdict->share_ns[cause];

		if (ns)
			out[cnt++] = (struct share){ cause, ns, percent_of(ns, total_ns) };
	}
	qsort(out, cnt, sizeof(out[0]), compare_shares);
	return cnt;
}

double view_utilization(const struct loop_summary *loop)
{
	return percent_of(MIN(loop->busy_ns, loop->watched_ns), loop->watched_ns) / 100;
}

struct wall_anchor view_anchor(const struct report *report)
{
	return (struct wall_anchor){ report->start_ns, report->wall_start_ns };
}

uint64_t view_wall_ns(const struct wall_anchor *anchor, uint64_t time_ns)
{
	return saturating_sub(anchor->wall_ns + time_ns, anchor->time_ns);
}
