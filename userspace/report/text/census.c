#include "userspace/report/text/census.h"

#include "userspace/analysis/compare/heap_comparison.h"
#include "userspace/analysis/memory/leak_site.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/census_wording.h"

#define CELL_COLUMNS 12
#define CLASSES_SHOWN_MAX 10
#define CHANGES_SHOWN_MAX 15
#define LINKS_SHOWN_MAX 12
#define SITES_SHOWN_MAX 5
#define SLOW_TRACE_NS (250 * NS_PER_MS)
/* Of further heaps in which nothing grows, only the headline is shown. */
#define HEAPS_SHOWN_MAX 2
/* A smaller change, as a share of the whole heap, does not earn a class its row. */
#define HEAP_BYTES_PER_NOTABLE_BYTE 1000

static void put_own_paragraph(struct page *page, size_t indent, enum ink ink, char *text)
{
	if (!text)
		return;
	page_begin(page, indent, indent);
	page_mark_as(page, MARKDOWN_QUOTING);
	page_own_words(page, ink, text);
	page_end(page);
}

static void put_chain(struct page *page, const struct census_holder *holder)
{
	for (size_t i = 0; i < MIN(holder->chain.cnt, LINKS_SHOWN_MAX); i++) {
		const struct census_link_event *link = &holder->chain.items[i];

		text_begin_row(page, i ? "" : "Held");
		page_mark_as(page, MARKDOWN_QUOTING);
		page_words(page, INK_FAINT, "← ");
		page_own_words(page, link->is_container ? INK_STRONG : INK_PLAIN,
			       census_wording_link(link));
		if (link->url) {
			page_words(page, INK_PLAIN, "  ");
			text_put_location(
				page, &(struct frame){ .url = link->url, .at.line = link->line });
		}
		page_end(page);
	}
	text_more_row(page, TEXT_INDENT, saturating_sub(holder->chain.cnt, LINKS_SHOWN_MAX));
}

static void put_amount(struct page *page, const struct census_holder_event *held)
{
	page_words(page, INK_PLAIN, "%s × ", format_count(held->figures.cnt).text);
	page_own_words(page, INK_STRONG,
		       census_wording_class(held->class_name, held->url, held->line));
	page_words(page, INK_PLAIN, ", %s", format_bytes(held->figures.bytes).text);
}

static void put_parts(struct page *page, const struct heap_census *census, size_t number)
{
	array_for_each(part, &census->holders) {
		if (part->held.part_of != number)
			continue;

		char *path = census_wording_path(part);

		text_begin_row(page, "With");
		put_amount(page, &part->held);
		page_mark_as(page, MARKDOWN_QUOTING);
		if (path[0])
			page_words(page, INK_PLAIN, ", at `%s`", path);
		page_end(page);
		free(path);
	}
}

static void put_holder(struct page *page, const struct heap_census *census, size_t index)
{
	const struct census_holder *holder = &census->holders.items[index];
	bool grows = census_holder_grows(census, holder);

	page_end(page);
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, grows ? INK_ALARM : INK_FAINT, grows ? "Grows: " : "Large: ");
	put_amount(page, &holder->held);
	page_words(page, INK_FAINT, " with all that they hold");
	if (census->summary.reading_cnt > 1)
		page_words(page, INK_PLAIN, "; %s in %s",
			   census_wording_change(census_growth_bytes(&holder->held.figures)).text,
			   format_duration(census->summary.window_ns).text);
	page_end(page);
	put_chain(page, holder);
	put_parts(page, census, index + 1);
	if (grows)
		text_fix_row(page, census_wording_advice(census, holder));
}

/* Ends with NULL. */
static void put_cells(struct page *page, enum ink ink, const char *const *cells)
{
	page_begin(page, 0, 2 * CELL_COLUMNS + 2);
	for (; *cells; cells++)
		page_cell(page, ink, CELL_COLUMNS, *cells);
	page_words(page, INK_PLAIN, "  ");
}

#define PUT_CELLS(page, ink, ...) put_cells(page, ink, (const char *const[]){ __VA_ARGS__, NULL })

