#include "userspace/report/wording/census_wording.h"

#include "core/text.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/report/view.h"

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

/* From the anchor down to what the link `last` holds. An arrow stands for steps with no syntax. */
static char *path_to(const struct census_holder *holder, size_t last)
{
	char *path = must_strdup("");
	bool has_gap = false;

	for (size_t i = MIN(census_anchor_index(holder) + 1, holder->chain.cnt); i-- > last;) {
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

char *census_wording_held_by(const struct census_holder *holder)
{
	if (census_is_promise_chain(holder))
		return must_strdup("Held by a chain of promises, each of which waits for the next");
	if (!holder->chain.cnt)
		return must_strdup("Its holder is unknown");

	size_t at = census_container_index(holder);
	const struct census_link_event *container = &holder->chain.items[at];
	const struct census_link_event *anchor = &holder->chain.items[census_anchor_index(holder)];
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

char *census_wording_advice(const struct heap_census *census, const struct census_holder *holder)
{
	const struct advice_row *row = advice_for_holder(holder);
	const struct advice_row *slices = advice_for_slices(census, holder);

	return slices ? must_format("%s %s", slices->fix, row->fix) : must_strdup(row->fix);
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
