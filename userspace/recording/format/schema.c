/*
 * Old recordings must stay readable. So a new field goes at the end of its table, a new kind or
 * enum value at the end of its enum, and nothing is ever removed or moved. The compiler misses a
 * kind or a value here, and store_codec_test.c a field.
 */
#include "userspace/recording/format/schema.h"

#include "core/fingerprint.h"

/* Each enum that is stored, with its last value. */
#define STORED_ENUMS(X)                          \
	X(loop_role, LOOP_WORKER)                \
	X(call_purpose, CALL_AWAIT_CHILD)        \
	X(descriptor_kind, DESCRIPTOR_DEVICE)    \
	X(wait_reason, WAIT_FROZEN)              \
	X(stall_state, STALL_ENDED_BY_EXIT)      \
	X(gc_kind, GC_MARK_COMPACT)              \
	X(resource_source, SOURCE_HOST)          \
	X(thread_role, THREAD_V8_HELPER)         \
	X(slow_io_kind, SLOW_IO_FILE)            \
	X(work_class, WORK_ADDON)                \
	X(frame_kind, FRAME_KERNEL)              \
	X(request_outcome, REQUEST_UNFINISHED)   \
	X(request_part_kind, REQUEST_OTHER_WAIT) \
	X(blind_reason, BLIND_SHARD_DROPPED)     \
	X(exit_reason, EXIT_REASON_EXEC)         \
	X(warning_code, WARNING_OUTPUT)          \
	X(input_use, INPUT_CONCAT)               \
	X(size_unit, SIZE_ENTRIES)               \
	X(unit_kind, UNIT_BULLMQ)                \
	X(census_basis, CENSUS_UPPER_BOUND)      \
	X(link_kind, LINK_RUNTIME)               \
	X(allocation_kind, ALLOCATION_UNTESTED)  \
	X(exhaustion, EXHAUSTION_KILLED)         \
	X(pool_kind, POOL_UNDICI)                \
	X(call_role, ROLE_UPKEEP)                \
	X(frame_origin, ORIGIN_GAP)

/* The switch draws a warning once the enum has a later value. */
#define AS_LAST_VALUE(name, last)                                        \
	enum {                                                           \
		LAST_##name = (last)                                     \
	};                                                               \
	__attribute__((unused)) static void ends_##name(enum name value) \
	{                                                                \
		switch (value) {                                         \
		case 0 ...(last):                                        \
			break;                                           \
		}                                                        \
	}
STORED_ENUMS(AS_LAST_VALUE)

#define FIELD_OF(object, member, type, last)                                                    \
	{                                                                                       \
		type, offsetof(object, member), sizeof(__typeof__(((object *)0)->member)), last \
	}
#define STORED(member, type, last) FIELD_OF(struct stored_event, member, type, last)
#define NUMBER(member) STORED(event.member, FIELD_NUMBER, 0)
#define RUNNING(member) STORED(event.member, FIELD_RUNNING, 0)
#define TIME(member) STORED(event.member, FIELD_TIME, 0)
#define FLAG(member) STORED(event.member, FIELD_CHOICE, true)
#define CHOICE(member, name) STORED(event.member, FIELD_CHOICE, LAST_##name)
#define TEXT(member) STORED(event.member, FIELD_TEXT, 0)
#define TEXT_OR_NULL(member) STORED(event.member, FIELD_TEXT_OR_NULL, 0)
#define STACK(member) STORED(event.member, FIELD_STACK, 0)
#define HISTOGRAM(member) STORED(event.member, FIELD_HISTOGRAM, 0)

/* These lists are closed, since other fields follow them. */
#define COMMON                                                   \
	NUMBER(context_id), STORED(merged_cnt, FIELD_NUMBER, 0), \
		STORED(repeated, FIELD_CHOICE, true)
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a member
#define ACTIVITY(of)                                                                    \
	STACK(of.activity.stack), NUMBER(of.activity.job), NUMBER(of.activity.drain),   \
		FLAG(of.activity.in_native_call), FLAG(of.activity.in_gc),              \
		CHOICE(of.activity.call.purpose, call_purpose),                         \
		TEXT_OR_NULL(of.activity.call.name), NUMBER(of.activity.call.fd),       \
		CHOICE(of.activity.call.descriptor, descriptor_kind),                   \
		TEXT_OR_NULL(of.activity.call.path), FLAG(of.activity.in_atomics_wait), \
		TEXT_OR_NULL(of.activity.regex), TEXT_OR_NULL(of.activity.doubt)
