#include "userspace/server/metrics/metrics.h"

#include <fcntl.h>
#include <pthread.h>
#include <time.h>

#include "core/text.h"
#include "userspace/server/metrics/metrics_text.h"

struct metrics {
	struct listener *listener;
	struct event_sink next_tap;

	pthread_mutex_t lock; /* guards this group */
	struct metrics_tally *tally;
	struct metrics_reading standing; /* without what a scrape reads afresh */
	struct otlp_exporter *exporter; /* NULL: none */
};

static void accept_event(void *context, const struct event *event)
{
	struct metrics *metrics = context;

	pthread_mutex_lock(&metrics->lock);
	if (event->kind == EVENT_RUN) {
		metrics->standing.engine = event->run.engine;
		text_copy_valid(metrics->standing.host, HOST_NAME_SZ, event->run.host);
	}
	metrics_tally_accept(metrics->tally, event);
	pthread_mutex_unlock(&metrics->lock);
	if (metrics->next_tap.accept)
		event_send(&metrics->next_tap, event);
}

void metrics_add_stall(void *context, const struct stall *stall)
{
	struct metrics *metrics = context;

	if (!metrics)
		return;
	pthread_mutex_lock(&metrics->lock);
	metrics_tally_add_stall(metrics->tally, stall);
	pthread_mutex_unlock(&metrics->lock);
}

void metrics_add_wake_delay(void *context, const struct wake_delay *delay)
{
	struct metrics *metrics = context;

	if (!metrics)
		return;
	pthread_mutex_lock(&metrics->lock);
	metrics_tally_add_wake_delay(metrics->tally, delay);
	pthread_mutex_unlock(&metrics->lock);
}

void metrics_note_finding(void *context, const struct finding *finding, uint64_t time_ns)
{
	struct metrics *metrics = context;

	(void)time_ns;
	if (!metrics)
		return;
	pthread_mutex_lock(&metrics->lock);
	metrics_tally_note_finding(metrics->tally, finding);
	pthread_mutex_unlock(&metrics->lock);
}

void metrics_set_agent_status(struct metrics *metrics, struct agent_status status)
{
	if (!metrics)
		return;
	pthread_mutex_lock(&metrics->lock);
	metrics->standing.agent = status;
	pthread_mutex_unlock(&metrics->lock);
}

void metrics_show_otlp(struct metrics *metrics, struct otlp_exporter *exporter)
{
	if (!metrics)
		return;
	pthread_mutex_lock(&metrics->lock);
	metrics->exporter = exporter;
	pthread_mutex_unlock(&metrics->lock);
}

static void read_own_cost(struct metrics_reading *reading)
{
	struct timespec cpu;
	struct task_stat stat;

	if (!clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu))
		reading->own_cpu_ns = timespec_to_ns(cpu);
	if (task_stat_read(AT_FDCWD, "/proc/self/stat", &stat))
		reading->own_rss_bytes = stat.rss_bytes;
}

static int answer(void *context, struct exchange *exchange)
{
	struct metrics *metrics = context;

	if (!text_equals(exchange_path(exchange), "/metrics")) {
		exchange_add_header(exchange, "Content-Type", "text/plain");
		fputs("there is no such page; the metrics are at /metrics\n",
		      exchange_body(exchange));
		return STATUS_NOT_FOUND;
	}
	pthread_mutex_lock(&metrics->lock);

	struct metrics_reading reading = metrics->standing;

	reading.services = metrics_tally_read(metrics->tally, clock_now_ns());
	for (enum otlp_signal signal = 0; metrics->exporter && signal < OTLP_SIGNAL_CNT; signal++)
		reading.otlp[signal] = otlp_exporter_counts(metrics->exporter, signal);
	pthread_mutex_unlock(&metrics->lock);
	read_own_cost(&reading);
	exchange_add_header(exchange, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
	metrics_text(exchange_body(exchange), &reading);
	service_figures_release(&reading.services);
	return STATUS_OK;
}

int metrics_open(const struct listen_address *address, struct live_options *options,
		 struct metrics **out, struct diag *d)
{
	struct metrics *metrics = must_calloc(1, sizeof(*metrics));

	pthread_mutex_init(&metrics->lock, NULL);
	metrics->next_tap = options->tap;
	metrics->tally = metrics_tally_new();
	metrics->standing.threshold_ns = options->threshold_ns;
	host_name(metrics->standing.host);

	int err = listener_open(address, (struct request_handler){ answer, metrics },
				&metrics->listener, d);

	if (err) {
		metrics_free(metrics);
		return err;
	}
	options->tap = (struct event_sink){ accept_event, metrics };
	*out = metrics;
	return 0;
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	listener_free(metrics->listener);
	metrics_tally_free(metrics->tally);
	pthread_mutex_destroy(&metrics->lock);
	free(metrics);
}

const struct listen_address *metrics_address(const struct metrics *metrics)
{
	return listener_address(metrics->listener);
}
