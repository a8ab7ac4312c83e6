#include "userspace/server/otlp/exporter.h"

#include "core/hash.h"
#include "core/host.h"
#include "core/text.h"
#include "userspace/report/otlp/records.h"
#include "userspace/report/wording/format.h"
#include "userspace/server/otlp/sender.h"

#define EXIT_WAIT_NS (2 * NS_PER_S)
#define YEAR_NS (NS_PER_S * 365 * 24 * 3600)
#define WARNING_INTERVAL_NS (60 * NS_PER_S)
/* A process's findings come after its exit, with the next report. */
#define ENDED_PROCESSES_MAX 1024
#define RESOURCE_ATTRIBUTES 1

static const char *const record_nouns[OTLP_SIGNAL_CNT] = {
	[OTLP_TRACES] = "span",
	[OTLP_LOGS] = "log",
};

struct exported_process {
	UT_hash_handle hh;
	pid_t pid; /* 0 stands for all of a report's */
	bool has_ended;
	struct otlp_exporter *exporter;
	uint64_t host_key;
	byte_list resources[OTLP_SIGNAL_CNT];
};

struct exported_signal {
	struct otlp_sender *sender; /* NULL: it is not sent */
	enum otlp_encoding encoding;
	uint64_t quiet_until_ns, told_dropped_cnt;
};

struct otlp_exporter {
	struct otlp_options options;
	struct otlp_settings settings;
	struct stall_listener next;
	struct exported_signal signals[OTLP_SIGNAL_CNT];
	char host[HOST_NAME_SZ];
	struct wall_anchor anchor; /* of the recording */
	bool has_several_hosts; /* among a service's recordings */
	struct exported_process *processes; /* by pid, oldest first */
	size_t ended_cnt;
};

/*
 * The user may rename the service and the host. Else what is known of the process comes first: an
 * agent's own variables would describe the agent's pod.
 */
static byte_list resource_of(const struct otlp_exporter *exporter, enum otlp_encoding encoding,
			     pid_t pid, const struct process_event *process)
{
	const otlp_pairs *given = &exporter->settings.attributes;
	struct otlp_message resource = otlp_message_with_attributes(encoding, RESOURCE_ATTRIBUTES);
	const char *renamed =
		exporter->options.has_own_service ? NULL : otlp_pairs_find(given, "service.name");
	const char *version = process->node_version;
	char *service = renamed ? must_strdup(renamed) : service_of(process);
	const char *host = pid || !exporter->has_several_hosts ? exporter->host : NULL;
	const char *const known[][2] = {
		{ "service.name", service },
		{ "host.name", otlp_pairs_find(given, "host.name") ?: host },
		{ "process.runtime.name", "nodejs" },
		{ "process.runtime.version", version && *version == 'v' ? version + 1 : version },
		{ "k8s.namespace.name", process->pod.namespace },
		{ "k8s.pod.name", process->pod.name },
		{ "k8s.container.name", process->pod.container },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		otlp_add_text(&resource, known[i][0], known[i][1]);
	if (pid)
		otlp_add_count(&resource, "process.pid", (uint64_t)real_id(pid));
	array_for_each(pair, given) {
		bool is_known = text_equals(pair->key, "process.pid");

		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			is_known |= known[i][1] && text_equals(pair->key, known[i][0]);
		if (!is_known)
			otlp_add_text(&resource, pair->key, pair->value);
	}
	free(service);
	return otlp_message_finish(&resource);
}

static void free_process(struct exported_process *process)
{
	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++)
		array_free(&process->resources[i]);
	free(process);
}

static void remove_process(struct otlp_exporter *exporter, struct exported_process *process)
{
	exporter->ended_cnt -= process->has_ended;
	HASH_DEL(exporter->processes, process);
	free_process(process);
}

