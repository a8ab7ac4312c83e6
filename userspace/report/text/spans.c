/* A request's spans as text. */
#include "core/clock.h"
#include "userspace/report/terminal.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/format.h"

#define SHOWN_MAX 200
#define FIGURE_COLUMNS 9
#define NAME_MIN_COLUMNS 16
#define DEPTH_COLUMNS 2

enum column {
	COLUMN_START,
	COLUMN_LENGTH,
	COLUMN_CPU,
	COLUMN_OWN_CPU,
	COLUMN_GC, /* those from here on are left out when they are empty */
	COLUMN_IO,
	COLUMN_LOCK,
	COLUMN_OTHER,
	COLUMN_ALLOCATED,
	COLUMN_CNT,
};

static const char *const titles[COLUMN_CNT] = { "start", "length", "CPU",   "own CPU", "GC",
						"I/O",	 "locks",  "other", "alloc" };

struct span_table {
	struct page *page;
	uint64_t start_ns;
	bool shown[COLUMN_CNT];
	size_t name_columns;
};

static uint64_t value_in(const struct span_table *table, const struct span_node *node,
			 enum column column)
{
	const uint64_t values[COLUMN_CNT] = {
		[COLUMN_START] = saturating_sub(node->span.start_ns, table->start_ns),
		[COLUMN_LENGTH] = node->span.duration_ns,
		[COLUMN_CPU] = node->total.cpu_ns,
		[COLUMN_OWN_CPU] = node->span.own.cpu_ns,
		[COLUMN_GC] = node->total.gc_ns,
		[COLUMN_IO] = node->total.io_wait_ns,
		[COLUMN_LOCK] = node->total.lock_wait_ns,
		[COLUMN_OTHER] = node->total.other_wait_ns,
		[COLUMN_ALLOCATED] = node->total.allocated_bytes,
	};

	return values[column];
}

static void lay_out(struct span_table *table, const struct span_tree *tree)
{
	size_t room = saturating_sub(table->page->width, TEXT_INDENT), widest = 0;

	array_for_each(node, &tree->nodes) {
		widest = MAX(widest, (size_t)node->depth * DEPTH_COLUMNS +
					     terminal_columns(node->span.name));
		for (enum column column = 0; column < COLUMN_CNT; column++)
			table->shown[column] |= column < COLUMN_GC || value_in(table, node, column);
	}
	for (enum column column = 0; column < COLUMN_CNT; column++)
		room = saturating_sub(room, table->shown[column] ? FIGURE_COLUMNS : 0);
	table->name_columns = MAX(MIN(widest, room), NAME_MIN_COLUMNS);
}

static void begin_row(const struct span_table *table, enum ink ink, const char *name,
		      uint32_t depth)
{
	size_t indent = MIN((size_t)depth * DEPTH_COLUMNS, table->name_columns / 2);
	char *clipped = terminal_clip(name, table->name_columns - indent);

	page_begin(table->page, TEXT_INDENT + indent, TEXT_INDENT);
	page_unit(table->page, ink, "%s%*s", clipped,
		  (int)saturating_sub(table->name_columns - indent, terminal_columns(clipped)), "");
	free(clipped);
}

static void put_span(const struct span_table *table, const struct span_node *node)
{
	begin_row(table, node->span.failed ? INK_ALARM : INK_PLAIN, node->span.name, node->depth);
	for (enum column column = 0; column < COLUMN_CNT; column++) {
		uint64_t value = value_in(table, node, column);
		struct figure figure =
			column == COLUMN_ALLOCATED ? format_bytes(value) : format_duration(value);

		if (table->shown[column])
			page_cell(table->page, value ? INK_PLAIN : INK_FAINT, FIGURE_COLUMNS,
				  value ? figure.text : "-");
	}
	if (node->span.failed || node->span.unfinished)
		page_words(table->page, INK_WARNING, " %s",
			   node->span.failed ? "failed" : "unfinished");
	page_end(table->page);
}

static void put_notes(struct page *page, const struct span_tree *tree)
{
	uint64_t omitted_cnt = tree->omitted_cnt + saturating_sub(tree->nodes.cnt, SHOWN_MAX);

	page_begin(page, TEXT_INDENT, TEXT_INDENT);
	if (omitted_cnt)
		page_words(page, INK_FAINT, "And %s more. ", format_count(omitted_cnt).text);
	page_words(page, INK_FAINT,
		   "Each span's figures include its children's. Allocation is an estimate.");
	if (tree->nodes.items[0].span.incomplete)
		page_words(page, INK_WARNING,
			   " Records were lost, so spans may be missing and figures too low.");
	page_end(page);
}

void text_span_tree(struct page *page, const struct span_tree *tree, uint64_t request_start_ns)
{
	struct span_table table = { .page = page, .start_ns = request_start_ns };

	if (!tree->nodes.cnt)
		return;
	lay_out(&table, tree);
	page_end(page);
	begin_row(&table, INK_STRONG, "Spans", 0);
	for (enum column column = 0; column < COLUMN_CNT; column++)
		if (table.shown[column])
			page_cell(page, INK_FAINT, FIGURE_COLUMNS, titles[column]);
	page_end(page);
	for (size_t i = 0; i < MIN(tree->nodes.cnt, SHOWN_MAX); i++)
		put_span(&table, &tree->nodes.items[i]);
	put_notes(page, tree);
}

char *describe_span_losses(const struct span_counts_event *counts)
{
	if (!counts->unfinished_cnt && !counts->orphan_cnt && !counts->over_limit_cnt &&
	    !counts->lost_slot_cnt)
		return NULL;
	return must_format(
		"Of %s, %s did not end, %s had no parent and %s passed a limit; %s lost.",
		format_counted(counts->started_cnt, "span").text,
		format_count(counts->unfinished_cnt).text, format_count(counts->orphan_cnt).text,
		format_count(counts->over_limit_cnt).text,
		format_counted(counts->lost_slot_cnt, "record").text);
}
