#include "core/facts/heap_census.h"

#include "core/mask/mask.h"

#define TEXT_SZ 512
/* From a promise through its reaction to the next promise. */
#define PROMISE_STEP_LINK_CNT 3

/*
 * What is in flight rises and falls by chance. With enough readings it is told by its falls; with
 * few, by being no larger than its own change.
 */
#define ENOUGH_INTERVAL_CNT 4
#define MANY_INTERVAL_CNT 8
#define UNBROKEN_MIN_BYTES (12 * KIB)
#define STEADY_MIN_BYTES (32 * KIB)
#define FEW_READINGS_MIN_BYTES (256 * KIB)
#define SURE_BYTES (16 * MIB)
#define GROWTH_PER_FALL 4
#define INTERVALS_PER_RISE 3
#define ROUGH_BYTES_PER_GROWTH 20

static const char *copy_of(const char *text)
{
	char masked[TEXT_SZ];

	if (!text)
		return NULL;
	mask_copy(MASK_NAME, masked, sizeof(masked), text);
	return must_strdup(masked);
}

void census_add_class(struct heap_census *census, struct census_class_event class)
{
	if (census->classes.cnt == CENSUS_CLASSES_MAX)
		return;
	class.name = copy_of(class.name);
	class.url = copy_of(class.url);
	*array_push(&census->classes) = class;
}

void census_add_holder(struct heap_census *census, struct census_holder_event held)
{
	if (census->holders.cnt == CENSUS_HOLDERS_MAX)
		return;
	held.class_name = copy_of(held.class_name);
	held.url = copy_of(held.url);
	array_push(&census->holders)->held = held;
}

void census_add_link(struct heap_census *census, struct census_link_event link)
{
	struct census_holder *holder =
		census->holders.cnt ? &census->holders.items[census->holders.cnt - 1] : NULL;

	if (!holder || holder->chain.cnt == CENSUS_LINKS_MAX)
		return;
	link.name = copy_of(link.name);
	link.class_name = copy_of(link.class_name);
	link.url = copy_of(link.url);
	*array_push(&holder->chain) = link;
}

void census_release(struct heap_census *census)
{
	array_for_each(class, &census->classes) {
		free((char *)class->name);
		free((char *)class->url);
	}
	array_for_each(holder, &census->holders) {
		array_for_each(link, &holder->chain) {
			free((char *)link->name);
			free((char *)link->class_name);
			free((char *)link->url);
		}
		array_free(&holder->chain);
		free((char *)holder->held.class_name);
		free((char *)holder->held.url);
	}
	array_free(&census->classes);
	array_free(&census->holders);
}

void heap_survey_release(struct heap_survey *survey)
{
	array_for_each(census, &survey->heaps)
		census_release(census);
	array_free(&survey->heaps);
	warning_list_free(&survey->warnings);
	free(survey->title);
	free(survey->node_version);
}

#define SEND(event_kind, member, value) \
	(header.kind = (event_kind), header.member = (value), event_send(sink, &header))

void census_send(const struct heap_census *census, struct event header,
		 const struct event_sink *sink)
{
	SEND(EVENT_CENSUS, census, census->summary);
	array_for_each(class, &census->classes)
		SEND(EVENT_CENSUS_CLASS, census_class, *class);
	array_for_each(holder, &census->holders) {
		SEND(EVENT_CENSUS_HOLDER, census_holder, holder->held);
		array_for_each(link, &holder->chain)
			SEND(EVENT_CENSUS_LINK, census_link, *link);
	}
}

void census_accept(struct heap_census *census, const struct event *event)
{
	if (event->kind == EVENT_CENSUS) {
		census_release(census);
		*census = (struct heap_census){ .pid = event->pid,
						.tid = event->tid,
						.time_ns = event->time_ns,
						.summary = event->census };
	} else if (event->kind == EVENT_CENSUS_CLASS) {
		census_add_class(census, event->census_class);
	} else if (event->kind == EVENT_CENSUS_HOLDER) {
		census_add_holder(census, event->census_holder);
	} else if (event->kind == EVENT_CENSUS_LINK) {
		census_add_link(census, event->census_link);
	}
}

double census_bytes_per_s(const struct heap_census *census, const struct census_figures *figures)
{
	uint64_t window_ns = census->summary.window_ns;

	return window_ns ? (double)census_growth_bytes(figures) * NS_PER_S / (double)window_ns : 0;
}

bool census_holder_grows(const struct heap_census *census, const struct census_holder *holder)
{
	const struct census_holder_event *held = &holder->held;
	uint64_t growth = saturating_sub(held->figures.bytes, held->figures.earlier_bytes);
	uint64_t interval_cnt = saturating_sub(census->summary.reading_cnt, 1);

	if (!interval_cnt || held->fall_bytes > growth / GROWTH_PER_FALL ||
	    held->rise_cnt < MAX(MIN(interval_cnt, 2), interval_cnt / INTERVALS_PER_RISE))
		return false;
	if (census->summary.basis != CENSUS_REACHABLE &&
	    growth < held->figures.bytes / ROUGH_BYTES_PER_GROWTH)
		return false;
	if (held->rise_cnt == interval_cnt && interval_cnt >= MANY_INTERVAL_CNT)
		return growth >= UNBROKEN_MIN_BYTES;
	if (interval_cnt >= ENOUGH_INTERVAL_CNT)
		return growth >= STEADY_MIN_BYTES;
	return growth >= SURE_BYTES / (interval_cnt * interval_cnt) ||
	       (growth >= FEW_READINGS_MIN_BYTES && held->figures.earlier_bytes >= growth);
}

const struct census_holder *census_leak(const struct heap_census *census)
{
	array_for_each(holder, &census->holders)
		if (!holder->held.part_of && census_holder_grows(census, holder))
			return holder;
	return NULL;
}

size_t census_container_index(const struct census_holder *holder)
{
	for (size_t i = 0; i < holder->chain.cnt; i++)
		if (holder->chain.items[i].is_container)
			return i;
	return 0;
}

static bool is_anchor(const struct census_link_event *link)
{
	return link->kind == LINK_VARIABLE || link->kind == LINK_GLOBAL ||
	       link->kind == LINK_LOCAL || !link->class_name;
}

size_t census_anchor_index(const struct census_holder *holder)
{
	size_t at = census_container_index(holder);

	while (at + 1 < holder->chain.cnt && !is_anchor(&holder->chain.items[at]))
		at++;
	return at;
}

bool census_is_promise_chain(const struct census_holder *holder)
{
	size_t at = census_container_index(holder);
	bool has_reaction = false;

	for (size_t i = 0; i < MIN(at + PROMISE_STEP_LINK_CNT, holder->chain.cnt); i++)
		has_reaction |= holder->chain.items[i].kind == LINK_REACTION;
	if (!has_reaction || !holder->chain.items[at].is_list)
		return false;

	enum link_kind kind = holder->chain.items[at].kind;

	return kind == LINK_INTERNAL || kind == LINK_CLOSURE;
}