static struct exported_process *add_process(struct otlp_exporter *exporter, pid_t pid,
					    const struct process_event *seen)
{
	struct exported_process *process = hash_find(exporter->processes, pid, pid);

	if (process)
		remove_process(exporter, process);
	process = must_new(struct exported_process, .pid = pid, .exporter = exporter,
			   .host_key = fingerprint_text(0, exporter->host));
	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++)
		process->resources[i] =
			resource_of(exporter, exporter->signals[i].encoding, pid, seen);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_ADD(hh, exporter->processes, pid, sizeof(process->pid), process);
	return process;
}

static void end_process(struct otlp_exporter *exporter, pid_t pid)
{
	struct exported_process *process = hash_find(exporter->processes, pid, pid);

	if (!process || process->has_ended)
		return;
	if (exporter->ended_cnt == ENDED_PROCESSES_MAX) {
		struct exported_process *oldest = exporter->processes;

		while (!oldest->has_ended)
			oldest = oldest->hh.next;
		remove_process(exporter, oldest);
	}
	process->has_ended = true;
	exporter->ended_cnt++;
}

static bool make_room(void *context, enum otlp_signal signal, size_t cnt)
{
	const struct exported_process *process = context;
	struct otlp_sender *sender = process->exporter->signals[signal].sender;

	return sender && otlp_sender_make_room(sender, cnt);
}

static void take_record(void *context, enum otlp_signal signal, byte_list record)
{
	const struct exported_process *process = context;

	otlp_sender_add(process->exporter->signals[signal].sender, &process->resources[signal],
			record);
}

static struct exported_process *add_stand_in(struct otlp_exporter *exporter, const char *service)
{
	return add_process(exporter, 0,
			   &(struct process_event){ .title = "",
						    .service = service ?: "unknown_service:node" });
}

static struct otlp_outlet outlet_of(struct otlp_exporter *exporter, pid_t pid)
{
	struct exported_process *process =
		hash_find(exporter->processes, pid, pid) ?: add_stand_in(exporter, NULL);

	/* The wall clock may be set while an agent runs. */
	if (exporter->options.is_live)
		exporter->anchor = (struct wall_anchor){ clock_now_ns(), clock_wall_ns() };
	return (struct otlp_outlet){
		{ exporter->signals[OTLP_TRACES].encoding, exporter->signals[OTLP_LOGS].encoding },
		exporter->anchor,
		process->host_key,
		exporter->settings.sends_unsampled,
		make_room,
		take_record,
		process,
	};
}

/* "12 spans (10 as the queue was full, 2 rejected)" */
static char *describe_drops(enum otlp_signal signal, const struct otlp_counts *counts)
{
	static const char *const reasons[DROP_REASON_CNT] = {
		[DROP_QUEUE_FULL] = "as the queue was full",
		[DROP_REJECTED] = "rejected",
		[DROP_UNDELIVERED] = "not delivered in time",
	};
	char *text =
		must_strdup(format_counted(otlp_dropped_cnt(counts), record_nouns[signal]).text);
	const char *separator = " (";

	for (size_t i = 0; i < DROP_REASON_CNT; i++) {
		if (!counts->dropped_cnt[i])
			continue;
		format_append(&text, "%s%s %s", separator,
			      format_count(counts->dropped_cnt[i]).text, reasons[i]);
		separator = ", ";
	}
	return format_append(&text, ")");
}

static bool warn_of_problem(struct otlp_exporter *exporter, struct otlp_sender *sender)
{
	struct diag problem;

	if (!otlp_sender_take_problem(sender, &problem))
		return false;
	warner_say(&exporter->options.warner, WARNING_OUTPUT, "%s", problem.message);
	return true;
}

