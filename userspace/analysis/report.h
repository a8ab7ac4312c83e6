/* The result of an analysis. Renderers read it and decide nothing. */
#pragma once

#include "core/clock.h"
#include "core/event.h"
#include "core/memory.h"
#include "userspace/analysis/cause.h"
#include "userspace/analysis/lists.h"
#include "userspace/analysis/memory/memory_report.h"
#include "userspace/analysis/requests/request_report.h"
#include "userspace/analysis/resonance/resonance_kinds.h"

/* Where a stall's time went, each with its JSON key. The parts add up to its length. */
#define BREAKDOWN_PARTS(X)                \
	X(PART_JS, "jsMs")                \
	X(PART_NATIVE, "nativeMs")        \
	X(PART_GC, "gcMs")                \
	X(PART_KERNEL, "kernelMs")        \
	X(PART_IO_WAIT, "ioWaitMs")       \
	X(PART_LOCK_WAIT, "lockWaitMs")   \
	X(PART_OTHER_WAIT, "otherWaitMs") \
	X(PART_RUN_QUEUE, "runQueueMs")   \
	X(PART_THROTTLED, "throttledMs")  \
	X(PART_STOPPED, "stoppedMs")      \
	X(PART_UNATTRIBUTED, "unattributedMs")

enum breakdown_part {
	BREAKDOWN_PARTS(AS_ENUM) PART_CNT
};

extern const char *const part_keys[PART_CNT];

/* 0 if `whole` is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Some work, and where it is done. */
struct site {
	enum cause cause;
	const struct frame *frame; /* NULL if none is to blame */
};

/* What some stretch of time is blamed on. The verdict on the whole run is report_state(). */
struct blame {
	enum cause cause;
	uint64_t share_ns[CAUSE_CNT]; /* of the time that was observed */
	const struct frame *culprit; /* NULL if no frame is to blame */
	struct stack stack; /* the commonest one through the culprit; may be empty */
	struct stack async_stack; /* the commonest async callers of that; may be empty */
	struct site held_up; /* the work that load or a collection held up; cause 0: none */
	struct evidence evidence;
};

struct stall {
	uint64_t id; /* from 1, in the order in which they were noticed */
	struct loop_id loop;
	uint64_t start_ns, duration_ns, wake_delay_ns;
	uint64_t uncertainty_ns; /* of its length; 0: exact */
	bool ongoing, started_before_attach, ended_by_exit;
	uint64_t sample_cnt, lost_events;
	uint64_t breakdown_ns[PART_CNT];
	struct blame blame;
	uint64_t lag_ns; /* how late it made the inspector's probe, if there is one */
	struct guilty_request request;
	uint64_t held_up_cnt; /* of requests; known only in a finished report */
};

/* An engine that samples from outside last sees a thread some time before it dies. */
static inline bool stall_may_be_longer(const struct stall *stall)
{
	return stall->started_before_attach || (stall->ended_by_exit && stall->uncertainty_ns);
}

/* A turn that is this old and still computing may never end. */
#define ENDLESS_AGE_NS NS_PER_S
#define STUCK_AGE_NS (750 * NS_PER_MS)

/* On a loop that often stalls, a run may well end within a stall that is about to end too. */
static inline bool stall_is_stuck(const struct stall *stall)
{
	return stall->ongoing &&
	       (stall->started_before_attach || stall->duration_ns >= STUCK_AGE_NS);
}

/* V8 itself gives up on a heap that stays above 80%; the reading may be a little older. */
#define NEAR_HEAP_LIMIT_PERCENT 75

static inline bool heap_is_near_limit(uint64_t used_bytes, uint64_t limit_bytes)
{
	return limit_bytes && used_bytes * 100 >= limit_bytes * NEAR_HEAP_LIMIT_PERCENT;
}

#define OWN_PAUSE_REASON_SZ 64

/* loopscope itself held the loop. That is never a stall, nor a finding. */
struct own_pause {
	struct loop_id loop;
	uint64_t start_ns, duration_ns;
	char reason[OWN_PAUSE_REASON_SZ];
};

