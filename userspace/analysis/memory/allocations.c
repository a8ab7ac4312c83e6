#include "userspace/analysis/memory/allocations.h"

#include "core/hash.h"
#include "core/text.h"
#include "userspace/analysis/report.h"

/* Beyond this many stacks, a new one counts only for its line; beyond twice as many, for none. */
#define STACKS_MAX 4096
#define SITES_KEPT 20
#define SAMPLES_MIN 8
/* A longer gap lies between two times of sampling, of which the first has lost its end. */
#define GAP_MAX_NS (7 * NS_PER_S)
#define SAMPLE_BYTES_MAX (UINT64_C(1) << 36)
/*
 * With less of the young bytes tested by a scavenge, a line may keep all of its own. Less is asked
 * for a line of which nothing was seen to survive.
 */
#define TESTED_PERCENT_MIN 50
#define CLEARING_PERCENT_MIN 10

#define KEEPER_PERCENT_MIN 30
/* One survivor may be chance. */
#define KEEPER_BYTES_MIN (768 * KIB)
/* The rest are parts of the growth. A function that keeps more than the second also lets go. */
#define KEPT_MIN 0.1
#define KEPT_MAX 1.6
#define ALLOCATED_MIN 0.3
/*
 * Other functions cannot explain it if they keep or allocate less; nor if all keep less. A program
 * near its limit slows down, so the growth while it was sampled may be well below the run's.
 */
#define OTHERS_MAX 0.5
#define ALL_KEPT_MAX 1.3

#define KIND_CNT (ALLOCATION_UNTESTED + 1)

struct tallied_stack {
	UT_hash_handle hh;
	uint64_t bytes[KIND_CNT];
	size_t cnt;
	const struct frame *frames[];
};

/* The stacks of one line. */
struct tallied_line {
	UT_hash_handle hh;
	struct line_key {
		const char *name, *url;
		uint64_t line;
	} key;
	uint64_t bytes[KIND_CNT];
	uint64_t heaviest_bytes;
	struct allocation_site site;
};

/* The first values of an object's fields are allocated by the line with its `new`. */
static const struct frame *creator_of(struct stack stack, const struct frame *initializer)
{
	size_t at = 0;

	while (stack.frames[at++] != initializer)
		;
	while (at < stack.cnt &&
	       (stack.frames[at]->is_constructor || stack.frames[at]->kind != FRAME_JS))
		at++;
	return stack_caller((struct stack){ stack.frames + at, stack.cnt - at }) ?: initializer;
}

static const struct frame *line_of(struct stack stack)
{
	const struct frame *caller = stack_caller(stack);

	if (caller && text_equals(caller->name, FIELD_INITIALIZER_NAME))
		return creator_of(stack, caller);
	for (size_t i = 0; !caller && i < stack.cnt; i++)
		if (stack.frames[i]->origin == ORIGIN_RUNTIME)
			caller = stack.frames[i];
	return caller;
}

static struct tallied_stack *find_stack(struct allocation_tally *tally, struct stack stack,
					size_t max_cnt)
{
	static const struct frame *const none[1];
	size_t sz = stack.cnt * sizeof(const struct frame *);
	const struct frame *const *frames = sz ? stack.frames : none;
	struct tallied_stack *entry;

	HASH_FIND(hh, tally->stacks, frames, sz, entry);
	if (entry || HASH_COUNT(tally->stacks) >= max_cnt)
		return entry;
	entry = must_calloc(1, sizeof(*entry) + sz);
	entry->cnt = stack.cnt;
	memcpy(entry->frames, frames, sz);
	HASH_ADD_KEYPTR(hh, tally->stacks, entry->frames, sz, entry);
	return entry;
}

