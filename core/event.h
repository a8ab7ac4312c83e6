/*
 * What every engine produces, and all that analysis reads. Times are on the common clock. The
 * events of one thread come in time order, but for the inspector's (EVENT_LAG and those after it),
 * which may be seconds early or late. Frames live as long as their catalog; every other pointer is
 * borrowed for the call, and every string is valid UTF-8.
 */
#pragma once

#include <sys/types.h>

#include "core/clock.h"
#include "core/diag.h"
#include "core/facts/call_event.h"
#include "core/facts/census_event.h"
#include "core/facts/memory_event.h"
#include "core/facts/pending_event.h"
#include "core/facts/pod.h"
#include "core/frame.h"
#include "core/histogram.h"
#include "core/input.h"
#include "core/request_event.h"

enum loop_role {
	LOOP_MAIN,
	LOOP_WORKER,
};

/* What a system call is for. Engines translate numbers, so analysis knows no architecture. */
enum call_purpose {
	CALL_NONE,
	CALL_OTHER,
	CALL_FILE, /* opening, syncing, metadata, directories */
	CALL_READ,
	CALL_WRITE,
	CALL_POLL,
	CALL_FUTEX,
	CALL_FILE_LOCK,
	CALL_SLEEP,
	CALL_FORK,
	CALL_AWAIT_CHILD,
};

enum descriptor_kind {
	DESCRIPTOR_UNKNOWN,
	DESCRIPTOR_FILE,
	DESCRIPTOR_PIPE,
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_TERMINAL,
	DESCRIPTOR_DEVICE,
};

struct system_call {
	enum call_purpose purpose;
	const char *name; /* NULL if unknown */
	int fd; /* -1 if it takes none */
	enum descriptor_kind descriptor;
	const char *path; /* NULL if unknown */
};

/* What a thread was doing at one moment. */
struct activity {
	struct stack stack; /* may be empty */
	struct system_call call;
	bool in_native_call; /* JavaScript has called out of V8's generated code, or none runs */
	bool in_gc; /* by V8's own state */
	bool in_atomics_wait;
	const char *regex; /* a pattern found near the top of the stack; it may not be running */
	/*
	 * Fingerprints that stay the same while one callback, or one drain of the tick queue, runs.
	 * JOB_NONE between callbacks, and JOB_UNKNOWN where the engine cannot tell.
	 */
	uint32_t job, drain;
	/* Set where the stack may suggest a wrong cause, or is empty for want of one: what was
	 * seen. */
	const char *doubt;
	struct input input;
	struct stack async_stack; /* the functions that await the running one */
	struct work work;
};

#define JOB_UNKNOWN 0
#define JOB_NONE 1

struct run_event {
	const char *engine;
	uint64_t wall_ns; /* the wall clock at the event's time */
	uint64_t threshold_ns;
	uint64_t resolution_ns; /* of a stall's start and end; 0: exact */
	const char *limits; /* what this engine cannot see; NULL if nothing */
	const char *host; /* where the targets run; NULL if unknown */
};

struct process_event {
	const char *node_version; /* NULL if unknown */
	const char *title;
	const char *service; /* the name that its instances share; NULL if unknown */
	struct pod_names pod;
};

struct loop_event {
	enum loop_role role;
	bool exact_gc; /* GC events will come; else pauses can only be estimated from samples */
};

struct sample_event {
	uint64_t turn; /* a number for each turn of this loop; 0 inside the poll */
	uint64_t cpu_ns; /* the time on CPU that it stands for */
	uint64_t turn_cpu_ns; /* the part of that which lies in this turn */
	struct activity activity;
};

enum wait_reason {
	WAIT_SLEEP,
	WAIT_PAGE_FAULT,
	WAIT_RUN_QUEUE,
	WAIT_THROTTLED,
	WAIT_STOPPED_BY_SIGNAL,
	WAIT_STOPPED_BY_DEBUGGER,
	WAIT_FROZEN,
};

