/*
 * A driver that parses a reply holds, a few references away, the `resolve` function or the callback
 * of whoever asked; a stream holds its listeners. The search goes outwards from the job's values,
 * nearest first. Nearly everything can be reached in the end, so it keeps to these rules:
 *
 * - It enters no file's top-level scope, and no list: a queue holds the work of others.
 * - In Node's own objects, which link all timers and sockets, it follows only known fields.
 * - A function of the application counts only as a callback or a listener for data. Any other may
 *   be a hook, such as a logger.
 * - If two equally near answers differ, there is none.
 */
#include "symbols/v8/jobs/starter.h"

#include "core/text.h"
#include "symbols/v8/objects/shared_info.h"
#include "symbols/v8/objects/value_cache.h"

#define LEAD_MAX 512
#define DISTANCE_MAX 10
/* From one of a package's objects to the next, as from a connection to its running query. */
#define OBJECT_HOPS_MAX 2
#define SLOTS_MAX 32
#define SCOPES_MAX 4
#define LISTENERS_MAX 8
#define LINKS_MAX 64
#define BRANCHES_MAX 4
#define FORKS_MAX 3
#define URL_SZ 512
#define EARLIER_FUNCTIONS_MAX 48

/* How a value is held. */
enum role {
	ROLE_VALUE,
	ROLE_FIELD, /* of a package's object */
	ROLE_CALLBACK,
	ROLE_EVENTS, /* an emitter's listeners, by event */
	ROLE_LISTENERS, /* one, or an array */
	ROLE_DATA_LISTENERS,
	ROLE_STREAMS, /* an array */
	ROLE_STREAM_STATE,
	ROLE_NONE,
};

/* The fields of Node's own objects that lead towards the consumer, and the names of callbacks. */
static const struct {
	const char *name;
	enum role role;
} known_names[] = {
	{ "_events", ROLE_EVENTS },	{ "_readableState", ROLE_STREAM_STATE },
	{ "owner_symbol", ROLE_VALUE }, /* from a native handle to its socket or stream */
	{ "_httpMessage", ROLE_VALUE }, /* from a socket to the request that uses it */
	{ "outgoing", ROLE_VALUE }, /* likewise from its parser */
	{ "callback", ROLE_CALLBACK },	{ "cb", ROLE_CALLBACK },
	{ "onResult", ROLE_CALLBACK }, /* mysql2 */
	{ "_callback", ROLE_CALLBACK }, /* mysql */
};

static const char *const data_events[] = {
	"data", "readable", "line", "message", "response", "row"
};

struct lead {
	uint64_t value;
	enum role role;
	uint8_t distance, object_hops;
	uint64_t context; /* that holds it, with `slot`; else 0 */
	size_t slot;
};

struct search {
	struct v8_values *values;
	const struct v8_layout *layout;
	struct v8_script_owners *owners;
	bool has_moved_on;
	bool takes_any_promise; /* also one that no function of the application waits for */
	struct lead leads[LEAD_MAX];
	size_t lead_cnt;
	struct lead from; /* the one that is being followed */
	bool is_of_node; /* the object that it leads to */
	struct v8_starter *found;
	struct js_frame_ids found_place; /* the application's innermost function in that */
	bool is_ambiguous;
};

static enum v8_script_owner owner_of_script(struct v8_values *values, uint64_t script)
{
	char url[URL_SZ], package[PACKAGE_NAME_SZ];
	struct v8_object object;

	if (!v8_value_read(values, script, &object))
		return V8_SCRIPT_UNKNOWN;
	v8_value_text(values, v8_word(&object, values->isolate.memory.layout->script.name), url,
		      sizeof(url));
	if (v8_values_are_spent(values))
		return V8_SCRIPT_UNKNOWN;
	if (text_starts_with(url, "node:"))
		return V8_SCRIPT_OF_NODE;
	return !url[0] || text_package_of(url, package) ? V8_SCRIPT_OF_PACKAGE
							: V8_SCRIPT_OF_APPLICATION;
}