static void end_row(struct page *page, enum ink ink, char *text)
{
	page_clipped(page, ink, text, MAX(page_room(page), CELL_COLUMNS));
	page_end(page);
	free(text);
}

static int notable_first(const void *left, const void *right, void *min_bytes)
{
	const struct census_figures *a = &((const struct census_class_event *)left)->figures;
	const struct census_figures *b = &((const struct census_class_event *)right)->figures;
	int64_t floor = *(const int64_t *)min_bytes;

	return COMPARE(MAX(census_growth_bytes(b), floor), MAX(census_growth_bytes(a), floor))
		       ?: COMPARE(b->bytes, a->bytes);
}

static void put_classes(struct page *page, const struct heap_census *census)
{
	size_t cnt = census->classes.cnt;
	int64_t min_bytes = (int64_t)(census->summary.total.bytes / HEAP_BYTES_PER_NOTABLE_BYTE);

	if (!cnt)
		return;

	struct census_class_event *classes =
		must_copy(census->classes.items, cnt * sizeof(*classes));

	qsort_r(classes, cnt, sizeof(*classes), notable_first, &min_bytes);
	text_heading(page, "Classes",
		     census->summary.basis == CENSUS_UPPER_BOUND
			     ? "(upper bounds)"
			     : "(their own bytes, by growth and then size)");
	PUT_CELLS(page, INK_FAINT, "Growth", "Size", "Count");
	end_row(page, INK_FAINT, must_strdup("Class"));
	for (const struct census_class_event *class = classes;
	     class < classes + MIN(cnt, CLASSES_SHOWN_MAX); class ++) {
		PUT_CELLS(page, INK_PLAIN,
			  census_wording_change(census_growth_bytes(&class->figures)).text,
			  format_bytes(class->figures.bytes).text,
			  format_count(class->figures.cnt).text);
		end_row(page, INK_PLAIN,
			census_wording_class(class->name, class->url, class->line));
	}
	free(classes);
}

static void put_totals(struct page *page, const struct census_event *summary)
{
	page_begin(page, 0, 0);
	if (summary->basis != CENSUS_UPPER_BOUND)
		page_words(page, INK_FAINT, "Reachable, with Buffers: %s in %s. ",
			   format_bytes(summary->total.bytes).text,
			   format_counted(summary->total.cnt, "object").text);
	page_words(page, INK_FAINT, "Old generation, with garbage: %s",
		   format_bytes(summary->stored.bytes).text);
	if (summary->limit_bytes)
		page_words(page, INK_FAINT, " of %s", format_bytes(summary->limit_bytes).text);
	page_words(page, INK_FAINT, ". %s.", format_counted(summary->reading_cnt, "reading").text);
	if (summary->trace_ns >= SLOW_TRACE_NS)
		page_words(page, INK_FAINT,
			   " The last took %s; where objects were replaced meanwhile, both may be "
			   "counted.",
			   format_duration(summary->trace_ns).text);
	page_end(page);
}

static void put_headline(struct page *page, const struct heap_census *census,
			 const struct frame *site)
{
	put_own_paragraph(page, 0, INK_STRONG, census_wording_headline(census, site));
	put_own_paragraph(page, 0, INK_WARNING, census_wording_caveat(census));
}

void text_census(struct page *page, const struct heap_census *census, const struct frame *site)
{
	const struct census_holder *leak = census_leak(census);

	put_headline(page, census, site);
	for (size_t i = 0; i < census->holders.cnt; i++) {
		const struct census_holder *holder = &census->holders.items[i];

		/* Beside a leak, what is merely large is shown only if it is the larger. */
		if (!holder->held.part_of &&
		    (!leak || census_holder_grows(census, holder) ||
		     holder->held.figures.bytes > leak->held.figures.bytes))
			put_holder(page, census, i);
	}
	/* A ticket about a leak is about its holder. */
	if (!page->is_markdown || !leak)
		put_classes(page, census);
	put_totals(page, &census->summary);
}

