/*
 * Every cause has its series from the start, at zero: rate() and increase() do not see what a
 * counter already holds when it first appears, and a first stall is the one that matters.
 */
#include "userspace/server/metrics/metrics_text.h"

#include <inttypes.h>

struct label {
	const char *name, *value; /* without either: none */
};

/* A metric, and the subject whose series are being written. */
struct metric_series {
	FILE *out;
	const char *name;
	const struct metrics_reading *reading;
	const struct service_figures *service; /* NULL: the whole of loopscope */
	const struct loop_figures *loops; /* NULL: the whole service */
	const struct traffic_figures *traffic; /* likewise */
	enum otlp_signal signal;
};

enum subject {
	OF_LOOPSCOPE,
	OF_AGENT,
	OF_SIGNAL, /* of --otlp */
	OF_SERVICE,
	OF_LOOPS,
	OF_ROUTE,
	OF_TARGET,
	OF_POOL,
};

static const struct {
	enum subject subject;
	const char *class_label, *name_label;
} traffic_kinds[] = {
	[TRAFFIC_ROUTE] = { OF_ROUTE, "method", "route" },
	[TRAFFIC_TARGET] = { OF_TARGET, "protocol", "target" },
	[TRAFFIC_POOL] = { OF_POOL, "pool", "target" },
};

enum unit {
	UNIT_COUNT,
	UNIT_NS,
	UNIT_RATIO,
};

struct metric {
	const char *name, *type, *help;
	enum subject subject;
	enum unit unit;
	size_t offset; /* of its one figure, in the struct of its subject */
	void (*put)(const struct metric_series *series); /* instead */
};

static void put_label(FILE *out, char separator, struct label label)
{
	if (!label.name || !label.value)
		return;
	fprintf(out, "%c%s=\"", separator, label.name);
	for (const char *at = label.value; *at; at++) {
		if (*at == '\\' || *at == '"' || *at == '\n')
			fputc_unlocked('\\', out);
		/* The format has no escape for the others, which a terminal might obey. */
		if (((unsigned char)*at < ' ' && *at != '\n') || *at == '\x7f')
			fprintf(out, "\\\\x%02x", *at);
		else
			fputc_unlocked(*at == '\n' ? 'n' : *at, out);
	}
	fputc_unlocked('"', out);
}

static void put_head(const struct metric_series *series, const char *suffix, struct label first,
		     struct label second)
{
	FILE *out = series->out;

	fprintf(out, "%s%s", series->name, suffix);
	put_label(out, '{', (struct label){ "host", series->reading->host });
	if (series->service) {
		struct pod_names pod = pod_names_of(&series->service->pod);

		put_label(out, ',', (struct label){ "service", series->service->name });
		put_label(out, ',', (struct label){ "namespace", pod.namespace });
		put_label(out, ',', (struct label){ "pod", pod.name });
		put_label(out, ',', (struct label){ "container", pod.container });
	}
	if (series->loops) {
		bool is_main = series->loops == &series->service->loops[LOOP_MAIN];

		put_label(out, ',', (struct label){ "loop", is_main ? "main" : "worker" });
	}
	if (series->traffic) {
		const struct traffic_figures *of = series->traffic;

		put_label(out, ',',
			  (struct label){ traffic_kinds[of->kind].class_label, of->class });
		put_label(out, ',', (struct label){ traffic_kinds[of->kind].name_label, of->name });
	}
	put_label(out, ',', first);
	put_label(out, ',', second);
	fputs("} ", out);
}

static void put_count(FILE *out, uint64_t cnt)
{
	fprintf(out, "%" PRIu64 "\n", cnt);
}

static void put_seconds(FILE *out, uint64_t ns)
{
	fprintf(out, "%" PRIu64 ".%06" PRIu64 "\n", ns / NS_PER_S, ns % NS_PER_S / NS_PER_US);
}

static void put_ratio(FILE *out, double ratio)
{
	fprintf(out, "%.4f\n", ratio);
}

static void put_total(const struct metric_series *series, struct label label,
		      struct time_total total)
{
	put_head(series, "_sum", label, (struct label){ 0 });
	put_seconds(series->out, total.ns);
	put_head(series, "_count", label, (struct label){ 0 });
	put_count(series->out, total.cnt);
}

/* There is one more bucket than there are bounds. */
static void put_histogram(const struct metric_series *series, struct label label,
			  const uint64_t *bounds_ns, size_t bound_cnt, const uint64_t *bucket_cnts,
			  uint64_t total_ns)
{
	struct time_total total = { .ns = total_ns };

	for (size_t i = 0; i <= bound_cnt; i++) {
		char bound[16] = "+Inf";

		if (i < bound_cnt)
			snprintf(bound, sizeof(bound), "%g", ns_to_ms(bounds_ns[i]) / 1000);
		total.cnt += bucket_cnts[i];
		put_head(series, "_bucket", label, (struct label){ "le", bound });
		put_count(series->out, total.cnt);
	}
	put_total(series, label, total);
}