void allocation_tally_add(struct allocation_tally *tally, const struct event *event)
{
	const struct allocation_event *sample = &event->allocation;
	const struct frame *line = line_of(sample->stack);
	uint64_t bytes = MIN(sample->bytes, SAMPLE_BYTES_MAX);
	uint64_t gap_ns = saturating_sub(event->time_ns, tally->latest_ns);

	if (sample->kind == ALLOCATION_UNTESTED) {
		tally->untested_bytes += bytes;
		tally->is_sampling = false;
		return;
	}

	struct tallied_stack *entry = find_stack(tally, sample->stack, STACKS_MAX);

	if (!entry && line)
		entry = find_stack(tally, (struct stack){ &line, 1 }, (size_t)2 * STACKS_MAX);
	if (!entry)
		entry = find_stack(tally, (struct stack){ 0 }, SIZE_MAX);
	entry->bytes[sample->kind] += bytes;
	if (sample->kind == ALLOCATION_SURVIVOR)
		return;
	tally->sample_cnt++;
	tally->bytes += bytes;
	if (tally->is_sampling && gap_ns <= GAP_MAX_NS)
		tally->sampled_ns += gap_ns;
	tally->is_sampling = true;
	tally->latest_ns = MAX(tally->latest_ns, event->time_ns);
}

void allocation_tally_note(struct allocation_tally *tally, const struct footprint_event *before,
			   uint64_t before_ns, const struct footprint_event *now, uint64_t now_ns)
{
	double part = percent_of(tally->sampled_ns - tally->noted_ns, now_ns - before_ns) / 100;

	tally->noted_ns = tally->sampled_ns;
	if (tally->latest_ns <= before_ns)
		return;
	/* Only what came while it was sampled can be set against the samples. */
	part = part < 0.5 ? part : 1;
	tally->large_growth_bytes +=
		((double)now->large_bytes - (double)before->large_bytes) * part;
	tally->buffer_growth_bytes +=
		((double)now->external_bytes - (double)before->external_bytes) * part;
}

void allocation_tally_release(struct allocation_tally *tally)
{
	hash_free_all(tally->stacks, free);
	*tally = (struct allocation_tally){ 0 };
}

/* NULL for a stack without a line. */
static struct tallied_line *find_line(struct tallied_line **lines,
				      const struct tallied_stack *stack)
{
	const struct frame *frame = line_of((struct stack){ stack->frames, stack->cnt });
	struct tallied_line *line;

	if (!frame)
		return NULL;

	struct line_key key = { frame->name, frame->url, frame->at.line ?: frame->defined_at.line };

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no byte is unset */
	HASH_FIND(hh, *lines, &key, sizeof(key), line);
	if (!line) {
		line = must_new(struct tallied_line, .key = key);
		HASH_ADD(hh, *lines, key, sizeof(key), line);
	}
	return line;
}

/* What remains of the growth if all other lines had kept everything must be this line's. */
static double kept_part(double growth_bytes, uint64_t line_bytes, uint64_t all_bytes)
{
	double kept = growth_bytes - (double)(all_bytes - line_bytes);

	return line_bytes && kept > 0 ? MIN(kept / (double)line_bytes, 1) : 0;
}

static struct allocation_stack weigh_stack(const struct allocation_tally *tally,
					   const struct tallied_stack *stack,
					   const struct tallied_line *line,
					   const uint64_t all[KIND_CNT])
{
	const uint64_t *bytes = stack->bytes;
	double kept = (double)(bytes[ALLOCATION_SURVIVOR] + bytes[ALLOCATION_OLD]);

	if (line) {
		kept += (double)bytes[ALLOCATION_LARGE] * kept_part(tally->large_growth_bytes,
								    line->bytes[ALLOCATION_LARGE],
								    all[ALLOCATION_LARGE]);
		kept += (double)bytes[ALLOCATION_BUFFER] * kept_part(tally->buffer_growth_bytes,
								     line->bytes[ALLOCATION_BUFFER],
								     all[ALLOCATION_BUFFER]);
	}
	return (struct allocation_stack){
		.stack = stack_copy((struct stack){ stack->frames, stack->cnt }),
		.bytes = bytes[ALLOCATION_YOUNG] + bytes[ALLOCATION_OLD] + bytes[ALLOCATION_LARGE] +
			 bytes[ALLOCATION_BUFFER],
		.kept_bytes = (uint64_t)kept,
	};
}

