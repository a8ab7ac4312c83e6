/*
 * The search starts from places, nearest first: each frame, and then each function that waits for
 * the job. It looks at their arguments and locals. From those no further out than the first owner,
 * it also follows closures to the variables that they use, and `resolve` functions to who waits.
 *
 * A wrong answer is worse than none, so it does not stop at the first owner:
 * - With a second one, as when one request's handler calls another's callback, there is no answer.
 *   If both have one route, the answer is that route.
 * - An owner in an array or a small object, as in a batch, is such a rival, but never the answer.
 * - One that has finished is no answer, as for an interval that an old request made. Then no owner
 *   further out is one either.
 * - A job that only waits its turn behind this one is not followed.
 * AsyncLocalStorage is not consulted: behind a queue or a pool, its store is another request's.
 */
#include "core/fingerprint.h"
#include "core/mask/mask.h"
#include "core/route.h"
#include "core/text.h"
#include "symbols/v8/work/closures.h"
#include "symbols/v8/work/owners.h"

#define SEEN_CNT 2048
#define PENDING_MAX 384
#define OWNERS_MAX 8
#define STEPS_MAX 5
#define CONTAINER_STEPS_MAX 3
#define RIVAL_STEPS_MAX 2
#define ADOPTIONS_MAX 48
#define LEAD_DEPTH_MAX 24
#define LINKS_MAX 128
#define REACTIONS_MAX 4
#define REGISTERS_MAX 32
#define ELEMENTS_MAX 3
#define SMALL_OBJECT_FIELDS_MAX 6
/* The places of a chain lie between that of the frame from which it was reached and the next. */
#define FRAME_SPACING 1024
#define NO_PLACE UINT32_MAX

/* How a value was reached. */
struct trail {
	uint32_t place;
	uint8_t step_cnt; /* through closures, arrays and small objects */
	uint8_t lead_cnt;
	bool is_rival;
	bool is_this; /* of a function that runs or waits */
	bool may_be_queued; /* through a callback that only waits its turn */
};

/* A function, an array or a small object that has yet to be looked into. */
struct pending_value {
	uint64_t value, context;
	struct trail trail;
	bool is_function;
	bool is_called; /* it runs or waits, and is not just a value */
};

struct met_owner {
	struct work_owner owner;
	uint32_t place; /* the nearest; NO_PLACE if it was only met as a rival */
};

struct work_search {
	struct v8_values *values;
	const struct v8_job *job;
	bool is_dispatching; /* Node's HTTP parser has called the frames */
	uint64_t seen[SEEN_CNT];
	size_t seen_cnt;
	struct pending_value pending[PENDING_MAX];
	size_t pending_cnt;
	struct v8_adoption adoptions[ADOPTIONS_MAX];
	size_t adoption_cnt;
	struct met_owner owners[OWNERS_MAX], graphql;
	size_t owner_cnt;
	struct trail nearest; /* to an open owner */
	bool is_doubtful; /* a limit was reached where an owner may have been */
	bool has_other_graphql;
};

enum visit {
	VISIT_VALUE,
	VISIT_CHANGING_VALUE,
	VISIT_CALL,
	VISIT_WAITERS,
};

/* A value may say more when it is met in another way, or together with another `partner`. */
static bool is_new(struct work_search *search, enum visit visit, uint64_t value, uint64_t partner,
		   struct trail trail)
{
	const uint64_t way[] = { visit, value, partner, trail.is_rival, !trail.step_cnt };
	uint64_t key = fingerprint_bytes(1, way, sizeof(way)) | 1;
	size_t at = key >> 40;

	if (!v8_is_pointer(value) || search->seen_cnt == SEEN_CNT * 3 / 4)
		return false;
	for (; search->seen[at %= SEEN_CNT]; at++)
		if (search->seen[at] == key)
			return false;
	search->seen[at] = key;
	search->seen_cnt++;
	return true;
}

