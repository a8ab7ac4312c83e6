#include "userspace/capture/inspector/inspector.h"

#include <errno.h>
#include <inttypes.h>

#include "cdp/runtime.h"
#include "userspace/capture/blind.h"
#include "userspace/capture/inspector/opening.h"
#include "userspace/capture/inspector/profiler.h"
#include "userspace/capture/inspector/records.h"
#include "userspace/target/service_name.h"

#define START_PATIENCE_NS NS_PER_S
#define STOP_PATIENCE_NS (3 * NS_PER_S)
/* For a thread that has let one question go unanswered already. */
#define SILENT_PATIENCE_NS (200 * NS_PER_MS)
#define EARLY_RECORD_MAX 256

struct inspector {
	const struct inspector_setting *setting;
	const struct inspection_options *asked; /* from the setting */
	struct access *access; /* NULL once we have let go */
	struct cdp_session *session, *worker_session; /* the first is borrowed */
	bool silent;
	struct cdp_identity identity;
	struct record_reader reader;
	cJSON *early_records; /* NULL once the run has begun */
	struct memory_event first_memory;
	struct probe *probe;
	struct profiler *profiler;
	uint64_t lost_since_ns; /* from when a thread that lives on has not been told of; else 0 */
};

static void hear_record(void *context, const cJSON *record)
{
	struct inspector *inspector = context;

	if (!inspector->early_records)
		record_reader_take(&inspector->reader, record);
	else if (cJSON_GetArraySize(inspector->early_records) < EARLY_RECORD_MAX)
		cJSON_AddItemToArray(inspector->early_records, cJSON_Duplicate(record, true));
}

static int choose_session(struct inspector *inspector, struct diag *d)
{
	struct access *access = inspector->access;
	size_t index = inspector->asked->target;

	inspector->session = access->session;
	if (index < access->targets.cnt)
		return 0;

	int err = cdp_targets_add_workers(access->session, &access->targets, d);

	if (err)
		return err;
	if (index >= access->targets.cnt)
		return diag_fail(d, -ERANGE,
				 "there is no target %zu, only 0 to %zu; --list-targets shows them",
				 index, access->targets.cnt - 1);
	inspector->session = inspector->worker_session =
		cdp_session_of_worker(access->session, access->targets.items[index].id);
	return 0;
}

/* The id, as we see it, of the thread that calls itself `own_tid`; 0 if there is none. */
static pid_t find_thread(const struct process *process, pid_t own_tid)
{
	pid_list tids = { 0 };
	pid_t found = 0;

	process_threads(process, &tids);
	array_for_each(tid, &tids)
		if (process_own_tid(process, *tid) == own_tid)
			found = *tid;
	array_free(&tids);
	return found;
}

static int name_loop(struct inspector *inspector, struct diag *d)
{
	const struct node_process *node = inspector->access->node;
	struct event *header = &inspector->reader.header;

	if (node && inspector->identity.pid != process_own_pid(node->process))
		return diag_fail(
			d, -EINVAL,
			"the inspector at %s is that of process %d, not of %d; give only one "
			"of the pid and --port",
			cdp_session_label(inspector->session), inspector->identity.pid,
			process_pid(node->process));
	header->pid = header->tid = node ? process_pid(node->process) : inspector->identity.pid;
	header->process_start_ticks = node ? process_start_ticks(node->process) : 0;
	if (!inspector->worker_session)
		return 0;
	header->tid = cdp_thread_id(inspector->session);
	if (node)
		header->tid = find_thread(node->process, header->tid);
	/* A host with no /proc: any number that is not the main thread's will do. */
	if (!header->tid)
		header->tid = header->pid == 1 ? 2 : 1;
	return 0;
}

static int learn_target(struct inspector *inspector, struct diag *d)
{
	const struct node_process *node = inspector->access->node;
	int err = cdp_identify(inspector->access->session, &inspector->identity, d);

	inspector->silent = err == -ETIMEDOUT;
	if (!err)
		err = choose_session(inspector, d);
	if (!err)
		err = name_loop(inspector, d);
	if (!err && node) {
		inspector->reader.clock.offset_ns = node->clock_offset_ns;
		inspector->reader.source_maps =
			source_maps_new(node->process, inspector->reader.warner);
	} else if (!err) {
		err = peer_clock_measure(inspector->session, &inspector->reader.clock, d);
	}
	if (!err && inspector->asked->heap_stats)
		err = cdp_memory_usage(inspector->session, &inspector->first_memory, d);
	return err;
}

