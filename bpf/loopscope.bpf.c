/*
 * The kernel side's entry points. Only the tracepoints run for other tasks, and they leave after
 * one look at thread_filter or port_filter. Nothing here writes to the target or signals it. Those
 * marked "?" are loaded only under --requests. User space attaches the scheduler hooks only
 * while they are needed.
 */
#include "bpf/exhaustion.bpf.h"
#include "bpf/looks.bpf.h"
#include "bpf/requests/http2.bpf.h"
#include "bpf/requests/pool.bpf.h"
#include "bpf/requests/resolver.bpf.h"
#include "bpf/requests/sockets.bpf.h"
#include "bpf/uprobe.bpf.h"

/* Two of the slowest ticks. A longer gap means that a hypervisor or the like took the CPU. */
#define SAMPLE_DELAY_MAX_NS (20 * NS_PER_MS)
/* libuv polls without waiting, and then at once again; no callback runs in between. */
#define EMPTY_TURN_NS 10000
#define CHILD_DEPTH_MAX 4

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The thread that describe_task looks for, as loopscope's namespace sees it. */
__u32 described_tid;

static __always_inline __u64 sample_period_of(const struct thread_slot *slot)
{
	return slot->wants_burst ? slot->settings.burst_period_ns : slot->settings.period_ns;
}

/* Ticks come from more than one timer, so they are thinned to one a period. */
static __always_inline bool is_sample_due(const struct thread_slot *slot, __u64 now_ns)
{
	return now_ns >= slot->sample_due_ns + sample_period_of(slot) * 3 / 4;
}

/* While the probes show that the turn is young, a tick has nothing to find out. */
static __always_inline bool is_young_turn(const struct thread_slot *slot, __u64 now_ns)
{
	__u64 since_ns = slot->turn ? slot->totals.start_ns : slot->off_since_ns;

	return !slot->settings.polls_unprobed && !slot->wants_burst &&
	       now_ns < since_ns + slot->settings.burst_after_ns;
}

static __always_inline bool needs_poll_probes(const struct thread_slot *slot, __u64 now_ns)
{
	return may_miss_polls(slot) &&
	       now_ns >= slot->totals.start_ns + DOUBTFUL_TURN_NS(threshold_ns);
}

static __always_inline void take_sample(void *context, struct thread_slot *slot, __u64 now_ns)
{
	struct capture_record *record = capture_current(context, slot);
	__u64 period_ns = sample_period_of(slot);
	__u64 weight_max_ns = slot->settings.period_ns + SAMPLE_DELAY_MAX_NS;

	if (!record)
		return;
	slot->sample_due_ns = most_of(slot->sample_due_ns + period_ns, now_ns - period_ns / 4);
	mark_interrupt_frames(&record->capture);
	note_counters(slot);
	if (slot->wants_burst)
		capture_job(slot->index, now_ns, false);
	record->header = header_for(slot, RECORD_SAMPLE, now_ns);
	record->cpu_ns = least_of(slot->unsampled_ns, weight_max_ns);
	record->turn_cpu_ns = least_of(slot->turn_unsampled_ns, weight_max_ns);
	slot->unsampled_ns = slot->turn_unsampled_ns = 0;
	if (send_capture(slot, record, needs_poll_probes(slot, now_ns)) && slot->wants_burst)
		dispatch_with_capture(slot, now_ns);
}

/*
 * Any timer has interrupted the thread. Mostly that is the kernel's own tick, which comes anyway,
 * and only to CPUs that work. A soft timer runs with interrupts on.
 */
static __always_inline void see_tick(void *context, struct thread_slot *slot, struct hrtimer *timer)
{
	if (slot->in_probe || slot->in_look || BPF_CORE_READ(timer, is_soft))
		return;

	__u64 now_ns = bpf_ktime_get_ns();

	if ((is_young_turn(slot, now_ns) && !is_sample_due(slot, now_ns)) ||
	    !see_running(slot, now_ns, is_hooked(slot)))
		return;
	follow_loop_count(slot->index, now_ns, 0, false);
	burst_if_long(slot, now_ns);
	if (is_sample_due(slot, now_ns))
		take_sample(context, slot, now_ns);
	rest_if_polling(slot, now_ns);
}