enum v8_script_owner v8_closure_owner(struct v8_values *values, struct v8_script_owners *owners,
				      const struct v8_closure *closure)
{
	int32_t id = closure->ids.script_id;
	__auto_type cached = &owners->scripts[(uint32_t)id % V8_SCRIPT_OWNER_CNT];

	if (!v8_has_source(&closure->ids))
		return V8_SCRIPT_OF_NODE;
	if (cached->id != id || !cached->owner) {
		cached->id = id;
		cached->owner = owner_of_script(values, closure->script);
	}
	return cached->owner;
}

static enum v8_script_owner owner_of(struct search *search, const struct v8_closure *closure)
{
	return v8_closure_owner(search->values, search->owners, closure);
}

static bool is_applications(struct search *search, uint64_t function)
{
	struct v8_closure closure;

	return v8_closure_read(search->values, function, &closure) &&
	       owner_of(search, &closure) == V8_SCRIPT_OF_APPLICATION;
}

static void add_lead(struct search *search, struct lead lead)
{
	if (!v8_is_pointer(lead.value) || lead.role == ROLE_NONE || lead.distance > DISTANCE_MAX ||
	    search->lead_cnt == LEAD_MAX)
		return;
	for (size_t i = 0; i < search->lead_cnt; i++)
		if (search->leads[i].value == lead.value &&
		    (search->leads[i].role == lead.role || lead.role == ROLE_FIELD))
			return;
	search->leads[search->lead_cnt++] = lead;
}

static struct lead next_lead(const struct search *search, uint64_t value, enum role role)
{
	return (struct lead){
		value, role, search->from.distance + 1, search->from.object_hops, 0, 0
	};
}

static void add(struct search *search, uint64_t value, enum role role)
{
	add_lead(search, next_lead(search, value, role));
}

static void add_variables(struct search *search, uint64_t tagged)
{
	struct v8_context context;
	uint64_t slots[SLOTS_MAX];

	for (int depth = 0;
	     depth < SCOPES_MAX && v8_context_read(search->values, tagged, &context) &&
	     !context.is_top_level;
	     depth++, tagged = context.previous) {
		size_t cnt = v8_context_slots(search->values, &context, slots, SLOTS_MAX);

		for (size_t i = 0; i < cnt; i++) {
			struct lead lead = next_lead(search, slots[i], ROLE_VALUE);

			lead.context = tagged;
			lead.slot = i;
			add_lead(search, lead);
		}
	}
}

static void take_answer(struct search *search, const struct v8_starter *answer,
			const struct js_frame_ids *place)
{
	if (!search->found->caller_cnt) {
		*search->found = *answer;
		search->found_place = *place;
	}
	search->is_ambiguous |= !v8_same_function(place, &search->found_place) ||
				place->bytecode_offset != search->found_place.bytecode_offset;
}

/* Those who wait for a promise, as far as there is one at each link. */
struct chain {
	struct v8_starter callers;
	bool has_application; /* among the callers; `place` is then the first of them */
	struct js_frame_ids place;
	uint64_t handler; /* the first of the application's that `then` was given; else 0 */
	uint64_t last_generator, last_handler;
	struct v8_reaction waiters[BRANCHES_MAX]; /* at its end */
	size_t waiter_cnt;
};

static void add_link(struct search *search, struct chain *chain, const struct v8_reaction *waiter)
{
	struct v8_starter *callers = &chain->callers;
	struct v8_generator generator;

	if (waiter->kind == REACTION_THEN) {
		chain->last_handler = waiter->on_fulfil;
		if (!chain->handler && is_applications(search, waiter->on_fulfil))
			chain->handler = waiter->on_fulfil;
	}
	if (!v8_generator_read(search->values, waiter->generator, &generator))
		return;
	chain->last_generator = waiter->generator;
	if (!chain->has_application && is_applications(search, generator.function)) {
		chain->has_application = true;
		chain->place = generator.ids;
		callers->caller_cnt = MIN(callers->caller_cnt, V8_STARTER_CALLER_MAX / 2);
	}
	if (callers->caller_cnt < V8_STARTER_CALLER_MAX)
		callers->callers[callers->caller_cnt++] = generator.ids;
}

