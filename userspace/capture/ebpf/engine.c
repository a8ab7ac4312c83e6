/* The eBPF engine: it sends no signal, injects no code and never stops the target. */
#include "userspace/capture/engine.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "bpf/libuv/abi.h"
#include "bpf/requests/socket_records.h"
#include "core/clock.h"
#include "core/shortage.h"
#include "userspace/capture/ebpf/allocations.h"
#include "userspace/capture/ebpf/follower.h"
#include "userspace/capture/ebpf/job_thread.h"
#include "userspace/capture/ebpf/pacer.h"
#include "userspace/capture/ebpf/probes.h"
#include "userspace/capture/ebpf/watcher.h"
#include "userspace/target/listening_ports.h"

#define PARSES_PER_DRAIN_TO_UNPROBE 100
#define URLS_PER_DRAIN_TO_UNPROBE 1000
#define UNPROBE_WINDOW_NS (50 * NS_PER_MS)
#define PROBE_WINDOW_NS (2 * NS_PER_S)
#define RECHECK_WINDOW_NS (10 * NS_PER_MS)

/* A probed poll costs about 2 µs, so the probes are removed while polls are frequent. */
struct poll_rates {
	uint64_t to_unprobe, to_probe; /* a second */
};

static const struct poll_rates ordinary_rates = { 4000, 500 }, saturated_rates = { 500, 100 };
/* Where libuv counts no iterations, only the polls that a sighting shows are counted after that. */
static const struct poll_rates uncounted_rates = { 20000, 50 };

struct followed_process {
	struct watched_process *watched;
	struct probes probes;
	io_probes io_probes;
	struct landmarks landmarks;
	struct process_io *io; /* NULL without --requests */
	bool exact_gc, polls_unprobed, parser_unprobed, urls_unprobed, lacks_plaintext;
	uint64_t window_start_ns, window_poll_cnt;
	bool rechecks; /* its poll probes may have come back for nothing */
};

struct followed_loop {
	uint32_t index, kernel_tid;
	struct follower *follower;
	uint64_t poll_cnt; /* at the last drain */
};

struct ebpf_engine {
	struct engine engine;
	struct engine_options options;
	struct program *program;
	struct pacer *pacer;
	struct allocation_sampler *allocations;
	struct job_thread *jobs;
	struct watcher *watcher;
	struct ring_buffer *records;
	struct followed_loop *loops[THREAD_SLOT_CNT];
	uint32_t next_index;
	struct holder_names holders;
	ARRAY_OF(struct followed_process *) processes;
	uint64_t drain_until_ns;
	uint64_t searched_until_ns; /* the jobs sent by then have their answers */
};

static struct ebpf_engine *ebpf_of(struct engine *engine)
{
	return (struct ebpf_engine *)engine;
}

static int on_record(void *context, void *bytes, size_t sz)
{
	struct ebpf_engine *ebpf = context;
	const struct record_header *record = bytes;

	if (sz < sizeof(*record) || record->slot >= THREAD_SLOT_CNT || !ebpf->loops[record->slot])
		return 0;
	if ((record->kind == RECORD_SAMPLE || record->kind == RECORD_WAIT_START) &&
	    ((const struct capture_record *)bytes)->capture.job.time_ns > ebpf->searched_until_ns) {
		ebpf->searched_until_ns = clock_now_ns();
		job_thread_catch_up(ebpf->jobs);
	}
	follower_take_record(ebpf->loops[record->slot]->follower, record);
	/* Records that come faster than they are named must not keep a drain going for ever. */
	return record->time_ns > ebpf->drain_until_ns ? -ECANCELED : 0;
}

static void ebpf_free(struct engine *engine)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);

	ring_buffer__free(ebpf->records);
	watcher_stop(ebpf->watcher);
	job_thread_stop(ebpf->jobs);
	pacer_stop(ebpf->pacer);
	allocation_sampler_free(ebpf->allocations);
	program_free(ebpf->program);
	array_free(&ebpf->processes);
	free(ebpf);
}