static __always_inline void see_leaving(void *context, struct thread_slot *slot, bool preempted)
{
	if (!is_hooked(slot))
		return;

	__u64 now_ns = bpf_ktime_get_ns();

	if (see_running(slot, now_ns, true))
		leave_cpu(context, slot, current_task(), preempted, now_ns);
	if (slot->off_captured)
		dispatch_with_capture(slot, slot->off_since_ns);
}

/*
 * Also attached to sched_switch, whose first argument is a flag and no address. Both take the
 * current thread's stack, and as one program that long code is verified only once.
 */
SEC("raw_tp/hrtimer_expire_entry")
int on_tick(__u64 *arguments)
{
	struct thread_slot *slot = current_slot();
	__u64 first = arguments[0];

	if (slot && first > 1)
		see_tick(arguments, slot, (void *)first);
	else if (slot)
		see_leaving(arguments, slot, first);
	return 0;
}

UPROBE("uprobe", on_poll)
{
	struct thread_slot *slot = current_slot();

	if (!slot || slot->settings.polls_unprobed)
		return 0;
	slot->in_probe = 1;
	barrier();

	__u64 now_ns = bpf_ktime_get_ns();

	if (!see_running(slot, now_ns, is_hooked(slot)))
		return 0;
	if (is_own_poll(slot, (int)probed_argument(registers, 0))) {
		slot->poll_cnt++;
		slot->loop_count = MAY_UNHOOK ? slot->sight.loop.count : 0;
		slot->loop_count_seen_ns = now_ns;
		if (!(int)probed_argument(registers, 3) ||
		    now_ns > slot->totals.start_ns + EMPTY_TURN_NS)
			end_turn(slot->index, now_ns);
		begin_turn(slot, now_ns);
		rest_if_polling(slot, now_ns);
	}
	barrier();
	slot->in_probe = 0;
	return 0;
}

UPROBE("uprobe", on_gc_start)
{
	struct thread_slot *slot = current_slot();

	if (slot) {
		slot->gc_start_ns = bpf_ktime_get_ns();
		slot->gc_is_full = 0;
	}
	return 0;
}

UPROBE("uprobe", on_full_gc)
{
	struct thread_slot *slot = current_slot();

	if (slot)
		slot->gc_is_full = 1;
	return 0;
}

UPROBE("uprobe", on_gc_end)
{
	struct thread_slot *slot = current_slot();

	if (!slot || !slot->gc_start_ns)
		return 0;

	struct gc_record record = { header_for(slot, RECORD_GC, bpf_ktime_get_ns()),
				    slot->gc_start_ns, slot->gc_is_full };

	slot->has_collected = !is_hooked(slot);
	slot->gc_start_ns = 0;
	send(slot, &record, sizeof(record), false);
	return 0;
}