static void put_stalls(const struct metric_series *series)
{
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		const struct stall_histogram *histogram = &series->loops->stalls[cause];

		if (!cause_has(cause, NO_STALL))
			put_histogram(series, (struct label){ "cause", cause_names[cause] },
				      stall_bounds_ns, STALL_BOUND_CNT, histogram->bucket_cnts,
				      histogram->total_ns);
	}
}

static void put_latencies(const struct metric_series *series)
{
	put_histogram(series, (struct label){ 0 }, latency_bounds_ns, LATENCY_BOUND_CNT,
		      series->traffic->bucket_cnts, series->traffic->total_ns);
}

/* A full pool is only judged for a report, and a process that ran out of memory has gone. */
static void put_findings(const struct metric_series *series)
{
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		if (!cause_has(cause, NO_STALL) || cause_has(cause, LEADS_REPORT) ||
		    cause == CAUSE_FULL_POOL)
			continue;
		put_head(series, "", (struct label){ "type", cause_names[cause] },
			 (struct label){ 0 });
		put_count(series->out, series->loops->finding_cnts[cause]);
	}
}

static void put_wake_delays(const struct metric_series *series)
{
	static const enum cause causes[] = { CAUSE_THROTTLED, CAUSE_STARVED };

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		put_total(series, (struct label){ "cause", cause_names[causes[i]] },
			  series->loops->wake_delays[causes[i]]);
}

/* Where pauses are not probed, a zero would be false. */
static void put_gc_pauses(const struct metric_series *series)
{
	const struct time_total *pauses = series->loops->gc_pauses;

	if (!series->loops->has_exact_gc)
		return;
	put_total(series, (struct label){ "kind", term_names[TERM_SCAVENGE] }, pauses[GC_SCAVENGE]);
	put_total(series, (struct label){ "kind", term_names[TERM_MARK_COMPACT] },
		  pauses[GC_MARK_COMPACT]);
}

/* Where no heap can be read, a zero would be false. */
static void put_heap_ratio(const struct metric_series *series)
{
	if (!(series->loops->heap_ratio > 0))
		return;
	put_head(series, "", (struct label){ 0 }, (struct label){ 0 });
	put_ratio(series->out, series->loops->heap_ratio);
}

/* A size that cannot be read is left out. */
static void put_size(const struct metric_series *series, struct label label, uint64_t bytes)
{
	if (!bytes)
		return;
	put_head(series, "", label, (struct label){ 0 });
	put_count(series->out, bytes);
}

static void put_memory(const struct metric_series *series)
{
	for (enum memory_area area = 0; area < AREA_CNT; area++)
		put_size(series, (struct label){ "area", memory_area_names[area] },
			 series->service->memory.bytes[area]);
}

static void put_survived(const struct metric_series *series)
{
	put_size(series, (struct label){ 0 }, series->service->memory.survived_bytes);
}

static void put_growth(const struct metric_series *series)
{
	for (enum memory_area area = 0; area < AREA_RSS; area++) {
		put_head(series, "", (struct label){ "area", memory_area_names[area] },
			 (struct label){ 0 });
		put_count(series->out, series->service->memory.growth_bytes_per_s[area]);
	}
}

static void put_time_left(const struct metric_series *series)
{
	if (!series->service->memory.left_ns)
		return;
	put_head(series, "", (struct label){ 0 }, (struct label){ 0 });
	put_seconds(series->out, series->service->memory.left_ns);
}

static void put_info(const struct metric_series *series)
{
	put_head(series, "", (struct label){ "version", LOOPSCOPE_VERSION },
		 (struct label){ "engine", series->reading->engine });
	put_count(series->out, 1);
}

static void put_of_signal(const struct metric_series *series, struct label label, uint64_t cnt)
{
	put_head(series, "",
		 (struct label){ "signal", series->signal == OTLP_TRACES ? "traces" : "logs" },
		 label);
	put_count(series->out, cnt);
}

static void put_otlp_sent(const struct metric_series *series)
{
	put_of_signal(series, (struct label){ 0 }, series->reading->otlp[series->signal].sent_cnt);
}

static void put_otlp_queued(const struct metric_series *series)
{
	put_of_signal(series, (struct label){ 0 },
		      series->reading->otlp[series->signal].queued_cnt);
}

static void put_otlp_dropped(const struct metric_series *series)
{
	static const char *const reasons[] = { DROP_REASONS(AS_NAME) };

	for (size_t i = 0; i < DROP_REASON_CNT; i++)
		put_of_signal(series, (struct label){ "reason", reasons[i] },
			      series->reading->otlp[series->signal].dropped_cnt[i]);
}