int inspector_open(const struct inspector_setting *setting, pid_t pid, struct inspector **out,
		   struct diag *d)
{
	struct inspector *inspector = must_calloc(1, sizeof(*inspector));

	inspector->setting = setting;
	inspector->asked = setting->access.asked;
	inspector->early_records = cJSON_CreateArray();
	inspector->reader = (struct record_reader){
		.until_ns = UINT64_MAX,
		.probe = { setting->probe.interval_ns, setting->probe.io_threshold_ns },
		.catalog = setting->catalog,
		.sink = setting->sink,
		.warner = setting->access.warner,
	};

	int err = access_open(&setting->access, pid, &inspector->access, d);

	if (!err)
		err = learn_target(inspector, d);
	if (!err) {
		inspector->probe = probe_inject(inspector->session, &setting->probe,
						(struct probe_listener){ hear_record, inspector });
		err = probe_await_start(inspector->probe, START_PATIENCE_NS, d);
	}
	if (inspector->access)
		err = access_explain(inspector->access, err, d);
	if (err)
		inspector_free(inspector);
	else
		*out = inspector;
	return err;
}

static void send_event(const struct inspector *inspector, enum event_kind kind, uint64_t time_ns,
		       struct memory_event memory)
{
	struct event event = inspector->reader.header;

	event.kind = kind;
	event.time_ns = time_ns;
	event.memory = memory;
	event_send(&inspector->setting->sink, &event);
}

static int start_profiler(struct inspector *inspector, struct diag *d)
{
	const struct node_process *node = inspector->access->node;
	char service[SERVICE_NAME_SZ];
	struct pod pod = { 0 };

	if (node)
		service_name_find(node->process, service, &pod);

	struct profiler_options options = {
		.session = inspector->session,
		.clock = inspector->reader.clock,
		.pid = inspector->reader.header.pid,
		.tid = inspector->reader.header.tid,
		.role = inspector->worker_session ? LOOP_WORKER : LOOP_MAIN,
		.stands_for_process = !inspector->asked->names_target,
		.has_workers =
			!inspector->asked->names_target && cdp_has_workers(inspector->session),
		.about = { inspector->identity.version,
			   node ? node->title : inspector->identity.title, node ? service : NULL,
			   pod_names_of(&pod) },
		.process = node ? node->process : NULL,
		.threshold_ns = inspector->setting->probe.lag_threshold_ns,
		.catalog = inspector->setting->catalog,
		.sink = inspector->setting->sink,
		.warner = inspector->reader.warner,
	};

	return profiler_start(&options, &inspector->profiler, d);
}

int inspector_begin(struct inspector *inspector, uint64_t from_ns, struct diag *d)
{
	const cJSON *record;
	int err = 0;

	if (inspector->setting->finds_stalls)
		err = inspector->access
			      ? access_explain(inspector->access, start_profiler(inspector, d), d)
			      : diag_fail(d, -EOWNERDEAD,
					  "process %d exited while loopscope was attaching",
					  inspector->reader.header.pid);
	if (err)
		return err;
	inspector->reader.from_ns = from_ns;
	if (inspector->asked->heap_stats)
		send_event(inspector, EVENT_MEMORY, from_ns, inspector->first_memory);
	cJSON_ArrayForEach(record, inspector->early_records)
		record_reader_take(&inspector->reader, record);
	cJSON_Delete(inspector->early_records);
	inspector->early_records = NULL;
	return 0;
}

int inspector_fd(const struct inspector *inspector)
{
	return inspector->access ? cdp_session_fd(inspector->session) : -1;
}

static void remove_probe(struct inspector *inspector)
{
	const struct warner *warner = inspector->reader.warner;
	pid_t pid = inspector->reader.header.pid;

	if (!inspector->probe)
		return;
	inspector->silent = !probe_stop(inspector->probe, STOP_PATIENCE_NS);
	if (inspector->silent)
		warner_say(warner, WARNING_INSPECTOR,
			   "process %d does not answer; the probe will remove itself once its loop "
			   "runs",
			   pid);
	if (probe_failure(inspector->probe))
		warner_say(warner, WARNING_INSPECTOR,
			   "the probe in process %d did not run to the end: %s", pid,
			   probe_failure(inspector->probe));
	if (probe_lost_cnt(inspector->probe))
		warner_say(warner, WARNING_INSPECTOR,
			   "%" PRIu64
			   " slow operations came too fast to be kept; raise --io-threshold",
			   probe_lost_cnt(inspector->probe));
	probe_free(inspector->probe);
	inspector->probe = NULL;
}

