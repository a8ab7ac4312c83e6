#include "userspace/analysis/stalls/blame.h"

#include "core/clock.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/stalls/culprit.h"

/* A package, library, builtin or operation needs this share of the cause's time to be named. */
#define NOTABLE_PERCENT 25
/* The time was not "mostly" in a function that had less of it. */
#define BUSIEST_PERCENT 20
/* A line belongs to an endless loop if it had this much of its function's time. */
#define LOOPING_LINE_PERCENT 2

static enum cause final_cause(const struct stall_traits *traits, enum cause cause,
			      unsigned int circumstances)
{
	if (traits->near_heap_limit && (circumstances & FOR_MEMORY) && !cause_is_environment(cause))
		return CAUSE_GC;
	/* Between short callbacks lies the native code that dispatches them. */
	if ((circumstances & IN_SHORT_JOB) && traits->short_jobs != CAUSE_CPU_HOG &&
	    (cause == CAUSE_CPU_HOG || cause == CAUSE_UNKNOWN))
		return traits->short_jobs;
	return cause == CAUSE_CPU_HOG && traits->endless ? CAUSE_INFINITE_LOOP : cause;
}

void pieces_shares(const struct piece_set *pieces, uint64_t share_ns[CAUSE_CNT])
{
	memset(share_ns, 0, CAUSE_CNT * sizeof(share_ns[0]));
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		for (unsigned int set = 0; set < CIRCUMSTANCE_SET_CNT; set++)
			share_ns[final_cause(&pieces->traits, cause, set)] +=
				pieces->account->ns[cause][set];
}

const struct vote *pieces_vote(const struct piece_set *pieces, const struct tally_entry *entry,
			       uint32_t topic)
{
	const struct vote *vote = (const void *)entry->key;

	if (vote->topic != topic ||
	    (pieces->cause != CAUSE_CNT &&
	     final_cause(&pieces->traits, vote->cause, vote->circumstances) != pieces->cause))
		return NULL;
	return vote;
}

uint64_t pieces_topic_ns(const struct piece_set *pieces, enum topic topic)
{
	uint64_t ns = 0;

	tally_for_each(entry, &pieces->account->votes)
		if (pieces_vote(pieces, entry, topic))
			ns += entry->weight;
	return ns;
}

enum grain {
	BY_FUNCTION,
	BY_LINE,
	BY_COLUMN
};

struct code_place {
	const char *name, *url;
	struct position defined_at, at;
};

static struct code_place place_of(const struct frame *frame, enum grain grain)
{
	return (struct code_place){ frame->name,
				    frame->url,
				    frame->defined_at,
				    { grain >= BY_LINE ? frame->at.line : 0,
				      grain >= BY_COLUMN ? frame->at.column : 0 } };
}

static bool is_at(const struct frame *frame, enum grain grain, const void *place)
{
	struct code_place own = place_of(frame, grain);

	return memcmp(&own, place, sizeof(own)) == 0;
}

/* Sums a topic's frames by place; beyond BY_FUNCTION, only those `within` a coarser place. */
static void count_places(const struct piece_set *pieces, enum topic topic, enum grain grain,
			 const struct code_place *within, struct weight_tally *out)
{
	tally_for_each(entry, &pieces->account->votes) {
		const struct vote *vote = pieces_vote(pieces, entry, topic);

		if (!vote || (within && !is_at(vote->frames[0], grain - 1, within)))
			continue;

		struct code_place place = place_of(vote->frames[0], grain);

		/* A frame with no line votes for its function, but never against a line. */
		tally_add(out, &place, sizeof(place),
			  grain == BY_LINE && !place.at.line ? 0 : entry->weight, SIZE_MAX);
	}
}

/* Narrows a function down to its most voted line and column. */
static const struct frame *frame_in(const struct piece_set *pieces, enum topic topic,
				    const struct tally_entry *function)
{
	struct code_place place;

	memcpy(&place, function->key, sizeof(place));
	for (enum grain grain = BY_LINE; grain <= BY_COLUMN; grain++) {
		struct weight_tally places = { 0 };

		count_places(pieces, topic, grain, &place, &places);
		memcpy(&place, tally_heaviest(&places)->key, sizeof(place));
		tally_clear(&places);
	}
	tally_for_each(entry, &pieces->account->votes) {
		const struct vote *vote = pieces_vote(pieces, entry, topic);

		if (vote && is_at(vote->frames[0], BY_COLUMN, &place))
			return vote->frames[0];
	}
	return NULL;
}

const struct frame *pieces_top_frame(const struct piece_set *pieces, enum topic topic,
				     uint64_t *function_ns)
{
	struct weight_tally functions = { 0 };

	count_places(pieces, topic, BY_FUNCTION, NULL, &functions);

	const struct tally_entry *function = tally_heaviest(&functions);
	const struct frame *frame = function ? frame_in(pieces, topic, function) : NULL;

	if (function_ns)
		*function_ns = function ? function->weight : 0;
	tally_clear(&functions);
	return frame;
}

