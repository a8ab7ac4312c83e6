/* The table of `loopscope top`: a row for each loop, with as many columns as fit. */
#include "userspace/analysis/analysis.h"
#include "userspace/report/terminal.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/top/top.h"
#include "userspace/report/wording/memory_wording.h"
#include "userspace/report/wording/wording.h"

#define NAME_COLUMNS_MAX 18
/* With less room than this beside the figures, the cause gets a line of its own. */
#define CAUSE_COLUMNS_MIN 56
#define CAUSE_INDENT 3
#define GAP_COLUMNS 2
/* Before this, a heap without growth has only not been watched for long. */
#define STEADY_AFTER_NS (10 * NS_PER_S)
/* Even an idle heap moves by less than this. */
#define RISE_MIN_BYTES (2 * MIB)

enum column {
	COLUMN_PID,
	COLUMN_NAME,
	COLUMN_STATE,
	COLUMN_BUSY,
	COLUMN_CPU,
	COLUMN_STALLS,
	COLUMN_HEAP,
	COLUMN_TREND,
	COLUMN_RSS,
	COLUMN_CNT,
};

/* The least widths keep the table from shifting whenever a figure gains a digit. */
static const struct {
	const char *title;
	size_t least_width;
	bool is_left;
} columns[COLUMN_CNT] = {
	[COLUMN_PID] = { "PID", 3, false },    [COLUMN_NAME] = { "NAME", 4, true },
	[COLUMN_STATE] = { "STATE", 9, true }, [COLUMN_BUSY] = { "BUSY", 5, false },
	[COLUMN_CPU] = { "CPU", 5, false },    [COLUMN_STALLS] = { "STALLS", 6, false },
	[COLUMN_HEAP] = { "HEAP", 7, false },  [COLUMN_TREND] = { "TREND", 6, true },
	[COLUMN_RSS] = { "RSS", 7, false },
};

static const enum column first_to_go[] = { COLUMN_RSS,	  COLUMN_TREND, COLUMN_CPU, COLUMN_HEAP,
					   COLUMN_STALLS, COLUMN_NAME,	COLUMN_BUSY };

struct table_cell {
	char *text;
	enum ink ink;
};

struct table_row {
	bool starts_process;
	struct table_cell cells[COLUMN_CNT], cause; /* the cause's text may be NULL */
};

struct table {
	ARRAY_OF(struct table_row) rows;
	size_t widths[COLUMN_CNT]; /* 0: left out */
	size_t gap, width;
};

static struct table_cell cell(enum ink ink, const char *text)
{
	return (struct table_cell){ must_strdup(text), ink };
}

static struct table_cell known_cell(bool is_known, struct figure figure)
{
	return is_known ? cell(INK_PLAIN, figure.text) : cell(INK_FAINT, "-");
}

static struct table_cell name_cell(const char *name)
{
	return (struct table_cell){ terminal_clip(name, NAME_COLUMNS_MAX), INK_PLAIN };
}

/* With no verdict a heap may still have risen, as a leak has before it is large enough to tell. */
static struct table_cell rise_cell(const struct growth *growth)
{
	/* The pace leaves out garbage, where collections have shown it. */
	double bytes = MIN((double)saturating_sub(growth->to_bytes, growth->from_bytes),
			   growth->bytes_per_s * (double)growth->span_ns / (double)NS_PER_S);

	if (bytes < RISE_MIN_BYTES)
		return cell(INK_FAINT, "no rise");
	return cell(INK_PLAIN, format_figure("up %s", format_bytes((uint64_t)bytes).text).text);
}

static struct table_cell trend_cell(const struct memory_trend *trend)
{
	if (!trend || (!trend->growth.verdict && trend->growth.span_ns < STEADY_AFTER_NS))
		return cell(INK_FAINT, "-");
	if (!trend->growth.verdict)
		return rise_cell(&trend->growth);

	bool is_shown = trend->growth.verdict == GROWTH_SHOWN;

