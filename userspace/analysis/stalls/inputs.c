/*
 * A summary merges equal samples into the first of them. So nothing here depends on a count of
 * samples, nor on any order but that in which lengths first appear.
 */
#include "userspace/analysis/stalls/inputs.h"

#include <math.h>

#include "userspace/analysis/stalls/culprit.h"

#define TALLY_BUDGET_SZ (256 * KIB)
/* Of the culprit's time. A turn's first samples, before it is known to be long, have no sizes. */
#define MEASURED_PERCENT_MIN 40
/* A few hundred elements explain no stall. Only JSON and regexes are worth knowing as small. */
#define NOTABLE_LENGTH 1000
/* Lengths that were seen for less of the time, at either end, may be another call's. */
#define OUTLIER_PERCENT 2
/* Lengths that differ by less are given as one. */
#define SAME_LENGTH_PERCENT 5
#define TREND_STEPS_MIN 4
#define TREND_PERCENT 90

/* Time goes by the length to this power. Caches alone bend linear work to about 1.2. */
#define SUPERLINEAR_POWER 1.4
#define LINEAR_POWER_MIN 0.6
/* Of the logarithms of the times: about what a factor of two between three stalls gives. */
#define SPREAD_MIN 0.25

/* It has no padding. */
struct input_key {
	const struct frame *site;
	uint32_t length;
	uint16_t cause;
	uint8_t of, unit; /* terms; none in the entry that has all of the site's time */
};

static const enum term use_terms[] = {
	[INPUT_JSON_PARSE] = TERM_JSON_PARSE, [INPUT_JSON_STRINGIFY] = TERM_JSON_STRINGIFY,
	[INPUT_MATCH] = TERM_MATCH,	      [INPUT_SORT] = TERM_SORT,
	[INPUT_SEARCH] = TERM_SEARCH,	      [INPUT_SHIFT] = TERM_SHIFT,
	[INPUT_CONCAT] = TERM_CONCAT,
};

static const enum term unit_terms[] = {
	[SIZE_CHARACTERS] = TERM_CHARACTERS,
	[SIZE_ELEMENTS] = TERM_ELEMENTS,
	[SIZE_BYTES] = TERM_BYTES,
	[SIZE_ENTRIES] = TERM_ENTRIES,
};

static void add_size(struct weight_tally *inputs, struct input_key key, enum term of,
		     struct value_size size, uint64_t ns)
{
	key.of = of;
	key.unit = unit_terms[size.unit];
	key.length = size.length;
	if (key.of && key.unit && key.length)
		tally_add(inputs, &key, sizeof(key), ns, TALLY_BUDGET_SZ);
}

void inputs_add(struct weight_tally *inputs, const struct time_piece *piece,
		const struct activity *activity, uint64_t ns)
{
	const struct input *input = &activity->input;
	struct input_key key = { piece->culprit ?: piece->package_frame, .cause = piece->cause };

	if (piece->part != PART_JS && piece->part != PART_NATIVE && piece->part != PART_KERNEL)
		return;
	tally_add(inputs, &key, sizeof(key), ns, TALLY_BUDGET_SZ);
	add_size(inputs, key, use_terms[input->use], input->size, ns);
	if (input->argument.unit && key.site == stack_caller(activity->stack))
		add_size(inputs, key, TERM_ARGUMENT, input->argument, ns);
}

/* Where a collection leads, the input is that of the work which allocates. */
static struct site working_site(const struct blame *blame)
{
	if (blame->cause == CAUSE_GC)
		return blame->held_up;
	return (struct site){ blame->cause == CAUSE_INFINITE_LOOP ? CAUSE_CPU_HOG : blame->cause,
			      blame->culprit };
}

static bool is_blamed(const struct input_key *key, const struct blame *blame)
{
	struct site site = working_site(blame);

	if (key->cause != site.cause)
		return false;
	/* An awaiting function has no arguments on the stack, but the work that it awaits has. */
	if (blame_is_async(blame))
		return key->of != TERM_ARGUMENT && (!key->site || key->site->origin != ORIGIN_APP);
	if (!key->site || !site.frame)
		return key->site == site.frame;
	return frame_same_function(key->site, site.frame) &&
	       (key->site->at.line == site.frame->at.line ||
		cause_has(site.cause, MOVES_BETWEEN_LINES));
}

/* A sort may be under way while its comparator parses, or a regex while JSON's reviver runs. */
static bool explains(const struct input_key *key, const struct blame *blame)
{
	if (key->cause == CAUSE_JSON)
		return key->of == blame->evidence.terms[EVIDENCE_OPERATION];
	return key->cause != CAUSE_REGEX || key->of == TERM_MATCH;
}

struct seen_length {
	uint32_t length;
	uint64_t ns;
};

/* The lengths of one kind of input, in the order in which they first appeared. */
struct series {
	enum term of, unit;
	ARRAY_OF(struct seen_length) lengths;
	uint64_t ns;
};