enum lag_reason {
	LAG_UNEXPLAINED,
	LAG_STALL,
	LAG_WAKE_DELAY,
	LAG_OWN_PAUSE,
	LAG_REASON_CNT,
};

/* The inspector's probe ran late. */
struct lag {
	struct loop_id loop;
	uint64_t end_ns, duration_ns; /* it ran at end_ns, that long after it was due */
	uint64_t clock_error_ns;
	enum lag_reason reason;
	/* What held the loop, unless the lag is unexplained. */
	uint64_t stall_id, held_ns;
	char own_pause[OWN_PAUSE_REASON_SZ];
	struct blame blame;
};

struct lag_total {
	uint64_t cnt, total_ns, worst_ns;
};

/* An asynchronous operation. Texts are NULL where they do not apply. */
struct slow_io {
	struct loop_id loop;
	enum slow_io_kind kind;
	uint64_t end_ns, duration_ns;
	char *target, *method, *error;
	uint32_t status; /* of HTTP; 0 for none */
	struct stack caller;
	bool ongoing, started_before_attach;
	bool is_of_request; /* that --requests follows, and that was still open */
	uint64_t queued_ns, loop_delay_ns;
};

/* The slow operations that share a kind, a method and a target. */
struct slow_io_group {
	uint64_t cnt, error_cnt, total_ns;
	struct slow_io worst;
};

/* The inspector's measurements, and the slow operations that --requests saw; else all zeroes. */
struct inspection {
	bool probed; /* lag was measured */
	uint64_t interval_ns, io_threshold_ns; /* of the probe; 0: unknown, or not watched */
	ARRAY_OF(struct lag) lags; /* the worst, in time order */
	struct lag_total lag_totals[LAG_REASON_CNT];
	ARRAY_OF(struct own_pause) own_pauses; /* the first */
	uint64_t slow_io_cnt;
	ARRAY_OF(struct slow_io) slow_ios; /* the worst, in time order */
	ARRAY_OF(struct slow_io_group) slow_io_groups; /* by total time, largest first */
	uint64_t memory_reading_cnt;
	struct memory_event memory_before, memory_after;
};

struct wake_delay {
	struct loop_id loop;
	uint64_t start_ns, duration_ns;
	struct blame blame;
};

enum severity {
	SEVERITY_LOW,
	SEVERITY_MEDIUM,
	SEVERITY_HIGH
};

/* Sums for a line through the logarithms of stalls' input lengths (x) and own times (y). */
struct growth_fit {
	uint8_t input_of, unit; /* an enum term each; stalls with others are left out */
	uint8_t length_cnt;
	uint64_t lengths[3]; /* the first that differ */
	double cnt, x, y, xx, xy, yy;
};

/* One fault of one loop: the stalls of a call site, or a cause with the trait NO_STALL. */
struct finding {
	struct loop_id loop;
	enum severity severity;
	uint64_t stall_cnt, wake_delay_cnt;
	uint64_t case_cnt; /* how often it happened, if it is no stall */
	uint64_t process_cnt; /* that have it, in a service's report; else 0 */
	uint64_t worst_stall_id; /* 0: none */
	uint64_t total_ns, worst_ns;
	bool ongoing, stuck; /* one of them is */
	bool started_before_attach, may_be_longer; /* of the worst */
	uint64_t breakdown_ns[PART_CNT]; /* of all of them */
	struct blame blame; /* of the worst, but with the shares of all */
	struct guilty_route routes[FINDING_ROUTES_MAX]; /* the first to be seen, commonest first */
	struct growth_fit growth;
};

static inline uint64_t finding_cnt(const struct finding *finding)
{
	return finding->stall_cnt + finding->wake_delay_cnt + finding->case_cnt;
}

/* Whether a loop or its pool was held up. Any other finding only makes a run degraded. */
static inline bool finding_blocks(const struct finding *finding)
{
	return !cause_has(finding->blame.cause, NO_STALL) ||
	       finding->blame.cause == CAUSE_FULL_POOL;
}

