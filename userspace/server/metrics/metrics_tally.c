#include "userspace/server/metrics/metrics_tally.h"

#include "core/hash.h"
#include "core/text.h"
#include "core/throttling.h"
#include "userspace/analysis/memory/memory_analysis.h"

#define UTILISATION_WINDOW_NS (10 * NS_PER_S)
#define GROWTH_RATE_MAX 1e18

const uint64_t stall_bounds_ns[STALL_BOUND_CNT] = {
	100 * NS_PER_MS, 250 * NS_PER_MS,  500 * NS_PER_MS,
	NS_PER_S,	 2500 * NS_PER_MS, 10 * NS_PER_S,
};

struct tallied_service {
	struct service_figures figures;
	struct blind_time blind;
	struct traffic_tally traffic;
	uint64_t left_ns; /* when its latest process went */
};

struct tallied_process {
	UT_hash_handle hh;
	pid_t pid;
	struct tallied_service *service;
	char *cgroup; /* NULL before the first reading */
	uint64_t throttled_ns, throttled_periods; /* of that, as far as the service has counted */
	struct process_memory memory;
	uint64_t out_of_memory_cnt; /* of its loops, likewise */
};

struct tallied_loop {
	UT_hash_handle hh;
	pid_t pid, tid;
	struct loop_figures *figures;
	uint64_t interval_ns; /* the end of the latest */
	uint64_t window_ns, window_busy_ns;
	bool has_full_window;
	bool has_finding[CAUSE_CNT];
	uint64_t ongoing_ns;
	double utilisation, heap_ratio;
};

struct metrics_tally {
	ARRAY_OF(struct tallied_service *) services;
	struct tallied_process *processes; /* by pid */
	struct tallied_loop *loops; /* by thread id */
	uint64_t threshold_ns, watermark_ns;
};

struct metrics_tally *metrics_tally_new(void)
{
	return must_calloc(1, sizeof(struct metrics_tally));
}

static void free_process(struct tallied_process *process)
{
	process_memory_release(&process->memory);
	free(process->cgroup);
	free(process);
}

static void free_service(struct tallied_service *service)
{
	array_free(&service->blind.recent);
	traffic_tally_release(&service->traffic);
	free(service);
}

void metrics_tally_free(struct metrics_tally *tally)
{
	hash_free_all(tally->loops, free);
	hash_free_all(tally->processes, free_process);
	array_for_each(service, &tally->services)
		free_service(*service);
	array_free(&tally->services);
	free(tally);
}

static void forget_old_services(struct metrics_tally *tally, uint64_t now_ns)
{
	size_t kept = 0;

	array_for_each(service, &tally->services) {
		if ((*service)->figures.process_cnt ||
		    now_ns < (*service)->left_ns + METRICS_SERVICE_KEPT_NS)
			tally->services.items[kept++] = *service;
		else
			free_service(*service);
	}
	tally->services.cnt = kept;
}

static struct tallied_service *find_service(const struct metrics_tally *tally, const char *name,
					    const struct pod *pod)
{
	array_for_each(service, &tally->services)
		if (text_equals((*service)->figures.name, name) &&
		    pod_equals(&(*service)->figures.pod, pod))
			return *service;
	return NULL;
}

static bool has_room(const struct metrics_tally *tally, bool in_pod)
{
	size_t cnt = 0;

	array_for_each(service, &tally->services)
		cnt += pod_is_known(&(*service)->figures.pod) == in_pod;
	return cnt < (in_pod ? METRICS_CONTAINERS_MAX : METRICS_SERVICES_MAX);
}

static struct tallied_service *service_for(struct metrics_tally *tally,
					   const struct process_event *process)
{
	struct pod pod = pod_of_names(process->pod);
	char name[SERVICE_NAME_SZ];

	text_copy_valid(name, sizeof(name), process->service ?: "");
	if (!find_service(tally, name, &pod) && (!*name || !has_room(tally, pod_is_known(&pod)))) {
		text_copy_valid(name, sizeof(name), METRICS_OTHER_SERVICE);
		pod = (struct pod){ 0 };
	}

	struct tallied_service *service = find_service(tally, name, &pod);

	if (!service) {
		service = *array_push(&tally->services) = must_calloc(1, sizeof(*service));
		memcpy(service->figures.name, name, sizeof(name));
		service->figures.pod = pod;
	}
	return service;
}