#define FROM_HEAP(of)                                                                             \
	CHOICE(of.activity.input.use, input_use), CHOICE(of.activity.input.size.unit, size_unit), \
		NUMBER(of.activity.input.size.length),                                            \
		CHOICE(of.activity.input.argument.unit, size_unit),                               \
		NUMBER(of.activity.input.argument.length), STACK(of.activity.async_stack),        \
		FLAG(of.activity.work.was_read), TEXT_OR_NULL(of.activity.work.method),           \
		TEXT_OR_NULL(of.activity.work.route), TEXT_OR_NULL(of.activity.work.path),        \
		NUMBER(of.activity.work.socket_fd), CHOICE(of.activity.work.unit, unit_kind),     \
		TEXT_OR_NULL(of.activity.work.unit_name),                                         \
		TEXT_OR_NULL(of.activity.work.unit_field), FLAG(of.activity.work.is_shared)
#define REQUEST_NAME(of)                                                          \
	TEXT(of.name.trace_id), TEXT_OR_NULL(of.name.method), TEXT(of.name.path), \
		TEXT(of.name.route)
#define CALL_NAME(of)                                                                       \
	TEXT(of.protocol), TEXT(of.target), TEXT(of.statement), CHOICE(of.role, call_role), \
		FLAG(of.is_database), FLAG(of.is_vague), STACK(of.caller)
#define CENSUS_FIGURES(of) \
	NUMBER(of.cnt), NUMBER(of.earlier_cnt), NUMBER(of.bytes), NUMBER(of.earlier_bytes)
// NOLINTEND(bugprone-macro-parentheses)

#define RETURN_LAYOUT(...)                                                       \
	do {                                                                     \
		static const struct field fields[] = { __VA_ARGS__ };            \
		_Static_assert(ARRAY_SIZE(fields) <= LAYOUT_FIELDS_MAX, "mask"); \
		return (struct layout){ fields, ARRAY_SIZE(fields) };            \
	} while (0)