	return (struct table_cell){ must_format("%s%s",
						format_growth_rate(trend->growth.bytes_per_s).text,
						is_shown ? "" : "?"),
				    is_shown ? INK_ALARM : INK_WARNING };
}

/* A worker has no verdict of its own, and so is never called healthy. */
static struct table_cell worker_state_cell(const struct overview_loop *loop,
					   struct loop_facts facts)
{
	if (loop->has_ended)
		return cell(INK_FAINT, "ended");
	if (facts.latest_stall && stall_is_stuck(facts.latest_stall))
		return cell(INK_ALARM, text_state(STATE_STUCK).label);
	return cell(INK_WARNING, facts.summary->stall_cnt ? text_state(STATE_BLOCKED).label : "");
}

static struct table_cell state_cell(const struct overview_process *process)
{
	enum report_state state = overview_state(process);

	if (overview_has_exited(process))
		return cell(state == STATE_HEALTHY ? INK_FAINT : INK_WARNING, "EXITED");
	return cell(text_state(state).ink, text_state(state).label);
}

static char *word_blame(const struct blame *blame)
{
	char *text = wording_cause_and_line(blame);

	return blame_clears_code(blame) ? format_append(&text, ", not the code's fault") : text;
}

static struct table_cell stall_cell(const struct overview *overview, const struct stall *stall)
{
	uint64_t age_ns = saturating_sub(overview->time_ns, stall->start_ns + stall->duration_ns);
	struct figure age = age_ns < 60 * NS_PER_S ? format_figure("%d s", (int)(age_ns / NS_PER_S))
						   : format_duration(age_ns);
	char *when = must_format("%s%s%s%s%s", stall->ongoing ? "now, for " : "",
				 stall_may_be_longer(stall) ? "at least " : "",
				 format_duration(stall->duration_ns).text,
				 stall->ongoing ? "" : ", ", stall->ongoing ? "" : age.text);

	return (struct table_cell){
		format_join(when, stall->ongoing ? ": " : " ago: ", word_blame(&stall->blame)),
		stall->ongoing ? INK_ALARM : INK_PLAIN
	};
}

static struct table_cell headline_cell(const struct report *report)
{
	struct headline headline = headline_of(report);
	struct table_cell told = cell(INK_WARNING, headline.text);

	if (report_state(report) == STATE_UNSURE && report->quality.blind_ns) {
		free(told.text);
		told.text = wording_blind_time(report);
	}
	headline_release(&headline);
	return told;
}

static struct table_cell cause_cell(const struct overview *overview, const struct report *report,
				    const struct overview_loop *loop, struct loop_facts facts)
{
	const struct finding *finding = facts.worst_finding;
	const struct stall *stall = facts.latest_stall;
	bool is_main = loop->id.role == LOOP_MAIN;
	enum target_fate fate = target_fate(&report->targets.items[0]);

	if (stall && stall->ongoing)
		return stall_cell(overview, stall);
	if (finding && (!stall || cause_has(finding->blame.cause, LEADS_REPORT)))
		return (struct table_cell){ word_blame(&finding->blame), INK_WARNING };
	if (is_main && (fate > FATE_ENDED || report_state(report) == STATE_UNSURE))
		return headline_cell(report);
	return stall ? stall_cell(overview, stall) : (struct table_cell){ NULL, INK_PLAIN };
}

