/*
 * The kernel side's entry points. Only the tracepoints run for other tasks, and they leave after
 * one look at thread_filter or port_filter. Nothing here writes to the target or signals it. Those
 * marked "?" are loaded only under --requests.
 */
#include "bpf/exhaustion.bpf.h"
#include "bpf/requests/http2.bpf.h"
#include "bpf/requests/pool.bpf.h"
#include "bpf/requests/resolver.bpf.h"
#include "bpf/requests/sockets.bpf.h"
#include "bpf/uprobe.bpf.h"
#include "bpf/waits.bpf.h"

/* Two ticks at the slowest rate. A longer gap means that a hypervisor or the like took the CPU. */
#define SAMPLE_WEIGHT_MAX_NS (20 * NS_PER_MS)
/* libuv polls without waiting, and then at once again; no callback runs in between. */
#define EMPTY_TURN_NS 10000
#define CHILD_DEPTH_MAX 4

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The thread that describe_task looks for, as loopscope's namespace sees it. */
__u32 described_tid;

static __always_inline __u64 capped_weight(__u64 cpu_ns)
{
	return cpu_ns < SAMPLE_WEIGHT_MAX_NS ? cpu_ns : SAMPLE_WEIGHT_MAX_NS;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *tick)
{
	struct thread_slot *slot = current_slot();
	struct task_struct *task = current_task();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!slot || slot->in_probe || !see_running(slot, task, now_ns))
		return 0;
	follow_loop_count(slot->index, now_ns, false);
	burst_if_long(slot, now_ns);
	note_counters(slot, task);

	struct capture_record *record = capture_current(tick, slot, interrupted_kernel(tick));

	if (!record)
		return 0;
	if (slot->wants_burst)
		capture_job(slot->index, now_ns, false);
	record->header = header_for(slot, RECORD_SAMPLE, now_ns);
	record->cpu_ns = capped_weight(slot->unsampled_ns);
	record->turn_cpu_ns = capped_weight(slot->turn_unsampled_ns);
	slot->unsampled_ns = slot->turn_unsampled_ns = 0;
	if (send_capture(slot, record) && slot->wants_burst)
		dispatch_with_capture(slot, now_ns);
	return 0;
}

UPROBE("uprobe", on_poll)
{
	struct thread_slot *slot = current_slot();

	if (!slot || slot->settings.polls_unprobed ||
	    !is_own_poll(slot, (int)probed_argument(registers, 0)))
		return 0;
	slot->in_probe = 1;
	barrier();

	struct task_struct *task = current_task();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!see_running(slot, task, now_ns))
		return 0;
	slot->poll_cnt++;
	slot->loop_count = 0;
	if (!(int)probed_argument(registers, 3) || now_ns > slot->totals.start_ns + EMPTY_TURN_NS)
		end_turn(slot->index, now_ns);
	begin_turn(slot, task, now_ns);
	barrier();
	slot->in_probe = 0;
	return 0;
}

UPROBE("uprobe", on_gc_start)
{
	struct thread_slot *slot = current_slot();

	if (slot) {
		slot->gc_start_ns = bpf_ktime_get_ns();
		if (slot->phase == PHASE_OFF_CPU)
			take_cpu_unseen(slot->index, slot->gc_start_ns);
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

	slot->gc_start_ns = 0;
	send(slot, &record, sizeof(record), false);
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct thread_slot *slot = slot_of(previous->pid);

	if (slot) {
		leave_cpu(arguments, slot, previous, (bool)arguments[0], next);
		if (slot->off_captured)
			dispatch_with_capture(slot, slot->off_since_ns);
	}
	slot = slot_of(next->pid);
	if (slot)
		take_cpu(slot, next, previous, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread_slot *slot = slot_of(task->pid);

	if (slot && slot->phase != PHASE_ON_CPU && !slot->runnable_since_ns) {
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
		if (slot->turn && task->start_time >= slot->totals.start_ns) {
			struct child_record record = { .header = header_for(slot, RECORD_CHILD,
									    bpf_ktime_get_ns()) };

			bpf_probe_read_kernel_str(record.program, sizeof(record.program),
						  program->filename);
			send(slot, &record, sizeof(record), false);
		}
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

	struct task_facts facts = {
		.kernel_tid = task->pid,
		.on_cpu = (__u8)BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu),
		.off_reason = off_reason_of(task, false),
	};

	read_user_state(task, &facts.registers, &facts.syscall_number, facts.syscall_arguments);
	bpf_seq_write(iterator->meta->seq, &facts, sizeof(facts));
	return 0;
}