static void add_process(struct metrics_tally *tally, const struct event *event)
{
	struct tallied_process *process = must_calloc(1, sizeof(*process));

	forget_old_services(tally, event->time_ns);
	process->pid = process->memory.pid = event->pid;
	process->service = service_for(tally, &event->process);
	process->service->figures.process_cnt++;
	process->service->figures.attach_cnt++;
	HASH_ADD_INT(tally->processes, pid, process);
}

static void remove_loop(struct metrics_tally *tally, struct tallied_loop *loop)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
	HASH_DEL(tally->loops, loop);
	free(loop);
}

static void count_out_of_memory(struct tallied_process *process)
{
	uint64_t cnt = 0;

	array_for_each(loop, &process->memory.loops)
		cnt += loop_ran_out_of_memory(&process->memory, *loop);
	process->service->figures.out_of_memory_cnt +=
		saturating_sub(cnt, process->out_of_memory_cnt);
	process->out_of_memory_cnt = cnt;
}

static void remove_process(struct metrics_tally *tally, struct tallied_process *process,
			   const struct event *event)
{
	enum target_fate fate =
		target_fate(&(struct target_summary){ .exited = true, .exit = event->exit });
	struct tallied_loop *loop, *next;

	HASH_ITER(hh, tally->loops, loop, next)
		if (loop->pid == process->pid)
			remove_loop(tally, loop);
	count_out_of_memory(process);
	process->service->figures.process_cnt--;
	process->service->figures.crash_cnt += fate == FATE_CRASHED;
	process->service->figures.failed_exit_cnt += fate == FATE_FAILED;
	process->service->left_ns = event->time_ns;
	HASH_DEL(tally->processes, process);
	free_process(process);
}

static void add_loop(struct metrics_tally *tally, struct tallied_service *service,
		     const struct event *event)
{
	struct tallied_loop *loop = must_calloc(1, sizeof(*loop));

	loop->pid = event->pid;
	loop->tid = event->tid;
	loop->figures = &service->figures.loops[event->loop.role];
	loop->figures->seen = true;
	loop->figures->has_exact_gc |= event->loop.exact_gc;
	loop->interval_ns = event->time_ns;
	HASH_ADD_INT(tally->loops, tid, loop);
}

/* Processes of one service may share a cgroup, which then counts once. */
static void accept_cgroup(const struct metrics_tally *tally, struct tallied_process *process,
			  const struct counter_event *counter)
{
	struct service_figures *figures = &process->service->figures;
	uint64_t before_ns = counter->throttled_ns, periods_before = counter->throttled_periods;

	for (struct tallied_process *peer = tally->processes; peer; peer = peer->hh.next) {
		if (peer->service != process->service || !text_equals(peer->cgroup, counter->name))
			continue;
		before_ns = peer->throttled_ns;
		periods_before = peer->throttled_periods;
		peer->throttled_ns = counter->throttled_ns;
		peer->throttled_periods = counter->throttled_periods;
	}
	figures->throttled_ns += throttled_elapsed_ns(counter, before_ns, periods_before);
	figures->throttled_periods += saturating_sub(counter->throttled_periods, periods_before);
	if (!counter->name || text_equals(process->cgroup, counter->name))
		return;
	free(process->cgroup);
	process->cgroup = must_strdup(counter->name);
	process->throttled_ns = counter->throttled_ns;
	process->throttled_periods = counter->throttled_periods;
}

static void accept_interval(struct tallied_loop *loop, const struct event *event)
{
	uint64_t watched_ns = saturating_sub(event->time_ns, loop->interval_ns);
	uint64_t busy_ns = MIN(event->interval.busy_ns, watched_ns);

	loop->interval_ns += watched_ns;
	loop->figures->watched_ns += watched_ns;
	loop->figures->busy_ns += busy_ns;
	loop->window_ns += watched_ns;
	loop->window_busy_ns += busy_ns;

	bool is_full = loop->window_ns >= UTILISATION_WINDOW_NS;

	if (loop->window_ns && (is_full || !loop->has_full_window))
		loop->utilisation = (double)loop->window_busy_ns / (double)loop->window_ns;
	if (is_full) {
		loop->has_full_window = true;
		loop->window_ns = loop->window_busy_ns = 0;
	}
}

