/*
 * Opens a process's inspector with SIGUSR1, and makes sure that it is closed again.
 *
 * A cluster's primary passes the signal on to its workers. Those that have a port of their own open
 * it, and are closed again at once. The others find the primary's port taken, so that
 * is kept open until each is seen to have tried.
 */
#include "userspace/capture/inspector/opening.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cdp/cleanup_process.h"
#include "cdp/probe.h"
#include "cdp/targets.h"
#include "core/file.h"
#include "userspace/target/inspector_signal.h"
#include "userspace/target/tree.h"

#define FIRST_PAUSE_MS 2
#define PAUSE_MAX_MS 100
#define CLOSING_PAUSE_MS 10
#define CLOSING_PATIENCE_NS NS_PER_S
#define WORKERS_PATIENCE_NS NS_PER_S
/* The time that the primary needs to pass the signal on. */
#define SIGNAL_RELAY_NS (500 * NS_PER_MS)
#define LATE_WORKERS_PATIENCE_NS (3 * NS_PER_S)
#define LATE_WORKERS_PAUSE_MS 10

/* A cluster worker whose inspector was closed when the signal was sent. */
struct cluster_worker {
	struct node_process *node; /* NULL once it has been dealt with */
	bool has_own_port, has_tried;
	struct signal_passage *passage; /* NULL until it is first looked at */
};

/* How far the opening has got, in memory that its cleanup process shares. */
struct opening_progress {
	bool signalled, workers_closed, closing;
	uint64_t inode; /* of the socket that opened; 0 if none has */
};

struct opening {
	const struct node_process *node;
	const struct warner *alarm;
	uint64_t opened_ns;
	bool has_awaited_workers;
	pid_list children; /* as they were before the signal */
	struct cleanup_process *cleanup_process;
	const struct node_process *reopened_node; /* only in the cleanup process, once needed */
	struct opening_progress *progress;
	ARRAY_OF(struct cluster_worker) workers;
};

static bool await_port(const struct node_process *node, uint64_t deadline_ns,
		       struct listening_port *out)
{
	struct diag closed;

	for (int pause_ms = FIRST_PAUSE_MS; inspector_port_get(node, out, &closed);
	     pause_ms = MIN(pause_ms * 2, PAUSE_MAX_MS)) {
		if (clock_now_ns() >= deadline_ns || !process_alive(node->process))
			return false;
		poll(NULL, 0, pause_ms);
	}
	return true;
}

/* Under --inspect-publish-uid=stderr the port lists nothing, but the process knows its own URL. */
static int find_target(const struct node_process *node, const struct cdp_address *address,
		       cdp_targets *out, struct diag *d)
{
	char id[INSPECTOR_ID_SZ];

	if (!inspector_id_read(node, id))
		return cdp_targets_fetch(address, out, d);

	struct cdp_target *target = array_push(out);

	snprintf(target->path, sizeof(target->path), "/%s", id);
	return 0;
}

static int ask_to_close(const struct node_process *node, const struct cdp_address *address,
			struct diag *d)
{
	struct cdp_session *session = NULL;
	cdp_targets targets = { 0 };
	int err = find_target(node, address, &targets, d);

	if (!err)
		err = cdp_connect(address, targets.items, &session, d);
	if (!err)
		err = probe_close_inspector(session, d);
	cdp_session_free(session);
	array_free(&targets);
	return err;
}

/* Node may hang up a moment before it stops listening. */
static bool await_closing(const struct node_process *node, uint64_t patience_ns)
{
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	struct listening_port port;
	struct diag closed;

	while (!inspector_port_get(node, &port, &closed)) {
		if (clock_now_ns() >= deadline_ns)
			return false;
		poll(NULL, 0, CLOSING_PAUSE_MS);
	}
	return true;
}

int opening_close_port(const struct node_process *node, struct diag *d)
{
	struct listening_port port;
	int err = inspector_port_get(node, &port, d);

	if (err)
		return err;

	struct cdp_address address = inspector_port_address(node, &port);

	err = ask_to_close(node, &address, d);
	file_close(address.netns_fd);
	if (await_closing(node, CLOSING_PATIENCE_NS))
		return 0;
	return err ? err
		   : diag_fail(d, -EBUSY, "process %d keeps its inspector open; restart it",
			       process_pid(node->process));
}