static void add_loop_row(struct table *table, const struct overview *overview,
			 const struct overview_process *process, const struct overview_loop *loop)
{
	const struct target_summary *target = &process->report->targets.items[0];
	struct loop_facts facts = overview_loop_facts(process->report, loop->id.tid);
	uint64_t heap_bytes = loop->has_ended ? 0 : facts.summary->heap_used_bytes;
	struct table_row *row = array_push(&table->rows);
	struct table_cell *cells = row->cells;
	bool is_main = loop->id.role == LOOP_MAIN;

	row->starts_process = loop == process->loops.items;
	cells[COLUMN_PID] =
		cell(is_main ? INK_STRONG : INK_PLAIN, format_figure("%d", loop->id.tid).text);
	cells[COLUMN_NAME] = is_main ? name_cell(target->service) : cell(INK_FAINT, "└ worker");
	cells[COLUMN_STATE] = is_main ? state_cell(process) : worker_state_cell(loop, facts);
	cells[COLUMN_BUSY] =
		known_cell(loop->busy_percent >= 0, format_percent(loop->busy_percent));
	cells[COLUMN_CPU] = known_cell(loop->cpu_percent >= 0, format_percent(loop->cpu_percent));
	cells[COLUMN_STALLS] = cell(facts.summary->stall_cnt ? INK_WARNING : INK_PLAIN,
				    format_count(facts.summary->stall_cnt).text);
	cells[COLUMN_HEAP] = known_cell(heap_bytes, format_bytes(heap_bytes));
	if (heap_is_near_limit(heap_bytes, facts.summary->heap_limit_bytes))
		cells[COLUMN_HEAP].ink = INK_ALARM;
	cells[COLUMN_TREND] = trend_cell(loop->has_ended ? NULL : facts.heap_trend);
	cells[COLUMN_RSS] = is_main ? known_cell(target->rss_bytes && !target->exited,
						 format_bytes(target->rss_bytes))
				    : cell(INK_PLAIN, "");
	row->cause = cause_cell(overview, process->report, loop, facts);
}

static void add_unwatched_row(struct table *table, const struct overview_process *process)
{
	struct table_row *row = array_push(&table->rows);
	char *name = service_of(&(struct process_event){ .title = process->title });

	row->starts_process = true;
	row->cells[COLUMN_PID] = cell(INK_STRONG, format_figure("%d", process->pid).text);
	row->cells[COLUMN_NAME] = name_cell(name);
	row->cells[COLUMN_STATE] = cell(INK_WARNING, "NOT WATCHED");
	for (enum column column = COLUMN_BUSY; column < COLUMN_CNT; column++)
		row->cells[column] = cell(INK_FAINT, "-");
	row->cause = cell(INK_WARNING, process->refusal);
	free(name);
}

static size_t figures_width(const struct table *table)
{
	size_t width = 0;

	for (enum column column = 0; column < COLUMN_CNT; column++)
		if (table->widths[column])
			width += (width ? table->gap : 0) + table->widths[column];
	return width;
}

static void fit_columns(struct table *table)
{
	for (enum column column = 0; column < COLUMN_CNT; column++) {
		table->widths[column] = columns[column].least_width;
		array_for_each(row, &table->rows)
			table->widths[column] = MAX(table->widths[column],
						    terminal_columns(row->cells[column].text));
	}
	table->gap = GAP_COLUMNS;
	if (figures_width(table) > table->width)
		table->gap = 1;
	for (size_t i = 0; i < ARRAY_SIZE(first_to_go) && figures_width(table) > table->width; i++)
		table->widths[first_to_go[i]] = 0;
}

/* After `indent` spaces, as much of the text as the line has room for. */
static void put_clipped(struct page *page, size_t indent, struct table_cell text)
{
	size_t room = saturating_sub(page_room(page), indent);

	if (!room || !*text.text)
		return;
	page_unit(page, INK_PLAIN, "%*s", (int)indent, "");
	page_clipped(page, text.ink, text.text, room);
}

static bool has_cause_column(const struct table *table)
{
	return table->width >= figures_width(table) + table->gap + CAUSE_COLUMNS_MIN;
}

static void put_row(struct page *page, const struct table *table, const struct table_row *row)
{
	size_t start = 0;

	for (enum column column = 0; column < COLUMN_CNT; column++) {
		size_t width = table->widths[column], used = page->width - page_room(page);

		if (!width)
			continue;

		size_t padding = columns[column].is_left
					 ? 0
					 : width - terminal_columns(row->cells[column].text);

		put_clipped(page, saturating_sub(start + padding, used), row->cells[column]);
		start += width + table->gap;
	}
	if (row->cause.text && has_cause_column(table)) {
		put_clipped(page, start - (page->width - page_room(page)), row->cause);
	} else if (row->cause.text) {
		page_end(page);
		put_clipped(page, CAUSE_INDENT, row->cause);
	}
	page_end(page);
}

