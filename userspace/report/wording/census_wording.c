#include "userspace/report/wording/census_wording.h"

#include "core/text.h"
#include "userspace/report/view.h"

/* From a promise through its reaction to the next promise. */
#define PROMISE_STEP_LINK_CNT 3
/* Below this, the pages' growth is not worth a remark. */
#define STORED_GROWTH_MIN_BYTES (32 * MIB)

struct figure census_wording_change(int64_t bytes)
{
	uint64_t size = bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes;

	return format_figure("%s%s", bytes < 0 ? "-" : bytes ? "+" : "", format_bytes(size).text);
}

static const char *short_url(const char *url)
{
	return text_starts_with(url, "node:") ? url : text_basename(url);
}

char *census_wording_class(const char *name, const char *url, uint32_t line)
{
	return url && line ? must_format("%s (%s:%u)", name, short_url(url), line)
			   : must_strdup(name);
}

/* Where a path starts: nothing further out helps to find it in the source. */
static bool is_anchor(const struct census_link_event *link)
{
	return link->kind == LINK_VARIABLE || link->kind == LINK_GLOBAL ||
	       link->kind == LINK_LOCAL || !link->class_name;
}

static size_t anchor_index(const struct census_holder *holder)
{
	size_t at = census_container_index(holder);

	while (at + 1 < holder->chain.cnt && !is_anchor(&holder->chain.items[at]))
		at++;
	return at;
}

/* From the anchor down to what the link `last` holds. An arrow stands for steps with no syntax. */
static char *path_to(const struct census_holder *holder, size_t last)
{
	char *path = must_strdup("");
	bool has_gap = false;

	for (size_t i = MIN(anchor_index(holder) + 1, holder->chain.cnt); i-- > last;) {
		const struct census_link_event *link = &holder->chain.items[i];
		bool is_entry = link->kind == LINK_ELEMENT || link->kind == LINK_ENTRY ||
				link->kind == LINK_WEAK_ENTRY;
		bool is_member = path[0] && !has_gap && link->kind == LINK_PROPERTY;

		if (link->name)
			format_append(&path, "%s%s",
				      is_member ? "."
				      : path[0] ? " → "
						: "",
				      link->name);
		else if (is_entry && (path[0] || i > last))
			format_append(&path, "%s[…]", has_gap && path[0] ? " → " : "");
		has_gap = !link->name && !is_entry;
	}
	return path;
}

char *census_wording_path(const struct census_holder *holder)
{
	return path_to(holder, 0);
}

static struct figure entries_of(const struct census_link_event *link)
{
	if (!link->entry_cnt)
		return format_figure("%s", "");
	if (link->is_list && link->kind != LINK_ELEMENT && link->kind != LINK_ENTRY)
		return format_figure(" (a list of %s)", format_count(link->entry_cnt).text);
	return format_figure(" (%s %s)", format_count(link->entry_cnt).text,
			     link->entry_cnt == 1 ? "entry" : "entries");
}

static const char *const link_phrases[] = {
	[LINK_INTERNAL] = "an internal field of",
	[LINK_VARIABLE] = "a variable of",
	[LINK_PROPERTY] = "a property of",
	[LINK_ELEMENT] = "an element of",
	[LINK_ENTRY] = "an entry of",
	[LINK_WEAK_ENTRY] = "a value whose key is alive, in",
	[LINK_CLOSURE] = "the scope of",
	[LINK_OUTER_SCOPE] = "the scope around",
	[LINK_LOCAL] = "a local variable of",
	[LINK_REACTION] = "what waits for a pending",
	[LINK_RESULT] = "the result of",
	[LINK_SLICE] = "the whole string behind a",
	[LINK_CONCATENATION] = "a part of a",
	[LINK_BUFFER] = "the memory behind a",
	[LINK_GLOBAL] = "a property of the",
	[LINK_HANDLE] = "native code, which has not released its handle",
	[LINK_STACK] = "a local variable of a running function",
	[LINK_RUNTIME] = "V8 itself",
};