/* From the fastest of disks; for engines that can count faults but not time them. */
#define MAJOR_FAULT_MIN_NS (100 * NS_PER_US)

/* Time off CPU within a turn, up to the event's time. A long wait comes in parts as it goes on. */
struct wait_event {
	uint64_t turn;
	uint64_t duration_ns;
	enum wait_reason reason;
	const char *held_by; /* who had the CPU, for WAIT_RUN_QUEUE; NULL if unknown */
	struct activity activity;
};

enum stall_state {
	STALL_ONGOING, /* sent again as it goes on */
	STALL_ENDED,
	STALL_ENDED_BY_EXIT,
};

/* A turn that has lasted the threshold or longer, up to the event's time. */
struct stall_event {
	uint64_t turn;
	uint64_t start_ns;
	enum stall_state state;
	bool started_before_attach; /* it is at least this old */
	uint64_t uncertainty_ns; /* of its length; 0: exact */
	uint64_t wake_delay_ns;
	uint64_t short_run_queue_ns, short_sleep_ns; /* waits too short for events of their own */
	uint64_t major_faults;
	uint64_t io_bytes; /* read and written by its system calls */
	uint64_t lost_events;
};

/* A woken loop that had to wait the threshold or longer for a CPU, up to the event's time. */
struct wake_delay_event {
	uint64_t duration_ns;
	uint64_t throttled_ns; /* the part spent held back by a quota */
	const char *held_by;
};

/* A program that this thread's child, or a descendant, has begun to run. */
struct child_event {
	uint64_t turn;
	const char *program;
};

enum gc_kind {
	GC_UNKNOWN,
	GC_SCAVENGE,
	GC_MARK_COMPACT,
};

/* A pause that ended at the event's time. */
struct gc_event {
	uint64_t turn;
	uint64_t duration_ns;
	enum gc_kind kind;
};

/* The turns since the last such event. */
struct interval_event {
	uint64_t busy_ns; /* time in turns, the open one included */
	uint64_t turn_cnt; /* more than `lengths` holds, where turns were only counted */
	uint64_t longest_ns;
	const struct histogram *lengths;
};

/* V8's own counters; 0 where unknown. */
struct heap_event {
	uint64_t used_bytes, limit_bytes, allocated_bytes;
};

enum resource_source {
	SOURCE_THREAD,
	SOURCE_PROCESS,
	SOURCE_CGROUP,
	SOURCE_HOST,
};

enum thread_role {
	THREAD_OTHER,
	THREAD_MAIN,
	THREAD_WORKER,
	THREAD_POOL, /* libuv's */
	THREAD_V8_HELPER, /* collects garbage, and compiles */
};

/* Raw, cumulative readings from one source. What it does not have is 0. */
struct counter_event {
	enum resource_source source;
	const char *name; /* of the cgroup */
	bool has_cpu; /* a v1 cgroup may have a quota, yet no accounting */
	uint64_t cpu_ns;
	uint32_t cpu_cnt; /* of the host */
	uint64_t quota_ns, period_ns;
	uint64_t throttled_ns, throttled_periods;
	uint64_t rss_bytes;
	uint64_t minor_faults, major_faults;
	uint64_t read_bytes, written_bytes; /* to and from storage */
	uint64_t run_queue_ns, io_wait_ns;
	enum thread_role role; /* of a thread */
	uint64_t timer_start_cnt; /* of a thread's loop: how often libuv has set a timer */
	/* Of looks at its timers, and of those that found one with a delay of 1 ms. */
	uint64_t timer_look_cnt, brief_timer_cnt;
};

/* The inspector's probe has started in this loop: from now on, no lag event means no lag. */
struct probe_event {
	uint64_t interval_ns;
	uint64_t io_threshold_ns; /* 0: asynchronous I/O is not watched */
};

/* The inspector's probe ran late. The event's time is when it did run. */
struct lag_event {
	uint64_t lag_ns;
	uint64_t clock_error_ns; /* of that time */
};