static int ebpf_open(const struct engine_options *options, struct engine **out, struct diag *d)
{
	struct ebpf_engine *ebpf = must_calloc(1, sizeof(*ebpf));
	int err = program_load(options, &ebpf->program, d);

	ebpf->options = *options;
	ebpf->allocations = allocation_sampler_new(ebpf->program);
	if (!err)
		err = pacer_start(ebpf->program, options, &ebpf->pacer, d);
	if (!err)
		err = job_thread_start(ebpf->program, options->threshold_ns, &ebpf->jobs, d);
	if (!err)
		err = watcher_start(ebpf->program, ebpf->jobs, options->threshold_ns,
				    &ebpf->watcher, d);
	if (!err) {
		ebpf->records =
			ring_buffer__new(program_records_fd(ebpf->program), on_record, ebpf, NULL);
		if (!ebpf->records)
			err = diag_fail(
				d, -errno,
				"cannot map the BPF ring buffer: %s; raise this shell's limits "
				"on memory and open files",
				strerror(errno));
	}
	if (err) {
		ebpf_free(&ebpf->engine);
		return err;
	}
	ebpf->engine =
		(struct engine){ .kind = &ebpf_engine, .threshold_ns = options->threshold_ns };
	*out = &ebpf->engine;
	return 0;
}

/* Warns of what this build of Node.js lacks. Fails only for a shortage. */
static int attach_request_probes(struct ebpf_engine *ebpf, struct followed_process *process)
{
	struct watched_process *watched = process->watched;

	process->lacks_plaintext =
		!probes_attach_plaintext(&process->probes, ebpf->program, watched->node);
	if (process->lacks_plaintext && is_shortage(errno))
		return -errno;
	if (process->lacks_plaintext)
		warner_say(
			watched->naming->warner, WARNING_REQUESTS,
			"process %d: its Node.js lacks the symbols by which HTTPS is followed, so "
			"only plain HTTP is",
			process_pid(watched->node->process));

	int err =
		io_probes_attach(&process->io_probes, ebpf->program, watched, &process->landmarks);

	if (!err)
		process->io =
			process_io_new(ebpf->program, watched, &process->landmarks, &ebpf->options);
	return err;
}

static int ebpf_add_process(struct engine *engine, struct watched_process *watched, struct diag *d)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);
	struct followed_process *process = must_calloc(1, sizeof(*process));

	process->watched = watched;
	watched->engine_state = process;
	*array_push(&ebpf->processes) = process;
	process->exact_gc = probes_attach_gc(&process->probes, ebpf->program, watched->node);

	int err = !process->exact_gc && is_shortage(errno) ? -errno : 0;

	if (!err && ebpf->options.requests.wanted)
		err = attach_request_probes(ebpf, process);
	if (err)
		return shortage_fail(d, -err, "probe process %d",
				     process_pid(watched->node->process));
	err = probes_attach_polls(&process->probes, ebpf->program, watched->node, d);
	process->window_start_ns = clock_now_ns();
	return err;
}

static void ebpf_remove_process(struct engine *engine, struct watched_process *watched)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);
	struct followed_process *process = watched->engine_state;

	probes_detach_polls(&process->probes, ebpf->program);
	probes_detach_gc(&process->probes, ebpf->program);
	probes_detach_exhaustion(&process->probes, ebpf->program);
	probes_detach_plaintext(&process->probes, ebpf->program);
	io_probes_detach(&process->io_probes, ebpf->program);
	process_io_free(process->io);
	array_for_each(entry, &ebpf->processes)
		if (*entry == process)
			*entry = ebpf->processes.items[--ebpf->processes.cnt];
	free(process);
}

static void ebpf_remove_loop(struct engine *engine, struct watched_loop *watched)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);
	struct followed_loop *loop = watched->engine_state;

	watcher_remove(ebpf->watcher, loop->index);
	program_unfollow(ebpf->program, loop->kernel_tid);
	program_unfollow_sockets(ebpf->program, loop->index);
	pacer_remove(ebpf->pacer, loop->index);
	allocation_sampler_remove(ebpf->allocations, watched);
	job_thread_assign(ebpf->jobs, loop->index, NULL);
	ebpf->loops[loop->index] = NULL;
	follower_free(loop->follower);
	free(loop);
}

/* Round-robin, so that the records of a slot's previous thread have long been drained. */
static bool take_slot(struct ebpf_engine *ebpf, uint32_t *index)
{
	for (uint32_t tried = 0; tried < THREAD_SLOT_CNT; tried++) {
		*index = ebpf->next_index++ % THREAD_SLOT_CNT;
		if (!ebpf->loops[*index])
			return true;
	}
	return false;
}