char *census_wording_link(const struct census_link_event *link)
{
	struct figure count = entries_of(link);

	if (link->name && link->kind == LINK_PROPERTY && link->class_name)
		return must_format("the property `%s` of %s%s", link->name, link->class_name,
				   count.text);
	if (link->name)
		return must_format("the %s `%s`%s",
				   link->kind == LINK_GLOBAL ? "global" : "variable", link->name,
				   count.text);
	return must_format("%s%s%s%s", link_phrases[link->kind], link->class_name ? " " : "",
			   link->class_name ?: "", count.text);
}

static void append_place(char **text, const struct census_link_event *link)
{
	char package[PACKAGE_NAME_SZ];

	if (!link->url)
		return;
	format_append(text, " in %s", short_url(link->url));
	if (link->line)
		format_append(text, ":%u", link->line);
	if (text_package_of(link->url, package))
		format_append(text, " of %s", package);
}

/* Whatever is in flight holds such a chain, so its first holder says nothing. */
static bool is_promise_chain(const struct census_holder *holder)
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

char *census_wording_held_by(const struct census_holder *holder)
{
	if (is_promise_chain(holder))
		return must_strdup("Held by a chain of promises, each of which waits for the next");
	if (!holder->chain.cnt)
		return must_strdup("Its holder is unknown");

	size_t at = census_container_index(holder);
	const struct census_link_event *container = &holder->chain.items[at];
	const struct census_link_event *anchor = &holder->chain.items[anchor_index(holder)];
	char *text = must_strdup("Held by "), *path = path_to(holder, at + !container->name);

	if (container != anchor) {
		if (container->cnt > 1 && !container->name)
			format_append(&text, "%s × %s", format_count(container->cnt).text,
				      container->class_name);
		else
			format_append(&text, "the %s",
				      container->name ? "property" : container->class_name);
		if (path[0])
			format_append(&text, " `%s`", path);
		format_append(&text, "%s", entries_of(container).text);
	}
	if (container == anchor || !anchor->name)
		text = format_join(text, container == anchor ? "" : ", and that by ",
				   census_wording_link(anchor));
	append_place(&text, anchor);
	free(path);
	return text;
}

static char *describe_holder(const struct heap_census *census, const struct census_holder *holder,
			     bool is_leak)
{
	const struct census_holder_event *held = &holder->held;
	char *class = census_wording_class(held->class_name, held->url, held->line), *text;

	if (is_leak)
		text = must_format(
			"%s grows by %s%s/s.", class,
			census->summary.basis == CENSUS_ROUGH ? "roughly " : "",
			format_bytes((uint64_t)MIN(census_bytes_per_s(census, &held->figures),
						   (double)INT64_MAX))
				.text);
	else
		text = must_format("The largest part is %s, with %s.", class,
				   format_bytes(held->figures.bytes).text);
	free(class);
	text = format_join(text, " ", census_wording_held_by(holder));
	return format_append(&text, ".");
}

static char *describe_no_leak(const struct heap_census *census)
{
	const struct census_event *summary = &census->summary;

	if (summary->basis == CENSUS_UPPER_BOUND)
		return must_format(
			"The old generation holds at most %s; who holds it was not found out.",
			format_bytes(summary->total.bytes).text);
	if (summary->reading_cnt < 2)
		return must_format("The heap holds %s; one reading cannot show growth.",
				   format_bytes(summary->total.bytes).text);
	return must_format("No steady growth was seen in %s: the heap holds %s, a change of %s.",
			   format_duration(summary->window_ns).text,
			   format_bytes(summary->total.bytes).text,
			   census_wording_change(census_growth_bytes(&summary->total)).text);
}

char *census_wording_headline(const struct heap_census *census, const struct frame *site)
{
	const struct census_holder *leak = census_leak(census);

	if (!leak)
		return format_join(describe_no_leak(census), " ",
				   census->holders.cnt
					   ? describe_holder(census, census->holders.items, false)
					   : NULL);

	char *text = describe_holder(census, leak, true);

	if (site && site->url)
		format_append(&text, " Allocated in %s, %s:%u.", view_function_name(site),
			      short_url(site->url), view_position(site).line);
	return text;
}

