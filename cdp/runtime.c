#include "cdp/runtime.h"

#include <errno.h>
#include <limits.h>

#include "cdp/fields.h"
#include "core/text.h"

cJSON *cdp_expression(const char *expression, bool by_value)
{
	cJSON *params = params_with("expression", cJSON_CreateString(expression));

	cJSON_AddBoolToObject(params, "returnByValue", by_value);
	cJSON_AddBoolToObject(params, "includeCommandLineAPI",
			      strstr(expression, "require") != NULL);
	/* Someone else's debugger must not stop at our code. */
	cJSON_AddTrueToObject(params, "silent");
	cJSON_AddTrueToObject(params, "disableBreaks");
	return params;
}

cJSON *cdp_method_call(const char *object_id, const char *declaration)
{
	cJSON *params = params_with("objectId", cJSON_CreateString(object_id));

	cJSON_AddStringToObject(params, "functionDeclaration", declaration);
	cJSON_AddTrueToObject(params, "returnByValue");
	cJSON_AddTrueToObject(params, "silent");
	return params;
}

const cJSON *cdp_value_of(const cJSON *reply)
{
	return field_of(field_of(reply, "result"), "value");
}

int cdp_evaluate(struct cdp_session *session, const char *expression, cJSON **value, struct diag *d)
{
	cJSON *reply;
	int err = cdp_call(session, "Runtime.evaluate", cdp_expression(expression, true),
			   CDP_TIMEOUT_NS, &reply, d);
	cJSON *result = field_of(reply, "result");

	*value = NULL;
	if (field_of(reply, "exceptionDetails")) {
		const char *thrown = field_text_or(result, "description", "an exception");

		err = diag_fail(d, -EREMOTE, "the process at %s answered with %.*s",
				cdp_session_label(session), (int)strcspn(thrown, "\n"), thrown);
	} else {
		*value = cJSON_DetachItemViaPointer(result, field_of(result, "value"));
	}
	cJSON_Delete(reply);
	return err;
}

int cdp_identify(struct cdp_session *session, struct cdp_identity *out, struct diag *d)
{
	cJSON *value;
	int err =
		cdp_evaluate(session,
			     "typeof process === 'object' && { pid: process.pid,"
			     " version: process.versions.node,"
			     " unstarted: !process.argv,"
			     " title: [process.title, ...process.argv?.slice(1) ?? []].join(' ') }",
			     &value, d);

	out->pid = (pid_t)field_count(value, "pid", INT_MAX);
	text_copy_valid(out->version, sizeof(out->version), field_text_or(value, "version", ""));
	text_copy_valid(out->title, sizeof(out->title), field_text_or(value, "title", ""));

	/* Node gives `process` its arguments only once it has stopped waiting. */
	bool unstarted = cJSON_IsTrue(field_of(value, "unstarted"));

	cJSON_Delete(value);
	if (unstarted && *out->version)
		return diag_fail(
			d, -EAGAIN,
			"the process at %s waits for a debugger, as under --inspect-brk or "
			"--inspect-wait, and has not started its program; resume it from "
			"one, or start it with --inspect",
			cdp_session_label(session));
	if (!err && !(out->pid && *out->version))
		return diag_fail(
			d, -ENOEXEC,
			"the inspector at %s is not that of a Node.js process; check --port",
			cdp_session_label(session));
	return err;
}

pid_t cdp_thread_id(struct cdp_session *session)
{
	struct diag unknown;
	cJSON *value;

	/* No regular expression: this may interrupt the application between a match and its $1. */
	cdp_evaluate(
		session,
		"({ tid: Number(require('fs').readFileSync('/proc/thread-self/status', 'latin1')"
		".split('NSpid:')[1].split('\\n')[0].split('\\t').pop()) })",
		&value, &unknown);

	pid_t tid = (pid_t)field_count(value, "tid", INT_MAX);

	cJSON_Delete(value);
	return tid;
}

int cdp_memory_usage(struct cdp_session *session, struct memory_event *out, struct diag *d)
{
	cJSON *usage;
	int err = cdp_evaluate(session, "process.memoryUsage()", &usage, d);

	*out = (struct memory_event){
		.rss_bytes = field_count(usage, "rss", FIELD_COUNT_MAX),
		.heap_total_bytes = field_count(usage, "heapTotal", FIELD_COUNT_MAX),
		.heap_used_bytes = field_count(usage, "heapUsed", FIELD_COUNT_MAX),
		.external_bytes = field_count(usage, "external", FIELD_COUNT_MAX),
		.array_buffers_bytes = field_count(usage, "arrayBuffers", FIELD_COUNT_MAX),
	};
	cJSON_Delete(usage);
	return err;
}
