#include "userspace/analysis/stalls/culprit.h"

#include "core/text.h"

/* A caller is the culprit of a flat profile if this much of the time was spent within it. */
#define ENCLOSING_PERCENT 60

/* A vote for a stack or a chain has this many frames before those. */
#define STACK_HEAD_CNT 1
#define CHAIN_HEAD_CNT 2

static struct stack frames_of(const struct tally_entry *entry, size_t head_cnt)
{
	const struct vote *vote = (const void *)entry->key;

	return (struct stack){ vote->frames + head_cnt,
			       (entry->key_sz - sizeof(*vote)) / sizeof(void *) - head_cnt };
}

/* `stack.cnt` if it is not there. */
static size_t index_in(struct stack stack, const struct frame *frame)
{
	size_t index = 0;

	while (index < stack.cnt && stack.frames[index] != frame)
		index++;
	return index;
}

bool blame_is_async(const struct blame *blame)
{
	return index_in(blame->stack, blame->culprit) == blame->stack.cnt &&
	       index_in(blame->async_stack, blame->culprit) < blame->async_stack.cnt;
}

struct site blame_fault(const struct blame *blame)
{
	struct site site = { blame->cause, blame->culprit };

	if (blame->evidence.near_heap_limit)
		return (struct site){ blame->cause, NULL };
	if (blame->cause == CAUSE_GC && blame->held_up.frame)
		site = blame->held_up;
	if (site.cause == CAUSE_GC && site.frame)
		site.cause = CAUSE_CPU_HOG;
	return site;
}

static struct piece_set of_any_cause(const struct piece_set *pieces)
{
	return (struct piece_set){ pieces->account, pieces->traits, CAUSE_CNT };
}

static const struct vote *chain_vote(const struct piece_set *pieces,
				     const struct tally_entry *entry, bool is_appless)
{
	const struct vote *vote = pieces_vote(pieces, entry, TOPIC_CHAIN);

	return vote && frame_is_app(vote->frames[1]) != is_appless ? vote : NULL;
}

static bool same_function_or_none(const struct frame *a, const struct frame *b)
{
	return a && b ? frame_same_function(a, b) : a == b;
}

static bool runs_package_of(struct stack stack, const struct frame *callback)
{
	for (size_t i = 0; callback && i < stack.cnt; i++)
		if (text_equals(stack.frames[i]->package, callback->package))
			return true;
	return false;
}

/*
 * The heaviest vote for async callers that names this frame's function. One that ran the stack's
 * package comes first, so that both tell of the same work, and then one at the frame itself.
 */
static const struct tally_entry *commonest_chain(const struct piece_set *pieces,
						 const struct frame *frame, bool is_appless,
						 struct stack stack)
{
	const struct tally_entry *best = NULL;
	int best_rank = -1;

	tally_for_each(entry, &pieces->account->chains) {
		const struct vote *vote = chain_vote(pieces, entry, is_appless);

		if (!vote || !same_function_or_none(vote->frames[0], frame))
			continue;

		int rank = 2 * runs_package_of(stack, vote->frames[1]) + (vote->frames[0] == frame);

		if (!best || rank > best_rank ||
		    (rank == best_rank && entry->weight > best->weight)) {
			best = entry;
			best_rank = rank;
		}
	}
	return best;
}

/* The percentage of the chains under this callback's package that lead to the awaiter. */
static double awaiters_percent(const struct piece_set *pieces, const struct frame *awaiter,
			       const struct frame *callback)
{
	uint64_t own_ns = 0, all_ns = 0;

	tally_for_each(entry, &pieces->account->chains) {
		const struct vote *vote = chain_vote(pieces, entry, true);

		/* Node's own code and native code may be working for any package. */
		if (!vote ||
		    (callback && (!vote->frames[1] ||
				  !text_equals(callback->package, vote->frames[1]->package))))
			continue;
		all_ns += entry->weight;
		own_ns += same_function_or_none(vote->frames[0], awaiter) ? entry->weight : 0;
	}
	return percent_of(own_ns, all_ns);
}

/*
 * Only some pieces have a chain, so those stand for all the time that the same package ran with no
 * frame of the application. Another package's time may be another job's, and is not claimed.
 */
static const struct frame *find_awaiter(const struct piece_set *pieces, uint64_t *claimed_ns)
{
	struct piece_set chained =
		pieces_topic_ns(pieces, TOPIC_AWAITER) ? *pieces : of_any_cause(pieces);
	const struct frame *awaiter = pieces_top_frame(&chained, TOPIC_AWAITER, NULL);
	double ns = 0;

	tally_for_each(entry, &pieces->account->votes) {
		const struct vote *vote =
			awaiter ? pieces_vote(pieces, entry, TOPIC_APPLESS) : NULL;

		if (vote)
			ns += (double)entry->weight / 100 *
			      awaiters_percent(&chained, awaiter, vote->frames[0]);
	}
	*claimed_ns = ns < (double)INT64_MAX ? (uint64_t)ns : INT64_MAX;
	return awaiter;
}