static void follow_chain(struct search *search, uint64_t promise, struct chain *chain)
{
	for (int link = 0; link < LINKS_MAX; link++, promise = chain->waiters[0].promise) {
		chain->waiter_cnt =
			v8_promise_reactions(search->values, promise, chain->waiters, BRANCHES_MAX);
		if (chain->waiter_cnt != 1)
			return;
		add_link(search, chain, chain->waiters);
	}
	chain->waiter_cnt = 0;
}

/* Functions are numbered in the order of the source, so the one around it comes earlier. */
static bool find_enclosing(struct search *search, uint64_t function,
			   const struct v8_closure *closure, struct js_frame_ids *out)
{
	struct v8_isolate *isolate = &search->values->isolate;
	int32_t start, end, outer_start, outer_end, id = closure->ids.literal_id;
	struct v8_object script;
	struct v8_shared outer;

	if (!v8_closure_range(search->values, function, &start, &end) ||
	    !v8_value_read(search->values, closure->script, &script))
		return false;
	for (int tried = 0; tried < EARLIER_FUNCTIONS_MAX && --id > 0; tried++)
		if (v8_shared_of_script(isolate, &script, id, &outer) &&
		    v8_shared_range(isolate, &outer, &outer_start, &outer_end) &&
		    outer_start <= start && end <= outer_end) {
			*out = outer.ids;
			return true;
		}
	return false;
}

static void take_callback(struct search *search, uint64_t function)
{
	struct v8_starter answer = { .caller_cnt = 1, .callback = function };
	struct v8_closure closure;

	if (!v8_closure_read(search->values, function, &closure))
		return;
	answer.callers[0] = closure.ids;
	answer.callers[0].bytecode_offset = V8_AT_START;
	answer.has_enclosing = !search->found->caller_cnt && !search->takes_any_promise &&
			       text_equals(v8_function_name(search->values, function), "") &&
			       find_enclosing(search, function, &closure, &answer.enclosing);
	take_answer(search, &answer, &answer.callers[0]);
}

/* Where several wait, as a concurrency limiter and its caller do, each branch may give an answer.
 */
// NOLINTNEXTLINE(misc-no-recursion): `fork_cnt` bounds it
static void take_chain(struct search *search, const struct chain *chain, int fork_cnt)
{
	if (chain->has_application) {
		take_answer(search, &chain->callers, &chain->place);
	} else if (chain->handler) {
		take_callback(search, chain->handler);
	} else if (chain->waiter_cnt > BRANCHES_MAX ||
		   (chain->waiter_cnt && fork_cnt == FORKS_MAX)) {
		search->is_ambiguous = true;
	} else {
		for (size_t i = 0; i < chain->waiter_cnt; i++) {
			struct chain branch = { .callers = chain->callers };

			add_link(search, &branch, &chain->waiters[i]);
			follow_chain(search, chain->waiters[i].promise, &branch);
			take_chain(search, &branch, fork_cnt + 1);
		}
	}
}

static void follow_resolver(struct search *search, uint64_t function)
{
	uint64_t promise = v8_resolver_promise(search->values, function);
	struct chain chain = { .callers.promise = promise };

	if (!search->takes_any_promise) {
		follow_chain(search, promise, &chain);
		take_chain(search, &chain, 0);
	} else if (!search->found->promise &&
		   v8_promise_reactions(search->values, promise, chain.waiters, 1)) {
		search->found->promise = promise;
	}
}

static enum role role_of_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_names); i++)
		if (text_equals(name, known_names[i].name))
			return known_names[i].role;
	return ROLE_NONE;
}