/* A loop that is blocked now would not touch its listeners until it is free again. */
static void follow_sockets(struct ebpf_engine *ebpf, struct watched_loop *watched, uint32_t index)
{
	const struct node_process *node = watched->owner->node;
	listening_ports all = listening_ports_list(node, 0);
	listening_ports own = listening_ports_polled(node, watched->node_loop.poll_fd, &all);
	struct stat net;

	if (!fstatat(process_proc_fd(node->process), "ns/net", &net, 0))
		array_for_each(port, &own)
			program_watch_port(ebpf->program, (uint32_t)net.st_ino, port->port);

	int err = program_follow_sockets(ebpf->program, index);
	struct diag why;

	if (err)
		watched->requests_unwatched_since_ns = clock_now_ns();
	if (is_shortage(-err)) {
		shortage_fail(&why, -err, "follow the requests of thread %d", watched->tid);
		warner_say(watched->owner->naming->warner, WARNING_REQUESTS, "%s", why.message);
	} else if (err) {
		warner_say(
			watched->owner->naming->warner, WARNING_REQUESTS,
			"the requests of at most %d loops are followed, so those of thread %d are "
			"not; watch fewer processes",
			TRAFFIC_LOOP_CNT, watched->tid);
	}
	array_free(&own);
	array_free(&all);
}

static int ebpf_add_loop(struct engine *engine, struct watched_loop *watched, struct diag *d)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);
	struct followed_process *process = watched->owner->engine_state;
	struct task_facts facts;
	uint32_t index;

	if (!program_describe(ebpf->program, watched->tid, &facts))
		return diag_fail(d, -ESRCH, "thread %d ended during the attach", watched->tid);
	if (!take_slot(ebpf, &index))
		return diag_fail(d, -ENOSPC,
				 "one run follows at most %d loops; watch fewer processes",
				 THREAD_SLOT_CNT);

	struct thread_slot *slot = program_slot(ebpf->program, index);

	*slot = (struct thread_slot){ .index = index };

	int err = pacer_add(ebpf->pacer, index, watched->tid, d);

	if (err)
		return is_shortage(-err) ? shortage_fail(d, -err, "sample thread %d", watched->tid)
					 : err;
	job_thread_assign(ebpf->jobs, index, watched->jobs);
	slot->settings.subject = watched->subject;
	slot->settings.task = facts.task;
	slot->settings.loop_address = watched->node_loop.address;
	slot->settings.poll_times_address = watched->node_loop.fields_address +
					    FIELDS_POLL_TIMES(watched->node_loop.count_address);
	slot->settings.loop_count_address = watched->node_loop.count_address;
	slot->settings.clock_offset_ns = watched->owner->node->clock_offset_ns;
	memcpy(slot->settings.file_job_vtables, process->landmarks.pool.file_job_vtables,
	       sizeof(slot->settings.file_job_vtables));
	slot->settings.http2 = process->landmarks.http2;
	slot->settings.poll_fd = watched->node_loop.poll_fd;
	slot->settings.polls_unprobed = process->polls_unprobed;
	if (ebpf->options.requests.wanted)
		follow_sockets(ebpf, watched, index);
	slot->settings.attached_ns = clock_now_ns();
	/* The startup tracer's hold is not the program's fault, so it counts as idle time. */
	if (loop_is_watched_from_start(watched)) {
		slot->phase = PHASE_OFF_CPU;
		slot->off_reason = OFF_IDLE;
		slot->off_since_ns = slot->settings.attached_ns;
	}

	struct followed_loop loop = { index, facts.kernel_tid, NULL, 0 };

	err = watcher_add(ebpf->watcher, watched, index)
		      ?: program_follow(ebpf->program, facts.kernel_tid, index);
	loop.follower = follower_new(ebpf->program, watched, slot, &ebpf->options, process->io,
				     &ebpf->holders);
	watched->engine_state = ebpf->loops[index] = must_copy(&loop, sizeof(loop));
	watched->exact_gc = process->exact_gc;
	watched->exhaustion_is_probed =
		probes_attach_exhaustion(&process->probes, ebpf->program, watched);
	allocation_sampler_add(ebpf->allocations, watched, facts.kernel_tid);
	if (!err)
		return 0;
	ebpf_remove_loop(engine, watched);
	return diag_fail(d, err, "cannot follow thread %d: %s; free some memory", watched->tid,
			 strerror(-err));
}

static struct thread_slot *slot_of(const struct ebpf_engine *ebpf,
				   const struct watched_loop *watched)
{
	return program_slot(ebpf->program, ((struct followed_loop *)watched->engine_state)->index);
}