static void sound_alarm(const struct opening *opening, const struct node_process *node,
			const char *state)
{
	pid_t pid = process_pid(node->process);

	warner_say(opening->alarm, WARNING_INSPECTOR_EXPOSED,
		   "SIGUSR1 was sent, and the inspector of process %d %s. While it is open, any "
		   "local user can run code in that process. Close it with: loopscope "
		   "--close-inspector %d",
		   pid, state, pid);
}

static void close_worker(const struct opening *opening, struct cluster_worker *worker)
{
	struct diag why;
	int err = opening_close_port(worker->node, &why);

	if (err && err != -ENOENT)
		sound_alarm(opening, worker->node, "(a cluster worker) is STILL OPEN");
	else if (err && !worker->has_tried && process_alive(worker->node->process))
		sound_alarm(opening, worker->node, "(a cluster worker) MAY STILL OPEN");
	signal_passage_free(worker->passage);
	worker->passage = NULL;
	node_process_free(worker->node);
	worker->node = NULL;
}

void opening_close_workers(struct opening *opening)
{
	uint64_t deadline_ns = clock_now_ns() + WORKERS_PATIENCE_NS;
	struct listening_port port;

	array_for_each(worker, &opening->workers)
		if (worker->node && worker->has_own_port &&
		    await_port(worker->node, deadline_ns, &port))
			close_worker(opening, worker);
	opening->progress->workers_closed = true;
}

static int check_address(const struct node_process *node, const struct inspector_flags *flags,
			 struct diag *d)
{
	struct listening_port wanted = { .port = flags->port ? flags->port
							     : INSPECTOR_PORT_DEFAULT };
	pid_t pid = process_pid(node->process);
	int err = inspector_settings_check(flags, pid, d);

	if (err)
		return err;
	if (inspector_port_is_taken(node, flags))
		return diag_fail(
			d, -EADDRINUSE,
			"port %u, which the inspector of process %d would open, is taken, and "
			"Node tries no other; free it, or start the process with "
			"--inspect-port=0",
			flags->port, pid);

	struct cdp_address address = inspector_port_address(node, &wanted);

	memcpy(address.host, flags->host, sizeof(flags->host));
	err = cdp_address_check(&address, d);
	file_close(address.netns_fd);
	return err;
}

/* Takes `child`. */
static int consider_child(struct opening *opening, const struct inspector_flags *primary,
			  struct node_process *child, struct diag *d)
{
	struct inspector_flags flags;
	struct listening_port port;
	struct diag why;
	int err = 0;

	inspector_settings_read(child, &flags);

	bool gets_signal = flags.is_cluster_worker && !flags.signal_disabled;

	if (gets_signal)
		err = inspector_signal_check(child, &flags, &why);
	if (gets_signal && !err && inspector_port_find(child, &flags, &port) == -ENOENT)
		*array_push(&opening->workers) = (struct cluster_worker){
			.node = child, .has_own_port = !flags.port || flags.port != primary->port
		};
	else
		node_process_free(child);
	if (!err || err == -ESRCH)
		return 0;
	return diag_fail(d, err,
			 "process %d would pass SIGUSR1 on to its cluster workers, and %.300s",
			 process_pid(opening->node->process), why.message);
}

static int check_workers(struct opening *opening, const struct inspector_flags *flags,
			 struct elf_cache *cache, struct diag *d)
{
	pid_t pid = process_pid(opening->node->process);
	int err = 0;

	/* A worker's children inherit its environment, but are not workers. */
	if (!flags->is_cluster_worker)
		tree_children_of_thread(pid, pid, &opening->children);
	array_for_each(child_pid, &opening->children) {
		struct node_process *child;
		struct diag not_node;

		if (!err && !node_process_open(*child_pid, cache, &child, &not_node))
			err = consider_child(opening, flags, child, d);
	}
	return err;
}