static bool is_held_as_callback(struct search *search, const struct lead *lead)
{
	struct v8_context context;

	return lead->role == ROLE_CALLBACK ||
	       (v8_context_read(search->values, lead->context, &context) &&
		role_of_name(v8_variable_name(search->values, &context, lead->slot)) ==
			ROLE_CALLBACK);
}

static void follow_function(struct search *search, const struct lead *lead)
{
	struct v8_closure closure;

	if (!v8_closure_read(search->values, lead->value, &closure))
		return;
	if (owner_of(search, &closure) == V8_SCRIPT_OF_APPLICATION) {
		if (is_held_as_callback(search, lead))
			take_callback(search, lead->value);
	} else if (search->has_moved_on) {
		return;
	} else if (v8_has_source(&closure.ids)) {
		add_variables(search, closure.context);
	} else {
		follow_resolver(search, lead->value);
	}
}

static void follow_bound_function(struct search *search, const struct lead *lead)
{
	uint64_t target, receiver;

	if (!v8_bound_function_read(search->values, lead->value, &target, &receiver))
		return;
	add(search, target, lead->role);
	add(search, receiver, ROLE_VALUE);
}

static enum role role_of_event(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(data_events); i++)
		if (text_equals(name, data_events[i]))
			return ROLE_DATA_LISTENERS;
	return ROLE_LISTENERS;
}

static bool add_property(void *context, const struct v8_property *property)
{
	struct search *search = context;
	enum role role = role_of_name(property->name);

	if (search->from.role == ROLE_EVENTS)
		role = role_of_event(property->name);
	else if (role == ROLE_NONE && !search->is_of_node && !search->has_moved_on &&
		 !property->is_in_dictionary)
		role = ROLE_FIELD;
	add(search, property->value, role);
	return false;
}

/* V8's own classes, plain objects among them, are anybody's. */
static bool is_made_by_node(struct search *search, const struct v8_object *object)
{
	uint64_t constructor = v8_constructor_of_map(search->values, v8_word(object, 0));
	struct v8_closure closure;

	if (!v8_closure_read(search->values, constructor, &closure))
		return true;
	if (!v8_has_source(&closure.ids))
		return !text_equals(v8_function_name(search->values, constructor), "Object");
	return owner_of(search, &closure) <= V8_SCRIPT_OF_NODE;
}

static void add_elements(struct search *search, uint64_t array, enum role role)
{
	uint64_t elements[LISTENERS_MAX];
	size_t cnt = v8_array_elements(search->values, array, elements, LISTENERS_MAX);

	for (size_t i = 0; i < cnt; i++)
		add(search, elements[i], role);
}

static void follow(struct search *search, struct lead lead)
{
	const struct v8_value_layout *types = &search->layout->values;
	struct v8_object object;

	if (!v8_value_read(search->values, lead.value, &object) ||
	    !v8_is_js_object(search->layout, object.type))
		return;

	bool holds_listeners = lead.role == ROLE_LISTENERS || lead.role == ROLE_DATA_LISTENERS;

	if (lead.role == ROLE_DATA_LISTENERS)
		lead.role = ROLE_CALLBACK;
	search->from = lead;

	/* The wrapper that once() makes has it as a property. */
	uint64_t listener = lead.role == ROLE_CALLBACK
				    ? v8_property_of(search->values, &object, "listener")
				    : V8_NO_VALUE;

	if (listener != V8_NO_VALUE) {
		add(search, listener, ROLE_CALLBACK);
	} else if (v8_is_function(search->layout, object.type)) {
		follow_function(search, &lead);
	} else if (object.type == types->bound_function) {
		follow_bound_function(search, &lead);
	} else if (object.type == types->js_array) {
		if (holds_listeners || lead.role == ROLE_STREAMS)
			add_elements(search, lead.value,
				     lead.role == ROLE_CALLBACK ? ROLE_CALLBACK : ROLE_VALUE);
	} else if (lead.role == ROLE_STREAM_STATE) {
		add(search, v8_property_of(search->values, &object, "pipes"), ROLE_STREAMS);
	} else if (lead.role != ROLE_FIELD || search->from.object_hops++ < OBJECT_HOPS_MAX) {
		search->is_of_node = lead.role != ROLE_EVENTS && is_made_by_node(search, &object);
		v8_properties_each(search->values, &object, add_property, search);
	}
}