struct layout event_layout(enum event_kind kind)
{
	switch (kind) {
	case EVENT_PROCESS_EXIT:
		RETURN_LAYOUT(COMMON, CHOICE(exit.reason, exit_reason), NUMBER(exit.number));
	case EVENT_BLIND:
		RETURN_LAYOUT(COMMON, CHOICE(blind.reason, blind_reason),
			      NUMBER(blind.duration_ns));
	case EVENT_CENSUS:
		RETURN_LAYOUT(COMMON, FLAG(census.is_worker), CHOICE(census.basis, census_basis),
			      NUMBER(census.reading_cnt), NUMBER(census.window_ns),
			      CENSUS_FIGURES(census.total), CENSUS_FIGURES(census.stored),
			      NUMBER(census.full_gc_cnt), NUMBER(census.limit_bytes),
			      NUMBER(census.swapped_bytes), NUMBER(census.walk_ns),
			      NUMBER(census.trace_ns));
	case EVENT_CENSUS_CLASS:
		RETURN_LAYOUT(COMMON, TEXT(census_class.name), TEXT_OR_NULL(census_class.url),
			      NUMBER(census_class.line), CENSUS_FIGURES(census_class.figures),
			      NUMBER(census_class.external_bytes));
	case EVENT_CENSUS_HOLDER:
		RETURN_LAYOUT(COMMON, TEXT(census_holder.class_name),
			      TEXT_OR_NULL(census_holder.url), NUMBER(census_holder.line),
			      CENSUS_FIGURES(census_holder.figures), NUMBER(census_holder.rise_cnt),
			      NUMBER(census_holder.fall_bytes), NUMBER(census_holder.part_of));
	case EVENT_CENSUS_LINK:
		RETURN_LAYOUT(COMMON, CHOICE(census_link.kind, link_kind),
			      TEXT_OR_NULL(census_link.name), TEXT_OR_NULL(census_link.class_name),
			      TEXT_OR_NULL(census_link.url), NUMBER(census_link.line),
			      NUMBER(census_link.cnt), NUMBER(census_link.entry_cnt),
			      FLAG(census_link.is_list), FLAG(census_link.is_container));
	case EVENT_FOOTPRINT:
		RETURN_LAYOUT(
			COMMON, RUNNING(footprint.heap_bytes), NUMBER(footprint.heap_limit_bytes),
			RUNNING(footprint.large_bytes), NUMBER(footprint.young_peak_bytes),
			RUNNING(footprint.external_bytes), RUNNING(footprint.full_gc_cnt),
			RUNNING(footprint.survived_bytes), FLAG(footprint.exhaustion_is_probed),
			RUNNING(footprint.rss_bytes), RUNNING(footprint.anonymous_bytes),
			RUNNING(footprint.cgroup_used_bytes), NUMBER(footprint.cgroup_limit_bytes),
			RUNNING(footprint.external_low_bytes),
			RUNNING(footprint.earlier_peak_bytes));
	case EVENT_WRITE_QUEUE:
		RETURN_LAYOUT(COMMON, TEXT(write_queue.peer), NUMBER(write_queue.queued_bytes),
			      NUMBER(write_queue.all_queued_bytes), NUMBER(write_queue.stream_cnt),
			      FLAG(write_queue.is_partial));
	case EVENT_ALLOCATION:
		RETURN_LAYOUT(COMMON, CHOICE(allocation.kind, allocation_kind),
			      NUMBER(allocation.bytes), STACK(allocation.stack));
	case EVENT_EXHAUSTION:
		RETURN_LAYOUT(COMMON, CHOICE(exhaustion, exhaustion));
	case EVENT_POOL:
		RETURN_LAYOUT(COMMON, CHOICE(pool.kind, pool_kind), TEXT_OR_NULL(pool.target),
			      NUMBER(pool.limit), NUMBER(pool.in_use_cnt), NUMBER(pool.free_cnt),
			      NUMBER(pool.waiting_cnt), NUMBER(pool.busy_cnt),
			      NUMBER(pool.unused_cnt), NUMBER(pool.opening_cnt),
			      NUMBER(pool.duration_ns));
	case EVENT_SUSPENDED:
		RETURN_LAYOUT(COMMON, CHOICE(suspended.pool, pool_kind), NUMBER(suspended.cnt),
			      STACK(suspended.stack), TEXT_OR_NULL(suspended.awaits),
			      TEXT_OR_NULL(suspended.method), TEXT_OR_NULL(suspended.route),
			      FLAG(suspended.is_holder));
	case EVENT_CALLS:
		RETURN_LAYOUT(COMMON, CALL_NAME(calls.name), NUMBER(calls.cnt),
			      NUMBER(calls.failed_cnt), NUMBER(calls.total_ns),
			      NUMBER(calls.longest_ns), NUMBER(calls.reply_bytes),
			      HISTOGRAM(calls.lengths), NUMBER(calls.open_cnt),
			      NUMBER(calls.oldest_ns), NUMBER(calls.slow_ns));
	case EVENT_REQUEST_CALLS:
	case EVENT_ROUTE_CALLS:
		RETURN_LAYOUT(COMMON, CALL_NAME(call_use.name), TEXT_OR_NULL(call_use.method),
			      TEXT_OR_NULL(call_use.route), NUMBER(call_use.request_cnt),
			      NUMBER(call_use.request_ns), NUMBER(call_use.cnt),
			      NUMBER(call_use.failed_cnt), NUMBER(call_use.unanswered_cnt),
			      NUMBER(call_use.total_ns), NUMBER(call_use.trip_cnt),
			      NUMBER(call_use.most_trip_cnt), NUMBER(call_use.sent_bytes),
			      NUMBER(call_use.reply_bytes), TIME(call_use.start_ns),
			      NUMBER(call_use.span_ns), NUMBER(call_use.longest_span_ns),
			      NUMBER(call_use.pool_wait_cnt), NUMBER(call_use.pool_wait_ns));
	case EVENT_IDLE_LINKS:
		RETURN_LAYOUT(COMMON, CALL_NAME(idle_links.last), NUMBER(idle_links.cnt),
			      NUMBER(idle_links.new_cnt), NUMBER(idle_links.silent_cnt),
			      NUMBER(idle_links.in_transaction_cnt),
			      NUMBER(idle_links.least_idle_ns));
	case EVENT_LOOP_END:
	case EVENT_WATERMARK:
		RETURN_LAYOUT(COMMON);
	case EVENT_RUN:
		RETURN_LAYOUT(COMMON, TEXT(run.engine), NUMBER(run.wall_ns),
			      NUMBER(run.threshold_ns), NUMBER(run.resolution_ns),
			      TEXT_OR_NULL(run.limits), TEXT_OR_NULL(run.host));
	case EVENT_PROCESS:
		RETURN_LAYOUT(COMMON, TEXT_OR_NULL(process.node_version), TEXT(process.title),
			      TEXT_OR_NULL(process.service), TEXT_OR_NULL(process.pod.namespace),
			      TEXT_OR_NULL(process.pod.name), TEXT_OR_NULL(process.pod.container));
	case EVENT_LOOP:
		RETURN_LAYOUT(COMMON, CHOICE(loop.role, loop_role), FLAG(loop.exact_gc));
	case EVENT_SAMPLE:
		RETURN_LAYOUT(COMMON, RUNNING(sample.turn), RUNNING(sample.cpu_ns),
			      NUMBER(sample.turn_cpu_ns), ACTIVITY(sample), FROM_HEAP(sample));
	case EVENT_WAIT:
		RETURN_LAYOUT(COMMON, RUNNING(wait.turn), NUMBER(wait.duration_ns),
			      CHOICE(wait.reason, wait_reason), TEXT_OR_NULL(wait.held_by),
			      ACTIVITY(wait), FROM_HEAP(wait));
	case EVENT_STALL:
		RETURN_LAYOUT(COMMON, STORED(stall_id, FIELD_RUNNING, 0), RUNNING(stall.turn),
			      TIME(stall.start_ns), CHOICE(stall.state, stall_state),
			      FLAG(stall.started_before_attach), NUMBER(stall.uncertainty_ns),
			      NUMBER(stall.wake_delay_ns), NUMBER(stall.short_run_queue_ns),
			      NUMBER(stall.short_sleep_ns), NUMBER(stall.major_faults),
			      NUMBER(stall.io_bytes), NUMBER(stall.lost_events));
	case EVENT_WAKE_DELAY:
		RETURN_LAYOUT(COMMON, NUMBER(wake_delay.duration_ns),
			      NUMBER(wake_delay.throttled_ns), TEXT_OR_NULL(wake_delay.held_by));
	case EVENT_CHILD:
		RETURN_LAYOUT(COMMON, RUNNING(child.turn), TEXT(child.program));
	case EVENT_GC:
		RETURN_LAYOUT(COMMON, RUNNING(gc.turn), NUMBER(gc.duration_ns),
			      CHOICE(gc.kind, gc_kind));
	case EVENT_INTERVAL:
		RETURN_LAYOUT(COMMON, NUMBER(interval.busy_ns), NUMBER(interval.turn_cnt),
			      NUMBER(interval.longest_ns), HISTOGRAM(interval.lengths));
	case EVENT_HEAP:
		RETURN_LAYOUT(COMMON, RUNNING(heap.used_bytes), RUNNING(heap.limit_bytes),
			      RUNNING(heap.allocated_bytes));
	case EVENT_COUNTER:
		RETURN_LAYOUT(COMMON, CHOICE(counter.source, resource_source),
			      TEXT_OR_NULL(counter.name), FLAG(counter.has_cpu),
			      RUNNING(counter.cpu_ns), NUMBER(counter.cpu_cnt),
			      NUMBER(counter.quota_ns), NUMBER(counter.period_ns),
			      RUNNING(counter.throttled_ns), RUNNING(counter.throttled_periods),
			      RUNNING(counter.rss_bytes), RUNNING(counter.minor_faults),
			      RUNNING(counter.major_faults), RUNNING(counter.read_bytes),
			      RUNNING(counter.written_bytes), RUNNING(counter.run_queue_ns),
			      RUNNING(counter.io_wait_ns), CHOICE(counter.role, thread_role),
			      RUNNING(counter.timer_start_cnt), RUNNING(counter.timer_look_cnt),
			      RUNNING(counter.brief_timer_cnt));
	case EVENT_LOSS:
		RETURN_LAYOUT(COMMON, NUMBER(lost_cnt));
	case EVENT_WARNING:
		RETURN_LAYOUT(COMMON, TEXT(warning.text), CHOICE(warning.code, warning_code));
	case EVENT_LAG:
		RETURN_LAYOUT(COMMON, NUMBER(lag.lag_ns), NUMBER(lag.clock_error_ns));
	case EVENT_SLOW_IO:
		RETURN_LAYOUT(COMMON, CHOICE(slow_io.kind, slow_io_kind),
			      NUMBER(slow_io.duration_ns), TEXT_OR_NULL(slow_io.target),
			      TEXT_OR_NULL(slow_io.method), TEXT_OR_NULL(slow_io.error),
			      NUMBER(slow_io.status), STACK(slow_io.caller), FLAG(slow_io.ongoing),
			      FLAG(slow_io.started_before_attach), NUMBER(slow_io.queued_ns),
			      NUMBER(slow_io.loop_delay_ns));
	case EVENT_FULL_POOL:
		RETURN_LAYOUT(COMMON, NUMBER(full_pool.duration_ns), NUMBER(full_pool.waited_ns),
			      NUMBER(full_pool.thread_cnt), NUMBER(full_pool.queued_cnt),
			      FLAG(full_pool.lookups_only),
			      CHOICE(full_pool.work_class, work_class), TEXT(full_pool.work),
			      NUMBER(full_pool.held_cnt), STACK(full_pool.caller));
	case EVENT_OWN_PAUSE:
		RETURN_LAYOUT(COMMON, NUMBER(own_pause.duration_ns), TEXT(own_pause.reason));
	case EVENT_PROBE:
		RETURN_LAYOUT(COMMON, NUMBER(probe.interval_ns), NUMBER(probe.io_threshold_ns));
	case EVENT_MEMORY:
		RETURN_LAYOUT(COMMON, NUMBER(memory.rss_bytes), NUMBER(memory.heap_total_bytes),
			      NUMBER(memory.heap_used_bytes), NUMBER(memory.external_bytes),
			      NUMBER(memory.array_buffers_bytes));
	case EVENT_SPAN:
		RETURN_LAYOUT(COMMON, RUNNING(span.id), RUNNING(span.parent_id), TEXT(span.name),
			      TIME(span.start_ns), NUMBER(span.duration_ns),
			      NUMBER(span.own.cpu_ns), NUMBER(span.own.gc_ns),
			      NUMBER(span.own.io_wait_ns), NUMBER(span.own.lock_wait_ns),
			      NUMBER(span.own.other_wait_ns), NUMBER(span.own.allocated_bytes),
			      FLAG(span.failed), FLAG(span.unfinished), FLAG(span.incomplete));
	case EVENT_SPAN_COUNTS:
		RETURN_LAYOUT(COMMON, NUMBER(span_counts.started_cnt),
			      NUMBER(span_counts.unfinished_cnt), NUMBER(span_counts.orphan_cnt),
			      NUMBER(span_counts.over_limit_cnt),
			      NUMBER(span_counts.lost_slot_cnt));
	case EVENT_REQUEST_PART:
		RETURN_LAYOUT(COMMON, CHOICE(request_part.kind, request_part_kind),
			      TIME(request_part.start_ns), NUMBER(request_part.duration_ns),
			      NUMBER(request_part.turn), TEXT_OR_NULL(request_part.target),
			      FLAG(request_part.inferred));
	case EVENT_REQUEST:
		RETURN_LAYOUT(COMMON, REQUEST_NAME(request), TEXT_OR_NULL(request.sdk_trace_id),
			      TIME(request.start_ns), NUMBER(request.duration_ns),
			      TIME(request.stalls_from_ns), TIME(request.stalls_until_ns),
			      NUMBER(request.status), CHOICE(request.outcome, request_outcome),
			      FLAG(request.is_tls), FLAG(request.inferred),
			      FLAG(request.arrival_unknown),
			      NUMBER(request.breakdown_ns[REQUEST_QUEUE]),
			      NUMBER(request.breakdown_ns[REQUEST_OWN]),
			      NUMBER(request.breakdown_ns[REQUEST_GC]),
			      NUMBER(request.breakdown_ns[REQUEST_BEHIND]),
			      NUMBER(request.breakdown_ns[REQUEST_IO]),
			      NUMBER(request.breakdown_ns[REQUEST_OTHER_WAIT]),
			      TEXT_OR_NULL(request.request_id), NUMBER(request.excused_ns),
			      FLAG(request.dropped_by_server), NUMBER(request.parent.span_id),
			      NUMBER(request.parent.flags));
	case EVENT_BLAME:
		RETURN_LAYOUT(COMMON, RUNNING(blame.turn), NUMBER(blame.own_ns),
			      FLAG(blame.inferred), REQUEST_NAME(blame));
	case EVENT_ROUTE:
		RETURN_LAYOUT(COMMON, TEXT_OR_NULL(route.method), TEXT(route.route),
			      NUMBER(route.cnt), NUMBER(route.failed_cnt), NUMBER(route.total_ns),
			      NUMBER(route.longest_ns), HISTOGRAM(route.lengths),
			      NUMBER(route.usual_wait_ns), NUMBER(route.overdue_cnt),
			      NUMBER(route.oldest_wait_ns));
	case EVENT_TRAFFIC:
		RETURN_LAYOUT(COMMON, NUMBER(traffic.slow_ns), NUMBER(traffic.malformed_cnt),
			      NUMBER(traffic.upgrade_cnt), NUMBER(traffic.http2_cnt),
			      NUMBER(traffic.aborted_cnt), NUMBER(traffic.unfinished_cnt),
			      NUMBER(traffic.lost_cnt));
	}
	return (struct layout){ 0 };
}

