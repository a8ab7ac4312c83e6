/* The first two lines of the text report: what was watched, and the verdict in one sentence. */
#include <string.h>

#include "userspace/report/format.h"
#include "userspace/report/text_sections.h"
#include "userspace/report/text_verdict.h"
#include "userspace/report/wording.h"

#define TITLE_COLUMNS_MAX 24
#define VERSION_COLUMNS_MAX 20

static const struct {
	const char *label;
	enum ink ink;
} states[REPORT_STATE_CNT] = {
	[STATE_STUCK] = { "STUCK NOW", INK_ALARM },
	[STATE_BLOCKED] = { "BLOCKED", INK_ALARM },
	[STATE_POOL_FULL] = { "POOL FULL", INK_WARNING },
	[STATE_DELAYED] = { "DELAYED", INK_WARNING },
	[STATE_WORKERS_ONLY] = { "WORKERS ONLY", INK_WARNING },
	[STATE_UNSURE] = { "UNSURE", INK_WARNING },
	[STATE_HEALTHY] = { "HEALTHY", INK_GOOD },
	[STATE_NO_DATA] = { "NO DATA", INK_WARNING },
};

struct totals {
	uint64_t stall_cnt, stalled_ns, wake_delay_cnt;
	size_t stalled_loop_cnt;
	double worst_percent; /* of one loop's time */
	bool lower_bound;
};

/* Main loops and workers are never added up: a worker may block by design. */
static struct totals add_up(const struct report *report, enum loop_role role)
{
	struct totals totals = { 0 };

	array_for_each(loop, &report->loops) {
		double percent =
			percent_of(MIN(loop->stalled_ns, loop->watched_ns), loop->watched_ns);

		if (loop->id.role != role || !loop->stall_cnt)
			continue;
		totals.stall_cnt += loop->stall_cnt;
		totals.stalled_ns += loop->stalled_ns;
		totals.stalled_loop_cnt++;
		totals.worst_percent = MAX(totals.worst_percent, percent);
	}
	array_for_each(finding, &report->findings) {
		if (finding->loop.role != role)
			continue;
		totals.wake_delay_cnt += finding->wake_delay_cnt;
		totals.lower_bound |= finding->may_be_longer;
	}
	return totals;
}

/* --thread and --stall may choose a worker alone. */
static bool has_only_workers(const struct report *report)
{
	array_for_each(loop, &report->loops)
		if (loop->id.role == LOOP_MAIN)
			return false;
	return report->loops.cnt > 0;
}

/* Where Node is installed would leave no room for the script's name. */
static const char *without_directory(const char *title)
{
	const char *slash = title[0] == '/' ? memrchr(title, '/', strcspn(title, " ")) : NULL;

	return slash ? slash + 1 : title;
}

static void put_targets(struct page *page, const struct report *report)
{
	size_t exited_cnt = 0;

	array_for_each(target, &report->targets)
		exited_cnt += target->exited;
	if (report->targets.cnt == 1) {
		const struct target_summary *target = &report->targets.items[0];

		page_words(page, INK_PLAIN, "pid %d", target->pid);
		if (target->title && target->title[0]) {
			page_words(page, INK_PLAIN, " (");
			page_clipped(page, INK_PLAIN, without_directory(target->title),
				     TITLE_COLUMNS_MAX);
			page_words(page, INK_PLAIN, ")");
		}
		if (target->node_version) {
			page_words(page, INK_PLAIN, ", Node ");
			page_clipped(page, INK_PLAIN, target->node_version, VERSION_COLUMNS_MAX);
		}
	} else {
		page_words(page, INK_PLAIN, "%zu processes", report->targets.cnt);
	}
	if (exited_cnt) {
		page_words(page, INK_PLAIN, ", ");
		if (report->targets.cnt > 1)
			page_words(page, INK_ALARM, "%zu ", exited_cnt);
		page_words(page, INK_ALARM, "EXITED");
	}
}

static void put_header(struct page *page, const struct report *report)
{
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_STRONG, "loopscope  ");
	put_targets(page, report);
	if (has_several_loops(report))
		page_words(page, INK_PLAIN, ", %s",
			   format_counted(report->loops.cnt + report->omitted.loops, "loop").text);
	page_words(page, INK_PLAIN, ", %s with %s", format_duration(report->duration_ns).text,
		   report->engine);
	page_end(page);
}

static void put_stalls(struct page *page, const struct report *report, const struct totals *totals,
		       const char *kind_of_loop)
{
	page_words(page, INK_PLAIN, "%s blocked %s for %s%s, %s%s of %s time.",
		   format_counted(totals->stall_cnt, "stall").text,
		   has_several_loops(report)
			   ? format_counted(totals->stalled_loop_cnt, kind_of_loop).text
		   : has_only_workers(report) ? "the worker"
					      : "the loop",
		   totals->lower_bound ? "at least " : "", format_duration(totals->stalled_ns).text,
		   totals->stalled_loop_cnt > 1 ? "up to " : "",
		   format_percent(totals->worst_percent).text,
		   totals->stalled_loop_cnt > 1 ? "a loop's" : "its");
}