static void add_time(struct time_total *total, uint64_t ns)
{
	total->cnt++;
	total->ns += ns;
}

static void accept_of_loop(struct metrics_tally *tally, struct tallied_loop *loop,
			   const struct event *event)
{
	switch (event->kind) {
	case EVENT_LOOP_END:
		remove_loop(tally, loop);
		break;
	case EVENT_STALL:
		loop->ongoing_ns = event->stall.state == STALL_ONGOING
					   ? saturating_sub(event->time_ns, event->stall.start_ns)
					   : 0;
		break;
	case EVENT_INTERVAL:
		accept_interval(loop, event);
		break;
	case EVENT_GC:
		add_time(&loop->figures->gc_pauses[event->gc.kind], event->gc.duration_ns);
		break;
	case EVENT_HEAP:
		if (event->heap.limit_bytes)
			loop->heap_ratio =
				(double)event->heap.used_bytes / (double)event->heap.limit_bytes;
		break;
	default:
		break;
	}
}

static void count_frames(struct service_figures *figures, struct stack stack)
{
	for (size_t i = 0; i < stack.cnt; i++) {
		if (stack.frames[i]->kind != FRAME_JS)
			continue;
		figures->js_frame_cnt++;
		figures->unnamed_js_frame_cnt += stack.frames[i]->origin == ORIGIN_UNKNOWN;
	}
}

static struct tallied_loop *find_loop(const struct metrics_tally *tally, pid_t tid)
{
	struct tallied_loop *loop;

	HASH_FIND_INT(tally->loops, &tid, loop);
	return loop;
}

/* Without a known process, it may concern any service that runs. */
static void accept_blind(const struct metrics_tally *tally, const struct tallied_process *process,
			 uint64_t end_ns, struct blind_event event)
{
	struct report unused = { .threshold_ns = tally->threshold_ns };

	array_for_each(service, &tally->services)
		if (process ? *service == process->service : (*service)->figures.process_cnt > 0)
			blind_time_add(&(*service)->blind, &unused, end_ns, event);
}

static void accept_loss(const struct metrics_tally *tally, const struct tallied_process *process,
			const struct event *event)
{
	uint64_t lost_ns = saturating_sub(event->time_ns, tally->watermark_ns ?: event->time_ns);

	if (process)
		process->service->figures.lost_cnt += event->lost_cnt;
	accept_blind(tally, process, event->time_ns,
		     (struct blind_event){ BLIND_LOST_EVENTS, lost_ns });
}

void metrics_tally_accept(struct metrics_tally *tally, const struct event *event)
{
	struct tallied_loop *loop = find_loop(tally, event->tid);
	struct tallied_process *process;

	HASH_FIND_INT(tally->processes, &event->pid, process);
	if (process && event->kind != EVENT_ALLOCATION)
		process_memory_accept(&process->memory, event);
	if (process)
		traffic_tally_accept(&process->service->traffic, event);
	if (event->kind == EVENT_RUN) {
		tally->threshold_ns = event->run.threshold_ns;
	} else if (event->kind == EVENT_WATERMARK) {
		tally->watermark_ns = event->time_ns;
	} else if (event->kind == EVENT_BLIND) {
		accept_blind(tally, process, event->time_ns, event->blind);
	} else if (event->kind == EVENT_LOSS) {
		accept_loss(tally, process, event);
	} else if (!process) {
		if (event->kind == EVENT_PROCESS)
			add_process(tally, event);
	} else if (event->kind == EVENT_PROCESS_EXIT) {
		remove_process(tally, process, event);
	} else if (event->kind == EVENT_SAMPLE) {
		count_frames(&process->service->figures, event->sample.activity.stack);
	} else if (event->kind == EVENT_COUNTER && event->counter.source == SOURCE_CGROUP) {
		accept_cgroup(tally, process, &event->counter);
	} else if (loop) {
		accept_of_loop(tally, loop, event);
	} else if (event->kind == EVENT_LOOP) {
		add_loop(tally, process->service, event);
	}
}