/* One that was forked between the check and the signal gets it too. */
static void add_new_workers(struct opening *opening, struct elf_cache *cache)
{
	pid_t pid = process_pid(opening->node->process);
	pid_list children = { 0 };

	tree_children_of_thread(pid, pid, &children);
	array_for_each(child_pid, &children) {
		struct inspector_flags flags;
		struct node_process *child;
		struct diag not_node;
		bool known = false;

		array_for_each(earlier, &opening->children)
			known |= *earlier == *child_pid;
		if (known || node_process_open(*child_pid, cache, &child, &not_node))
			continue;
		inspector_flags_read(child->process, &flags);
		if (flags.is_cluster_worker)
			*array_push(&opening->workers) = (struct cluster_worker){ .node = child };
		else
			node_process_free(child);
	}
	array_free(&children);
}

static void opening_free(struct opening *opening)
{
	array_for_each(worker, &opening->workers)
		node_process_free(worker->node);
	array_free(&opening->workers);
	array_free(&opening->children);
	cleanup_process_stop(opening->cleanup_process);
	free(opening);
}

static bool await_opening(struct opening *opening, struct listening_port *port)
{
	if (!await_port(opening->node, clock_now_ns() + CDP_TIMEOUT_NS, port))
		return false;
	opening->opened_ns = clock_now_ns();
	opening->progress->inode = port->inode;
	return true;
}

/* The cleanup process has none of our descriptors. NULL if that very process is no more. */
static struct node_process *open_again(const struct node_process *node, struct elf_cache *cache)
{
	struct node_process *again = NULL;
	struct diag gone;

	if (!node_process_open(process_pid(node->process), cache, &again, &gone) &&
	    process_start_ticks(again->process) == process_start_ticks(node->process))
		return again;
	node_process_free(again);
	return NULL;
}

static void print_alarm(void *context, struct warning warning)
{
	(void)context;
	dprintf(STDERR_FILENO, "loopscope: DANGER: %s\n", warning.text);
}

/* The probe's lease would close the port too, but seconds later, and only once it is injected. */
static void end_as_cleanup_process(void *context)
{
	static const struct warner alarm = { print_alarm, NULL };
	struct opening *opening = context;
	struct elf_cache *cache = elf_cache_new();
	struct listening_port port;

	opening->progress = cleanup_process_shared(opening->cleanup_process);
	opening->cleanup_process = NULL;
	opening->alarm = &alarm;
	opening->node = opening->progress->signalled ? open_again(opening->node, cache) : NULL;
	if (!opening->node)
		return;
	array_for_each(worker, &opening->workers)
		worker->node = worker->has_own_port && opening->progress->workers_closed
				       ? NULL
				       : open_again(worker->node, cache);
	opening->opened_ns = clock_now_ns();
	/* The request to close may be on its way already. */
	if (opening->progress->closing)
		await_closing(opening->node, CDP_TIMEOUT_NS);
	else if (!opening->progress->inode)
		await_opening(opening, &port);
	opening_close_workers(opening);
	opening_prepare_to_close(opening);
	opening_end(opening, true);
}

/*
 * The probe closes the port when loopscope falls silent, as under Ctrl-Z. Node then holds its loop
 * until the client has hung up.
 */
static bool has_closed_itself(void *context)
{
	struct opening *opening = context;
	const struct opening_progress *progress = cleanup_process_shared(opening->cleanup_process);
	struct listening_port port;
	struct diag why;

	if (!opening->reopened_node)
		opening->reopened_node = open_again(opening->node, elf_cache_new());
	if (!opening->reopened_node)
		return false;

	int err = inspector_port_get(opening->reopened_node, &port, &why);

	return err ? err == -ENOENT : port.inode != progress->inode;
}

int opening_begin(const struct node_process *node, struct elf_cache *cache,
		  const struct warner *alarm, struct opening **out, struct listening_port *port,
		  struct diag *d)
{
	struct opening *opening = must_calloc(1, sizeof(*opening));
	struct inspector_flags flags;