static void add_generator(struct search *search, uint64_t tagged)
{
	struct v8_generator generator;
	uint64_t registers[SLOTS_MAX];

	if (!v8_generator_read(search->values, tagged, &generator))
		return;

	size_t cnt = MIN(generator.registers.cnt, SLOTS_MAX);

	add(search, generator.receiver, ROLE_VALUE);
	add_variables(search, generator.context);
	if (v8_values_copy(search->values, generator.registers.address, registers,
			   cnt * V8_WORD_SZ))
		for (size_t i = 0; i < cnt; i++)
			add(search, registers[i], ROLE_VALUE);
}

static void add_roots(struct search *search, const struct v8_job *job, const struct chain *chain)
{
	for (const struct job_frame *frame = job->frames; frame < job->frames + job->frame_cnt;
	     frame++) {
		add(search, frame->receiver, ROLE_VALUE);
		for (size_t i = 0; i < MIN(frame->argument_cnt, JOB_ARGUMENT_MAX); i++)
			add(search, frame->arguments[i], ROLE_VALUE);
		add_variables(search, frame->context);
	}
	/* A chain may end in a queue's runner, which resolves the caller's promise by hand. */
	add_generator(search, chain->last_generator ?: job->generator);
	add(search, chain->last_handler, ROLE_VALUE);
}

/* The function that a job calls or resumes has no frame at the job's very start and end. */
static bool runs_application(struct search *search, const struct v8_job *job)
{
	struct v8_generator resumed;

	for (size_t i = job->frame_cnt; i--;)
		if (is_applications(search, job->frames[i].function))
			return true;
	return is_applications(search, v8_generator_read(search->values, job->generator, &resumed)
					       ? resumed.function
					       : job->handler);
}

static void follow_leads(struct search *search)
{
	uint8_t distance = 0;

	for (size_t i = 0; i < search->lead_cnt; i++) {
		if (search->leads[i].distance > distance &&
		    (search->found->caller_cnt || search->found->promise))
			break;
		distance = search->leads[i].distance;
		follow(search, search->leads[i]);
	}
}

bool v8_starter_find(struct v8_values *values, struct v8_script_owners *owners,
		     const struct v8_job *job, struct v8_starter *out)
{
	struct search search = { values, values->isolate.memory.layout, owners, job->has_moved_on,
				 .found = out };
	struct chain chain = { 0 };

	*out = (struct v8_starter){ 0 };
	if (runs_application(&search, job))
		return false;
	follow_chain(&search, job->promise, &chain);
	if (chain.has_application)
		return false;
	/* The job's own callers are in the capture already. */
	chain.callers.caller_cnt = 0;
	take_chain(&search, &chain, 0);
	if (!out->caller_cnt && !search.is_ambiguous) {
		add_roots(&search, job, &chain);
		follow_leads(&search);
	}
	if (search.is_ambiguous || v8_values_are_spent(values))
		*out = (struct v8_starter){ 0 };
	return true;
}

void v8_starter_behind(struct v8_values *values, struct v8_script_owners *owners, uint64_t value,
		       struct v8_starter *out)
{
	struct search search = { values, values->isolate.memory.layout, owners,
				 .takes_any_promise = true, .found = out };

	*out = (struct v8_starter){ 0 };
	add(&search, value, ROLE_CALLBACK);
	follow_leads(&search);
	if (search.is_ambiguous)
		*out = (struct v8_starter){ 0 };
}