#define LOOPS(unit, field) OF_LOOPS, unit, offsetof(struct loop_figures, field), NULL
#define SERVICE(unit, field) OF_SERVICE, unit, offsetof(struct service_figures, field), NULL
#define TRAFFIC(subject, unit, field) subject, unit, offsetof(struct traffic_figures, field), NULL
#define OWN(unit, field) OF_LOOPSCOPE, unit, offsetof(struct metrics_reading, field), NULL
#define AGENT(field) OF_AGENT, UNIT_COUNT, offsetof(struct metrics_reading, agent.field), NULL

static const struct metric metrics[] = {
	{ "stall_seconds", "histogram", "The lengths of the stalls that have ended.", OF_LOOPS,
	  .put = put_stalls },
	{ "ongoing_stall_seconds", "gauge", "The age of the oldest stall that has not ended.",
	  LOOPS(UNIT_NS, ongoing_ns) },
	{ "ongoing_findings", "gauge", "The loops that now have a finding which is no stall.",
	  OF_LOOPS, .put = put_findings },
	{ "wake_delay_seconds", "summary",
	  "Waits of a woken loop for a CPU, of the threshold or longer.", OF_LOOPS,
	  .put = put_wake_delays },
	{ "loop_busy_seconds_total", "counter", "The time that loops have spent in turns.",
	  LOOPS(UNIT_NS, busy_ns) },
	{ "loop_watched_seconds_total", "counter", "The time for which loops have been watched.",
	  LOOPS(UNIT_NS, watched_ns) },
	{ "loop_utilisation_max_ratio", "gauge",
	  "The share of 10 s that the busiest loop has spent in turns.",
	  LOOPS(UNIT_RATIO, utilisation) },
	{ "loops", "gauge", "The loops that are watched.", LOOPS(UNIT_COUNT, loop_cnt) },
	{ "gc_pause_seconds", "summary", "The pauses for garbage collection.", OF_LOOPS,
	  .put = put_gc_pauses },
	{ "heap_used_max_ratio", "gauge", "The share of its limit that the fullest heap uses.",
	  OF_LOOPS, .put = put_heap_ratio },
	{ "request_seconds", "histogram", "The lengths of the requests that have ended.", OF_ROUTE,
	  .put = put_latencies },
	{ "requests_failed_total", "counter", "The requests that have failed or were aborted.",
	  TRAFFIC(OF_ROUTE, UNIT_COUNT, failed_cnt) },
	{ "requests_hanging", "gauge", "The requests that have waited far too long for a response.",
	  TRAFFIC(OF_ROUTE, UNIT_COUNT, waiting_cnt) },
	{ "call_seconds", "histogram", "The lengths of the outgoing calls that have ended.",
	  OF_TARGET, .put = put_latencies },
	{ "calls_failed_total", "counter", "The outgoing calls that have failed.",
	  TRAFFIC(OF_TARGET, UNIT_COUNT, failed_cnt) },
	{ "pool_wait_seconds_total", "counter", "The time that calls have waited for a connection.",
	  TRAFFIC(OF_POOL, UNIT_NS, total_ns) },
	{ "pool_waiting", "gauge", "The calls that are waiting for a connection.",
	  TRAFFIC(OF_POOL, UNIT_COUNT, waiting_cnt) },
	{ "memory_max_bytes", "gauge", "The most that one process or loop uses.", OF_SERVICE,
	  .put = put_memory },
	{ "heap_survived_max_bytes", "gauge",
	  "The most that a heap's last full collection has left.", OF_SERVICE,
	  .put = put_survived },
	{ "memory_growth_bytes_per_second", "gauge",
	  "The fastest steady growth, shown or suspected.", OF_SERVICE, .put = put_growth },
	{ "memory_time_left_seconds", "gauge",
	  "The least time until growth reaches the heap's or the cgroup's limit.", OF_SERVICE,
	  .put = put_time_left },
	{ "out_of_memory_total", "counter", "The processes and workers that ran out of memory.",
	  SERVICE(UNIT_COUNT, out_of_memory_cnt) },
	{ "throttled_seconds_total", "counter",
	  "The time for which a quota has held back the service's cgroups.",
	  SERVICE(UNIT_NS, throttled_ns) },
	{ "throttled_periods_total", "counter",
	  "The periods in which the service's cgroups have used up their quota.",
	  SERVICE(UNIT_COUNT, throttled_periods) },
	{ "processes", "gauge", "The processes that are watched.",
	  SERVICE(UNIT_COUNT, process_cnt) },
	{ "attaches_total", "counter", "The processes that loopscope has begun to watch.",
	  SERVICE(UNIT_COUNT, attach_cnt) },
	{ "crashes_total", "counter", "The processes that have died of a fatal signal.",
	  SERVICE(UNIT_COUNT, crash_cnt) },
	{ "failed_exits_total", "counter", "The processes that have exited with an error code.",
	  SERVICE(UNIT_COUNT, failed_exit_cnt) },
	{ "blind_seconds_total", "counter", "The time in which a stall could have been missed.",
	  SERVICE(UNIT_NS, blind_ns) },
	{ "lost_events_total", "counter", "Events that came faster than loopscope took them.",
	  SERVICE(UNIT_COUNT, lost_cnt) },
	{ "js_frames_total", "counter", "The JavaScript frames of all samples.",
	  SERVICE(UNIT_COUNT, js_frame_cnt) },
	{ "unnamed_js_frames_total", "counter", "The JavaScript frames that could not be named.",
	  SERVICE(UNIT_COUNT, unnamed_js_frame_cnt) },
	{ "info", "gauge", "The version and the engine.", OF_LOOPSCOPE, .put = put_info },
	{ "threshold_seconds", "gauge", "The shortest turn that is a stall.",
	  OWN(UNIT_NS, threshold_ns) },
	{ "own_cpu_seconds_total", "counter", "The CPU time of loopscope's own process.",
	  OWN(UNIT_NS, own_cpu_ns) },
	{ "own_resident_bytes", "gauge", "The resident memory of loopscope's own process.",
	  OWN(UNIT_COUNT, own_rss_bytes) },
	{ "unwatched_processes", "gauge", "Processes that the agent could not examine or watch.",
	  AGENT(refused_cnt) },
	{ "unrecorded_events_total", "counter",
	  "Events that were lost because the disk was behind.", AGENT(unrecorded_cnt) },
	{ "recordings_bytes", "gauge", "What the recordings use of the disk budget.",
	  AGENT(used_sz) },
	{ "recordings_limit_bytes", "gauge", "The disk budget.", AGENT(max_sz) },
	{ "otlp_sent_total", "counter", "The spans and logs that the collector has taken.",
	  OF_SIGNAL, .put = put_otlp_sent },
	{ "otlp_dropped_total", "counter", "The spans and logs that were dropped.", OF_SIGNAL,
	  .put = put_otlp_dropped },
	{ "otlp_queued", "gauge", "The spans and logs that are waiting to be sent.", OF_SIGNAL,
	  .put = put_otlp_queued },
};

