/* What keeps a leak alive, by the chain that a census found. The first row that fits a link wins.
 */
#include "core/text.h"
#include "userspace/analysis/advice/advice.h"

/* Rows that also follow from the chain or the class as a whole. */
enum {
	SLICED,
	APPENDED,
	LINKED,
	UNSETTLED
};

static const struct advice_row rows[] = {
	[SLICED] = { .id = "sliced-strings",
		     .cause = CAUSE_MEMORY_GROWTH,
		     .fix = "Most of it is long strings of which only a part is used: the result "
			    "of slice(), split() or a match keeps the whole. Copy the part, as "
			    "with Buffer.from(part).toString()." },
	[APPENDED] = { .id = "growing-string",
		       .cause = CAUSE_MEMORY_GROWTH,
		       .fix = "Text is appended to one string without end. Keep only its tail, or "
			      "pass it on as it comes." },
	[LINKED] = { .id = "growing-list",
		     .cause = CAUSE_MEMORY_GROWTH,
		     .fix = "Each new one is linked to those before it. Drop the reference to "
			    "those that are done with." },
	[UNSETTLED] = { .id = "unsettled-promise",
			.cause = CAUSE_MEMORY_GROWTH,
			.link = { LINK_REACTION, .at_container = true, .needs_list = true },
			.fix = "A promise that does not settle keeps all that has ever waited for "
			       "it. With Promise.race() or await on one long-lived promise, make a "
			       "new one each time, from a listener that you remove afterwards. If "
			       "each step of a loop returns the promise of the next, make it a "
			       "while loop with await." },
	{ .id = "performance-entries",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_VARIABLE, .url = "node:internal/perf/observe" },
	  .fix = "Node keeps every performance mark and measure. Call performance.clearMarks() and "
		 "clearMeasures() once they have been read." },
	{ .id = "uncleared-timers",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_VARIABLE, .name = "timerListMap" },
	  .fix = "A timer keeps its callback, and all that the callback can see, until it has "
		 "fired or is cleared. Call clearInterval() or clearTimeout() when the work that "
		 "set it ends." },
	{ .id = "leaked-listeners",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_PROPERTY, .name = "_events" },
	  .fix = "Listeners are added to a long-lived emitter and never removed. Call off() when "
		 "the work that added one ends, or add it once." },
	{ .id = "leaked-target-listeners",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_PROPERTY, .name = "kEvents" },
	  .fix = "Listeners are added to a long-lived EventTarget or AbortSignal and never "
		 "removed. Call removeEventListener() when the work that added one ends." },
	{ .id = "undrained-stream",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_PROPERTY, .class_name = "WritableState" },
	  .fix = "A stream is written to faster than it drains. Stop when write() returns false "
		 "and wait for 'drain', or use pipeline()." },
	{ .id = "unread-stream",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_PROPERTY, .class_name = "ReadableState" },
	  .fix = "A stream is fed faster than it is read. Stop when push() returns false, or "
		 "consume or destroy the stream." },
	{ .id = "reloaded-modules",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_PROPERTY, .name = "children", .class_name = "Module" },
	  .fix = "A module that is deleted from require.cache and loaded again stays in its "
		 "parent's `children`. Remove it there too, or load it once." },
	{ .id = "unclosed-handles",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_HANDLE, .at_container = true },
	  .fix = "Node or an addon keeps these until they are closed or finished. Close or destroy "
		 "each when you are done with it, also after an error." },
	{ .id = "live-weak-keys",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_WEAK_ENTRY, .at_container = true },
	  .fix = "A WeakMap keeps a value for as long as its key lives. Find what holds the keys, "
		 "or delete the entries." },
	{ .id = "growing-map",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_ENTRY, .at_container = true },
	  .fix = "Entries are added faster than they are removed. Delete each when it is done "
		 "with, also after an error. If this is a cache or a set of labels, bound its "
		 "size, and keep ids and raw URLs out of its keys." },
	{ .id = "growing-array",
	  .cause = CAUSE_MEMORY_GROWTH,
	  .link = { LINK_ELEMENT, .at_container = true },
	  .fix = "The array is added to faster than it is emptied. If it is a queue, bound it and "
		 "make the producer wait; if it is a history, keep only its end." },
};

ADVICE_TABLE(holder_advice, rows);

static bool has_link(const struct link_clue *clue, const struct census_link_event *link)
{
	return clue->kind && link->kind == clue->kind &&
	       (!clue->at_container || link->is_container) &&
	       (!clue->needs_list || link->is_list) &&
	       (!clue->name || text_equals(link->name, clue->name)) &&
	       (!clue->class_name || text_equals(link->class_name, clue->class_name)) &&
	       (!clue->url || text_equals(link->url, clue->url));
}

static const struct advice_row *row_for_links(const struct census_link_event *links, size_t first,
					      size_t end)
{
	for (const struct advice_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		for (size_t i = first; i < end; i++)
			if (has_link(&row->link, &links[i]))
				return row;
	return NULL;
}

const struct advice_row *advice_for_holder(const struct census_holder *holder)
{
	const struct census_holder_event *held = &holder->held;
	/* A timer or an emitter further out only keeps the variable's scope alive. */
	size_t end = MIN(census_anchor_index(holder) + 1, holder->chain.cnt);
	const struct advice_row *row =
		census_is_promise_chain(holder)
			? &rows[UNSETTLED]
			: row_for_links(holder->chain.items, census_container_index(holder), end);
	bool multiplies = held->figures.cnt > held->figures.earlier_cnt;

	if (row)
		return row;
	if (text_equals(held->class_name, CENSUS_CONCATENATION) ||
	    (!multiplies && text_equals(held->class_name, "string")))
		return &rows[APPENDED];
	if (multiplies)
		return &rows[LINKED];

	/* It is a collection that grows by itself, as one of numbers does. */
	struct census_link_event entry = { .kind = text_equals(held->class_name, "Array")
							   ? LINK_ELEMENT
							   : LINK_ENTRY,
					   .is_container = true };

	return row_for_links(&entry, 0, 1);
}

const struct advice_row *advice_for_slices(const struct heap_census *census,
					   const struct census_holder *holder)
{
	size_t number = (size_t)(holder - census->holders.items) + 1;

	array_for_each(part, &census->holders) {
		if ((part != holder && part->held.part_of != number) ||
		    part->held.figures.bytes < holder->held.figures.bytes / 2)
			continue;
		array_for_each(link, &part->chain)
			if (link->kind == LINK_SLICE)
				return &rows[SLICED];
	}
	return NULL;
}