/* The longest stall of a main loop that is stuck, or else ongoing; NULL if there is none. */
static const struct stall *find_ongoing(const struct report *report)
{
	const struct stall *longest = NULL;

	array_for_each(stall, &report->stalls)
		if (stall->ongoing && stall->loop.role == LOOP_MAIN &&
		    (!longest || stall_is_stuck(stall) > stall_is_stuck(longest) ||
		     (stall_is_stuck(stall) == stall_is_stuck(longest) &&
		      stall->duration_ns > longest->duration_ns)))
			longest = stall;
	return longest;
}

static void put_stuck(struct page *page, const struct report *report, const struct stall *stuck,
		      const struct totals *totals)
{
	if (has_several_loops(report))
		page_words(page, INK_PLAIN, "The main loop of pid %d", stuck->loop.pid);
	else
		page_words(page, INK_PLAIN, "The loop");
	page_words(page, INK_PLAIN, " has been blocked for %s%s.",
		   stuck->started_before_attach ? "at least " : "",
		   format_duration(stuck->duration_ns).text);
	if (totals->stall_cnt > 1) {
		page_words(page, INK_PLAIN, " In all, ");
		put_stalls(page, report, totals, "main loop");
	}
}

/* The worst; NULL if no pool was full. */
static const struct finding *find_full_pool(const struct report *report)
{
	array_for_each(finding, &report->findings)
		if (finding->full_pool_cnt)
			return finding;
	return NULL;
}

static void put_findings(struct page *page, const struct report *report, enum report_state state)
{
	struct totals mains = add_up(report, LOOP_MAIN), workers = add_up(report, LOOP_WORKER);
	uint64_t wake_delay_cnt = mains.wake_delay_cnt + workers.wake_delay_cnt;
	const struct stall *ongoing = find_ongoing(report);
	const struct finding *pool = find_full_pool(report);

	if (state == STATE_STUCK && ongoing) {
		put_stuck(page, report, ongoing, &mains);
	} else if (state == STATE_BLOCKED) {
		put_stalls(page, report, &mains, "main loop");
		if (ongoing)
			page_words(page, INK_PLAIN, " The run ended %s into a stall.",
				   format_duration(ongoing->duration_ns).text);
	} else if (state == STATE_WORKERS_ONLY) {
		if (!has_only_workers(report))
			page_words(page, INK_PLAIN, "No main loop stalled. ");
		put_stalls(page, report, &workers, "worker");
	} else {
		page_words(page, INK_PLAIN, "No %s.",
			   workers.stall_cnt ? "main loop stalled" : "stall");
	}
	if (wake_delay_cnt && mains.stall_cnt)
		page_words(page, INK_PLAIN, " %s.",
			   format_counted(wake_delay_cnt, "wake delay").text);
	else if (wake_delay_cnt)
		page_words(page, INK_PLAIN, " But %s waited %s or more for a CPU.",
			   format_counted(wake_delay_cnt, "wake-up").text,
			   format_duration(report->threshold_ns).text);
	if (pool)
		page_words(page, INK_PLAIN, " libuv's thread pool was full for %s.",
			   format_duration(pool->total_ns).text);
}

static void put_healthy(struct page *page, const struct report *report)
{
	char *no_stall = wording_no_stall(report);
	uint64_t longest_ns = 0;

	array_for_each(loop, &report->loops)
		longest_ns = MAX(longest_ns, loop->turn_max_ns);
	page_words(page, INK_PLAIN, "%s", no_stall);
	if (longest_ns)
		page_words(page, INK_PLAIN, "; the longest turn took %s",
			   format_duration(longest_ns).text);
	page_words(page, INK_PLAIN, ".");
	free(no_stall);
}

void text_summary(struct page *page, const struct report *report)
{
	enum report_state state = report_state(report);

	put_header(page, report);
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, states[state].ink, "%s  ", states[state].label);
	if (state == STATE_HEALTHY)
		put_healthy(page, report);
	else if (state == STATE_UNSURE)
		page_words(page, INK_PLAIN, "No stall is in what could be read.");
	else if (state == STATE_NO_DATA)
		page_words(page, INK_PLAIN, "No event loop was seen.");
	else
		put_findings(page, report, state);
	if (has_only_workers(report))
		page_words(page, INK_PLAIN, " No main loop was looked at.");
	array_for_each(warning, &report->warnings)
		if (strstr(*warning, UNWATCHED_CHILDREN))
			page_words(page, INK_WARNING,
				   " Node.js child processes were not watched; see --children.");
	text_inspection_remarks(page, report);
	if (report->gap)
		page_words(page, INK_WARNING, " A part of the recording %s.",
			   report->gap == GAP_DAMAGED ? "is damaged"
						      : "was dropped while it was read");
	if (report->quality.lost_events)
		page_words(page, INK_WARNING, " With %s lost, this may be incomplete.",
			   format_counted(report->quality.lost_events, "event").text);
	page_end(page);
}