static struct series series_of(const struct weight_tally *inputs, const struct blame *blame,
			       enum term of, enum term unit)
{
	struct series series = { .of = of, .unit = unit };

	tally_for_each(entry, inputs) {
		const struct input_key *key = (const void *)entry->key;

		if (key->of != of || key->unit != unit || !is_blamed(key, blame))
			continue;
		*array_push(&series.lengths) = (struct seen_length){ key->length, entry->weight };
		series.ns += entry->weight;
	}
	return series;
}

static enum term trend_of(const struct series *series)
{
	const struct seen_length *seen = series->lengths.items;
	size_t rise_cnt = 0, fall_cnt = 0;

	for (size_t i = 1; i < series->lengths.cnt; i++) {
		rise_cnt += seen[i].length > seen[i - 1].length;
		fall_cnt += seen[i].length < seen[i - 1].length;
	}

	size_t most_cnt = MAX(rise_cnt, fall_cnt);

	if (most_cnt < TREND_STEPS_MIN || most_cnt * 100 < (rise_cnt + fall_cnt) * TREND_PERCENT)
		return TERM_VARYING;
	return rise_cnt > fall_cnt ? TERM_GROWING : TERM_SHRINKING;
}

static int shorter_first(const void *left, const void *right)
{
	const struct seen_length *a = left, *b = right;

	return COMPARE(a->length, b->length);
}

/* By time. The series must be sorted. */
static uint32_t length_at(const struct series *series, unsigned int percent)
{
	uint64_t ns = 0;
	size_t i = 0;

	while (i + 1 < series->lengths.cnt &&
	       (ns += series->lengths.items[i].ns) < series->ns / 100 * percent)
		i++;
	return series->lengths.items[i].length;
}

static bool is_notable(enum term of, uint32_t length)
{
	return length >= (of == TERM_JSON_PARSE || of == TERM_MATCH ? 1 : NOTABLE_LENGTH);
}

static void put_range(struct blame *blame, uint64_t least, uint64_t most, enum term trend)
{
	if ((most - least) * 100 <= most * SAME_LENGTH_PERCENT)
		return;
	blame->evidence.numbers[EVIDENCE_INPUT_LEAST] = least;
	blame->evidence.numbers[EVIDENCE_INPUT_MOST] = most;
	blame_set_term(blame, EVIDENCE_INPUT_TREND, trend);
}

static bool put_series(struct blame *blame, struct series *series)
{
	enum term trend = trend_of(series);

	array_sort(&series->lengths, shorter_first);

	uint64_t least = length_at(series, OUTLIER_PERCENT);
	uint64_t most = length_at(series, 100 - OUTLIER_PERCENT);

	if (!is_notable(series->of, length_at(series, 50)))
		return false;
	blame_set_term(blame, EVIDENCE_INPUT_OF, series->of);
	blame_set_term(blame, EVIDENCE_INPUT_UNIT, series->unit);
	blame->evidence.numbers[EVIDENCE_INPUT_LENGTH] = length_at(series, 50);
	put_range(blame, least, most, trend);
	return true;
}

/* The kind of input that has most of the time, among builtins' or among arguments. */
static struct series heaviest_series(const struct weight_tally *inputs, const struct blame *blame,
				     bool of_argument)
{
	struct weight_tally kinds = { 0 };
	struct series series = { 0 };

	tally_for_each(entry, inputs) {
		const struct input_key *key = (const void *)entry->key;

		if (key->of && is_blamed(key, blame) && (key->of == TERM_ARGUMENT) == of_argument &&
		    explains(key, blame))
			tally_add(&kinds, (uint8_t[]){ key->of, key->unit }, 2, entry->weight,
				  SIZE_MAX);
	}

	const struct tally_entry *kind = tally_heaviest(&kinds);

	if (kind)
		series = series_of(inputs, blame, kind->key[0], kind->key[1]);
	tally_clear(&kinds);
	return series;
}

void inputs_evidence(const struct weight_tally *inputs, struct blame *blame)
{
	struct series all = series_of(inputs, blame, TERM_NONE, TERM_NONE);
	bool is_done = false;

	for (int of_argument = false; !is_done && of_argument <= true; of_argument++) {
		struct series series = heaviest_series(inputs, blame, of_argument);

		is_done = series.ns && series.ns >= all.ns / 100 * MEASURED_PERCENT_MIN &&
			  put_series(blame, &series);
		array_free(&series.lengths);
	}
	blame->evidence.input_ns = is_done ? all.ns : 0;
	array_free(&all.lengths);
}

