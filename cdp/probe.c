#include "cdp/probe.h"

#include <errno.h>

#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/memory.h"
#include "core/text.h"

#define START_LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define RENEWAL_INTERVAL_NS (750 * NS_PER_MS)

struct probe {
	struct cdp_session *session;
	struct probe_listener listener;
	char *object_id; /* NULL until the thread has answered */
	bool settled; /* it has started, waits behind a stall, or never will */
	bool stopping, stopped;
	uint64_t lost_cnt;
	uint64_t renewed_ns;
	struct diag failure;
};

/* Awaiting an answer takes a microtask, which a stuck loop never runs. */
static void call_method(struct probe *probe, const char *declaration, bool awaits,
			void (*on_reply)(void *context, const cJSON *result))
{
	cJSON *params = cdp_method_call(probe->object_id, declaration);

	cJSON_AddBoolToObject(params, "awaitPromise", awaits);
	probe->renewed_ns = clock_now_ns();
	cdp_post(probe->session, "Runtime.callFunctionOn", params,
		 (struct cdp_reply_handler){ on_reply, probe });
}

/* False if the reply holds no batch. */
static bool hear_batch(struct probe *probe, const cJSON *reply)
{
	const cJSON *batch = cdp_value_of(reply);
	const cJSON *records = field_of(batch, "records"), *record;

	probe->settled = true;
	probe->lost_cnt += field_count(batch, "lost", UINT32_MAX);
	cJSON_ArrayForEach(record, records) if (probe->listener.on_record)
		probe->listener.on_record(probe->listener.context, record);
	return cJSON_IsArray(records);
}

static void on_batch(void *context, const cJSON *reply);

static void ask_for_batch(struct probe *probe)
{
	call_method(probe, "function () { return this.take(); }", true, on_batch);
}

static void on_batch(void *context, const cJSON *reply)
{
	struct probe *probe = context;
	bool alive = hear_batch(probe, reply);

	if (probe->stopping)
		return;
	if (alive)
		ask_for_batch(probe);
	else
		diag_fail(&probe->failure, -ETIMEDOUT,
			  "it removed itself, since loopscope was held up for seconds");
}

static void on_last_batch(void *context, const cJSON *reply)
{
	struct probe *probe = context;

	hear_batch(probe, reply);
	probe->stopped = true;
}

static void ask_to_stop(struct probe *probe)
{
	call_method(probe, "function () { return this.stop(); }", false, on_last_batch);
}

static void on_injected(void *context, const cJSON *reply)
{
	struct probe *probe = context;
	const cJSON *object = field_of(reply, "result");
	const char *id = field_text(object, "objectId");

	if (id && !field_of(reply, "exceptionDetails")) {
		probe->object_id = must_strdup(id);
		(probe->stopping ? ask_to_stop : ask_for_batch)(probe);
		return;
	}

	const char *thrown = field_text_or(object, "description", "the inspector refused it");

	diag_fail(&probe->failure, -EREMOTE, "%.*s", (int)strcspn(thrown, "\n"), thrown);
	probe->settled = probe->stopped = true;
}

/* The probe's answer may queue for seconds behind the chunks of a heap snapshot. */
static void renew_behind_backlog(void *context, const char *method, const cJSON *params)
{
	struct probe *probe = context;

	(void)method;
	(void)params;
	if (!probe->object_id || probe->stopping ||
	    clock_now_ns() < probe->renewed_ns + RENEWAL_INTERVAL_NS)
		return;
	call_method(probe, "function () { this.renew(); }", false, NULL);
}

static cJSON *start_expression(const struct probe_settings *settings)
{
	cJSON *values = cJSON_CreateObject();

	cJSON_AddNumberToObject(values, "intervalNs", (double)settings->interval_ns);
	cJSON_AddNumberToObject(values, "lagThresholdNs", (double)settings->lag_threshold_ns);
	cJSON_AddNumberToObject(values, "ioThresholdNs", (double)settings->io_threshold_ns);
	cJSON_AddBoolToObject(values, "closesInspector", settings->closes_inspector);
	return cdp_script_expression(SCRIPT_PROBE |
					     (settings->closes_inspector ? SCRIPT_SIGNAL_ECHO : 0) |
					     (settings->io_threshold_ns ? SCRIPT_SLOW_IO : 0),
				     values);
}

struct probe *probe_inject(struct cdp_session *session, const struct probe_settings *settings,
			   struct probe_listener listener)
{
	struct probe *probe = must_new(struct probe, .session = session, .listener = listener);

	cdp_listen(session, (struct cdp_listener){ renew_behind_backlog, probe });
	cdp_post(session, "Runtime.evaluate", start_expression(settings),
		 (struct cdp_reply_handler){ on_injected, probe });
	return probe;
}

struct probe *probe_inject_guard(struct cdp_session *session)
{
	return probe_inject(session, &(struct probe_settings){ .closes_inspector = true },
			    (struct probe_listener){ 0 });
}

static void on_kept_waiting(void *context, const cJSON *reply)
{
	struct probe *probe = context;

	probe->settled |= cJSON_IsTrue(cdp_value_of(reply));
}

int probe_await_start(struct probe *probe, uint64_t timeout_ns, struct diag *d)
{
	uint64_t deadline_ns = clock_now_ns() + timeout_ns;

	do {
		int err = cdp_await(probe->session, &probe->settled, START_LOOK_INTERVAL_NS, d);

		if (err != -ETIMEDOUT)
			return err;
		if (probe->object_id)
			call_method(probe, "function () { return this.isKeptWaiting(); }", false,
				    on_kept_waiting);
	} while (clock_now_ns() < deadline_ns);
	return 0;
}

const char *probe_failure(const struct probe *probe)
{
	return *probe->failure.message ? probe->failure.message : NULL;
}

uint64_t probe_lost_cnt(const struct probe *probe)
{
	return probe->lost_cnt;
}

bool probe_stop(struct probe *probe, uint64_t timeout_ns)
{
	struct diag unheard;

	probe->stopping = true;
	if (probe->object_id)
		ask_to_stop(probe);
	/* An inspector that closes hangs up instead of answering. */
	return cdp_await(probe->session, &probe->stopped, timeout_ns, &unheard) != -ETIMEDOUT;
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	cdp_forget(probe->session, probe);
	free(probe->object_id);
	free(probe);
}

int probe_close_inspector(struct cdp_session *session, struct diag *d)
{
	struct probe *guard = probe_inject_guard(session);
	cJSON *nothing = NULL;
	int err = 0;

	if (!probe_stop(guard, CDP_TIMEOUT_NS))
		err = diag_fail(
			d, -ETIMEDOUT,
			"the loop behind %s is blocked; it will close the port once it runs",
			cdp_session_label(session));
	else if (probe_failure(guard))
		err = cdp_evaluate(session, "process._debugEnd()", &nothing, d);
	cJSON_Delete(nothing);
	probe_free(guard);
	return err;
}