/* The field is that of the nearest resolver. */
static void meet_graphql(struct work_search *search, const struct work_owner *owner,
			 struct trail trail)
{
	struct met_owner *known = &search->graphql;
	bool has_field = owner->work.unit_field[0], had_field = known->owner.work.unit_field[0];

	if (known->owner.identity && known->owner.identity != owner->identity)
		search->has_other_graphql = true;
	else if (!trail.is_rival && (!known->owner.identity ||
				     (has_field && (!had_field || trail.place < known->place))))
		*known = (struct met_owner){ *owner, trail.place };
}

static void meet_owner(struct work_search *search, struct work_owner *owner, struct trail trail)
{
	struct met_owner *met = search->owners;

	/* A "finish" listener runs after the answer, and a short handler is read only after it. */
	owner->is_open |= trail.is_this ||
			  (search->is_dispatching && search->job->has_moved_on && !trail.step_cnt);
	while (met < search->owners + search->owner_cnt && met->owner.identity != owner->identity)
		met++;
	if (met == search->owners + OWNERS_MAX) {
		search->is_doubtful = true;
		return;
	}
	if (met == search->owners + search->owner_cnt) {
		*met = (struct met_owner){ *owner, NO_PLACE };
		search->owner_cnt++;
	} else if (owner->is_wrapped) {
		met->owner.work = owner->work;
	}
	met->owner.is_open |= owner->is_open;
	if (trail.is_rival)
		return;
	met->place = MIN(met->place, trail.place);
	if (met->owner.is_open && met->place < search->nearest.place) {
		search->nearest = trail;
		search->nearest.place = met->place;
	}
}

static void put_off(struct work_search *search, struct pending_value pending)
{
	if (pending.trail.step_cnt < (pending.is_function ? STEPS_MAX : CONTAINER_STEPS_MAX) &&
	    search->pending_cnt < PENDING_MAX)
		search->pending[search->pending_cnt++] = pending;
}

/* The values of one frame, scope or container. */
struct value_group {
	const uint64_t *items;
	size_t cnt;
	uint64_t method; /* if set, the first is its `this` */
	const enum variable_use *uses; /* NULL unless they are variables */
};

// NOLINTNEXTLINE(misc-no-recursion): LEAD_DEPTH_MAX bounds it
static void look_at(struct work_search *search, struct value_group group, size_t index,
		    struct trail trail)
{
	const struct v8_layout *layout = v8_values_memory(search->values)->layout;
	uint64_t value = group.items[index], method = index ? 0 : group.method;
	enum variable_use use = group.uses ? group.uses[index] : VARIABLE_FIXED;
	struct found_object found;
	struct v8_object object;
	struct work_owner owner;

	if (use == VARIABLE_FIXED && trail.may_be_queued && group.uses)
		use = VARIABLE_CHANGING;
	if (use == VARIABLE_UNUSED ||
	    !is_new(search, use == VARIABLE_FIXED ? VISIT_VALUE : VISIT_CHANGING_VALUE, value,
		    method, trail) ||
	    !v8_value_read(search->values, value, &object) || !v8_is_js_object(layout, object.type))
		return;
	if (v8_is_function(layout, object.type) || object.type == layout->values.bound_function) {
		if (use == VARIABLE_FIXED)
			put_off(search,
				(struct pending_value){ value, 0, trail, .is_function = true });
		return;
	}
	found.values = search->values;
	found.method = method;
	found.neighbours = group.items;
	found.neighbour_cnt = group.cnt;

	const struct owner_row *row = owner_row_of(search->values, &object, &found.fields);

	if (use == VARIABLE_CHANGING && !(row && row->is_never_shared))
		return;
	if (!row) {
		if (!method && found.fields.cnt <= SMALL_OBJECT_FIELDS_MAX)
			put_off(search, (struct pending_value){ value, .trail = trail });
		return;
	}
	trail.may_be_queued = false;
	trail.is_this |= method != 0;
	if (row->read && row->read(&found, &owner)) {
		if (owner.work.unit == UNIT_GRAPHQL)
			meet_graphql(search, &owner, trail);
		else
			meet_owner(search, &owner, trail);
	}
	trail.lead_cnt++;
	for (size_t i = 0; i < LEADS_MAX && row->leads[i] && trail.lead_cnt < LEAD_DEPTH_MAX; i++) {
		uint64_t lead = field_get(&found.fields, row->leads[i]);

		look_at(search, (struct value_group){ &lead, .cnt = 1 }, 0, trail);
	}
}

