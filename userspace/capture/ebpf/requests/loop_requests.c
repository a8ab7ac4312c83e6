/* Gives userspace/requests/ its records, and the callbacks that read the target. */
#include "userspace/capture/ebpf/requests/loop_requests.h"

#include "core/clock.h"
#include "userspace/capture/ebpf/requests/callers.h"
#include "userspace/capture/ebpf/requests/feed.h"
#include "userspace/capture/ebpf/requests/grpc_callers.h"
#include "userspace/capture/ebpf/requests/pool_memory.h"
#include "userspace/capture/ebpf/requests/spare_probe.h"
#include "userspace/requests/traffic.h"

#define TIMERS_URL "node:internal/timers"
#define JOBS_NEEDED_FOR_NS (30 * NS_PER_S)

struct process_io {
	const struct landmarks *landmarks;
	struct io_limits limits;
	struct spare_probe job_probe, reuse_probe, delivery_probe;
	struct probe_needs needs; /* of all its loops */
	struct pool_memory memory;
	struct work_names *names;
	struct pool_watch *pool; /* NULL if it cannot be followed */
};

struct loop_requests {
	struct process_io *io;
	struct watched_loop *loop;
	const volatile struct thread_slot *slot;
	struct callers *callers;
	struct span_feed *feed;
	struct traffic *traffic;
	uint64_t lost_cnt, futile_job_run_cnt, unready_ns;
};

static struct loop_outlet outlet_of(const struct process *process, pid_t tid,
				    struct event_sink sink)
{
	return (struct loop_outlet){ process_pid(process), tid, process_start_ticks(process),
				     sink };
}

struct process_io *process_io_new(struct program *program, const struct watched_process *process,
				  const struct landmarks *landmarks,
				  const struct engine_options *options)
{
	struct process_io *io = must_calloc(1, sizeof(*io));

	io->landmarks = landmarks;
	io->limits.slow_ns = options->requests.slow_io_ns;
	io->job_probe = (struct spare_probe){ program, process->node, PROBE_RUN_JOBS,
					      .function = landmarks->run_jobs };
	io->reuse_probe = (struct spare_probe){ program, process->node, PROBE_HANDLE_REUSE,
						.function = landmarks->handles.reuse };
	io->delivery_probe = (struct spare_probe){ program, process->node, PROBE_DELIVER,
						   .function = landmarks->handles.deliver };
	spare_probe_place(&io->job_probe);
	spare_probe_place(&io->reuse_probe);
	spare_probe_place(&io->delivery_probe);
	io->limits.deliveries_since_ns = io->delivery_probe.placed_ns;
	if (!landmarks->has_pool)
		return io;
	io->memory = (struct pool_memory){ .node = process->node, .landmarks = &landmarks->pool };
	io->names = work_names_new(&io->memory);
	io->pool = pool_watch_new((struct pool_options){
		.outlet = outlet_of(process->node->process, 0, *process->sink),
		.reader = { &io->memory, pool_memory_kind, pool_memory_load,
			    pool_memory_list_queued, pool_memory_list_running,
			    pool_memory_is_queued, pool_memory_describe, io->names, work_names_get,
			    work_names_complete, work_names_error, clock_now_ns },
		.warner = process->naming->warner,
		.limits = &io->limits,
		.full_after_ns = options->threshold_ns,
		.job_done = landmarks->pool.done[WORK_KIND_JOB],
	});
	return io;
}

void process_io_free(struct process_io *io)
{
	if (!io)
		return;
	spare_probe_remove(&io->job_probe);
	spare_probe_remove(&io->reuse_probe);
	spare_probe_remove(&io->delivery_probe);
	pool_watch_free(io->pool);
	work_names_free(io->names);
	pool_memory_release(&io->memory);
	free(io);
}

static void send_event(void *loop, const struct event *event)
{
	loop_send(loop, event);
}

struct loop_requests *loop_requests_new(struct process_io *io, struct watched_loop *loop,
					const struct thread_slot *slot,
					const struct engine_options *options)
{
	uint64_t start_ns = clock_now_ns();
	struct loop_requests requests = { io, loop, slot, callers_new(loop),
					  .feed = span_feed_new(loop) };

	requests.traffic = traffic_new((struct traffic_options){
		.outlet = outlet_of(loop_process(loop), loop->tid,
				    (struct event_sink){ send_event, loop }),
		.start_ns = start_ns,
		.threshold_ns = options->threshold_ns,
		.slow_ns = options->requests.slow_ns,
		.loop_address = loop->node_loop.address,
		.protocols = all_protocols,
		.callers = { callers_name, requests.callers },
		.spans = { span_feed_take, requests.feed },
		.handlers = { http2_read_handler, loop, grpc_callers_find },
		.lacks_http2 = !io->landmarks->has_http2,
		.limits = &io->limits,
		.pool = io->pool,
	});
	loop->observer = (struct loop_observer){ traffic_observe, requests.traffic };
	return must_copy(&requests, sizeof(requests));
}