/* The innermost frame of the application within which most of the time was spent; or NULL. */
static const struct frame *find_enclosing(const struct piece_set *pieces)
{
	const struct frame *found = NULL;
	struct weight_tally callers = { 0 };
	uint64_t total_ns = 0, found_ns = UINT64_MAX;

	tally_for_each(entry, &pieces->account->stacks) {
		struct stack stack = frames_of(entry, STACK_HEAD_CNT);

		if (!pieces_vote(pieces, entry, TOPIC_STACK))
			continue;
		total_ns += entry->weight;
		for (size_t i = 0; i < stack.cnt; i++)
			if (frame_is_app(stack.frames[i]) && index_in(stack, stack.frames[i]) == i)
				tally_add(&callers, &stack.frames[i], sizeof(void *), entry->weight,
					  SIZE_MAX);
	}
	/* A caller has at least its callee's time, and was counted after it. */
	tally_for_each(caller, &callers) {
		if (percent_of(caller->weight, total_ns) < ENCLOSING_PERCENT ||
		    caller->weight >= found_ns)
			continue;
		found = *(const struct frame *const *)caller->key;
		found_ns = caller->weight;
	}
	tally_clear(&callers);
	return found;
}

enum stack_choice {
	ANY_STACK,
	BLAMING_FRAME,
	THROUGH_FRAME, /* without what it called, since no one callee matters */
	WITHOUT_APP,
};

static struct stack commonest_stack(const struct piece_set *pieces, enum stack_choice choice,
				    const struct frame *frame)
{
	struct stack best = { &frame, frame ? 1 : 0 };
	uint64_t most_ns = 0;

	tally_for_each(entry, &pieces->account->stacks) {
		const struct vote *vote = pieces_vote(pieces, entry, TOPIC_STACK);
		struct stack stack = frames_of(entry, STACK_HEAD_CNT);

		if (!vote || entry->weight <= most_ns ||
		    (choice == BLAMING_FRAME && vote->frames[0] != frame) ||
		    (choice == WITHOUT_APP && frame_is_app(vote->frames[0])))
			continue;

		size_t first = choice == THROUGH_FRAME ? index_in(stack, frame) : 0;

		if (first < stack.cnt) {
			most_ns = entry->weight;
			best = (struct stack){ stack.frames + first, stack.cnt - first };
		}
	}
	return stack_copy(best);
}

static enum stack_choice choose_culprit(const struct piece_set *pieces, const struct frame **out)
{
	uint64_t least_ns = pieces_topic_ns(pieces, TOPIC_RUNNING) / 100 * STANDS_OUT_PERCENT;
	uint64_t own_ns, awaited_ns;
	const struct frame *awaiter = find_awaiter(pieces, &awaited_ns);

	*out = pieces_top_frame(pieces, TOPIC_CULPRIT, &own_ns);
	if (awaited_ns > MAX(own_ns, least_ns)) {
		*out = awaiter;
		return WITHOUT_APP;
	}
	if (*out && own_ns >= least_ns)
		return BLAMING_FRAME;
	*out = *out ? find_enclosing(pieces) : NULL;
	if (*out)
		return THROUGH_FRAME;
	*out = pieces_top_frame(pieces, TOPIC_PACKAGE_FRAME, &own_ns);
	if (own_ns < least_ns)
		*out = NULL;
	return *out ? BLAMING_FRAME : ANY_STACK;
}

void pieces_blame(const struct piece_set *pieces, struct blame *blame)
{
	enum stack_choice choice = choose_culprit(pieces, &blame->culprit);
	struct piece_set everything = of_any_cause(pieces);

	blame->stack =
		commonest_stack(pieces, choice, choice == WITHOUT_APP ? NULL : blame->culprit);

	/* A chain's vote names a frame of the application, or none. */
	const struct frame *inner = frame_is_app(blame->culprit) ? blame->culprit : NULL;
	bool is_appless = choice == WITHOUT_APP || !inner;

	if (choice == THROUGH_FRAME)
		inner = pieces_top_frame(pieces, TOPIC_CULPRIT, NULL);

	const struct tally_entry *chain = commonest_chain(pieces, inner, is_appless, blame->stack);

	if (!chain && inner)
		chain = commonest_chain(&everything, inner, is_appless, blame->stack);
	if (!chain)
		return;
	blame->async_stack = stack_copy(frames_of(chain, CHAIN_HEAD_CNT));
	if (choice == WITHOUT_APP)
		blame->culprit = ((const struct vote *)chain->key)->frames[0];
}