/* At once, and then once a minute at most. */
static void warn_if_due(struct otlp_exporter *exporter, enum otlp_signal which)
{
	struct exported_signal *signal = &exporter->signals[which];

	if (!signal->sender || clock_now_ns() < signal->quiet_until_ns)
		return;

	struct otlp_counts counts = otlp_sender_counts(signal->sender);
	bool has_dropped = otlp_dropped_cnt(&counts) > signal->told_dropped_cnt;

	if (warn_of_problem(exporter, signal->sender) || has_dropped)
		signal->quiet_until_ns = clock_now_ns() + WARNING_INTERVAL_NS;
	if (!has_dropped)
		return;

	char *drops = describe_drops(which, &counts);

	signal->told_dropped_cnt = otlp_dropped_cnt(&counts);
	warner_say(&exporter->options.warner, WARNING_OUTPUT,
		   "--otlp has dropped %s so far; check the collector at %.120s", drops,
		   otlp_sender_url(signal->sender));
	free(drops);
}

#define PASS_ON(exporter, callback, ...)                                                  \
	do {                                                                              \
		if ((exporter)->next.callback)                                            \
			(exporter)->next.callback((exporter)->next.context, __VA_ARGS__); \
	} while (0)

static void note_host(struct otlp_exporter *exporter, const char *name)
{
	char host[sizeof(exporter->host)];

	text_copy_valid(host, sizeof(host), name);
	exporter->has_several_hosts |= exporter->host[0] && !text_equals(host, exporter->host);
	memcpy(exporter->host, host, sizeof(host));
}

static void on_event(void *context, const struct event *event)
{
	struct otlp_exporter *exporter = context;

	if (event->kind == EVENT_RUN) {
		exporter->anchor = (struct wall_anchor){ event->time_ns, event->run.wall_ns };
		note_host(exporter, event->run.host ?: "");
	} else if (event->kind == EVENT_PROCESS) {
		add_process(exporter, event->pid, &event->process);
	} else if (event->kind == EVENT_PROCESS_EXIT) {
		struct otlp_outlet outlet = outlet_of(exporter, event->pid);

		otlp_log_exit(&outlet, event);
		end_process(exporter, event->pid);
	} else if (event->kind == EVENT_WATERMARK && exporter->options.is_live) {
		for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_CNT; signal++)
			warn_if_due(exporter, signal);
	}
	PASS_ON(exporter, on_event, event);
}

static void on_stall(void *context, const struct stall *stall)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of(exporter, stall->loop.pid);

	otlp_log_stall(&outlet, stall);
	otlp_trace_stall(&outlet, stall);
	PASS_ON(exporter, on_stall, stall);
}

static void on_wake_delay(void *context, const struct wake_delay *delay)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of(exporter, delay->loop.pid);

	otlp_log_wake_delay(&outlet, delay);
	PASS_ON(exporter, on_wake_delay, delay);
}

static void on_lag(void *context, const struct lag *lag)
{
	PASS_ON((struct otlp_exporter *)context, on_lag, lag);
}

static void on_slow_io(void *context, const struct slow_io *operation)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of(exporter, operation->loop.pid);

	otlp_trace_slow_io(&outlet, operation);
	PASS_ON(exporter, on_slow_io, operation);
}

static void on_finding(void *context, const struct finding *finding, uint64_t time_ns)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of(exporter, finding->loop.pid);

	otlp_log_finding_change(&outlet, finding, time_ns);
	PASS_ON(exporter, on_finding, finding, time_ns);
}

static void on_request(void *context, const struct kept_request *request)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of(exporter, request->pid);

	otlp_trace_request(&outlet, request);
	PASS_ON(exporter, on_request, request);
}

/* For what a report knows only of all its processes together. */
static struct otlp_outlet outlet_of_all(struct otlp_exporter *exporter, const struct report *report)
{
	const char *service = report->targets.cnt ? report->targets.items[0].service : NULL;

	if (report->targets.cnt == 1)
		return outlet_of(exporter, report->targets.items[0].pid);
	array_for_each(target, &report->targets)
		if (!text_equals(target->service, service))
			service = NULL;
	add_stand_in(exporter, service);
	return outlet_of(exporter, 0);
}

