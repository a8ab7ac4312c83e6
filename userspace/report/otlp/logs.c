/* Stalls, findings, crashes and blind time as log records. Each has an event's name. */
#include "userspace/report/otlp/attributes.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define LOG_TIME OTLP_FIELD(1, "timeUnixNano")
#define LOG_SEVERITY OTLP_FIELD(2, "severityNumber")
#define LOG_SEVERITY_TEXT OTLP_FIELD(3, "severityText")
#define LOG_BODY OTLP_FIELD(5, "body")
#define LOG_ATTRIBUTES 6
#define LOG_TRACE_ID OTLP_FIELD(9, "traceId")
#define LOG_SPAN_ID OTLP_FIELD(10, "spanId")
#define LOG_OBSERVED_TIME OTLP_FIELD(11, "observedTimeUnixNano")
#define LOG_EVENT_NAME OTLP_FIELD(12, "eventName")

static const struct {
	uint32_t number;
	const char *text;
} levels[] = {
	[SEVERITY_LOW] = { 9, "INFO" },
	[SEVERITY_MEDIUM] = { 13, "WARN" },
	[SEVERITY_HIGH] = { 17, "ERROR" },
};

struct log_head {
	const char *name;
	enum severity severity;
	uint64_t time_ns;
};

/* False if there is no room for it. */
static bool begin_log(const struct otlp_outlet *outlet, struct log_head head,
		      struct otlp_message *out)
{
	if (!outlet->make_room(outlet->context, OTLP_LOGS, 1))
		return false;
	*out = otlp_message_with_attributes(outlet->encodings[OTLP_LOGS], LOG_ATTRIBUTES);
	otlp_put_time(out, LOG_TIME, view_wall_ns(&outlet->anchor, head.time_ns));
	otlp_put_time(out, LOG_OBSERVED_TIME, clock_wall_ns());
	otlp_put_enum(out, LOG_SEVERITY, levels[head.severity].number);
	otlp_put_text(out, LOG_SEVERITY_TEXT, levels[head.severity].text);
	otlp_put_text(out, LOG_EVENT_NAME, head.name);
	return true;
}

/* Frees `body`. */
static void send_log(const struct otlp_outlet *outlet, struct otlp_message *log, char *body)
{
	otlp_put_text_value(log, LOG_BODY, body);
	free(body);
	outlet->take(outlet->context, OTLP_LOGS, otlp_message_finish(log));
}

void otlp_log_stall(const struct otlp_outlet *outlet, const struct stall *stall)
{
	const struct guilty_request *guilty = &stall->request;
	const struct request_label *label = &guilty->label;
	uint64_t key = otlp_key_of(outlet, stall->loop.tid, stall->start_ns);
	struct log_head head = { "loopscope.stall",
				 stall->ongoing ? SEVERITY_HIGH : SEVERITY_MEDIUM,
				 stall->start_ns };
	struct otlp_message log;

	if (!begin_log(outlet, head, &log))
		return;

	struct span_place place =
		label->trace_id[0] ? otlp_place_in(label->trace_id, key) : otlp_own_place(key);
	char *body = must_format("Event loop %s for %s%s%s", stall->ongoing ? "stuck" : "blocked",
				 stall_may_be_longer(stall) ? "at least " : "",
				 format_duration(stall->duration_ns).text,
				 stall->ongoing ? " so far" : "");

	body = format_join(body, ": ", wording_cause_and_line(&stall->blame));
	if (guilty->own_ns)
		body = format_join(body, guilty->inferred ? ", probably for " : ", for ",
				   wording_work(&label->name, label->name.route, &guilty->unit));
	otlp_put_trace_id(&log, LOG_TRACE_ID, place.trace);
	otlp_put_span_id(&log, LOG_SPAN_ID, place.span);
	otlp_add_stall(&log, stall, key);
	otlp_add_route(&log, &label->name);
	send_log(outlet, &log, body);
}

void otlp_log_wake_delay(const struct otlp_outlet *outlet, const struct wake_delay *delay)
{
	struct log_head head = { "loopscope.wake_delay", SEVERITY_MEDIUM, delay->start_ns };
	struct otlp_message log;

	if (!begin_log(outlet, head, &log))
		return;
	otlp_add_ms(&log, "loopscope.wake_delay.duration_ms", delay->duration_ns);
	otlp_add_loop(&log, &delay->loop);
	otlp_add_blame(&log, &delay->blame, delay->loop.role);
	send_log(outlet, &log,
		 must_format("Event loop waited %s for a CPU: %s",
			     format_duration(delay->duration_ns).text,
			     cause_names[delay->blame.cause]));
}

