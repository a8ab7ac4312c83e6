#include "userspace/requests/calls/async_io.h"

#include "core/clock.h"
#include "userspace/requests/calls/outbound.h"
#include "userspace/requests/calls/pool.h"
#include "userspace/requests/calls/resolver.h"

struct process_io {
	const struct landmarks *landmarks;
	struct io_limits limits;
	struct pool_watch *pool; /* NULL if it cannot be followed */
};

struct loop_io {
	struct process_io *process;
	const volatile struct thread_slot *slot;
	struct io_origin origin;
	struct outbound *outbound;
	struct resolver_watch *resolver;
	uint64_t lost_cnt;
	uint64_t unready_ns; /* whatever had come by then has been read */
};

struct process_io *process_io_new(const struct watched_process *process,
				  const struct landmarks *landmarks,
				  const struct engine_options *options)
{
	struct process_io *io = must_calloc(1, sizeof(*io));

	io->landmarks = landmarks;
	io->limits.slow_ns = options->requests.slow_io_ns;
	if (landmarks->has_pool)
		io->pool = pool_watch_new(process, &landmarks->pool, &io->limits,
					  options->threshold_ns);
	return io;
}

void process_io_free(struct process_io *process)
{
	if (process)
		pool_watch_free(process->pool);
	free(process);
}

struct loop_io *loop_io_new(struct process_io *process, const struct watched_loop *loop,
			    const volatile struct thread_slot *slot,
			    struct attribution *attribution)
{
	struct loop_io *io = must_calloc(1, sizeof(*io));

	io->process = process;
	io->slot = slot;
	io->origin = (struct io_origin){ loop, attribution, callers_new(loop), &process->limits };
	io->outbound = outbound_new(&io->origin, process->landmarks->has_deliveries);
	io->resolver = resolver_watch_new(&io->origin, &process->landmarks->resolver);
	if (process->pool)
		pool_watch_add_origin(process->pool, &io->origin);
	return io;
}

void loop_io_free(struct loop_io *io)
{
	if (io->process->pool)
		pool_watch_remove_origin(io->process->pool, &io->origin);
	resolver_watch_free(io->resolver);
	outbound_free(io->outbound);
	callers_free(io->origin.callers);
	free(io);
}

/* An operation whose end was lost would seem slow. */
static void notice_losses(struct loop_io *io)
{
	if (io->slot->lost_cnt == io->lost_cnt)
		return;
	io->lost_cnt = io->slot->lost_cnt;
	io->process->limits.trusted_since_ns = clock_now_ns();
}

void loop_io_take_record(struct loop_io *io, const struct record_header *record)
{
	notice_losses(io);
	switch (record->kind) {
	case RECORD_TRANSFER:
		outbound_take_transfer(io->outbound, (const void *)record);
		break;
	case RECORD_SOCKET_NEWS:
		outbound_take_news(io->outbound, (const void *)record);
		break;
	case RECORD_CALLER:
		callers_take(io->origin.callers, (const void *)record);
		break;
	case RECORD_QUERY_SENT:
		resolver_watch_take_query(io->resolver, (const void *)record);
		break;
	case RECORD_QUERY_ANSWERED:
		resolver_watch_take_answer(io->resolver, (const void *)record);
		break;
	case RECORD_WORK_QUEUED:
	case RECORD_WORK_RAN:
	case RECORD_WORK_DONE:
		if (io->process->pool)
			pool_watch_take(io->process->pool, &io->origin, record);
		break;
	default:
		break;
	}
}

struct stack loop_io_stack_at(struct loop_io *io, uint64_t site)
{
	return site ? callers_name(io->origin.callers, site).stack : (struct stack){ 0 };
}

void loop_io_begin_drain(struct loop_io *io)
{
	const volatile struct thread_slot *slot = io->slot;
	uint64_t now_ns = clock_now_ns();
	bool sleeps = slot->phase == PHASE_OFF_CPU && slot->off_reason == OFF_IDLE &&
		      !slot->runnable_since_ns;

	io->unready_ns = sleeps ? now_ns : slot->news_since_ns;
}

void loop_io_end_drain(struct loop_io *io, uint64_t known_ns, bool last)
{
	const struct watched_loop *loop = io->origin.loop;
	struct pool_watch *pool = io->process->pool;

	notice_losses(io);
	if (pool && !loop->ended_ns)
		pool_watch_look(pool, known_ns, last);
	if (!loop->ended_ns) {
		outbound_look(io->outbound, known_ns);
		resolver_watch_look(io->resolver, known_ns);
	}
	if (!last && !loop->ended_ns)
		return;
	outbound_report_open(io->outbound, io->unready_ns);
	resolver_watch_report_open(io->resolver, io->unready_ns);
	if (pool)
		pool_watch_report_open(pool, &io->origin, loop->ended_ns ?: known_ns);
}
