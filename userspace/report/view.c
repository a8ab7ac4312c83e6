#include "userspace/report/view.h"

#include "core/clock.h"

const char *const severity_names[] = {
	[SEVERITY_LOW] = "low",
	[SEVERITY_MEDIUM] = "medium",
	[SEVERITY_HIGH] = "high",
};

const char *const change_names[CHANGE_CNT] = {
	[CHANGE_UNKNOWN] = "unknown", [CHANGE_NONE] = "unchanged", [CHANGE_BETTER] = "improved",
	[CHANGE_WORSE] = "regressed", [CHANGE_MIXED] = "mixed",	   [CHANGE_NEW] = "new",
	[CHANGE_GONE] = "removed",
};

const char *const route_percentile_keys[ROUTE_PERCENTILE_CNT] = { "p50Ms", "p95Ms", "p99Ms" };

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

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->cause, b->cause);
}

size_t view_shares(const struct blame *blame, struct share out[CAUSE_CNT])
{
	uint64_t total_ns = 0;
	size_t cnt = 0;

	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		total_ns += blame->share_ns[cause];
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		uint64_t ns = blame->share_ns[cause];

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

const char *lane_source_name(const struct resource_lane *lane)
{
	return lane_kinds[lane->metric].from_v8 ? "v8" : source_names[lane->owner.source];
}

char *lane_owner_name(const struct resource_lane *lane)
{
	static const char *const groups[] = {
		[THREAD_OTHER] = "other threads",	  [THREAD_MAIN] = "main thread",
		[THREAD_WORKER] = "worker threads",	  [THREAD_POOL] = "pool threads",
		[THREAD_V8_HELPER] = "V8 helper threads",
	};

	if (lane->owner.tid)
		return must_format("%s %d", lane_source_name(lane), real_id(lane->owner.tid));
	return must_strdup(lane->owner.source == SOURCE_THREAD ? groups[lane->owner.role]
							       : lane_source_name(lane));
}