/* Whether the culprit was called back by a builtin of this name, as a comparator is by sort. */
static bool is_called_back_by(const struct blame *blame, const char *builtin)
{
	bool is_caller = false;

	for (size_t i = 0; i < blame->stack.cnt; i++) {
		const struct frame *frame = blame->stack.frames[i];

		if (is_caller && frame->origin == ORIGIN_BUILTIN &&
		    text_equals(frame->name, builtin))
			return true;
		is_caller |= frame == blame->culprit;
	}
	return false;
}

/* The time that a text needs in order to be named. `voted_ns` is that of all texts of its key. */
static uint64_t notable_ns(const struct piece_set *pieces, const struct blame *blame,
			   enum evidence_text key, const char *text, uint64_t voted_ns)
{
	uint64_t cause_ns = blame->share_ns[pieces->cause];
	uint64_t least_ns = cause_ns * NOTABLE_PERCENT / 100;
	bool computes = pieces->cause == CAUSE_CPU_HOG || pieces->cause == CAUSE_INFINITE_LOOP;

	/* Neither may take the blame for the application's own code, such as its callbacks. */
	if (key == EVIDENCE_PACKAGE || (key == EVIDENCE_BUILTIN && is_called_back_by(blame, text)))
		return MAX(least_ns, saturating_sub(cause_ns, voted_ns));
	if (key == EVIDENCE_LIBRARY || key == EVIDENCE_BUILTIN ||
	    (key == EVIDENCE_OPERATION && computes))
		return least_ns;
	return 0;
}

static void pick_text(const struct piece_set *pieces, enum evidence_text key, struct blame *blame)
{
	struct weight_tally texts = { 0 };
	uint64_t voted_ns = 0;

	tally_for_each(entry, &pieces->account->votes) {
		const struct vote *vote = pieces_vote(pieces, entry, TOPIC_TEXT + key);

		if (!vote)
			continue;
		tally_add(&texts, &vote->term, entry->key_sz - offsetof(struct vote, term),
			  entry->weight, SIZE_MAX);
		voted_ns += entry->weight;
	}

	const struct tally_entry *heaviest = tally_heaviest(&texts);
	/* The key is the end of a vote: its term, and then its text. */
	const uint16_t *term = heaviest ? (const void *)heaviest->key : NULL;

	if (term && heaviest->weight >=
			    notable_ns(pieces, blame, key, (const char *)(term + 1), voted_ns)) {
		blame_set_text(blame, key, (const char *)(term + 1));
		blame->evidence.terms[key] = *term;
	}
	tally_clear(&texts);
}