void loop_requests_free(struct loop_requests *requests)
{
	if (!requests)
		return;
	requests->loop->observer = (struct loop_observer){ 0 };
	traffic_free(requests->traffic);
	span_feed_free(requests->feed);
	callers_free(requests->callers);
	free(requests);
}

/* An operation whose end was lost would seem slow. */
static void notice_losses(struct loop_requests *requests)
{
	if (requests->slot->lost_cnt == requests->lost_cnt)
		return;
	requests->lost_cnt = requests->slot->lost_cnt;
	requests->io->limits.trusted_since_ns = clock_now_ns();
}

void loop_requests_begin_drain(struct loop_requests *requests)
{
	const volatile struct thread_slot *slot = requests->slot;

	span_feed_refresh(requests->feed);

	uint64_t now_ns = clock_now_ns();
	bool sleeps = slot->phase == PHASE_OFF_CPU && slot->off_reason == OFF_IDLE &&
		      !slot->runnable_since_ns;

	requests->unready_ns = sleeps ? now_ns : slot->news_since_ns;
}

/* c-ares also asks questions of its own, whose answers no probe sees. */
static bool is_of_node(const struct resolver_landmarks *landmarks, uint64_t callback)
{
	for (size_t i = 0; i < landmarks->callback_cnt; i++)
		if (landmarks->callbacks[i] == callback)
			return true;
	return false;
}

void loop_requests_take_record(struct loop_requests *requests, const struct record_header *record)
{
	const struct query_sent_record *query = (const void *)record;

	notice_losses(requests);
	if (record->kind == RECORD_CALLER)
		callers_take(requests->callers, (const void *)record);
	if (record->kind != RECORD_QUERY_SENT ||
	    is_of_node(&requests->io->landmarks->resolver, query->callback))
		traffic_take_record(requests->traffic, record);
}

void loop_requests_see_capture(struct loop_requests *requests, const struct capture_record *record,
			       const struct named_stack *stack)
{
	const struct capture *capture = &record->capture;
	struct callback_sample sample = { record->header.time_ns, capture->js_entry_fp,
					  .async_id = capture->async_id };
	bool in_timers = false, has_boundary = !capture->reached_entry;

	for (size_t i = 0; i < stack->cnt; i++)
		if (stack->frames[i]->origin == ORIGIN_APP)
			sample.outermost_own = stack->frames[i];
	for (size_t i = stack->cnt; i-- > 0 && !sample.outermost;) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_JS || stack->raw_indexes[i] == RAW_INDEX_NONE)
			continue;
		if (frame->origin == ORIGIN_APP || frame->origin == ORIGIN_PACKAGE)
			sample.outermost = frame;
		if (text_equals(frame->url, TIMERS_URL)) {
			in_timers = true;
			continue;
		}

		/* A caller's variables lie above the frame of what it has called. */
		uint64_t above_frame = capture->frames[stack->raw_indexes[i]].fp + FRAME_RECORD_SZ;

		if (!has_boundary && frame->origin != ORIGIN_UNKNOWN)
			sample.boundary = in_timers ? above_frame : capture->js_entry_fp;
		has_boundary = true;
	}
	traffic_see_sample(requests->traffic, &sample);
}

/* A plain call to a database hits the probes on deliveries and on reuse, and needs neither. */
static void weigh_probes(struct loop_requests *requests, uint64_t now_ns)
{
	struct process_io *io = requests->io;
	struct probe_needs *needs = &io->needs;
	uint64_t futile_cnt = requests->slot->futile_job_run_cnt - requests->futile_job_run_cnt;

	requests->futile_job_run_cnt += futile_cnt;
	needs->database_read_cnt = 0;
	traffic_add_needs(requests->traffic, needs);
	spare_probe_weigh(&io->job_probe, futile_cnt,
			  needs->jobs_ns && now_ns < needs->jobs_ns + JOBS_NEEDED_FOR_NS);
	spare_probe_weigh(&io->reuse_probe, needs->has_other_calls ? 0 : needs->database_read_cnt,
			  needs->has_other_calls);
	spare_probe_weigh(&io->delivery_probe, needs->has_tls ? 0 : needs->database_read_cnt,
			  needs->has_tls);
	io->limits.deliveries_since_ns = io->delivery_probe.placed_ns;
}

void loop_requests_end_drain(struct loop_requests *requests, uint64_t now_ns, bool last)
{
	if (!last)
		weigh_probes(requests, now_ns);
	notice_losses(requests);
	traffic_end_drain(requests->traffic, (struct drain_end){ now_ns, requests->unready_ns,
								 requests->loop->ended_ns, last });
}
