#include "userspace/analysis/stalls/verdict.h"

#include "core/clock.h"

/* A package, library, builtin or chore is named only if it had this much of the cause's time. */
#define NOTABLE_PERCENT 25
/* A line belongs to an endless loop if it had this much of its function's time. */
#define LOOPING_LINE_PERCENT 2

static enum cause cause_as_read(const struct reading *reading, enum cause cause,
				unsigned int circumstances)
{
	if (reading->near_heap_limit && (circumstances & IN_GC) && !cause_is_environment(cause))
		return CAUSE_GC;
	/* Between short callbacks lies the native code that dispatches them. */
	if ((circumstances & IN_SHORT_JOB) && reading->short_jobs != CAUSE_CPU_HOG &&
	    (cause == CAUSE_CPU_HOG || cause == CAUSE_UNKNOWN))
		return reading->short_jobs;
	return cause == CAUSE_CPU_HOG && reading->endless ? CAUSE_INFINITE_LOOP : cause;
}

void ballot_shares(const struct ballot *ballot, uint64_t share_ns[CAUSE_CNT])
{
	memset(share_ns, 0, CAUSE_CNT * sizeof(share_ns[0]));
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		for (unsigned int set = 0; set < CIRCUMSTANCE_SET_CNT; set++)
			share_ns[cause_as_read(&ballot->reading, cause, set)] +=
				ballot->account->ns[cause][set];
}

/* The entry's vote, if it counts in this ballot. */
static const struct vote *vote_of(const struct ballot *ballot, const struct tally_entry *entry,
				  uint32_t topic)
{
	const struct vote *vote = (const void *)entry->key;

	if (vote->topic != topic ||
	    (ballot->cause != CAUSE_CNT &&
	     cause_as_read(&ballot->reading, vote->cause, vote->circumstances) != ballot->cause))
		return NULL;
	return vote;
}

enum grain {
	BY_FUNCTION,
	BY_LINE,
	BY_COLUMN
};

struct place {
	const char *name, *url;
	struct position defined_at, at;
};

static struct place place_of(const struct frame *frame, enum grain grain)
{
	return (struct place){ frame->name,
			       frame->url,
			       frame->defined_at,
			       { grain >= BY_LINE ? frame->at.line : 0,
				 grain >= BY_COLUMN ? frame->at.column : 0 } };
}

static bool is_at(const struct frame *frame, enum grain grain, const void *place)
{
	struct place own = place_of(frame, grain);

	return memcmp(&own, place, sizeof(own)) == 0;
}

/* Sums a topic's frames by place; beyond BY_FUNCTION, only those `within` a coarser place. */
static void count_places(const struct ballot *ballot, enum topic topic, enum grain grain,
			 const struct place *within, struct tally *out)
{
	tally_for_each(entry, &ballot->account->votes) {
		const struct vote *vote = vote_of(ballot, entry, topic);

		if (!vote || (within && !is_at(vote->frames[0], grain - 1, within)))
			continue;

		struct place place = place_of(vote->frames[0], grain);

		/* A frame with no line votes for its function, but never against a line. */
		tally_add(out, &place, sizeof(place),
			  grain == BY_LINE && !place.at.line ? 0 : entry->weight, SIZE_MAX);
	}
}

/* Narrows a function down to its most voted line and column. */
static const struct frame *frame_in(const struct ballot *ballot, enum topic topic,
				    const struct tally_entry *function)
{
	struct place place;

	memcpy(&place, function->key, sizeof(place));
	for (enum grain grain = BY_LINE; grain <= BY_COLUMN; grain++) {
		struct tally places = { 0 };

		count_places(ballot, topic, grain, &place, &places);
		memcpy(&place, tally_heaviest(&places)->key, sizeof(place));
		tally_clear(&places);
	}
	tally_for_each(entry, &ballot->account->votes) {
		const struct vote *vote = vote_of(ballot, entry, topic);

		if (vote && is_at(vote->frames[0], BY_COLUMN, &place))
			return vote->frames[0];
	}
	return NULL;
}