	*opening = (struct opening){ .node = node, .alarm = alarm };
	inspector_settings_read(node, &flags);

	int err = check_address(node, &flags, d);

	if (!err)
		err = check_workers(opening, &flags, cache, d);
	if (!err)
		err = cleanup_process_start(
			&(struct cleanup_process_calls){ end_as_cleanup_process, has_closed_itself,
							 opening },
			sizeof(*opening->progress), &opening->cleanup_process, d);
	/* Checked last, since its result goes out of date soonest. */
	if (!err)
		err = inspector_signal_check(node, &flags, d);
	if (!err) {
		opening->progress = cleanup_process_shared(opening->cleanup_process);
		opening->progress->signalled = true;
		err = inspector_signal_send(node, d);
	}
	if (err) {
		opening_free(opening);
		return err;
	}
	*out = opening;
	if (!await_opening(opening, port))
		return diag_fail(d, -ETIMEDOUT,
				 "process %d did not open its inspector within 5 s of SIGUSR1; its "
				 "standard error may say why",
				 process_pid(node->process));
	if (!flags.is_cluster_worker)
		add_new_workers(opening, cache);
	/* Its "localhost" may be any address, and with its memory closed to us, so may its host. */
	if (port->on_every_address || !inspector_host_is_loopback(port->host))
		return diag_fail(d, -EPERM,
				 "process %d opened its inspector beyond loopback, so loopscope "
				 "closes it at once; "
				 "start the process with --inspect-port=127.0.0.1:%u",
				 process_pid(node->process), port->port);
	return 0;
}

bool opening_follow_workers(struct opening *opening)
{
	bool is_passed_on = clock_now_ns() >= opening->opened_ns + SIGNAL_RELAY_NS;
	bool all_have_tried = true;

	array_for_each(worker, &opening->workers) {
		if (!worker->node || worker->has_tried)
			continue;
		if (!worker->passage)
			worker->passage = signal_passage_new(worker->node);
		worker->has_tried = is_passed_on && signal_passage_is_over(worker->passage);
		all_have_tried &= worker->has_tried;
	}
	return all_have_tried;
}

static void await_late_workers(struct opening *opening)
{
	uint64_t deadline_ns = clock_now_ns() + LATE_WORKERS_PATIENCE_NS;

	while (!opening_follow_workers(opening) && !opening->has_awaited_workers &&
	       clock_now_ns() < deadline_ns)
		poll(NULL, 0, LATE_WORKERS_PAUSE_MS);
	opening->has_awaited_workers = true;
}

void opening_prepare_to_close(struct opening *opening)
{
	await_late_workers(opening);
	opening->progress->closing = true;
}

void opening_hold_session(const struct opening *opening, int fd)
{
	cleanup_process_hold(opening->cleanup_process, fd);
}

void opening_release_session(const struct opening *opening)
{
	if (opening)
		cleanup_process_release(opening->cleanup_process);
}

/* The probe's own request may close the port between two looks at it. */
static bool stays_open(const struct node_process *node)
{
	struct diag why;
	int err = opening_close_port(node, &why);

	return err && err != -ENOENT;
}

void opening_end(struct opening *opening, bool answers)
{
	struct listening_port port;
	struct diag why;

	if (!opening)
		return;
	await_late_workers(opening);

	uint64_t inode = opening->progress->inode;
	bool is_open = !inspector_port_get(opening->node, &port, &why);
	/* Another socket means that ours was closed, and that somebody has opened one since. */
	bool is_ours = is_open && (!inode || port.inode == inode);

	if (is_ours && !answers)
		sound_alarm(
			opening, opening->node,
			"is STILL OPEN: its loop is blocked, and will close it only once it runs");
	else if (is_ours && stays_open(opening->node))
		sound_alarm(opening, opening->node, "is STILL OPEN");
	else if (!is_open && !inode && process_alive(opening->node->process))
		sound_alarm(opening, opening->node, "MAY STILL OPEN");
	array_for_each(worker, &opening->workers)
		if (worker->node)
			close_worker(opening, worker);
	opening_free(opening);
}