static void ebpf_update_loop(struct engine *engine, struct watched_loop *watched)
{
	struct thread_slot *slot = slot_of(ebpf_of(engine), watched);
	struct capture_subject subject = watched->subject;

	job_thread_assign(ebpf_of(engine)->jobs, slot->index, watched->jobs);
	/* The kernel side reads the rest only once it has the Isolate. */
	subject.isolate = 0;
	slot->settings.subject = subject;
	__atomic_store_n(&slot->settings.subject.isolate, watched->subject.isolate,
			 __ATOMIC_RELEASE);
}

static void set_unprobed(const struct ebpf_engine *ebpf, struct followed_process *process,
			 bool unprobed)
{
	process->polls_unprobed = unprobed;
	array_for_each(loop, &process->watched->loops)
		slot_of(ebpf, *loop)->settings.polls_unprobed = unprobed;
}

/* Without a count of iterations, a long turn may really be many short ones. */
static uint64_t doubtful_from_ns(const struct ebpf_engine *ebpf,
				 const volatile struct thread_slot *slot)
{
	if (slot->settings.loop_count_address || !slot->turn)
		return UINT64_MAX;
	return slot->totals.start_ns + DOUBTFUL_TURN_NS(ebpf->options.threshold_ns);
}

static const struct poll_rates *poll_rates_of(const struct ebpf_engine *ebpf,
					      const struct followed_process *process)
{
	const struct poll_rates *rates = &ordinary_rates;

	array_for_each(watched, &process->watched->loops) {
		const struct thread_settings *settings = &slot_of(ebpf, *watched)->settings;

		if (!settings->loop_count_address)
			return &uncounted_rates;
		if (settings->is_saturated)
			rates = &saturated_rates;
	}
	return rates;
}

static uint64_t weighing_window_ns(const struct followed_process *process, bool doubts)
{
	if (process->polls_unprobed)
		return doubts ? 0 : PROBE_WINDOW_NS;
	return process->rechecks ? RECHECK_WINDOW_NS : UNPROBE_WINDOW_NS;
}

static void weigh_poll_probes(struct ebpf_engine *ebpf, struct followed_process *process)
{
	uint64_t elapsed_ns = clock_now_ns() - process->window_start_ns;
	bool doubts = false;
	struct diag stays_unprobed;

	array_for_each(watched, &process->watched->loops) {
		struct followed_loop *loop = (*watched)->engine_state;
		const struct thread_slot *slot = slot_of(ebpf, *watched);
		uint64_t poll_cnt = slot->poll_cnt;

		doubts |= clock_now_ns() >= doubtful_from_ns(ebpf, slot);
		process->window_poll_cnt += poll_cnt - loop->poll_cnt;
		loop->poll_cnt = poll_cnt;
	}
	if (elapsed_ns < weighing_window_ns(process, doubts))
		return;
	process->rechecks = false;

	const struct poll_rates *rates = poll_rates_of(ebpf, process);
	uint64_t polls_per_s = process->window_poll_cnt * 1000 / (elapsed_ns / NS_PER_MS + 1);

	if (!process->polls_unprobed && polls_per_s > rates->to_unprobe && !doubts) {
		set_unprobed(ebpf, process, true);
		probes_detach_polls(&process->probes, ebpf->program);
	} else if (process->polls_unprobed && (polls_per_s < rates->to_probe || doubts) &&
		   !probes_attach_polls(&process->probes, ebpf->program, process->watched->node,
					&stays_unprobed)) {
		set_unprobed(ebpf, process, false);
		process->rechecks = rates == &uncounted_rates;
	}
	process->window_start_ns = clock_now_ns();
	process->window_poll_cnt = 0;
}

static void drain_by(struct engine *engine, uint64_t time_ns)
{
	engine->early_drain_ns = MIN(engine->early_drain_ns ?: time_ns, time_ns);
}

/* A thread that runs asks for the probes at a tick. For one that is off CPU, a drain must. */
static void plan_weighing(struct ebpf_engine *ebpf, const struct followed_process *process)
{
	if (process->rechecks)
		drain_by(&ebpf->engine, process->window_start_ns + RECHECK_WINDOW_NS);
	array_for_each(watched, &process->watched->loops) {
		const volatile struct thread_slot *slot = slot_of(ebpf, *watched);
		uint64_t from_ns = doubtful_from_ns(ebpf, slot);

		/* If that time is long past, the probes could not be attached. */
		if (process->polls_unprobed && slot->phase == PHASE_OFF_CPU &&
		    from_ns != UINT64_MAX && from_ns > ebpf->drain_until_ns)
			drain_by(&ebpf->engine, from_ns);
	}
}

