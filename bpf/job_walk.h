/*
 * Copies the running job: who awaits it, and the values in its frames. As stack_walk.h, whose
 * target_read() it needs, this runs in the kernel and in user space. In the kernel nothing can move
 * meanwhile; user space must check the token afterwards.
 *
 * The chain is the one that V8 follows for an async stack trace. Its builtin closures are told
 * apart by what their contexts hold, so no builtin ids are needed. No symbol gives these offsets,
 * so each step checks the type of what it has reached.
 */
#pragma once

#include "bpf/stack_walk.h"

#define PROMISE_REACTIONS 24
#define PROMISE_FLAGS 32
#define PROMISE_STATE_MASK 3 /* 0 while it is pending */
#define CAPABILITY_PROMISE 8
#define GENERATOR_FUNCTION 24
#define GENERATOR_CONTEXT 32
#define GENERATOR_RECEIVER 40
#define GENERATOR_POSITION 48
#define GENERATOR_REGISTERS 72
#define GENERATOR_PROMISE 80 /* of an async generator, its oldest request */
#define REQUEST_PROMISE 32
#define CONTEXT_LENGTH 8
#define CONTEXT_ELEMENTS 16
#define CONTEXT_FIRST_SLOT 32
#define CONTEXT_SECOND_SLOT 40
#define MAP_NATIVE_CONTEXT 32
#define QUEUE_FINISHED_CNT 40
#define QUEUE_NEXT 48
#define QUEUE_PREVIOUS 56

/* In the ids of an async caller that is no function, the literal id is an enum reaction_kind. */
#define CALLER_GAP (-1)

/* The count comes first, so that a collection which it includes is seen if it still runs. */
WALK_FUNCTION void job_read_token(const struct stack_walk *walk, struct job_token *token)
{
	const struct capture_subject *subject = &walk->subject;
	__u64 task = read_word(walk, subject->isolate + subject->v8.job.current_microtask);

	token->microtask = task;
	token->callback = 0;
	if (type_of(walk, task) == subject->v8.job.oddball_type) {
		/* A timer or a socket keeps its async id from one turn to the next. */
		__u64 id = read_word(walk, subject->async_id_address);
		__u64 time = read_word(walk, subject->loop_time_address);

		token->microtask = 0;
		if (id && time)
			token->callback = (id ^ time * 0x9e3779b97f4a7c15) | 1;
	}
	token->collections = read_word(walk, subject->gc_counts_address);
	token->is_collecting = (__u32)read_word(walk, subject->gc_state_address);
	if ((__u16)read_word(walk, subject->isolate + subject->v8.vm_state) == V8_STATE_GC)
		token->is_collecting = 1;
}

WALK_FUNCTION int is_pending(const struct stack_walk *walk, __u64 promise)
{
	return type_of(walk, promise) == walk->subject.v8.job.promise_type &&
	       !(read_field(walk, promise, PROMISE_FLAGS) >> 32 & PROMISE_STATE_MASK);
}

/* 0 unless it is a pending promise that someone waits for. */
WALK_FUNCTION __u64 latest_reaction(const struct stack_walk *walk, __u64 promise)
{
	return is_pending(walk, promise) ? read_field(walk, promise, PROMISE_REACTIONS) : 0;
}

WALK_FUNCTION __u64 promise_or_capability(const struct stack_walk *walk, __u64 object)
{
	const struct v8_job_offsets *v8 = &walk->subject.v8.job;
	__u16 type = type_of(walk, object);

	if (type == v8->capability_type)
		return read_field(walk, object, CAPABILITY_PROMISE);
	return type == v8->promise_type ? object : 0;
}

WALK_FUNCTION __u64 generator_promise(const struct stack_walk *walk, __u64 generator)
{
	const struct v8_job_offsets *v8 = &walk->subject.v8.job;
	__u16 type = type_of(walk, generator);
	__u64 held = read_field(walk, generator, GENERATOR_PROMISE);

	if (type == v8->async_function_type)
		return held;
	if (type != v8->async_generator_type || type_of(walk, held) != v8->generator_request_type)
		return 0;
	return read_field(walk, held, REQUEST_PROMISE);
}

/* With the place at which it is suspended. */
WALK_FUNCTION int identify_generator(struct stack_walk *walk, __u64 generator,
				     struct js_frame_ids *ids)
{
	__u64 position = read_field(walk, generator, GENERATOR_POSITION);

	if (!identify_function(walk, read_field(walk, generator, GENERATOR_FUNCTION)) ||
	    walk->function_ids.script_id < 0)
		return 0;
	*ids = walk->function_ids;
	ids->bytecode_offset = -1;
	if (!(__u32)position && (__s32)(position >> 32) >= walk->subject.v8.bytecode_data)
		ids->bytecode_offset =
			(__s32)(position >> 32) - (walk->subject.v8.bytecode_data - 1);
	return 1;
}