/* The run may go on for other processes. */
static void report_lost(struct inspector *inspector, uint64_t until_ns)
{
	struct event event = inspector->reader.header;

	event.time_ns = until_ns;
	blind_send_part(&inspector->setting->sink, event, BLIND_UNWATCHED,
			&inspector->lost_since_ns, true);
}

void inspector_end(struct inspector *inspector, uint64_t until_ns)
{
	bool wants_memory = inspector->probe && inspector->asked->heap_stats;
	struct memory_event memory;
	struct diag gone;

	inspector->reader.until_ns = until_ns;
	report_lost(inspector, until_ns);
	inspector->lost_since_ns = 0;
	remove_probe(inspector);
	profiler_stop(inspector->profiler);
	inspector->profiler = NULL;
	if (wants_memory && !inspector->early_records && !inspector->silent &&
	    !cdp_memory_usage(inspector->session, &memory, &gone))
		send_event(inspector, EVENT_MEMORY, until_ns, memory);
}

/*
 * An exiting process stops its workers as soon as the session ends. Node 18 may then crash, if the
 * inspected one has only just been sent something.
 */
#define WORKER_EXIT_PAUSE_US 100000

static void let_go(struct inspector *inspector)
{
	source_maps_free(inspector->reader.source_maps);
	inspector->reader.source_maps = NULL;
	if (inspector->worker_session && inspector->access && inspector->access->exiting)
		usleep(WORKER_EXIT_PAUSE_US);
	cdp_session_free(inspector->worker_session);
	inspector->worker_session = inspector->session = NULL;
	access_close(inspector->access, inspector->silent ? SILENT_PATIENCE_NS : STOP_PATIENCE_NS);
	inspector->access = NULL;
}

/* If a process is known only by its port, a hang-up is the only sign of its exit. */
static bool process_has_ended(const struct inspector *inspector, int err, struct diag *d)
{
	const struct access *access = inspector->access;
	struct diag why;

	if (access->exiting)
		return true;
	if (err != -ECONNRESET || cdp_pump(access->session, &why) != -ECONNRESET)
		return false;
	return !access->node || access_explain(access, err, d) == -EOWNERDEAD;
}

int inspector_step(struct inspector *inspector, struct diag *d)
{
	if (!inspector->access) {
		report_lost(inspector, clock_now_ns());
		return 0;
	}

	int err = cdp_pump(inspector->session, d);

	if (!err && !inspector->access->exiting) {
		if (inspector->profiler)
			profiler_step(inspector->profiler);
		if (inspector->access->opening)
			opening_follow_workers(inspector->access->opening);
		return 0;
	}

	bool profiled = inspector->profiler;

	inspector_end(inspector, clock_now_ns());

	bool ended = process_has_ended(inspector, err, d);

	if (!ended && inspector->worker_session && !cdp_pump(inspector->access->session, d)) {
		warner_say(inspector->reader.warner, WARNING_INSPECTOR,
			   "worker thread %d has ended", inspector->reader.header.tid);
		err = 0;
	}
	if (!ended && err && profiled)
		inspector->lost_since_ns = inspector->reader.until_ns;
	let_go(inspector);
	if (ended && profiled)
		send_event(inspector, EVENT_PROCESS_EXIT, clock_now_ns(),
			   (struct memory_event){ 0 });
	return ended ? 0 : err;
}

int inspector_take_snapshot(struct inspector *inspector, int fd, struct snapshot_listener listener,
			    struct diag *d)
{
	if (!inspector->access || inspector->access->exiting)
		return diag_fail(d, -ESRCH, "no heap snapshot was taken: the target has gone");

	const struct node_process *node = inspector->access->node;
	int err = 0;

	if (!inspector->asked->forces_snapshot)
		err = snapshot_room_check(inspector->session, node ? node->process : NULL, d);
	if (!err)
		err = heap_snapshot_take(inspector->session, fd, listener, d);
	inspector->silent = err == -ETIMEDOUT;
	return err;
}

void inspector_free(struct inspector *inspector)
{
	if (!inspector)
		return;
	inspector_end(inspector, clock_now_ns());
	let_go(inspector);
	cJSON_Delete(inspector->early_records);
	free(inspector);
}