/* Only TLS needs this probe, so a busy plain-HTTP server goes without it until TLS appears. */
static void weigh_parser_probe(struct ebpf_engine *ebpf, struct followed_process *process)
{
	uint64_t parse_cnt = 0, tls_cnt = 0;

	array_for_each(watched, &process->watched->loops) {
		struct thread_slot *slot = slot_of(ebpf, *watched);

		parse_cnt += __atomic_exchange_n(&slot->parse_cnt, 0, __ATOMIC_RELAXED);
		tls_cnt += slot->accepted_tls_read_cnt;
		if (process->lacks_plaintext && slot->accepted_tls_read_cnt &&
		    !(*watched)->requests_unwatched_since_ns)
			(*watched)->requests_unwatched_since_ns = clock_now_ns();
	}
	if (process->parser_unprobed && tls_cnt) {
		process->lacks_plaintext = !probes_attach_parser(&process->probes, ebpf->program,
								 process->watched->node);
		process->parser_unprobed = false;
	} else if (!tls_cnt && parse_cnt >= PARSES_PER_DRAIN_TO_UNPROBE) {
		program_detach(ebpf->program, &process->probes.parse);
		process->parser_unprobed = true;
	}
}

/* The probe takes several times as long as `new URL()` itself, so it could make a stall. */
static void weigh_url_probe(struct ebpf_engine *ebpf, struct followed_process *process)
{
	uint64_t url_cnt = 0;

	array_for_each(watched, &process->watched->loops)
		url_cnt +=
			__atomic_exchange_n(&slot_of(ebpf, *watched)->url_cnt, 0, __ATOMIC_RELAXED);
	if (process->urls_unprobed || url_cnt < URLS_PER_DRAIN_TO_UNPROBE)
		return;
	io_probes_detach_url(&process->io_probes, ebpf->program);
	process->urls_unprobed = true;
	warner_say(
		process->watched->naming->warner, WARNING_REQUESTS,
		"process %d parses many URLs, which loopscope slowed for a moment; from now on a "
		"fetch() with a body has no caller",
		process_pid(process->watched->node->process));
}

static void ebpf_add_inputs(const struct engine *engine, poll_list *inputs)
{
	poll_list_add(inputs, ring_buffer__epoll_fd(((const struct ebpf_engine *)engine)->records));
}

static void ebpf_drain(struct engine *engine, bool last)
{
	struct ebpf_engine *ebpf = ebpf_of(engine);

	watcher_catch_up(ebpf->watcher);
	for (size_t i = 0; i < THREAD_SLOT_CNT; i++)
		if (ebpf->loops[i])
			follower_note_state(ebpf->loops[i]->follower);
	ebpf->drain_until_ns = clock_now_ns();
	ring_buffer__consume(ebpf->records);
	for (size_t i = 0; i < THREAD_SLOT_CNT; i++)
		if (ebpf->loops[i])
			follower_send_state(ebpf->loops[i]->follower, last);
	allocation_sampler_drain(ebpf->allocations, last);
	if (last)
		return;
	engine->early_drain_ns = 0;
	array_for_each(process, &ebpf->processes) {
		weigh_poll_probes(ebpf, *process);
		plan_weighing(ebpf, *process);
		if (!ebpf->options.requests.wanted)
			continue;
		weigh_parser_probe(ebpf, *process);
		weigh_url_probe(ebpf, *process);
	}
}

const struct engine_kind ebpf_engine = {
	.name = "ebpf",
	.flags = ENGINE_TAKES_PROCESSES | ENGINE_FOLLOWS_REQUESTS | ENGINE_HAS_SAMPLE_RATE |
		 ENGINE_USES_BPF,
	.open = ebpf_open,
	.free = ebpf_free,
	.add_process = ebpf_add_process,
	.remove_process = ebpf_remove_process,
	.add_loop = ebpf_add_loop,
	.remove_loop = ebpf_remove_loop,
	.update_loop = ebpf_update_loop,
	.add_inputs = ebpf_add_inputs,
	.drain = ebpf_drain,
};
