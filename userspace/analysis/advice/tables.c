/* The order of the tables, and the choice of a row. */
#include "userspace/analysis/advice/packages/tables.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/advice/pattern.h"

/*
 * A wrong setting slows every package, and a package's row knows more than a general one. The rows
 * for calls have no clues, and fit whatever the cause's own evidence shows.
 */
#define TABLES(X)          \
	X(setting_advice)  \
	PACKAGE_TABLES(X)  \
	X(overhead_advice) \
	X(setup_advice) X(quadratic_advice) X(data_advice) X(call_advice) X(holder_advice)

/* Where a collection starts is chance, so the stacks of fewer tell nothing. */
#define COLLECTIONS_MIN 4

#define AS_DECLARATION(table) extern const struct advice_table table;
#define AS_ADDRESS(table) &(table),
TABLES(AS_DECLARATION)

const struct advice_row *advice_row_at(size_t index)
{
	static const struct advice_table *const tables[] = { TABLES(AS_ADDRESS) };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (index < tables[i]->cnt)
			return &tables[i]->rows[index];
		index -= tables[i]->cnt;
	}
	return NULL;
}

static bool has_clue(const struct clues *clues, const struct clue *clue, unsigned int number)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < CLUES_KEPT_MAX; i++)
		if (clues->seen[i].number == number)
			ns += clues->seen[i].ns;

	double percent = percent_of(ns, clues->total_ns);

	return clue->is_limit ? percent <= clue->percent : percent >= clue->percent;
}

static bool has_text(const struct advice_row *row, const struct evidence *evidence)
{
	const char *text = evidence->texts[row->text.key];

	return (!row->text.term || row->text.term == evidence->terms[row->text.key]) &&
	       (!row->text.name || pattern_fits_name(row->text.name, text)) &&
	       (!row->text.shape || pattern_fits_text(row->text.shape, text));
}

static bool has_number(const struct advice_row *row, const struct evidence *evidence)
{
	uint64_t value = evidence->numbers[row->number.key];

	if (!row->number.at_least && !row->number.at_most)
		return true;
	return value && value >= row->number.at_least &&
	       value <= (row->number.at_most ?: UINT64_MAX);
}

static bool has_cause(const struct advice_row *row, const struct blame *blame)
{
	enum cause cause = blame->cause;
	uint64_t gc_cnt = blame->evidence.numbers[EVIDENCE_GC_COUNT];

	if (row->near_heap_limit != blame->evidence.near_heap_limit)
		return false;
	if (!row->cause && cause == CAUSE_GC && gc_cnt && gc_cnt < COLLECTIONS_MIN)
		return false;
	if (!row->cause)
		return cause != CAUSE_UNKNOWN && !cause_is_environment(cause);
	/* What looks endless may only be slow. */
	return row->cause == (cause == CAUSE_INFINITE_LOOP ? CAUSE_CPU_HOG : cause);
}

static bool fits(const struct advice_row *row, size_t row_index, const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;

	if (!has_cause(row, blame))
		return false;
	for (size_t i = 0; i < ROW_CLUES_MAX && row->clues[i].percent; i++)
		if (!has_clue(&evidence->clues, &row->clues[i], clue_number(row_index, i)))
			return false;
	return (!row->called ||
		pattern_fits_name(row->called, evidence->texts[EVIDENCE_CALLED_PACKAGE])) &&
	       has_number(row, evidence) && has_text(row, evidence);
}

const struct advice_row *advice_for(const struct blame *blame)
{
	const struct heap_census *census = blame->evidence.census;
	const struct advice_row *row;

	if (cause_has(blame->cause, OF_MEMORY))
		return census ? advice_for_holder(census_leak(census) ?: census->holders.items)
			      : NULL;
	for (size_t i = 0; (row = advice_row_at(i)); i++)
		if (fits(row, i, blame))
			return row;
	return NULL;
}