static void look_at_all(struct work_search *search, struct value_group group, struct trail trail)
{
	trail.lead_cnt = 0;
	trail.is_this = false;
	for (size_t i = 0; i < group.cnt; i++)
		look_at(search, group, i, trail);
}

/* A function that runs or waits. `group` is its `this`, and then its arguments. */
static void look_at_call(struct work_search *search, struct value_group group, uint64_t context,
			 struct trail trail)
{
	look_at_all(search, group, trail);
	if (is_new(search, VISIT_CALL, group.method, context, trail))
		put_off(search, (struct pending_value){ group.method, context, trail, true, true });
}

static void look_at_generator(struct work_search *search, uint64_t tagged, struct trail trail)
{
	struct v8_generator generator;
	uint64_t items[1 + REGISTERS_MAX];

	if (!v8_generator_read(search->values, tagged, &generator))
		return;

	size_t sz = process_read_some(v8_values_memory(search->values)->process,
				      generator.registers.address, items + 1,
				      MIN(generator.registers.cnt, REGISTERS_MAX) * V8_WORD_SZ);

	items[0] = generator.receiver;
	look_at_call(
		search,
		(struct value_group){ items, 1 + sz / V8_WORD_SZ, .method = generator.function },
		generator.context, trail);
}

struct promise_link {
	uint64_t promise;
	bool follows_catch;
};

/*
 * In a queue made of promises, `tail = tail.then(job)` or `tail.catch(ignore).then(() => job())`,
 * the next job and its request wait for this one without having asked for it. Such a callback takes
 * no result. Gives the next link, with no promise where the chain ends.
 */
static struct promise_link look_at_reaction(struct work_search *search,
					    const struct v8_reaction *reaction, bool follows_catch,
					    struct trail trail)
{
	const uint64_t handlers[] = { reaction->on_fulfil, reaction->on_reject };
	struct promise_link next = { .promise = reaction->promise };

	if (reaction->generator) {
		look_at_generator(search, reaction->generator, trail);
	} else if (reaction->kind == REACTION_THEN) {
		enum then_kind kind = then_kind_of(search->values, reaction->on_fulfil);

		/* One that handles this job's error belongs to it, as after a hook of Fastify's. */
		if (kind == THEN_FOLLOWS_ANY &&
		    then_kind_of(search->values, reaction->on_reject) == THEN_TAKES_RESULT)
			kind = THEN_TAKES_RESULT;
		next.follows_catch = kind == THEN_NO_FUNCTION;
		trail.may_be_queued =
			kind == THEN_FOLLOWS_ANY || (kind == THEN_FOLLOWS_CALL && follows_catch);
		if (trail.may_be_queued)
			next.promise = 0;
		look_at_all(search, (struct value_group){ handlers, .cnt = 2 }, trail);
	}
	return next;
}

/* Unlike a stack trace it takes every branch, to learn whether requests share the promise. */
static void look_at_waiters(struct work_search *search, uint64_t promise, struct trail trail)
{
	struct promise_link links[LINKS_MAX] = { { .promise = promise } };
	size_t cnt = 1;

	for (const struct promise_link *link = links; link < links + cnt; link++) {
		struct v8_reaction reactions[REACTIONS_MAX];

		if (!is_new(search, VISIT_WAITERS, link->promise, 0, trail))
			continue;

		size_t reaction_cnt = v8_promise_reactions(search->values, link->promise, reactions,
							   REACTIONS_MAX);

		search->is_doubtful |= reaction_cnt > REACTIONS_MAX;
		trail.place++;
		for (size_t i = 0; i < MIN(reaction_cnt, REACTIONS_MAX) && cnt < LINKS_MAX; i++)
			links[cnt++] =
				look_at_reaction(search, &reactions[i], link->follows_catch, trail);
		for (size_t i = 0; i < search->adoption_cnt && cnt < LINKS_MAX; i++)
			if (search->adoptions[i].inner == link->promise)
				links[cnt++] =
					(struct promise_link){ .promise =
								       search->adoptions[i].outer };
	}
}

