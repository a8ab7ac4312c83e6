/*
 * A sample of V8's has JavaScript frames only, the collector's has none, and lines are counted for
 * each node but not for each sample. Whatever that leaves open is marked as a doubt, which the
 * analysis reports as an unknown cause.
 */
#include "userspace/capture/inspector/stretch.h"

#include "core/text.h"

/* The sampler is often a little late. A longer silence is a system call, or no CPU. */
#define SILENCE_NS (5 * SAMPLING_INTERVAL_NS)
/* A stall that changes callback this often is many jobs; a callback this long is its own. */
#define MANY_RUNS 7
#define LONG_RUN_PERCENT 25
/* Spreads a node's samples over its lines evenly, however few of them are taken. */
#define GOLDEN_RATIO_32 UINT32_C(2654435769)
#define JOB_QUEUE_URL "node:internal/process/task_queues"

#define DOUBT_SILENCE "a time in which V8 took no sample"
#define DOUBT_OFF_CPU "a thread that was mostly off the CPU, waiting or held back"
#define DOUBT_PAGING "a process that took many major page faults"
#define DOUBT_WRITE "a write that blocked, to a file or to standard output"
#define DOUBT_HIDDEN "a callback that V8 optimised before the profiler started, and cannot name"
#define DOUBT_MANY_JOBS "many short callbacks or promise jobs"
#define DOUBT_LINE "a line that may run JSON, a regular expression, errors, promises or a wait"
#define DOUBT_UNREAD "JavaScript whose source could not be read, or a builtin that it calls"
#define DOUBT_MIXED "a function that does several kinds of work, also outside the stall"

struct node_state {
	uint32_t hit_cnt; /* in this stretch */
	uint32_t sent_cnt;
	const struct frame *caller;
};

struct stretch_sender {
	const struct stretch *stretch;
	const struct stretch_output *output;
	struct node_state *nodes;
	size_t run_cnt, run_end;
	bool in_short_run;
	/* Of the latest sample in JavaScript, which a collection that follows is charged to. */
	struct activity activity;
	bool waits;
	const struct frame *frames[V8_PROFILE_DEPTH_MAX + 2];
};

static struct node_state *state_of(const struct stretch_sender *sender,
				   const struct v8_profile_node *node)
{
	return &sender->nodes[node - sender->stretch->profile->nodes.items];
}

static const struct v8_profile_node *node_at(const struct stretch_sender *sender, size_t index)
{
	return sender->stretch->profile->samples.items[index].node;
}

/* What a walk from a leaf to the root finds. */
struct ancestry {
	const struct v8_profile_node *callback; /* the outermost of the user's; may be NULL */
	const struct v8_profile_node *blocking_call; /* what they called in fs or child_process */
	bool is_own, is_cut;
};

static struct ancestry ancestry_of(const struct v8_profile_node *node)
{
	struct ancestry found = { .is_cut = node->depth >= V8_PROFILE_DEPTH_MAX };

	for (size_t i = 0; node && i < V8_PROFILE_DEPTH_MAX; node = node->parent, i++) {
		found.is_own |= !found.callback && text_starts_with(node->url, OWN_SCRIPT_PREFIX);
		if (!found.callback && (text_equals(node->url, "node:fs") ||
					text_equals(node->url, "node:child_process")))
			found.blocking_call = node;
		if (node_is_users(node))
			found.callback = node;
	}
	return found;
}

/* The end of the samples from `index` on that lie in one callback, or in none. */
static size_t end_of_run(const struct stretch_sender *sender, size_t index)
{
	const struct v8_profile_node *callback = NULL;
	bool known = false;

	for (; index < sender->stretch->end; index++) {
		struct ancestry ancestry = ancestry_of(node_at(sender, index));

		if (node_at(sender, index)->kind == NODE_GC || ancestry.is_own || ancestry.is_cut)
			continue;
		if (known && ancestry.callback != callback)
			break;
		callback = ancestry.callback;
		known = true;
	}
	return index;
}

static void enter_run(struct stretch_sender *sender, size_t index)
{
	const struct stretch *stretch = sender->stretch;

	if (sender->run_cnt < MANY_RUNS || index < sender->run_end)
		return;
	sender->run_end = end_of_run(sender, index);
	sender->in_short_run = (sender->run_end - index) * 100 <
			       (stretch->end - stretch->first) * LONG_RUN_PERCENT;
}