static void on_report(void *context, const struct report *report)
{
	struct otlp_exporter *exporter = context;
	struct otlp_outlet outlet = outlet_of_all(exporter, report);

	array_for_each(finding, &report->requests.findings)
		otlp_log_route_finding(&outlet, report, finding);
	otlp_log_blind_time(&outlet, report);
	array_for_each(finding, &report->findings) {
		outlet = finding->process_cnt > 1 ? outlet_of_all(exporter, report)
						  : outlet_of(exporter, finding->loop.pid);
		otlp_log_finding(&outlet, report, finding);
	}
	PASS_ON(exporter, on_report, report);
}

int otlp_exporter_open(const struct otlp_options *options, struct stall_listener *listener,
		       struct otlp_exporter **out, struct diag *d)
{
	struct otlp_exporter *exporter =
		must_new(struct otlp_exporter, .options = *options, .next = *listener);
	int err = otlp_settings_read(options->url, &exporter->settings, d);

	for (size_t i = 0; i < OTLP_SIGNAL_CNT && !err; i++) {
		struct otlp_endpoint *endpoint = &exporter->settings.endpoints[i];

		exporter->signals[i].encoding = endpoint->encoding;
		if (endpoint->host)
			err = otlp_sender_start(endpoint, options->is_live,
						&exporter->signals[i].sender, d);
	}
	if (err) {
		otlp_exporter_finish(exporter, &(struct diag){ 0 });
		otlp_exporter_free(exporter);
		return err;
	}
	*listener = (struct stall_listener){ .on_stall = on_stall,
					     .on_wake_delay = on_wake_delay,
					     .on_lag = on_lag,
					     .on_slow_io = on_slow_io,
					     .context = exporter,
					     .on_finding = on_finding,
					     .on_event = on_event,
					     .on_request = on_request,
					     .on_report = on_report };
	*out = exporter;
	return 0;
}

struct otlp_counts otlp_exporter_counts(struct otlp_exporter *exporter, enum otlp_signal signal)
{
	struct otlp_sender *sender = exporter->signals[signal].sender;

	return sender ? otlp_sender_counts(sender) : (struct otlp_counts){ 0 };
}

bool otlp_exporter_finish(struct otlp_exporter *exporter, struct diag *summary)
{
	uint64_t deadline_ns =
		clock_now_ns() + (exporter->options.is_live ? EXIT_WAIT_NS : YEAR_NS);
	char *sent = NULL, *dropped = NULL;

	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++)
		if (exporter->signals[i].sender)
			otlp_sender_close(exporter->signals[i].sender, deadline_ns);
	for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_CNT; signal++) {
		struct otlp_sender *sender = exporter->signals[signal].sender;

		if (!sender)
			continue;
		otlp_sender_await(sender);

		struct otlp_counts counts = otlp_sender_counts(sender);

		warn_of_problem(exporter, sender);
		format_append(&sent, "%s%s", sent ? " and " : "",
			      format_counted(counts.sent_cnt, record_nouns[signal]).text);
		if (otlp_dropped_cnt(&counts))
			dropped = dropped ? format_join(dropped, " and ",
							describe_drops(signal, &counts))
					  : describe_drops(signal, &counts);
	}

	bool is_whole = !dropped;

	if (is_whole)
		diag_fail(summary, 0, "Sent %s by OTLP", sent ?: "nothing");
	else
		diag_fail(summary, 0, "--otlp sent %s, but dropped %s; check the collector", sent,
			  dropped);
	free(sent);
	free(dropped);
	return is_whole;
}

void otlp_exporter_free(struct otlp_exporter *exporter)
{
	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++)
		if (exporter->signals[i].sender)
			otlp_sender_free(exporter->signals[i].sender);
	hash_free_all(exporter->processes, free_process);
	otlp_settings_release(&exporter->settings);
	free(exporter);
}