static bool is_builtin_closure(struct v8_values *values, uint64_t function)
{
	struct v8_closure closure;
	struct v8_object context;

	return v8_closure_read(values, function, &closure) && !closure.script &&
	       v8_value_read(values, closure.context, &context) &&
	       context.type !=
		       v8_values_memory(values)->layout->values.first_context + V8_CONTEXT_NATIVE;
}

static void look_into_function(struct work_search *search, const struct pending_value *function)
{
	struct v8_values *values = search->values;
	bool is_builtin = is_builtin_closure(values, function->value);
	uint64_t promise = is_builtin ? v8_resolver_promise(values, function->value) : 0, bound[2];
	struct captured_values captured;
	struct trail trail = function->trail;

	trail.step_cnt++;
	if (search->job->has_moved_on && trail.place < search->job->frame_cnt * FRAME_SPACING &&
	    !function->is_called && is_builtin) {
		/* It may be the `resolve` of another request, which has been called since. */
		search->is_doubtful = true;
	} else if (promise) {
		look_at_waiters(search, promise, trail);
	} else if (v8_bound_function_read(values, function->value, &bound[0], &bound[1])) {
		look_at_all(search, (struct value_group){ bound, .cnt = 2 }, trail);
	} else {
		captured_read(values, function->value, function->context, &captured);
		look_at_all(
			search,
			(struct value_group){ captured.items, captured.cnt, .uses = captured.uses },
			trail);
	}
}

static void look_into_container(struct work_search *search, const struct pending_value *container)
{
	uint64_t items[MAX(ELEMENTS_MAX, SMALL_OBJECT_FIELDS_MAX)];
	size_t cnt = v8_array_elements(search->values, container->value, items, ELEMENTS_MAX);
	struct trail trail = container->trail;
	struct object_fields fields;

	if (!cnt && fields_of(search->values, container->value, &fields))
		for (; cnt < MIN(fields.cnt, SMALL_OBJECT_FIELDS_MAX); cnt++)
			items[cnt] = fields.items[cnt].value;
	trail.step_cnt++;
	trail.is_rival = true;
	look_at_all(search, (struct value_group){ items, .cnt = cnt }, trail);
}

static void look_at_job(struct work_search *search)
{
	const struct v8_job *job = search->job;
	struct trail trail = { 0 };

	search->is_dispatching =
		job->frame_cnt &&
		v8_property(search->values, job->frames[job->frame_cnt - 1].receiver,
			    "maxHeaderPairs") != V8_NO_VALUE;
	if (job->frame_cnt && !job->has_moved_on)
		search->adoption_cnt = v8_queued_adoptions(search->values, job->frames[0].context,
							   search->adoptions, ADOPTIONS_MAX);
	for (const struct job_frame *frame = job->frames; frame < job->frames + job->frame_cnt;
	     frame++, trail.place += FRAME_SPACING) {
		uint64_t items[1 + JOB_ARGUMENT_MAX] = { frame->receiver };
		size_t cnt = MIN(frame->argument_cnt, JOB_ARGUMENT_MAX);

		memcpy(items + 1, frame->arguments, cnt * sizeof(items[0]));
		look_at_call(search,
			     (struct value_group){ items, 1 + cnt, .method = frame->function },
			     frame->context, trail);
	}
	look_at_generator(search, job->generator, trail);
	look_at_all(search, (struct value_group){ &job->handler, .cnt = 1 }, trail);
	/* A link that is gone may have been the step to the next job of a queue. */
	if (!job->has_lost_links)
		look_at_waiters(search, job->promise, trail);
}