/* 0 unless it is a function that has no script. */
WALK_FUNCTION __u64 builtin_context(const struct stack_walk *walk, __u64 function)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	__u16 type = type_of(walk, function);

	if (type < v8->first_function_type || type > v8->last_function_type)
		return 0;

	__u64 shared = read_field(walk, function, v8->function_shared);

	if (type_of(walk, read_field(walk, shared, v8->shared_script)) != v8->job.oddball_type)
		return 0;
	return read_field(walk, function, v8->job.function_context);
}

/* These three take any builtin's context, and give 0 for one of another kind. */
WALK_FUNCTION __u64 awaiting_generator(const struct stack_walk *walk, __u64 context)
{
	return type_of(walk, context) == walk->subject.v8.job.await_context_type
		       ? read_field(walk, context, CONTEXT_FIRST_SLOT)
		       : 0;
}

WALK_FUNCTION __u64 combined_promise(const struct stack_walk *walk, __u64 context)
{
	if (!context || (__u32)read_field(walk, context, CONTEXT_FIRST_SLOT))
		return 0;

	__u64 capability = read_field(walk, context, CONTEXT_SECOND_SLOT);

	return type_of(walk, capability) == walk->subject.v8.job.capability_type
		       ? read_field(walk, capability, CAPABILITY_PROMISE)
		       : 0;
}

WALK_FUNCTION __u64 resolved_promise(const struct stack_walk *walk, __u64 context)
{
	__u64 promise = context ? read_field(walk, context, CONTEXT_FIRST_SLOT) : 0;

	return type_of(walk, promise) == walk->subject.v8.job.promise_type ? promise : 0;
}

/* `*earlier` is the reaction that was added before this one, or 0. */
WALK_FUNCTION int read_reaction(const struct stack_walk *walk, __u64 reaction,
				struct v8_reaction *out, __u64 *earlier)
{
	const struct v8_job_offsets *v8 = &walk->subject.v8.job;
	struct {
		__u64 earlier, on_reject, on_fulfil, promise;
	} fields;

	if (type_of(walk, reaction) != v8->reaction_type ||
	    target_read(walk, &fields, sizeof(fields), reaction - 1 + v8->reaction_next))
		return 0;

	__u64 context = builtin_context(walk, fields.on_fulfil);

	*earlier = fields.earlier;
	*out = (struct v8_reaction){ REACTION_AWAIT, awaiting_generator(walk, context),
				     fields.on_fulfil, fields.on_reject, 0 };
	if (out->generator) {
		out->promise = generator_promise(walk, out->generator);
		return 1;
	}

	__u64 reject_context = builtin_context(walk, fields.on_reject);

	if ((out->promise = combined_promise(walk, context))) {
		out->kind = context == reject_context ? REACTION_ALL_SETTLED : REACTION_ALL;
	} else if ((out->promise = combined_promise(walk, reject_context))) {
		out->kind = REACTION_ANY;
	} else if ((out->promise = resolved_promise(walk, context))) {
		out->kind = REACTION_RESOLVE;
	} else {
		out->kind = REACTION_THEN;
		out->promise = promise_or_capability(walk, fields.promise);
	}
	return 1;
}

/* 0 if it is not found. */
WALK_FUNCTION __u64 microtask_queue(const struct stack_walk *walk, __u64 context)
{
	__u64 native = read_field(walk, map_of(walk, context), MAP_NATIVE_CONTEXT);
	__u64 slot_cnt = read_field(walk, native, CONTEXT_LENGTH) >> 32;
	__u64 queue = read_field(walk, native, CONTEXT_ELEMENTS + (__u32)slot_cnt * sizeof(__u64));

	if (!queue ||
	    read_word(walk, read_word(walk, queue + QUEUE_NEXT) + QUEUE_PREVIOUS) != queue)
		return 0;
	return queue;
}

/* A microtask's address changes with each collection; the count of those before it does not. */
WALK_FUNCTION __u64 microtask_id(const struct stack_walk *walk, __u64 context)
{
	__u64 queue = microtask_queue(walk, context);

	return queue ? (read_word(walk, queue + QUEUE_FINISHED_CNT) + 1) << 1 : 0;
}

/* Returns the task's context, or 0. */
WALK_FUNCTION __u64 job_start_at_task(const struct stack_walk *walk, struct job_copy *job)
{
	const struct v8_job_offsets *v8 = &walk->subject.v8.job;
	__u64 task = job->token.microtask;
	__u16 type = type_of(walk, task);
	struct {
		__u64 argument, context, handler, promise;
	} fields;

	if (target_read(walk, &fields, sizeof(fields),
			task - 1 + v8->task_handler - __builtin_offsetof(typeof(fields), handler)))
		return 0;
	if (type == v8->thenable_task_type) {
		/* It calls a `then` method, and starts with its context and its promise. */
		job->promise = fields.context;
		return fields.argument;
	}
	if (type != v8->fulfil_task_type && type != v8->reject_task_type)
		return fields.context;

	__u64 context = builtin_context(walk, fields.handler);

	job->generator = awaiting_generator(walk, context);
	if (job->generator) {
		job->promise = generator_promise(walk, job->generator);
	} else {
		job->handler = fields.handler;
		/* It may only settle another promise, as for an awaited subclass of Promise. */
		job->promise = combined_promise(walk, context) ?: resolved_promise(walk, context);
		if (!job->promise)
			job->promise = promise_or_capability(walk, fields.promise);
	}
	return fields.context;
}

