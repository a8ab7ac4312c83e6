/* The one verdict on a run. The headline, the JSON, gates, pages and comparisons all read it. */
#include <signal.h>

#include "userspace/analysis/report.h"

/* What shells and Node's signal handlers add to a signal, to make an exit code of it. */
#define SIGNAL_CODE_BASE 128

const char *const report_state_names[REPORT_STATE_CNT] = { REPORT_STATES(AS_NAME) };

static bool asks_to_stop(uint32_t signal)
{
	return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

enum target_fate target_fate(const struct target_summary *target)
{
	uint32_t number = target->exit.number;

	if (!target->exited)
		return FATE_RUNNING;
	switch (target->exit.reason) {
	case EXIT_REASON_SIGNAL:
		return asks_to_stop(number) ? FATE_ENDED : FATE_CRASHED;
	case EXIT_REASON_CODE:
		return !number || asks_to_stop(number - SIGNAL_CODE_BASE) ? FATE_ENDED
									  : FATE_FAILED;
	case EXIT_REASON_EXEC:
		return FATE_ENDED;
	default:
		return FATE_UNKNOWN;
	}
}

const struct target_summary *report_find_fate(const struct report *report, enum target_fate fate)
{
	array_for_each(target, &report->targets)
		if (target_fate(target) == fate)
			return target;
	return NULL;
}

static bool is_stuck(const struct report *report)
{
	array_for_each(stall, &report->stalls)
		if (stall->loop.role == LOOP_MAIN && stall_is_stuck(stall))
			return true;
	return false;
}

static enum report_state state_of_findings(const struct report *report)
{
	bool stalled[LOOP_WORKER + 1] = { false }, pool_full = false, main_delayed = false;

	if (is_stuck(report))
		return STATE_STUCK;
	array_for_each(loop, &report->loops)
		stalled[loop->id.role] |= loop->stall_cnt > 0;
	array_for_each(finding, &report->findings) {
		pool_full |= finding->blame.cause == CAUSE_FULL_POOL;
		main_delayed |= finding->loop.role == LOOP_MAIN && finding->wake_delay_cnt;
	}
	if (stalled[LOOP_MAIN])
		return STATE_BLOCKED;
	if (pool_full)
		return STATE_POOL_FULL;
	return stalled[LOOP_WORKER] && !main_delayed ? STATE_WORKERS_ONLY : STATE_DELAYED;
}

static bool watched_a_loop(const struct report *report)
{
	array_for_each(loop, &report->loops)
		if (loop->watched_ns)
			return true;
	return false;
}

enum report_state report_loop_state(const struct report *report)
{
	array_for_each(finding, &report->findings)
		if (finding_blocks(finding))
			return state_of_findings(report);
	/* The stalls of a process that ran out of memory may have no finding but that. */
	array_for_each(loop, &report->loops)
		if (loop->stall_cnt && report->findings.cnt)
			return state_of_findings(report);
	if (report->quality.blind_ns)
		return STATE_UNSURE;
	return watched_a_loop(report) ? STATE_HEALTHY : STATE_NO_DATA;
}

static bool ran_out_of_memory(const struct report *report, enum loop_role role)
{
	array_for_each(finding, &report->findings)
		if (finding->blame.cause == CAUSE_OUT_OF_MEMORY && finding->loop.role == role)
			return true;
	return false;
}

enum report_state report_state(const struct report *report)
{
	enum report_state state = report_loop_state(report);

	/* Its parent may have reaped it before the signal could be read. */
	if (report_find_fate(report, FATE_CRASHED) || ran_out_of_memory(report, LOOP_MAIN))
		return STATE_CRASHED;
	/* A worker's death is worse than the waits and stalls that come with it. */
	if (state >= STATE_DELAYED && ran_out_of_memory(report, LOOP_WORKER))
		return STATE_DEGRADED;
	if (report->findings.cnt || report->requests.findings.cnt ||
	    report_find_fate(report, FATE_FAILED))
		return MIN(state, STATE_DEGRADED);
	if (state == STATE_HEALTHY &&
	    (report_find_fate(report, FATE_UNKNOWN) || requests_were_missed(&report->requests)))
		return STATE_UNSURE;
	return state;
}