static struct line_ticks pick_line(const struct stretch_sender *sender,
				   const struct v8_profile_node *node)
{
	uint32_t fraction = ++state_of(sender, node)->sent_cnt * GOLDEN_RATIO_32;
	uint64_t total = 0, tick;

	array_for_each(line, &node->lines)
		total += line->ticks;
	tick = total * fraction >> 32;
	array_for_each(line, &node->lines) {
		if (tick < line->ticks)
			return *line;
		tick -= line->ticks;
	}
	return (struct line_ticks){ 0 };
}

/* The node also ran outside this stall, so the lines that are picked may be those of that time. */
static bool is_mixed(const struct stretch_sender *sender, const struct v8_profile_node *node)
{
	uint64_t inside = state_of(sender, node)->hit_cnt, ticks[WORK_CNT] = { 0 };
	uint64_t total = 0, most = 0;

	if (!sender->stretch->in_stall || (node->hit_cnt - inside) * 4 <= inside)
		return false;
	array_for_each(line, &node->lines) {
		enum line_work work = sources_reading(sender->output->sources, node, line)->work;

		ticks[work] += line->ticks;
		total += line->ticks;
		most = MAX(most, ticks[work]);
	}
	return (total - most) * 2 >= inside;
}

static const char *doubt_about(const struct stretch_sender *sender,
			       const struct v8_profile_node *node, enum line_work work)
{
	const struct v8_profile_node *call = ancestry_of(node).blocking_call;

	/* Loggers write to standard output so, and V8 does not see the descriptor. */
	if (call)
		return sender->stretch->off_cpu && (text_equals(call->name, "writeSync") ||
						    text_equals(call->name, "writevSync"))
			       ? DOUBT_WRITE
			       : NULL;
	if (sender->stretch->off_cpu && work != WORK_ATOMICS_WAIT)
		return DOUBT_OFF_CPU;
	if (sender->stretch->may_page && work != WORK_ATOMICS_WAIT)
		return DOUBT_PAGING;
	if (node->kind == NODE_SCRIPT && is_mixed(sender, node))
		return DOUBT_MIXED;
	if (sender->in_short_run && node->kind != NODE_NATIVE &&
	    (work == WORK_PLAIN || work >= WORK_AMBIGUOUS))
		return DOUBT_MANY_JOBS;
	if (work == WORK_AMBIGUOUS)
		return DOUBT_LINE;
	return work == WORK_UNREAD ? DOUBT_UNREAD : NULL;
}

/* Node's own dispatching takes almost no time. */
static bool hides_callback(const struct stretch_sender *sender, const struct v8_profile_node *leaf)
{
	return sender->stretch->in_stall && leaf->kind == NODE_SCRIPT &&
	       !ancestry_of(leaf).callback &&
	       (size_t)state_of(sender, leaf)->hit_cnt * 2 >
		       sender->stretch->end - sender->stretch->first;
}

/* V8 charges the time between promise jobs to the frame that drains their queue. */
static bool drains_jobs(const struct stretch_sender *sender, const struct v8_profile_node *leaf)
{
	const struct v8_profile_node *script = leaf->kind == NODE_NATIVE ? leaf->parent : leaf;

	return sender->stretch->in_stall && script && text_equals(script->url, JOB_QUEUE_URL);
}

static const struct frame *caller_of(const struct stretch_sender *sender,
				     const struct v8_profile_node *node)
{
	struct node_state *state = state_of(sender, node);

	if (!state->caller)
		state->caller = sources_caller(sender->output->sources, node);
	return state->caller;
}

static void describe(struct stretch_sender *sender, const struct v8_profile_node *leaf)
{
	static const struct line_reading plain = { .work = WORK_PLAIN };
	struct sources *sources = sender->output->sources;
	struct line_ticks line = pick_line(sender, leaf);
	const struct line_reading *reading = &plain;
	const struct v8_profile_node *node = leaf;
	struct hidden_loop hidden = { 0 };
	size_t cnt = 0;

	if (leaf->kind == NODE_SCRIPT) {
		hidden = sources_hidden_loop(sources, leaf, &line);
		reading = hidden.frame ? hidden.reading : sources_reading(sources, leaf, &line);
	}

	const char *doubt = doubt_about(sender, leaf, reading->work);
	const struct frame *builtin = doubt ? NULL : sources_builtin(sources, reading);

	if (!doubt && !hidden.frame && hides_callback(sender, leaf))
		doubt = DOUBT_HIDDEN;
	if (!doubt && !hidden.frame && drains_jobs(sender, leaf))
		doubt = DOUBT_MANY_JOBS;
	if (builtin || hidden.frame)
		sender->frames[cnt++] = builtin ? builtin : hidden.frame;
	sender->frames[cnt++] = sources_frame(sources, leaf, line.line);
	if (leaf->kind != NODE_SCRIPT && leaf->parent && line.line) {
		node = leaf->parent;
		sender->frames[cnt++] = sources_frame(sources, node, line.line);
	}
	for (; node->parent && cnt <= V8_PROFILE_DEPTH_MAX; node = node->parent)
		sender->frames[cnt++] = caller_of(sender, node);
	if (leaf->depth >= V8_PROFILE_DEPTH_MAX)
		sender->frames[cnt++] = frame_gap();
	sender->waits = builtin && reading->work == WORK_ATOMICS_WAIT;
	sender->activity = (struct activity){ .stack = { sender->frames, cnt },
					      .call.fd = -1,
					      .in_native_call = leaf->kind != NODE_SCRIPT,
					      .in_atomics_wait = sender->waits,
					      .doubt = doubt };
}