/* Of a line's young objects that met no scavenge, as many may survive as of those that did. */
static uint64_t untested_bytes_of(const struct allocation_tally *tally,
				  const struct tallied_line *line, uint64_t young_bytes)
{
	uint64_t tested_bytes = saturating_sub(young_bytes, tally->untested_bytes);
	uint64_t survived_bytes = line->bytes[ALLOCATION_SURVIVOR];

	if (percent_of(tested_bytes, young_bytes) <
	    (survived_bytes ? TESTED_PERCENT_MIN : CLEARING_PERCENT_MIN))
		return saturating_sub(line->bytes[ALLOCATION_YOUNG], survived_bytes);
	return (uint64_t)((double)survived_bytes * (double)tally->untested_bytes /
			  (double)tested_bytes);
}

static void add_to_line(struct tallied_line *line, const struct allocation_stack *stack)
{
	line->site.loop = stack->loop;
	line->site.bytes += stack->bytes;
	line->site.kept_bytes += stack->kept_bytes;
	if (stack->bytes + stack->kept_bytes < line->heaviest_bytes)
		return;
	line->heaviest_bytes = stack->bytes + stack->kept_bytes;
	line->site.stack = stack->stack;
	line->site.frame = line_of(stack->stack);
}

static int by_bytes(const struct tallied_line *a, const struct tallied_line *b)
{
	return COMPARE(b->site.bytes, a->site.bytes);
}

static int by_kept_bytes(const struct tallied_line *a, const struct tallied_line *b)
{
	return COMPARE(b->site.kept_bytes, a->site.kept_bytes) ?: by_bytes(a, b);
}

static void add_sites(struct tallied_line **lines, uint64_t bytes, uint64_t kept_bytes,
		      struct allocation_report *report)
{
	uint64_t least_bytes = 0;
	size_t rank = 0;

	HASH_SORT(*lines, by_bytes);
	for (struct tallied_line *line = *lines; line && rank++ < SITES_KEPT; line = line->hh.next)
		least_bytes = line->site.bytes;
	HASH_SORT(*lines, by_kept_bytes);
	rank = 0;
	for (struct tallied_line *line = *lines; line && rank < (size_t)2 * SITES_KEPT;
	     line = line->hh.next) {
		struct allocation_site *site = &line->site;

		if (site->bytes < least_bytes && (rank >= SITES_KEPT || !site->kept_bytes))
			continue;
		rank++;
		site->percentage = percent_of(site->bytes, bytes);
		site->kept_percentage = percent_of(site->kept_bytes, kept_bytes);
		*array_push(&report->sites) = *site;
	}
}

void allocation_tally_report(const struct allocation_tally *tally, const struct loop_id *loop,
			     struct allocation_report *report)
{
	uint64_t all[KIND_CNT] = { 0 }, kept_bytes = 0;
	struct tallied_line *lines = NULL;
	const struct tallied_stack *stack;

	if (tally->sample_cnt < SAMPLES_MIN)
		return;
	for (stack = tally->stacks; stack; stack = stack->hh.next) {
		struct tallied_line *line = find_line(&lines, stack);

		for (size_t kind = 0; kind < KIND_CNT; kind++) {
			all[kind] += stack->bytes[kind];
			if (line)
				line->bytes[kind] += stack->bytes[kind];
		}
	}
	for (stack = tally->stacks; stack; stack = stack->hh.next) {
		struct tallied_line *line = find_line(&lines, stack);
		struct allocation_stack *weighed = array_push(&report->stacks);

		*weighed = weigh_stack(tally, stack, line, all);
		weighed->loop = *loop;
		kept_bytes += weighed->kept_bytes;
		if (!line)
			continue;
		add_to_line(line, weighed);
		line->site.untested_bytes = untested_bytes_of(tally, line, all[ALLOCATION_YOUNG]);
		line->site.sampled_ns = tally->sampled_ns;
		line->site.bytes_per_sample = tally->bytes / tally->sample_cnt;
	}
	add_sites(&lines, tally->bytes, kept_bytes, report);
	hash_free_all(lines, free);
}

void allocation_report_release(struct allocation_report *report)
{
	array_for_each(stack, &report->stacks)
		stack_release(&stack->stack);
	array_free(&report->stacks);
	array_free(&report->sites);
}