static void put_titles(struct page *page, const struct table *table)
{
	struct table_row row = { .cause = { has_cause_column(table) ? "LATEST" : NULL,
					    INK_FAINT } };

	for (enum column column = 0; column < COLUMN_CNT; column++)
		row.cells[column] = (struct table_cell){ (char *)columns[column].title, INK_FAINT };
	put_row(page, table, &row);
}

/* Frees `text`. */
static void put_line(struct page *page, enum ink ink, char *text)
{
	put_clipped(page, 0, (struct table_cell){ text, ink });
	page_end(page);
	free(text);
}

/* "3 processes: 1 stuck, 2 healthy" */
static char *word_counts(const struct overview *overview)
{
	size_t cnt = overview->processes.cnt, unwatched_cnt = 0, exited_cnt = 0;
	size_t cnts[REPORT_STATE_CNT] = { 0 };
	char *list = NULL;

	if (!cnt)
		return must_strdup(overview->is_adopting ? "Looking for Node.js processes…"
							 : "No Node.js process was found.");
	array_for_each(process, &overview->processes) {
		enum report_state state = overview_state(process);

		if (!process->report)
			unwatched_cnt++;
		else if (overview_has_exited(process))
			exited_cnt++;
		else
			cnts[state]++;
	}
	for (enum report_state state = 0; state < REPORT_STATE_CNT; state++)
		if (cnts[state])
			format_append(&list, ", %zu %s", cnts[state], report_state_names[state]);
	if (exited_cnt)
		format_append(&list, ", %zu exited", exited_cnt);
	if (unwatched_cnt)
		format_append(&list, ", %zu not watched", unwatched_cnt);
	if (overview->is_adopting)
		format_append(&list, ", and more to come");

	char *text =
		must_format("%zu process%s:%s", cnt, cnt == 1 ? "" : "es", list ? list + 1 : "");

	free(list);
	return text;
}

static void put_head(struct page *page, const struct overview *overview)
{
	put_line(page, INK_PLAIN,
		 must_format("loopscope top  %.8s  stalls of %s or more in the last %s, with %s",
			     format_time_of_day(overview->wall_ns).text,
			     format_duration(overview->threshold_ns).text,
			     format_duration(overview->span_ns).text, overview->engine));
	put_line(page, INK_STRONG, word_counts(overview));
	for (size_t i = 0; i < overview->warning_cnt; i++)
		put_line(page, INK_WARNING, must_format("Warning: %s", overview->warnings[i]));
}

static void release_row(struct table_row *row)
{
	for (enum column column = 0; column < COLUMN_CNT; column++)
		free(row->cells[column].text);
	free(row->cause.text);
}

void text_top_table(FILE *out, const struct text_style *style, const struct overview *overview,
		    struct table_map *map)
{
	struct page page = page_open(out, style);
	struct table table = { .width = page.width = style->width };
	struct table_map found = { 0 };

	array_for_each(process, &overview->processes) {
		if (!process->report)
			add_unwatched_row(&table, process);
		array_for_each(loop, &process->loops)
			add_loop_row(&table, overview, process, loop);
	}
	fit_columns(&table);
	put_head(&page, overview);
	if (table.rows.cnt)
		put_titles(&page, &table);
	found.head_cnt = page.line_cnt;
	array_for_each(row, &table.rows) {
		if (row->starts_process)
			*array_push(&found.starts) = page.line_cnt;
		put_row(&page, &table, row);
	}
	*array_push(&found.starts) = page.line_cnt;
	release_all(&table.rows, release_row);
	if (map)
		*map = found;
	else
		array_free(&found.starts);
}