enum slow_io_kind {
	SLOW_IO_HTTP,
	SLOW_IO_HTTPS,
	SLOW_IO_FETCH,
	SLOW_IO_DNS,
	SLOW_IO_TCP, /* a connect, also to a Unix socket */
	SLOW_IO_REPLY, /* on a socket that does not speak HTTP */
	SLOW_IO_FILE,
};

/* An asynchronous operation that ended at the event's time. A text that does not apply is NULL. */
struct slow_io_event {
	enum slow_io_kind kind;
	uint64_t duration_ns;
	const char *target, *method, *error;
	uint32_t status; /* of HTTP; 0 for none */
	struct stack caller;
	bool ongoing; /* it had not ended when the watching did */
	bool started_before_attach; /* it is at least this old */
	uint64_t queued_ns; /* the part of it in which it waited for a thread of libuv's pool */
	uint64_t loop_delay_ns; /* after its end, until the loop took it up */
};

enum work_class {
	WORK_OTHER,
	WORK_FILE,
	WORK_DNS,
	WORK_CRYPTO,
	WORK_COMPRESSION,
	WORK_ADDON,
};

/*
 * Work has been queued for libuv's pool for the threshold or longer. One look at the pool gives an
 * event, at the same time, for each kind of work and caller that holds its threads.
 */
struct full_pool_event {
	uint64_t duration_ns; /* that this look stands for */
	uint64_t waited_ns; /* by the oldest in the queue, so far */
	uint32_t thread_cnt, queued_cnt;
	bool lookups_only; /* threads are idle, but name lookups may take no more than half */
	enum work_class work_class;
	const char *work; /* such as "pbkdf2" */
	uint32_t held_cnt; /* threads */
	struct stack caller;
};

/* loopscope itself held the loop, up to the event's time. It is sent before the stall ends. */
struct own_pause_event {
	uint64_t duration_ns;
	const char *reason; /* such as "heap snapshot" */
};

/* What process.memoryUsage() says. A report shows the first reading and the last. */
struct memory_event {
	uint64_t rss_bytes, heap_total_bytes, heap_used_bytes, external_bytes, array_buffers_bytes;
};

/* What a span's code did. Time off CPU and pauses are not part of `cpu_ns`. */
struct span_cost {
	uint64_t cpu_ns, gc_ns;
	uint64_t io_wait_ns; /* synchronous, and for the asynchronous operations that it began */
	uint64_t lock_wait_ns, other_wait_ns;
	uint64_t allocated_bytes; /* an estimate */
};

/* One span of the request in context_id. A request's spans come together, parents first. */
struct span_event {
	uint32_t id; /* the context_id of its samples and waits */
	uint32_t parent_id; /* 0 for a root */
	const char *name;
	uint64_t start_ns, duration_ns;
	struct span_cost own; /* without its children's */
	bool failed, unfinished;
	bool incomplete; /* records were lost while its trace was open */
};

/* What became of a loop's spans since the last such event. */
struct span_counts_event {
	uint64_t started_cnt, unfinished_cnt, orphan_cnt;
	uint64_t over_limit_cnt; /* merged into their parents, or left out */
	uint64_t lost_slot_cnt; /* of the SDK's buffer; a record takes one or a few */
};

enum blind_reason {
	BLIND_LOST_EVENTS,
	BLIND_ENGINE_GAP, /* the engine did not look, as when loopscope is suspended */
	BLIND_UNWATCHED, /* a process or a worker that was asked for */
	BLIND_REQUESTS_UNWATCHED, /* --requests was given, but a loop's are not followed */
	BLIND_NOT_RECORDED, /* the disk was full or too slow */
	BLIND_SHARD_DAMAGED, /* or missing, or cut short */
	BLIND_SHARD_DROPPED, /* the recorder's budget overtook the reading */
};

#define BLIND_REASON_CNT (BLIND_SHARD_DROPPED + 1)

/*
 * Time in which a stall could have been missed, up to the event's time. A long stretch comes in
 * parts as it goes on. These events may overlap, and need not come in time order.
 */
