/* Questions that the inspected thread answers by running a line of JavaScript. */
#pragma once

#include <sys/types.h>

#include "cdp/session.h"
#include "core/event.h"

/* Parameters of Runtime.evaluate. The expression has a `require`, also in an ES module program. */
cJSON *cdp_expression(const char *expression, bool by_value);

enum cdp_script {
	SCRIPT_PROBE = 1 << 0,
	SCRIPT_SIGNAL_ECHO = 1 << 1, /* with the probe */
	SCRIPT_SLOW_IO = 1 << 2, /* with the probe */
	SCRIPT_HEARTBEAT = 1 << 3,
};

/* The same, to load a set of scripts and start them with `settings`, which it takes. */
cJSON *cdp_script_expression(unsigned int wanted, cJSON *settings);
/* Parameters of Runtime.callFunctionOn, for a result by value. */
cJSON *cdp_method_call(const char *object_id, const char *declaration);
/* What a reply to either holds by value. `reply` may be NULL. */
const cJSON *cdp_value_of(const cJSON *reply);
/* The expression's value as JSON, which the caller deletes. Fails with -EREMOTE if it throws. */
int cdp_evaluate(struct cdp_session *session, const char *expression, cJSON **value,
		 struct diag *d);

/* As the process sees itself. The texts are valid UTF-8. */
struct cdp_identity {
	pid_t pid;
	char version[24];
	char title[160];
};

/* Fails with -ENOEXEC for the inspector of something else, such as a browser. */
int cdp_identify(struct cdp_session *session, struct cdp_identity *out, struct diag *d);
/* The kernel's id of the thread, in the process's own namespace; 0 if it cannot be had. */
pid_t cdp_thread_id(struct cdp_session *session);
int cdp_memory_usage(struct cdp_session *session, struct memory_event *out, struct diag *d);
