/* The steps of bpf/job_walk.h for user space, and the guard around a read that comes late. */
#include "symbols/v8/jobs/guard.h"

#include "symbols/v8/objects/value_cache.h"

/* The walk has either a process, or a reader of values that counts its reads. */
struct walk_source {
	const struct process *process;
	struct v8_values *values;
};

static bool read_counted(struct v8_values *values, uint64_t address, void *out, size_t sz)
{
	size_t miss_cnt = values->promises.miss_cnt;
	bool is_read =
		!v8_values_are_spent(values) &&
		read_cached(&values->promises, values->isolate.memory.process, address, out, sz);

	v8_values_spend(values, values->promises.miss_cnt - miss_cnt);
	return is_read;
}

static int target_read(const struct stack_walk *walk, void *out, __u32 sz, __u64 address)
{
	const struct walk_source *source = walk->reader;

	if (source->values
		    ? read_counted(source->values, address, out, sz)
		    : address > UINT16_MAX && process_read(source->process, address, out, sz))
		return 0;
	memset(out, 0, sz);
	return -1;
}

#include "bpf/job_walk.h"

/* Lasts until the end of the block. */
#define WALK_OF(values)                                          \
	((struct stack_walk){                                    \
		.subject.v8 = (values)->isolate.offsets,         \
		.script_id = -1,                                 \
		.reader = &(struct walk_source){ NULL, values }, \
	})

size_t v8_promise_reactions(struct v8_values *values, uint64_t promise, struct v8_reaction *out,
			    size_t max_cnt)
{
	struct stack_walk walk = WALK_OF(values);
	__u64 reaction = latest_reaction(&walk, promise);
	size_t cnt = 0;

	for (; reaction && cnt < max_cnt; cnt++)
		if (!read_reaction(&walk, reaction, &out[cnt], &reaction))
			return 0;
	return cnt + (reaction != 0);
}

bool v8_promise_copy_is_awaited(const uint64_t *words, size_t word_cnt)
{
	return word_cnt > PROMISE_FLAGS / V8_WORD_SZ &&
	       !(v8_smi_value(words[PROMISE_FLAGS / V8_WORD_SZ]) & PROMISE_STATE_MASK) &&
	       v8_is_pointer(words[PROMISE_REACTIONS / V8_WORD_SZ]);
}

uint64_t v8_resolver_promise(struct v8_values *values, uint64_t function)
{
	struct stack_walk walk = WALK_OF(values);
	uint64_t promise = resolved_promise(&walk, builtin_context(&walk, function));

	return is_pending(&walk, promise) ? promise : 0;
}

/* Such a task has the thenable where a reaction's has its handler, and the promise before it. */
static bool read_adoption(struct v8_values *values, uint64_t task, struct v8_adoption *out)
{
	struct stack_walk walk = WALK_OF(values);
	size_t thenable = walk.subject.v8.job.task_handler;
	struct v8_object object;

	if (!v8_value_read(values, task, &object) || object.type != values->layout->thenable_task)
		return false;
	*out = (struct v8_adoption){ v8_word(&object, thenable),
				     v8_word(&object, thenable - V8_WORD_SZ) };
	return is_pending(&walk, out->outer) && is_pending(&walk, out->inner);
}

size_t v8_queued_adoptions(struct v8_values *values, uint64_t context, struct v8_adoption *out,
			   size_t max_cnt)
{
	struct stack_walk walk = WALK_OF(values);
	uint64_t queue = microtask_queue(&walk, context);
	struct {
		uint64_t vtable, cnt, capacity, start, tasks;
	} ring;
	size_t cnt = 0;

	if (!queue || !v8_values_copy(values, queue, &ring, sizeof(ring)))
		return 0;
	for (size_t i = 0; i < MIN(MIN(ring.cnt, ring.capacity), max_cnt); i++)
		cnt += read_adoption(
			values,
			read_word(&walk,
				  ring.tasks + (ring.start + i) % ring.capacity * V8_WORD_SZ),
			&out[cnt]);
	return cnt;
}

bool v8_generator_read(struct v8_values *values, uint64_t tagged, struct v8_generator *out)
{
	struct stack_walk walk = WALK_OF(values);
	struct v8_object generator;

	/* The type of plain generators has no symbol, but comes just before the other two. */
	if (!v8_value_read(values, tagged, &generator) ||
	    (generator.type != values->layout->async_function - 1 &&
	     generator.type != values->layout->async_function &&
	     generator.type != values->layout->async_generator))
		return false;
	out->function = v8_word(&generator, GENERATOR_FUNCTION);
	out->context = v8_word(&generator, GENERATOR_CONTEXT);
	out->receiver = v8_word(&generator, GENERATOR_RECEIVER);
	out->promise = generator_promise(&walk, tagged);
	return identify_generator(&walk, tagged, &out->ids) &&
	       v8_array_open(&values->isolate.memory, v8_word(&generator, GENERATOR_REGISTERS),
			     &out->registers);
}