static void put_subject(const struct metric_series *series, const struct metric *metric,
			const void *figures)
{
	const void *figure = (const char *)figures + metric->offset;

	if (metric->put) {
		metric->put(series);
		return;
	}
	put_head(series, "", (struct label){ 0 }, (struct label){ 0 });
	if (metric->unit == UNIT_RATIO)
		put_ratio(series->out, *(const double *)figure);
	else if (metric->unit == UNIT_NS)
		put_seconds(series->out, *(const uint64_t *)figure);
	else
		put_count(series->out, *(const uint64_t *)figure);
}

static void put_metric(FILE *out, const struct metrics_reading *reading,
		       const struct metric *metric)
{
	char name[64];
	struct metric_series series = { .out = out, .name = name, .reading = reading };

	snprintf(name, sizeof(name), "loopscope_%s", metric->name);
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric->help, name, metric->type);
	if (metric->subject == OF_LOOPSCOPE || metric->subject == OF_AGENT) {
		put_subject(&series, metric, reading);
		return;
	}
	for (; metric->subject == OF_SIGNAL && series.signal < OTLP_SIGNAL_CNT; series.signal++)
		if (reading->otlp[series.signal].is_used)
			put_subject(&series, metric, reading);
	array_for_each(service, &reading->services) {
		series.service = service;
		if (metric->subject == OF_SERVICE)
			put_subject(&series, metric, service);
		array_for_each(figures, &service->traffic) {
			struct metric_series of_traffic = series;

			of_traffic.traffic = figures;
			if (metric->subject == traffic_kinds[figures->kind].subject)
				put_subject(&of_traffic, metric, figures);
		}
		for (size_t role = 0; metric->subject == OF_LOOPS && role < LOOP_ROLE_CNT; role++) {
			series.loops = &service->loops[role];
			if (series.loops->seen)
				put_subject(&series, metric, series.loops);
		}
	}
}

static bool has_subject(const struct metrics_reading *reading, enum subject subject)
{
	if (subject == OF_SIGNAL)
		return reading->otlp[OTLP_TRACES].is_used || reading->otlp[OTLP_LOGS].is_used;
	return subject != OF_AGENT || reading->agent.max_sz;
}

void metrics_text(FILE *out, const struct metrics_reading *reading)
{
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		if (has_subject(reading, metrics[i].subject))
			put_metric(out, reading, &metrics[i]);
}