const struct frame *ballot_frame(const struct ballot *ballot, enum topic topic,
				 uint64_t *function_ns)
{
	struct tally functions = { 0 };

	count_places(ballot, topic, BY_FUNCTION, NULL, &functions);

	const struct tally_entry *function = tally_heaviest(&functions);
	const struct frame *frame = function ? frame_in(ballot, topic, function) : NULL;

	if (function_ns)
		*function_ns = function ? function->weight : 0;
	tally_clear(&functions);
	return frame;
}

static struct stack commonest_stack(const struct ballot *ballot, const struct frame *culprit)
{
	struct stack stack = { &culprit, culprit ? 1 : 0 };
	uint64_t most_ns = 0;

	tally_for_each(entry, &ballot->account->stacks) {
		const struct vote *vote = vote_of(ballot, entry, TOPIC_STACK);

		if (!vote || (culprit && vote->frames[0] != culprit) || entry->weight <= most_ns)
			continue;
		most_ns = entry->weight;
		stack = (struct stack){ vote->frames + 1,
					(entry->key_sz - sizeof(*vote)) / sizeof(void *) - 1 };
	}
	return stack_copy(stack);
}

void ballot_blame(const struct ballot *ballot, struct verdict *verdict)
{
	verdict->culprit = ballot_frame(ballot, TOPIC_CULPRIT, NULL);
	if (!verdict->culprit)
		verdict->culprit = ballot_frame(ballot, TOPIC_PACKAGE_FRAME, NULL);
	verdict->stack = commonest_stack(ballot, verdict->culprit);
}

/* Whether the culprit was called back by a builtin of this name, as a comparator is by sort. */
static bool is_called_back_by(const struct verdict *verdict, const char *builtin)
{
	bool is_caller = false;

	for (size_t i = 0; i < verdict->stack.cnt; i++) {
		const struct frame *frame = verdict->stack.frames[i];

		if (is_caller && frame->origin == ORIGIN_BUILTIN &&
		    text_equals(frame->name, builtin))
			return true;
		is_caller |= frame == verdict->culprit;
	}
	return false;
}

/* The time that a text needs in order to be named. `voted_ns` is that of all texts of its key. */
static uint64_t notable_ns(const struct ballot *ballot, const struct verdict *verdict,
			   enum evidence_text key, const char *text, uint64_t voted_ns)
{
	uint64_t cause_ns = verdict->share_ns[ballot->cause];
	uint64_t least_ns = cause_ns * NOTABLE_PERCENT / 100;
	bool computes = ballot->cause == CAUSE_CPU_HOG || ballot->cause == CAUSE_INFINITE_LOOP;

	/* Neither may take the blame for the application's own code, such as its callbacks. */
	if (key == EVIDENCE_PACKAGE ||
	    (key == EVIDENCE_BUILTIN && is_called_back_by(verdict, text)))
		return MAX(least_ns, saturating_sub(cause_ns, voted_ns));
	if (key == EVIDENCE_LIBRARY || key == EVIDENCE_BUILTIN ||
	    (key == EVIDENCE_OPERATION && computes))
		return least_ns;
	return 0;
}

