/* What the kernel side and user space share: the state of each followed thread, and the records. */
#pragma once

#include "bpf/capture.h"
#include "core/record_header.h"

#define THREAD_SLOT_CNT 1024
#define THREAD_FILTER_SZ 65536
#define TURN_BUCKET_CNT 256
#define TASK_NAME_SZ 16
#define LOOK_BATCH_CNT 32
#define NO_CPU (-1)

/* A turn that has waited this long, or a loop that wakes this late, needs the scheduler hooks. */
#define NOTABLE_WAIT_NS(threshold_ns) ((threshold_ns)*2 / 5)
/* Where libuv counts no iterations, a turn this old needs the poll probes to vouch for it. */
#define DOUBTFUL_TURN_NS(threshold_ns) ((threshold_ns) / 3)

/* Why a thread is off CPU. */
enum off_reason {
	OFF_UNKNOWN, /* since before the attach */
	OFF_IDLE, /* in its loop's own poll */
	OFF_ASLEEP,
	OFF_PAGE_FAULT,
	OFF_PREEMPTED,
	OFF_THROTTLED,
	OFF_SIGNAL_STOP,
	OFF_DEBUGGER_STOP,
	OFF_FROZEN,
};

enum thread_phase {
	PHASE_UNSEEN, /* no hook has run for it yet */
	PHASE_ON_CPU,
	PHASE_OFF_CPU,
	PHASE_GONE,
};

struct address_range {
	__u64 start, sz;
};

#define FILE_JOB_CNT 2

/* Node's own come first. The second forms are those of nghttp2 1.60 and later. */
enum http2_function {
	HTTP2_ON_FRAME,
	HTTP2_ON_DATA,
	HTTP2_ON_STREAM_CLOSE,
	HTTP2_CLOSE_SESSION,
	HTTP2_SUBMIT_REQUEST,
	HTTP2_SUBMIT_REQUEST_2,
	HTTP2_SUBMIT_RESPONSE,
	HTTP2_SUBMIT_RESPONSE_2,
	HTTP2_SUBMIT_TRAILER,
	HTTP2_FUNCTION_CNT
};

/* See bpf/requests/http2.bpf.h. */
struct http2_layout {
	__u64 functions[HTTP2_FUNCTION_CNT]; /* 0: the build has none */
	__u64 stream_vtable,
		header_vtable; /* the first word of an Http2Stream, and of an NgHeader */
	__u32 user_data_at, next_stream_id_at; /* in an nghttp2_session */
};

/* Written by user space. */
struct thread_settings {
	struct capture_subject subject;
	__u64 attached_ns;
	__u64 burst_after_ns; /* the age of a turn at which to ask for faster ticks */
	__u64 period_ns, burst_period_ns; /* between samples */
	__u64 task; /* the address of its task_struct */
	__u64 loop_address, poll_times_address;
	__u64 loop_count_address; /* 0 before libuv 1.45 */
	__s64 clock_offset_ns; /* the target's clock minus the host's */
	struct address_range file_job_vtables[FILE_JOB_CNT]; /* see bpf/requests/pool.bpf.h */
	struct http2_layout http2;
	__s32 poll_fd;
	__u32 polls_unprobed; /* turns are found by libuv's iteration count instead */
	__u32 is_saturated;
	__u32 bursts_need_timer; /* else the kernel's tick is fast enough */
};

/* What libuv keeps of a loop. Times are on the host's clock. */
struct loop_reading {
	__u64 count; /* of iterations; before libuv 1.45, of the readings that showed a poll */
	__u64 poll_entry_ns; /* 0 outside a poll that may sleep */
	__u64 idle_ns; /* in the polls that have returned */
	__u64 clock_ns;
};

/* A thread's counters at one moment. Two of them tell what it did while no hook saw it. */
struct sighting {
	__u64 time_ns;
	__u64 cpu_ns, queued_ns, throttled_ns, idle_ns;
	__u64 arrival_cnt; /* on a CPU; 0 in no sighting */
	__u64 sleep_cnt;
	struct loop_reading loop;
};

/* What is known of the turn that is open. */
struct turn_totals {
	__u64 start_ns;
	__u64 uncertainty_ns;
	__u64 wake_delay_ns;
	__u64 short_run_queue_ns, short_sleep_ns;
	__u64 major_faults, io_bytes;
	__u64 lost_cnt;
	__u64 waited_ns;
};

struct cpu_holder {
	__u32 pid; /* in loopscope's namespace; 0 if it lies outside */
	__u32 is_sibling; /* a thread of the same process; `name` is then the thread's */
	char name[TASK_NAME_SZ]; /* empty: nobody */
};

struct child_record {
	struct record_header header;
	char program[128];
};