static void send(const struct stretch_sender *sender, const struct activity *activity,
		 uint64_t time_ns, uint64_t ns)
{
	const struct stretch_output *output = sender->output;
	struct event event = { .kind = EVENT_SAMPLE,
			       .time_ns = time_ns,
			       .pid = output->pid,
			       .tid = output->tid,
			       .sample = { output->turn, ns, ns, *activity } };

	if (activity->in_atomics_wait) {
		event.kind = EVENT_WAIT;
		event.wait = (struct wait_event){ output->turn, ns, WAIT_SLEEP, NULL, *activity };
	}
	event_send(&output->sink, &event);
}

static struct activity activity_of(struct stretch_sender *sender,
				   const struct v8_profile_node *node)
{
	struct activity collecting = sender->activity;

	if (node->kind != NODE_GC) {
		describe(sender, node);
		return sender->activity;
	}
	if (!collecting.stack.cnt) {
		describe(sender, node);
		collecting = sender->activity;
	}
	collecting.in_gc = true;
	collecting.in_atomics_wait = false;
	/* The thread may be waiting for the collector's own threads. */
	collecting.doubt = sender->stretch->process_off_cpu ? DOUBT_OFF_CPU : NULL;
	if (sender->stretch->may_page)
		collecting.doubt = DOUBT_PAGING;
	return collecting;
}

/* Returns the time that counts as busy. */
static uint64_t send_sample(struct stretch_sender *sender, const struct profile_sample *sample,
			    uint64_t ns)
{
	const struct v8_profile_node *node = sample->node;
	struct ancestry ancestry = ancestry_of(node);
	bool in_stall = sender->stretch->in_stall;

	if (ancestry.is_own)
		return 0;
	/* Node marks all time between callbacks as idle, also within a turn. */
	if (node->kind == NODE_IDLE) {
		sender->activity.stack.cnt = 0;
		return 0;
	}
	/* V8's sampling signal arrives when a system call returns, so it shows that call's site. */
	if (ns > SILENCE_NS && !(in_stall && ancestry.blocking_call)) {
		if (in_stall)
			send(sender, &(struct activity){ .call.fd = -1, .doubt = DOUBT_SILENCE },
			     sample->time_ns, ns - SILENCE_NS);
		ns = in_stall ? SILENCE_NS : SAMPLING_INTERVAL_NS;
	}

	struct activity activity = activity_of(sender, node);

	send(sender, &activity, sample->time_ns, ns);
	return ns;
}

uint64_t stretch_send(const struct stretch *stretch, const struct stretch_output *output)
{
	const struct v8_profile *profile = stretch->profile;
	struct stretch_sender sender = { .stretch = stretch, .output = output };
	uint64_t since_ns = stretch->start_ns, busy_ns = 0;

	if (stretch->first == stretch->end)
		return 0;
	sources_claim_names(output->sources, stretch->in_stall);
	sender.nodes = must_calloc(profile->nodes.cnt, sizeof(struct node_state));
	for (size_t i = stretch->first; i < stretch->end; i++)
		state_of(&sender, node_at(&sender, i))->hit_cnt++;
	for (size_t i = stretch->first; stretch->in_stall && i < stretch->end; sender.run_cnt++)
		i = end_of_run(&sender, i);
	for (size_t i = stretch->first; i < stretch->end; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];

		enter_run(&sender, i);
		if (sample->time_ns > since_ns)
			busy_ns += send_sample(&sender, sample, sample->time_ns - since_ns);
		since_ns = MAX(since_ns, sample->time_ns);
	}
	sources_claim_names(output->sources, false);
	free(sender.nodes);
	return busy_ns;
}