static void put_sites(struct page *page, const struct allocation_report *allocations, pid_t tid)
{
	size_t cnt = 0;

	array_for_each(site, &allocations->sites) {
		if (site->loop.tid != tid || cnt >= SITES_SHOWN_MAX)
			continue;
		if (!cnt++) {
			text_heading(page, "Allocation sites",
				     "(estimates; what is kept has outlived scavenges, but may "
				     "have died since)");
			PUT_CELLS(page, INK_FAINT, "Kept", "Allocated");
			page_end(page);
		}
		PUT_CELLS(page, INK_PLAIN, format_bytes(site->kept_bytes).text,
			  format_bytes(site->bytes).text);
		text_put_frame(page, site->frame);
		page_end(page);
	}
}

void text_heap_survey(FILE *out, const struct text_style *style, const struct heap_survey *survey,
		      const struct allocation_report *allocations)
{
	struct page page = page_open(out, style);

	page_begin(&page, 0, TEXT_INDENT);
	page_words(&page, INK_STRONG, "Heap of process %d", survey->pid);
	page_words(&page, INK_FAINT, "%s%s: ", survey->node_version ? ", Node " : "",
		   survey->node_version ?: "");
	end_row(&page, INK_FAINT, must_strdup(survey->title));
	if (survey->exited)
		text_paragraph(&page, 0, 0, INK_ALARM,
			       "The process exited before the last reading.");
	array_for_each(census, &survey->heaps) {
		const struct frame *site = leak_site_of(allocations, census);

		if (survey->heaps.cnt > 1 || census->summary.is_worker)
			text_heading(&page, census->summary.is_worker ? "Worker" : "Main thread",
				     format_figure("%d", census->tid).text);
		else
			page_end(&page);
		if (census >= survey->heaps.items + HEAPS_SHOWN_MAX && !census_leak(census)) {
			put_headline(&page, census, site);
			continue;
		}
		text_census(&page, census, site);
		if (allocations && census_leak(census))
			put_sites(&page, allocations, census->tid);
	}
	if (survey->warnings.cnt)
		page_end(&page);
	array_for_each(warning, &survey->warnings)
		text_paragraph(&page, 0, TEXT_INDENT, INK_WARNING, "Warning: %s", warning->text);
	page_close(&page);
}

static struct figure listed_bytes(const struct heap_side *side)
{
	return side->is_listed ? format_bytes(side->bytes) : format_figure("-");
}

static struct figure listed_rate(const struct heap_side *side)
{
	return side->is_listed ? census_wording_change((int64_t)side->bytes_per_s)
			       : format_figure("-");
}

static void put_changes(struct page *page, const char *title, const heap_change_list *changes)
{
	if (!changes->cnt)
		return;
	text_heading(page, title, "(by change in size; a dash: too small to be in that report)");
	PUT_CELLS(page, INK_FAINT, "Before", "After", "Change", "Before, /s", "After, /s");
	page_end(page);
	for (size_t i = 0; i < MIN(changes->cnt, CHANGES_SHOWN_MAX); i++) {
		const struct heap_change *change = &changes->items[i];

		PUT_CELLS(page, INK_PLAIN, listed_bytes(&change->before).text,
			  listed_bytes(&change->after).text,
			  census_wording_change(heap_change_bytes(change)).text,
			  listed_rate(&change->before).text, listed_rate(&change->after).text);
		end_row(page, INK_STRONG,
			census_wording_class(change->name, change->url, change->line));
		if (change->holder)
			put_own_paragraph(page, TEXT_DEEP_INDENT, INK_PLAIN,
					  census_wording_held_by(change->holder));
	}
}

void text_heap_comparison(FILE *out, const struct text_style *style,
			  const struct heap_comparison *comparison)
{
	struct page page = page_open(out, style);

	put_own_paragraph(&page, 0, INK_STRONG, census_wording_comparison(comparison));
	put_changes(&page, "Holders", &comparison->holders);
	put_changes(&page, "Classes", &comparison->classes);
	page_close(&page);
}
