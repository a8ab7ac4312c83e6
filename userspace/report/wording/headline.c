/* The sentences that go with a report's state. */
#include "userspace/report/wording/wording.h"

#include "userspace/report/view.h"
#include "userspace/report/wording/memory_wording.h"

static const char *const blind_reasons[BLIND_REASON_CNT] = {
	[BLIND_LOST_EVENTS] = "events were lost",
	[BLIND_ENGINE_GAP] = "loopscope could not look",
	[BLIND_UNWATCHED] = "a process or worker could not be watched",
	[BLIND_REQUESTS_UNWATCHED] = "some requests could not be followed",
	[BLIND_NOT_RECORDED] = "the disk was full or too slow",
	[BLIND_SHARD_DAMAGED] = "a part of the recording is damaged, missing or cut short",
	[BLIND_SHARD_DROPPED] = "a part of the recording was dropped while it was read",
};

struct stall_totals {
	uint64_t stall_cnt, stalled_ns, wake_delay_cnt;
	uint64_t earlier_ns; /* of the same stalls, before the run */
	size_t stalled_loop_cnt;
	double worst_percent; /* of one loop's time */
	bool lower_bound;
};

/* Main loops and workers are never added up: a worker may block by design. */
static struct stall_totals add_up(const struct report *report, enum loop_role role)
{
	struct stall_totals totals = { 0 };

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
	array_for_each(stall, &report->stalls)
		if (stall->loop.role == role && stall->started_before_attach)
			totals.earlier_ns += saturating_sub(report->start_ns, stall->start_ns);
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

static void put_stalls(char **out, const struct report *report, const struct stall_totals *totals,
		       const char *kind_of_loop)
{
	format_append(out, "%s blocked %s for %s%s, %s%s of %s time.",
		      format_counted(totals->stall_cnt, "stall").text,
		      has_several_loops(report)
			      ? format_counted(totals->stalled_loop_cnt, kind_of_loop).text
		      : has_only_workers(report) ? "the worker"
						 : "the loop",
		      totals->lower_bound ? "at least " : "",
		      format_duration(totals->stalled_ns).text,
		      totals->stalled_loop_cnt > 1 ? "up to " : "",
		      format_percent(totals->worst_percent).text,
		      totals->stalled_loop_cnt > 1 ? "a loop's" : "its");
	if (totals->earlier_ns >= NS_PER_MS)
		format_append(out, " Another %s lay before this run.",
			      format_duration(totals->earlier_ns).text);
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

static void put_stuck(char **out, const struct report *report, const struct stall *stuck,
		      const struct stall_totals *totals)
{
	if (has_several_loops(report))
		format_append(out, "The main loop of pid %s", format_pid(stuck->loop.pid).text);
	else
		format_append(out, "The loop");
	format_append(out, " has been blocked for %s%s.",
		      stuck->started_before_attach ? "at least " : "",
		      format_duration(stuck->duration_ns).text);
	if (totals->stall_cnt > 1) {
		format_append(out, " In all, ");
		put_stalls(out, report, totals, "main loop");
	}
}

static void put_findings(char **out, const struct report *report, enum report_state state)
{
	struct stall_totals mains = add_up(report, LOOP_MAIN),
			    workers = add_up(report, LOOP_WORKER);
	uint64_t wake_delay_cnt = mains.wake_delay_cnt + workers.wake_delay_cnt;
	const struct stall *ongoing = find_ongoing(report);

	if (state == STATE_STUCK && ongoing) {
		put_stuck(out, report, ongoing, &mains);
	} else if (state == STATE_BLOCKED) {
		put_stalls(out, report, &mains, "main loop");
		if (ongoing)
			format_append(out, " The run ended %s into a stall.",
				      format_duration(ongoing->duration_ns).text);
	} else if (state == STATE_WORKERS_ONLY) {
		if (!has_only_workers(report))
			format_append(out, "No main loop stalled. ");
		put_stalls(out, report, &workers, "worker");
	} else {
		format_append(out, "No %s.", workers.stall_cnt ? "main loop stalled" : "stall");
	}
	if (wake_delay_cnt && mains.stall_cnt)
		format_append(out, " %s.", format_counted(wake_delay_cnt, "wake delay").text);
	else if (wake_delay_cnt)
		format_append(out, " But %s waited %s or more for a CPU.",
			      format_counted(wake_delay_cnt, "wake-up").text,
			      format_duration(report->threshold_ns).text);
}

static void put_no_stall(char **out, const struct report *report)
{
	uint64_t longest_ns = 0;

	array_for_each(loop, &report->loops)
		longest_ns = MAX(longest_ns, loop->turn_max_ns);
	*out = format_join(*out, "", wording_no_stall(report));
	if (longest_ns)
		format_append(out, "; the longest turn took %s", format_duration(longest_ns).text);
	format_append(out, ".");
}

static void put_loops(char **out, const struct report *report)
{
	enum report_state state = report_loop_state(report);

	if (state == STATE_HEALTHY)
		put_no_stall(out, report);
	else if (state == STATE_UNSURE)
		format_append(out, "No stall is in what was seen.");
	else if (state == STATE_NO_DATA)
		format_append(out, "No event loop was seen.");
	else
		put_findings(out, report, state);
}

/* Tells of the processes that crashed; if none did, of those that failed or vanished. */
static void put_exit(char **out, const struct report *report)
{
	const struct target_summary *first = report_find_fate(report, FATE_CRASHED)
						     ?: report_find_fate(report, FATE_FAILED)
								?: report_find_fate(report, FATE_UNKNOWN);
	size_t cnt = 0;

	if (!first)
		return;
	array_for_each(target, &report->targets)
		cnt += target_fate(target) == target_fate(first);
	format_append(out, "Process %s ", format_pid(first->pid).text);
	if (target_fate(first) == FATE_CRASHED)
		format_append(out, "was killed by %s", format_signal(first->exit.number).text);
	else if (target_fate(first) == FATE_FAILED)
		format_append(out, "exited with code %u", first->exit.number);
	else
		format_append(out, "ended for an unknown reason");
	if (cnt > 1)
		format_append(out, ", and %s more %s", format_count(cnt - 1).text,
			      target_fate(first) == FATE_CRASHED  ? "crashed"
			      : target_fate(first) == FATE_FAILED ? "failed"
								  : "did");
	format_append(out, ". ");
}

/* One sentence for each kind of finding that is no stall, about the worst of that kind. */
static void put_no_stall_findings(char **out, const struct report *report, bool before_loops)
{
	bool is_told[CAUSE_CNT] = { false };

	array_for_each(finding, &report->findings) {
		enum cause cause = finding->blame.cause;
		bool leads = cause_has(cause, LEADS_REPORT) ||
			     report_loop_state(report) > STATE_DEGRADED;

		if (!cause_has(cause, NO_STALL) || is_told[cause] || leads != before_loops)
			continue;

		char *sentence = wording_finding_headline(finding);

		format_append(out, before_loops ? "%s " : " %s", sentence);
		free(sentence);
		is_told[cause] = true;
	}
}

/* The sentence that explains the report's state comes first. */
static char *word_sentences(const struct report *report)
{
	const struct request_report *requests = &report->requests;
	char *route =
		requests->findings.cnt ? wording_route_finding(requests->findings.items) : NULL;
	bool loops_lead = report_loop_state(report) < STATE_DEGRADED;
	char *text = NULL;

	put_exit(&text, report);
	if (route && !loops_lead)
		format_append(&text, "%s. ", route);
	put_no_stall_findings(&text, report, true);
	put_loops(&text, report);
	put_no_stall_findings(&text, report, false);
	if (route && loops_lead)
		format_append(&text, " %s.", route);
	free(route);
	return text;
}

char *wording_blind_time(const struct report *report)
{
	const char *separator = ": ";
	char *text = must_format("For %s or more, a fault could have been missed",
				 format_duration(report->quality.blind_ns).text);
	for (enum blind_reason reason = 0; reason < BLIND_REASON_CNT; reason++) {
		if (!report->quality.is_blind[reason])
			continue;
		format_append(&text, "%s%s", separator, blind_reasons[reason]);
		separator = "; ";
	}
	return format_append(&text, ".");
}

#define add_remark(headline, ...) (*array_push(&(headline)->remarks) = must_format(__VA_ARGS__))

static void add_what_was_left_out(struct headline *headline, const struct report *report)
{
	struct wall_anchor anchor = view_anchor(report);

	if (report->quality.blind_ns)
		*array_push(&headline->remarks) = wording_blind_time(report);
	if (report->dropped_before_ns)
		add_remark(headline,
			   "This covers the time from %s; the recording's budget dropped "
			   "what came before.",
			   format_iso_time(view_wall_ns(&anchor, report->dropped_before_ns)).text);
	if (report->warm_up.is_over)
		add_remark(headline, "A warm-up of %s, with %s, is left out.",
			   format_duration(report->warm_up.length_ns).text,
			   format_counted(report->warm_up.stall_cnt, "stall").text);
	else if (report->warm_up.asked_ns)
		add_remark(headline, "The run was all warm-up, and this is the report of that.");
	if (has_only_workers(report))
		add_remark(headline, "No main loop was looked at.");
	array_for_each(warning, &report->warnings)
		if (warning->code == WARNING_CHILDREN)
			add_remark(headline,
				   "Node.js child processes were not watched; see --children.");
	if (requests_were_missed(&report->requests)) {
		char *unfollowed = wording_unfollowed(&report->requests);

		add_remark(headline, "Some requests may have failed unseen: %s.", unfollowed);
		free(unfollowed);
	} else if (report_state(report) == STATE_HEALTHY && !report->requests.cnt) {
		add_remark(headline, report->requests.followed
					     ? "No HTTP/1 request was seen to end."
					     : "Requests were not looked at; see --requests.");
	}
}

struct headline headline_of(const struct report *report)
{
	const struct inspection *inspection = &report->inspection;
	const struct lag_total *unexplained = &inspection->lag_totals[LAG_UNEXPLAINED];
	struct headline headline = { .text = word_sentences(report) };

	/* The first advisory, if it is of a rise to a size that the process has never had. */
	if (report->advisories.cnt && cause_has(report->advisories.items->blame.cause, OF_MEMORY) &&
	    !report->advisories.items->blame.evidence.numbers[EVIDENCE_EARLIER_PEAK])
		*array_push(&headline.remarks) = memory_wording_headline(
			&report->advisories.items->blame, report->advisories.items->loop.role);
	if (unexplained->cnt)
		add_remark(&headline, "No stall explains %s of up to %s.",
			   format_counted(unexplained->cnt, "lag event").text,
			   format_duration(unexplained->worst_ns).text);
	if (inspection->slow_io_cnt)
		add_remark(&headline, "%s; see Slow I/O.",
			   format_counted(inspection->slow_io_cnt, "slow I/O call").text);
	add_what_was_left_out(&headline, report);
	return headline;
}

void headline_release(struct headline *headline)
{
	array_for_each(remark, &headline->remarks)
		free(*remark);
	array_free(&headline->remarks);
	free(headline->text);
}
