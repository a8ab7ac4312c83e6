#include "userspace/analysis/requests/work_tally.h"

#include "core/route.h"
#include "core/text.h"
#include "userspace/analysis/requests/route_table.h"

#define ROWS_MAX 32
#define VOTES_MAX_SZ (64 * KIB)
/* A route whose samples cover less of a stall than this is not named. */
#define COVERED_PERCENT_MIN 25

enum work_topic {
	BY_CULPRIT,
	BY_PATH,
	BY_FIELD,
};

/* The key of a vote. It is cut after the text. */
struct work_vote {
	uint32_t row, topic;
	const struct frame *culprit;
	char text[REQUEST_PATH_SZ];
};

struct guilty_request work_label(const struct work *work)
{
	struct guilty_request out = { .unit.kind = work->unit };
	const char *route = work->method ? work->route : work->unit_name;
	char guess[REQUEST_PATH_SZ];

	out.has_own_route = work->method && route;
	if (!route) {
		route_guess(guess, sizeof(guess), work->path ?: "");
		route = guess;
	}
	out.label.name = route_name_of(work->method, route);
	text_copy_valid(out.label.path, sizeof(out.label.path), work->path ?: route);
	text_copy_valid(out.unit.name, sizeof(out.unit.name), work->unit_name ?: "");
	text_copy_valid(out.unit.field, sizeof(out.unit.field), work->unit_field ?: "");
	return out;
}

/* Counts from 1; 0 if there is no work, or no room for it. */
static size_t row_for(struct work_tally *tally, const struct guilty_request *seen)
{
	if (!seen->label.name.route[0])
		return 0;
	array_for_each(row, &tally->rows)
		if (route_names_equal(&row->label.name, &seen->label.name) &&
		    unit_labels_match(&row->unit, &seen->unit))
			return (size_t)(row - tally->rows.items) + 1;
	if (tally->rows.cnt == ROWS_MAX)
		return 0;
	*array_push(&tally->rows) = *seen;
	return tally->rows.cnt;
}

static void add_vote(struct work_tally *tally, struct work_vote vote, const char *text, uint64_t ns)
{
	text_copy_valid(vote.text, sizeof(vote.text), text);
	tally_add(&tally->votes, &vote, offsetof(struct work_vote, text) + strlen(vote.text) + 1,
		  ns, VOTES_MAX_SZ);
}

void work_tally_add(struct work_tally *tally, const struct frame *culprit,
		    const struct activity *activity, uint64_t ns)
{
	if (!activity->work.was_read) {
		*(activity->stack.cnt ? &tally->total_ns : &tally->stackless_ns) += ns;
		return;
	}

	struct guilty_request seen = work_label(&activity->work);
	uint32_t row = (uint32_t)row_for(tally, &seen);

	/* A wait for a CPU has no stack. Between two samples of one route, it is that route's. */
	if (row == tally->latest_row)
		ns += tally->stackless_ns;
	tally->stackless_ns = 0;
	tally->latest_row = row;
	tally->total_ns += ns;
	if (culprit)
		add_vote(tally, (struct work_vote){ row, BY_CULPRIT, .culprit = culprit }, "", ns);
	if (!row)
		return;
	tally->rows.items[row - 1].own_ns += ns;
	add_vote(tally, (struct work_vote){ row, .topic = BY_PATH }, seen.label.path, ns);
	add_vote(tally, (struct work_vote){ row, .topic = BY_FIELD }, seen.unit.field, ns);
}

/*
 * The row with over half of the culprit's time: of two faults in one stall, the request must be
 * that of the one that is reported. Without a culprit, the row with over half of all the time.
 */
static size_t leading_row(const struct work_tally *tally, const struct frame *culprit)
{
	uint64_t row_ns[ROWS_MAX + 1] = { 0 }, culprit_ns = 0;

	tally_for_each(entry, &tally->votes) {
		const struct work_vote *vote = (const void *)entry->key;

		if (culprit && vote->culprit && frame_same_function(vote->culprit, culprit)) {
			row_ns[vote->row] += entry->weight;
			culprit_ns += entry->weight;
		}
	}
	for (size_t row = 1; row <= tally->rows.cnt; row++) {
		uint64_t own_ns = tally->rows.items[row - 1].own_ns;

		if (culprit_ns ? row_ns[row] > culprit_ns / 2 &&
					 own_ns >= tally->total_ns / 100 * COVERED_PERCENT_MIN
			       : own_ns > tally->total_ns / 2)
			return row;
	}
	return 0;
}

/* The text that over half of a row's time has; NULL if there is none. */
static const char *leading_text(const struct work_tally *tally, size_t row, enum work_topic topic)
{
	tally_for_each(entry, &tally->votes) {
		const struct work_vote *vote = (const void *)entry->key;

		if (vote->row == row && vote->topic == topic &&
		    entry->weight > tally->rows.items[row - 1].own_ns / 2)
			return vote->text;
	}
	return NULL;
}

struct guilty_request work_tally_judge(const struct work_tally *tally, const struct frame *culprit)
{
	size_t row = leading_row(tally, culprit);

	if (!row)
		return (struct guilty_request){ 0 };

	struct guilty_request out = tally->rows.items[row - 1];

	text_copy_valid(out.label.path, sizeof(out.label.path),
			leading_text(tally, row, BY_PATH) ?: out.label.name.route);
	text_copy_valid(out.unit.field, sizeof(out.unit.field),
			leading_text(tally, row, BY_FIELD) ?: "");
	return out;
}

void work_tally_clear(struct work_tally *tally)
{
	array_free(&tally->rows);
	tally_clear(&tally->votes);
	*tally = (struct work_tally){ 0 };
}
