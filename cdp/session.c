#include "cdp/session.h"

#include <errno.h>

#include "cdp/fields.h"
#include "cdp/websocket.h"
#include "core/file.h"
#include "core/text.h"

struct pending_call {
	uint64_t id;
	struct cdp_reply_handler handler;
};

struct cdp_session {
	struct websocket *websocket; /* a worker borrows its main thread's */
	struct cdp_session *main_thread; /* NULL but for a worker */
	char *worker_id;
	bool worker_ended;
	uint64_t last_id;
	uint64_t heard_ns; /* when the latest message came */
	ARRAY_OF(struct pending_call) pending;
	ARRAY_OF(struct cdp_listener) listeners;
	const char *refusal; /* why, while the handler of a refused call runs */
};

static void take_reply(struct cdp_session *session, const cJSON *message)
{
	uint64_t id = field_count(message, "id", session->last_id);

	array_for_each(call, &session->pending) {
		if (call->id != id)
			continue;

		struct cdp_reply_handler handler = call->handler;

		*call = session->pending.items[--session->pending.cnt];
		session->refusal =
			field_text_or(field_of(message, "error"), "message", "no result");
		handler.on_reply(handler.context, field_of(message, "result"));
		session->refusal = NULL;
		return;
	}
}

static void take_message(void *context, const cJSON *message)
{
	struct cdp_session *session = context;
	const char *method = field_text(message, "method");

	session->heard_ns = clock_now_ns();
	if (!method)
		take_reply(session, message);
	for (size_t i = 0; method && i < session->listeners.cnt; i++)
		session->listeners.items[i].on_notification(session->listeners.items[i].context,
							    method, field_of(message, "params"));
}

struct cdp_session *cdp_session_new(const struct cdp_socket *socket)
{
	struct cdp_session *session = must_calloc(1, sizeof(*session));

	session->websocket = websocket_new(socket, take_message, session);
	return session;
}

/* A worker's messages travel as strings inside those of its main thread. */
static void unwrap_for_worker(void *context, const char *method, const cJSON *params)
{
	struct cdp_session *worker = context;

	if (!text_equals(field_text(params, "sessionId"), worker->worker_id))
		return;
	if (text_equals(method, "NodeWorker.detachedFromWorker"))
		worker->worker_ended = true;
	if (!text_equals(method, "NodeWorker.receivedMessageFromWorker"))
		return;

	cJSON *message = cJSON_Parse(field_text_or(params, "message", ""));

	take_message(worker, message);
	cJSON_Delete(message);
}

struct cdp_session *cdp_session_of_worker(struct cdp_session *main_thread, const char *id)
{
	struct cdp_session *worker =
		must_new(struct cdp_session, .websocket = main_thread->websocket,
			 .main_thread = main_thread, .worker_id = must_strdup(id));

	cdp_listen(main_thread, (struct cdp_listener){ unwrap_for_worker, worker });
	return worker;
}

void cdp_session_free(struct cdp_session *session)
{
	if (!session)
		return;
	if (session->main_thread)
		cdp_forget(session->main_thread, session);
	else
		websocket_free(session->websocket);
	array_free(&session->pending);
	array_free(&session->listeners);
	free(session->worker_id);
	free(session);
}

const char *cdp_session_label(const struct cdp_session *session)
{
	return websocket_socket(session->websocket)->label;
}

int cdp_session_fd(const struct cdp_session *session)
{
	return websocket_socket(session->websocket)->fd;
}

/* Takes `params`. The caller frees the text. */
static char *encode_call(struct cdp_session *session, const char *method, cJSON *params)
{
	cJSON *call = params_with("id", cJSON_CreateNumber((double)++session->last_id));

	cJSON_AddStringToObject(call, "method", method);
	if (params)
		cJSON_AddItemToObject(call, "params", params);

	return params_print(call);
}

void cdp_post(struct cdp_session *session, const char *method, cJSON *params,
	      struct cdp_reply_handler handler)
{
	char *text = encode_call(session, method, params);

	if (handler.on_reply)
		*array_push(&session->pending) = (struct pending_call){ session->last_id, handler };
	if (session->main_thread) {
		cJSON *envelope = params_with("message", cJSON_CreateString(text));

		cJSON_AddStringToObject(envelope, "sessionId", session->worker_id);
		free(text);
		text = encode_call(session->main_thread, "NodeWorker.sendMessageToWorker",
				   envelope);
	}
	websocket_send(session->websocket, text);
	free(text);
}

void cdp_listen(struct cdp_session *session, struct cdp_listener listener)
{
	*array_push(&session->listeners) = listener;
}

void cdp_forget(struct cdp_session *session, const void *context)
{
	for (size_t i = session->pending.cnt; i--;)
		if (session->pending.items[i].handler.context == context)
			session->pending.items[i] = session->pending.items[--session->pending.cnt];
	for (size_t i = session->listeners.cnt; i--;)
		if (session->listeners.items[i].context == context)
			session->listeners.items[i] =
				session->listeners.items[--session->listeners.cnt];
}

int cdp_pump(struct cdp_session *session, struct diag *d)
{
	int err = websocket_pump(session->websocket, d);

	if (!err && session->worker_ended)
		return diag_fail(d, -ECONNRESET, "the worker at %s has ended",
				 cdp_session_label(session));
	return err;
}

int cdp_await(struct cdp_session *session, const bool *done, uint64_t timeout_ns, struct diag *d)
{
	uint64_t deadline_ns = clock_now_ns() + timeout_ns;

	do {
		int err = cdp_pump(session, d);

		if (*done || err)
			return *done ? 0 : err;
	} while (file_await(cdp_session_fd(session), websocket_events(session->websocket),
			    deadline_ns));
	return -ETIMEDOUT;
}

struct awaited_call {
	struct cdp_session *session;
	const char *method;
	cJSON **result;
	struct diag *d;
	bool answered;
	int err;
};

static void keep_reply(void *context, const cJSON *result)
{
	struct awaited_call *call = context;

	call->answered = true;
	if (!result)
		call->err = diag_fail(call->d, -EREMOTE, "the inspector at %s refused %s: %.200s",
				      cdp_session_label(call->session), call->method,
				      call->session->refusal);
	else if (call->result)
		*call->result = cJSON_Duplicate(result, true);
}

/* A thread that is blocked sends nothing. */
static const char *why_unanswered(const struct cdp_session *session, uint64_t timeout_ns)
{
	if (clock_now_ns() - session->heard_ns < timeout_ns / 2)
		return "it keeps sending other messages instead; check that it is the port of a "
		       "Node.js inspector";
	return "it may be no inspector, or its loop blocked in native code, which `loopscope PID` "
	       "on its host can see";
}

int cdp_call(struct cdp_session *session, const char *method, cJSON *params, uint64_t timeout_ns,
	     cJSON **result, struct diag *d)
{
	struct awaited_call call = { session, method, result, d, false, 0 };

	if (result)
		*result = NULL;
	cdp_post(session, method, params, (struct cdp_reply_handler){ keep_reply, &call });

	int err = cdp_await(session, &call.answered, timeout_ns, d);

	cdp_forget(session, &call);
	if (err == -ETIMEDOUT)
		return diag_fail(d, err, "the inspector at %s did not answer %s within %g s; %s",
				 cdp_session_label(session), method, ns_to_ms(timeout_ns) / 1000,
				 why_unanswered(session, timeout_ns));
	return err ? err : call.err;
}