void metrics_tally_add_stall(struct metrics_tally *tally, const struct stall *stall)
{
	const struct tallied_loop *loop = find_loop(tally, stall->loop.tid);
	size_t bucket = 0;

	if (!loop || stall->ongoing)
		return;

	struct stall_histogram *histogram = &loop->figures->stalls[stall->blame.cause];

	while (bucket < STALL_BOUND_CNT && stall->duration_ns > stall_bounds_ns[bucket])
		bucket++;
	histogram->bucket_cnts[bucket]++;
	histogram->total_ns += stall->duration_ns;
}

void metrics_tally_add_wake_delay(struct metrics_tally *tally, const struct wake_delay *delay)
{
	const struct tallied_loop *loop = find_loop(tally, delay->loop.tid);

	if (loop)
		add_time(&loop->figures->wake_delays[delay->blame.cause], delay->duration_ns);
}

void metrics_tally_note_finding(struct metrics_tally *tally, const struct finding *finding)
{
	struct tallied_loop *loop = find_loop(tally, finding->loop.tid);

	if (loop)
		loop->has_finding[finding->blame.cause] = finding->ongoing;
}

static void find_worst_loops(const struct metrics_tally *tally)
{
	array_for_each(service, &tally->services) {
		for (size_t role = 0; role < LOOP_ROLE_CNT; role++) {
			struct loop_figures *figures = &(*service)->figures.loops[role];

			figures->loop_cnt = figures->ongoing_ns = 0;
			figures->utilisation = figures->heap_ratio = 0;
			memset(figures->finding_cnts, 0, sizeof(figures->finding_cnts));
		}
	}
	for (const struct tallied_loop *loop = tally->loops; loop; loop = loop->hh.next) {
		struct loop_figures *figures = loop->figures;

		figures->loop_cnt++;
		for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
			figures->finding_cnts[cause] += loop->has_finding[cause];
		figures->ongoing_ns = MAX(figures->ongoing_ns, loop->ongoing_ns);
		figures->utilisation = MAX(figures->utilisation, loop->utilisation);
		figures->heap_ratio = MAX(figures->heap_ratio, loop->heap_ratio);
	}
}

static void add_loop_memory(struct memory_figures *figures, const struct process_memory *memory,
			    const struct loop_memory *loop)
{
	struct loop_trends trends = loop_memory_judge(memory, loop);

	figures->survived_bytes = MAX(figures->survived_bytes, loop->footprint.survived_bytes);
	for (enum memory_area area = 0; area < AREA_CNT; area++) {
		const struct memory_trend *trend = &trends.of[area];

		figures->bytes[area] = MAX(figures->bytes[area], trend->growth.to_bytes);
		if (!trend->growth.verdict)
			continue;
		figures->growth_bytes_per_s[area] =
			MAX(figures->growth_bytes_per_s[area],
			    (uint64_t)MIN(trend->growth.bytes_per_s, GROWTH_RATE_MAX));
		if (trend->left_ns && (!figures->left_ns || trend->left_ns < figures->left_ns))
			figures->left_ns = trend->left_ns;
	}
}

static void find_worst_memory(const struct metrics_tally *tally)
{
	array_for_each(service, &tally->services)
		(*service)->figures.memory = (struct memory_figures){ 0 };
	for (struct tallied_process *process = tally->processes; process;
	     process = process->hh.next) {
		count_out_of_memory(process);
		array_for_each(loop, &process->memory.loops)
			if (!(*loop)->ended_ns)
				add_loop_memory(&process->service->figures.memory, &process->memory,
						*loop);
	}
}

service_figures_list metrics_tally_read(struct metrics_tally *tally, uint64_t now_ns)
{
	service_figures_list list = { 0 };

	forget_old_services(tally, now_ns);
	find_worst_loops(tally);
	find_worst_memory(tally);
	array_for_each(service, &tally->services) {
		struct service_figures *copy = array_push(&list);

		*copy = (*service)->figures;
		copy->blind_ns = blind_time_total_ns(&(*service)->blind);
		copy->traffic = traffic_tally_read(&(*service)->traffic, now_ns);
	}
	return list;
}

void service_figures_release(service_figures_list *list)
{
	array_for_each(service, list)
		array_free(&service->traffic);
	array_free(list);
}