/* Call after the stack's windows are copied. Returns whether the job can be read. */
WALK_FUNCTION int job_begin(const struct stack_walk *walk, struct capture *capture,
			    struct job_copy *job, __u64 time_ns)
{
	if (!walk->subject.isolate || !walk->subject.v8.job.current_microtask ||
	    !capture->js_entry_fp)
		return 0;
	job_read_token(walk, &job->token);
	if (job->token.is_collecting)
		return 0;
	job->stamp = (struct job_stamp){ time_ns, job->token.callback };
	job->generator = job->handler = job->promise = 0;
	job->link_cnt = job->frame_cnt = 0;
	if (job->token.microtask)
		job->stamp.id = microtask_id(walk, job_start_at_task(walk, job));
	job->next_promise = job->promise;
	capture->job = job->stamp;
	capture->awaiting.offset = capture->payload_sz;
	return 1;
}

WALK_FUNCTION int append_caller(struct capture *capture, const struct js_frame_ids *ids)
{
	__u64 offset = capture->payload_sz;

	PIN(offset);
	if (offset > sizeof(capture->payload) - sizeof(*ids))
		return 0;
	__builtin_memcpy(capture->payload + offset, ids, sizeof(*ids));
	capture->payload_sz += sizeof(*ids);
	capture->awaiting.sz += sizeof(*ids);
	return 1;
}

/* Follows one promise. Returns whether the chain goes on: it ends where several wait. */
WALK_FUNCTION int job_link_step(struct stack_walk *walk, struct capture *capture,
				struct job_copy *job)
{
	__u64 index = job->link_cnt, reaction = latest_reaction(walk, job->next_promise), earlier;
	struct js_frame_ids ids = { 0, -1, CALLER_GAP, -1, 0 };
	struct v8_reaction waiter;

	if (!read_reaction(walk, reaction, &waiter, &earlier) || earlier)
		return 0;
	PIN(index);
	if (index >= JOB_LINK_MAX) {
		append_caller(capture, &ids);
		return 0;
	}
	job->links[index] = (struct job_link){ job->next_promise, reaction };
	job->link_cnt++;
	job->next_promise = waiter.promise;
	if (waiter.kind == REACTION_THEN || waiter.kind == REACTION_RESOLVE)
		return 1;
	ids.literal_id = (__s32)waiter.kind;
	if (waiter.generator && !identify_generator(walk, waiter.generator, &ids))
		return 0;
	return append_caller(capture, &ids);
}

/*
 * Copies the values of one of the capture's frames. Returns whether to go on: the frames beyond an
 * entry from native code may belong to another job.
 */
WALK_FUNCTION int job_frame_step(const struct stack_walk *walk, const struct capture *capture,
				 struct job_copy *job, __u64 raw_index)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	struct frame_words words;

	PIN(raw_index);
	if (raw_index >= CAPTURE_FRAME_MAX)
		return 0;

	const struct raw_frame *raw = &capture->frames[raw_index];
	__u64 fp = raw->fp, index = job->frame_cnt;

	if (raw_index >= capture->frame_cnt || !capture->reached_entry)
		return 0;
	/* A frame that is still being built holds what an earlier call left there. */
	if (raw->kind == RAW_GAP || fp + FRAME_SLOT(argument_cnt) < capture->registers.sp)
		return 1;
	if (target_read(walk, &words, sizeof(words),
			fp - __builtin_offsetof(struct frame_words, caller_fp)) ||
	    words.context_or_marker == (__u64)v8->entry_frame << 1 ||
	    words.context_or_marker == (__u64)v8->construct_entry_frame << 1)
		return 0;
	if (raw->kind != RAW_JS || !is_heap_object(words.context_or_marker))
		return 1;
	if (index >= JOB_FRAME_MAX)
		index = JOB_FRAME_MAX - JOB_OUTER_FRAMES +
			(index - JOB_FRAME_MAX) % JOB_OUTER_FRAMES;
	PIN(index);
	if (index >= JOB_FRAME_MAX)
		return 0;

	struct job_frame *frame = &job->frames[index];

	frame->function = words.function;
	frame->context = words.context_or_marker;
	frame->receiver = words.new_target;
	/* The count includes the receiver. */
	frame->argument_cnt = (__u16)words.argument_cnt ? (__u16)words.argument_cnt - 1 : 0;
	if (frame->argument_cnt > JOB_ARGUMENT_MAX)
		frame->argument_cnt = JOB_ARGUMENT_MAX;
	target_read(walk, frame->arguments, sizeof(frame->arguments), fp + JS_FRAME_FIRST_ARGUMENT);
	job->frame_cnt++;
	return 1;
}
