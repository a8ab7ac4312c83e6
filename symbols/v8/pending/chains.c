#include "symbols/v8/pending/chains.h"

#include "core/mask/mask.h"
#include "core/route.h"
#include "core/text.h"
#include "symbols/v8/objects/shared_info.h"
#include "symbols/v8/work/closures.h"
#include "symbols/v8/work/work.h"

#define BRANCHES_MAX 4
#define BRANCH_LINKS_MAX 16
#define HELPER_SCOPE_CNT 2
#define HELPER_SLOTS_MAX 8

/*
 * TypeScript, Babel and esbuild can compile an async function to a generator, which a helper
 * resumes from a pair of `then` callbacks. Their scopes hold the generator and the function's own
 * `resolve`.
 */
static void see_through_helper(struct v8_values *values, struct v8_reaction *reaction)
{
	struct v8_closure on_fulfil, on_reject;
	struct v8_reaction compiled = { .kind = REACTION_AWAIT };
	struct v8_generator generator;
	struct v8_context context;

	if (reaction->kind != REACTION_THEN ||
	    !v8_closure_read(values, reaction->on_reject, &on_reject) || !on_reject.script ||
	    !v8_closure_read(values, reaction->on_fulfil, &on_fulfil) ||
	    on_fulfil.context != on_reject.context)
		return;
	context.previous = on_fulfil.context;
	for (int depth = 0;
	     depth < HELPER_SCOPE_CNT && v8_context_read(values, context.previous, &context) &&
	     !context.is_top_level;
	     depth++) {
		uint64_t slots[HELPER_SLOTS_MAX];

		for (size_t i = v8_context_slots(values, &context, slots, HELPER_SLOTS_MAX); i--;) {
			if (!compiled.generator &&
			    v8_generator_read(values, slots[i], &generator) && !generator.promise)
				compiled.generator = slots[i];
			compiled.promise =
				compiled.promise ?: v8_resolver_promise(values, slots[i]);
		}
	}
	if (compiled.generator && compiled.promise)
		*reaction = compiled;
}

static bool is_applications(struct v8_pending *reader, uint64_t function, struct v8_closure *out)
{
	return v8_closure_read(reader->values, function, out) &&
	       v8_closure_owner(reader->values, &reader->owners, out) == V8_SCRIPT_OF_APPLICATION;
}

/* A package often adds a `catch` or a `finally` of its own, whose result nobody waits for. */
static bool leads_to_waiter(struct v8_pending *reader, struct v8_reaction reaction)
{
	struct v8_closure closure;

	for (int link = 0; link < BRANCH_LINKS_MAX; link++) {
		see_through_helper(reader->values, &reaction);
		if (reaction.generator || is_applications(reader, reaction.on_fulfil, &closure))
			return true;

		size_t cnt = v8_promise_reactions(reader->values, reaction.promise, &reaction, 1);

		if (cnt != 1)
			return cnt;
	}
	return true;
}

/* False if nobody waits for it, or several do. */
static bool only_waiter(struct v8_pending *reader, uint64_t promise, struct v8_reaction *out)
{
	struct v8_reaction reactions[BRANCHES_MAX];
	size_t cnt = v8_promise_reactions(reader->values, promise, reactions, BRANCHES_MAX);
	size_t waiter_cnt = 0;

	for (size_t i = 0; i < cnt && cnt <= BRANCHES_MAX; i++) {
		if (cnt == 1 || leads_to_waiter(reader, reactions[i])) {
			*out = reactions[i];
			waiter_cnt++;
		}
	}
	return waiter_cnt == 1;
}

/* A long chain loses the calls just before the application's first, and its outer end. */
static void add_call(struct chain_walk *walk, struct js_frame_ids ids, enum v8_script_owner owner,
		     uint64_t generator)
{
	if (owner > walk->owner) {
		walk->chain.cnt = MIN(walk->chain.cnt, V8_CHAIN_MAX / 2);
		walk->owner = owner;
		walk->call = generator;
	}
	if (walk->chain.cnt < V8_CHAIN_MAX)
		walk->chain.calls[walk->chain.cnt++] = ids;
}

static void add_reaction(struct v8_pending *reader, struct v8_reaction *reaction,
			 struct chain_walk *walk)
{
	struct v8_generator generator;
	struct v8_closure closure;