void inputs_widen(struct blame *into, const struct blame *from)
{
	const struct evidence *more = &from->evidence;
	const uint8_t *terms = into->evidence.terms;
	uint64_t *numbers = into->evidence.numbers;
	enum term trend = terms[EVIDENCE_INPUT_TREND];

	if (!terms[EVIDENCE_INPUT_OF] ||
	    terms[EVIDENCE_INPUT_OF] != more->terms[EVIDENCE_INPUT_OF] ||
	    terms[EVIDENCE_INPUT_UNIT] != more->terms[EVIDENCE_INPUT_UNIT] ||
	    (trend && trend != TERM_VARYING))
		return;

	uint64_t length = numbers[EVIDENCE_INPUT_LENGTH],
		 other = more->numbers[EVIDENCE_INPUT_LENGTH];
	uint64_t least = MIN(numbers[EVIDENCE_INPUT_LEAST] ?: length,
			     more->numbers[EVIDENCE_INPUT_LEAST] ?: other);
	uint64_t most = MAX(numbers[EVIDENCE_INPUT_MOST] ?: length,
			    more->numbers[EVIDENCE_INPUT_MOST] ?: other);

	put_range(into, least, most, TERM_VARYING);
}

struct evidence input_evidence(const struct input *input)
{
	bool of_builtin = input->use && is_notable(use_terms[input->use], input->size.length);
	enum term of = of_builtin ? use_terms[input->use] : TERM_ARGUMENT;
	struct value_size size = of_builtin ? input->size : input->argument;

	if (!is_notable(of, size.length))
		return (struct evidence){ 0 };
	return (struct evidence){
		.terms = { [EVIDENCE_INPUT_OF] = of,
			   [EVIDENCE_INPUT_UNIT] = unit_terms[size.unit] },
		.numbers[EVIDENCE_INPUT_LENGTH] = size.length,
	};
}

struct growth_fit growth_of_stall(const struct stall *stall)
{
	const struct evidence *evidence = &stall->blame.evidence;
	uint64_t length = evidence->numbers[EVIDENCE_INPUT_LENGTH];

	/* Its time must be whole, and must be that of one length. */
	if (!evidence->input_ns || evidence->terms[EVIDENCE_INPUT_TREND] == TERM_VARYING ||
	    stall->ongoing || stall->started_before_attach || stall->ended_by_exit ||
	    stall->lost_events)
		return (struct growth_fit){ 0 };

	double x = log((double)length), y = log((double)evidence->input_ns);

	return (struct growth_fit){
		.input_of = evidence->terms[EVIDENCE_INPUT_OF],
		.unit = evidence->terms[EVIDENCE_INPUT_UNIT],
		.length_cnt = 1,
		.lengths = { length },
		.cnt = 1,
		.x = x,
		.y = y,
		.xx = x * x,
		.xy = x * y,
		.yy = y * y,
	};
}

static void note_length(struct growth_fit *fit, uint64_t length)
{
	for (size_t i = 0; i < fit->length_cnt; i++)
		if (fit->lengths[i] == length)
			return;
	if (fit->length_cnt < ARRAY_SIZE(fit->lengths))
		fit->lengths[fit->length_cnt++] = length;
}

void growth_add(struct growth_fit *into, const struct growth_fit *from)
{
	if (!into->length_cnt) {
		*into = *from;
		return;
	}
	if (from->input_of != into->input_of || from->unit != into->unit)
		return;
	for (size_t i = 0; i < from->length_cnt; i++)
		note_length(into, from->lengths[i]);
	into->cnt += from->cnt;
	into->x += from->x;
	into->y += from->y;
	into->xx += from->xx;
	into->xy += from->xy;
	into->yy += from->yy;
}

/* Student's t for 95% on one side, a little too high from four degrees of freedom on. */
static double margin_factor(double degrees)
{
	return degrees < 2 ? 6.31 : 1.65 + 2.6 / degrees;
}

/* The slope of the line is the power of the length that the time goes by. */
static enum term growth_term(const struct growth_fit *fit)
{
	double xx = fit->xx - fit->x * fit->x / fit->cnt, yy = fit->yy - fit->y * fit->y / fit->cnt;
	double xy = fit->xy - fit->x * fit->y / fit->cnt;

	if (xx <= 0 || yy < SPREAD_MIN * SPREAD_MIN * fit->cnt)
		return TERM_NONE;

	double power = xy / xx, degrees = fit->cnt - 2;
	double margin = margin_factor(degrees) * sqrt(fmax(yy - power * xy, 0) / degrees / xx);

	if (power - margin > SUPERLINEAR_POWER)
		return TERM_SUPERLINEAR;
	return power + margin < SUPERLINEAR_POWER && power - margin > LINEAR_POWER_MIN ? TERM_LINEAR
										       : TERM_NONE;
}

void growth_judge(struct finding *finding)
{
	const struct growth_fit *fit = &finding->growth;

	if (fit->length_cnt < ARRAY_SIZE(fit->lengths) ||
	    fit->input_of != finding->blame.evidence.terms[EVIDENCE_INPUT_OF])
		return;

	enum term term = growth_term(fit);

	if (term)
		blame_set_term(&finding->blame, EVIDENCE_TIME_GROWTH, term);
}
