#include "cdp/targets.h"

#include <errno.h>

#include "cdp/fields.h"
#include "cdp/http.h"
#include "core/file.h"
#include "core/mask/mask.h"
#include "core/text.h"

/* For a port that is being opened or forwarded just now. */
#define CONNECT_PATIENCE_NS NS_PER_S

static bool is_plain_path(const char *path)
{
	for (const char *at = path; *at; at++)
		if (*at <= ' ' || *at > '~')
			return false;
	return true;
}

static struct cdp_target *add_target(cdp_targets *targets, const cJSON *description, const char *id)
{
	struct cdp_target *target = array_push(targets);

	text_copy_valid(target->id, sizeof(target->id), id);
	mask_copy(MASK_NAME, target->title, sizeof(target->title),
		  field_text_or(description, "title", ""));
	mask_copy(MASK_NAME, target->url, sizeof(target->url),
		  field_text_or(description, "url", ""));
	text_copy_valid(target->type, sizeof(target->type),
			field_text_or(description, "type", "node"));
	return target;
}

/* Keeps only a URL's path: its host is untrusted, and wrong behind a forwarded port. */
bool cdp_targets_parse(const char *text, cdp_targets *out)
{
	cJSON *list = cJSON_Parse(text);
	size_t cnt_before = out->cnt;

	for (const cJSON *entry = cJSON_IsArray(list) ? list->child : NULL;
	     entry && out->cnt < CDP_TARGET_MAX; entry = entry->next) {
		const char *url = field_text_or(entry, "webSocketDebuggerUrl", "");
		const char *path =
			text_starts_with(url, "ws://") ? strchr(url + strlen("ws://"), '/') : NULL;

		if (path && is_plain_path(path) && strlen(path) < sizeof(out->items->path))
			memcpy(add_target(out, entry, field_text_or(entry, "id", ""))->path, path,
			       strlen(path) + 1);
	}
	cJSON_Delete(list);
	return out->cnt > cnt_before;
}

int cdp_targets_fetch(const struct cdp_address *address, cdp_targets *out, struct diag *d)
{
	struct cdp_socket socket;
	char *body = NULL;
	int err = cdp_socket_open(address, CONNECT_PATIENCE_NS, &socket, d);

	if (!err)
		err = cdp_http_get(&socket, "/json/list", &body, d);
	if (!err && !cdp_targets_parse(body, out))
		err = cdp_bad_peer(&socket, -EPROTO, "lists no target at /json/list", d);
	free(body);
	file_close(socket.fd);
	return err;
}

/* Its ids follow no order. Only its title, such as "[worker 2] name", holds its threadId. */
static void note_worker(void *context, const char *method, const cJSON *params)
{
	cdp_targets *targets = context;

	if (!text_equals(method, "NodeWorker.attachedToWorker") || targets->cnt >= CDP_TARGET_MAX)
		return;

	struct cdp_target *worker = add_target(targets, field_of(params, "workerInfo"),
					       field_text_or(params, "sessionId", ""));

	worker->thread_id =
		strtoull(worker->title + strcspn(worker->title, "0123456789"), NULL, 10);
}

static int by_thread_id(const void *a, const void *b)
{
	return COMPARE(((const struct cdp_target *)a)->thread_id,
		       ((const struct cdp_target *)b)->thread_id);
}

/* Node announces the workers that it has before it answers. */
int cdp_targets_add_workers(struct cdp_session *main_thread, cdp_targets *out, struct diag *d)
{
	size_t cnt_before = out->cnt;

	cdp_listen(main_thread, (struct cdp_listener){ note_worker, out });

	int err = cdp_call(main_thread, "NodeWorker.enable",
			   params_with("waitForDebuggerOnStart", cJSON_CreateFalse()),
			   CDP_TIMEOUT_NS, NULL, d);

	cdp_forget(main_thread, out);
	if (out->cnt > cnt_before)
		qsort(out->items + cnt_before, out->cnt - cnt_before, sizeof(*out->items),
		      by_thread_id);
	return err == -EREMOTE ? 0 : err;
}

bool cdp_has_workers(struct cdp_session *main_thread)
{
	cdp_targets workers = { 0 };
	struct diag silent;

	cdp_targets_add_workers(main_thread, &workers, &silent);
	cdp_post(main_thread, "NodeWorker.disable", NULL, (struct cdp_reply_handler){ 0 });
	array_for_each(worker, &workers)
		cdp_post(main_thread, "NodeWorker.detach",
			 params_with("sessionId", cJSON_CreateString(worker->id)),
			 (struct cdp_reply_handler){ 0 });

	bool found = workers.cnt;

	array_free(&workers);
	return found;
}

int cdp_connect(const struct cdp_address *address, const struct cdp_target *target,
		struct cdp_session **out, struct diag *d)
{
	struct cdp_socket socket;
	int err = cdp_socket_open(address, 0, &socket, d);

	if (!err)
		err = cdp_http_upgrade(&socket, target->path, d);
	if (err)
		file_close(socket.fd);
	else
		*out = cdp_session_new(&socket);
	return err;
}