	see_through_helper(reader->values, reaction);
	if (v8_generator_read(reader->values, reaction->generator, &generator) &&
	    v8_closure_read(reader->values, generator.function, &closure)) {
		add_call(walk, generator.ids,
			 v8_closure_owner(reader->values, &reader->owners, &closure),
			 reaction->generator);
		if (walk->generator_cnt < V8_CHAIN_MAX)
			walk->generators[walk->generator_cnt++] = reaction->generator;
		/* The search for a request sees no compiled function but the one it starts from. */
		if (!generator.promise)
			walk->start.generator = reaction->generator;
	} else if (!walk->then_callback.shared && reaction->kind == REACTION_THEN &&
		   is_applications(reader, reaction->on_fulfil, &closure)) {
		walk->then_callback = closure.ids;
		walk->then_callback.bytecode_offset = V8_AT_START;
	}
}

static void follow(struct v8_pending *reader, uint64_t promise, struct chain_walk *walk)
{
	struct v8_reaction reaction;

	for (; walk->link_cnt < CHAIN_LINKS_MAX && only_waiter(reader, promise, &reaction);
	     promise = reaction.promise) {
		walk->links[walk->link_cnt++] = promise;
		add_reaction(reader, &reaction, walk);
	}
	if (walk->owner != V8_SCRIPT_OF_APPLICATION && walk->then_callback.shared)
		add_call(walk, walk->then_callback, V8_SCRIPT_OF_APPLICATION, 0);
}

void chain_from_reaction(struct v8_pending *reader, const struct v8_reaction *reaction,
			 struct chain_walk *walk)
{
	struct v8_reaction first = *reaction;

	walk->start = (struct job_start){ first.generator,
					  first.kind == REACTION_THEN ? first.on_fulfil : 0,
					  first.promise };
	add_reaction(reader, &first, walk);
	follow(reader, first.promise, walk);
}

/* Of a callback that only settles a promise, as in new Promise(resolve => take(() => resolve())).
 */
static uint64_t promise_settled_by(struct v8_values *values, uint64_t function)
{
	struct captured_values captured;
	uint64_t promise = 0;

	captured_read(values, function, 0, &captured);
	for (size_t i = 0; i < captured.cnt && !promise; i++)
		if (captured.uses[i] != VARIABLE_UNUSED)
			promise = v8_resolver_promise(values, captured.items[i]);
	return promise;
}

static void add_callback(struct v8_pending *reader, uint64_t function, struct chain_walk *walk)
{
	struct v8_closure closure;

	if (!v8_closure_read(reader->values, function, &closure) || !v8_has_source(&closure.ids))
		return;
	closure.ids.bytecode_offset = V8_AT_START;
	add_call(walk, closure.ids, v8_closure_owner(reader->values, &reader->owners, &closure), 0);
}

static void follow_starter(struct v8_pending *reader, const struct v8_starter *starter,
			   struct chain_walk *walk)
{
	uint64_t promise = starter->promise;

	if (!promise && starter->callback) {
		add_callback(reader, starter->callback, walk);
		promise = promise_settled_by(reader->values, starter->callback);
	}
	if (!promise && !starter->callback)
		return;
	walk->start = (struct job_start){ 0, starter->callback, promise };
	follow(reader, promise, walk);
}

void chain_from_waiter(struct v8_pending *reader, uint64_t waiter, struct chain_walk *walk)
{
	struct v8_starter starter = { .promise = waiter };

	if (!promise_is_awaited(reader, waiter))
		v8_starter_behind(reader->values, &reader->owners, waiter, &starter);
	follow_starter(reader, &starter, walk);
	/* A package's chain may end in a function that settles its caller's promise by hand. */
	if (walk->owner != V8_SCRIPT_OF_APPLICATION && walk->start.promise &&
	    v8_starter_find(reader->values, &reader->owners,
			    &(struct v8_job){ .promise = walk->start.promise }, &starter))
		follow_starter(reader, &starter, walk);
}

void chain_from_callback(struct v8_pending *reader, uint64_t function, struct chain_walk *walk)
{
	uint64_t receiver;

	v8_bound_function_read(reader->values, function, &function, &receiver);
	add_callback(reader, function, walk);
	if (!walk->chain.cnt)
		follow(reader, v8_resolver_promise(reader->values, function), walk);
}

bool chain_find_request(struct v8_pending *reader, struct job_start start, uint64_t receiver,
			struct request_tally *out)
{
	const struct job_frame frame = { .receiver = receiver };
	const struct v8_job job = { .frames = &frame,
				    .frame_cnt = receiver != 0,
				    .generator = start.generator,
				    .handler = start.handler,
				    .promise = start.promise };
	struct v8_work work;

	*out = (struct request_tally){ 0 };
	v8_work_find(reader->values, &job, &work);
	if (!work.route[0] && work.path[0])
		route_guess(work.route, sizeof(work.route), work.path);
	text_copy_valid(out->method, sizeof(out->method), work.method);
	mask_copy(MASK_ROUTE, out->route, sizeof(out->route),
		  work.route[0] ? work.route : work.unit_name);
	return out->route[0];
}