/* A cause that takes much of a loop's time outside stalls. */
struct advisory {
	struct loop_id loop;
	uint64_t total_ns;
	double percentage; /* of the time for which the loop was watched */
	double busy_percentage; /* of its time in turns that were no stalls */
	struct blame blame;
};

struct hot_function {
	struct loop_id loop;
	const struct frame *frame; /* at its hottest line */
	uint64_t self_ns; /* with the native code and system calls that it runs */
	double percentage; /* of the time for which the loop was watched */
	struct stack stack; /* a typical one: JavaScript frames only */
};

struct gc_pause {
	uint64_t start_ns, duration_ns;
	enum gc_kind kind;
};

struct loop_summary {
	struct loop_id id;
	uint64_t watched_ns, busy_ns;
	uint64_t stall_cnt, stalled_ns;
	uint64_t turn_cnt, turn_p50_ns, turn_p90_ns, turn_p99_ns, turn_max_ns;
	bool gc_exact; /* else the pauses are estimated from samples, and short ones are missed */
	uint64_t gc_cnt, gc_total_ns, gc_worst_ns;
	ARRAY_OF(struct gc_pause) gc_pauses; /* the longest, in time order */
	uint64_t heap_used_bytes, heap_limit_bytes; /* 0: unknown */
	bool allocation_known;
	uint64_t allocated_bytes;
	double allocation_bytes_per_s;
};

/* CPU time from one source, over the time between its first and last reading. */
struct cpu_usage {
	enum resource_source source;
	pid_t pid, tid; /* 0 where they do not apply */
	char *name; /* of the cgroup */
	bool usage_known; /* else only the quota and throttling are */
	uint64_t used_ns;
	double percent; /* of one CPU; for the host, of all of them */
	uint32_t cpu_cnt; /* of the host */
	uint64_t quota_ns, period_ns; /* 0: no quota */
	uint64_t throttled_ns, throttled_periods;
};

struct target_summary {
	pid_t pid;
	char *node_version; /* NULL if unknown */
	char *title;
	bool exited;
	struct exit_event exit;
	uint64_t rss_bytes;
	char *service;
	struct pod pod;
};

/* One of the recordings that a service's report was made of. */
struct recording_summary {
	char *folder, *host;
	pid_t pid; /* of its first process */
	uint64_t start_ns, end_ns; /* of the part that was read */
};

/* All zeroes unless the report is of a folder of recordings. */
struct service_summary {
	char *name;
	size_t recording_cnt; /* known from the start */
	ARRAY_OF(struct recording_summary) recordings; /* by their start */
	uint64_t covered_ns; /* by at least one of them */
};

/* Why a stretch of the report's time is not known. A later one says more than an earlier. */
enum recording_gap {
	GAP_NONE,
	GAP_DROPPED, /* the recorder's budget overtook the reading */
	GAP_DAMAGED, /* a shard is damaged or missing */
};

/* The start of a run, which its report leaves out. */
struct warm_up {
	uint64_t asked_ns; /* 0: there is none */
	bool is_over; /* else the run was all warm-up, and the report is of that */
	uint64_t length_ns, stall_cnt; /* once it is over */
};

struct rule_results;

struct report {
	char *engine;
	char *engine_limits; /* what it cannot see; NULL if nothing */
	char *host; /* NULL if unknown */
	uint64_t resolution_ns; /* 0: stalls are timed exactly */
	uint64_t threshold_ns;
	uint64_t start_ns, duration_ns, wall_start_ns;
	uint64_t dropped_before_ns; /* by the recording's budget; 0 if nothing was */
	struct service_summary service;
	struct warm_up warm_up;
	const struct rule_results *rules; /* borrowed; NULL unless CI rules were judged */
	ARRAY_OF(struct target_summary) targets;
	ARRAY_OF(struct loop_summary) loops;
	ARRAY_OF(struct stall) stalls; /* the worst, in time order */
	ARRAY_OF(struct wake_delay) wake_delays; /* likewise */
	ARRAY_OF(struct finding) findings; /* worst first, workers' last */
	ARRAY_OF(struct advisory) advisories; /* largest first */
	ARRAY_OF(struct hot_function) hot_functions; /* hottest first */
	ARRAY_OF(struct cpu_usage) cpu;
	ARRAY_OF(struct resonance) resonances; /* by the time lost, most first */
	struct inspection inspection;
	struct request_report requests;
	struct memory_report memory;
	ARRAY_OF(struct warning) warnings; /* it owns their texts */
	struct {
		uint64_t stalls, wake_delays, findings, gc_pauses, loops, warnings, resonances;
		uint64_t lags, own_pauses, slow_ios, slow_io_groups;
	} omitted;
	struct {
		uint64_t samples, lost_events, js_frames, unnamed_js_frames, cut_stacks;
		uint64_t blind_ns; /* in which a stall could have been missed */
		bool is_blind[BLIND_REASON_CNT];
	} quality;
};