struct blind_event {
	enum blind_reason reason;
	uint64_t duration_ns; /* 0: unknown */
};

enum exit_reason {
	EXIT_REASON_UNKNOWN,
	EXIT_REASON_CODE,
	EXIT_REASON_SIGNAL,
	EXIT_REASON_EXEC, /* it lives on as another program */
};

struct exit_event {
	enum exit_reason reason;
	uint32_t number; /* the code or the signal */
};

enum event_kind {
	EVENT_RUN, /* the first event */
	EVENT_PROCESS,
	EVENT_PROCESS_EXIT,
	EVENT_LOOP,
	EVENT_LOOP_END,
	EVENT_SAMPLE,
	EVENT_WAIT,
	EVENT_STALL,
	EVENT_WAKE_DELAY,
	EVENT_CHILD,
	EVENT_GC,
	EVENT_INTERVAL,
	EVENT_HEAP,
	EVENT_COUNTER,
	EVENT_LOSS,
	EVENT_WARNING,
	EVENT_WATERMARK, /* everything up to this time has been sent */
	EVENT_LAG,
	EVENT_SLOW_IO,
	EVENT_OWN_PAUSE,
	EVENT_PROBE,
	EVENT_MEMORY,
	EVENT_SPAN,
	EVENT_SPAN_COUNTS,
	EVENT_FULL_POOL,
	EVENT_REQUEST_PART,
	EVENT_REQUEST,
	EVENT_BLAME,
	EVENT_ROUTE,
	EVENT_TRAFFIC,
	EVENT_BLIND,
	EVENT_CENSUS,
	EVENT_CENSUS_CLASS,
	EVENT_CENSUS_HOLDER,
	EVENT_CENSUS_LINK,
	EVENT_FOOTPRINT,
	EVENT_WRITE_QUEUE,
	EVENT_ALLOCATION,
	EVENT_EXHAUSTION,
	EVENT_POOL,
	EVENT_SUSPENDED,
	EVENT_CALLS,
	EVENT_REQUEST_CALLS,
	EVENT_ROUTE_CALLS,
	EVENT_IDLE_LINKS,
};

struct event {
	enum event_kind kind;
	uint64_t time_ns;
	pid_t pid, tid; /* 0 where they do not apply */
	uint64_t process_start_ticks; /* tells apart processes that had the same pid */
	uint64_t context_id; /* the request or span; 0 for none */
	union {
		struct run_event run;
		struct process_event process;
		struct loop_event loop;
		struct sample_event sample;
		struct wait_event wait;
		struct stall_event stall;
		struct wake_delay_event wake_delay;
		struct child_event child;
		struct gc_event gc;
		struct interval_event interval;
		struct heap_event heap;
		struct counter_event counter;
		struct lag_event lag;
		struct slow_io_event slow_io;
		struct own_pause_event own_pause;
		struct probe_event probe;
		struct memory_event memory;
		struct span_event span;
		struct span_counts_event span_counts;
		struct full_pool_event full_pool;
		struct request_part_event request_part;
		struct request_event request;
		struct blame_event blame;
		struct route_event route;
		struct traffic_event traffic;
		struct blind_event blind;
		struct census_event census;
		struct census_class_event census_class;
		struct census_holder_event census_holder;
		struct census_link_event census_link;
		struct footprint_event footprint;
		struct write_queue_event write_queue;
		struct allocation_event allocation;
		struct pool_event pool;
		struct suspended_event suspended;
		struct calls_event calls;
		struct call_use_event call_use;
		struct idle_links_event idle_links;
		enum exhaustion exhaustion;
		struct exit_event exit;
		uint64_t lost_cnt;
		struct warning warning;
	};
};

struct event_sink {
	void (*accept)(void *context, const struct event *event);
	void *context;
};

static inline void event_send(const struct event_sink *sink, const struct event *event)
{
	sink->accept(sink->context, event);
}