/* Once there is an owner, only a rival is still sought, and only close to the running code. */
static bool is_near(const struct work_search *search, const struct pending_value *pending)
{
	struct trail trail = pending->trail, nearest = search->nearest;

	if (nearest.place == NO_PLACE)
		return true;
	if (trail.step_cnt >= MAX(nearest.step_cnt, RIVAL_STEPS_MAX + trail.is_rival))
		return false;
	/* Beside a request that is an argument, the functions are its framework's, as `next` is. */
	return trail.place < nearest.place ||
	       (trail.place == nearest.place &&
		(!pending->is_function || trail.step_cnt || nearest.step_cnt));
}

/* Breadth first, so that what the limits cut off is the most remote. */
static void look_further(struct work_search *search)
{
	for (size_t i = 0; i < search->pending_cnt; i++) {
		const struct pending_value *pending = &search->pending[i];

		if (!is_near(search, pending))
			continue;
		if (pending->is_function)
			look_into_function(search, pending);
		else
			look_into_container(search, pending);
		if (v8_values_are_spent(search->values)) {
			search->is_doubtful |= !pending->trail.step_cnt;
			return;
		}
	}
}

/* Leaves in `work` what both have in common. False if that is not enough for an answer. */
static bool keep_common(struct v8_work *work, const struct v8_work *other)
{
	bool has_same_path = text_equals(work->path, other->path);

	work->socket_fd = 0;
	if (!has_same_path)
		work->path[0] = '\0';
	return text_equals(work->method, other->method) &&
	       text_equals(work->unit_name, other->unit_name) &&
	       (has_same_path || (work->route[0] && text_equals(work->route, other->route)));
}

/* False if no owner is to be named, though there is one. */
static bool choose_owner(struct work_search *search, struct v8_work *out)
{
	const struct met_owner *end = search->owners + search->owner_cnt, *chosen = NULL;

	for (struct met_owner *met = search->owners; met < end; met++) {
		struct v8_work *work = &met->owner.work;

		/* After next(), Express keeps a route that the request has left. */
		if (!route_fits(work->route, work->path))
			work->route[0] = '\0';
		if (!met->owner.is_open && met->place < search->nearest.place)
			return false;
		if (met->owner.is_open && met->place != NO_PLACE &&
		    met->place == search->nearest.place)
			chosen = met;
	}
	if (!chosen)
		return true;
	*out = chosen->owner.work;
	for (const struct met_owner *met = search->owners; met < end; met++)
		if (met != chosen && met->owner.is_open && !keep_common(out, &met->owner.work))
			return false;
	return true;
}

static void mask_work(const struct v8_work *found, struct v8_work *out)
{
	*out = *found;
	mask_copy_path(out->path, sizeof(out->path), found->path, found->route);
	mask_copy(MASK_ROUTE, out->route, sizeof(out->route), found->route);
	mask_copy(mask_kind_of_unit(found->unit), out->unit_name, sizeof(out->unit_name),
		  found->unit_name);
	mask_copy(MASK_NAME, out->unit_field, sizeof(out->unit_field), found->unit_field);
}

void v8_work_find(struct v8_values *values, const struct v8_job *job, struct v8_work *out)
{
	struct work_search *search = must_calloc(1, sizeof(*search));
	const struct v8_work *graphql = &search->graphql.owner.work;
	struct v8_work found = { 0 };

	search->values = values;
	search->job = job;
	search->nearest.place = NO_PLACE;
	look_at_job(search);
	search->is_doubtful |= v8_values_are_spent(values);
	look_further(search);
	if (search->is_doubtful || !choose_owner(search, &found)) {
		found = (struct v8_work){ .is_shared = found.method[0] || found.unit };
	} else if (!found.unit && !search->has_other_graphql) {
		found.unit = graphql->unit;
		memcpy(found.unit_name, graphql->unit_name, sizeof(found.unit_name));
		memcpy(found.unit_field, graphql->unit_field, sizeof(found.unit_field));
	}
	found.is_unsure =
		search->is_doubtful || (job->has_moved_on && !found.method[0] && !found.unit);
	mask_work(&found, out);
	free(search);
}