/* Runs after on_tick(), which has seen the previous task leave. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct thread_slot *slot = slot_of(previous->pid);

	if (slot && is_hooked(slot) && slot->runnable_since_ns)
		note_first_holder(slot, previous, next);
	slot = slot_of(next->pid);
	if (!slot || !is_hooked(slot))
		return 0;
	if (slot->phase == PHASE_UNSEEN) {
		see_first_time(slot, PHASE_OFF_CPU);
		if (syscall_is_epoll(syscall_number_of(next)) &&
		    first_argument_of(next) == slot->settings.poll_fd)
			slot->off_reason = OFF_IDLE;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	note_last_holder(slot, next, previous, now_ns);
	take_cpu(slot->index, now_ns);
	burst_if_long(slot, now_ns);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread_slot *slot = slot_of(task->pid);

	if (slot && is_hooked(slot) && slot->phase != PHASE_ON_CPU && !slot->runnable_since_ns) {
		become_runnable(slot, task, bpf_ktime_get_ns());
		note_first_holder(slot, task, running_ahead_of(task));
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct thread_slot *slot = slot_of(((struct task_struct *)arguments[0])->pid);

	if (slot)
		end_thread(slot, bpf_ktime_get_ns());
	return 0;
}

/* Tells which programs were started from within a turn, through a shell or not. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct linux_binprm *program = (void *)arguments[2];
	struct thread_slot *slot = slot_of(task->pid);

	if (slot) {
		end_thread(slot, bpf_ktime_get_ns());
		return 0;
	}
	for (int depth = 0; depth < CHILD_DEPTH_MAX; depth++, task = task->real_parent) {
		slot = slot_of(task->real_parent->pid);
		if (!slot)
			continue;
		slot->child.header = header_for(slot, RECORD_CHILD, bpf_ktime_get_ns());
		bpf_probe_read_kernel_str(slot->child.program, sizeof(slot->child.program),
					  program->filename);
		slot->child_start_ns = task->start_time;
		/* Otherwise the next sighting shows which turn is open. */
		if (is_hooked(slot) || (slot->turn && slot->phase == PHASE_OFF_CPU))
			send_child(slot);
		break;
	}
	return 0;
}

SEC("?tp_btf/sys_exit")
int on_call_return(__u64 *arguments)
{
	struct thread_slot *slot = current_slot();

	if (slot) {
		struct returning_call call =
			returning_call_of((void *)arguments[0], (__s64)arguments[1]);

		if (slot->phase == PHASE_OFF_CPU)
			take_cpu_unseen(slot->index, bpf_ktime_get_ns());
		see_call(slot, &call);
	}
	return 0;
}

SEC("?tp_btf/tcp_probe")
int on_segment(__u64 *arguments)
{
	note_arrival((void *)arguments[0], (void *)arguments[1]);
	return 0;
}

/* llhttp_execute(parser, bytes, sz); the probe may come after it has added `bytes` to `sz`. */
UPROBE("?uprobe", on_parse)
{
	struct thread_slot *slot = current_slot();
	__u64 bytes = probed_argument(registers, 1), sz = probed_argument(registers, 2);

	if (!slot)
		return 0;
	slot->parse_cnt++;
	if (sz >= bytes)
		sz -= bytes;
	see_parser_input(slot, probed_argument(registers, 0), (struct piece){ bytes, sz });
	return 0;
}

/* SSL_write(ssl, bytes, sz) */
UPROBE("?uprobe", on_encrypt)
{
	struct thread_slot *slot = current_slot();
	__u64 bytes = probed_argument(registers, 1), sz = probed_argument(registers, 2);

	if (slot)
		see_plaintext(slot, (struct piece){ bytes, (__u32)sz });
	return 0;
}

/* EmitToJSStreamListener::OnStreamRead(this, sz, buffer) */
UPROBE("?uprobe", on_deliver)
{
	struct thread_slot *slot = current_slot();
	const struct loop_traffic *traffic = slot ? traffic_at(slot->index) : NULL;
	__s64 sz = (__s64)probed_argument(registers, 1);

	if (traffic && traffic->tls_socket && sz > 0)
		see_delivery(slot, (__s32)traffic->tls_fd, sz,
			     user_word(probed_argument(registers, 2)));
	return 0;
}

/* Runs when user space reads it: the way to the kernel's thread ids, and a sleeper's registers. */
SEC("iter/task")
int describe_task(struct bpf_iter__task *iterator)
{
	struct task_struct *task = iterator->task;

	if (!own_pid_namespace) {
		struct pid *own = BPF_CORE_READ(current_task(), thread_pid);

		own_pid_level = BPF_CORE_READ(own, level);
		own_pid_namespace = (__u64)BPF_CORE_READ(own_level_id(own), ns);
	}
	if (!task || id_in_own_namespace(task) != described_tid)
		return 0;

	struct task_facts facts;

	describe((void *)kernel_address(task), &facts);
	bpf_seq_write(iterator->meta->seq, &facts, sizeof(facts));
	return 0;
}