/* Its lines count together: optimised code may allocate for several of them at once. */
static struct allocation_site sum_of_function(const struct allocation_report *report,
					      const struct allocation_site *site)
{
	struct allocation_site sum = { 0 };

	array_for_each(other, &report->sites) {
		if (other->loop.tid != site->loop.tid ||
		    !frame_same_function(other->frame, site->frame))
			continue;
		sum.bytes += other->bytes;
		sum.percentage += other->percentage;
		sum.kept_bytes += other->kept_bytes;
		sum.untested_bytes += other->untested_bytes;
		sum.kept_percentage += other->kept_percentage;
	}
	return sum;
}

/* A function of Node's may only have had the application's inlined into it. */
static const struct allocation_site *if_blamable(const struct allocation_site *site)
{
	return site && site->frame->origin != ORIGIN_RUNTIME ? site : NULL;
}

/* A full cache keeps too, for a while. So the other functions must keep too little for the growth.
 */
static bool alone_keeps(const struct allocation_report *report, const struct allocation_site *site,
			double growth_bytes)
{
	struct allocation_site sum = sum_of_function(report, site);
	double own_bytes = (double)(sum.kept_bytes + sum.untested_bytes), all_bytes = 0;

	array_for_each(other, &report->sites)
		if (other->loop.tid == site->loop.tid)
			all_bytes += (double)(other->kept_bytes + other->untested_bytes);
	return sum.kept_bytes > KEEPER_BYTES_MIN && sum.kept_percentage >= KEEPER_PERCENT_MIN &&
	       own_bytes >= KEPT_MIN * growth_bytes && own_bytes <= KEPT_MAX * growth_bytes &&
	       (all_bytes - own_bytes <= OTHERS_MAX * growth_bytes ||
		all_bytes <= ALL_KEPT_MAX * growth_bytes);
}

/* This needs no scavenge. The others may have allocated a sample's worth without being drawn. */
static bool alone_allocates(const struct allocation_report *report,
			    const struct allocation_site *site, double growth_bytes)
{
	struct allocation_site sum = sum_of_function(report, site);
	double others_bytes = (double)sum.bytes * (100 / MAX(sum.percentage, 1) - 1) +
			      (double)site->bytes_per_sample;

	return others_bytes <= OTHERS_MAX * growth_bytes &&
	       (double)sum.bytes >= ALLOCATED_MIN * growth_bytes;
}

static bool keeps_nothing(const struct allocation_report *report,
			  const struct allocation_site *site)
{
	struct allocation_site sum = sum_of_function(report, site);

	return !sum.kept_bytes && !sum.untested_bytes;
}

const struct allocation_site *allocations_grower(const struct allocation_report *report, pid_t tid,
						 double bytes_per_s)
{
	const struct allocation_site *keeper = NULL, *busiest = allocations_busiest(report, tid);
	uint64_t most_bytes = 0;

	array_for_each(site, &report->sites) {
		uint64_t bytes =
			site->loop.tid == tid ? sum_of_function(report, site).kept_bytes : 0;

		if (bytes > most_bytes) {
			keeper = site;
			most_bytes = bytes;
		}
	}
	if (!keeper && !busiest)
		return NULL;

	double growth_bytes =
		bytes_per_s * (double)(keeper ?: busiest)->sampled_ns / (double)NS_PER_S;

	if (keeper &&
	    (alone_keeps(report, keeper, growth_bytes) ||
	     (most_bytes > KEEPER_BYTES_MIN && alone_allocates(report, keeper, growth_bytes))))
		return if_blamable(keeper);
	/* The samples may have missed most of what the keeper allocates. */
	if (!busiest || (most_bytes > KEEPER_BYTES_MIN && keeps_nothing(report, busiest)))
		return NULL;
	return alone_allocates(report, busiest, growth_bytes) ? busiest : NULL;
}

const struct allocation_site *allocations_busiest(const struct allocation_report *report, pid_t tid)
{
	const struct allocation_site *busiest = NULL;

	array_for_each(site, &report->sites)
		if (site->loop.tid == tid && (!busiest || site->bytes > busiest->bytes))
			busiest = site;
	return if_blamable(busiest);
}