#define OF_FRAME(member, type, last) FIELD_OF(struct frame, member, type, last)
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define POSITION(of) OF_FRAME(of.line, FIELD_NUMBER, 0), OF_FRAME(of.column, FIELD_NUMBER, 0)

struct layout frame_layout(void)
{
	RETURN_LAYOUT(OF_FRAME(kind, FIELD_CHOICE, LAST_frame_kind),
		      OF_FRAME(origin, FIELD_CHOICE, LAST_frame_origin),
		      OF_FRAME(name, FIELD_TEXT, 0), OF_FRAME(url, FIELD_TEXT_OR_NULL, 0),
		      OF_FRAME(package, FIELD_TEXT_OR_NULL, 0), POSITION(at), POSITION(defined_at),
		      OF_FRAME(source_text, FIELD_TEXT_OR_NULL, 0),
		      OF_FRAME(generated_url, FIELD_TEXT_OR_NULL, 0), POSITION(generated_at),
		      OF_FRAME(is_constructor, FIELD_CHOICE, true),
		      OF_FRAME(began_work, FIELD_CHOICE, true));
}

struct byte_range {
	const void *start;
	size_t sz;
};

/* What a field points to; nothing for a number. The pointer is the field's first word. */
static struct byte_range pointee(const struct field *field, const void *object)
{
	const char *const *text = field_in(field, object);
	const struct stack *stack = field_in(field, object);
	const struct histogram *const *histogram = field_in(field, object);

