/* How large a finding is, and how the headline tells of one that is no stall. */
#include "userspace/report/wording/memory_wording.h"
#include "userspace/report/wording/wording.h"

/* Patterns for phrase_fill(). The first row that can be filled is used. */
static const struct {
	enum cause cause;
	const char *size, *headline;
} no_stall_rows[] = {
	{ CAUSE_TIMER_STORM, "timers wake the loop {firesPerSecond} times a second",
	  "Timers wake the loop {firesPerSecond} times a second." },
	{ CAUSE_TIMER_STORM, "a timer fires without pause", "A timer fires without pause." },
	{ CAUSE_N_PLUS_ONE, "{callsPerRequest} × {statement}[, {eachMs} each]",
	  "One request sends the same call {callsPerRequest} times[, from {caller}]." },
	{ CAUSE_SLOW_QUERY, "{statement}, no reply after {ageMs}",
	  "A query[ from {caller}] has had no reply for {ageMs}." },
	{ CAUSE_SLOW_QUERY, "{statement}, {eachMs} each in {slowCalls} of {calls} calls",
	  "A query[ from {caller}] takes {eachMs}." },
	{ CAUSE_POOL_EXHAUSTED,
	  "{idleConnections} of {poolSize} connections[ to {target}] taken but idle[; up to "
	  "{queueLength} waiting]",
	  "Calls wait for a pool whose connections[ to {target}] are all taken, though "
	  "{idleConnections} are idle." },
	{ CAUSE_POOL_EXHAUSTED,
	  "calls wait {queuedMs} for a connection[ to {target}][; {poolSize} in use][, up to "
	  "{queueLength} waiting]",
	  "Calls wait {queuedMs} for a free connection[ to {target}]." },
	{ CAUSE_POOL_EXHAUSTED,
	  "no free connection[ to {target}] for {fullMs}[; {poolSize} in use][, up to "
	  "{queueLength} waiting]",
	  "Calls have waited for a free connection[ to {target}] for {fullMs}." },
};

static char *fill_row(const struct finding *finding, bool is_headline)
{
	char *text = NULL;

	if (cause_has(finding->blame.cause, OF_MEMORY))
		return (is_headline ? memory_wording_headline
				    : memory_wording_size)(&finding->blame, finding->loop.role);
	for (size_t i = 0; i < ARRAY_SIZE(no_stall_rows) && !text; i++)
		if (no_stall_rows[i].cause == finding->blame.cause)
			text = phrase_fill(is_headline ? no_stall_rows[i].headline
						       : no_stall_rows[i].size,
					   &finding->blame.evidence);
	return text
		       ?: must_format(is_headline ? "There is %s." : "%s",
				      cause_wordings[finding->blame.cause]->noun);
}

static char *word_size(const struct finding *finding)
{
	struct figure stalls = format_counted(finding->stall_cnt, "stall");
	struct figure delays = format_counted(finding->wake_delay_cnt, "wake delay");
	const char *first = finding->stall_cnt ? stalls.text : delays.text;
	bool both = finding->stall_cnt && finding->wake_delay_cnt;
	const char *bound = finding->may_be_longer ? "at least " : "";

	if (finding->blame.cause == CAUSE_FULL_POOL)
		return must_format("full for %s%s; work queued for %s or more",
				   format_duration(finding->total_ns).text,
				   finding->ongoing ? " so far" : "",
				   format_duration(finding->worst_ns).text);
	if (cause_has(finding->blame.cause, NO_STALL))
		return fill_row(finding, false);
	if (finding_cnt(finding) == 1)
		return must_format("%s of %s%s%s", first, bound,
				   format_duration(finding->worst_ns).text,
				   finding->ongoing ? " so far" : "");
	return must_format("%s%s%s, %s%s in total, worst %s%s", first, both ? " and " : "",
			   both ? delays.text : "", bound, format_duration(finding->total_ns).text,
			   bound, format_duration(finding->worst_ns).text);
}

char *wording_finding_size(const struct finding *finding)
{
	char *text = word_size(finding);

	/* Only stalls are summed over processes. */
	if (finding->process_cnt > 1)
		format_append(&text, ", in %s%s processes",
			      cause_has(finding->blame.cause, NO_STALL) ? "the worst of " : "",
			      format_count(finding->process_cnt).text);
	return text;
}

char *wording_finding_headline(const struct finding *finding)
{
	if (finding->blame.cause == CAUSE_FULL_POOL)
		return must_format("libuv's thread pool was full for %s.",
				   format_duration(finding->total_ns).text);
	return fill_row(finding, true);
}

char *wording_machine_share(const struct blame *blame, char *clause)
{
	uint64_t total_ns = 0;

	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		total_ns += blame->share_ns[cause];

	double percent = percent_of(blame->share_ns[blame->evidence.machine_cause], total_ns);

	return format_join(
		must_format("Also, %s of the time was lost because", format_percent(percent).text),
		" ", clause);
}