/* The first row that fits a link wins. Names and files here are those of Node's own code. */
static const struct advice_row {
	enum link_kind kind;
	bool at_container; /* else anywhere on the chain */
	bool needs_list;
	const char *name, *class_name, *url;
	const char *advice;
} advice_rows[] = {
	{ LINK_REACTION, .at_container = true, .needs_list = true,
	  .advice = "A promise that does not settle keeps all that has ever waited for it. With "
		    "Promise.race() or await on one long-lived promise, make a new one each time, "
		    "from a listener that you remove afterwards. If each step of a loop returns "
		    "the promise of the next, make it a while loop with await." },
	{ LINK_VARIABLE, .url = "node:internal/perf/observe",
	  .advice = "Node keeps every performance mark and measure. Call performance.clearMarks() "
		    "and clearMeasures() once they have been read." },
	{ LINK_VARIABLE, .name = "timerListMap",
	  .advice = "A timer keeps its callback, and all that the callback can see, until it has "
		    "fired or is "
		    "cleared. Call clearInterval() or clearTimeout() when the work that set it "
		    "ends." },
	{ LINK_PROPERTY, .name = "_events",
	  .advice = "Listeners are added to a long-lived emitter and never removed. Call off() "
		    "when the work "
		    "that added one ends, or add it once." },
	{ LINK_PROPERTY, .name = "kEvents",
	  .advice = "Listeners are added to a long-lived EventTarget or AbortSignal and never "
		    "removed. Call "
		    "removeEventListener() when the work that added one ends." },
	{ LINK_PROPERTY, .class_name = "WritableState",
	  .advice = "A stream is written to faster than it drains. Stop when write() returns false "
		    "and wait "
		    "for 'drain', or use pipeline()." },
	{ LINK_PROPERTY, .class_name = "ReadableState",
	  .advice = "A stream is fed faster than it is read. Stop when push() returns false, or "
		    "consume or "
		    "destroy the stream." },
	{ LINK_PROPERTY, .name = "children", .class_name = "Module",
	  .advice = "A module that is deleted from require.cache and loaded again stays in its "
		    "parent's "
		    "`children`. Remove it there too, or load it once." },
	{ LINK_HANDLE, .at_container = true,
	  .advice = "Node or an addon keeps these until they are closed or finished. Close or "
		    "destroy each "
		    "when you are done with it, also after an error." },
	{ LINK_WEAK_ENTRY, .at_container = true,
	  .advice = "A WeakMap keeps a value for as long as its key lives. Find what holds the "
		    "keys, or "
		    "delete the entries." },
	{ LINK_ENTRY, .at_container = true,
	  .advice = "Entries are added faster than they are removed. Delete each when it is done "
		    "with, also "
		    "after an error. If this is a cache or a set of labels, bound its size, and "
		    "keep ids and "
		    "raw URLs out of its keys." },
	{ LINK_ELEMENT, .at_container = true,
	  .advice = "The array is added to faster than it is emptied. If it is a queue, bound it "
		    "and make the "
		    "producer wait; if it is a history, keep only its end." },
};

static bool row_fits(const struct advice_row *row, const struct census_link_event *link)
{
	return link->kind == row->kind && (!row->at_container || link->is_container) &&
	       (!row->needs_list || link->is_list) &&
	       (!row->name || text_equals(link->name, row->name)) &&
	       (!row->class_name || text_equals(link->class_name, row->class_name)) &&
	       (!row->url || text_equals(link->url, row->url));
}

static const char *advice_for_links(const struct census_link_event *links, size_t cnt)
{
	for (size_t row = 0; row < ARRAY_SIZE(advice_rows); row++)
		for (size_t i = 0; i < cnt; i++)
			if (row_fits(&advice_rows[row], &links[i]))
				return advice_rows[row].advice;
	return NULL;
}

/* For a collection that grows by itself, as one of numbers does. */
static const char *advice_for_lone(const char *class_name)
{
	const struct census_link_event link = { .kind = text_equals(class_name, "Array")
								? LINK_ELEMENT
								: LINK_ENTRY,
						.is_container = true };

	if (text_equals(class_name, "string") || text_equals(class_name, CENSUS_CONCATENATION))
		return "Text is appended to one string without end. Keep only its tail, or pass it "
		       "on as it comes.";
	return advice_for_links(&link, 1);
}

