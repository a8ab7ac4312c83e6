/* What analysis finds, as OTLP's log records and spans; see docs/reference/otlp.md. */
#pragma once

#include "userspace/report/otlp/message.h"
#include "userspace/report/render.h"

/* Where the records of one process go. */
struct otlp_outlet {
	enum otlp_encoding encodings[OTLP_SIGNAL_CNT];
	struct wall_anchor anchor;
	uint64_t host_key; /* makes ids differ from those of another host */
	bool sends_unsampled;

	/* Asked before the records of one thing are made. If it says no, they are not. */
	bool (*make_room)(void *context, enum otlp_signal signal, size_t cnt);
	/* Takes ownership of the record. */
	void (*take)(void *context, enum otlp_signal signal, byte_list record);
	void *context;
};

void otlp_log_stall(const struct otlp_outlet *outlet, const struct stall *stall);
void otlp_log_wake_delay(const struct otlp_outlet *outlet, const struct wake_delay *delay);
/* As it sets in, or ends. */
void otlp_log_finding_change(const struct otlp_outlet *outlet, const struct finding *finding,
			     uint64_t time_ns);
/* These three are of the report's period. */
void otlp_log_finding(const struct otlp_outlet *outlet, const struct report *report,
		      const struct finding *finding);
void otlp_log_route_finding(const struct otlp_outlet *outlet, const struct report *report,
			    const struct route_finding *finding);
void otlp_log_blind_time(const struct otlp_outlet *outlet, const struct report *report);
/* Nothing for a process that ended well. */
void otlp_log_exit(const struct otlp_outlet *outlet, const struct event *exit);

/* A trace of its own. */
void otlp_trace_stall(const struct otlp_outlet *outlet, const struct stall *stall);
/* The request's span, and below it those of its calls, its waits and the stalls that it met. */
void otlp_trace_request(const struct otlp_outlet *outlet, const struct kept_request *request);
/* A trace of its own, unless a request's spans show it. */
void otlp_trace_slow_io(const struct otlp_outlet *outlet, const struct slow_io *operation);