/* Its duration, but for any time between the recordings of a service. */
static inline uint64_t report_covered_ns(const struct report *report)
{
	return report->service.covered_ns ?: report->duration_ns;
}

/* A limit on findings. Those of a service's processes are joined only at the end. */
static inline size_t report_room(const struct report *report, size_t cnt)
{
	return cnt + 16 * report->service.recording_cnt;
}

/* The time of which a loop's findings take a share. A service outlasts its processes. */
uint64_t report_window_ns(const struct report *report, const struct loop_id *loop);

static inline enum recording_gap report_gap(const struct report *report)
{
	if (report->quality.is_blind[BLIND_SHARD_DAMAGED])
		return GAP_DAMAGED;
	return report->quality.is_blind[BLIND_SHARD_DROPPED] ? GAP_DROPPED : GAP_NONE;
}

/* The answer in one word, each with its JSON name. The first that fits is the report's. */
#define REPORT_STATES(X)                                                                   \
	X(STATE_CRASHED, "crashed")                                                        \
	X(STATE_STUCK, "stuck") /* a main loop is */                                       \
	X(STATE_BLOCKED, "blocked") /* a main loop has stalled */                          \
	X(STATE_POOL_FULL, "pool-full")                                                    \
	X(STATE_DELAYED, "delayed") /* wake delays; a worker's only if none has stalled */ \
	X(STATE_WORKERS_ONLY, "workers-only")                                              \
	X(STATE_DEGRADED, "degraded") /* something failed that is no stall */              \
	X(STATE_UNSURE, "unsure") /* no finding, but not all was seen */                   \
	X(STATE_HEALTHY, "healthy")                                                        \
	X(STATE_NO_DATA, "no-data") /* no loop was watched */

enum report_state {
	REPORT_STATES(AS_ENUM) REPORT_STATE_CNT
};

extern const char *const report_state_names[REPORT_STATE_CNT];

enum report_state report_state(const struct report *report);
/* What the state would be if only the loops counted, and neither requests nor exits. */
enum report_state report_loop_state(const struct report *report);

enum target_fate {
	FATE_RUNNING,
	FATE_ENDED, /* by itself, or because it was asked to */
	FATE_UNKNOWN, /* it is gone, and may have crashed */
	FATE_FAILED, /* it exited with an error code */
	FATE_CRASHED,
};

enum target_fate target_fate(const struct target_summary *target);
/* The first target with that fate; NULL if there is none. */
const struct target_summary *report_find_fate(const struct report *report, enum target_fate fate);

static inline bool blame_clears_code(const struct blame *blame)
{
	return cause_is_environment(blame->cause);
}

void target_summary_release(struct target_summary *target);
void report_free(struct report *report); /* accepts NULL */

/* A report owns the lists of frames in its stacks, and the texts of its evidence. */
struct stack stack_copy(struct stack stack);
void stack_release(struct stack *stack);
struct blame blame_copy(const struct blame *blame);
void blame_release(struct blame *blame);
#define release_blame(item) blame_release(&(item)->blame)
void blame_set_text(struct blame *blame, enum evidence_text key, const char *text);
void blame_set_term(struct blame *blame, enum evidence_text key, enum term term);
