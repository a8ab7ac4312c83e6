#include "userspace/capture/inspector/access.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "cdp/fields.h"
#include "core/file.h"
#include "core/text.h"
#include "userspace/capture/inspector/opening.h"

/* A dying process hangs up a moment before it is gone. */
#define EXIT_PATIENCE_NS NS_PER_S

static void note_exit(void *context, const char *method, const cJSON *params)
{
	(void)params;
	if (text_equals(method, "NodeRuntime.waitingForDisconnect"))
		*(bool *)context = true;
}

/*
 * Node puts off its exit until the session ends. Never ask this of a worker: it would wait too, for
 * a message that must pass through a main thread that may be waiting for the worker.
 */
static void watch_for_exit(struct cdp_session *session, bool *exiting)
{
	cdp_listen(session, (struct cdp_listener){ note_exit, exiting });
	cdp_post(session, "NodeRuntime.notifyWhenWaitingForDisconnect",
		 params_with("enabled", cJSON_CreateTrue()), (struct cdp_reply_handler){ 0 });
}

/* A port that the process itself has is reached in its namespace; any other is a forwarded one. */
static void use_given_port(struct access *access, const struct inspection_options *asked)
{
	struct listening_port own;

	if (access->node && !asked->host &&
	    inspector_port_is_own(access->node, asked->port, &own)) {
		access->address = inspector_port_address(access->node, &own);
		return;
	}
	snprintf(access->address.host, sizeof(access->address.host), "%s",
		 asked->host ? asked->host : "127.0.0.1");
	access->address.port = asked->port;
}

static int use_own_port(struct access *access, const struct access_options *options, struct diag *d)
{
	struct listening_port port;
	int err = inspector_port_get(access->node, &port, d);

	if (err == -ENOENT)
		err = opening_begin(access->node, options->cache, options->alarm, &access->opening,
				    &port, d);
	/* Another loopscope may have had the process open it just now. */
	if (err == -EADDRINUSE && !inspector_port_get(access->node, &port, &(struct diag){ 0 }))
		err = 0;
	if (err)
		return err;
	access->address = inspector_port_address(access->node, &port);
	if (access->opening)
		warner_say(&options->asked->on_inspector_opened, WARNING_OTHER,
			   "Opened the inspector of process %d on port %u",
			   process_pid(access->node->process), port.port);
	return 0;
}

static int connect_to_target(struct access *access, const struct access_options *options,
			     struct diag *d)
{
	size_t index = options->asked->target;
	int err = cdp_targets_fetch(&access->address, &access->targets, d);

	if (!err)
		err = cdp_connect(&access->address,
				  &access->targets.items[index < access->targets.cnt ? index : 0],
				  &access->session, d);
	if (err)
		return err;
	if (access->opening)
		opening_hold_session(access->opening, cdp_session_fd(access->session));
	watch_for_exit(access->session, &access->exiting);
	if (options->asked->host && !inspector_host_is_loopback(options->asked->host))
		warner_say(options->warner, WARNING_INSPECTOR_EXPOSED,
			   "the inspector at %s has no authentication or encryption: whoever can "
			   "reach it can run code in the process; prefer a forwarded port",
			   cdp_session_label(access->session));
	if (!access->opening)
		return 0;
	access->guard = probe_inject_guard(access->session);
	opening_close_workers(access->opening);
	return 0;
}

int access_explain(const struct access *access, int err, struct diag *d)
{
	if (!err || !access->node)
		return err;

	const struct process *process = access->node->process;
	bool cut_off = err == -ECONNRESET || err == -ECONNREFUSED;
	struct diag why;

	if (access->exiting || !process_alive(process) ||
	    (cut_off &&
	     file_await(process_exit_fd(process), POLLIN, clock_now_ns() + EXIT_PATIENCE_NS)))
		return diag_fail(d, -EOWNERDEAD, "process %d exited while loopscope was attaching",
				 process_pid(process));
	if (err != -ECONNRESET || !access->session || !cdp_pump(access->session, &why))
		return err;

	const char *how =
		access->opening
			? "as it is when loopscope is held up for seconds, or by another loopscope"
			: "most likely by another loopscope that had opened it and has ended";

	return diag_fail(
		d, err,
		"the inspector of process %d was closed while in use, %s; run this one again",
		process_pid(process), how);
}

int access_open(const struct access_options *options, pid_t pid, struct access **out,
		struct diag *d)
{
	struct access *access = must_calloc(1, sizeof(*access));
	int err = pid ? node_process_open(pid, options->cache, &access->node, d) : 0;

	access->address.netns_fd = -1;
	if (!err && options->asked->port)
		use_given_port(access, options->asked);
	else if (!err)
		err = use_own_port(access, options, d);
	if (!err)
		err = connect_to_target(access, options, d);
	err = access_explain(access, err, d);
	if (err)
		access_close(access, CDP_TIMEOUT_NS);
	else
		*out = access;
	return err;
}

void access_close(struct access *access, uint64_t patience_ns)
{
	bool answers = true;

	if (!access)
		return;
	if (access->guard && !access->exiting) {
		opening_prepare_to_close(access->opening);
		answers = probe_stop(access->guard, patience_ns);
	}
	probe_free(access->guard);
	opening_release_session(access->opening);
	cdp_session_free(access->session);
	opening_end(access->opening, answers);
	file_close(access->address.netns_fd);
	array_free(&access->targets);
	node_process_free(access->node);
	free(access);
}