	switch (field->type) {
	case FIELD_TEXT:
	case FIELD_TEXT_OR_NULL:
		return (struct byte_range){ *text, *text ? strlen(*text) + 1 : 0 };
	case FIELD_STACK:
		return (struct byte_range){ stack->frames, stack->cnt * sizeof(void *) };
	case FIELD_HISTOGRAM:
		return (struct byte_range){ *histogram, *histogram ? sizeof(**histogram) : 0 };
	default:
		return (struct byte_range){ 0 };
	}
}

size_t stored_event_copy_to(const struct stored_event *stored, void *room, size_t room_sz)
{
	struct layout layout = event_layout(stored->event.kind);
	size_t sz = sizeof(*stored);
	uint8_t *copy = room;

	if (copy && sz <= room_sz)
		memcpy(copy, stored, sz);
	for (const struct field *field = layout.fields; field < layout.fields + layout.cnt;
	     field++) {
		if (field->type < FIELD_TEXT)
			continue;

		struct byte_range span = pointee(field, stored);

		if (copy && span.sz && sz + span.sz <= room_sz)
			*(void **)(copy + field->offset) = memcpy(copy + sz, span.start, span.sz);
		sz += roundup(span.sz, sizeof(uint64_t));
	}
	return sz;
}

struct stored_event *stored_event_copy(const struct stored_event *stored)
{
	size_t sz = stored_event_copy_to(stored, NULL, 0);
	struct stored_event *copy = must_realloc(NULL, sz, 1);

	stored_event_copy_to(stored, copy, sz);
	return copy;
}

uint64_t stored_event_fingerprint(const struct stored_event *stored)
{
	const struct event *event = &stored->event;
	const uint64_t lane[] = { event->kind, (uint64_t)event->pid, (uint64_t)event->tid };
	struct layout layout = event_layout(event->kind);
	uint64_t hash = fingerprint_bytes(1, lane, sizeof(lane));

	for (size_t i = 0; i < layout.cnt; i++) {
		const struct field *field = &layout.fields[i];
		struct byte_range span = pointee(field, stored);
		uint64_t number = field->type < FIELD_TEXT ? field_number(field, stored) : span.sz;

		hash = fingerprint_word(hash + 1, number);
		if (span.sz)
			hash = fingerprint_bytes(hash, span.start, span.sz);
	}
	return hash;
}