static void send_finding(const struct otlp_outlet *outlet, struct otlp_message *log,
			 const struct finding *finding)
{
	if (finding->process_cnt <= 1)
		otlp_add_loop(log, &finding->loop);
	otlp_add_blame(log, &finding->blame, finding->loop.role);
	if (finding->routes[0].stall_cnt)
		otlp_add_route(log, &finding->routes[0].name);
	send_log(outlet, log,
		 format_join(wording_cause_and_line(&finding->blame), ": ",
			     wording_finding_size(finding)));
}

void otlp_log_finding_change(const struct otlp_outlet *outlet, const struct finding *finding,
			     uint64_t time_ns)
{
	const char *cause = cause_names[finding->blame.cause];
	struct log_head head = {
		finding->ongoing ? "loopscope.finding.start" : "loopscope.finding.end",
		finding->ongoing ? MAX(finding->severity, SEVERITY_MEDIUM) : SEVERITY_LOW, time_ns
	};
	struct otlp_message log;

	if (!begin_log(outlet, head, &log))
		return;
	if (finding->ongoing) {
		send_finding(outlet, &log, finding);
		return;
	}
	otlp_add_loop(&log, &finding->loop);
	otlp_add_text(&log, "loopscope.cause", cause);
	send_log(outlet, &log, must_format("%s is no longer seen", cause));
}

static bool begin_period_log(const struct otlp_outlet *outlet, const struct report *report,
			     struct log_head head, struct otlp_message *out)
{
	head.time_ns = report->start_ns + report->duration_ns;
	if (!begin_log(outlet, head, out))
		return false;
	otlp_add_ms(out, "loopscope.period_ms", report->duration_ns);
	return true;
}

void otlp_log_finding(const struct otlp_outlet *outlet, const struct report *report,
		      const struct finding *finding)
{
	struct log_head head = { "loopscope.finding", .severity = finding->severity };
	struct otlp_message log;

	if (!begin_period_log(outlet, report, head, &log))
		return;
	otlp_add_count(&log, "loopscope.finding.count", finding_cnt(finding));
	if (finding->total_ns) {
		otlp_add_ms(&log, "loopscope.finding.total_ms", finding->total_ns);
		otlp_add_ms(&log, "loopscope.finding.worst_ms", finding->worst_ns);
	}
	send_finding(outlet, &log, finding);
}

void otlp_log_route_finding(const struct otlp_outlet *outlet, const struct report *report,
			    const struct route_finding *finding)
{
	struct log_head head = { "loopscope.finding", .severity = route_finding_is_severe(finding)
									  ? SEVERITY_HIGH
									  : SEVERITY_MEDIUM };
	struct otlp_message log;

	if (!begin_period_log(outlet, report, head, &log))
		return;
	if (finding->example.trace_id[0])
		otlp_put_trace_id(&log, LOG_TRACE_ID,
				  otlp_place_in(finding->example.trace_id, 0).trace);
	otlp_add_text(&log, "loopscope.cause", route_finding_names[finding->kind]);
	otlp_add_count(&log, "loopscope.finding.count", finding->cnt);
	otlp_add_route(&log, &finding->name);
	otlp_add_code(&log, finding->culprit);
	otlp_add_own_text(&log, "loopscope.fix", wording_advise_route(finding));
	send_log(outlet, &log, wording_route_finding(finding));
}

void otlp_log_blind_time(const struct otlp_outlet *outlet, const struct report *report)
{
	struct log_head head = { "loopscope.blind_time", .severity = SEVERITY_MEDIUM };
	struct otlp_message log;

	if (!report->quality.blind_ns || !begin_period_log(outlet, report, head, &log))
		return;
	otlp_add_ms(&log, "loopscope.blind_ms", report->quality.blind_ns);
	send_log(outlet, &log,
		 must_format("A stall could have been missed for %s",
			     format_duration(report->quality.blind_ns).text));
}

void otlp_log_exit(const struct otlp_outlet *outlet, const struct event *exit)
{
	enum target_fate fate =
		target_fate(&(struct target_summary){ .exited = true, .exit = exit->exit });
	struct log_head head = { "loopscope.exit", SEVERITY_HIGH, exit->time_ns };
	uint32_t number = exit->exit.number;
	struct otlp_message log;

	if ((fate != FATE_CRASHED && fate != FATE_FAILED) || !begin_log(outlet, head, &log))
		return;
	if (fate == FATE_CRASHED) {
		otlp_add_text(&log, "loopscope.exit.signal", format_signal(number).text);
		send_log(outlet, &log,
			 must_format("The process died of %s", format_signal(number).text));
	} else {
		otlp_add_count(&log, "process.exit.code", number);
		send_log(outlet, &log, must_format("The process exited with code %u", number));
	}
}
