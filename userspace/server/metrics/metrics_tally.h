/*
 * Sums events and judged stalls by service, so that processes that come and go make no new series
 * and reset no counter. Under Kubernetes each container of a service has its own sums. Not
 * thread-safe.
 */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/server/metrics/traffic_tally.h"
#include "userspace/target/service_name.h"

/* Further ones share one more. A service gives up its place when it has long had no process. */
#define METRICS_SERVICES_MAX 64
/* Those in pods count apart. A node may run 250. */
#define METRICS_CONTAINERS_MAX 256
#define METRICS_OTHER_SERVICE "(other)"
#define METRICS_SERVICE_KEPT_NS (900 * NS_PER_S)

#define LOOP_ROLE_CNT (LOOP_WORKER + 1)
#define GC_KIND_CNT (GC_MARK_COMPACT + 1)
#define STALL_BOUND_CNT 6

/* The most that each bucket takes. One more takes the rest. */
extern const uint64_t stall_bounds_ns[STALL_BOUND_CNT];

struct time_total {
	uint64_t cnt, ns;
};

struct stall_histogram {
	uint64_t bucket_cnts[STALL_BOUND_CNT + 1];
	uint64_t total_ns;
};

/* Of a service's main loops, or of its workers'. */
struct loop_figures {
	bool seen, has_exact_gc; /* ever, of any of them */
	uint64_t watched_ns, busy_ns;
	struct stall_histogram stalls[CAUSE_CNT];
	struct time_total wake_delays[CAUSE_CNT], gc_pauses[GC_KIND_CNT];

	uint64_t loop_cnt; /* this group tells of now, and of the worst loop */
	uint64_t ongoing_ns;
	uint64_t finding_cnts[CAUSE_CNT]; /* the loops that have a finding which is no stall */
	double utilisation, heap_ratio;
};

/* Of a service's processes now: each figure is that of the worst. */
struct memory_figures {
	uint64_t bytes[AREA_CNT], survived_bytes;
	uint64_t growth_bytes_per_s[AREA_CNT]; /* 0 unless it is shown or suspected */
	uint64_t left_ns; /* 0: nothing grows towards a limit */
};

struct service_figures {
	char name[SERVICE_NAME_SZ];
	struct pod pod;
	uint64_t process_cnt, attach_cnt, crash_cnt, failed_exit_cnt;
	uint64_t out_of_memory_cnt;
	struct memory_figures memory;
	uint64_t throttled_ns, throttled_periods;
	uint64_t blind_ns;
	uint64_t lost_cnt, js_frame_cnt, unnamed_js_frame_cnt;
	struct loop_figures loops[LOOP_ROLE_CNT];
	traffic_figures_list traffic; /* only in a copy that was read */
};

typedef ARRAY_OF(struct service_figures) service_figures_list;

struct metrics_tally;

struct metrics_tally *metrics_tally_new(void);
void metrics_tally_free(struct metrics_tally *tally);

void metrics_tally_accept(struct metrics_tally *tally, const struct event *event);
/* One that goes on is left for its end. */
void metrics_tally_add_stall(struct metrics_tally *tally, const struct stall *stall);
void metrics_tally_add_wake_delay(struct metrics_tally *tally, const struct wake_delay *delay);
void metrics_tally_note_finding(struct metrics_tally *tally, const struct finding *finding);

/* A copy, which the caller releases. */
service_figures_list metrics_tally_read(struct metrics_tally *tally, uint64_t now_ns);
void service_figures_release(service_figures_list *list);