static int compare_lines(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void list_looping_lines(const struct piece_set *pieces, struct blame *blame)
{
	struct code_place function = place_of(blame->culprit, BY_FUNCTION);
	struct weight_tally lines = { 0 };
	size_t cnt = 0;

	count_places(pieces,
		     blame->culprit->origin == ORIGIN_APP ? TOPIC_CULPRIT : TOPIC_PACKAGE_FRAME,
		     BY_LINE, &function, &lines);
	tally_sort(&lines);
	tally_for_each(line, &lines)
		if (cnt < EVIDENCE_LIST_MAX &&
		    line->weight * 100 > blame->share_ns[pieces->cause] * LOOPING_LINE_PERCENT)
			blame->evidence.lines[cnt++] =
				((const struct code_place *)line->key)->at.line;
	qsort(blame->evidence.lines, cnt, sizeof(uint32_t), compare_lines);
	tally_clear(&lines);
}

static void list_busiest_callbacks(const struct piece_set *pieces, struct blame *blame)
{
	struct weight_tally callbacks = { 0 };
	size_t cnt = 0;

	count_places(pieces, TOPIC_CALLBACK, BY_FUNCTION, NULL, &callbacks);
	tally_sort(&callbacks);
	tally_for_each(callback, &callbacks)
		if (cnt < EVIDENCE_LIST_MAX)
			blame->evidence.callbacks[cnt++] =
				frame_in(pieces, TOPIC_CALLBACK, callback);
	tally_clear(&callbacks);
}

/* A function that is named beside a package must be one of that package; NULL if none is. */
static const struct frame *busiest_function(const struct piece_set *pieces, const char *package)
{
	uint64_t least_ns = pieces_topic_ns(pieces, TOPIC_RUNNING) / 100 * BUSIEST_PERCENT, ns;
	const struct frame *found = pieces_top_frame(pieces, TOPIC_RUNNING, &ns);
	struct weight_tally functions = { 0 };

	/* Evaluated code, such as a compiled schema, belongs to the package that calls it. */
	if (!package || !found || text_equals(found->package, package) ||
	    (found->origin == ORIGIN_PACKAGE && !found->url))
		return ns >= least_ns ? found : NULL;
	found = NULL;
	count_places(pieces, TOPIC_PACKAGE_FRAME, BY_FUNCTION, NULL, &functions);
	tally_sort(&functions);
	tally_for_each(function, &functions) {
		if (found || function->weight < least_ns)
			break;

		const struct frame *frame = frame_in(pieces, TOPIC_PACKAGE_FRAME, function);

		if (frame && text_equals(frame->package, package))
			found = frame;
	}
	tally_clear(&functions);
	return found;
}

/* How many functions ran, if none of them stands out; else 0. */
static uint64_t count_flat_functions(const struct piece_set *pieces)
{
	struct weight_tally functions = { 0 };
	uint64_t cnt = 0;

	count_places(pieces, TOPIC_RUNNING, BY_FUNCTION, NULL, &functions);
	if (functions.entries &&
	    percent_of(tally_heaviest(&functions)->weight, pieces_topic_ns(pieces, TOPIC_RUNNING)) <
		    STANDS_OUT_PERCENT)
		cnt = functions.cnt;
	tally_clear(&functions);
	return cnt;
}

static const struct frame *function_in_evidence(const struct piece_set *pieces,
						const struct blame *blame)
{
	switch (pieces->cause) {
	case CAUSE_CPU_HOG:
	case CAUSE_INFINITE_LOOP:
		return busiest_function(pieces, blame->evidence.texts[EVIDENCE_PACKAGE]);
	case CAUSE_MICROTASKS:
		return pieces_top_frame(pieces, TOPIC_CALLBACK, NULL);
	case CAUSE_EXCEPTIONS:
		return blame_is_async(blame) ? pieces_top_frame(pieces, TOPIC_PACKAGE_FRAME, NULL)
					     : blame->culprit;
	default:
		return NULL;
	}
}

void pieces_evidence(const struct piece_set *pieces, struct blame *blame)
{
	for (enum evidence_text key = 0; key < EVIDENCE_TEXT_CNT; key++)
		if ((key != EVIDENCE_GC_KIND || pieces->cause == CAUSE_GC) &&
		    (key != EVIDENCE_SEEN || pieces->cause == CAUSE_UNKNOWN))
			pick_text(pieces, key, blame);

	const struct frame *function = function_in_evidence(pieces, blame);

	if (function && function->origin != ORIGIN_UNKNOWN)
		blame_set_text(blame, EVIDENCE_FUNCTION, function->name);
	if (!function && (pieces->cause == CAUSE_CPU_HOG || pieces->cause == CAUSE_INFINITE_LOOP))
		blame->evidence.numbers[EVIDENCE_FLAT_FUNCTIONS] = count_flat_functions(pieces);
	if (pieces->cause == CAUSE_INFINITE_LOOP && blame->culprit)
		list_looping_lines(pieces, blame);
	if (pieces->cause == CAUSE_OVERLOAD)
		list_busiest_callbacks(pieces, blame);
}

/* The package that calls the application's busiest function back is not what is slow. */
static void spare_calling_package(const struct piece_set *pieces, struct blame *blame)
{
	struct piece_set own = { pieces->account, pieces->traits, blame->cause };
	const char *named = blame->evidence.texts[EVIDENCE_FUNCTION];

	if (!named || blame->evidence.texts[EVIDENCE_PACKAGE] ||
	    !blame->evidence.texts[EVIDENCE_CALLED_PACKAGE])
		return;

	const struct frame *busiest = pieces_top_frame(&own, TOPIC_RUNNING, NULL);

	if (!busiest || busiest->origin != ORIGIN_APP || !text_equals(busiest->name, named))
		return;

	const struct advice_row *row = advice_for(blame);

	if (row && row->called)
		return;
	blame_set_text(blame, EVIDENCE_CALLED_PACKAGE, NULL);
	blame_set_text(blame, EVIDENCE_CALLED_FUNCTION, NULL);
}

void pieces_clues(const struct piece_set *pieces, struct blame *blame)
{
	ARRAY_OF(struct weighed_stack) stacks = { 0 };
	uint64_t total_ns = 0;

	for (enum cause cause = 0; !cause_is_environment(cause); cause++)
		if (pieces->cause == CAUSE_CNT || pieces->cause == cause)
			total_ns += blame->share_ns[cause];
	tally_for_each(entry, &pieces->account->stacks) {
		const struct vote *vote = pieces_vote(pieces, entry, TOPIC_STACK);
		size_t cnt = (entry->key_sz - sizeof(*vote)) / sizeof(void *) - 1;

		if (vote && !cause_is_environment(vote->cause))
			*array_push(&stacks) =
				(struct weighed_stack){ { vote->frames + 1, cnt }, entry->weight };
	}
	advice_weigh(stacks.items, stacks.cnt, total_ns, blame);
	spare_calling_package(pieces, blame);
	array_free(&stacks);
}