static void elect_text(const struct ballot *ballot, enum evidence_text key, struct verdict *verdict)
{
	struct tally texts = { 0 };
	uint64_t voted_ns = 0;

	tally_for_each(entry, &ballot->account->votes) {
		const struct vote *vote = vote_of(ballot, entry, TOPIC_TEXT + key);

		if (!vote)
			continue;
		tally_add(&texts, vote->frames, entry->key_sz - sizeof(*vote), entry->weight,
			  SIZE_MAX);
		voted_ns += entry->weight;
	}

	const struct tally_entry *text = tally_heaviest(&texts);

	if (text &&
	    text->weight >= notable_ns(ballot, verdict, key, (const char *)text->key, voted_ns))
		verdict_set_text(verdict, key, (const char *)text->key);
	tally_clear(&texts);
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void list_looping_lines(const struct ballot *ballot, struct verdict *verdict)
{
	struct place function = place_of(verdict->culprit, BY_FUNCTION);
	struct tally lines = { 0 };
	size_t cnt = 0;

	count_places(ballot,
		     verdict->culprit->origin == ORIGIN_APP ? TOPIC_CULPRIT : TOPIC_PACKAGE_FRAME,
		     BY_LINE, &function, &lines);
	tally_sort(&lines);
	tally_for_each(line, &lines)
		if (cnt < EVIDENCE_LIST_MAX &&
		    line->weight * 100 > verdict->share_ns[ballot->cause] * LOOPING_LINE_PERCENT)
			verdict->evidence.lines[cnt++] = ((const struct place *)line->key)->at.line;
	qsort(verdict->evidence.lines, cnt, sizeof(uint32_t), compare_lines);
	tally_clear(&lines);
}

static void list_busiest_callbacks(const struct ballot *ballot, struct verdict *verdict)
{
	struct tally callbacks = { 0 };
	size_t cnt = 0;

	count_places(ballot, TOPIC_CALLBACK, BY_FUNCTION, NULL, &callbacks);
	tally_sort(&callbacks);
	tally_for_each(callback, &callbacks)
		if (cnt < EVIDENCE_LIST_MAX)
			verdict->evidence.callbacks[cnt++] =
				frame_in(ballot, TOPIC_CALLBACK, callback);
	tally_clear(&callbacks);
}

/* A function that is named beside a package must be one of that package; NULL if none ran. */
static const struct frame *busiest_function(const struct ballot *ballot, const char *package)
{
	const struct frame *found = ballot_frame(ballot, TOPIC_RUNNING, NULL);
	struct tally functions = { 0 };

	/* Evaluated code, such as a compiled schema, counts as that of the package that calls it.
	 */
	if (!package || !found || text_equals(found->package, package) ||
	    (found->origin == ORIGIN_PACKAGE && !found->url))
		return found;
	found = NULL;
	count_places(ballot, TOPIC_PACKAGE_FRAME, BY_FUNCTION, NULL, &functions);
	tally_sort(&functions);
	tally_for_each(function, &functions) {
		const struct frame *frame =
			found ?: frame_in(ballot, TOPIC_PACKAGE_FRAME, function);

		if (frame && text_equals(frame->package, package))
			found = frame;
	}
	tally_clear(&functions);
	return found;
}

static const struct frame *function_in_evidence(const struct ballot *ballot,
						const struct verdict *verdict)
{
	switch (ballot->cause) {
	case CAUSE_CPU_HOG:
	case CAUSE_INFINITE_LOOP:
		return busiest_function(ballot, verdict->evidence.texts[EVIDENCE_PACKAGE]);
	case CAUSE_MICROTASKS:
		return ballot_frame(ballot, TOPIC_CALLBACK, NULL);
	case CAUSE_EXCEPTIONS:
		return verdict->culprit;
	default:
		return NULL;
	}
}

void ballot_evidence(const struct ballot *ballot, struct verdict *verdict)
{
	for (enum evidence_text key = 0; key < EVIDENCE_TEXT_CNT; key++)
		if ((key != EVIDENCE_GC_KIND || ballot->cause == CAUSE_GC) &&
		    (key != EVIDENCE_SEEN || ballot->cause == CAUSE_UNKNOWN))
			elect_text(ballot, key, verdict);

	const struct frame *function = function_in_evidence(ballot, verdict);

	if (function && function->origin != ORIGIN_UNKNOWN)
		verdict_set_text(verdict, EVIDENCE_FUNCTION, function->name);
	if (ballot->cause == CAUSE_INFINITE_LOOP && verdict->culprit)
		list_looping_lines(ballot, verdict);
	if (ballot->cause == CAUSE_OVERLOAD)
		list_busiest_callbacks(ballot, verdict);
}
