#include "userspace/analysis/compare/heap_comparison.h"

#include "core/text.h"

static bool same_text(const char *a, const char *b)
{
	return a == b || text_equals(a, b);
}

/* A deploy moves lines and folders. */
static bool same_file(const char *a, const char *b)
{
	return same_text(a ? text_basename(a) : NULL, b ? text_basename(b) : NULL);
}

/* By the way from the container outwards, since what is in it may be named by another class. */
static bool same_holder(const struct census_holder *a, const struct census_holder *b)
{
	size_t i = census_container_index(a), k = census_container_index(b);

	if (a->chain.cnt - i != b->chain.cnt - k)
		return false;
	for (; i < a->chain.cnt; i++, k++) {
		const struct census_link_event *one = &a->chain.items[i],
					       *other = &b->chain.items[k];

		if (one->kind != other->kind || !same_text(one->name, other->name) ||
		    !same_file(one->url, other->url))
			return false;
	}
	/* Nothing but their class tells apart those that a root holds itself. */
	return a->chain.cnt > census_container_index(a) + 1 ||
	       (a->chain.cnt && a->chain.items[a->chain.cnt - 1].name) ||
	       same_text(a->held.class_name, b->held.class_name);
}

static struct heap_change *row_for(heap_change_list *changes, struct heap_change wanted)
{
	array_for_each(change, changes) {
		if (wanted.holder ? same_holder(change->holder, wanted.holder)
				  : same_text(change->name, wanted.name) &&
					    same_file(change->url, wanted.url)) {
			wanted.before = change->before;
			wanted.after = change->after;
			*change = wanted;
			return change;
		}
	}
	*array_push(changes) = wanted;
	return &changes->items[changes->cnt - 1];
}

static struct heap_side *add(struct heap_change *change, bool is_after,
			     const struct heap_census *census, const struct census_figures *figures)
{
	struct heap_side *side = is_after ? &change->after : &change->before;

	side->is_listed = true;
	side->cnt += figures->cnt;
	side->bytes += figures->bytes;
	side->bytes_per_s += census_bytes_per_s(census, figures);
	return side;
}

static void add_census(struct heap_comparison *comparison, const struct heap_census *census,
		       bool is_after)
{
	comparison->is_inexact |= census->summary.basis != CENSUS_REACHABLE;
	comparison->after_shows_growth |= is_after && census->summary.reading_cnt > 1;
	add(&comparison->total, is_after, census, &census->summary.total);
	array_for_each(class, &census->classes)
		add(row_for(&comparison->classes, (struct heap_change){ .name = class->name,
									.url = class->url,
									.line = class->line }),
		    is_after, census, &class->figures);
	array_for_each(holder, &census->holders) {
		const struct census_holder_event *held = &holder->held;
		struct heap_change row = { .name = held->class_name,
					   .url = held->url,
					   .line = held->line,
					   .holder = holder };

		if (!held->part_of)
			add(row_for(&comparison->holders, row), is_after, census, &held->figures)
				->grows |= census_holder_grows(census, holder);
	}
}

static int greatest_first(const void *left, const void *right)
{
	const struct heap_change *a = left, *b = right;

	return COMPARE(MAX(b->after.bytes, b->before.bytes) - MIN(b->after.bytes, b->before.bytes),
		       MAX(a->after.bytes, a->before.bytes) - MIN(a->after.bytes, a->before.bytes))
		       ?: COMPARE(b->after.bytes, a->after.bytes);
}

struct heap_comparison heap_comparison_make(const struct heap_survey *before,
					    const struct heap_survey *after)
{
	struct heap_comparison comparison = { 0 };

	array_for_each(census, &before->heaps)
		add_census(&comparison, census, false);
	array_for_each(census, &after->heaps)
		add_census(&comparison, census, true);
	array_sort(&comparison.classes, greatest_first);
	array_sort(&comparison.holders, greatest_first);
	return comparison;
}

void heap_comparison_release(struct heap_comparison *comparison)
{
	array_free(&comparison->classes);
	array_free(&comparison->holders);
}