struct job_token v8_job_token(const struct process *process, const struct capture_subject *subject)
{
	struct stack_walk walk = { *subject, .reader = &(struct walk_source){ process, NULL } };
	struct job_token now;

	job_read_token(&walk, &now);
	return now;
}

enum v8_job_state v8_job_check(const struct process *process, const struct capture_subject *subject,
			       const struct job_token *token)
{
	struct job_token now = v8_job_token(process, subject);

	if (!subject->gc_counts_address || now.is_collecting ||
	    now.collections != token->collections)
		return V8_JOB_COLLECTED;
	/* Until a collection, no other task can have the address of this one. */
	if (token->microtask ? now.microtask == token->microtask
			     : token->callback && now.callback == token->callback)
		return V8_JOB_RUNS;
	return V8_JOB_MOVED_ON;
}

bool v8_link_holds(const struct process *process, const struct capture_subject *subject,
		   const struct job_link *link)
{
	struct stack_walk walk = { *subject, .reader = &(struct walk_source){ process, NULL } };

	return latest_reaction(&walk, link->promise) == link->reaction;
}

/* Puts the ring of outer frames in order. */
static size_t copy_frames(const struct job_copy *copy, struct job_frame out[JOB_FRAME_MAX])
{
	size_t cnt = MIN(copy->frame_cnt, JOB_FRAME_MAX), ring = JOB_FRAME_MAX - JOB_OUTER_FRAMES;

	for (size_t i = 0; i < cnt; i++)
		out[i] = copy->frames[i < ring ? i
					       : ring + (i - ring + copy->frame_cnt - cnt) %
								 JOB_OUTER_FRAMES];
	return cnt;
}

/* Those who waited at the sample, and still do, have not run since. */
static bool search_what_is_left(const struct v8_job_search *search, const struct job_copy *copy,
				struct v8_job *job)
{
	const struct process *process = search->values->isolate.memory.process;
	const struct job_link *link = copy->links, *end = link + MIN(copy->link_cnt, JOB_LINK_MAX);

	while (link < end && !v8_link_holds(process, search->subject, link))
		link++;
	job->has_moved_on = true;
	job->has_lost_links = link != copy->links;
	job->generator = job->handler = 0;
	job->promise = link < end ? link->promise : 0;
	search->search(search->context, job);
	return link == end || v8_link_holds(process, search->subject, link);
}

struct running_search {
	const struct v8_job_search *search;
	const struct job_token *token;
};

static bool has_collected(const void *context)
{
	const struct running_search *running = context;
	const struct v8_job_search *search = running->search;

	return v8_job_check(search->values->isolate.memory.process, search->subject,
			    running->token) == V8_JOB_COLLECTED;
}

bool v8_job_search(const struct v8_job_search *search, const struct job_copy *copy)
{
	struct v8_values *values = search->values;
	const struct process *process = values->isolate.memory.process;
	enum v8_job_state state = v8_job_check(process, search->subject, &copy->token);
	struct job_frame frames[JOB_FRAME_MAX];
	struct v8_job job = {
		.is_microtask = !copy->token.callback,
		.frames = frames,
		.frame_cnt = copy_frames(copy, frames),
		.generator = copy->generator,
		.handler = copy->handler,
		.promise = copy->promise,
	};
	struct running_search running = { search, &copy->token };
	bool holds = true;

	values->check = (struct v8_collection_check){ has_collected, &running };
	if (values->mark_compact_cnt != (uint32_t)copy->token.collections)
		v8_values_forget(values);
	values->mark_compact_cnt = (uint32_t)copy->token.collections;
	v8_values_begin(values, 0);
	if (state == V8_JOB_RUNS) {
		search->search(search->context, &job);
		state = v8_job_check(process, search->subject, &copy->token);
	}
	if (state == V8_JOB_MOVED_ON) {
		for (size_t i = 0; i < job.frame_cnt; i++)
			frames[i].context = 0;
		holds = search_what_is_left(search, copy, &job);
		state = v8_job_check(process, search->subject, &copy->token);
	}
	if (state == V8_JOB_COLLECTED)
		v8_values_undo(values);
	values->check = (struct v8_collection_check){ 0 };
	return holds && state != V8_JOB_COLLECTED;
}