/* One followed thread. User space maps these, and reads the sums without a system call. */
struct thread_slot {
	struct thread_settings settings;
	__u32 index;
	__u32 phase;
	__u32 in_probe; /* a tick must not see a turn half ended */
	__u32 in_look; /* nor one that the watcher's program is changing */
	__u32 wants_burst;
	__s32 timer_cpu; /* where it wants the burst's timer; user space sets NO_CPU if it rests */
	__u32 hook_epoch; /* the scheduler hooks follow it while this is the current one */
	__u32 had_notable_wait; /* user space clears it */
	__u64 still_arrival_cnt; /* it has not run since the watcher's look, if this is its count */
	struct sighting seen, sight; /* the last, and the one being taken */

	__u64 turn; /* the open one; 0 while in the poll */
	__u64 last_turn; /* the first, 1, is the one that was open at the attach */
	struct turn_totals totals;
	__u64 faults_before_turn, io_bytes_before_turn;
	__u64 loop_count, loop_count_seen_ns;
	__u64 news_since_ns; /* what this turn's poll found was not yet there at that time */
	__u64 next_wakeup_ns; /* for a tentative job; until then user space looks by itself */
	__u64 next_search_ns; /* when this turn's job is next sent to user space */
	struct search_plan search_plan; /* user space sets it */

	__u64 cpu_mark_ns;
	__u64 unsampled_ns, turn_unsampled_ns;
	__u64 sample_due_ns; /* of the last */

	__u64 off_since_ns;
	__u64 left_by_scheduler_ns; /* the same moment on the scheduler's clock */
	__u64 runnable_since_ns; /* 0 while it sleeps */
	__u64 throttled_before_ns;
	__u32 off_reason;
	__u32 off_captured;
	struct cpu_holder holder;
	__u64 pending_wake_delay_ns, pending_throttled_ns;
	__u64 wait_budget_ns, caller_budget_ns;
	__u64 wait_pc, wait_sp; /* of the last wait whose stack was captured */
	__u32 wait_same_place;

	struct child_record child;
	__u64 child_start_ns; /* 0 once that has been sent */

	__u32 gc_is_full, has_collected;
	__u64 gc_start_ns;

	/* Sums since the attach. */
	__u64 poll_cnt, turn_cnt;
	__u64 parse_cnt, url_cnt, futile_job_run_cnt; /* user space clears them */
	__u64 accepted_tls_read_cnt;
	__u64 idle_ns;
	__u64 slept_ns; /* within turns, but not in collections */
	__u64 futile_burst_ns; /* in turns that did not become stalls */
	__u64 longest_turn_ns; /* user space clears it */
	__u64 lost_cnt;
	__u64 lost_since_ns; /* the start of the turn in which a loss began; user space clears it */
	__u64 lost_until_ns;

	__u32 heap_is_full, memory_was_refused; /* user space clears them */
	__u32 group_exits, wait_status; /* of its process, once its phase is PHASE_GONE */
	__u32 turn_lengths[TURN_BUCKET_CNT];
};

/* RECORD_SAMPLE and RECORD_WAIT_START; cut after the capture's payload. */
struct capture_record {
	struct record_header header;
	__u64 cpu_ns, turn_cpu_ns;
	struct capture capture;
};

/* A tentative job is searched within two of these, so before its sleep is a stall. */
#define TENTATIVE_GAP_NS(threshold_ns) ((threshold_ns) / 3)

/* In a ring of its own; cut after the job's last frame. */
struct job_record {
	__u32 slot;
	__u32 is_tentative; /* a sleep in a young turn, which matters only if it lasts */
	struct job_copy job;
};

/* RECORD_WAIT_END and RECORD_WAKE_DELAY. */
struct wait_record {
	struct record_header header;
	__u64 start_ns;
	__u64 runnable_ns; /* the last part of the wait, in which it only lacked a CPU */
	__u64 throttled_ns; /* a part of that */
	__u32 reason;
	__u32 same_place; /* not captured, but at the ip and sp of the last wait that was */
	__u32 in_gc; /* by the probes */
	struct cpu_holder holder;
};

/* RECORD_STALL_END, and RECORD_THREAD_END with the turn that was open. */
struct turn_record {
	struct record_header header;
	struct turn_totals totals;
};

struct gc_record {
	struct record_header header;
	__u64 start_ns;
	__u64 is_full;
};

/* What the task iterator, or the watcher's look, tells of one thread. */
struct task_facts {
	__u64 task;
	__u32 kernel_tid;
	__u32 on_cpu;
	__u32 off_reason;
	struct cpu_registers registers; /* at its last entry into the kernel */
	__s64 syscall_number;
	__u64 syscall_arguments[3];
};

/* The arguments and results of the programs that the watcher runs; see bpf/looks.bpf.h. */
struct look {
	__u32 indexes[LOOK_BATCH_CNT];
	__u32 cnt;
	__u32 index;
	__u64 arrival_cnts[LOOK_BATCH_CNT], arrival_cnt;
	struct loop_reading loop;
	struct task_facts facts;
	struct capture_record stack;
};