static const char *advice_for_chain(const struct census_holder *holder)
{
	/* A timer or an emitter further out only keeps the variable's scope alive. */
	size_t first = census_container_index(holder);
	size_t end = MIN(anchor_index(holder) + 1, holder->chain.cnt);
	const char *advice =
		is_promise_chain(holder)
			? advice_rows[0].advice
			: advice_for_links(holder->chain.items + first, saturating_sub(end, first));

	if (advice)
		return advice;
	if (holder->held.figures.cnt <= holder->held.figures.earlier_cnt ||
	    text_equals(holder->held.class_name, CENSUS_CONCATENATION))
		return advice_for_lone(holder->held.class_name);
	return "Each new one is linked to those before it. Drop the reference to those that are "
	       "done with.";
}

static bool passes_slice(const struct census_holder *holder)
{
	array_for_each(link, &holder->chain)
		if (link->kind == LINK_SLICE)
			return true;
	return false;
}

char *census_wording_advice(const struct heap_census *census, const struct census_holder *holder)
{
	size_t number = (size_t)(holder - census->holders.items) + 1;
	char *advice = must_strdup(advice_for_chain(holder));

	array_for_each(part, &census->holders)
		if ((part == holder || part->held.part_of == number) && passes_slice(part) &&
		    part->held.figures.bytes >= holder->held.figures.bytes / 2)
			return format_join(
				must_strdup("Most of it is long strings of which only a part is "
					    "used: the "
					    "result of slice(), split() or a match keeps the "
					    "whole. Copy "
					    "the part, as with Buffer.from(part).toString()."),
				" ", advice);
	return advice;
}

char *census_wording_caveat(const struct heap_census *census)
{
	const struct census_event *summary = &census->summary;
	int64_t stored_growth = census_growth_bytes(&summary->stored);

	if (summary->basis == CENSUS_UPPER_BOUND)
		return must_strdup(
			"These figures are upper bounds: they include garbage that has not been "
			"collected yet. Young objects and the contents of Buffers are left out.");
	if (summary->swapped_bytes)
		return must_format("%s of the process is in swap, and was left there. Objects in "
				   "it, and those "
				   "that only they hold, are not counted.",
				   format_bytes(summary->swapped_bytes).text);
	if (summary->basis == CENSUS_ROUGH)
		return must_strdup(
			"These figures are rough: collections came too often for a reading to fit "
			"between two, so some objects were missed or counted twice.");
	if (!census_leak(census) && stored_growth >= (int64_t)STORED_GROWTH_MIN_BYTES)
		return must_format("The old generation grew by %s, which is probably garbage that "
				   "waits for a full collection.",
				   format_bytes((uint64_t)stored_growth).text);
	return NULL;
}

static void append_change(char **text, const struct heap_change *change, const char *what)
{
	char *class = census_wording_class(change->name, change->url, change->line);
	char *held_by = census_wording_held_by(change->holder);

	format_append(text, " %s %s. %s.", class, what, held_by);
	free(held_by);
	free(class);
}

char *census_wording_comparison(const struct heap_comparison *comparison)
{
	const struct heap_change *total = &comparison->total;
	char *text = must_format(
		"The heap went from %s to %s%s.", format_bytes(total->before.bytes).text,
		format_bytes(total->after.bytes).text,
		comparison->is_inexact ? ", by figures that are rough or upper bounds" : "");
	bool has_leak = false;

	array_for_each(change, &comparison->holders) {
		if (change->after.grows)
			append_change(
				&text, change,
				format_figure(
					"%s by %s/s",
					change->before.grows ? "still grows" : "now grows",
					format_bytes((uint64_t)change->after.bytes_per_s).text)
					.text);
		else if (change->before.grows && comparison->after_shows_growth)
			append_change(&text, change, "was no longer seen to grow");
		else
			continue;
		has_leak = true;
	}

	const struct heap_change *first = comparison->holders.items;

	if (!has_leak && first && first->before.is_listed && first->after.is_listed &&
	    heap_change_bytes(first))
		append_change(&text, first,
			      format_figure("changed most, by %s",
					    census_wording_change(heap_change_bytes(first)).text)
				      .text);
	return text;
}
